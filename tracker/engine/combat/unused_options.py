"""Detection of attack options and ability keywords that would have no effect."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from tracker.core.dice.formula import Formula
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import Message
from tracker.core.model.combatant import Combatant
from tracker.engine.combat.abilities import DAMAGE_DEALT_VARIABLE, Ability, AbilityStep
from tracker.engine.combat.ability_keywords import ABILITY_KEYWORD_ALIASES, ABILITY_OPTION_ALIASES
from tracker.engine.combat.attack_rolls import AttackOptions
from tracker.engine.combat.combatant_abilities import parse_abilities
from tracker.engine.combat.effect_application import validate_constant_modifiers
from tracker.engine.game_terms import ATTACK_OVERRIDE_ALIASES
from tracker.engine.ruleset import Ruleset
from tracker.engine.stat_formulas import validate_no_dice


def reject_unused_attack_options(
    ruleset: Ruleset, user: Combatant, attacks: Sequence[Ability], options: AttackOptions
) -> None:
    """Raise `UserError` if one of `options` affects none of the `attacks` that `user` makes."""
    name = attacks[0].name
    is_direct = all(attack.is_direct for attack in attacks)
    # A direct ability always affects its targets, so the `hit` override is accepted.
    if is_direct and (options.result_override in ("miss", "crit") or options.margin):
        raise UserError(
            "“{ruling}” is the result of a to-hit, and {attack:attack} has none. For a save, use “dice pass”, "
            "“dice fail” or “amend”.",
            ruling="margin=" if options.margin else ATTACK_OVERRIDE_ALIASES.get_keyword(options.result_override),
            attack=name,
        )
    roll_options = options.roll_options
    has_roll_options = roll_options.advantage or roll_options.disadvantage or roll_options.bonus
    rolls_to_hit = not options.result_override and any(attack.first_step.kind == "attack_roll" for attack in attacks)
    if has_roll_options and not rolls_to_hit and not any(map(_has_direct_save, attacks)):
        raise UserError(
            "“adv”, “dis” and bonus= go to a to-hit or a save, and {attack:attack} rolls none here.", attack=name
        )
    if options.tags and not options.extra_damage and not any(map(_is_affected_by_tags, attacks)):
        raise UserError(
            "“{tag:tag}” goes with damage or a save, and {attack:attack} has neither.", tag=options.tags[0], attack=name
        )
    for trait_name in options.enabled_traits:
        trait = ruleset.get_traits(user).get(trait_name)
        if is_direct and not (trait and trait.attack_options):
            raise UserError(
                "“{condition:condition}” goes with a to-hit, and {attack:attack} has none.",
                condition=trait_name,
                attack=name,
            )


def reject_unused_skip_option(*, skips_conflicts: bool, is_retroactive: bool) -> None:
    """Raise `UserError` if `skips_conflicts` is set on a command that is not retroactive, and so replays nothing."""
    if skips_conflicts and not is_retroactive:
        raise UserError("“skip” requires a reaction, or an effect with “late”.")


def _has_direct_save(ability: Ability) -> bool:
    return ability.is_direct and any(step.save or step.check or step.escapes for step in ability.steps)


def _is_affected_by_tags(ability: Ability) -> bool:
    return any(
        step.damage or step.save or (step.effect and (step.effect.damage or step.effect.ends)) for step in ability.steps
    )


@lru_cache(maxsize=256)
def collect_unused_option_warnings(ruleset: Ruleset, lines: tuple[str, ...]) -> dict[str, Message]:
    """Return a warning, by line, for each of `lines` that has an option with no effect.

    These are not errors, because saved sheets that contain such lines must still load.
    """
    warnings = {}
    for line, ability in zip(lines, parse_abilities(ruleset, lines), strict=True):
        try:
            with prefix_errors(ability.name):
                _reject_unused_ability_options(ruleset, ability)
        except UserError as error:
            warnings[line] = error.message
    return warnings


def _reject_unused_ability_options(ruleset: Ruleset, ability: Ability) -> None:
    if ability.cost.pool and not ability.cost.recharge:
        raise UserError(
            "shares={pool} needs a recharge=, on this line or on another that shares it.", pool=ability.cost.pool
        )
    is_roll_under = ruleset.config.attack.melee.is_roll_under
    is_percentile = ability.percent is not None or bool(ability.skill)
    has_attack_roll = ability.first_step.kind == "attack_roll"
    ignores_die = ability.die_sides and (not has_attack_roll or is_percentile)
    ignores_critical = ability.critical_face and (not has_attack_roll or (is_percentile and not is_roll_under))
    if ignores_die or ignores_critical:
        raise UserError(
            "{key}={value} requires a to-hit that is a bonus, such as +4.",
            key=ABILITY_OPTION_ALIASES.get_keyword("die" if ability.die_sides else "crit"),
            value=ability.die_sides or ability.critical_face,
        )
    if ability.die_sides and is_roll_under:
        raise UserError("die={sides} replaces a d20, and these rules roll none.", sides=ability.die_sides)
    for index, step in enumerate(ability.steps):
        _reject_unused_step_options(ruleset, step, ability.steps[:index])
    for formula in _iter_constant_formulas(ability):
        validate_no_dice(ruleset, formula)


def _reject_unused_step_options(ruleset: Ruleset, step: AbilityStep, earlier_steps: Sequence[AbilityStep]) -> None:
    has_earlier_save = any(earlier_step.save for earlier_step in earlier_steps)
    if step.when and "badly" in step.when.variables and not has_earlier_save:
        raise UserError("when=badly requires an earlier step with save=, followed by “then”.")
    if step.when and "saved" in step.when.variables and not has_earlier_save:
        key = "immunizes" if step.spares else "when"
        raise UserError("{key}=saved requires save=.", key=ABILITY_OPTION_ALIASES.get_keyword(key))
    if not step.damage:
        flags = {"temp": step.temp, "pierce": step.pierce}
        if not any(earlier_step.damage for earlier_step in earlier_steps):
            for flag, formula in (("drains", step.max_hp_loss), ("leeches", step.heal)):
                flags[flag] = bool(formula and DAMAGE_DEALT_VARIABLE in formula.variables)
        if unused_flag := next((flag for flag, is_set in flags.items() if is_set), None):
            raise UserError(
                "“{key}” requires damage, such as 1d6.", key=ABILITY_KEYWORD_ALIASES.get_keyword(unused_flag)
            )
    if step.effect:
        validate_constant_modifiers(ruleset, step.effect)


def _iter_constant_formulas(ability: Ability) -> Iterator[Formula]:
    """Yield the formulas of `ability` that are evaluated but never rolled."""
    if ability.bonus:
        yield ability.bonus
    for step in ability.steps:
        effect = step.effect
        if step.save and step.save.dc:
            yield step.save.dc
        if effect and effect.ends and effect.ends.dc:
            yield effect.ends.dc
        if effect and effect.value:
            yield effect.value
