"""The protocol that the GM's screen and the players' screen both implement."""

from collections.abc import Callable
from typing import Protocol

from tracker.storage.themes import Theme


class ScreenModel(Protocol):
    """The interface that a Textual application requires of the model that it displays."""

    theme: Theme
    should_exit: bool

    def start_background_work(self, request_redraw: Callable[[], None]) -> None:
        """Start background work after the first frame. Any thread may call `request_redraw` to request a frame."""

    def handle_key(self, key: str) -> None: ...
