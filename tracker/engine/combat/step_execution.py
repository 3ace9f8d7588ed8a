"""Execution of the steps of one attack or one use of an ability, once its cost is paid."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracker.core.dice.formula import Formula
from tracker.core.dice.predicates import Predicate
from tracker.core.dice.rolls import RollPurpose
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant, Creature, Effect, PluginStateKey
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat import (
    attack_rolls,
    checks,
    conditions,
    counters,
    creature_choice,
    damage,
    effect_application,
    escapes,
    forms,
    health,
    persistent_effects,
    summons,
    turn_budget,
)
from tracker.engine.combat.abilities import (
    DAMAGE_DEALT_VARIABLE,
    Ability,
    AbilityStep,
    DamagePart,
    EffectSpec,
    is_readying_effect,
)
from tracker.engine.combat.ability_scaling import bind_step_variables
from tracker.engine.combat.active_modifiers import collect_modifiers, consume_single_use_modifiers
from tracker.engine.combat.attack_rolls import AttackOptions, HitResult
from tracker.engine.combat.contests import StatCheck, roll_stat_check
from tracker.engine.combat.damage import DamageRollSpec, TargetResult
from tracker.engine.combat.health import HEALING_ROLL_PURPOSE
from tracker.engine.combat.modified_rolls import DEFAULT_ROLL_OPTIONS, RollOptions, hide_dice_if_secret
from tracker.engine.context import RulesContext
from tracker.engine.damage_instance import DamageInstance
from tracker.engine.hooks import BeforeAttackRollHook, HitDealtHook, HitTakenHook, TargetKilledHook
from tracker.engine.modifiers import Modifier
from tracker.engine.situation import Situation, can_affect_target, is_predicate_satisfied

ATTACK_MISSED_EVENT = register_event_type(
    "attack_missed", "{combatant} misses {other} with {attack:attack}", Severity.PLAIN, Audience.EVERYONE
)
ATTACK_HIT_EVENT = register_event_type(
    "attack_hit", "{combatant} hits {other} with {attack:attack}", Severity.CAUTION, Audience.EVERYONE
)
ATTACK_CRITICAL_EVENT = register_event_type(
    "attack_critical",
    "{combatant} lands a critical on {other} with {attack:attack}",
    Severity.WARNING,
    Audience.EVERYONE,
)
AREA_ATTACK_EVENT = register_event_type(
    "attack_area", "{combatant} uses {attack:attack}", Severity.CAUTION, Audience.EVERYONE
)
ABILITY_USED_EVENT = register_event_type(
    "ability_used", "{combatant} uses {attack:attack}", Severity.PLAIN, Audience.EVERYONE
)
UNSUPPORTED_FEATURE_TERM_EVENT = register_event_type("term_unplayed", "not played: {what:attack}")
TRAIT_TERM_EVENT = register_event_type("term_with_trait", "with {condition:condition}")
ATTACK_ROLL_EVENT_CODES = frozenset({ATTACK_MISSED_EVENT.code, ATTACK_HIT_EVENT.code, ATTACK_CRITICAL_EVENT.code})
INVALID_TARGET_EVENT = register_event_type(
    "invalid_target", "{attack:attack} cannot affect {combatant}", Severity.CAUTION, Audience.GM
)
NOTHING_CURED_EVENT = register_event_type(
    "nothing_cured", "{combatant} has no condition that {attack:attack} ends", Severity.QUIET, Audience.GM
)
OPTION_TERM_EVENT = register_event_type("term_option", "{option:option}")

# A save with this margin or less satisfies `when=badly`.
_SEVERE_FAILURE_MARGIN = -5
_MAX_HP_LOSS_PURPOSE = RollPurpose("maximum HP lost", _("maximum HP lost"))
_DAMAGE_DEALT_SELECTORS = frozenset(["deals"])
_EVENT_BY_HIT_RESULT = {
    HitResult.MISS: ATTACK_MISSED_EVENT,
    HitResult.HIT: ATTACK_HIT_EVENT,
    HitResult.CRITICAL: ATTACK_CRITICAL_EVENT,
}
_FACTS_BY_HIT_RESULT = {
    HitResult.MISS: frozenset(["missed"]),
    HitResult.HIT: frozenset[str](),
    HitResult.CRITICAL: frozenset(["critical"]),
}


class AttackTotals(Struct, gc=False):
    """The running totals of one use of an ability."""

    attack_roll_count: int = 0
    hit_count: int = 0
    damage_dealt: int = 0


class StepExecutor(Struct):
    """Executes the steps of a single attack."""

    context: RulesContext
    user_id: int
    ability: Ability
    options: AttackOptions
    totals: AttackTotals
    # See `RollRequest.share_count`.
    remaining_auto_hit_count: int = 0
    # The first target, which an effect on the user can mark.
    first_target_id: int | None = None
    # Read by later steps: the facts of each target's latest roll, and the last part of its latest damage.
    facts_by_id: dict[int, frozenset[str]] = {}
    last_damage_by_id: dict[int, int] = {}

    @property
    def _tags(self) -> tuple[str, ...]:
        return self.ability.tags + self.options.tags

    @property
    def _facts(self) -> frozenset[str]:
        return attack_rolls.get_attack_facts(self.context.ruleset, self.ability, self.options)

    @property
    def _user(self) -> Combatant:
        return self.context.get_combatant(self.user_id)

    @property
    def _immunity_state_key(self) -> PluginStateKey:
        return persistent_effects.get_immunity_state_key(self.user_id, self.ability)

    def emit_ability_used(self) -> None:
        self._add_ability_breakdown_terms()
        effect_spec = self.ability.first_step.effect
        event_type = AREA_ATTACK_EVENT if self.ability.is_attack else ABILITY_USED_EVENT
        with self.context.journal.enter_secret_scope(bool(effect_spec and effect_spec.secret)):
            self.context.emit_event(event_type, self._user, attack=self.ability.name)

    def execute_steps(self, targets: Sequence[Combatant]) -> None:
        """Execute every step against `targets`. An attack roll is made against the first one only."""
        ability = self.ability
        self.first_target_id = targets[0].id
        target_ids = [target.id for target in targets] if ability.is_direct else [targets[0].id]
        if ability.valid_targets:
            target_ids = self.filter_and_report_invalid_targets(target_ids)
        if not target_ids:
            return
        if not ability.is_direct:
            affected_ids = self._execute_attack_roll_step(target_ids[0])
        elif ability.first_step.recipients == "self":
            self._execute_direct_step(0, [self.user_id], self.options.extra_damage)
            affected_ids = target_ids
        else:
            affected_ids = self._execute_direct_step(0, target_ids, self.options.extra_damage)
            self.totals.hit_count += len(affected_ids)
        for index in range(1, len(ability.steps)):
            ids_by_recipients = {"affected": affected_ids, "all": target_ids, "self": [self.user_id]}
            self._execute_direct_step(index, ids_by_recipients[ability.steps[index].recipients])

    def is_valid_target(self, target_id: int) -> bool:
        predicate = self.ability.valid_targets
        target = self.context.get_combatant(target_id)
        return not predicate or can_affect_target(self.context.ruleset, predicate, self._user, target)

    def filter_and_report_invalid_targets(self, target_ids: Sequence[int]) -> list[int]:
        """Return the `target_ids` that the ability can affect, and emit an event for each of the others."""
        valid_ids = []
        for target_id in target_ids:
            if self.is_valid_target(target_id):
                valid_ids.append(target_id)
            else:
                self.context.emit_event(
                    INVALID_TARGET_EVENT, self.context.get_combatant(target_id), attack=self.ability.name
                )
        return valid_ids

    def _execute_attack_roll_step(self, target_id: int) -> list[int]:
        """Execute the first step against `target_id`, and return the ids of the targets that it affects."""
        context = self.context
        step = self.ability.first_step
        user_id = self.user_id
        user = context.dispatch_hook(BeforeAttackRollHook(target_id), context.get_combatant(user_id))
        context.commit_if_changed(user)
        # The roll is keyed on the attacker, so that it is reused if a correction changes the target.
        roll_key, user = context.create_checkpoint(attack_rolls.ATTACK_ROLL_PURPOSE.id, context.get_combatant(user_id))
        target = context.get_combatant(target_id)
        if target.dead or not health.can_act(context.ruleset, user):
            return []

        attack_roll = attack_rolls.roll_attack(context, user, self.ability, target, self.options, roll_key)
        if attack_roll.result and context.journal.is_recording:
            self._add_ability_breakdown_terms()
        event_type = _EVENT_BY_HIT_RESULT[attack_roll.result]
        context.emit_event(event_type, attack_roll.attacker, attack_roll.target, attack=self.ability.name)
        context.commit_combatants((user, attack_roll.attacker), (target, attack_roll.target))
        self.facts_by_id[target_id] = _FACTS_BY_HIT_RESULT[attack_roll.result]
        if not attack_roll.result or context.get_combatant(target_id).dead:
            return []

        self.totals.hit_count += 1
        is_critical = attack_roll.result is HitResult.CRITICAL
        damage_dealt = 0
        if step.damage or self.options.extra_damage:
            damage_dealt = self._roll_and_apply_hit_damage(target_id, attack_roll.margin, is_critical=is_critical)
        if step.heal:
            self._heal_targets(step.heal, [target_id])
        if step.effect and (damage_dealt or not step.damage):
            self._roll_save_and_apply_hit_effect(step, step.effect, target_id)
        self._apply_other_outcomes(step, target_id)
        context.dispatch_hook(HitDealtHook(target_id, damage_dealt, is_critical), context.get_combatant(user_id))
        context.dispatch_hook(HitTakenHook(user_id, damage_dealt, is_critical), context.get_combatant(target_id))
        self._dispatch_kill_hooks([target_id])
        return [target_id]

    def _execute_direct_step(
        self, index: int, target_ids: Sequence[int], extra_damage: Sequence[DamagePart] = ()
    ) -> list[int]:
        """Execute the step at `index` against all of `target_ids` at once, and return those that it affects."""
        step = self.ability.steps[index]
        if index and DAMAGE_DEALT_VARIABLE in self.ability.variables:
            total_damage = sum(self.last_damage_by_id.values())
            if not total_damage and step.heal and DAMAGE_DEALT_VARIABLE in step.heal.variables:
                return []
            # A loss of maximum HP reads the damage of its own target.
            step = replace(
                bind_step_variables(step, {DAMAGE_DEALT_VARIABLE: total_damage}), max_hp_loss=step.max_hp_loss
            )
        # The command's advantage and bonus apply to the checks and saves only if the ability has no attack roll.
        roll_options = self.options.roll_options if self.ability.is_direct else DEFAULT_ROLL_OPTIONS
        eligible_ids = self._filter_and_report_spared_targets(index, target_ids)
        if step.check:
            eligible_ids = self._filter_by_check(step.check, eligible_ids, roll_options)
        if not eligible_ids:
            return []
        if step.escapes:
            escapes.attempt_escape(self.context, self._user, roll_options)

        if step.damage:
            results = self._roll_and_apply_direct_damage(step, eligible_ids, extra_damage, roll_options)
        else:
            results = list(self._roll_effect_saves(step, eligible_ids, roll_options))
        self._record_save_results(step, results)
        if step.heal:
            self._heal_targets(step.heal, eligible_ids)
        effect_keys = self._apply_effect_unless_resisted(step.effect, results) if step.effect else {}
        for result in results:
            if not result.has_saved:
                self._apply_other_outcomes(step, result.target_id, effect_keys.get(result.target_id))
            elif step.damage:
                self._reduce_max_hp(step, result.target_id)
        return [result.target_id for result in results if not result.has_saved]

    def _filter_by_check(self, check: StatCheck, target_ids: list[int], roll_options: RollOptions) -> list[int]:
        """Roll the user's `check`, once or in a contest with each of `target_ids`, and return those that it beats."""
        context = self.context
        if not check.opposing_stats:
            return target_ids if target_ids and roll_stat_check(context, check, self._user, None, roll_options) else []
        return [
            target_id
            for target_id in target_ids
            if roll_stat_check(context, check, self._user, context.get_combatant(target_id), roll_options)
        ]

    def _add_ability_breakdown_terms(self) -> None:
        for trait_name in self.options.enabled_traits:
            self.context.add_breakdown_term(TRAIT_TERM_EVENT, condition=trait_name)
        for option in self.ability.option_names:
            self.context.add_breakdown_term(OPTION_TERM_EVENT, option=option)
        if self.ability.unsupported_features:
            self.context.add_breakdown_term(UNSUPPORTED_FEATURE_TERM_EVENT, what=self.ability.unsupported_features)

    def _filter_and_report_spared_targets(self, index: int, target_ids: Sequence[int]) -> list[int]:
        """Return the `target_ids` that the step at `index` applies to, and report each one that it now spares."""
        context = self.context
        step = self.ability.steps[index]
        can_spare = any(other_step.spares for other_step in self.ability.steps[index : index + 2])
        eligible_ids = []
        for target in map(context.get_combatant, target_ids):
            if target.dead:
                continue
            if can_spare and self._immunity_state_key.get_value(target) > context.clock:
                if not step.spares:
                    context.emit_event(persistent_effects.ABILITY_IMMUNITY_EVENT, target, attack=self.ability.name)
                continue
            # A step on the user tests the ability's target.
            other_id = self.first_target_id if step.recipients == "self" else target.id
            if self._is_satisfied(step.when, other_id or target.id):
                eligible_ids.append(target.id)
        return eligible_ids

    def _get_situation(self, target_id: int) -> Situation:
        facts = self._facts
        if target_facts := self.facts_by_id.get(target_id):
            facts |= target_facts
        return Situation(facts, self.context.get_combatant(target_id))

    def _is_satisfied(self, predicate: Predicate | None, target_id: int) -> bool:
        if not predicate:
            return True
        return is_predicate_satisfied(self.context.ruleset, predicate, self._user, self._get_situation(target_id))

    def _select_damage_parts(self, step: AbilityStep, target_id: int) -> tuple[DamagePart, ...]:
        if not self.ability.has_damage_predicate:
            return step.damage
        return tuple(part for part in step.damage if self._is_satisfied(part.predicate, target_id))

    def _record_save_results(self, step: AbilityStep, results: Sequence[TargetResult]) -> None:
        if not step.save:
            return
        for result in results:
            facts = self.facts_by_id.get(result.target_id, frozenset()) - {"saved", "badly"}
            if result.has_saved:
                facts |= {"saved"}
            elif result.save_margin <= _SEVERE_FAILURE_MARGIN:
                facts |= {"badly"}
            self.facts_by_id[result.target_id] = facts

    def _roll_and_apply_hit_damage(self, target_id: int, margin: int, *, is_critical: bool) -> int:
        """Roll the damage of the first step, apply it to `target_id`, and return the amount dealt."""
        context = self.context
        step = self.ability.first_step
        user = self._user
        situation = self._get_situation(target_id)
        modifiers = collect_modifiers(
            context.ruleset, user, _DAMAGE_DEALT_SELECTORS, situation, self.options.enabled_traits
        )
        hide_dice_if_secret(context, modifiers)
        damage_spec = DamageRollSpec(
            parts=self._select_damage_parts(step, target_id),
            facts=situation.facts,
            modifiers=modifiers,
            extra_parts=self.options.extra_damage,
            margin=margin,
            min_damage=context.ruleset.config.attack.at_least,
            is_critical=is_critical,
            is_temporary=step.temp,
            ignores_armor=step.pierce,
            tags=self._tags,
            remaining_auto_hit_count=self.remaining_auto_hit_count,
        )
        rolled_damage = damage.roll_damage(context, damage_spec, user)
        damage_dealt = health.apply_and_commit_damage(context, context.get_combatant(target_id), rolled_damage)
        self._update_damage_totals(target_id, rolled_damage, damage_dealt)
        if modifiers:
            self._apply_post_hit_modifiers(modifiers, target_id, damage_dealt)
        return damage_dealt

    def _apply_post_hit_modifiers(self, modifiers: Sequence[Modifier], target_id: int, damage_dealt: int) -> None:
        """Apply the conditions that `modifiers` inflict on `target_id`, then consume the single-use modifiers."""
        context = self.context
        if not damage_dealt:
            # Only a hit that deals damage inflicts a condition.
            modifiers = [modifier for modifier in modifiers if modifier.keyword != "inflicts"]
        for modifier in modifiers:
            if modifier.keyword == "inflicts":
                result = TargetResult(target_id, damage_dealt=0, has_saved=False, effect_duration_percent=100)
                self._apply_effect_unless_resisted(EffectSpec(condition_names=(modifier.subject,)), [result])
        # The hit's event is already emitted, so terms added here would be attached to an unrelated event.
        saved_terms = list(context.journal.pending_terms)
        context.commit_if_changed(consume_single_use_modifiers(context, self._user, modifiers))
        context.journal.pending_terms = saved_terms

    def _roll_and_apply_direct_damage(
        self,
        step: AbilityStep,
        target_ids: Sequence[int],
        extra_damage: Sequence[DamagePart],
        roll_options: RollOptions,
    ) -> list[TargetResult]:
        """Roll the damage of `step`, apply it to each of `target_ids` after its save, and return the results.

        The targets that take the same parts share one roll.
        """
        context = self.context
        ids_by_parts: dict[tuple[DamagePart, ...], list[int]] = {}
        for target_id in target_ids:
            ids_by_parts.setdefault(self._select_damage_parts(step, target_id), []).append(target_id)
        results = []
        for parts, group_ids in ids_by_parts.items():
            damage_spec = DamageRollSpec(
                parts=parts,
                extra_parts=extra_damage,
                is_temporary=step.temp,
                ignores_armor=step.pierce,
                tags=self._tags,
                facts=self._facts - {"attack"},
            )
            rolled_damage = damage.roll_damage(context, damage_spec, self._user)
            save = self._resolve_save(step, roll_options)
            targets = map(context.get_combatant, group_ids)
            for result in damage.roll_saves_and_apply_damage(
                context, targets, rolled_damage, save, save_negates=step.negates
            ):
                self._update_damage_totals(result.target_id, rolled_damage, result.damage_dealt)
                results.append(result)
        self._dispatch_kill_hooks(target_ids)
        return results

    def _update_damage_totals(self, target_id: int, rolled_damage: DamageInstance, damage_dealt: int) -> None:
        self.totals.damage_dealt += damage_dealt
        if len(rolled_damage.parts) > 1:
            _damage_type, last_part_amount = rolled_damage.parts[-1]
            self.last_damage_by_id[target_id] = min(damage_dealt, last_part_amount)
        else:
            self.last_damage_by_id[target_id] = damage_dealt

    def _apply_other_outcomes(self, step: AbilityStep, target_id: int, effect_key: str | None = None) -> None:
        """Apply all that `step` does besides damage, healing and its effect, which `target_id` has at `effect_key`."""
        context = self.context
        self._reduce_max_hp(step, target_id)
        if context.get_combatant(target_id).dead:
            return
        if step.cures:
            self._cure_condition(step.cures, context.get_combatant(target_id))
        for name, formula in step.gives:
            self._give_points(name, formula, target_id)
        if step.spares:
            seconds = context.roll_duration(step.spares, self._user, minimum=1).to_seconds(context.round_seconds)
            target = context.get_combatant(target_id)
            context.replace_combatant(self._immunity_state_key.with_value(target, context.clock + seconds))
        creature = self.options.creature
        if creature and (step.form or step.summon) and (effect_key or not step.effect):
            self._apply_creature(step, creature, context.get_combatant(target_id), effect_key or "")

    def _reduce_max_hp(self, step: AbilityStep, target_id: int) -> None:
        if not step.max_hp_loss or self.context.get_combatant(target_id).dead:
            return
        context = self.context
        variables = {DAMAGE_DEALT_VARIABLE: self.last_damage_by_id.get(target_id, 0)}
        formula = context.ruleset.bind_stats(self._user, step.max_hp_loss, variables)
        amount = context.roll_total_for_combatant(self._user, formula, _MAX_HP_LOSS_PURPOSE)
        if amount > 0:
            context.commit_combatant(persistent_effects.drain_max_hp(context, context.get_combatant(target_id), amount))

    def _cure_condition(self, names: Sequence[str], target: Combatant) -> None:
        context = self.context
        candidates = [self.options.option] if self.options.option in names else names
        if name := next(filter(target.has_condition, candidates), None):
            context.commit_combatant(conditions.end_condition(context, target, name))
        else:
            context.emit_event(NOTHING_CURED_EVENT, target, attack=self.ability.name)

    def _give_points(self, name: str, formula: Formula, target_id: int) -> None:
        """Add the total of `formula` to the counter or the kind of action `name`."""
        context = self.context
        amount = effect_application.roll_counter_amount(context, name, formula, self._user)
        target = context.get_combatant(target_id)
        if name in context.ruleset.config.turn.budget:
            context.replace_combatant(turn_budget.gain_actions(context, target, name, amount))
        else:
            value = counters.compute_increased_value(context.ruleset, target, name, amount)
            target = counters.set_counter_and_emit_event(context, target, name, value)
            context.commit_combatant(health.reconcile_after_edit(context, target))

    def _apply_creature(self, step: AbilityStep, creature: Creature, target: Combatant, effect_key: str) -> None:
        context = self.context
        config = context.ruleset.config
        situation = creature_choice.build_choice_situation(self.ability, target)
        choice = config.forms[step.form] if step.form else config.summons[step.summon]
        count = creature_choice.require_creature_count(context.ruleset, choice, creature, self._user, situation)
        if step.form:
            forms.validate_can_take_form(target)
            forms.take_form(context, target.id, creature, config.forms[step.form], effect_key)
        else:
            summons.summon_creatures(context, target.id, creature, count, effect_key)

    def _heal_targets(self, formula: Formula, target_ids: Sequence[int]) -> None:
        context = self.context
        amount = max(0, context.roll_total_for_combatant(self._user, formula, HEALING_ROLL_PURPOSE))
        for target in map(context.get_combatant, target_ids):
            if not target.dead:
                context.commit_combatant(health.apply_healing(context, target, amount))

    def _resolve_save(self, step: AbilityStep, roll_options: RollOptions) -> checks.ResolvedSavingThrow | None:
        if not step.save:
            return None
        return checks.resolve_saving_throw_dc(
            self.context, step.save, self._user, roll_options, self._tags, self._facts
        )

    def _roll_effect_saves(
        self, step: AbilityStep, target_ids: Sequence[int], roll_options: RollOptions
    ) -> Iterator[TargetResult]:
        """Yield the result of each target's save against the effect of `step`, skipping dead and immune targets."""
        context = self.context
        spec = step.effect
        save = self._resolve_save(step, roll_options)
        with context.journal.enter_secret_scope(bool(spec and spec.secret)):
            for target in map(context.get_combatant, target_ids):
                if target.dead:
                    continue
                if spec and effect_application.report_if_immune_to_all(context, target, spec.condition_names):
                    continue
                yield from damage.roll_saves_and_apply_damage(context, [target], DamageInstance(0), save)

    def _roll_save_and_apply_hit_effect(self, step: AbilityStep, spec: EffectSpec, target_id: int) -> None:
        """Roll the save of `step` for the target that was hit, and apply `spec` according to the result."""
        if not self._filter_and_report_spared_targets(0, [target_id]):
            return
        results = list(self._roll_effect_saves(step, [target_id], DEFAULT_ROLL_OPTIONS))
        self._record_save_results(step, results)
        self._apply_effect_unless_resisted(spec, results)

    def _apply_effect_unless_resisted(self, spec: EffectSpec, results: Sequence[TargetResult]) -> dict[int, str | None]:
        """Roll the dice of `spec` once, and apply it to each living target in `results` that did not resist it.

        Return the key of the effect by target id.
        """
        context = self.context
        affected_results = [
            result
            for result in results
            if result.effect_duration_percent and not context.get_combatant(result.target_id).dead
        ]
        if not affected_results:
            return {}
        origin = Effect(self.user_id, ability=self.ability.name, marked_id=self.first_target_id)
        if is_readying_effect(context.ruleset, spec):
            origin = replace(origin, readied_ability=self.options.option)
        effect = effect_application.roll_and_bind_effect_spec(context, spec, origin, user=self._user, tags=self._tags)
        return {
            result.target_id: effect_application.apply_effect(
                context, result.target_id, effect, result.effect_duration_percent
            )
            for result in affected_results
        }

    def _dispatch_kill_hooks(self, target_ids: Sequence[int]) -> None:
        for target_id in target_ids:
            if self.context.get_combatant(target_id).dead:
                self.context.dispatch_hook(TargetKilledHook(target_id), self._user)
        self.context.commit_if_changed(self._user)
