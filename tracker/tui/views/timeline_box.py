"""The sidebar box that lists the upcoming timers and alarms, soonest first."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, chain

from rich.cells import cell_len

from tracker.core.i18n.messages import _
from tracker.presentation.timeline import TimelineEntry
from tracker.presentation.translator import Translator
from tracker.tui.components.styled_text import BLANK_LINE, Line, build_line, style_text, wrap_line
from tracker.tui.views.panels import border

# The first entry may take this many rows even if `max_rows` is lower.
_FIRST_ENTRY_ROWS = 2


def render_timeline(entries: Sequence[TimelineEntry], translate: Translator, width: int, max_rows: int) -> list[Line]:
    """Render the `entries` that fit in `max_rows`, in a border. Return no rows if there is nothing to show."""
    candidates = entries[: max(0, max_rows)]
    if not candidates:
        return []
    delays = [translate(entry.delay) for entry in candidates]
    delay_width = max(map(cell_len, delays)) + 1
    lines = [
        build_line(
            style_text(delay.ljust(delay_width), "quiet"),
            style_text(translate(entry.description), entry.severity),
            click_target=entry.combatant_id,
        )
        for delay, entry in zip(delays, candidates, strict=True)
    ]
    # The end of a description states the outcome, so entries are wrapped or omitted instead of truncated.
    blocks = [wrap_line(line, width - border.BORDER_COLUMN_COUNT, delay_width) for line in lines]
    cumulative_heights = list(accumulate(map(len, blocks)))
    visible_count = max(1, bisect_right(cumulative_heights, max_rows))
    rows = list(chain.from_iterable(blocks[:visible_count]))
    timeline_border = border.Border(
        title=style_text(translate(_("Coming up")), "bold"),
        badge=BLANK_LINE,
        style="border",
        is_heavy=False,
        footer=style_text(translate(_("and more")), "quiet") if len(entries) > visible_count else BLANK_LINE,
    )
    return timeline_border.render_box(rows[: max(max_rows, _FIRST_ENTRY_ROWS)], width)
