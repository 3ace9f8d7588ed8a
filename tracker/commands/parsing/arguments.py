"""The argument types, options and flags that several commands share."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Annotated, Any

from tracker.commands.parsing import targets, tokenizer
from tracker.commands.parsing.grammar import (
    ArgumentType,
    Flag,
    Keyword,
    Option,
    OptionGroup,
    ParseScope,
    TargetsParameter,
)
from tracker.commands.parsing.stats import parse_note, parse_number_or_dice
from tracker.commands.parsing.targets import Targets
from tracker.core.dice.formula import Formula, parse_amount_formula, parse_formula
from tracker.core.duration import (
    DurationFormula,
    parse_duration_formula,
    parse_nonzero_duration_formula,
    parse_time_of_day,
)
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.aliases import AliasTable
from tracker.core.i18n.messages import BilingualText, Translatable, _
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model import names
from tracker.core.model.combatant import Combatant
from tracker.core.model.names import parse_name
from tracker.core.text.numbers import parse_integer, parse_number
from tracker.core.text.suggestions import require_alias_id
from tracker.engine import modifiers
from tracker.engine.combat import checks
from tracker.engine.combat.abilities import DamagePart
from tracker.engine.combat.contests import VERSUS_ALIASES, StatCheck, parse_stat_check
from tracker.engine.combat.effect_parser import (
    canonicalize_modifier_value,
    continues_modifier_value,
    find_damage_type,
    find_modifier_key,
    find_tag,
    is_conjunction,
    parse_damage_parts,
)
from tracker.engine.combat.modified_rolls import RollOptions
from tracker.engine.context import RulesContext
from tracker.engine.game_terms import RESISTANCE_KEYS
from tracker.engine.modifiers import get_allowed_modifier_keywords
from tracker.engine.ruleset import Ruleset
from tracker.engine.situation import continues_predicate, parse_situation_predicate
from tracker.engine.stat_formulas import normalize_stat_names, parse_stat_formula, validate_stat_names

# Not a `type` statement, which would hide the annotation's `__metadata__` from `Grammar`.
TargetsField = Annotated[Targets, TargetsParameter()]

_DEFAULT_TARGETS_PARAMETER = TargetsParameter()
_NUMBER_START_PATTERN = re.compile(r"[-+(]?[0-9]|[dD][0-9%]|\(|(?:min|max)\(")


class FunctionArgumentType[T](ArgumentType[T]):
    """An argument type that passes its unquoted text to `parse` and offers `examples` as completions."""

    def __init__(
        self, placeholder: Translatable, parse: Callable[[ParseScope, str], T], examples: Sequence[Translatable] = ()
    ) -> None:
        self.placeholder = placeholder
        self._parse = parse
        self._examples = examples

    def parse_words(self, scope: ParseScope, words: list[str]) -> T:
        return self._parse(scope, tokenizer.remove_quotes(" ".join(words)))

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        return () if words else self._examples


def parse_amount_argument(scope: ParseScope, text: str) -> Formula:
    """Parse `text` as an amount or, in a trigger, as a formula that references `scope.variable_names`."""
    if scope.variable_names:
        formula = parse_stat_formula(scope.ruleset, text, scope.variable_names)
        if formula.variables:
            return formula
    return parse_amount_formula(text)


def parse_number_argument(scope: ParseScope, text: str) -> Formula:
    """Parse `text` as an integer or, in a trigger, as a formula without dice."""
    if scope.variable_names:
        formula = parse_stat_formula(scope.ruleset, text.removeprefix("+"), scope.variable_names)
        if not formula.pools:
            return formula
    return parse_formula(str(parse_integer(text)))


def _normalize_and_validate_duration(scope: ParseScope, duration: DurationFormula) -> DurationFormula:
    """Return `duration` with its variable names normalized, or raise `UserError` if it is invalid in `scope`."""
    if not duration.formula.variables or not scope.variable_names:
        # Called for validation only: it raises if the duration has variables or is too long.
        duration.compute_max_duration().to_seconds(scope.ruleset.round_seconds)
        return duration
    formula = parse_formula(
        normalize_stat_names(duration.formula.text, scope.ruleset.alias_tables["stat"], scope.variable_names)
    )
    validate_stat_names(formula.variables, {"hp", "max_hp", *scope.variable_names})
    return DurationFormula(formula, duration.unit_seconds)


def parse_duration_argument(scope: ParseScope, text: str) -> DurationFormula:
    return _normalize_and_validate_duration(scope, parse_duration_formula(text))


def parse_nonzero_duration_argument(scope: ParseScope, text: str) -> DurationFormula:
    """Parse `text` as a nonzero duration."""
    return _normalize_and_validate_duration(scope, parse_nonzero_duration_formula(text))


def parse_name_argument(words: list[str]) -> str:
    return parse_name(tokenizer.remove_quotes(" ".join(words)))


def split_before_number(words: list[str]) -> tuple[list[str], list[str]]:
    """Split `words` into a name and the number, dice or duration that follows it."""
    for index, word in enumerate(words):
        if _NUMBER_START_PATTERN.match(word):
            return words[:index], words[index:]
    return words, []


def parse_targets_argument(
    scope: ParseScope, text: str, parameter: TargetsParameter = _DEFAULT_TARGETS_PARAMETER
) -> Targets:
    """Parse `text` as targets. In a trigger, only validate its group names and defer resolution to execution time."""
    if scope.is_in_trigger:
        for selector_text in targets.split_selectors(text):
            if selector_text.startswith("@") and not targets.find_group_id(selector_text[1:].partition(":")[0]):
                targets.resolve_target_expression(selector_text, scope.ruleset, ())  # Raises the unknown-name error.
        return Targets(unresolved_text=targets.TARGET_ROLE_ALIASES.find_id(text) or text)
    if parameter.allows_former_names and (former_combatant := _find_combatant_by_former_name(scope, text)):
        return Targets.from_combatants([former_combatant])
    candidates = scope.encounter.combatants
    if parameter.allows_removed_combatants:
        candidates += scope.encounter.removed_combatants
    return targets.resolve_target_expression(text, scope.ruleset, candidates, allows_suffixes=parameter.allows_suffixes)


def _find_combatant_by_former_name(scope: ParseScope, text: str) -> Combatant | None:
    """Return the combatant that `text` named in recent history, or None.

    The order of precedence is: full current name, full former name, partial current name, partial former name.
    """
    current_combatants = scope.encounter.combatants
    if names.find_combatant_by_name(text, current_combatants):
        return None
    former_combatants = scope.list_former_combatants()
    if combatant := names.find_combatant_by_name(text, former_combatants):
        return combatant
    if targets.starts_with_known_target(text, current_combatants):
        return None
    matches = names.filter_by_partial_name(text, former_combatants)
    return matches[0] if len(matches) == 1 else None


class TargetArgumentType(ArgumentType[Targets]):
    """An argument that selects one combatant, or several if `allows_multiple` is true."""

    placeholder = _("WHO")
    is_multiword = True

    def __init__(self, *, allows_multiple: bool = False) -> None:
        self._allows_multiple = allows_multiple

    def parse_words(self, scope: ParseScope, words: list[str]) -> Targets:
        text = " ".join(words)
        selection = parse_targets_argument(scope, text)
        if len(selection.ids) > 1 and not self._allows_multiple:
            raise UserError(
                "“{value}” selects {count} combatants: expected one.",
                value=truncate_text(text),
                count=len(selection.ids),
            )
        return selection

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        return [combatant.name for combatant in scope.encounter.combatants]


class _TextArgumentType(ArgumentType[str]):
    placeholder = _("TEXT")
    is_raw = True

    def parse_words(self, scope: ParseScope, words: list[str]) -> str:
        return parse_note(" ".join(words))


class _DamageArgumentType(ArgumentType[tuple[DamagePart, ...]]):
    placeholder = _("AMOUNT [TYPE]")

    def parse_words(self, scope: ParseScope, words: list[str]) -> tuple[DamagePart, ...]:
        return parse_damage_parts(
            scope.ruleset, tokenizer.remove_quotes(" ".join(words)), partial(parse_amount_argument, scope)
        )

    def should_extend_option_value(self, ruleset: Ruleset, value: str, word: str) -> bool:
        last_word = value.rpartition(" ")[2]
        if not value or is_conjunction(word) or is_conjunction(last_word):
            return True
        # Each amount takes at most one damage type.
        return bool(find_damage_type(ruleset, word)) and not find_damage_type(ruleset, last_word)


class ModifierArgumentType(ArgumentType[str]):
    """The value of the modifier `key`, such as `+1d4` in `attack=+1d4`."""

    def __init__(self, key: str) -> None:
        self._key = key
        if key in RESISTANCE_KEYS:
            self.placeholder = _("TYPE")
        elif key == "inflicts":
            self.placeholder = _("NAME")
        else:
            self.placeholder = "…"

    def parse_words(self, scope: ParseScope, words: list[str]) -> str:
        text = tokenizer.remove_quotes(" ".join(words))
        with prefix_errors(modifiers.MODIFIER_KEY_ALIASES.get_keyword(self._key)):
            return canonicalize_modifier_value(scope.ruleset, self._key, text)

    def should_extend_option_value(self, ruleset: Ruleset, value: str, word: str) -> bool:
        return continues_modifier_value(ruleset, self._key, value, word)

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        ruleset = scope.ruleset
        if self._key in RESISTANCE_KEYS:
            return map(ruleset.alias_tables["damage_type"].get_keyword, ruleset.config.damage_types)
        if self._key == "inflicts":
            return ()
        return map(modifiers.MODIFIER_KEYWORD_ALIASES.get_keyword, get_allowed_modifier_keywords(self._key))


class ModifierOptions(OptionGroup):
    """The modifiers of an effect, such as `attack=+1d4` or `dex=+2`, by key."""

    def find_key(self, ruleset: Ruleset, word: str) -> str | None:
        return find_modifier_key(ruleset, word)

    def get_argument_type(self, key: str) -> ModifierArgumentType:
        return ModifierArgumentType(key)

    def list_keywords(self) -> dict[str, BilingualText]:
        return {key: modifiers.MODIFIER_KEY_ALIASES.get_keyword(key) for key in modifiers.MODIFIER_KEY_ALIASES.ids}


class _PredicateArgumentType(ArgumentType[str]):
    placeholder = "…"

    def parse_words(self, scope: ParseScope, words: list[str]) -> str:
        return parse_situation_predicate(scope.ruleset, tokenizer.remove_quotes(" ".join(words))).text

    def should_extend_option_value(self, ruleset: Ruleset, value: str, word: str) -> bool:
        return continues_predicate(value, word)

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        alias_table = scope.ruleset.alias_tables["fact"]
        return map(alias_table.get_keyword, alias_table.ids)


class _StatCheckArgumentType(ArgumentType[StatCheck]):
    placeholder = _("STAT:N")

    def parse_words(self, scope: ParseScope, words: list[str]) -> StatCheck:
        return parse_stat_check(scope.ruleset, tokenizer.remove_quotes(" ".join(words)))

    def should_extend_option_value(self, ruleset: Ruleset, value: str, word: str) -> bool:
        return any(map(VERSUS_ALIASES.find_id, (word, value.rpartition(" ")[2])))


def create_ability_option(key: str, argument_type: ArgumentType[Any]) -> Option:
    """Return the option of a command that has the spellings of the option `key` of an ability's line."""
    return Option(key, argument_type, table_name="ability_option")


