"""The base class and the runner of the two Textual applications."""

import asyncio
import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import textual.messages
from rich.console import Console
from textual.app import App
from textual.driver import Driver
from textual.geometry import Size

from tracker.tui.input.decoder import InputEvent, KeyEvent, SynchronizedOutputEvent
from tracker.tui.input.messages import InputReceived
from tracker.tui.screen_model import ScreenModel
from tracker.tui.widgets.palette import ANSI_COLOR_COUNT, Palette
from tracker.tui.widgets.root_screen import RootScreen

_GC_IDLE_DELAY_SECONDS = 0.06
# More allocations than one key press makes, so that garbage collection runs between keys.
_GC_THRESHOLD = 10_000
# Short enough that the autosave and forecast threads release the GIL as soon as a key arrives.
_THREAD_SWITCH_INTERVAL_SECONDS = 0.0002
_STDIN_FD = 0
_STDOUT_FD = 1
_STDERR_FD = 2


class TrackerApp(App[None], inherit_bindings=False, inherit_css=False):
    """An application that forwards input to `model` in arrival order and displays it. The model holds the state."""

    CSS_PATH = Path(__file__).parent.parent / "widgets" / "screen.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    AUTO_FOCUS = None

    def __init__(self, model: ScreenModel, on_hangup: Callable[[], object]) -> None:
        """`on_hangup` is called when the process receives SIGHUP."""
        is_color_disabled = bool(os.environ.get("NO_COLOR"))
        super().__init__(ansi_color=True)
        self.fatal_error: BaseException | None = None
        self._model = model
        self._hangup_callback = on_hangup
        if is_color_disabled:
            self._color_count = 0
        elif self.console.color_system in ("256", "truecolor"):
            self._color_count = 256
        else:
            self._color_count = ANSI_COLOR_COUNT
        self._is_frame_scheduled = False
        self._has_mounted = False
        self._gc_timer: asyncio.TimerHandle | None = None
        # Assigning `theme` would parse and apply the stylesheet a second time before the first frame.
        self.set_reactive(App.theme, self._install_palette())
        self.stylesheet.set_variables(self.get_css_variables())

    def draw_regions(self, size: Size) -> None:
        """Update the content of each region for a terminal of `size`."""
        raise NotImplementedError

    def handle_input(self, event: InputEvent) -> None:
        """Forward `event` to the model. This implementation ignores all events except keys."""
        if isinstance(event, KeyEvent):
            self._model.handle_key(event.name)

    def get_default_screen(self) -> RootScreen:
        return RootScreen()

    def get_driver_class(self) -> type[Driver]:
        if sys.platform == "win32":
            from tracker.tui.input.windows_driver import WindowsConsoleDriver

            return WindowsConsoleDriver
        from tracker.tui.input.posix_driver import PosixDriver

        return PosixDriver

    def _install_palette(self) -> str:
        """Set `palette` from the model's theme, register the matching Textual theme and return its name."""
        self.palette = Palette(self._model.theme, self._color_count)
        textual_theme = self.palette.build_textual_theme()
        self.register_theme(textual_theme)
        return textual_theme.name

    def on_mount(self) -> None:
        loop = asyncio.get_running_loop()
        if sys.platform != "win32" and not self.is_headless:
            loop.add_signal_handler(signal.SIGTERM, self.call_later, self.exit)
            loop.add_signal_handler(signal.SIGINT, self.call_later, self.exit)
            loop.add_signal_handler(signal.SIGHUP, self.call_later, self._hangup_callback)

        def request_redraw() -> None:
            # The event loop raises RuntimeError once it is closed.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(self._schedule_frame)

        self._has_mounted = True
        self.draw_frame()
        if not self.is_headless:
            self.call_after_refresh(self._enable_gc_and_start_model, request_redraw)

    def _enable_gc_and_start_model(self, request_redraw: Callable[[], None]) -> None:
        # Startup objects are never freed, so excluding them shortens the collections that delay a key.
        gc.freeze()
        gc.set_threshold(_GC_THRESHOLD)
        gc.enable()
        self._model.start_background_work(request_redraw)
        # Background work may have finished before the callback was set.
        request_redraw()

    def on_resize(self) -> None:
        self._schedule_frame()

    def on_terminal_resumed(self) -> None:
        self.screen.refresh(layout=True)

    def on_input_received(self, message: InputReceived) -> None:
        """Handle the events of `message` directly, since Textual's bindings and focus could reorder keys."""
        for event in message.input_events:
            if isinstance(event, SynchronizedOutputEvent):
                self.post_message(textual.messages.TerminalSupportsSynchronizedOutput())
            else:
                self._call_and_exit_on_error(partial(self.handle_input, event))
        if self.message_queue_size:
            self._schedule_frame()
        else:
            self.draw_frame()
        self._schedule_garbage_collection()

    def _schedule_garbage_collection(self) -> None:
        """Collect garbage once input is idle, since each line that Textual paints creates a reference cycle."""
        if self._gc_timer:
            self._gc_timer.cancel()
        self._gc_timer = asyncio.get_running_loop().call_later(_GC_IDLE_DELAY_SECONDS, gc.collect)

    def _schedule_frame(self) -> None:
        """Draw one frame after all the queued input is handled."""
        if not self._is_frame_scheduled:
            self._is_frame_scheduled = self.call_later(self.draw_frame)

    def draw_frame(self) -> None:
        """Update the theme and the regions from the model, or exit if the model requests it."""
        self._is_frame_scheduled = False
        if self._has_mounted and not self._model.should_exit:
            if self.palette.theme != self._model.theme:
                self.theme = self._install_palette()
            self._call_and_exit_on_error(lambda: self.draw_regions(self.size))
        if self._model.should_exit and not self.is_headless:
            self.exit()

    def _call_and_exit_on_error(self, callback: Callable[[], None]) -> None:
        """Call `callback` unless `fatal_error` is set. If it raises, store the error in `fatal_error` and exit."""
        if self.fatal_error:
            return
        try:
            callback()
        except Exception as error:
            self.fatal_error = error
            self.exit()


@contextmanager
def _attach_stderr_to_terminal() -> Iterator[None]:
    """Point a redirected standard error at the terminal for the duration of the block, since Textual draws on it."""
    if sys.platform == "win32" or os.isatty(_STDERR_FD):
        yield
        return
    original_stderr_fd = os.dup(_STDERR_FD)
    terminal_fd = _STDOUT_FD if os.isatty(_STDOUT_FD) else _STDIN_FD
    os.dup2(terminal_fd, _STDERR_FD)
    try:
        yield
    finally:
        os.dup2(original_stderr_fd, _STDERR_FD)
        os.close(original_stderr_fd)


def run_app(create_app: Callable[[], TrackerApp]) -> None:
    """Run the result of `create_app` until it exits. Any error is raised after the terminal is restored."""
    error_output = io.StringIO()
    sys.setswitchinterval(_THREAD_SWITCH_INTERVAL_SECONDS)
    with _attach_stderr_to_terminal():
        app = create_app()
        app.error_console = Console(file=error_output)
        app.run()
    if app.fatal_error:
        raise app.fatal_error
    if app.return_code:
        raise RuntimeError(error_output.getvalue())
