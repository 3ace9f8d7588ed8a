"""Tests that every accepted option or keyword takes effect, and that an unusable one is rejected with a reason."""

from pathlib import Path

import pytest

from tests.driver import ENGLISH_TRANSLATOR, GameDriver, write_file
from tracker.core.dice.answers import ManualTotal
from tracker.presentation.roll_answers import parse_roll_answer

WIZARD_SCRIPT = """add Ann party hp=20 defense=10 traits="sneak_attack 1" counters="slot1 3/3, slot3 1/1"
knows="fireball, magic_missile, cure_wounds, shield" attacks="Staff +2 1d6"; add Orc hp=30 defense=10"""
# The HP of a combatant that is added without `hp=`.
DEFAULT_HP = 10


def replace_in_file(path, old, new):
    write_file(path, Path(path).read_text("utf-8").replace(old, new))


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("cast fireball Orc by=Ann miss", "is the result of a to-hit"),
        ("cast fireball Orc by=Ann crit", "is the result of a to-hit"),
        ("cast fireball Orc by=Ann hit margin=2", "is the result of a to-hit"),
        ("cast cure Ann by=Ann crit", "is the result of a to-hit"),
        ("cast magic Orc by=Ann adv", "rolls none here"),
        ("cast cure Ann by=Ann bonus=2", "rolls none here"),
        ("cast shield by=Ann dis", "rolls none here"),
        ("attack Orc staff by=Ann hit adv", "rolls none here"),
        ("cast cure Ann by=Ann silver", "goes with damage or a save"),
        ("cast fireball Orc by=Ann with=sneak_attack", "goes with a to-hit"),
        ("cast fireball Orc by=Ann skip", "“skip” requires a reaction"),
        ("effect Orc braced defense=+2 skip", "“skip” requires a reaction"),
        ("check Ann con 12 magical", "add “save”"),
        ("effect Ann warded defense=+hit_die", "holds dice"),
        ("effect Ann warded takes=-hit_die", "holds dice"),
        ("rest Ann care=Orc", "Orc is not among those who rest"),
        ("rest Ann care=Ann,Orc", "Orc is not among those who rest"),
        ("rest Ann care=@foes", "Orc is not among those who rest"),
        ("rest care care=Ann", "not both"),
    ],
)
def test_option_without_effect_is_rejected(line, reason):
    driver = GameDriver("5e", WIZARD_SCRIPT)
    assert reason in driver.assert_rejected(line)


def test_care_for_group_applies_to_resting_members():
    driver = GameDriver("house", "add Ann party hp=1/30; add Bob party; dice 4; rest Ann care=@party")
    driver.assert_combatant("Ann", hp=1 + 2 * (4 + 1))  # Care doubles the hit die plus the level.


def test_rest_warns_about_option_unsupported_by_ruleset():
    driver = GameDriver("5e", "add Ann; rest care")
    assert "care changes nothing in these rules" in driver.last_journal_lines[0]


def test_blast_rejects_unused_default_distance():
    driver = GameDriver("house", "add Ann")
    assert "Distance 40 is unused" in driver.assert_rejected("blast @all:3 40")


@pytest.mark.parametrize(
    ("ability", "reason"),
    [
        ("Sleep 1d6 save=con:12 shares=Breath", "needs a recharge="),
        ("Ward defense=+hit_die", "holds dice"),
        ("Slam +hit_die 1d6", "holds dice"),
        ("Slam 1d6 save=con:hit_die", "holds dice"),
        ("Blast 2d6 save=dex:12 crit=19", "crit=19 requires a to-hit"),
        ("Club 60% 1d6 die=12", "die=12 requires a to-hit"),
        ("Gaze save=con:12 effect=stunned when=badly", "followed by “then”"),
        ("Mend heal=1d8 pierce", "“pierce” requires damage"),
    ],
)
def test_ability_with_unused_option_is_rejected(ability, reason):
    driver = GameDriver("5e")
    assert reason in driver.assert_rejected(f'add Ann attacks="{ability}"')


def test_stored_ability_with_unused_option_loads_with_warning(directories):
    write_file(
        directories.library_directory / "5e.toml",
        '[[combatant]]\nname = "Drake"\nattacks = ["Sleep 1d6 save=con:12 shares=Breath"]',
    )
    driver = GameDriver("5e", "add Drake")
    assert "is not played" in driver.last_journal_lines[-1]

    driver('set Drake attacks+="Bite +3 1d6"')
    driver.assert_combatant("Drake", attacks=["Sleep", "Bite"])


def test_shares_option_spends_recharge_of_named_ability():
    abilities = "Breath 9 save=con:12 recharge=5; Sleep 2 save=con:12 shares=Breath"
    driver = GameDriver("5e", f'add Drake attacks="{abilities}"; add Ann; dice fail; attack Ann sleep by=Drake')
    assert "recharging" in driver.assert_rejected("attack Ann breath by=Drake")


