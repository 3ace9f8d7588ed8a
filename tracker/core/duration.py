"""Types and parsers for durations (`3r`, `30s`, `5 min`, `1h30`, `2j`, `1d4 rounds`) and times of day."""

import re

from tracker.core import limits
from tracker.core.dice.formula import DICE_PATTERN, Formula, parse_formula
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import normalize_for_search, truncate_text
from tracker.core.text.numbers import parse_number

SECONDS_PER_MINUTE = 60
SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 86400

_ROUND_UNITS = {"", "r", "rd", "round", "rounds", "tour", "tours", "temps"}
_SECONDS_BY_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "seconde", "secondes"), 1),
    **dict.fromkeys(("m", "mn", "min", "mins", "minute", "minutes"), SECONDS_PER_MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours", "heure", "heures"), SECONDS_PER_HOUR),
    **dict.fromkeys(("d", "j", "day", "days", "jour", "jours"), SECONDS_PER_DAY),
}
# In `1h30` the bare number takes the next smaller unit.
_UNIT_BY_SECONDS = {0: "r", 1: "s", SECONDS_PER_MINUTE: "m", SECONDS_PER_HOUR: "h", SECONDS_PER_DAY: "days"}
_NEXT_SMALLER_UNIT_SECONDS = {SECONDS_PER_HOUR: SECONDS_PER_MINUTE, SECONDS_PER_MINUTE: 1}
_AMOUNT_UNIT_PATTERN = re.compile(r"([0-9]+(?:[.,][0-9]+)?) *([a-z]*) *")
_FORMULA_AND_UNIT_PATTERN = re.compile(r"(.*[0-9%)!]) *([a-z]*)|(.*) ([a-z]+)")
_DAYS_AND_HOURS_PATTERN = re.compile(r"[0-9]+d[0-9]+h(?P<suffix> *[0-9].*)?")
_TIME_OF_DAY_PATTERN = re.compile(r"([0-9]{1,2})(?:[:h]([0-9]{2})?(?::([0-9]{2}))?)?(am|pm)?")
_NAMED_TIMES = {"noon": 12 * SECONDS_PER_HOUR, "midi": 12 * SECONDS_PER_HOUR, "midnight": 0, "minuit": 0}


class Duration:
    """A number of seconds, or a number of rounds. The ruleset defines the length of a round."""

    __slots__ = ("amount", "in_rounds")

    def __init__(self, amount: int, *, in_rounds: bool = False) -> None:
        self.amount = amount
        self.in_rounds = in_rounds

    def to_seconds(self, round_seconds: int) -> int:
        """Return the duration in seconds, given `round_seconds`. Raise `UserError` if it exceeds the limit."""
        seconds = self.amount * round_seconds if self.in_rounds else self.amount
        validate_duration_limit(seconds, self.amount if self.in_rounds else 0)
        return seconds


class DurationFormula:
    """A duration that may contain dice. `formula` counts units of `unit_seconds`, or rounds if that is 0."""

    __slots__ = ("ambiguous_text", "formula", "unit_seconds")

    def __init__(self, formula: Formula, unit_seconds: int, ambiguous_text: str = "") -> None:
        self.formula = formula
        self.unit_seconds = unit_seconds
        # The source text if, like `1d4h`, it was parsed as days and hours but could also mean dice.
        self.ambiguous_text = ambiguous_text

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DurationFormula):
            return False
        return self.formula == other.formula and self.unit_seconds == other.unit_seconds

    def __hash__(self) -> int:
        return hash((self.formula, self.unit_seconds))

    @classmethod
    def from_duration(cls, duration: Duration, ambiguous_text: str = "") -> DurationFormula:
        validate_duration_limit(duration.amount, duration.amount if duration.in_rounds else 0)
        return cls(parse_formula(str(duration.amount)), 0 if duration.in_rounds else 1, ambiguous_text)

    @property
    def text(self) -> str:
        """The duration as text that `parse_duration_formula` reads back."""
        if self.unit_seconds != 1 or self.formula.pools or self.formula.variables:
            return f"{self.formula.text} {_UNIT_BY_SECONDS[self.unit_seconds]}"
        seconds = self.formula.compute_total()
        unit_seconds = max(unit for unit in (1, SECONDS_PER_MINUTE, SECONDS_PER_HOUR) if seconds % unit == 0)
        return f"{seconds // unit_seconds}{_UNIT_BY_SECONDS[unit_seconds]}"

    def to_duration(self, total: int) -> Duration:
        """Return the duration that results when `formula` rolls `total`."""
        return Duration(total * self.unit_seconds) if self.unit_seconds else Duration(total, in_rounds=True)

    def compute_max_duration(self) -> Duration:
        return self.to_duration(max(0, self.formula.compute_bounds()[1]))


