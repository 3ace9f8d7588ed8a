"""Tests for the `check`, `damage` and `blast` commands."""

import pytest

from tests.driver import GameDriver


def assert_check_result(driver, *, passed, failed):
    """Assert that the last command reported exactly the names in `passed` and `failed`."""
    assert driver.reply.json_data["passed"] == passed
    assert driver.reply.json_data["failed"] == failed


# `passing_dice` is the worst roll that passes, and `failing_dice` the best roll that fails.
@pytest.mark.parametrize(
    ("ruleset_name", "script", "check_arguments", "passing_dice", "failing_dice"),
    [
        ("basic", "add A con=2", "con dc=12", "10", "9"),
        ("basic", "add A con=2 str=1", "con+str dc=12", "9", "8"),
        ("basic", "add A", "con dc=12 bonus=3", "9", "8"),
        ("basic", "add A", "con dc=12 adv", "1 12", "11 11"),
        ("basic", "add A", "con dc=12 dis", "12 20", "20 11"),
        ("5e", "add A dex=1 dex_save=6", "dex dc=12", "11", "10"),
        ("5e", "add A dex=1 dex_save=6", "dex_save dc=12", "6", "5"),
        ("pirate", "add A", "swim", "50", "51"),
        ("pirate", "add A swim=70; maim A leg", "swim", "40", "41"),  # A lost leg is -30.
        ("pirate", "add A", "swim bonus=10", "60", "61"),
        ("biohazard", "add A agility=4 per=4", "agility+per", "4 4", "4 5"),
        ("biohazard", "add A hp=5/20 agility=8", "agility", "2 2", "2 3"),  # A red E-CG is -4.
        ("biohazard", "add A hp=5/20 mind=8", "mind", "4 4", "4 5"),  # `mind` alone has no penalty.
        ("biohazard", "add A hp=5/20 mind=5", "mind+agility", "2 2", "2 3"),
    ],
)
def test_check_threshold(ruleset_name, script, check_arguments, passing_dice, failing_dice):
    driver = GameDriver(ruleset_name, script)

    driver(f"dice {passing_dice}; check A {check_arguments}")
    assert_check_result(driver, passed=["A"], failed=[])

    driver(f"dice {failing_dice}; check A {check_arguments}")
    assert_check_result(driver, passed=[], failed=["A"])
    assert not driver.game.dice_queue


def test_check_without_difficulty_reports_only_total():
    driver = GameDriver("basic", "add A con=2; dice 9; check A con")
    assert_check_result(driver, passed=[], failed=[])
    assert driver.last_journal_lines[0].startswith("A checks CON: 11")


def test_condition_die_applies_only_to_listed_stats():
    driver = GameDriver("galactic", "add A; effect A confused; dice 13")
    assert "d12 cannot show 13" in driver.assert_rejected("check A int dc=10")
    assert driver("check A con dc=10").reply.json_data["passed"] == ["A"]


def test_climb_check_fails_after_losing_both_arms():
    driver = GameDriver("pirate", "add A climb=99; maim A arm; maim A arm; dice 1; check A climb")
    assert driver.reply.json_data["failed"] == ["A"]


def test_biohazard_check_reports_margin():
    driver = GameDriver("biohazard", "add A mind=8; dice 1 2; check A mind")
    assert "margin +5" in driver.last_journal_lines[0]  # 8 - (1 + 2)


