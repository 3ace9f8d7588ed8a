"""Parsing of the terms shared by commands, abilities and sheets: damage types, tags and modifiers."""

import re
from collections.abc import Callable, Collection, Iterable
from itertools import groupby

from tracker.core.dice.formula import DICE_PATTERN, Formula
from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import find_closest_match, normalize_for_search, truncate_text
from tracker.core.model.names import parse_name
from tracker.core.text.suggestions import build_unknown_name_error, build_value_error, reject_likely_typo
from tracker.engine import modifiers
from tracker.engine.combat import conditions
from tracker.engine.combat.abilities import DamagePart
from tracker.engine.combat.active_modifiers import WEAPON_DIE_VARIABLE
from tracker.engine.combat.checks import is_numeric_default
from tracker.engine.game_terms import RESISTANCE_KEYS
from tracker.engine.modifiers import get_allowed_modifier_keywords
from tracker.engine.ruleset import Ruleset
from tracker.engine.situation import parse_situation_predicate
from tracker.engine.stat_changes import STAT_OPERATION_ALIASES, split_operation, split_predicate
from tracker.engine.stat_formulas import normalize_stat_names, parse_stat_formula, validate_no_dice, validate_stat_names

UNLESS_ALIASES = get_alias_table("unless")
ALL_DAMAGE_TYPES_ALIASES = get_alias_table("all_damage_types")
_CONJUNCTION_ALIASES = get_alias_table("conjunction")
# Matches `value` where it is a number of dice: `value d6`.
_VALUE_DICE_PATTERN = re.compile(r"\bvalue\s+(?=d[0-9%])")
_SAVE_KEY_PATTERN = re.compile(r"(.+)_save|(?:js|sauvegarde)_(.+)", re.IGNORECASE)
_ROLL_KEYS = ("melee", "ranged", "initiative")
_MIN_CONDITION_SIMILARITY = 0.8


def find_damage_type(ruleset: Ruleset, word: str) -> str | None:
    return ruleset.find_known_id("damage_type", word, ruleset.config.damage_types)


def reject_unsupported_damage_type(ruleset: Ruleset, word: str) -> None:
    """Raise `UserError` if `word` names a damage type of another ruleset."""
    damage_type = ruleset.alias_tables["damage_type"].find_id(word)
    if damage_type and damage_type not in ruleset.config.damage_types:
        raise ruleset.build_unsupported_error(
            ruleset.get_label("damage_type", damage_type),
            lambda other_ruleset: damage_type in other_ruleset.config.damage_types,
        )


def find_tag(ruleset: Ruleset, word: str) -> str | None:
    return ruleset.find_known_id("tag", word, ruleset.config.tags)


def is_conjunction(word: str) -> bool:
    """Return whether `word` is "plus" or "and", in either language."""
    return _CONJUNCTION_ALIASES.find_id(word) is not None


def without_connectives(words: Iterable[str]) -> list[str]:
    """Return `words` without "plus", "and" and "or", in either language."""
    return [word for word in words if not is_conjunction(word) and normalize_for_search(word) not in ("or", "ou")]


def build_damage_type_error(ruleset: Ruleset, word: str) -> UserError:
    """Return the error for the unknown damage type `word`, or raise a more specific one if another ruleset has it."""
    reject_unsupported_damage_type(ruleset, word)
    alias_table = ruleset.alias_tables["damage_type"]
    damage_types = ruleset.config.damage_types
    hint = _("There are: {known}.", known=[alias_table.get_keyword(damage_type) for damage_type in damage_types])
    return build_unknown_name_error(
        _("“{word}” is not a type of damage."), word, alias_table.list_keywords(damage_types), hint
    )


def parse_damage_parts(ruleset: Ruleset, text: str, parse_amount: Callable[[str], Formula]) -> tuple[DamagePart, ...]:
    """Parse `text`, such as "3d6 fire plus 2", calling `parse_amount` on the formula of each part."""
    parts = tuple(
        _parse_damage_part(ruleset, list(words), parse_amount)
        for is_separator, words in groupby(text.split(), is_conjunction)
        if not is_separator
    )
    if not parts:
        raise UserError("“{text}” is not a number or dice: try 7 or 2d6+1.", text=truncate_text(text))
    return parts


def _parse_damage_part(ruleset: Ruleset, words: list[str], parse_amount: Callable[[str], Formula]) -> DamagePart:
    *leading_words, last_word = words
    if leading_words:
        if damage_type := find_damage_type(ruleset, last_word):
            return DamagePart(parse_amount(" ".join(leading_words)), damage_type)
        follows_operator = leading_words[-1][-1] in "+-*/"
        if last_word.isalpha() and not follows_operator:
            raise build_damage_type_error(ruleset, last_word)
    return DamagePart(parse_amount(" ".join(words)))


