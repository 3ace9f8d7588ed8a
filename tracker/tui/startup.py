"""Creation of the GM's screen and selection of its initial content."""

from pathlib import Path

from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.core.model.events import Severity
from tracker.storage.directories import AppDirectories
from tracker.storage.saves.recovery import list_recovery_saves
from tracker.storage.settings import Settings
from tracker.tui.board_mode import BoardMode
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import Keymap
from tracker.tui.modes.encounters.loading import load_and_activate_encounter
lazy from tracker.tui.modes.encounters.browser import EncounterBrowserMode


def create_gm_screen(
    directories: AppDirectories,
    settings: Settings,
    language: str,
    ruleset_name: str | None = None,
    seed: int | None = None,
) -> GmScreen:
    """Return a screen with no open encounter. `ruleset_name` and `seed` apply to new encounters."""
    screen = GmScreen(directories, settings, language, Keymap(settings.keys))
    screen.requested_ruleset_name = ruleset_name
    screen.requested_seed = seed
    BoardMode(screen).open()
    return screen


def open_encounter_or_browser(screen: GmScreen, path: Path | None) -> None:
    """Open `path`, if given. Then show the encounter list if no encounter is open or if a recovery save exists."""
    if path:
        try:
            load_and_activate_encounter(screen, path)
        except UserError as error:
            screen.show_notification(error.message, Severity.DANGER)
    has_recovery_saves = bool(list_recovery_saves(screen.directories))
    if has_recovery_saves:
        screen.show_notification(
            _("Last time, an encounter could not be saved in its place. Enter brings it back."), Severity.WARNING
        )
    if not screen.controller or has_recovery_saves:
        screen.reload_theme()
        screen.mode_stack.insert(1, EncounterBrowserMode(screen))
