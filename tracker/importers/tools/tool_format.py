"""The interface of a tool importer, and the helper functions that tool importers share."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _, join_with_commas
from tracker.core.i18n.normalization import normalize_whitespace, truncate_text
from tracker.core.text.numbers import parse_integer
from tracker.engine.combat import initiative
from tracker.engine.game_terms import compute_ability_modifier
from tracker.engine.ruleset import Ruleset
from tracker.importers.cells import format_cell_value, strip_markup
from tracker.importers.prose import patterns
from tracker.importers.prose.ability_scores import import_modifiers_and_saves
from tracker.importers.prose.features import FeatureSection
from tracker.importers.prose.spellcasting import BASE_SAVE_DC
from tracker.importers.roster_builder import ImportOptions, ImportRecord, RosterBuilder, convert_challenge_to_level

type JsonObject = Mapping[str, Any]

ABILITY_SCORE_NAMES = {
    "str": "strength",
    "dex": "dexterity",
    "con": "constitution",
    "int": "intelligence",
    "wis": "wisdom",
    "cha": "charisma",
}
# The score whose modifier is 0, assumed when a file omits one.
DEFAULT_ABILITY_SCORE = 10
BASE_ARMOR_CLASS = 10
RESISTANCE_FIELDS = (
    ("resist", "damage_resistances"),
    ("immune", "damage_immunities"),
    ("immune", "condition_immunities"),
    ("vulnerable", "damage_vulnerabilities"),
)

SECTION_BY_FIELD: dict[str, FeatureSection] = {
    "special_abilities": "trait",
    "traits": "trait",
    "actions": "action",
    "bonus_actions": "bonus",
    "reactions": "reaction",
    "legendary_actions": "legendary",
}
# Fields that hold a tool's internal metadata, or values derived from other fields.
_METADATA_FIELD_PATTERN = re.compile(
    r"(?:.*[ _-]|.*(?-i:[a-z](?=[A-Z])))?(?:uuid|id|ids|url|slug|image|img|token|ms|date|version)"
    r"|_.*|index|key|pk|model|document.*|page.*|folder|sort|flags|ownership"
    r"|permission|v2_converted_path|layout|statblock|proficiency_bonus|hit_dice|hit_points_roll|has(?:fluff|token).*|srd.*",
    re.IGNORECASE,
)
# Fields that are copied to the notes without a warning.
_DESCRIPTIVE_FIELDS = (
    "size",
    "type",
    "subtype",
    "alignment",
    "speed",
    "senses",
    "languages",
    "desc",
    "description",
    "source",
)


class ToolFormat(Struct, frozen=True):
    """The functions that import the files of one tool."""

    name: str
    # Returns the creatures in a document, or an empty list if the document has another format.
    extract_creatures: Callable[[object], list[JsonObject]]
    # Fills the record of one creature. It may raise on a value of an unexpected type, which becomes a row error.
    import_creature: Callable[[Ruleset, JsonObject, ImportRecord], None]
    # Completes the creatures of a format that stores part of their data in other files.
    merge_sibling_files: Callable[[list[JsonObject], ImportOptions], list[JsonObject]] = lambda creatures, _options: (
        creatures
    )


class _AccessTrackingMapping(Mapping[str, Any]):
    """A read-only view of `fields` that tracks which keys have not been looked up."""

    def __init__(self, fields: JsonObject) -> None:
        self._fields = fields
        self.unread_fields = dict(fields)

    def __getitem__(self, key: str) -> Any:
        self.unread_fields.pop(key, None)
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


def import_creatures(builder: RosterBuilder, tool_format: ToolFormat, creatures: Iterable[JsonObject]) -> None:
    """Add `creatures` to `builder`. Fields that `tool_format` does not read are kept as notes and reported."""
    for creature_number, creature in enumerate(creatures, 1):
        record = ImportRecord(_("creature {number}", number=creature_number))
        try:
            tracked_creature = _AccessTrackingMapping(creature)
            tool_format.import_creature(builder.ruleset, tracked_creature, record)
            for key, value in tracked_creature.unread_fields.items():
                _import_unread_field(record, str(key), value)
        except UserError as error:
            builder.add_row_error(error.with_location(record.location))
        except AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError:
            structure_error = UserError(
                "invalid structure: expected a record exported by {tool}.", tool=tool_format.name
            )
            builder.add_row_error(structure_error.with_location(record.location))
        else:
            name = truncate_text(normalize_whitespace(record.values.get("name", "?")))
            record.location = join_with_commas([record.location, name])
            builder.report_missing_stats(record, "hp", "defense")
            builder.add_record(record)


def _import_unread_field(record: ImportRecord, key: str, value: object) -> None:
    is_descriptive = key.lower() in _DESCRIPTIVE_FIELDS
    if not is_descriptive and _METADATA_FIELD_PATTERN.fullmatch(key) and not isinstance(value, list):
        return
    text = flatten_to_text(value)[: limits.MAX_NOTE_LENGTH]
    if not text:
        return
    record.notes.append(f"{key.replace('_', ' ')}: {text}")
    if is_descriptive:
        return
    if patterns.has_combat_rules(text):
        record.unsupported_features.append(truncate_text(key))
    else:
        record.unknown_fields.append(truncate_text(key))


def flatten_to_text(value: object) -> str:
    """Return the JSON `value` as plain text, omitting metadata fields and falsy values."""
    if isinstance(value, Mapping):
        parts = []
        for key, item in value.items():
            label = str(key)
            if _METADATA_FIELD_PATTERN.fullmatch(label):
                continue
            if text := flatten_to_text(item):
                parts.append(text if label.lower() in ("name", "desc") else f"{label.replace('_', ' ')} {text}")
        return " ".join(parts)
    if isinstance(value, list):
        return ", ".join(filter(None, map(flatten_to_text, value)))
    return strip_markup(format_cell_value(value)) if value else ""


def get_nested_value(value: object, path: str) -> Any:
    """Return the item of `value` at the dotted `path`, or None if it is missing."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def list_json_objects(document: object) -> list[JsonObject]:
    """Return the objects in the list `document`, or `[document]` if it is an object itself."""
    items = document if isinstance(document, list) else [document]
    return [item for item in items if isinstance(item, Mapping)]


