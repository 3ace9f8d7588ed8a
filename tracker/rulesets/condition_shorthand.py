"""The shorthand keys of a condition, such as `advantage`. They become modifiers as a ruleset is loaded."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from tracker.core.errors import prefix_errors
from tracker.engine.combat.effect_parser import canonicalize_resistances
from tracker.engine.game_terms import RESISTANCE_KEYS, ROLL_KINDS
from tracker.engine.modifiers import SAVE_SUFFIX
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import ConditionDefinition, RulesetConfig
from tracker.engine.stat_formulas import validate_stat_names

_KEYWORDS_BY_OWN_ROLL_KEY = {"advantage": "adv", "disadvantage": "dis"}
_KEYWORDS_BY_AGAINST_KEY = {"advantage_against": "adv", "disadvantage_against": "dis", "critical_against": "critical"}
_EMPTY_SHORTHAND: dict[str, Any] = dict.fromkeys(
    (*_KEYWORDS_BY_OWN_ROLL_KEY, *_KEYWORDS_BY_AGAINST_KEY, "fails_saves", *RESISTANCE_KEYS), ()
)


def validate_shorthand_keys(ruleset: Ruleset) -> None:
    """Raise `UserError` at the first invalid name in a shorthand key, which must not be expanded yet."""
    config = ruleset.config
    roll_names = {*config.stats, "hp", "max_hp", "all", *ROLL_KINDS}
    for section_key, definitions in (("conditions", config.conditions), ("traits", config.traits)):
        for name, definition in definitions.items():
            for key in ("on", *_KEYWORDS_BY_OWN_ROLL_KEY, "fails_saves"):
                with prefix_errors(f"{section_key}.{name}.{key}"):
                    validate_stat_names(frozenset(getattr(definition, key)), roll_names)
            for key in RESISTANCE_KEYS:
                with prefix_errors(f"{section_key}.{name}.{key}"):
                    canonicalize_resistances(ruleset, key, ",".join(getattr(definition, key)))


def expand_shorthand_keys(config: RulesetConfig) -> RulesetConfig:
    """Return `config` with the shorthand keys of each condition and trait moved to its `modifiers`."""
    return replace(
        config,
        conditions={name: _expand_definition(definition) for name, definition in config.conditions.items()},
        traits={name: _expand_definition(definition) for name, definition in config.traits.items()},
    )


def _expand_definition[D: ConditionDefinition](definition: D) -> D:
    modifiers = dict(definition.modifiers)
    for key, text in _iter_shorthand_modifiers(definition):
        modifiers[key] = f"{modifiers[key]}; {text}" if key in modifiers else text
    return replace(definition, modifiers=modifiers, **_EMPTY_SHORTHAND)


def _iter_shorthand_modifiers(definition: ConditionDefinition) -> Iterator[tuple[str, str]]:
    for key, keyword in _KEYWORDS_BY_OWN_ROLL_KEY.items():
        for roll_name in getattr(definition, key):
            # The only roll that reads the defense is an attack against its bearer.
            yield "against" if roll_name == "defense" else roll_name, keyword
    for key, keyword in _KEYWORDS_BY_AGAINST_KEY.items():
        for attack_range in getattr(definition, key):
            yield "against", keyword if attack_range == "attack" else f"{keyword} if {attack_range}"
    for stat in definition.fails_saves:
        yield "saves" if stat == "all" else stat.removesuffix(SAVE_SUFFIX) + SAVE_SUFFIX, "fail"
    for key in RESISTANCE_KEYS:
        if subjects := getattr(definition, key):
            yield key, ",".join(subjects)
