"""Resolution of an `EffectSpec` from a command or an ability step, and its application to targets."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.dice.rolls import RollPurpose
from tracker.core.duration import Duration
from tracker.core.errors import prefix_errors
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant, Effect, PendingEffect
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.core.model.frozen_mapping import EMPTY_MAPPING, freeze_mapping
from tracker.engine.combat import checks, concentration, conditions
from tracker.engine.combat.abilities import EffectSpec, has_marked_predicate
from tracker.engine.combat.active_modifiers import bind_modifier_amount, is_immune
from tracker.engine.combat.condition_timers import ONSET_TIMER
from tracker.engine.combat.conditions import should_end_with_source
from tracker.engine.context import RulesContext
from tracker.engine.modifiers import MODIFIER_KEY_ALIASES, build_effect_modifiers, is_counter_grant, parse_modifiers
from tracker.engine.ruleset import Ruleset
from tracker.engine.stat_changes import bind_value, split_operation
from tracker.engine.stat_formulas import validate_no_dice

EFFECT_DELAYED_EVENT = register_event_type(
    "effect_delayed", "{combatant}: “{name:condition}” will begin after {seconds:span}", Severity.PLAIN, Audience.GM
)


class ResolvedEffect(Struct, frozen=True):
    """An `EffectSpec` with its dice rolled, ready to be applied to any number of targets."""

    # The first is the primary effect. It holds the modifiers, the periodic amount and the save that ends them all.
    pending_effects: tuple[PendingEffect, ...]
    delay: Duration | None
    # Each target's effect expires on that target's own turn.
    expires_on_target_turn: bool
    is_from_ability: bool = False


def roll_and_bind_effect_spec(
    context: RulesContext,
    spec: EffectSpec,
    origin: Effect,
    *,
    user: Combatant | None = None,
    until_combatant_id: int | None = None,
    tags: tuple[str, ...] = (),
) -> ResolvedEffect:
    """Roll the dice of `spec` and bind its formulas to the stats of `user`, or else of the trigger's owner.

    `origin` is an effect with only the fields that `spec` does not give, such as its source and its ability.
    """
    ruleset = context.ruleset
    validate_constant_modifiers(ruleset, spec)
    value = max(0, context.bind_formula(spec.value, user).compute_total()) if spec.value else None
    effect = replace(
        origin,
        secret=spec.secret,
        concentration=spec.concentration,
        value=value,
        modifiers=bind_effect_modifiers(ruleset, spec, user, value),
        is_single_use=spec.once,
        marked_id=origin.marked_id if has_marked_predicate(spec) else None,
        ends_on=spec.ends_on,
        escape=_bind_escape_text(context, spec, user),
        granted_counters=_roll_granted_counters(context, spec, user, value),
    )
    periodic_formula = spec.damage.formula if spec.damage else spec.heal
    # A condition that ends with its source sorts first, so that the others are tied to it.
    primary_name, *secondary_names = sorted(
        spec.condition_names, key=lambda name: not should_end_with_source(ruleset, name)
    )
    primary = PendingEffect(
        name=primary_name,
        effect=effect,
        until_combatant_id=user.id if user and spec.until == "self" else until_combatant_id,
        expires_at_turn_end=spec.through,
        periodic_amount=context.bind_formula(periodic_formula, user).text if periodic_formula else "",
        damage_type=spec.damage.type if spec.damage else "",
        heals=spec.heal is not None,
        turn_boundary=spec.at,
        ending_save_stat=spec.ends.stat if spec.ends else "",
        ending_save_dc=checks.resolve_saving_throw_dc(context, spec.ends, user).dc if spec.ends else None,
        saves_before_damage=spec.save_first,
        tags=tags,
    )
    if spec.duration:
        primary = conditions.with_duration(primary, context.roll_duration(spec.duration, user, minimum=1))
    if periodic_formula and not spec.at:
        interval_seconds = 0
        if spec.every:
            interval_seconds = context.roll_duration(spec.every, user, minimum=1).to_seconds(context.round_seconds)
        primary = replace(primary, interval_seconds=interval_seconds or context.round_seconds)
    tied_to = primary_name if spec.ends or spec.escape or should_end_with_source(ruleset, primary_name) else ""
    secondary_effect = replace(
        effect,
        modifiers=EMPTY_MAPPING,
        granted_counters=EMPTY_MAPPING,
        is_single_use=False,
        escape="",
        parent_condition=tied_to,
    )
    secondaries = [
        replace(primary, name=name, effect=secondary_effect, periodic_amount="", ending_save_stat="")
        for name in secondary_names
    ]
    delay = context.roll_duration(spec.after, user, minimum=1) if spec.after else None
    return ResolvedEffect(
        (primary, *secondaries),
        delay,
        expires_on_target_turn=bool(user) and spec.until == "target",
        is_from_ability=bool(user),
    )


def validate_constant_modifiers(ruleset: Ruleset, spec: EffectSpec) -> None:
    """Raise `UserError` if `spec`, or a condition that it applies, has dice in a modifier that is never rolled."""
    definitions = (ruleset.config.conditions.get(name) for name in spec.condition_names)
    for modifiers in (spec.modifiers, *(definition.modifiers for definition in definitions if definition)):
        for key in modifiers.keys() & {"defense", "takes"}:
            for modifier in build_effect_modifiers(ruleset.config, {key: str(modifiers[key])}, ""):
                if modifier.amount:
                    with prefix_errors(MODIFIER_KEY_ALIASES.get_keyword(key)):
                        validate_no_dice(ruleset, modifier.amount)


def bind_effect_modifiers(
    ruleset: Ruleset, spec: EffectSpec, user: Combatant | None, value: int | None
) -> frozendict[str, str]:
    """Return the modifiers of `spec` with the stats of `user` substituted, so that they do not read the bearer's."""
    texts_by_key = {}
    for key, text in spec.modifiers.items():
        if not is_counter_grant(ruleset.config, key):
            entries = (_bind_modifier_text(ruleset, user, key, entry, value) for entry in text.split("; "))
            texts_by_key[key] = "; ".join(entries)
    return freeze_mapping(texts_by_key)


