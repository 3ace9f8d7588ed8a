"""Tests for the `tracker` command: arguments, exit statuses, output streams and lazy imports."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.driver import PROJECT_ROOT, write_file

# The HP of Ann after the script of `start_long_script`: 9000 - 3000.
LONG_SCRIPT_FINAL_HP = "6000/9000"


def test_run_stops_at_first_error_and_reports_line_number(run_cli):
    write_file("fight.txt", "# a comment\n\nadd Ann\ndamage Bob 3\nstate")
    result = run_cli("run", "fight.txt", "--json")
    assert result.status == 1
    assert result.out == ""
    assert result.err.startswith("fight.txt:4: Nobody is called")


def test_keep_going_with_json_prints_only_json_replies_after_error(run_cli):
    result = run_cli("--json", "run", "-", "--keep-going", script="add Ann\nwat\nledger\nstate\nodds Ann 1m")
    state, odds = map(json.loads, result.out.splitlines())
    assert result.status == 1
    assert state["rules"] == "house"
    assert state["round"] == 0
    assert state["active"] is None
    assert odds["up"] == 1


def test_run_without_save_option_writes_no_files(run_cli, tmp_path):
    assert "Ann takes 3 damage: 10 → 7" in run_cli("run", "-", script="add Ann\ndamage Ann 3").out
    assert list(tmp_path.iterdir()) == []


def test_amend_reports_change_after_replay(run_cli):
    script = "add Ann\ndamage Ann 3\ndamage Ann 4\namend Ann 1 back=2"
    assert run_cli("run", "-", script=script).out.splitlines()[-1] == "Ann 3 → 5 HP"  # From 10 - 3 - 4 to 10 - 1 - 4.


@pytest.mark.parametrize("arguments", ["run", "show", "run - --dice some", "run - --seed x", "--frob", "a b"])
def test_usage_error_exits_with_status_2(run_cli, arguments):
    assert run_cli(*arguments.split()).status == 2


@pytest.mark.parametrize(
    "arguments", ["run nope", "show nope", "nope", "watch nope", "recap .", "rules nope", "run - --load nope"]
)
def test_missing_file_exits_with_one_line_error(run_cli, arguments):
    result = run_cli(*arguments.split())
    assert result.status == 1
    assert result.err.count("\n") == 1


def test_interactive_mode_requires_terminal(run_cli):
    assert "Standard input is not a terminal" in run_cli().err


def test_control_characters_are_stripped_from_output(run_cli):
    result = run_cli(
        "run", "-", "--keep-going", script="add A\x1b[31m\x07{name}\x9b\nnote \x1b]0;x\nkill \x1b[2J\nstate"
    )
    assert "A{name} joins" in result.out
    assert set(result.out + result.err) & set("\x1b\x07\x9b") == set()


def test_run_and_show_do_not_import_tui_or_spreadsheet_libraries():
    write_file("crew.csv", "name\nAnn")
    code = (
        "import sys; from tracker.cli.main import main\n"
        "main(['run', '-', '--save', 'a.toml']); main(['show', 'crew.csv'])\n"
        "print({'textual', 'rich', 'python_calamine'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", code], input="add A", capture_output=True, text=True, check=True)
    assert result.stdout.endswith("set()\n")


def start_long_script(stdout):
    """Start a process that runs a script, writes more than a pipe buffer to `stdout`, and saves to `out.toml`."""
    script_path = write_file("long.txt", "add Ann hp=9000\n" + "damage Ann 1\n" * 3_000)
    command = [sys.executable, "-m", "tracker", "run", script_path, "--save", "out.toml"]
    return subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True)


def test_run_saves_after_stdout_pipe_is_closed(run_cli):
    with start_long_script(subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == ""
    assert LONG_SCRIPT_FINAL_HP in run_cli("show", "out.toml").out


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_run_saves_after_reporting_stdout_write_error(run_cli):
    with Path("/dev/full").open("w") as full_device, start_long_script(full_device) as process:
        assert "output could not be written" in process.stderr.read()
    assert LONG_SCRIPT_FINAL_HP in run_cli("show", "out.toml").out


def test_language_variable_accepts_region_subtag(run_cli, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "fr-BE")
    assert "rien à annuler" in run_cli("run", "-", script="undo").err


def test_all_event_types_are_registered_at_startup():
    """An event type declared in a lazily imported module would be displayed as “…” after its save is reopened."""
    program = """if True:
        import importlib, pathlib, tracker.cli.main
        from tracker.core.model.events import EVENT_TYPES
        known = set(EVENT_TYPES)
        for path in pathlib.Path("tracker").rglob("*.py"):
            if "windows" not in path.stem and "posix" not in path.stem:
                importlib.import_module(".".join(path.with_suffix("").parts).removesuffix(".__init__"))
        print("guess_scores" in known, sorted(set(EVENT_TYPES) - known))
    """
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True, cwd=PROJECT_ROOT
    )
    assert result.stdout == "True []\n"


def test_version_option_prints_version(run_cli):
    assert re.fullmatch(r"tracker \d+\.\d+\.\d+\n", run_cli("--version").out)
