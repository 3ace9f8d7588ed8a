"""The parser for hand-written TOML encounters and template libraries."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.handlers.add import create_combatant_limit_error
from tracker.commands.parsing.stats import find_stat_key, list_stat_keys
from tracker.commands.spec import Roster
from tracker.core import limits
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import _, join_with_commas
from tracker.core.i18n.normalization import find_closest_match, normalize_whitespace, truncate_text
from tracker.core.model.names import parse_name
from tracker.core.text.suggestions import build_value_error
from tracker.engine.game_terms import RESISTANCE_KEYS
from tracker.engine.ruleset import Ruleset
from tracker.importers.cells import format_cell_value, is_empty_cell, reject_date_cell
from tracker.importers.roster_builder import ImportOptions, ImportRecord, RosterBuilder
from tracker.rulesets.loader import PLUGIN_CATALOG
from tracker.storage.file_decoding import create_too_many_values_error, parse_toml, quote_initiative_bonuses

ENCOUNTER_KEY_ALIASES = get_alias_table("encounter_key")
_ARRAY_TABLE_HEADER_PATTERN = re.compile(r"^[ \t]*\[\[", re.MULTILINE)
# Unlike `_ARRAY_TABLE_HEADER_PATTERN`, this does not match a wiki `[[link]]`.
_COMBATANT_HEADER_PATTERN = re.compile(r"^[ \t]*\[\[ *combatt?ants? *\]\]", re.MULTILINE | re.IGNORECASE)
# An unknown key this similar to a valid key is rejected as a typo, because ignoring it would lose its value.
_TYPO_SIMILARITY_THRESHOLD = 0.8
_MAX_IGNORED_KEYS = 200
_LIST_KEYS = ("attacks", "counters", "traits", "knows", "skills", "unplayed", *RESISTANCE_KEYS)


class TomlEncounter(Struct, frozen=True):
    """A parsed TOML encounter whose combatant tables are not yet validated against a ruleset."""

    title: str
    ruleset_name: str
    setup_commands: tuple[str, ...]
    combatant_tables: tuple[Mapping[str, Any], ...]
    ignored_keys: tuple[str, ...]

    def build_roster(self, ruleset: Ruleset, options: ImportOptions = ImportOptions()) -> Roster:  # noqa: B008 - immutable
        """Convert the combatant tables under `ruleset`. Each invalid table becomes a row error."""
        builder = RosterBuilder(ruleset, options, is_strict=True)
        builder.ignored_labels = dict.fromkeys(self.ignored_keys)
        for combatant_number, table in enumerate(self.combatant_tables, 1):
            try:
                builder.add_record(_parse_combatant_table(ruleset, table, combatant_number, builder.ignored_labels))
            except UserError as error:
                builder.add_row_error(error)
        return replace(builder.build_roster(), title=self.title, setup_commands=self.setup_commands)


def has_combatant_table(text: str) -> bool:
    return _COMBATANT_HEADER_PATTERN.search(text) is not None


def parse_toml_encounter(text: str, max_count: int = limits.MAX_COMBATANTS) -> TomlEncounter:
    """Parse `text`. Raise `UserError` if it is invalid or has more than `max_count` combatants."""
    if len(_ARRAY_TABLE_HEADER_PATTERN.findall(text)) > max_count:
        raise create_combatant_limit_error()
    return build_toml_encounter(parse_toml(quote_initiative_bonuses(text)), max_count)


def build_toml_encounter(document: Mapping[str, Any], max_count: int) -> TomlEncounter:
    """Convert the parsed `document`. Raise `UserError` if it is invalid or has more than `max_count` combatants."""
    values: dict[str, Any] = {}
    combatant_tables: list[Mapping[str, Any]] = []
    ignored_keys: dict[str, None] = {}
    for raw_key, value in document.items():
        key = ENCOUNTER_KEY_ALIASES.find_id(raw_key)
        if key == "combatant":
            combatant_tables += _require_combatant_tables(raw_key, value)
        elif key:
            values[key] = value
        else:
            _record_or_reject_unknown_key(
                raw_key, ENCOUNTER_KEY_ALIASES.list_keywords(ENCOUNTER_KEY_ALIASES.ids), ignored_keys
            )
    if len(combatant_tables) > max_count:
        raise create_combatant_limit_error()
    with prefix_errors("title"):
        title = _format_scalar(values.get("title", ""))
        title = parse_name(title) if title.strip() else ""
    with prefix_errors("rules"):
        ruleset_name = _format_scalar(values.get("rules", "")).strip()
    with prefix_errors("setup"):
        setup = values.get("setup", [])
        setup_commands = tuple(map(_format_scalar, setup if isinstance(setup, list) else [setup]))
    return TomlEncounter(title, ruleset_name, setup_commands, tuple(combatant_tables), tuple(ignored_keys))


def _require_combatant_tables(raw_key: str, value: object) -> list[Mapping[str, Any]]:
    tables: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(table, Mapping) for table in tables):
        raise build_value_error(value, _("one [[combatant]] table per combatant")).with_location(raw_key)
    return tables


def _format_scalar(value: object) -> str:
    if isinstance(value, (dict, list)):
        raise build_value_error(value, _("a quoted string"))
    return format_cell_value(value)


def _record_or_reject_unknown_key(raw_key: str, valid_keys: list[str], ignored_keys: dict[str, None]) -> None:
    """Add `raw_key` to `ignored_keys`, or raise `UserError` if it is a likely typo for one of `valid_keys`."""
    label = truncate_text(normalize_whitespace(raw_key))
    if label in ignored_keys:
        return
    if len(ignored_keys) == _MAX_IGNORED_KEYS:
        raise create_too_many_values_error(_("{limit} unknown keys", limit=_MAX_IGNORED_KEYS))
    is_plugin_stat = PLUGIN_CATALOG.alias_tables["stat"].find_id(raw_key)
    suggestion = None if is_plugin_stat else find_closest_match(raw_key, valid_keys, _TYPO_SIMILARITY_THRESHOLD)
    if suggestion:
        raise UserError("“{word}” is not a key. Did you mean “{near}”?", word=label, near=suggestion)
    ignored_keys[label] = None


def _parse_combatant_table(
    ruleset: Ruleset, table: Mapping[str, Any], combatant_number: int, ignored_keys: dict[str, None]
) -> ImportRecord:
    """Convert `table` to a record, adding its unknown keys to `ignored_keys`."""
    record = ImportRecord(_("combatant {number}", number=combatant_number))
    for raw_key, value in table.items():
        location = join_with_commas([record.location, truncate_text(raw_key)])
        try:
            key = find_stat_key(ruleset, raw_key)
            if not key:
                valid_keys = ruleset.alias_tables["stat"].list_keywords(list_stat_keys(ruleset))
                _record_or_reject_unknown_key(raw_key, valid_keys, ignored_keys)
            elif key == "attacks" and key in record.values:  # A table may have both `abilities` and `attacks`.
                record.values[key] += f"; {_format_stat_value(key, value)}"
            elif key in record.value_locations:
                raise UserError("duplicate key “{key}”: expected each key once, in any spelling.", key=key)
            else:
                record.value_locations[key] = location
                text = _format_stat_value(key, value)
                if not is_empty_cell(text):
                    record.values[key] = text
        except UserError as error:
            raise error.with_location(location) from None
    return record


def _format_stat_value(key: str, value: object) -> str:
    """Return `value` in command syntax. It may be a list for `_LIST_KEYS`, and a table for counters and skills."""
    if isinstance(value, list) and key in _LIST_KEYS:
        return "; ".join(map(_format_scalar, value))
    if isinstance(value, dict) and key in ("counters", "skills"):
        return ", ".join(f"{name} {_format_scalar(amount)}" for name, amount in value.items())
    text = _format_scalar(value)
    if key in ("hp", "max_hp", "init"):
        reject_date_cell(text)
    return text
