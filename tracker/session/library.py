"""The template library: one TOML file per ruleset, in the format of a hand-written encounter.

Parsing 20,000 templates takes half a second, so the index of a large file is cached next to it until the file changes.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import tomli_w
from msgspec import Struct, field

from tracker.commands.parsing import tokenizer
from tracker.commands.parsing.stats import CombatantSpecBuilder, find_stat_key
from tracker.commands.spec import CombatantSpec
from tracker.core import limits
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import (
    escape_control_characters,
    normalize_for_search,
    normalize_whitespace,
    truncate_text,
)
from tracker.core.text.suggestions import build_unknown_name_error
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import TomlDocument
from tracker.storage.directories import AppDirectories, slugify_title
from tracker.storage.file_decoding import (
    decode_utf8_with_fallback,
    parse_toml_without_limits,
    replace_toml_no_break_spaces,
)
from tracker.storage.files import (
    create_file_size_error,
    read_file_bytes,
    read_text_if_exists,
    read_toml,
    wrap_file_errors,
    write_atomically,
)
lazy from tracker.importers.cells import is_empty_cell
lazy from tracker.importers.roster_builder import ImportOptions, create_template_limit_error, describe_row_errors
lazy from tracker.importers.toml_encounter import ENCOUNTER_KEY_ALIASES, build_toml_encounter
lazy from tracker.storage.toml_editing import remove_toml_tables

# A smaller file parses fast enough without a cache.
_MIN_CACHED_FILE_BYTES = 50_000
_MAX_BASE_NAME_LENGTH = limits.MAX_NAME_LENGTH - len(" (20000)")

# A file's size in bytes and modification time in nanoseconds.
type _FileSignature = tuple[int, int]

_MISSING_FILE_SIGNATURE = (0, 0)


class _LibraryIndex(Struct, frozen=True):
    """The templates of a library file, keyed by normalized name."""

    file_signature: _FileSignature = field(default=_MISSING_FILE_SIGNATURE, name="stamp")
    # The names as spelled in the file.
    names_by_key: dict[str, str] = field(default_factory=dict, name="names")
    # Each table is decoded only when it is used.
    encoded_tables_by_key: dict[str, msgspec.Raw] = field(default_factory=dict, name="tables")


class TemplateSaveResult(Struct):
    """The names of the templates passed to `save_templates`, grouped by outcome."""

    added_names: list[str] = []
    replaced_names: list[str] = []
    # Not saved, because the library has a different template with that name.
    conflicting_names: list[str] = []
    # Given a number suffix, because an earlier template in the batch has the same name.
    renumbered_names: list[str] = []


@cache
def load_suggested_templates(ruleset: Ruleset, language: str) -> dict[str, CombatantSpec]:
    """Return the bundled templates for `ruleset`, keyed by their name in `language`. Only completion uses them."""
    templates = {}
    entries = read_toml(Path(__file__).with_name("suggestions.toml")).get(ruleset.source.extends, [])
    for entry in entries:
        pairs = list(filter(None, map(tokenizer.parse_key_value, entry["stats"].split())))
        pairs.append(("attacks", f"{entry['weapon'][language]} {entry['attack']}"))
        with suppress(UserError):  # house rules may have changed a stat that the template needs
            supported_pairs = [(key, value) for key, value in pairs if find_stat_key(ruleset, key)]
            templates[entry[language]] = CombatantSpecBuilder(ruleset).build_from_pairs(
                supported_pairs, is_editing=False
            )
    return templates


class TemplateLibrary:
    """The user's templates for one ruleset. Every read detects changes to the file."""

    def __init__(self, directories: AppDirectories, ruleset: Ruleset) -> None:
        self.path = directories.get_library_path(ruleset.name)
        # An append-only file of the replaced and removed templates, which can be imported again.
        self.discarded_templates_path = self.path.with_suffix(".discarded.toml")
        self._index_cache_path = self.path.with_name(f".{self.path.name}.index")
        # Versions 1 to 3 named the file with Latin letters only, so several rulesets could share it.
        self._legacy_path = directories.library_directory / f"{slugify_title(ruleset.name)}.toml"
        self._ruleset = ruleset
        self._index = _LibraryIndex()

    def __len__(self) -> int:
        return len(self._migrate_and_load_index().names_by_key)

    def iter_names(self, query: str = "", *, match_substring: bool = False) -> Iterator[str]:
        """Yield the names that start with `query` or, if `match_substring` is true, that contain it."""
        query = normalize_for_search(query)
        names = self._migrate_and_load_index().names_by_key
        if match_substring:
            return (name for key, name in names.items() if query in key)
        return (name for key, name in names.items() if key.startswith(query))

    def find_template(self, name: str) -> CombatantSpec | None:
        """Return the template whose full name is `name`, or None. Raise `UserError` if it is invalid."""
        if not (table := self._find_template_table(name)):
            return None
        with wrap_file_errors(self.path), prefix_errors(truncate_text(name)):
            return self._build_spec(table)

    def iter_templates(self) -> Iterator[CombatantSpec]:
        """Yield every template. This is slow for a large library."""
        return filter(None, map(self.find_template, self.iter_names()))

    def save_templates(self, specs: Sequence[CombatantSpec], *, overwrite: bool) -> TemplateSaveResult:
        """Add `specs` to the library. A different template with the same name is replaced only if `overwrite`."""
        result = TemplateSaveResult()
        existing_names = self._migrate_and_load_index().names_by_key
        new_tables = []
        for table in _iter_uniquely_named_tables(specs, result.renumbered_names):
            name = table["name"]
            if is_empty_cell(name):  # it would be read back as a missing name, for which this raises
                self._build_spec(table)
            if normalize_for_search(name) not in existing_names:
                result.added_names.append(name)
                new_tables.append(table)
            elif self._find_template_table(name) == table:
                result.added_names.append(name)
            elif overwrite:
                result.replaced_names.append(name)
                new_tables.append(table)
            else:
                result.conflicting_names.append(name)
        if new_tables:
            self._write_template_changes(result.replaced_names, new_tables)
        return result

    def remove_template(self, name: str) -> None:
        """Move the template `name` to `discarded_templates_path`. Raise `UserError` if it does not exist."""
        if not self._find_template_table(name):
            raise build_unknown_name_error(
                _("“{word}” is not in the library."), name, self.iter_names(name[:1]), _("“library” lists what is.")
            )
        self._write_template_changes([name], [])

    def _find_template_table(self, name: str) -> TomlDocument | None:
        raw_table = self._migrate_and_load_index().encoded_tables_by_key.get(normalize_for_search(name))
        return msgspec.msgpack.decode(raw_table, type=dict[str, Any]) if raw_table else None

    def _build_spec(self, table: TomlDocument) -> CombatantSpec:
        toml_encounter = build_toml_encounter({"combatant": table}, 1)
        roster = toml_encounter.build_roster(self._ruleset, ImportOptions(max_count=limits.MAX_TEMPLATES))
        if roster.row_errors:
            raise UserError("{reason}", reason=describe_row_errors(roster))
        return roster.specs[0]

    def _get_template_name(self, table: TomlDocument) -> str:
        raw_names = (value for key, value in table.items() if find_stat_key(self._ruleset, key) == "name")
        if name := normalize_whitespace(str(next(raw_names, ""))):
            return name
        return self._build_spec(table).name or ""

    def _read_text(self) -> str:
        if not self.path.exists():
            return ""
        return replace_toml_no_break_spaces(
            decode_utf8_with_fallback(read_file_bytes(self.path, limits.MAX_LIBRARY_BYTES))
        )

    def _read_file_signature(self) -> _FileSignature:
        if not self.path.exists():
            return _MISSING_FILE_SIGNATURE
        file_status = self.path.stat()
        return file_status.st_size, file_status.st_mtime_ns

    def _migrate_and_load_index(self) -> _LibraryIndex:
        """Return the index, reloading it if the file has changed. A legacy file is first copied to `path`."""
        with wrap_file_errors(self.path):
            if self._legacy_path != self.path and not self.path.exists() and self._legacy_path.exists():
                write_atomically(self.path, self._legacy_path.read_bytes())
            signature = self._read_file_signature()
            if signature != self._index.file_signature:
                self._index = self._read_cached_index(signature) or self._build_and_cache_index(signature)
        return self._index

    def _read_cached_index(self, signature: _FileSignature) -> _LibraryIndex | None:
        with suppress(OSError, msgspec.DecodeError):
            index = msgspec.msgpack.decode(self._index_cache_path.read_bytes(), type=_LibraryIndex)
            if index.file_signature == signature and index.encoded_tables_by_key:
                return index
        return None

    def _build_and_cache_index(self, signature: _FileSignature) -> _LibraryIndex:
        """Parse the file and return its index, which is also written to the cache if the file is large."""
        index = _LibraryIndex(signature)
        document = parse_toml_without_limits(self._read_text())
        for table in build_toml_encounter(document, limits.MAX_TEMPLATES).combatant_tables:
            name = self._get_template_name(table)
            key = normalize_for_search(name)
            index.names_by_key[key] = name
            index.encoded_tables_by_key[key] = msgspec.Raw(msgspec.msgpack.encode(table))
        file_size, _modified_time = signature
        if file_size > _MIN_CACHED_FILE_BYTES:
            with suppress(OSError):  # the cache is optional
                self._index_cache_path.write_bytes(msgspec.msgpack.encode(index))
        return index

    def _write_template_changes(self, removed_names: Sequence[str], new_tables: Sequence[TomlDocument]) -> None:
        """Remove `removed_names` and append `new_tables`, preserving the rest of the file and its comments."""
        if len(self) - len(removed_names) + len(new_tables) > limits.MAX_TEMPLATES:
            raise create_template_limit_error()
        with wrap_file_errors(self.path):
            old_text = self._read_text()
            remaining_text = self._without_templates(old_text, removed_names).rstrip("\n")
            data = f"{remaining_text}\n\n{_format_combatant_tables(new_tables)}".lstrip("\n").encode()
            if len(data) > limits.MAX_LIBRARY_BYTES:
                raise create_file_size_error(limits.MAX_LIBRARY_BYTES)
            if removed_names:
                removed_text = _format_combatant_tables(filter(None, map(self._find_template_table, removed_names)))
                discarded_text = read_text_if_exists(self.discarded_templates_path) + removed_text
                write_atomically(self.discarded_templates_path, discarded_text.encode())
            if old_text:
                write_atomically(self.path.with_suffix(".toml.bak"), self.path.read_bytes())
            write_atomically(self.path, data)
            self._index = self._build_and_cache_index(self._read_file_signature())

    def _without_templates(self, text: str, names: Sequence[str]) -> str:
        """Return `text` without the templates `names`, in a form that `[[combatant]]` tables can be appended to."""
        if not names and _can_append_table(text):
            return text
        normalized_names = set(map(normalize_for_search, names))
        return remove_toml_tables(
            text,
            matches_key=lambda key: ENCOUNTER_KEY_ALIASES.find_id(key) == "combatant",
            should_remove=lambda table: normalize_for_search(self._get_template_name(table)) in normalized_names,
        )