@pytest.mark.parametrize(
    ("ruleset_name", "target_options", "damage_arguments", "dice", "expected_damage"),
    [
        ("basic", "", "9 save=dex:12", "12", 9 // 2),
        ("basic", "", "9 save=dex:12", "11", 9),
        ("basic", "", "9 save=dex:12 negates", "12", 0),
        ("5e", "dex_save=5", "9 save=dex:12", "7", 9 // 2),
        ("5e", "dex=5", "9 save=dex:12", "7", 9 // 2),
        ("basic", "", "1d6+1 crit", "3", 2 * (3 + 1)),
        ("basic", "", "5 crit margin=2", "", 2 * (5 + 2)),
        ("basic", "", "5 crit half", "", 5),
        ("basic", "reduction=3", "11 half", "", 11 // 2 - 3),
        ("basic", "reduction=3", "2", "", 0),
        ("basic", "reduction=3", "9 pierce", "", 9),
        ("basic", "reduction=3", "9 piercing", "", 9 - 3),
        ("house", "reduction=3", "9 piercing", "", 9),  # Not a damage type here: an alias of `pierce`.
        ("basic", "reduction=3 resist=cold", "9 cold", "", (9 - 3) // 2),
        ("basic", "reduction=3 vulnerable=cold", "9 cold", "", (9 - 3) * 2),
        ("basic", "resist=cold", "9 fire", "", 9),
        ("basic", "resist=cold", "9", "", 9),
        ("basic", 'resist="cold, acid"', "9 acid", "", 9 // 2),
        ("basic", "resist=cold", "9 cold pierce", "", 9 // 2),
        ("basic", "immune=cold vulnerable=cold", "9 cold", "", 0),
        ("basic", "resist=cold vulnerable=cold", "9 cold", "", 9 // 2 * 2),
        ("house", "armor=2/9 resist=fire", "9 fire", "", (9 - 2) // 2),
        ("5e", 'resist=cold counters="temp_hp 3"', "10 cold", "", 10 // 2 - 3),
    ],
)
def test_damage_calculation(ruleset_name, target_options, damage_arguments, dice, expected_damage):
    driver = GameDriver(ruleset_name, f"add A hp=100 {target_options}; dice {dice}; damage A {damage_arguments}")
    driver.assert_combatant("A", hp=100 - expected_damage)


def test_reduction_applies_before_armor_wear():
    driver = GameDriver("house", "add A reduction=3 armor=2/9; damage A 4")
    driver.assert_combatant("A", hp=10, armor_left=9 - (4 - 3))


def test_resistance_applies_per_damage_part():
    driver = GameDriver("basic", 'add A attacks="Bite +0 7 piercing plus 5 fire"; add T hp=50 resist=fire reduction=2')
    driver("attack T by=A hit").assert_combatant("T", hp=50 - (7 - 2) - 5 // 2)


def test_damage_parts_count_as_one_hit_for_wound_threshold():
    driver = GameDriver("galactic", 'add A attacks="Bite +0 6 plus 5 fire"; add T hp=50')
    # Neither part alone reaches the wound threshold of 10.
    driver("dice pass; attack T by=A hit").assert_combatant("T", hp=50 - (6 + 5), wounds=1)


def test_effect_damage_ignores_reduction():
    driver = GameDriver("basic", "add A reduction=5; effect A acid damage=2; wait 2r")
    driver.assert_combatant("A", hp=10 - 2 * 2)


@pytest.mark.parametrize(
    ("ruleset_name", "command", "expected_message"),
    [
        ("pirate", "damage A 3 cold", "basic"),
        ("basic", "set A resist=clod", "cold"),
        ("basic", "damage A 3 negates", "save="),
        ("basic", "damage A 3 save=dex", "dex"),
        ("basic", "check A dxe", "dex"),
    ],
)
def test_invalid_argument_is_rejected_with_hint(ruleset_name, command, expected_message):
    assert expected_message in GameDriver(ruleset_name, "add A").assert_rejected(command)


def test_blast_damage_depends_on_distance():
    # The outermost ring deals 1d6 and ends at 50 m.
    driver = GameDriver("biohazard", "add A; add B; add C; dice 4; blast A:contact,B:50,C:51")
    driver.assert_combatant("A", status="dead")
    driver.assert_combatant("B", hp=20 - 4)
    driver.assert_combatant("C", hp=20)
    assert "grenade" in " ".join(driver.last_journal_lines).lower()


def test_check_accepts_stat_prefix():
    driver = GameDriver("biohazard", "add Ann; dice 1 2; check Ann agi")
    assert "passes a check (agility)" in driver.journal[-1]
