"""The changes that the layers of a sheet make to a stat, and their syntax."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, cast

from msgspec import Struct

from tracker.core.dice.formula import parse_formula
from tracker.core.dice.predicates import Predicate, parse_predicate
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.model.combatant import StatValue
from tracker.engine.schema import StatChanges

# `base` replaces the stat before its bonuses if it is higher, and `floor` does so after them.
type StatOperation = Literal["set", "base", "add", "floor"]

STAT_OPERATION_ALIASES = get_alias_table("stat_operation")
_PREDICATE_SEPARATOR_PATTERN = re.compile(r"\s+(?:if|si)\s+")


class ChangeSource(Struct, frozen=True):
    """The origin of a change: an id in an alias category, or the `typed` layer."""

    category: Literal["class", "subclass", "species", "equipment", "condition", "typed"]
    name: str = ""
    is_secret: bool = False
    is_effect: bool = False


class StatChange(Struct, frozen=True):
    """One change to a stat. A text `value` is a formula of the bearer's stats."""

    stat: str
    operation: StatOperation
    value: StatValue
    source: ChangeSource
    predicate: Predicate | None = None


def split_predicate(text: str) -> tuple[str, str]:
    """Split `text`, such as "+1d6 if weapon", into the value and the predicate, which may be empty."""
    value_text, *predicate_texts = _PREDICATE_SEPARATOR_PATTERN.split(text, maxsplit=1)
    return value_text, "".join(predicate_texts)


def split_operation(text: str) -> tuple[StatOperation | None, str]:
    """Split `text`, such as "base 13+dex", into its operation, if it names one, and the rest."""
    first_word, _separator, rest = text.partition(" ")
    operation = STAT_OPERATION_ALIASES.find_id(first_word) if rest else None
    return (cast(StatOperation, operation), rest) if operation else (None, text)


def parse_stat_change(
    stat: str, value: StatValue, default_operation: StatOperation, source: ChangeSource, variables: Mapping[str, int]
) -> StatChange:
    """Return the change of `stat` that `value` describes, with `variables` replaced by their values."""
    if not isinstance(value, str):
        return StatChange(stat, default_operation, value, source)
    value_text, predicate_text = split_predicate(value)
    operation, formula_text = split_operation(value_text)
    predicate = parse_predicate(predicate_text) if predicate_text else None
    return StatChange(stat, operation or default_operation, bind_value(formula_text, variables), source, predicate)


def bind_value(text: str, variables: Mapping[str, int]) -> int | str:
    """Return the formula `text` with `variables` replaced, as an integer if it then has no stat and no dice."""
    formula = parse_formula(text.removeprefix("+"))
    formula = formula.bind_variables((name, variables.get(name, name)) for name in formula.variables)
    return formula.text if formula.variables or formula.pools else formula.compute_total()


def iter_defined_changes(
    definition: StatChanges, source: ChangeSource, variables: Mapping[str, int]
) -> Iterator[StatChange]:
    """Yield the changes in the `stats` and `bonuses` of `definition`."""
    for stat, value in definition.stats.items():
        yield parse_stat_change(stat, value, "set", source, variables)
    for stat, value in definition.bonuses.items():
        yield parse_stat_change(stat, value, "add", source, variables)
