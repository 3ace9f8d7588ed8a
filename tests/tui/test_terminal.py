"""End-to-end tests of the tracker process on a pseudo-terminal."""

import base64
import json
import os
import re
import resource
import signal
import sys
import termios
import time

import pytest

from tests.driver import PROJECT_ROOT, write_file
from tests.terminal import TRACKER_COMMAND, Terminal

CREW_CSV = "name,hp,init,side\nAnne,900,3,party\nBruno,900,2,party\nOrc,900,1,foe\n"
EXIT_ALTERNATE_SCREEN = b"\x1b[?1049l"


def start_tracker(*arguments, **terminal_options):
    """Start the tracker on `CREW_CSV`, and return its terminal once the board is displayed."""
    terminal = Terminal([*TRACKER_COMMAND, write_file("crew.csv", CREW_CSV), *arguments], **terminal_options)
    terminal.wait_for_text(r"\? help")
    return terminal


def split_keys(keys):
    """Split `keys` into single characters and three-character escape sequences."""
    return re.findall(r"\x1b\[.|.", keys)


def get_anne_hp(state):
    return state["combatants"][0]["hp"]


def read_files(directory):
    """Return the content of every file under `directory`, by path."""
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def read_save(run_cli, directories):
    """Return a function that reads the autosave of `CREW_CSV` as JSON state."""

    def read_state():
        return json.loads(run_cli("show", directories.saves_directory / "crew.toml", "--json").out)

    return read_state


@pytest.mark.parametrize("key_delay_seconds", [0, 0.04])
def test_key_burst_has_same_effect_as_slow_typing(read_save, key_delay_seconds):
    keys = "nd12\rnjd7\rnd99\x1bnd1\x1bh\x1b:damage or\t45\x7f\r\x1b[Bh9\x1b[D1\x1bd2\r?\x1bnq"
    chunks = split_keys(keys) if key_delay_seconds else [keys]
    with start_tracker() as terminal:
        for chunk in chunks:
            terminal.send_keys(chunk)
            time.sleep(key_delay_seconds)
            terminal.read_output(first_byte_timeout=0, idle_timeout=0)
        assert terminal.wait_for_exit() == 0
    state = read_save()
    assert state["round"] == 2
    assert state["active"] == "Bruno"
    assert [combatant["hp"] for combatant in state["combatants"]] == [900 - 12, 900 - 7, 900 - 4 - 2]


def test_long_burst_after_escape_loses_no_keys(read_save):
    with start_tracker() as terminal:
        terminal.send_keys("d\x1b" + "d1\r" * 300 + "q")
        assert terminal.wait_for_exit() == 0
    assert get_anne_hp(read_save()) == 900 - 300


@pytest.mark.parametrize("exit_trigger", ["q", "\x03", signal.SIGTERM, signal.SIGINT, "hang up"])
def test_exit_saves_and_next_launch_resumes(exit_trigger):
    with start_tracker() as terminal:
        terminal.send_keys("nd5\r")
        terminal.wait_for_text("895/900", idle_timeout=0)
        if exit_trigger == "hang up":
            terminal.close_pty()
            terminal.process.wait(timeout=30)
        else:
            if isinstance(exit_trigger, str):
                terminal.send_keys(exit_trigger)
            else:
                terminal.process.send_signal(exit_trigger)
            assert terminal.wait_for_exit() == 0
            assert EXIT_ALTERNATE_SCREEN in terminal.output
            assert terminal.get_local_modes() & termios.ECHO
    with Terminal(TRACKER_COMMAND) as terminal:
        terminal.wait_for_text("(?s)Round 1 · Anne.*895/900.*Anne takes 5 damage")


@pytest.mark.parametrize("kill_delay_seconds", [0, 0.03, 0.1])
def test_sigkill_leaves_consistent_save_and_history(read_save, run_cli, directories, kill_delay_seconds):
    save_path = directories.saves_directory / "crew.toml"
    with start_tracker() as terminal:  # leaving the block kills the process
        terminal.send_keys("d1\r" * 5)
        terminal.wait_for_text("895/900")
        while not save_path.exists() or get_anne_hp(read_save()) != 895:
            time.sleep(0.02)
        terminal.send_keys("d1\r" * 40)
        time.sleep(kill_delay_seconds)
    saved_hp = get_anne_hp(read_save())
    assert 895 - 40 <= saved_hp <= 895
    undo_script = "undo\n" * (900 - saved_hp) + "state"
    result = run_cli("run", "-", "--load", save_path, "--json", script=undo_script)
    assert get_anne_hp(json.loads(result.out)) == 900


