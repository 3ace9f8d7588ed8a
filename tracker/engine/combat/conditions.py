"""Applying and ending conditions, with their durations, periodic damage or healing, and ending saves."""

from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from tracker.core import limits
from tracker.core.dice.formula import Formula
from tracker.core.dice.rolls import RollPurpose
from tracker.core.duration import SECONDS_PER_MINUTE, Duration
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant, Effect, PendingEffect, Timer
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.core.model.frozen_mapping import freeze_mapping
from tracker.engine.combat import counters, health
from tracker.engine.combat.active_modifiers import is_immune
from tracker.engine.combat.condition_timers import (
    EARLY_ENDING_SAVE_TIMER,
    ENDING_SAVE_TIMER,
    EXPIRY_TIMER,
    PERIODIC_DAMAGE_TIMER,
    PERIODIC_EXPIRY_TIMER,
    PERIODIC_HEALING_TIMER,
    without_effect_timers,
)
from tracker.engine.context import RulesContext
from tracker.engine.hooks import ConditionAppliedHook
from tracker.engine.plugin_declaration import TimerType
from tracker.engine.roles import is_wounded
from tracker.engine.ruleset import Ruleset
from tracker.engine.sheet.active_conditions import get_ending_event_name

CONDITION_GAINED_EVENT = register_event_type(
    "condition_gained", "{combatant} {state:gained}", audience=Audience.EVERYONE
)
CONDITION_REPLACED_EVENT = register_event_type("condition_replaced", "{combatant} {state:kept}")
CONDITION_ENDED_EVENT = register_event_type("condition_ended", "{combatant} {state:ended}", audience=Audience.EVERYONE)
EFFECT_ENDED_EVENT = register_event_type(
    "effect_ended",
    "{combatant}: one effect of “{condition:condition}” ends, and another remains",
    Severity.QUIET,
    Audience.GM,
)
DOWN_DURATION_EVENT = register_event_type(
    "out_for", "{combatant} is out for {seconds:span}", Severity.PLAIN, Audience.GM
)
CONDITION_DURATION_EVENT = register_event_type(
    "stays_for", "{combatant} {state:gained}, for {seconds:span}", Severity.PLAIN, Audience.GM
)
REGAINED_CONSCIOUSNESS_EVENT = register_event_type("stirred", "{combatant} comes to", Severity.GOOD)
CONDITION_IMMUNITY_EVENT = register_event_type(
    "immune_to_condition", "{combatant} is immune to “{condition:condition}”", Severity.QUIET, Audience.GM
)
# Only the GM sees the duration of an effect.
DURATION_SECONDS_TERM_EVENT = register_event_type("term_lasts", "for {seconds:span}", audience=Audience.GM)
DURATION_ROUNDS_TERM_EVENT = register_event_type("term_lasts_rounds", "for {rounds:rounds}", audience=Audience.GM)
UNTIL_TURN_START_TERM_EVENT = register_event_type("term_until", "until {name}’s turn begins", audience=Audience.GM)
UNTIL_TURN_END_TERM_EVENT = register_event_type("term_through", "until {name}’s turn ends", audience=Audience.GM)
PREVIOUS_DURATION_TERM_EVENT = register_event_type(
    "term_was_lasting", "the earlier one had {seconds:span} left", audience=Audience.GM
)
PREVIOUS_INDEFINITE_TERM_EVENT = register_event_type(
    "term_was_endless", "the earlier one had no end", audience=Audience.GM
)
PREVIOUS_DAMAGE_TERM_EVENT = register_event_type("term_was_dealing", "it dealt {amount}", audience=Audience.GM)
PREVIOUS_HEALING_TERM_EVENT = register_event_type("term_was_healing", "it healed {amount}", audience=Audience.GM)


def normalize_condition_name(ruleset: Ruleset, text: str) -> str:
    """Return the id of the condition that `text` names, or `text` itself if there is none."""
    return ruleset.alias_tables["condition"].find_id(text, ruleset.config.conditions) or text