def validate_duration_limit(seconds: int, round_count: int = 0) -> None:
    """Raise if `seconds` exceeds the limit. The message reports `round_count` instead, unless it is 0."""
    if seconds > limits.MAX_DURATION_SECONDS:
        if round_count:
            raise UserError(
                "{value:rounds} is too long: the limit is {limit} years.",
                value=round_count,
                limit=limits.MAX_DURATION_YEARS,
            )
        raise UserError(
            "{value:span} is too long: the limit is {limit} years.", value=seconds, limit=limits.MAX_DURATION_YEARS
        )


def is_duration_unit(word: str) -> bool:
    unit = normalize_for_search(word)
    return unit in _SECONDS_BY_UNIT or unit in _ROUND_UNITS


def parse_duration(text: str) -> Duration:
    """Parse `text` as a whole number of rounds, or as amounts in decreasing units of time."""
    components = _parse_amount_unit_pairs(_normalize_words(text))
    if not components:
        raise _build_duration_error(text)
    first_amount, first_unit = components[0]
    if len(components) == 1 and first_unit in _ROUND_UNITS:
        if not isinstance(first_amount, int):
            raise _build_duration_error(text)
        return Duration(first_amount, in_rounds=True)

    total_seconds = 0.0
    previous_unit_seconds = SECONDS_PER_DAY + 1
    for amount, unit in components:
        unit_seconds = _SECONDS_BY_UNIT.get(unit) if unit else _NEXT_SMALLER_UNIT_SECONDS.get(previous_unit_seconds)
        if unit_seconds is None or unit_seconds >= previous_unit_seconds:
            raise _build_duration_error(text)
        total_seconds += amount * unit_seconds
        previous_unit_seconds = unit_seconds
    return Duration(round(total_seconds))


def parse_duration_formula(text: str) -> DurationFormula:
    """Parse `text` as a fixed duration, or as a dice formula followed by a unit."""
    normalized_text = _normalize_words(text)
    if match := _DAYS_AND_HOURS_PATTERN.fullmatch(normalized_text):
        ambiguous_text = "" if match["suffix"] else normalized_text
        return DurationFormula.from_duration(parse_duration(text), ambiguous_text)
    has_formula = DICE_PATTERN.search(normalized_text) or "(" in normalized_text
    if has_formula and (match := _FORMULA_AND_UNIT_PATTERN.fullmatch(normalized_text)):
        formula_text = match[1] or match[3]
        unit = match[2] or match[4] or ""
        if is_duration_unit(unit):
            return DurationFormula(parse_formula(formula_text), _SECONDS_BY_UNIT.get(unit, 0))
    return DurationFormula.from_duration(parse_duration(text))


def parse_nonzero_duration_formula(text: str) -> DurationFormula:
    """Parse `text` like `parse_duration_formula`, but reject a fixed duration of 0."""
    duration = parse_duration_formula(text)
    if duration.formula.text == "0":
        raise _build_zero_duration_error(text)
    return duration


def parse_time_of_day(text: str) -> int:
    """Return the seconds since midnight for `text`, such as `14:30`, `14h30`, `6h`, `2pm` or `noon`."""
    normalized_text = normalize_for_search(text)
    if normalized_text in _NAMED_TIMES:
        return _NAMED_TIMES[normalized_text]
    if match := _TIME_OF_DAY_PATTERN.fullmatch(normalized_text):
        hours, minutes, seconds = (int(digits or 0) for digits in match.group(1, 2, 3))
        meridiem = match[4]
        if meridiem and 1 <= hours <= 12:
            hours = hours % 12 + (12 if meridiem == "pm" else 0)
        if hours < 24 and minutes < 60 and seconds < 60:
            return hours * SECONDS_PER_HOUR + minutes * SECONDS_PER_MINUTE + seconds
    raise UserError("“{text}” is not a time of day: try 6:00 or 14:30.", text=truncate_text(text))


def _normalize_words(text: str) -> str:
    return " ".join(map(normalize_for_search, text.split()))


def _parse_amount_unit_pairs(text: str) -> list[tuple[int | float, str]]:
    """Return the (amount, unit) pairs in `text`, or an empty list if it contains anything else."""
    components = []
    position = 0
    while match := _AMOUNT_UNIT_PATTERN.match(text, position):
        components.append((parse_number(match[1]), match[2]))
        position = match.end()
    return components if position == len(text) else []


def _build_duration_error(text: str) -> UserError:
    return UserError("“{text}” is not a duration: try 3r, 30s, 5m, 1h30 or 2d.", text=truncate_text(text))


def _build_zero_duration_error(text: str) -> UserError:
    return UserError("Duration “{value}” is too short: expected at least 1s.", value=truncate_text(text))
