"""The annotations that declare a command's syntax, and the `Grammar` that is built from them.

A command field is annotated with a `TargetsParameter`, a `Positional`, an `Option`, an `OptionGroup` or a `Keyword`.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, get_type_hints

from msgspec import Struct
from msgspec.structs import fields

from tracker.commands.spec import CombatantSpec
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.aliases import AliasTable
from tracker.core.i18n.messages import BilingualText, Message, Translatable, _, join_with_spaces
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter
from tracker.engine.command import Command
from tracker.engine.ruleset import Ruleset


class ParseScope(Struct, frozen=True):
    """The ruleset, encounter and library against which a command line is parsed."""

    ruleset: Ruleset
    encounter: Encounter = Encounter()
    find_template: Callable[[str], CombatantSpec | None] = lambda name: None
    # In a trigger's command, targets are resolved at execution time, and formulas can reference `variable_names`.
    is_in_trigger: bool = False
    variable_names: Collection[str] = ()
    # Returns the combatants under the names that they had in recent history, including removed combatants.
    list_former_combatants: Callable[[], Sequence[Combatant]] = lambda: ()


class ArgumentType[T]:
    """The parser and the completion provider for an argument whose value is a `T`."""

    placeholder: Translatable = ""
    # As an option's value, the argument can span several words without quotes.
    is_multiword = False
    # The argument is the rest of the line verbatim, including quotes.
    is_raw = False
    # The argument's first word is never parsed as a keyword.
    is_first_word_literal = False

    def parse_words(self, scope: ParseScope, words: list[str]) -> T:
        """Return the value that `words` denote, or raise `UserError`."""
        raise NotImplementedError

    def should_extend_option_value(self, ruleset: Ruleset, value: str, word: str) -> bool:
        """Return whether an option's `value` extends to the next `word`, even if that is a valid keyword."""
        return False

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        """Return the completions that can follow the argument's `words`. A trailing `=` marks a key."""
        return ()


class TargetsParameter(Struct, frozen=True):
    """The annotation of the `targets` field, a command's first argument. It is optional if the field has a default."""

    # Each name can be followed by a colon and a value.
    allows_suffixes: bool = False
    # Names are also looked up in `Encounter.departed`.
    allows_removed_combatants: bool = False
    # Names are also looked up in recent history, to find a combatant that was since removed or renamed.
    allows_former_names: bool = False


class Positional(Struct, frozen=True):
    """The annotation of the field that receives the words that are not targets, keywords or options."""

    argument_type: ArgumentType[Any]


class Option(Struct, frozen=True):
    """The annotation of a field that is written `key=value`."""

    # The id of the key in the alias table `table_name`.
    option_id: str
    argument_type: ArgumentType[Any]
    is_equals_sign_optional: bool = False
    table_name: str = "argument"


class OptionGroup:
    """The annotation of a mapping field that receives every `key=value` whose key it recognizes."""

    def find_key(self, ruleset: Ruleset, word: str) -> str | None:
        """Return the key in the field that the typed `word` denotes, or None."""
        raise NotImplementedError

    def get_argument_type(self, key: str) -> ArgumentType[Any]:
        raise NotImplementedError

    def list_keywords(self) -> dict[str, BilingualText]:
        """Return, by key, the spellings to show in usage messages and completions."""
        raise NotImplementedError


class OptionMatch(NamedTuple):
    """The field that a typed option sets. `group_key` is its key in that field, if the field is an `OptionGroup`."""

    field_name: str
    argument_type: ArgumentType[Any]
    group_key: str = ""


class Keyword:
    """The annotation of a field that is set by a bare word anywhere after the targets."""

    # The field is a tuple of the values of all the matching words.
    is_repeatable = False
    # If not empty, the word is a keyword only when one of these options is present. Otherwise it is part of a name.
    enabling_options: tuple[str, ...] = ()

    def find_field_value(self, ruleset: Ruleset, word: str) -> object:
        """Return the field value that `word` denotes, or None if `word` does not match."""
        raise NotImplementedError

    def list_keywords(self, ruleset: Ruleset) -> list[BilingualText]:
        """Return the words to show in usage messages and completions under `ruleset`."""
        raise NotImplementedError

    def describe_usage(self, ruleset: Ruleset) -> Translatable:
        return _("{choices:bars}", choices=self.list_keywords(ruleset))


class ChoiceKeyword(Keyword):
    """A keyword whose choices are the ids of `alias_table`."""

    def __init__(
        self, alias_table: AliasTable, is_available: Callable[[Ruleset], object] = lambda ruleset: True
    ) -> None:
        self._alias_table = alias_table
        self._is_available = is_available

    def find_field_value(self, ruleset: Ruleset, word: str) -> object:
        return self._alias_table.find_id(word)

    def list_keywords(self, ruleset: Ruleset) -> list[BilingualText]:
        if not self._is_available(ruleset):
            return []
        return [self._alias_table.get_keyword(choice_id) for choice_id in self._alias_table.ids]


class Flag(ChoiceKeyword):
    """A keyword that sets a boolean field to True. `flag_id` is its id in the alias table `table_name`."""

    def __init__(
        self,
        flag_id: str,
        is_available: Callable[[Ruleset], object] = lambda ruleset: True,
        enabling_options: Iterable[str] = (),
        table_name: str = "argument",
    ) -> None:
        super().__init__(get_alias_table(table_name).with_only(flag_id), is_available)
        self.enabling_options = tuple(enabling_options)

    def find_field_value(self, ruleset: Ruleset, word: str) -> object:
        return True if super().find_field_value(ruleset, word) else None


