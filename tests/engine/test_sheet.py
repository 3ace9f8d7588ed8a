"""Tests of the layers of a sheet: classes, equipment, typed values and effects."""

import pytest

from tests.driver import GameDriver, write_file
from tests.engine.sheet_pack import create_driver
from tracker.presentation.stat_breakdown import iter_stat_breakdowns


@pytest.mark.parametrize(
    ("options", "expected_defense"),
    [
        ("class=knight", 10 + 2),
        ("class=knight equipment=mail", 16),
        ('class=knight equipment="mail +1, buckler"', 16 + 1 + 2),
        ("class=knight level=2 subclass=bulwark equipment=mail", 16),
        ("class=knight level=3 subclass=bulwark equipment=mail", 16 + 1),
        ("class=hermit wis=3 equipment=buckler", 12 + 2 + 3 + 2),
        ("class=hermit wis=3 equipment=mail", 16),
        ('class=knight equipment="mail, buckler" defense=11', 11),
    ],
)
def test_defense_follows_layers(options, expected_defense):
    create_driver(f"add Ana dex=2 {options}").assert_combatant("Ana", defense=expected_defense)


def test_auto_restores_derived_value():
    driver = create_driver("add Ana class=knight equipment=mail defense=11 hp=99; set Ana defense=auto max_hp=auto")
    driver.assert_combatant("Ana", defense=16, hp=10, max_hp=10)


def test_level_gain_adds_hp_and_keeps_spent_points():
    driver = create_driver("add Ana class=knight level=2 con=2; damage Ana 5; take Ana valor 1; set Ana level=4")
    driver.assert_combatant("Ana", max_hp=12 + 3 * 8, hp=12 + 3 * 8 - 5)
    assert driver["Ana"]["counters"]["valor"] == 3
    assert driver("nap Ana")["Ana"]["counters"]["valor"] == 4


def test_only_first_class_gives_starting_features():
    combatant = create_driver('add Ana class="hermit 2, knight 3"')["Ana"]
    assert (combatant["level"], combatant["max_hp"]) == (5, 2 * 4 + 3 * 6)
    assert (combatant["stats"]["wis_save"], combatant["stats"]["str_save"]) == (3, 0)


def test_expertise_doubles_proficiency():
    stats = create_driver("add Ana class=knight dex=1 proficient=acrobatics expertise=stealth species=gnome")["Ana"][
        "stats"
    ]
    assert (stats["acrobatics"], stats["stealth"], stats["int"]) == (1 + 2, 1 + 4, 1)


def test_enchanted_weapon_plays_every_strike_under_french_name():
    driver = create_driver('add Ana classe=chevalier niveau=5 str=2 équipement="lance +1"')
    driver('add Ghost hp=30 defense=16 resist="piercing unless magical"; dice 10 4 9; attack Ghost spear by=Ana')
    driver.assert_combatant("Ghost", hp=30 - (4 + 2 + 1))


def test_sheet_survives_library():
    driver = create_driver("add Ana class=knight level=3 equipment=mail; keep Ana Guard; add Guard; set Guard level=4")
    driver.assert_combatant("Guard", max_hp=10 + 3 * 6, defense=16)


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ("class=knigt", "Did you mean “knight”?"),
        ("equipment=spaer", "Did you mean “spear”?"),
        ("class=hermit subclass=bulwark", "requires the class Knight"),
        ("class=knight level=21", "from 1 to 20"),
        ("type=undaed", "Did you mean “undead”?"),
    ],
)
def test_invalid_entry_is_rejected(options, expected_text):
    assert expected_text in create_driver().assert_rejected(f"add Ana {options}")


def test_breakdown_names_each_layer():
    driver = create_driver(
        'add Ana class=knight con=1 equipment="mail, buckler"; effect Ana cover defense=+2 max_hp=+5'
    )
    lines = map(
        driver.session.translate, iter_stat_breakdowns(driver.game.ruleset, driver.game.encounter.combatants[0])
    )
    assert list(lines)[:2] == ["max HP 16: +11 (Knight), +5 (cover)", "AC 20: 16 (mail), +2 (buckler), +2 (cover)"]


