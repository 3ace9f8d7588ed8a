"""Long rests: the clock advances for all combatants, then those that rested recover."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from tracker.core.dice.formula import Formula
from tracker.core.dice.rolls import RollPurpose
from tracker.core.duration import SECONDS_PER_DAY, SECONDS_PER_HOUR, validate_duration_limit
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant, PluginStateKey
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat import conditions, health, turns
from tracker.engine.combat.persistent_effects import expire_persistent_effects
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import LongRestHook
from tracker.engine.plugin import Plugin
from tracker.engine.ruleset import Ruleset

LONG_REST_EVENT = register_event_type("rested", "Rest: {seconds:span}", Severity.PLAIN, Audience.EVERYONE)
MINIMUM_TERM_EVENT = register_event_type("term_at_least", "at least {amount}")
CARE_TERM_EVENT = register_event_type("term_care", "care ×{factor} = {total}")
LONG_REST_DELAYED_EVENT = register_event_type(
    "day_passes", "There is one night a day, so {seconds:span} pass first", Severity.PLAIN, Audience.EVERYONE
)
LONG_REST_NO_EFFECT_EVENT = register_event_type(
    "night_in_vain", "{combatant} began the night at 0 HP, and gains nothing from it", Severity.CAUTION
)

# The clock at the end of a combatant's last long rest, plus one so that 0 means "never".
# It is set only if the ruleset has `hours_apart`.
LONG_REST_END_STATE_KEY = PluginStateKey("woke_at")


class LongRestPlan(Struct, frozen=True):
    """The participants and the length of a long rest."""

    combatants: Sequence[Combatant]
    # Takes a combatant id, and returns the hook that describes that combatant's rest.
    create_hook: Callable[[int], LongRestHook]
    # The number of whole days that each end with a long rest, or None for a single long rest.
    day_count: int | None = None
    stops_on_party_down: bool = False
    # Nonzero when an interrupted rest is resumed.
    remaining_seconds: int = 0


class LongRestPlugin(Plugin, frozen=True):
    """Restores HP and drained maximum HP at the end of each long rest."""

    key = "night_rest"
    is_always_enabled = True

    @on(LongRestHook)
    def restore_hp(self, context: RulesContext, combatant: Combatant, hook: LongRestHook) -> Combatant:
        config = context.ruleset.config.long_rest
        combatant = expire_persistent_effects(context, combatant)
        care_multiplier = config.care_factor if hook.has_care else 1
        return apply_rest_healing(context, combatant, config.heal, config.at_least, care_multiplier)


def validate_no_fight(context: RulesContext) -> None:
    if context.fight:
        raise UserError("Cannot rest during a fight: use “end” first.")


def apply_rest_healing(
    context: RulesContext, combatant: Combatant, formula: Formula, min_healing: int, care_multiplier: int = 1
) -> Combatant:
    """Return `combatant` healed by a roll of `formula`, raised to `min_healing` and multiplied by `care_multiplier`."""
    if combatant.hp == combatant.max_hp or (formula.text == "0" and not min_healing):
        return combatant
    purpose = RollPurpose("HP regained by resting", _("HP regained by resting"))
    amount = context.roll_total_for_combatant(combatant, formula, purpose)
    if amount < min_healing:
        context.add_breakdown_term(MINIMUM_TERM_EVENT, amount=min_healing)
        amount = min_healing
    if care_multiplier > 1:
        context.add_breakdown_term(CARE_TERM_EVENT, factor=care_multiplier, total=amount * care_multiplier)
    return health.apply_healing(context, combatant, amount * care_multiplier)


def describe_rest_healing(formula: Formula, min_healing: int) -> Message:
    if min_healing:
        return _("It restores {heal} HP, at least {minimum}.", heal=formula, minimum=min_healing)
    return _("It restores no HP.") if formula.text == "0" else _("It restores {heal} HP.", heal=formula)


def compute_rest_seconds(ruleset: Ruleset, day_count: int | None) -> int:
    """Return the length of `day_count` whole days, or of a single long rest if `day_count` is None."""
    if day_count is None:
        seconds = ruleset.config.long_rest.length.to_seconds(ruleset.round_seconds)
    else:
        seconds = day_count * SECONDS_PER_DAY
    validate_duration_limit(seconds)
    return seconds


def compute_rest_delay_seconds(context: RulesContext, combatants: Iterable[Combatant], day_count: int | None) -> int:
    """Return the delay before a rest can start, given the ruleset's `hours_apart` and the last rest of `combatants`."""
    interval_seconds = context.ruleset.config.long_rest.hours_apart * SECONDS_PER_HOUR
    if not interval_seconds:
        return 0
    # In a whole day of rest, the long rest comes last.
    daytime_seconds = 0 if day_count is None else SECONDS_PER_DAY - compute_rest_seconds(context.ruleset, None)
    delay_seconds = 0
    for combatant in combatants:
        last_end_clock = LONG_REST_END_STATE_KEY.get_value(combatant) - 1
        if 0 <= last_end_clock <= context.clock:
            delay_seconds = max(delay_seconds, last_end_clock + interval_seconds - context.clock - daytime_seconds)
    return delay_seconds


