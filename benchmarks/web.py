"""The time from a key on the game master's screen to the last of 50 pages, over loopback."""

import os
import subprocess
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from statistics import median
from urllib.parse import urlsplit

from benchmarks import fixtures, screen
from benchmarks.results import Result
from tests.terminal import TRACKER_COMMAND

_PAGE_COUNT = 50
_CHANGE_COUNT = 11
_LIMIT_MS = 500


def measure_page_updates(directory):
    for combatant_count in (12, 2000):
        save = fixtures.write_save(
            directory / str(combatant_count),
            fixtures.create_state("5e", *fixtures.build_5e_fight_script(combatant_count)),
        )
        with ExitStack() as stack:
            tracker = stack.enter_context(screen.launch_tracker(save))
            url = _start_server(stack, save)
            streams = [open_event_stream(stack, url) for _ in range(_PAGE_COUNT)]
            times = [_measure_update_time(tracker, streams, change_index) for change_index in range(_CHANGE_COUNT)]
        yield Result(
            f"A change on {_PAGE_COUNT} pages, {combatant_count:,} combatants, median", median(times), _LIMIT_MS, 1
        )
        yield Result(f"The slowest of {_CHANGE_COUNT}, {combatant_count:,} combatants", max(times), _LIMIT_MS, 1)


def _start_server(stack, save):
    command = [*TRACKER_COMMAND, "watch", save, "--web", "--host", "127.0.0.1", "--port", "0"]
    env = os.environ | {"TRACKER_HOME": str(save.parent.parent)}
    server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env))
    stack.callback(server.kill)
    return urlsplit(server.stdout.readline().strip())


def open_event_stream(stack, url, headers=()):
    connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", url.port, timeout=10)))
    connection.request("GET", f"{url.path}events", headers=dict(headers))
    stream = connection.getresponse()
    _read_next_state(stream)
    return stream


def _read_next_state(stream):
    for line in stream:
        if line.startswith(b"data: {"):
            return line
    raise EOFError("the server closed the stream")


def _measure_update_time(tracker, streams, change_index):
    # The pauses differ, so that keys fall all over the server's polling period.
    time.sleep(0.2 + change_index / 100)
    tracker.read_output(first_byte_timeout=0, idle_timeout=0)
    send_time = time.perf_counter()
    tracker.send_keys("n")
    for stream in streams:
        _read_next_state(stream)
    return (time.perf_counter() - send_time) * 1000
