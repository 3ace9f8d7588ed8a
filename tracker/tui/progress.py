"""The progress indicator for background work."""

import time
from collections.abc import Callable

from tracker.core.i18n.messages import Translatable, _

_REDRAW_INTERVAL_SECONDS = 0.1
_MAX_DISPLAYED_PERCENT = 99


class ProgressIndicator:
    """The progress of a background task. Pass `report_progress` to the task as its `ProgressCallback`."""

    def __init__(self, request_redraw: Callable[[], None]) -> None:
        self._request_redraw = request_redraw
        # One tuple, so that the UI thread never reads `done` and `total` from different reports.
        self._progress = (0.0, 0.0)
        self._last_redraw_at = time.monotonic()

    def report_progress(self, done: float = 0, total: float = 0, /) -> None:
        """Record `done` out of `total`, and request a redraw at most once per `_REDRAW_INTERVAL_SECONDS`."""
        if not done:
            return
        self._progress = (done, total)
        now = time.monotonic()
        if now - self._last_redraw_at > _REDRAW_INTERVAL_SECONDS:
            self._last_redraw_at = now
            self._request_redraw()

    @property
    def label(self) -> Translatable:
        """The progress as a percentage, or as a count if the total is unknown."""
        done, total = self._progress
        if total:
            return _("{figure}%", figure=min(_MAX_DISPLAYED_PERCENT, int(100 * done / total)))
        return str(int(done)) if done else ""
