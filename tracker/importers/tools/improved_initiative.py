"""The importer for Improved Initiative: a full export with one key per creature, or bare stat blocks."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tracker.engine.game_terms import compute_ability_modifier
from tracker.engine.ruleset import Ruleset
from tracker.importers.prose.ability_scores import set_stat_or_add_note
from tracker.importers.prose.features import Feature, FeatureSection, import_features
from tracker.importers.prose.resistances import import_resistances
from tracker.importers.roster_builder import ImportRecord
from tracker.importers.tools.tool_format import (
    ABILITY_SCORE_NAMES,
    DEFAULT_ABILITY_SCORE,
    JsonObject,
    ToolFormat,
    get_nested_value,
    import_scores_and_saves,
    list_json_objects,
    set_initiative_bonus,
    set_level_and_xp,
    set_record_values,
)

_EXPORT_KEY_PATTERN = re.compile(r"(?:ImprovedInitiative\.)?(?:Creatures|PersistentCharacters)\..+")
_RESISTANCE_FIELDS = (
    ("resist", "DamageResistances"),
    ("immune", "DamageImmunities"),
    ("immune", "ConditionImmunities"),
    ("vulnerable", "DamageVulnerabilities"),
)
_SECTION_BY_FIELD: dict[str, FeatureSection] = {
    "Traits": "trait",
    "Actions": "action",
    "BonusActions": "bonus",
    "Reactions": "reaction",
    "LegendaryActions": "legendary",
}


def _extract_creatures(document: object) -> list[JsonObject]:
    if isinstance(document, Mapping):
        exported_values = [value for key, value in document.items() if _EXPORT_KEY_PATTERN.fullmatch(str(key))]
        if exported_values:
            return [_unwrap_stat_block(value) for value in exported_values]
    stat_blocks = [_unwrap_stat_block(value) for value in list_json_objects(document)]
    is_match = any(get_nested_value(stat_block, "HP.Value") is not None for stat_block in stat_blocks)
    return stat_blocks if is_match else []


def _unwrap_stat_block(value: object) -> JsonObject:
    """Merge the fields of `value`, which may be a JSON string, with those of its nested `StatBlock`.

    A malformed `value` gives an empty object, which later becomes a row error because it has no name.
    """
    with suppress(ValueError, RecursionError, TypeError, AttributeError):
        creature: Any = json.loads(value) if isinstance(value, str) else value
        outer_fields = {key: item for key, item in creature.items() if key != "StatBlock" and item != ""}
        return {**creature.get("StatBlock", {}), **outer_fields}
    return {}


def _import_creature(ruleset: Ruleset, stat_block: JsonObject, record: ImportRecord) -> None:
    set_record_values(
        record,
        name=stat_block.get("Name"),
        defense=get_nested_value(stat_block, "AC.Value"),
        hp=stat_block.get("CurrentHP"),
        max_hp=get_nested_value(stat_block, "HP.Value"),
        side="party" if stat_block.get("Player") == "player" else None,
    )
    set_level_and_xp(ruleset, record, stat_block.get("Challenge"))
    saves = {str(save["Name"]).lower()[:3]: save["Modifier"] for save in stat_block.get("Saves") or ()}
    scores = {key: get_nested_value(stat_block, f"Abilities.{key.title()}") for key in ABILITY_SCORE_NAMES}
    import_scores_and_saves(ruleset, record, scores, saves)
    dexterity_modifier = compute_ability_modifier(int(scores["dex"] or DEFAULT_ABILITY_SCORE))
    set_initiative_bonus(ruleset, record, dexterity_modifier + int(stat_block.get("InitiativeModifier") or 0))
    for skill in stat_block.get("Skills") or ():
        set_stat_or_add_note(ruleset, record, skill["Name"], skill["Modifier"])
    for key, field_name in _RESISTANCE_FIELDS:
        import_resistances(ruleset, record, key, ", ".join(stat_block.get(field_name) or ()))
    features = []
    for field_name, section in _SECTION_BY_FIELD.items():
        features += [_build_feature(action, section) for action in stat_block.get(field_name) or ()]
    import_features(ruleset, record, features)


def _build_feature(action: JsonObject, section: FeatureSection) -> Feature:
    title = action["Name"]
    usage = str(action.get("Usage") or "").strip("() ")
    if usage and usage not in title:
        title = f"{title} ({usage})"
    return Feature(title, action.get("Content") or "", section)


FORMAT = ToolFormat("Improved Initiative", _extract_creatures, _import_creature)