def _bind_modifier_text(ruleset: Ruleset, user: Combatant | None, key: str, text: str, value: int | None) -> str:
    # A base or a floor is a formula of the bearer's stats.
    if not user or split_operation(text)[0]:
        return text
    modifier = next(iter(parse_modifiers(key, text, "", 1 if value is None else value)), None)
    if not modifier or not modifier.amount or not modifier.amount.variables:
        return text
    amount = bind_modifier_amount(ruleset, user, modifier.amount)
    if not amount.pools and not amount.variables:
        amount = parse_formula(str(amount.compute_total()))
    bound_text = f"{amount.signed_text} {modifier.subject}".strip()
    return f"{bound_text} if {modifier.predicate.text}" if modifier.predicate else bound_text


def _bind_escape_text(context: RulesContext, spec: EffectSpec, user: Combatant | None) -> str:
    check = spec.escape
    if check and check.dc:
        check = replace(check, dc=parse_formula(str(context.bind_formula(check.dc, user).compute_total())))
    return check.text if check else ""


def _roll_granted_counters(
    context: RulesContext, spec: EffectSpec, user: Combatant | None, value: int | None
) -> frozendict[str, int]:
    amounts = {}
    for key, text in spec.modifiers.items():
        if is_counter_grant(context.ruleset.config, key):
            formula = parse_formula(str(bind_value(text, {"value": 1 if value is None else value})))
            amounts[key] = roll_counter_amount(context, key, formula, user)
    return freeze_mapping(amounts)


def roll_counter_amount(context: RulesContext, counter: str, formula: Formula, user: Combatant | None) -> int:
    """Roll the points of `counter` that `formula` gives, as a roll of `user` or else of the command."""
    purpose = RollPurpose(f"counter {counter}", _("{counter:counter}", counter=counter))
    if user:
        return max(0, context.roll_total_for_combatant(user, formula, purpose))
    return context.roll_non_negative(formula, purpose)


def report_if_immune_to_all(context: RulesContext, combatant: Combatant, condition_names: Sequence[str]) -> bool:
    """Emit the immunities and return True if `combatant` is immune to all of `condition_names`, so needs no save."""
    if not all(is_immune(context.ruleset, combatant, name) for name in condition_names):
        return False
    for name in condition_names:
        conditions.report_if_immune(context, combatant, name)
    return True


