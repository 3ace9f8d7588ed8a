"""The recovery directory, which receives an encounter that cannot be saved and is checked at the next launch."""

import errno
import os
import stat
import sys
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from tracker.storage.directories import AppDirectories, list_toml_files

_UNSAVED_FLAG_FILE_NAME = "unsaved"


def _get_recovery_directory(directories: AppDirectories) -> Path:
    """Return a path derived from the data directory's, since that directory may be too broken to record one in."""
    checksum = zlib.crc32(bytes(directories.data_directory))
    return Path(tempfile.gettempdir(), f"combat-tracker-rescue-{checksum:08x}")


def _is_directory_owned_by_user(path: Path) -> bool:
    """Return whether `path` is a directory of the current user. Any user can create a temporary directory."""
    file_status = path.lstat()
    return stat.S_ISDIR(file_status.st_mode) and (sys.platform == "win32" or file_status.st_uid == os.getuid())


def create_recovery_directory(directories: AppDirectories) -> Path:
    """Create the recovery directory if needed and return it. Raise `PermissionError` if another user owns it."""
    directory = _get_recovery_directory(directories)
    directory.mkdir(mode=0o700, exist_ok=True)
    if not _is_directory_owned_by_user(directory):
        raise PermissionError(errno.EACCES, str(directory))
    return directory


def list_recovery_saves(directories: AppDirectories) -> list[Path]:
    with suppress(OSError):
        directory = _get_recovery_directory(directories)
        if _is_directory_owned_by_user(directory):
            return list_toml_files(directory)
    return []


def update_unsaved_flag_file(directories: AppDirectories, *, is_unsaved: bool) -> None:
    """Create or delete the flag file that tells the players' views, in other processes, that their save is stale."""
    with suppress(OSError):
        if is_unsaved:
            (create_recovery_directory(directories) / _UNSAVED_FLAG_FILE_NAME).touch()
        else:
            (_get_recovery_directory(directories) / _UNSAVED_FLAG_FILE_NAME).unlink()


def has_unsaved_flag_file(directories: AppDirectories) -> bool:
    flag_path = _get_recovery_directory(directories) / _UNSAVED_FLAG_FILE_NAME
    return os.path.exists(flag_path)  # noqa: PTH110 - Path.exists may raise
