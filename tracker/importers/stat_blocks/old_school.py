"""The importer for old-school, single-line stat blocks such as `AC 12, HP 13, ATK 2 claw +2 (1d6), …`."""

import re
from collections.abc import Sequence

from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import truncate_text
from tracker.engine.ruleset import Ruleset
from tracker.importers.attack_text import ACTION_START_PATTERN, import_old_school_attacks
from tracker.importers.prose.ability_scores import ABILITY_SCORE_KEYS, import_modifiers_and_saves
from tracker.importers.prose.features import Feature, import_features
from tracker.importers.roster_builder import ImportRecord, RosterBuilder
from tracker.importers.stat_blocks.segmentation import (
    MAX_DETECTION_LENGTH,
    iter_stat_blocks,
    split_lines_and_strip_markup,
)

_STAT_ALIASES = get_alias_table("old_school_stat")
_STAT_LINE_PATTERN = re.compile(r"\b(?:AC|CA):? [0-9].{0,60}, (?:ATK|ATT|Att)\b")
# A comma outside parentheses that precedes a short uppercase label, `Ch` or `Att`.
_FIELD_SEPARATOR_PATTERN = re.compile(r",\s*(?=(?:[A-Z]{1,5}0?|Ch|Att)\b)(?![^()]{0,200}\))")


def has_stat_blocks(text: str) -> bool:
    return any(map(_STAT_LINE_PATTERN.search, split_lines_and_strip_markup(text[:MAX_DETECTION_LENGTH])))


def import_stat_blocks(builder: RosterBuilder, text: str) -> None:
    lines = [part for line in split_lines_and_strip_markup(text) for part in _split_name_and_description(line)]
    anchor_indexes = [index for index, line in enumerate(lines) if _STAT_LINE_PATTERN.search(line)]
    for name, block_lines in iter_stat_blocks(lines, anchor_indexes):
        record = ImportRecord(truncate_text(name) or _("a stat block"), {"name": name} if name else {})
        _import_stat_block(builder.ruleset, record, block_lines)
        builder.report_missing_stats(record, "hp")
        builder.add_record(record)


def _split_name_and_description(line: str) -> list[str]:
    """Split `Name: description.` into a blank line, the name and the description. Leave any other `line` intact."""
    if _STAT_LINE_PATTERN.search(line):
        return [line]
    match = re.fullmatch(r"([^:.]{1,30}): (.{20,}\.)", line)
    return ["", *match.groups()] if match else [line]


def _import_stat_block(ruleset: Ruleset, record: ImportRecord, lines: Sequence[str]) -> None:
    # A line that ends with a comma continues on the next line.
    for line in "\n".join(lines).replace(",\n", ", ").split("\n"):
        if match := _STAT_LINE_PATTERN.search(line):
            if inline_name := line[: match.start()].strip(" #:.,-"):
                record.values["name"] = inline_name
            _import_stat_line(ruleset, record, line[match.start() :])
        elif title := ACTION_START_PATTERN.match(line):
            import_features(ruleset, record, [Feature(title[1], line[title.end() :], "trait")])
        else:
            record.notes.append(line)


def _parse_label_value_pairs(line: str) -> list[tuple[str, str]]:
    """Return the label and value of each field in `line`."""
    fields = []
    for field in _FIELD_SEPARATOR_PATTERN.split(line):
        label, _separator, value = field.replace(":", "", 1).strip(" .").partition(" ")
        fields.append((label, value))
    return fields


def _import_stat_line(ruleset: Ruleset, record: ImportRecord, line: str) -> None:
    fields = _parse_label_value_pairs(line)
    # In French, F is strength and S is wisdom.
    is_french = any(label == "F" for label, _value in fields)
    # Games with descending armor class give the ascending equivalents in square brackets.
    to_hit = re.search(r"THAC0:? [0-9]+ \[([-+]?[0-9]{1,9})\]", line)
    default_to_hit = f"{int(to_hit[1]):+d}" if to_hit else ""
    modifiers = {}
    hp_formula = ""
    for label, value in fields:
        key = "wis" if label == "S" and is_french else _STAT_ALIASES.find_id(label)
        number = re.search(r"\[([0-9]+)\]", value) or re.match("([0-9]+)", value)
        if key == "attacks":
            import_old_school_attacks(record, value, default_to_hit)
        elif key in ABILITY_SCORE_KEYS and re.fullmatch(r"[-+]?[0-9]{1,2}", value):
            modifiers[key] = int(value)
        elif key in ("defense", "hp", "level") and number:
            record.values[key] = number[1]
            if value != number[1]:
                record.notes.append(f"{label} {value}")
        else:
            record.notes.append(f"{label} {value}")
            if average_hp := re.search(r"\(([0-9]+) ?(?:hp|pv)\)", value):
                record.values.setdefault("hp", average_hp[1])
            elif label == "HD":
                hp_formula = _convert_hit_dice_to_formula(value) or hp_formula
    if hp_formula:
        record.values.setdefault("hp", hp_formula)
    import_modifiers_and_saves(ruleset, record, modifiers, {})


def _convert_hit_dice_to_formula(text: str) -> str | None:
    """Return the HP formula for the hit dice `text`, such as `3d8+1` for `3+1*` and `1d4` for `1/2`."""
    match = re.fullmatch(r"([0-9]{1,2})([-+][0-9])?\**|1/2|½", text)
    if not match:
        return None
    dice_count, modifier = match.groups("")
    return f"{dice_count}d8{modifier}" if dice_count else "1d4"
