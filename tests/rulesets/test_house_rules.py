"""Tests house rule files: extending a ruleset, validation errors, and printing."""

import json
import tomllib

import pytest

from tests.driver import GameDriver, write_file
from tracker.rulesets.loader import BUILT_IN_RULESET_NAMES, build_ruleset_document, load_built_in_ruleset
from tracker.storage.house_rules import load_ruleset_by_name_or_path

VENOM_TOML = 'extends = "galactic"\n[poison]\nenabled = true\n'


def build_normalized_document(ruleset):
    """Return the document of `ruleset` as JSON data with integers as strings, so that `1` equals `"1"`."""
    return json.loads(json.dumps(build_ruleset_document(ruleset.source)), parse_int=str)


def test_enabled_plugin_interacts_with_base_ruleset(directories):
    write_file(directories.rulesets_directory / "venom.toml", VENOM_TOML)
    # The poison check fails and deals 3 damage. The serious wound weakens Ada, so the next check uses a d12.
    driver = GameDriver("venom", "add Ada hp=3; poison Ada; dice 9 3 pass; wait 5m")
    driver.assert_combatant("Ada", hp=0, wounds=1, status="up")
    assert "d12 cannot show" in driver("dice 13").assert_rejected("wait 5m")


def test_save_file_embeds_house_rules(run_cli):
    ruleset_path = write_file("venom.toml", VENOM_TOML + 'on_success = "2"')
    run_cli("run", "-", "--rules", ruleset_path, "--save", "game.toml", script="add Ada\npoison Ada")
    ruleset_path.unlink()
    result = run_cli("run", "-", "--load", "game.toml", "--json", script="dice pass\nwait 5m\nstate")
    state = json.loads(result.out)
    assert state["rules"] == "venom"
    assert state["combatants"][0]["hp"] == 10 - 2


@pytest.fixture
def custom_driver():
    """A game whose house rules add a stat, a condition, an item and an armor, and disable an item."""
    write_file(
        "mine.toml",
        'extends = "house"\nstats.luck = 2\npoison.check = "d20+luck >= 12"\nconditions.drunk.die = 8\n'
        'items.rum.heal = "luck*2"\narmors.plate = { rating = 3, durability = 4 }\nitems.spray.enabled = false',
    )
    return GameDriver("mine.toml", "add A hp=20 armor=plate; damage A 9")


def test_custom_armor_absorbs_damage(custom_driver):
    custom_driver.assert_combatant("A", hp=20 - (9 - 3), armor_left=4 - 3)


def test_custom_item_uses_custom_stat(custom_driver):
    custom_driver("use A rum").assert_combatant("A", hp=20 - (9 - 3) + 2 * 2, armor_left=4 - 3)


def test_disabled_item_is_rejected(custom_driver):
    assert "Not in the mine rules" in custom_driver.assert_rejected("use A spray")


def test_custom_condition_replaces_die(custom_driver):
    custom_driver("effect A drunk; dice 10")
    assert "d8 cannot show 10" in custom_driver.assert_rejected("poison A now")


def test_house_rules_accept_utf16_french_and_informal_spelling(tmp_path):
    text = (
        'Extends = " Galactique "\r\n"Round Seconds" = "6,0"\r\n[Poison]\r\nActif = "Oui"\r\nCheck = "2D6 <= FOR+4"\r\n'
    )
    (tmp_path / "règles.toml").write_bytes(text.encode("utf-16"))
    # The poison check succeeds (3 + 3 <= 2 + 4), which costs 1 HP.
    driver = GameDriver("règles.toml", "add A str=2; dice 3 3; poison A now; round")
    driver.assert_combatant("A", hp=10 - 1)
    assert driver.state["clock"] == 6


def test_house_rules_extend_other_house_rules(directories):
    write_file(directories.rulesets_directory / "venom.toml", VENOM_TOML)
    write_file(directories.rulesets_directory / "quick.toml", 'extends = "venom"\npoison.every = "1r"')
    GameDriver("quick", "add A; poison A; dice pass; round").assert_combatant("A", hp=10 - 1)


