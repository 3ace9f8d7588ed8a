"""Textual's Windows driver, with its input parser replaced by `InputDecoder`."""

import codecs
import ctypes
import sys
import threading
from ctypes import wintypes

from textual.events import Resize
from textual.geometry import Size

from tracker.tui.input.decoder import ESCAPE, ESCAPE_TIMEOUT_SECONDS, InputDecoder
from tracker.tui.input.messages import InputReceived

assert sys.platform == "win32"

from textual.drivers import win32  # noqa: E402
from textual.drivers.windows_driver import WindowsDriver  # noqa: E402

# Constants of the Win32 console API.
_KEY_EVENT = 0x1
_WINDOW_BUFFER_SIZE_EVENT = 0x4
_LEFT_ALT_PRESSED = 0x2
_CTRL_PRESSED = 0x4 | 0x8

_MAX_RECORDS_PER_READ = 1024
_POLL_INTERVAL_MILLISECONDS = 100
_ESCAPE_TIMEOUT_MILLISECONDS = int(ESCAPE_TIMEOUT_SECONDS * 1000)


class WindowsConsoleDriver(WindowsDriver):
    """Reads console records in a thread and posts `InputReceived` and `Resize` messages."""

    def start_application_mode(self) -> None:
        # With `exit_event` already set, Textual's input thread exits before it reads anything.
        self.exit_event.set()
        super().start_application_mode()
        self._stop_event = threading.Event()
        self._reader_thread = threading.Thread(target=self._read_console_input, name="input", daemon=True)
        self._reader_thread.start()

    def disable_input(self) -> None:
        self._stop_event.set()
        self._reader_thread.join()
        self.exit_event.clear()
        super().disable_input()

    def _read_console_input(self) -> None:
        console_handle = win32.GetStdHandle(win32.STD_INPUT_HANDLE)
        records = (win32.INPUT_RECORD * _MAX_RECORDS_PER_READ)()
        record_count = wintypes.DWORD(0)
        input_decoder = InputDecoder()
        utf16_decoder = codecs.getincrementaldecoder("utf-16-le")("ignore")
        while not self._stop_event.is_set():
            is_ambiguous = input_decoder.has_ambiguous_prefix
            timeout_milliseconds = _ESCAPE_TIMEOUT_MILLISECONDS if is_ambiguous else _POLL_INTERVAL_MILLISECONDS
            if win32.wait_for_handles([console_handle], timeout_milliseconds) is None:
                events = input_decoder.flush_ambiguous_prefix()
            else:
                win32.KERNEL32.ReadConsoleInputW(
                    console_handle, ctypes.byref(records), _MAX_RECORDS_PER_READ, ctypes.byref(record_count)
                )
                code_units = "".join(map(self._decode_key_or_send_resize, records[: record_count.value]))
                text = utf16_decoder.decode(code_units.encode("utf-16-le", "surrogatepass"))
                events = input_decoder.decode_chunk(text)
            if events:
                self.send_message(InputReceived(events))

    def _decode_key_or_send_resize(self, record: win32.INPUT_RECORD) -> str:
        """Return the text that `record` types, if any. For a resize record, send a `Resize` message."""
        if record.EventType == _WINDOW_BUFFER_SIZE_EVENT:
            buffer_size = record.Event.WindowBufferSizeEvent.dwSize
            size = Size(buffer_size.X, buffer_size.Y)
            self.send_message(Resize(size, size))
        key_event = record.Event.KeyEvent
        if record.EventType != _KEY_EVENT or not key_event.bKeyDown:
            return ""
        if key_event.dwControlKeyState and not key_event.wVirtualKeyCode:
            return ""
        character = str(key_event.uChar.UnicodeChar).strip("\0")
        # Some consoles report Escape followed quickly by a key as Alt plus that key. AltGr also sets Ctrl.
        is_alt_only = key_event.dwControlKeyState & (_LEFT_ALT_PRESSED | _CTRL_PRESSED) == _LEFT_ALT_PRESSED
        return ESCAPE + character if character and is_alt_only else character
