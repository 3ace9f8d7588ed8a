"""Saving of every change from a background thread, so that input never blocks on the disk."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, _
from tracker.game.state import GameState
from tracker.storage.directories import AppDirectories
from tracker.storage.files import describe_os_error, wrap_file_errors
from tracker.storage.saves import recovery
from tracker.storage.saves.recent_files import write_last_played_path
from tracker.storage.saves.save_file import FileInUseError, SaveFile

# Long enough for the screen to render first, and for a burst of keystrokes to cause a single write.
_DEBOUNCE_SECONDS = 0.025
_RETRY_INTERVAL_SECONDS = 1.0


class Autosave:
    """A background writer. Its thread calls `on_status_change` when `write_error` or `warning` changes."""

    def __init__(
        self,
        directories: AppDirectories,
        state: GameState,
        save_file: SaveFile | None,
        on_status_change: Callable[[], None],
        *,
        is_preparing_scene: bool = False,
    ) -> None:
        self.save_file = save_file
        # A scene is saved in the scenes directory, and is never recorded as the last played encounter.
        self.is_preparing_scene = is_preparing_scene
        self.write_error: Message | None = None
        # The reason for saving to a copy instead of the opened file. Cleared when the user dismisses the warning.
        self.conflict_reason: Message | None = None
        self._directories = directories
        self._on_status_change = on_status_change
        self._initial_state = state
        self._latest_state = state
        self._saved_state = state if save_file else None
        self._write_lock = threading.Lock()
        self._wake_event = threading.Event()
        self._is_closed = False
        # Whether the players' views can find the file.
        self._is_discoverable_by_player_views = True

    def start(self) -> None:
        self._wake_event.set()
        threading.Thread(target=self._run_write_loop, name="autosave", daemon=True).start()

    def mark_current_state_as_saved(self) -> None:
        """Mark the current state as saved, so that no file is written until it changes."""
        self._saved_state = self._latest_state

    @property
    def warning(self) -> Message | None:
        """The conflict to report to the user, or else the warning of the save file."""
        # Each attribute is read once, since the autosave thread may change it.
        reason = self.conflict_reason
        save_file = self.save_file
        if reason and save_file:
            return _("{reason} Changes are saved to a copy, {file}.", reason=reason, file=save_file.path.name)
        if reason:
            return _("{reason} Changes are saved to a copy.", reason=reason)
        return save_file.warning if save_file else None

    def dismiss_warning(self) -> None:
        self.conflict_reason = None
        if self.save_file:
            self.save_file.warning = None

    def is_saving_to(self, path: Path) -> bool:
        return self.save_file is not None and self.save_file.path == path.resolve()

    def schedule_save(self, state: GameState) -> None:
        """Make the background thread write `state`, and return immediately."""
        if state is not self._latest_state:
            self._latest_state = state
            self._wake_event.set()

    def flush(self) -> bool:
        """Write the latest state if it is unsaved or its files changed externally, and return whether it is on disk."""
        with self._write_lock:
            if not self._is_closed:
                self._write_and_update_status()
            return self._saved_state is self._latest_state

    def save_as(self, path: Path) -> None:
        """Write to `path` and continue saving there. Raise `UserError` if `path` is another existing file."""
        with self._write_lock, wrap_file_errors(path):
            save_file = SaveFile(path)
            if self.save_file and save_file.path == self.save_file.path:
                save_file = self.save_file
            elif path.exists():
                raise UserError("this file already exists: name another.")
            save_file.write_state(self._latest_state)
            self._switch_save_file(save_file)
            self._saved_state = self._latest_state
            self.write_error = None
            self._record_last_played(save_file)
        self._wake_event.set()

    def close(self) -> list[Message]:
        """Flush and stop the thread. Return the messages to display if the state was not saved normally."""
        messages = []
        if not self.flush():
            messages.append(self._write_recovery_save())
        elif warning := self.warning:
            messages.append(warning)
        with self._write_lock:
            self._is_closed = True
            if self.save_file:
                self.save_file.close()
        self._wake_event.set()
        return messages

    def _write_recovery_save(self) -> Message:
        """Write the latest state to the recovery directory, and return a message that reports the result."""
        try:
            directory = recovery.create_recovery_directory(self._directories)
            with closing(SaveFile.lock_unused_path(directory, self._latest_state.encounter.title)) as save_file:
                save_file.write_state(self._latest_state)
        except OSError as error:
            return _("The last changes could not be saved, since {cause}.", cause=describe_os_error(error))
        return _(
            "The encounter could not be saved in its place. It is in {file}, and the next launch offers it.",
            file=str(save_file.path),
        )

    def _run_write_loop(self) -> None:
        while not self._is_closed:
            self._wake_event.wait(_RETRY_INTERVAL_SECONDS if self.write_error else None)
            time.sleep(_DEBOUNCE_SECONDS)
            self._wake_event.clear()
            previous_status = self.write_error, self.warning
            self.flush()
            if (self.write_error, self.warning) != previous_status:
                self._on_status_change()

    def _write_and_update_status(self) -> None:
        """Write the latest state, to a copy if the file is in use, and store any failure in `write_error`."""
        try:
            try:
                self._write_if_changed_or_lock()
            except FileInUseError as conflict:
                self.conflict_reason = conflict.message
                self._switch_to_conflict_copy()
        except OSError as error:
            self.write_error = describe_os_error(error)
        except Exception as error:  # after any failure, the top line must stop displaying "saved"
            self.write_error = _("the system says “{reason}”", reason=repr(error))
        else:
            self.write_error = None
        if not self.is_preparing_scene:
            is_unsaved = bool(self.write_error) or not self._is_discoverable_by_player_views
            recovery.update_unsaved_flag_file(self._directories, is_unsaved=is_unsaved)

    def _write_if_changed_or_lock(self) -> None:
        state = self._latest_state
        if (
            state is self._saved_state
            and self.save_file
            and self.save_file.is_locked
            and not self.save_file.is_intact_on_disk()
        ):
            self._saved_state = None
        if state is not self._saved_state:
            if not self.save_file:
                self.save_file = SaveFile.lock_unused_path(self._default_directory, state.encounter.title)
            self.save_file.write_state(state)
            self._saved_state = state
            self._record_last_played(self.save_file)
        elif self.save_file and not self.save_file.is_locked:
            self.save_file.acquire_lock()
            self._record_last_played(self.save_file)
            self.save_file.warm_serializer_cache(state)

    @property
    def _default_directory(self) -> Path:
        return self._directories.scenes_directory if self.is_preparing_scene else self._directories.saves_directory

    def _switch_to_conflict_copy(self) -> None:
        """Continue in a new file. The previous file is closed afterwards, since the copy reads its history."""
        previous_file = self.save_file
        self.save_file = None
        try:
            self._write_if_changed_or_lock()
        finally:
            if previous_file:
                previous_file.close()

    def _record_last_played(self, save_file: SaveFile) -> None:
        """Record `save_file` as the encounter to resume and to watch. If that fails, the newest save is used."""
        # A copy with no new command is only a backup: the externally changed file may be newer.
        is_backup = self.conflict_reason is not None and self._latest_state is self._initial_state
        self._is_discoverable_by_player_views = False
        with suppress(OSError):
            if not self.is_preparing_scene and not is_backup:
                write_last_played_path(self._directories, save_file.path)
            self._is_discoverable_by_player_views = True

    def _switch_save_file(self, save_file: SaveFile) -> None:
        if self.save_file and self.save_file is not save_file:
            self.save_file.close()
        self.save_file = save_file
