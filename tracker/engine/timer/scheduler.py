"""The discrete-event scheduler that fires timers and alarms.

It jumps from one timer to the next, so the cost of a wait depends on its events and not on its length. It contains no
game rules.
"""

from bisect import insort
from collections import deque
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from tracker.core.model.combatant import Combatant, Timer
from tracker.core.model.encounter import Alarm
from tracker.engine.timer.draft import BETWEEN_ROUNDS_INDEX, EncounterDraft, Instant, get_instant_clock

# A timer's position in the firing order: its due instant, its owner's index, and its phase.
type _FiringRank = tuple[Instant, int, float]
# The id of a combatant, and one of its timers.
type _QueueEntry = tuple[int, Timer]

# Differs from every `EncounterDraft.reorder_count`, and therefore forces a rebuild of the queue.
_INVALID_REORDER_COUNT = -1


def compute_instant_after(draft: EncounterDraft, seconds: int) -> Instant:
    """Return the end of a wait of `seconds`. In a fight, it ends after whole rounds, as the current turn restarts."""
    if not draft.fight:
        return draft.clock + seconds, BETWEEN_ROUNDS_INDEX, True
    return draft.clock + draft.ceil_seconds_to_rounds(seconds), draft.active_position, False


def get_alarm_instant(alarm: Alarm) -> Instant:
    return alarm.due, BETWEEN_ROUNDS_INDEX, True


def get_earliest_timer(draft: EncounterDraft, timers: Sequence[Timer]) -> Timer:
    """Return the first of `timers` to fire. They must all belong to one combatant."""
    if len(timers) == 1:
        return timers[0]
    return min(timers, key=lambda timer: (draft.get_due_instant(timer), draft.get_timer_phase(timer)))


def fire_timer(draft: EncounterDraft, combatant: Combatant, timer: Timer) -> None:
    """Advance the clock to `timer`, remove it from `combatant`, run its handler and commit the result."""
    draft.budget.consume_timer_event()
    draft.clock = timer.due
    draft.firing_timer = timer
    draft.commit_combatant(draft.handle_timer(combatant.without_timer(timer), timer))
    draft.firing_timer = None


def fire_next_alarm(draft: EncounterDraft) -> None:
    """Advance the clock to the earliest alarm and fire it, after rescheduling it if it repeats."""
    draft.budget.consume_timer_event()
    due_alarm, *remaining_alarms = draft.alarms
    if due_alarm.interval_seconds:
        remaining_alarms.append(replace(due_alarm, due=due_alarm.due + due_alarm.interval_seconds))
    draft.alarms = tuple(sorted(remaining_alarms, key=lambda alarm: alarm.due))
    draft.clock = due_alarm.due
    draft.firing_timer = Timer("alarm", due_alarm.due)
    draft.handle_alarm(due_alarm)
    draft.firing_timer = None


