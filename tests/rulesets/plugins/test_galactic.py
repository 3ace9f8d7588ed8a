"""Tests the plugins of the galactic ruleset: serious wounds, the last stand, temporary damage and the tank."""

import pytest

from tests.driver import GameDriver, write_file

BRUTE_AT_0_HP_SCRIPT = 'add Kara attacks="Pistol +6 2 ranged"; add Brute hp=10 reduction=5; set Brute hp=0'
# A natural 1 on the recovery check causes a complication.
COMPLICATION_SCRIPT = "add Ada party hp=30 wounds=1; dice 1; rest"


@pytest.fixture
def driver():
    """A game in which Ada's wound threshold is 13 (10 + CON + STR), and Bob and Bot have 10 HP."""
    return GameDriver("galactic", "add Ada hp=30 con=1 str=2; add Bob int=2; add Bot medic=yes")


def test_hit_at_threshold_causes_wound(driver):
    driver("damage Ada 12").assert_combatant("Ada", wounds=0)
    driver("dice pass; damage Ada 13").assert_combatant("Ada", wounds=1)


def test_hit_above_threshold_that_drops_hp_to_0_causes_one_wound(driver):
    driver("dice pass; damage Ada 99").assert_combatant("Ada", hp=0, wounds=1)


def test_weakened_combatant_rolls_d12(driver):
    driver("dice fail 6; damage Ada 30; effect Bob weakened; dice 13")
    assert "d12 cannot show 13" in driver.assert_rejected("aid Ada by=Bob")


def test_second_wound_while_fainted_needs_no_check_and_does_not_delay_waking(driver):
    # The check fails (8 + CON < 10), so Ada faints for 2 minutes.
    driver("dice 8 2; damage Ada 13; damage Ada 13; wait 119s")
    driver.assert_combatant("Ada", wounds=2, conditions=["fainted", "weakened"])
    driver("dice 9; wait 1s").assert_combatant("Ada", status="up")


def test_coma_ends_without_third_check(driver):
    # Ada faints for 1 minute, then is comatose for 2 hours.
    driver("dice fail 1 fail 2; damage Ada 13; wait 2h")
    driver.assert_combatant("Ada", conditions=["comatose", "weakened"])
    driver("wait 1m").assert_combatant("Ada", status="up")


def test_combatant_dies_one_hour_after_first_hit_at_0_hp(driver):
    driver("dice pass; damage Ada 30").assert_combatant("Ada", status="up")
    driver("damage Ada 20; wait 59m; damage Ada 1")
    driver.assert_combatant("Ada", wounds=2, conditions=["dying", "weakened"])
    driver("wait 1m").assert_combatant("Ada", status="dead")


def test_doom_requires_dying_target(driver):
    assert "not dying" in driver.assert_rejected("doom Ada 1r")


def test_doom_sets_time_of_death(driver):
    driver("set Ada hp=0; damage Ada 1; doom Ada 2r; round").assert_combatant("Ada", status="down")
    driver("round").assert_combatant("Ada", status="dead")


# First aid needs d20 + INT >= 15, or a medic. The die 2 is the number of minutes until the patient wakes.
@pytest.mark.parametrize(
    ("aid_script", "expected_hp"),
    [("dice 13 2; aid Ada by=Bob", 1), ("dice 2; aid Ada by=Bot", 1), ("dice 2; heal Ada 5", 5)],
)
def test_first_aid_or_healing_stabilizes(driver, aid_script, expected_hp):
    driver("set Ada hp=0; damage Ada 1; dice 12; aid Ada by=Bob").assert_combatant("Ada", conditions=["dying"])
    driver(aid_script).assert_combatant("Ada", conditions=["stabilized"])
    driver("wait 2m").assert_combatant("Ada", hp=expected_hp, status="up")


def test_temporary_damage_knocks_out_above_current_hp_without_wound(driver):
    driver("damage Ada 30 temp").assert_combatant("Ada", status="up", wounds=0)
    driver("damage Ada 1").assert_combatant("Ada", conditions=["knocked_out"])


def test_temporary_damage_recovery_is_timed_from_first_hit(driver):
    # Bob recovers CON points per minute: at 60 and at 120 seconds.
    driver("set Bob con=4; damage Bob 6 temp; wait 30s; damage Bob 5 temp; wait 90s")
    driver.assert_combatant("Bob", temporary=6 + 5 - 2 * 4, status="down")
    driver("wait 1m").assert_combatant("Bob", temporary=0, status="up")


