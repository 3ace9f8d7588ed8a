"""A save on disk, with its history file, backup and lock."""

import os
import re
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

lazy import filelock  # slow to import, and not needed for the first frame

from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, _
from tracker.engine.context import RulesContext
from tracker.game.history import MANUAL_EDIT_EVENT
from tracker.game.invariants import reconcile_manual_edits
from tracker.game.state import GameState
from tracker.storage.directories import mkdir_and_iter_unused_paths
from tracker.storage.files import describe_os_error, retry_on_sharing_violation, wrap_file_errors, write_atomically
from tracker.storage.saves import history_file, save_format
from tracker.storage.saves.history_file import HistoryFile

HISTORY_SUFFIX = history_file.HISTORY_FILE_SUFFIX
BACKUP_SUFFIX = ".bak"
ARCHIVE_SUFFIX = ".old"
_BACKUP_SUFFIX_PATTERN = re.compile(r"\.(bak|old[0-9]*)")


def get_sidecar_path(path: Path, suffix: str) -> Path:
    """Return `path` with `suffix` appended to its full name."""
    return path.with_name(path.name + suffix)


class FileInUseError(UserError):
    """Raised when a save is locked by another tracker, or was modified externally."""


class CorruptSaveError(UserError):
    """Raised when a save is invalid. `backup_path` is its last valid backup, or None."""

    def __init__(self, path: Path, cause: UserError) -> None:
        backup_path = get_sidecar_path(path, BACKUP_SUFFIX)
        self.backup_path = backup_path if backup_path.is_file() else None
        error = UserError("{file} is damaged, and was left as it is: {problem}", file=str(path), problem=cause.message)
        if self.backup_path:
            super().__init__("{damage} Its last good copy is {copy}.", damage=error.message, copy=str(self.backup_path))
        else:
            super().__init__("{reason}", reason=error.message)


