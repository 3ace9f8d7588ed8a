"""The importer for Foundry actors of the Chroniques Oubliées systems `cof`, `coc` and `co2`."""

import re
from typing import Any

from tracker.core.text.numbers import is_number, parse_integer
from tracker.engine.ruleset import Ruleset
from tracker.importers.attack_text import format_unplayed_tokens
from tracker.importers.cells import format_attack_name, format_cell_value
from tracker.importers.roster_builder import ImportRecord, get_ability_score_key
from tracker.importers.tools.tool_format import (
    ABILITY_SCORE_NAMES,
    JsonObject,
    ToolFormat,
    flatten_to_text,
    get_foundry_system_data,
    get_nested_value,
    list_foundry_objects,
    list_json_objects,
    set_level_and_xp,
    set_record_values,
)

_CO2_ABILITY_FIELDS = {"str": "for", "dex": "agi", "con": "con", "int": "int", "per": "per", "cha": "cha"}
# Items of these types are kept as notes without a warning, unless they are weapons.
_DESCRIPTIVE_ITEM_TYPES = ("item", "equipment", "path", "profile", "species")
_LEVEL_PATHS = ("nc.value", "attributes.nc", "level.value", "attributes.level")


def _extract_creatures(document: object) -> list[JsonObject]:
    actors = list_json_objects(document)
    return actors if any(map(_is_oubliees_actor, actors)) else []


def _is_oubliees_actor(actor: JsonObject) -> bool:
    system = get_foundry_system_data(actor)
    has_abilities = get_nested_value(system, "stats") or get_nested_value(system, "abilities.agi")
    return bool(has_abilities and get_nested_value(system, "attributes.hp"))


def _get_combat_stat(system: object, name: str) -> Any:
    """Return the value that Foundry computed for the stat `name` if it was stored, and otherwise the base value."""
    stats = get_nested_value(system, "combat") or get_nested_value(system, "attributes")
    return get_nested_value(stats, f"{name}.value") or get_nested_value(stats, f"{name}.base")


def _import_creature(ruleset: Ruleset, actor: JsonObject, record: ImportRecord) -> None:
    system = get_foundry_system_data(actor)
    hp = get_nested_value(system, "attributes.hp.value")
    stored_max_hp = get_nested_value(system, "attributes.hp.max")
    set_record_values(
        record,
        name=actor.get("name"),
        hp=hp,
        max_hp=max(int(stored_max_hp), int(hp or 0)) if stored_max_hp else None,
        defense=_get_combat_stat(system, "def"),
        reduction=_get_combat_stat(system, "dr") or None,
        init=format_cell_value(_get_combat_stat(system, "init") or "").lstrip("+"),
        side="party" if actor.get("type") == "character" else None,
    )
    levels = (get_nested_value(system, path) for path in _LEVEL_PATHS)
    set_level_and_xp(ruleset, record, next((level for level in levels if isinstance(level, int | float | str)), None))
    if ruleset.uses_ability_modifiers:
        _import_ability_modifiers(ruleset, record, system)
    weapons = list_foundry_objects(get_nested_value(system, "weapons") or actor.get("weapons"))
    record.attacks += map(_format_attack_line, weapons)
    items = [*list_foundry_objects(get_nested_value(system, "capacities")), *list_json_objects(actor.get("items"))]
    for item in items:
        _import_item(record, item)


def _import_ability_modifiers(ruleset: Ruleset, record: ImportRecord, system: object) -> None:
    cof_modifiers = {
        get_ability_score_key(ruleset, key): get_nested_value(system, f"stats.{key}.mod") for key in ABILITY_SCORE_NAMES
    }
    co2_modifiers = {
        key: get_nested_value(system, f"abilities.{field_name}.base") for key, field_name in _CO2_ABILITY_FIELDS.items()
    }
    set_record_values(record, **cof_modifiers)
    set_record_values(record, **co2_modifiers)


def _format_attack_line(weapon: JsonObject) -> str:
    to_hit = parse_integer(format_cell_value(weapon.get("mod") or 0))
    damage = format_cell_value(weapon.get("dmg") or "")
    dice_match = re.match(r"[-+ 0-9d]*[0-9]", damage)
    dice = dice_match[0] if dice_match else ""
    critical_threshold = re.match("1[0-9]", format_cell_value(weapon.get("critrange") or ""))
    tokens = [
        format_attack_name(weapon["name"]),
        f"{to_hit:+d}",
        dice,
        f"crit={critical_threshold[0]}" if critical_threshold else "",
    ]
    return " ".join([*tokens, *format_unplayed_tokens(damage.removeprefix(dice))])


def _find_damage_resolver(system: object) -> JsonObject | None:
    """Return the first resolver with a damage formula among the actions in the item data `system`."""
    for action in list_foundry_objects(get_nested_value(system, "actions")):
        for resolver in list_foundry_objects(action.get("resolvers")):
            if get_nested_value(resolver, "dmg.formula"):
                return resolver
    return None


def _import_item(record: ImportRecord, item: JsonObject) -> None:
    name = str(item.get("name"))
    system = get_foundry_system_data(item)
    resolver = _find_damage_resolver(system)
    to_hit = get_nested_value(resolver, "skill.formula")
    if item.get("type") == "attack" and resolver and is_number(format_cell_value(to_hit)):
        damage = get_nested_value(resolver, "dmg.formula")
        record.attacks.append(_format_attack_line({"name": name, "mod": to_hit, "dmg": damage}))
    elif name not in record.unsupported_features:
        description = flatten_to_text(item.get("description") or get_nested_value(system, "description"))
        record.notes.append(f"{name}. {description}".strip())
        if item.get("type") not in _DESCRIPTIVE_ITEM_TYPES or get_nested_value(system, "properties.weapon"):
            record.unsupported_features.append(name)


FORMAT = ToolFormat("Foundry (Chroniques Oubliées)", _extract_creatures, _import_creature)