def canonicalize_resistances(ruleset: Ruleset, key: str, text: str) -> str:
    """Return `text`, such as "cold, slashing unless magical silver", in canonical form.

    If `key` is "immune", conditions and counters are valid in addition to damage types.
    """
    canonical_entries: list[str] = []
    for entry in re.split("[,;]", text):
        words = without_connectives(entry.split())
        unless_index = next((index for index, word in enumerate(words) if UNLESS_ALIASES.find_id(word)), len(words))
        subjects = _parse_resistance_subjects(ruleset, key, words[:unless_index])
        if unless_index < len(words):
            tag_words = words[unless_index + 1 :]
            if not subjects or not tag_words:
                raise UserError(
                    "“{value}” is invalid: expected TYPE unless TAG, as in slashing unless magical.",
                    value=truncate_text(entry.strip()),
                )
            subjects[-1] += " unless " + " ".join(parse_tag(ruleset, word) for word in tag_words)
        canonical_entries += subjects
    return ",".join(dict.fromkeys(canonical_entries))


def _parse_resistance_subjects(ruleset: Ruleset, key: str, words: list[str]) -> list[str]:
    """Return the id that `words` name together, or else the id that each word names."""
    if len(words) > 1:
        subject = _find_resistance_subject(ruleset, key, " ".join(words))
        if subject:
            return [subject]
    subjects = []
    for word in words:
        subject = _find_resistance_subject(ruleset, key, word)
        if not subject:
            raise _build_resistance_error(ruleset, key, word)
        subjects.append(subject)
    return subjects


def _find_resistance_subject(ruleset: Ruleset, key: str, word: str) -> str | None:
    damage_type = find_damage_type(ruleset, word) or ALL_DAMAGE_TYPES_ALIASES.find_id(word)
    if damage_type or key != "immune":
        return damage_type
    condition = ruleset.find_known_id("condition", word, ruleset.condition_names)
    return condition or ruleset.find_known_id("counter", word, ruleset.config.counters)


def _build_resistance_error(ruleset: Ruleset, key: str, word: str) -> UserError:
    if key == "immune":
        condition_keywords = ruleset.alias_tables["condition"].list_keywords(ruleset.condition_names)
        if suggestion := find_closest_match(word, condition_keywords, _MIN_CONDITION_SIMILARITY):
            return build_unknown_name_error(_("“{word}” is not a condition."), word, [suggestion], _("none"))
    return build_damage_type_error(ruleset, word)


def parse_tag(ruleset: Ruleset, word: str) -> str:
    """Return the id of the tag that `word` names, or raise `UserError`."""
    if tag := find_tag(ruleset, word):
        return tag
    alias_table = ruleset.alias_tables["tag"]
    tags = ruleset.config.tags
    hint = _("There are: {known}.", known=[alias_table.get_keyword(tag_id) for tag_id in tags] or _("none"))
    raise build_unknown_name_error(_("“{word}” is not a tag."), word, alias_table.list_keywords(tags), hint)


def find_modifier_key(ruleset: Ruleset, word: str) -> str | None:
    """Return the modifier key that `word` names: a built-in key, a stat, a save, a kind of action or a counter."""
    config = ruleset.config
    if key := modifiers.MODIFIER_KEY_ALIASES.find_id(word):
        return key
    numeric_stats = [name for name, default in config.stats.items() if is_numeric_default(default)]
    key = (
        ruleset.find_known_id("stat", word, ["max_hp", *numeric_stats])
        or ruleset.find_known_id("skill", word, _ROLL_KEYS)
        or ruleset.find_known_id("action", word, config.turn.budget)
        or ruleset.find_known_id("counter", word, config.counters)
    )
    if key or not (match := _SAVE_KEY_PATTERN.fullmatch(word)):
        return key
    subject_word = match[1] or match[2]
    subject = ruleset.find_known_id("stat", subject_word, numeric_stats) or find_tag(ruleset, subject_word)
    return subject + modifiers.SAVE_SUFFIX if subject else None


def continues_modifier_value(ruleset: Ruleset, key: str, value: str, word: str) -> bool:
    """Return whether the unquoted `value` of the modifier `key` extends to `word`."""
    if key in RESISTANCE_KEYS:
        return value.endswith(",") or bool(UNLESS_ALIASES.find_id(word) or (" " in value and find_tag(ruleset, word)))
    if key == "deals":
        has_type = " " in value and find_damage_type(ruleset, value.rpartition(" ")[2])
        is_die_count = value.endswith("value") and bool(DICE_PATTERN.match(word))
        return is_die_count or (not has_type and find_damage_type(ruleset, word) is not None)
    return STAT_OPERATION_ALIASES.find_id(value) is not None


