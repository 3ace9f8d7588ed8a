"""Parsing and validation of numbers in English or French notation: `14,5`, `25.0`, `+2`."""

import re

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import format_truncated_toml_value, truncate_text

_NUMBER_PATTERN = re.compile(r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)")
_AMBIGUOUS_SEPARATOR_PATTERN = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
# French typography and spreadsheets use a no-break space as the thousands separator.
_ASCII_TRANSLATION = str.maketrans({"−": "-", "–": "-", "\xa0": None, "\u202f": None})


def is_number(text: str) -> bool:
    return _NUMBER_PATTERN.fullmatch(text.strip().translate(_ASCII_TRANSLATION)) is not None


def validate_magnitude(value: float) -> None:
    """Raise `UserError` if `value` is NaN, or if its absolute value exceeds `MAX_NUMBER`."""
    if not abs(value) <= limits.MAX_NUMBER:
        raise UserError("{value} is out of range: the limit is one billion.", value=format_truncated_toml_value(value))


def validate_minimum(value: float, minimum: int) -> None:
    if value < minimum:
        raise UserError("{value} is too low: the minimum is {minimum}.", value=value, minimum=minimum)


def parse_number(text: str) -> int | float:
    """Parse `text` as a number with a decimal point or comma. Return an `int` if it has no fractional part."""
    if not is_number(text):
        raise UserError("“{text}” is not a number.", text=truncate_text(text))
    value = float(text.strip().translate(_ASCII_TRANSLATION).replace(",", "."))
    validate_magnitude(value)
    return int(value) if value.is_integer() else value


def parse_integer(text: str, minimum: int = -limits.MAX_NUMBER) -> int:
    """Parse `text` as an integer of at least `minimum`. Reject an ambiguous separator, as in `1,000`."""
    if _AMBIGUOUS_SEPARATOR_PATTERN.fullmatch(text.strip()):
        raise UserError("“{text}” could be thousands or decimals: write it with digits alone.", text=text)
    value = parse_number(text)
    if not isinstance(value, int):
        raise UserError("“{text}” is not a whole number.", text=truncate_text(text))
    validate_minimum(value, minimum)
    return value
