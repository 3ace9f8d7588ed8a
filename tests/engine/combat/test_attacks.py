"""Tests for the `attack` command and the parsing of attack definitions."""

import pytest

from tests.driver import GameDriver, write_file
from tracker.core.dice.answers import DiceMode


def start_duel(ruleset_name, attacks, attacker_options="", target_options=""):
    """Start a fight in which the active combatant A has `attacks`, and T has 100 HP and a defense of 14."""
    return GameDriver(
        ruleset_name,
        f'add A init=9 attacks="{attacks}" {attacker_options}; add T hp=100 init=1 defense=14 {target_options}; start',
    )


@pytest.fixture
def squad_driver():
    """A fight in which a squad of five, with two knives each, is about to attack Ann and Bob."""
    return GameDriver(
        "basic",
        'add K x5 squad init=9 attacks="Knife +0 3 uses=knives" counters="knives 2";'
        "add Ann side=party hp=3 defense=10 init=2; add Bob side=party hp=6 defense=10 init=1; start",
    )


# For each strike, `dice` lists the attack roll and then, on a hit, the damage dice.
@pytest.mark.parametrize(
    ("ruleset_name", "attack", "options", "dice", "expected_damage"),
    [
        ("basic", "Axe +4 1d8+2", "", "9", 0),
        ("basic", "Axe +4 1d8+2", "", "10 3", 5),
        ("basic", "Axe +4 1d8+2", "", "20 3", 2 * (3 + 2)),
        ("basic", "Axe -9 1d8+2", "", "20 3", 10),
        ("basic", "Axe +30 1d8+2", "", "1", 0),
        ("basic", "Axe +4 1d8+2", "", "pass 3", 5),
        ("basic", "Axe +4 1d8+2", "", "fail", 0),
        ("basic", "Axe +4 1d8+2", "bonus=1", "9 3", 5),
        ("basic", "Axe +4 1d8+2", "bonus=-1", "10", 0),
        ("basic", "Axe +4 1d8+2", "adv", "2 10 3", 5),
        ("basic", "Axe +4 1d8+2", "adv", "1 20 3", 10),
        ("basic", "Axe +4 1d8+2", "dis", "20 9", 0),
        ("basic", "Axe +4 1d8+2", "dis", "20 10 3", 5),
        ("basic", "Axe +4 1d8+2", "adv dis", "10 3", 5),
        ("basic", "Axe +4 1d8+2 crit=19", "", "19 3", 10),
        ("basic", "Axe +4 1d8+2 crit=19", "", "18 3", 5),
        ("basic", "Axe -6 1d8+2 crit=19", "", "19", 0),
        ("basic", "Axe +4 1d8-5", "", "10 3", 0),
        ("basic", "Axe +4 1d8 x3", "", "10 3 2 10 4", 3 + 4),
        ("basic", "Axe +4 7", "", "10", 7),
        ("basic", "Axe 60% 1d8", "", "60 3", 3),
        ("basic", "Axe 60% 1d8", "", "1 3", 3),
        ("basic", "Axe 60% 1d8", "", "20 3", 3),
        ("basic", "Axe 60% 1d8", "", "61", 0),
        ("basic", "Axe 60% 1d8", "bonus=5", "65 3", 3),
        ("basic", "Axe 60% 1d8", "adv", "90 60 3", 3),
        ("basic", "Axe 60% 1d8", "dis", "90 60", 0),
        ("house", "Axe +4 1d8+2", "", "20 3", 2 * (3 + 2)),
        ("galactic", "Axe +4 1d8-5", "", "10 3", 1),  # A hit deals at least 1.
        ("galactic", "Axe +4 1d8-5", "", "20 3", 2),
        ("galactic", "Axe +20 1d8", "", "15 3", 3),
        ("galactic", "Laser +4 (DM 1d8+1) ranged", "", "10 3", 4),
        ("5e", "Bite +4 2d10+6 piercing plus 1d6 fire", "", "20 1 2 3 4 5 6", (1 + 2 + 3 + 4 + 6) + (5 + 6)),
        ("5e", "Bite +4 1d6+2", "crit", "3 4", 3 + 4 + 2),  # A critical doubles only the dice.
        ("pirate", "Axe 1d8", "", "50 3", 3),
        ("pirate", "Axe 1d8", "", "51", 0),
        ("pirate", "Axe +10 1d8", "", "60 3", 3),
        ("pirate", "Axe +10 1d8", "", "61", 0),
        ("biohazard", "Knife 1d6", "", "3 3 2", 2),  # A hit needs 6 or less, and the margin adds to the damage.
        ("biohazard", "Knife 1d6", "", "1 2 2", 2 + 3),
        ("biohazard", "Knife 1d6", "", "3 4", 0),
        ("biohazard", "Knife +2 1d6", "", "3 4 2", 2 + 1),
        ("biohazard", "Knife 1d6", "hit", "2", 2),
    ],
)
def test_attack_damage_by_ruleset(ruleset_name, attack, options, dice, expected_damage):
    driver = start_duel(ruleset_name, attack)
    driver(f"dice {dice}; attack T {options}").assert_combatant("T", hp=100 - expected_damage)


