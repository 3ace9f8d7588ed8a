"""Loading of an encounter from a save, a hand-written encounter or a roster file."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from tracker.commands.handlers.add import add_roster
from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message
from tracker.core.i18n.normalization import normalize_whitespace
from tracker.core.model.encounter import Encounter
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset
from tracker.game.scenes import run_setup_commands
from tracker.game.state import GameState
from tracker.rulesets.loader import DEFAULT_RULESET_NAME
from tracker.storage.directories import AppDirectories
from tracker.storage.files import read_file_bytes, retry_on_sharing_violation, wrap_file_errors
from tracker.storage.saves import save_format
from tracker.storage.saves.recent_files import find_last_played_save, is_scene_file
from tracker.storage.saves.save_file import BACKUP_SUFFIX, SaveFile, get_sidecar_path

# Loading a save, the usual case, needs none of these.
lazy from tracker.importers import file_detection, roster_builder
lazy from tracker.importers.dispatch import parse_roster
lazy from tracker.storage.house_rules import load_ruleset_by_name_or_path

_SEED_BYTES = 8


class LoadedEncounter(Struct, frozen=True):
    """The result of loading a file. `save_file` is None if the encounter has no save of its own yet."""

    state: GameState
    save_file: SaveFile | None = None
    # Messages for the user about what loading had to recover.
    recovery_notices: Sequence[Message] = ()
    # The hand-written encounter or roster that was loaded. It is never written to.
    source_path: Path | None = None


def create_empty_game_state(ruleset: Ruleset, title: str = "", seed: int | None = None) -> GameState:
    """Return a state with an empty encounter, seeded randomly if `seed` is None."""
    if seed is None:
        seed = int.from_bytes(os.urandom(_SEED_BYTES))
    return GameState(ruleset, Encounter(title=title)).with_seed(seed)


def is_save_file(path: Path) -> bool:
    """Return whether `path` is a save, even a corrupt one."""
    with wrap_file_errors(path):
        header = _read_header(path)
        if save_format.is_save_header(header):
            return True
        # A save with an unrecognizable header is identified by its backup.
        return (
            path.is_file()
            and b"[[" not in header
            and save_format.is_save_header(_read_header(get_sidecar_path(path, BACKUP_SUFFIX)))
        )


def _read_header(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with retry_on_sharing_violation(lambda: path.open("rb")) as file:
        return file.read(save_format.SAVE_HEADER_BYTES)


def load_encounter_file(
    directories: AppDirectories, path: Path, ruleset_name: str | None = None, seed: int | None = None
) -> LoadedEncounter:
    """Load the encounter at `path`. `ruleset_name` and `seed` apply only if the file does not specify its own."""
    if is_save_file(path):
        save_file = SaveFile(path)
        state = save_file.read_state()
        return LoadedEncounter(state, None if save_file.is_backup else save_file, save_file.recovery_notices)
    with wrap_file_errors(path):
        data = read_file_bytes(path)
        toml_encounter = file_detection.parse_if_toml_encounter(path, data)
        if toml_encounter and toml_encounter.ruleset_name:
            ruleset = load_ruleset_by_name_or_path(directories, toml_encounter.ruleset_name, path.parent)
        else:
            ruleset = _resolve_fallback_ruleset(directories, path, ruleset_name)
        if toml_encounter:
            roster = toml_encounter.build_roster(ruleset)
        else:
            roster = parse_roster(ruleset, data, path.suffix.lower(), roster_builder.ImportOptions())
        roster_builder.validate_roster(roster, skip_invalid_rows=False)

        def populate_encounter(context: RulesContext) -> None:
            add_roster(context, roster)
            run_setup_commands(context, roster.setup_commands)

        state = create_empty_game_state(ruleset, roster.title or derive_title_from_path(path), seed)
        return LoadedEncounter(state.with_irreversible_change(populate_encounter), source_path=path)


def _resolve_fallback_ruleset(directories: AppDirectories, path: Path, ruleset_name: str | None) -> Ruleset:
    """Return the ruleset `ruleset_name`, or else that of the last played save if `path` is a scene, or the default."""
    if not ruleset_name and is_scene_file(directories, path):
        with suppress(UserError):
            if save_path := find_last_played_save(directories):
                return SaveFile(save_path).read_state().ruleset
    return load_ruleset_by_name_or_path(directories, ruleset_name or DEFAULT_RULESET_NAME)


def derive_title_from_path(path: Path) -> str:
    return normalize_whitespace(path.stem)[: limits.MAX_NAME_LENGTH]
