"""Size-limited file reads, atomic file writes, and conversion of `OSError` to `UserError`."""

import errno
import os
import re
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO
lazy from urllib.parse import unquote

from tracker.core import limits
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import Message, _
from tracker.storage.file_decoding import decode_utf8_with_fallback, parse_toml

_WINDOWS_RESERVED_NAME_PATTERN = re.compile(r"con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]", re.IGNORECASE)
_RETRY_DELAYS_SECONDS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
_BYTES_PER_MEGABYTE = 1_000_000
_MESSAGES_BY_ERRNO = {
    errno.ENOENT: _("there is no such file or directory"),
    errno.ENOSPC: _("the disk is full"),
    errno.EFBIG: _("the disk is full"),
    errno.EROFS: _("the disk is read-only"),
    errno.EACCES: _("permission is denied"),
    errno.EPERM: _("permission is denied"),
    errno.EISDIR: _("it is a directory"),
    errno.ENOTDIR: _("a component of the path is a file, not a directory"),
    errno.EEXIST: _("a component of the path is a file, not a directory"),
}


def describe_os_error(error: OSError) -> Message:
    if message := _MESSAGES_BY_ERRNO.get(error.errno or 0):
        return message
    return _("the system says “{reason}”", reason=error.strerror or str(error))


@contextmanager
def wrap_file_errors(path: Path) -> Iterator[None]:
    """Re-raise any `OSError` or `UserError` from the block as a `UserError` prefixed with `path`."""
    with prefix_errors(str(path)):
        try:
            yield
        except OSError as error:
            raise UserError("{cause}.", cause=describe_os_error(error)) from None


def reject_windows_device_names(path: Path) -> None:
    """Raise `UserError` if `path` contains a Windows device name. All platforms reject them, for portability."""
    for part in re.split(r"[/\\]", str(path)):
        if is_windows_device_name(part):
            raise UserError("“{name}” is a name that Windows keeps for a device: choose another.", name=part)


def is_windows_device_name(name: str) -> bool:
    """Return whether the file name `name` opens a device on Windows."""
    return _WINDOWS_RESERVED_NAME_PATTERN.fullmatch(name.partition(".")[0].rstrip(" :")) is not None


def parse_user_path(text: str) -> Path:
    """Parse `text` as a typed path, or as a dragged-in one that the terminal quoted, escaped or wrote as a URI."""
    text = text.replace("\0", "")
    if len(text) > 1 and text[0] == text[-1] == "'":
        text = text[1:-1].replace("'\\''", "'")
    if text.startswith("file://"):
        candidates = [re.sub(r"^/(?=[A-Za-z]:)", "", unquote(text.removeprefix("file://")))]
    elif "\\" in text:
        # A backslash may be a literal character, a shell escape or a Windows separator.
        candidates = [text, re.sub(r"\\(\W)", r"\1", text), text.replace("\\", "/")]
    else:
        candidates = [text]
    # The `Path` methods raise on an unknown ~name and on an overlong name.
    paths = [Path(os.path.expanduser(candidate)) for candidate in candidates]  # noqa: PTH111
    reject_windows_device_names(paths[0])
    for path in paths:
        if os.path.exists(path):  # noqa: PTH110
            return path
    has_escaped_space = "\\ " in text and len(paths) > 1
    return paths[1] if has_escaped_space else paths[0]


def read_file_bytes(path: Path, max_bytes: int = limits.MAX_FILE_BYTES) -> bytes:
    """Return the contents of `path`. Raise `UserError` if it is not a regular file or exceeds `max_bytes`."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise UserError("expected a regular file, not a directory, a pipe or a device.")
    with retry_on_sharing_violation(lambda: path.open("rb")) as file:
        return read_stream_bytes(file, max_bytes)


def read_stream_bytes(file: BinaryIO, max_bytes: int = limits.MAX_FILE_BYTES) -> bytes:
    """Read `file` to its end. Raise `UserError` if it exceeds `max_bytes`."""
    data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise create_file_size_error(max_bytes)
    return data


def create_file_size_error(max_bytes: int = limits.MAX_FILE_BYTES) -> UserError:
    return UserError("this file holds more than {maximum} MB: split it.", maximum=max_bytes // _BYTES_PER_MEGABYTE)


def retry_on_sharing_violation[T](operation: Callable[[], T]) -> T:
    """Call `operation`, retrying while Windows denies access because a reader or a scanner has the file open."""
    for delay_seconds in _RETRY_DELAYS_SECONDS:
        try:
            return operation()
        except PermissionError as error:
            if os.name != "nt" and not hasattr(error, "winerror"):
                raise
            time.sleep(delay_seconds)
    return operation()


def sync_to_disk(descriptor: int) -> None:
    """Flush the file `descriptor` to permanent storage."""
    # On macOS, fsync leaves data in the drive's cache, which a power failure erases.
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # some file systems do not support F_FULLFSYNC
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def read_text_if_exists(path: Path) -> str:
    """Return the text of `path`, or "" if it does not exist."""
    return decode_utf8_with_fallback(read_file_bytes(path)) if path.exists() else ""


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(decode_utf8_with_fallback(read_file_bytes(path)))


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Write `data` to `path`, so that a crash or a power failure leaves either the old or the new file intact."""
    path = path.resolve()  # replace the target of a symbolic link, not the link
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.tmp")
    try:
        with temporary_path.open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            sync_to_disk(file.fileno())
        with suppress(OSError):  # `path` may not exist yet
            shutil.copymode(path, temporary_path)
        retry_on_sharing_violation(lambda: temporary_path.replace(path))
    except BaseException:  # `data` may be a generator whose task is cancelled
        with suppress(OSError):
            temporary_path.unlink()
        raise
    with suppress(OSError):  # Windows cannot sync a directory
        directory_descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory_descriptor)
        finally:
            os.close(directory_descriptor)


def write_new_file(path: Path, text: str | Iterable[str]) -> None:
    """Write `text` to `path` atomically. Raise `UserError` if `path` exists or cannot be written."""
    with wrap_file_errors(path):
        if path.exists():
            raise UserError("this file already exists: name another.")
        write_atomically(path, text.encode() if isinstance(text, str) else map(str.encode, text))