@lru_cache(maxsize=256)
def resolve_condition_names(ruleset: Ruleset, text: str) -> tuple[str, ...]:
    """Return the comma-separated conditions in `text` if `ruleset` defines them all, or else `text` as one name."""
    names = tuple(dict.fromkeys(normalize_condition_name(ruleset, part.strip()) for part in text.split(",")))
    if all(name in ruleset.condition_names for name in names):
        return names
    return (normalize_condition_name(ruleset, text),)


def is_secret_effect(ruleset: Ruleset, pending_effect: PendingEffect) -> bool:
    """Return whether `pending_effect` is secret, by its own option or by the definition of its condition."""
    definition = ruleset.config.conditions.get(pending_effect.name)
    return pending_effect.effect.secret or bool(definition and definition.secret)


def report_if_immune(context: RulesContext, combatant: Combatant, condition: str) -> bool:
    """Emit an event if `combatant` is immune to `condition`, and return whether it is."""
    if not is_immune(context.ruleset, combatant, condition):
        return False
    context.emit_event(CONDITION_IMMUNITY_EVENT, combatant, condition=condition)
    return True


def reject_derived_condition(ruleset: Ruleset, condition: str) -> None:
    """Raise `UserError` if `condition` is derived from HP."""
    if condition in ruleset.derived_conditions:
        raise UserError(
            "“{condition:condition}” is derived from HP and cannot be given: use “fainted”.", condition=condition
        )


def validate_condition_limit(combatant: Combatant, condition: str) -> None:
    """Raise `UserError` if adding `condition` would exceed the limit for `combatant`, counting pending effects."""
    names = {*combatant.condition_names, *(effect.name for _timer, effect in list_onset_timers_and_effects(combatant))}
    if condition not in names and len(names) >= limits.MAX_CONDITIONS:
        raise UserError(
            "{combatant} already has {maximum} conditions: clear one first.",
            combatant=combatant.name,
            maximum=limits.MAX_CONDITIONS,
        )


def with_duration(effect: PendingEffect, duration: Duration) -> PendingEffect:
    return replace(effect, duration=duration.amount, in_rounds=duration.in_rounds)


def apply_condition(context: RulesContext, before: Combatant, pending_effect: PendingEffect) -> Combatant:
    """Return `before` with `pending_effect` applied as its latest effect."""
    ruleset = context.ruleset
    reject_derived_condition(ruleset, pending_effect.name)
    if report_if_immune(context, before, pending_effect.name):
        return before
    definition = ruleset.config.conditions.get(pending_effect.name)
    has_expiry = bool(pending_effect.duration) or pending_effect.until_combatant_id is not None
    if definition and definition.duration and not has_expiry:
        pending_effect = with_duration(pending_effect, context.roll_duration(definition.duration, before, minimum=1))
    name = pending_effect.name
    effect = pending_effect.effect
    if (definition and definition.secret) or (
        context.trigger_scope and context.trigger_scope.applies_secret_conditions
    ):
        effect = replace(effect, secret=True)
    validate_condition_limit(before, name)
    replaced_key = find_replaced_effect_key(ruleset, before, name, effect)
    key = replaced_key or before.allocate_effect_key(name)
    combatant = before.with_effect(key, name, effect)

    expiry_timer = _create_expiry_timer_and_add_term(context, pending_effect)
    periodic_timer = _create_periodic_timer(context, combatant, pending_effect)
    had_condition = before.has_condition(name) if effect.secret else before.has_public_condition(name)
    hook = ConditionAppliedHook(name, is_new=not had_condition)
    with context.journal.enter_secret_scope(effect.secret):
        if not periodic_timer:
            combatant = context.dispatch_hook(hook, combatant)
        if not hook.is_logged:
            if replaced_key:
                _add_previous_effect_terms(context, before, key)
            event_type = CONDITION_GAINED_EVENT if hook.is_new else CONDITION_REPLACED_EVENT
            context.emit_event(event_type, combatant, condition=name)
        if effect.granted_counters:
            combatant = _grant_counters(context, combatant, key, before.effects.get(key, Effect()))

    combatant = without_effect_timers(combatant, key)
    if replaced_key and expiry_timer and periodic_timer and _has_plugin_timer(ruleset, combatant, name):
        expiry_timer = replace(expiry_timer, kind=PERIODIC_EXPIRY_TIMER.kind)
    ending_save_timer = _create_ending_save_timer(context, combatant, pending_effect)
    for timer in filter(None, (periodic_timer, ending_save_timer, expiry_timer)):
        combatant = combatant.with_timer(replace(timer, effect_key=key))
    return combatant


