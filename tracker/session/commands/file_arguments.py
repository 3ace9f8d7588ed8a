"""Argument types that name a file."""

import os

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.parsing import tokenizer
from tracker.commands.parsing.grammar import ArgumentType, ParseScope
from tracker.commands.parsing.spec_arguments import CombatantSpecArgumentType
from tracker.commands.spec import CombatantSpec
from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import truncate_text
from tracker.storage.files import parse_user_path

_IMPORT_OPTION_ALIASES = get_alias_table("import_option")


class FileArgumentType(ArgumentType[str]):
    """A file path. Completion suggests files."""

    placeholder = _("FILE")

    def parse_words(self, scope: ParseScope, words: list[str]) -> str:
        return tokenizer.remove_quotes(" ".join(words))


class NewFileArgumentType(FileArgumentType):
    """The path of a file that must not exist yet. Completion suggests only directories."""


class FileOrTitleArgumentType(FileArgumentType):
    """A file path or an encounter title. Completion also suggests the titles of scenes."""

    placeholder = _("FILE|TITLE")


class ImportRequest(Struct, frozen=True):
    """The parsed arguments of `import` and `library`."""

    path_text: str
    should_skip_invalid_rows: bool = False
    columns: tuple[str, ...] = ()
    stat_overrides: CombatantSpec = CombatantSpec()
    # For `library`: whether the file's templates replace existing templates with the same names.
    should_replace_templates: bool = False
    sheet_name: str = ""
    encoding: str = ""


class ImportArgumentType(ArgumentType[ImportRequest]):
    """A file path, followed by import options and stat overrides."""

    placeholder = _("FILE [skip] [sheet=NAME] [columns=name,hp] [KEY=VALUE…]")
    is_raw = True

    def parse_words(self, scope: ParseScope, words: list[str]) -> ImportRequest:
        text = words[0]
        tokenizer.split_words(text)  # raises on an unclosed quote
        path_end = _find_path_end(text)
        request = ImportRequest(tokenizer.remove_quotes(text[:path_end].strip()))
        stat_words = []
        for word in tokenizer.split_words(text[path_end:]):
            key, value = tokenizer.parse_key_value(word) or (word, "")
            option_id = _IMPORT_OPTION_ALIASES.find_id(key)
            flag_id = _IMPORT_OPTION_ALIASES.find_id(word)
            if option_id == "columns":
                request = replace(request, columns=tuple(tokenizer.remove_quotes(value).split(",")))
            elif option_id == "sheet" and value:
                request = replace(request, sheet_name=tokenizer.remove_quotes(value))
            elif option_id == "encoding" and value:
                request = replace(request, encoding=tokenizer.remove_quotes(value))
            elif flag_id == "skip":
                request = replace(request, should_skip_invalid_rows=True)
            elif flag_id == "replace":
                request = replace(request, should_replace_templates=True)
            else:
                stat_words.append(word)
        stat_overrides = CombatantSpecArgumentType().parse_words(scope, stat_words)
        if stat_overrides.name:
            raise UserError(
                "name={value} is invalid here: it would apply to every imported combatant.",
                value=truncate_text(stat_overrides.name),
            )
        return replace(request, stat_overrides=stat_overrides)


class LibraryImportArgumentType(ImportArgumentType):
    """An `ImportArgumentType` whose placeholder lists the options of `library`."""

    placeholder = _("FILE [replace] [columns=name,hp] [KEY=VALUE…]")


def _find_path_end(text: str) -> int:
    """Return the index in `text` of the first option after the file path, or `len(text)` if there is none."""
    for match in tokenizer.WORD_PATTERN.finditer(text):
        if match.start() > 0 and _is_option(match[0]):
            # The name of an existing file may contain a word that looks like an option.
            whole_path = parse_user_path(tokenizer.remove_quotes(text))
            return len(text) if os.path.isfile(whole_path) else match.start()  # noqa: PTH113 - Path.is_file may raise
    return len(text)


def _is_option(word: str) -> bool:
    if _IMPORT_OPTION_ALIASES.find_id(word) in ("skip", "replace"):
        return True
    return tokenizer.parse_key_value(word) is not None and "/" not in word.partition("=")[0]