def test_care_doubles_long_rest_healing(driver):
    healing = 3 + 1 + 1  # The hit die, CON and the level.
    driver("set Ada hp=1; wait 9d; dice 3; rest").assert_combatant("Ada", hp=1 + healing)
    driver("dice 3; rest care").assert_combatant("Ada", hp=1 + healing + 2 * healing)


def test_long_rest_healing_is_never_negative(driver):
    driver("set Ada hp=16; set Ada con=-5; dice 1; rest").assert_combatant("Ada", hp=16)


def test_long_rest_rolls_one_wound_recovery_check(driver):
    # The check needs d12 + CON + bonus >= 8.
    driver("dice pass; damage Ada 13; heal Ada 13; dice 6; rest").assert_combatant("Ada", wounds=1)
    driver("dice 5; rest bonus=2").assert_combatant("Ada", wounds=0, conditions=[])


def test_complication_adds_wound_each_night_without_care(driver):
    driver("dice pass; damage Ada 13; heal Ada 13; dice 1; rest bonus=9")
    assert "needs a night with care" in driver.journal[-1]
    driver("rest").assert_combatant("Ada", wounds=2)
    driver("dice 12; rest care").assert_combatant("Ada", wounds=1, conditions=["weakened"])


def test_tank_requires_serious_wound(driver):
    assert "no serious wound" in driver.assert_rejected("use Ada tank")


def test_tank_heals_wound_after_rolled_hours(driver):
    driver("dice pass 3; damage Ada 13; use Ada tank; wait 179m").assert_combatant("Ada", wounds=1)
    driver("wait 1m").assert_combatant("Ada", wounds=0)


def test_conditions_end_on_full_healing_or_long_rest(driver):
    driver("set Ada hp=29; effect Ada wounded; effect Ada confused; effect Ada prone; heal Ada 1")
    driver.assert_combatant("Ada", conditions=["confused", "prone"])
    driver("rest").assert_combatant("Ada", conditions=[])


def test_second_recovery_check_within_one_day_logs_warning():
    write_file("ours.toml", 'extends = "galactic"\nnight.hours_apart = 0')
    driver = GameDriver("ours.toml", "add Ada party hp=40; dice 12; damage Ada 15; dice 1 2; rest")
    assert "one a day" not in "\n".join(driver.journal)
    driver("dice 1 2; rest")
    assert "one a day" in "\n".join(driver.journal)


@pytest.mark.parametrize(
    "hit_script", ["attack Brute by=Kara hit", "damage Brute 2", "effect Brute braced takes=-9; damage Brute 2"]
)
def test_fully_reduced_hit_ends_last_stand(hit_script):
    driver = GameDriver("galactic", f"{BRUTE_AT_0_HP_SCRIPT}; {hit_script}")
    driver.assert_combatant("Brute", hp=0, status="down")


@pytest.mark.parametrize("script", ["damage Brute 0", "set Brute immune=fire; damage Brute 9 fire"])
def test_zero_damage_or_immunity_does_not_end_last_stand(script):
    driver = GameDriver("galactic", f"{BRUTE_AT_0_HP_SCRIPT}; {script}")
    driver.assert_combatant("Brute", status="up")


def test_reduction_cancels_hit_above_0_hp():
    GameDriver("galactic", "add Brute hp=10 reduction=5; damage Brute 2").assert_combatant("Brute", hp=10)


def test_untreated_complication_causes_dying_after_7_nights():
    driver = GameDriver("galactic", f"{COMPLICATION_SCRIPT}; rest nights=6")
    driver.assert_combatant("Ada", status="up", hp=30)
    driver("rest").assert_combatant("Ada", hp=0, wounds=1 + 7, conditions=["complication", "dying", "weakened"])


def test_untreated_complication_kills_during_multi_night_rest():
    driver = GameDriver("galactic", f"{COMPLICATION_SCRIPT}; rest nights=30")
    driver.assert_combatant("Ada", status="dead", wounds=1 + 7)


@pytest.mark.parametrize("relapse_script", ["clear Ada complication; dice 1; rest", "dice 1; rest care"])
def test_new_complication_resets_night_count(relapse_script):
    driver = GameDriver("galactic", f"{COMPLICATION_SCRIPT}; rest nights=6; {relapse_script}; rest nights=6")
    driver.assert_combatant("Ada", status="up")
