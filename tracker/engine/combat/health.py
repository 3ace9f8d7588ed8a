"""Damage, HP loss, healing and death, and the hooks through which plugins extend them."""

from msgspec.structs import asdict, replace

from tracker.core.dice.rolls import RollPurpose
from tracker.core.errors import NoOpError, UserError
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import (
    Audience,
    EventType,
    EventValue,
    Severity,
    register_event_type,
    register_incapacitation_event_type,
)
from tracker.core.model.frozen_mapping import EMPTY_MAPPING
from tracker.engine.combat.active_modifiers import collect_modifiers, consume_single_use_modifiers
from tracker.engine.combat.modified_rolls import CORRECTED_TERM_EVENT
from tracker.engine.context import RulesContext
from tracker.engine.damage_instance import DamageInstance
from tracker.engine.hooks import (
    BeforeDeathHook,
    BeforeHitHook,
    BeforeHpLossHook,
    CombatantChangedHook,
    DamagedHook,
    DamageSurvivedHook,
    DeathCleanupHook,
    HealedHook,
    HpRegainedHook,
    ReducedToZeroHpHook,
    RevivedHook,
)
from tracker.engine.roles import find_min_survivable_hp
from tracker.engine.ruleset import Ruleset
from tracker.engine.situation import Situation

HEALING_ROLL_PURPOSE = RollPurpose("healing", _("healing"))

DAMAGE_TAKEN_EVENT = register_event_type(
    "hit",
    "{combatant} takes {lost} damage: {before} → {after}",
    Severity.WARNING,
    public_message=_("{combatant} is hit"),
)
NO_DAMAGE_EVENT = register_event_type("unharmed", "{combatant} takes no damage", Severity.QUIET)
HEALED_EVENT = register_event_type("healed", "{combatant} regains {amount} HP: {before} → {after}", Severity.GOOD)
HEALING_BLOCKED_EVENT = register_event_type(
    "not_healed", "{combatant} regains no HP ({condition:condition})", Severity.CAUTION
)
DIED_EVENT = register_incapacitation_event_type("died", "{combatant} dies")
REVIVED_EVENT = register_event_type(
    "revived", "{combatant} comes back to life", Severity.GOOD, Audience.EVERYONE, is_announced=True
)
RECOVERED_EVENT = register_event_type(
    "came_round", "{combatant} is up again", Severity.GOOD, Audience.EVERYONE, is_announced=True
)
FORM_ENDED_EVENT = register_event_type(
    "form_ended", "{combatant} leaves the form of {form}", audience=Audience.EVERYONE
)
HEALING_CAPPED_TERM_EVENT = register_event_type("term_capped", "{amount} more would pass maximum HP")
DAMAGE_MODIFIED_TERM_EVENT = register_event_type("term_taken", "{condition:condition}: {amount} → {total}")
MIN_DAMAGE_TERM_EVENT = register_event_type("term_always_harms", "at 0 HP, any hit deals at least {amount}")

_DAMAGE_TAKEN_SELECTORS = frozenset(["takes"])


def can_act(ruleset: Ruleset, combatant: Combatant) -> bool:
    """Return whether `combatant` is up and has no incapacitating condition."""
    return ruleset.is_up(combatant) and not ruleset.resolve_sheet(combatant).conditions.incapacitating_condition


def can_sustain_effects(ruleset: Ruleset, combatant: Combatant) -> bool:
    """Return whether the concentration, auras and source-dependent effects of `combatant` continue."""
    return ruleset.is_up(combatant) and ruleset.get_active_conditions(combatant).can_sustain_effects


def get_damage_situation(context: RulesContext, damage: DamageInstance) -> Situation:
    return Situation(damage.facts, context.find_combatant(damage.attacker_id))


# Part of the outcome keys in saved history records, so it must never change.
_DAMAGE_CHECKPOINT_ID = "hit"


def validate_combatant_up(context: RulesContext, combatant: Combatant) -> None:
    if not context.is_up(combatant):
        raise UserError("{combatant} is down: this command requires a combatant who is up.", combatant=combatant.name)


def validate_not_incapacitated(ruleset: Ruleset, combatant: Combatant) -> None:
    if condition := ruleset.get_active_conditions(combatant).incapacitating_condition:
        raise NoOpError("{combatant} cannot act: {condition:condition}.", combatant=combatant.name, condition=condition)


