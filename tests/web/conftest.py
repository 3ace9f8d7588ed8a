"""Fixtures that run a real web server on the loopback interface, together with a GM screen."""

import subprocess
import sys
import time

import pytest

from tests.driver import write_file
from tests.tui.screen_driver import ScreenDriver

WAIT_TIMEOUT_SECONDS = 30
POLL_INTERVAL_SECONDS = 0.01

# Ends on the Ogre's turn, with Anne at 30 - 3 HP and the Ogre at 777 - 444 HP.
WATCH_SERVER_SCRIPT = """
title The ember vault;
add Anne side=party hp=30 init=1 defense=12 notes=traitor counters="potion 2"; add Bruno side=party hp=20 init=9;
add Ogre hp=777 init=55 defense=19 attacks="Club +13 1d8"; add Kobold x6 squad hp=5 init=5; add Spy hidden init=99;
start; next; dice 17 3; attack Anne; damage Ogre 444; effect Ogre prone; effect Anne doomed secret; note the butler
"""

# Ends on Anne's turn.
SEAT_SERVER_SCRIPT = """
title The ember vault;
add Anne side=party hp=30 init=20 defense=12 attacks="Sword +5 1d8+3"; add Bruno side=party hp=30 init=9 defense=12;
add Lyra side=party hp=30 init=5 defense=13 knows=shield counters="slot1 2/2";
add Ogre hp=777 init=15 defense=19 attacks="Club +3 7; Breath 10 fire save=dex:17"; add Spy hidden init=1; start
"""


class WatchServerDriver:
    """A GM screen, and a read-only `tracker watch --web` subprocess that serves its autosave."""

    def __init__(self):
        self.gm_screen = ScreenDriver(WATCH_SERVER_SCRIPT, "5e")
        self.gm_screen.model.controller.autosave.flush()
        self.start_server(port=0)

    def press_gm_keys(self, keys):
        """Press `keys` on the GM screen and flush the autosave."""
        self.gm_screen.press_keys(keys)
        self.gm_screen.model.controller.autosave.flush()

    def start_server(self, port):
        command = [sys.executable, "-m", "tracker", "watch", "--web", "--host", "127.0.0.1", "--port", str(port)]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8")
        self.url = self._process.stdout.readline().strip()

    def stop_server(self):
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()


class SeatServerDriver:
    """A GM screen that has started its own server, with seats enabled."""

    def __init__(self, directories):
        write_file(directories.settings_path, 'web_host = "127.0.0.1"\nweb_port = 0')
        self.gm_screen = ScreenDriver(SEAT_SERVER_SCRIPT, "5e")
        self.press_gm_keys("W<enter>a<escape>")

    @property
    def url(self):
        return self.gm_screen.model.seat_manager.server.url

    def press_gm_keys(self, keys):
        self.gm_screen.press_keys(keys)
        self._process_background_work()

    def wait_until(self, condition):
        """Process the GM screen's background work until `condition` returns a truthy value, and return that value."""
        deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
        while not (result := condition()):
            assert time.monotonic() < deadline, f"`condition` was not met within {WAIT_TIMEOUT_SECONDS} seconds"
            self._process_background_work()
            time.sleep(POLL_INTERVAL_SECONDS)
        self._process_background_work()
        return result

    def restart_gm_screen(self):
        save_path = self.gm_screen.model.controller.autosave.save_file.path
        self.gm_screen.close()
        self.gm_screen = ScreenDriver(file=save_path)
        self.gm_screen.model.mode_stack[0].start_deferred_work()
        self._process_background_work()

    def _process_background_work(self):
        """Poll as the application does on each frame, since no render loop runs here, and flush the autosave."""
        self.gm_screen.model.apply_background_results()
        self.gm_screen.model.controller.autosave.flush()


@pytest.fixture
def watch_server():
    server = WatchServerDriver()
    yield server
    server.stop_server()
    server.gm_screen.close()


@pytest.fixture
def seat_server(directories):
    server = SeatServerDriver(directories)
    yield server
    server.gm_screen.close()
