"""Per-command limits on timer events, attack rolls and trigger steps."""

from collections.abc import Callable

from msgspec import Struct

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.progress import ignore_progress

_TIMER_EVENTS_PER_PROGRESS_CALL = 128


class StepLimitError(UserError):
    """Raised when a command exceeds its budget of timer events."""

    def __init__(self) -> None:
        super().__init__(
            "More than {limit} timer events are due: use a shorter duration, or clear a repeating effect.",
            limit=limits.MAX_TIMER_EVENTS,
        )


class ExecutionBudget(Struct):
    """The counters that limit the work of one command."""

    max_timer_events: int = limits.MAX_TIMER_EVENTS
    timer_event_count: int = 0
    attack_roll_count: int = 0
    # The steps that each trigger, random table and alarm has executed, by name.
    trigger_step_counts: dict[str, int] = {}
    total_trigger_step_count: int = 0
    # Called periodically during a long wait. It may raise to cancel the command.
    on_progress: Callable[[], None] = ignore_progress

    def consume_timer_event(self) -> None:
        """Count one timer event, and raise `StepLimitError` if the count exceeds `max_timer_events`."""
        self.timer_event_count += 1
        if self.timer_event_count > self.max_timer_events:
            raise StepLimitError
        if self.timer_event_count % _TIMER_EVENTS_PER_PROGRESS_CALL == 0:
            self.on_progress()
