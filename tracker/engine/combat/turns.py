"""Starting and ending fights, and advancing turns, rounds and the clock."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from tracker.core.errors import EmptySelectionError, UserError
from tracker.core.model.combatant import Combatant, Timer
from tracker.core.model.encounter import Fight
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat import initiative
from tracker.engine.combat.turn_budget import refill_actions
from tracker.engine.context import RulesContext
from tracker.engine.hooks import FightEndedHook, FightStartedHook, Hook
from tracker.engine.roles import TriggerAnalysisRole
from tracker.engine.timer import turn_order
from tracker.engine.timer.draft import BETWEEN_ROUNDS_INDEX, Instant, get_instant_clock
from tracker.engine.timer.scheduler import Scheduler, compute_instant_after, fire_overdue_timers, get_alarm_instant

FIGHT_STARTED_EVENT = register_event_type("fight_started", "The fight begins", Severity.PLAIN, Audience.EVERYONE)
FIGHT_ENDED_EVENT = register_event_type("fight_ended", "The fight is over", Severity.PLAIN, Audience.EVERYONE)
ROUND_STARTED_EVENT = register_event_type(
    "new_round", "Round {number}", Severity.QUIET, Audience.EVERYONE, is_routine=True
)
TURN_STARTED_EVENT = register_event_type(
    "new_turn", "{combatant} to play", Severity.QUIET, Audience.GM, is_routine=True
)
TIME_PASSED_EVENT = register_event_type(
    "time_passed", "Time has passed: {seconds:span}", Severity.QUIET, Audience.EVERYONE
)
WAIT_INTERRUPTED_EVENT = register_event_type(
    "wait_cut_short", "One of the party is down, so time stops with {seconds:span} to go", Severity.WARNING, Audience.GM
)
TURN_LOST_EVENT = register_event_type(
    "turn_lost", "{combatant} could have played, and has lost a turn", Severity.CAUTION, Audience.GM, is_announced=True
)


def require_fight(context: RulesContext) -> Fight:
    """Return the fight in progress, or raise `UserError` if there is none."""
    if not context.fight:
        raise UserError("There is no fight yet: “start” begins one.")
    return context.fight


def validate_any_combatant_up(context: RulesContext) -> None:
    if not any(context.is_up(combatant) and not combatant.marker for combatant in context.combatants):
        raise UserError("Nobody is up to fight: add or heal someone first.")


def list_acting_combatants(context: RulesContext) -> list[Combatant]:
    """Return the combatants that share the current turn, are up and are not pending removal."""
    if not context.fight:
        return []
    active = context.get_combatant(context.fight.active_id)
    if not active.squad:
        return [active] if context.is_up(active) and active.id not in context.pending_removal_ids else []
    return [
        combatant
        for combatant in context.list_turn_members(active.id)
        if context.is_up(combatant) and combatant.id not in context.pending_removal_ids
    ]


def start_fight(context: RulesContext) -> None:
    """Roll initiative, attach each per-turn timer to its owner's turn, and start the first turn."""
    initiative.roll_and_set_turn_order(context)
    context.fight = Fight(1, context.combatants[0].id)
    context.round_start_clock = context.clock
    context.emit_event(FIGHT_STARTED_EVENT)
    _broadcast_hook(context, FightStartedHook())
    for combatant in context.combatants:
        for timer in combatant.timers:
            if timer.repeats_each_turn:
                turn_timer = replace(timer, due=context.clock, turn_owner_id=combatant.id)
                context.replace_combatant(context.get_combatant(combatant.id).with_timer(turn_timer))
    _start_first_turn(context, Scheduler(context))


def reroll_initiative(context: RulesContext) -> None:
    """Roll a new turn order, and restart the current round from its first turn."""
    fight = require_fight(context)
    initiative.roll_and_set_turn_order(context)
    context.fight = Fight(fight.round, context.combatants[0].id)
    _start_first_turn(context, Scheduler(context))


def end_fight(context: RulesContext) -> None:
    """End the fight, and convert the timers that are attached to a turn into clock timers."""
    require_fight(context)
    context.emit_event(FIGHT_ENDED_EVENT)
    context.fight = None
    refill_actions(context, context.combatants)

    def detach_timer(timer: Timer) -> Timer:
        due = context.clock + context.round_seconds if timer.due_outside_fight is None else timer.due_outside_fight
        at_end = timer.at_turn_end and timer.repeats_each_turn
        return replace(
            timer, due=max(due, context.clock), turn_owner_id=None, at_turn_end=at_end, due_outside_fight=None
        )

    turn_order.update_turn_timers(context, detach_timer)
    _broadcast_hook(context, FightEndedHook())
    fire_overdue_timers(context)


def _broadcast_hook(context: RulesContext, hook: Hook) -> None:
    """Dispatch `hook` for each living combatant that is not a marker, and commit the result."""
    combatant_ids = [combatant.id for combatant in context.combatants if not combatant.marker]
    for combatant in map(context.get_combatant, combatant_ids):
        if not combatant.dead:
            context.commit_combatant(context.dispatch_hook(hook, combatant))