# The roll must reach 14 - 4 - 5, plus the penalty for `blinded`: 5 in melee and 10 at range.
@pytest.mark.parametrize(("attack", "min_roll"), [("Axe +4 5", 10), ("Bow +4 5 ranged", 15)])
def test_blinded_penalty_is_larger_for_ranged_attack(attack, min_roll):
    driver = start_duel("galactic", attack)
    driver("effect A blinded")
    driver(f"dice {min_roll - 1}; attack T bonus=5").assert_combatant("T", hp=100)
    driver(f"dice {min_roll}; attack T bonus=5").assert_combatant("T", hp=100 - 5)


@pytest.mark.parametrize(("condition", "side_count"), [("weakened", 12), ("wounded", 12), ("confused", 20)])
@pytest.mark.parametrize("attack", ["Axe +4 1d4", "Bow +4 1d4 ranged"])
def test_condition_selects_attack_die(attack, condition, side_count):
    driver = start_duel("galactic", attack)
    driver(f"effect A {condition}; dice 21")
    assert f"d{side_count} cannot show 21" in driver.assert_rejected("attack T")


def test_missing_defense_error_suggests_defense_or_hit():
    message = GameDriver("basic", 'add A attacks="Axe +4 3"; add T; dice 15').assert_rejected("attack T by=A")
    assert "defense=" in message
    assert "hit" in message


def test_biohazard_ranged_attack_uses_perception_and_ecg_penalty():
    # A hit needs 5 or less: agility 3 + perception 6 - 4 for a red E-CG.
    driver = start_duel("biohazard", "Gun 1d6 ranged", "hp=5/20 per=6 str=1")
    driver("dice 3 3; attack T").assert_combatant("T", hp=100)
    driver("dice 1 2 4; attack T").assert_combatant("T", hp=100 - (4 + 2))  # The margin is 2.


def test_journal_reports_combatants_rolls_and_hp():
    driver = start_duel("basic", "Axe +4 1d8+2")
    lines = driver("dice 10 3; attack T").last_journal_lines
    assert lines[0].startswith("A hits T with Axe")
    assert "(10, typed) = 14" in lines[0]
    assert "100 → 95" in lines[1]
    assert "1d8+2 (3, typed)" in lines[1]


def test_declared_hit_skips_lost_eye_roll():
    driver = start_duel("pirate", "Axe 1d8")
    driver("maim A eye; dice 3; attack T hit").assert_combatant("T", hp=100 - 3)


def test_lost_hand_adds_hook_attack():
    driver = start_duel("pirate", "Axe 70% 1d8")
    driver.assert_combatant("A", attacks=["Axe"])
    driver("maim A hand").assert_combatant("A", attacks=["Axe", "hook"])


def test_hook_attack_uses_to_hit_of_first_attack():
    driver = start_duel("pirate", "Axe 70% 1d8")
    driver("maim A hand; dice 71; attack T hook; dice 70 2; attack T hook")
    driver.assert_combatant("T", hp=100 - (2 + 1))  # A hook deals 1d6+1.


def test_miss_ends_aiming():
    driver = start_duel("biohazard", "Gun 1d6 ranged")
    driver("effect A aiming; dice 6 6; attack T").assert_combatant("A", conditions=[])


def test_attack_effect_requires_damage_and_failed_save():
    driver = start_duel("basic", "Sting +5 1d4 effect=venom:2r save=con:13", target_options="reduction=2")
    # The dice are the attack roll, the damage (less 2 of reduction) and the save.
    driver("dice 10 2; attack T").assert_combatant("T", hp=100, conditions=[])
    driver("dice 10 3 13; attack T").assert_combatant("T", hp=99, conditions=[])
    driver("dice 10 3 12; attack T").assert_combatant("T", hp=98, conditions=["venom"])


