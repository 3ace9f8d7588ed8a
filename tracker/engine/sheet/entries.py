"""Parsers for the lists that a combatant's stats store as text in canonical spelling."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

_TRAIT_PATTERN = re.compile(r"(\S+)(?: ([0-9]+)(?= unless |$))?(?: unless (.*)| (.*))?")
_CLASS_PATTERN = re.compile(r"(.+?)(?: ([0-9]+))?")
_ITEM_PATTERN = re.compile(r"(.+?)(?: ([-+][0-9]+))?")


class Trait(Struct, frozen=True):
    """A permanent condition that is part of a combatant's sheet."""

    name: str
    value: int | None = None
    # The damage types or tags that the trait does not apply to.
    exceptions: tuple[str, ...] = ()
    # The options that the trait appends to an attack, if its definition sets `takes_attack_options`.
    attack_options: str = ""

    @property
    def text(self) -> str:
        parts = [self.name]
        if self.value is not None:
            parts.append(str(self.value))
        if self.exceptions:
            parts += ["unless", *self.exceptions]
        parts.append(self.attack_options)
        return " ".join(filter(None, parts))


@lru_cache(maxsize=1024)
def parse_traits(text: str) -> Mapping[str, Trait]:
    """Return the traits in the semicolon-separated `text`, by name. Malformed entries are skipped."""
    traits = {}
    for entry in text.split("; "):
        if match := _TRAIT_PATTERN.fullmatch(entry):
            name, value, exceptions, attack_options = match.groups(default="")
            traits[name] = Trait(name, int(value) if value else None, tuple(exceptions.split()), attack_options)
    return traits


@lru_cache(maxsize=1024)
def parse_skills(text: str) -> Mapping[str, int]:
    """Return the skill values in the comma-separated `text`, by name."""
    pairs = (entry.split() for entry in text.split(", ") if entry)
    return {name: int(value) for name, value in pairs}


def split_names(text: object) -> list[str]:
    """Return the entries of the comma-separated `text`."""
    return [entry for entry in str(text).split(", ") if entry]


class ClassEntry(NamedTuple):
    """A class of a character. Without `level`, it has all the levels of the character."""

    name: str
    level: int | None


def parse_class_entries(text: str) -> list[ClassEntry]:
    """Return the entries of `text`, such as "paladin 2, wizard 3"."""
    matches = filter(None, map(_CLASS_PATTERN.fullmatch, split_names(text)))
    return [ClassEntry(match[1], int(match[2]) if match[2] else None) for match in matches]


class EquipmentEntry(NamedTuple):
    """An item that a combatant carries."""

    name: str
    bonus: int


def parse_equipment_entries(text: str) -> list[EquipmentEntry]:
    """Return the entries of `text`, such as "longsword +1, shield"."""
    matches = filter(None, map(_ITEM_PATTERN.fullmatch, split_names(text)))
    return [EquipmentEntry(match[1], int(match[2] or 0)) for match in matches]


def get_weapon_use_name(item_name: str, variant: str) -> str:
    """Return the name of the ability that uses the item `item_name` as `variant`, which is empty for its main use."""
    return f"{item_name}_{variant}" if variant else item_name
