"""The players' application, for a second terminal or a TV."""

from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult
from textual.geometry import Size

from tracker.core.i18n.messages import _
from tracker.tui.app.base import TrackerApp
from tracker.tui.components.styled_text import style_text
from tracker.tui.player_screen import PlayerScreen
from tracker.tui.views import player_board, status_bars
from tracker.tui.views.header_line import render_header_line
from tracker.tui.widgets import layout
from tracker.tui.widgets.base import LayoutBox
from tracker.tui.widgets.regions import Banner, HeaderLine, InitiativeList, Journal, PanelGrid

_HEADER_HEIGHT = 1


class PlayerApp(TrackerApp):
    """Displays the read-only view of a `PlayerScreen`."""

    def __init__(self, model: PlayerScreen, on_hangup: Callable[[], object]) -> None:
        super().__init__(model, on_hangup)
        self._save_watcher = model.save_watcher
        self._header = HeaderLine()
        self._banner = Banner()
        self._initiative_list = InitiativeList()
        self._panel_grid = PanelGrid()
        self._journal = Journal()
        self._left_column = LayoutBox(self._initiative_list, id="left")
        right_column = LayoutBox(self._panel_grid, self._journal, id="right")
        self._board = LayoutBox(self._left_column, right_column, id="board")

    def compose(self) -> ComposeResult:
        yield from (self._header, self._banner, self._board)

    def draw_regions(self, size: Size) -> None:
        view = self._save_watcher.player_view
        translate = self._save_watcher.translate
        self._board.set_visible(view is not None)
        if not view:
            message = _("Waiting for the game master to open an encounter… (q quits)")
            self._header.show_lines([style_text(f" {translate(message)}", "quiet")], self.palette)
            return

        header = render_header_line(
            view.round_heading,
            view.acting_name,
            title_spans=((view.title, ()),),
            clock_texts=(view.time,),
            status_spans=(),
            width=size.width,
        )
        banner = player_board.render_turn_banner(view, translate, size.width)
        announcements = [(announcement.text, announcement.severity) for announcement in view.announcements]
        banner += status_bars.render_announcements(announcements, translate, size.width)
        if self._save_watcher.is_stale:
            banner.insert(0, style_text(f" {translate(_('Out of date: trying to reconnect…'))}", "danger", "bold"))
        self._header.show_lines([header], self.palette)
        self._banner.show_lines(banner, self.palette)

        left_width = layout.compute_left_column_width(size.width)
        self._left_column.set_width(left_width)
        self._initiative_list.show_content(partial(player_board.render_turn_order, view, translate), self.palette)
        board_height = size.height - len(banner) - _HEADER_HEIGHT
        max_grid_height = layout.compute_max_panel_grid_height(size.height, board_height)
        panels = player_board.render_party_panels(view, translate, size.width - left_width, max_grid_height)
        self._panel_grid.show_panels(panels, self.palette, max_grid_height)
        self._journal.show_content(partial(player_board.render_public_journal, view, translate), self.palette)