def test_immunity_to_first_condition_keeps_ending_save_of_other_conditions():
    driver = GameDriver("5e", "add Mole hp=20 immune=blinded; effect Mole blinded,deafened,prone ends=con:12")
    driver.assert_combatant("Mole", conditions=["deafened", "prone"])

    driver("dice pass; wait 1r")
    driver.assert_combatant("Mole", conditions=[])


def test_immunity_to_first_condition_keeps_modifiers_and_damage():
    driver = GameDriver(
        "5e", "add Mole hp=20 defense=12 immune=blinded; effect Mole blinded,deafened defense=-2 damage=3"
    )
    driver("wait 1r")
    driver.assert_combatant("Mole", hp=20 - 3, defense=12 - 2)


@pytest.mark.parametrize(("conditions", "expected"), [("blinded,deafened", ["deafened"]), ("poisoned,paralyzed", [])])
def test_immunity_blocks_only_dependent_conditions_of_ability(conditions, expected):
    driver = GameDriver(
        "5e", f'add Mole immune="blinded, poisoned"; add Imp attacks="Sting sure 1 effect={conditions}:1m"'
    )
    driver("attack Mole by=Imp")
    driver.assert_combatant("Mole", conditions=expected)


@pytest.mark.parametrize(
    "line", ["dice for=Goblin 2 17", "dice for=gob 2 17", "dice 17 for=Goblin 2", 'dice for="Goblin 2" 17']
)
def test_dice_for_option_accepts_numbered_name(line):
    driver = GameDriver("5e", f"add Goblin x2; {line}; check g2 str 17")
    assert driver.reply.json_data["passed"] == ["Goblin 2"]
    assert not driver.game.dice_queue


def test_dice_for_option_does_not_queue_name_suffix_of_only_match():
    driver = GameDriver("5e", "add Goblin x2; remove g1; dice for=Goblin 2 17")
    assert driver.state["queued"] == 1


def test_dice_for_option_rejects_ambiguous_name():
    driver = GameDriver("5e", "add Goblin; add Goblin")
    assert "could name Goblin 2 or Goblin" in driver.assert_rejected("dice for=Goblin 2 17")


def test_dice_for_option_rejects_unknown_name():
    driver = GameDriver("5e", "add Goblin")
    assert "Nobody is called “Zed”" in driver.assert_rejected("dice for=Zed 17")


def test_magic_missile_total_is_split_between_targets():
    driver = GameDriver("5e", f"{WIZARD_SCRIPT}; add Rat hp=30; dice =11; cast magic Orc,Orc,Rat by=Ann")
    driver.assert_combatant("Orc", hp=30 - 4 - 4)
    driver.assert_combatant("Rat", hp=30 - 3)


def test_totals_within_range_of_one_dart_apply_to_one_dart_each():
    driver = GameDriver("5e", f"{WIZARD_SCRIPT}; dice =5 =2 =3; cast magic Orc by=Ann")
    driver.assert_combatant("Orc", hp=30 - 5 - 2 - 3)


def test_shared_total_is_preserved_by_replay():
    driver = GameDriver("5e", f"{WIZARD_SCRIPT}; damage Orc 1; dice =11; cast magic Orc by=Ann; erase 2")
    driver.assert_combatant("Orc", hp=30 - 11)


def test_dice_prompt_parses_bare_number_as_total_of_all_darts():
    driver = GameDriver("5e", WIZARD_SCRIPT)
    driver.assert_rejected("cast magic Orc by=Ann")
    pending_roll = driver.game.pending_command.dice_error.dice_prompts[0]

    answer = parse_roll_answer(pending_roll, "11", as_totals=False)

    assert answer.dice_answers == (ManualTotal(11),)
    assert ENGLISH_TRANSLATOR(answer.interpretation) == "a total of 11, shared by 3 strikes"


@pytest.mark.parametrize(
    ("ability", "expected_name"),
    [
        ("Beretta distance 2d6+1", "Beretta"),
        ("Beretta ranged +0 2d6+1", "Beretta"),
        ("Tir à distance 2d6+1", "Tir à distance"),
        ("Tir distance longue 2d6+1", "Tir distance longue"),
        ("Beretta (distance) 2d6+1", "Beretta (distance)"),
    ],
)
def test_range_keyword_before_dice_is_applied(ability, expected_name):
    driver = GameDriver("biohazard", f'add Jill str=1 agility=4 per=6 attacks="{ability}"; add Zombie hp=30')
    # A roll of 8 hits at range (agility + per = 10) with a margin of 2, and would miss in melee (str + agility = 5).
    driver("dice 4 4 3 3; attack Zombie by=Jill")
    driver.assert_combatant("Zombie", hp=30 - (3 + 3 + 1) - 2)
    driver.assert_combatant("Jill", attacks=[expected_name])


@pytest.mark.parametrize(
    ("ability", "expected"),
    [
        ("Claw x2 +4 3", {"hp": DEFAULT_HP - 2 * (3 - 1)}),
        ("Fist temp +4 3", {"hp": DEFAULT_HP, "temporary": 3 - 1}),
        ("Awl pierce +4 3", {"hp": DEFAULT_HP - 3}),
    ],
)
def test_keyword_before_dice_is_applied(ability, expected):
    driver = GameDriver("house", f'add Ann attacks="{ability}"; add Orc reduction=1; attack Orc by=Ann hit')
    driver.assert_combatant("Orc", **expected)
    driver.assert_combatant("Ann", attacks=[ability.split()[0]])