@pytest.mark.parametrize(("modifier", "expected_defense"), [("base 13+dex", 15), ("base 9", 12), ("floor 16", 16)])
def test_effect_sets_base_or_floor(modifier, expected_defense):
    driver = GameDriver("5e", f"add Ana defense=12 dex=2; effect Ana ward 1r defense={modifier}")
    driver.assert_combatant("Ana", defense=expected_defense)
    driver("wait 1r").assert_combatant("Ana", defense=12)


def test_ended_max_hp_effect_only_caps_hp():
    driver = GameDriver("basic", "add Ana hp=20; effect Ana feast 1h max_hp=+5; damage Ana 7; wait 1h")
    driver.assert_combatant("Ana", hp=18, max_hp=20)


def test_granted_temporary_hp_end_with_effect():
    driver = GameDriver("5e", "add Ana hp=20; effect Ana vigor 1r temp_hp=5; damage Ana 2; wait 1r; damage Ana 1")
    driver.assert_combatant("Ana", hp=19)


def test_circular_stat_change_is_rejected():
    assert "depends on itself" in GameDriver("5e", "add Ana").assert_rejected("effect Ana loop dex=base stealth")


@pytest.mark.parametrize(
    ("files", "expected_text"),
    [
        ({"rules.toml": 'extends = "realm"'}, "cycle"),
        ({"rules.toml": 'extends = "../other.toml"'}, "is not a ruleset"),
        ({"rules.toml": "hp = 3", "more.toml": "hp = 4"}, "another file of the pack sets this key"),
        ({"rules.toml": '[classes.a]\nhp = 1\nknows = ["nothing"]'}, "nothing"),
        ({"rules.toml": '[classes.a]\nhp = 1\nrefills = { ki = "nap" }'}, "refills.ki"),
        ({"rules.toml": "[forms.a]\nlimits = [{ count = 2 }]"}, "count"),
        ({"rules.toml": '[monsters.Rat]\nattacks = ["Bite +1 1d0"]'}, "Rat"),
    ],
)
def test_invalid_pack_is_rejected(run_cli, directories, files, expected_text):
    write_file(directories.rulesets_directory / "other.toml", 'extends = "basic"')
    for name, text in files.items():
        write_file(directories.rulesets_directory / "realm" / name, text)
    result = run_cli("run", "-", "--rules", "realm", script="state")
    assert result.status == 1
    assert expected_text in result.err


def test_pack_cannot_link_outside_its_directory(run_cli):
    outside_path = write_file("outside.toml", "hp = 3").absolute()
    link_path = write_file("realm/rules.toml", "").with_name("more.toml")
    try:
        link_path.symlink_to(outside_path)
    except OSError:
        pytest.skip("this user cannot create a symbolic link")
    assert "leads outside the pack" in run_cli("run", "-", "--rules", "realm", script="state").err


def test_save_carries_its_pack(run_cli):
    path = write_file("realm/rules.toml", "[classes.monk]\nhp = 7\n[monsters.Rat]\nhp = 3")
    run_cli("run", "-", "--rules", "realm", "--save", "game.toml", script="add Ana class=monk")
    path.unlink()
    result = run_cli("run", "-", "--load", "game.toml", script="set Ana level=2\nadd Rat from=bestiary\nstate")
    assert "Ana · 14/14" in result.out
    assert "Rat · 3/3" in result.out


@pytest.mark.parametrize("modifier", ["max_hp=-5", "con=-1"])
def test_end_of_max_hp_loss_does_not_heal(modifier):
    driver = create_driver(f"add Ana class=hermit level=5; damage Ana 10; effect Ana hex 1r {modifier}")
    driver.assert_combatant("Ana", hp=10, max_hp=15)
    driver("wait 1r").assert_combatant("Ana", hp=10, max_hp=20)


def test_best_item_of_one_name_gives_attack():
    driver = create_driver('add Ana equipment="spear, spear +2"; add Orc hp=10; dice 3; attack Orc spear by=Ana hit')
    driver.assert_combatant("Orc", hp=10 - 5)


def test_typed_counter_wins_over_class():
    assert create_driver('add Ana class=knight level=2 counters="valor 9"')["Ana"]["counters"]["valor"] == 9
