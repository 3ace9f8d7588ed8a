"""Detection of ambiguous durations such as `1d4h`, which can mean 1d4 hours, or one day and four hours."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import astuple

from tracker.core.duration import DurationFormula
from tracker.core.errors import UserError
from tracker.engine.command import Command


def iter_ambiguous_durations(value: object) -> Iterator[DurationFormula]:
    """Yield each ambiguous duration in `value`, which is a command or one of its arguments, at any depth."""
    if isinstance(value, DurationFormula) and value.ambiguous_text:
        yield value
    elif isinstance(value, Struct):
        for field_value in astuple(value):
            yield from iter_ambiguous_durations(field_value)


def reject_ambiguous_durations(command: Command) -> None:
    """Raise `UserError` if an argument of `command` is an ambiguous duration."""
    for duration in iter_ambiguous_durations(command):
        dice = duration.ambiguous_text.removesuffix("h")
        raise UserError(
            "“{text}” could be dice, or days and hours: write “{dice}” or “{fixed}”.",
            text=duration.ambiguous_text,
            dice=f"{dice} h",
            fixed=f"{dice.replace('d', 'd ')}h",
        )
