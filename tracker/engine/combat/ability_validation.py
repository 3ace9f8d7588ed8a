"""Validation of an ability's record, and of the options of an effect."""

from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import truncate_text
from tracker.engine.combat import conditions
from tracker.engine.combat.abilities import (
    AMOUNT_VARIABLE,
    DAMAGE_DEALT_VARIABLE,
    SLOT_LEVEL_VARIABLE,
    Ability,
    AbilityStep,
    AreaSpec,
    DamagePart,
    EffectSpec,
)
from tracker.engine.combat.ability_keywords import ABILITY_OPTION_ALIASES, TURN_BOUNDARY_ALIASES
from tracker.engine.roles import NonlethalDamageRole
from tracker.engine.ruleset import Ruleset

RECHARGE_DIE_SIDES = 6


def validate_single_damage_part(parts: tuple[DamagePart, ...]) -> None:
    if len(parts) > 1:
        raise UserError("damage= has {count} parts: expected one per effect.", count=len(parts))


def validate_effect_spec(ruleset: Ruleset, spec: EffectSpec) -> None:
    """Raise `UserError` if the options of `spec` conflict, or if it applies a derived condition."""
    if spec.duration and spec.until:
        raise UserError("Duration {value} conflicts with until= or through=: give only one.", value=spec.duration)
    if spec.damage and spec.heal:
        raise UserError(
            "damage={damage} conflicts with heal={heal}: give only one.",
            damage=truncate_text(spec.damage.formula.text),
            heal=truncate_text(spec.heal.text),
        )
    if (spec.every or spec.at) and not (spec.damage or spec.heal):
        raise UserError(
            "{key}={value} requires damage= or heal=.",
            key=ABILITY_OPTION_ALIASES.get_keyword("every" if spec.every else "at"),
            value=spec.every or TURN_BOUNDARY_ALIASES.get_keyword(spec.at),
        )
    if spec.every and spec.at:
        raise UserError(
            "every={every} conflicts with at={at}: give only one.",
            every=spec.every,
            at=TURN_BOUNDARY_ALIASES.get_keyword(spec.at),
        )
    if spec.once and not spec.modifiers:
        raise UserError("“once” requires a modifier, such as attack=+2.")
    if spec.save_first and not (spec.ends and spec.damage and spec.at):
        raise UserError("“save_first” requires ends=, damage= and at=.")
    for name in spec.condition_names:
        conditions.reject_derived_condition(ruleset, name)
    if spec.escape and not spec.escape.stats:
        _validate_default_escape(ruleset, spec, spec.escape.text.removeprefix(":"))


def _validate_default_escape(ruleset: Ruleset, spec: EffectSpec, dc_text: str) -> None:
    for name in spec.condition_names:
        if any(definition.escape for _name, definition in ruleset.list_condition_with_includes(name)):
            return
    raise UserError("escape={value} names no stat: expected STAT:{value}.", value=dc_text)


def _validate_step(ruleset: Ruleset, ability: Ability, step: AbilityStep) -> None:
    # A first step can be only the roll that decides the later ones, and an option can be left to the GM.
    is_roll_only = step is ability.first_step and len(ability.steps) > 1 and bool(step.save)
    if not (step.has_outcome or step.check or step.option or is_roll_only):
        raise UserError("damage is missing: expected dice or a number, as in Sabre +4 1d8+2")
    if step.save and step.kind != "direct" and not step.effect:
        raise UserError("save= with a to-hit requires effect=. For an area attack, omit the to-hit.")
    if step.negates and not (step.save and step.kind == "direct"):
        raise UserError("“negates” requires save= and no to-hit.")
    if ability.upkeep and not ability.area and step.effect and not step.effect.until:
        raise UserError(
            "effect={name} must have the duration: write effect=NAME:1m concentration.",
            name=[ruleset.get_label("condition", name) for name in step.effect.condition_names],
        )
    if step.temp:
        ruleset.require_plugin(NonlethalDamageRole, _("temporary damage"))
    if step.kind != "direct" and (step.check or step.recipients != "affected"):
        raise UserError("check= and on= conflict with a to-hit: put them in a later step, after “then”.")
    if step.check and not step.check.stats:
        raise UserError("check={value} names no stat: expected STAT:{value}.", value=step.check.text.removeprefix(":"))


def validate_ability(ruleset: Ruleset, ability: Ability) -> None:
    for step in ability.steps:
        _validate_step(ruleset, ability, step)
    if ability.cost.recharge > RECHARGE_DIE_SIDES:
        raise UserError(
            "recharge={value} is out of range: expected 1 to {limit}.",
            value=ability.cost.recharge,
            limit=RECHARGE_DIE_SIDES,
        )
    if ability.first_step.kind == "automatic_hit" and (ability.bonus or ability.percent is not None or ability.skill):
        raise UserError("“sure” conflicts with the to-hit: give only one.")
    if ability.scaling_stat and not (ability.first_step.damage and ability.first_step.damage[0].formula.pools):
        raise UserError("grows= requires damage dice, such as 1d10.")
    if (ability.upcast_dice or ability.upcast_attack_roll_count) and ability.cost.slot_level is None:
        raise UserError("higher= requires a numbered counter, such as uses=slot1.")
    _validate_variables(ruleset, ability)
    if ability.area:
        _validate_area(ability, ability.area)


def _validate_variables(ruleset: Ruleset, ability: Ability) -> None:
    """Raise `UserError` if a formula of `ability` reads a variable that nothing gives a value."""
    variables = ability.variables.difference(ruleset.config.stats)
    if AMOUNT_VARIABLE in variables and not ability.has_chosen_amount:
        raise UserError("“amount” requires uses=COUNTER:amount.")
    if SLOT_LEVEL_VARIABLE in variables and ability.cost.slot_level is None:
        raise UserError("“slot_level” requires a numbered counter, such as uses=slot1.")
    first_formulas = (ability.first_step.heal, *(part.formula for part in ability.first_step.damage))
    if any(formula and DAMAGE_DEALT_VARIABLE in formula.variables for formula in first_formulas):
        raise UserError("“damage_dealt” requires an earlier step, followed by “then”.")


def _validate_area(ability: Ability, area: AreaSpec) -> None:
    if ability.is_permanent_aura and not area.is_aura:
        raise UserError("area= requires a duration: give lasts= or concentration=.")
    if any(step.form or step.summon or step.recipients == "self" for step in ability.steps):
        raise UserError("area= and aura= conflict with form=, summon= and on=self: their steps apply to a member.")
    if "inside" not in area.timings:
        return
    first_step = ability.first_step
    effect = first_step.effect
    if not effect or effect.duration or effect.until or first_step != AbilityStep(effect=effect):
        raise UserError("“inside” requires a first step that is only an effect, with no duration and no save.")
    if len(area.timings) > 1 and len(ability.steps) == 1:
        raise UserError("With “inside”, the other moments require a second step, after “then”.")
