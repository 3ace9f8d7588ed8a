"""The automatic behavior of counters: absorbing damage and refilling."""

from collections.abc import Iterator
from functools import lru_cache

from tracker.core.i18n.messages import Message, Translatable, _, join_with_spaces
from tracker.core.model.combatant import Combatant, Timer
from tracker.core.model.events import register_event_type
from tracker.engine.combat import counters
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import (
    BeforeHpLossHook,
    CombatantCommittedHook,
    FightEndedHook,
    FightStartedHook,
    Hook,
    LongRestHook,
    ShortRestHook,
)
from tracker.engine.plugin import Plugin, StatusLine
from tracker.engine.plugin_declaration import TimerType
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import CounterDefinition
from tracker.engine.sheet.model import Sheet, cache_per_sheet

COUNTER_ABSORBED_EVENT = register_event_type(
    "absorbed",
    "{combatant}: {counter:counter} takes {amount} of it, {left} left",
    public_message=_("{combatant} is hit"),
)
COUNTER_REFILL_TIMER = TimerType("refill", 81, _("{combatant}: counters refill"))

# A counter whose capacity is at most this is drawn as dots.
_MAX_DOT_COUNT = 6


class CountersPlugin(Plugin, frozen=True):
    """Absorbs damage with counters, refills them and displays them."""

    key = "counting"
    is_always_enabled = True
    timer_types = (COUNTER_REFILL_TIMER,)

    @on(BeforeHpLossHook)
    def absorb_damage_with_counters(
        self, context: RulesContext, combatant: Combatant, hook: BeforeHpLossHook
    ) -> Combatant:
        for name in _list_absorbing_counters(context.ruleset):
            value = context.ruleset.get_counter_value(combatant, name)
            absorbed_amount = min(hook.damage.amount, value)
            if not absorbed_amount:
                continue
            new_value = value - absorbed_amount
            combatant = counters.set_counter_without_event(context, combatant, name, new_value)
            hook.damage = hook.damage.with_reduction(absorbed_amount)
            with context.journal.enter_secret_scope(combatant.count_secret_points(name) > 0):
                counters.emit_counter_event(
                    context, COUNTER_ABSORBED_EVENT, combatant, name, amount=absorbed_amount, left=new_value
                )
        return combatant

    @on(CombatantCommittedHook)
    def schedule_refill(self, context: RulesContext, combatant: Combatant, hook: CombatantCommittedHook) -> Combatant:
        """Start the refill timer of `combatant` only when a per-turn counter is below its capacity."""
        if (
            not combatant.dead
            and not combatant.marker
            and _compute_refill_values(context.ruleset, combatant, "turn")
            and not combatant.find_timer(COUNTER_REFILL_TIMER.kind)
        ):
            timer = context.create_each_turn_timer(COUNTER_REFILL_TIMER.kind, "", combatant, at_turn_end=False)
            combatant = combatant.with_timer(timer)
            context.replace_combatant(combatant)
        return combatant

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        return _refill_counters(context, combatant, "turn")

    @on(FightStartedHook, FightEndedHook)
    def refill_fight_counters(self, context: RulesContext, combatant: Combatant, hook: Hook) -> Combatant:
        return _refill_counters(context, combatant, "fight")

    @on(ShortRestHook)
    def refill_short_rest_counters(self, context: RulesContext, combatant: Combatant, hook: ShortRestHook) -> Combatant:
        return _refill_counters(context, combatant, "nap")

    @on(LongRestHook)
    def refill_long_rest_counters(self, context: RulesContext, combatant: Combatant, hook: LongRestHook) -> Combatant:
        combatant = _refill_counters(context, combatant, "nap")
        return _refill_counters(context, combatant, "night")

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        definitions = ruleset.config.counters
        values = {name: 0 for name, definition in definitions.items() if combatant.has_condition(definition.shown_with)}
        values |= counters.get_counter_values(ruleset, combatant)
        for name, value in values.items():
            definition = definitions.get(name, CounterDefinition())
            capacity = _find_counter_capacity(ruleset, combatant, name)
            has_own_maximum = name in combatant.counter_maximums or name in ruleset.resolve_sheet(combatant).resources
            is_pinned = combatant.has_condition(definition.shown_with)
            is_shown_when_empty = has_own_maximum or (capacity and definition.refills_to_peak) or definition.starts_full
            if not (value or is_shown_when_empty or is_pinned):
                continue
            is_routine = value == capacity and not has_own_maximum and not definition.refills_to_peak
            if is_routine and combatant.side == "foe":
                continue
            value_text = _format_counter_value(value, capacity)
            if name in combatant.counter_reserves:
                value_text += f" +{combatant.counter_reserves[name]}"
            text = join_with_spaces(counters.get_counter_label(ruleset, name), value_text)
            yield StatusLine(text, secret=definition.secret, is_routine=is_routine, precedes_hp=is_pinned)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        for name, definition in ruleset.config.counters.items():
            parts = list(_describe_counter(definition)) or [_("only counted")]
            yield _("{name}: {parts:parts}", name=counters.get_counter_label(ruleset, name), parts=parts)


