"""The monsters of a ruleset's pack. They are loaded on first use."""

import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

from msgspec import Struct

from tracker.core.i18n.messages import BilingualText
from tracker.core.i18n.normalization import normalize_for_search, normalize_keyword
from tracker.core.text.decoding import decode_value
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import MonsterHeader

type SheetValue = bool | int | float | str | list[str]

_RATING_REGEX = r"([0-9]{1,2}(?:/[1-9])?)"
_CHALLENGE_RANGE_PATTERN = re.compile(rf"(?:cr|fp)?{_RATING_REGEX}(?:-{_RATING_REGEX})?", re.IGNORECASE)
_MIN_CREATURE_TYPE_PREFIX_LENGTH = 3


class Monster(Struct, frozen=True):
    """A bestiary entry."""

    label: BilingualText
    notes: BilingualText
    # Every name that it answers to.
    names: tuple[str, ...]
    # The other options of the `add` command, as they would be typed.
    sheet: Mapping[str, SheetValue]

    @property
    def name(self) -> str:
        return self.label.en

    @property
    def creature_type(self) -> str:
        return str(self.sheet.get("type", ""))

    @property
    def challenge(self) -> str:
        return str(self.sheet.get("challenge", ""))

    def get_localized_name(self, language: str) -> str:
        return self.label.fr if language == "fr" else self.label.en


def _build_monster(key: str, table: Mapping[str, object]) -> Monster:
    key_path = f"monsters.{key}"
    header_values = {name: value for name, value in table.items() if name in MonsterHeader.__struct_encode_fields__}
    header = decode_value(header_values, MonsterHeader, key_path=key_path)
    sheet_values = {name: value for name, value in table.items() if name not in header_values}
    sheet = decode_value(sheet_values, dict[str, bool | int | float | str | list[str]], key_path=key_path)
    label, notes = (
        BilingualText(text, text) if isinstance(text, str) else text for text in (header.label or key, header.notes)
    )
    names = tuple(dict.fromkeys(filter(None, (label.en, label.fr, header.also_called, key))))
    return Monster(label, notes, names, sheet)


@lru_cache(maxsize=8)
def load_monsters(ruleset: Ruleset) -> list[Monster]:
    return [
        _build_monster(key, table) for key, table in ruleset.catalog.packs.load_monster_tables(ruleset.source).items()
    ]


@lru_cache(maxsize=8)
def _build_name_index(ruleset: Ruleset) -> Mapping[str, Monster]:
    """Return the monsters by normalized name. If several share a name, the first one takes precedence."""
    monsters_by_name: dict[str, Monster] = {}
    for monster in load_monsters(ruleset):
        for name in monster.names:
            monsters_by_name.setdefault(normalize_for_search(name), monster)
    return monsters_by_name


def find_monster(ruleset: Ruleset, name: str) -> Monster | None:
    """Return the monster that has the whole `name`, or None."""
    return _build_name_index(ruleset).get(normalize_for_search(name))


def is_harmless_spell(ruleset: Ruleset, name: str) -> bool:
    """Return whether the spell `name` is listed as affecting neither rolls nor HP."""
    return normalize_keyword(name) in map(normalize_keyword, ruleset.catalog.packs.load_harmless_spell_names())


def search_monsters(ruleset: Ruleset, query: str) -> list[Monster]:
    """Return the monsters that match every word of `query`.

    A word is part of a name, a creature type, a challenge rating such as `2` or `1/4`, or a range such as `1-3`.
    """
    monsters = load_monsters(ruleset)
    for word in query.split():
        match = _CHALLENGE_RANGE_PATTERN.fullmatch(word)
        if match and "challenge" in ruleset.extra_stat_plugins:
            min_challenge = Fraction(match[1])
            max_challenge = Fraction(match[2] or match[1])
            monsters = [
                monster
                for monster in monsters
                if monster.challenge and min_challenge <= Fraction(monster.challenge) <= max_challenge
            ]
            continue
        term = normalize_for_search(word)
        if term in ("cr", "fp"):
            continue
        creature_types = _list_matching_creature_types(ruleset, term)
        monsters = [
            monster
            for monster in monsters
            if monster.creature_type in creature_types
            or term in normalize_for_search(monster.label.en)
            or term in normalize_for_search(monster.label.fr)
        ]
    return monsters


def _list_matching_creature_types(ruleset: Ruleset, prefix: str) -> list[str]:
    if len(prefix) < _MIN_CREATURE_TYPE_PREFIX_LENGTH:
        return []
    alias_table = ruleset.alias_tables["creature_type"]
    return [
        type_id
        for type_id in ruleset.config.creature_types
        if any(normalize_for_search(alias).startswith(prefix) for alias in alias_table.list_id_and_aliases(type_id))
    ]
