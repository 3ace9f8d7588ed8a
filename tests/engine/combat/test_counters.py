"""Tests for counters, and for the items and armor that rulesets define."""

import pytest

from tests.driver import GameDriver, write_file
from tracker.core.dice.answers import DiceMode

MAX_COUNTER_COUNT = 50


def get_nonzero_counters(driver, combatant_name):
    return {name: count for name, count in driver[combatant_name]["counters"].items() if count}


def create_driver_with_mana(mana_toml, script):
    """Execute `script` under a ruleset whose `[counters.mana]` section is `mana_toml`."""
    write_file("mine.toml", f'extends = "basic"\nnap.enabled = true\n[counters.mana]\n{mana_toml}')
    return GameDriver("mine.toml", script)


def test_give_and_take_keep_counter_within_bounds():
    driver = GameDriver("basic", 'add A counters="bullets 3/15"; give A luck; dice 4; give A luck 1d6; take A luck 2')
    driver("give A bullets 99; take A bullets")
    assert get_nonzero_counters(driver, "A") == {"bullets": 15 - 1, "luck": 1 + 4 - 2}
    assert "3" in driver.assert_rejected("take A luck 4")


def test_transfer_leaves_excess_with_source():
    driver = GameDriver("basic", 'add A counters="bullets 13/15"; add B counters="bullets 9"; give A bullets 5 from=B')
    assert get_nonzero_counters(driver, "A") == {"bullets": 13 + 2}
    assert get_nonzero_counters(driver, "B") == {"bullets": 9 - 2}


def test_transfer_is_rejected_unless_source_covers_all_targets():
    driver = GameDriver("basic", 'add A x2; add B counters="luck 3"')
    assert "luck" in driver.assert_rejected("give A* luck 2 from=B")


def test_counter_name_is_case_insensitive():
    driver = GameDriver("basic", "add A; give A Luck; give A LUCK 2")
    assert list(get_nonzero_counters(driver, "A").values()) == [1 + 2]


def test_counter_over_limit_is_rejected():
    driver = GameDriver("basic", "add A")
    for index in range(MAX_COUNTER_COUNT):
        driver(f"give A coin{'s' * index}")
    assert str(MAX_COUNTER_COUNT) in driver.assert_rejected("give A luck")


def test_missing_item_error_names_combatant_that_has_it():
    driver = GameDriver(
        "biohazard", 'add Jill counters="spray 1"; add Chris hp=5/20 counters="green_herb 1"; dice 1 1 1'
    )
    assert "Jill" in driver.assert_rejected("use Chris spray")


def test_prepared_item_is_consumed_before_its_ingredients():
    driver = GameDriver("biohazard", 'add A hp=1/20 medic=yes counters="mixed_herb 1, green_herb 1, red_herb 1"')

    driver("dice 1 1; use A mixed_herb")
    assert get_nonzero_counters(driver, "A") == {"green_herb": 1, "red_herb": 1}

    driver("dice 1 1; use A mixed_herb")
    assert get_nonzero_counters(driver, "A") == {}
    driver.assert_combatant("A", hp=1 + 2 * 4)  # Each use heals 2d6+2.


def test_untracked_item_is_usable_without_counter():
    driver = GameDriver("biohazard", 'add A hp=1/20 counters="bullets 3"; dice 2; use A green_herb')
    driver.assert_combatant("A", hp=1 + 2)


@pytest.mark.parametrize("ruleset_name", ["pirate", "house"])
def test_potion_and_surgeon_kit_heal(ruleset_name):
    driver = GameDriver(ruleset_name, "add A hp=1/30; dice 6 5 4; use A potion; use A surgeon_kit")
    driver.assert_combatant("A", hp=1 + (6 + 5) + 4)


@pytest.mark.parametrize(("armor_name", "rating", "durability"), [("helmet", 2, 6), ("kevlar", 3, 15)])
@pytest.mark.parametrize("ruleset_name", ["biohazard", "house"])
def test_named_armor_has_rating_and_durability(ruleset_name, armor_name, rating, durability):
    driver = GameDriver(ruleset_name, f"add A hp=20 armor={armor_name}; damage A 5")
    driver.assert_combatant("A", hp=20 - (5 - rating), armor_left=durability - rating)


def test_counter_maximum_is_recomputed_from_formula():
    driver = create_driver_with_mana('max = "level*2"\nstarts_full = true', "add A level=3")
    assert get_nonzero_counters(driver, "A") == {"mana": 3 * 2}
    driver("set A level=5; give A mana 99")
    assert get_nonzero_counters(driver, "A") == {"mana": 5 * 2}


@pytest.mark.parametrize(
    ("refill", "unrelated_script", "refill_script"),
    [("turn", "start", "next"), ("nap", "wait 2h", "nap"), ("night", "nap", "rest"), ("fight", "rest", "start; end")],
)
def test_counter_refills_only_on_configured_event(refill, unrelated_script, refill_script):
    driver = create_driver_with_mana(
        f'max = 4\nstarts_full = true\nrefill = "{refill}"', "add Z init=9; add A init=1; take A mana 3"
    )
    driver(unrelated_script)
    assert get_nonzero_counters(driver, "A") == {"mana": 4 - 3}
    driver(refill_script)
    assert get_nonzero_counters(driver, "A") == {"mana": 4}


def test_full_commands_execute_once_on_reaching_maximum():
    driver = create_driver_with_mana('max = 2\nfull = ["damage self 3"]', "add A")
    driver("give A mana").assert_combatant("A", hp=10)
    driver("give A mana").assert_combatant("A", hp=10 - 3)
    driver("give A mana").assert_combatant("A", hp=10 - 3)


def test_non_stacking_counter_absorbs_highest_amount_given():
    driver = create_driver_with_mana(
        "absorbs = true\nstacks = false", "add A; give A mana 4; give A mana 3; give A mana 5; damage A 7"
    )
    driver.assert_combatant("A", hp=10 - (7 - 5))
    assert get_nonzero_counters(driver, "A") == {}


def test_item_stored_as_stat_refills():
    driver = GameDriver("biohazard", 'add Ana party counters="ribbon 1/3 night"; rest', dice_mode=DiceMode.AUTO)
    assert any(line.endswith("1 → 3") for line in driver.last_journal_lines), driver.last_journal_lines
