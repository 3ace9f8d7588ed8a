"""Tests for the rules that all rulesets share: damage, death, healing, rests and minions."""

import pytest

from tests.driver import GameDriver

SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 24 * SECONDS_PER_HOUR


def test_knocked_out_ends_only_when_temporary_damage_is_healed():
    driver = GameDriver("house", "add A hp=5; damage A 6 temp; damage A 5; heal A 5")
    driver.assert_combatant("A", status="down", conditions=["knocked_out"])
    assert "temporary damage is gone" in driver.assert_rejected("clear A knocked_out")
    driver("heal A 6 temp").assert_combatant("A", status="up")


def test_damage_applies_margin_then_half_then_armor():
    driver = GameDriver("house", "add A hp=20 armor=2/9; add B hp=20; dice 3 4; damage A,B 2d6 margin=2 half")
    damage = (3 + 4 + 2) // 2
    driver.assert_combatant("A", hp=20 - (damage - 2), armor_left=9 - 2)
    driver.assert_combatant("B", hp=20 - damage)


def test_fully_absorbed_hit_wears_armor_without_restarting_bleeding():
    driver = GameDriver("house", "add A hp=1 armor=5/9; damage A 1 pierce; aid A pass; damage A 3")
    driver.assert_combatant("A", hp=0, armor_left=9 - 3, conditions=["collapsed"])


def test_effect_damage_bypasses_armor():
    driver = GameDriver("house", "add A hp=3 armor=5/9; effect A acid 1r damage=3; round")
    driver.assert_combatant("A", armor_left=9, status="down")


def test_effect_damage_ignores_wound_threshold():
    driver = GameDriver("galactic", "add A hp=40; effect A acid 1r damage=30; round")
    driver.assert_combatant("A", wounds=0)


@pytest.mark.parametrize(
    "command", ["damage A 1", "heal A 1", "poison A", "effect A prone", "use A spray", "aid A pass"]
)
def test_command_on_dead_combatant_is_rejected(command):
    assert "is dead" in GameDriver("house", "add A; kill A").assert_rejected(command)


def test_group_healing_skips_dead_and_stops_at_max_hp():
    driver = GameDriver("house", "add A; add B hp=5/9; kill A; heal @all 99")
    driver.assert_combatant("A", status="dead")
    driver.assert_combatant("B", hp=9)


def test_serious_wound_persists_through_death_and_revival():
    driver = GameDriver("galactic", "add A hp=30; dice pass; damage A 10; damage A 3 temp; kill A")
    driver.assert_combatant("A", hp=30 - 10, temporary=0, wounds=1, conditions=[])
    driver("revive A").assert_combatant("A", hp=1, status="up", conditions=["weakened"])


# The poison check is d20+con against 10. A success costs 1 HP, and a failure 1d6.
@pytest.mark.parametrize(("dice", "expected_hp"), [("8", 10 - 1), ("7 5", 10 - 5)])
def test_check_succeeds_when_total_equals_difficulty(dice, expected_hp):
    GameDriver("house", f"add A con=2; dice {dice}; poison A now").assert_combatant("A", hp=expected_hp)


@pytest.mark.parametrize(
    ("ruleset_name", "expected_hp"), [("pirate", 5 + 39 // 10), ("biohazard", 5 + 1), ("basic", 39)]
)
def test_long_rest_heals_only_resting_combatant(ruleset_name, expected_hp):
    driver = GameDriver(ruleset_name, "add A hp=5/39; add B hp=5/39; rest A")
    driver.assert_combatant("A", hp=expected_hp)
    driver.assert_combatant("B", hp=5)
    assert driver.turn == (0, None, 8 * SECONDS_PER_HOUR)


def test_rest_of_several_nights_takes_whole_days():
    driver = GameDriver("pirate", "add A hp=1/30 init=1; rest nights=3")
    driver.assert_combatant("A", hp=1 + 3 * 3)  # Each night restores a tenth of 30 HP.
    assert driver.turn == (0, None, 3 * SECONDS_PER_DAY)


def test_short_rest_is_rejected_during_fight():
    driver = GameDriver("pirate", "add A hp=1/30 init=1; start")
    assert "during a fight" in driver.assert_rejected("nap")


def test_only_minions_die_at_zero_hp():
    driver = GameDriver("house", "add Rat x2; add Cat x2 minion=no; add Pal x2 side=ally; damage r1,c1,p1 10")
    driver.assert_combatant("Rat 1", status="dead")
    driver.assert_combatant("Cat 1", status="down")
    driver.assert_combatant("Pal 1", status="down")


def test_minion_takes_no_burn():
    GameDriver("house", "add Rat x2; damage r2 9 fire").assert_combatant("Rat 2", burns=0)


def test_minion_takes_no_serious_wound():
    GameDriver("galactic", "add Bot x2 hp=30; damage b1 20").assert_combatant("Bot 1", wounds=0)


def test_setting_negative_hp_updates_status_without_rolling():
    driver = GameDriver("house", "add A")
    driver("set A hp=-3").assert_combatant("A", conditions=["bleeding", "collapsed"])
    driver("set A hp=-21").assert_combatant("A", status="dead")  # The death threshold is -20.


def test_setting_zero_hp_causes_no_serious_wound():
    GameDriver("galactic", "add A; set A hp=0").assert_combatant("A", wounds=0, status="up")


def test_setting_positive_hp_cancels_pending_death():
    GameDriver("biohazard", "add A; set A hp=0; set A hp=4; wait 1h").assert_combatant("A", status="up")


@pytest.mark.parametrize(
    ("ruleset_name", "command", "supporting_rulesets"),
    [
        ("basic", "poison A", "house, pirate, biohazard"),
        ("pirate", "damage A 1 temp", "house, galactic"),
        ("house", "use A ribbon", "biohazard"),
        ("galactic", "set A armor=1/3", "house, biohazard"),
        ("biohazard", "maim A eye", "house, pirate"),
        ("house", "doom A 1r", "galactic, biohazard"),
    ],
)
def test_disabled_plugin_error_lists_supporting_rulesets(ruleset_name, command, supporting_rulesets):
    message = GameDriver(ruleset_name, "add A").assert_rejected(command)
    assert message.endswith(f"These have it: {supporting_rulesets}.")


@pytest.mark.parametrize(
    ("ruleset_name", "script", "expected"),
    [
        # At 0 HP or less, the plugin's own bleeding costs 1 HP per round.
        ("pirate", "add A hp=4; effect A bleeding 3r damage=2; wait 6r", {"hp": 4 - 3 * 2 - 4}),
        ("pirate", "add A; damage A 10; effect A bleeding 1r damage=2; wait 3r", {"hp": 0 - 2 - 3}),
        (
            "biohazard",
            "add A; effect A poisoned 2r damage=1; poison A; wait 1m",
            {"hp": 20 - 2 * 1, "conditions": ["poisoned"]},
        ),
        ("galactic", "add A hp=30; effect A weakened 1r; dice 12; damage A 12; round", {"conditions": ["weakened"]}),
    ],
)
def test_effect_expiry_keeps_plugin_condition_of_same_name(ruleset_name, script, expected):
    GameDriver(ruleset_name, script).assert_combatant("A", **expected)


def test_effect_named_like_plugin_condition_expires_normally():
    GameDriver("house", "add A; effect A poisoned 1m; wait 1h").assert_combatant("A", hp=10, conditions=[])
