"""The decoder of terminal input into key, mouse and paste events. An unknown escape sequence is discarded whole.

Textual's parser waits 100 ms after an Escape, then discards it or converts it to Alt, and it emits the characters of
an unknown sequence as keys. This decoder preserves the meaning of a burst of keys, on every platform.
"""

import re
import sys
from collections.abc import Sequence
from string import ascii_lowercase

from msgspec import Struct


class KeyEvent(Struct, frozen=True):
    """A key press. `name` is a printable character, or a key name such as `enter` or `ctrl+left`."""

    name: str


class PasteEvent(Struct, frozen=True):
    """A bracketed paste."""

    text: str


class ClickEvent(Struct, frozen=True):
    """A left click, at zero-based screen coordinates."""

    x: int
    y: int


class WheelEvent(Struct, frozen=True):
    """A mouse wheel step, at zero-based screen coordinates. A positive `row_delta` scrolls down."""

    x: int
    y: int
    row_delta: int


class SynchronizedOutputEvent(Struct, frozen=True):
    """The terminal's report that it supports synchronized output, which displays each frame atomically."""


type InputEvent = KeyEvent | PasteEvent | ClickEvent | WheelEvent | SynchronizedOutputEvent

ESCAPE = "\x1b"
# The maximum delay between an Escape and the rest of its sequence.
ESCAPE_TIMEOUT_SECONDS = 0.025

_PASTE_START = "\x1b[200~"
_PASTE_END = "\x1b[201~"
_AMBIGUOUS_PREFIXES = (ESCAPE, ESCAPE * 2, "\x1b[", "\x1bO")
_SEQUENCE_PATTERN = re.compile(
    r"\x1b(?:\[M(?P<old_mouse>...)|\[\[(?P<console>[A-E])|\[(?P<parameters>[0-?]*)(?P<final>[ -/]*[@-~]|\$(?!y))"
    r"|O[0-9;]*(?P<function>[@-~])|[\]P_^X][^\x07\x1b]*(?:\x07|\x1b\\))",
    re.DOTALL,
)
_INCOMPLETE_SEQUENCE_PATTERN = re.compile(
    r"\x1b(?:\x1b?\[(?:M.?.?|\[|[0-?]*[ -/]*)|O[0-9;]*|\][0-9]+;[^\x07\x1b]*\x1b?|\x1b)?", re.DOTALL
)
_MALFORMED_SEQUENCE_PATTERN = re.compile(r"\x1b\[[0-?]+[ -/]*")
_NUMERIC_PARAMETERS_PATTERN = re.compile(r"<?(?:[0-9]{0,7}[:;])*[0-9]{0,7}")
_KITTY_TEXT_PATTERN = re.compile(
    r"[0-9:]*;(?P<state>[0-9]{0,7})(?::(?P<event>[0-9]))?;(?P<text>[0-9]{1,7}(?::[0-9]{1,7})*)"
)
# These are chords only when they are a whole chunk: Option+arrow on macOS, and Alt+arrow in some terminals.
_CHORD_NAMES = {
    "\x1bb": "alt+left",
    "\x1bf": "alt+right",
    "\x1b\x7f": "alt+backspace",
    "\x1b\x1b[D": "alt+left",
    "\x1b\x1b[C": "alt+right",
    "\x1b\x1bOD": "alt+left",
    "\x1b\x1bOC": "alt+right",
}
_CONTROL_KEY_NAMES = {
    8: "backspace",
    9: "tab",
    10: "enter",
    13: "enter",
    27: "escape",
    127: "backspace",
    57414: "enter",  # the keypad's Enter in the kitty protocol
}
_KEY_NAMES_BY_LETTER = {
    "A": "up",
    "B": "down",
    "C": "right",
    "D": "left",
    "F": "end",
    "H": "home",
    "M": "enter",
    "P": "f1",
    "Q": "f2",
    "R": "f3",
    "S": "f4",
    "Z": "shift+tab",
}
_FUNCTION_KEY_CODES = (11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24)
_KEY_NAMES_BY_CODE = {
    1: "home",
    2: "insert",
    3: "delete",
    4: "end",
    5: "pageup",
    6: "pagedown",
    7: "home",
    8: "end",
    **{code: f"f{number}" for number, code in enumerate(_FUNCTION_KEY_CODES, 1)},
}
# The kitty protocol reports keypad keys as private-use code points.
_KEYPAD_CHARACTERS = dict(enumerate("0123456789./*-+", 57399)) | {57415: "=", 57416: ","}
_KEYPAD_KEY_NAMES = dict(
    enumerate(("left", "right", "up", "down", "pageup", "pagedown", "home", "end", "insert", "delete"), 57417)
)
_PRIVATE_USE_CODE_POINTS = range(0xE000, 0xF900)