class SaveFile:
    """The reader and writer of one save. It never overwrites data that it has not itself read or written."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        # A backup shares the history file of its save, and is never written to during play.
        self.is_backup = bool(_BACKUP_SUFFIX_PATTERN.fullmatch(self.path.suffix))
        # A message for the user about a problem that did not prevent saving.
        self.warning: Message | None = None
        primary_path = self.path.with_suffix("") if self.is_backup else self.path
        self._history_file = HistoryFile(get_sidecar_path(primary_path, HISTORY_SUFFIX))
        self._serializer = save_format.SaveSerializer()
        # The contents last read from or written to `path`.
        self._expected_data: bytes | None = None
        # False while `path` is unused or contains another encounter.
        self._contains_current_encounter = False
        self._lock: ExitStack | None = None

    @classmethod
    def lock_unused_path(cls, directory: Path, title: str) -> SaveFile:
        """Return a locked save at an unused path in `directory`, even if other encounters have the same `title`."""
        for path in mkdir_and_iter_unused_paths(directory, title, ".toml"):
            with suppress(FileInUseError):
                save_file = cls(path)
                save_file.acquire_lock()
                return save_file
        raise AssertionError(f"iter_unused_paths({directory!r}, {title!r}) ended: expected an infinite iterator")

    @classmethod
    def open_for_overwrite(cls, path: Path) -> SaveFile:
        """Return a save that may replace the file at `path`, which the first write archives.

        Raise `UserError` if that file is not a valid save.
        """
        save_file = cls(path)
        with wrap_file_errors(path):
            data = path.read_bytes() if path.exists() else b""
            # An empty file can be overwritten, unless a backup shows that it is a truncated save.
            if data or (path.exists() and get_sidecar_path(path, BACKUP_SUFFIX).exists()):
                try:
                    save_format.parse_save_data(data)
                except UserError:
                    raise UserError(
                        "this file is not a valid save, so it is not overwritten: choose another path."
                    ) from None
                save_file.acquire_lock()
            save_file._expected_data = data
        return save_file

    def read_state(self) -> GameState:
        """Return the saved state with its history. Raise `CorruptSaveError` if the save is invalid."""
        with wrap_file_errors(self.path):
            data = retry_on_sharing_violation(self.path.read_bytes)
        try:
            state = self._load_history_and_reconcile_edits(save_format.parse_save_data(data), data)
        except save_format.NewerFormatError as error:
            raise error.with_location(str(self.path)) from None
        except UserError as error:
            raise CorruptSaveError(self.path, error) from None
        self._expected_data = data
        self._contains_current_encounter = True
        return state

    def _load_history_and_reconcile_edits(self, save: save_format.ParsedSave, data: bytes) -> GameState:
        """Load the history of `save`, which was parsed from `data`, and reconcile any manual edits."""
        undo_stack, redo_stack = self._history_file.load_history(
            save.history.undo_pointer, save.history.redo_pointer, save.encounter
        )
        state = GameState(save.ruleset, save.encounter, undo_stack, redo_stack)
        was_edited = save.was_edited_manually
        if was_edited is None:
            was_edited = self._is_different_from_backup(save, data)
        if was_edited is False:
            return state

        def accept_edits(context: RulesContext) -> None:
            context.emit_event(MANUAL_EDIT_EVENT)
            reconcile_manual_edits(context)

        reconciled_state = state.with_irreversible_change(accept_edits)
        if was_edited is None and reconciled_state.encounter == state.encounter:
            return state
        self._history_file.recovery_notices.append(
            _("This save was edited by hand. The edits are kept, and undo stops at them.")
        )
        return reconciled_state

    def _is_different_from_backup(self, save: save_format.ParsedSave, data: bytes) -> bool | None:
        """Return whether `save` differs from its backup, or None if no backup has the same history pointers."""
        with suppress(OSError, UserError):
            backup_data = get_sidecar_path(self.path, BACKUP_SUFFIX).read_bytes()
            if backup_data == data:
                return False
            backup = save_format.parse_save_data(backup_data)
            if backup.history == save.history:
                return backup.encounter != save.encounter
        return None

    @property
    def recovery_notices(self) -> list[Message]:
        """Messages for the user about what `read_state` had to recover."""
        return self._history_file.recovery_notices

    @property
    def is_locked(self) -> bool:
        return self._lock is not None

    def acquire_lock(self) -> None:
        """Lock the save against other trackers until `close`. Raise `FileInUseError` if one already holds the lock."""
        if self._lock:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lock_path = self.path.with_name(f".{self.path.name}.lock")
        lock = ExitStack()
        try:
            lock.enter_context(filelock.FileLock(lock_path, timeout=0, thread_local=False))
        except filelock.Timeout:
            raise FileInUseError("{file} is open in another tracker.", file=self.path.name) from None
        self._lock = lock
        self._history_file.open_readers()

    def close(self) -> None:
        self._history_file.close_readers()
        if self._lock:
            self._lock.close()
            self._lock = None

    def warm_serializer_cache(self, state: GameState) -> None:
        """Serialize the combatants of `state` in advance, so that the first write is fast."""
        self._serializer.serialize_and_cache_combatants(state.encounter)

    def is_intact_on_disk(self) -> bool:
        """Return whether the save and its history on disk are still what this object last read or wrote."""
        return (
            self.path.exists()
            and retry_on_sharing_violation(self.path.read_bytes) == self._expected_data
            and self._history_file.is_intact_on_disk()
        )

    def write_state(self, state: GameState) -> None:
        """Write `state`, its history and a backup. Raise `FileInUseError` if the save is locked or was modified."""
        self.acquire_lock()
        file_exists = self.path.exists()
        if file_exists and retry_on_sharing_violation(self.path.read_bytes) != self._expected_data:
            raise FileInUseError("{file} was changed from outside.", file=self.path.name)
        if self._contains_current_encounter and not file_exists:
            self.warning = _(
                "{file} had been moved or deleted, so it was written again in its place.", file=str(self.path)
            )
        self.path.parent.mkdir(parents=True, exist_ok=True)
        data = self._serializer.append_history_and_serialize(state, self._history_file)
        if not self._contains_current_encounter:
            self._archive_previous_save()
        write_atomically(self.path, data)
        self._expected_data = data
        self._contains_current_encounter = True
        try:
            write_atomically(get_sidecar_path(self.path, BACKUP_SUFFIX), data)
        except OSError as error:
            self.warning = _(
                "It is saved, but its backup copy could not be written, since {cause}.", cause=describe_os_error(error)
            )

    def _archive_previous_save(self) -> None:
        """Copy the other encounter at `path`, or its orphaned backup, to a new file that is never overwritten."""
        backup_path = get_sidecar_path(self.path, BACKUP_SUFFIX)
        data = self._expected_data
        if not data and backup_path.is_file():
            data = backup_path.read_bytes()
        if data:
            archive_paths = (get_sidecar_path(self.path, f"{ARCHIVE_SUFFIX}{number or ''}") for number in count())
            write_atomically(next(path for path in archive_paths if not path.exists()), data)