class TagKeyword(Keyword):
    """A repeatable keyword that matches any of the ruleset's tags."""

    is_repeatable = True

    def __init__(self, enabling_options: Iterable[str] = ()) -> None:
        self.enabling_options = tuple(enabling_options)

    def find_field_value(self, ruleset: Ruleset, word: str) -> object:
        return find_tag(ruleset, word)

    def list_keywords(self, ruleset: Ruleset) -> list[BilingualText]:
        return [ruleset.alias_tables["tag"].get_keyword(tag) for tag in ruleset.config.tags]


def _parse_bonus(scope: ParseScope, text: str) -> Formula:
    """Parse `text` as a number or dice with an optional sign."""
    text = text.removeprefix("+")
    if scope.variable_names:
        return parse_stat_formula(scope.ruleset, text, scope.variable_names)
    return parse_number_or_dice(text)


def create_advantage_flag(*enabling_options: str) -> Flag:
    return Flag("adv", enabling_options=enabling_options)


def create_disadvantage_flag(*enabling_options: str) -> Flag:
    return Flag("dis", enabling_options=enabling_options)


def build_roll_options(
    context: RulesContext, bonus: Formula | None, *, has_advantage: bool, has_disadvantage: bool
) -> RollOptions:
    """Return a command's roll options, with the variables of `bonus` bound in `context`."""
    return RollOptions(context.bind_formula(bonus) if bonus else None, has_advantage, has_disadvantage)


