"""The command-line parser, which looks up a verb and parses its arguments according to the command's `Grammar`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from tracker.commands.parsing import tokenizer
from tracker.commands.parsing.arguments import parse_targets_argument
from tracker.commands.parsing.grammar import Grammar, ParseScope, get_grammar
from tracker.commands.parsing.targets import Targets
from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import Message, Translatable, _
from tracker.core.i18n.normalization import find_closest_match, sanitize_text, truncate_text
from tracker.core.limits import validate_text_length
from tracker.core.model import names
from tracker.core.text.suggestions import build_unknown_name_error
from tracker.engine.combat.effect_parser import reject_unsupported_damage_type
from tracker.engine.command import Command
from tracker.engine.ruleset import Ruleset

_OPTION_KEY_PATTERN = re.compile(r"(?:^|\s)([^\s\"=]+)\s*=\s*")
_QUOTED_VALUE_PATTERN = re.compile(r'"[^"]*"(?:\s[^"]*)?')
_NUMBER_OR_RANGE_PATTERN = re.compile(r"[0-9]+(?:-[0-9]+)?")


class CommandSet:
    """A set of command classes, indexed by their English and French verbs."""

    def __init__(self, command_classes: Iterable[type[Command]]) -> None:
        self.command_classes_by_verb = {command_class.verb_id: command_class for command_class in command_classes}
        self._verb_aliases = get_alias_table("command").with_only(*self.command_classes_by_verb)

    def find_command_class(self, word: str) -> type[Command] | None:
        """Return the command class that has the alias `word`, or None."""
        return self.command_classes_by_verb.get(self._verb_aliases.find_id(word) or "")

    def list_available_commands(self, ruleset: Ruleset) -> list[type[Command]]:
        return [
            command_class
            for command_class in self.command_classes_by_verb.values()
            if command_class.is_available_in(ruleset)
        ]

    def parse_line(self, scope: ParseScope, line: str) -> Command:
        """Return the command that `line` denotes, or raise `UserError`."""
        validate_text_length(line, limits.MAX_LINE_LENGTH)
        parts = sanitize_text(line).split(maxsplit=1)
        verb = parts[0] if parts else ""
        argument_text = parts[1] if len(parts) > 1 else ""
        command_class = self.find_command_class(verb)
        if not command_class:
            raise self._build_unknown_verb_error(scope, verb)
        return parse_command_arguments(scope, command_class, argument_text)

    def _build_unknown_verb_error(self, scope: ParseScope, verb: str) -> UserError:
        valid_verbs = self._verb_aliases.list_keywords(self.command_classes_by_verb)
        if scope.is_in_trigger:
            hint = _("A rule cannot touch a file, the history, the turn or the clock.")
            return build_unknown_name_error(
                _("“{word}” is not a command that a rule can play."), verb, valid_verbs, hint
            )
        return build_unknown_name_error(_("“{word}” is not a command."), verb, valid_verbs, _("The help lists them."))


def parse_command_arguments[C: Command](
    scope: ParseScope, command_class: type[C], text: str, targets: Targets | None = None
) -> C:
    """Return a `command_class` built from `text`, the line after the verb. If `targets` is given, `text` omits them."""
    validate_text_length(text, limits.MAX_LINE_LENGTH)
    grammar = get_grammar(command_class)
    text, raw_values = _extract_raw_option(scope, grammar, sanitize_text(text).strip())
    words = [text] if text and grammar.positional and grammar.positional[1].is_raw else tokenizer.split_words(text)
    if targets:
        return command_class(targets=targets, **raw_values, **_parse_non_target_fields(scope, grammar, words))
    errors = []
    for word_count in _iter_candidate_target_word_counts(scope, grammar, words):
        try:
            target_values = _parse_targets_field(scope, grammar, words[:word_count])
            other_values = _parse_non_target_fields(scope, grammar, words[word_count:])
            return command_class(**target_values, **raw_values, **other_values)
        except UserError as error:
            errors.append(error)
    raise errors[0]


def _extract_raw_option(scope: ParseScope, grammar: Grammar, text: str) -> tuple[str, dict[str, Any]]:
    """Return `text` without its first raw option, and that option's value by field name.

    A raw option, such as `do=`, extends to the end of the line unless its value is the only quoted string there.
    """
    if not grammar.options:
        return text, {}
    for match in _OPTION_KEY_PATTERN.finditer(text):
        field_name = grammar.find_option_field_name(match[1])
        if not field_name or not grammar.options[field_name].is_raw:
            continue
        value = text[match.end() :]
        trailing_text = ""
        if _QUOTED_VALUE_PATTERN.fullmatch(value):
            value, trailing_text = value[1:].split('"', maxsplit=1)
        elif value.startswith('"') and value.endswith('"'):
            value = value[1:-1]
        remaining_text = text[: match.start()] + trailing_text
        return remaining_text, {field_name: grammar.options[field_name].parse_words(scope, [value])}
    return text, {}


def _iter_candidate_target_word_counts(scope: ParseScope, grammar: Grammar, words: list[str]) -> Iterator[int]:
    """Yield each number of leading `words` that can form the targets, most likely first.

    This lets a name of several words be written without quotes where it is unambiguous.
    """
    combatants = (*scope.encounter.combatants, *scope.encounter.removed_combatants)
    if not grammar.targets_parameter or not words or tokenizer.parse_key_value(words[0]):
        yield 0
        return
    if not grammar.requires_targets and grammar.find_keyword_field_and_value(scope.ruleset, words[0]):
        yield 1 if names.find_combatant_by_name(words[0], combatants) else 0
        return
    if grammar.targets_parameter.allows_former_names:
        combatants += tuple(scope.list_former_combatants())

    min_count = 1
    while min_count < len(words) and (words[min_count - 1].endswith(",") or words[min_count].startswith(",")):
        min_count += 1
    max_count = min(len(words), min_count + limits.MAX_NAME_WORDS)
    last_names_by_count = {count: _get_last_selector_text(words[:count]) for count in range(max_count, min_count, -1)}
    if grammar.targets_parameter.allows_suffixes:
        last_names_by_count = {count: name.rpartition(":")[0] or name for count, name in last_names_by_count.items()}

    yield from (count for count, name in last_names_by_count.items() if names.find_combatant_by_name(name, combatants))
    if last_names_by_count and not names.find_combatant_by_name(_get_last_selector_text(words[:min_count]), combatants):
        yield from (count for count, name in last_names_by_count.items() if names.has_name_containing(name, combatants))
    yield min_count
    # A partial name can be followed by its number, as in `zom 2`.
    if len(words) > min_count and _NUMBER_OR_RANGE_PATTERN.fullmatch(words[min_count]) and not scope.is_in_trigger:
        yield min_count + 1


def _get_last_selector_text(words: list[str]) -> str:
    return " ".join(words).rpartition(",")[2]


def _parse_targets_field(scope: ParseScope, grammar: Grammar, words: list[str]) -> dict[str, Targets]:
    """Return the `targets` keyword argument that `words` denote, or an empty dict if it is optional and omitted."""
    if words and grammar.targets_parameter:
        return {"targets": parse_targets_argument(scope, " ".join(words), grammar.targets_parameter)}
    if grammar.requires_targets:
        raise _build_missing_argument_error(scope, grammar, _("WHO"))
    return {}


def _parse_non_target_fields(scope: ParseScope, grammar: Grammar, words: list[str]) -> dict[str, Any]:
    """Return the values of the options, keywords and positional argument in `words`, by field name."""
    values: dict[str, Any] = {}
    if grammar.keyword_fields or grammar.options:
        words, values = _extract_options_and_keywords(scope, grammar, words)
    if not grammar.positional:
        if words:
            raise _build_unexpected_word_error(scope, grammar, words[0])
        return values
    field_name, argument_type = grammar.positional
    if not words:
        if field_name in grammar.required_fields:
            raise _build_missing_argument_error(scope, grammar, argument_type.placeholder)
        return values
    try:
        return values | {field_name: argument_type.parse_words(scope, words)}
    except UserError:
        # Prefer a more specific error if the last word is an unsupported damage type or a misspelled keyword.
        if len(words) > 1 and "damage_type" in grammar.keyword_fields:
            reject_unsupported_damage_type(scope.ruleset, words[-1])
        if len(words) > 1 and find_closest_match(words[-1], grammar.list_keyword_and_option_spellings(scope.ruleset)):
            raise _build_unexpected_word_error(scope, grammar, words[-1]) from None
        raise


def _extract_options_and_keywords(
    scope: ParseScope, grammar: Grammar, words: list[str]
) -> tuple[list[str], dict[str, Any]]:
    """Return the positional `words`, and the values of the options and keywords by field name."""

    def is_multiword_key(key: str) -> bool:
        option = grammar.find_option(scope.ruleset, key)
        return option is not None and option.argument_type.is_multiword

    literal_words = words[:1] if _has_literal_first_word(grammar, words) else []
    words = _join_option_values(scope.ruleset, grammar, words)
    specified_options = collect_specified_options(scope.ruleset, grammar, words)
    find_keyword = partial(grammar.find_keyword_field_and_value, scope.ruleset, specified_options=specified_options)
    bare_words, pairs = tokenizer.partition_key_values(words[len(literal_words) :], is_multiword_key, find_keyword)

    values = _parse_options(scope, grammar, pairs)
    keyword_matches = {word: match for word in bare_words if (match := find_keyword(word))}
    values |= _collect_keyword_values(grammar, keyword_matches)

    positional_words = literal_words + [word for word in bare_words if word not in keyword_matches]
    if literal_words and len(positional_words) > 1:
        # A bare word after an option would otherwise be appended to the name.
        is_contiguous = words[: len(positional_words)] == positional_words
        if not is_contiguous and all(word.isalpha() for word in positional_words[-2:]):
            raise _build_unexpected_word_error(scope, grammar, positional_words[-1])
    return positional_words, values


def collect_specified_options(ruleset: Ruleset, grammar: Grammar, words: Iterable[str]) -> set[str]:
    """Return the names of the fields that the `key=value` pairs among `words` set."""
    options = (grammar.find_option(ruleset, pair[0]) for pair in map(tokenizer.parse_key_value, words) if pair)
    return {option.field_name for option in options if option}


def _has_literal_first_word(grammar: Grammar, words: list[str]) -> bool:
    """Return whether the first of `words` belongs to the positional argument even if it matches a keyword."""
    if not words or not grammar.positional:
        return False
    return grammar.positional[1].is_first_word_literal and not tokenizer.parse_key_value(words[0])


def _parse_options(scope: ParseScope, grammar: Grammar, pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Return the parsed values of the `(key, text)` `pairs`, by field name."""
    values: dict[str, Any] = {}
    for key, text in pairs:
        option = grammar.find_option(scope.ruleset, key)
        if not option:
            raise _build_unexpected_word_error(scope, grammar, key)
        destination = values.setdefault(option.field_name, {}) if option.group_key else values
        name = option.group_key or option.field_name
        if name in destination:
            raise UserError("“{word}” is given twice.", word=truncate_text(key))
        destination[name] = option.argument_type.parse_words(scope, [text])
    return values


