"""The choices that a use of an ability can take: `option=`, `amount=` and `as=`, with their defaults."""

from collections.abc import Sequence

from msgspec.structs import replace

from tracker.commands.parsing.grammar import ParseScope
from tracker.commands.parsing.monsters import require_creature
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant, Creature
from tracker.engine.combat import costs, creature_choice, escapes, forms, summons
from tracker.engine.combat.abilities import Ability, is_readying_effect
from tracker.engine.combat.ability_execution import scale_for_options
from tracker.engine.combat.attack_rolls import AttackOptions
from tracker.engine.combat.combatant_abilities import match_usable_abilities
from tracker.engine.context import RulesContext
from tracker.engine.name_validation import require_defined_id
from tracker.engine.ruleset import Ruleset


def resolve_ability_choices(
    context: RulesContext, user: Combatant, ability: Ability, targets: Sequence[Combatant], options: AttackOptions
) -> AttackOptions:
    """Return `options` with its choices validated for `ability`, and with the defaults of those that it omits."""
    ruleset = context.ruleset
    if options.option:
        options = replace(options, option=_require_option(ruleset, user, ability, options.option))
    if options.amount and not ability.has_chosen_amount:
        raise UserError("{attack:attack} has a fixed cost, so it takes no amount=.", attack=ability.name)
    if ability.has_chosen_amount and not options.amount and targets:
        options = replace(options, amount=costs.compute_default_amount(ruleset, user, ability, targets[0]))
    if ability.first_step.escapes:
        escapes.require_escape(context, user)
    if options.creature or creature_choice.find_creature_choice(ruleset, ability):
        scaled_ability = scale_for_options(ruleset, user, ability, options)
        options = replace(
            options, creature=_require_allowed_creature(ruleset, user, scaled_ability, targets, options.creature)
        )
    return options


def _require_option(ruleset: Ruleset, user: Combatant, ability: Ability, word: str) -> str:
    """Return the option of `ability`, the condition that it cures, or the ability that it readies, named `word`."""
    if any(step.effect and is_readying_effect(ruleset, step.effect) for step in ability.steps):
        matches = match_usable_abilities(ruleset, user, word)
        if len(matches) != 1:
            raise UserError(
                "option={value} is invalid: expected one of the abilities of {combatant}.",
                value=word,
                combatant=user.name,
            )
        return matches[0].name
    cured_names = [name for step in ability.steps for name in step.cures]
    if cured_name := ruleset.find_known_id("condition", word, cured_names):
        return cured_name
    problem = _("“{word}” is not an option of {attack:attack}.", attack=ability.name)
    if cured_names and not ability.option_names:
        return require_defined_id(ruleset, "condition", word, cured_names, problem)
    return require_defined_id(ruleset, "option", word, ability.option_names, problem)


def _require_allowed_creature(
    ruleset: Ruleset, user: Combatant, ability: Ability, targets: Sequence[Combatant], creature: Creature | None
) -> Creature | None:
    """Return `creature` or the default of `ability`, or raise `UserError` before anything is rolled or spent."""
    choice = creature_choice.find_creature_choice(ruleset, ability)
    if not choice:
        if creature:
            raise UserError(
                "{attack:attack} gives no form and summons nothing, so it takes no as=.", attack=ability.name
            )
        return None
    if not creature and not choice.default:
        raise UserError("{attack:attack} requires as=: expected the name of a creature.", attack=ability.name)
    creature = creature or require_creature(ParseScope(ruleset), choice.default)
    step = next(step for step in ability.steps if step.form or step.summon)
    for recipient in [user] if step.recipients == "self" else targets:
        if step.form:
            forms.validate_can_take_form(recipient)
        else:
            summons.validate_owner(recipient)
        situation = creature_choice.build_choice_situation(ability, recipient)
        creature_choice.require_creature_count(ruleset, choice, creature, user, situation)
    return creature
