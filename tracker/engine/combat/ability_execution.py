"""Execution of abilities, one attack roll and one step at a time, by a single user or as a volley."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracker.core import limits
from tracker.core.dice.formula import parse_formula
from tracker.core.errors import UserError
from tracker.core.model.combatant import Combatant, Effect, PluginStateKey
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat import (
    areas,
    concentration,
    conditions,
    costs,
    effect_application,
    health,
    turn_budget,
)
from tracker.engine.combat.abilities import Ability
from tracker.engine.combat.ability_line_syntax import validate_attack_roll_count
from tracker.engine.combat.ability_scaling import scale_ability
from tracker.engine.combat.attack_rolls import AttackOptions
from tracker.engine.combat.combatant_abilities import with_trait_options
from tracker.engine.combat.step_execution import AttackTotals, StepExecutor
from tracker.engine.context import RulesContext
from tracker.engine.hooks import AttackFinishedHook
from tracker.engine.ruleset import Ruleset

ATTACK_UNAVAILABLE_EVENT = register_event_type(
    "attack_held", "{combatant} cannot make {attack:attack} again", Severity.QUIET, Audience.GM
)
ATTACK_STOPPED_EVENT = register_event_type(
    "attack_stopped", "{other} has fallen, and {combatant} has {count:strikes} left", Severity.QUIET, Audience.GM
)
VOLLEY_EVENT = register_event_type(
    "volley",
    "{attackers} ×{count} attack: strikes {strikes}, hits {hits}, damage {damage}, fallen {fallen}",
    Severity.CAUTION,
    Audience.GM,
)
MIXED_VOLLEY_EVENT = register_event_type(
    "mixed_volley",
    "{combatant} and others ×{count} attack: strikes {strikes}, hits {hits}, damage {damage}, fallen {fallen}",
    Severity.CAUTION,
    Audience.GM,
)
VOLLEY_EVENT_CODES = frozenset({VOLLEY_EVENT.code, MIXED_VOLLEY_EVENT.code})

# For an attack sequence suspended because its target went down: the remaining attack rolls, and the slot level.
REMAINING_ATTACK_ROLLS_STATE_KEY = PluginStateKey("strikes_left")
_SUSPENDED_SLOT_LEVEL_STATE_KEY = PluginStateKey("strikes_left_level")


def use_ability(
    context: RulesContext, user_id: int, ability: Ability, targets: Sequence[Combatant], options: AttackOptions
) -> AttackTotals:
    """Make the combatant `user_id` use `ability` on each of `targets`, and return the totals."""
    ruleset = context.ruleset
    initial_user = context.get_combatant(user_id)
    remaining_count = REMAINING_ATTACK_ROLLS_STATE_KEY.get_value(initial_user)
    if options.is_resumed:
        options = replace(options, slot_level=_SUSPENDED_SLOT_LEVEL_STATE_KEY.get_value(initial_user) or None)
    else:
        action_costs = turn_budget.get_action_costs(ruleset, ability, is_reaction=options.is_reaction)
        turn_budget.spend_actions(context, initial_user, action_costs)
    if remaining_count:
        context.replace_combatant(
            _with_suspended_sequence(context.get_combatant(user_id), remaining_count=0, slot_level=0)
        )
    if ability.has_chosen_amount and options.amount is None and targets:
        options = replace(options, amount=costs.compute_default_amount(ruleset, initial_user, ability, targets[0]))

    is_held = False
    if ability.upkeep and (
        upkeep := costs.find_active_upkeep(initial_user, scale_for_options(ruleset, initial_user, ability, options))
    ):
        is_held = True
        options = replace(options, slot_level=None if ability.cost.slot_level is None else upkeep.value)
    if ability.area:
        totals = _use_area_ability(
            context,
            user_id,
            scale_for_options(ruleset, initial_user, ability, options),
            targets,
            options,
            is_held=is_held,
        )
    else:
        executor = _SequenceExecutor(
            context,
            user_id,
            plan_attack_sequence(ruleset, initial_user, ability, options),
            targets,
            options,
            AttackTotals(),
        )
        if options.is_resumed:
            executor.skip_completed_attacks(remaining_count)
        if is_held:
            executor.paid_ability_names.add(ability.name)
        executor.execute_sequence(starts_sustained_ability=not is_held and not executor.start_index)
        totals = executor.totals

    if ability.is_attack and targets:
        _finish_attack(context, user_id, ability, targets)
    if initial_user.effects:
        _end_effects_on_use(context, initial_user, ability, options)
    return totals


def scale_for_options(ruleset: Ruleset, user: Combatant, ability: Ability, options: AttackOptions) -> Ability:
    return scale_ability(ruleset, user, ability, options.slot_level, options.option, options.amount or 1)


def _use_area_ability(
    context: RulesContext,
    user_id: int,
    ability: Ability,
    targets: Sequence[Combatant],
    options: AttackOptions,
    *,
    is_held: bool,
) -> AttackTotals:
    """Create the area of the scaled `ability`, unless `is_held` or it is permanent, and make `targets` its members."""
    totals = AttackTotals()
    executor = StepExecutor(context, user_id, ability, options, totals)
    is_new = not is_held and not ability.is_permanent_aura
    if is_new:
        if ability.requires_concentration:
            concentration.end_concentration(context, user_id)
        context.commit_if_changed(costs.pay_ability_cost(context, context.get_combatant(user_id), ability))
    executor.emit_ability_used()
    if is_new:
        _apply_upkeep_effect(context, context.get_combatant(user_id), ability)
    areas.add_members(executor, [target.id for target in targets], "cast" if is_new else "enter")
    return totals


def _end_effects_on_use(
    context: RulesContext, initial_user: Combatant, ability: Ability, options: AttackOptions
) -> None:
    """End the effects of `initial_user` that end on an attack, a spell or a reaction, as `ability` was."""
    is_reaction = ability.reaction or options.is_reaction
    for event, has_happened in (("attacks", ability.is_attack), ("casts", ability.is_spell), ("reacts", is_reaction)):
        if has_happened:
            conditions.end_effects_on_event(context, initial_user, event)


def _finish_attack(context: RulesContext, user_id: int, ability: Ability, targets: Sequence[Combatant]) -> None:
    """Dispatch `AttackFinishedHook`, and record `ability` as the user's last attack unless it is used out of turn."""
    ruleset = context.ruleset
    user = context.dispatch_hook(AttackFinishedHook(), context.get_combatant(user_id))
    if (
        context.journal.is_recording
        and not ability.reaction
        and not turn_budget.is_used_between_turns(ruleset, ability)
    ):
        user = replace(user, last_attack_name=ability.name, last_target_id=targets[0].id)
    context.commit_if_changed(user)


