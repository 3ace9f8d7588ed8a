"""Background tasks. The screen keeps redrawing while one runs, and input is queued and then replayed in order."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from tracker.core.i18n.messages import Translatable, _, join_with_spaces
from tracker.core.progress import ProgressCallback
from tracker.tui.components.styled_text import Line, build_line, truncate_line
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import QUIT_KEYS, KeyHint
from tracker.tui.modes.base import CANCEL_HINT, Mode, render_warnings
from tracker.tui.progress import ProgressIndicator

# How long the UI thread blocks on a new task. Most tasks finish within this timeout and never display progress.
_BLOCKING_TIMEOUT_SECONDS = 0.008


class _TaskCancelledError(Exception):
    """Raised when a cancelled task reports progress."""


class BackgroundTask[T]:
    """A call to `compute` in a new thread. Cancellation takes effect when `compute` next reports progress."""

    def __init__(self, screen: GmScreen, compute: Callable[[ProgressCallback], T]) -> None:
        self._future: Future[T] = Future()
        self._is_cancel_requested = False
        self.progress = ProgressIndicator(screen.request_redraw)
        thread = threading.Thread(
            target=self._compute_and_store_result, args=(compute, screen.request_redraw), name="task", daemon=True
        )
        thread.start()
        thread.join(_BLOCKING_TIMEOUT_SECONDS if screen.is_started else None)

    def _report_progress_or_cancel(self, done: float = 0, total: float = 0, /) -> None:
        if self._is_cancel_requested:
            raise _TaskCancelledError
        self.progress.report_progress(done, total)

    def _compute_and_store_result(
        self, compute: Callable[[ProgressCallback], T], request_redraw: Callable[[], None]
    ) -> None:
        try:
            self._future.set_result(compute(self._report_progress_or_cancel))
        except _TaskCancelledError:
            self._future.cancel()
        except Exception as error:  # `dispatch_result` re-raises it on the UI thread
            self._future.set_exception(error)
        request_redraw()

    def request_cancellation(self) -> None:
        self._is_cancel_requested = True

    @property
    def is_done(self) -> bool:
        return self._future.done()

    @property
    def is_cancelled(self) -> bool:
        return self._future.cancelled()

    def dispatch_result(self, on_result: Callable[[T], None]) -> None:
        """Pass the task's result to `on_result`, or re-raise its exception. Do nothing if it was cancelled."""
        if not self.is_cancelled:
            on_result(self._future.result())


def run_in_background[T](
    screen: GmScreen,
    label: Translatable,
    compute: Callable[[ProgressCallback], T],
    on_result: Callable[[T], None],
    get_partial_warnings: Callable[[], Sequence[Translatable]] = tuple,
) -> None:
    """Call `compute` in a thread, then pass its result to `on_result` on the UI thread.

    While a slow task runs, the screen shows `label`, the progress and the result of `get_partial_warnings`.
    """
    task = BackgroundTask(screen, compute)
    if task.is_done:
        task.dispatch_result(on_result)
    else:
        TaskProgressMode(screen, label, task, on_result, get_partial_warnings).open()


class TaskProgressMode[T](Mode):
    """A mode that shows the progress of `task` and queues input until it finishes."""

    def __init__(
        self,
        screen: GmScreen,
        label: Translatable,
        task: BackgroundTask[T],
        on_result: Callable[[T], None],
        get_partial_warnings: Callable[[], Sequence[Translatable]] = tuple,
    ) -> None:
        super().__init__(screen)
        self._label = label
        self._task = task
        self._on_result = on_result
        self._get_partial_warnings = get_partial_warnings
        self._queued_inputs: list[Callable[[], None]] = []
        self._last_key = ""

    def _cancel_task(self) -> None:
        self._task.request_cancellation()
        self._queued_inputs = []

    def handle_key(self, key: str) -> None:
        # After queued input, a single Escape is meant for the mode that the input will open.
        if key == "escape" and (not self._queued_inputs or self._last_key == "escape"):
            self._cancel_task()
        else:
            self._queued_inputs.append(partial(self.screen.handle_key, key))
        self._last_key = key

    def handle_paste(self, text: str) -> None:
        self._queued_inputs.append(partial(self.screen.handle_paste, text))

    def request_quit(self) -> None:
        if not self._queued_inputs or self._last_key == QUIT_KEYS[0]:
            self._cancel_task()
        self.handle_key(QUIT_KEYS[0])

    def apply_background_results(self) -> None:
        if not self._task.is_done:
            return
        self.close()
        # If this raises `UserError`, the queued input is dropped, because it assumed that the task would succeed.
        self._task.dispatch_result(self._on_result)
        if self._task.is_cancelled:
            self.screen.show_notification(_("Cancelled: nothing has changed."))
        # Replaying input clears the notifications, so restore the task's afterwards.
        task_notifications = self.screen.notifications
        for replay_input in self._queued_inputs:
            replay_input()
        for message, severity in task_notifications:
            self.screen.show_notification(message, severity)

    def render_prompt(self, width: int) -> list[Line]:
        screen = self.screen
        progress = screen.render_text(join_with_spaces("…", self._task.progress.label), "accent")
        label = truncate_line(build_line(" ", screen.render_text(self._label, "quiet")), width - progress.cell_len)
        return [*render_warnings(screen, self._get_partial_warnings(), width), build_line(label, progress)]

    def list_key_hints(self) -> list[KeyHint]:
        return [("escape", _("twice: cancel")) if self._queued_inputs else CANCEL_HINT]