def test_tag_at_end_of_ability_name_is_applied():
    driver = GameDriver("5e", 'add Ann attacks="Épée magique +4 6 slashing"; add Imp resist="slashing unless magical"')
    driver("attack Imp by=Ann hit")
    driver.assert_combatant("Imp", hp=DEFAULT_HP - 6)
    driver.assert_combatant("Ann", attacks=["Épée magique"])


def test_keyword_is_kept_in_ability_names_that_would_otherwise_collide():
    abilities = "Dagger melee +4 1; Dagger ranged +4 2; Bow ranged +4 4; Both: Dagger ranged, Bow ranged"
    driver = GameDriver("5e", f'add Ann attacks="{abilities}"; add Orc; attack Orc both by=Ann hit')
    driver.assert_combatant("Ann", attacks=["Dagger melee", "Dagger ranged", "Bow", "Both"])
    driver.assert_combatant("Orc", hp=DEFAULT_HP - 2 - 4)


def test_version_3_save_keeps_spent_uses_of_renamed_attack(run_cli):
    script = 'add Ann attacks="Bow MARK +2 3 limit=1/night"\nadd Orc\nattack Orc by=Ann hit'
    run_cli("run", "-", "--rules", "5e", "--save", "old.toml", script=script)
    # Version 3 parsed "ranged" as part of the name, like the placeholder.
    replace_in_file("old.toml", "MARK", "ranged")

    result = run_cli("run", "-", "--load", "old.toml", script="attack Orc by=Ann hit")

    assert "cannot use Bow" in result.err


def test_version_3_save_loads_with_keyword_in_attack_name(run_cli):
    run_cli("run", "-", "--rules", "5e", "--save", "old.toml", script='add Ann attacks="Club MARK +2 1d4"')
    replace_in_file("old.toml", "MARK", "temp")

    result = run_cli("show", "old.toml", "--json")

    assert '"attacks": ["Club temp"]' in result.out


@pytest.mark.parametrize(
    ("file_name", "option"), [("crew.csv", "sheet=Foes"), ("crew.toml", "columns=name"), ("crew.toml", "sheet=Foes")]
)
def test_import_option_for_other_file_type_is_rejected(file_name, option):
    write_file("crew.csv", "name\nRat")
    write_file("crew.toml", '[[combatant]]\nname = "Rat"')
    assert "does not apply to this kind of file" in GameDriver().assert_rejected(f"import {file_name} {option}")


@pytest.mark.parametrize(
    ("ruleset_name", "ability", "reason"),
    [
        ("biohazard", "Gun 4 die=12", "these rules roll none"),
        ("5e", "Axe +5 4 then 3 when=badly", "requires an earlier step with save="),
        ("5e", "Mend heal=4 drains", "“drains” requires damage"),
        ("5e", "Axe +5 4 immunizes=saved", "immunizes=saved requires save="),
    ],
)
def test_ability_option_unsupported_by_ruleset_or_step_is_rejected(ruleset_name, ability, reason):
    driver = GameDriver(ruleset_name)
    assert reason in driver.assert_rejected(f'add Ann attacks="{ability}"')


@pytest.mark.parametrize("command", ["add Bob", "set Ann"])
def test_crit_option_warns_in_ruleset_without_critical_hits(command):
    driver = GameDriver("pirate", f'add Ann; {command} attacks="Cut 60% 4 crit=5"')
    assert "crit=5 does nothing" in " ".join(driver.last_journal_lines)


def test_attack_accepts_ability_name_followed_by_its_keyword():
    driver = GameDriver("5e", 'add Ann attacks="Bow ranged +4 3; Bowl +4 1"; add Orc; attack Orc Bow ranged by=Ann hit')
    driver.assert_combatant("Orc", hp=DEFAULT_HP - 3)


def test_negates_keyword_before_dice_is_applied():
    driver = GameDriver("5e", 'add Ann attacks="Gas negates 6 save=con:10"; add Orc; dice pass; attack Orc by=Ann')
    driver.assert_combatant("Orc", hp=DEFAULT_HP)
    driver.assert_combatant("Ann", attacks=["Gas"])


def test_temp_keyword_in_parentheses_is_applied():
    driver = GameDriver("house", 'add Ann attacks="Punch (temp) +4 3"; add Orc; attack Orc by=Ann hit')
    driver.assert_combatant("Orc", hp=DEFAULT_HP, temporary=3)


def test_free_keyword_is_kept_in_ability_name():
    driver = GameDriver("5e", 'add Ann attacks="Break free +4 3"')
    driver.assert_combatant("Ann", attacks=["Break free"])


def test_swallow_applies_all_its_conditions():
    driver = GameDriver("5e", "add Ann party hp=90; add Giant Toad from=srd; dice 1 1; attack Ann Swallow by=Giant hit")
    driver.assert_combatant("Ann", conditions=["blinded", "restrained", "swallowed"])