def _collect_keyword_values(grammar: Grammar, matches: Mapping[str, tuple[str, object]]) -> dict[str, Any]:
    """Return the values by field name of `matches`, which maps each word to the field that it sets and its value."""
    values: dict[str, Any] = {}
    words_by_field: dict[str, str] = {}
    for word, (field_name, value) in matches.items():
        if grammar.keyword_fields[field_name].is_repeatable:
            values[field_name] = (*values.get(field_name, ()), value)
        elif values.setdefault(field_name, value) != value:
            raise UserError("Give {first} or {second}, not both.", first=words_by_field[field_name], second=word)
        words_by_field[field_name] = word
    return values


def _join_option_values(ruleset: Ruleset, grammar: Grammar, words: list[str]) -> list[str]:
    """Return `words` with each option such as `deals=+1d6 fire` or `plus 3 fire` joined into one `key=value` word."""
    joined_words = words[:1]
    for word in words[1:]:
        key, value = tokenizer.parse_key_value(joined_words[-1]) or ("", "")
        option = grammar.find_option(ruleset, key) if key else None
        if option and not value.endswith('"') and option.argument_type.should_extend_option_value(ruleset, value, word):
            joined_words[-1] += f" {word}" if value else word
        elif grammar.find_option_field_name(word) in grammar.options_with_optional_equals:
            joined_words.append(f"{word}=")
        else:
            joined_words.append(word)
    return joined_words


def _describe_usage(scope: ParseScope, grammar: Grammar) -> Message:
    return _("Type: {verb} {form}", verb=grammar.command_class.get_verb(), form=grammar.describe_usage(scope.ruleset))


def _build_missing_argument_error(scope: ParseScope, grammar: Grammar, argument_name: Translatable) -> UserError:
    return UserError("Missing argument {name}. {usage}", usage=_describe_usage(scope, grammar), name=argument_name)


def _build_unexpected_word_error(scope: ParseScope, grammar: Grammar, word: str) -> UserError:
    if option := grammar.find_option(scope.ruleset, word):
        return UserError(
            "“{word}” takes a value: {key}={value}",
            word=truncate_text(word),
            key=truncate_text(word) if option.group_key else grammar.get_option_keyword(option.field_name),
            value=option.argument_type.placeholder,
        )
    return build_unknown_name_error(
        _("Unexpected argument “{word}”."),
        word,
        grammar.list_keyword_and_option_spellings(scope.ruleset),
        _describe_usage(scope, grammar),
    )
