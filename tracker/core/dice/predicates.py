"""Boolean expressions: comparisons without dice, combined with `and`, `or` and `not`."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate

from tracker.core import limits
from tracker.core.dice.formula import IDENTIFIER_PATTERN, Check, Formula, evaluate_comparison, parse_check
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import truncate_text

# Lowest precedence first.
_BINARY_OPERATOR_REGEXES = {"or": r"\b(?:or|ou)\b", "and": r"\b(?:and|et)\b"}
_NOT_PATTERN = re.compile(r"(?:not|non|pas)\b")
_DEPTH_CHANGES = {"(": 1, ")": -1}


class Predicate:
    """An expression node: either a single `check`, or a boolean `operator` applied to `operands`."""

    def __init__(self, text: str, operator: str, operands: Sequence[Predicate], check: Check | None = None) -> None:
        self.text = text
        self._operator = operator
        self._operands = operands
        self._check = check
        self.variables: frozenset[str] = (
            check.variables if check else frozenset().union(*(operand.variables for operand in operands))
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Predicate) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def is_satisfied(
        self, evaluate_formula: Callable[[Formula], int], is_fact: Callable[[str], bool] | None = None
    ) -> bool:
        """Evaluate the expression, calling `evaluate_formula` for both sides of each comparison.

        If `is_fact` is given, it decides each name that is not compared with anything.
        """
        if check := self._check:
            if is_fact and self.text in self.variables:
                return is_fact(self.text)
            return evaluate_comparison(evaluate_formula(check.roll), check.comparison, evaluate_formula(check.target))
        results = (operand.is_satisfied(evaluate_formula, is_fact) for operand in self._operands)
        if self._operator == "and":
            return all(results)
        if self._operator == "or":
            return any(results)
        return not any(results)


@lru_cache(maxsize=512)
def parse_predicate(text: str, depth: int = 0) -> Predicate:
    """Parse `text` as a boolean expression at nesting level `depth`. A bare variable `x` means `x >= 1`."""
    text = text.strip()
    if depth > limits.MAX_NESTING_DEPTH:
        raise UserError(
            "“{value}” is nested too deeply: the limit is {limit} levels.",
            value=truncate_text(text),
            limit=limits.MAX_NESTING_DEPTH,
        )
    for operator, regex in _BINARY_OPERATOR_REGEXES.items():
        operand_texts = _split_outside_parentheses(text, regex)
        if len(operand_texts) > 1:
            operands = [parse_predicate(operand_text, depth + 1) for operand_text in operand_texts]
            return Predicate(text, operator, operands)
    if match := _NOT_PATTERN.match(text):
        return Predicate(text, "not", [parse_predicate(text[match.end() :], depth + 1)])
    if text.startswith("(") and text.endswith(")") and all(_list_nesting_depths(text)[:-1]):
        return parse_predicate(text[1:-1], depth + 1)
    if IDENTIFIER_PATTERN.fullmatch(text):
        return Predicate(text, "", (), parse_check(f"{text} >= 1"))
    check = parse_check(text)
    if check.roll.pools:
        raise UserError("“{value}” contains dice: expected a comparison. Put dice in check.", value=truncate_text(text))
    return Predicate(check.text, "", (), check)


def _list_nesting_depths(text: str) -> list[int]:
    """Return the number of open parentheses after each character of `text`."""
    return list(accumulate(_DEPTH_CHANGES.get(character, 0) for character in text))


def _split_outside_parentheses(text: str, separator_regex: str) -> list[str]:
    depths = _list_nesting_depths(text)
    parts = []
    start = 0
    for match in re.finditer(separator_regex, text):
        if depths[match.start()] == 0:
            parts.append(text[start : match.start()])
            start = match.end()
    parts.append(text[start:])
    return parts
