"""Adjustment of an ability to one use: its user's level, its slot, the chosen option and the chosen amount."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from tracker.core import limits
from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.errors import UserError
from tracker.core.model.combatant import Combatant
from tracker.engine.combat.abilities import (
    AMOUNT_VARIABLE,
    SLOT_LEVEL_VARIABLE,
    Ability,
    AbilityStep,
    DamagePart,
    split_slot_level,
)
from tracker.engine.ruleset import Ruleset
from tracker.engine.situation import NO_SITUATION, is_predicate_satisfied

_SIMPLE_DICE_PATTERN = re.compile(r"([0-9]+)(d[0-9]+)([-+].*)?")


def scale_ability(
    ruleset: Ruleset, user: Combatant, ability: Ability, level: int | None, option: str = "", amount: int = 1
) -> Ability:
    """Return `ability` as `user` would use it with a slot of `level`, with `option` and spending `amount`."""
    if ability.option_names:
        selected_option = option if option in ability.option_names else ability.option_names[0]
        ability = replace(ability, steps=tuple(step for step in ability.steps if step.option in ("", selected_option)))
    if ability.has_damage_predicate:
        ability = replace(
            ability, steps=tuple(_with_user_predicates_resolved(ruleset, user, step) for step in ability.steps)
        )
    if ability.scaling_stat:
        ability = _scale_by_stat(ruleset, user, ability)
    if level is not None:
        ability = _upcast_ability(ability, level)
    if ability.has_chosen_amount:
        costs = tuple(replace(cost, amount=cost.amount or amount) for cost in ability.cost.counters)
        ability = _with_variable(replace(ability, cost=replace(ability.cost, counters=costs)), AMOUNT_VARIABLE, amount)
    if SLOT_LEVEL_VARIABLE in ability.variables and ability.cost.slot_level is not None:
        ability = _with_variable(ability, SLOT_LEVEL_VARIABLE, ability.cost.slot_level)
    return ability


def _with_variable(ability: Ability, name: str, value: int) -> Ability:
    return replace(ability, steps=tuple(bind_step_variables(step, {name: value}) for step in ability.steps))


def bind_step_variables(step: AbilityStep, variables: Mapping[str, int]) -> AbilityStep:
    """Return `step` with `variables` replaced in its amounts. Stats are left as they are."""

    def bind_formula(formula: Formula) -> Formula:
        return formula.bind_variables((name, variables.get(name, name)) for name in formula.variables)

    def bind_part(part: DamagePart) -> DamagePart:
        return replace(part, formula=bind_formula(part.formula))

    if effect := step.effect:
        effect = replace(
            effect,
            damage=effect.damage and bind_part(effect.damage),
            heal=effect.heal and bind_formula(effect.heal),
            value=effect.value and bind_formula(effect.value),
        )
    return replace(
        step,
        damage=tuple(map(bind_part, step.damage)),
        heal=step.heal and bind_formula(step.heal),
        max_hp_loss=step.max_hp_loss and bind_formula(step.max_hp_loss),
        gives=tuple((name, bind_formula(amount)) for name, amount in step.gives),
        effect=effect,
    )


def _with_user_predicates_resolved(ruleset: Ruleset, user: Combatant, step: AbilityStep) -> AbilityStep:
    """Return `step` with the predicates that test only `bloodied` decided, so that a sheet shows the current dice."""
    parts = []
    for part in step.damage:
        if not part.predicate or part.predicate.variables != {"bloodied"}:
            parts.append(part)
        elif is_predicate_satisfied(ruleset, part.predicate, user, NO_SITUATION):
            parts.append(replace(part, predicate=None))
    return replace(step, damage=tuple(parts))


def _scale_by_stat(ruleset: Ruleset, combatant: Combatant, ability: Ability) -> Ability:
    stat_value = ruleset.evaluate_stat(combatant, ability.scaling_stat)
    increment_count = sum(1 for threshold in ability.scaling_thresholds if stat_value >= threshold)
    if not increment_count or not ability.first_step.damage:
        return ability
    if ability.scales_attack_roll_count:
        return _with_extra_dice_and_rolls(ability, increment_count, extra_dice=None, extra_roll_count=1)
    first_pool = ability.first_step.damage[0].formula.pools[0]
    extra_dice = parse_formula(f"{first_pool.die_count}d{first_pool.sides}")
    return _with_extra_dice_and_rolls(ability, increment_count, extra_dice, extra_roll_count=0)


def _upcast_ability(ability: Ability, level: int) -> Ability:
    base_level = ability.cost.slot_level
    if base_level is None:
        raise UserError(
            "{attack:attack} has no level: level= goes with a numbered counter, such as uses=slot1.",
            attack=ability.name,
        )
    if level < base_level:
        raise UserError("{attack:attack} needs level {minimum} or more.", attack=ability.name, minimum=base_level)
    costs = []
    for cost in ability.cost.counters:
        prefix, cost_level = split_slot_level(cost.counter)
        costs.append(replace(cost, counter=f"{prefix}{level}") if cost_level == base_level else cost)
    ability = replace(ability, cost=replace(ability.cost, counters=tuple(costs)))
    increment_count = min(level - base_level, limits.MAX_ATTACK_ROLLS_PER_ATTACK)
    return _with_extra_dice_and_rolls(ability, increment_count, ability.upcast_dice, ability.upcast_attack_roll_count)


def _with_extra_dice_and_rolls(
    ability: Ability, increment_count: int, extra_dice: Formula | None, extra_roll_count: int
) -> Ability:
    """Return `ability` with `extra_dice` and `extra_roll_count` attack rolls added `increment_count` times."""
    first_step = ability.first_step
    if extra_dice:
        first_step = _with_step_dice_added(first_step, extra_dice, increment_count)
    attack_roll_count = ability.attack_roll_count + extra_roll_count * increment_count
    return replace(ability, steps=(first_step, *ability.steps[1:]), attack_roll_count=attack_roll_count)


def _with_step_dice_added(step: AbilityStep, dice: Formula, multiplier: int) -> AbilityStep:
    """Return `step` with `dice` added `multiplier` times to its damage or healing, or else to that of its effect."""
    if step.damage:
        first_part = replace(step.damage[0], formula=_with_dice_added(step.damage[0].formula, dice, multiplier))
        return replace(step, damage=(first_part, *step.damage[1:]))
    if step.heal:
        return replace(step, heal=_with_dice_added(step.heal, dice, multiplier))
    effect = step.effect
    if effect and effect.damage:
        periodic_damage = replace(effect.damage, formula=_with_dice_added(effect.damage.formula, dice, multiplier))
        return replace(step, effect=replace(effect, damage=periodic_damage))
    if effect and effect.heal:
        return replace(step, effect=replace(effect, heal=_with_dice_added(effect.heal, dice, multiplier)))
    return step


def _with_dice_added(formula: Formula, dice: Formula, multiplier: int) -> Formula:
    """Return `formula` plus `multiplier` times `dice`. Identical dice share a pool, so one total can be entered."""
    if formula_match := _SIMPLE_DICE_PATTERN.fullmatch(formula.text):
        die_count, die, suffix = formula_match.groups("")
        if dice_match := re.fullmatch(f"([0-9]*){die}", dice.text):
            total_count = int(die_count) + int(dice_match[1] or 1) * multiplier
            return parse_formula(f"{total_count}{die}{suffix}")
    return parse_formula(formula.text + dice.signed_text * multiplier)
