"""Modifiers, which describe how an effect, a trait or a plugin changes a roll or a hit.

A roll has selectors, such as `save` and `save:dex`, and a modifier applies if it has any of them and its predicate
holds. In text, a predicate follows `if`, and semicolons separate the modifiers of one key.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal, cast

from msgspec import Struct
from msgspec.structs import replace

from tracker.core.dice.formula import DICE_PATTERN, Formula, parse_formula
from tracker.core.dice.predicates import Predicate, parse_predicate
from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.normalization import normalize_keyword
from tracker.core.model.combatant import Effect
from tracker.core.text.suggestions import build_value_error
from tracker.engine.game_terms import RESISTANCE_KEYS, ROLL_KINDS
from tracker.engine.schema import ConditionDefinition, RulesetConfig
from tracker.engine.stat_changes import split_operation, split_predicate

type ModifierKeyword = Literal[
    "",
    "adv",
    "dis",
    "pass",
    "fail",
    "evade",
    "half",
    "critical",
    "zero",
    "die",
    "miss",
    "resist",
    "immune",
    "vulnerable",
    "inflicts",
    "deflects",
]


class Modifier(Struct, frozen=True):
    """A change to the rolls or hits that match `selectors`. It adds `amount`, unless `keyword` names another action."""

    selectors: frozenset[str]
    amount: Formula | None = None
    keyword: ModifierKeyword = ""
    # The damage type, condition or ability that the modifier deals, resists, inflicts or deflects.
    subject: str = ""
    # Damage with any of these tags bypasses the resistance.
    bypass_tags: tuple[str, ...] = ()
    # `source` is the originating condition or trait. `label_key` is a plugin modifier's journal label: `category:id`.
    source: str = ""
    label_key: str = ""
    predicate: Predicate | None = None
    # The effect that gives the modifier, if any, and its key.
    effect: Effect | None = None
    effect_key: str = ""


# The modifier keys that an effect or an ability accepts.
MODIFIER_KEY_ALIASES = get_alias_table("modifier_key")
MODIFIER_KEYWORD_ALIASES = get_alias_table("modifier_keyword")
_SELECTORS_BY_KEY = {
    "saves": ["save"],
    "checks": ["check"],
    "all": ["check", "save"],
    "rolls": ["attack", "check", "save"],
    "against": ["against:attack"],
    **{key: [key] for key in (*ROLL_KINDS, "defense", "deals", "takes")},
}
# Also matches the space before a die, so that `value d6` becomes a number of dice.
_VALUE_VARIABLE_PATTERN = re.compile(r"\bvalue\b(?:\s+(?=d[0-9%]))?")
_AMOUNT_AND_TYPE_PATTERN = re.compile(r"(.*[\w%)!])\s+([^\W\d]\w*)")
SAVE_SUFFIX = "_save"


def get_modifier_selectors(key: str) -> frozenset[str]:
    """Return the selectors of the modifier `key`: a built-in key, a stat, or a stat or tag followed by `_save`."""
    if key.endswith(SAVE_SUFFIX):
        return frozenset([f"save:{key.removesuffix(SAVE_SUFFIX)}"])
    return frozenset(_SELECTORS_BY_KEY.get(key) or [f"check:{key}", f"save:{key}"])


def get_deflection_selector(ability_name: str) -> str:
    """Return the selector of the modifiers that turn the attack rolls of `ability_name` into misses."""
    return f"deflects:{normalize_keyword(ability_name)}"


def find_modifier_by_keyword(modifiers: Iterable[Modifier], keyword: ModifierKeyword) -> Modifier | None:
    for modifier in modifiers:
        if modifier.keyword == keyword:
            return modifier
    return None


def get_allowed_modifier_keywords(key: str) -> tuple[str, ...]:
    """Return the keywords that the modifier `key` accepts instead of an amount."""
    if key in ("defense", "deals"):
        return ()
    if key == "takes":
        return ("half",)
    if key == "against":
        return ("adv", "dis", "critical")
    if key in ("attack", "melee", "ranged", "rolls"):
        return ("adv", "dis")
    if key in ("saves", "save") or key.endswith(SAVE_SUFFIX):
        return ("adv", "dis", "pass", "fail", "evade")
    return ("adv", "dis", "pass", "fail")


def is_stat_change(config: RulesetConfig, key: str, text: str) -> bool:
    """Return whether an effect's `key=text` changes the sheet, rather than the rolls or hits that `key` selects."""
    if key in MODIFIER_KEY_ALIASES.entries:
        return key == "defense" and split_operation(text)[0] is not None
    if key not in config.stats and key not in config.turn.budget and key != "max_hp":
        return False
    value_text, predicate_text = split_predicate(text)
    if split_operation(value_text)[0]:
        return True
    return not (predicate_text or value_text in MODIFIER_KEYWORD_ALIASES.entries or DICE_PATTERN.search(value_text))