def apply_and_commit_damage(context: RulesContext, combatant: Combatant, damage: DamageInstance) -> int:
    """Apply the hit `damage` to `combatant`, commit the combatant, and return the amount left after its defenses."""
    if context.firing_timer:
        outcome_key = ""  # damage from a timer cannot be corrected
    else:
        outcome_key, combatant = context.create_checkpoint(_DAMAGE_CHECKPOINT_ID, combatant)
    incoming_amount = damage.amount
    combatant, damage = _apply_damage_taken_modifiers(context, combatant, damage)
    hook = BeforeHitHook(damage)
    combatant = context.dispatch_hook(hook, combatant)
    damage = hook.damage
    if damage.amount < hook.min_damage <= incoming_amount:
        context.add_breakdown_term(MIN_DAMAGE_TERM_EVENT, amount=hook.min_damage)
        damage = damage.with_amount(hook.min_damage)
    for override in context.replay_state.overrides.get(outcome_key, ()):
        damage = damage.with_amount(_compute_overridden_amount(damage.amount, override))
        context.add_breakdown_term(CORRECTED_TERM_EVENT)
    context.record_outcome(outcome_key, "damage", combatant, damage.amount, damage.attacker_id)
    if damage.amount <= 0:
        context.emit_event(NO_DAMAGE_EVENT, combatant, context.find_combatant(damage.attacker_id))
        context.commit_combatant(combatant)
        return 0
    context.commit_combatant(apply_hp_loss(context, combatant, damage, DAMAGE_TAKEN_EVENT))
    return damage.amount


def _compute_overridden_amount(amount: int, override: str) -> int:
    if override == "half":
        return amount // 2
    if override == "double":
        return amount * 2
    return int(override)


def _apply_damage_taken_modifiers(
    context: RulesContext, combatant: Combatant, damage: DamageInstance
) -> tuple[Combatant, DamageInstance]:
    """Return `combatant` and `damage` after the `takes` modifiers, which apply before armor and resistances."""
    if not damage.amount:
        return combatant, damage
    modifiers = collect_modifiers(
        context.ruleset, combatant, _DAMAGE_TAKEN_SELECTORS, get_damage_situation(context, damage)
    )
    for modifier in modifiers:
        previous_amount = damage.amount
        if modifier.amount:
            damage = damage.with_amount(previous_amount + modifier.amount.compute_total())
        else:  # takes=half
            damage = damage.with_percentage(50)
        context.add_breakdown_term(
            DAMAGE_MODIFIED_TERM_EVENT, condition=modifier.source, amount=previous_amount, total=damage.amount
        )
    return consume_single_use_modifiers(context, combatant, modifiers), damage


def apply_hp_loss(
    context: RulesContext, before: Combatant, damage: DamageInstance, event_type: EventType, **values: EventValue
) -> Combatant:
    """Return `before` after losing the part of `damage` that is not absorbed, and emit `event_type` with `values`."""
    incoming_amount = damage.amount
    hook = BeforeHpLossHook(damage)
    combatant = context.dispatch_hook(hook, before)
    damage = hook.damage
    if (
        combatant.form
        and combatant.form.covered_hit_points
        and damage.amount >= combatant.hp
        and not damage.is_temporary
    ):
        # The form takes what it can, and the excess carries over.
        context.emit_event(event_type, combatant, lost=combatant.hp, before=combatant.hp, after=0, **values)
        damage = damage.with_reduction(combatant.hp)
        before = combatant = end_form(context, combatant)
    if incoming_amount:
        hp_lost = 0 if damage.is_temporary else damage.amount
        overflow = max(0, hp_lost - max(0, before.hp))
        context.dispatch_hook(DamagedHook(damage, incoming_amount, overflow), before)
        if 0 < before.hp <= hp_lost:
            context.dispatch_hook(ReducedToZeroHpHook(damage, incoming_amount, overflow), before)
        if not damage.amount:  # fully absorbed
            return combatant
    if not damage.is_temporary:
        combatant = with_clamped_hp(context, combatant, combatant.hp - damage.amount)
        context.emit_event(event_type, combatant, lost=damage.amount, before=before.hp, after=combatant.hp, **values)
        if not damage.amount:
            return combatant
        if _has_fatal_hp(context, combatant):
            return kill_unless_prevented(context, combatant)
    return reconcile_conditions_and_timers(
        context, context.dispatch_hook(DamageSurvivedHook(damage, before), combatant)
    )


def apply_healing(context: RulesContext, before: Combatant, amount: int) -> Combatant:
    """Return `before` healed by `amount`, up to its maximum HP, unless one of its conditions blocks healing."""
    for condition in context.ruleset.get_active_conditions(before).entries:
        if condition.definition.cannot_heal:
            context.emit_event(HEALING_BLOCKED_EVENT, before, condition=condition.name)
            return before
    combatant = with_clamped_hp(context, before, before.hp + amount)
    hp_gained = combatant.hp - before.hp
    if hp_gained < amount:
        context.add_breakdown_term(HEALING_CAPPED_TERM_EVENT, amount=amount - hp_gained)
    context.emit_event(HEALED_EVENT, combatant, amount=hp_gained, before=before.hp, after=combatant.hp)
    if hp_gained:
        context.dispatch_hook(HpRegainedHook(), before)
    if amount:
        combatant = context.dispatch_hook(HealedHook(before), combatant)
    return reconcile_conditions_and_timers(context, combatant)


