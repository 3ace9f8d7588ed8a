"""The operations that the encounter browser performs on an encounter file."""

from pathlib import Path

from msgspec.structs import replace

from tracker.commands.handlers.notes import CampaignCommand, TitleCommand
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _, join_with_spaces
from tracker.core.model.names import parse_name
from tracker.core.progress import ProgressCallback
from tracker.game.game import Game
from tracker.game.state import GameState
from tracker.session import encounter_files
from tracker.session.commands.files import SceneCommand, load_scene_command_from_file
from tracker.session.encounter_files import read_encounter_summary
from tracker.session.encounter_loader import LoadedEncounter, is_save_file
from tracker.simulation.monte_carlo import SimulationPlan
from tracker.storage.saves.recent_files import find_last_played_save
from tracker.tui.gm_screen import GmScreen
from tracker.tui.modes.background_task import TaskProgressMode
from tracker.tui.modes.commands.dice_prompt import DicePromptMode
from tracker.tui.modes.commands.forecast import ForecastMode
from tracker.tui.modes.commands.submission import submit_command_with_auto_label
from tracker.tui.modes.encounters.loading import is_encounter_open, load_encounter_with_cli_options


def _find_inactive_campaign_path(screen: GmScreen) -> Path | None:
    """Return the last played save if `screen` has no encounter open or is preparing a scene, or else None."""
    if screen.controller and not screen.controller.autosave.is_preparing_scene:
        return None
    return find_last_played_save(screen.directories)


def move_party_to_scene(screen: GmScreen, path: Path) -> None:
    """Continue the campaign in the scene at `path`. The file is only read, so the scene can be reused."""
    if campaign_path := _find_inactive_campaign_path(screen):
        screen.activate_encounter(load_encounter_with_cli_options(screen, campaign_path))
    if not screen.controller or screen.controller.autosave.is_preparing_scene:
        # There is no campaign, so the scene becomes a new encounter.
        screen.save_and_close_encounter()
        scene_state = load_encounter_with_cli_options(screen, path).state
        screen.activate_encounter(LoadedEncounter(replace(scene_state, undo_stack=None, redo_stack=None)))
    elif is_encounter_open(screen, path):
        raise UserError("{name} is already open: choose another scene for the party.", name=path.name)
    else:
        submit_command_with_auto_label(screen, SceneCommand(name=str(path)), read_encounter_summary(path).title)
        # Return to the board, but keep the modes that the command needs in order to finish.
        screen.mode_stack[1:] = [
            mode for mode in screen.mode_stack[1:] if isinstance(mode, TaskProgressMode | DicePromptMode)
        ]


def open_file_forecast(screen: GmScreen, path: Path) -> None:
    """Open the forecast of the encounter at `path`, against the campaign's current party if there is one."""

    def build_plan(on_progress: ProgressCallback) -> SimulationPlan:
        campaign_state: GameState | None
        if campaign_path := _find_inactive_campaign_path(screen):
            campaign_state = load_encounter_with_cli_options(screen, campaign_path).state
            is_same_file = campaign_path.resolve() == path.resolve()
        else:
            campaign_state = screen.controller.state if screen.controller else None
            is_same_file = is_encounter_open(screen, path)
        if not campaign_state or not campaign_state.encounter.party or is_same_file:
            file_state = load_encounter_with_cli_options(screen, path).state
            return SimulationPlan(file_state.ruleset, file_state.encounter)
        scene_command = load_scene_command_from_file(screen.directories, campaign_state.ruleset, path, on_progress)
        return SimulationPlan(campaign_state.ruleset, campaign_state.encounter, (scene_command, None))

    ForecastMode(screen, build_plan).open()


def set_encounter_file_title(screen: GmScreen, path: Path, title: str) -> None:
    """Set the campaign name of the encounter at `path` to `title`, or its title if it has no campaign name."""
    name = parse_name(title)

    def build_command(state: GameState) -> CampaignCommand | TitleCommand:
        return CampaignCommand(title=name) if state.encounter.campaign else TitleCommand(title=name)

    if is_encounter_open(screen, path):
        submit_command_with_auto_label(screen, build_command(screen.required_controller.state), title)
        return
    loaded_encounter = load_encounter_with_cli_options(screen, path)
    if loaded_encounter.source_path:
        screen.show_notification(_("The file written by hand stays as it is. “{title}” is a copy of it.", title=name))
    command = build_command(loaded_encounter.state)
    game = Game(loaded_encounter.state)
    game.execute_command(command, screen.translate(join_with_spaces(command.get_verb(), title)))
    encounter_files.write_state_and_close_save(path.parent, game.state, loaded_encounter.save_file)


def copy_encounter_file(screen: GmScreen, path: Path, title: str, on_progress: ProgressCallback) -> None:
    """Copy the encounter at `path` within its directory, under a title derived from `title`."""
    load_encounter_with_cli_options(screen, path)  # reject a corrupt file before anything is written
    copy_title = screen.format_copy_title(title)
    # A hand-written file needs no copy, because renaming it writes a new save.
    if is_save_file(path):
        path = encounter_files.copy_save(path, path.parent, copy_title, on_progress)
    set_encounter_file_title(screen, path, copy_title)
