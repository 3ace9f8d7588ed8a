"""Control of the server subprocess, which keeps web clients from delaying the GM's input, and its QR code."""

import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from queue import SimpleQueue

import msgspec
from msgspec import Struct
lazy import segno

from tracker.core.errors import UserError
from tracker.web.protocol import ForwardedRequest, encode_json_line

# Set for a server that must exit when its parent process does.
CHILD_PROCESS_ENV_VAR = "TRACKER_WEB_CHILD"

# Lets the GM's screen render its frame before a message is built.
_WRITE_DELAY_SECONDS = 0.015
_QR_BORDER_MODULES = 2
# Keyed by whether the upper module and the lower module are dark.
_QR_BLOCK_CHARACTERS = {(0, 0): " ", (1, 0): "▀", (0, 1): "▄", (1, 1): "█"}


class ServerProcess:
    """The GM's end of the pipes to the server. Background threads do all the I/O, so the UI never blocks."""

    def __init__(self, language: str, port: int | None, on_update: Callable[[], None]) -> None:
        """Start the server and wait until it is listening.

        `on_update` is called from another thread when `pending_requests` grows, and when the server exits.
        """
        command = [sys.executable, "-P", "-m", "tracker", "watch", "--web", "--lang", language]
        if port is not None:
            command += ["--port", str(port)]
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, CHILD_PROCESS_ENV_VAR: "1"},
        )
        assert self._process.stdout
        self.url = self._process.stdout.readline().decode(errors="replace").strip()
        self.pending_requests: deque[ForwardedRequest] = deque()
        # None stops the writer thread.
        self._message_builders: SimpleQueue[Callable[[], Struct] | None] = SimpleQueue()
        for target in (partial(self._read_requests, on_update), self._write_messages):
            threading.Thread(target=target, name="web", daemon=True).start()
        if not self.url.startswith("http://"):
            self.stop()
            raise UserError("{reason}", reason=self.url)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def enqueue_message(self, build_message: Callable[[], Struct]) -> None:
        """Send the result of `build_message` to the server. It is called in the writer thread, not the UI thread."""
        self._message_builders.put(build_message)

    def _read_requests(self, on_update: Callable[[], None]) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            for line in pipe:
                with suppress(msgspec.DecodeError):  # The pipe also carries stderr, such as Python warnings.
                    self.pending_requests.append(msgspec.json.decode(line, type=ForwardedRequest))
                    on_update()
        on_update()

    def _write_messages(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            while build_message := self._message_builders.get():
                time.sleep(_WRITE_DELAY_SECONDS if self._message_builders.empty() else 0)
                pipe.write(encode_json_line(build_message()))
                pipe.flush()

    def stop(self) -> None:
        self._message_builders.put(None)
        self._process.kill()
        self._process.wait()


def render_qr_code(url: str) -> list[str]:
    """Return the QR code of `url` as lines of text, with two module rows per line. A block is a dark module."""
    qr_code = segno.make(url, error="l", micro=False)
    rows = [list(row) for row in qr_code.matrix_iter(border=_QR_BORDER_MODULES)]
    row_pairs = zip_longest(rows[::2], rows[1::2], fillvalue=[0] * len(rows))
    return [
        "".join(_QR_BLOCK_CHARACTERS[modules] for modules in zip(upper_row, lower_row, strict=True))
        for upper_row, lower_row in row_pairs
    ]