def _with_suspended_sequence(user: Combatant, remaining_count: int, slot_level: int) -> Combatant:
    user = REMAINING_ATTACK_ROLLS_STATE_KEY.with_value(user, remaining_count)
    return _SUSPENDED_SLOT_LEVEL_STATE_KEY.with_value(user, slot_level)


def _find_sustained_ability(abilities: Sequence[Ability]) -> Ability | None:
    for ability in abilities:
        if ability.is_sustained:
            return ability
    return None


def _apply_upkeep_effect(context: RulesContext, user: Combatant, ability: Ability) -> None:
    """Apply the upkeep effect of `ability` to `user`, with the slot level as its value."""
    if not ability.upkeep or not health.can_act(context.ruleset, user):
        return
    slot_level = ability.cost.slot_level
    spec = replace(ability.upkeep, value=parse_formula(str(slot_level)) if slot_level else None)
    resolved_effect = effect_application.roll_and_bind_effect_spec(
        context, spec, Effect(user.id, ability=ability.name), user=user
    )
    effect_application.apply_effect(context, user.id, resolved_effect)


class _SequenceExecutor(Struct):
    """Executes the attack sequence of one use of an ability against each target in order."""

    context: RulesContext
    user_id: int
    attack_sequence: Sequence[Ability]
    targets: Sequence[Combatant]
    options: AttackOptions
    totals: AttackTotals
    # The index in `attack_sequence` of the first attack to make.
    start_index: int = 0
    # The abilities whose one-time cost is already paid.
    paid_ability_names: set[str] = set()

    def skip_completed_attacks(self, remaining_count: int) -> None:
        """Skip all but the last `remaining_count` attacks, and mark the one-time costs of the skipped ones as paid."""
        self.start_index = max(0, len(self.attack_sequence) - remaining_count)
        skipped_attacks = self.attack_sequence[: self.start_index]
        self.paid_ability_names = {attack.name for attack in skipped_attacks if not attack.has_cost_per_attack_roll}

    def execute_sequence(self, *, starts_sustained_ability: bool) -> None:
        """Execute the sequence against each target. A sustained ability first ends the earlier concentration."""
        context = self.context
        sustained_ability = _find_sustained_ability(self.attack_sequence) if starts_sustained_ability else None
        if sustained_ability and sustained_ability.requires_concentration:
            concentration.end_concentration(context, self.user_id)
        key_indexes = context.replay_state.compute_target_indexes(self.user_id, [target.id for target in self.targets])
        for target_index, key_index in enumerate(key_indexes):
            self._execute_sequence_on_target(target_index, key_index)
        if sustained_ability:
            _apply_upkeep_effect(context, context.get_combatant(self.user_id), sustained_ability)

    def _execute_sequence_on_target(self, target_index: int, key_index: int) -> None:
        """Execute the sequence against `targets[target_index]`, whose rolls have `key_index` in their replay keys."""
        context = self.context
        user = context.get_combatant(self.user_id)
        for attack_index in range(self.start_index, len(self.attack_sequence)):
            ability = self.attack_sequence[attack_index]
            if attack_index > self.start_index and self._should_suspend_sequence():
                self._suspend_sequence(attack_index)
                return
            targets = self._select_targets(attack_index, target_index)
            if not targets:
                continue
            is_paid = ability.name in self.paid_ability_names
            if not is_paid and costs.is_recharging(user, ability):
                if not ability.is_direct:
                    context.emit_event(ATTACK_UNAVAILABLE_EVENT, context.get_combatant(user.id), attack=ability.name)
                continue
            covers_all_targets = ability.is_direct or ability.is_multi_ray_spell
            replay_index = target_index if covers_all_targets else key_index
            is_automatic_hit = ability.first_step.kind == "automatic_hit"
            share_count = self.attack_sequence[attack_index:].count(ability) if is_automatic_hit else 0
            context.replay_state.attack_roll_stack.append((user.id, replay_index, attack_index))
            try:
                was_executed = pay_cost_and_execute_steps(
                    context,
                    user.id,
                    ability,
                    targets,
                    self.options,
                    self.totals,
                    is_paid=is_paid,
                    remaining_auto_hit_count=share_count,
                )
            finally:
                context.replay_state.attack_roll_stack.pop()
            if was_executed and not ability.has_cost_per_attack_roll:
                self.paid_ability_names.add(ability.name)

    def _select_targets(self, attack_index: int, target_index: int) -> Sequence[Combatant]:
        """Return the targets of the attack at `attack_index` during the pass for `target_index`.

        Direct abilities and rays are executed only during the pass for the first target.
        """
        ability = self.attack_sequence[attack_index]
        if ability.is_direct:
            return () if target_index else self.targets
        if not ability.is_multi_ray_spell:
            return [self.targets[target_index]]
        if target_index:
            return ()
        # A ray whose intended target is dead goes to the next living target.
        intended_index = attack_index % len(self.targets)
        for target in (*self.targets[intended_index:], *self.targets[:intended_index]):
            if not self.context.get_combatant(target.id).dead:
                return [target]
        return ()

    def _should_suspend_sequence(self) -> bool:
        if len(self.targets) > 1 or not self.options.stops_on_target_down:
            return False
        return _has_gone_down(self.context, self.targets[0])

    def _suspend_sequence(self, attack_index: int) -> None:
        """Record that the attacks from `attack_index` onward remain, so that a later command can resume them."""
        context = self.context
        remaining_count = len(self.attack_sequence) - attack_index
        slot_level = self.options.slot_level or 0
        user = _with_suspended_sequence(context.get_combatant(self.user_id), remaining_count, slot_level)
        context.replace_combatant(user)
        context.emit_event(ATTACK_STOPPED_EVENT, user, context.get_combatant(self.targets[0].id), count=remaining_count)


