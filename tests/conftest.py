"""Fixtures and settings shared by all tests."""

import io
import sys
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from tracker.cli.main import main
from tracker.storage.directories import AppDirectories

# Failed assertions in the driver then show the values that differ.
pytest.register_assert_rewrite("tests.driver")

# These need a POSIX pseudo-terminal.
collect_ignore = ["tui/test_terminal.py"] if sys.platform == "win32" else []

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Use one worker more than there are cores, since terminal and browser tests mostly wait."""
    return (yield) + 1


@pytest.fixture(autouse=True)
def directories(tmp_path, monkeypatch):
    """Give each test its own home and working directories, and English messages."""
    monkeypatch.setenv("TRACKER_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.setenv("LANGUAGE", "en")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.chdir(tmp_path)
    return AppDirectories.from_environment()


@pytest.fixture
def run_cli(capsys, monkeypatch):
    """Return a function that runs the `tracker` command in this process."""

    def run_main(*arguments, script=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(script.encode())))
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as system_exit:
            status = system_exit.code
        out, err = capsys.readouterr()
        assert "went wrong" not in err
        return SimpleNamespace(status=status, out=out, err=err)

    return run_main