def test_attack_effect_expires_after_its_duration():
    driver = start_duel("basic", "Sting +5 1d4 effect=venom:2r save=con:13", target_options="reduction=2")
    driver("dice 10 3 12; attack T")
    driver("wait 1r").assert_combatant("T", conditions=["venom"])
    driver("wait 1r").assert_combatant("T", conditions=[])


def test_area_attack_rolls_damage_once_and_one_save_per_target():
    driver = start_duel("basic", "Roar 2d6 save=con:12 effect=prone")
    driver("add U hp=100 init=0; dice 3 4 12 11; attack T,U")
    driver.assert_combatant("T", hp=100 - (3 + 4) // 2, conditions=[])
    driver.assert_combatant("U", hp=100 - (3 + 4), conditions=["prone"])


def test_each_strike_consumes_ammunition_until_empty():
    driver = start_duel("basic", "Bow +4 5 uses=arrows x3; Fist +4 1", 'counters="arrows 2"')
    driver("dice 2 10; attack T")  # One miss, one hit, and no arrow for the third strike.
    assert driver["T"]["hp"] == 100 - 5
    assert driver["A"]["counters"]["arrows"] == 0
    assert "out of arrows" in driver.assert_rejected("attack T bow")
    driver("dice 10; attack T").assert_combatant("T", hp=95 - 1)  # The default attack is now the Fist.


def test_attack_recharges_on_owner_turn_or_at_end_of_fight():
    driver = start_duel("basic", "Ray +4 5 recharge=5")
    driver("attack T hit; next; dice 4; next")
    assert "recharging" in driver.assert_rejected("attack T hit")
    driver("next; dice 5; next; attack T hit; end; start; attack T hit").assert_combatant("T", hp=100 - 3 * 5)


def test_set_appends_attack():
    driver = start_duel("basic", "Axe +4 5")
    driver('set A attacks+="Bow +1 1d6 ranged"').assert_combatant("A", attacks=["Axe", "Bow"])


def test_import_reads_attacks_from_toml_array():
    write_file(
        "bear.toml", '[[combatant]]\nname = "Bear"\nattacks = ["Both: Bite, Claw", "Bite +5 1d8", "Claw +5 1d6 x2"]'
    )
    GameDriver("basic", "import bear.toml").assert_combatant("Bear", attacks=["Both", "Bite", "Claw"])


@pytest.mark.parametrize(
    ("attacks", "expected_message"),
    [
        ("Axe +4", "damage is missing"),
        ("Axe +4 1d0", "Axe"),
        ("Axe +4 1d8 rnged", "Did you mean “ranged”?"),
        ("Axe +4 1d8 save=con:12", "save= with a to-hit requires effect="),
        ("Axe 1d8 save=cno:12", "cno"),
        ("Axe +4 1d8 recharge=7", "recharge=7 is out of range: expected 1 to 6"),
        ("Axe +4 1d8 x101", "101 strikes is too many: the limit is 100"),
        ("Axe +4 1d8 temp", "galactic"),
        ("Axe +4 1d8; Axe +1 1d4", "Two attacks"),
        ("All: Axe, Bow; Axe +4 1d8", "“Bow”"),
        ("Loop: Loop", "“Loop”"),
        ("; ".join(f"Axe{number} +1 1d4" for number in range(31)), "31 attacks is too many: the limit is 30"),
    ],
    ids=lambda value: value[:30],
)
def test_malformed_attack_definition_is_rejected(attacks, expected_message):
    assert expected_message in GameDriver("basic").assert_rejected(f'add A attacks="{attacks}"')


@pytest.mark.parametrize(
    ("setup_script", "command", "expected_message"),
    [
        ("", "attack T cl", "could be Claw or Club"),
        ("", "attack T bite", "Claw, Club"),
        ("", "attack A", "is the attacker"),
        ("", "attack A by=T", "no attack"),
        ("", "attack T hit miss", "not both"),
        ("end", "attack T", "by="),
        ("damage A 10", "attack T by=A", "is down"),
        ("kill T", "attack T", "dead"),
    ],
)
def test_invalid_attack_command_is_rejected(setup_script, command, expected_message):
    driver = start_duel("basic", "Claw +1 1; Club +1 1")
    driver(setup_script)
    assert expected_message in driver.assert_rejected(command)


def test_single_attacker_attacks_each_target():
    driver = start_duel("basic", "Axe +4 1d8")
    driver("add U hp=100 init=0 defense=5; dice 10 3 2 4; attack U,T")
    driver.assert_combatant("T", hp=100 - 3)
    driver.assert_combatant("U", hp=100 - 4)


def test_squad_attack_stops_when_all_targets_are_down(squad_driver):
    squad_driver("attack @party hit")  # Ann goes down after one hit, and Bob after two.
    squad_counters = squad_driver.list_values("counters")[:5]
    assert [counters["knives"] for counters in squad_counters] == [1, 1, 1, 2, 2]
    assert squad_driver.last_journal_lines[-1] == "K ×3 attack: strikes 3, hits 3, damage 9, fallen 2"


def test_squad_attack_skips_members_that_cannot_attack(squad_driver):
    squad_driver("take k1 knives 2; kill k2; dice 10 9 10; attack @party")
    squad_driver.assert_combatant("Ann", hp=3 - 3)
    squad_driver.assert_combatant("Bob", hp=6 - 3)


def test_squad_attack_is_one_undo_step(squad_driver):
    encounter_before = squad_driver.game.encounter
    squad_driver("attack @party hit; undo")
    assert squad_driver.game.encounter == encounter_before


def test_command_over_strike_limit_is_rejected():
    driver = GameDriver("basic", 'add K x101 squad init=9 attacks="Knife +0 1 x100"; add T init=1; start')
    assert "10000 strikes" in driver.assert_rejected("attack T miss")


@pytest.mark.parametrize(("attack", "dice"), [("Sting 3 save=dex:14", "1"), ("Sting 3 effect=venom", "15")])
def test_number_before_option_is_parsed_as_flat_damage(attack, dice):
    driver = start_duel("basic", attack)
    driver.assert_combatant("A", attacks=["Sting"])
    driver(f"dice {dice}; attack T").assert_combatant("T", hp=100 - 3)


# 18 + 6 exceeds the defense of 14 by 10.
@pytest.mark.parametrize(("face", "expected_damage"), [(17, 5), (18, 2 * 5)])
def test_critical_margin_setting_makes_hit_critical(face, expected_damage):
    write_file("mine.toml", 'extends = "basic"\nattack.critical_margin = 10')
    driver = start_duel("mine.toml", "Axe +6 5")
    driver(f"dice {face}; attack T").assert_combatant("T", hp=100 - expected_damage)


def test_condition_die_on_dex_applies_only_to_ranged_attack():
    write_file("mine.toml", 'extends = "basic"\n[conditions.shaky]\ndie = 12\non = ["dex"]')
    driver = start_duel("mine.toml", "Axe +0 5; Bow +0 5 ranged")
    driver("effect A shaky; dice 15")
    assert "d12 cannot show 15" in driver.assert_rejected("attack T bow")
    driver("attack T axe").assert_combatant("T", hp=100 - 5)


def test_negative_damage_part_does_not_reduce_other_parts():
    driver = start_duel("basic", "Axe +4 1d4-3 plus 5 fire")
    driver("dice 1; attack T hit").assert_combatant("T", hp=100 - 5)


def test_players_dice_mode_prompts_only_for_party_attacks():
    driver = start_duel("basic", "Axe +4 1d8", "side=party", 'attacks="Club +1 1d4"')
    driver.game.dice_mode = DiceMode.PLAYERS
    assert "A, to hit" in driver.assert_rejected("attack T")
    assert "A, damage" in driver.assert_rejected("attack T hit")
    assert driver("set A defense=1; attack A by=T").reply.events


def test_remaining_strikes_are_cancelled_when_attacker_goes_down():
    write_file(
        "mine.toml", 'extends = "basic"\n[triggers.thorns]\non = "damaged"\nwhile = "prone"\ndo = ["damage source 10"]'
    )
    driver = start_duel("mine.toml", "Axe +4 5 x3")
    driver("effect T prone by=A; attack T hit")
    driver.assert_combatant("A", hp=0)
    driver.assert_combatant("T", hp=100 - 5)


def test_attacker_is_source_of_attack_effect():
    write_file(
        "mine.toml", 'extends = "basic"\n[triggers.drain]\non = "begins"\nwhile = "prone"\ndo = ["heal source 4"]'
    )
    driver = start_duel("mine.toml", "Bite +4 5 effect=prone", "hp=1/9")
    driver("attack T hit").assert_combatant("A", hp=1 + 4)


def test_attack_options_are_parsed_without_quotes():
    driver = GameDriver("basic", "add Drake attacks=Breath 2d6 fire save=dex:12 recharge=5 hp=30")
    driver.assert_combatant("Drake", hp=30, attacks=["Breath"])
