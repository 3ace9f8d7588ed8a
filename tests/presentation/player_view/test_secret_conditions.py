"""Tests that the player view of a condition discloses neither secret effects nor secret values."""

import pytest

from tests.driver import GameDriver, write_file
from tests.presentation.player_view.helpers import format_player_output, list_visible_conditions

SETUP_SCRIPT = "add Ann party hp=30 init=9; add Orc hp=30 init=5; add Mage hp=30 init=1"


@pytest.mark.parametrize("public_options", ["2r", "2r damage=1", "2r defense=-2", "concentration by=Mage"])
@pytest.mark.parametrize("secret_options", ["secret", "1r secret", "5r secret"])
@pytest.mark.parametrize("is_secret_first", [True, False])
def test_secret_effect_does_not_change_output_of_public_effect(public_options, secret_options, is_secret_first):
    public_command = f"effect Ann blinded {public_options}"
    secret_command = f"effect Ann blinded {secret_options}"
    commands = [secret_command, public_command] if is_secret_first else [public_command, secret_command]
    baseline_driver = GameDriver("5e", f"{SETUP_SCRIPT}; {public_command}")
    secret_driver = GameDriver("5e", "; ".join([SETUP_SCRIPT, *commands]))
    assert format_player_output(secret_driver) == format_player_output(baseline_driver)
    for line in ["wait 1r"] * 3 + ["kill Mage", "wait 3r"]:
        baseline_driver(line)
        secret_driver(line)
        assert format_player_output(secret_driver) == format_player_output(baseline_driver)


def test_secret_effect_expires_independently_of_public_effect():
    driver = GameDriver("5e", f"{SETUP_SCRIPT}; effect Ann blinded 1r; effect Ann blinded 3r secret damage=1")
    driver.assert_combatant("Ann", conditions=["blinded"])
    driver("wait 2r").assert_combatant("Ann", conditions=["blinded"], hp=30 - 2)
    assert list_visible_conditions(driver) == []
    driver("wait 2r").assert_combatant("Ann", conditions=[], hp=30 - 3)


@pytest.mark.parametrize("condition_name", ["blinded", "bli"])
def test_clear_ends_public_and_secret_effects(condition_name):
    driver = GameDriver("5e", f"{SETUP_SCRIPT}; effect Ann blinded; effect Ann blinded secret damage=1")
    driver(f"clear Ann {condition_name}; wait 1r")
    driver.assert_combatant("Ann", conditions=[], hp=30)


def test_secret_effect_can_be_cleared_alone():
    driver = GameDriver(
        "5e", f"{SETUP_SCRIPT}; effect Ann blinded 1r; effect Ann blinded secret; clear Ann blinded secret"
    )
    assert list_visible_conditions(driver) == ["blinded"]
    driver("wait 1r").assert_combatant("Ann", conditions=[])


def test_save_against_secret_multi_condition_effect_keeps_public_condition():
    driver = GameDriver("5e", f"{SETUP_SCRIPT}; effect Ann blinded; effect Ann blinded,deafened secret ends=con:10")
    driver("dice 20; wait 1r").assert_combatant("Ann", conditions=["blinded"])
    assert list_visible_conditions(driver) == ["blinded"]


def test_save_against_public_multi_condition_effect_keeps_secret_condition():
    driver = GameDriver("5e", f"{SETUP_SCRIPT}; effect Ann blinded secret; effect Ann blinded,deafened ends=con:10")
    driver("dice 20; wait 1r").assert_combatant("Ann", conditions=["blinded"])
    assert list_visible_conditions(driver) == []


def test_death_of_grappler_ends_public_and_secret_effects():
    driver = GameDriver("5e", f"{SETUP_SCRIPT}; effect Ann grappled by=Orc; effect Ann grappled secret by=Orc")
    driver("kill Orc").assert_combatant("Ann", conditions=[])


