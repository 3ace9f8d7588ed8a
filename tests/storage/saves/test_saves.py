"""Tests for writing, loading and backing up saves through the command line."""

import json
import shutil
from pathlib import Path

import pytest

from tests.driver import write_file
from tracker.session.encounter_files import list_example_files, read_encounter_summary

INITIAL_HP = 20
SAVED_HP = INITIAL_HP - 3


@pytest.fixture
def save_path(run_cli):
    """The path of a save whose last command reduced Ann from `INITIAL_HP` to `SAVED_HP`."""
    script = "add Ann hp=20 side=party\nadd Orc x2\nstart\ndamage Ann 3"
    run_cli("run", "-", "--seed", 1, "--save", "game.toml", script=script)
    return Path("game.toml").absolute()


def read_ann_hp(run_cli, path, script=""):
    """Load the save at `path`, execute `script` without saving, and return Ann's HP."""
    result = run_cli("run", "-", "--load", path, "--json", script=f"{script}\nstate")
    combatants = json.loads(result.out)["combatants"]
    return next(combatant["hp"] for combatant in combatants if combatant["name"] == "Ann")


def test_save_starts_with_format_version(save_path):
    assert save_path.read_text("utf-8").startswith("format = 4\n")


def test_save_loads_without_history_file(run_cli, save_path):
    shutil.copy(save_path, "alone.toml")
    assert read_ann_hp(run_cli, "alone.toml") == SAVED_HP


def test_load_restores_random_generator_state(run_cli):
    uninterrupted_lines = run_cli("run", "-", "--seed", 5, script="roll 9d20\nroll 9d20").out.splitlines()
    run_cli("run", "-", "--seed", 5, "--save", "half.toml", script="roll 9d20")
    resumed_lines = run_cli("run", "-", "--load", "half.toml", script="roll 9d20").out.splitlines()
    assert resumed_lines == uninterrupted_lines[1:]


def test_undo_and_redo_stacks_are_saved_to_new_path(run_cli, save_path):
    script = "set Ann hp=300/300\n" + "damage Ann 1\n" * 250 + "undo"
    run_cli("run", "-", "--load", save_path, "--save", "next.toml", script=script)
    hp_after_undo = 300 - 250 + 1
    assert read_ann_hp(run_cli, "next.toml", "undo\n" * 200) == hp_after_undo + 200
    assert read_ann_hp(run_cli, "next.toml", "redo") == hp_after_undo - 1


def test_truncated_history_only_limits_undo(run_cli, save_path):
    history_path = Path("game.toml.history")
    history_path.write_bytes(history_path.read_bytes()[:-5])
    assert "nothing to undo" in run_cli("run", "-", "--load", save_path, script="undo").err
    run_cli("run", "-", "--load", save_path, "--save", save_path, script="damage Ann 1")
    assert read_ann_hp(run_cli, save_path, "undo") == SAVED_HP


def test_truncated_save_is_rejected(run_cli, save_path):
    data = save_path.read_bytes()
    for length in range(0, data.index(b"[history]"), 7):  # Sample every seventh length, for speed.
        save_path.write_bytes(data[:length])
        assert run_cli("show", save_path).status == 1, f"a save truncated to {length} bytes was accepted"


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_error"),
    [
        ("hp = 17", 'hp = "lots"', '].hp: "lots" is invalid: expected an integer'),
        ("hp = 17", "hp = 17 17", "is not valid TOML"),
        ("hp = 17", "hp = 99", "Ann: hp: "),
        ("active = ", "active = 9", "fight.active: 9"),
        ('rules = "house"', 'rules = "chess"', "rules: "),
    ],
)
def test_corrupted_save_is_reported_and_not_overwritten(run_cli, save_path, old_text, new_text, expected_error):
    write_file(save_path, save_path.read_text("utf-8").replace(old_text, new_text))
    corrupted_data = save_path.read_bytes()
    error_output = run_cli("show", save_path).err
    assert expected_error in error_output
    assert "game.toml.bak" in error_output
    assert run_cli("run", "-", "--save", save_path, script="add Bob").status == 1
    assert save_path.read_bytes() == corrupted_data
    assert read_ann_hp(run_cli, "game.toml.bak", "undo") == INITIAL_HP


def test_newer_format_is_rejected_and_not_overwritten(run_cli, save_path):
    write_file(save_path, 'format = 5\nsomething = "new"\n')
    original_data = save_path.read_bytes()
    assert "newer tracker" in run_cli("show", save_path).err
    assert run_cli("run", "-", "--save", save_path).status == 1
    assert save_path.read_bytes() == original_data


def test_replaced_encounters_are_archived(run_cli, save_path):
    run_cli("run", "-", "--save", save_path, script="add Bob")
    run_cli("run", "-", "--save", save_path, script="add Cy")
    assert read_ann_hp(run_cli, "game.toml.old", "undo") == INITIAL_HP
    assert "Bob" in run_cli("show", "game.toml.old1").out


def test_script_failing_on_first_command_does_not_overwrite_save(run_cli, save_path):
    assert run_cli("run", "-", "--save", save_path, script="ad Bob").status == 1
    assert read_ann_hp(run_cli, save_path) == SAVED_HP


def test_orphaned_backup_is_archived(run_cli, save_path):
    save_path.unlink()
    run_cli("run", "-", "--save", save_path, script="add Bob")
    assert read_ann_hp(run_cli, "game.toml.old") == SAVED_HP


def test_save_over_ten_megabytes_loads(run_cli):
    run_cli("run", "-", "--save", "big.toml", "--json", script=f"add Ann\nadd Orc x1100 notes={'x' * 10_000}")
    assert Path("big.toml").stat().st_size > 10_000_000
    assert read_ann_hp(run_cli, "big.toml") == 10  # The default HP.


@pytest.mark.parametrize("language", ["en", "fr"])
def test_examples_cover_each_game_ruleset(language):
    ruleset_names = {read_encounter_summary(path).ruleset_name for path in list_example_files(language)}
    assert ruleset_names == {"house", "galactic", "pirate", "biohazard", "5e"}


@pytest.mark.parametrize("language", ["en", "fr"])
def test_examples_run_without_error(run_cli, language):
    for path in list_example_files(language):
        result = run_cli("run", "-", "--load", path, script="start\nwait 10r")
        assert result.status == 0, f"{path.name}: {result.err}"


def test_backup_of_empty_save_is_preserved(run_cli, save_path):
    write_file(save_path, "")
    assert run_cli("run", "-", "--save", save_path, script="add Bob").status == 1
    assert read_ann_hp(run_cli, "game.toml.bak") == SAVED_HP


def test_loading_file_creates_no_undo_entry(run_cli):
    example_path = list_example_files("en")[0]
    assert "nothing to undo" in run_cli("run", "-", "--load", example_path, script="undo").err


def test_script_does_not_overwrite_handwritten_file(run_cli):
    text = '[[combatant]]\nname = "Ann"'
    path = write_file("mine.toml", text)
    assert run_cli("run", "-", "--load", path, "--save", path, script="damage Ann 3").status == 1
    assert path.read_text("utf-8") == text


def test_summary_tolerates_oversized_count():
    count = "9" * 5000  # `int` converts at most 4300 digits by default.
    path = write_file("crowd.toml", f'[[combatant]]\nname = "Rat"\ncount = "{count}"\n')
    assert read_encounter_summary(path).combatant_names_text == "Rat"