def _grant_counters(context: RulesContext, combatant: Combatant, key: str, replaced_effect: Effect) -> Combatant:
    """Return `combatant` with the points that its effect at `key` grants, instead of those of `replaced_effect`."""
    ruleset = context.ruleset
    granted_amounts = {}
    for name, amount in combatant.effects[key].granted_counters.items():
        other_points = max(
            0, ruleset.get_counter_value(combatant, name) - replaced_effect.granted_counters.get(name, 0)
        )
        if not ruleset.config.counters[name].stacks:
            if amount <= other_points:
                continue
            other_points = 0
        combatant = counters.set_counter_and_emit_event(context, combatant, name, other_points + amount)
        granted_amounts[name] = ruleset.get_counter_value(combatant, name) - other_points
    effect = replace(combatant.effects[key], granted_counters=freeze_mapping(granted_amounts))
    return replace(combatant, effects=combatant.effects | {key: effect})


def find_replaced_effect_key(ruleset: Ruleset, combatant: Combatant, condition: str, effect: Effect) -> str | None:
    """Return the key of the effect of `combatant` that the new `effect` of `condition` replaces, or None.

    An ability replaces its own earlier effect. Only if both depend on their sources does each source keep its own.
    An effect that is typed, with no ability, replaces the typed one.
    """
    for key in combatant.list_effect_keys(condition):
        other = combatant.effects[key]
        if (other.ability, other.secret, other.is_membership) != (effect.ability, effect.secret, effect.is_membership):
            continue
        are_both_dependent = all(_depends_on_source(ruleset, condition, candidate) for candidate in (other, effect))
        if other.source_id == effect.source_id or not are_both_dependent:
            return key
    return None


def _depends_on_source(ruleset: Ruleset, condition: str, effect: Effect) -> bool:
    if effect.source_id is None or not effect.ability:
        return False
    return (
        effect.concentration
        or effect.is_membership
        or should_end_with_source(ruleset, effect.parent_condition or condition)
    )


def should_end_with_source(ruleset: Ruleset, condition: str) -> bool:
    """Return whether `condition`, or a condition that it includes, has `ends_with_source` set."""
    return any(definition.ends_with_source for _name, definition in ruleset.list_condition_with_includes(condition))


def _has_plugin_timer(ruleset: Ruleset, combatant: Combatant, condition: str) -> bool:
    """Return whether a plugin maintains `condition` on `combatant` with a timer of its own."""
    timer_kinds = {timer.kind for timer in combatant.timers if timer.condition == condition}
    return any(timer_type.kind in timer_kinds for plugin in ruleset.plugins for timer_type in plugin.timer_types)


def _create_expiry_timer_and_add_term(context: RulesContext, effect: PendingEffect) -> Timer | None:
    """Return the timer that ends `effect`, if it has a duration, and add that duration as a breakdown term."""
    if effect.until_combatant_id is not None:
        turn_owner = context.find_combatant(effect.until_combatant_id)
        if not turn_owner:
            return context.create_duration_timer(EXPIRY_TIMER.kind, effect.name, Duration(1, in_rounds=True))
        term_type = UNTIL_TURN_END_TERM_EVENT if effect.expires_at_turn_end else UNTIL_TURN_START_TERM_EVENT
        context.add_breakdown_term(term_type, name=turn_owner.name)
        return context.create_next_turn_timer(
            EXPIRY_TIMER.kind, effect.name, turn_owner.id, at_turn_end=effect.expires_at_turn_end
        )
    if not effect.duration:
        return None
    if effect.in_rounds:
        context.add_breakdown_term(DURATION_ROUNDS_TERM_EVENT, rounds=effect.duration)
    else:
        context.add_breakdown_term(DURATION_SECONDS_TERM_EVENT, seconds=effect.duration)
    duration = Duration(effect.duration, in_rounds=effect.in_rounds)
    return context.create_duration_timer(EXPIRY_TIMER.kind, effect.name, duration)


