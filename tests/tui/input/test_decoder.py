"""Tests of the decoding of terminal input into key, mouse and paste events."""

import pytest

from tracker.tui.input.decoder import (
    ClickEvent,
    InputDecoder,
    KeyEvent,
    PasteEvent,
    SynchronizedOutputEvent,
    WheelEvent,
)

EVENTS_BY_SEQUENCE = {
    "é": KeyEvent("é"),
    "\r": KeyEvent("enter"),
    "\x7f": KeyEvent("backspace"),
    "\x10": KeyEvent("ctrl+p"),
    "\xa0": KeyEvent(" "),
    "\x1b[A": KeyEvent("up"),
    "\x1bOB": KeyEvent("down"),
    "\x1b[1;5D": KeyEvent("ctrl+left"),
    "\x1b[1;3D": KeyEvent("alt+left"),
    "\x1b[Z": KeyEvent("shift+tab"),
    "\x1b[3~": KeyEvent("delete"),
    "\x1b[15~": KeyEvent("f5"),
    "\x1b[[A": KeyEvent("f1"),
    "\x1b[27u": KeyEvent("escape"),
    "\x1b[27;129u": KeyEvent("escape"),  # with Num Lock on
    "\x1b[99;5u": KeyEvent("ctrl+c"),
    "\x1b[27;5;99~": KeyEvent("ctrl+c"),
    "\x1b[117;2u": KeyEvent("U"),
    "\x1b[47:63;2u": KeyEvent("?"),
    "\x1b[57404u": KeyEvent("5"),
    "\x1b[52;2;231u": KeyEvent("ç"),
    "\x1b[52:231;2u": KeyEvent("ç"),
    "\x1b[57419u": KeyEvent("up"),
    "\x1b[57426u": KeyEvent("delete"),
    "\x1b[127;2u": KeyEvent("backspace"),
    "\x1b[13;2u": KeyEvent("enter"),
    "\x1b[9;2u": KeyEvent("shift+tab"),
    "\x1b[<0;8;4M": ClickEvent(7, 3),
    "\x1b[<64;1;2M": WheelEvent(0, 1, -1),
    "\x1b[200~q\x1b[Au\r\x1b[201~": PasteEvent("q\x1b[Au\r"),
    "\x1b[?2026;2$y": SynchronizedOutputEvent(),
}
IGNORED_SEQUENCES = {
    "key release": "\x1b[117;1:3u",
    "Shift alone": "\x1b[57441u",
    "Super and a letter": "\x1b[117;9u",
    "code point out of range": "\x1b[9999999u",
    "keyboard flags": "\x1b[?1u",
    "focus": "\x1b[I",
    "cursor position": "\x1b[12;40R",
    "device attributes": "\x1b[?62;4c",
    "button release": "\x1b[<0;8;4m",
    "X10 mouse report": "\x1b[M un",
    "color report": "\x1b]11;rgb:dddd/ffff/dddd\x1b\\",
    "version report": "\x1bP>|tmux 3.4\x1b\\",
    "unknown function key": "\x1b[99~",
}


def decode_chunks(*chunks):
    """Return the events that a new decoder produces for `chunks`, including the final flush."""
    decoder = InputDecoder()
    events = [event for chunk in chunks for event in decoder.decode_chunk(chunk)]
    return events + decoder.flush_ambiguous_prefix()


@pytest.mark.parametrize("sequence", EVENTS_BY_SEQUENCE, ids=ascii)
def test_sequence_is_decoded_when_split_at_any_index(sequence):
    expected_events = [KeyEvent("a"), EVENTS_BY_SEQUENCE[sequence], KeyEvent("z")]
    for index in range(len(sequence)):
        assert decode_chunks(f"a{sequence[:index]}", f"{sequence[index:]}z") == expected_events


@pytest.mark.parametrize("sequence", IGNORED_SEQUENCES.values(), ids=IGNORED_SEQUENCES)
def test_unsupported_sequence_is_ignored(sequence):
    assert decode_chunks(f"a{sequence}z") == [KeyEvent("a"), KeyEvent("z")]


@pytest.mark.parametrize(
    "sequence", [sequence for sequence in IGNORED_SEQUENCES.values() if sequence[1] == "["], ids=ascii
)
def test_unsupported_csi_sequence_is_ignored_when_read_byte_by_byte(sequence):
    assert decode_chunks(*f"a{sequence}z") == [KeyEvent("a"), KeyEvent("z")]


def test_lone_escape_is_emitted_on_flush():
    decoder = InputDecoder()
    assert decoder.decode_chunk("\x1b") == []
    assert decoder.has_ambiguous_prefix is True
    assert decoder.flush_ambiguous_prefix() == [KeyEvent("escape")]
    assert decoder.has_ambiguous_prefix is False


@pytest.mark.parametrize("keys", ["n", "d5", "bn", "fn", "Xn", "Pn"])
def test_keys_in_same_chunk_as_escape_are_decoded_separately(keys):
    assert decode_chunks(f"\x1b{keys}") == [KeyEvent("escape"), *map(KeyEvent, keys)]


@pytest.mark.parametrize("sequence", ["\x1bb", "\x1b\x1b[D", "\x1b[1;3D"], ids=ascii)
def test_alt_left_moves_cursor_by_word_without_closing_prompt(open_screen, sequence):
    screen = open_screen("add Anne")
    screen.press_keys(":note two")
    for event in decode_chunks(sequence):
        screen.model.handle_key(event.name)
    screen.press_keys("one <enter>")
    assert screen.game.journal[-1] == "Note: one two"


def test_key_with_several_code_points_yields_one_event_each():
    assert decode_chunks("\x1b[101;;101:769u") == [KeyEvent("e"), KeyEvent("\u0301")]
