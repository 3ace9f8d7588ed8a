"""The read-only subcommands: `tracker show`, `tracker recap` and `tracker rules`."""

from tracker.cli.invocation import Invocation
from tracker.commands.import_warnings import IMPORT_WARNING_EVENTS
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Translatable, _, join_with_spaces
from tracker.presentation import journal, sheet
from tracker.presentation.recap.builder import RecapBuilder
from tracker.presentation.recap.markup import MARKUP_FORMATS
from tracker.session import json_output
from tracker.session.commands.reports import parse_scene_number
from tracker.storage.house_rules import list_ruleset_names, load_ruleset_by_name_or_path
lazy from tracker.presentation.ruleset_toml import format_ruleset_toml


def run_show_subcommand(invocation: Invocation) -> int:
    """Run `tracker show` and return the exit code."""
    state = invocation.open_encounter_and_print_notices(invocation.options.file).state
    if invocation.options.json:
        invocation.print_json(json_output.serialize_encounter(state))
    else:
        for line in sheet.describe_encounter_state(state):
            invocation.print_message(line)
    # A roster's history is a single irreversible entry, whose events include the import warnings.
    if state.undo_stack and not state.undo_stack.is_undoable:
        for event in state.undo_stack.events:
            if event.code in IMPORT_WARNING_EVENTS:
                invocation.print_warning(journal.describe_event_headline(event))
    return 0


def run_recap_subcommand(invocation: Invocation) -> int:
    """Run `tracker recap` and return the exit code."""
    options = invocation.options
    state = invocation.open_encounter_and_print_notices(options.file).state
    builder = RecapBuilder(
        state,
        invocation.translate,
        MARKUP_FORMATS[options.format],
        for_players=options.players,
        show_foe_health=invocation.settings.foe_health,
    )
    scene_number = parse_scene_number(options.scene) if options.scene else None
    invocation.write_to_file_or_stdout(builder.format_document(scene_number))
    return 0


def run_rules_subcommand(invocation: Invocation) -> int:
    """Run `tracker rules`, which prints the named ruleset as TOML or lists all rulesets, and return the exit code."""
    directories = invocation.directories
    if invocation.options.name:
        ruleset = load_ruleset_by_name_or_path(directories, invocation.options.name)
        invocation.set_translator_ruleset(ruleset)
        invocation.write_to_file_or_stdout(format_ruleset_toml(ruleset, invocation.translate))
        return 0
    lines: list[Translatable] = []
    for name in list_ruleset_names(directories):
        try:
            lines.append(join_with_spaces(f"{name:12}", load_ruleset_by_name_or_path(directories, name).config.game))
        except UserError as error:
            invocation.print_warning(error.message)
    lines.append(_("House rules go in {directory}", directory=str(directories.rulesets_directory)))
    invocation.write_to_file_or_stdout("".join(f"{invocation.translate(line)}\n" for line in lines))
    return 0
