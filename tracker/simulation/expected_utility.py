"""Estimates of an ability's mean utility, in HP. A simulation uses them to choose an action, never to resolve it."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from math import prod
from typing import NamedTuple

from msgspec.structs import replace

from tracker.core.dice.distributions import TooManyOutcomesError, compute_non_negative_mean
from tracker.core.model.combatant import Combatant
from tracker.engine.combat import ability_execution, costs
from tracker.engine.combat.abilities import Ability, AbilityStep, DamagePart, EffectSpec
from tracker.engine.combat.ability_scaling import scale_ability
from tracker.engine.combat.active_modifiers import collect_modifiers, is_immune
from tracker.engine.combat.attack_rolls import AttackOptions
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.engine.modifiers import Modifier, build_condition_modifiers, build_effect_modifiers
from tracker.engine.ruleset import Ruleset
from tracker.engine.situation import can_affect_target
from tracker.simulation.attack_odds import compute_hit_probability

_MAX_EFFECT_TURN_COUNT = 3
# The assumed relative change in damage dealt, for advantage and for each point of bonus.
_ADVANTAGE_DAMAGE_FRACTION = 0.3
_BONUS_POINT_DAMAGE_FRACTION = 0.07
_DAMAGE_FRACTION_BY_KEYWORD = {
    "adv": _ADVANTAGE_DAMAGE_FRACTION,
    "dis": -_ADVANTAGE_DAMAGE_FRACTION,
    "die": -_ADVANTAGE_DAMAGE_FRACTION,
}
_DAMAGE_MULTIPLIERS = {"immune": 0.0, "resist": 0.5, "vulnerable": 2.0}
# Assumed when a roll has too many outcomes to enumerate.
_FALLBACK_HIT_PROBABILITY = 0.5


class ExpectedUtility(NamedTuple):
    """The mean utility of an ability's damage and of its effect, in HP."""

    damage_utility: float = 0
    # Ignored for a target that already has `condition_name`.
    effect_utility: float = 0
    condition_name: str = ""

    def compute_total(self, target: Combatant) -> float:
        return self.damage_utility + (0 if target.has_condition(self.condition_name) else self.effect_utility)


def estimate_damage_per_turn(ruleset: Ruleset, combatant: Combatant) -> float:
    """Return the mean damage of the best regular turn of `combatant`, assuming that two attack rolls in three hit."""
    damage_per_ability = (
        _compute_mean_ability_damage(ruleset, combatant, ability)
        for ability in get_abilities(ruleset, combatant)
        if not ability.reaction and not ability.cost.recharge
    )
    return max(damage_per_ability, default=0) * 2 / 3


def _compute_mean_ability_damage(ruleset: Ruleset, user: Combatant, ability: Ability) -> float:
    attacks = costs.expand_attack_sequence(ruleset, user, scale_ability(ruleset, user, ability, None))
    steps = chain.from_iterable(attack.steps for attack in attacks)
    return sum(sum(_compute_mean_damage(ruleset, user, part) for part in step.damage) for step in steps)


def _compute_mean_damage(ruleset: Ruleset, user: Combatant, part: DamagePart) -> float:
    if part.predicate:
        return 0
    return max(0.0, compute_non_negative_mean(ruleset.bind_stats(user, part.formula)))


def compute_mean_healing(ruleset: Ruleset, user: Combatant, ability: Ability) -> float:
    formula = scale_ability(ruleset, user, ability, None).first_step.heal if ability.first_step.heal else None
    return compute_non_negative_mean(ruleset.bind_stats(user, formula)) if formula else 0


def estimate_hostile_utility(ruleset: Ruleset, user: Combatant, ability: Ability, target: Combatant) -> ExpectedUtility:
    """Return the utility of `ability` against `target`. A turn that `target` loses counts as that turn's damage."""
    if ability.valid_targets and not can_affect_target(ruleset, ability.valid_targets, user, target):
        return ExpectedUtility()
    if ability.marks_target and not ability.is_attack:
        return estimate_support_utility(ruleset, ability, user)

    damage_utility = effect_utility = 0.0
    condition = ""
    for attack in ability_execution.plan_attack_sequence(ruleset, user, ability, AttackOptions()):
        hit_probability = (
            1.0
            if attack.is_direct and not attack.first_step.check
            else _estimate_hit_probability(ruleset, user, attack, target)
        )
        for step in attack.steps:
            if step.when or step.recipients == "self":
                continue
            failure_probability = 1.0
            if step.save:
                save_only_attack = replace(attack, steps=(replace(step, kind="direct", check=None),))
                failure_probability = _estimate_hit_probability(ruleset, user, save_only_attack, target)
            damage = sum(_estimate_damage_taken(ruleset, user, part, attack.tags, target) for part in step.damage)
            damage_utility += hit_probability * _compute_post_save_damage_fraction(step, failure_probability) * damage
            if step.effect and not is_immune(ruleset, target, step.effect.condition_names[0]):
                debuff_utility = _estimate_debuff_utility(ruleset, step.effect, target, failure_probability)
                effect_utility = max(effect_utility, hit_probability * failure_probability * debuff_utility)
                condition = condition or step.effect.condition_names[0]
    return ExpectedUtility(damage_utility, effect_utility, condition)


