"""The importer for Chroniques Oubliées stat blocks: a name, then stats in any order on any number of lines."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise

from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import normalize_for_search, normalize_whitespace, truncate_text
from tracker.engine.ruleset import Ruleset
from tracker.importers.attack_text import is_oubliees_attack, try_import_oubliees_attack
from tracker.importers.cells import strip_markup
from tracker.importers.roster_builder import ImportRecord, RosterBuilder, convert_challenge_to_level
from tracker.importers.stat_blocks.segmentation import (
    MAX_DETECTION_LENGTH,
    find_name_line_index,
    is_section_heading,
    split_lines_and_strip_markup,
)

_STAT_PATTERN = re.compile(
    r"\b(?:(?P<ability>FOR|DEX|AGI|CON|INT|PER|SAG|CHA) ?:? ?(?:[0-9]+ ?\( ?)?(?P<modifier>[-+] ?[0-9]+|0\b)\*?\)?"
    r"|(?P<key>NC|DEF|D[ée]f(?:ense)?|DÉFENSE|PV|(?:Points de )?[Vv]igueur|Init|INIT|Initiative|RD"
    r"|Seuil(?: de blessures?)?)"
    r"\.? ?:? ?(?P<value>\+?[0-9]+(?:/[0-9]+)?|½)"
    r"(?: ?\((?P<note>[^()]{0,60})\))?)"
)
_STAT_ALIASES = get_alias_table("oubliees_stat")
_ABILITY_KEYS_BY_LABEL = {"FOR": "str", "SAG": "per", "AGI": "dex"}
# A comma or semicolon outside parentheses, except before `DM`, where it separates an attack's bonus from its damage.
_FIELD_SEPARATOR_PATTERN = re.compile(r"[,;](?![^()]*\))(?! ?DM\b)")
_MAX_DETECTION_STATS = 100


def _get_stat_key(stat_match: re.Match[str]) -> str:
    """Return the key of `stat_match`. An ability score keeps its normalized French label, such as `for`."""
    return _STAT_ALIASES.find_id(stat_match["key"] or "") or normalize_for_search(stat_match["ability"])


def has_stat_blocks(text: str) -> bool:
    stats = _STAT_PATTERN.finditer(strip_markup(text[:MAX_DETECTION_LENGTH]))
    keys = set(map(_get_stat_key, islice(stats, _MAX_DETECTION_STATS)))
    return "hp" in keys and len(keys) > 1


def _split_into_field_lines(text: str) -> list[str]:
    """Split `text` into lines, expanding single-line stat blocks and attack lists to one field per line."""
    lines = []
    for line in split_lines_and_strip_markup(text):
        first_stat = _STAT_PATTERN.search(line)
        prefix = line[: first_stat.start()] if first_stat else ""
        if first_stat and re.search(r"\bPV\b", line) and (prefix.rstrip().endswith(":") or "DM" in line):
            if name := prefix.rstrip(" :,"):
                lines += ["", name]
            lines += map(str.strip, _FIELD_SEPARATOR_PATTERN.split(line[first_stat.start() :]))
        elif attack_list := re.match(r"Attaques? ?: ?(.*\bDM\b.*)", line):
            lines += map(str.strip, attack_list[1].split(";"))
        else:
            lines.append(line)
    return lines


def _list_stat_matches(line: str) -> list[re.Match[str]]:
    """Return the stats in `line`, or an empty list if it is a sentence that only mentions them."""
    stats = list(_STAT_PATTERN.finditer(line))
    if not stats:
        return []
    is_stat_line = stats[0].start() == 0 or stats[-1]["key"] == "NC" or (len(stats) > 1 and not line.endswith("."))
    return stats if is_stat_line else []


def import_stat_blocks(builder: RosterBuilder, text: str) -> None:
    lines = _split_into_field_lines(text)
    block_starts = _list_block_starts(builder.ruleset, lines)
    for (start, name), (end, _next_name) in pairwise([*block_starts, (len(lines), "")]):
        record = _parse_stat_block(builder.ruleset, name, lines[start:end])
        builder.report_missing_stats(record, "hp", "defense")
        builder.add_record(record)


def _list_block_starts(ruleset: Ruleset, lines: Sequence[str]) -> list[tuple[int, str]]:
    """Return the first line index and the name of each stat block in `lines`."""
    block_starts: list[tuple[int, str]] = []
    seen_keys: set[str] = set()
    min_name_index = 0  # The line after the last stat or attack.
    for index, line in enumerate(lines):
        stats = _list_stat_matches(line)
        if stats:
            keys = set(map(_get_stat_key, stats))
            start = index
            name = _parse_inline_name(line[: stats[0].start()])
            name_index = None if name else find_name_line_index(lines, index, min_name_index)
            if name_index is not None:
                start = name_index
                name = lines[name_index].strip("# ")
            has_name = bool(name) or name_index is not None
            follows_complete_block = {"hp", "defense"} <= seen_keys
            has_opening_stat = bool(keys & {"level", "for"})
            if not block_starts or keys & seen_keys or (follows_complete_block and has_name and has_opening_stat):
                block_starts.append((start, name))
                seen_keys = set()
            seen_keys |= keys
        if stats or is_oubliees_attack(ruleset, line):
            min_name_index = index + 1
    return block_starts


def _parse_inline_name(prefix: str) -> str:
    """Return the name in `prefix`, the text before the first stat of a line, or "" if it is a field or a heading."""
    name = prefix.strip(" #,:-(—")
    if " : " in prefix.rstrip(" :") or is_section_heading(name):
        return ""
    return name


def _parse_stat_block(ruleset: Ruleset, name: str, lines: Sequence[str]) -> ImportRecord:
    record = ImportRecord(truncate_text(name) or _("a stat block"), {"name": name} if name else {})
    for line in lines:
        remainder = line
        if stats := _list_stat_matches(line):
            for stat in stats:
                _import_stat(ruleset, record, stat)
            remainder = normalize_whitespace(_STAT_PATTERN.sub("", line.removeprefix(name))).strip(" #,;:.-")
        if try_import_oubliees_attack(ruleset, record, remainder):
            continue
        if remainder and remainder.strip("# ") != name and not is_section_heading(remainder):
            record.notes.append(remainder)
            if re.search(r"\bDM\b|[0-9]d[0-9]|difficulté|\bPV\b|\bDEF\b", remainder):
                record.unsupported_features.append(truncate_text(re.split(r" ?[:(.]", remainder)[0]))
    return record


def _import_stat(ruleset: Ruleset, record: ImportRecord, stat_match: re.Match[str]) -> None:
    if stat_match["ability"]:
        if ruleset.uses_ability_modifiers:
            record.values[_get_ability_key_for_label(ruleset, stat_match["ability"])] = "".join(
                stat_match["modifier"].split()
            )
        else:
            record.notes.append(stat_match[0])
        return
    key = _get_stat_key(stat_match)
    record.values[key] = convert_challenge_to_level(stat_match["value"]) if key == "level" else stat_match["value"]
    note = stat_match["note"] or ""
    for part in filter(None, map(str.strip, note.split(","))):
        reduction = re.fullmatch(r"RD ?([0-9]+)", part)
        if key == "hp" and part.isdecimal():
            record.values["wound_threshold"] = part
        elif key == "hp" and reduction:
            record.values["reduction"] = reduction[1]
        else:
            record.notes.append(part if key == "level" else f"{stat_match['key']}: {part}")


def _get_ability_key_for_label(ruleset: Ruleset, label: str) -> str:
    if label == "SAG" and "wis" in ruleset.config.stats:
        return "wis"
    return _ABILITY_KEYS_BY_LABEL.get(label, label.lower())
