"""The creatures that a form or a summons allows, by name, type and challenge."""

from fractions import Fraction

from tracker.core.dice.formula import Formula
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import normalize_for_search
from tracker.core.model.combatant import Combatant, Creature
from tracker.engine import bestiary
from tracker.engine.combat.abilities import SLOT_LEVEL_VARIABLE, Ability
from tracker.engine.combat.character_entries import FRACTION_PATTERN
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import CreatureChoice, CreatureLimit
from tracker.engine.situation import TARGET_PREFIX, Situation, evaluate_in_situation, is_predicate_satisfied
from tracker.engine.stat_formulas import parse_stat_formula, validate_no_dice


def find_creature_choice(ruleset: Ruleset, ability: Ability) -> CreatureChoice | None:
    """Return the definition of the form or the summons of `ability`, or None if it has neither."""
    for step in ability.steps:
        if step.form:
            return ruleset.config.forms[step.form]
        if step.summon:
            return ruleset.config.summons[step.summon]
    return None


def build_choice_situation(ability: Ability, target: Combatant) -> Situation:
    return Situation(other=target, variables={SLOT_LEVEL_VARIABLE: ability.cost.slot_level or 0})


def require_creature_count(
    ruleset: Ruleset, choice: CreatureChoice, creature: Creature, user: Combatant, situation: Situation
) -> int:
    """Return the number of `creature` that `choice` gives `user`, or raise `UserError` if it does not allow it."""
    _validate_name_and_type(ruleset, choice, creature)
    if not choice.limits:
        return 1
    challenge = Fraction(str(creature.stats.get("challenge") or creature.stats.get("level", 0)))
    max_challenges = []
    for limit in choice.limits:
        if limit.when and not is_predicate_satisfied(ruleset, limit.when, user, situation):
            continue
        max_challenge = _compute_max_challenge(ruleset, limit, user, situation)
        if max_challenge is None or challenge <= max_challenge:
            return max(1, evaluate_in_situation(ruleset, limit.count, user, situation)) if limit.count else 1
        max_challenges.append(max_challenge)
    if not max_challenges:
        raise UserError(
            "{combatant} meets none of the limits that allow {name}.", combatant=user.name, name=creature.name
        )
    raise UserError(
        "{name} has challenge {value}: expected {limit} at most.",
        name=creature.name,
        value=str(challenge),
        limit=str(max(max_challenges)),
    )


def _validate_name_and_type(ruleset: Ruleset, choice: CreatureChoice, creature: Creature) -> None:
    if choice.names:
        monsters = filter(None, (bestiary.find_monster(ruleset, name) for name in choice.names))
        names = [*choice.names, *(name for monster in monsters for name in monster.names)]
        if normalize_for_search(creature.name) not in map(normalize_for_search, names):
            raise UserError("{name} is not allowed: expected {expected:or}.", name=creature.name, expected=choice.names)
    creature_type = creature.stats.get("type")
    if choice.types and creature_type and creature_type not in choice.types:
        raise UserError(
            "{name} has the type {type:creature_type}: expected {expected:or}.",
            name=creature.name,
            type=creature_type,
            expected=[ruleset.get_label("creature_type", name) for name in choice.types],
        )


def _compute_max_challenge(
    ruleset: Ruleset, limit: CreatureLimit, user: Combatant, situation: Situation
) -> Fraction | None:
    text = str(limit.challenge)
    if not text:
        return None
    if FRACTION_PATTERN.fullmatch(text):
        return Fraction(text)
    return Fraction(evaluate_in_situation(ruleset, parse_challenge_formula(ruleset, text), user, situation))


def list_choice_variable_names(ruleset: Ruleset) -> list[str]:
    """Return the names that the formulas of a `CreatureLimit` can read."""
    stats = [*ruleset.config.stats, "hp", "max_hp"]
    return [*stats, *(TARGET_PREFIX + name for name in stats), SLOT_LEVEL_VARIABLE]


def parse_challenge_formula(ruleset: Ruleset, text: str) -> Formula:
    formula = parse_stat_formula(ruleset, text, list_choice_variable_names(ruleset))
    validate_no_dice(ruleset, formula)
    return formula