def _list_target_effects(
    ruleset: Ruleset, target: Combatant, resolved_effect: ResolvedEffect
) -> Sequence[PendingEffect]:
    """Return the effects to apply to `target`. The first one that it is not immune to becomes the primary effect."""
    if len(resolved_effect.pending_effects) == 1:
        return resolved_effect.pending_effects
    target_effects: list[PendingEffect] = []
    primary_name = ""
    for pending_effect in resolved_effect.pending_effects:
        name = pending_effect.name
        if is_immune(ruleset, target, name):
            target_effects.append(pending_effect)  # kept so that the journal reports the immunity
            definition = ruleset.config.conditions.get(name)
            is_prerequisite = resolved_effect.is_from_ability and definition and definition.prerequisite
            if is_prerequisite or should_end_with_source(ruleset, name):
                break
        elif primary_name:
            tied_to = primary_name if pending_effect.effect.parent_condition else ""
            target_effects.append(
                replace(pending_effect, effect=replace(pending_effect.effect, parent_condition=tied_to))
            )
        else:
            primary_name = name
            target_effects.append(replace(resolved_effect.pending_effects[0], name=primary_name))
    return target_effects


def apply_effect(
    context: RulesContext, target_id: int, resolved_effect: ResolvedEffect, duration_percent: int = 100
) -> str | None:
    """Apply `resolved_effect` to the combatant `target_id`, with its duration scaled by `duration_percent`.

    Return the key of its primary effect, or None if the target does not have it afterwards.
    """
    ruleset = context.ruleset
    applied_effects = []
    for pending_effect in _list_target_effects(ruleset, context.get_combatant(target_id), resolved_effect):
        target = context.get_combatant(target_id)
        if target.dead:
            return None
        concentrator_id = pending_effect.effect.concentrator_id
        if concentrator_id and not is_immune(ruleset, target, pending_effect.name):
            is_secret = conditions.is_secret_effect(ruleset, pending_effect)
            concentration.start_concentration(context, concentrator_id, is_secret=is_secret)
            target = context.get_combatant(target_id)  # the target can be the concentrator
        name = (
            ruleset.alias_tables["condition"].find_id(pending_effect.name, target.condition_names)
            or pending_effect.name
        )
        duration = max(1, pending_effect.duration * duration_percent // 100) if pending_effect.duration else 0
        until_id = target_id if resolved_effect.expires_on_target_turn else pending_effect.until_combatant_id
        target_effect = replace(pending_effect, name=name, duration=duration, until_combatant_id=until_id)
        if resolved_effect.delay:
            _schedule_onset(context, target, target_effect, resolved_effect.delay)
        else:
            target = conditions.apply_condition(context, target, target_effect)
            validate_stat_changes(ruleset, target)
            context.commit_combatant(target)
            applied_effects.append(target_effect)
    target = context.get_combatant(target_id)
    keys = (conditions.find_replaced_effect_key(ruleset, target, entry.name, entry.effect) for entry in applied_effects)
    return next(filter(None, keys), None)


def validate_stat_changes(ruleset: Ruleset, combatant: Combatant) -> None:
    """Raise `UserError` if a stat that a layer of the sheet of `combatant` changes cannot be computed."""
    sheet = ruleset.resolve_sheet(combatant)
    for stat in sheet.changes_by_stat:
        sheet.apply_changes(combatant, stat, ruleset.config.stats.get(stat, 0))


def _schedule_onset(context: RulesContext, target: Combatant, pending_effect: PendingEffect, delay: Duration) -> None:
    """Commit `target` with a timer that applies `pending_effect` after `delay`."""
    name = pending_effect.name
    conditions.validate_condition_limit(target, name)
    context.emit_event(EFFECT_DELAYED_EVENT, target, name=name, seconds=delay.to_seconds(context.round_seconds))
    timer = context.create_duration_timer(ONSET_TIMER.kind, "", delay)
    # The key keeps a secret effect, or that of another ability, from replacing this one.
    effect = pending_effect.effect
    key = " ".join(filter(None, (name, effect.ability, "secret" if effect.secret else "")))
    context.commit_combatant(
        target.with_timer(
            replace(timer, name=name, effect_key=f"onset:{key}" if key != name else "", pending_effect=pending_effect)
        )
    )
