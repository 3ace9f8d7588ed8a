"""A program running on a real pseudo-terminal, for the tests, the benchmarks and the screenshot."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import time

import pyte

TRACKER_COMMAND = [sys.executable, "-m", "tracker"]
# Requests about the keyboard and the terminal's modes, which pyte would print.
_TERMINAL_QUERY_PATTERN = re.compile(rb"\x1b\[[<>?][0-9;]*(?:u|\$p)")


class Terminal:
    def __init__(self, command, size=(120, 40), env=None, before_exec=lambda: None):
        def set_controlling_terminal():
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            before_exec()

        self.screen = pyte.Screen(*size)
        self.output = b""
        self._stream = pyte.ByteStream(self.screen)
        self._fd, child_fd = os.openpty()
        self._set_size(*size)
        self.start_time = time.perf_counter()
        self.process = subprocess.Popen(
            [str(argument) for argument in command],
            stdin=child_fd,
            stdout=child_fd,
            stderr=child_fd,
            env=os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | (env or {}),
            start_new_session=True,
            preexec_fn=set_controlling_terminal,
        )
        os.close(child_fd)

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.process.kill()
        self.process.wait()
        self.close_pty()

    def close_pty(self):
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def get_local_modes(self):
        return termios.tcgetattr(self._fd)[3]

    def _set_size(self, columns, rows):
        fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self._set_size(columns, rows)
        self.process.send_signal(signal.SIGWINCH)

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def send_keys(self, keys):
        os.write(self._fd, keys.encode())

    def read_output(self, first_byte_timeout=0.05, idle_timeout=0.05):
        """Read until the program is idle for `idle_timeout`, and return the time of its last output, or None."""
        data, last_output_time = b"", None
        while select.select([self._fd], [], [], idle_timeout if last_output_time else first_byte_timeout)[0]:
            try:
                chunk = os.read(self._fd, 1 << 16)
            except OSError:
                chunk = b""
            if not chunk:
                break
            data, last_output_time = data + chunk, time.perf_counter()
        self.output += data
        self._stream.feed(_TERMINAL_QUERY_PATTERN.sub(b"", data))
        return last_output_time

    def wait_for_text(self, pattern, timeout=30, idle_timeout=0.05):
        """Wait until the screen matches `pattern`, and return the time of the last output."""
        deadline, last_output_time = time.perf_counter() + timeout, None
        while not re.search(pattern, self.text):
            assert time.perf_counter() < deadline, f"{pattern!r} never showed on:\n{self.text}"
            last_output_time = self.read_output(idle_timeout=idle_timeout)
        return last_output_time

    def wait_for_exit(self, timeout=30):
        deadline = time.perf_counter() + timeout
        while self.process.poll() is None:
            assert time.perf_counter() < deadline, f"still running:\n{self.text}"
            self.read_output()
        self.read_output()
        return self.process.returncode