def run_long_rest(context: RulesContext, plan: LongRestPlan) -> None:
    """Advance the clock through `plan`, and apply the benefits of a long rest at the end of each day."""
    validate_no_fight(context)
    total_seconds = compute_rest_seconds(context.ruleset, plan.day_count)
    period_seconds = total_seconds // (plan.day_count or 1)
    end_clock = _emit_rest_start_events(context, plan, total_seconds)
    resting_ids = [combatant.id for combatant in plan.combatants]
    recovering_ids = resting_ids
    while context.clock < end_clock:
        activity_count = context.journal.event_and_roll_count
        later_period_count = min(total_seconds - 1, end_clock - context.clock - 1) // period_seconds
        morning_clock = end_clock - later_period_count * period_seconds
        zero_hp_ids = _advance_to_long_rest_end(
            context, recovering_ids, morning_clock, stops_on_party_down=plan.stops_on_party_down
        )
        if zero_hp_ids is None:
            turns.report_if_interrupted(context, end_clock)
            return
        # A combatant that a rest left unchanged is skipped until another event occurs.
        if context.journal.event_and_roll_count != activity_count:
            recovering_ids = resting_ids
        recovering_ids = _apply_rest_benefits(context, plan, recovering_ids, zero_hp_ids)
        _end_morning_conditions(context)
        should_stop = plan.stops_on_party_down and context.first_party_down_instant is not None
        if should_stop and turns.report_if_interrupted(context, end_clock):
            break
        if not recovering_ids and not context.alarms and not any(combatant.timers for combatant in context.combatants):
            turns.advance_clock(context, end_clock - context.clock)
    if context.ruleset.config.long_rest.hours_apart:
        for combatant in map(context.get_combatant, resting_ids):
            context.replace_combatant(LONG_REST_END_STATE_KEY.with_value(combatant, context.clock + 1))


def _emit_rest_start_events(context: RulesContext, plan: LongRestPlan, total_seconds: int) -> int:
    """Emit the events that start or resume `plan`, and return the clock at which it ends."""
    if plan.remaining_seconds:
        context.emit_event(LONG_REST_EVENT, seconds=plan.remaining_seconds)
        return context.clock + plan.remaining_seconds
    delay_seconds = compute_rest_delay_seconds(context, plan.combatants, plan.day_count)
    if delay_seconds:
        context.emit_event(LONG_REST_DELAYED_EVENT, seconds=delay_seconds)
    context.emit_event(LONG_REST_EVENT, seconds=total_seconds)
    return context.clock + delay_seconds + total_seconds


def _advance_to_long_rest_end(
    context: RulesContext, combatant_ids: Sequence[int], rest_end_clock: int, *, stops_on_party_down: bool
) -> set[int] | None:
    """Advance the clock to the start of the long rest, then to `rest_end_clock`. Return None if interrupted.

    Otherwise return the `combatant_ids` that started the long rest at 0 HP, if the ruleset has `needs_hp`.
    """
    rest_start_clock = max(context.clock, rest_end_clock - compute_rest_seconds(context.ruleset, None))
    zero_hp_ids: set[int] = set()
    for target_clock in (rest_start_clock, rest_end_clock):
        if context.ruleset.config.long_rest.needs_hp:
            zero_hp_ids = {combatant.id for combatant in map(context.get_combatant, combatant_ids) if combatant.hp <= 0}
        context.first_party_down_instant = None
        turns.advance_clock(context, target_clock - context.clock, stops_on_party_down=stops_on_party_down)
        if stops_on_party_down and context.first_party_down_instant and context.clock < rest_end_clock:
            return None
    return zero_hp_ids


def _apply_rest_benefits(
    context: RulesContext, plan: LongRestPlan, combatant_ids: Sequence[int], zero_hp_ids: set[int]
) -> list[int]:
    """Apply one long rest to `combatant_ids`, except `zero_hp_ids`, and return the ids that another could change."""
    recovering_ids = []
    for combatant in map(context.get_combatant, combatant_ids):
        hook = plan.create_hook(combatant.id)
        if combatant.dead:
            continue
        if combatant.id in zero_hp_ids:
            context.emit_event(LONG_REST_NO_EFFECT_EVENT, combatant)
            if combatant.hp > 0:
                recovering_ids.append(combatant.id)
            continue
        activity_count = context.journal.event_and_roll_count
        context.commit_combatant(context.dispatch_hook(hook, combatant))
        if context.journal.event_and_roll_count != activity_count:
            context.budget.consume_timer_event()
            recovering_ids.append(combatant.id)
    return recovering_ids


def _end_morning_conditions(context: RulesContext) -> None:
    """End the conditions with `ends = "morning"` on every combatant that can act, whether or not it rested."""
    ruleset = context.ruleset
    combatant_ids = [combatant.id for combatant in context.combatants if combatant.effects]
    for combatant_id in combatant_ids:
        for name, definition in ruleset.list_condition_definitions(context.get_combatant(combatant_id)):
            combatant = context.get_combatant(combatant_id)
            if definition.ends == "morning" and health.can_act(ruleset, combatant) and combatant.has_condition(name):
                context.commit_combatant(conditions.end_condition(context, combatant, name))