def advance_turn(
    context: RulesContext,
    excluded_ids: Collection[int] = (),
    scheduler: Scheduler | None = None,
    stop_at_id: int | None = None,
) -> list[Combatant]:
    """Advance, by at most one full cycle, to the next turn of a combatant that is up and not in `excluded_ids`.

    Return the combatants that act on that turn. One `scheduler` can be reused for many turns. A replay after a
    correction passes `stop_at_id` to skip ahead to that combatant's turn, provided that it can still take the turn.
    """
    scheduler = scheduler or Scheduler(context)
    remaining_count = len(context.combatants)
    while True:
        active_id = _advance_one_turn(context, scheduler)
        if stop_at_id and (
            not context.find_combatant(stop_at_id)
            or context.get_turn_index(stop_at_id) == context.get_turn_index(active_id)
        ):
            stop_at_id = None
        acting_combatants = list_acting_combatants(context)
        is_excluded = excluded_ids and all(combatant.id in excluded_ids for combatant in acting_combatants)
        if acting_combatants and not is_excluded:
            should_skip = stop_at_id and any(map(context.is_up, context.list_turn_members(stop_at_id)))
            if not should_skip:
                break
            context.emit_event(TURN_LOST_EVENT, acting_combatants[0])
        remaining_count -= context.count_turn_members(active_id)
        if remaining_count <= 0:
            break
    _activate_and_announce_turn(context, acting_combatants)
    return acting_combatants


def advance_round(context: RulesContext) -> None:
    """Advance to the first turn of the next round or, outside a fight, wait for the length of one round."""
    if not context.fight:
        run_wait(context, context.round_seconds)
        return
    scheduler = Scheduler(context)
    refill_actions(context, context.combatants[_get_next_turn_index(context) :])
    _end_round(context, scheduler)
    _start_first_turn(context, scheduler)


def advance_clock(context: RulesContext, seconds: int, *, stops_on_party_down: bool = False) -> None:
    """Advance the clock by `seconds`, firing the timers and alarms that become due.

    With `stops_on_party_down`, stop at the end of the second in which a party member goes down or, in a fight, when
    the turn order next returns to the current turn.
    """
    if not seconds:
        return
    start_clock = context.clock
    context.first_party_down_instant = None
    planned_end_clock = get_instant_clock(compute_instant_after(context, seconds))

    def compute_end_instant() -> Instant:
        _clock, position, at_end = compute_instant_after(context, 0)
        down_instant = context.first_party_down_instant
        if not stops_on_party_down or not down_instant:
            return planned_end_clock, position, at_end
        stop_clock = get_instant_clock(down_instant)
        if context.fight:
            stop_clock = start_clock + context.ceil_seconds_to_rounds(stop_clock - start_clock)
        if (stop_clock, position, at_end) < down_instant:
            stop_clock += context.round_seconds
        return min(planned_end_clock, stop_clock), position, at_end

    scheduler = Scheduler(context)
    if context.fight and context.ruleset.config.initiative_each_round:
        while context.clock < get_instant_clock(compute_end_instant()):
            context.budget.consume_timer_event()
            _end_round(context, scheduler)
    scheduler.fire_timers_until(compute_end_instant)
    if context.fight:
        context.fight = replace(context.fight, round=context.current_round, interrupted_ids=())
        refill_actions(context, context.combatants)
        context.round_start_clock = context.clock


def run_wait(context: RulesContext, seconds: int, *, stops_on_party_down: bool = False) -> None:
    """Advance the clock by `seconds`, and emit the elapsed time and any interruption."""
    start_clock = context.clock
    advance_clock(context, seconds, stops_on_party_down=stops_on_party_down)
    context.emit_event(TIME_PASSED_EVENT, seconds=context.clock - start_clock)
    report_if_interrupted(context, start_clock + seconds)


def report_if_interrupted(context: RulesContext, planned_end_clock: int) -> bool:
    """Emit the remaining time and return True if the clock stopped before `planned_end_clock`."""
    if context.clock >= planned_end_clock:
        return False
    context.emit_event(WAIT_INTERRUPTED_EVENT, seconds=planned_end_clock - context.clock)
    return True


def is_timer_inactive(context: RulesContext, combatant: Combatant, timer: Timer) -> bool:
    """Return whether `timer` belongs to a trigger that currently has no effect on `combatant`."""
    handler = context.ruleset.timer_handlers[timer.kind]
    return isinstance(handler, TriggerAnalysisRole) and handler.is_timer_inactive(context, combatant, timer)


