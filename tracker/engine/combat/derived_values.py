"""The stored values that follow a sheet: maximum HP, the counters of classes and items, and granted points."""

from collections.abc import Mapping

from msgspec.structs import replace

from tracker.core.model.combatant import Combatant, Effect
from tracker.core.model.events import register_event_type
from tracker.core.model.frozen_mapping import freeze_mapping, without_key
from tracker.engine.combat import counters, health
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import HpRegainedHook, LayersChangedHook
from tracker.engine.plugin import Plugin

HP_CHANGED_EVENT = register_event_type("hp_changed", "{combatant}: HP {before}/{max_before} → {hp}/{max_hp}")


class DerivedValuesPlugin(Plugin, frozen=True):
    """Updates maximum HP when the sheet changes, and takes back the points of an effect that ends."""

    key = "deriving"
    is_always_enabled = True

    @on(LayersChangedHook)
    def update_derived_values(self, context: RulesContext, combatant: Combatant, hook: LayersChangedHook) -> Combatant:
        before = hook.before
        updated = combatant
        if before.effects and (before.effects is not combatant.effects or before.counters is not combatant.counters):
            updated = _update_granted_counters(context, before, updated)
        if (
            before.effects is not combatant.effects
            or before.stats is not combatant.stats
            or before.form is not combatant.form
        ):
            updated = update_max_hp(context, updated, previous_effects=before.effects)
        if updated is combatant:
            return combatant
        context.commit_combatant(health.reconcile_after_edit(context, updated))
        return context.get_combatant(combatant.id)


def update_max_hp(
    context: RulesContext, before: Combatant, previous_effects: Mapping[str, Effect] | None = None
) -> Combatant:
    """Return `before` with the maximum HP that its sheet gives. A gain adds to its HP, and a loss only caps them.

    The end of one of `previous_effects` gives back the maximum that it took, but no HP.
    """
    sheet = context.ruleset.resolve_sheet(before)
    if not (before.derived_max_hp or before.has_class_hp or "max_hp" in sheet.changes_by_stat):
        return before
    max_hp = max(1, before.max_hp + sheet.compute_derived_max_hp(before) - before.derived_max_hp)
    difference = max_hp - before.max_hp
    if not difference:
        return before
    old_effects = before.effects if previous_effects is None else previous_effects
    ended_effects = [effect for key, effect in old_effects.items() if key not in before.effects]
    new_effects = [effect for key, effect in before.effects.items() if old_effects.get(key) != effect]
    gained_hp = 0 if before.dead or (ended_effects and not new_effects) else max(0, difference)
    hp = min(max_hp, before.hp + gained_hp)
    combatant = replace(before, hp=hp, max_hp=max_hp, derived_max_hp=before.derived_max_hp + difference)
    if not before.dead:
        with context.journal.enter_secret_scope(any(effect.secret for effect in (*ended_effects, *new_effects))):
            context.emit_event(
                HP_CHANGED_EVENT, combatant, before=before.hp, max_before=before.max_hp, hp=hp, max_hp=max_hp
            )
    if before.hp <= 0 < hp:
        context.dispatch_hook(HpRegainedHook(), before)
    return combatant


def update_resources(context: RulesContext, before: Combatant | None, combatant: Combatant) -> Combatant:
    """Return `combatant` with the counters that its sheet gives. Whatever was spent in `before` stays spent."""
    ruleset = context.ruleset
    old_sheet = ruleset.resolve_sheet(before) if before else None
    old_resources = old_sheet.resources if old_sheet else {}
    sheet = ruleset.resolve_sheet(combatant)
    if not old_resources and not sheet.resources:
        return combatant

    values = dict(combatant.counters)
    for name in old_resources.keys() - sheet.resources.keys() - combatant.counter_maximums.keys():
        values.pop(name, None)
    for name in sheet.resources:
        maximum = sheet.get_counter_maximum(combatant, name) or 0
        if name not in values:
            values[name] = maximum
        elif before and old_sheet and name in old_resources:
            old_maximum = old_sheet.get_counter_maximum(before, name) or 0
            values[name] = max(0, maximum - max(0, old_maximum - values[name]))
        else:
            values[name] = min(values[name], maximum)
    return combatant if values == combatant.counters else replace(combatant, counters=freeze_mapping(values))


def _update_granted_counters(context: RulesContext, before: Combatant, combatant: Combatant) -> Combatant:
    """Return `combatant` without the points of the effects that ended since `before`, and with the others recounted."""
    ruleset = context.ruleset
    for key, effect in before.effects.items():
        for name, granted_amount in effect.granted_counters.items():
            value = ruleset.get_counter_value(combatant, name)
            if key not in combatant.effects:
                if value and not combatant.dead:
                    with context.journal.enter_secret_scope(effect.secret):
                        combatant = counters.spend_counter(context, combatant, name, min(value, granted_amount))
                continue
            if combatant.effects[key] is not effect:
                continue
            definition = ruleset.config.counters.get(name)
            is_replaced = definition and not definition.stacks and value > ruleset.get_counter_value(before, name)
            if is_replaced or value < granted_amount:
                amounts = (
                    without_key(effect.granted_counters, name)
                    if is_replaced
                    else effect.granted_counters | {name: value}
                )
                combatant = replace(
                    combatant, effects=combatant.effects | {key: replace(effect, granted_counters=amounts)}
                )
    return combatant
