"""Tests for the background autosave, synchronized with `flush` so that no test sleeps."""

import errno
import os
from pathlib import Path

import pytest

from tests.driver import ENGLISH_TRANSLATOR, GameDriver, write_file
from tracker.core.errors import UserError
from tracker.storage.saves.autosave import Autosave
from tracker.storage.saves.recent_files import find_last_played_save
from tracker.storage.saves.recovery import list_recovery_saves
from tracker.storage.saves.save_file import SaveFile


class AutosaveDriver:
    """Simulates a tracker instance that autosaves the game loaded from `path`, or else created by `script`."""

    def __init__(self, directories, path=None, script="", **autosave_options):
        save_file = SaveFile(path) if path else None
        self.driver = GameDriver(state=save_file.read_state()) if save_file else GameDriver("house", script)
        self.autosave = Autosave(directories, self.driver.game.state, save_file, lambda: None, **autosave_options)
        self.autosave.flush()

    def run_and_save(self, script):
        """Execute `script`, save the state, and return whether the write succeeded."""
        self.driver(script)
        self.autosave.schedule_save(self.driver.game.state)
        return self.autosave.flush()

    def close(self):
        """Close the autosave and return its warnings as one string."""
        return " ".join(map(ENGLISH_TRANSLATOR, self.autosave.close()))


@pytest.fixture
def save_path(run_cli):
    run_cli("run", "-", "--save", "game.toml", script="add Ann hp=20")
    return Path("game.toml").resolve()


def read_first_combatant_hp(path):
    return SaveFile(path).read_state().encounter.combatants[0].hp


@pytest.mark.parametrize("title", ["Boarding", "../../etc/x", "CON", "戦い", "."])
def test_duplicate_title_creates_second_file_in_saves_directory(directories, title):
    for _ in range(2):
        assert AutosaveDriver(directories, script=f"title {title}").close() == ""
    assert len(list(directories.saves_directory.glob("*.toml"))) == 2


def test_second_instance_writes_to_copy_of_locked_save(run_cli, directories, save_path):
    first_instance = AutosaveDriver(directories, save_path)
    second_instance = AutosaveDriver(directories, save_path)
    assert first_instance.run_and_save("damage Ann 1")
    assert second_instance.run_and_save("damage Ann 5")
    assert "open in another tracker" in run_cli("run", "-", "--load", save_path, "--save", save_path).err
    assert "open in another tracker" in second_instance.close()
    assert first_instance.close() == ""
    assert read_first_combatant_hp(save_path) == 20 - 1
    assert read_first_combatant_hp(directories.saves_directory / "encounter.toml") == 20 - 5


def test_second_instance_without_changes_creates_no_copy(directories, save_path):
    first_instance = AutosaveDriver(directories, save_path)
    second_instance = AutosaveDriver(directories, save_path)
    first_instance.close()
    second_instance.close()
    assert find_last_played_save(directories) == save_path
    assert not directories.saves_directory.exists()


def test_external_edit_is_not_overwritten(directories, save_path):
    instance = AutosaveDriver(directories, save_path)
    write_file(save_path, save_path.read_text("utf-8").replace("\nhp = 20", "\nhp = 2"))
    instance.run_and_save("damage Ann 1")
    assert "changed from outside" in instance.close()
    assert read_first_combatant_hp(save_path) == 2
    assert read_first_combatant_hp(directories.saves_directory / "encounter.toml") == 20 - 1


@pytest.mark.parametrize(("error_code", "reason"), [(errno.ENOSPC, "full"), (errno.EROFS, "read-only")])
def test_failed_write_preserves_save_and_is_retried(directories, save_path, monkeypatch, error_code, reason):
    def raise_disk_error(descriptor):
        raise OSError(error_code, os.strerror(error_code))

    instance = AutosaveDriver(directories, save_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_error)
        assert not instance.run_and_save("damage Ann 1")
        assert ENGLISH_TRANSLATOR(instance.autosave.write_error) == f"the disk is {reason}"
        assert read_first_combatant_hp(save_path) == 20
    assert instance.close() == ""

    driver = GameDriver(state=SaveFile(save_path).read_state())
    driver.assert_combatant("Ann", hp=20 - 1)
    driver("undo").assert_combatant("Ann", hp=20)


def test_unwritable_saves_directory_creates_recovery_save(directories):
    write_file(directories.saves_directory, "a file in the way")
    assert "the next launch offers it" in AutosaveDriver(directories, script="add Ann hp=7").close()
    assert [read_first_combatant_hp(path) for path in list_recovery_saves(directories)] == [7]


def test_save_as_rejects_existing_file_then_switches_to_new_path(directories, save_path):
    instance = AutosaveDriver(directories, script="add Bob")
    with pytest.raises(UserError):
        instance.autosave.save_as(save_path)
    instance.autosave.save_as(Path("elsewhere.toml"))
    instance.run_and_save("damage Bob 2")
    instance.close()
    assert read_first_combatant_hp(save_path) == 20
    last_played_path = find_last_played_save(directories)
    assert last_played_path.name == "elsewhere.toml"
    assert read_first_combatant_hp(last_played_path) == 10 - 2  # The default HP is 10.


def test_scene_in_preparation_is_not_recorded_as_last_played(directories, save_path):
    AutosaveDriver(directories, save_path).close()
    AutosaveDriver(directories, script="title Boss; add Dragon", is_preparing_scene=True).close()
    assert find_last_played_save(directories) == save_path
    assert len(list(directories.scenes_directory.glob("*.toml"))) == 1
