"""Starting and stopping the players' web server, and the page that shows its address and seats."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from tracker.core.dice.answers import DiceMode
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.core.model.events import Severity
from tracker.core.progress import ProgressCallback
from tracker.storage.server_state import ServerState, load_server_state
from tracker.tui.components.styled_text import BLANK_LINE, Line, join_columns, style_text, wrap_line, wrap_lines
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint
from tracker.tui.modes import preferences
from tracker.tui.modes.background_task import run_in_background
from tracker.tui.modes.base import BACK_HINT, ConfirmationMode
from tracker.tui.modes.pages import MenuItem, MenuMode, PagerMode
from tracker.tui.modes.players.seat_manager import SeatManager
from tracker.web import address
from tracker.web.process import ServerProcess, render_qr_code

_QR_CODE_GAP = 2


def _start_server(screen: GmScreen, server_state: ServerState, on_started: Callable[[SeatManager], None]) -> None:
    """Start the server in the background, then attach a `SeatManager` to `screen` and pass it to `on_started`."""

    def spawn_process(_on_progress: ProgressCallback) -> ServerProcess:
        if server_state.port and not screen.settings.web_port:
            with suppress(UserError):  # the previous port may now be in use
                return ServerProcess(screen.language, server_state.port, screen.request_redraw)
        return ServerProcess(screen.language, None, screen.request_redraw)

    def attach_seat_manager(server: ServerProcess) -> None:
        server_state.is_serving = True
        server_state.port = urlsplit(server.url).port
        seat_manager = SeatManager(screen, server, server_state)
        screen.seat_manager = seat_manager
        seat_manager.save_server_state()
        on_started(seat_manager)

    if screen.controller:
        screen.controller.autosave.flush()
    run_in_background(screen, _("Starting the server"), spawn_process, attach_seat_manager)


def restart_previous_server(screen: GmScreen) -> None:
    """Restart the server that was running when the tracker last exited, and show its address or the error."""

    def show_address(seat_manager: SeatManager) -> None:
        screen.show_notification(_("The players’ page is served again, at {address}", address=seat_manager.server.url))

    try:
        _start_server(screen, load_server_state(screen.directories), show_address)
    except UserError as error:
        screen.show_notification(error.message, Severity.WARNING)


def _open_status_page(screen: GmScreen, seat_manager: SeatManager) -> None:
    ServerStatusMode(screen, seat_manager).open()


def open_server_page(screen: GmScreen) -> None:
    """Open the server's status page, first asking to start the server if it is not running."""
    if isinstance(screen.seat_manager, SeatManager):
        _open_status_page(screen, screen.seat_manager)
        return
    question = _("Serve the players’ view on the local network? Whoever has its address can read it.")
    server_state = load_server_state(screen.directories)
    start_server = partial(_start_server, screen, server_state, partial(_open_status_page, screen))
    ConfirmationMode(screen, [question], {"enter": (_("serve it"), start_server)}).open()


class ServerStatusMode(PagerMode):
    """The page that shows the server's address, its QR code and the occupied seats."""

    def __init__(self, screen: GmScreen, seat_manager: SeatManager) -> None:
        super().__init__(screen, _("The players’ view, in a browser"), self._render_status)
        self._seat_manager = seat_manager
        self._qr_code_rows = [style_text(row, "qr") for row in render_qr_code(seat_manager.server.url)]

    @property
    def _server_state(self) -> ServerState:
        return self._seat_manager.server_state

    def _render_status(self, width: int) -> list[Line]:
        screen = self.screen
        lines = [
            BLANK_LINE,
            screen.render_text(_("Players on the same network scan the code, or type the address."), "quiet"),
            BLANK_LINE,
        ]
        if self._server_state.accepts_answers:
            names = [seat.character_name for seat in self._server_state.seats.values()]
            lines.append(screen.render_text(_("Players may take a seat, roll from it, and propose."), "good"))
            lines.append(screen.render_text(_("Seated: {names}", names=names) if names else _("Nobody is seated yet.")))
        else:
            lines.append(screen.render_text(_("The page only shows. Press a to let players roll from their seats.")))
        qr_column_width = self._qr_code_rows[0].cell_len + _QR_CODE_GAP
        rows = join_columns(self._qr_code_rows, wrap_lines(lines, width - qr_column_width), qr_column_width)
        return [*wrap_line(style_text(self._seat_manager.server.url, "accent", "bold"), width), *rows]

    def handle_key(self, key: str) -> None:
        resolve_claim = self._find_claim_callback()
        if key == "x":
            self._stop_server()
        elif key == "a":
            self._toggle_player_input()
        elif key == "t" and self._server_state.seats:
            self._open_revoke_menu()
        elif key == "n":
            question = _("With a new address, everyone scans again and every seat is taken back.")
            ConfirmationMode(
                self.screen, [question], {"enter": (_("new address"), self._restart_with_new_token)}
            ).open()
        elif resolve_claim and self.screen.keymap.find_bound_action(key) == "offer":
            resolve_claim(True)
        elif resolve_claim and key == "escape":
            resolve_claim(False)
        else:
            super().handle_key(key)

    def _find_claim_callback(self) -> Callable[[bool], None] | None:
        """Return the decision callback of the offered seat claim, which the GM can answer with the QR code shown."""
        offer = self._seat_manager.pending_offer
        return offer.decision_callback if offer and not offer.command else None

    def _open_revoke_menu(self) -> None:
        items = [
            MenuItem(seat.character_name, partial(self._seat_manager.revoke_seat, digest))
            for digest, seat in self._server_state.seats.items()
        ]
        MenuMode(self.screen, _("Take back whose seat?"), items).open()

    def _toggle_player_input(self) -> None:
        game = self.controller.game
        self._server_state.accepts_answers = not self._server_state.accepts_answers
        self._seat_manager.save_server_state()
        if self._server_state.accepts_answers and game.dice_mode is DiceMode.AUTO:
            preferences.set_and_save_dice_mode(self.screen, DiceMode.PLAYERS)

    def _stop_server(self) -> None:
        self._server_state.is_serving = False
        self._seat_manager.save_server_state()
        self._seat_manager.stop_server()
        self.screen.seat_manager = None
        self.close()

    def _restart_with_new_token(self) -> None:
        """Restart the server with a new token, and revoke every seat."""
        address.rotate_token(self.screen.directories)
        self._server_state.seats = {}
        self._stop_server()
        _start_server(self.screen, self._server_state, partial(_open_status_page, self.screen))

    def render_prompt(self, width: int) -> list[Line]:
        board_mode = self.screen.mode_stack[0]
        return board_mode.render_prompt(width) if self._find_claim_callback() else []

    def list_key_hints(self) -> list[KeyHint]:
        hints = [("a", _("only show") if self._server_state.accepts_answers else _("let players answer"))]
        if self._server_state.seats:
            hints.append(("t", _("take a seat back")))
        return [*hints, ("n", _("new address")), ("x", _("stop serving")), BACK_HINT]
