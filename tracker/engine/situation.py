"""The situation of a roll, a hit or a step, and the predicates that test it.

In a predicate, a name alone is a fact: see `_is_fact_true`. A name in a comparison is a value of the bearer's sheet or,
after `target_`, of the other combatant's.
"""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache

from msgspec import Struct

from tracker.core.dice.formula import IDENTIFIER_PATTERN, Formula
from tracker.core.dice.predicates import Predicate, parse_predicate
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant, Effect
from tracker.core.text.suggestions import build_unknown_name_error
from tracker.engine.ruleset import Ruleset

TARGET_PREFIX = "target_"
_TARGET_PREFIX_PATTERN = re.compile(r"(?:target|cible)_(.+)")
_OPERATOR_ALIASES = get_alias_table("logical_operator")
_OPERATOR_SIGNS = tuple("<>=+-*/")
# The alias categories of the names that a predicate can use, in order of precedence.
PREDICATE_NAME_CATEGORIES = ("fact", "creature_type", "stat", "tag", "condition", "counter", "equipment")


class Situation(Struct, frozen=True, gc=False):
    """What a predicate can test besides the sheet of its bearer."""

    # Such as `melee`, `spell`, `critical`, the tags of an attack and the stats that a roll uses.
    facts: frozenset[str] = frozenset()
    # The target of the bearer's attack, or the source of what the bearer is attacked with or saves against.
    other: Combatant | None = None
    variables: Mapping[str, int] = {}


NO_SITUATION = Situation()


def is_predicate_satisfied(
    ruleset: Ruleset, predicate: Predicate, bearer: Combatant, situation: Situation, effect: Effect | None = None
) -> bool:
    """Return whether `predicate` holds for `bearer` in `situation`. `effect` is the one that it belongs to, if any."""
    return predicate.is_satisfied(
        lambda formula: evaluate_in_situation(ruleset, formula, bearer, situation),
        lambda name: _is_fact_true(ruleset, name, bearer, situation, effect),
    )


def evaluate_in_situation(ruleset: Ruleset, formula: Formula, bearer: Combatant, situation: Situation) -> int:
    """Return the total of `formula`, which has no dice. Without another combatant, its values are 0."""
    variables = dict(situation.variables)
    for name in formula.variables:
        if name.startswith(TARGET_PREFIX) and name not in ruleset.config.stats:
            other = situation.other
            variables[name] = ruleset.evaluate_stat(other, name.removeprefix(TARGET_PREFIX)) if other else 0
    return ruleset.bind_stats(bearer, formula, variables).compute_total()


def _is_fact_true(ruleset: Ruleset, name: str, bearer: Combatant, situation: Situation, effect: Effect | None) -> bool:
    other = situation.other
    if name in situation.facts:
        return True
    if name == "marked":
        return bool(effect and other and other.id == effect.marked_id)
    if name == "source":
        return bool(effect and other and other.id == effect.source_id)
    if name == "bloodied":
        return bearer.hp * 2 <= bearer.max_hp
    if name == "down":
        return bool(other and other.hp <= 0)
    if name in ruleset.config.creature_types:
        return bool(other and ruleset.resolve_sheet(other).creature_type == name)
    if name.startswith(TARGET_PREFIX) and name not in ruleset.config.stats:
        return bool(other and _is_fact_true(ruleset, name.removeprefix(TARGET_PREFIX), other, NO_SITUATION, None))
    return ruleset.resolve_sheet(bearer).has_fact(bearer, name)


def can_affect_target(ruleset: Ruleset, predicate: Predicate, user: Combatant, target: Combatant) -> bool:
    """Return whether `target` satisfies `predicate`. A creature with no type is assumed to have a suitable one."""
    if ruleset.resolve_sheet(target).creature_type:
        return is_predicate_satisfied(ruleset, predicate, user, Situation(other=target))
    assumed_types = ("", *predicate.variables.intersection(ruleset.config.creature_types))
    return any(
        is_predicate_satisfied(ruleset, predicate, user, Situation(frozenset([name]), target)) for name in assumed_types
    )


@lru_cache(maxsize=16)
def _collect_names_by_category(ruleset: Ruleset) -> dict[str, list[str]]:
    config = ruleset.config
    properties = [name for item in config.equipment.values() for name in item.properties]
    return {
        "fact": ruleset.alias_tables["fact"].ids,
        "creature_type": list(config.creature_types),
        "stat": ["hp", "max_hp", *config.stats],
        "tag": list(config.tags),
        "condition": [*ruleset.condition_names, *config.traits],
        "counter": list(config.counters),
        "equipment": [*config.equipment, *properties],
    }


def parse_situation_predicate(ruleset: Ruleset, text: str, variable_names: Collection[str] = ()) -> Predicate:
    """Parse `text` in either language, and return it in canonical spelling. Raise `UserError` at an unknown name."""

    def canonicalize_name(match: re.Match[str]) -> str:
        word = match[0]
        if word in variable_names:
            return word
        if name := _OPERATOR_ALIASES.find_id(word) or _find_name(ruleset, word):
            return name
        if (target_match := _TARGET_PREFIX_PATTERN.fullmatch(word)) and (name := _find_name(ruleset, target_match[1])):
            return TARGET_PREFIX + name
        keywords = [
            keyword
            for category, names in _collect_names_by_category(ruleset).items()
            for keyword in ruleset.alias_tables[category].list_keywords(names)
        ]
        raise build_unknown_name_error(
            _("“{word}” is not a name that a predicate can test."), word, keywords, _("Try: weapon and not ranged")
        )

    return parse_predicate(IDENTIFIER_PATTERN.sub(canonicalize_name, " ".join(text.lower().split())))


def continues_predicate(text: str, word: str) -> bool:
    """Return whether the unquoted predicate that `text` begins extends to `word`."""
    last_word = text.rpartition(" ")[2].lstrip("(")
    if text.count("(") > text.count(")") or text.endswith(_OPERATOR_SIGNS) or _OPERATOR_ALIASES.find_id(last_word):
        return True
    return word.startswith(_OPERATOR_SIGNS) or _OPERATOR_ALIASES.find_id(word) in ("and", "or")


def _find_name(ruleset: Ruleset, word: str) -> str | None:
    names_by_category = _collect_names_by_category(ruleset)
    names = (
        ruleset.find_known_id(category, word, names_by_category[category]) for category in PREDICATE_NAME_CATEGORIES
    )
    return next(filter(None, names), None)
