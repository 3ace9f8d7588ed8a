"""The `tracker run` subcommand, which executes a script of commands non-interactively."""

import gc
import sys
from pathlib import Path

from msgspec.structs import replace

from tracker.cli.invocation import Invocation
from tracker.commands.parsing.ambiguity import reject_ambiguous_durations
from tracker.core.dice.answers import DiceMode
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import join_with_spaces
from tracker.game.game import Game
from tracker.game.history import CORRECTED_EVENT
from tracker.presentation import journal
from tracker.presentation.encounter_diff import describe_encounter_changes
from tracker.rulesets.loader import DEFAULT_RULESET_NAME
from tracker.session.commands.registry import ALL_COMMANDS
from tracker.session.commands.reports import join_post_parts
from tracker.session.encounter_loader import LoadedEncounter, create_empty_game_state
from tracker.session.session import CommandReply, Session
from tracker.storage.file_decoding import decode_text
from tracker.storage.files import parse_user_path, read_stream_bytes, wrap_file_errors
from tracker.storage.house_rules import load_ruleset_by_name_or_path
from tracker.storage.saves.save_file import SaveFile


def run_script(invocation: Invocation) -> int:
    """Execute the script, write the result to the `--save` file if one is given, and return the exit code."""
    options = invocation.options
    lines = _read_script_lines(options.script)
    loaded = _load_initial_encounter(invocation)
    save_files = {loaded.save_file.path: loaded.save_file} if loaded.save_file else {}

    def get_or_open_save_file(path: Path) -> SaveFile:
        resolved_path = SaveFile(path).path
        if resolved_path not in save_files:
            save_files[resolved_path] = SaveFile.open_for_overwrite(path)
        return save_files[resolved_path]

    def save_state(path: Path) -> None:
        save_file = get_or_open_save_file(path)
        with wrap_file_errors(path):
            save_file.write_state(session.game.state)
        if save_file.warning:
            invocation.print_warning(save_file.warning)

    invocation.set_translator_ruleset(loaded.state.ruleset)
    game = Game(loaded.state, DiceMode(options.dice or "auto"))
    session = Session(ALL_COMMANDS, invocation.directories, game, invocation.translate.language, save_state)
    try:
        if options.save:
            get_or_open_save_file(parse_user_path(options.save))  # reject an invalid file before any command runs
        gc.freeze()
        gc.enable()
        exit_code = _execute_lines(invocation, session, lines)
        has_aborted_unchanged = exit_code != 0 and not options.keep_going and session.game.state is loaded.state
        if options.save and not has_aborted_unchanged:
            save_state(parse_user_path(options.save))
    finally:
        for save_file in save_files.values():
            save_file.close()
    return exit_code


def _read_script_lines(script_name: str) -> list[str]:
    """Return the lines of the file `script_name`, or of standard input if it is "-"."""
    if script_name == "-":
        with prefix_errors(script_name):
            return decode_text(read_stream_bytes(sys.stdin.buffer)).split("\n")
    path = parse_user_path(script_name)
    # Read as a stream, so that `path` can be a pipe.
    with wrap_file_errors(path), path.open("rb") as file:
        return decode_text(read_stream_bytes(file)).split("\n")


def _load_initial_encounter(invocation: Invocation) -> LoadedEncounter:
    """Return the encounter named by `--load`, or a new empty encounter without that option."""
    options = invocation.options
    if options.load:
        return invocation.open_encounter_and_print_notices(options.load)
    ruleset = load_ruleset_by_name_or_path(invocation.directories, options.rules or DEFAULT_RULESET_NAME)
    return LoadedEncounter(create_empty_game_state(ruleset, seed=options.seed))


def _execute_lines(invocation: Invocation, session: Session, lines: list[str]) -> int:
    """Execute `lines` in `session` and return the exit code. Stop at the first error, unless `--keep-going` is set."""
    exit_code = 0
    for line_number, line in enumerate(lines, 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            _execute_line(invocation, session, line)
        except UserError as error:
            invocation.print_warning(
                f"{invocation.options.script}:{line_number}: {invocation.translate(error.message)}"
            )
            exit_code = 1
            if not invocation.options.keep_going:
                break
    return exit_code


def _execute_line(invocation: Invocation, session: Session, line: str) -> None:
    command = session.parse_command(line)
    reject_ambiguous_durations(command)
    encounter_before = session.game.encounter
    reply = session.execute_command(command, line)
    # A correction omits the events of the commands that it replays, so print their net changes.
    if any(event.code == CORRECTED_EVENT.code for event in reply.events):
        reply = replace(
            reply, lines=describe_encounter_changes(session.game.ruleset, encounter_before, session.game.encounter)
        )
    invocation.set_translator_ruleset(session.game.ruleset)
    _print_reply(invocation, reply)


def _print_reply(invocation: Invocation, reply: CommandReply) -> None:
    for warning in reply.warnings:
        invocation.print_warning(warning)
    if invocation.options.json:
        if reply.json_data:
            invocation.print_json(reply.json_data)
        return
    for event in reply.events:
        invocation.print_message(
            join_with_spaces(journal.describe_timestamp(event), journal.describe_event_with_rolls(event))
        )
    for line in reply.lines:
        invocation.print_message(line)
    invocation.write_stdout(join_post_parts(reply.post_parts))
