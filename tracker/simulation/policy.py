"""The action policy of a simulated fight: heal downed allies, or else choose the action with the highest utility."""

import random
from collections.abc import Sequence
from heapq import nlargest, nsmallest
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.handlers.attacks import list_switchable_traits
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter
from tracker.engine.combat import costs, counters, persistent_effects, turn_budget
from tracker.engine.combat.abilities import Ability, split_slot_level
from tracker.engine.combat.ability_scaling import scale_ability
from tracker.engine.combat.attack_rolls import AttackOptions
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.engine.combat.concentration import CONCENTRATING_CONDITION
from tracker.engine.combat.health import can_act
from tracker.engine.combat.turn_budget import ActionCosts
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset
from tracker.simulation.enumeration import compute_equality_key
from tracker.simulation.expected_utility import (
    ExpectedUtility,
    compute_mean_healing,
    estimate_hostile_utility,
    estimate_support_utility,
)
from tracker.simulation.options import SpendingMode, TargetingMode
from tracker.simulation.side_tracking import SideTrackingContext

ASSUMED_AREA_TARGET_COUNT = 3
REST_PERIODS = ("nap", "night")
_SPENDABLE_FRACTIONS = {"all": 1.0, "half": 0.5, "none": 0.0}
_MAX_SLOT_LEVEL = 9
_DEFAULT_OPTIONS = AttackOptions()


class CandidateAbility(Struct, eq=False):
    """An ability that the policy can choose, with its cached utilities."""

    ability: Ability
    # The two differ in their enabled traits.
    first_round_options: AttackOptions
    later_round_options: AttackOptions
    max_target_count: int
    action_costs: ActionCosts
    # Keyed by the id of the target's `AbilitySet`.
    utility_by_ability_set_id: dict[int, ExpectedUtility] = {}


class AbilitySet(Struct):
    """The abilities shared by combatants with identical sheets, so that their utilities are computed once."""

    id: int
    # A turn uses one candidate from each group that costs no action, and as many from each other group as its budget
    # allows. Free abilities come first.
    own_turn_candidate_groups: list[list[CandidateAbility]]
    between_turn_candidates: list[CandidateAbility]
    healing_candidates: list[CandidateAbility]
    reactions: list[Ability]


class PlannedAction(Struct, gc=False):
    """A chosen ability, with its targets and options."""

    candidate: CandidateAbility
    targets: list[Combatant]
    attack_options: AttackOptions


