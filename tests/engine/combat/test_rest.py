"""Tests for the removal of `prone` by a long rest."""

import pytest

from tests.driver import GameDriver
from tracker.core.dice.answers import DiceMode
from tracker.rulesets.loader import BUILT_IN_RULESET_NAMES


@pytest.mark.parametrize("ruleset_name", BUILT_IN_RULESET_NAMES)
def test_long_rest_ends_prone_even_for_non_resting_combatants(ruleset_name):
    driver = GameDriver(ruleset_name, "add Ana party; add Orc; effect @all prone; rest Ana")
    assert driver.list_values("conditions") == [[], []]


def test_long_rest_ends_prone_for_combatant_starting_at_zero_hp():
    driver = GameDriver("5e", "add Ana party; damage Ana 10; aid Ana pass; rest", DiceMode.AUTO)
    driver.assert_combatant("Ana", hp=1, conditions=[])  # A stable combatant regains 1 HP after 1d4 hours.


def test_long_rest_keeps_unconscious_combatant_prone():
    driver = GameDriver("5e", "add Ana party; effect Ana unconscious; rest")
    driver.assert_combatant("Ana", conditions=["prone", "unconscious"])
