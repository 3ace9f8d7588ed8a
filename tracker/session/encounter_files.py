"""Operations on the user's encounter files: summarizing, searching by title, copying and moving."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cache, partial
from pathlib import Path

import msgspec
from msgspec import Struct

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, _
from tracker.core.i18n.normalization import normalize_for_search, truncate_text
from tracker.core.model.names import strip_number_suffix
from tracker.core.progress import ProgressCallback
from tracker.core.text.suggestions import build_unknown_name_error, truncate_list
from tracker.engine.game_terms import SIDE_ALIASES
from tracker.game.state import GameState
from tracker.rulesets.loader import BUILT_IN_RULESET_NAMES, PLUGIN_CATALOG
from tracker.storage.directories import (
    AppDirectories,
    get_bundled_directory,
    list_toml_files,
    mkdir_and_iter_unused_paths,
)
from tracker.storage.file_decoding import decode_utf8_with_fallback
from tracker.storage.files import (
    parse_user_path,
    read_file_bytes,
    retry_on_sharing_violation,
    wrap_file_errors,
    write_atomically,
)
from tracker.storage.saves import save_format
from tracker.storage.saves.recent_files import list_toml_files_newest_first
from tracker.storage.saves.save_file import BACKUP_SUFFIX, HISTORY_SUFFIX, SaveFile, get_sidecar_path
lazy from tracker.importers.dispatch import IMPORTABLE_SUFFIXES
lazy from tracker.importers.toml_encounter import parse_toml_encounter

_STRING_REGEX = rb'("(?:[^"\\\n]|\\.)*")'
_TITLE_PATTERN = re.compile(rb"^title = %s" % _STRING_REGEX, re.MULTILINE)
_RULESET_PATTERN = re.compile(rb"^rules = %s" % _STRING_REGEX, re.MULTILINE)
_CAMPAIGN_PATTERN = re.compile(rb"^campaign = %s" % _STRING_REGEX, re.MULTILINE)
_ROUND_PATTERN = re.compile(rb"^\[fight\]\s+round = ([0-9]{1,9})", re.MULTILINE)
_COMBATANT_PATTERN = re.compile(rb'\[\[combatant\]\]\s+id = [0-9]+\s+name = %s\s+(?:side = "(\w+)")?' % _STRING_REGEX)
# Matches the title in a file that is not valid TOML, so that a search by title still finds that file.
_LENIENT_TITLE_PATTERN = re.compile(
    r"""^[ \t]*(?:title|titre)\s*=?\s*["“«]?([^"”»\n]*)""", re.MULTILINE | re.IGNORECASE
)
_CHUNK_BYTES = 256 * 1024

# A combatant's name, side and number of copies.
type _CombatantRow = tuple[str, str, int]


class EncounterSummary(Struct, frozen=True):
    """The data that a list displays for an encounter file. `read_error` is set if the file cannot be read."""

    title: str
    ruleset_name: str = ""
    round_number: int = 0
    party_names: tuple[str, ...] = ()
    # The (name, count) of each group of combatants outside the party.
    non_party_counts: tuple[tuple[str, int], ...] = ()
    read_error: Message | None = None
    campaign: str = ""

    @property
    def full_title(self) -> str:
        """The campaign and the title, omitting one that is empty or repeated."""
        return " · ".join(dict.fromkeys(filter(None, [self.campaign, self.title])))

    @property
    def combatant_names_text(self) -> str:
        non_party_names = [f"{name} ×{count}" if count > 1 else name for name, count in self.non_party_counts]
        return ", ".join([*self.party_names, *non_party_names])


@cache
def list_example_files(language: str) -> list[Path]:
    """Return the bundled examples for `language`, in the order of the built-in rulesets."""
    directory = get_bundled_directory("saves")
    if language != "en":
        directory /= language
    return sorted(
        list_toml_files(directory),
        key=lambda path: BUILT_IN_RULESET_NAMES.index(read_encounter_summary(path).ruleset_name),
    )


def read_encounter_summary(path: Path) -> EncounterSummary:
    """Summarize the file at `path`. A save is normally scanned, not parsed, so its errors appear only when loaded."""
    try:
        with wrap_file_errors(path):
            data = read_file_bytes(path, limits.MAX_LIBRARY_BYTES)
            if not save_format.is_save_header(data[: save_format.SAVE_HEADER_BYTES]):
                return _summarize_toml_encounter(path, decode_utf8_with_fallback(data))
        with suppress(ValueError, TypeError, msgspec.DecodeError):
            return _summarize_save_with_regex(data)
        save = save_format.parse_save_data(data)
    except UserError as error:
        return EncounterSummary(path.name, read_error=error.message)
    rows = [(combatant.name, combatant.side, 1) for combatant in save.encounter.combatants]
    return _build_summary(save.encounter.title, save.ruleset.name, rows, campaign=save.encounter.campaign)


def _summarize_save_with_regex(data: bytes) -> EncounterSummary:
    """Summarize the save `data` with regular expressions. Raise `ValueError` if it is not in the canonical layout."""
    title_match = _TITLE_PATTERN.search(data)
    ruleset_match = _RULESET_PATTERN.search(data)
    round_match = _ROUND_PATTERN.search(data)
    if not (title_match and ruleset_match and b"\n[history]" in data):
        raise ValueError("data is not a canonical save: expected a title key, a rules key and a [history] table")
    rows = [(msgspec.json.decode(name), side.decode(), 1) for name, side in _COMBATANT_PATTERN.findall(data)]
    return _build_summary(
        _decode_string_match(title_match),
        _decode_string_match(ruleset_match),
        rows,
        round_number=int(round_match[1]) if round_match else 0,
        campaign=_decode_string_match(_CAMPAIGN_PATTERN.search(data)),
    )


def _decode_string_match(match: re.Match[bytes] | None) -> str:
    return msgspec.json.decode(match[1], type=str) if match else ""


def _summarize_toml_encounter(path: Path, text: str) -> EncounterSummary:
    toml_encounter = parse_toml_encounter(text)
    rows = []
    for table in toml_encounter.combatant_tables:
        values = {PLUGIN_CATALOG.alias_tables["stat"].find_id(key): str(value) for key, value in table.items()}
        side = SIDE_ALIASES.find_id(values.get("side", "")) or ""
        count_text = values.get("count", "")
        count = int(count_text) if re.fullmatch(r"\d{1,9}", count_text) else 1
        rows.append((values.get("name", "?"), side, count))
    return _build_summary(toml_encounter.title or path.stem, toml_encounter.ruleset_name, rows)


def _build_summary(
    title: str, ruleset_name: str, rows: Sequence[_CombatantRow], *, round_number: int = 0, campaign: str = ""
) -> EncounterSummary:
    party_names = []
    non_party_counts: Counter[str] = Counter()
    for name, side, count in rows:
        if side == "party":
            party_names.append(name)
        else:
            non_party_counts[strip_number_suffix(name)] += count
    return EncounterSummary(
        title, ruleset_name, round_number, tuple(party_names), tuple(non_party_counts.items()), campaign=campaign
    )


def resolve_encounter_path(
    directories: AppDirectories, query: str, language: str, on_progress: ProgressCallback
) -> Path:
    """Resolve `query` as a path, or else as the title of a scene, a save or an example, in that order.

    Raise `UserError` if the title is unknown or ambiguous.
    """
    query_path = parse_user_path(query)
    is_file = os.path.isfile(query_path)  # noqa: PTH113 - Path.is_file raises on an overlong name
    if is_file or query_path.suffix.lower() in IMPORTABLE_SUFFIXES:
        return query_path
    scene_paths = [Path(entry.path) for entry in list_toml_files_newest_first(directories.scenes_directory)]
    save_paths = [Path(entry.path) for entry in list_toml_files_newest_first(directories.saves_directory)]
    all_titles: list[str] = []
    for paths in (scene_paths, save_paths, list_example_files(language)):
        summaries = {}
        for index, path in enumerate(paths):
            on_progress(index, len(paths))
            summaries[path] = read_encounter_summary(path)
        matches = _list_best_matching_paths(summaries, query)
        if len(matches) > 1:
            names = truncate_list([f"{summaries[path].full_title} ({path})" for path in matches])
            raise UserError("“{word}” could be {names:or}: name the file.", word=truncate_text(query), names=names)
        if matches:
            return matches[0]
        all_titles += [summary.campaign or summary.title for summary in summaries.values()]
    raise build_unknown_name_error(
        _("No file or encounter is called “{word}”."), query, all_titles, _("The list of encounters shows them.")
    )


def _list_best_matching_paths(summaries: dict[Path, EncounterSummary], query: str) -> list[Path]:
    """Return the paths whose title or file stem equals `query`, or else those whose title starts with it."""
    query = normalize_for_search(query)
    exact_matches = []
    prefix_matches = []
    for path, summary in summaries.items():
        titles = _read_searchable_titles(path, summary)
        if query in titles or query == normalize_for_search(path.stem):
            exact_matches.append(path)
        elif any(title.startswith(query) for title in titles):
            prefix_matches.append(path)
    matches = exact_matches or prefix_matches
    # Prefer an invalid file, so that loading it reports the error: a valid one with that title may be an older copy.
    for path in matches:
        if summaries[path].read_error:
            return [path]
    return matches


def _read_searchable_titles(path: Path, summary: EncounterSummary) -> list[str]:
    titles = [summary.title, summary.campaign]
    if summary.read_error:
        with suppress(OSError, UserError):
            text = decode_utf8_with_fallback(read_file_bytes(path))
            titles += [title.strip("' ") for title in _LENIENT_TITLE_PATTERN.findall(text)]
    return [normalize_for_search(title) for title in titles]


def write_state_and_close_save(directory: Path, state: GameState, save_file: SaveFile | None = None) -> None:
    """Write `state`, which is not the open encounter, to `save_file` or else to a new file in `directory`."""
    with wrap_file_errors(directory):
        save_file = save_file or SaveFile.lock_unused_path(directory, state.encounter.title)
        with closing(save_file):
            save_file.write_state(state)


def copy_save(path: Path, directory: Path, title: str, on_progress: ProgressCallback) -> Path:
    """Copy the save at `path` and its history, without parsing them, into `directory`. Return the new path."""
    with wrap_file_errors(path):
        destination = next(mkdir_and_iter_unused_paths(directory, title, ".toml"))
        with suppress(FileNotFoundError):
            history_chunks = _iter_file_chunks(get_sidecar_path(path, HISTORY_SUFFIX), on_progress)
            write_atomically(get_sidecar_path(destination, HISTORY_SUFFIX), history_chunks)
        write_atomically(destination, path.read_bytes())
        return destination


def _iter_file_chunks(path: Path, on_progress: ProgressCallback) -> Iterator[bytes]:
    with retry_on_sharing_violation(lambda: path.open("rb")) as file:
        file_size = path.stat().st_size
        while chunk := file.read(_CHUNK_BYTES):
            on_progress(file.tell(), file_size)
            yield chunk


def move_save(path: Path, directory: Path) -> Path:
    """Move the save at `path` and its sidecar files into `directory`, such as the trash. Return the new path."""
    with wrap_file_errors(path):
        with closing(SaveFile(path)) as save_file:
            save_file.acquire_lock()  # raises if another tracker has the save open
        destination = next(mkdir_and_iter_unused_paths(directory, path.stem, ".toml"))
        for suffix in (HISTORY_SUFFIX, BACKUP_SUFFIX):
            with suppress(FileNotFoundError):
                retry_on_sharing_violation(
                    partial(shutil.move, get_sidecar_path(path, suffix), get_sidecar_path(destination, suffix))
                )
        retry_on_sharing_violation(lambda: shutil.move(path, destination))
        return destination
