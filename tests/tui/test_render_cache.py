"""Tests that the render cache of the board never returns stale content."""

import random

import pytest

from tracker.tui.idle_worker import PENDING, IdleWorker
from tracker.tui.views.board_view import BoardView

COMBAT_OPTIONS = 'defense=12 attacks="Axe +4 1d8+2; Breath 2d6 save=dex:12 recharge=5"'
FIGHT_SCRIPT = (
    f"add Hero x3 side=party hp=14 {COMBAT_OPTIONS}; add Orc x3 hp=9 minion=no {COMBAT_OPTIONS}; "
    f"add Rat x4 hp=4 squad {COMBAT_OPTIONS}; start"
)
KEY_SEQUENCES = [
    "n",
    "n",
    "j",
    "k",
    "x",
    "u",
    "r",
    "X",
    "<right>",
    "b<enter>",
    "b<enter>",
    "d7<enter>",
    "h3<enter>",
    "p",
]
COMMANDS = [
    "effect h1 stunned until=o2",
    "effect o1 burning 3r damage=2",
    "rename h2 Zoe",
    "set o3 side=ally",
    "set o2 hp=20/20 defense=18",
    "set h3 notes=Limps",
    "set r1 squad=no",
    "move h1 after o3",
    "alarm Tide 2r",
    "revive @dead",
]


@pytest.mark.parametrize("ruleset_name", ["house", "5e", "biohazard", "galactic"])
def test_cached_board_matches_uncached_render(open_screen, monkeypatch, ruleset_name):
    # Keep the odds pending, or they could be computed between the two renders.
    monkeypatch.setattr(IdleWorker, "get_or_schedule", lambda *_: PENDING)
    screen = open_screen(FIGHT_SCRIPT, ruleset_name)
    model = screen.model
    rng = random.Random(ruleset_name)
    for _ in range(40):
        keys = rng.choice(KEY_SEQUENCES) if rng.random() < 0.7 else f":{rng.choice(COMMANDS)}<enter>"
        screen.press_keys(keys)
        del model.mode_stack[1:]  # close any prompt that is still open
        cached_lines = screen.lines
        cached_view = model.board_view
        model.board_view = BoardView(model.controller)
        assert screen.lines == cached_lines
        model.board_view = cached_view
