"""Effects that end when their bearer wins a check, such as a grapple."""

from msgspec.structs import replace

from tracker.core.errors import NoOpError
from tracker.core.model.combatant import Combatant
from tracker.engine.combat import conditions
from tracker.engine.combat.contests import StatCheck, parse_stat_check, roll_stat_check
from tracker.engine.combat.modified_rolls import RollOptions
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset


def find_escape_check(ruleset: Ruleset, combatant: Combatant, key: str) -> StatCheck | None:
    """Return the check that ends the effect at `key`. If it gives only a difficulty, its condition gives the stats."""
    definitions = ruleset.list_condition_with_includes(combatant.get_effect_condition(key))
    texts = filter(None, [combatant.effects[key].escape, *(definition.escape for _name, definition in definitions)])
    checks = [parse_stat_check(ruleset, text) for text in texts]
    stats = next((check.stats for check in checks if check.stats), ())
    return replace(checks[0], stats=stats) if stats else None


def require_escape(context: RulesContext, combatant: Combatant) -> tuple[str, StatCheck]:
    """Return the key and the check of the first effect that `combatant` can escape, or raise `NoOpError`."""
    for key, effect in combatant.effects.items():
        check = find_escape_check(context.ruleset, combatant, key)
        if not check:
            continue
        if check.opposing_stats and not context.find_combatant(effect.source_id):
            raise NoOpError(
                "“{condition:condition}” has no source to contest: give it with by= or escape=, or use “clear”.",
                condition=combatant.get_effect_condition(key),
            )
        return key, check
    raise NoOpError("{combatant} has no effect to escape from.", combatant=combatant.name)


def attempt_escape(context: RulesContext, combatant: Combatant, options: RollOptions) -> None:
    """Roll the escape check of `combatant`, and end the effect on a success."""
    key, check = require_escape(context, combatant)
    if roll_stat_check(context, check, combatant, context.find_combatant(combatant.effects[key].source_id), options):
        conditions.end_and_commit_effects(context, combatant.id, [key])