def with_clamped_hp(context: RulesContext, combatant: Combatant, hp: int) -> Combatant:
    """Return `combatant` with `hp`, capped at its maximum, and raised to 0 unless the ruleset tracks negative HP."""
    if hp < 0 and find_min_survivable_hp(context.ruleset, combatant) is None:
        hp = 0
    return replace(combatant, hp=min(hp, combatant.max_hp))


def _has_fatal_hp(context: RulesContext, combatant: Combatant) -> bool:
    if combatant.hp > 0:
        return False
    # A minion dies at 0 HP, unless it has a trait that must be triggered first.
    if combatant.minion and not _has_zero_hp_trait(context.ruleset, combatant):
        return True
    hp_floor = find_min_survivable_hp(context.ruleset, combatant)
    return hp_floor is not None and combatant.hp < hp_floor


def _has_zero_hp_trait(ruleset: Ruleset, combatant: Combatant) -> bool:
    return any(
        handler.condition.startswith("trait:") and ruleset.has_active_condition(combatant, handler.condition)
        for handler in ruleset.subscribers_by_hook_type[ReducedToZeroHpHook].deferred_handlers
    )


def reconcile_after_edit(context: RulesContext, combatant: Combatant) -> Combatant:
    """Return `combatant` with its status updated for values that the GM set directly, which can kill it."""
    if combatant.dead or combatant.marker:
        return combatant
    if combatant.form and combatant.form.covered_hit_points and combatant.hp <= 0:
        combatant = end_form(context, combatant)
    if _has_fatal_hp(context, combatant):
        return kill_unless_prevented(context, combatant)
    return reconcile_conditions_and_timers(context, combatant)


def reconcile_conditions_and_timers(context: RulesContext, combatant: Combatant) -> Combatant:
    """Return `combatant` after plugins have updated its conditions and timers to match its state."""
    return context.dispatch_hook(CombatantChangedHook(), combatant)


def end_conditions_and_report_recovery(context: RulesContext, before: Combatant, *conditions: str) -> Combatant:
    """Return `before` without `conditions`, and emit an event if it was down and is now up."""
    combatant = before.without_conditions(*conditions)
    if combatant is not before and context.is_up(combatant) and not context.is_up(before):
        context.emit_event(RECOVERED_EVENT, combatant)
    return combatant


def end_form(context: RulesContext, combatant: Combatant) -> Combatant:
    """Return `combatant` without its form, if it has one, and with the hit points that the form covered."""
    if not combatant.form:
        return combatant
    context.emit_event(FORM_ENDED_EVENT, combatant, form=combatant.form.creature.name)
    return without_form(combatant)


def without_form(combatant: Combatant) -> Combatant:
    covered_hit_points = combatant.form and combatant.form.covered_hit_points
    return replace(combatant, form=None, **(asdict(covered_hit_points) if covered_hit_points else {}))


def kill_unless_prevented(context: RulesContext, combatant: Combatant) -> Combatant:
    """Kill `combatant` unless a handler of `BeforeDeathHook` prevents it, and return the updated combatant."""
    hook = BeforeDeathHook()
    combatant = context.dispatch_hook(hook, combatant)
    return (
        reconcile_conditions_and_timers(context, combatant) if hook.is_prevented else kill_combatant(context, combatant)
    )


def kill_combatant(context: RulesContext, combatant: Combatant) -> Combatant:
    """Return `combatant` dead, with no effects or timers, and emit its death."""
    combatant = replace(end_form(context, combatant), dead=True, effects=EMPTY_MAPPING, timers=())
    combatant = context.dispatch_hook(DeathCleanupHook(), combatant)
    context.emit_event(DIED_EVENT, combatant)
    return combatant


def revive_combatant(context: RulesContext, before: Combatant, hp: int) -> Combatant:
    """Return `before` alive with `hp`, and emit its revival."""
    combatant = with_clamped_hp(context, replace(before, dead=False), hp)
    combatant = context.dispatch_hook(RevivedHook(), combatant)
    context.emit_event(REVIVED_EVENT, combatant)
    context.dispatch_hook(HpRegainedHook(), before)
    return reconcile_conditions_and_timers(context, combatant)