def plan_attack_sequence(ruleset: Ruleset, user: Combatant, ability: Ability, options: AttackOptions) -> list[Ability]:
    """Return one scaled ability per attack roll of `ability`. The first gains the options of the enabled traits."""
    scaled_ability = scale_for_options(ruleset, user, ability, options)
    attack_sequence = costs.expand_attack_sequence(ruleset, user, scaled_ability)
    if options.is_reaction and not scaled_ability.is_multi_ray_spell:
        attack_sequence = [next((attack for attack in attack_sequence if not attack.is_direct), attack_sequence[0])]
    validate_attack_roll_count(len(attack_sequence))
    for trait_name in options.enabled_traits:
        trait = ruleset.get_traits(user).get(trait_name)
        if trait and trait.attack_options:
            attack_sequence[0] = with_trait_options(ruleset, attack_sequence[0], trait.attack_options)
    return attack_sequence


def pay_cost_and_execute_steps(
    context: RulesContext,
    user_id: int,
    ability: Ability,
    targets: Sequence[Combatant],
    options: AttackOptions,
    totals: AttackTotals,
    *,
    is_paid: bool = False,
    remaining_auto_hit_count: int = 0,
) -> bool:
    """Pay for `ability` unless `is_paid`, execute its steps once, and add the results to `totals`.

    Return False, without executing it, if the user can no longer use it or its target is dead.
    """
    ruleset = context.ruleset
    user = context.get_combatant(user_id)
    if not health.can_act(ruleset, user) or (context.get_combatant(targets[0].id).dead and not ability.is_direct):
        return False
    if not is_paid and not costs.has_no_cost_or_requirement(user, ability):
        if costs.find_unmet_requirement(ruleset, user, ability):
            context.emit_event(ATTACK_UNAVAILABLE_EVENT, user, attack=ability.name)
            return False
        context.commit_if_changed(costs.pay_ability_cost(context, user, ability))
    context.budget.attack_roll_count += 1
    if context.budget.attack_roll_count > limits.MAX_ATTACK_ROLLS_PER_COMMAND:
        raise UserError(
            "{attack:attack} exceeds the limit of {limit} strikes per command: attack in smaller groups.",
            attack=ability.name,
            limit=limits.MAX_ATTACK_ROLLS_PER_COMMAND,
        )
    totals.attack_roll_count += 1
    executor = StepExecutor(context, user_id, ability, options, totals, remaining_auto_hit_count)
    if ability.is_direct:
        executor.emit_ability_used()
    executor.execute_steps(targets)
    return True


