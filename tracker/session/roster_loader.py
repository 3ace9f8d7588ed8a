"""Loading of a roster from a file or from pasted text."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.handlers.add import AddCommand
from tracker.commands.parsing.grammar import ParseScope
from tracker.commands.parsing.parser import parse_command_arguments
from tracker.commands.spec import CombatantSpec, Roster, SavedEncounter
from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import strip_color_codes
from tracker.core.limits import validate_text_length
from tracker.engine.ruleset import Ruleset
from tracker.importers import dispatch
from tracker.importers.file_detection import parse_if_toml_encounter
from tracker.importers.roster_builder import ImportOptions, RosterBuilder
from tracker.importers.tabular.markdown import has_markdown_table
from tracker.session.encounter_loader import derive_title_from_path, is_save_file
from tracker.storage.file_decoding import normalize_file_text
from tracker.storage.files import read_file_bytes, wrap_file_errors
from tracker.storage.saves.save_file import SaveFile

_MAX_PASTED_LENGTH = limits.MAX_FILE_BYTES // 10
_MAX_PASTED_LINE_COUNT = 2 * limits.MAX_COMBATANTS


class RosterFile(Struct, frozen=True):
    """A roster read from a file."""

    roster: Roster
    # Empty if the file specifies no ruleset.
    ruleset_name: str = ""


def read_roster_file(ruleset: Ruleset, path: Path, options: ImportOptions) -> RosterFile:
    """Read the roster at `path`. Invalid rows are listed in its `row_errors`, and do not raise."""
    if is_save_file(path):
        with wrap_file_errors(path):
            options.reject_inapplicable_options("columns", "sheet", "encoding")
        state = SaveFile(path).read_state()
        title = state.encounter.title or derive_title_from_path(path)
        return RosterFile(Roster(saved_encounter=SavedEncounter(state.ruleset, state.encounter), title=title))
    is_library_import = options.max_count > limits.MAX_COMBATANTS
    with wrap_file_errors(path):
        data = read_file_bytes(path, limits.MAX_LIBRARY_BYTES if is_library_import else limits.MAX_FILE_BYTES)
        options = replace(options, read_sibling_file=partial(_read_sibling_file, path))
        if toml_encounter := parse_if_toml_encounter(path, data, options.encoding):
            options.reject_inapplicable_options("columns", "sheet")
            roster = toml_encounter.build_roster(ruleset, options)
            ruleset_name = toml_encounter.ruleset_name
        else:
            roster = dispatch.parse_roster(ruleset, data, path.suffix.lower(), options)
            ruleset_name = ""
    return RosterFile(replace(roster, title=roster.title or derive_title_from_path(path)), ruleset_name)


def _read_sibling_file(path: Path, name: str) -> bytes | None:
    sibling_path = path.with_name(name)
    return read_file_bytes(sibling_path) if sibling_path.is_file() else None


def parse_pasted_roster(scope: ParseScope, text: str) -> Roster:
    """Parse `text` as stat blocks, a Markdown table, spreadsheet cells, or else one `add` argument list per line."""
    validate_text_length(text, _MAX_PASTED_LENGTH)
    text = strip_color_codes(normalize_file_text(text))
    builder = RosterBuilder(scope.ruleset, ImportOptions())
    if not is_name_and_stats_list(text) and dispatch.try_import_stat_blocks(builder, text):
        return builder.build_roster()
    with suppress(UserError):
        is_markdown = has_markdown_table(text)
        if is_markdown or "\t" in text:
            dispatch.import_text(builder, text, ".md" if is_markdown else ".tsv")
            return builder.build_roster()
    return _parse_add_argument_lines(scope, text)


def is_name_and_stats_list(text: str) -> bool:
    """Return whether each line of `text` is a name and a few stats, which can resemble a stat block but is not one."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    all_start_with_name = all(re.match(r"(?!(?:NC|FOR|DEF|PV|Init|AC|CA|HP|Armor|Hit)\b)\w", line) for line in lines)
    return all_start_with_name and not re.search(r"\b(?:DM|NC)\b", text)


def _parse_add_argument_lines(scope: ParseScope, text: str) -> Roster:
    """Parse each line of `text`, without its list bullet, as the arguments of `add`."""
    specs = []
    row_errors = []
    for line_number, line in enumerate(text.split("\n")[:_MAX_PASTED_LINE_COUNT], 1):
        arguments = re.sub(r"^[-•*] +", "", line.strip())
        if not arguments:
            continue
        try:
            specs.append(parse_command_arguments(scope, AddCommand, arguments).request.spec)
        except UserError as error:
            row_errors.append(error.with_location(_("line {line}", line=line_number)).message)
    return Roster(tuple(specs), row_errors=tuple(row_errors))


def with_stat_overrides(roster: Roster, overrides: CombatantSpec) -> Roster:
    """Return `roster` with `overrides` applied to every combatant. Raise `UserError` for one that a save rejects."""
    if not roster.saved_encounter:
        return replace(roster, specs=tuple(overrides.with_template_defaults(spec) for spec in roster.specs))
    ruleset, encounter = roster.saved_encounter
    supported_fields = overrides.get_specified_fields("side", "hidden", "minion")
    unsupported_overrides = replace(overrides, **dict.fromkeys(supported_fields))
    if unsupported_overrides != CombatantSpec():
        key = _get_first_specified_key(unsupported_overrides)
        raise UserError(
            "{key}= is invalid for a save: expected side, hidden or minion. Use “set” afterwards.",
            key=ruleset.alias_tables["stat"].get_keyword(key.removeprefix("more_")),
        )
    combatants = tuple(replace(combatant, **supported_fields) for combatant in encounter.combatants)
    return replace(roster, saved_encounter=SavedEncounter(ruleset, replace(encounter, combatants=combatants)))


def _get_first_specified_key(spec: CombatantSpec) -> str:
    """Return the key of the first stat or change in the non-empty `spec`, or else its first non-default field name."""
    if stat_keys := [*spec.stats, *(change.key for change in spec.changes)]:
        return stat_keys[0]
    default_spec = CombatantSpec()
    return next(name for name in spec.__struct_fields__ if getattr(spec, name) != getattr(default_spec, name))
