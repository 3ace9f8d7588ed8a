"""The plugin that handles the timers of effects and summarizes their modifiers."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import ClassVar

from tracker.core.dice.formula import parse_formula
from tracker.core.dice.rolls import RollRequest, UnlistedRoller
from tracker.core.i18n.messages import Message, _, join_with_commas
from tracker.core.model.combatant import Combatant, Effect, PendingEffect, Timer
from tracker.core.model.events import Severity, register_event_type
from tracker.core.text.numbers import is_number
from tracker.engine.combat import checks, condition_descriptions, conditions, health
from tracker.engine.combat.active_modifiers import TRAIT_COOLDOWN_TIMER
from tracker.engine.combat.condition_timers import (
    EARLY_ENDING_SAVE_TIMER,
    ENDING_SAVE_TIMER,
    EXPIRY_TIMER,
    ONSET_TIMER,
    PERIODIC_DAMAGE_TIMER,
    PERIODIC_EXPIRY_TIMER,
    PERIODIC_HEALING_TIMER,
    without_effect_timers,
)
from tracker.engine.context import RulesContext
from tracker.engine.damage_instance import DamageInstance
from tracker.engine.game_terms import RESISTANCE_KEYS
from tracker.engine.hook_handlers import HookHandler, iter_decorated_handlers, on
from tracker.engine.hooks import ConditionExpiredHook, DamagedHook, HealedHook, Hook, LongRestHook
from tracker.engine.plugin import Plugin, StatusLine
from tracker.engine.plugin_declaration import PluginCondition
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import RulesetConfig
from tracker.engine.sheet.active_conditions import get_ending_event_name
from tracker.engine.sheet.model import Sheet, cache_per_sheet
from tracker.engine.situation import Situation

EFFECT_TICKED_EVENT = register_event_type(
    "effect_ticked", "{combatant} loses {lost} HP to {condition:condition}: {before} → {after}", Severity.WARNING
)


class EffectTimersPlugin(Plugin, frozen=True):
    """Handles the onset, expiry, periodic damage or healing, and ending saves of effects."""

    key = "effects"
    is_always_enabled = True
    timer_types = (
        EXPIRY_TIMER,
        PERIODIC_EXPIRY_TIMER,
        PERIODIC_DAMAGE_TIMER,
        PERIODIC_HEALING_TIMER,
        ENDING_SAVE_TIMER,
        EARLY_ENDING_SAVE_TIMER,
        ONSET_TIMER,
        TRAIT_COOLDOWN_TIMER,
    )
    conditions: ClassVar = {
        "holding": PluginCondition(end_description=_("It ends with “act”, or when the holder’s turn comes again."))
    }

    def iter_hook_handlers(self, config: RulesetConfig) -> Iterator[HookHandler]:
        yield from iter_decorated_handlers(self)
        yield HookHandler(
            DamagedHook, _end_effects_on_damage, is_deferred=True, condition=get_ending_event_name("damaged")
        )

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        if timer.kind == EXPIRY_TIMER.kind:
            return _expire_effect(context, combatant, timer.effect_key or timer.condition)
        if timer.kind == PERIODIC_EXPIRY_TIMER.kind:
            return without_effect_timers(combatant, timer.effect_key or timer.condition)
        if timer.kind == TRAIT_COOLDOWN_TIMER.kind:
            return combatant
        if timer.pending_effect:
            return conditions.apply_condition(context, combatant, timer.pending_effect)
        combatant = combatant.with_timer(timer.get_next_occurrence())
        if timer.kind in (ENDING_SAVE_TIMER.kind, EARLY_ENDING_SAVE_TIMER.kind):
            return _roll_ending_save(context, combatant, timer)
        effect = combatant.effects.get(timer.effect_key)
        active_keys = [entry.key for entry in context.ruleset.resolve_sheet(combatant).active_effects]
        if effect and timer.effect_key not in active_keys:  # The same ability does not stack.
            return combatant
        return _apply_periodic_damage_or_healing(context, combatant, timer)

    @on(HealedHook, LongRestHook)
    def end_conditions_on_recovery(self, context: RulesContext, combatant: Combatant, hook: Hook) -> Combatant:
        return conditions.end_recovered_conditions(
            context, combatant, is_after_long_rest=isinstance(hook, LongRestHook)
        )

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        if die_status := _build_die_status_line(ruleset, combatant):
            yield die_status
        if descriptions := _describe_sheet_modifiers(ruleset.resolve_sheet(combatant.without_secret_effects())):
            yield StatusLine(join_with_commas(descriptions), Severity.CAUTION)
        for _timer, effect in conditions.list_onset_timers_and_effects(combatant):
            yield StatusLine(_("to come: {condition:condition}", condition=effect.name), Severity.CAUTION, secret=True)


def _end_effects_on_damage(context: RulesContext, snapshot: Combatant, hook: DamagedHook) -> Combatant:
    conditions.end_effects_on_event(context, snapshot, "damaged")
    return context.get_combatant(snapshot.id)


def _expire_effect(context: RulesContext, before: Combatant, key: str) -> Combatant:
    """End the effect at `key`, and apply the condition that its definition names as `then`, if any."""
    if key not in before.effects:  # A save that was edited by hand can have a timer without its effect.
        return before
    condition = before.get_effect_condition(key)
    context.dispatch_hook(ConditionExpiredHook(condition), before)
    combatant = conditions.end_effect(context, before, key)
    definition = context.ruleset.config.conditions.get(condition)
    if not definition or not definition.then:
        return combatant
    # The successor of a secret condition is public, unless its own definition is secret.
    context.journal.is_secret = False
    expired_effect = before.effects[key]
    next_effect = Effect(
        expired_effect.source_id, concentration=expired_effect.concentration, ability=expired_effect.ability
    )
    return conditions.apply_condition(context, combatant, PendingEffect(name=definition.then, effect=next_effect))


def _roll_ending_save(context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
    """Roll the save that `timer` stores, and end its effect on a success."""
    context.replace_combatant(combatant)
    dc = int(timer.amount) if timer.amount else None
    key = timer.effect_key or timer.condition
    source = context.find_combatant(combatant.effects.get(key, Effect()).source_id)
    save = checks.ResolvedSavingThrow(timer.name, dc, tags=timer.tags, situation=Situation(other=source))
    result = save.roll_and_commit_save(context, combatant)
    combatant = context.get_combatant(combatant.id)
    if result.passed and key in combatant.effects:
        return conditions.end_effect(context, combatant, key)
    return combatant


def _apply_periodic_damage_or_healing(context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
    """Roll the amount of `timer`, and apply it to `combatant` as healing or HP loss."""
    purpose = context.ruleset.build_roll_purpose("condition", timer.condition)
    request = RollRequest(parse_formula(timer.amount), purpose, UnlistedRoller(id=combatant.id))
    amount = max(0, context.roll_request(request).total or 0)
    if timer.kind == PERIODIC_HEALING_TIMER.kind:
        return health.apply_healing(context, combatant, amount)
    parts = ((timer.damage_type, amount),) if timer.damage_type else ()
    damage = DamageInstance(amount, PERIODIC_DAMAGE_TIMER.kind, parts, tags=timer.tags)
    return health.apply_hp_loss(context, combatant, damage, EFFECT_TICKED_EVENT, condition=timer.condition)


def _build_die_status_line(ruleset: Ruleset, combatant: Combatant) -> StatusLine | None:
    """Return the status line for the public conditions of `combatant` that replace the d20, if there are any."""
    definitions = [
        definition
        for name, definition in ruleset.list_condition_definitions(combatant)
        if definition.die and not combatant.has_secret_condition(name)
    ]
    if not definitions:
        return None
    die_sides = min(definition.die for definition in definitions)
    roll_names = list(dict.fromkeys(chain.from_iterable(definition.on for definition in definitions)))
    labels = condition_descriptions.list_roll_labels(ruleset, ["all"] if "all" in roll_names else roll_names)
    detail = _("Abilities that trade the d20 for a d{die} are locked there.", die=die_sides)
    text = _("d{die} on {stats}: abilities locked", die=die_sides, stats=labels)
    return StatusLine(text, Severity.CAUTION, (detail,))


@cache_per_sheet
def _describe_sheet_modifiers(sheet: Sheet) -> list[Message]:
    """Describe the modifiers of the effects of `sheet`: numbers summed by key, then all the others."""
    modifier_sources: list[tuple[Mapping[str, int | str], int]] = [
        (_filter_amount_modifiers(entry.definition.modifiers), entry.value)
        for entry in sheet.conditions.entries
        if entry.effect_key
    ]
    modifier_sources += [
        (effect.modifiers, 1 if effect.value is None else effect.value) for _key, _name, effect in sheet.active_effects
    ]
    totals_by_key: Counter[str] = Counter()
    descriptions = []
    for values_by_key, condition_value in modifier_sources:
        for key, value in values_by_key.items():
            if is_number(str(value)):
                totals_by_key[key] += int(value)
                continue
            description = condition_descriptions.describe_modifiers({key: value}, condition_value)
            if description not in descriptions:
                descriptions.append(description)
    if totals_by_key:
        descriptions.insert(0, condition_descriptions.describe_modifiers(totals_by_key))
    return descriptions


def _filter_amount_modifiers(values_by_key: Mapping[str, int | str]) -> dict[str, int | str]:
    """Return the modifiers that add an amount. A condition's advantages and resistances are left to its details."""
    return {
        key: value
        for key, value in values_by_key.items()
        if key not in RESISTANCE_KEYS and str(value).split()[0].rstrip(";") not in ("adv", "dis", "fail", "critical")
    }
