"""Tests that command arguments are parsed as intended, and that extra or conflicting ones are rejected."""

import pytest

from tests.driver import GameDriver


@pytest.mark.parametrize(
    ("selector", "expected_names"),
    [
        ("@up", ["Kobold 1", "Kobold 12", "Vex Junior", "Capitaine Vex"]),
        ("@down", ["Kobold 2"]),
        ("k1-11", ["Kobold 1", "Kobold 2"]),
        ("kob*", ["Kobold 1", "Kobold 2", "Kobold 12"]),
        ("vex", ["Vex Junior"]),
        ("jun", ["Vex Junior"]),
    ],
)
def test_selector_matches_groups_ranges_and_prefixes(selector, expected_names):
    driver = GameDriver(
        "basic", "add Kobold x12 minion=no; remove k3-11; add Vex Junior; add Capitaine Vex; damage k2 10"
    )
    driver(f"give {selector} luck")
    recipient_names = [combatant["name"] for combatant in driver.state["combatants"] if combatant["counters"]]
    assert recipient_names == expected_names


def test_ambiguous_name_error_suggests_wildcard():
    driver = GameDriver("basic", "add Kobold x2")
    assert "kob*" in driver.assert_rejected("damage kob 1")


@pytest.mark.parametrize(
    ("arguments", "expected_name", "field", "expected_value"),
    [
        ("Spy hidden", "Spy", "hidden", True),
        ("Spy caché", "Spy", "hidden", True),
        ("Rat minion", "Rat", "minion", True),
        ("Goblin Minion", "Goblin Minion", "minion", False),
        ('"Spy hidden"', "Spy hidden", "hidden", False),
        ("Ann party hp=4", "Ann", "side", "party"),
        ("Ann hp=4 party", "Ann", "side", "party"),
        ("Wolf AC 13 HP 11", "Wolf", "max_hp", 11),
        ("Ghoul init=+2", "Ghoul", "init", "d20+2"),
    ],
)
def test_add_separates_name_from_options(arguments, expected_name, field, expected_value):
    [combatant] = GameDriver("basic", f"add {arguments}").game.encounter.combatants
    assert combatant.name == expected_name
    assert getattr(combatant, field) == expected_value


def test_initiative_bonus_is_added_to_first_term_of_ruleset_formula():
    driver = GameDriver("galactic", "add A dex=3 init=+2; start")
    driver.assert_combatant("A", initiative=10 + 2)  # The ruleset's formula is 10+dex+per.


def test_set_hp_accepts_dice_and_signed_values():
    driver = GameDriver("pirate", "add A hp=20; dice 3; set A hp-=1d6")
    driver.assert_combatant("A", hp=20 - 3)

    # A plus sign makes the value relative, but a negative value is absolute.
    driver("set A hp=+2")
    driver.assert_combatant("A", hp=20 - 3 + 2)

    driver("set A hp=-9")
    driver.assert_combatant("A", hp=-9, status="down")


@pytest.mark.parametrize(
    "line",
    [
        "next 3",
        "start now",
        "kill Ann 3",
        "heal Ann 3 fire",
        "damage Ann 3 4",
        "damage Ann 3 fire cold",
        "damage Ann 3 margin=1 margin=2",
        "effect Ann held 1r 2r",
        "effect Ann held 1r until=Bob",
        "effect Ann held every=1m",
        "effect Ann held at=start",
        "effect Ann acid damage=1 heal=1",
        "effect Ann acid damage=1 at=start every=1m",
        "set Ann hp=3 hp=4",
        "set Ann 3",
        "add Orc x2 x3",
        "add 2 Orc x3",
        "add Orc party foe",
        "wait 1h 1h",
        "give Ann luck -1",
        "alarm Torch",
        "alarm Torch off every=1m",
        "time 24:30",
        "check Ann con 12 dc=13",
        "aid Ann pass fail",
    ],
)
def test_extra_conflicting_or_invalid_argument_is_rejected(line):
    driver = GameDriver("basic", "add Ann init=2; add Bob init=1; start; dice 1 1 1 1")
    assert driver.assert_rejected(line)


def test_set_logs_old_and_new_value():
    driver = GameDriver("basic", "add A; set A level=4")
    assert "1 → 4" in driver.last_journal_lines[0]


def test_damage_logs_margin():
    [line] = GameDriver("biohazard", "add A hp=90; dice 6 2; damage A 2d6+1 margin=2").last_journal_lines
    assert "takes 11" in line  # 6 + 2 + 1, plus the margin of 2.
    assert "margin 2" in line.replace("+", "").replace("  ", " ")


@pytest.mark.parametrize(
    ("arguments", "combatant_count", "arrow_count"), [("arrows x20", 1, 20), ("arrows 5 x3", 3, 5)]
)
def test_multiplier_is_counter_quantity_only_after_bare_counter_name(arguments, combatant_count, arrow_count):
    driver = GameDriver("basic", f"add Gob counters={arguments}")
    assert driver.list_values("counters") == [{"arrows": arrow_count}] * combatant_count


@pytest.mark.parametrize("name", ["x26", "rope, hemp"])
def test_quoted_counter_name_round_trips_through_library(name):
    driver = GameDriver("basic", f'add Anne; give Anne "{name}" 2; keep Anne Model; add Model')
    assert driver.list_values("counters") == [{name: 2}] * 2


@pytest.mark.parametrize("stats", ["max_hp=20 hp=5/10", "hp=5/10 max_hp=20"])
def test_duplicate_max_hp_is_rejected(stats):
    assert "twice" in GameDriver("basic").assert_rejected(f"add A {stats}")


def test_added_combatant_is_ordered_by_incremented_initiative():
    driver = GameDriver("basic", "add A init=10; add B init=8; start; add C init=5 init+=4")
    assert driver.turn_order == ["A", "C", "B"]


def test_contest_against_group_whose_only_member_is_dead_is_rejected():
    driver = GameDriver("5e", "add Anne side=party; add Orc; kill Orc")
    assert "dead" in driver.assert_rejected("check Anne str vs=@foes")
