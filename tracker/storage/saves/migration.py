"""Migration of the data of formats 1 to 3, in a save and in its history."""

from typing import Any

import msgspec

from tracker.game.history import Patch

# Up to format 3, an effect's key was always the name of its condition, so these timers did not store it.
_EFFECT_TIMER_KINDS = ("drain", "mend", "save", "expiry", "lapse")
_FORMAT_3_MODIFIER_KEYS = (
    "attack", "defense", "saves", "checks", "rolls", "against", "deals", "takes", "resist", "immune", "vulnerable",
    "inflicts", "deflects",
)  # fmt: skip


def migrate_combatants(combatant_tables: object) -> None:
    """Migrate the decoded `combatant_tables` in place. Malformed values are left for validation to reject."""
    if not isinstance(combatant_tables, list):
        return
    for combatant_table in combatant_tables:
        if isinstance(combatant_table, dict):
            _migrate_conditions(combatant_table)
            _migrate_timers(combatant_table.get("timers"))


def _migrate_conditions(combatant_table: dict[str, Any]) -> None:
    """Merge the names in `conditions`, with their data in `origins`, into `effects`."""
    condition_names = combatant_table.get("conditions")
    origins = combatant_table.pop("origins", {})
    effects = combatant_table.get("effects", {})
    if isinstance(condition_names, list) and isinstance(origins, dict) and isinstance(effects, dict):
        del combatant_table["conditions"]
        combatant_table["effects"] = effects | {str(name): origins.get(str(name), {}) for name in condition_names}


def _migrate_timers(timer_tables: object) -> None:
    """Rename the `effect` of each timer to `begins` and the `origin` inside it to `effect`, and add effect keys."""
    if not isinstance(timer_tables, list):
        return
    for timer_table in timer_tables:
        if not isinstance(timer_table, dict):
            continue
        if timer_table.get("kind") in _EFFECT_TIMER_KINDS:
            timer_table.setdefault("of", timer_table.get("condition", ""))
        if isinstance(timer_table.get("effect"), dict):
            pending_effect = timer_table.pop("effect")
            pending_effect["effect"] = pending_effect.pop("origin", {})
            timer_table["begins"] = pending_effect


def migrate_command_fields(record_id: str, fields: object) -> object:
    """Return the stored `fields` of a command. Format 3 stored each modifier of an effect as a field of its own."""
    if record_id != "GiveEffect" or not isinstance(fields, dict) or "modifiers" in fields:
        return fields
    return fields | {"modifiers": {key: fields[key] for key in _FORMAT_3_MODIFIER_KEYS if key in fields}}


def decode_patch(data: bytes) -> Patch | None:
    """Decode the JSON `data` of a patch in any format. Raise `msgspec.DecodeError` if it is invalid."""
    document = msgspec.json.decode(data)
    changed_fields = document.get("changed") if isinstance(document, dict) else None
    if isinstance(changed_fields, dict):
        migrate_combatants(changed_fields.get("combatants"))
    patch: Patch | None = msgspec.convert(document, Patch | None)
    return patch
