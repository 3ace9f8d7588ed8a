"""Tab completion for the command prompt. Each argument type supplies its own choices."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.parsing import targets, tokenizer
from tracker.commands.parsing.grammar import Grammar, get_grammar
from tracker.commands.parsing.parser import collect_specified_options
from tracker.commands.parsing.spec_arguments import AddRequestArgumentType, format_spec_arguments
from tracker.commands.parsing.stats import find_stat_key, is_boolean_key
from tracker.commands.spec import CombatantSpec, build_template_from_combatant
from tracker.core.errors import UserError
from tracker.core.i18n.messages import BilingualText, Translatable, _
from tracker.core.i18n.normalization import normalize_for_search, normalize_keyword
from tracker.core.model import names
from tracker.core.model.combatant import Combatant
from tracker.engine import bestiary
from tracker.engine.command import Command
from tracker.engine.game_terms import SIDE_ALIASES, YES_NO_ALIASES
from tracker.engine.roles import StatParserRole
from tracker.engine.ruleset import Ruleset
from tracker.session.commands.file_arguments import (
    FileArgumentType,
    FileOrTitleArgumentType,
    ImportArgumentType,
    NewFileArgumentType,
)
from tracker.session.commands.files import TemplateNameArgumentType
from tracker.session.library import load_suggested_templates
from tracker.session.session import Session
from tracker.storage.files import parse_user_path
from tracker.storage.saves import recent_files

_MAX_COMPLETIONS = 40
# Lowercase words that `add` accepts in an unquoted name.
_NAME_PARTICLES = ("de", "du", "la", "le", "of", "the")


class Completion(Struct, frozen=True):
    """A suggestion, displayed as `label`, that replaces the text from `start_index` on with `replacement`."""

    start_index: int
    label: str
    replacement: str


class Completer:
    """The completions of `text`, which is the input before the cursor.

    If `command_class` is given, `text` holds only its arguments, and `default_targets` are its targets.
    """

    def __init__(
        self, session: Session, text: str, command_class: type[Command] | None, default_targets: Sequence[Combatant]
    ) -> None:
        self._session = session
        self._scope = session.parse_scope
        self._ruleset = session.game.ruleset
        self._combatants = session.game.encounter.combatants
        self._text = text
        self._command_class = command_class
        self._targets = default_targets
        # Close an open quote, so that the rest of the text is one word.
        balanced_text = text + '"' if text.count('"') % 2 else text
        word_matches = list(tokenizer.WORD_PATTERN.finditer(balanced_text))
        if word_matches and word_matches[-1].end() >= len(text):
            self._partial_word_start_index = word_matches.pop().start()
        else:
            self._partial_word_start_index = len(text)
        self._partial_word = text[self._partial_word_start_index :]
        self._preceding_words = [word_match[0] for word_match in word_matches]
        if command_class:
            self._arguments_start_index = 0
        elif len(word_matches) > 1:
            self._arguments_start_index = word_matches[1].start()
        else:
            self._arguments_start_index = self._partial_word_start_index

    def list_completions(self) -> list[Completion]:
        """Return at most `_MAX_COMPLETIONS` completions, or none if the text is invalid."""
        try:
            return list(islice(self._iter_completions(), _MAX_COMPLETIONS))
        except UserError:
            return []

    def _iter_completions(self) -> Iterator[Completion]:
        command_set = self._session.command_set
        command_class = self._command_class
        words = self._preceding_words
        if not command_class:
            if not words:
                commands = command_set.list_available_commands(self._ruleset)
                yield from self._iter_matching_completions(command.get_verb() for command in commands)
                return
            verb, *words = words
            command_class = command_set.find_command_class(verb)
            if not command_class:
                return
        grammar = get_grammar(command_class)
        if key_value := tokenizer.parse_key_value(self._partial_word):
            yield from self._iter_value_completions(grammar, *key_value)
        elif grammar.targets_parameter:
            yield from self._iter_targeted_command_completions(grammar, words)
        else:
            yield from self._iter_argument_completions(grammar, words)

    def _iter_targeted_command_completions(self, grammar: Grammar, words: list[str]) -> Iterator[Completion]:
        """Yield the completions for a command that takes targets, which the first of `words` may name."""
        if words and (not self._command_class or targets.starts_with_known_target(words[0], self._combatants)):
            with suppress(UserError):
                target_ids = set(targets.resolve_target_expression(words[0], self._ruleset, self._combatants).ids)
                self._targets = [combatant for combatant in self._combatants if combatant.id in target_ids]
            yield from self._iter_argument_completions(grammar, words[1:])
            return
        if self._command_class or not grammar.requires_targets:
            yield from self._iter_argument_completions(grammar, words)
        if not words and (self._partial_word or not self._command_class):
            yield from self._iter_target_completions()

    def _iter_target_completions(self) -> Iterator[Completion]:
        """Yield the combatants and groups that complete the last item of a comma-separated list of targets."""
        start_index = self._partial_word_start_index + self._partial_word.rfind(",") + 1
        prefix = self._text[start_index:]
        combatants: Sequence[Combatant] = self._combatants
        if normalize_for_search(prefix):
            combatants = names.filter_by_partial_name(prefix, combatants)
        for combatant in combatants:
            yield Completion(start_index, combatant.name, tokenizer.quote_word(combatant.name) + " ")
        group_keywords = map(targets.GROUP_ALIASES.get_keyword, targets.GROUP_ALIASES.ids)
        yield from self._iter_matching_completions(group_keywords, start_index, prefix="@")

    def _iter_argument_completions(self, grammar: Grammar, words: list[str]) -> Iterator[Completion]:
        """Yield the positional values, keywords and options that may follow the arguments `words`."""
        field_name, argument_type = grammar.positional or (None, None)
        if isinstance(argument_type, AddRequestArgumentType | TemplateNameArgumentType):
            yield from self._iter_template_completions(with_stats=isinstance(argument_type, AddRequestArgumentType))
        elif isinstance(argument_type, FileArgumentType | ImportArgumentType) and not words:
            yield from self._iter_path_completions(argument_type)

        # For first aid, the helper is the only thing to choose, so its values replace the option names.
        completes_helper = not argument_type and not words and "by" in grammar.options
        if argument_type:
            yield from self._iter_matching_completions(argument_type.get_completions(self._scope, self._targets, words))
        elif completes_helper:
            keyword = self._session.translate(grammar.get_option_keyword("by"))
            helpers = grammar.options["by"].get_completions(self._scope, self._targets, [])
            yield from self._iter_matching_completions(helpers, prefix=f"{keyword}=")

        if not words and field_name in grammar.required_fields:
            return
        yield from self._iter_matching_completions(self._iter_unused_keywords(grammar, words))
        if not completes_helper:
            yield from self._iter_matching_completions(
                (keyword for keyword, _type in grammar.list_options()), suffix="="
            )

    def _iter_unused_keywords(self, grammar: Grammar, words: list[str]) -> Iterator[Translatable]:
        """Yield the keywords of the fields that `words` have not set and that their options enable."""
        specified_options = collect_specified_options(self._ruleset, grammar, words)
        keyword_matches = filter(
            None, (grammar.find_keyword_field_and_value(self._ruleset, word, specified_options) for word in words)
        )
        specified_fields = {field_name for field_name, _value in keyword_matches}
        for field_name, keyword_type in grammar.keyword_fields.items():
            enabling_options = keyword_type.enabling_options
            is_enabled = not enabling_options or not specified_options.isdisjoint(enabling_options)
            if is_enabled and field_name not in specified_fields:
                yield from keyword_type.list_keywords(self._ruleset)

    def _iter_value_completions(self, grammar: Grammar, key: str, partial_value: str) -> Iterator[Completion]:
        """Yield the completions of `partial_value` for the option or the stat `key`."""
        ruleset = self._ruleset
        stat_key = find_stat_key(ruleset, key) or ""
        plugin = ruleset.extra_stat_plugins.get(stat_key)
        choices: Iterable[Translatable] = ()
        if option := grammar.find_option(ruleset, key):
            choices = option.argument_type.get_completions(self._scope, self._targets, [])
        elif isinstance(plugin, StatParserRole):
            choices = plugin.get_stat_completions(ruleset, stat_key)
        elif stat_key == "side":
            choices = map(SIDE_ALIASES.get_keyword, SIDE_ALIASES.ids)
        elif is_boolean_key(ruleset, stat_key):
            choices = map(YES_NO_ALIASES.get_keyword, YES_NO_ALIASES.ids)
        yield from self._iter_matching_completions(choices, len(self._text) - len(partial_value))

    def _iter_template_completions(self, *, with_stats: bool) -> Iterator[Completion]:
        """Yield the library's templates. If `with_stats` is true, also yield the other sources of stats.

        In order, those are the encounter's combatants, the bestiary and the suggested templates. A name is yielded
        only from the first source that has it.
        """
        start_index = self._arguments_start_index
        prefix = self._text[start_index:]
        if prefix.endswith(" "):
            return
        seen_names: set[str] = set()
        with suppress(UserError):
            for name in islice(self._session.library.iter_names(prefix), _MAX_COMPLETIONS):
                seen_names.add(normalize_for_search(name))
                yield Completion(start_index, name, quote_name_if_needed(name) + " ")
        if with_stats:
            yield from self._iter_combatant_copy_completions(prefix, seen_names)
            yield from self._iter_monster_completions(prefix, seen_names)
            yield from self._iter_suggested_template_completions(prefix, seen_names)

    def _iter_combatant_copy_completions(self, prefix: str, seen_names: set[str]) -> Iterator[Completion]:
        """Yield the stats of each matching combatant outside the party, and add its base name to `seen_names`."""
        for combatant in names.filter_by_name_prefix(prefix, self._combatants):
            name = names.strip_number_suffix(combatant.name)
            if combatant.side == "party" or normalize_for_search(name) in seen_names:
                continue
            seen_names.add(normalize_for_search(name))
            side = None if combatant.side == "foe" else combatant.side
            spec = replace(build_template_from_combatant(self._ruleset, combatant), minion=None, notes=None, side=side)
            label = self._session.translate(_("{name}, with the same stats", name=name))
            yield Completion(
                self._arguments_start_index, label, self._format_add_arguments(quote_name_if_needed(name), spec)
            )

    def _iter_monster_completions(self, prefix: str, seen_names: set[str]) -> Iterator[Completion]:
        """Yield each matching monster of the bestiary, and add its name to `seen_names`."""
        if not prefix or not self._ruleset.has_bestiary:
            return
        # The add action's prompt finds a monster by its name alone. A whole command line must name the source.
        source_option = "" if self._command_class else self._session.translate(_("from=bestiary")) + " "
        for name in _search_monster_names(self._ruleset, prefix, self._session.language):
            if normalize_for_search(name) not in seen_names:
                seen_names.add(normalize_for_search(name))
                yield Completion(self._arguments_start_index, name, f"{quote_name_if_needed(name)} {source_option}")

    def _iter_suggested_template_completions(self, prefix: str, seen_names: set[str]) -> Iterator[Completion]:
        for name, spec in load_suggested_templates(self._ruleset, self._session.language).items():
            normalized_name = normalize_for_search(name)
            if normalized_name.startswith(normalize_for_search(prefix)) and normalized_name not in seen_names:
                yield Completion(self._arguments_start_index, name, self._format_add_arguments(name, spec))

    def _format_add_arguments(self, name: str, spec: CombatantSpec) -> str:
        return " ".join([name, *format_spec_arguments(self._ruleset, spec, self._session.language)]) + " "

    def _iter_path_completions(self, argument_type: FileArgumentType | ImportArgumentType) -> Iterator[Completion]:
        if isinstance(argument_type, FileOrTitleArgumentType):
            scene_files = recent_files.list_toml_files_newest_first(self._session.directories.scenes_directory)
            yield from self._iter_matching_completions(
                Path(file.path).stem for file in islice(scene_files, _MAX_COMPLETIONS)
            )
        partial_path = tokenizer.remove_quotes(self._partial_word).replace(os.sep, "/")
        parent_text, separator, name_prefix = partial_path.rpartition("/")
        directory_text = parent_text + separator
        directories_only = isinstance(argument_type, NewFileArgumentType)
        with suppress(OSError):
            directory = parse_user_path(directory_text) if directory_text else Path()
            for path in sorted(directory.iterdir()):
                if path.name.startswith(".") or (directories_only and not path.is_dir()):
                    continue
                if normalize_for_search(path.name).startswith(normalize_for_search(name_prefix)):
                    suffix = "/" if path.is_dir() else " "
                    replacement = tokenizer.quote_word(directory_text + path.name) + suffix
                    yield Completion(self._partial_word_start_index, path.name + suffix.strip(), replacement)

    def _iter_matching_completions(
        self, choices: Iterable[Translatable], start_index: int | None = None, *, prefix: str = "", suffix: str = " "
    ) -> Iterator[Completion]:
        """Yield the `choices` that start with the text from `start_index`, each between `prefix` and `suffix`.

        Matches in the screen's language come before matches in the other language.
        """
        if start_index is None:
            start_index = self._partial_word_start_index
        typed_text = self._text[start_index:]
        query = "" if prefix.startswith(typed_text) else normalize_keyword(typed_text.removeprefix(prefix))
        is_standalone_word = not prefix and suffix == " "
        other_language_matches = []
        for choice in choices:
            word = self._session.translate(choice)
            if word.endswith("="):
                replacement = prefix + word
            else:
                if is_standalone_word and isinstance(choice, BilingualText):
                    word = word.replace("_", " ")
                replacement = prefix + tokenizer.quote_word(word) + suffix
            completion = Completion(start_index, prefix + word + suffix.strip(), replacement)
            if normalize_keyword(word).startswith(query):
                yield completion
            elif isinstance(choice, BilingualText) and any(
                normalize_keyword(translation).startswith(query) for translation in (choice.en, choice.fr)
            ):
                other_language_matches.append(completion)
        yield from other_language_matches


def _search_monster_names(ruleset: Ruleset, prefix: str, language: str) -> list[str]:
    """Return the monster names that start with `prefix`, followed by those in which a later word does."""
    query = normalize_for_search(prefix)
    monster_names = sorted(monster.get_localized_name(language) for monster in bestiary.load_monsters(ruleset))
    first_word_matches = [name for name in monster_names if normalize_for_search(name).startswith(query)]
    later_word_matches = [
        name
        for name in monster_names
        if any(normalize_for_search(name[space.end() :]).startswith(query) for space in re.finditer(" ", name))
    ]
    return first_word_matches + later_word_matches


def quote_name_if_needed(name: str) -> str:
    """Return `name`, quoted only if `add` would otherwise parse part of it as another argument."""
    is_title_case = all(word[0].isupper() or word in _NAME_PARTICLES for word in name.split())
    return name if is_title_case and not re.search("[0-9=]", name) else f'"{name}"'
