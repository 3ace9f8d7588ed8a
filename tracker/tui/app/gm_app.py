"""The GM's application, which connects a `GmScreen` to the region widgets."""

from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult
from textual.geometry import Size

from tracker.presentation.translator import Translator
from tracker.tui.app.base import TrackerApp
from tracker.tui.cache import KeyedCache
from tracker.tui.components.styled_text import BLANK_LINE, Line, build_line, wrap_lines
from tracker.tui.gm_screen import GmScreen
from tracker.tui.input.decoder import ClickEvent, InputEvent, KeyEvent, PasteEvent, WheelEvent
from tracker.tui.views import status_bars
from tracker.tui.views.board_view import BoardView
from tracker.tui.widgets import layout
from tracker.tui.widgets.base import LayoutBox
from tracker.tui.widgets.regions import (
    Banner,
    CommandBar,
    HeaderLine,
    HintLine,
    InitiativeList,
    Journal,
    PageBody,
    PanelGrid,
    Sidebar,
)

_MAX_NOTIFICATION_ROWS = 6


class GmApp(TrackerApp):
    """Displays the board or a page, between the header and the command bar."""

    def __init__(self, model: GmScreen, on_hangup: Callable[[], object]) -> None:
        super().__init__(model, on_hangup)
        self._gm_screen = model
        self._hint_line_cache = KeyedCache[Line]()
        self._header = HeaderLine()
        self._banner = Banner()
        self._page = PageBody()
        self._command_bar = CommandBar()
        self._hint_line = HintLine()
        self._initiative_list = InitiativeList()
        self._sidebar = Sidebar()
        self._panel_grid = PanelGrid()
        self._journal = Journal()
        self._left_column = LayoutBox(self._initiative_list, self._sidebar, id="left")
        right_column = LayoutBox(self._panel_grid, self._journal, id="right")
        self._board = LayoutBox(self._left_column, right_column, id="board")

    def compose(self) -> ComposeResult:
        yield from (self._header, self._banner, self._board, self._page, self._command_bar, self._hint_line)

    def handle_input(self, event: InputEvent) -> None:
        match event:
            case KeyEvent(name):
                self._gm_screen.handle_key(name)
            case PasteEvent(text):
                self._gm_screen.handle_paste(text)
            case WheelEvent(x, y, row_delta):
                self._gm_screen.handle_scroll(row_delta, over_journal=self._journal.region.contains(x, y))
            case ClickEvent(x, y):
                self._dispatch_click(x, y)

    def _dispatch_click(self, x: int, y: int) -> None:
        # The click applies to the screen that results from the keys before it.
        self.draw_frame()
        regions = (self._initiative_list, self._sidebar, self._panel_grid) if self._board.display else (self._page,)
        for region in (*regions, self._hint_line):
            target = region.find_click_target(x, y)
            if target is not None:
                self._gm_screen.handle_click(target)
                return

    def draw_regions(self, size: Size) -> None:
        gm_screen = self._gm_screen
        gm_screen.apply_background_results()
        translate = gm_screen.translate
        is_serving = gm_screen.seat_manager is not None
        command_bar = self._render_command_bar(size)
        banner = status_bars.render_gm_banner(gm_screen.controller, translate, size.width)
        header = status_bars.render_gm_header(gm_screen.controller, translate, size.width, is_serving=is_serving)
        self._header.show_lines([header], self.palette)
        self._banner.show_lines(banner, self.palette)
        self._command_bar.show_lines(command_bar, self.palette)
        self._hint_line.show_lines([self._render_hint_line(translate, size.width)], self.palette)

        page_renderers = (mode.get_page_renderer() for mode in reversed(gm_screen.mode_stack))
        page_renderer = next(filter(None, page_renderers), None)
        self._board.set_visible(page_renderer is None)
        self._page.set_visible(page_renderer is not None)
        if page_renderer:
            self._page.show_content(page_renderer, self.palette)
        elif gm_screen.board_view:
            board_height = size.height - len(banner) - len(command_bar) - layout.HEADER_AND_HINT_HEIGHT
            self._draw_board(gm_screen.board_view, translate, size, board_height)

        if gm_screen.pending_clipboard_text is not None:
            self.copy_to_clipboard(gm_screen.pending_clipboard_text)
            gm_screen.pending_clipboard_text = None

    def _render_command_bar(self, size: Size) -> list[Line]:
        """Render the notifications and the prompt of the current mode, in at most half the height of `size`."""
        gm_screen = self._gm_screen
        notifications = [
            build_line(" ", gm_screen.render_text(message, severity, "bold"))
            for message, severity in gm_screen.notifications
        ]
        rows = wrap_lines(notifications, size.width, indent=1)[:_MAX_NOTIFICATION_ROWS]
        rows += gm_screen.mode_stack[-1].render_prompt(size.width)
        max_rows = max(1, size.height // 2)
        rows = rows[-max_rows:]
        padding = [BLANK_LINE] * (layout.get_min_command_bar_height(size.height) - len(rows))
        return padding + rows

    def _render_hint_line(self, translate: Translator, width: int) -> Line:
        mode = self._gm_screen.mode_stack[-1]
        arguments = (mode.list_key_hints(), mode.get_tab_choices(), translate, width)
        render = partial(status_bars.render_hint_line, *arguments)
        return self._hint_line_cache.get_or_compute(type(mode), arguments, render)

    def _draw_board(self, board_view: BoardView, translate: Translator, size: Size, board_height: int) -> None:
        left_width = layout.compute_left_column_width(size.width)
        self._left_column.set_width(left_width)
        list_height = layout.compute_initiative_list_height(board_view.count_initiative_rows(), board_height)
        self._initiative_list.set_height(list_height)
        self._initiative_list.show_content(partial(board_view.render_initiative_list, translate), self.palette)
        self._sidebar.show_content(partial(board_view.render_sidebar, translate), self.palette)

        max_grid_height = layout.compute_max_panel_grid_height(size.height, board_height)
        panels = board_view.render_panels(translate, size.width - left_width, max_grid_height)
        self._panel_grid.show_panels(panels, self.palette, max_grid_height)
        self._journal.show_content(partial(board_view.render_journal, translate), self.palette)