def _can_append_table(text: str) -> bool:
    """Return False if `text` stores its templates inline or as a single `[combatant]` table."""
    try:
        parse_toml_without_limits(f"{text}\n[[combatant]]")
    except UserError:
        return False
    return True


def _iter_uniquely_named_tables(specs: Iterable[CombatantSpec], renumbered_names: list[str]) -> Iterator[TomlDocument]:
    """Yield the table of each distinct spec. A repeated name gets a number and is appended to `renumbered_names`."""
    table_reprs_by_name: dict[str, set[str]] = defaultdict(set)
    used_names: set[str] = set()
    for spec in specs:
        table = spec.to_roster_dict()
        base_name = spec.name or ""
        normalized_name = normalize_for_search(base_name)
        table_reprs = table_reprs_by_name[normalized_name]
        if repr(table) in table_reprs:
            continue
        table_reprs.add(repr(table))
        if normalized_name in used_names:
            numbers = count(max(2, len(table_reprs)))
            candidates = (f"{base_name[:_MAX_BASE_NAME_LENGTH]} ({number})" for number in numbers)
            table["name"] = next(name for name in candidates if normalize_for_search(name) not in used_names)
            renumbered_names.append(table["name"])
        used_names.add(normalize_for_search(table["name"]))
        yield table


def _format_combatant_tables(tables: Iterable[TomlDocument]) -> str:
    """Return `tables` as a TOML array of `[[combatant]]` tables."""
    texts = (escape_control_characters(tomli_w.dumps({"combatant": table})) for table in tables)
    return "".join(f"[[combatant]]{text.removeprefix('[combatant]')}\n" for text in texts)