@pytest.mark.parametrize(
    ("invalid_toml", "expected_message"),
    [
        ("[poison]\nevry = 1", "poison.evry: unknown key. Did you mean “every”?"),
        ("fish = 1", "fish: unknown key. Valid keys include extends"),
        ("poison.every = '0s'", "poison.every: Duration “0s” is too short"),
        ("poison.check = '__import__(\"os\") > 1'", "poison.check: "),
        ("[triggers.t]\non = 'damaged'\nif = 'luck > 1'\ndo = ['note x']", "triggers.t.if"),
        ("poison.check = 'd20+luck >= 10'", "poison.check: “luck” is not a stat"),
        ("round_seconds = 0", "round_seconds: 0 is invalid: expected a number >= 1"),
        ("attack.critical = 'triple'", 'attack.critical: "triple" is invalid: expected "none", "double" or "dice".'),
        ("attack.adds_margin = 3", "attack.adds_margin: 3 is invalid: expected true or false."),
        ("attack.melee = [1]", "attack.melee: [1] is invalid: expected a quoted string."),
        ("conditions.dazed.advantage_against = ['melee', 'air']", 'advantage_against[1]: "air" is invalid'),
        ("counters.luck.levels = {high = ['dazed']}", 'levels: "high" is invalid: expected an integer.'),
        ("counters.luck.levels = {1 = ['dazed'], 2 = 7}", "levels.2: 7 is invalid: expected an array."),
        ("abilities.zap.label = 'Zap'", "abilities.zap.line: missing key: expected a quoted string."),
        ("round_seconds = inf", "round_seconds: "),
        (
            "bleeding.loss = [{from=0, to=5, value=1}, {from=7, value=2}]",
            "bleeding: loss: no row contains 6",
        ),
        ("bleeding.loss = [{from=0, to=5, value=1}, {from=5, value=2}]", "two rows contain 5"),
        ("mutilation.parts = [{from=1, to=99, value='eye'}]", "parts: no row contains 100"),
        ("last_stand.enabled = true", "bleeding.enabled, last_stand.enabled: 2 rules for 0 HP are enabled"),
        ("bleeding.enabled = false", "one rule for 0 HP must be on"),
        ("tank.enabled = true", "tank.enabled: requires serious_wounds.enabled = true"),
        ("items.rum.heel = 2", "items.rum.heel: unknown key. Did you mean “heal”?"),
        ("stats.luck = 'luck+1'", "stats.luck: "),
    ],
)
def test_validation_error_names_file_and_key(run_cli, invalid_toml, expected_message):
    write_file("bad.toml", f'extends = "house"\n{invalid_toml}')
    result = run_cli("run", "-", "--rules", "bad.toml")
    assert result.status == 1
    assert result.err.startswith("bad.toml: ")
    assert expected_message in result.err


def test_cyclic_extends_is_rejected(run_cli):
    write_file("loop.toml", 'extends = "loop.toml"')
    assert '"loop.toml" forms a cycle' in run_cli("rules", "loop.toml").err


@pytest.mark.parametrize("language", ["en", "fr"])
@pytest.mark.parametrize("ruleset_name", BUILT_IN_RULESET_NAMES)
def test_printed_ruleset_round_trips(run_cli, directories, ruleset_name, language):
    printed_toml = run_cli("rules", ruleset_name, "--lang", language).out
    assert tomllib.loads(printed_toml)["extends"] == ruleset_name
    reloaded_ruleset = load_ruleset_by_name_or_path(directories, str(write_file("copy.toml", printed_toml)))
    original_ruleset = load_built_in_ruleset(ruleset_name)
    assert build_normalized_document(reloaded_ruleset) == build_normalized_document(original_ruleset)


