"""Tests of input and cancellation while a background task is blocked at its first progress report."""

import threading
import time

import pytest

from tests.driver import write_file
from tracker.tui.modes import background_task
from tracker.tui.progress import ProgressIndicator


def wait_for_task_threads():
    while any(thread.name == "task" for thread in threading.enumerate()):
        time.sleep(0.005)


class TaskBlocker:
    """Blocks the background tasks of `screen` until `release_event` is set."""

    def __init__(self, screen):
        self._model = screen.model
        self.release_event = threading.Event()
        self._model.start_background_work(lambda: None)

    def release_tasks(self):
        """Let the tasks run to completion, without delivering their results to the screen."""
        self.release_event.set()
        wait_for_task_threads()

    def finish_tasks(self):
        """Let the tasks run to completion, and deliver their results to the screen."""
        self.release_tasks()
        self._model.apply_background_results()


@pytest.fixture
def block_tasks(monkeypatch):
    """Return a function that installs a `TaskBlocker` on a screen and returns it."""

    def install_blocker(screen):
        blocker = TaskBlocker(screen)
        monkeypatch.setattr(ProgressIndicator, "report_progress", lambda *_: blocker.release_event.wait(timeout=30))
        monkeypatch.setattr(background_task, "_BLOCKING_TIMEOUT_SECONDS", 0)
        return blocker

    return install_blocker


@pytest.fixture
def encounter_screen(open_screen):
    write_file("small.toml", '[[combatant]]\nname = "Rat"\n')
    return open_screen("add Anne side=party; add Orc x30")


def test_encounter_is_unchanged_until_task_result_is_polled(encounter_screen, block_tasks):
    blocker = block_tasks(encounter_screen)
    encounter_screen.press_keys(":scene small.toml<enter>")
    blocker.release_tasks()
    assert len(encounter_screen.game.turn_order) == 1 + 30  # Anne and the orcs
    blocker.finish_tasks()
    assert encounter_screen.game.turn_order == ["Anne", "Rat"]


@pytest.mark.parametrize("keys", ["<escape>", "d5<escape><escape>"])
def test_cancelled_command_notifies_and_changes_nothing(encounter_screen, block_tasks, keys):
    blocker = block_tasks(encounter_screen)
    state_before = encounter_screen.game.state
    encounter_screen.press_keys(f":scene small.toml<enter>{keys}")
    blocker.finish_tasks()
    assert encounter_screen.game.state == state_before
    assert "Cancelled: nothing has changed." in encounter_screen.text
    assert "damage Anne" not in encounter_screen.text


@pytest.fixture
def browser_screen(open_screen, directories):
    for number in (1, 2, 3):
        write_file(
            directories.scenes_directory / f"{number}.toml", f'title = "Room {number}"\n[[combatant]]\nname = "Rat"\n'
        )
    return open_screen()


def test_keys_typed_during_search_apply_to_its_results(browser_screen, block_tasks):
    browser_screen.press_keys("/room<down><enter>")
    [expected_selected_line] = [line for line in browser_screen.lines if "►" in line]
    assert "Room" in expected_selected_line
    browser_screen.press_keys("<home>")
    blocker = block_tasks(browser_screen)
    browser_screen.press_keys("/room<down><enter>")
    blocker.finish_tasks()
    assert expected_selected_line in browser_screen.lines


def test_cancelled_search_leaves_list_unfiltered(browser_screen, block_tasks):
    blocker = block_tasks(browser_screen)
    browser_screen.press_keys("/room 2<enter><escape><escape>")
    blocker.finish_tasks()
    assert browser_screen.list_missing("Room 1", "Room 2", "Room 3") == []
    assert "find ›" not in browser_screen.text


def test_cancelled_copy_leaves_no_file(open_screen, block_tasks, directories, monkeypatch):
    monkeypatch.setattr("tracker.session.encounter_files._CHUNK_BYTES", 10)
    screen = open_screen("title Raid; add Anne side=party")
    screen.press_keys("o")
    blocker = block_tasks(screen)
    paths_before = sorted(directories.saves_directory.iterdir())
    screen.press_keys("c<escape>")
    blocker.finish_tasks()
    assert "Cancelled: nothing has changed." in screen.text
    assert sorted(directories.saves_directory.iterdir()) == paths_before


def test_quitting_twice_cancels_task_despite_queued_keys(encounter_screen, block_tasks):
    blocker = block_tasks(encounter_screen)
    state_before = encounter_screen.game.state
    encounter_screen.press_keys(":scene small.toml<enter>j<ctrl+c><ctrl+c>")
    blocker.finish_tasks()
    assert encounter_screen.model.should_exit
    assert encounter_screen.game.state == state_before