def _compute_post_save_damage_fraction(step: AbilityStep, failure_probability: float) -> float:
    """Return the mean fraction of the damage of `step` that remains after its saving throw."""
    if step.kind != "direct":
        return 1.0
    if step.negates:
        return failure_probability
    return failure_probability + (1 - failure_probability) / 2


def _estimate_hit_probability(ruleset: Ruleset, user: Combatant, ability: Ability, target: Combatant) -> float:
    with suppress(TooManyOutcomesError):
        return compute_hit_probability(ruleset, user, ability, target, AttackOptions())
    return _FALLBACK_HIT_PROBABILITY


def _estimate_damage_taken(
    ruleset: Ruleset, user: Combatant, part: DamagePart, tags: Sequence[str], target: Combatant
) -> float:
    """Return the mean damage of `part` after the immunities, resistances and vulnerabilities of `target`."""
    keywords = {
        modifier.keyword
        for modifier in collect_modifiers(ruleset, target, _DAMAGE_MULTIPLIERS.keys())
        if modifier.subject in (part.type, "all") and set(modifier.bypass_tags).isdisjoint(tags)
    }
    return _compute_mean_damage(ruleset, user, part) * prod(_DAMAGE_MULTIPLIERS[keyword] for keyword in keywords)


def _estimate_effect_duration_turns(effect: EffectSpec, failure_probability: float = 1.0) -> float:
    """Return the mean number of turns that `effect` lasts, given the probability of failing the save that ends it."""
    if effect.until or effect.once:
        return 1
    if effect.ends:
        return sum(failure_probability**turn for turn in range(_MAX_EFFECT_TURN_COUNT))
    return _MAX_EFFECT_TURN_COUNT


def _list_effect_modifiers(ruleset: Ruleset, effect: EffectSpec) -> list[Modifier]:
    """Return the modifiers of `effect`, followed by those of its conditions."""
    modifiers = build_effect_modifiers(ruleset.config, effect.modifiers, "")
    for condition_name in effect.condition_names:
        for name, definition in ruleset.list_condition_with_includes(condition_name):
            modifiers += build_condition_modifiers(name, definition, 1)
    return modifiers


def _estimate_dealt_prevented_fractions(ruleset: Ruleset, effect: EffectSpec) -> tuple[float, float]:
    """Return the fractions by which `effect` increases the damage that its target deals, and reduces what it takes."""
    dealt_fraction = prevented_fraction = 0.0
    for modifier in _list_effect_modifiers(ruleset, effect):
        if modifier.predicate and modifier.predicate.text == "ranged":  # Attacks are assumed to be made in melee.
            continue
        fraction = _DAMAGE_FRACTION_BY_KEYWORD.get(modifier.keyword, 0.0)
        if modifier.amount and not modifier.amount.variables and not modifier.keyword:
            fraction += _BONUS_POINT_DAMAGE_FRACTION * compute_non_negative_mean(modifier.amount)
        if modifier.selectors & {"attack", "melee", "deals"}:
            dealt_fraction += fraction
        elif modifier.selectors & {"against:attack", "defense"}:
            prevented_fraction += fraction if "defense" in modifier.selectors else -fraction
        elif modifier.keyword in ("resist", "half"):
            prevented_fraction = max(prevented_fraction, _ADVANTAGE_DAMAGE_FRACTION)
    return dealt_fraction, prevented_fraction


def _is_incapacitating(ruleset: Ruleset, effect: EffectSpec) -> bool:
    conditions = chain.from_iterable(map(ruleset.list_condition_with_includes, effect.condition_names))
    return any(name in ruleset.down_conditions or definition.cannot_act for name, definition in conditions)


def _estimate_debuff_utility(
    ruleset: Ruleset, effect: EffectSpec, target: Combatant, failure_probability: float
) -> float:
    """Return the damage that `effect` prevents `target` from dealing, plus its periodic damage, over its duration."""
    is_incapacitating = _is_incapacitating(ruleset, effect)
    lost_fraction = 1.0
    if not is_incapacitating:
        lost_fraction = min(1.0, max(0.0, -sum(_estimate_dealt_prevented_fractions(ruleset, effect))))
    periodic_damage = 0.0
    if effect.damage and not effect.damage.formula.variables:
        periodic_damage = compute_non_negative_mean(effect.damage.formula)
    # An effect with no end condition, such as prone, is assumed to be removed on the next turn.
    turn_count = 1.0
    if effect.duration or effect.ends or is_incapacitating:
        turn_count = _estimate_effect_duration_turns(effect, failure_probability)
    return (lost_fraction * estimate_damage_per_turn(ruleset, target) + periodic_damage) * turn_count


def estimate_support_utility(ruleset: Ruleset, ability: Ability, ally: Combatant) -> ExpectedUtility:
    """Return the utility of the effect of `ability` on `ally`, assumed to take as much damage per round as it deals."""
    if not (effect := ability.first_step.effect):
        return ExpectedUtility()
    dealt_fraction, prevented_fraction = _estimate_dealt_prevented_fractions(ruleset, effect)
    damage_per_turn = estimate_damage_per_turn(ruleset, ally)
    utility_per_turn = dealt_fraction * damage_per_turn + prevented_fraction * damage_per_turn
    return ExpectedUtility(0, utility_per_turn * _estimate_effect_duration_turns(effect), effect.condition_names[0])
