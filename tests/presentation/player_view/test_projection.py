"""Tests that the player view, recap and post disclose no secret information."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.driver import GameDriver, write_file
from tests.presentation.player_view.helpers import (
    build_view,
    create_recap_builder,
    format_player_output,
    list_visible_conditions,
    list_visible_journal_lines,
    list_visible_names,
)
from tracker.core.dice.answers import DiceMode
from tracker.core.errors import UserError
from tracker.rulesets.loader import BUILT_IN_RULESET_NAMES

# Every secret value contains "zz" or "777".
SETUP_SCRIPT = """add Ann side=party hp=40 defense=5 init=5 notes=zznote attacks="Axe +9 1d4";
add Ogre hp=777777 defense=3 init=4 notes=zzplan attacks="Club +9 1d4" counters="zzgold 7777";
add Zzspy hidden hp=30 defense=3 init=9 attacks="Zzdagger +9 1d4"; add Zzlair marker init=20;
add Rat x2 squad defense=3 init=1 attacks="Bite +9 1"; add Zzmole side=ally hidden defense=3 init=2"""
COMMAND_TEMPLATES = [
    "start",
    "next",
    "next",
    "round",
    "end",
    "wait 1m",
    "rest",
    "reroll",
    "delay",
    "act {a}",
    "attack {a}",
    "attack {a} by={b}",
    "attack @party by=@foes",
    "pay",
    "revive {a}",
    "damage {a} 3",
    "damage @all 1d6 fire save=con:10",
    "damage {a} 35",
    "heal {a} 2",
    "aid {a} by={b}",
    "check @all con dc=9",
    "kill {a}",
    "effect {a} zzcurse secret",
    "effect {a} zzcurse 1r secret damage=1",
    "effect {a} zzcurse secret at=start damage=1 ends=con:9",
    "effect {a} zzcurse secret after=1r",
    "effect {a} zzcurse secret concentration by={b}",
    "effect {a} zzcurse secret save=con:10",
    "effect {a} held until={b}",
    "effect {a} held through={b}",
    "effect {a} held concentration by={b}",
    "clear {a} zzcurse",
    "give {a} rum",
    "give {a} rum from={b}",
    "give Ogre zzgold 7777",
    "note zzsecret",
    "alarm Zztrap 1r",
    "maim {a} eye",
    "poison {a}",
    "move {a} before {b}",
    "set Ogre hp=777000",
    "set {a} notes=zzlater",
    "remove {a}",
    "use {a} potion by={b}",
    "blast {a} 40",
]
combatant_names = st.sampled_from(["Ann", "Ogre", "Zzspy", "Zzmole", "r1", "Zzlair"])
commands = st.builds(str.format, st.sampled_from(COMMAND_TEMPLATES), a=combatant_names, b=combatant_names)


@pytest.mark.parametrize("ruleset_name", BUILT_IN_RULESET_NAMES)
@settings(max_examples=25)
@given(st.lists(commands, min_size=10, max_size=30))
def test_random_script_leaks_no_secret(ruleset_name, script):
    driver = GameDriver(ruleset_name, SETUP_SCRIPT, DiceMode.AUTO)
    for line in script:
        with suppress(UserError):
            driver(line)
    # The repr of the view is one long line: split it so that a failure shows only the leak.
    output_lines = format_player_output(driver).replace("Line(", "\n").splitlines()
    assert [line for line in output_lines if "zz" in line.lower() or "777" in line] == []


@pytest.fixture
def damaged_combatants():
    """The views of the party member Ann and of the foe Ogre, both damaged."""
    driver = GameDriver("basic", "add Ann side=party; add Ogre hp=40; damage Ann 3; damage Ogre 20")
    return build_view(driver).combatants


def test_party_member_shows_exact_hp(damaged_combatants):
    ann, _ogre = damaged_combatants
    assert ann.hp == 10 - 3
    assert ann.max_hp == 10


def test_foe_shows_health_description_instead_of_hp(damaged_combatants):
    _ann, ogre = damaged_combatants
    assert ogre.hp is None
    assert ogre.max_hp is None
    assert ogre.health.text == "badly hurt"


def test_seriously_wounded_foe_is_badly_hurt_at_high_hp():
    driver = GameDriver("galactic", "add A hp=99; dice pass; damage A 10")
    assert build_view(driver).combatants[0].health.text == "badly hurt"


def test_turn_of_hidden_combatant_does_not_change_view():
    driver = GameDriver("basic", "add Ann init=3; add Spy init=2 hidden; add Bob init=1; start")
    view_before = build_view(driver)
    driver("next")
    assert build_view(driver) == view_before


def test_party_attack_does_not_disclose_foe_defense():
    driver = GameDriver("basic", 'add Ann party attacks="Axe +1 1"; add Ogre defense=777; dice 5; attack Ogre by=Ann')
    output = format_player_output(driver)
    assert "Ann misses Ogre" in output
    assert "777" not in output


def test_secret_conditions_and_counters_of_ruleset_are_omitted():
    write_file(
        "mine.toml",
        'extends = "basic"\n[conditions.zzrot]\nsecret = true\n[counters.zzstage]\nsecret = true\n'
        '[triggers.zzgrow]\nwhile = "zzrot"\nevery = "1r"\ncheck = "d20 >= 21"\n'
        'fail = ["give self zzstage", "damage self 1"]',
    )
    driver = GameDriver("mine.toml", "add Ann party; effect Ann zzrot; give Ann zzstage; wait 2r", DiceMode.AUTO)
    output = format_player_output(driver)
    assert "8/10 HP" in output  # The trigger deals 1 damage in each of the 2 rounds.
    assert "zz" not in output


def test_old_name_of_renamed_foe_is_omitted_from_group_attack():
    driver = GameDriver("basic", 'add Ann party; add Zzcount attacks="Axe +1 1"; add Bat attacks="Axe +1 1"')
    driver("attack Ann by=@foes hit; rename Zz Old man")
    assert "Zz" not in format_player_output(driver)


def test_squad_is_renamed_with_its_last_member():
    driver = GameDriver("basic", "add Vampire x2 squad; rename v1 Monk 1")
    assert driver["Monk 1"]["squad"] == "Vampire"
    driver("rename Vampire Monk 2")
    assert driver["Monk 1"]["squad"] == "Monk"


def test_rolls_caused_by_secret_effect_are_omitted():
    driver = GameDriver("5e", "add Ann party hp=30; effect Ann warded concentration by=Ann")
    earlier_line_count = len(list_visible_journal_lines(driver))
    # The 3 fails the save against the effect, and the 19 passes the concentration save after its damage.
    driver("dice 3; effect Ann curse secret save=con:17 damage=1; dice 19; wait 1r")
    assert list_visible_journal_lines(driver)[earlier_line_count:] == ["Time has passed: 6 s"]


def test_death_saves_after_secret_damage_are_visible():
    driver = GameDriver("5e", "add Ann party hp=5; effect Ann curse 1r secret damage=5; dice 12; wait 2r")
    assert "Ann: death save, success" in list_visible_journal_lines(driver)


def test_check_difficulty_is_omitted():
    driver = GameDriver("5e", "add Ann party; dice 3; check Ann con 17")
    assert build_view(driver).journal[-1].roll_details == "d20+0 (3, typed)"


@pytest.mark.parametrize(("ruleset_name", "condition"), [("galactic", "weakened"), ("biohazard", "aiming")])
def test_secret_plugin_condition_does_not_change_view(ruleset_name, condition):
    driver = GameDriver(ruleset_name, f"add Ann party; effect Ann {condition} secret")
    baseline_driver = GameDriver(ruleset_name, "add Ann party")
    assert build_view(driver) == build_view(baseline_driver)


def test_old_name_of_renamed_party_member_is_omitted():
    driver = GameDriver("basic", "add Zzprince party; damage Zz 1; rename Zz Beggar")
    assert "Zz" not in format_player_output(driver)


def test_numbering_skips_hidden_combatants():
    driver = GameDriver("basic", "add Guard x2 hidden; add Guard; damage g3 1")
    baseline_driver = GameDriver("basic", "add Guard; damage Guard 1")
    assert format_player_output(driver) == format_player_output(baseline_driver)
    driver("add Guard")
    assert list_visible_names(driver) == ["Guard 1", "Guard 2"]


def test_public_successor_of_secret_condition_is_visible():
    write_file(
        "mine.toml",
        'extends = "basic"\n[conditions.fever]\n[conditions.zzrot]\nsecret = true\nduration = "1r"\nthen = "fever"',
    )
    driver = GameDriver("mine.toml", "add Ann party; effect Ann zzrot; wait 1r")
    output = format_player_output(driver)
    assert list_visible_conditions(driver) == ["fever"]
    assert "has “fever”" in output
    assert "zz" not in output


VISIBLE_SETUP_SCRIPT = """\
add Ann party hp=90 defense=5 init=5 attacks="Axe +9 2"; add Ogre hp=90 defense=3 init=4 attacks="Club +9 3";
add Guard x2 squad=Guard hp=5 defense=3 init=3 attacks="Pike +9 1" minion=no"""
HIDDEN_SETUP_SCRIPT = (
    'add Guard x2 hidden squad=Guard hp=5 defense=3 init=3 attacks="Pike +0 0"; add Mole x2 hidden hp=3 init=-5'
)
# Each pair is a command for the game without secrets, and its counterpart for the game with secrets.
COMMAND_PAIRS = [
    *(
        (line, line)
        for line in ("start", "round", "end", "damage Ann 3", "heal Ann 1", "attack Ogre by=Ann hit", "damage Ogre 9")
    ),
    ("attack Ann,Ogre by=g1,g2 miss", "attack Ann,Ogre by=g1,g2,g3,g4 miss"),
    ("attack Ann by=g1 miss", "attack Ann by=g1,g3 miss"),
    ("damage Ogre 2", "damage Ogre,Mole* 2"),
    ("", "attack Mole* by=g1,g2 hit"),
    ("", "attack m1 by=Ann hit"),
    ("", "kill m2"),
    ("", "effect Ann weakened secret save=con:12"),
    ("", "effect Ann aiming secret"),
    ("", "effect Ogre doom 2r secret ends=con:12"),
    ("", "effect Ann doom secret after=1r concentration by=Ogre"),
    *((line, line) for line in ("effect Ann,Ogre deafened 1r", "effect Ann,Ogre doom 2r", "clear Ogre deafened")),
    ("", "effect Ann,Ogre deafened 3r secret"),
    ("", "effect Ann,Ogre deafened secret"),
    ("effect Ogre frightened value=3", "effect Ogre frightened value=17"),
    ("", "note the butler"),
    ("", "alarm Trap 1r"),
]


@pytest.mark.parametrize("ruleset_name", BUILT_IN_RULESET_NAMES)
@settings(max_examples=20)
@given(st.lists(st.sampled_from(COMMAND_PAIRS), min_size=4, max_size=14))
def test_games_differing_only_in_secrets_have_equal_output(ruleset_name, command_pairs):
    baseline_driver = GameDriver(ruleset_name, VISIBLE_SETUP_SCRIPT, DiceMode.AUTO)
    secret_driver = GameDriver(ruleset_name, f"{VISIBLE_SETUP_SCRIPT}; {HIDDEN_SETUP_SCRIPT}", DiceMode.AUTO)
    for baseline_command, secret_command in command_pairs:
        with suppress(UserError):
            baseline_driver(baseline_command)
        with suppress(UserError):
            secret_driver(secret_command)
    assert format_player_output(secret_driver) == format_player_output(baseline_driver)


def test_hidden_attack_without_damage_does_not_change_output():
    driver = GameDriver("basic", 'add Ann party reduction=5; add Spy hidden attacks="Dart +1 1"')
    output_before = format_player_output(driver)
    driver("attack Ann by=Spy hit")
    assert format_player_output(driver) == output_before


def test_removing_hidden_foe_does_not_change_numbering():
    script = 'add Anne side=party; add Guard hidden; add Guard x2 hp=50; damage "Guard 3" 30; remove "Guard"'
    driver = GameDriver("5e", script)
    assert list_visible_names(driver) == ["Anne", "Guard 1", "Guard 2"]
    assert list_visible_journal_lines(driver)[-1] == "Guard 2 is hit"


def test_recap_summary_numbering_skips_removed_hidden_foe():
    driver = GameDriver("basic", "add Goblin x3 hp=9 hidden; set g1,g3 hidden=no; remove g2; damage g3 5")
    output = format_player_output(driver)
    assert "Goblin 2 · badly hurt" in output
    assert "Goblin 3" not in output


def test_post_has_no_separator_for_hidden_health():
    driver = GameDriver("5e", "add Ogre; effect Ogre prone; add Orc")
    [post] = create_recap_builder(driver, show_foe_health=False).build_post_parts()
    assert post.endswith("• Ogre · prone\n• Orc")
