"""Immutable lines of styled text, and the functions that lay them out. The text is never parsed as markup."""

import io
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Side
from tracker.core.model.events import Severity
from tracker.presentation.translator import Translator

# Theme colors, backgrounds and text attributes. The palette rejects any other name.
type StyleName = (
    Severity
    | Side
    | Literal[
        "",
        "accent",
        "border",
        "quiet",
        "good",
        "caution",
        "warning",
        "danger",
        "surface",
        "selected",
        "qr",
        "bold",
        "reverse",
    ]
)
# The effect of a click: a key to press, or the combatant id or row index to select.
type ClickTarget = str | int

# French punctuation must stay with its word. Rich wraps at any whitespace, so these spaces are masked while it runs.
_NON_BREAKING_SPACE_PATTERN = re.compile(r"(?<=«)\s|\s(?=[»:;?!%])")
_SPACE_PLACEHOLDER = "\ue000"
_WRAPPING_CONSOLE = Console(file=io.StringIO(), width=1_000, color_system=None)
_MIN_WRAP_WIDTH = 2


class TextRun(Struct, frozen=True, gc=False):
    """A piece of text with uniform styles and one click target."""

    text: str
    # Space-separated style names. Later names take precedence.
    styles: str = ""
    click_target: ClickTarget | None = None


class Line(Struct, frozen=True, gc=False):
    """A sequence of text runs and its width in cells.

    Rich's `Text` is used only to truncate and wrap: building every line with it would take a fifth of the key latency.
    """

    runs: tuple[TextRun, ...] = ()
    cell_len: int = 0

    def __bool__(self) -> bool:
        return bool(self.runs)

    def __str__(self) -> str:
        return "".join(run.text for run in self.runs)


class RegionContent(Struct, frozen=True):
    """The lines of a screen region, with the title and the footer of its border."""

    lines: Sequence[Line] = ()
    title: str = ""
    footer: str = ""
    is_alert: bool = False


class ColumnLayout(Struct, frozen=True):
    """Adjacent columns of equal width. They are not joined, so a line that only moves vertically is reused."""

    columns: Sequence[Sequence[Line]]
    column_width: int

    @property
    def height(self) -> int:
        return max(map(len, self.columns), default=0)


def style_text(text: str, *styles: StyleName) -> Line:
    return Line((TextRun(text, " ".join(styles)),), cell_len(text)) if text else BLANK_LINE


def build_line(*parts: Line | str, click_target: ClickTarget | None = None) -> Line:
    """Concatenate `parts`, and set `click_target` on the runs that have none."""
    runs: list[TextRun] = []
    width = 0
    for part in parts:
        if isinstance(part, Line):
            runs += part.runs
            width += part.cell_len
        elif part:
            runs.append(TextRun(part))
            width += cell_len(part)
    if click_target is not None:
        runs = [TextRun(run.text, run.styles, click_target) if run.click_target is None else run for run in runs]
    return Line(tuple(runs), width)


BLANK_LINE = Line()
DOT_SEPARATOR = style_text(" · ", "quiet")


def with_styles(line: Line, *styles: StyleName) -> Line:
    """Return a copy of `line` with `styles` appended to those of each run."""
    runs = [replace(run, styles=" ".join((run.styles, *styles))) for run in line.runs]
    return Line(tuple(runs), line.cell_len)


def find_click_target(line: Line, column: int) -> ClickTarget | None:
    """Return the click target of the run of `line` that covers the cell at `column`."""
    run_end = 0
    for run in line.runs:
        run_end += cell_len(run.text)
        if column < run_end:
            return run.click_target
    return None


def _to_rich_text(line: Line) -> Text:
    """Convert `line` to a `Text` in which the style of each span is the index of its run."""
    return Text.assemble(*((run.text, str(index)) for index, run in enumerate(line.runs)))


def _from_rich_text(fragment: Text, source: Line) -> Line:
    """Convert `fragment`, a part of `_to_rich_text(source)`, back to a line."""
    text = fragment.plain.replace(_SPACE_PLACEHOLDER, " ")
    runs = [replace(source.runs[int(str(index))], text=text[start:end]) for start, end, index in fragment.spans]
    return Line(tuple(runs), cell_len(text))


