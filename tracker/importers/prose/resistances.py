"""Import of resistances, immunities and vulnerabilities, with qualifiers such as "from nonmagical attacks"."""

import re

from tracker.core import limits
from tracker.core.i18n.normalization import normalize_for_search, truncate_text
from tracker.engine.combat.effect_parser import find_damage_type
from tracker.engine.ruleset import Ruleset
from tracker.importers.cells import is_empty_cell, strip_markup
from tracker.importers.prose import patterns
from tracker.importers.roster_builder import ImportRecord

PHYSICAL_DAMAGE_TYPES = ("bludgeoning", "piercing", "slashing")
_NONMAGICAL_PATTERN = re.compile(r"non-? ?magi(?:cal|que)s?", re.IGNORECASE)
# Weapon tags that bypass a qualified resistance, in addition to `magical`.
_BYPASS_TAG_PATTERNS = {
    "silver": re.compile("silver|argent", re.IGNORECASE),
    "adamantine": re.compile("adamant", re.IGNORECASE),
}
_QUALIFIER_PATTERN = re.compile(
    r"\b(?:from|that|while|except|by|provenant|infligés|sauf|des|d['’]attaques|d['’]armes)\b", re.IGNORECASE
)
_STOP_WORDS = {"and", "et", "or", "ou", "damage", "degats", "de", "d"}


def import_resistances(ruleset: Ruleset, record: ImportRecord, key: str, text: str) -> None:
    """Append the items in `text` to the stat `key` of `record`. An unknown word is reported and skipped."""
    resistances = list(filter(None, record.values.get(key, "").split(",")))
    for group in filter(str.strip, strip_markup(text[: limits.MAX_NOTE_LENGTH]).split(";")):
        items = [item.strip() for item in group.split(",") if not is_empty_cell(item)]
        plain_items, qualified_items = _partition_by_qualifier(ruleset, items)
        for item in plain_items:
            resistances += _parse_or_report_unqualified(ruleset, record, key, item)
        if qualified_items:
            resistances += _parse_or_report_qualified(ruleset, record, key, ", ".join(qualified_items))
    if resistances and key in ruleset.extra_stat_plugins:
        record.values[key] = ",".join(resistances)


def extract_damage_types(ruleset: Ruleset, text: str) -> list[str]:
    return list(filter(None, (find_damage_type(ruleset, word) for word in re.findall(r"[^\W\d]+", text))))


def _partition_by_qualifier(ruleset: Ruleset, items: list[str]) -> tuple[list[str], list[str]]:
    """Split `items` into those outside and those inside the scope of the first qualifier."""
    start = next((index for index, item in enumerate(items) if _has_qualifier(item)), None)
    if start is None:
        return items, []
    if not extract_damage_types(ruleset, items[start]):
        return items[:start] + items[start + 1 :], [items[start]]
    # A qualifier also applies to the physical damage types that directly precede it.
    while start and set(extract_damage_types(ruleset, items[start - 1])) & set(PHYSICAL_DAMAGE_TYPES):
        start -= 1
    return items[:start], items[start:]


def _has_qualifier(item: str) -> bool:
    return bool(_QUALIFIER_PATTERN.search(item) or _NONMAGICAL_PATTERN.search(item))


def _parse_or_report_unqualified(ruleset: Ruleset, record: ImportRecord, key: str, item: str) -> list[str]:
    """Return the damage types and conditions in `item`, and report its other words in `record`."""
    names = []
    for word in re.findall(r"à terre|[^\W\d]+", item, re.IGNORECASE):
        name = find_damage_type(ruleset, word)
        if not name and key == "immune":
            name = _find_counter_or_condition_id(ruleset, word)
        if name:
            names.append(name)
        elif normalize_for_search(word) not in _STOP_WORDS:
            _report_unsupported_text(ruleset, record, key, word)
    return names


def _find_counter_or_condition_id(ruleset: Ruleset, word: str) -> str | None:
    for category, valid_ids in (("counter", ruleset.config.counters), ("condition", ruleset.condition_names)):
        if matching_id := ruleset.find_known_id(category, word, valid_ids):
            return matching_id
    return next((name for name in patterns.extract_condition_names(word) if name in ruleset.condition_names), None)


def _parse_or_report_qualified(ruleset: Ruleset, record: ImportRecord, key: str, text: str) -> list[str]:
    """Return an `unless` item for each damage type in `text`, or report `text` in `record` if it is unsupported."""
    tags = ["magical", *(tag for tag, pattern in _BYPASS_TAG_PATTERNS.items() if pattern.search(text))]
    damage_types = extract_damage_types(ruleset, text)
    if damage_types and _NONMAGICAL_PATTERN.search(text) and set(tags) <= set(ruleset.config.tags):
        return [f"{damage_type} unless {' '.join(tags)}" for damage_type in damage_types]
    _report_unsupported_text(ruleset, record, key, text)
    return []


def _report_unsupported_text(ruleset: Ruleset, record: ImportRecord, key: str, text: str) -> None:
    label = ruleset.get_label("stat", key).en
    record.notes.append(f"{label}: {text}")
    record.unsupported_features.append(f"{label} ({truncate_text(text)})")
