"""Monte Carlo simulation of a fight, or of a sequence of fights and rests, through the rules engine."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.handlers.attacks import list_switchable_traits
from tracker.commands.handlers.time import BaseRestCommand
from tracker.commands.parsing.targets import iter_living_combatants
from tracker.commands.removal import finalize_command
from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter
from tracker.core.model.frozen_mapping import EMPTY_MAPPING
from tracker.core.model.names import strip_number_suffix
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.core.text.suggestions import truncate_list
from tracker.engine.combat import ability_execution, items, turns
from tracker.engine.combat.abilities import Ability
from tracker.engine.combat.active_modifiers import compute_defense
from tracker.engine.combat.combatant_abilities import get_abilities, list_unsupported_features
from tracker.engine.combat.health import can_act
from tracker.engine.command import EncounterCommand
from tracker.engine.hooks import ShortRestHook
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import TARGET_DEFENSE_VARIABLE
from tracker.engine.timer.budget import ExecutionBudget
from tracker.engine.timer.scheduler import Scheduler
from tracker.simulation.enumeration import SamplingDice, reset_context
from tracker.simulation.options import SpendingMode, TargetingMode
from tracker.simulation.policy import (
    REST_PERIODS,
    CandidateAbility,
    CombatPolicy,
    PlannedAction,
    list_rest_refilled_counters,
)
from tracker.simulation.reactions import ReactionContext
from tracker.simulation.results import FRACTION_SCALE, MetricTotals, ParticipantSummary

MAX_SIMULATED_ROUNDS = 100
# After a short rest, a combatant uses items while below this fraction of its maximum HP.
_ITEM_USE_HP_FRACTION = 0.75


class SimulationPlan(Struct, frozen=True):
    """The input of a simulation."""

    ruleset: Ruleset
    encounter: Encounter
    # Executed in order in every run, so that a scene's dice are part of the forecast. None stands for a fight.
    steps: tuple[EncounterCommand | None, ...] = (None,)
    spending_mode: SpendingMode = "all"
    targeting_mode: TargetingMode = "random"


class FightSimulation:
    """An executor of the runs of one `SimulationPlan`."""

    def __init__(self, plan: SimulationPlan) -> None:
        self.plan = plan
        self._policy = CombatPolicy(plan.ruleset, plan.encounter, plan.spending_mode, plan.targeting_mode)
        self._context = ReactionContext(plan.ruleset, plan.encounter, self._policy.list_available_reactions)
        self._metric_totals: dict[tuple[str, str | int], int] = {}
        self._has_reactions = False

    def iter_starting_encounters(self) -> Iterator[Encounter]:
        """Yield the encounter at the start of each fight, ignoring the effects of earlier fights and rests."""
        context = self._context
        reset_context(context, self.plan.encounter, SamplingDice(0))
        for step in self.plan.steps:
            if step is None:
                yield context.build_encounter()
            elif not isinstance(step, BaseRestCommand):
                step.run(context)
                finalize_command(context)

    def summarize_participants(self) -> ParticipantSummary:
        """Summarize the combatants of all fights. Raise `UserError` if a fight cannot be simulated."""
        ruleset = self.plan.ruleset
        participants_by_id: dict[int, Combatant] = {}
        for encounter in self.iter_starting_encounters():
            # A marker takes part if it has abilities, as a lair does.
            living = [
                combatant
                for combatant in encounter.combatants
                if not combatant.dead and (not combatant.marker or get_abilities(ruleset, combatant))
            ]
            _validate_fight(ruleset, living)
            participants_by_id |= {combatant.id: combatant for combatant in living}
        participants = participants_by_id.values()
        foes = [combatant for combatant in participants if combatant.side == "foe"]
        names_without_attack = []
        unsupported_features = {}
        trait_names: list[str] = []
        for combatant in participants:
            if not get_abilities(ruleset, combatant):
                names_without_attack.append(combatant.name)
            if feature_names := list_unsupported_features(ruleset, combatant):
                unsupported_features[combatant.name] = feature_names
            trait_names += list_switchable_traits(ruleset, combatant)
        has_xp = "xp" in ruleset.config.stats
        return ParticipantSummary(
            party_names=tuple(combatant.name for combatant in encounter.party),
            names_without_attack=tuple(names_without_attack),
            unsupported_features=unsupported_features,
            foe_names=frozenset(foe.name for foe in foes),
            assumed_traits=tuple(dict.fromkeys(trait_names)),
            total_foe_xp=sum(ruleset.evaluate_stat(foe, "xp") for foe in foes if foe.owner_id is None) if has_xp else 0,
        )

    def simulate_runs(self, run_indexes: range, on_progress: ProgressCallback = ignore_progress) -> MetricTotals:
        """Return the totals of `run_indexes`. A run is seeded with its index, so it is the same in any process."""
        self._metric_totals = defaultdict(int, {("runs", ""): len(run_indexes)})
        for run_index in run_indexes:
            reset_context(self._context, self.plan.encounter, SamplingDice(run_index))
            self._policy.target_rng.seed(f"targets {run_index}")
            self._simulate_run(on_progress)
        return MetricTotals(self._metric_totals)

    def _simulate_run(self, on_progress: ProgressCallback) -> None:
        """Execute the steps of the plan until a fight is not won, and record the metrics."""
        result = "win"
        total_round_count = 0
        for step in self.plan.steps:
            if step is not None:
                self._execute_between_fight_command(step)
                continue
            result, round_count = self._simulate_fight(on_progress)
            total_round_count += round_count
            if result != "win":
                break
        self._record_metrics(result, total_round_count)

    def _record_metrics(self, result: str, round_count: int) -> None:
        ruleset = self._context.ruleset
        totals = self._metric_totals
        totals[result, ""] += 1
        totals["lasted", round_count] += 1
        totals["rounds", ""] += round_count
        for combatant in self._context.combatants:
            if combatant.side != "party":
                continue
            initial = self.plan.encounter.find_combatant(combatant.id) or replace(combatant, use_counts=EMPTY_MAPPING)
            remaining_hp = 0 if combatant.dead else max(0, combatant.hp)
            totals[ruleset.get_combatant_status(combatant), combatant.name] += 1
            totals["hp", combatant.name] += FRACTION_SCALE - FRACTION_SCALE * remaining_hp // combatant.max_hp
            totals["uses", combatant.name] += _compute_scaled_spent_use_fraction(ruleset, initial, combatant)

    def _execute_between_fight_command(self, command: EncounterCommand) -> None:
        """Execute `command` between two fights, with the healing that precedes or follows a rest."""
        context = self._context
        if isinstance(command, BaseRestCommand):
            if context.fight:
                turns.end_fight(context)
            self._heal_downed_allies()
        command.run(context)
        finalize_command(context)
        if isinstance(command, BaseRestCommand) and command.hook_type is ShortRestHook:
            self._use_short_rest_items()

    def _iter_living_non_foes(self) -> Iterator[Combatant]:
        non_foes = [combatant for combatant in self._context.combatants if combatant.side != "foe"]
        return iter_living_combatants(self._context, non_foes)

    def _heal_downed_allies(self) -> None:
        context = self._context
        for healer in self._iter_living_non_foes():
            candidates = self._policy.get_ability_set(healer).healing_candidates
            while can_act(context.ruleset, healer):
                action = self._policy.plan_downed_ally_healing(context, healer, candidates)
                if not action:
                    break
                self._execute_action_and_record_damage(healer, action)
                healer = context.get_combatant(healer.id)
                if any(context.get_combatant(target.id).hp <= 0 for target in action.targets):
                    break

    def _use_short_rest_items(self) -> None:
        context = self._context
        for item_name, item in context.ruleset.config.items.items():
            if not item.offered_after_short_rest:
                continue
            for combatant in self._iter_living_non_foes():
                while combatant.hp < combatant.max_hp * _ITEM_USE_HP_FRACTION:
                    if not self._policy.can_spend_counter(combatant, item.uses or item_name):
                        break
                    items.use_item(context, combatant.id, item_name, combatant.id)
                    combatant = context.get_combatant(combatant.id)

    def _simulate_fight(self, on_progress: ProgressCallback) -> tuple[str, int]:
        """Simulate one fight, and return its result ("win", "loss" or "draw") and its number of rounds."""
        context = self._context
        if not context.fight:
            turns.start_fight(context)
        ability_sets = {combatant.id: self._policy.get_ability_set(combatant) for combatant in context.combatants}
        self._has_reactions = any(ability_set.reactions for ability_set in ability_sets.values())
        legendary_ids = [
            combatant_id for combatant_id, ability_set in ability_sets.items() if ability_set.between_turn_candidates
        ]
        first_round = context.current_round
        acting_combatants = turns.list_acting_combatants(context)
        scheduler = Scheduler(context)
        while context.has_up_combatant_on_each_side() and context.current_round - first_round < MAX_SIMULATED_ROUNDS:
            on_progress()
            for combatant in acting_combatants:
                self._simulate_turn(combatant.id)
            if acting_combatants:
                for combatant_id in legendary_ids:
                    self._simulate_between_turn_action(combatant_id, acting_combatants[0])
            finalize_command(context)
            if context.has_up_combatant_on_each_side():
                context.budget = ExecutionBudget()  # each turn counts as a separate command
                acting_combatants = turns.advance_turn(context, scheduler=scheduler)
        if context.has_up_combatant_on_each_side():
            result = "draw"
        elif context.list_up_combatants(is_foe_side=False):
            result = "win"
        else:
            result = "loss"
        return result, min(MAX_SIMULATED_ROUNDS, max(1, context.current_round - first_round + 1))

    def _simulate_turn(self, combatant_id: int) -> None:
        context = self._context
        policy = self._policy
        combatant = context.get_combatant(combatant_id)
        ability_set = policy.get_ability_set(combatant)
        healing_action = None
        if ability_set.healing_candidates and can_act(context.ruleset, combatant):
            candidates = policy.filter_candidates_within_budget(combatant, ability_set.healing_candidates)
            healing_action = policy.plan_downed_ally_healing(context, combatant, candidates)
        if healing_action:
            self._execute_action_and_record_damage(combatant, healing_action)
        for candidates in ability_set.own_turn_candidate_groups:
            if candidates[0].action_costs:
                self._spend_turn_budget(combatant_id, candidates)
            elif not healing_action or healing_action.candidate not in candidates:
                self._execute_best_action(context.get_combatant(combatant_id), candidates)

    def _spend_turn_budget(self, combatant_id: int, candidates: Sequence[CandidateAbility]) -> None:
        """Use the best of `candidates` again and again, until none is within the budget or none is useful."""
        for _index in range(limits.MAX_SIMULATED_ACTIONS_PER_TURN):
            combatant = self._context.get_combatant(combatant_id)
            affordable_candidates = self._policy.filter_candidates_within_budget(combatant, candidates)
            if not affordable_candidates or not self._execute_best_action(combatant, affordable_candidates):
                return

    def _execute_best_action(self, combatant: Combatant, candidates: Sequence[CandidateAbility]) -> bool:
        """Use the best of `candidates`, and return False if `combatant` cannot act or none of them is useful."""
        context = self._context
        if not can_act(context.ruleset, combatant):
            return False
        action = self._policy.choose_targets_and_action(context, combatant, candidates)
        if action:
            self._execute_action_and_record_damage(combatant, action)
        return action is not None

    def _simulate_between_turn_action(self, combatant_id: int, turn_owner: Combatant) -> None:
        """Let `combatant_id` act after the turn of `turn_owner`, if they are enemies."""
        context = self._context
        combatant = context.find_combatant(combatant_id)
        if combatant and combatant.is_enemy_of(turn_owner):
            self._execute_best_action(combatant, self._policy.get_ability_set(combatant).between_turn_candidates)

    def _execute_action_and_record_damage(self, user: Combatant, action: PlannedAction) -> None:
        context = self._context
        ability = action.candidate.ability
        if self._has_reactions and ability.is_hostile:
            totals = context.use_ability_with_reactions(user.id, ability, action.targets, action.attack_options)
        else:
            totals = ability_execution.use_ability(context, user.id, ability, action.targets, action.attack_options)
        subject = strip_number_suffix(user.name) if user.side == "foe" else user.name
        self._metric_totals["damage", subject] += totals.damage_dealt


def _compute_scaled_spent_use_fraction(ruleset: Ruleset, initial: Combatant, final: Combatant) -> int:
    """Return the fraction of the rest-refilled uses of `initial` that `final` has spent, scaled by `FRACTION_SCALE`."""
    limited_abilities = [
        ability
        for ability in get_abilities(ruleset, initial)
        if ability.cost.limit and ability.cost.period in REST_PERIODS
    ]
    counter_names = list_rest_refilled_counters(ruleset, initial)

    def count_remaining_uses(combatant: Combatant) -> int:
        counter_uses = sum(ruleset.get_counter_value(combatant, name) for name in counter_names)
        ability_uses = sum(
            ability.cost.limit - combatant.use_counts.get(ability.name, 0) for ability in limited_abilities
        )
        return counter_uses + ability_uses

    initial_count = count_remaining_uses(initial)
    if not initial_count:
        return 0
    return FRACTION_SCALE * max(0, initial_count - count_remaining_uses(final)) // initial_count


def _validate_fight(ruleset: Ruleset, combatants: Sequence[Combatant]) -> None:
    """Raise `UserError` if a side has no combatant up, or if a combatant lacks a defense that its enemies attack."""
    fighters = [combatant for combatant in combatants if not combatant.marker]
    if {combatant.side == "foe" for combatant in fighters if ruleset.is_up(combatant)} != {True, False}:
        raise UserError("A forecast requires a combatant who is up on each side: add the party or foes.")
    # Sides are identified by whether they are the foes' side.
    sides_needing_defense = {
        attacker.side != "foe"
        for attacker in combatants
        if any(_needs_target_defense(ruleset, ability) for ability in get_abilities(ruleset, attacker))
    }
    names_without_defense = [
        combatant.name
        for combatant in fighters
        if (combatant.side == "foe") in sides_needing_defense
        and any(compute_defense(ruleset, sheet) is None for sheet in (combatant, replace(combatant, form=None)))
    ]
    if names_without_defense:
        raise UserError(
            "These have no defense to be attacked against: {names}. Give them one with defense=.",
            names=truncate_list(names_without_defense),
        )


def _needs_target_defense(ruleset: Ruleset, ability: Ability) -> bool:
    if ability.percent is not None or ability.first_step.kind != "attack_roll" or ability.skill:
        return False
    attack_config = ruleset.config.attack
    check = attack_config.ranged if ability.ranged else attack_config.melee
    return TARGET_DEFENSE_VARIABLE in check.variables
