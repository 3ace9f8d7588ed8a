"""Textual's POSIX driver, with its input parser replaced by `InputDecoder`."""

import codecs
import os
import select
from contextlib import suppress
from typing import Any

from textual.app import App
from textual.drivers.linux_driver import LinuxDriver

from tracker.tui.input.decoder import ESCAPE_TIMEOUT_SECONDS, InputDecoder
from tracker.tui.input.messages import InputReceived, TerminalResumed

_READ_BUFFER_BYTES = 65_536


class PosixDriver(LinuxDriver):
    """Reads the terminal in a thread and posts `InputReceived` messages."""

    # The read and write ends of a pipe that wakes the input thread on shutdown, so that it does not need to poll.
    _stop_pipe: tuple[int, int] | None = None
    _has_started_before = False

    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        # This is faster than `send_message`, which starts a task for each message.
        self._post_to_app = app.post_message

    def start_application_mode(self) -> None:
        if self._stop_pipe:
            # The process is resuming after SIGSTOP, which cannot be handled, so the driver was never stopped.
            self.stop_application_mode()
            self.close()
        self._stop_pipe = os.pipe()
        super().start_application_mode()  # type: ignore[no-untyped-call]
        if self._has_started_before:
            self.send_message(TerminalResumed())
        self._has_started_before = True

    def disable_input(self) -> None:
        stop_pipe = self._stop_pipe
        if stop_pipe:
            os.write(stop_pipe[1], b".")
        super().disable_input()
        self._stop_pipe = None
        for descriptor in stop_pipe or ():
            os.close(descriptor)

    def run_input_thread(self) -> None:
        assert self._stop_pipe
        stop_fd = self._stop_pipe[0]
        input_decoder = InputDecoder()
        utf8_decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        with suppress(OSError):
            while True:
                timeout_seconds = ESCAPE_TIMEOUT_SECONDS if input_decoder.has_ambiguous_prefix else None
                readable_fds, _, _ = select.select([self.fileno, stop_fd], [], [], timeout_seconds)
                if stop_fd in readable_fds:
                    return
                if readable_fds:
                    data = os.read(self.fileno, _READ_BUFFER_BYTES)
                    if not data:
                        return
                    events = input_decoder.decode_chunk(utf8_decoder.decode(data))
                else:
                    events = input_decoder.flush_ambiguous_prefix()
                if events:
                    self._post_to_app(InputReceived(events))
