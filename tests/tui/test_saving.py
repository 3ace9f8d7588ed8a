"""Tests of saving from the screen: write errors, recovery and files changed by other programs."""

import errno
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.driver import ENGLISH_TRANSLATOR, GameDriver, write_file
from tracker.storage.saves.recent_files import find_last_played_save
from tracker.storage.saves.save_file import SaveFile


@pytest.fixture
def save_path(run_cli):
    """A save in the working directory, in which Ann has 20 - 3 = 17 HP."""
    run_cli("run", "-", "--save", "game.toml", script="add Ann hp=20 side=party\nadd Orc x2\nstart\ndamage Ann 3")
    return Path("game.toml").absolute()


def read_saved_hp(run_cli, path):
    """Return the HP of Ann in the save at `path`."""
    output = run_cli("run", "-", "--load", path, "--json", script="state").out
    return next(combatant["hp"] for combatant in json.loads(output)["combatants"] if combatant["name"] == "Ann")


def test_save_to_other_path_works_when_saves_directory_cannot_be_created(run_cli, open_screen, directories):
    write_file(directories.saves_directory, "a file in the way")
    screen = open_screen("add Ann")
    screen.press_keys("q<escape>:save elsewhere.toml<enter>d2<enter>q")
    assert screen.model.should_exit
    assert read_saved_hp(run_cli, "elsewhere.toml") == 10 - 2


@pytest.mark.parametrize(
    ("error_code", "expected_reason"), [(errno.ENOSPC, "the disk is full"), (errno.EROFS, "the disk is read-only")]
)
def test_write_error_blocks_quit_until_save_succeeds(open_screen, save_path, monkeypatch, error_code, expected_reason):
    def raise_os_error(descriptor):
        raise OSError(error_code, os.strerror(error_code))

    screen = open_screen(file=save_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_os_error)
        screen.press_keys("dann 1<enter>q")
        assert "NOT SAVED" in screen.lines[0]
        assert expected_reason in screen.text
        assert not screen.model.should_exit
        assert "hp = 17" in save_path.read_text("utf-8")
    screen.press_keys("<escape>q")
    assert screen.model.should_exit
    assert "hp = 16" in save_path.read_text("utf-8")


def test_hand_written_file_is_never_overwritten(run_cli, open_screen, directories):
    path = write_file("mine.toml", '[[combatant]]\nname = "Ann"').absolute()
    assert run_cli("run", "-", "--load", path, "--save", path).status == 1
    open_screen(file=path).press_keys("d3<enter>q")
    assert path.read_text("utf-8") == '[[combatant]]\nname = "Ann"'
    assert read_saved_hp(run_cli, directories.saves_directory / "mine.toml") == 10 - 3


def test_damaged_save_offers_backup(open_screen, save_path):
    write_file(save_path, "")
    screen = open_screen(file=save_path)
    assert "open the last good copy" in screen.text
    screen.press_keys("<enter>nq")
    assert screen.game["Ann"]["hp"] == 17
    assert save_path.read_text("utf-8") == ""


def test_each_recap_creates_new_file(open_screen, directories):
    open_screen("add Anne; kill Anne").press_keys("R<enter>R<enter>")
    recap_paths = list(directories.recaps_directory.iterdir())
    assert len(recap_paths) == 2
    for path in recap_paths:
        assert "Anne dies" in path.read_text("utf-8")


@pytest.fixture
def campaign_path(run_cli, directories):
    """A save in which Ann has 20 - 3 = 17 HP. The saves directory is also copied to `older`."""
    path = directories.saves_directory / "campaign.toml"
    run_cli("run", "-", "--save", path, script="add Ann hp=20 side=party\ndamage Ann 3")
    shutil.copytree(directories.saves_directory, "older")
    return path


def apply_three_damage_commands(screen):
    """Deal 1 damage to Ann three times, and flush the autosave."""
    screen.press_keys("d1<enter>d1<enter>d1<enter>")
    assert screen.model.controller.autosave.flush()


def quit_screen(screen):
    """Press `q`, and return the messages that are printed on exit."""
    screen.press_keys("q")
    assert screen.model.should_exit
    return " ".join(map(ENGLISH_TRANSLATOR, screen.model.shut_down()))


def assert_campaign_complete(path):
    """Assert that the save at `path` has the three damage commands and the history from before the screen opened."""
    driver = GameDriver(state=SaveFile(path).read_state())
    driver.assert_combatant("Ann", hp=17 - 3)
    driver("undo; undo; undo; undo")
    driver.assert_combatant("Ann", hp=20)


def test_quit_saves_copy_when_older_save_was_restored(open_screen, directories, campaign_path):
    screen = open_screen(file=campaign_path)
    apply_three_damage_commands(screen)
    for name in ("campaign.toml", "campaign.toml.history"):
        shutil.copy(Path("older", name), directories.saves_directory)
    assert "campaign.toml was changed from outside" in quit_screen(screen)
    assert_campaign_complete(find_last_played_save(directories))
    assert campaign_path.read_bytes() == Path("older/campaign.toml").read_bytes()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot delete an open file")
@pytest.mark.parametrize("deleted_path", [".", "saves", "saves/campaign.toml", "saves/campaign.toml.history"])
def test_quit_recreates_deleted_files(open_screen, directories, campaign_path, deleted_path):
    screen = open_screen(file=campaign_path)
    apply_three_damage_commands(screen)
    path = directories.data_directory / deleted_path
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
    quit_screen(screen)
    assert_campaign_complete(campaign_path)


def test_quit_without_changes_keeps_externally_modified_save_and_writes_copy(
    run_cli, open_screen, directories, campaign_path
):
    screen = open_screen(file=campaign_path)
    screen.model.controller.autosave.flush()
    write_file(campaign_path, campaign_path.read_text("utf-8").replace("hp = 17", "hp = 5"))
    quit_screen(screen)
    assert find_last_played_save(directories) == campaign_path
    assert read_saved_hp(run_cli, directories.saves_directory / "encounter.toml") == 17