def _create_periodic_timer(context: RulesContext, combatant: Combatant, effect: PendingEffect) -> Timer | None:
    if not effect.periodic_amount:
        return None
    kind = PERIODIC_HEALING_TIMER.kind if effect.heals else PERIODIC_DAMAGE_TIMER.kind
    if effect.turn_boundary:
        timer = context.create_each_turn_timer(kind, effect.name, combatant, at_turn_end=effect.turn_boundary == "end")
    else:
        timer = Timer(
            kind, context.clock + effect.interval_seconds, effect.name, interval_seconds=effect.interval_seconds
        )
    return replace(timer, amount=effect.periodic_amount, damage_type=effect.damage_type, tags=effect.tags)


def _create_ending_save_timer(context: RulesContext, combatant: Combatant, effect: PendingEffect) -> Timer | None:
    """Return the timer of the save that ends `effect`, if any. Its `name` is the stat and its `amount` the DC."""
    if not effect.ending_save_stat:
        return None
    timer_type = EARLY_ENDING_SAVE_TIMER if effect.saves_before_damage else ENDING_SAVE_TIMER
    at_turn_end = not (effect.saves_before_damage and effect.turn_boundary == "start")
    timer = context.create_each_turn_timer(
        timer_type.kind, effect.name, combatant, at_turn_end=at_turn_end, name=effect.ending_save_stat
    )
    return replace(timer, amount="" if effect.ending_save_dc is None else str(effect.ending_save_dc), tags=effect.tags)


def _add_previous_effect_terms(context: RulesContext, combatant: Combatant, key: str) -> None:
    """Add breakdown terms for the remaining duration and periodic amount of the effect at `key`, which is replaced."""
    timers_by_kind = {timer.kind: timer for timer in combatant.timers if timer.effect_key == key}
    if expiry_timer := timers_by_kind.get(EXPIRY_TIMER.kind) or timers_by_kind.get(PERIODIC_EXPIRY_TIMER.kind):
        context.add_breakdown_term(PREVIOUS_DURATION_TERM_EVENT, seconds=expiry_timer.due - context.clock)
    elif context.journal.pending_terms:
        context.add_breakdown_term(PREVIOUS_INDEFINITE_TERM_EVENT)
    if damage_timer := timers_by_kind.get(PERIODIC_DAMAGE_TIMER.kind):
        context.add_breakdown_term(PREVIOUS_DAMAGE_TERM_EVENT, amount=damage_timer.amount)
    elif healing_timer := timers_by_kind.get(PERIODIC_HEALING_TIMER.kind):
        context.add_breakdown_term(PREVIOUS_HEALING_TERM_EVENT, amount=healing_timer.amount)


def list_onset_timers_and_effects(combatant: Combatant) -> list[tuple[Timer, PendingEffect]]:
    """Return the delayed effects of `combatant` that have not started, each with its onset timer."""
    return [(timer, timer.pending_effect) for timer in combatant.timers if timer.pending_effect]


def end_condition(context: RulesContext, combatant: Combatant, condition: str) -> Combatant:
    """Emit the end of `condition`, and return `combatant` without any effect that gives it."""
    context.emit_event(CONDITION_ENDED_EVENT, combatant, condition=condition)
    return health.reconcile_conditions_and_timers(
        context, health.end_conditions_and_report_recovery(context, combatant, condition)
    )


def end_effect(context: RulesContext, combatant: Combatant, key: str) -> Combatant:
    """Emit the end of the effect at `key`, and return `combatant` without it. Other effects may give its condition."""
    condition = combatant.get_effect_condition(key)
    if combatant.list_effect_keys(condition) == [key]:
        return end_condition(context, combatant, condition)
    is_secret = combatant.effects[key].secret
    remaining = combatant.without_effects([key])
    # The players see the end of the last public effect, even if a secret one remains.
    is_last_public = not is_secret and not remaining.has_public_condition(condition)
    with context.journal.enter_secret_scope(is_secret):
        context.emit_event(
            CONDITION_ENDED_EVENT if is_last_public else EFFECT_ENDED_EVENT, combatant, condition=condition
        )
    return health.reconcile_conditions_and_timers(context, remaining)


