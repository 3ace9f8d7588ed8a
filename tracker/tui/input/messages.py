"""The messages that the input drivers post to the application."""

from collections.abc import Sequence

import textual.message

from tracker.tui.input.decoder import InputEvent


class InputReceived(textual.message.Message):
    """Posted with the events decoded from one read of the terminal."""

    def __init__(self, input_events: Sequence[InputEvent]) -> None:
        super().__init__()
        self.input_events = input_events


class TerminalResumed(textual.message.Message):
    """Posted when the process returns to the foreground, where the screen is blank."""
