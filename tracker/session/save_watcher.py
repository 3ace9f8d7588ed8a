"""Read-only polling of a save, for the players' views."""

import time
from contextlib import suppress
from math import inf
from pathlib import Path

from tracker.core.errors import UserError
from tracker.presentation.player_view.projection import PlayerView, build_player_view
from tracker.presentation.translator import get_translator
from tracker.session.encounter_loader import load_encounter_file
from tracker.storage.directories import AppDirectories
from tracker.storage.saves import recovery
from tracker.storage.saves.recent_files import find_last_played_save, read_last_played_path
from tracker.storage.settings import load_settings
from tracker.storage.themes import load_theme_with_fallback

POLL_INTERVAL_SECONDS = 0.1
# An unreadable file is retried at this interval, even if it appears unchanged.
_RETRY_INTERVAL_SECONDS = 0.5


class SaveWatcher:
    """A poller that builds the player view of `watched_path` or, if that is None, of the last played encounter.

    `default_ruleset_name` applies to a file that specifies no ruleset.
    """

    def __init__(
        self,
        directories: AppDirectories,
        path: Path | None,
        language: str,
        theme_name: str,
        default_ruleset_name: str | None = None,
    ) -> None:
        self.player_view: PlayerView | None = None
        self.theme, _warnings = load_theme_with_fallback(directories, theme_name, None)
        self.translate = get_translator(language)
        # Whether `player_view` lags behind the game, because the file cannot be read or the GM cannot write it.
        self.is_stale = False
        self._directories = directories
        self._explicit_path = path
        self._theme_name = theme_name
        self._default_ruleset_name = default_ruleset_name
        # The path, inode, modification time and size at the last read. None forces a reload.
        self._file_signature: tuple[Path, int, int, int] | None = None
        self._next_retry_time = inf
        self._last_loaded_path: Path | None = None
        self._is_readable = True
        self._settings = load_settings(directories)
        self._settings_modified_time = self._read_settings_modified_time()
        self.reload_if_changed()

    @property
    def watched_path(self) -> Path | None:
        """The watched file. A save that disappears is still watched, since any other would be another campaign."""
        return (
            self._explicit_path
            or read_last_played_path(self._directories)
            or self._last_loaded_path
            or find_last_played_save(self._directories)
        )

    def reload_if_changed(self) -> bool:
        """Reload the settings and the save if they changed, and return whether `player_view` or `is_stale` changed."""
        self._reload_settings_if_changed()
        was_stale = self.is_stale
        was_reloaded = self._reload_save_if_changed()
        is_last_played = not self._explicit_path or self._explicit_path.resolve() == read_last_played_path(
            self._directories
        )
        self.is_stale = not self._is_readable or (is_last_played and recovery.has_unsaved_flag_file(self._directories))
        return was_reloaded or self.is_stale != was_stale

    def set_language_and_theme(self, language: str, theme_name: str) -> None:
        """Use `language` and `theme_name` from the next poll on."""
        if language != self.translate.language or theme_name != self._theme_name:
            self.translate = get_translator(language)
            self._theme_name = theme_name
            self._file_signature = None

    def _read_settings_modified_time(self) -> int:
        with suppress(OSError):
            return self._directories.settings_path.stat().st_mtime_ns
        return 0

    def _reload_settings_if_changed(self) -> None:
        """Apply the settings that the GM changes during play. A requested language or theme applies until then."""
        modified_time = self._read_settings_modified_time()
        if modified_time == self._settings_modified_time:
            return
        settings = load_settings(self._directories)
        language = settings.lang if settings.lang not in ("", self._settings.lang) else self.translate.language
        theme_name = settings.theme if settings.theme != self._settings.theme else self._theme_name
        self.set_language_and_theme(language, theme_name)
        self._settings = settings
        self._settings_modified_time = modified_time
        self._file_signature = None

    def _reload_save_if_changed(self) -> bool:
        """Rebuild `player_view` if the file changed, and return whether it did. A read error keeps the last view."""
        try:
            if not (path := self.watched_path):
                return False
            file_status = path.stat()
            signature = path, file_status.st_ino, file_status.st_mtime_ns, file_status.st_size
            if signature == self._file_signature and time.monotonic() < self._next_retry_time:
                return False
            self._file_signature = signature
            self._next_retry_time = time.monotonic() + _RETRY_INTERVAL_SECONDS
            state = load_encounter_file(self._directories, path, self._default_ruleset_name).state
            translate = get_translator(self.translate.language, state.ruleset)
            view = build_player_view(state, translate, show_foe_health=self._settings.foe_health)
        except OSError, UserError:
            self._is_readable = False
            self._next_retry_time = min(self._next_retry_time, time.monotonic() + _RETRY_INTERVAL_SECONDS)
            return False
        self._last_loaded_path = path
        self._is_readable = True
        self.theme, _warnings = load_theme_with_fallback(self._directories, self._theme_name, state.ruleset)
        self.player_view = view
        self.translate = translate
        self._next_retry_time = inf
        return True
