"""Tests the plugins of the biohazard ruleset: E-CG, aiming, armor, poison, ink ribbons and blasts."""

import pytest

from tests.driver import GameDriver

ORANGE_PENALTY = -2
RED_PENALTY = -4
FAILED_AID_PENALTY = -1


@pytest.fixture
def driver():
    """A game with Jill and the medic Doc. Both have 20 HP, and 3 in every stat that is not set."""
    return GameDriver("biohazard", "add Jill init=1 ribbons=1; add Doc init=2 medic=yes mind=4")


@pytest.mark.parametrize(
    ("hp", "expected_band"), [(16, "green"), (15, "yellow"), (11, "yellow"), (10, "orange"), (5, "red")]
)
def test_health_band_depends_on_hp(driver, hp, expected_band):
    driver(f"set Jill hp={hp}").assert_combatant("Jill", ecg=expected_band)


def test_band_penalty_lowers_check_targets(driver):
    # The poison check fails (2 + 3 > 6 + ORANGE_PENALTY) and deals 4 damage.
    driver("set Jill hp=10; dice 2 3 4; poison Jill now")
    driver.assert_combatant("Jill", hp=10 - 4, penalty=ORANGE_PENALTY)
    # The first aid check fails (2 + 2 > 7 + RED_PENALTY).
    driver("set Doc hp=5; dice 2 2; aid Jill by=Doc")
    driver.assert_combatant("Jill", penalty=ORANGE_PENALTY + FAILED_AID_PENALTY)


def test_dying_combatant_dies_at_start_of_next_turn(driver):
    driver("start; next; damage Jill 30; next").assert_combatant("Jill", hp=0, conditions=["dying"])
    driver("next").assert_combatant("Jill", status="dead")


def test_dying_combatant_dies_after_one_round_outside_fight(driver):
    driver("damage Jill,Doc 30; wait 4s; heal Doc 1; wait 1s")  # A round lasts 5 seconds.
    driver.assert_combatant("Jill", status="dead")
    driver.assert_combatant("Doc", status="up")


def test_first_aid_requires_orange_or_red_patient(driver):
    assert "orange or red" in driver.assert_rejected("aid Jill by=Doc")


def test_first_aid_requires_medic(driver):
    assert "not a medic" in driver("damage Doc 10").assert_rejected("aid Doc by=Jill")


def test_first_aid_suspends_penalty_until_next_hit(driver):
    driver("damage Doc 10; heal Doc 10; damage Jill 20; dice 3 4; aid Jill by=Doc")
    driver.assert_combatant("Jill", hp=1, penalty=0, conditions=["relieved"])
    driver("heal Jill 2; damage Jill 1").assert_combatant("Jill", penalty=RED_PENALTY)


def test_failed_aid_penalties_accumulate_until_yellow_band(driver):
    driver("set Jill hp=10; aid Jill fail; aid Jill fail")
    driver.assert_combatant("Jill", penalty=ORANGE_PENALTY + 2 * FAILED_AID_PENALTY)
    driver("heal Jill 1; damage Jill 1").assert_combatant("Jill", penalty=ORANGE_PENALTY)


def test_failed_aid_kills_at_0_hp(driver):
    driver("set Jill hp=10; damage Jill 10; aid Jill fail").assert_combatant("Jill", status="dead")


def test_margin_adds_to_damage(driver):
    driver("damage Doc 3 margin=2").assert_combatant("Doc", hp=20 - (3 + 2))


def test_aim_bonus_rises_once_per_round_up_to_3_until_cleared(driver):
    driver("start; next; effect Doc aiming; next; effect Doc aiming").assert_combatant("Doc", aim=1)
    driver("round; effect Doc aiming;" * 3).assert_combatant("Doc", aim=3)
    driver("clear Doc aiming").assert_combatant("Doc", aim=0)


def test_armor_loses_durability_until_replaced(driver):
    # The armor absorbs up to 2 damage per hit, and 3 in total.
    driver("set Jill armor=2/3; damage Jill 5; damage Jill 5; damage Jill 5")
    driver.assert_combatant("Jill", hp=20 - (5 - 2) - (5 - 1) - 5, armor_left=0)
    driver("set Jill armor=leather_jacket").assert_combatant("Jill", armor_left=3)


def test_repeated_poisoning_keeps_original_schedule(driver):
    # The immediate check passes and costs 1 HP. The scheduled check fails at 5 minutes and costs 4.
    driver("poison Jill; wait 4m; poison Jill; dice pass; poison Jill now; dice fail 4; wait 1m")
    driver.assert_combatant("Jill", hp=20 - 1 - 4)


def test_ribbon_restores_saved_band_instead_of_death(driver):
    driver("damage Jill 11; use Jill ribbon; poison Jill; damage Jill 20")
    driver.assert_combatant("Jill", hp=0, saved_at="orange")
    # 10 HP is the upper bound of the orange band.
    driver("round").assert_combatant("Jill", hp=10, conditions=[], saved_at=None, ribbons=0)


def test_ribbon_does_not_prevent_kill_command(driver):
    driver("set Doc ribbons=1; use Doc ribbon; kill Doc").assert_combatant("Doc", status="dead")


@pytest.mark.parametrize(
    ("line", "expected_message"), [("use Jill red_herb", "mix it"), ("use Jill mixed_herb", "medic or mixing kit")]
)
def test_unprepared_herb_is_rejected(driver, line, expected_message):
    driver("set Jill hp=1/40; poison Jill")
    assert expected_message in driver.assert_rejected(line)


def test_herbs_and_spray_heal_and_cure_poison(driver):
    driver("set Jill hp=1/40; poison Jill")
    driver("dice 1 2 2 3 3 3; use Jill green_herb; use Jill mixed_herb by=Doc; use Jill spray; use Jill blue_herb")
    # The green herb heals 1d6, the mixed herb 2d6+2, and the spray 3d6.
    driver.assert_combatant("Jill", hp=1 + 1 + (2 + 2 + 2) + (3 + 3 + 3), conditions=[])


@pytest.mark.parametrize(
    ("distance", "dice_count"), [("5", 5), ("5,5", 3), ("30 m", 2), ("50", 1), ("51", 0), ("2 cover", 0)]
)
def test_blast_damage_depends_on_distance(driver, distance, dice_count):
    driver(f"dice {'1 ' * dice_count}; blast Jill,Doc {distance}")
    driver.assert_combatant("Jill", hp=20 - dice_count)
    driver.assert_combatant("Doc", hp=20 - dice_count)


def test_contact_blast_kills_only_humans(driver):
    driver("set Doc human=no; dice 1 1 1 1 1; blast @all contact")
    driver.assert_combatant("Jill", status="dead")
    driver.assert_combatant("Doc", hp=20 - 5)


def test_dazzled_lasts_one_hour_by_default(driver):
    driver("effect Jill dazzled; effect Doc dazzled 2h; wait 1h")
    driver.assert_combatant("Jill", conditions=[])
    driver.assert_combatant("Doc", conditions=["dazzled"])


def test_status_line_reports_ribbon_instead_of_death(run_cli):
    script = "add Ann party ribbons=1 init=1\nadd Orc init=9\nuse Ann ribbon\nstart\ndamage Ann 30\nstate"
    output = run_cli("run", "-", "--rules", "biohazard", script=script).out
    [status_line] = [line for line in output.splitlines() if "0/20 ·" in line and "Ann" in line]
    assert "ribbon will save" in status_line
    assert "dies" not in status_line
