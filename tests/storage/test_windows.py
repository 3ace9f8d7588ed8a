"""Tests for Windows file system errors and reserved names, simulated on every platform."""

import errno
from pathlib import Path

import pytest

from tests.driver import GameDriver

ERROR_SHARING_VIOLATION = 32


def create_sharing_violation():
    error = PermissionError(errno.EACCES, "The file is used by another process")
    error.winerror = ERROR_SHARING_VIOLATION
    return error


def test_save_retries_after_sharing_violation(run_cli, monkeypatch):
    original_replace = Path.replace
    pending_errors = [create_sharing_violation(), create_sharing_violation()]

    def replace_after_errors(self, target):
        if pending_errors:
            raise pending_errors.pop()
        return original_replace(self, target)

    monkeypatch.setattr(Path, "replace", replace_after_errors)
    assert run_cli("run", "-", "--save", "game.toml", script="add Ann").status == 0
    assert pending_errors == []
    assert "Ann" in run_cli("show", "game.toml").out


def test_save_succeeds_with_warning_when_backup_fails(run_cli):
    run_cli("run", "-", "--save", "game.toml", script="add Ann")
    backup_path = Path("game.toml.bak")
    backup_path.unlink(missing_ok=True)
    backup_path.mkdir()
    result = run_cli("run", "-", "--load", "game.toml", "--save", "game.toml", script="add Bob")
    assert result.status == 0
    assert "backup copy" in result.err
    assert "Bob" in run_cli("show", "game.toml").out


@pytest.mark.parametrize("command", ["save", "import", "recap", "library"])
@pytest.mark.parametrize("path", ["nul", "con.toml", "folder/NUL.csv"])
def test_reserved_device_name_is_rejected(command, path):
    driver = GameDriver("basic", "add Ann")
    assert "keeps for a device" in driver.assert_rejected(f"{command} {path}")
