"""Descriptions of pending timers and alarms, with delays in rounds or in clock time."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter

from msgspec import Struct

from tracker.core.duration import SECONDS_PER_HOUR, SECONDS_PER_MINUTE
from tracker.core.i18n.messages import Message, Translatable, _, ngettext
from tracker.core.model.combatant import Combatant, Timer
from tracker.core.model.encounter import Alarm, Encounter
from tracker.core.model.events import Severity
from tracker.engine.combat.turns import is_timer_inactive
from tracker.engine.combat.zero_hp import DEATH_DEADLINE_TIMER
from tracker.engine.context import RulesContext
from tracker.engine.hooks import BeforeDeathHook
from tracker.engine.plugin_declaration import ThreatLevel
from tracker.engine.timer.draft import Instant
from tracker.engine.timer.scheduler import get_alarm_instant
from tracker.presentation.name_lists import summarize_names
from tracker.presentation.translator import describe_duration
from tracker.simulation.enumeration import SamplingDice

SEVERITY_BY_THREAT = {
    ThreatLevel.NONE: Severity.PLAIN,
    ThreatLevel.DAMAGE: Severity.WARNING,
    ThreatLevel.LETHAL: Severity.DANGER,
}
# Longer countdowns are shown in clock time, even during a fight.
_MAX_COUNTDOWN_ROUNDS = 25
# From this delay on, the seconds are omitted.
_OMIT_SECONDS_THRESHOLD = 10 * SECONDS_PER_MINUTE


class TimelineEntry(Struct, frozen=True):
    """An upcoming alarm, timer or group of identical timers."""

    delay: Translatable
    description: Message
    severity: Severity
    # None for an alarm.
    combatant_id: int | None


def _find_countdown_round_count(context: RulesContext, seconds: int) -> int | None:
    """Return `seconds` rounded up to rounds, or None if the delay should be shown in clock time."""
    round_count = context.ceil_seconds_to_rounds(seconds) // context.round_seconds
    return round_count if context.fight and round_count <= _MAX_COUNTDOWN_ROUNDS else None


def describe_time_remaining(context: RulesContext, seconds: int) -> Message:
    """Describe a delay of `seconds` as a phrase that follows a verb, such as `in 3 rounds`."""
    round_count = _find_countdown_round_count(context, seconds)
    if round_count is None:
        max_units = 1 if _OMIT_SECONDS_THRESHOLD <= seconds < SECONDS_PER_HOUR else 2
        return _("in {time}", time=describe_duration(seconds, max_units=max_units))
    return _("this round") if round_count <= 1 else ngettext("in {n} round", "in {n} rounds", round_count)


def describe_due_time(context: RulesContext, timer: Timer, owner: Combatant) -> Message:
    """Describe when `timer`, which belongs to `owner`, is due: after a delay or on a combatant's turn."""
    if timer.turn_owner_id is None:
        return describe_time_remaining(context, timer.due - context.clock)
    turn_count = (timer.due - context.compute_next_turn_clock(timer.turn_owner_id)) // context.round_seconds + 1
    if turn_count > 1 and not timer.repeats_each_turn:
        return ngettext("in {n} round", "in {n} rounds", turn_count)
    if context.get_turn_index(timer.turn_owner_id) == context.get_turn_index(owner.id):
        return _("as their turn ends") if timer.at_turn_end else _("on their next turn")
    name = context.get_combatant(timer.turn_owner_id).name
    return _("after {name}’s turn", name=name) if timer.at_turn_end else _("on {name}’s turn", name=name)


def describe_countdowns(context: RulesContext, combatant: Combatant, key: str) -> Iterator[Message]:
    """Yield the countdown of each active timer of the effect at `key`, and of each that its condition has."""
    condition = combatant.get_effect_condition(key)
    for timer in combatant.timers:
        if timer.condition != condition or timer.effect_key not in ("", key):
            continue
        template = context.ruleset.get_timer_type(timer).countdown_message
        if not template:
            continue
        if _is_preventable_death_deadline(context, combatant, timer):
            yield _("a ribbon will save them")
        elif not is_timer_inactive(context, combatant, timer):
            yield template.with_values(when=describe_due_time(context, timer, combatant), amount=timer.amount)


def _is_preventable_death_deadline(context: RulesContext, combatant: Combatant, timer: Timer) -> bool:
    """Return whether `timer` is a death deadline that a hook handler, such as a ribbon's, turns into a recovery."""
    if timer.kind != DEATH_DEADLINE_TIMER.kind:
        return False
    # The handlers mutate their context, so they run on a copy.
    draft = RulesContext(context.ruleset, context.build_encounter(), SamplingDice(0))
    hook = BeforeDeathHook()
    draft.dispatch_hook(hook, combatant)
    return hook.is_prevented


