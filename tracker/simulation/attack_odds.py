"""The outcome probabilities of an attack or damage command, computed before it is executed."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.handlers.attacks import AttackCommand
from tracker.commands.handlers.damage import DamageCommand
from tracker.commands.parsing.targets import Targets
from tracker.core.dice.distributions import TooManyOutcomesError
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.combat import ability_execution, attack_rolls, checks, costs, step_execution
from tracker.engine.combat.abilities import Ability
from tracker.engine.combat.attack_rolls import AttackOptions
from tracker.engine.combat.contests import roll_stat_check
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset
from tracker.game.state import GameState
from tracker.simulation.enumeration import (
    SamplingDice,
    WorkBudget,
    compute_equality_key,
    extract_subencounter,
    iter_execution_outcomes,
    reset_context,
)

_WORK_BUDGET = 30_000
_MAX_SAMPLE_COUNT = 400
_MAX_SAMPLED_DICE_COUNT = 5 * _WORK_BUDGET
_MAX_TARGET_COUNT = 12
# Rounding removes the floating-point error of a sum, so that a certain outcome is exactly 1.
_PROBABILITY_DIGITS = 12

type _AttackerAndTarget = tuple[Combatant, Combatant]


class AttackOdds(Struct, frozen=True):
    """The odds for one target.

    If `target` is None, they cover all the targets of a volley, and the two probabilities are expected counts.
    """

    target: Combatant | None
    mean_damage: float
    down_probability: float
    kill_probability: float
    is_exact: bool = True


def compute_hit_probability(
    ruleset: Ruleset, attacker: Combatant, attack: Ability, target: Combatant, options: AttackOptions
) -> float:
    """Return the probability that the first roll of `attack` hits, or that `target` fails an area attack's save."""
    encounter = Encounter(combatants=(target,) if attacker.id == target.id else (attacker, target))
    context = RulesContext(ruleset, encounter, SamplingDice(0))
    first_attack = costs.expand_attack_sequence(ruleset, attacker, attack)[0]

    def roll_to_hit() -> bool:
        if not first_attack.is_direct:
            return bool(attack_rolls.roll_attack(context, attacker, first_attack, target, options).result)
        if check := first_attack.first_step.check:
            return roll_stat_check(context, check, attacker, target, options.roll_options)
        if not (save := first_attack.first_step.save):
            return True
        tags = (*first_attack.tags, *options.tags)
        saving_throw = checks.resolve_saving_throw_dc(
            context, save, attacker, options.roll_options, tags, first_attack.facts
        )
        return not saving_throw.roll_and_commit_save(context, target).passed

    outcomes = iter_execution_outcomes(context, encounter, roll_to_hit, WorkBudget(_WORK_BUDGET))
    return round(sum(probability for is_hit, probability in outcomes if is_hit), _PROBABILITY_DIGITS)


def compute_attack_odds(
    state: GameState, command: AttackCommand | DamageCommand, on_progress: ProgressCallback = ignore_progress
) -> list[AttackOdds]:
    """Return the odds of `command` for each target: exact if the work budget allows it, sampled otherwise."""
    context = state.create_context()
    attacks: Sequence[tuple[Combatant, Ability]]
    if isinstance(command, DamageCommand):
        attacks = []
        targets = command.targets.resolve_living_combatants(context)
        options = AttackOptions()
    else:
        attacks, targets, options = command.build_plan(context)
    sequence: Sequence[Ability] = []
    if attacks:
        attacker, attack = attacks[0]
        if not attack.is_attack or attacker in targets or (attack.area and "cast" not in attack.area.timings):
            return []
        if len(attacks) > 1 and len(targets) > 1:
            return [_estimate_total_odds_by_sampling(state, command, targets, on_progress)]
        sequence = ability_execution.plan_attack_sequence(state.ruleset, attacker, attack, options)
    reported_targets = list({target.id: target for target in targets}.values())[:_MAX_TARGET_COUNT]
    has_shared_rays = len(reported_targets) > 1 and any(ability.is_multi_ray_spell for ability in sequence)

    def build_target_command(target: Combatant) -> EncounterCommand:
        if has_shared_rays:  # a sole target would also receive the rays of the other targets
            return command
        return replace(command, targets=Targets.from_combatants([target]))

    def sample_target_odds(target: Combatant) -> AttackOdds:
        return replace(
            _estimate_total_odds_by_sampling(state, build_target_command(target), [target], on_progress), target=target
        )

    def compute_target_odds(target: Combatant) -> AttackOdds:
        budget = WorkBudget(_WORK_BUDGET, on_progress)
        try:
            if attacks:
                return _compute_exact_attack_odds(state, attacks, target, targets, options, budget)
            return _compute_exact_damage_odds(state, build_target_command(target), target, budget)
        except TooManyOutcomesError:
            return sample_target_odds(target)

    all_odds = [compute_target_odds(target) for target in reported_targets]
    # The rays of a killed target go to the other targets, which a per-target enumeration cannot model.
    if has_shared_rays and any(odds.kill_probability for odds in all_odds):
        return [sample_target_odds(target) for target in reported_targets]
    return all_odds


def _build_odds_from_outcomes(
    ruleset: Ruleset, target: Combatant, outcomes: Iterable[tuple[Combatant, float]], mean_damage: float
) -> AttackOdds:
    """Return the odds for `target`, given each of its final states and their probabilities in `outcomes`."""
    down_probability = kill_probability = 0.0
    for updated_target, probability in outcomes:
        if updated_target.dead:
            kill_probability += probability
        if ruleset.is_up(target) and not ruleset.is_up(updated_target):
            down_probability += probability
    return AttackOdds(
        target, mean_damage, round(down_probability, _PROBABILITY_DIGITS), round(kill_probability, _PROBABILITY_DIGITS)
    )