def test_assumed_value_is_marked_unless_overridden(run_cli, directories):
    assert "round_seconds = 5 # assumed" in run_cli("rules", "biohazard").out
    write_file(directories.rulesets_directory / "mine.toml", 'extends = "biohazard"\nround_seconds = 3')
    assert "round_seconds = 3\n" in run_cli("rules", "mine").out


def test_rules_command_lists_house_rules(run_cli, directories):
    write_file(directories.rulesets_directory / "mine.toml", 'extends = "biohazard"\nround_seconds = 3')
    assert "mine " in run_cli("rules").out


def test_custom_condition_resolves_when_file_also_defines_trait():
    trigger_toml = '[triggers.fury]\non = "turn_start"\nwhile = "enraged"\ndo = "damage self 1"'
    write_file("own.toml", f'extends = "basic"\n[conditions.Enraged]\n{trigger_toml}\n[traits.Tough]')
    driver = GameDriver("basic", "rules own.toml; add A hp=9 init=1; effect A enraged; start")
    driver.assert_combatant("A", hp=9 - 1)


def test_trait_whose_name_is_prefix_of_another_can_be_activated():
    traits_toml = "".join(
        f'[traits.{name}]\nswitched = true\ndeals = "+{bonus}"\n' for name, bonus in (("ire", 2), ("ire_totem", 4))
    )
    write_file("own.toml", f'extends = "5e"\n{traits_toml}')
    script = 'rules own.toml; add A traits="ire, ire_totem" attacks="Fist sure 1"; add T hp=9; attack T by=A with=ire'
    GameDriver("5e", script).assert_combatant("T", hp=9 - (1 + 2))


def test_delayed_effect_uses_new_round_length():
    write_file("slow.toml", 'extends = "basic"\nround_seconds = 60')
    driver = GameDriver("basic", "add A hp=100; effect A burn damage=1 after=1r; rules slow.toml; wait 5r")
    driver.assert_combatant("A", hp=100 - 4)  # The effect is active for 4 of the 5 rounds.


@pytest.mark.parametrize("attack", ["Cutlass 60% 4", "Cutlass 4"])
@pytest.mark.parametrize(("roll", "expected_damage"), [(5, 2 * 4), (6, 4), (70, 0)])
def test_critical_on_is_upper_bound_in_roll_under_ruleset(attack, roll, expected_damage):
    write_file("mine.toml", 'extends = "pirate"\nattack.critical_on = 5')
    driver = GameDriver("mine.toml", f'add Ann attacks="{attack}"; add Orc hp=20; dice {roll}; attack Orc by=Ann')
    driver.assert_combatant("Orc", hp=20 - expected_damage)


@pytest.mark.parametrize(("roll", "expected_damage"), [(95, 4), (96, 0)])
def test_misses_on_is_lower_bound_in_roll_under_ruleset(roll, expected_damage):
    write_file("mine.toml", 'extends = "pirate"\nattack.misses_on = 96')
    driver = GameDriver("mine.toml", f'add Ann attacks="Cutlass 99% 4"; add Orc hp=20; dice {roll}; attack Orc by=Ann')
    driver.assert_combatant("Orc", hp=20 - expected_damage)


@pytest.mark.parametrize(("roll", "expected_damage"), [(1, 4), (20, 4), (70, 0)])
def test_roll_under_override_disables_inherited_natural_1_and_20(roll, expected_damage):
    write_file("mine.toml", 'extends = "basic"\nattack.melee = "d100 <= 50"')
    driver = GameDriver("mine.toml", f'add Ann attacks="Club 4"; add Orc hp=20; dice {roll}; attack Orc by=Ann')
    driver.assert_combatant("Orc", hp=20 - expected_damage)


def test_house_rules_recognize_words_of_another_pack(directories):
    write_file(directories.rulesets_directory / "herbs.toml", 'extends = "basic"\n[items]\n"plante verte" = true')
    driver = GameDriver("herbs", "add Ada hp=10; damage Ada 5; dice 3; use Ada herbe verte")
    driver.assert_combatant("Ada", hp=10 - 5 + 3)
    assert "Ada: green herb" in driver.journal