def end_and_commit_effects(context: RulesContext, combatant_id: int, keys: Iterable[str]) -> None:
    """End each effect at `keys` that the combatant still has. Each commit can end other effects."""
    for key in keys:
        combatant = context.get_combatant(combatant_id)
        if key in combatant.effects:
            context.commit_combatant(end_effect(context, combatant, key))


def end_effects_on_event(context: RulesContext, snapshot: Combatant, event: str) -> None:
    """End the effects that end on `event`, among those that the combatant had in `snapshot` and still has."""
    ruleset = context.ruleset
    if get_ending_event_name(event) not in ruleset.get_active_conditions(snapshot).names:
        return
    for key, effect in snapshot.effects.items():
        definitions = ruleset.list_condition_with_includes(effect.condition or key)
        is_ending = event in effect.ends_on or any(event in definition.ends_on for _name, definition in definitions)
        # An effect that was applied again is a new object. So is one whose granted points were spent.
        is_unchanged = effect.granted_counters or context.get_combatant(snapshot.id).effects.get(key) is effect
        if is_ending and is_unchanged:
            end_and_commit_effects(context, snapshot.id, [key])


def end_recovered_conditions(
    context: RulesContext, combatant: Combatant, *, is_after_long_rest: bool = False
) -> Combatant:
    """End the conditions of `combatant` that last until full recovery, a long rest, or both."""
    is_fully_healed = combatant.hp == combatant.max_hp and not is_wounded(context.ruleset, combatant)
    is_met_by_ending = {
        "night": is_after_long_rest,
        "healed": is_fully_healed,
        "healed_night": is_fully_healed and is_after_long_rest,
    }
    for condition, definition in context.ruleset.list_condition_definitions(combatant):
        if is_met_by_ending.get(definition.ends):
            combatant = end_condition(context, combatant, condition)
    return combatant


def with_plugin_condition(combatant: Combatant, condition: str) -> Combatant:
    """Return `combatant` with `condition` applied by a plugin. An earlier expiry timer no longer ends the condition."""
    for key in combatant.list_effect_keys(condition):
        if not combatant.effects[key].secret and not combatant.effects[key].ability:
            return _without_expiry(combatant, key)
    return combatant.with_effect(combatant.allocate_effect_key(condition), condition, Effect())


def _without_expiry(combatant: Combatant, key: str) -> Combatant:
    """Return `combatant` with the expiry of its effect at `key` removed, or limited to its periodic amount."""
    timers = [timer for timer in combatant.timers if timer.effect_key == key]
    for timer in timers:
        if timer.kind == EXPIRY_TIMER.kind:
            combatant = combatant.without_timer(timer)
            if any(other.amount and other.interval_seconds for other in timers):
                combatant = combatant.with_timer(replace(timer, kind=PERIODIC_EXPIRY_TIMER.kind))
    return combatant


def apply_timed_plugin_condition(
    context: RulesContext,
    combatant: Combatant,
    timer_type: TimerType,
    condition: str,
    duration_formula: Formula,
    unit_seconds: int,
) -> Combatant:
    """Impose `condition` for `duration_formula` minutes or hours, as `unit_seconds` specifies."""
    if unit_seconds == SECONDS_PER_MINUTE:
        purpose = RollPurpose("minutes out of action", _("minutes out of action"))
    else:
        purpose = RollPurpose("hours out of action", _("hours out of action"))
    seconds = max(1, context.roll_total_for_combatant(combatant, duration_formula, purpose)) * unit_seconds
    event_type = DOWN_DURATION_EVENT if condition in context.ruleset.down_conditions else CONDITION_DURATION_EVENT
    context.emit_event(event_type, combatant, condition=condition, seconds=seconds)
    timer = Timer(timer_type.kind, context.clock + seconds, condition)
    return with_plugin_condition(combatant, condition).with_timer(timer)