def canonicalize_modifier_value(ruleset: Ruleset, key: str, text: str) -> str:
    """Return `text`, the value of the modifier `key`, in canonical form, or raise `UserError` if it is invalid."""
    value_text, predicate_text = split_predicate(text)
    value = _canonicalize_plain_value(ruleset, key, value_text)
    if not predicate_text:
        return value
    return modifiers.with_predicate(ruleset.config, key, value, parse_situation_predicate(ruleset, predicate_text))


def _canonicalize_plain_value(ruleset: Ruleset, key: str, text: str) -> str:
    config = ruleset.config
    operation, formula_text = split_operation(text)
    if operation and (key in config.stats or key in config.turn.budget):
        formula = parse_stat_formula(ruleset, formula_text, ["value", *config.stats])
        validate_no_dice(ruleset, formula)
        return f"{operation} {formula.text}"
    if key == "max_hp" or (key in config.turn.budget and key not in modifiers.MODIFIER_KEY_ALIASES.entries):
        formula = parse_stat_formula(ruleset, text.removeprefix("+"), ["value", *config.stats])
        validate_no_dice(ruleset, formula)
        validate_stat_names(formula.variables, ["value", *config.stats])
        return formula.signed_text
    if modifiers.is_counter_grant(config, key):
        return parse_stat_formula(ruleset, text.removeprefix("+"), ["value", *config.stats]).signed_text
    if key in RESISTANCE_KEYS:
        return canonicalize_resistances(ruleset, key, text)
    if key == "inflicts":
        condition = conditions.normalize_condition_name(ruleset, parse_name(text))
        conditions.reject_derived_condition(ruleset, condition)
        reject_likely_typo(condition, ruleset.condition_names)
        return condition
    if key == "deflects":
        ability_name = ruleset.alias_tables["attack"].find_id(text, ruleset.config.abilities) or parse_name(text)
        reject_likely_typo(ability_name, list(ruleset.config.abilities))
        return ability_name
    keyword = modifiers.MODIFIER_KEYWORD_ALIASES.find_id(text)
    if keyword and keyword in get_allowed_modifier_keywords(key):
        return keyword
    return _canonicalize_modifier_amount(ruleset, key, text, is_keyword=bool(keyword))


def _canonicalize_modifier_amount(ruleset: Ruleset, key: str, text: str, *, is_keyword: bool) -> str:
    """Return the formula `text` in canonical form. `is_keyword` means that it is a keyword invalid for `key`."""
    config = ruleset.config
    variables = {"value", "hp", "max_hp", *config.stats, *config.counters, *config.conditions}
    if key == "deals":
        variables.add(WEAPON_DIE_VARIABLE)
    if "valeur" not in variables:
        text = re.sub(r"\bvaleur\b", "value", text)
    allowed_keywords = get_allowed_modifier_keywords(key)
    expected_values: list[Translatable] = [] if key == "against" else ["+2"]
    expected_values += map(modifiers.MODIFIER_KEYWORD_ALIASES.get_keyword, allowed_keywords)
    try:
        if is_keyword or key == "against":
            raise build_value_error(text, *expected_values)
        part, *extra_parts = _parse_modifier_parts(ruleset, key, text, variables)
    except UserError:
        if not text.isalpha():
            raise
        raise build_unknown_name_error(
            _("“{word}” is invalid."),
            text,
            modifiers.MODIFIER_KEYWORD_ALIASES.list_keywords(allowed_keywords),
            _("Expected {expected:or}.", expected=expected_values),
        ) from None
    if extra_parts:
        raise build_value_error(text, _("a single damage part"))
    if key in ("defense", "takes") and part.formula.pools:
        raise build_value_error(text, _("a number"))
    amount_text = part.formula.signed_text
    if _VALUE_DICE_PATTERN.search(text):
        # A `Formula` cannot represent a variable number of dice, so the source text is kept.
        source_text = text.rsplit(maxsplit=1)[0] if part.type else text
        amount_text = normalize_stat_names(source_text, ruleset.alias_tables["stat"], variables)
    return f"{amount_text} {part.type}".strip()


def _parse_modifier_parts(ruleset: Ruleset, key: str, text: str, variables: Collection[str]) -> tuple[DamagePart, ...]:
    """Parse `text` as damage parts if `key` is "deals", or else as one untyped amount."""

    def parse_amount(amount_text: str) -> Formula:
        return parse_stat_formula(ruleset, _VALUE_DICE_PATTERN.sub("1", amount_text.removeprefix("+")), variables)

    if key == "deals":
        return parse_damage_parts(ruleset, text, parse_amount)
    return (DamagePart(parse_amount(text)),)