def execute_volley(
    context: RulesContext,
    attacks: Sequence[tuple[Combatant, Ability]],
    targets: Sequence[Combatant],
    options: AttackOptions,
) -> None:
    """Execute each of `attacks` once, assigning `targets` round-robin and skipping those that have gone down."""
    remaining_targets = list(targets)
    target_index = 0
    attack_totals: list[AttackTotals] = []
    options = replace(options, stops_on_target_down=False)
    was_detail = context.journal.is_detail
    context.journal.is_detail = True
    for attacker, ability in attacks:
        while remaining_targets:
            target_index %= len(remaining_targets)
            if not _has_gone_down(context, remaining_targets[target_index]):
                break
            del remaining_targets[target_index]
        if not remaining_targets:
            break
        if health.can_act(context.ruleset, context.get_combatant(attacker.id)):
            attack_totals.append(use_ability(context, attacker.id, ability, [remaining_targets[target_index]], options))
            target_index += 1
    context.journal.is_detail = was_detail
    _emit_volley_event(context, [attacker for attacker, _ability in attacks], targets, attack_totals)


def _emit_volley_event(
    context: RulesContext,
    attackers: Sequence[Combatant],
    targets: Sequence[Combatant],
    attack_totals: Sequence[AttackTotals],
) -> None:
    named_attacker = next((attacker for attacker in attackers if not attacker.hidden), attackers[0])
    squad = named_attacker.squad
    is_single_squad = bool(squad) and all(attacker.squad == squad for attacker in attackers)
    context.emit_event(
        VOLLEY_EVENT if is_single_squad else MIXED_VOLLEY_EVENT,
        named_attacker,
        attackers=squad,
        count=len(attack_totals),
        strikes=sum(totals.attack_roll_count for totals in attack_totals),
        hits=sum(totals.hit_count for totals in attack_totals),
        damage=sum(totals.damage_dealt for totals in attack_totals),
        fallen=sum(1 for target in targets if _has_gone_down(context, target)),
    )


def _has_gone_down(context: RulesContext, snapshot: Combatant) -> bool:
    """Return whether the combatant is now dead, or was up in `snapshot` and is now down."""
    combatant = context.get_combatant(snapshot.id)
    return combatant.dead or (context.is_up(snapshot) and not context.is_up(combatant))