def truncate_line(line: Line, width: int) -> Line:
    """Return `line`, truncated with an ellipsis if it is wider than `width`."""
    if line.cell_len <= width:
        return line
    if width <= 0:
        return BLANK_LINE
    rich_text = _to_rich_text(line)
    rich_text.truncate(width, overflow="ellipsis")
    return _from_rich_text(rich_text, line)


def pad_or_truncate_line(line: Line, width: int) -> Line:
    """Pad or truncate `line` to exactly `width` cells."""
    padding = width - line.cell_len
    return build_line(line, " " * padding) if padding > 0 else truncate_line(line, width)


def align_left_and_right(left: Line, right: Line, width: int) -> Line:
    """Align `left` and `right` with the two ends of `width`. If they do not fit, `left` is truncated first."""
    right = truncate_line(right, width)
    left_width = width - right.cell_len
    left = truncate_line(left, left_width)
    return build_line(left, " " * (left_width - left.cell_len), right)


def join_lines(lines: Iterable[Line], separator: Line | str) -> Line:
    """Concatenate the nonempty `lines`, with `separator` between them."""
    parts: list[Line | str] = []
    for line in lines:
        if line:
            parts += (separator, line)
    return build_line(*parts[1:])


def wrap_line(line: Line, width: int, indent: int = 0, max_rows: int | None = None) -> list[Line]:
    """Wrap `line` at spaces. Rows after the first are indented by `indent`, and text beyond `max_rows` is truncated."""
    if line.cell_len <= width:
        return [line]
    return list(_wrap_long_line(line, max(_MIN_WRAP_WIDTH, width), indent, max_rows))


@lru_cache(maxsize=32)
def _wrap_long_line(line: Line, width: int, indent: int, max_rows: int | None) -> tuple[Line, ...]:
    indent = min(indent, width // 2 - 1)
    rich_text = _to_rich_text(line)
    rich_text.plain = _NON_BREAKING_SPACE_PATTERN.sub(_SPACE_PLACEHOLDER, rich_text.plain)
    # On the first row, a prefix of the text occupies the cells of the indent.
    prefix_length = next(length for length in range(indent, -1, -1) if cell_len(rich_text.plain[:length]) <= indent)
    fragments = rich_text[prefix_length:].wrap(_WRAPPING_CONSOLE, width - indent)
    visible_fragments = fragments[:max_rows]
    overflow_fragments = fragments[max_rows:] if max_rows else []
    if overflow_fragments:
        visible_fragments[-1].rstrip()
    prefix = _from_rich_text(rich_text[:prefix_length], line)
    rows = [
        build_line(prefix if index == 0 else " " * indent, _from_rich_text(fragment, line))
        for index, fragment in enumerate(visible_fragments)
    ]
    if overflow_fragments:
        rows[-1] = truncate_line(build_line(rows[-1], " ", _from_rich_text(overflow_fragments[0], line)), width)
    return tuple(rows)


def wrap_lines(lines: Iterable[Line], width: int, indent: int = 0) -> list[Line]:
    return [row for line in lines for row in wrap_line(line, width, indent)]


def pack_into_rows(items: Iterable[Line], width: int, separator: Line = DOT_SEPARATOR) -> list[Line]:
    """Put as many consecutive `items` on each row as fit in `width`. An item that wraps ends its last row."""
    rows: list[Line] = []
    can_extend_row = False
    for item in items:
        if can_extend_row and rows[-1].cell_len + separator.cell_len + item.cell_len <= width:
            rows[-1] = build_line(rows[-1], separator, item)
        else:
            rows += wrap_line(item, width, indent=2)
            can_extend_row = item.cell_len <= width
    return rows


def join_columns(left: Sequence[Line], right: Sequence[Line], left_width: int) -> list[Line]:
    """Join the columns `left` and `right` row by row, with `left` fitted to `left_width`."""
    return [
        build_line(pad_or_truncate_line(left_line, left_width), right_line)
        for left_line, right_line in zip_longest(left, right, fillvalue=BLANK_LINE)
    ]


def compute_page_range(index: int, item_count: int, page_size: int) -> range:
    """Return the indexes of the page that contains `index`. Paging keeps a list still while its selection moves."""
    page_start = index // max(1, page_size) * page_size
    start = max(0, min(page_start, item_count - page_size))
    return range(start, min(item_count, start + page_size))


def format_overflow_footer(count: int, translate: Translator) -> str:
    """Return the footer that reports `count` hidden rows, or "" if there are none."""
    return translate(_("↓ {count} more", count=count)) if count > 0 else ""