class Scheduler:
    """A queue of each combatant's next timer, sorted by due instant and then by turn order."""

    def __init__(self, draft: EncounterDraft) -> None:
        self._draft = draft
        # Timers that are due after this clock time are not queued.
        self._horizon_clock = draft.clock
        self._synced_reorder_count = _INVALID_REORDER_COUNT
        # Inserting a combatant shifts indexes but preserves their relative order, so the queue stays sorted.
        self._queue: deque[_QueueEntry] = deque()
        # Each combatant's current entry. Any other entry in the queue is stale: its timer was moved or removed.
        self._entry_by_id: dict[int, _QueueEntry] = {}
        # Repeating timers that had no effect. They are postponed to the end of the wait, unless another event occurs.
        self._idle_entries: list[_QueueEntry] = []

    def poll_due_timers(self, instant: Instant) -> bool:
        """Return whether a timer or an alarm is due by `instant`, which must be within the current second.

        Nothing is due between most turns, so this check usually saves a call to `fire_timers_until`.
        """
        timer_instant = self._sync_and_peek_due_instant()
        if timer_instant and timer_instant <= instant:
            return True
        alarms = self._draft.alarms
        return bool(alarms) and get_alarm_instant(alarms[0]) <= instant

    def fire_timers_until(self, get_end_instant: Callable[[], Instant]) -> None:
        """Fire every timer and alarm that is due by `get_end_instant()`, and advance the clock to that instant.

        The callback is called again whenever `order_version` changes. It may return an earlier instant, never a later.
        """
        draft = self._draft
        end_instant = get_end_instant()
        order_version = draft.order_version
        if get_instant_clock(end_instant) > self._horizon_clock:
            self._horizon_clock = get_instant_clock(end_instant)
            self._synced_reorder_count = _INVALID_REORDER_COUNT
        while True:
            if draft.order_version != order_version:
                end_instant = get_end_instant()
                order_version = draft.order_version
            timer_instant = self._sync_and_peek_due_instant()
            alarm_instant = get_alarm_instant(draft.alarms[0]) if draft.alarms else None
            if alarm_instant and alarm_instant <= end_instant and (not timer_instant or alarm_instant < timer_instant):
                fire_next_alarm(draft)
                self._resume_idle_timers((alarm_instant, 0, 0))
            elif timer_instant and timer_instant <= end_instant:
                self._fire_next_timer(get_instant_clock(end_instant))
            else:
                break
        self._idle_entries.clear()
        draft.clock = get_instant_clock(end_instant)

    def _sync_and_peek_due_instant(self) -> Instant | None:
        """Synchronize the queue with the draft, and return the due instant of its first timer, or None."""
        draft = self._draft
        if self._synced_reorder_count != draft.reorder_count or draft.scheduler is not self:
            self._rebuild_queue()
        queue = self._queue
        while draft.changed_ids:
            combatant = draft.get_combatant(draft.changed_ids.pop())
            self._entry_by_id.pop(combatant.id, None)
            if combatant.timers and (entry := self._build_entry(combatant)):
                self._entry_by_id[combatant.id] = entry
                insort(queue, entry, key=self._get_sort_key)
        while queue:
            entry = queue[0]
            combatant_id, timer = entry
            if self._entry_by_id.get(combatant_id) is entry:
                return draft.get_due_instant(timer)
            queue.popleft()
        return None

    def _rebuild_queue(self) -> None:
        draft = self._draft
        self._synced_reorder_count = draft.reorder_count
        draft.scheduler = self
        draft.changed_ids.clear()
        self._entry_by_id = {}
        for combatant in draft.combatants:
            if combatant.timers and (entry := self._build_entry(combatant)):
                self._entry_by_id[combatant.id] = entry
        self._queue = deque(sorted(self._entry_by_id.values(), key=self._get_sort_key))

    def _build_entry(self, combatant: Combatant) -> _QueueEntry | None:
        due_timers = [timer for timer in combatant.timers if timer.due <= self._horizon_clock]
        return (combatant.id, get_earliest_timer(self._draft, due_timers)) if due_timers else None

    def _get_sort_key(self, entry: _QueueEntry) -> tuple[Instant, int]:
        combatant_id, timer = entry
        return self._draft.get_due_instant(timer), self._draft.get_combatant_index(combatant_id)

    def _fire_next_timer(self, end_clock: int) -> None:
        draft = self._draft
        combatant_id, timer = self._queue.popleft()
        due_instant = draft.get_due_instant(timer)
        previous_activity_count = draft.journal.event_and_roll_count
        fire_timer(draft, draft.get_combatant(combatant_id), timer)
        if timer.interval_seconds and draft.journal.event_and_roll_count == previous_activity_count:
            self._postpone_idle_timer(draft.get_combatant(combatant_id), timer.get_next_occurrence(), end_clock)
        elif self._idle_entries:
            self._resume_idle_timers(
                (due_instant, draft.get_combatant_index(combatant_id), draft.get_timer_phase(timer))
            )

    def _postpone_idle_timer(self, combatant: Combatant, timer: Timer, end_clock: int) -> None:
        """Move the repeating `timer` of `combatant` to its first occurrence at or after `end_clock`."""
        if timer.due < end_clock and timer in combatant.timers:
            period_count = -(-(end_clock - timer.due) // timer.interval_seconds)  # Ceiling division.
            postponed_timer = replace(timer, due=timer.due + period_count * timer.interval_seconds)
            self._draft.replace_combatant(_with_timer_replaced(combatant, timer, postponed_timer))
            self._idle_entries.append((combatant.id, postponed_timer))

    def _resume_idle_timers(self, fired_rank: _FiringRank) -> None:
        """Move each postponed timer back to its first occurrence after the event that fired at `fired_rank`."""
        draft = self._draft
        for combatant_id, postponed_timer in self._idle_entries:
            combatant = draft.get_combatant(combatant_id)
            for timer in combatant.timers:
                # An edit of the turn order may have shifted a turn-bound timer, so it is matched by key.
                if timer == postponed_timer or (timer.turn_owner_id and timer.key == postponed_timer.key):
                    resumed_timer = replace(timer, due=draft.clock + (timer.due - draft.clock) % timer.interval_seconds)
                    due_instant = draft.get_due_instant(resumed_timer)
                    if (
                        due_instant,
                        draft.get_combatant_index(combatant_id),
                        draft.get_timer_phase(resumed_timer),
                    ) <= fired_rank:
                        resumed_timer = resumed_timer.get_next_occurrence()
                    draft.replace_combatant(_with_timer_replaced(combatant, timer, resumed_timer))
        self._idle_entries.clear()


def _with_timer_replaced(combatant: Combatant, old_timer: Timer, new_timer: Timer) -> Combatant:
    return replace(combatant, timers=tuple(new_timer if timer == old_timer else timer for timer in combatant.timers))


def fire_overdue_timers(draft: EncounterDraft) -> None:
    """Fire the timers that a command made due, without advancing the clock. During a wait, its scheduler does so."""
    if not draft.firing_timer:
        Scheduler(draft).fire_timers_until(lambda: compute_instant_after(draft, 0))
