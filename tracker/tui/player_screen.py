"""The model of the players' terminal screen."""

import threading
import time
from collections.abc import Callable

from tracker.session.save_watcher import POLL_INTERVAL_SECONDS, SaveWatcher
from tracker.tui.keymap import QUIT_KEYS


class PlayerScreen:
    """A read-only screen that polls a save file for changes. It handles only the keys that quit."""

    def __init__(self, save_watcher: SaveWatcher) -> None:
        self.save_watcher = save_watcher
        self.theme = save_watcher.theme
        self.should_exit = False

    def start_background_work(self, request_redraw: Callable[[], None]) -> None:
        """Start a thread that calls `request_redraw` whenever the save file changes."""

        def poll_save_file() -> None:
            while not self.should_exit:
                time.sleep(POLL_INTERVAL_SECONDS)
                if self.save_watcher.reload_if_changed():
                    self.theme = self.save_watcher.theme
                    request_redraw()

        threading.Thread(target=poll_save_file, name="watch", daemon=True).start()

    def handle_key(self, key: str) -> None:
        if key in ("q", *QUIT_KEYS):
            self.should_exit = True