def list_timeline_entries(context: RulesContext, max_count: int) -> list[TimelineEntry]:
    """Return at most `max_count` entries for the next timers and alarms, soonest first."""
    next_timers = islice(_iter_active_timers(context), max_count)
    timed_entries = []
    for _key, group in groupby(next_timers, lambda owned_timer: _get_timer_grouping_key(context, *owned_timer)):
        owners, timers = zip(*group, strict=True)
        timed_entries.append((context.get_due_instant(timers[0]), _build_timer_entry(context, owners, timers[0])))
    for alarm in context.alarms[:max_count]:
        timed_entries.append((get_alarm_instant(alarm), _build_alarm_entry(context, alarm)))
    timed_entries.sort(key=itemgetter(0))
    return [entry for _instant, entry in timed_entries[:max_count]]


def has_timeline_changed(old_encounter: Encounter, new_encounter: Encounter) -> bool:
    """Return whether the combatants differ in order, names or timers, or in anything that a rule's timer reads."""
    if len(old_encounter.combatants) != len(new_encounter.combatants):
        return True
    return any(
        (old.id, old.name, old.squad, old.timers) != (new.id, new.name, new.squad, new.timers)
        or not all(timer.effect_key for timer in new.timers)
        for old, new in old_encounter.list_changed_combatant_pairs(new_encounter)
    )


def _iter_active_timers(context: RulesContext) -> Iterator[tuple[Combatant, Timer]]:
    """Yield each active timer after its owner, in firing order."""
    records = [(timer.due, owner, timer) for owner in context.combatants if owner.timers for timer in owner.timers]
    records.sort(key=itemgetter(0))
    # A large encounter has hundreds of timers, so the exact order is computed lazily, one second at a time.
    for _due, group in groupby(records, itemgetter(0)):
        for _due, owner, timer in sorted(group, key=lambda record: _get_firing_order_key(context, *record[1:])):
            if not is_timer_inactive(context, owner, timer):
                yield owner, timer


def _get_firing_order_key(context: RulesContext, owner: Combatant, timer: Timer) -> tuple[Instant, int, float]:
    return context.get_due_instant(timer), context.get_combatant_index(owner.id), context.get_timer_phase(timer)


def _get_timer_grouping_key(context: RulesContext, owner: Combatant, timer: Timer) -> object:
    """Return a key that merges equal timers into one entry, unless their message accepts only one name."""
    return (owner.id, timer) if context.ruleset.get_timer_type(timer).has_singular_subject else timer


def _describe_timeline_delay(context: RulesContext, due: int, *, is_turn_based: bool) -> Translatable:
    seconds = due - context.clock
    round_count = _find_countdown_round_count(context, seconds)
    if round_count is None:
        if seconds >= SECONDS_PER_HOUR:
            return describe_duration(seconds, max_units=1)
        return f"{seconds // SECONDS_PER_MINUTE}:{seconds % SECONDS_PER_MINUTE:02}"
    # A clock-based timer that is due in one round fires at the end of the current round.
    is_this_round = round_count <= (0 if is_turn_based else 1)
    return _("this round") if is_this_round else ngettext("{n} round", "{n} rounds", round_count)


def _build_alarm_entry(context: RulesContext, alarm: Alarm) -> TimelineEntry:
    delay = _describe_timeline_delay(context, alarm.due, is_turn_based=False)
    return TimelineEntry(delay, _("Alarm: {alarm}", alarm=alarm.name), Severity.CAUTION, combatant_id=None)


def _build_timer_entry(context: RulesContext, owners: Sequence[Combatant], timer: Timer) -> TimelineEntry:
    timer_type = context.ruleset.get_timer_type(timer)
    first_owner = owners[0]
    if _is_preventable_death_deadline(context, first_owner, timer):
        description = _("{combatant} is saved from death", combatant=first_owner.name)
    else:
        names = summarize_names([owner.name for owner in owners])
        description = timer_type.timeline_message.with_values(
            combatant=names, condition=timer.condition, amount=timer.amount, name=timer.name
        )
    delay = _describe_timeline_delay(context, timer.due, is_turn_based=timer.turn_owner_id is not None)
    return TimelineEntry(delay, description, SEVERITY_BY_THREAT[timer_type.threat_level], first_owner.id)
