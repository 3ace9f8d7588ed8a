"""Tests for recovering the history after a save or its history file is corrupted, moved or edited."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.driver import ENGLISH_TRANSLATOR, GameDriver, write_file
from tracker.storage.saves.save_file import SaveFile

HIT_COUNT = 40
SAVED_HP = 100 - HIT_COUNT
SAVE_PATH = Path("camp/game.toml")
HISTORY_PATH = Path("camp/game.toml.history")


@pytest.fixture(autouse=True)
def initial_save(directories):
    """Write a save in which Ann has taken `HIT_COUNT` hits of 1 damage."""
    driver = GameDriver("house", "add Ann hp=100 side=party" + "; damage Ann 1" * HIT_COUNT)
    with closing(SaveFile(SAVE_PATH)) as save_file:
        save_file.write_state(driver.game.state)


def load_game(path=SAVE_PATH):
    return GameDriver(state=SaveFile(Path(path)).read_state())


def read_recovery_notices(path=SAVE_PATH):
    """Load the save at `path` and return its recovery notices as one string."""
    save_file = SaveFile(path)
    save_file.read_state()
    return " ".join(map(ENGLISH_TRANSLATOR, save_file.recovery_notices))


def count_journal_hits(driver):
    return sum("takes 1 damage" in line for line in driver.journal)


def save_additional_hit(run_cli, path=SAVE_PATH):
    assert run_cli("run", "-", "--load", path, "--save", path, script="damage Ann 1").status == 0


def remove_line(data, index):
    lines = data.splitlines(keepends=True)
    return b"".join(line for line in lines if line != lines[index])


def remove_history_line(index):
    HISTORY_PATH.write_bytes(remove_line(HISTORY_PATH.read_bytes(), index))


def corrupt_middle_byte(data):
    index = len(data) // 2
    return data[:index] + b"\0" + data[index + 1 :]


def edit_save(old_text, new_text):
    write_file(SAVE_PATH, SAVE_PATH.read_text("utf-8").replace(old_text, new_text, 1))


@pytest.mark.parametrize(
    ("corrupt_history", "expected_hit_count", "is_gap_reported"),
    [
        pytest.param(lambda data: data[:-1], HIT_COUNT, False, id="missing final newline"),
        pytest.param(lambda data: data.replace(b"\n", b"\r\n"), HIT_COUNT, False, id="CRLF"),
        pytest.param(lambda data: b"\xef\xbb\xbf" + data, HIT_COUNT, False, id="BOM"),
        pytest.param(lambda data: data + b'{"step": {"li', HIT_COUNT, False, id="partial append"),
        pytest.param(lambda data: b"<<<<<<< HEAD\n" + data, HIT_COUNT, False, id="merge conflict marker"),
        pytest.param(lambda data: data[:-9], HIT_COUNT - 1, True, id="truncated last line"),
        pytest.param(lambda data: remove_line(data, -1), HIT_COUNT - 1, True, id="missing last line"),
        pytest.param(lambda data: remove_line(data, 20), HIT_COUNT - 1, True, id="missing middle line"),
        pytest.param(corrupt_middle_byte, HIT_COUNT - 1, True, id="null byte"),
        pytest.param(lambda data: b"", 0, True, id="empty"),
    ],
)
def test_intact_entries_are_recovered(run_cli, corrupt_history, expected_hit_count, is_gap_reported):
    corrupted_data = corrupt_history(HISTORY_PATH.read_bytes())
    HISTORY_PATH.write_bytes(corrupted_data)
    driver = load_game()
    assert driver["Ann"]["hp"] == SAVED_HP
    assert count_journal_hits(driver) == expected_hit_count
    assert ("Part of the journal is missing here" in driver.journal) == is_gap_reported

    save_additional_hit(run_cli)
    driver = load_game()
    assert count_journal_hits(driver) == expected_hit_count + 1
    driver("undo").assert_combatant("Ann", hp=SAVED_HP)
    assert HISTORY_PATH.read_bytes().startswith(corrupted_data), "the history file must be append-only"


def test_undo_stops_at_missing_entry():
    remove_history_line(-3)
    driver = load_game()
    driver("undo; undo")
    assert "history is missing" in driver.assert_rejected("undo")


def test_missing_last_entry_is_reported(run_cli):
    remove_history_line(-1)
    assert "newest part of the journal is missing" in run_cli("show", SAVE_PATH).err


def test_renamed_save_finds_and_copies_original_history(run_cli):
    renamed_path = SAVE_PATH.rename("camp/renamed.toml")
    assert "game.toml.history" in read_recovery_notices(renamed_path)
    save_additional_hit(run_cli, renamed_path)
    HISTORY_PATH.unlink()
    assert count_journal_hits(load_game(renamed_path)) == HIT_COUNT + 1


def test_history_of_another_save_is_ignored(run_cli):
    run_cli("run", "-", "--save", "other.toml", script="add Bob\ndamage Bob 1")
    shutil.copy("other.toml.history", HISTORY_PATH)
    assert count_journal_hits(load_game()) == 0
    assert "another save" in read_recovery_notices()


def test_directory_moved_while_open_is_recreated_with_full_history():
    with closing(SaveFile(SAVE_PATH)) as save_file:
        driver = GameDriver(state=save_file.read_state())
        save_file.acquire_lock()
        SAVE_PATH.parent.rename("elsewhere")
        save_file.write_state(driver("damage Ann 1").game.state)
        assert "moved" in ENGLISH_TRANSLATOR(save_file.warning)
    assert count_journal_hits(load_game()) == HIT_COUNT + 1
    assert count_journal_hits(load_game("elsewhere/game.toml")) == HIT_COUNT


def test_history_overwritten_while_open_is_rewritten_in_full():
    with closing(SaveFile(SAVE_PATH)) as save_file:
        driver = GameDriver(state=save_file.read_state())
        save_file.acquire_lock()
        first_line = HISTORY_PATH.read_bytes().splitlines(keepends=True)[0]
        HISTORY_PATH.write_bytes(first_line)
        save_file.write_state(driver("damage Ann 1").game.state)
    assert count_journal_hits(load_game()) == HIT_COUNT + 1


def test_history_overwritten_while_open_stays_readable_after_closing():
    with closing(SaveFile(SAVE_PATH)) as save_file:
        driver = GameDriver(state=save_file.read_state())
        save_file.acquire_lock()
        HISTORY_PATH.write_bytes(b"")
    assert count_journal_hits(driver) == HIT_COUNT


def test_undo_does_not_revert_manual_edit(run_cli):
    edit_save("hp = 60", "hp = 75")
    assert "edited by hand" in read_recovery_notices()
    assert "by hand" in load_game().assert_rejected("undo")

    save_additional_hit(run_cli)
    driver = load_game()
    driver("undo").assert_combatant("Ann", hp=75)
    assert read_recovery_notices() == ""


def test_added_comment_does_not_block_undo():
    edit_save("hp = 60", "hp = 60  # ouch")
    driver = load_game()
    driver("undo").assert_combatant("Ann", hp=SAVED_HP + 1)


def test_manually_set_negative_hp_starts_bleeding():
    edit_save("hp = 60", "hp = -5")
    driver = load_game()
    driver.assert_combatant("Ann", status="down")
    driver("wait 1r").assert_combatant("Ann", hp=-5 - 1)


def test_manually_added_poison_deals_periodic_damage():
    edit_save("hp = 60", 'hp = 60\nconditions = ["poisoned"]')
    driver = load_game()
    driver("dice pass; wait 5m").assert_combatant("Ann", hp=SAVED_HP - 1)


def test_recovered_journal_excludes_undone_entries(run_cli):
    run_cli("run", "-", "--load", SAVE_PATH, "--save", SAVE_PATH, script="damage Ann 7\nundo")
    save_additional_hit(run_cli)
    remove_history_line(-1)
    driver = load_game()
    assert count_journal_hits(driver) == HIT_COUNT
    assert "takes 7" not in "\n".join(driver.journal)
