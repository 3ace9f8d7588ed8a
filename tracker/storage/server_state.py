"""The persistent state of the players' web server: whether it is serving, and which browser holds each seat."""

import msgspec
from msgspec import Struct, field

from tracker.storage.directories import AppDirectories
from tracker.storage.files import wrap_file_errors, write_atomically


class Seat(Struct, frozen=True):
    """A player's character. Matched by id in the same save, which survives a rename, and by name in any other."""

    character_name: str = field(name="name")
    combatant_id: int | None = field(default=None, name="combatant")
    save_path: str = field(default="", name="save")


class ServerState(Struct):
    """The server options and seats that persist between launches."""

    is_serving: bool = False
    accepts_answers: bool = field(default=False, name="takes_answers")
    # The last port used, so that the address is stable.
    port: int | None = None
    # Keyed by the digest of each browser's secret. The secret itself is never stored.
    seats: dict[str, Seat] = {}


def load_server_state(directories: AppDirectories) -> ServerState:
    """Return the stored state, or the default if the file is unreadable: players then claim their seats again."""
    try:
        return msgspec.json.decode(directories.server_state_path.read_bytes(), type=ServerState)
    except OSError, msgspec.DecodeError:
        return ServerState()


def save_server_state(directories: AppDirectories, server_state: ServerState) -> None:
    with wrap_file_errors(directories.server_state_path):
        write_atomically(directories.server_state_path, msgspec.json.encode(server_state))