# The modifier bits. A sequence encodes their sum plus 1.
_SHIFT = 1
_ALT = 2
_CTRL = 4
_SUPER_HYPER_META = 8 | 16 | 32
_MODIFIER_PREFIXES = ((_CTRL, "ctrl+"), (_ALT, "alt+"), (_SHIFT, "shift+"))

_RELEASE_EVENT_TYPE = 3
_LEFT_BUTTON = 0
_WHEEL_UP_BUTTON = 64
_WHEEL_DOWN_BUTTON = 65


class InputDecoder:
    """An incremental decoder, which buffers an incomplete sequence until the next chunk."""

    def __init__(self) -> None:
        self._buffer = ""

    @property
    def has_ambiguous_prefix(self) -> bool:
        """Whether the buffer could be keys or the start of a sequence. Flush it if no input follows promptly."""
        return self._buffer in _AMBIGUOUS_PREFIXES

    def flush_ambiguous_prefix(self) -> list[InputEvent]:
        """Consume an ambiguous prefix and return it as keys. Any other incomplete sequence stays buffered."""
        if not self.has_ambiguous_prefix:
            return []
        text = self._buffer
        self._buffer = ""
        return list(filter(None, map(_decode_character, text)))

    def decode_chunk(self, chunk: str) -> list[InputEvent]:
        """Return the events that `chunk` completes, and buffer any incomplete sequence at its end."""
        text = self._buffer + chunk
        self._buffer = ""
        if text in _CHORD_NAMES:
            return [KeyEvent(_CHORD_NAMES[text])]
        events: list[InputEvent | None] = []
        position = 0
        while position < len(text):
            if text.startswith(_PASTE_START, position):
                paste_end = text.find(_PASTE_END, position)
                if paste_end < 0:
                    break
                events.append(PasteEvent(text[position + len(_PASTE_START) : paste_end]))
                position = paste_end + len(_PASTE_END)
            elif text[position] == ESCAPE and _INCOMPLETE_SEQUENCE_PATTERN.fullmatch(text, position):
                break
            elif match := _SEQUENCE_PATTERN.match(text, position):
                events += _decode_kitty_text(match) or [_decode_sequence(match)]
                position = match.end()
            elif match := _MALFORMED_SEQUENCE_PATTERN.match(text, position):
                position = match.end()
            else:
                events.append(_decode_character(text[position]))
                position += 1
        self._buffer = text[position:]
        return list(filter(None, events))


def _decode_character(character: str) -> KeyEvent | None:
    """Decode a `character` that is outside any escape sequence."""
    code = ord(character)
    if code in _CONTROL_KEY_NAMES:
        return KeyEvent(_CONTROL_KEY_NAMES[code])
    if 1 <= code <= len(ascii_lowercase):
        return KeyEvent(f"ctrl+{ascii_lowercase[code - 1]}")
    if character.isprintable():
        return KeyEvent(character)
    if character.isspace() and code > ord(" "):
        return KeyEvent(" ")
    return None


def _decode_kitty_text(sequence: re.Match[str]) -> list[InputEvent | None]:
    """Decode the text field of a kitty `sequence`, to which Shift and the keyboard layout are already applied."""
    if sequence["final"] != "u":
        return []
    fields = _KITTY_TEXT_PATTERN.fullmatch(sequence["parameters"])
    if not fields:
        return []
    modifiers = int(fields["state"] or 1) - 1
    if modifiers & (_CTRL | _SUPER_HYPER_META) or fields["event"] == str(_RELEASE_EVENT_TYPE):
        return []
    return [_decode_code_point(int(code), modifiers=0) for code in fields["text"].split(":")]


