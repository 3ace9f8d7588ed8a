"""A cache of the strips that a region last painted, including its border."""

from collections.abc import Callable

from rich.segment import Segment
from textual.geometry import Region, Spacing
from textual.strip import Strip


class StripCache:
    """Rebuilds only the dirty rows, bypassing Textual's border rendering, which would add 10% to the key latency."""

    def __init__(self, area: Region, strips: list[Strip], gutter: Spacing) -> None:
        self.area = area
        # The indexes are relative to the first row inside the border.
        self.dirty_row_indexes: set[int] = set()
        self._strips = strips
        self._content_rows = range(area.height)[gutter.top : area.height - gutter.bottom]
        first_strip = strips[self._content_rows[0]] if self._content_rows else Strip.blank(area.width)
        self._left_gutter = first_strip.crop(0, gutter.left)
        self._right_gutter = first_strip.crop(area.width - gutter.right, area.width)

    def rebuild_dirty_strips(self, render_row: Callable[[int], list[Segment]]) -> list[Strip]:
        """Rebuild each dirty row with `render_row`, and return all the strips."""
        while self.dirty_row_indexes:
            y = self.dirty_row_indexes.pop()
            if y < len(self._content_rows):
                segments = [*self._left_gutter, *render_row(y), *self._right_gutter]
                self._strips[self._content_rows[y]] = Strip(segments, self.area.width)
        return self._strips
