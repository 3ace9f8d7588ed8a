"""Tests for the window of past commands to which a reaction or a `late` effect can apply."""

import pytest

from tests.driver import GameDriver

SETUP_SCRIPT = """add Ilya party hp=24 init=20 defense=13 knows=shield counters="slot1 2/2";
add Ogre hp=59 init=10 defense=11 attacks="Club +6 10";
add Bard party hp=20 init=5 attacks="Jeer reaction attack=-5 once"
"""
# 8 + 6 hits a defense of 13. Each of the three commands below makes it a miss, which leaves Ilya at 24 HP.
ATTACK_SCRIPT = "dice 8; attack Ilya by=Ogre"
SHIELD_COMMAND = "cast shield by=Ilya"
JEER_COMMAND = "cast jeer Ogre by=Bard"
COVER_COMMAND = "effect Ilya cover defense=+2 late once"


@pytest.fixture
def driver():
    """A fight in which the Ogre has just hit Ilya on its own turn."""
    return GameDriver("5e", f"{SETUP_SCRIPT}; start; next; {ATTACK_SCRIPT}")


@pytest.mark.parametrize("reaction", [SHIELD_COMMAND, JEER_COMMAND])
@pytest.mark.parametrize("later_script", ["", "damage Ogre 3", "next", "next; damage Bard 1", "set Ilya notes=singed"])
def test_reaction_applies_to_current_or_previous_turn(driver, reaction, later_script):
    driver(later_script)
    driver(reaction).assert_combatant("Ilya", hp=24)


@pytest.mark.parametrize("reaction", [SHIELD_COMMAND, JEER_COMMAND])
@pytest.mark.parametrize("later_script", ["next; next", "round", "delay; act Ogre"])
def test_reaction_is_rejected_two_turns_later(driver, reaction, later_script):
    driver(later_script)
    assert "reaches back to the previous turn" in driver.assert_rejected(reaction)


def test_round_command_counts_as_one_turn_after_last_combatant():
    driver = GameDriver("5e", f"{SETUP_SCRIPT}; start; next; next; {ATTACK_SCRIPT}; round")
    driver(SHIELD_COMMAND).assert_combatant("Ilya", hp=24)


def test_reaction_to_roll_before_fight_is_rejected():
    driver = GameDriver("5e", f"{SETUP_SCRIPT}; {ATTACK_SCRIPT}; start")
    assert "no recent roll" in driver.assert_rejected(SHIELD_COMMAND)


@pytest.mark.parametrize(
    "later_script", ["heal Ilya 1", "effect Ilya prone", "dice 4; check Ilya dex", "damage @all 1"]
)
def test_reaction_applies_only_to_latest_command_involving_its_user(driver, later_script):
    driver(later_script)
    latest_command = later_script.split("; ")[-1]
    assert f"would not count in “{latest_command}”" in driver.assert_rejected(SHIELD_COMMAND)


def test_reaction_targeting_another_combatant_ignores_commands_involving_its_user(driver):
    driver("damage Bard 1")
    driver(JEER_COMMAND).assert_combatant("Ilya", hp=24)


@pytest.mark.parametrize("command", [SHIELD_COMMAND, JEER_COMMAND, COVER_COMMAND])
@pytest.mark.parametrize("later_script", ["end", "wait 1r", "end; start", "end; rest", "effect Ogre dazed 1r; skip"])
def test_end_of_fight_or_wait_closes_window(driver, command, later_script):
    driver(later_script)
    assert "no recent roll" in driver.assert_rejected(command)


@pytest.mark.parametrize("command", [SHIELD_COMMAND, COVER_COMMAND])
@pytest.mark.parametrize("later_script", ["wait 1s", "round", "nap", "rest Ogre"])
def test_wait_or_rest_closes_window_outside_fight(command, later_script):
    driver = GameDriver("5e", f"{SETUP_SCRIPT}; {ATTACK_SCRIPT}; {later_script}")
    assert "no recent roll" in driver.assert_rejected(command)


def test_late_effect_applies_to_same_turn_of_previous_round(driver):
    driver("next; next; next")
    driver(COVER_COMMAND).assert_combatant("Ilya", hp=24)


@pytest.mark.parametrize("later_script", ["next; next; next; next", "round; round"])
def test_late_effect_is_rejected_more_than_one_round_later(driver, later_script):
    driver(later_script)
    assert "reaches back one round" in driver.assert_rejected(COVER_COMMAND)


def test_reaction_applies_to_roll_at_end_of_rest():
    driver = GameDriver("galactic", 'add Kara party wounds=1 knows=luck counters="luck 1"; dice 4; rest')
    driver.assert_combatant("Kara", wounds=1)
    driver("cast luck by=Kara").assert_combatant("Kara", wounds=0)  # 4 + 5 reaches the difficulty of 8.


def test_late_effect_is_rejected_for_roll_during_wait():
    # The poison check is rolled after 5 minutes.
    driver = GameDriver("house", "add Ann party hp=20; poison Ann; dice 9 6; wait 9m")
    assert "no recent roll" in driver.assert_rejected("effect Ann hardy rolls=+5 late once")
