"""Headless screen drivers, which send keys to the model and read lines from the real widgets."""

import asyncio
import re
import time
from contextlib import AsyncExitStack

from rich.cells import cell_len
from textual.geometry import Region

from tests.driver import PROJECT_ROOT, GameDriver
from tracker.core.dice.answers import DiceMode
from tracker.session.encounter_loader import LoadedEncounter, load_encounter_file
from tracker.session.save_watcher import SaveWatcher
from tracker.storage.directories import AppDirectories
from tracker.storage.settings import load_settings
from tracker.tui.app.gm_app import GmApp
from tracker.tui.app.player_app import PlayerApp
from tracker.tui.input.decoder import ClickEvent
from tracker.tui.player_screen import PlayerScreen
from tracker.tui.startup import create_gm_screen, open_encounter_or_browser
from tracker.tui.widgets.base import RegionWidget

_REFRESH_TIMEOUT_SECONDS = 30
_KEY_PATTERN = re.compile(r"<([a-z+0-9]+)>|(.)")


class HeadlessApp:
    """Runs `app_class` on `model` without a terminal. It starts on first use, since many tests never render."""

    def __init__(self, app_class, model, size):
        self.size = size
        self._create_app = lambda: app_class(model, lambda: None)
        self._runner = asyncio.Runner()
        self._exit_stack = AsyncExitStack()
        self._pilot = None

    def _run_with_app(self, callback):
        """Start the app if necessary, and return the result of awaiting `callback(app)`."""

        async def run_callback():
            if not self._pilot:
                self._pilot = await self._exit_stack.enter_async_context(self._create_app().run_test(size=self.size))
            result = await callback(self._pilot.app)
            if self._pilot.app.fatal_error:
                raise self._pilot.app.fatal_error
            return result

        return self._runner.run(run_callback())

    async def _draw_frame(self, app):
        """Draw a frame, and wait until the widget regions are stable: the layout lags by a few messages."""
        app.draw_frame()
        previous_regions, regions = None, []
        while regions != previous_regions and not app.fatal_error:
            refresh_event = asyncio.Event()
            await self._pilot.pause(0)
            app.screen.call_after_refresh(refresh_event.set)
            await asyncio.wait_for(refresh_event.wait(), _REFRESH_TIMEOUT_SECONDS)
            previous_regions = regions
            regions = [widget.region for widget in app.query(RegionWidget)]

    async def _render_lines(self, app):
        await self._draw_frame(app)
        _, row_count = self.size
        lines = [""] * row_count
        for widget in sorted(app.query(RegionWidget), key=lambda widget: widget.region.x):
            region = widget.region
            if not region.area:
                continue
            for y, strip in enumerate(widget.render_lines(Region(0, 0, *region.size)), region.y):
                if y < row_count:
                    padding = " " * (region.x - cell_len(lines[y]))
                    lines[y] += padding + strip.text
        return lines

    @property
    def lines(self):
        return self._run_with_app(self._render_lines)

    @property
    def text(self):
        return "\n".join(self.lines)

    def list_missing(self, *texts):
        """Return the `texts` that are not on the screen."""
        screen_text = self.text
        return [text for text in texts if text not in screen_text]

    def list_visible(self, *texts):
        """Return the `texts` that are on the screen."""
        screen_text = self.text
        return [text for text in texts if text in screen_text]

    def resize_terminal(self, *size):
        self.size = size
        self._run_with_app(lambda app: self._pilot.resize_terminal(*size))

    def send_input(self, event):
        async def handle_event(app):
            app.handle_input(event)

        self._run_with_app(handle_event)

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.close()

    def close(self):
        if self._pilot:
            self._runner.run(self._exit_stack.aclose())
            self._pilot = None
        self._runner.close()


def open_player_screen(size=(120, 40), language="en"):
    """Return the player screen that `tracker watch` would display for the current saves."""
    watcher = SaveWatcher(AppDirectories.from_environment(), None, language, "auto")
    return HeadlessApp(PlayerApp, PlayerScreen(watcher), size)


class ScreenDriver(HeadlessApp):
    """Drives the game master's screen, opened on the result of `script`, on `file`, or else on the start screen."""

    def __init__(self, script=None, ruleset_name="house", *, file=None, size=(120, 40), language="en"):
        directories = AppDirectories.from_environment()
        self.model = create_gm_screen(directories, load_settings(directories), language, seed=1)
        super().__init__(GmApp, self.model, size)
        if script is not None:
            state = GameDriver(ruleset_name, script, DiceMode.AUTO).game.state
            self.model.activate_encounter(LoadedEncounter(state))
        elif file and file.is_relative_to(PROJECT_ROOT):
            self.model.activate_encounter(load_encounter_file(directories, file, seed=1))
        else:
            open_encounter_or_browser(self.model, file)

    def press_keys(self, keys):
        """Press `keys` and return the key count. A name in angle brackets is one key, as in `d5<enter>`."""
        key_names = [name or character for name, character in _KEY_PATTERN.findall(keys)]
        for key in key_names:
            self.model.handle_key(key)
        return len(key_names)

    def paste_text(self, text):
        self.model.handle_paste(text)

    def click_text(self, text):
        """Click the first occurrence of `text` on the screen."""
        y, line = next((y, line) for y, line in enumerate(self.lines) if text in line)
        x = cell_len(line[: line.index(text)])
        self.send_input(ClickEvent(x, y))

    @property
    def text_with_odds(self):
        """The screen text after the idle worker has computed all scheduled odds."""
        worker = self.model.controller.idle_worker
        while True:
            version_before = worker.results_version
            text = self.text
            while not worker.is_queue_empty:
                time.sleep(0.01)
            if worker.results_version == version_before:
                return text

    @property
    def game(self):
        """A new `GameDriver` on the current state. Its commands do not affect the screen."""
        return GameDriver(state=self.model.controller.state)

    @property
    def selected_name(self):
        return self.model.controller.selected_combatant.name

    def close(self):
        super().close()
        self.model.shut_down()
