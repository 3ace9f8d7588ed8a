"""The importer for 5etools creatures, whose text contains tags such as `{@hit 5}`."""

import re
from collections.abc import Mapping

from tracker.engine.ruleset import Ruleset
from tracker.importers.prose.ability_scores import report_hit_dice_mismatch, set_stat_or_add_note
from tracker.importers.prose.features import Feature, FeatureSection, import_features
from tracker.importers.prose.resistances import import_resistances
from tracker.importers.roster_builder import ImportRecord
from tracker.importers.tools.tool_format import (
    ABILITY_SCORE_NAMES,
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
    "trait": "trait",
    "action": "action",
    "bonus": "bonus",
    "reaction": "reaction",
    "legendary": "legendary",
}
_RESISTANCE_FIELDS = (
    ("resist", "resist"),
    ("immune", "immune"),
    ("immune", "conditionImmune"),
    ("vulnerable", "vulnerable"),
)

_UNSUPPORTED_SPELL_FIELDS = ("rest", "restLong", "weekly", "monthly", "yearly", "charges", "recharge", "legendary")
_TAG_PATTERN = re.compile(r"\{@(\w{1,30}) ?([^{}|]{0,200})[^{}]{0,200}\}")
_TAG_TEMPLATES = {
    "h": "Hit: ",
    "dc": "DC {}",
    "actSave": "{} Saving Throw:",
    "actSaveFail": "Failure:",
    "actSaveSuccess": "Success:",
    "actSaveSuccessOrFail": "Failure or Success:",
}
_DEFAULT_RECHARGE_ROLL = 6


def _extract_creatures(document: object) -> list[JsonObject]:
    monsters = list_json_objects(get_nested_value(document, "monster") or document)
    is_match = any(
        isinstance(monster.get("ac"), list) and isinstance(monster.get("hp"), Mapping) for monster in monsters
    )
    return monsters if is_match else []


def _import_creature(ruleset: Ruleset, monster: JsonObject, record: ImportRecord) -> None:
    armor = next(iter(monster.get("ac") or ()), None)
    defense = get_nested_value(armor, "ac") if isinstance(armor, Mapping) else armor
    average_hp = get_nested_value(monster, "hp.average")
    set_record_values(record, name=monster.get("name"), hp=average_hp, defense=defense)
    report_hit_dice_mismatch(record, str(average_hp), get_nested_value(monster, "hp.formula") or "")
    challenge = monster.get("cr")
    set_level_and_xp(ruleset, record, get_nested_value(challenge, "cr") or challenge)
    scores = {key: monster.get(key) for key in ABILITY_SCORE_NAMES}
    import_scores_and_saves(ruleset, record, scores, monster.get("save") or {})
    for name, bonus in (monster.get("skill") or {}).items():
        set_stat_or_add_note(ruleset, record, name, flatten_to_text(bonus))
    for key, field_name in _RESISTANCE_FIELDS:
        import_resistances(ruleset, record, key, _format_resistances(monster, field_name))

    features = []
    for field_name, section in _SECTION_BY_FIELD.items():
        for action in monster.get(field_name) or ():
            features += _convert_action_to_features(action, section)
    for spellcasting in monster.get("spellcasting") or ():
        features.append(Feature("Spellcasting", _format_spellcasting(spellcasting), "trait"))
        for field_name in _UNSUPPORTED_SPELL_FIELDS:
            record.unsupported_features += map(_flatten_and_expand_tags, (spellcasting.get(field_name) or {}).values())
    import_features(ruleset, record, features, monster.get("legendaryActions") or 0)
    if base_name := get_nested_value(monster, "_copy.name"):
        record.unsupported_features.append(f"= {base_name}")


def _format_resistances(monster: JsonObject, field_name: str) -> str:
    groups = []
    for group in monster.get(field_name) or ():
        if isinstance(group, Mapping):
            damage_types = flatten_to_text(group.get(field_name))
            groups.append(f"{damage_types} {group.get('note', '')} {group.get('special', '')}")
        else:
            groups.append(group)
    return ";".join(groups)


def _convert_action_to_features(action: JsonObject, section: FeatureSection) -> list[Feature]:
    """Return the feature for `action`, or one per option, such as a dragon's breath weapons, sharing one recharge."""
    title = _flatten_and_expand_tags(action.get("name"))
    entries = action.get("entries")
    options = []
    for entry in list_json_objects(entries):
        options += [item for item in list_json_objects(entry.get("items")) if item.get("name")]
    if not options or section != "action":
        return [Feature(title, _flatten_and_expand_tags(entries), section)]
    group_name, separator, usage = title.partition(" (")
    return [
        Feature(
            _flatten_and_expand_tags(option["name"]).rstrip(".") + separator + usage,
            _flatten_and_expand_tags(option.get("entries") or option.get("entry")),
            recharge_group=group_name,
        )
        for option in options
    ]


def _flatten_and_expand_tags(entries: object) -> str:
    """Return the nested `entries` as plain text with their tags expanded."""
    text = _TAG_PATTERN.sub(_expand_tag, _flatten_entries(entries))
    # A second pass expands tags that contained another tag.
    return _TAG_PATTERN.sub(_expand_tag, text)


def _expand_tag(match: re.Match[str]) -> str:
    tag, argument = match.groups()
    if tag in ("atk", "atkr"):
        return "Melee Attack:" if "m" in argument else "Ranged Attack:"
    if tag == "hit":
        return argument if argument.startswith(("+", "-")) else f"+{argument}"
    if tag == "recharge":
        return f"(Recharge {argument or _DEFAULT_RECHARGE_ROLL})"
    return _TAG_TEMPLATES.get(tag, "{}").format(argument)


def _flatten_entries(entries: object) -> str:
    if isinstance(entries, Mapping):
        return _flatten_entries([value for key, value in entries.items() if key not in ("type", "style")])
    if isinstance(entries, list):
        return " ".join(map(_flatten_entries, entries))
    return flatten_to_text(entries)


def _format_spellcasting(spellcasting: JsonObject) -> str:
    """Return `spellcasting` as the text of a Spellcasting trait."""
    spells_by_header = {"At will:": spellcasting.get("will")}
    for frequency, spells in (spellcasting.get("daily") or {}).items():
        spells_by_header[f"{frequency[0]}/day:"] = spells
    for level, spell_list in (spellcasting.get("spells") or {}).items():
        header = "Cantrips:" if level == "0" else f"{level}th level ({spell_list.get('slots', 0)} slots):"
        spells_by_header[header] = spell_list.get("spells")
    lines = [f"{header} {flatten_to_text(spells)}" for header, spells in spells_by_header.items() if spells]
    return _flatten_and_expand_tags([spellcasting.get("headerEntries"), *lines])


FORMAT = ToolFormat("5etools", _extract_creatures, _import_creature)