def test_consuming_single_use_public_effect_keeps_secret_effect():
    driver = GameDriver("5e", f"{SETUP_SCRIPT}; effect Ann hexed takes=+1 once; effect Ann hexed secret")
    driver("damage Ann 1").assert_combatant("Ann", hp=30 - (1 + 1), conditions=["hexed"])
    assert list_visible_conditions(driver) == []


def test_condition_from_plugin_is_visible_despite_secret_effect():
    driver = GameDriver("galactic", "add Ann party hp=40; effect Ann weakened secret; dice pass; damage Ann 15")
    assert list_visible_conditions(driver) == ["weakened"]


def test_condition_from_trigger_is_visible_despite_secret_effect():
    driver = GameDriver("5e", f"{SETUP_SCRIPT}; effect Ann prone secret; damage Ann 30")
    assert "prone" in list_visible_conditions(driver)


@pytest.mark.parametrize(
    ("condition", "expected_label"), [("petrifying", "turning to stone"), ("enthralled", "enthralled")]
)
@pytest.mark.parametrize("combatant_index", [0, 1])
def test_condition_label_omits_save_difficulty(condition, expected_label, combatant_index):
    driver = GameDriver("5e", f"{SETUP_SCRIPT}; effect Ann,Orc {condition} value=12")
    assert list_visible_conditions(driver, combatant_index) == [expected_label]


@pytest.mark.parametrize("command", ["check self con dc=rot", "damage self 2 save=con:10+rot"])
def test_condition_label_omits_difficulty_used_by_house_rules(command):
    write_file(
        "mine.toml",
        f'extends = "5e"\n[conditions.rot]\n[triggers.rot]\nwhile = "rot"\nevery = "1h"\ndo = ["{command}"]',
    )
    driver = GameDriver("mine.toml", f"{SETUP_SCRIPT}; effect Ann rot value=7")
    assert list_visible_conditions(driver) == ["rot"]


def test_condition_label_includes_other_values_for_party_only():
    driver = GameDriver("5e", f"{SETUP_SCRIPT}; effect Ann,Orc frightened value=2")
    assert list_visible_conditions(driver, combatant_index=0) == ["frightened 2"]
    assert list_visible_conditions(driver, combatant_index=1) == ["frightened"]


def test_suppressed_regeneration_does_not_disclose_trait():
    driver = GameDriver("5e", 'add Troll traits="regeneration 10 unless fire"; damage Troll 5 fire')
    driver.assert_combatant("Troll", conditions=["not_regenerating"])
    assert "regenera" not in format_player_output(driver)


def test_poison_is_visible_despite_secret_poisoned_effect():
    secret_driver = GameDriver("house", f"{SETUP_SCRIPT}; effect Ann poisoned secret; poison Ann")
    baseline_driver = GameDriver("house", f"{SETUP_SCRIPT}; poison Ann")
    assert format_player_output(secret_driver) == format_player_output(baseline_driver)


def test_delayed_secret_effect_keeps_delayed_public_effect():
    driver = GameDriver(
        "5e", f"{SETUP_SCRIPT}; effect Ann blinded after=2r; effect Ann blinded secret after=1r; wait 3r"
    )
    assert list_visible_conditions(driver) == ["blinded"]


@pytest.mark.parametrize(("script", "expected"), [("wait 3r; kill Mage", []), ("kill Orc; wait 3r", ["blinded"])])
def test_effects_of_same_condition_depend_on_their_own_caster(script, expected):
    driver = GameDriver("5e", SETUP_SCRIPT)
    driver("effect Ann blinded after=2r concentration by=Mage; effect Ann blinded secret concentration by=Orc")
    driver(script)
    assert list_visible_conditions(driver) == expected


@pytest.mark.parametrize("line", ["", "damage Ann 1", "wait 1r"])
def test_points_of_secret_effect_are_not_shown(line):
    output = format_player_output(GameDriver("5e", f"{SETUP_SCRIPT}; effect Ann vigor 1r secret temp_hp=3; {line}"))
    assert "temporary" not in str(output)
    assert "temporary" in str(format_player_output(GameDriver("5e", f"{SETUP_SCRIPT}; effect Ann vigor temp_hp=3")))
