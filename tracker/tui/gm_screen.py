"""The model of the GM's screen. It handles input events one at a time and in order; the widgets draw its state."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from msgspec.structs import replace

from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, Translatable, _
from tracker.core.model.events import Severity
from tracker.presentation.translator import Translator, get_translator
from tracker.session.encounter_loader import LoadedEncounter
from tracker.storage import themes
from tracker.storage.directories import AppDirectories
from tracker.storage.settings import Settings
from tracker.tui.components.styled_text import ClickTarget, Line, RegionContent, StyleName, style_text
from tracker.tui.controller import EncounterController
from tracker.tui.keymap import QUIT_KEYS, KeyHint, Keymap
from tracker.tui.offers import Offer
from tracker.tui.views.board_view import BoardView

_MAX_COPIED_TITLE_LENGTH = 70


class ModeProtocol(Protocol):
    """The interface that the screen requires of a mode. `tracker.tui.modes.base.Mode` documents each method."""

    def handle_key(self, key: str) -> None: ...
    def handle_paste(self, text: str) -> None: ...
    def handle_click(self, click_target: int) -> None: ...
    def handle_scroll(self, row_delta: int, *, over_journal: bool = False) -> None: ...
    def start_deferred_work(self) -> None: ...
    def apply_background_results(self) -> None: ...
    def request_quit(self) -> None: ...
    def get_page_renderer(self) -> Callable[[int, int], RegionContent] | None: ...
    def render_prompt(self, width: int) -> list[Line]: ...
    def list_key_hints(self) -> list[KeyHint]: ...
    def get_tab_choices(self) -> tuple[list[str], int]: ...


class SeatManagerProtocol(Protocol):
    """The interface that the screen requires of the seat manager, which exists while the web server runs."""

    @property
    def pending_offer(self) -> Offer | None: ...
    def process_requests(self) -> None: ...
    def publish_seat_views(self) -> None: ...
    def stop_server(self) -> None: ...


class GmScreen:
    """The state of the GM's screen. Input goes to the mode at the top of `mode_stack`."""

    def __init__(self, directories: AppDirectories, settings: Settings, language: str, keymap: Keymap) -> None:
        self.directories = directories
        self.settings = settings
        self.language = language
        self.keymap = keymap
        self.theme = themes.load_default_theme()
        self.mode_stack: list[ModeProtocol] = []
        self.controller: EncounterController | None = None
        self.board_view: BoardView | None = None
        self.notifications: list[tuple[Translatable, Severity]] = []
        self.input_history: dict[object, list[str]] = defaultdict(list)
        self.should_exit = False
        # Text for the terminal to copy to the clipboard.
        self.pending_clipboard_text: str | None = None
        self.seat_manager: SeatManagerProtocol | None = None
        # Command-line options that apply to new encounters.
        self.requested_ruleset_name: str | None = None
        self.requested_seed: int | None = None
        self._redraw_callback: Callable[[], None] | None = None
        for warning in (*settings.load_errors, *keymap.config_warnings):
            self.show_notification(warning, Severity.WARNING)

    @property
    def translate(self) -> Translator:
        return get_translator(self.language, self.controller.state.ruleset if self.controller else None)

    @property
    def required_controller(self) -> EncounterController:
        assert self.controller, "self.controller is None: expected an open encounter outside the encounter list"
        return self.controller

    @property
    def pending_offer(self) -> Offer | None:
        """The pending offer. A player's request takes priority over the encounter's own offers."""
        if self.seat_manager and (player_offer := self.seat_manager.pending_offer):
            return player_offer
        return self.controller.pending_offer if self.controller else None

    @property
    def is_started(self) -> bool:
        return self._redraw_callback is not None

    def request_redraw(self) -> None:
        """Request a new frame. This is safe to call from any thread."""
        if self._redraw_callback:
            self._redraw_callback()

    def start_background_work(self, request_redraw: Callable[[], None]) -> None:
        """Start the work that is deferred until after the first frame."""
        self._redraw_callback = request_redraw
        self.mode_stack[0].start_deferred_work()
        if self.controller:
            self.controller.autosave.start()

    def activate_encounter(
        self, loaded_encounter: LoadedEncounter, *, is_preparing_scene: bool = False
    ) -> EncounterController:
        """Replace the open encounter with `loaded_encounter`, return to the board, and return the new controller."""
        self.save_and_close_encounter()
        if is_preparing_scene and loaded_encounter.source_path:
            loaded_encounter = self._create_scene_copy(loaded_encounter)
        self.controller = EncounterController(
            self.directories,
            loaded_encounter,
            self.settings.dice,
            self.language,
            self.request_redraw,
            is_preparing_scene=is_preparing_scene,
        )
        self.board_view = BoardView(self.controller)
        del self.mode_stack[1:]
        if self.is_started:
            self.controller.autosave.start()
        for notice in loaded_encounter.recovery_notices:
            self.show_notification(notice, Severity.WARNING)
        self.reload_theme()
        return self.controller

    def _create_scene_copy(self, scene: LoadedEncounter) -> LoadedEncounter:
        """Return the hand-written `scene` with a new title, so that an edited copy is not mistaken for the original."""
        encounter = scene.state.encounter
        title = self.format_copy_title(encounter.title)
        state = replace(scene.state, encounter=replace(encounter, title=title))
        notice = _("This scene is written by hand, and stays as it is. Any change here goes to “{title}”.", title=title)
        return replace(scene, state=state, recovery_notices=[notice])

    def format_copy_title(self, title: str) -> str:
        return self.translate(_("{title} (copy)", title=title[:_MAX_COPIED_TITLE_LENGTH]))

    def save_and_close_encounter(self) -> None:
        """Close the open encounter, or raise `UserError` if it cannot be saved."""
        if self.controller and not self.controller.autosave.flush():
            raise UserError("This encounter is not saved: “save FILE” writes it elsewhere.")
        for warning in self._force_close_encounter():
            self.show_notification(warning, Severity.WARNING)

    def shut_down(self) -> list[Message]:
        """Stop the server and close the encounter, even if saving fails. Return the warnings about the save."""
        if self.seat_manager:
            self.seat_manager.stop_server()
        return self._force_close_encounter()

    def _force_close_encounter(self) -> list[Message]:
        controller = self.controller
        self.controller = None
        self.board_view = None
        if not controller:
            return []
        controller.idle_worker.close()
        controller.autosave.schedule_save(controller.state)
        return controller.autosave.close()

    def reload_theme(self) -> None:
        """Set `theme` from the settings and the ruleset of the open encounter."""
        ruleset = self.controller.state.ruleset if self.controller else None
        self.theme, warnings = themes.load_theme_with_fallback(self.directories, self.settings.theme, ruleset)
        for warning in warnings:
            self.show_notification(warning, Severity.WARNING)

    def show_notification(self, message: Translatable, severity: Severity = Severity.PLAIN) -> None:
        """Show `message` until the next input event, unless it is already shown."""
        if (message, severity) not in self.notifications:
            self.notifications.append((message, severity))

    def render_text(self, text: Translatable, *styles: StyleName) -> Line:
        """Translate `text` and apply `styles` to it."""
        return style_text(self.translate(text), *styles)

    @contextmanager
    def warn_on_write_error(self) -> Iterator[None]:
        """Show a warning if saving a setting raises `UserError`. The setting still applies until exit."""
        try:
            yield
        except UserError as error:
            self.show_notification(
                _("This choice will not be remembered. {reason}", reason=error.message), Severity.WARNING
            )

    @contextmanager
    def _report_user_errors(self) -> Iterator[ModeProtocol]:
        """Yield the active mode, and show any `UserError` that the block raises as a notification."""
        try:
            yield self.mode_stack[-1]
        except UserError as error:
            self.show_notification(error.message, Severity.DANGER)

    def _begin_input_event(self) -> AbstractContextManager[ModeProtocol]:
        """Clear the notifications, pause the idle worker, and return the context in which to handle the event."""
        self.notifications = []
        if self.controller:
            self.controller.idle_worker.postpone_work()
        return self._report_user_errors()

    def apply_background_results(self) -> None:
        """Apply the results of finished background work. This is called before each frame."""
        with self._report_user_errors() as mode:
            if self.seat_manager:
                self.seat_manager.process_requests()
            mode.apply_background_results()
        if self.seat_manager:
            self.seat_manager.publish_seat_views()

    def handle_key(self, key: str) -> None:
        if self.should_exit:
            return
        # Above the board, a non-character key that is bound to "cancel" acts as Escape.
        if len(key) > 1 and len(self.mode_stack) > 1 and self.keymap.find_bound_action(key) == "cancel":
            key = "escape"
        with self._begin_input_event() as mode:
            if key in QUIT_KEYS:
                mode.request_quit()
            else:
                mode.handle_key(key)
        # Drop the proposals that this key made stale, before the next key of a burst can accept one.
        if self.seat_manager:
            self.seat_manager.publish_seat_views()

    def handle_paste(self, text: str) -> None:
        with self._begin_input_event() as mode:
            mode.handle_paste(text)

    def handle_click(self, click_target: ClickTarget) -> None:
        """Handle a click on `click_target`: a key name, or else a combatant id or a row index."""
        if isinstance(click_target, str):
            self.handle_key(click_target)
        else:
            with self._begin_input_event() as mode:
                mode.handle_click(click_target)

    def handle_scroll(self, row_delta: int, *, over_journal: bool) -> None:
        with self._begin_input_event() as mode:
            mode.handle_scroll(row_delta, over_journal=over_journal)