def _format_counter_value(value: int, capacity: int | None) -> str:
    if capacity is None:
        return str(value)
    if capacity and capacity <= _MAX_DOT_COUNT:
        return "●" * value + "○" * (capacity - value)
    return f"{value}/{capacity}"


def _describe_counter(definition: CounterDefinition) -> Iterator[Translatable]:
    if definition.max:
        yield _("up to {maximum}", maximum=definition.max)
    if definition.starts_full:
        yield _("starts full")
    if definition.refill:
        yield counters.REFILL_DESCRIPTIONS[definition.refill]
    if definition.absorbs:
        yield _("damage comes off it first")
    if not definition.stacks:
        yield _("giving keeps the higher")
    for threshold, condition_names in definition.levels.items():
        labels = [_("{condition:condition}", condition=name) for name in condition_names]
        yield _("from {count}: {list}", count=threshold, list=labels)
    if definition.full:
        yield _("when full: {commands}", commands=definition.full)


@lru_cache(maxsize=8)
def _list_absorbing_counters(ruleset: Ruleset) -> list[str]:
    return [name for name, definition in ruleset.config.counters.items() if definition.absorbs]


@cache_per_sheet
def _group_counters_by_refill_period(sheet: Sheet) -> dict[str, list[str]]:
    """Return the names of the counters that the ruleset or `sheet` refills, by period."""
    periods = {name: definition.refill for name, definition in sheet.config.counters.items()}
    periods |= {name: resource.refill_period for name, resource in sheet.resources.items() if resource.refill_period}
    names_by_period: dict[str, list[str]] = {}
    for name, period in periods.items():
        names_by_period.setdefault(period, []).append(name)
    return names_by_period


def _compute_refill_values(ruleset: Ruleset, combatant: Combatant, period: str) -> dict[str, int]:
    """Return the capacity, by name, of each counter of `combatant` that refills every `period` and is not full."""
    names = _group_counters_by_refill_period(ruleset.resolve_sheet(combatant)).get(period, [])
    if typed_periods := combatant.counter_refill_periods:
        names = [name for name in (*names, *typed_periods) if typed_periods.get(name, period) == period]
    refill_values = {}
    for name in names:
        capacity = _find_counter_capacity(ruleset, combatant, name)
        if capacity and ruleset.get_counter_value(combatant, name) < capacity:
            refill_values[name] = capacity
    return refill_values


def _find_counter_capacity(ruleset: Ruleset, combatant: Combatant, name: str) -> int | None:
    """Return the maximum of the counter `name`, or else its recorded peak value, or else None."""
    maximum = ruleset.get_counter_maximum(combatant, name)
    if maximum is None:
        return combatant.plugin_state.get(f"{counters.PEAK_VALUE_KEY_PREFIX}.{name}")
    return maximum


def _refill_counters(context: RulesContext, combatant: Combatant, period: str) -> Combatant:
    for name, capacity in _compute_refill_values(context.ruleset, combatant, period).items():
        combatant = counters.set_counter_and_emit_event(
            context, combatant, name, capacity, counters.COUNTER_SPENT_EVENT
        )
    return combatant
