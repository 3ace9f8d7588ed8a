"""Tests of the `lookup` command."""

import pytest

from tests.driver import GameDriver
from tests.engine.sheet_pack import create_driver
from tracker.rulesets.loader import BUILT_IN_RULESET_NAMES


def list_matches(driver, arguments):
    return driver.run_command(f"lookup {arguments}").json_data["matches"]


@pytest.mark.parametrize("query", ["fireball", "boule de feu", "FIREBALL kind=spell"])
def test_whole_name_comes_first(query):
    first_match, second_match = list_matches(GameDriver("5e"), query)
    assert (first_match["kind"], first_match["name"], first_match["unplayed"]) == ("spell", "Fireball", [])
    assert second_match["name"] == "Delayed Blast Fireball"


@pytest.mark.parametrize(
    ("arguments", "expected_texts"),
    [
        ("fireball", ["action, level 3 slots", "8d6 fire", "save DEX", "+1d6"]),
        ("spirit guardians", ["aura", "10 min", "concentration"]),
        ("troll", ["HP 84", "AC 15", "challenge 5", "Claw +7 2d6+4"]),
        ("prone kind=condition", ["disadvantage: attack"]),
        ("knight kind=class", ["10+CON at level 1", "Level 5: 2 strikes"]),
        ("lance", ["1d6+STR piercing", "1d8+STR piercing"]),
    ],
)
def test_text_has_figures_of_record(arguments, expected_texts):
    text = list_matches(create_driver(), arguments)[0]["text"]
    assert [expected for expected in expected_texts if expected not in text] == []


@pytest.mark.parametrize("ruleset_name", BUILT_IN_RULESET_NAMES)
def test_every_entry_has_text(ruleset_name):
    driver = GameDriver(ruleset_name)
    kinds = ("monster", "spell", "feature", "condition", "equipment")
    matches = [match for kind in kinds for match in list_matches(driver, f"kind={kind}")]
    assert matches
    assert [match["name"] for match in matches if not match["text"]] == []


def test_unknown_name_gives_no_match_and_suggestion():
    driver = GameDriver("5e")
    assert list_matches(driver, "firebalk") == []
    assert "Did you mean “fireball”?" in driver.session.translate(driver.reply.lines[0])
