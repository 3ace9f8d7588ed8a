"""A low-priority worker thread for optional computations, such as the odds on a panel."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from tracker.core.errors import UserError
from tracker.core.progress import ProgressCallback

_IDLE_DELAY_SECONDS = 0.12
_MAX_CACHED_RESULTS = 500

# Returned in place of a result that has not been computed yet.
PENDING = sentinel("PENDING")
type PendingResult = PENDING


class _StaleJobError(Exception):
    """Raised when the running job has been cancelled or replaced."""


class _Job(NamedTuple):
    dependencies: object
    compute: Callable[[ProgressCallback], Any]


class _JobResult(NamedTuple):
    dependencies: object
    value: Any


class IdleWorker:
    """A thread that runs jobs only while the user is not typing, and calls `on_result` after each one."""

    def __init__(self, on_result: Callable[[], None]) -> None:
        self._on_result = on_result
        self._results: dict[Hashable, _JobResult] = {}
        self._pending_jobs: dict[Hashable, _Job] = {}
        self._resume_at = time.monotonic() + _IDLE_DELAY_SECONDS
        self._wakeup_event = threading.Event()
        self._thread: threading.Thread | None = None
        self._is_closed = False
        # Incremented whenever `get_or_schedule` may return a different result, so that cached views can depend on it.
        self.results_version = 0

    def get_or_schedule[T](
        self, key: Hashable, dependencies: object, compute: Callable[[ProgressCallback], T]
    ) -> T | PendingResult | None:
        """Return the result cached for `key` and `dependencies`, or schedule `compute` and return `PENDING`.

        The result is None if `compute` raised `UserError`.
        """
        result = self._results.get(key)
        if result and result.dependencies == dependencies:
            value: T | None = result.value
            return value
        job = self._pending_jobs.get(key)
        if job is None or job.dependencies != dependencies:
            self._pending_jobs[key] = _Job(dependencies, compute)
            self._wakeup_event.set()
        if not self._thread:
            self.postpone_work()  # the first frame is being drawn
            self._thread = threading.Thread(target=self._process_jobs, name="idle worker", daemon=True)
            self._thread.start()
        return PENDING

    @property
    def is_queue_empty(self) -> bool:
        return not self._pending_jobs

    def postpone_work(self) -> None:
        """Pause the worker for `_IDLE_DELAY_SECONDS` from now."""
        self._resume_at = time.monotonic() + _IDLE_DELAY_SECONDS

    def wait_until_input_idle(self) -> None:
        """Block until the pause set by the last call to `postpone_work` has ended."""
        while (delay_seconds := self._resume_at - time.monotonic()) > 0:
            time.sleep(delay_seconds)

    def cancel_pending_jobs(self) -> None:
        """Cancel all pending jobs. The next frame reschedules those whose results are still displayed."""
        self._pending_jobs = {}
        self.results_version += 1

    def close(self) -> None:
        """Cancel all pending jobs and signal the thread to exit."""
        self._is_closed = True
        self._pending_jobs = {}
        self._wakeup_event.set()

    def _process_jobs(self) -> None:
        while self._wakeup_event.wait() and not self._is_closed:
            self._wakeup_event.clear()
            # The newest job runs first, because it belongs to what the user is looking at.
            while jobs := list(self._pending_jobs.items()):
                self._run_job(*jobs[-1])

    def _run_job(self, key: Hashable, job: _Job) -> None:
        def on_progress(completed: float = 0, total: float = 0, /) -> None:
            self.wait_until_input_idle()
            if self._pending_jobs.get(key) is not job:
                raise _StaleJobError

        try:
            on_progress()
            value = job.compute(on_progress)
        except _StaleJobError:
            return
        except UserError:  # for example, a forecast exceeded its limits: the screen omits it
            value = None
        if len(self._results) > _MAX_CACHED_RESULTS:
            self._results = {}
        self._results[key] = _JobResult(job.dependencies, value)
        self.results_version += 1
        if self._pending_jobs.get(key) is job:
            self._pending_jobs.pop(key, None)
        self._on_result()
