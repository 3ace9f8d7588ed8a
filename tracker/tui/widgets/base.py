"""The base classes of region widgets, which render only the visible rows and repaint only the changed ones."""

from collections.abc import Callable, Sequence
from itertools import zip_longest

import textual.content
from rich.segment import Segment
from textual.geometry import Region, Size
from textual.reactive import Reactive
from textual.strip import Strip
from textual.widget import Widget

from tracker.tui.components.styled_text import BLANK_LINE, ClickTarget, Line, RegionContent, find_click_target
from tracker.tui.widgets.palette import Palette
from tracker.tui.widgets.segments import SegmentRenderer
from tracker.tui.widgets.strip_cache import StripCache

# Returns the content of a region for a width and a height.
type ContentRenderer = Callable[[int, int], RegionContent]
# The cells of one row, from left to right.
type CellRow = tuple[Line, ...]


def _render_empty_content(_width: int, _height: int) -> RegionContent:
    return RegionContent()


class LayoutBox(Widget):
    """A container that never scrolls, and that triggers a layout only when its size or visibility changes."""

    ALLOW_SELECT = False
    # By default, Textual lays out the screen a second time whenever the scrollable size changes.
    virtual_size = Reactive(Size(0, 0), repaint=False)

    # Assigning a style triggers a layout even if its value is unchanged, so the last values are recorded.
    _assigned_width: int | None = None
    _assigned_height: int | None = None
    _assigned_visibility = True

    def set_width(self, width: int) -> None:
        if self._assigned_width != width:
            self._assigned_width = self.styles.width = width

    def set_height(self, height: int) -> None:
        if self._assigned_height != height:
            self._assigned_height = self.styles.height = height

    def set_visible(self, is_visible: bool) -> None:
        if self._assigned_visibility != is_visible:
            self._assigned_visibility = self.display = is_visible


class RegionWidget(LayoutBox):
    """A widget that paints the `RegionContent` returned by a `ContentRenderer`."""

    def __init__(self) -> None:
        super().__init__()
        self._palette: Palette | None = None
        self._segment_renderer: SegmentRenderer | None = None
        self._content_renderer: ContentRenderer = _render_empty_content
        # The size inside the border at the last frame. Reading it from Textual is slower than most renders.
        self._inner_size = Size(0, 0)
        self._region_content = RegionContent()
        self._rows: list[CellRow] = []
        # Textual requests every line of every region on each frame, so the strips are cached and patched.
        self._strip_cache: StripCache | None = None

    def show_content(self, renderer: ContentRenderer, palette: Palette) -> None:
        """Display the result of `renderer`, which is called with the inner size now and after each resize."""
        self._content_renderer = renderer
        if palette is not self._palette:
            self._palette = palette
            self._segment_renderer = None
            self.schedule_full_repaint()
        if self._inner_size:
            self._set_rows_and_repaint_changed(self.refresh_content_rows(self._inner_size))

    def show_lines(self, lines: Sequence[Line], palette: Palette) -> None:
        """Display `lines`, and set the height of the widget to their count."""
        self.set_height(len(lines))
        self.show_content(lambda _width, _height: RegionContent(lines), palette)

    def schedule_full_repaint(self) -> None:
        self._strip_cache = None
        self.refresh()
        # A refresh of the screen discards the pending refreshes of its widgets, so it must include this region.
        self.screen.refresh(self.region)

    def refresh_content_rows(self, size: Size) -> list[CellRow]:
        """Return the rows of the content for `size`, and update the border's title, footer and CSS class."""
        old_content = self._region_content
        content = self._content_renderer(*size)
        self._region_content = content
        if content is old_content:
            return self._rows
        # Textual would parse a plain string as markup.
        if content.title != old_content.title:
            self.schedule_full_repaint()
            self.border_title = textual.content.Content(content.title)
        if content.footer != old_content.footer:
            self.schedule_full_repaint()
            self.border_subtitle = textual.content.Content(content.footer) or None
        if content.is_alert != old_content.is_alert:
            self.schedule_full_repaint()
            self.set_class(content.is_alert, "alert")
        return [(line,) for line in content.lines]

    def get_cell_widths(self, row: CellRow) -> Sequence[int]:
        """Return the width of each cell of `row`."""
        return (self._inner_size.width,)

    def _set_rows_and_repaint_changed(self, rows: list[CellRow]) -> None:
        """Store `rows`, and schedule a repaint of those that changed."""
        old_rows = self._rows
        self._rows = rows
        if rows is old_rows:
            return
        dirty_rows = [y for y, (old_row, new_row) in enumerate(zip_longest(old_rows, rows)) if old_row != new_row]
        if not dirty_rows:
            return
        if not self._strip_cache:
            self.schedule_full_repaint()
            return
        self._strip_cache.dirty_row_indexes.update(dirty_rows)
        left, top = self.content_region.offset
        width = self._inner_size.width
        self.screen.refresh(
            *(Region(left, top + run[0], width, len(run)) for run in _split_into_consecutive_runs(dirty_rows))
        )

    def _sync_inner_size(self) -> None:
        if self._inner_size != self.size:
            self._inner_size = self.size
            self._strip_cache = None
            self._rows = self.refresh_content_rows(self._inner_size)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._segment_renderer = None
        self._strip_cache = None

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._strip_cache and self._strip_cache.area == crop:
            return self._strip_cache.rebuild_dirty_strips(self._render_row_segments)
        self._sync_inner_size()
        if crop == self._inner_size.region:
            strips = [self.render_line(y) for y in crop.line_range]
        else:
            strips = super().render_lines(crop)
        self._strip_cache = StripCache(crop, strips, self.styles.gutter) if crop == self.outer_size.region else None
        return strips

    def render_line(self, y: int) -> Strip:
        return Strip(self._render_row_segments(y), self._inner_size.width)

    def _render_row_segments(self, y: int) -> list[Segment]:
        if not self._palette:
            return [Segment(" " * self._inner_size.width)]
        if self._segment_renderer is None:
            self._segment_renderer = SegmentRenderer(self._palette, self.rich_style)
        row = self._rows[y] if y < len(self._rows) else (BLANK_LINE,)
        segments = []
        for cell, width in zip(row, self.get_cell_widths(row), strict=True):
            segments += self._segment_renderer.render_segments(cell, width)
        return segments

    def find_click_target(self, x: int, y: int) -> ClickTarget | None:
        """Return the click target at the screen coordinates `x` and `y`, if there is one in this region."""
        self._sync_inner_size()
        content_region = self.content_region
        row_index = y - content_region.y
        if not content_region.contains(x, y) or row_index >= len(self._rows):
            return None
        row = self._rows[row_index]
        column = x - content_region.x
        for cell, width in zip(row, self.get_cell_widths(row), strict=True):
            if column < width:
                return find_click_target(cell, column)
            column -= width
        return None


def _split_into_consecutive_runs(numbers: Sequence[int]) -> list[list[int]]:
    """Split the sorted `numbers` into runs of consecutive integers."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return runs