def compute_seconds_to_next_timer(context: RulesContext) -> int:
    """Return the shortest wait during which a timer or an alarm fires, or raise `EmptySelectionError`."""
    due_instants = [get_alarm_instant(alarm) for alarm in context.alarms]
    for combatant in context.combatants:
        for timer in combatant.timers:
            if not is_timer_inactive(context, combatant, timer):
                due_instants.append(context.get_due_instant(timer))
    if not due_instants:
        raise EmptySelectionError("No timer or alarm is pending: use “wait” with a duration.")
    next_instant = min(due_instants)
    seconds = max(1, get_instant_clock(next_instant) - context.clock)
    if next_instant > compute_instant_after(context, seconds):
        seconds += context.round_seconds
    return seconds


def activate_first_acting_squad_member(context: RulesContext) -> None:
    """If a squad has the turn, make its first acting member the active combatant."""
    if context.fight and context.get_combatant(context.fight.active_id).squad:
        _activate_first_combatant(context, list_acting_combatants(context))


def _activate_first_combatant(context: RulesContext, acting_combatants: Sequence[Combatant]) -> None:
    if context.fight and acting_combatants and acting_combatants[0].id != context.fight.active_id:
        context.fight = replace(context.fight, active_id=acting_combatants[0].id)


def _activate_and_announce_turn(context: RulesContext, acting_combatants: Sequence[Combatant]) -> None:
    _activate_first_combatant(context, acting_combatants)
    context.emit_event(TURN_STARTED_EVENT, acting_combatants[0] if acting_combatants else context.active_combatant)


def _start_first_turn(context: RulesContext, scheduler: Scheduler) -> None:
    """Start the turn of the first combatant that is up, or of the first combatant if none is."""
    first_id = context.combatants[0].id
    _fire_timers_until_turn(context, scheduler, first_id)
    _set_active_combatant(context, first_id)
    if any(map(context.is_up, context.combatants)):
        while not list_acting_combatants(context) and _get_next_turn_index(context) < len(context.combatants):
            _advance_one_turn(context, scheduler)
    _activate_and_announce_turn(context, list_acting_combatants(context))


def _get_next_turn_index(context: RulesContext) -> int:
    """Return the index of the next turn, which is the number of combatants at the end of a round."""
    fight = require_fight(context)
    turn_index = context.get_turn_index(fight.active_id)
    # A combatant whose initiative changed without changing its index does not get a second turn.
    if fight.vacated_position and fight.vacated_position.index != turn_index:
        return fight.vacated_position.index
    return turn_index + context.count_turn_members(fight.active_id)


def _advance_one_turn(context: RulesContext, scheduler: Scheduler) -> int:
    """Fire the timers due at the end of this turn and the start of the next, and return the new active id."""
    next_index = _get_next_turn_index(context)
    has_due_timer = scheduler.poll_due_timers((context.clock, next_index, False))
    if has_due_timer:
        scheduler.fire_timers_until(lambda: (context.clock, context.active_position, True))
        next_index = _get_next_turn_index(context)
    is_round_over = next_index >= len(context.combatants)
    if is_round_over:
        _end_round(context, scheduler)
        next_index = 0
    next_id = context.combatants[next_index].id
    if has_due_timer or is_round_over:
        _fire_timers_until_turn(context, scheduler, next_id)
    _set_active_combatant(context, next_id)
    return next_id


def _end_round(context: RulesContext, scheduler: Scheduler) -> None:
    round_end: Instant = (context.clock + context.round_seconds, BETWEEN_ROUNDS_INDEX, True)
    scheduler.fire_timers_until(lambda: round_end)
    context.emit_event(ROUND_STARTED_EVENT, number=context.current_round)
    if context.ruleset.config.initiative_each_round:
        initiative.roll_and_set_turn_order(context)
        context.fight = replace(require_fight(context), vacated_position=None)


def _fire_timers_until_turn(context: RulesContext, scheduler: Scheduler, combatant_id: int) -> None:
    scheduler.fire_timers_until(lambda: (context.clock, context.get_turn_index(combatant_id), False))


def _set_active_combatant(context: RulesContext, combatant_id: int) -> None:
    fight = require_fight(context)
    round_number = context.current_round
    interrupted_ids: tuple[int, ...] = ()
    if fight.interrupted_ids and round_number == fight.round:
        interrupted_ids = _filter_ids_with_later_turn(context, fight.interrupted_ids, combatant_id)
    # A turn that a held turn interrupted continues with what it had left.
    is_new_turn = combatant_id not in fight.interrupted_ids or round_number != fight.round
    if is_new_turn and context.ruleset.config.turn.budget:
        refill_actions(context, context.list_turn_members(combatant_id))
    context.fight = Fight(round_number, combatant_id, interrupted_ids)
    context.round_start_clock = context.clock


def _filter_ids_with_later_turn(
    context: RulesContext, candidate_ids: Iterable[int], combatant_id: int
) -> tuple[int, ...]:
    """Return the `candidate_ids` whose turn comes after that of `combatant_id`."""
    turn_index = context.get_turn_index(combatant_id)
    return tuple(candidate_id for candidate_id in candidate_ids if context.get_turn_index(candidate_id) > turn_index)
