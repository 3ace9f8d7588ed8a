"""Allocation of unique combatant names, and lookup by full, partial or abbreviated name."""

import re
import string
from collections.abc import Iterable, Sequence
from functools import lru_cache

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import normalize_for_search, normalize_whitespace, truncate_text
from tracker.core.limits import validate_text_length
from tracker.core.model.combatant import Combatant

_NUMBERED_NAME_PATTERN = re.compile(r"(.*\S) ([0-9]{1,9})")
# Matches the first letter of each word except the first.
_WORD_START_PATTERN = re.compile(r"(?<=[\s'’(-])[^\W\d]")
_NUMBER_RANGE_PATTERN = re.compile(r"(.*[^0-9])([0-9]{1,9})[-–]([0-9]{1,9})")


def parse_name(text: str) -> str:
    """Return `text` with normalized whitespace. Raise `UserError` if it is empty or too long."""
    name = normalize_whitespace(text)
    if not normalize_for_search(name):
        raise UserError("Name “{value}” is empty: expected at least one character.", value=truncate_text(name))
    validate_text_length(name, limits.MAX_NAME_LENGTH)
    return name


@lru_cache(maxsize=256)
def strip_number_suffix(name: str) -> str:
    match = _NUMBERED_NAME_PATTERN.fullmatch(name)
    return match[1] if match else name


class NameRegistry:
    """The set of names in use. Numbering continues from the highest number, and existing names never change."""

    def __init__(self, names: Iterable[str]) -> None:
        self._used_names: set[str] = set()
        self._max_number_by_stem: dict[str, int] = {}
        for name in names:
            self._register_name(name)

    def _register_name(self, name: str) -> None:
        normalized_name = normalize_for_search(name)
        self._used_names.add(normalized_name)
        if match := _NUMBERED_NAME_PATTERN.fullmatch(name):
            stem = normalize_for_search(match[1])
            number = int(match[2])
        else:
            stem = normalized_name
            number = 1
        self._max_number_by_stem[stem] = max(number, self._max_number_by_stem.get(stem, 0))

    def allocate_name(self, name: str, *, force_number: bool) -> str:
        """Register and return a unique form of `name`, numbered if it is in use or if `force_number` is set."""
        if not force_number and normalize_for_search(name) in self._used_names:
            name = strip_number_suffix(name)
        stem = normalize_for_search(name)
        if force_number or stem in self._max_number_by_stem:
            number = self._max_number_by_stem.get(stem, 0) + 1
            while normalize_for_search(f"{name} {number}") in self._used_names:
                number += 1
            name = parse_name(f"{name} {number}")
        self._register_name(name)
        return name


def find_combatant_by_name(text: str, combatants: Sequence[Combatant]) -> Combatant | None:
    """Return the first of `combatants` whose full name matches `text`, or None."""
    query = normalize_for_search(text)
    return next((combatant for combatant in combatants if normalize_for_search(combatant.name) == query), None)


def filter_by_name_prefix(text: str, combatants: Sequence[Combatant]) -> list[Combatant]:
    """Return the `combatants` whose name starts with `text`. A number must match exactly: `z2` is not Zombie 20."""
    query = normalize_for_search(text)
    if not query:
        return []
    stem = query.rstrip(string.digits)
    prefix = stem or query
    return [
        combatant
        for combatant in combatants
        if normalize_for_search(combatant.name).startswith(prefix) and _matches_prefix(combatant.name, query, stem)
    ]


def filter_by_partial_name(text: str, combatants: Sequence[Combatant]) -> list[Combatant]:
    """Return the `combatants` whose name starts with `text` or, if there are none, has a later word that does."""
    if prefix_matches := filter_by_name_prefix(text, combatants):
        return prefix_matches
    query = normalize_for_search(text)
    stem = query.rstrip(string.digits)
    if not stem:
        return []
    return [
        combatant
        for combatant in combatants
        if stem in normalize_for_search(combatant.name) and _matches_later_word(combatant.name, query, stem)
    ]


def _matches_prefix(name: str, query: str, stem: str) -> bool:
    """Return whether the normalized `query`, which is `stem` followed by an optional number, abbreviates `name`."""
    normalized_name = normalize_for_search(name)
    number = query[len(stem) :]
    if normalized_name.startswith(query):
        next_character = normalized_name[len(query) : len(query) + 1]
        if not (number and next_character.isdigit()):
            return True
    if not (stem and number and normalized_name.startswith(stem)):
        return False
    trailing_digits = name[len(name.rstrip(string.digits)) :]
    return trailing_digits == number


def _matches_later_word(name: str, query: str, stem: str) -> bool:
    return any(_matches_prefix(name[match.start() :], query, stem) for match in _WORD_START_PATTERN.finditer(name))


def filter_by_number_range(text: str, combatants: Sequence[Combatant]) -> list[Combatant]:
    """Return the `combatants` in the range `text`. For example, `k2-5` selects Kobold 2 to Kobold 5."""
    range_match = _NUMBER_RANGE_PATTERN.fullmatch(text)
    if not range_match:
        return []
    partial_name, *bounds = range_match.groups()
    minimum, maximum = sorted(map(int, bounds))
    combatants_in_range = []
    for combatant in combatants:
        name_match = _NUMBERED_NAME_PATTERN.fullmatch(combatant.name)
        if name_match and minimum <= int(name_match[2]) <= maximum:
            combatants_in_range.append(combatant)
    return filter_by_partial_name(partial_name, combatants_in_range)


def has_name_containing(text: str, combatants: Sequence[Combatant]) -> bool:
    """Return whether any name contains `text` as consecutive whole words, like `Red Dragon` in Young Red Dragon."""
    query = normalize_for_search(text)
    query_words = _delimit_words(text)
    return any(
        query in normalize_for_search(combatant.name) and query_words in _delimit_words(combatant.name)
        for combatant in combatants
    )


def _delimit_words(text: str) -> str:
    """Return the normalized words of `text`, with a space before and after each."""
    return f" {' '.join(map(normalize_for_search, text.split()))} "
