"""The importer for the 5e-bits SRD bestiary, whose actions have structured data in addition to their text."""

import re
from collections.abc import Iterator
from typing import Any

from tracker.engine.ruleset import Ruleset
from tracker.importers.prose import patterns
from tracker.importers.prose.ability_scores import set_stat_or_add_note
from tracker.importers.prose.actions import format_damage_part
from tracker.importers.prose.features import Feature, FeatureSection, import_features
from tracker.importers.prose.resistances import import_resistances
from tracker.importers.roster_builder import ImportRecord, get_ability_score_key
from tracker.importers.tools.tool_format import (
    ABILITY_SCORE_NAMES,
    RESISTANCE_FIELDS,
    JsonObject,
    ToolFormat,
    flatten_to_text,
    get_nested_value,
    import_scores_and_saves,
    list_json_objects,
    set_level_and_xp,
    set_record_values,
)

_SECTION_BY_FIELD: dict[str, FeatureSection] = {
    "special_abilities": "trait",
    "actions": "action",
    "bonus_actions": "bonus",
    "reactions": "reaction",
    "legendary_actions": "legendary",
}


def _extract_creatures(document: object) -> list[JsonObject]:
    monsters = list_json_objects(document)
    is_match = any("hit_points" in monster and isinstance(monster.get("armor_class"), list) for monster in monsters)
    return monsters if is_match else []


def _import_creature(ruleset: Ruleset, monster: JsonObject, record: ImportRecord) -> None:
    armor = next(iter(monster.get("armor_class") or ()), None)
    set_record_values(
        record, name=monster.get("name"), hp=monster.get("hit_points"), defense=get_nested_value(armor, "value")
    )
    set_level_and_xp(ruleset, record, monster.get("challenge_rating"), monster.get("xp"))
    import_scores_and_saves(ruleset, record, {key: monster.get(name) for key, name in ABILITY_SCORE_NAMES.items()})
    for proficiency in monster.get("proficiencies") or ():
        slug = str(get_nested_value(proficiency, "proficiency.index"))
        name = re.sub("saving-throw-(.*)", r"\1_save", slug).removeprefix("skill-")
        set_stat_or_add_note(ruleset, record, name, proficiency.get("value"))
    for key, field_name in RESISTANCE_FIELDS:
        import_resistances(ruleset, record, key, ";".join(map(flatten_to_text, monster.get(field_name) or ())))
    features: list[Feature] = []
    for field_name, section in _SECTION_BY_FIELD.items():
        for action in monster.get(field_name) or ():
            features += _iter_action_features(ruleset, action, section)
    import_features(ruleset, record, features)


def _get_first_option(choice: object) -> Any:
    return next(iter(get_nested_value(choice, "from.options") or ()), {})


def _list_multiattack_steps(action: JsonObject) -> list[tuple[str, int]]:
    option = _get_first_option(action.get("action_options"))
    steps = action.get("actions") or option.get("items") or [option]
    return [(step["action_name"], int(step["count"])) for step in steps if str(step.get("count")).isdecimal()]


def _format_usage_limit_suffix(usage: JsonObject) -> str:
    """Return `usage` as the parenthesized suffix of a feature title, or "" if it sets no limit."""
    if usage.get("rest_types"):
        return f" (Recharges after a {usage['rest_types'][0]} rest)"
    if usage.get("min_value"):
        return f" (Recharge {usage['min_value']})"
    return f" ({usage['times']}/Day)" if usage.get("times") else ""


def _iter_action_features(ruleset: Ruleset, action: JsonObject, section: FeatureSection) -> Iterator[Feature]:
    """Yield the feature for `action`, or one per option if it has several, such as a dragon's breath weapons."""
    usage = _format_usage_limit_suffix(action.get("usage") or {})
    text = action.get("desc") or ""
    if action.get("options"):
        for line in text.split("\n")[1:]:
            name, _, description = line.partition(". ")
            yield Feature(name + usage, description, section, recharge_group=action["name"])
    else:
        yield Feature(
            action["name"] + usage,
            text,
            section,
            fallback_ability_line=_format_fallback_ability_line(ruleset, action),
            multiattack_steps=_list_multiattack_steps(action),
        )


def _format_fallback_ability_line(ruleset: Ruleset, action: JsonObject) -> str:
    """Return an ability line built from the structured data of `action`, or "" if it lacks damage or a roll."""
    parts = [
        part if "damage_dice" in part else _get_first_option(part)
        for part in action.get("damage") or ()
        if "dc" not in part
    ]
    damage = " plus ".join(
        format_damage_part(ruleset, str(part["damage_dice"]), get_nested_value(part, "damage_type.index") or "")
        for part in parts
        if part
    )
    if not damage:
        return ""
    if "attack_bonus" in action:
        return f"{int(action['attack_bonus']):+d} {damage}"
    save = action.get("dc")
    if not save:
        return ""
    ability = get_ability_score_key(ruleset, str(get_nested_value(save, "dc_type.index")))
    line = f"{damage} save={ability}:{save['dc_value']}"
    is_halved = save.get("success_type") == "half" or patterns.HALF_DAMAGE_PATTERN.search(action.get("desc") or "")
    return line if is_halved else f"{line} negates"


FORMAT = ToolFormat("5e-bits", _extract_creatures, _import_creature)
