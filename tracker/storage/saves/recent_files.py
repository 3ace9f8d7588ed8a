"""The list of saves by modification time, and the record of the last played save."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tracker.storage.directories import AppDirectories
from tracker.storage.files import write_atomically


class RecentFile(NamedTuple):
    """A directory entry. It has no contents, since a listing may have thousands of files."""

    modified_time: float
    path: str


def list_toml_files_newest_first(directory: Path) -> list[RecentFile]:
    """Return the non-hidden TOML files in `directory`, most recently modified first."""
    recent_files = []
    with suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            if entry.name.lower().endswith(".toml") and not entry.name.startswith("."):
                with suppress(OSError):
                    recent_files.append(RecentFile(entry.stat().st_mtime, entry.path))
    return sorted(recent_files, reverse=True)


def write_last_played_path(directories: AppDirectories, path: Path) -> None:
    """Record the resolved `path` as the last played save.

    A path inside the data directory is stored relative to it, so that a copy of that directory uses its own saves.
    """
    saves_directory = directories.saves_directory.resolve()
    data_directory = directories.data_directory.resolve()
    if path.is_relative_to(saves_directory):  # it may be a link to a synchronized directory
        reference = (directories.saves_directory.name / path.relative_to(saves_directory)).as_posix()
    elif path.is_relative_to(data_directory):
        reference = path.relative_to(data_directory).as_posix()
    else:
        reference = path.as_uri()
    record_path = directories.last_played_record_path
    data = os.fsencode(reference)
    if not record_path.exists() or record_path.read_bytes() != data:
        write_atomically(record_path, data)


def read_last_played_path(directories: AppDirectories) -> Path | None:
    """Return the path of the save last played in the TUI, even if it no longer exists, or None if none is recorded."""
    with suppress(OSError, ValueError):
        reference = os.fsdecode(directories.last_played_record_path.read_bytes())
        if reference.startswith("file:"):
            return Path.from_uri(reference)
        return (directories.data_directory / _migrate_absolute_path(directories, Path(reference))).resolve()
    return None


def _migrate_absolute_path(directories: AppDirectories, path: Path) -> Path:
    """Return `path` relative to the data directory that contains it. Versions 1 to 3 recorded an absolute path."""
    if not path.anchor:
        return path
    for directory in path.parents:
        relative_path = path.relative_to(directory)
        is_data_directory = (directory / directories.last_played_record_path.name).exists()
        was_copied = is_data_directory and (directories.data_directory / relative_path).exists()
        was_moved = not path.exists() and relative_path.parent == Path(directories.saves_directory.name)
        if was_copied or was_moved:
            return relative_path
    return path


def find_last_played_save(directories: AppDirectories) -> Path | None:
    """Return the last played save if it still exists, or else the most recently modified save, or None."""
    path = read_last_played_path(directories)
    if path and os.path.isfile(path):  # noqa: PTH113 - Path.is_file may raise
        return path
    recent_files = list_toml_files_newest_first(directories.saves_directory)
    return Path(recent_files[0].path) if recent_files else None


def is_scene_file(directories: AppDirectories, path: Path) -> bool:
    return os.path.realpath(path.parent) == os.path.realpath(directories.scenes_directory)
