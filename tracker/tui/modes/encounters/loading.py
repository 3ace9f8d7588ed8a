"""Reading an encounter file and opening it on the GM's screen."""

from pathlib import Path

from tracker.core.i18n.messages import _
from tracker.session.encounter_loader import LoadedEncounter, load_encounter_file
from tracker.storage.saves.recent_files import is_scene_file
from tracker.storage.saves.save_file import CorruptSaveError
from tracker.tui.gm_screen import GmScreen
from tracker.tui.modes.base import ConfirmationMode


def is_encounter_open(screen: GmScreen, path: Path) -> bool:
    return bool(screen.controller and screen.controller.autosave.is_saving_to(path))


def load_and_activate_encounter(screen: GmScreen, path: Path) -> None:
    """Open `path` for play, or for preparation if it is a scene. If it is corrupt, offer to open its backup."""
    if is_encounter_open(screen, path):
        del screen.mode_stack[1:]
        return
    try:
        screen.activate_encounter(
            load_encounter_with_cli_options(screen, path), is_preparing_scene=is_scene_file(screen.directories, path)
        )
    except CorruptSaveError as error:
        backup_path = error.backup_path
        if not backup_path:
            raise
        binding = (_("open the last good copy"), lambda: load_and_activate_encounter(screen, backup_path))
        ConfirmationMode(screen, [error.message], {"enter": binding}).open()


def load_encounter_with_cli_options(screen: GmScreen, path: Path) -> LoadedEncounter:
    """Load `path` with the ruleset and the seed that the command line requested."""
    return load_encounter_file(screen.directories, path, screen.requested_ruleset_name, screen.requested_seed)
