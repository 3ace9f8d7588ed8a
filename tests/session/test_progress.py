"""Tests for progress reporting and cancellation in long-running commands."""

from pathlib import Path

import pytest

from tests.driver import GameDriver, write_file
from tracker.core.dice.answers import DiceMode

SLOW_COMMANDS = ["wait 1h", "rest", "recap story.md", "post", "import crew.csv", "library crew.csv", "odds Anne 1h"]


class CancelledError(Exception):
    """Raised by a progress callback to cancel the command."""


@pytest.fixture
def driver():
    write_file("crew.csv", "name,hp\n" + "".join(f"Sailor {number},9\n" for number in range(20)))
    script = "add Anne side=party; poison Anne; add Troll; effect Troll mending heal=1"
    return GameDriver("house", script, DiceMode.AUTO)


def execute_with_progress(driver, line, on_progress):
    command = driver.session.parse_command(line)
    driver.session.execute_command(command, line, on_progress=on_progress)


@pytest.mark.parametrize("line", SLOW_COMMANDS)
def test_progress_increases_monotonically_within_total(driver, line):
    reports = []

    def record_progress(completed=0, total=0):
        reports.append((completed, total))

    execute_with_progress(driver, line, record_progress)
    completed_counts = [completed for completed, _ in reports if completed]
    assert len(set(completed_counts)) > 1
    assert completed_counts == sorted(completed_counts)
    for completed, total in reports:
        if total:
            assert completed <= total


@pytest.mark.parametrize("line", SLOW_COMMANDS)
def test_cancelled_command_has_no_side_effects(driver, line):
    def cancel_after_progress(completed=0, total=0):
        if completed:
            raise CancelledError

    state_before = driver.game.state
    with pytest.raises(CancelledError):
        execute_with_progress(driver, line, cancel_after_progress)
    assert driver.game.state is state_before
    assert [path.name for path in Path().rglob("*") if path.is_file()] == ["crew.csv"]
