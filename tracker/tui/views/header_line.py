"""The header line with the round, the title and the clock, shared by the GM's and the players' screens."""

from functools import lru_cache

from tracker.tui.components.styled_text import (
    DOT_SEPARATOR,
    Line,
    StyleName,
    align_left_and_right,
    build_line,
    join_lines,
    style_text,
    truncate_line,
)

_MIN_GAP = 2
_MIN_TITLE_WIDTH = 8
# A space at each end of the line, and one before the right-hand part.
_PADDING_WIDTH = 3

# A text and its styles.
type StyledSpan = tuple[str, tuple[StyleName, ...]]


@lru_cache(maxsize=16)
def _join_spans(*spans: StyledSpan) -> Line:
    return join_lines([style_text(text, *styles) for text, styles in spans], DOT_SEPARATOR)


@lru_cache(maxsize=16)
def render_header_line(
    heading: str,
    acting_name: str,
    title_spans: tuple[StyledSpan, ...],
    clock_texts: tuple[str, ...],
    status_spans: tuple[StyledSpan, ...],
    width: int,
) -> Line:
    """Render the header with the first of `clock_texts` that fits, or else the last. The title is truncated first."""
    left = _join_spans((heading, ("accent", "bold")), (acting_name, ("bold",)))
    title = _join_spans(*title_spans)
    free_width = width - left.cell_len - _PADDING_WIDTH
    for clock_text in clock_texts:
        right = _join_spans((clock_text, ()), *status_spans)
        if title.cell_len + right.cell_len + _MIN_GAP <= free_width:
            break
    free_width -= right.cell_len

    max_title_width = free_width - 2 * _MIN_GAP
    if max_title_width <= _MIN_TITLE_WIDTH:
        return align_left_and_right(build_line(" ", left), build_line(" ", right, " "), width)
    title = truncate_line(title, max_title_width)
    centered_gap = (width - title.cell_len) // 2 - left.cell_len - 1
    left_gap = max(_MIN_GAP, min(centered_gap, free_width - _MIN_GAP - title.cell_len))
    right_gap = free_width - left_gap - title.cell_len + 1
    return build_line(" ", left, " " * left_gap, title, " " * right_gap, right, " ")
