"""Tests for the conversion of ability scores to modifiers."""

import pytest

from tests.driver import PROJECT_ROOT, GameDriver, write_file


def get_modifiers(driver, name):
    """Return the Strength, Dexterity and Constitution modifiers of the combatant `name`."""
    return [driver[name]["stats"][key] for key in ("str", "dex", "con")]


@pytest.mark.parametrize("ruleset_name", ["5e", "galactic", "house", "basic"])
@pytest.mark.parametrize(
    ("stats", "expected"),
    [
        # The modifier of a score is (score - 10) // 2.
        ("str=18 dex=10 con=7", [4, 0, -2]),
        ("FOR=11 dex=+3 con=-1", [0, 3, -1]),
        ("str=10 dex=4", [10, 4, 0]),
        ("str=+18 dex=4", [18, 4, 0]),
    ],
)
def test_unsigned_values_are_scores_if_any_exceeds_10(ruleset_name, stats, expected):
    driver = GameDriver(ruleset_name, f"add Ana {stats}; add Bob; set Bob {stats}")
    assert get_modifiers(driver, "Ana") == expected
    assert get_modifiers(driver, "Bob") == expected


def test_increment_is_not_converted():
    driver = GameDriver("5e", "add Ana; set Ana str+=12")
    assert get_modifiers(driver, "Ana") == [12, 0, 0]


def test_setting_score_does_not_convert_existing_modifiers():
    driver = GameDriver("5e", "add Ana dex=3; set Ana str=18")
    assert get_modifiers(driver, "Ana") == [4, 3, 0]


@pytest.mark.parametrize("ruleset_name", ["pirate", "biohazard"])
def test_roll_under_ruleset_does_not_convert_scores(ruleset_name):
    driver = GameDriver(ruleset_name, "add Ana str=12")
    assert driver["Ana"]["stats"]["str"] == 12


def test_high_modifier_in_format_3_library_is_not_converted(directories):
    library_toml = (PROJECT_ROOT / "tests/formats/3/library/venom.toml").read_text("utf-8")
    write_file(directories.library_directory / "galactic.toml", library_toml)
    driver = GameDriver("galactic", "add Automaton")
    assert driver["Automaton"]["stats"]["str"] == 14  # As stored in the library.


def test_modifiers_of_template_added_by_alarm_are_not_converted():
    driver = GameDriver(
        "5e", 'add Titan str=+14 dex=2; keep Titan; remove Titan; alarm Wave 1r do="add Titan"; wait 1r'
    )
    assert get_modifiers(driver, "Titan") == [14, 2, 0]
