"""Timing the real program, and the bare application, on a pseudo-terminal."""

import os
import re
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.terminal import Terminal

# The installed command, which like the bare application is a script.
INSTALLED_TRACKER_COMMAND = [Path(sys.executable).with_name("tracker")]
ESCAPE, ENTER, BACKSPACE, DELETE, DOWN, HOME = "\x1b", "\r", "\x7f", "\x1b[3~", "\x1b[B", "\x1b[H"
BOARD_PATTERN = r"n (next|start the fight) .*\? help"
# For each measure: its keys, and what the screen must then show, so that a rejected command is never timed by mistake.
FIGHT_KEYS = {
    "attack bar": ("b", r"= .*\n.*attack .*›"),
    "attack": (ENTER, BOARD_PATTERN),
    "next turn": ("n", BOARD_PATTERN),
    "select": ("j", BOARD_PATTERN),
    "damage bar": ("d1", r"damage .*› 1"),
    "damage": (ENTER, BOARD_PATTERN),
}
_BARE_APP_COMMAND = [sys.executable, Path(__file__).with_name("bare_app.py")]
UP = "\x1b[A"
# Long enough for the save and the forecasts to be under way when the next key comes.
_PAUSE_SECONDS = 0.17
# A silence this long ends a frame.
_FRAME_IDLE_SECONDS = 0.02


class TimeSamples(defaultdict):
    def __init__(self):
        super().__init__(list)

    def compute_median(self, measure):
        return median(self[measure])


class TimedTerminal(Terminal):
    def press_keys(self, keys, expected_pattern=""):
        """Send `keys`, and return the milliseconds until the first frame ends and until `expected_pattern` is drawn."""
        time.sleep(_PAUSE_SECONDS)
        self.read_output(first_byte_timeout=0, idle_timeout=0)
        send_time = time.perf_counter()
        self.send_keys(keys)
        first_frame_time = self.read_output(first_byte_timeout=10, idle_timeout=_FRAME_IDLE_SECONDS)
        assert first_frame_time, f"{keys!r} drew nothing on:\n{self.text}"
        final_frame_time = (
            self.wait_for_text(expected_pattern, timeout=60, idle_timeout=_FRAME_IDLE_SECONDS) or first_frame_time
        )
        return (first_frame_time - send_time) * 1000, (final_frame_time - send_time) * 1000

    def measure_response_time(self, keys, expected_pattern=""):
        return self.press_keys(keys, expected_pattern)[1]

    def read_peak_memory_mib(self):
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024

    def read_cpu_time_ms(self):
        schedstat_paths = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in schedstat_paths) / 1e6


@contextmanager
def _launch_program(command, ready_pattern, env=None):
    with TimedTerminal(command, env=env) as program:
        program.launch_time_ms = (
            program.wait_for_text(ready_pattern, idle_timeout=_FRAME_IDLE_SECONDS) - program.start_time
        ) * 1000
        yield program


def launch_bare_app():
    return _launch_program(_BARE_APP_COMMAND, "Presses: 0")


def launch_tracker(save_path):
    """Return a context manager that runs the tracker on `save_path`, made by `fixtures.write_save`."""
    os.sync()  # or the first autosave would wait for the fixtures to reach the disk
    return _launch_program(
        [*INSTALLED_TRACKER_COMMAND, save_path, "--lang", "en"],
        BOARD_PATTERN,
        {"TRACKER_HOME": str(save_path.parent.parent)},
    )


def measure_launch_times(run_count, *launchers):
    """Return the median launch time of each of `launchers`, which alternate for `run_count` runs."""
    times = TimeSamples()
    for _ in range(run_count):
        for index, launch in enumerate(launchers):
            with launch() as program:
                times[index].append(program.launch_time_ms)
    return [times.compute_median(index) for index in range(len(launchers))]


def measure_key_times(run_count, *programs_with_keys):
    """Return the samples of each (program, keys by measure) pair. The programs alternate for `run_count` runs."""
    times = [TimeSamples() for _ in programs_with_keys]
    for _ in range(run_count):
        for (program, keys), samples in zip(programs_with_keys, times, strict=True):
            for measure, (key_sequence, expected_pattern) in keys.items():
                samples[measure].append(program.measure_response_time(key_sequence, expected_pattern))
    return times


def measure_bare_key_time(run_count=9):
    with launch_bare_app() as program:
        return median(program.measure_response_time("n") for _ in range(run_count))
