"""Availability and payment of abilities: counters, recharge timers and usage limits."""

from collections.abc import Collection

from msgspec.structs import replace

from tracker.core.i18n.messages import Message, _, ngettext
from tracker.core.model.combatant import Combatant, Effect
from tracker.core.model.frozen_mapping import freeze_mapping
from tracker.engine.combat import counters
from tracker.engine.combat.abilities import Ability
from tracker.engine.combat.ability_scaling import scale_ability
from tracker.engine.combat.active_modifiers import collect_modifiers, get_d20_replacement_sides
from tracker.engine.combat.attack_rolls import get_attack_selectors
from tracker.engine.combat.combatant_abilities import get_abilities, list_usable_abilities
from tracker.engine.context import RulesContext
from tracker.engine.plugin_declaration import TimerType
from tracker.engine.roles import MutilationRole
from tracker.engine.ruleset import Ruleset

RECHARGE_TIMER = TimerType("recharge", 82, _("{combatant}: {name:attack} may recharge"))
USE_RESET_TIMER = TimerType("renewal", 81, _("{combatant}: abilities are renewed"))


def expand_attack_sequence(ruleset: Ruleset, combatant: Combatant, ability: Ability) -> list[Ability]:
    """Return one single ability per attack roll of `ability`, expanding a multiattack into its attacks."""
    if not ability.multiattack_sequence:
        return [ability] * ability.attack_roll_count
    attacks_by_name = {attack.name: attack for attack in get_abilities(ruleset, combatant)}
    attack_sequence = []
    for name in ability.multiattack_sequence:
        attack = scale_ability(ruleset, combatant, attacks_by_name[name], None)
        attack_sequence += [attack] * attack.attack_roll_count
    return attack_sequence


def has_no_cost_or_requirement(combatant: Combatant, ability: Ability) -> bool:
    """Return whether `ability` certainly has no cost to pay and no requirement for `combatant` to meet."""
    # Any plugin state could be a lost hand.
    return ability.is_unconditional and not combatant.plugin_state


def find_unavailable_reason(ruleset: Ruleset, combatant: Combatant, ability: Ability) -> Message | None:
    """Return why `combatant` cannot use `ability`, or None. A multiattack needs only one available attack."""
    if ability.multiattack_sequence:
        attacks = expand_attack_sequence(ruleset, combatant, ability)
        reasons = [find_unavailable_reason(ruleset, combatant, attack) for attack in attacks]
        return reasons[0] if all(reasons) else None
    if ability.upkeep and find_active_upkeep(combatant, ability):
        return None
    if is_recharging(combatant, ability):
        return _("recharging")
    return find_unmet_requirement(ruleset, combatant, ability)


def find_active_upkeep(combatant: Combatant, ability: Ability) -> Effect | None:
    """Return the upkeep effect of `ability` on `combatant`, if its value (the slot level paid) is high enough."""
    if not ability.upkeep:
        return None
    for key in combatant.list_effect_keys(ability.upkeep.condition_names[0]):
        effect = combatant.effects[key]
        if not effect.is_membership and (effect.value or 0) >= (ability.cost.slot_level or 0):
            return effect
    return None


def is_recharging(combatant: Combatant, ability: Ability) -> bool:
    return bool(ability.cost.recharge) and combatant.has_timer(RECHARGE_TIMER.kind, ability.recharge_pool_name)


def list_counter_costs(ruleset: Ruleset, combatant: Combatant, ability: Ability) -> list[tuple[str, int]]:
    """Return the name and the amount of each counter that `combatant` spends to use `ability`."""
    amounts = []
    for cost in ability.cost.counters:
        name = counters.resolve_counter_name(ruleset, cost.counter, combatant)
        if not cost.is_optional or name in combatant.counters:
            amounts.append((name, cost.amount or 1))
    return amounts


def compute_default_amount(ruleset: Ruleset, user: Combatant, ability: Ability, target: Combatant) -> int:
    """Return the points to spend if `user` does not choose: as many as `target` needs to be healed, or else 1."""
    if not ability.first_step.heal:
        return 1
    names = (
        counters.resolve_counter_name(ruleset, cost.counter, user) for cost in ability.cost.counters if not cost.amount
    )
    available_amounts = [counters.get_counter_or_stat_value(ruleset, user, name) for name in names]
    return max(1, min([target.max_hp - target.hp, *available_amounts]))


def find_unmet_requirement(ruleset: Ruleset, combatant: Combatant, ability: Ability) -> Message | None:
    """Return the first unmet requirement of `ability`, among those that are checked before each attack roll."""
    cost = ability.cost
    for counter, amount in list_counter_costs(ruleset, combatant, ability):
        value = counters.get_counter_or_stat_value(ruleset, combatant, counter)
        if value < amount:
            if value > 0:
                return _(
                    "{counter:counter} {count} of the {amount} needed", counter=counter, count=value, amount=amount
                )
            return _("out of {counter:counter}", counter=counter)
    if cost.limit and combatant.use_counts.get(ability.name, 0) >= cost.limit:
        return _("no use left")
    if combatant.plugin_state:
        mutilation_plugin = ruleset.find_plugin(MutilationRole)
        if mutilation_plugin and mutilation_plugin.count_hands(combatant) < ability.hand_count:
            return ngettext("it takes {n} hand", "it takes {n} hands", ability.hand_count)
    if ability.die_sides:
        modifiers = collect_modifiers(ruleset, combatant, get_attack_selectors(ruleset, ability))
        if get_d20_replacement_sides(modifiers) <= ability.die_sides:
            return _("the d{die} is already forced", die=ability.die_sides)
    return None


def pay_ability_cost(context: RulesContext, combatant: Combatant, ability: Ability) -> Combatant:
    """Return `combatant` with the counters of `ability` spent, its recharge started and its use counted."""
    cost = ability.cost
    for counter, amount in list_counter_costs(context.ruleset, combatant, ability):
        combatant = counters.spend_counter(context, combatant, counter, amount)
    if cost.recharge:
        recharge_timer = context.create_each_turn_timer(
            RECHARGE_TIMER.kind, "", combatant, at_turn_end=False, name=ability.recharge_pool_name
        )
        combatant = combatant.with_timer(recharge_timer)
    if cost.limit:
        use_count = combatant.use_counts.get(ability.name, 0) + 1
        combatant = replace(combatant, use_counts=combatant.use_counts | {ability.name: use_count})
        if cost.period == "turn" and not combatant.find_timer(USE_RESET_TIMER.kind):
            reset_timer = context.create_each_turn_timer(USE_RESET_TIMER.kind, "", combatant, at_turn_end=False)
            combatant = combatant.with_timer(reset_timer)
    return combatant


def with_use_counts_reset(ruleset: Ruleset, combatant: Combatant, periods: Collection[str]) -> Combatant:
    """Return `combatant` with the use counts cleared for the abilities that are limited per one of `periods`."""
    if not combatant.use_counts:
        return combatant
    retained_names = {
        ability.name
        for ability in (
            *list_usable_abilities(ruleset, combatant),
            *get_abilities(ruleset, replace(combatant, form=None)),
        )
        if ability.cost.period not in periods
    }
    use_counts = {name: count for name, count in combatant.use_counts.items() if name in retained_names}
    return replace(combatant, use_counts=freeze_mapping(use_counts))
