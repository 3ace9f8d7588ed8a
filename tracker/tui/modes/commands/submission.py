"""The entry points that submit a command from the screen, first opening its page or confirmation if it has one."""

from functools import partial

from msgspec.structs import replace

from tracker.commands.handlers.time import AdvanceClockCommand
from tracker.commands.parsing.targets import find_command_targets
from tracker.core.i18n.messages import Translatable, _, join_with_spaces
from tracker.engine.command import Command, EncounterCommand
from tracker.presentation.name_lists import summarize_combatant_names
from tracker.session.commands.files import ImportCommand, LibraryCommand
from tracker.session.commands.reports import ForecastCommand, PostCommand
from tracker.tui.gm_screen import GmScreen
from tracker.tui.modes.base import ConfirmationMode, KeyBindings
from tracker.tui.modes.commands.execution import execute_ui_command
lazy from tracker.tui.modes.commands.forecast import ForecastMode
lazy from tracker.tui.modes.commands.import_review import open_file_import_review
lazy from tracker.tui.modes.commands.wait_warning import execute_with_risk_check


def submit_command_with_auto_label(screen: GmScreen, command: Command, argument_text: str = "") -> None:
    """Submit `command` for a key action, recording it in the history as its verb, its targets and `argument_text`."""
    words: list[Translatable] = [command.get_verb()]
    if targets := find_command_targets(command):
        context = screen.required_controller.state.create_context()
        words.append(summarize_combatant_names(targets.resolve_combatants(context)))
    submit_command(screen, command, screen.translate(join_with_spaces(*words, argument_text)))


def submit_command(screen: GmScreen, command: Command, command_line: str) -> None:
    """Execute `command`, or open the mode that must precede it. `command_line` is its label in the history."""
    if isinstance(command, AdvanceClockCommand):
        command = replace(command, careful=True)
    elif isinstance(command, PostCommand):
        command = replace(command, should_write_file=True)

    if isinstance(command, ImportCommand | LibraryCommand) and command.request:
        open_file_import_review(screen, command.request, command_line, to_library=isinstance(command, LibraryCommand))
    elif isinstance(command, ForecastCommand):
        ForecastMode(
            screen, partial(command.load_simulation_plan, screen.required_controller.session), command.runs
        ).open()
    elif isinstance(command, EncounterCommand):
        _submit_encounter_command(screen, command, command_line)
    else:
        execute_ui_command(screen, command, command_line)


def _submit_encounter_command(screen: GmScreen, command: EncounterCommand, command_line: str) -> None:
    """Execute `command`, first asking for confirmation if it requests one or if it advances the clock at a risk."""
    state = screen.required_controller.state
    if confirmation := command.build_confirmation_request(state.create_context()):
        bindings: KeyBindings = {"enter": (_("go on"), partial(execute_ui_command, screen, command, command_line))}
        if confirmation.alternative:
            label, alternative_command = confirmation.alternative
            bindings["-"] = (label, partial(execute_ui_command, screen, alternative_command, command_line))
        ConfirmationMode(screen, [confirmation.question], bindings).open()
    elif duration_seconds := command.compute_max_elapsed_seconds(state.create_context()):
        execute_with_risk_check(screen, command, command_line, duration_seconds)
    else:
        execute_ui_command(screen, command, command_line)