def _decode_sequence(sequence: re.Match[str]) -> InputEvent | None:
    """Decode a match of `_SEQUENCE_PATTERN`, or return None if it is not a supported event."""
    if letter := sequence["function"]:
        return KeyEvent(_KEY_NAMES_BY_LETTER[letter]) if letter in _KEY_NAMES_BY_LETTER else None
    if letter := sequence["console"]:
        # The Linux console reports F1 to F5 as A to E.
        return KeyEvent(f"f{ord(letter) - ord('A') + 1}")
    parameters = sequence["parameters"] or ""
    final = sequence["final"]
    if final == "$y":
        return SynchronizedOutputEvent() if parameters in ("?2026;1", "?2026;2") else None
    if not final or not _NUMERIC_PARAMETERS_PATTERN.fullmatch(parameters):
        return None
    fields = [[int(part or 0) for part in field.split(":")] for field in parameters.lstrip("<").split(";")]
    if not parameters.startswith("<"):
        return _decode_key_sequence(final, *fields[:3])
    if final == "M" and len(fields) == 3:
        return _decode_mouse_report(*(field[0] for field in fields))
    return None


def _decode_mouse_report(button: int, column: int, row: int) -> InputEvent | None:
    """Decode an SGR mouse report, whose `column` and `row` start at 1."""
    if button in (_WHEEL_UP_BUTTON, _WHEEL_DOWN_BUTTON):
        return WheelEvent(column - 1, row - 1, row_delta=1 if button == _WHEEL_DOWN_BUTTON else -1)
    return ClickEvent(column - 1, row - 1) if button == _LEFT_BUTTON else None


def _decode_key_sequence(
    final: str, key_codes: list[int], modifier_field: Sequence[int] = (1,), text_codes: Sequence[int] = (0,)
) -> KeyEvent | None:
    """Decode a key in the xterm, xterm modifyOtherKeys or kitty format. `final` is the sequence's last character."""
    code = key_codes[0]
    modifiers = max(0, modifier_field[0] - 1)
    if modifiers & _SUPER_HYPER_META or _RELEASE_EVENT_TYPE in modifier_field[1:]:
        return None
    if final == "u":
        # The second code is the shifted character in the user's keyboard layout.
        shifted_code = key_codes[1] if len(key_codes) > 1 else 0
        if modifiers & _SHIFT and shifted_code:
            return _decode_code_point(shifted_code, modifiers if modifiers & (_CTRL | _ALT) else 0)
        return _decode_code_point(code, modifiers)

    name = None
    if final == "~":
        if code == ord(ESCAPE):
            return _decode_code_point(text_codes[0], modifiers)
        name = _KEY_NAMES_BY_CODE.get(code)
    # In a CSI sequence, M is a mouse report and R is a cursor position report.
    elif code <= 1 and final not in "MR":
        name = _KEY_NAMES_BY_LETTER.get(final)
    return KeyEvent(_format_modifier_prefix(modifiers) + name) if name else None


def _decode_code_point(code: int, modifiers: int) -> KeyEvent | None:
    if name := _CONTROL_KEY_NAMES.get(code) or _KEYPAD_KEY_NAMES.get(code):
        # Shift is often still held from the previous letter, and is meaningful only with Tab.
        if name != "tab":
            modifiers &= ~_SHIFT
        return KeyEvent(_format_modifier_prefix(modifiers) + name)
    if code in _KEYPAD_CHARACTERS:
        character = _KEYPAD_CHARACTERS[code]
    elif code <= sys.maxunicode and code not in _PRIVATE_USE_CODE_POINTS:
        character = chr(code)
    else:
        return None
    if not character.isprintable():
        return None
    if modifiers & (_CTRL | _ALT):
        return KeyEvent(_format_modifier_prefix(modifiers) + character.lower())
    return KeyEvent(character.upper()[0] if modifiers & _SHIFT else character)


def _format_modifier_prefix(modifiers: int) -> str:
    return "".join(prefix for bit, prefix in _MODIFIER_PREFIXES if modifiers & bit)
