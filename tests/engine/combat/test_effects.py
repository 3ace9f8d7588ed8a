"""Tests for the timing of effects, and for concentration."""

import pytest

from tests.driver import GameDriver


@pytest.fixture
def driver():
    """A fight whose turn order is Ann, Bob, Orc. Each has 10 HP."""
    return GameDriver("basic", "add Ann side=party init=9; add Bob side=party init=5; add Orc init=1; start")


def test_effect_ticks_at_start_of_target_turn(driver):
    driver("effect Orc acid damage=2 at=start; next").assert_combatant("Orc", hp=10)
    driver("next").assert_combatant("Orc", hp=10 - 2)
    driver("next").assert_combatant("Orc", hp=10 - 2)


def test_per_turn_damage_ticks_each_round_outside_fight(driver):
    driver("effect Orc acid damage=1 at=end; end; wait 3r").assert_combatant("Orc", hp=10 - 3)


def test_per_turn_save_is_rolled_each_round_outside_fight(driver):
    driver("end; effect Bob held ends=con:13; dice 12 13; wait 5r").assert_combatant("Bob", conditions=[])


def test_keyword_in_first_position_is_parsed_as_effect_name(driver):
    driver("effect Bob secret; effect Bob concentration")
    driver.assert_combatant("Bob", conditions=["concentration", "secret"])


def test_delayed_effect_duration_starts_at_onset():
    driver = GameDriver("basic", "add A; effect A fever 1m after=1h")
    # The effect is active from 3600 s to 3660 s.
    driver("wait 3599s").assert_combatant("A", conditions=[])
    driver("wait 60s").assert_combatant("A", conditions=["fever"])
    driver("wait 1s").assert_combatant("A", conditions=[])


def test_death_cancels_delayed_effect():
    driver = GameDriver("basic", "add A; effect A fever after=1h; kill A; revive A; wait 2h")
    driver.assert_combatant("A", conditions=[])


def test_concentration_ends_with_its_last_effect(driver):
    driver("effect Ann,Orc held concentration by=Bob")
    driver("clear Ann held").assert_combatant("Bob", conditions=["concentrating"])
    driver("clear Orc held").assert_combatant("Bob", conditions=[])


@pytest.mark.parametrize("command", ["clear Ann concentrating", "kill Ann", "effect Ann fainted", "remove Ann"])
def test_effect_ends_with_concentration(driver, command):
    driver("effect Orc held concentration").assert_combatant("Orc", conditions=["held"])
    driver(command).assert_combatant("Orc", conditions=[])


def test_effect_expiry_ends_concentration(driver):
    driver("effect Orc held 1r concentration; round").assert_combatant("Ann", conditions=[])


def test_journal_reports_remaining_duration_of_replaced_effect(driver):
    driver("effect Orc held 5m; effect Orc held 1r")
    assert "the earlier one had 5 min left" in " ".join(driver.last_journal_lines)


def test_duration_is_rolled_once_for_all_targets():
    driver = GameDriver("basic", "add A x2; dice 3; effect @all dazed 1d6 minutes")  # 180 s
    assert driver("wait 179s").list_values("conditions") == [["dazed"], ["dazed"]]
    assert driver("wait 1s").list_values("conditions") == [[], []]


def test_setting_time_keeps_day_and_timers():
    driver = GameDriver("basic", "add A; wait 30h; effect A dazed 1h; time 1:00; wait 59m")
    driver.assert_combatant("A", conditions=["dazed"])
    assert driver.state["day"] == 2
    assert driver.state["time"] == "01:59:00"


def test_wait_until_current_time_advances_one_day():
    driver = GameDriver("basic", "add A; wait 30h; effect A dazed 1h; time 1:00; wait 59m")  # Day 2, 01:59
    assert driver("wait until 1:59").state["day"] == 3


def test_ending_concentration_cancels_delayed_effect(driver):
    driver("effect Orc held after=2r concentration; clear Ann concentrating; wait 3r")
    driver.assert_combatant("Orc", conditions=[])
