"""The importer for ad hoc JSON or YAML creatures and Obsidian stat blocks. Keys are matched like table headers."""

from collections.abc import Mapping

from tracker.core.i18n.normalization import normalize_keyword
from tracker.engine.game_terms import RESISTANCE_KEYS
from tracker.engine.ruleset import Ruleset
from tracker.importers.attack_text import import_attack_text
from tracker.importers.cells import is_empty_cell, parse_number_cell
from tracker.importers.prose.ability_scores import import_save_or_skill_bonuses
from tracker.importers.prose.features import Feature, FeatureSection, import_features
from tracker.importers.prose.resistances import import_resistances
from tracker.importers.roster_builder import ImportRecord
from tracker.importers.tabular.headers import EXTRA_COLUMN_KEYS, match_header_to_column_key
from tracker.importers.tools.tool_format import (
    ABILITY_SCORE_NAMES,
    SECTION_BY_FIELD,
    JsonObject,
    ToolFormat,
    flatten_to_text,
    import_scores_and_saves,
    list_json_objects,
    set_initiative_bonus,
    set_level_and_xp,
)

_NAME_FIELDS = {"name", "nom"}
_HP_FIELDS = {"hitpoints", "hp", "maxhp", "maxhitpoints", "pv"}


def _extract_creatures(document: object) -> list[JsonObject]:
    sheets = list_json_objects(document)
    return sheets if any(map(_has_name_and_hp, sheets)) else []


def _has_name_and_hp(sheet: JsonObject) -> bool:
    keys = {normalize_keyword(str(key)) for key in sheet}
    return bool(keys & _NAME_FIELDS and keys & _HP_FIELDS)


def _import_creature(ruleset: Ruleset, sheet: JsonObject, record: ImportRecord) -> None:
    features: list[Feature] = []
    scores: dict[str, object] = {}
    # Looking up `sheet[key]` marks the field as read, so each branch looks it up only after matching the key.
    for key in sheet:
        if key in SECTION_BY_FIELD and (actions := list_json_objects(sheet[key])):
            features += [_build_feature(action, SECTION_BY_FIELD[key]) for action in actions]
        elif key in ("stats", "abilities", "ability_scores") and isinstance(sheet[key], Mapping | list):
            scores |= _parse_ability_scores(sheet[key])
        elif ability := _find_ability_key(str(key)):
            scores[ability] = sheet[key]
        elif key in ("saves", "skillsaves", "skills"):
            import_save_or_skill_bonuses(ruleset, record, flatten_to_text(sheet[key]), are_saving_throws=key == "saves")
        elif key == "modifier":
            set_initiative_bonus(ruleset, record, sheet[key])
        elif key == "spells" and (text := flatten_to_text(sheet[key])):
            features.append(Feature("Spellcasting", text, "trait"))
        elif stat_key := _find_stat_key_for_field(ruleset, record, key):
            _import_stat_value(ruleset, record, stat_key, sheet[key])
    import_scores_and_saves(
        ruleset, record, {key: score for key, score in scores.items() if key in ABILITY_SCORE_NAMES}
    )
    record.notes += [
        f"{key} {flatten_to_text(score)}" for key, score in scores.items() if key not in ABILITY_SCORE_NAMES
    ]
    import_features(ruleset, record, features)


def _build_feature(action: JsonObject, section: FeatureSection) -> Feature:
    description = action.get("desc") or action.get("description")
    return Feature(flatten_to_text(action.get("name")), flatten_to_text(description), section)


def _parse_ability_scores(scores: JsonObject | list[object]) -> dict[str, object]:
    """Return `scores` by ability key. A list must hold all six in standard order. Unknown names are kept."""
    if isinstance(scores, list):
        return dict(zip(ABILITY_SCORE_NAMES, scores, strict=True))
    return {_find_ability_key(str(name)) or str(name): score for name, score in scores.items()}


def _find_ability_key(field_name: str) -> str | None:
    return next((key for key, name in ABILITY_SCORE_NAMES.items() if field_name.lower() in (key, name)), None)


def _find_stat_key_for_field(ruleset: Ruleset, record: ImportRecord, field_name: str) -> str | None:
    """Return the key of the stat in `record` that `field_name` fills, or None if the field must stay unread."""
    match = match_header_to_column_key(ruleset, str(field_name))
    if field_name in SECTION_BY_FIELD:
        return match.key if match else "notes"
    if not match or match.key in (*EXTRA_COLUMN_KEYS, "hit_die") or match.key in record.values:
        return None
    return match.key


def _import_stat_value(ruleset: Ruleset, record: ImportRecord, key: str, value: object) -> None:
    if value == 0:
        text = "0"
    elif isinstance(value, list):
        text = "; ".join(map(flatten_to_text, value))
    else:
        text = flatten_to_text(value)

    if key in RESISTANCE_KEYS:
        import_resistances(ruleset, record, key, text)
    elif key == "attacks":
        import_attack_text(ruleset, record, text)
    elif key == "level":
        set_level_and_xp(ruleset, record, text)
    elif not is_empty_cell(text):
        record.values[key] = parse_number_cell(text).value if key in ("hp", "max_hp", "defense") else text


FORMAT = ToolFormat("name + hit_points", _extract_creatures, _import_creature)
