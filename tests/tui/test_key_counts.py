"""Tests of the number of keys that common tasks take, in a real terminal."""

import re
import sys

import pytest

from tests.driver import write_file

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Requires a POSIX pseudo-terminal")

FIGHT_SCRIPT = """
add Lyra side=party hp=37 defense=13 init=20 counters="slot1 4/4" knows=shield
set Lyra attacks="Bow +5 1d8+3; Hex save=wis:40 effect=stunned"
add Ogre hp=59 defense=11 init=9 attacks="Club +6 10"
start
"""


@pytest.fixture
def start_tracker(run_cli):
    """Create `fight.toml`, and return a function that starts the tracker on a pseudo-terminal."""
    from tests.terminal import TRACKER_COMMAND, Terminal  # not importable on Windows

    def start_terminal(*arguments):
        return Terminal([*TRACKER_COMMAND, *arguments, "--lang", "en"], (160, 48))

    run_cli("run", write_file("fight.txt", FIGHT_SCRIPT), "--rules", "5e", "--save", "fight.toml")
    return start_terminal


def assert_keys_produce(terminal, keys, expected_text, *, max_key_count):
    """Send `keys`, which must not exceed `max_key_count`, and wait for `expected_text`."""
    assert len(keys) <= max_key_count
    terminal.send_keys(keys)
    terminal.wait_for_text(re.escape(expected_text))


def test_turn_tasks_stay_within_key_limits(start_tracker):
    with start_tracker("fight.toml") as terminal:
        terminal.wait_for_text("ACTING")
        assert_keys_produce(terminal, "d5\r", "32/37", max_key_count=3)
        assert_keys_produce(terminal, "u", "37/37", max_key_count=1)
        assert_keys_produce(terminal, "do 5\r", "54/59", max_key_count=6)
        assert_keys_produce(terminal, "2\r", "Lyra uses Hex: failed by Ogre", max_key_count=3)
        assert_keys_produce(terminal, "=\r", "resisted by Ogre", max_key_count=2)
        assert_keys_produce(terminal, "cac=+2 3r\r", "AC 15", max_key_count=14)
        assert_keys_produce(terminal, "n", "Round 1 · Ogre", max_key_count=1)
        terminal.send_keys(":dice 10\r")
        assert_keys_produce(terminal, "b\r", "Ogre hits Lyra for 10", max_key_count=2)
        assert_keys_produce(terminal, "=h\r", "Ogre hits Lyra for 5", max_key_count=3)
        assert_keys_produce(terminal, "u", "Ogre hits Lyra for 10", max_key_count=1)
        assert_keys_produce(terminal, "=\r", "Ogre misses Lyra", max_key_count=2)
        assert_keys_produce(terminal, "u", "Ogre hits Lyra for 10", max_key_count=1)
        assert_keys_produce(terminal, "\t", "Ogre misses Lyra", max_key_count=1)


def test_attack_from_two_totals_takes_at_most_eight_keys(start_tracker, directories):
    write_file(directories.settings_path, "totals = true")
    with start_tracker("fight.toml", "--dice", "players") as terminal:
        terminal.wait_for_text("ACTING")
        assert_keys_produce(terminal, "b\r17\r9\r", "Lyra hits Ogre for 9", max_key_count=8)


def test_adding_four_goblins_on_first_run_takes_at_most_twelve_keys(start_tracker):
    with start_tracker() as terminal:
        terminal.wait_for_text("Start a fight in your game")
        assert_keys_produce(terminal, "k\ragob\tx4\r", "Goblin ×4", max_key_count=12)
        terminal.wait_for_text("Scimitar")
