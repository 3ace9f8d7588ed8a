"""The widget of each screen region. `screen.tcss` selects them by class name."""

from collections.abc import Sequence
from itertools import zip_longest

from textual.geometry import Size

from tracker.tui.components.styled_text import BLANK_LINE, ColumnLayout
from tracker.tui.widgets.base import CellRow, RegionWidget
from tracker.tui.widgets.palette import Palette


class HeaderLine(RegionWidget):
    """The round, the title, the clock and the save status."""


class Banner(RegionWidget):
    """The announcements and the warnings."""


class InitiativeList(RegionWidget):
    """The turn order."""


class Sidebar(RegionWidget):
    """The ability sheets and the timeline, which render their own borders."""


class PanelGrid(RegionWidget):
    """The combatant panels, which render their own borders."""

    # The grid shrinks only if more rows than this are unused, so that the journal below does not move on every turn.
    _MAX_UNUSED_ROWS = 4

    def __init__(self) -> None:
        super().__init__()
        self._panels = ColumnLayout([], 1)

    def show_panels(self, panels: ColumnLayout, palette: Palette, max_height: int) -> None:
        """Display `panels`, resizing the grid to fit them. `max_height` limits the unused rows that it keeps."""
        required_height = panels.height
        max_retained_height = min(max_height, required_height + self._MAX_UNUSED_ROWS)
        if not self._assigned_height or not required_height <= self._assigned_height <= max_retained_height:
            self.set_height(required_height)
        if panels.column_width != self._panels.column_width:
            self.schedule_full_repaint()
        self._panels = panels
        self.show_content(self._content_renderer, palette)

    def refresh_content_rows(self, size: Size) -> list[CellRow]:
        return list(zip_longest(*self._panels.columns, fillvalue=BLANK_LINE))

    def get_cell_widths(self, row: CellRow) -> Sequence[int]:
        widths = [self._panels.column_width] * (len(row) - 1)
        return [*widths, max(0, self._inner_size.width - sum(widths))]


class Journal(RegionWidget):
    """The most recent events."""


class PageBody(RegionWidget):
    """A page that replaces the board, such as the help, a sheet or a list."""


class CommandBar(RegionWidget):
    """The notifications, the preview and the input line."""


class HintLine(RegionWidget):
    """The key bindings of the current mode."""