AMOUNT_ARGUMENT = FunctionArgumentType(_("AMOUNT"), parse_amount_argument)
NUMBER_ARGUMENT = FunctionArgumentType(_("N"), parse_number_argument)
POSITIVE_INTEGER_ARGUMENT = FunctionArgumentType(_("N"), lambda scope, text: parse_integer(text, 1))
INITIATIVE_SCORE_ARGUMENT = FunctionArgumentType(_("N"), lambda scope, text: parse_number(text))
DURATION_ARGUMENT = FunctionArgumentType(_("DURATION"), parse_duration_argument, ("3r", "1m", "10m", "1h"))
NONZERO_DURATION_ARGUMENT = FunctionArgumentType(_("DURATION"), parse_nonzero_duration_argument)
TIME_OF_DAY_ARGUMENT = FunctionArgumentType(_("HH:MM"), lambda scope, text: parse_time_of_day(text))
NAME_ARGUMENT = FunctionArgumentType(_("NAME"), lambda scope, text: parse_name(text))
TEXT_ARGUMENT = _TextArgumentType()
SAVING_THROW_ARGUMENT = FunctionArgumentType(
    _("STAT:N"),
    lambda scope, text: checks.parse_saving_throw(scope.ruleset, text, partial(parse_number_argument, scope)),
)
SINGLE_TARGET_ARGUMENT = TargetArgumentType()
DAMAGE_ARGUMENT = _DamageArgumentType()
PREDICATE_ARGUMENT = _PredicateArgumentType()
STAT_CHECK_ARGUMENT = _StatCheckArgumentType()
BONUS_OPTION = Option("bonus", FunctionArgumentType(_("N"), _parse_bonus))
MARGIN_OPTION = Option("margin", NUMBER_ARGUMENT)


def build_choice_argument(aliases: AliasTable) -> FunctionArgumentType[str]:
    """Return the type of an argument that is one of the ids of `aliases`."""
    keywords = list(map(aliases.get_keyword, aliases.ids))
    return FunctionArgumentType(
        _("{choices:bars}", choices=keywords), lambda scope, text: require_alias_id(aliases, text), keywords
    )
