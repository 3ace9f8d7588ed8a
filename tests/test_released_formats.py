"""Tests that files of each released format still produce that release's output. Never regenerate those files."""

import json
import shutil

import pytest

from tests.driver import PROJECT_ROOT, GameDriver, write_file
from tracker.core.dice.answers import DiceMode
from tracker.storage.settings import load_settings
from tracker.storage.themes import load_theme

FORMATS_DIRECTORY = PROJECT_ROOT / "tests/formats"
SAVE_PATHS = sorted(FORMATS_DIRECTORY.glob("*/saves/*.toml"))
# The settings that the upgrade guide lists to restore the behaviour of each ruleset in formats 1 and 2.
VERSION_2_SETTINGS = {
    "5e": "night.hours_apart = 0\ntriggers.falling.enabled = false",
    "house": "night.hours_apart = 0",
    "galactic": "night.hours_apart = 0",
    "pirate": "poison.enabled = false\nstats.cha = 0",
}


def format_test_id(path):
    """Return the format version and the stem of `path`."""
    return f"{path.parent.parent.name}-{path.stem}"


def remove_documented_5e_differences(actual_combatant, expected_combatant):
    """Remove the values that the upgrade guide lists as changed in `5e` from both JSON objects.

    Perception and medicine now follow Wisdom, and a combatant at 0 HP now falls prone.
    """
    for stat in ("per", "medicine"):
        del expected_combatant["stats"][stat]
    for combatant in (actual_combatant, expected_combatant):
        combatant["conditions"] = [name for name in combatant["conditions"] if name != "prone"]


def assert_json_matches(actual, expected, json_path="$"):
    """Assert that `actual` equals `expected`, except for keys that later releases added."""
    if isinstance(expected, dict):
        if "hit_dice" in expected.get("counters", ()):
            remove_documented_5e_differences(actual, expected)
        for key, expected_value in expected.items():
            assert key in actual, json_path
            assert_json_matches(actual[key], expected_value, f"{json_path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), json_path
        for index, expected_item in enumerate(expected):
            assert_json_matches(actual[index], expected_item, f"{json_path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected), json_path
    else:
        assert actual == expected, json_path


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_output_matches_recording(output, path):
    """Assert that `output` matches the recorded `.jsonl` file that has the directory and stem of `path`."""
    recorded_output = path.with_suffix(".jsonl").read_text("utf-8")
    assert_json_matches(parse_json_lines(output), parse_json_lines(recorded_output))


@pytest.mark.parametrize("save_path", SAVE_PATHS, ids=format_test_id)
def test_released_save_produces_recorded_output(run_cli, save_path):
    result = run_cli("run", save_path.parent.parent / "replay.txt", "--load", save_path, "--json")
    assert result.err == ""
    assert_output_matches_recording(result.out, save_path)


@pytest.mark.parametrize("save_path", SAVE_PATHS, ids=format_test_id)
def test_recap_reads_history_of_released_save(run_cli, save_path):
    assert "The fight begins" in run_cli("recap", save_path).out


@pytest.mark.parametrize("save_path", sorted(FORMATS_DIRECTORY.glob("*/long/*.toml")), ids=format_test_id)
def test_released_long_history_supports_undo_and_redo(run_cli, save_path):
    result = run_cli("run", save_path.with_name("replay.txt"), "--load", save_path, "--json")
    assert result.err == ""
    assert_output_matches_recording(result.out, save_path)


@pytest.mark.parametrize("save_path", sorted(FORMATS_DIRECTORY.glob("3/long/*.toml")), ids=format_test_id)
def test_correction_replays_released_history_with_recorded_dice(run_cli, save_path):
    corrections_directory = save_path.parent.parent / "corrections"
    result = run_cli("run", corrections_directory / "script.txt", "--load", save_path, "--json")
    assert result.err == ""
    assert_output_matches_recording(result.out, corrections_directory / save_path.name)


@pytest.mark.parametrize("use_printed_ruleset", [False, True], ids=["built in", "as printed"])
@pytest.mark.parametrize("script_path", sorted(FORMATS_DIRECTORY.glob("*/scripts/*.txt")), ids=format_test_id)
def test_seeded_script_produces_recorded_output(run_cli, script_path, use_printed_ruleset):
    format_directory = script_path.parent.parent
    ruleset_name = script_path.stem
    base_ruleset = format_directory / "printed" / f"{ruleset_name}.toml" if use_printed_ruleset else ruleset_name
    settings = VERSION_2_SETTINGS.get(ruleset_name, "") if int(format_directory.name) <= 2 else ""
    ruleset_path = write_file("as-it-was.toml", f"extends = '{base_ruleset}'\nname = '{ruleset_name}'\n{settings}")

    result = run_cli("run", script_path, "--rules", ruleset_path, "--seed", 1, "--json", "--keep-going")

    assert_output_matches_recording(result.out, script_path)


@pytest.fixture(params=sorted(FORMATS_DIRECTORY.iterdir()), ids=lambda path: path.name)
def released_directories(request, directories):
    """The application directories, populated with the files of one released format."""
    shutil.copytree(request.param, directories.data_directory)
    return directories


@pytest.mark.usefixtures("released_directories")
def test_released_house_rules_and_library_load():
    driver = GameDriver("venom", "add Deckhand x2", DiceMode.AUTO)
    assert not driver.reply.warnings
    assert driver["Deckhand 2"]["level"] == 3  # As stored in the library.


def test_released_settings_and_theme_load(released_directories):
    settings = load_settings(released_directories)
    assert not settings.load_errors
    assert load_theme(released_directories, settings.theme).accent == "#7b2d26"


def test_save_with_timer_from_longer_round_loads_with_undo_history(run_cli):
    # The troll's timer heals 2 HP every 10 seconds, but the rounds of the save's ruleset last 6 seconds.
    save_path = FORMATS_DIRECTORY / "2/foreign-timer/campaign.toml"
    script = "undo\nround\nstate\nround\nstate\nundo\nundo\nundo"

    result = run_cli("run", "-", "--load", save_path, "--json", script=script)

    assert result.err == ""
    hp_before, hp_after = (state["combatants"][0]["hp"] for state in parse_json_lines(result.out))
    assert hp_after == hp_before + 2