class Grammar:
    """The syntax of one command class, built from the annotations of its fields."""

    def __init__(self, command_class: type[Command]) -> None:
        self.command_class = command_class
        self.required_fields = {field.name for field in fields(command_class) if field.required}
        self.targets_parameter: TargetsParameter | None = None
        self.positional: tuple[str, ArgumentType[Any]] | None = None
        self.keyword_fields: dict[str, Keyword] = {}
        self.option_groups: dict[str, OptionGroup] = {}
        options: dict[str, Option] = {}
        type_hints = get_type_hints(command_class, include_extras=True)
        for field in fields(command_class):
            annotation = getattr(type_hints[field.name], "__metadata__", [None])[0]
            match annotation:
                case TargetsParameter():
                    self.targets_parameter = annotation
                case Positional():
                    self.positional = (field.name, annotation.argument_type)
                case Keyword():
                    self.keyword_fields[field.name] = annotation
                case Option():
                    options[field.name] = annotation
                case OptionGroup():
                    self.option_groups[field.name] = annotation

        self.options = {name: option.argument_type for name, option in options.items()}
        self.options_with_optional_equals = {name for name, option in options.items() if option.is_equals_sign_optional}
        self._option_ids_by_field = {name: option.option_id for name, option in options.items()}
        self._fields_by_option_id = {option_id: name for name, option_id in self._option_ids_by_field.items()}
        self._option_aliases = AliasTable(
            {
                option.option_id: get_alias_table(option.table_name).entries[option.option_id]
                for option in options.values()
            }
        )

    @property
    def requires_targets(self) -> bool:
        return self.targets_parameter is not None and "targets" in self.required_fields

    @property
    def has_arguments(self) -> bool:
        return bool(self.targets_parameter or self.positional or self.keyword_fields or self.options)

    def find_option_field_name(self, word: str) -> str | None:
        """Return the name of the field whose option key is `word`, or None."""
        return self._fields_by_option_id.get(self._option_aliases.find_id(word) or "")

    def find_option(self, ruleset: Ruleset, word: str) -> OptionMatch | None:
        """Return the option whose key is `word`, or else the key of an option group, or None."""
        if field_name := self.find_option_field_name(word):
            return OptionMatch(field_name, self.options[field_name])
        for field_name, group in self.option_groups.items():
            if key := group.find_key(ruleset, word):
                return OptionMatch(field_name, group.get_argument_type(key), key)
        return None

    def list_options(self) -> list[tuple[BilingualText, ArgumentType[Any]]]:
        """Return the keyword and the argument type of each option, then of each listed key of an option group."""
        options = [(self.get_option_keyword(name), argument_type) for name, argument_type in self.options.items()]
        for group in self.option_groups.values():
            options += [(keyword, group.get_argument_type(key)) for key, keyword in group.list_keywords().items()]
        return options

    def get_option_keyword(self, field_name: str) -> BilingualText:
        """Return the option key of the field `field_name`."""
        return self._option_aliases.get_keyword(self._option_ids_by_field[field_name])

    def find_keyword_field_and_value(
        self, ruleset: Ruleset, word: str, specified_options: Collection[str] = ()
    ) -> tuple[str, object] | None:
        """Return the name and the value of the field that `word` sets on a line with `specified_options`, or None."""
        for field_name, keyword in self.keyword_fields.items():
            enabling_options = keyword.enabling_options
            if enabling_options and not any(option in specified_options for option in enabling_options):
                continue
            if (value := keyword.find_field_value(ruleset, word)) is not None:
                return field_name, value
        return None

    def list_keyword_and_option_spellings(self, ruleset: Ruleset) -> list[str]:
        """Return the English and French spellings of every keyword and option key."""
        words = [word for keyword in self.keyword_fields.values() for word in keyword.list_keywords(ruleset)]
        words += [keyword for keyword, _argument_type in self.list_options()]
        return [spelling for word in words for spelling in (word.en, word.fr)]

    def describe_usage(self, ruleset: Ruleset, *, has_preselected_targets: bool = False) -> Message:
        """Return the synopsis of the arguments, without the verb."""
        parts: list[Translatable] = []
        if self.targets_parameter and not has_preselected_targets:
            parts.append(_("WHO") if self.requires_targets else _describe_in_brackets(_("WHO")))
        if self.positional:
            field_name, argument_type = self.positional
            placeholder = argument_type.placeholder
            parts.append(placeholder if field_name in self.required_fields else _describe_in_brackets(placeholder))
        for keyword in self.keyword_fields.values():
            if keyword.list_keywords(ruleset) and not keyword.enabling_options:
                parts.append(_describe_in_brackets(keyword.describe_usage(ruleset)))
        for option_keyword, argument_type in self.list_options():
            parts.append(_("[{key}={value}]", key=option_keyword, value=argument_type.placeholder))
        return join_with_spaces(*parts)


def _describe_in_brackets(usage: Translatable) -> Message:
    return _("[{word}]", word=usage)


@cache
def get_grammar(command_class: type[Command]) -> Grammar:
    return Grammar(command_class)