@lru_cache(maxsize=2048)
def parse_modifiers(key: str, text: str, source: str, condition_value: int = 1) -> tuple[Modifier, ...]:
    """Parse the modifiers for `key` and `text`, both in canonical spelling. `condition_value` replaces `value`."""
    modifiers: list[Modifier] = []
    for entry in text.split(";"):
        value_text, predicate_text = split_predicate(entry.strip())
        predicate = parse_predicate(predicate_text) if predicate_text else None
        for modifier in _parse_modifier_value(key, value_text, source, condition_value):
            modifiers.append(replace(modifier, predicate=predicate))
    return tuple(modifiers)


def _parse_modifier_value(key: str, text: str, source: str, condition_value: int) -> tuple[Modifier, ...]:
    if key in RESISTANCE_KEYS:
        return tuple(_parse_resistance(key, entry, source) for entry in text.split(",") if entry)
    if key == "inflicts":
        return (Modifier(frozenset(["deals"]), keyword="inflicts", subject=text, source=source),)
    if key == "deflects":
        return (Modifier(frozenset([get_deflection_selector(text)]), keyword="deflects", subject=text, source=source),)

    allowed_keywords = get_allowed_modifier_keywords(key)
    if text in allowed_keywords:
        return (Modifier(get_modifier_selectors(key), keyword=cast(ModifierKeyword, text), source=source),)
    if key == "against":
        raise build_value_error(text, *allowed_keywords)
    if text in MODIFIER_KEYWORD_ALIASES.ids:
        raise build_value_error(text, "+2", *allowed_keywords)

    amount_text = _VALUE_VARIABLE_PATTERN.sub(str(condition_value), text)
    damage_type = ""
    if key == "deals" and (match := _AMOUNT_AND_TYPE_PATTERN.fullmatch(amount_text)):
        amount_text, damage_type = match.groups()
    amount = parse_formula(amount_text.removeprefix("+"))
    return (Modifier(get_modifier_selectors(key), amount, subject=damage_type, source=source),)


def _parse_resistance(key: str, entry: str, source: str) -> Modifier:
    subject, _separator, tags = entry.partition(" unless ")
    keyword = cast(ModifierKeyword, key)
    return Modifier(frozenset([key]), keyword=keyword, subject=subject, bypass_tags=tuple(tags.split()), source=source)


def build_condition_modifiers(name: str, definition: ConditionDefinition, value: int) -> list[Modifier]:
    """Return the modifiers of `definition`, for the condition `name` with `value`."""
    modifiers: list[Modifier] = []
    for key, setting in definition.modifiers.items():
        modifiers += parse_modifiers(key, str(setting), name, value)
    if definition.die:
        die_selectors: set[str] = set()
        for stat in definition.on:
            die_selectors |= (
                get_modifier_selectors("rolls") if stat == "all" else {f"attack:{stat}", *get_modifier_selectors(stat)}
            )
        modifiers.append(Modifier(frozenset(die_selectors), parse_formula(str(definition.die)), "die", source=name))
    return modifiers


def build_effect_modifiers(
    config: RulesetConfig, texts_by_key: Mapping[str, str], source: str, value: int = 1
) -> list[Modifier]:
    """Return the modifiers in an effect's `texts_by_key`, which excludes its stat changes and its counters."""
    modifiers: list[Modifier] = []
    for key, text in texts_by_key.items():
        if not is_counter_grant(config, key) and not is_stat_change(config, key, text):
            modifiers += parse_modifiers(key, text, source, value)
    return modifiers


def with_predicate(config: RulesetConfig, key: str, text: str, predicate: Predicate) -> str:
    """Return the modifier `text` of `key` restricted by `predicate`, or raise `UserError` if it cannot have one."""
    if key == "max_hp" or key in config.turn.budget or is_counter_grant(config, key) or split_predicate(text)[1]:
        raise UserError("{key}={value} cannot take if=: expected a modifier of a roll or a stat.", key=key, value=text)
    return f"{text} if {predicate.text}"


def is_counter_grant(config: RulesetConfig, key: str) -> bool:
    """Return whether an effect's `key` names a counter, whose points the effect grants while it lasts."""
    return key in config.counters and key not in MODIFIER_KEY_ALIASES.entries
