"""Dependent effects: those sustained by concentration, bound to their source, or tied to another effect."""

from typing import ClassVar

from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant, Effect, PendingEffect, Timer
from tracker.core.model.encounter import Encounter
from tracker.engine.combat import conditions
from tracker.engine.combat.conditions import should_end_with_source
from tracker.engine.combat.health import can_sustain_effects
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import BeforeRemovalHook, LayersChangedHook
from tracker.engine.plugin import Plugin
from tracker.engine.plugin_declaration import PluginCondition
from tracker.engine.ruleset import Ruleset

CONCENTRATING_CONDITION = "concentrating"


class ConcentrationPlugin(Plugin, frozen=True):
    """Ends dependent effects when concentration ends, a source is incapacitated or removed, or a tied effect ends."""

    key = "concentration"
    is_always_enabled = True
    conditions: ClassVar = {
        CONCENTRATING_CONDITION: PluginCondition(
            end_description=_("It ends with the last effect that hangs on it, or with a fall.")
        )
    }

    @on(LayersChangedHook)
    def reconcile_dependent_effects(
        self, context: RulesContext, combatant: Combatant, hook: LayersChangedHook
    ) -> Combatant:
        """End the effects and the concentration that depended on what `combatant` has just lost."""
        before = hook.before
        if before.effects is combatant.effects and before.timers is combatant.timers and before.dead == combatant.dead:
            return combatant
        became_incapacitated = (
            (before.effects.keys() != combatant.effects.keys() or combatant.dead)
            and can_sustain_effects(context.ruleset, before)
            and not can_sustain_effects(context.ruleset, combatant)
        )
        if before.has_condition(CONCENTRATING_CONDITION):
            if not combatant.has_condition(CONCENTRATING_CONDITION):
                _end_concentration_effects(context, combatant.id)
            elif became_incapacitated:
                end_concentration(context, combatant.id)
        for source_id in _collect_concentrator_ids(before):
            if source_id not in _collect_concentrator_ids(context.get_combatant(combatant.id)):
                _end_concentration_if_unused(context, source_id)
        if became_incapacitated:
            _end_source_dependent_effects(context, combatant.id)
            conditions.end_effects_on_event(context, combatant, "incapacitated")
        for key, effect in combatant.effects.items():
            if (
                effect.parent_condition
                and before.effects.get(key) == effect
                and _has_parent_effect(before, effect)
                and not _has_parent_effect(combatant, effect)
            ):
                conditions.end_and_commit_effects(context, combatant.id, [key])
        return context.get_combatant(combatant.id)

    @on(BeforeRemovalHook)
    def end_dependent_effects_on_removal(
        self, context: RulesContext, combatant: Combatant, hook: BeforeRemovalHook
    ) -> Combatant:
        """End the effects that depend on `combatant`, and drop its concentration effects and pending effects."""
        _end_source_dependent_effects(context, combatant.id)
        combatant = context.get_combatant(combatant.id)
        sustained_keys = [key for key, effect in combatant.effects.items() if effect.concentration]
        combatant = combatant.without_conditions(CONCENTRATING_CONDITION).without_effects(sustained_keys)
        context.commit_combatant(combatant.without_timers(lambda timer: timer.pending_effect is not None))
        return context.get_combatant(combatant.id)

    def is_affected_by_others(self, ruleset: Ruleset, encounter: Encounter, combatant: Combatant) -> bool:
        source_ids = [
            effect.source_id
            for key, effect in combatant.effects.items()
            if should_end_with_source(ruleset, effect.condition or key)
        ]
        source_ids += _collect_concentrator_ids(combatant)
        return any(source_id not in (None, combatant.id) for source_id in source_ids)


def start_concentration(context: RulesContext, source_id: int, *, is_secret: bool) -> None:
    """Apply the concentrating condition to the combatant `source_id`, unless it is already concentrating."""
    source = context.get_combatant(source_id)
    if not source.has_condition(CONCENTRATING_CONDITION):
        pending_effect = PendingEffect(name=CONCENTRATING_CONDITION, effect=Effect(secret=is_secret))
        context.commit_combatant(conditions.apply_condition(context, source, pending_effect))


def end_concentration(context: RulesContext, source_id: int) -> None:
    """End the concentration of the combatant `source_id`, if any, and with it the effects that it sustains."""
    source = context.find_combatant(source_id)
    if source and source.has_condition(CONCENTRATING_CONDITION):
        context.commit_combatant(conditions.end_condition(context, source, CONCENTRATING_CONDITION))


def _collect_concentrator_ids(combatant: Combatant) -> set[int]:
    """Return the ids of the combatants that concentrate on an active or pending effect of `combatant`."""
    pending_effects = (timer.pending_effect.effect for timer in combatant.timers if timer.pending_effect)
    return {
        effect.concentrator_id for effect in (*pending_effects, *combatant.effects.values()) if effect.concentrator_id
    }


def _list_concentration_targets(context: RulesContext, source_id: int) -> list[Combatant]:
    """Return the combatants that have an effect sustained by the concentration of `source_id`."""
    return [
        combatant
        for combatant in context.combatants
        if (combatant.effects or combatant.timers) and source_id in _collect_concentrator_ids(combatant)
    ]


def _end_concentration_effects(context: RulesContext, source_id: int) -> None:
    """End every active or pending effect that `source_id` concentrates on."""

    def is_sustained_onset(timer: Timer) -> bool:
        return timer.pending_effect is not None and timer.pending_effect.effect.concentrator_id == source_id

    for target in _list_concentration_targets(context, source_id):
        before = context.get_combatant(target.id)
        after = before.without_timers(is_sustained_onset)
        if after is not before:
            context.commit_combatant(after)
        keys = [key for key, effect in before.effects.items() if effect.concentrator_id == source_id]
        conditions.end_and_commit_effects(context, target.id, keys)


def _end_concentration_if_unused(context: RulesContext, source_id: int) -> None:
    source = context.find_combatant(source_id)
    if source and source.has_condition(CONCENTRATING_CONDITION) and not _list_concentration_targets(context, source_id):
        end_concentration(context, source_id)


def _end_source_dependent_effects(context: RulesContext, source_id: int) -> None:
    """End every effect applied by `source_id` whose condition ends with its source."""
    targets = [combatant for combatant in context.combatants if combatant.effects]
    for target in targets:
        keys = [
            key
            for key, effect in target.effects.items()
            if effect.source_id == source_id and should_end_with_source(context.ruleset, effect.condition or key)
        ]
        conditions.end_and_commit_effects(context, target.id, keys)


def _has_parent_effect(combatant: Combatant, effect: Effect) -> bool:
    """Return whether `combatant` has the effect that `effect` was applied with."""
    parents = map(combatant.effects.__getitem__, combatant.list_effect_keys(effect.parent_condition))
    return any(
        (parent.ability, parent.secret) == (effect.ability, effect.secret)
        and (parent.source_id == effect.source_id or not effect.ability)
        for parent in parents
    )
