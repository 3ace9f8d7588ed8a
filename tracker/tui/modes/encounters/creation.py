"""The prompts that create an encounter: its title, its ruleset and, unless it is a scene, the party to copy."""

from functools import partial
from pathlib import Path

from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.core.model.events import Severity
from tracker.core.model.names import parse_name
from tracker.engine.ruleset import Ruleset
from tracker.game.scenes import copy_party_and_clock
from tracker.game.state import GameState
from tracker.rulesets.loader import DEFAULT_RULESET_NAME, RULESET_ALIASES
from tracker.session.encounter_files import read_encounter_summary
from tracker.session.encounter_loader import LoadedEncounter, create_empty_game_state, load_encounter_file
from tracker.storage.house_rules import list_ruleset_names, load_ruleset_by_name_or_path
from tracker.storage.saves.recent_files import list_toml_files_newest_first
from tracker.tui.gm_screen import GmScreen
from tracker.tui.modes.base import TextPromptMode
from tracker.tui.modes.pages import MenuItem, MenuMode

_MAX_PARTY_SOURCES = 20


def prompt_new_encounter(screen: GmScreen, *, is_preparing_scene: bool = False) -> None:
    """Open the first prompt for a new encounter, or for a new scene if `is_preparing_scene` is true."""

    def submit_title(text: str) -> None:
        _prompt_ruleset(screen, parse_name(text) if text else "", is_preparing_scene=is_preparing_scene)

    label = _("the scene’s title ›") if is_preparing_scene else _("title ›")
    TextPromptMode(screen, label, submit_title).open()


def _load_rulesets(screen: GmScreen) -> dict[str, Ruleset]:
    """Return the available rulesets by name, the default first, and show a warning for each that fails to load."""
    current_ruleset = screen.controller.state.ruleset if screen.controller else None
    default_name = screen.requested_ruleset_name or (current_ruleset.name if current_ruleset else DEFAULT_RULESET_NAME)
    rulesets: dict[str, Ruleset] = {}
    for name in (default_name, *list_ruleset_names(screen.directories)):
        try:
            ruleset = load_ruleset_by_name_or_path(screen.directories, name)
        except UserError as error:
            # The open encounter embeds its house rules, so they remain available if their file is gone.
            if current_ruleset and name == current_ruleset.name:
                rulesets[name] = current_ruleset
            else:
                screen.show_notification(error.message, Severity.WARNING)
        else:
            rulesets.setdefault(ruleset.name, ruleset)
    return rulesets


def _prompt_ruleset(screen: GmScreen, title: str, *, is_preparing_scene: bool) -> None:
    def select_ruleset(ruleset: Ruleset) -> None:
        state = create_empty_game_state(ruleset, title, screen.requested_seed)
        if is_preparing_scene:
            screen.activate_encounter(LoadedEncounter(state), is_preparing_scene=True)
        else:
            _prompt_party_source_and_start(screen, state)

    items = [
        MenuItem(
            RULESET_ALIASES.get_label(name),
            partial(select_ruleset, ruleset),
            detail=ruleset.config.summary or ruleset.config.game,
            search_aliases=name,
        )
        for name, ruleset in _load_rulesets(screen).items()
    ]
    MenuMode(screen, _("Which rules?"), items).open()


def _prompt_party_source_and_start(screen: GmScreen, state: GameState) -> None:
    """Ask which recent save to copy the party from, if any has one, then open `state`."""

    def start_without_party() -> None:
        screen.activate_encounter(LoadedEncounter(state))

    def start_with_party(source_path: Path) -> None:
        source_state = load_encounter_file(screen.directories, source_path).state
        screen.activate_encounter(LoadedEncounter(copy_party_and_clock(source_state, state)))

    summaries_by_path = {}
    for file in list_toml_files_newest_first(screen.directories.saves_directory)[:_MAX_PARTY_SOURCES]:
        path = Path(file.path)
        summary = read_encounter_summary(path)
        if summary.party_names:
            summaries_by_path[path] = summary
    if not summaries_by_path:
        start_without_party()
        return

    items = [
        MenuItem(summary.full_title or path.stem, partial(start_with_party, path), ", ".join(summary.party_names))
        for path, summary in summaries_by_path.items()
    ]
    items.append(MenuItem(_("Nobody: start empty"), start_without_party))
    # A party that uses another ruleset is rarely the intended one, so it is not preselected.
    latest_summary = next(iter(summaries_by_path.values()))
    selected_index = 0 if latest_summary.ruleset_name == state.ruleset.name else len(items) - 1
    MenuMode(screen, _("Bring the party along from…"), items, selected_index).open()
