"""Subcommand dispatch and top-level error handling."""

import io
import sys
from collections.abc import Sequence

from tracker.cli import options
from tracker.cli.invocation import Invocation
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.presentation.translator import get_translator
from tracker.storage.directories import AppDirectories
from tracker.storage.settings import detect_system_language, load_settings

# Lazy, so that no subcommand pays for another's imports. Only the two full-screen commands import Textual.
lazy from tracker.cli import interactive, reports, script, web_server
lazy from tracker.storage.crash_log import write_crash_log

_EXIT_INTERRUPTED = 130  # 128 + SIGINT


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line `arguments`, by default `sys.argv[1:]`, and return the exit code."""
    if arguments is None:
        arguments = sys.argv[1:]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="replace")
    directories = AppDirectories.from_environment()
    settings = load_settings(directories)
    translate = get_translator(options.find_language_option(arguments) or settings.lang or detect_system_language())
    invocation = Invocation(options.parse_command_line(arguments, translate), directories, settings, translate)
    try:
        exit_code = _run_subcommand(invocation)
        invocation.flush_stdout()
    except UserError as error:
        invocation.print_warning(error.message)
        return 1
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    except Exception as error:
        log_path = write_crash_log(directories, error)
        invocation.print_warning(_("Something went wrong in the tracker. The details are in {file}", file=log_path))
        return 1
    return 1 if invocation.has_output_failed else exit_code


def _run_subcommand(invocation: Invocation) -> int:
    subcommand = invocation.options.subcommand
    if not subcommand:
        return interactive.run_gm_screen(invocation)
    if subcommand == "watch":
        if invocation.options.web:
            return web_server.serve_player_view(invocation)
        return interactive.run_player_screen(invocation)
    for load_error in invocation.settings.load_errors:
        invocation.print_warning(load_error)
    if subcommand == "run":
        return script.run_script(invocation)
    handlers = {
        "show": reports.run_show_subcommand,
        "recap": reports.run_recap_subcommand,
        "rules": reports.run_rules_subcommand,
    }
    return handlers[subcommand](invocation)
