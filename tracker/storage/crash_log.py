"""The log file that records an unexpected error, instead of a traceback on the user's terminal."""

import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

from tracker.storage.directories import AppDirectories, mkdir_and_iter_unused_paths


def write_crash_log(directories: AppDirectories, error: BaseException) -> str:
    """Write the traceback of `error` to a new file. Return its path, or `repr(error)` if no directory is writable."""
    for directory in (directories.logs_directory, Path(tempfile.gettempdir())):
        with suppress(OSError):
            path = next(mkdir_and_iter_unused_paths(directory, time.strftime("tracker error %Y-%m-%d %H%M%S"), ".log"))
            path.write_text("".join(traceback.format_exception(error)), encoding="utf-8", errors="replace")
            return str(path)
    return repr(error)