class CombatPolicy:
    """The action selector of a simulation. Spending limits are relative to the resources in `initial_encounter`."""

    def __init__(
        self, ruleset: Ruleset, initial_encounter: Encounter, spending_mode: SpendingMode, targeting_mode: TargetingMode
    ) -> None:
        self.target_rng = random.Random(0)
        self._ruleset = ruleset
        self._spendable_fraction = _SPENDABLE_FRACTIONS[spending_mode]
        self._targeting_mode = targeting_mode
        self._initial_combatants = {combatant.id: combatant for combatant in initial_encounter.combatants}
        self._ability_sets_by_sheet: dict[bytes, AbilitySet] = {}
        self._ability_sets_by_combatant_id: dict[int, tuple[Combatant, AbilitySet]] = {}

    def get_ability_set(self, combatant: Combatant) -> AbilitySet:
        """Return the ability set of `combatant`, cached until its stats, attacks or plugin state change."""
        if cache_entry := self._ability_sets_by_combatant_id.get(combatant.id):
            cached_combatant, ability_set = cache_entry
            if (
                cached_combatant.stats is combatant.stats
                and cached_combatant.attacks is combatant.attacks
                and cached_combatant.form is combatant.form
                and cached_combatant.plugin_state == combatant.plugin_state
            ):
                return ability_set
        abilities = get_abilities(self._ruleset, combatant)
        sheet_key = compute_equality_key(
            (combatant.attacks, combatant.stats, combatant.form, combatant.marker, len(abilities))
        )
        if sheet_key not in self._ability_sets_by_sheet:
            self._ability_sets_by_sheet[sheet_key] = self._build_ability_set(combatant, abilities)
        ability_set = self._ability_sets_by_sheet[sheet_key]
        self._ability_sets_by_combatant_id[combatant.id] = combatant, ability_set
        return ability_set

    def _build_ability_set(self, combatant: Combatant, abilities: Sequence[Ability]) -> AbilitySet:
        ruleset = self._ruleset
        trait_names = list_switchable_traits(ruleset, combatant)
        # A trait that adds attack options, such as a charge, applies only in the first round.
        later_trait_names = [name for name in trait_names if not ruleset.get_traits(combatant)[name].attack_options]
        first_round_options = AttackOptions(enabled_traits=tuple(trait_names))
        later_round_options = AttackOptions(enabled_traits=tuple(later_trait_names))
        between_turn_candidates = []
        own_turn_candidates = []
        for ability in abilities:
            action_costs = () if combatant.marker else turn_budget.get_action_costs(ruleset, ability)
            if ability.is_direct:
                target_count = ability.typical_target_count or (
                    ASSUMED_AREA_TARGET_COUNT if ability.is_direct_with_save else 1
                )
                candidate = CandidateAbility(ability, _DEFAULT_OPTIONS, _DEFAULT_OPTIONS, target_count, action_costs)
            else:
                candidate = CandidateAbility(ability, first_round_options, later_round_options, 1, action_costs)
            if turn_budget.is_used_between_turns(ruleset, ability):
                between_turn_candidates.append(candidate)
            elif not ability.reaction and not ability.is_permanent_aura:
                own_turn_candidates.append(candidate)
        groups: dict[tuple[bool, bool], list[CandidateAbility]] = {}
        for candidate in own_turn_candidates:
            groups.setdefault((not candidate.ability.free, bool(candidate.action_costs)), []).append(candidate)
        healing_candidates = [candidate for candidate in own_turn_candidates if candidate.ability.first_step.heal]
        healing_candidates.sort(
            key=lambda candidate: (
                not candidate.ability.free,
                [cost.counter for cost in candidate.ability.cost.counters],
            )
        )
        return AbilitySet(
            id=len(self._ability_sets_by_sheet),
            own_turn_candidate_groups=[groups[key] for key in sorted(groups)],
            between_turn_candidates=between_turn_candidates,
            healing_candidates=healing_candidates,
            reactions=[ability for ability in abilities if ability.is_retroactive],
        )

    def list_available_reactions(self, combatant: Combatant) -> list[Ability]:
        """Return the reactions that `combatant` can pay for and whose effect it does not already have."""
        if not can_act(self._ruleset, combatant):
            return []
        reactions = []
        for ability in self.get_ability_set(combatant).reactions:
            effect = ability.first_step.effect
            condition_name = effect.condition_names[0] if effect else ""
            if (
                not combatant.has_condition(condition_name)
                and turn_budget.is_within_budget(self._ruleset, combatant, ability)
                and self._can_pay_within_spending_limit(combatant, ability)
            ):
                reactions.append(ability)
        return reactions

    def can_spend_counter(self, combatant: Combatant, counter_name: str, amount: int = 1) -> bool:
        """Return whether the spending mode lets `combatant` spend `amount` of a counter that only a rest refills."""
        initial_combatant = self._initial_combatants.get(combatant.id, combatant)
        value = self._ruleset.get_counter_value(combatant, counter_name)
        initial_value = self._ruleset.get_counter_value(initial_combatant, counter_name)
        return value - amount >= initial_value * (1 - self._spendable_fraction)

    def _can_pay_within_spending_limit(self, combatant: Combatant, ability: Ability) -> bool:
        """Return whether both the rules and the spending mode let `combatant` pay for `ability`."""
        if costs.find_unavailable_reason(self._ruleset, combatant, ability):
            return False
        if self._spendable_fraction == 1 or combatant.side != "party":
            return True
        cost = ability.cost
        if cost.limit and cost.period in REST_PERIODS:
            initial_use_count = self._initial_combatants.get(combatant.id, combatant).use_counts.get(ability.name, 0)
            spent_count = combatant.use_counts.get(ability.name, 0) - initial_use_count
            if spent_count + 1 > (cost.limit - initial_use_count) * self._spendable_fraction:
                return False
        return all(
            self.can_spend_counter(combatant, name, amount)
            for name, amount in costs.list_counter_costs(self._ruleset, combatant, ability)
            if counters.get_refill_period(self._ruleset, combatant, name) in REST_PERIODS
        )

    def filter_candidates_within_budget(
        self, combatant: Combatant, candidates: Sequence[CandidateAbility]
    ) -> list[CandidateAbility]:
        affordable_candidates = []
        # Neighboring candidates nearly always have the same costs.
        action_costs: ActionCosts = ()
        missing_action = None
        for candidate in candidates:
            if candidate.action_costs != action_costs:
                action_costs = candidate.action_costs
                missing_action = turn_budget.find_missing_action(self._ruleset, combatant, action_costs)
            if not missing_action:
                affordable_candidates.append(candidate)
        return affordable_candidates

    def _find_usable_attack_options(
        self, context: RulesContext, combatant: Combatant, candidate: CandidateAbility
    ) -> AttackOptions | None:
        """Return the options to use `candidate` with, or None if it is unusable.

        If no slot of the ability's level remains, the options select the next available level.
        """
        ability = candidate.ability
        if ability.requires_concentration and combatant.has_condition(CONCENTRATING_CONDITION):
            return None
        if ability.area and costs.find_active_upkeep(combatant, ability):
            return None
        is_later_round = context.fight and context.fight.round > 1
        options = candidate.later_round_options if is_later_round else candidate.first_round_options
        if costs.has_no_cost_or_requirement(combatant, ability) or self._can_pay_within_spending_limit(
            combatant, ability
        ):
            return options
        base_level = ability.cost.slot_level
        if not base_level:
            return None
        for level in range(base_level + 1, _MAX_SLOT_LEVEL + 1):
            prefixes = (split_slot_level(cost.counter)[0] for cost in ability.cost.counters)
            if not any(combatant.counters.get(f"{prefix}{level}") for prefix in prefixes):
                continue
            if self._can_pay_within_spending_limit(combatant, scale_ability(self._ruleset, combatant, ability, level)):
                return replace(options, slot_level=level)
        return None

    def plan_downed_ally_healing(
        self, context: RulesContext, healer: Combatant, candidates: Sequence[CandidateAbility]
    ) -> PlannedAction | None:
        """Return an action that heals allies at 0 HP with the first usable ability in `candidates`, or None."""
        downed_allies = [
            combatant
            for combatant in context.combatants
            if combatant.hp <= 0 and not combatant.dead and not combatant.is_enemy_of(healer)
        ]
        if not downed_allies:
            return None
        for candidate in candidates:
            if _is_self_only(candidate.ability):
                continue
            if options := self._find_usable_attack_options(context, healer, candidate):
                return PlannedAction(candidate, downed_allies[: candidate.ability.typical_target_count or 1], options)
        return None

    def choose_targets_and_action(
        self, context: SideTrackingContext, combatant: Combatant, candidates: Sequence[CandidateAbility]
    ) -> PlannedAction | None:
        """Return the action in `candidates` with the highest utility, or None.

        The targets are selected first. Other enemies are tried only if no action has any utility against them.
        """
        usable_candidates = []
        max_target_count = 0
        for candidate in candidates:
            if options := self._find_usable_attack_options(context, combatant, candidate):
                usable_candidates.append((candidate, options))
                max_target_count = max(max_target_count, candidate.max_target_count)
        targets_foes = combatant.side != "foe"
        if self._targeting_mode == "weakest":
            all_enemies = context.list_up_combatants(is_foe_side=targets_foes)
            enemies = nsmallest(max_target_count, all_enemies, key=attrgetter("hp"))
        else:
            enemies = context.sample_up_combatants(max_target_count, self.target_rng, is_foe_side=targets_foes)
        if not enemies:
            return None
        if action := self._find_best_action_against(context, combatant, usable_candidates, enemies):
            return action
        for enemy in context.list_up_combatants(is_foe_side=targets_foes):
            if action := self._find_best_action_against(context, combatant, usable_candidates, [enemy]):
                return action
        return None

    def _find_best_action_against(
        self,
        context: SideTrackingContext,
        user: Combatant,
        usable_candidates: Sequence[tuple[CandidateAbility, AttackOptions]],
        enemies: list[Combatant],
    ) -> PlannedAction | None:
        best_action = None
        best_utility = 0.0
        for candidate, options in usable_candidates:
            if candidate.ability.is_hostile:
                targets = enemies[: candidate.max_target_count]
                utility = self._compute_hostile_utility(context, user, candidate, targets)
            else:
                utility, targets = self._choose_support_targets(context, user, candidate)
            if len(candidate.action_costs) == 1:  # An ability that takes two actions must be worth two.
                utility /= candidate.action_costs[0][1]
            if utility > best_utility:
                best_action = PlannedAction(candidate, targets, options)
                best_utility = utility
        return best_action

    def _compute_hostile_utility(
        self, context: RulesContext, user: Combatant, candidate: CandidateAbility, targets: list[Combatant]
    ) -> float:
        """Return the total utility of `candidate` against those `targets` that are not temporarily immune to it."""
        utility = 0.0
        for target in targets:
            if target.plugin_state:
                immunity_key = persistent_effects.get_immunity_state_key(user.id, candidate.ability)
                if immunity_key.get_value(target) > context.clock:
                    continue
            utility += self._get_or_estimate_utility(user, candidate, target)
        return utility

    def _choose_support_targets(
        self, context: SideTrackingContext, user: Combatant, candidate: CandidateAbility
    ) -> tuple[float, list[Combatant]]:
        """Return the total utility of `candidate` for the allies that benefit most from it, and those allies."""
        ability = candidate.ability
        allies = [user] if _is_self_only(ability) else context.list_up_combatants(is_foe_side=user.side == "foe")
        mean_healing = compute_mean_healing(self._ruleset, user, ability)

        def compute_ally_utility(ally: Combatant) -> float:
            needs_healing = ally.hp * 2 <= ally.max_hp
            healed_hp = min(mean_healing, ally.max_hp - ally.hp) if needs_healing else 0
            return healed_hp + self._get_or_estimate_utility(user, candidate, ally)

        targets = nlargest(ability.typical_target_count or 1, allies, key=compute_ally_utility)
        return sum(map(compute_ally_utility, targets)), targets

    def _get_or_estimate_utility(self, user: Combatant, candidate: CandidateAbility, target: Combatant) -> float:
        """Return the utility of `candidate` for `target`, estimating it once for each ability set."""
        cache = candidate.utility_by_ability_set_id
        ability_set_id = self.get_ability_set(target).id
        if ability_set_id not in cache:
            cache[ability_set_id] = _estimate_base_utility(self._ruleset, user, candidate.ability, target)
        return cache[ability_set_id].compute_total(target)


def _estimate_base_utility(ruleset: Ruleset, user: Combatant, ability: Ability, target: Combatant) -> ExpectedUtility:
    """Estimate the utility from stats and attacks alone, so that the cached value does not depend on the run order."""
    base_user = Combatant(id=1, name="", hp=1, max_hp=1, stats=user.stats, attacks=user.attacks, form=user.form)
    base_target = Combatant(id=2, name="", hp=1, max_hp=1, stats=target.stats, attacks=target.attacks, form=target.form)
    if ability.is_hostile:
        return estimate_hostile_utility(ruleset, base_user, ability, base_target)
    return estimate_support_utility(ruleset, ability, base_target)


def _is_self_only(ability: Ability) -> bool:
    """Return whether `ability` applies to its user, or is free and limited with no target count, like a rage."""
    return not ability.needs_target or (bool(ability.cost.limit) and ability.free and not ability.typical_target_count)


def list_rest_refilled_counters(ruleset: Ruleset, combatant: Combatant) -> list[str]:
    """Return the names of the counters of `combatant` that only a rest refills."""
    return [name for name in combatant.counters if counters.get_refill_period(ruleset, combatant, name) in REST_PERIODS]
