"""The full-screen commands: `tracker` and `tracker watch`."""

import os
import sys

from tracker.cli.invocation import Invocation
from tracker.core.dice.answers import DiceMode
from tracker.core.errors import UserError
from tracker.storage.files import parse_user_path
from tracker.storage.saves.recent_files import find_last_played_save, is_scene_file
from tracker.storage.saves.save_file import CorruptSaveError
from tracker.tui.startup import create_gm_screen, open_encounter_or_browser
lazy from tracker.cli.web_server import create_save_watcher
lazy from tracker.storage.house_rules import load_ruleset_by_name_or_path
lazy from tracker.tui.player_screen import PlayerScreen


def run_gm_screen(invocation: Invocation) -> int:
    """Run the GM's screen on the given file, or on the last played save, and return the exit code."""
    options = invocation.options
    directories = invocation.directories
    if options.rules:
        load_ruleset_by_name_or_path(
            directories, options.rules
        )  # only validates --rules: a save contains its own ruleset
    if options.dice:
        invocation.settings.dice = DiceMode(options.dice)
    screen = create_gm_screen(
        directories, invocation.settings, invocation.translate.language, options.rules, options.seed
    )
    path = parse_user_path(options.file) if options.file else find_last_played_save(directories)
    try:
        if options.file and path:
            screen.activate_encounter(
                invocation.open_encounter(options.file), is_preparing_scene=is_scene_file(directories, path)
            )
    except CorruptSaveError as error:
        if not (error.backup_path and sys.stdin.isatty()):
            raise
    open_encounter_or_browser(screen, None if screen.controller else path)

    def handle_hangup() -> None:
        screen.shut_down()
        os._exit(0)  # the terminal is closed, so there is nothing to restore

    try:
        _prepare_terminal_for_textual()
        from tracker.tui.app.base import run_app
        from tracker.tui.app.gm_app import GmApp

        run_app(lambda: GmApp(screen, handle_hangup))
    finally:
        for warning in screen.shut_down():
            invocation.print_warning(warning)
    return 0


def run_player_screen(invocation: Invocation) -> int:
    """Run the players' view in the terminal and return the exit code."""
    screen = PlayerScreen(create_save_watcher(invocation))
    _prepare_terminal_for_textual()
    from tracker.tui.app.base import run_app
    from tracker.tui.app.player_app import PlayerApp

    run_app(lambda: PlayerApp(screen, lambda: os._exit(0)))
    return 0


def _prepare_terminal_for_textual() -> None:
    """Require a terminal on standard input, and set the environment variables that Textual reads on import.

    Call this before importing Textual.
    """
    if not sys.stdin.isatty():
        raise UserError("Standard input is not a terminal. For a script, use “tracker run”.")
    os.environ.setdefault("TEXTUAL_FPS", "1000")  # draw each frame as soon as it is ready
    os.environ.setdefault("TEXTUAL_DISABLE_KITTY_KEY", "1")  # use the same key encoding in every terminal
    for variable_name in ("COLUMNS", "LINES"):  # stale values would override the terminal's actual size
        os.environ.pop(variable_name, None)
