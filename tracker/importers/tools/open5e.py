"""The importer for Open5e monsters, from its API or its data files.

Attacks are parsed from their text because the structured attack data can be wrong.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from tracker.engine.ruleset import Ruleset
from tracker.importers.documents import parse_json
from tracker.importers.prose.ability_scores import set_stat_or_add_note
from tracker.importers.prose.features import Feature, FeatureSection, import_features
from tracker.importers.prose.resistances import import_resistances
from tracker.importers.roster_builder import ImportOptions, ImportRecord
from tracker.importers.tools.tool_format import (
    ABILITY_SCORE_NAMES,
    RESISTANCE_FIELDS,
    SECTION_BY_FIELD,
    JsonObject,
    ToolFormat,
    flatten_to_text,
    get_nested_value,
    import_scores_and_saves,
    list_json_objects,
    set_initiative_bonus,
    set_level_and_xp,
    set_record_values,
)
from tracker.storage.file_decoding import decode_text

_SECTION_BY_ACTION_TYPE: dict[str, FeatureSection] = {
    "BONUS_ACTION": "bonus",
    "REACTION": "reaction",
    "LEGENDARY_ACTION": "legendary",
}
_USAGE_TEMPLATES = {"RECHARGE_ON_ROLL": " (Recharge {})", "RECHARGE": " (Recharge {})", "PER_DAY": " ({}/Day)"}
# The version 2 data files store these fields separately from the creatures.
_SIBLING_FILE_NAMES = {"actions": "CreatureAction.json", "traits": "CreatureTrait.json"}
_IDENTIFYING_FIELDS = (
    "strength", "dexterity", "ability_scores", "ability_score_strength", "actions_json", "slug", "document__slug",
)  # fmt: skip


def _extract_creatures(document: object) -> list[JsonObject]:
    api_results = get_nested_value(document, "results")
    items = list_json_objects(api_results or document)
    monsters = [_flatten_data_file_record(item) for item in items]
    is_match = (
        api_results
        or any("fields" in item for item in items)
        or any(key in monster for monster in monsters for key in _IDENTIFYING_FIELDS)
    )
    has_hit_points = any(monster.get("hit_points") is not None for monster in monsters)
    return monsters if is_match and has_hit_points else []


def _flatten_data_file_record(item: JsonObject) -> JsonObject:
    """Flatten `item` if it comes from a data file, where its values are nested under `fields`."""
    if isinstance(item.get("fields"), Mapping):
        return {"pk": item.get("pk"), **item["fields"]}
    return item


def _merge_sibling_files(monsters: list[JsonObject], options: ImportOptions) -> list[JsonObject]:
    if not any("ability_score_strength" in monster for monster in monsters):
        return monsters
    for field_name, file_name in _SIBLING_FILE_NAMES.items():
        data = options.read_sibling_file(file_name)
        items = list_json_objects(parse_json(decode_text(data))) if data else []
        items_by_parent: dict[str, list[JsonObject]] = defaultdict(list)
        for item in items:
            items_by_parent[str(get_nested_value(item, "fields.parent"))].append(get_nested_value(item, "fields"))
        monsters = [{field_name: items_by_parent[str(monster.get("pk"))], **monster} for monster in monsters]
    return monsters


def _read_plain_or_json_field(monster: JsonObject, field_name: str) -> Any:
    """Return the field `field_name` of `monster`, falling back to its JSON-encoded `_json` variant."""
    # Both are looked up so that both count as read.
    value = monster.get(field_name)
    encoded_value = monster.get(f"{field_name}_json")
    return value or json.loads(encoded_value or "null")


def _find_first_value(json_object: JsonObject, *paths: str) -> Any:
    """Return the first non-None value among `paths`, the locations of one stat in different format versions."""
    # All paths are looked up so that they all count as read.
    values = [get_nested_value(json_object, path) for path in paths]
    return next((value for value in values if value is not None), None)


def _import_creature(ruleset: Ruleset, monster: JsonObject, record: ImportRecord) -> None:
    set_record_values(
        record, name=monster.get("name"), hp=monster.get("hit_points"), defense=monster.get("armor_class")
    )
    challenge = _find_first_value(
        monster, "challenge_rating", "cr", "challenge_rating_text", "challenge_rating_decimal"
    )
    xp = _find_first_value(monster, "experience_points", "experience_points_integer")
    set_level_and_xp(ruleset, record, challenge, xp)
    scores = {}
    saves = {}
    for key, name in ABILITY_SCORE_NAMES.items():
        scores[key] = _find_first_value(monster, name, f"ability_scores.{name}", f"ability_score_{name}")
        saves[key] = _find_first_value(monster, f"{name}_save", f"saving_throws.{name}", f"saving_throw_{name}")
    import_scores_and_saves(ruleset, record, scores, saves)
    set_initiative_bonus(ruleset, record, monster.get("initiative_bonus"))
    _import_skills(ruleset, record, monster)
    for key, field_name in RESISTANCE_FIELDS:
        import_resistances(ruleset, record, key, _format_resistances(monster, field_name))

    features = []
    for field_name, section in SECTION_BY_FIELD.items():
        actions = list_json_objects(_read_plain_or_json_field(monster, field_name))
        features += [_build_feature(action, section) for action in actions]
    import_features(ruleset, record, features)
    if speed := _read_plain_or_json_field(monster, "speed"):
        record.notes.append(f"speed: {flatten_to_text(speed)}")
    if not features and "ability_score_strength" in monster:
        record.unsupported_features.append(_SIBLING_FILE_NAMES["actions"])


def _import_skills(ruleset: Ruleset, record: ImportRecord, monster: JsonObject) -> None:
    skills = _read_plain_or_json_field(monster, "skills") or monster.get("skill_bonuses") or {}
    skills = skills | {
        key.removeprefix("skill_bonus_"): monster[key] for key in monster if key.startswith("skill_bonus_")
    }
    for name, bonus in skills.items():
        if bonus is not None:
            set_stat_or_add_note(ruleset, record, name, bonus)


def _format_resistances(monster: JsonObject, field_name: str) -> str:
    raw_value = monster.get(field_name)
    display_value = _find_first_value(
        monster, f"{field_name}_display", f"resistances_and_immunities.{field_name}_display"
    )
    value = display_value or raw_value or ""
    return value if isinstance(value, str) else ";".join(map(flatten_to_text, value))


def _build_feature(action: JsonObject, default_section: FeatureSection) -> Feature:
    usage_template = _USAGE_TEMPLATES.get(_find_first_value(action, "usage_limits.type", "uses_type"), "")
    title = action["name"] + usage_template.format(_find_first_value(action, "usage_limits.param", "uses_param"))
    cost = _find_first_value(action, "legendary_action_cost", "legendary_cost") or 1
    if cost > 1:
        title += f" (Costs {cost} Actions)"
    section = _SECTION_BY_ACTION_TYPE.get(action.get("action_type", ""), default_section)
    return Feature(title, action.get("desc") or "", section)


FORMAT = ToolFormat("Open5e", _extract_creatures, _import_creature, _merge_sibling_files)
