"""Tests the plugins of the pirate ruleset: short rests, bleeding, mutilation, burns and indemnities."""

import pytest

from tests.driver import ENGLISH_TRANSLATOR, GameDriver


@pytest.fixture
def driver():
    """A game in which Ann has 10 HP, bleeds 1 HP per 10-second round, and rolls for mutilation below -10 HP.

    A d100 of 25 or less mutilates. A second d100 selects an eye (1-30), a hand (31-50), an arm (51-80) or a leg.
    """
    return GameDriver("pirate", "add Ann hp=10; add Doc medicine=65")


def test_short_rest_takes_one_hour_and_restores_10_percent_of_max_hp():
    driver = GameDriver("pirate", "add A hp=5/39; add B hp=1/6; nap")
    driver.assert_combatant("A", hp=5 + 39 // 10)
    driver.assert_combatant("B", hp=1 + 1)  # The minimum is 1 HP.
    assert driver.state["clock"] == 3600


def test_collapse_lasts_until_1_hp(driver):
    driver("damage Ann 12; heal Ann 2").assert_combatant("Ann", conditions=["bleeding", "collapsed"])
    driver("heal Ann 1").assert_combatant("Ann", conditions=[])


@pytest.mark.parametrize(("level", "threshold"), [(0, -20), (10, -20), (11, -30), (80, -90), (81, -100), (200, -100)])
def test_combatant_dies_only_below_death_threshold(level, threshold):
    driver = GameDriver("pirate", f"add A hp=1 level={level}; damage A {1 - threshold}")
    driver.assert_combatant("A", hp=threshold, status="down")
    driver("damage A 1").assert_combatant("A", status="dead")


@pytest.mark.parametrize(("level", "expected_loss"), [(20, 1), (21, 2), (60, 3), (61, 4), (81, 5)])
def test_bleeding_loss_per_round_depends_on_level(level, expected_loss):
    driver = GameDriver("pirate", f"add A level={level}; wait 3s; damage A 10; wait 9s")
    driver.assert_combatant("A", hp=0)
    driver("wait 1s").assert_combatant("A", hp=-expected_loss)


def test_first_aid_stops_bleeding_until_next_hit(driver):
    # The check needs d100 <= 65, so Ann bleeds for one round.
    driver("damage Ann 10; dice 66; aid Ann by=Doc; round; dice 65; aid Ann by=Doc; wait 30d")
    driver.assert_combatant("Ann", hp=-1)
    driver("damage Ann 1; round").assert_combatant("Ann", hp=-1 - 1 - 1)


def test_mutilation_rolls_start_below_half_threshold_and_continue_after_first_aid(driver):
    # There is no roll at -10 HP. At -11 HP, the 26 escapes, then the 25 costs an eye.
    driver("damage Ann 19; round; dice 26; round; aid Ann pass; dice 25 1; round")
    driver.assert_combatant("Ann", hp=-11, miss_chance=20)


def test_mutilation_rolls_are_timed_from_collapse(driver):
    # The 99 is rolled 20 seconds after the collapse, not one round after the HP change.
    driver("damage Ann 15; aid Ann pass; wait 14s; set Ann hp=-12; wait 5s; dice 99; wait 1s")
    driver.assert_combatant("Ann", hp=-12)


def test_at_most_one_mutilation_per_collapse(driver):
    driver("damage Ann 22; aid Ann pass; dice 1 1; wait 1d; heal Ann 13; damage Ann 13; dice 1 100; round")
    driver.assert_combatant("Ann", lost={"eye": 1, "hand": 0, "arm": 0, "leg": 1})


def test_missing_body_part_is_rerolled(driver):
    driver("maim Ann arm; maim Ann hand; damage Ann 22; dice 1 40 60; round")
    driver.assert_combatant("Ann", lost={"eye": 0, "hand": 0, "arm": 2, "leg": 0})


def test_no_mutilation_roll_when_no_body_part_remains(driver):
    for part in ("eye", "arm", "leg") * 2:
        driver(f"maim Ann {part}")
    driver("damage Ann 22; round").assert_combatant("Ann", hp=10 - 22 - 1)


# A burn needs more than half of the maximum HP, so 5 damage causes none and 6 damage causes one.
THREE_BURNS_SCRIPT = "damage Ann 5 fire; heal Ann 9; dice 1 2 3 4" + "; damage Ann 6 fire; heal Ann 9" * 3


def test_only_first_two_burns_reduce_charisma(driver):
    driver(THREE_BURNS_SCRIPT).assert_combatant("Ann", burns=3, charisma_loss=(1 + 2) + (3 + 4))


def test_lethal_fire_damage_adds_no_burn(driver):
    driver(THREE_BURNS_SCRIPT)
    driver("damage Ann 99 fire").assert_combatant("Ann", burns=3)


def test_ledger_lists_indemnities(driver):
    driver("maim Ann hand; maim Ann hand; maim Ann arm; maim Doc leg; ledger")
    lines = [ENGLISH_TRANSLATOR(line) for line in driver.reply.lines]
    assert lines[:3] == [
        "Ann: 75 gold · a hand 15, the other hand 35, an arm 25",
        "Doc: 35 gold · a leg 35",
        "Owed in all: 110 gold.",
    ]


REVIVAL_ITEMS = ["resurrection", "bamboo", "Fleur de vie"]


@pytest.mark.parametrize("item", REVIVAL_ITEMS)
def test_revival_item_requires_dead_target(driver, item):
    assert "Ann: expected a dead combatant" in driver.assert_rejected(f"use Ann {item}")


@pytest.mark.parametrize("item", REVIVAL_ITEMS)
def test_revival_item_revives_with_1_hp(driver, item):
    driver(f"damage Ann 99; use Ann {item}").assert_combatant("Ann", hp=1, status="up")


def test_lost_part_count_with_thousands_of_digits_is_rejected(driver):
    assert "out of range" in driver.assert_rejected(f'set Ann lost="{"9" * 5000} eyes"')
