"""Tests for finding the last played save, including after the home directory is copied or moved."""

import shutil
from pathlib import Path

import pytest

from tests.driver import PROJECT_ROOT, write_file
from tracker.storage.directories import AppDirectories
from tracker.storage.saves.recent_files import find_last_played_save, write_last_played_path


def copy_home(directories):
    directory = Path(shutil.copytree(directories.data_directory, "copy")).resolve()
    return AppDirectories(directory, directory)


def create_save(directory, name="crypt.toml"):
    return write_file(directory / name, "format = 3").resolve()


@pytest.mark.parametrize("directory_name", ["saves", "campaigns"])
def test_copied_home_resumes_its_own_save(directories, directory_name):
    write_last_played_path(directories, create_save(directories.data_directory / directory_name))
    copied_directories = copy_home(directories)
    expected_path = copied_directories.data_directory / directory_name / "crypt.toml"
    assert find_last_played_save(copied_directories) == expected_path


def test_copied_home_migrates_absolute_path_of_version_3(directories):
    write_file(directories.last_played_record_path, str(create_save(directories.saves_directory)))
    copied_directories = copy_home(directories)
    assert find_last_played_save(copied_directories) == copied_directories.saves_directory / "crypt.toml"


def test_moved_home_of_format_3_resumes_the_recorded_save(directories):
    shutil.copytree(PROJECT_ROOT / "tests/formats/3", directories.data_directory)
    create_save(directories.saves_directory, "newer.toml")
    assert find_last_played_save(directories) == directories.saves_directory / "house.toml"


def test_absolute_path_of_version_3_outside_any_home_is_kept(directories):
    create_save(directories.saves_directory)
    external_path = create_save(Path("documents/saves"))
    write_file(directories.last_played_record_path, str(external_path))
    assert find_last_played_save(directories) == external_path


def test_save_opened_from_another_home_is_resumed(directories):
    write_last_played_path(directories, create_save(directories.saves_directory, "épée #1.toml"))
    backup_path = copy_home(directories).saves_directory / "épée #1.toml"
    write_last_played_path(directories, backup_path)
    assert find_last_played_save(directories) == backup_path
