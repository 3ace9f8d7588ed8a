"""Fixtures for the tests of the terminal interface."""

import os

import pytest

# Textual reads this at import time. At its default of 60 frames per second, every screen read would wait for a frame.
os.environ.setdefault("TEXTUAL_FPS", "1000")


@pytest.fixture
def open_screen():
    """Return a function that creates a `ScreenDriver`, which is closed at teardown."""
    from tests.tui.screen_driver import ScreenDriver  # imports Textual, so TEXTUAL_FPS must already be set

    screens = []

    def create_screen(*arguments, **options):
        screen = ScreenDriver(*arguments, **options)
        screens.append(screen)
        return screen

    yield create_screen
    for screen in screens:
        screen.close()