def test_full_disk_is_reported_and_save_is_retried(read_save):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))

    if not hasattr(resource, "prlimit"):
        pytest.skip("Requires resource.prlimit, which only Linux has")
    with start_tracker(before_exec=limit_file_size, env={"PYTHONDONTWRITEBYTECODE": "1"}) as terminal:
        terminal.send_keys("d5\r")
        terminal.wait_for_text("(?s)NOT SAVED.*the disk is full.*895/900")
        resource.prlimit(terminal.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        terminal.wait_for_text("· saved")
    assert get_anne_hp(read_save()) == 900 - 5


def test_unexpected_error_saves_and_prints_log_path(read_save, directories):
    code = (
        "import sys, tracker.engine.combat.turns as t, tracker.cli.main as m; "
        "t.advance_round = None; sys.exit(m.main())"
    )
    with Terminal([sys.executable, "-c", code, write_file("crew.csv", CREW_CSV)]) as terminal:
        terminal.wait_for_text(r"\? help")
        terminal.send_keys("d5\rr")
        assert terminal.wait_for_exit() == 1
    [log_path] = directories.logs_directory.iterdir()
    exit_output = terminal.output.rpartition(EXIT_ALTERNATE_SCREEN)[2].decode()
    assert exit_output.count("\n") == 1
    assert str(log_path) in exit_output
    assert "TypeError" in log_path.read_text("utf-8")
    assert get_anne_hp(read_save()) == 900 - 5


def test_click_and_paste_work_after_resize():
    with start_tracker(size=(80, 24)) as terminal:
        terminal.resize(160, 48)
        terminal.wait_for_text(r"(?m)^╭─ Initiative.{140,}[╮┓] *$")
        terminal.send_keys("\x1b[<0;8;4M\x1b[<0;8;4m\x1b[200~note q\x1b[201~\r")
        terminal.wait_for_text("(?s)┏ Bruno.*Note: q")


def test_watch_follows_encounter_and_writes_no_file(directories):
    with Terminal([*TRACKER_COMMAND, "watch"]) as player_terminal:
        player_terminal.wait_for_text("Waiting")
        assert not directories.data_directory.exists()
        with start_tracker() as terminal:
            terminal.send_keys("nd5\rdorc 600\r")
            player_terminal.wait_for_text("(?s)Round 1 · Anne.*895/900.*badly hurt")
        files_before = read_files(directories.data_directory)
        player_terminal.send_keys("d5\rnq")
        assert player_terminal.wait_for_exit() == 0
    assert read_files(directories.data_directory) == files_before


@pytest.mark.parametrize(
    ("env", "forbidden_pattern"),
    [
        ({"NO_COLOR": "1"}, rb"[\[;](?:[34][0-8]|9[0-7])(?:;[0-9;]*)?m"),
        ({"TERM": "xterm", "COLORTERM": ""}, rb"[34]8;[25];"),
    ],
)
def test_output_respects_terminal_color_support(env, forbidden_pattern):
    with Terminal([*TRACKER_COMMAND, PROJECT_ROOT / "saves/boarding.toml"], env=env) as terminal:
        terminal.wait_for_text("(?s)!!.*HELP FIRST|HELP FIRST.*!!")
        assert not re.search(forbidden_pattern, terminal.output)


def test_escape_sequences_are_not_read_as_letters(read_save):
    with start_tracker() as terminal:
        terminal.send_keys("d5\rd9\x1b[27u\x1b[?1u\x1b[117;1:3ud1\r\x1b[99;5u")
        assert terminal.wait_for_exit() == 0
    assert get_anne_hp(read_save()) == 900 - 5 - 1  # Escape cancels "d9", and no final "u" triggers an undo


def test_keys_typed_during_long_wait_are_handled_afterwards(read_save):
    with start_tracker() as terminal:
        terminal.send_keys(":effect orc healing 2h heal=1\rw1h\rd5\rq")
        assert terminal.wait_for_exit() == 0
    assert get_anne_hp(read_save()) == 900 - 5


def test_screen_is_redrawn_after_suspend():
    with start_tracker() as terminal:
        terminal.process.send_signal(signal.SIGSTOP)
        os.waitpid(terminal.process.pid, os.WUNTRACED)
        terminal.read_output()
        terminal.screen.reset()
        terminal.process.send_signal(signal.SIGCONT)
        terminal.wait_for_text(r"(?s)Initiative.*\? help")
        terminal.send_keys("d5\r")
        terminal.wait_for_text("895/900")


def test_screen_is_drawn_when_stderr_is_redirected(tmp_path):
    stderr_path = write_file(tmp_path / "errors.txt", "")
    with start_tracker(before_exec=lambda: os.dup2(os.open(stderr_path, os.O_WRONLY), 2)) as terminal:
        terminal.send_keys("q")
        assert terminal.wait_for_exit() == 0
    assert stderr_path.read_bytes() == b""


def test_post_is_copied_with_osc_52():
    with start_tracker() as terminal:
        terminal.send_keys("d5\rM\r")
        terminal.wait_for_text("Part 1 of 1")
        terminal.send_keys("\x03")
        assert terminal.wait_for_exit() == 0
    clipboard_base64 = re.search(rb"\x1b\]52;c;([^\a]*)", terminal.output)[1]
    assert b"Anne takes 5 damage" in base64.b64decode(clipboard_base64)


def test_switching_pages_redraws_screen():
    with start_tracker() as terminal:
        for keys, expected_text in [("?", "─ Help "), ("\x1b", "─ Initiative "), ("e", "max HP"), ("7\r", "7/900")]:
            terminal.send_keys(keys)
            terminal.wait_for_text(expected_text, timeout=10)
        assert "Help" not in terminal.text


def test_long_wait_shows_progress_and_can_be_cancelled(read_save):
    with start_tracker() as terminal:
        terminal.send_keys(":effect orc healing heal=1\rw11d\r")
        terminal.wait_for_text(r"wait 11d… \d+%", idle_timeout=0)
        terminal.send_keys("\x1b")
        terminal.wait_for_text(r"\? help")
        terminal.send_keys("q")
        assert terminal.wait_for_exit() == 0
    assert read_save()["clock"] == 0


def test_wait_shows_partial_warnings_during_danger_analysis():
    party_toml = "".join(f'[[combatant]]\nname = "Hero"\nside = "party"\nhp = {hp}\n' for hp in range(600, 0, -1))
    encounter_path = write_file("crowd.toml", 'setup = ["poison @all"]\n' + party_toml)
    with Terminal([*TRACKER_COMMAND, encounter_path]) as terminal:
        terminal.wait_for_text(r"\? help")
        terminal.send_keys("w1d\r")
        terminal.wait_for_text(r"(?s)Hero 600: first danger.*Weighing the dangers… \d+%", idle_timeout=0)


def read_cells(terminal):
    """Wait until no odds are pending and the output is idle, and return the styled cells of `terminal` by row."""
    terminal.read_output(first_byte_timeout=0.3, idle_timeout=0.3)
    terminal.wait_for_text(r"(?s)\A(?!.*» …)", idle_timeout=0.3)
    screen = terminal.screen
    return [[screen.buffer[y][x] for x in range(screen.columns)] for y in range(screen.lines)]


@pytest.mark.parametrize(
    "keys",
    [
        "nnjd3\rjxjd",
        ":add Rat x40 minion=no\rnjjnd2\r\x1b[Fe\x1bu",
        "T\t\r:kill orc\rn?\x1b",
        ":add Rat x60 minion=no\rpjp\x1b[5~\x1b[F:\x1bFFo\x1b",
    ],
)
def test_incremental_painting_matches_full_repaint(keys):
    with start_tracker("--seed", "1") as terminal:
        for key in split_keys(keys):
            terminal.send_keys(key)
            terminal.read_output(first_byte_timeout=0.04, idle_timeout=0.01)
        incremental_cells = read_cells(terminal)
        for size in ((121, 40), (120, 40)):  # each resize forces a full repaint
            terminal.resize(*size)
            full_repaint_cells = read_cells(terminal)
        assert full_repaint_cells == incremental_cells