def _compute_exact_damage_odds(
    state: GameState, command: EncounterCommand, target: Combatant, budget: WorkBudget
) -> AttackOdds:
    encounter = extract_subencounter(state.encounter, {target.id})
    context = RulesContext(state.ruleset, encounter, SamplingDice(0))

    def execute_command() -> Combatant:
        command.run(context)
        return context.get_combatant(target.id)

    outcomes = list(iter_execution_outcomes(context, encounter, execute_command, budget))
    mean_damage = sum((target.hp - updated_target.hp) * probability for updated_target, probability in outcomes)
    return _build_odds_from_outcomes(state.ruleset, target, outcomes, mean_damage)


def _compute_exact_attack_odds(
    state: GameState,
    attacks: Sequence[tuple[Combatant, Ability]],
    target: Combatant,
    all_targets: Sequence[Combatant],
    options: AttackOptions,
    budget: WorkBudget,
) -> AttackOdds:
    """Propagate the distribution of attacker and target states through each attack roll, merging equal states."""
    ruleset = state.ruleset
    mean_damage = 0.0
    target_states = [(target, 1.0)]
    for attacker, attack in attacks:
        encounter = extract_subencounter(state.encounter, {attacker.id, target.id})
        final_states: list[tuple[Combatant, float]] = []
        pair_states: list[tuple[_AttackerAndTarget, float]] = []
        for target_state, probability in target_states:
            # The remaining attackers of a volley skip a target that has gone down.
            if target_state.dead or (ruleset.is_up(target) and not ruleset.is_up(target_state)):
                final_states.append((target_state, probability))
            else:
                pair_states.append(((attacker, target_state), probability))
        for index, ability in enumerate(ability_execution.plan_attack_sequence(ruleset, attacker, attack, options)):
            if ability.is_multi_ray_spell and all_targets[index % len(all_targets)].id != target.id:
                continue
            is_paid = index > 0 and not ability.has_cost_per_attack_roll and not attack.multiattack_sequence
            outcomes: list[tuple[_AttackerAndTarget, int, float]] = []
            for pair, pair_probability in pair_states:
                branches = _iter_attack_roll_outcomes(
                    ruleset, encounter, pair, ability, options, budget, is_paid=is_paid
                )
                for (next_pair, damage), branch_probability in branches:
                    outcomes.append((next_pair, damage, pair_probability * branch_probability))
            mean_damage += sum(damage * probability for _, damage, probability in outcomes)
            pair_states = _merge_equal_outcomes((pair, probability) for pair, _, probability in outcomes)
        attacked_states = [(target_state, probability) for (_, target_state), probability in pair_states]
        target_states = _merge_equal_outcomes(final_states + attacked_states)
    return _build_odds_from_outcomes(ruleset, target, target_states, mean_damage)


def _iter_attack_roll_outcomes(
    ruleset: Ruleset,
    base_encounter: Encounter,
    pair: _AttackerAndTarget,
    attack: Ability,
    options: AttackOptions,
    budget: WorkBudget,
    *,
    is_paid: bool,
) -> Iterator[tuple[tuple[_AttackerAndTarget, int], float]]:
    """Yield ((updated `pair`, damage dealt), probability) for each outcome of one attack roll."""
    attacker, target = pair
    pair_by_id = {target.id: target, attacker.id: attacker}
    combatants = tuple(pair_by_id.get(combatant.id, combatant) for combatant in base_encounter.combatants)
    encounter = replace(base_encounter, combatants=combatants)
    context = RulesContext(ruleset, encounter, SamplingDice(0))

    def execute_attack() -> tuple[_AttackerAndTarget, int]:
        totals = step_execution.AttackTotals()
        ability_execution.pay_cost_and_execute_steps(
            context, attacker.id, attack, [target], options, totals, is_paid=is_paid
        )
        return (context.get_combatant(attacker.id), context.get_combatant(target.id)), totals.damage_dealt

    return iter_execution_outcomes(context, encounter, execute_attack, budget)


def _merge_equal_outcomes[T](outcomes: Iterable[tuple[T, float]]) -> list[tuple[T, float]]:
    """Return each distinct value of `outcomes` with the sum of its probabilities."""
    outcomes_by_key: dict[bytes, tuple[T, float]] = {}
    for value, probability in outcomes:
        key = compute_equality_key(value)
        _, previous_probability = outcomes_by_key.get(key, (value, 0.0))
        outcomes_by_key[key] = value, probability + previous_probability
    return list(outcomes_by_key.values())


def _estimate_total_odds_by_sampling(
    state: GameState, command: EncounterCommand, targets: Sequence[Combatant], on_progress: ProgressCallback
) -> AttackOdds:
    """Estimate the odds of `command`, summed over `targets`, by executing it with random dice."""
    context = state.create_context()
    dice = SamplingDice(0)
    total_damage = down_count = kill_count = sample_count = 0
    while sample_count < _MAX_SAMPLE_COUNT and dice.rolled_dice_count < _MAX_SAMPLED_DICE_COUNT:
        on_progress()
        reset_context(context, state.encounter, dice)
        command.run(context)
        sample_count += 1
        for target in targets:
            updated_target = context.get_combatant(target.id)
            total_damage += target.hp - updated_target.hp
            if context.is_up(target) and not context.is_up(updated_target):
                down_count += 1
            if updated_target.dead:
                kill_count += 1
    return AttackOdds(
        None, total_damage / sample_count, down_count / sample_count, kill_count / sample_count, is_exact=False
    )