def list_foundry_objects(collection: object) -> list[JsonObject]:
    """Return the objects in `collection`, which Foundry stores either as a list or as a mapping by id."""
    return list_json_objects(list(collection.values()) if isinstance(collection, Mapping) else collection)


def list_texts_at_path(json_objects: Iterable[JsonObject], path: str) -> list[str]:
    """Return as text the value at the dotted `path` in each of `json_objects` that has one."""
    values = (get_nested_value(json_object, path) for json_object in json_objects)
    return [format_cell_value(value) for value in values if value]


def get_foundry_system_data(document: JsonObject) -> Any:
    """Return the game data of a Foundry actor or item, stored under `system` or, in older versions, `data`."""
    return document.get("system") or document.get("data")


def set_record_values(record: ImportRecord, **values: object) -> None:
    """Store `values` in `record` as text, skipping None and "". Raise `TypeError` for a mapping or a list."""
    for key, value in values.items():
        if isinstance(value, Mapping | list):
            raise TypeError(f"{key} must be a scalar, got {type(value).__name__}")
        if value is not None and value != "":
            record.values[key] = format_cell_value(value)


def set_level_and_xp(ruleset: Ruleset, record: ImportRecord, challenge: object, xp: object = None) -> None:
    """Store `challenge` as the level of `record`, and `xp` if `ruleset` has that stat."""
    if challenge is not None and challenge != "":
        set_record_values(record, level=convert_challenge_to_level(re.sub(r"\.0+$", "", format_cell_value(challenge))))
    if xp and "xp" in ruleset.config.stats:
        set_record_values(record, xp=xp)


def import_scores_and_saves(
    ruleset: Ruleset, record: ImportRecord, scores: Mapping[str, object], saves: Mapping[str, object] = {}
) -> None:
    """Store the modifiers of `scores` and the bonuses in `saves` in `record`, skipping None values."""
    modifiers = {
        key: compute_ability_modifier(parse_integer(format_cell_value(score)))
        for key, score in scores.items()
        if score is not None
    }
    import_modifiers_and_saves(
        ruleset, record, modifiers, {key: bonus for key, bonus in saves.items() if bonus is not None}
    )


def set_initiative_bonus(ruleset: Ruleset, record: ImportRecord, bonus: object) -> None:
    if bonus is not None:
        signed_bonus = f"{parse_integer(format_cell_value(bonus)):+d}"
        record.values["init"] = initiative.format_initiative_formula(ruleset, signed_bonus)


def set_spellcasting_stats(record: ImportRecord, ability_modifier: int, proficiency_bonus: int) -> None:
    attack_bonus = ability_modifier + proficiency_bonus
    set_record_values(
        record, spell_mod=ability_modifier, spell_attack=attack_bonus, spell_dc=BASE_SAVE_DC + attack_bonus
    )


def add_temporary_hp_counter(ruleset: Ruleset, record: ImportRecord, amount: object) -> None:
    """Add `amount` to `record` as the first counter of `ruleset` that absorbs damage."""
    if amount:
        absorbing_counters = (name for name, definition in ruleset.config.counters.items() if definition.absorbs)
        counter_name = next(absorbing_counters, "temporary HP")
        record.counters.append(f"{counter_name} {amount}")


def compute_proficiency_bonus(level: int) -> int:
    """Return the fifth-edition proficiency bonus: +2 at `level` 1, and 1 more every four levels."""
    return 2 + max(0, level - 1) // 4
