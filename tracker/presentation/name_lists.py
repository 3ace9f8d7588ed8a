"""Compact lists of names and message parts."""

from collections.abc import Sequence

from tracker.core.i18n.messages import Message, Translatable, _, join_with_commas
from tracker.core.model.combatant import Combatant
from tracker.core.model.names import strip_number_suffix

_MAX_NAMES = 8
_MIN_RANGE_LENGTH = 3


def summarize_combatant_names(combatants: Sequence[Combatant]) -> Message:
    return summarize_names([combatant.name for combatant in combatants])


def summarize_names(names: Sequence[str]) -> Message:
    """Join `names`, collapsing three or more consecutive numbers into a range."""
    runs: list[list[str]] = []
    expected_name = ""
    for name in names:
        if name != expected_name:
            runs.append([])
        runs[-1].append(name)
        stem = strip_number_suffix(name)
        expected_name = f"{stem} {int(name[len(stem) :]) + 1}" if stem != name else ""

    parts: list[Translatable] = []
    for run in runs:
        if len(run) >= _MIN_RANGE_LENGTH:
            last_number = run[-1].rpartition(" ")[2]
            parts.append(f"{run[0]}–{last_number}")
        else:
            parts += run
    if len(parts) > _MAX_NAMES:
        parts[_MAX_NAMES:] = [_("{count} in all", count=len(names))]
    return join_with_commas(parts)


def truncate_with_count(parts: Sequence[Translatable], max_count: int) -> list[Translatable]:
    """Return the first `max_count` of `parts`, followed by the number of omitted parts if there are any."""
    if len(parts) <= max_count:
        return list(parts)
    return [*parts[:max_count], _("and {count} more", count=len(parts) - max_count)]
