"""Tests for squads, markers and changes to the turn order."""

import pytest

from tests.driver import GameDriver, write_file


@pytest.fixture
def driver():
    """A fight whose turn order is Ann, a squad of three, Bob. Each has 10 HP."""
    return GameDriver("basic", "add Ann side=party init=20; add K x3 squad init=10; add Bob side=party init=5; start")


def advance_turns(driver, turn_count):
    """Execute `next` `turn_count` times, and return the name of the active combatant after each."""
    return [driver("next").state["active"] for _ in range(turn_count)]


def test_squad_shares_initiative_roll_and_turn():
    driver = GameDriver("basic", "add K x3 squad; add Ann; dice 4 9; start")
    assert driver.list_values("initiative") == [9, 4, 4, 4]
    assert driver.list_values("squad") == [None, "K", "K", "K"]
    assert advance_turns(driver, 3) == ["K 1", "Ann", "K 1"]


def test_squad_added_during_fight_rolls_initiative_once(driver):
    driver("dice 7; add Rat x2 squad").assert_combatant("Rat 2", initiative=7)
    assert advance_turns(driver, 3) == ["K 1", "Rat 1", "Bob"]


def test_first_living_squad_member_is_active(driver):
    driver("kill k1")
    assert advance_turns(driver, 3) == ["K 2", "Bob", "Ann"]


def test_dead_squad_is_skipped(driver):
    driver("kill k1; kill k2-3")
    assert advance_turns(driver, 1) == ["Bob"]


def test_member_effects_tick_at_start_and_end_of_squad_turn(driver):
    driver("effect k3 acid damage=1 at=start; effect k1 burning damage=2 at=end")

    driver("next")
    driver.assert_combatant("K 3", hp=10 - 1)
    driver.assert_combatant("K 1", hp=10)

    driver("next")
    driver.assert_combatant("K 3", hp=10 - 1)
    driver.assert_combatant("K 1", hp=10 - 2)


def test_member_that_leaves_squad_gets_separate_turn(driver):
    driver("set k2 squad=no")
    assert advance_turns(driver, 4) == ["K 1", "K 2", "Bob", "Ann"]


def test_combatants_that_form_squad_share_turn(driver):
    driver("set Ann,Bob squad=yes")
    assert driver.turn_order[:2] == ["Ann", "Bob"]
    assert advance_turns(driver, 1) == ["K 1"]


def test_removing_active_member_keeps_squad_turn(driver):
    assert driver("next; remove k1").turn == (1, "K 2", 0)


def test_squad_stays_contiguous_in_turn_order(driver):
    turn_order = driver("add Elf init=10 side=ally; move Bob after k1").turn_order
    squad_index = turn_order.index("K 1")
    assert turn_order[squad_index : squad_index + 3] == ["K 1", "K 2", "K 3"]


def test_marker_takes_turns_but_cannot_be_targeted(driver):
    driver("add Lair init=15 marker; damage @all 1; kill @foes").assert_combatant("Lair", hp=None, conditions=[])
    assert "marker" in driver.assert_rejected("damage Lair 1")
    assert advance_turns(driver, 2) == ["Lair", "Bob"]


def test_move_does_not_repeat_per_turn_effect(driver):
    driver("effect Bob acid damage=1 at=start; next; next; move Bob before Ann; move Bob after k3")
    driver("round").assert_combatant("Bob", hp=10 - 1)


def test_initiative_change_does_not_repeat_per_turn_effect(driver):
    driver("effect Ann acid damage=1 at=start; round").assert_combatant("Ann", hp=10 - 1)
    driver("initiative Ann 1")
    assert advance_turns(driver, 3) == ["K 1", "Bob", "Ann"]
    driver.assert_combatant("Ann", hp=10 - 1)


def test_reroll_does_not_repeat_per_turn_effect():
    driver = GameDriver("basic", "add A; add B; dice 9 3; start; effect B acid damage=1 at=start; next")
    driver("dice 1 20; reroll")
    assert driver.turn == (1, "B", 0)
    driver.assert_combatant("B", hp=10 - 1)


def test_initiative_each_round_setting_rerolls_turn_order():
    write_file("each.toml", 'extends = "basic"\ninitiative_each_round = true')
    driver = GameDriver("each.toml", "add A; add B; dice 9 3; start; next; dice 1 20; next")
    assert driver.turn == (2, "B", 6)
    assert driver.turn_order == ["B", "A"]
