"""Tests for modifiers, abilities and traits, in addition to the scripts in `tests/cases`."""

import pytest

from tests.driver import ENGLISH_TRANSLATOR, GameDriver, write_file
from tracker.core.errors import UserError
from tracker.engine.combat.ability_parser import parse_ability
from tracker.engine.combat.attack_rolls import AttackOptions
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.game.state import GameState
from tracker.presentation.ability_text import describe_ability
from tracker.presentation.preview import preview_command
from tracker.simulation.attack_odds import compute_hit_probability

DUEL_SETUP = 'add Ana party hp=40 defense=10 attacks="Sword +0 1d6"; add Orc hp=60 defense=10 attacks="Axe +0 5"'
SPELL_SLOTS_SETUP = 'add Ana hp=30 counters="slot2 2/2, slot3 1/1, slot4 1/1"; add Orc hp=90; add Rat hp=90'

# For each kind of roll: a command that makes it, and the journal text of a success.
ROLL_CASES = {
    "attack": ("attack Orc by=Ana", "hits Orc"),
    "check": ("check Ana dex 10", "passes"),
    "save": ("damage Ana 2 save=dex:10", "makes a save"),
}

# The same effect, with and without an attack roll.
GAZE_OPTIONS = ["+5 1 effect=stunned save=con:10", "effect=stunned save=con:10"]

SHAKEN_RULES = """[conditions.shaken]\ndefense = "-value"\n[check]\ncritical = "margin >= 10"
    fumble = "margin <= -10 or natural <= 1"
    save_damage = { critical = 0, fumble = 200 }"""


def create_duel(script="", ruleset_name="5e"):
    return GameDriver(ruleset_name, f"{DUEL_SETUP}; {script}")


def create_duel_with_house_rules(rules_toml, script="", extends="basic"):
    ruleset_path = write_file("mine.toml", f'extends = "{extends}"\n{rules_toml}')
    return create_duel(script, str(ruleset_path))


def create_caster_duel(attacks):
    """Return a driver in which Ana has `attacks`, and the Orc has an Axe and a Dart."""
    return GameDriver(
        "5e", f'add Ana hp=30 defense=10 attacks="{attacks}"; add Orc hp=50 attacks="Axe +0 5; Dart sure 3"'
    )


def get_slot_counts(driver):
    """Return the number of spell slots that Ana has left, by level."""
    return {level: driver["Ana"]["counters"][f"slot{level}"] for level in (2, 3, 4)}


@pytest.mark.parametrize("roll_kind", ROLL_CASES)
@pytest.mark.parametrize(
    ("modifier_key", "affected_kinds"),
    [
        ("attack", ["attack"]),
        ("checks", ["check"]),
        ("saves", ["save"]),
        ("rolls", ["attack", "check", "save"]),
        ("defense", []),
    ],
)
@pytest.mark.parametrize("is_defined_in_ruleset", [False, True])
def test_modifier_applies_only_to_matching_rolls(roll_kind, modifier_key, affected_kinds, is_defined_in_ruleset):
    if is_defined_in_ruleset:
        rules_toml = f"[conditions.aura]\nmodifiers = {{ {modifier_key} = 3 }}"
        driver = create_duel_with_house_rules(rules_toml, "effect Ana aura")
    else:
        driver = create_duel(f"effect Ana aura {modifier_key}=+3")
    command, success_text = ROLL_CASES[roll_kind]

    driver(f"dice 7 1; {command}")  # 7 reaches 10 only with the modifier.

    success_report = "\n".join(line for line in driver.last_journal_lines if success_text in line)
    if roll_kind in affected_kinds:
        assert "aura +3" in success_report
    else:
        assert "aura +3" not in success_report


def test_automatic_save_failure_does_not_apply_to_checks():
    driver = create_duel("effect Ana stunned; dice 15; check Ana dex 10")
    assert driver.reply.json_data["passed"] == ["Ana"]


def test_automatic_save_failure_applies_only_to_listed_stats():
    driver = create_duel("effect Ana stunned; damage Ana 4 save=dex:1; dice 15; damage Ana 4 save=con:10")
    driver.assert_combatant("Ana", hp=40 - 4 - 4 // 2)


def test_automatic_success_overrides_automatic_failure_without_rolling():
    driver = create_duel("effect Ana stunned; effect Ana fated saves=pass once; damage Ana 4 save=dex:30")
    driver.assert_combatant("Ana", hp=40 - 4 // 2, conditions=["stunned"])


def test_save_modifier_applies_to_death_save():
    driver = create_duel("effect Ana lucky saves=+5; damage Ana 40; dice 5; wait 1r")  # 5 + 5 reaches 10.
    driver.assert_combatant("Ana", counters={"successes": 1, "hit_dice": 1})


def test_check_modifier_applies_to_plugin_roll():
    driver = create_duel("effect Ana tough checks=+5; dice 5; poison Ana now", "house")
    driver.assert_combatant("Ana", hp=40 - 1)  # 5 + 5 reaches 10, and a success costs 1 HP.


def test_bonus_die_raises_roll_under_target():
    driver = create_duel("effect Ana lucky checks=+1d10; dice 57 7; check Ana swim", "pirate")
    assert driver.reply.json_data["passed"] == ["Ana"]  # 57 <= 50 + 7


def test_takes_modifier_applies_once_and_before_resistance():
    driver = create_duel("set Ana resist=fire; effect Ana ward takes=-3 once; damage Ana 9 fire")
    driver.assert_combatant("Ana", hp=40 - (9 - 3) // 2, conditions=[])
    driver("damage Ana 9 fire").assert_combatant("Ana", hp=37 - 9 // 2)


def test_manual_total_includes_only_untyped_damage_bonus():
    driver = create_duel("effect Ana mark deals=+1d6; effect Ana flame deals=+1d4 fire; set Orc resist=fire")
    driver("dice =10 =4; attack Orc by=Ana hit").assert_combatant("Orc", hp=60 - 10 - 4 // 2)


def test_evasion_negates_damage_on_successful_dex_save():
    driver = create_duel("set Ana traits=evasion; dice 15; damage Ana 10 save=dex:10")
    driver.assert_combatant("Ana", hp=40)


@pytest.mark.parametrize("script", ["dice 2; damage Ana 10 save=dex:10", "dice 15; damage Ana 10 save=con:10"])
def test_evasion_leaves_half_damage_on_failed_dex_save_or_other_successful_save(script):
    driver = create_duel("set Ana traits=evasion")
    driver(script).assert_combatant("Ana", hp=40 - 10 // 2)


def test_sneak_attack_applies_once_per_turn():
    driver = create_duel('set Ana traits="sneak attack 2" init=9; set Orc init=1; start')
    driver("dice 1 2 3; attack Orc hit with=sneak")
    driver("dice 1; attack Orc hit with=sneak").assert_combatant("Orc", hp=60 - (1 + 2 + 3) - 1)
    driver("next; dice 1 1 1; attack Orc by=Ana hit with=sneak").assert_combatant("Orc", hp=53 - (1 + 1 + 1))


def test_charge_adds_damage_and_effect_only_when_declared():
    driver = create_duel('set Orc traits="charge plus 1d6 slashing effect=prone save=str:11"; attack Ana by=Orc hit')
    driver("dice 3 4; attack Ana by=Orc hit with=charge")  # 3 is the extra damage, 4 the failed save.
    driver.assert_combatant("Ana", hp=40 - 5 - (5 + 3), conditions=["prone"])


def test_effect_named_like_trait_does_not_grant_trait():
    driver = create_duel("damage Orc 20; effect Orc regeneration; wait 2r")
    driver.assert_combatant("Orc", hp=60 - 20, traits={})


def test_minion_rolls_undead_fortitude_save():
    driver = GameDriver("5e", "add Zombie x2 hp=5 traits=undead_fortitude; dice 15 2; damage Zom* 5")
    assert driver.list_values("status") == ["up", "dead"]


def test_condition_applied_with_grapple_ends_with_it():
    driver = create_duel('set Orc attacks="Claw +0 1 effect=restrained,grappled"; attack Ana by=Orc hit')
    driver.assert_combatant("Ana", conditions=["grappled", "restrained"])
    driver("effect Orc stunned").assert_combatant("Ana", conditions=[])


def test_immunity_blocks_counter():
    driver = create_duel("set Orc immune=exhaustion; give Orc exhaustion 2")
    assert driver.last_journal_lines == ["Orc is immune to “exhaustion”"]
    assert driver["Orc"]["counters"].get("exhaustion", 0) == 0


def test_cantrip_damage_scales_with_level():
    driver = create_duel('set Ana knows="fire bolt" level=5; dice 4 5; cast fire bolt Orc by=Ana hit')
    driver.assert_combatant("Orc", hp=60 - (4 + 5))


def test_per_turn_limit_resets_on_next_turn():
    driver = create_duel('set Ana attacks+="Jab sure 1 limit=1/turn"')
    driver("cast jab Orc by=Ana").assert_combatant("Orc", hp=60 - 1)
    assert "no use left" in driver.assert_rejected("cast jab Orc by=Ana")
    driver("wait 1r; cast jab Orc by=Ana").assert_combatant("Orc", hp=60 - 2)


def test_triggers_fire_on_attack_events():
    rules_toml = "".join(
        f'[triggers.{event_name}]\non = "{event_name}"\ndo = ["give self n_{event_name}"]\n'
        for event_name in ("attacks", "hits", "is_hit", "kills", "critical", "fumble")
    )
    driver = create_duel_with_house_rules(rules_toml, "add Rat x2 defense=1 hp=1")
    # Ana fumbles on the 1, then kills with a critical hit on the 20.
    driver("dice 1 20 1; attack r1 by=Ana; attack r1 by=Ana; attack Ana by=Orc hit")
    driver.assert_combatant(
        "Ana", counters={"n_attacks": 2, "n_fumble": 1, "n_critical": 1, "n_hits": 1, "n_kills": 1, "n_is_hit": 1}
    )


def test_modifier_formula_reads_condition_value():
    driver = create_duel_with_house_rules(SHAKEN_RULES, "effect Ana shaken value=2")
    driver.assert_combatant("Ana", defense=10 - 2, values={"shaken": 2})


def test_degree_of_success_scales_save_damage():
    driver = create_duel_with_house_rules(SHAKEN_RULES, "effect Ana shaken value=2")
    driver("dice 20 1; damage Ana,Orc 10 save=dex:5")
    driver.assert_combatant("Ana", hp=40)  # A critical success takes 0%.
    driver.assert_combatant("Orc", hp=60 - 2 * 10)  # A fumble takes 200%.


def test_hit_probability_includes_effect_modifiers():
    state = create_duel("effect Ana blessed attack=+1d4; effect Orc cover defense=+5").game.state
    ana, orc = state.encounter.combatants
    sword = get_abilities(state.ruleset, ana)[0]
    probability = compute_hit_probability(state.ruleset, ana, sword, orc, AttackOptions())
    # Against a defense of 15, the number of d20 faces that hit is 7, 8, 9 or 10, depending on the d4.
    assert probability == pytest.approx((7 + 8 + 9 + 10) / (4 * 20))


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("effect Ana x atack=+2", "attack"),
        ("effect Ana x attack=half", "attack: “half” is invalid. Expected +2, adv or dis."),
        ("effect Ana x defense=1d4", 'defense: "1d4" is invalid: expected a number.'),
        ('set Ana traits="regenration 5"', "regeneration"),
        ("set Ana knows=firebal", "fireball"),
        ('set Ana attacks="Zap 1d6 limit=1/nigth"', "night"),
        ('set Ana attacks="Zap 1d6 higher=1d6"', "numbered counter"),
        ('set Ana resist="fire unless magickal"', "magical"),
        ("attack Orc by=Ana with=pack_tactics", "no “pack tactics”"),
        ("attack Orc by=Ana level=3", "has no level"),
    ],
)
def test_invalid_option_is_rejected_with_hint(command, expected_message):
    assert expected_message in create_duel().assert_rejected(command)


def test_late_and_once_are_part_of_name_without_modifier():
    driver = create_duel("effect Ana too late for once")
    driver.assert_combatant("Ana", conditions=["too late for once"])


def test_journal_warns_when_late_is_parsed_as_part_of_name():
    driver = create_duel("effect Ana blessed late")
    assert "“late” was taken for part of the name" in driver.last_journal_lines[-1]


def test_effect_damage_with_extra_part_is_rejected():
    ruleset = create_duel().game.ruleset
    with pytest.raises(UserError) as error_info:
        parse_ability(ruleset, 'Acid effect=burned damage="1d6 fire plus 1d6 acid"')
    assert "damage= has 2 parts: expected one per effect" in ENGLISH_TRANSLATOR(error_info.value.message)


def test_ability_description_substitutes_effect_value():
    game = create_duel('set Ana attacks="Hex effect=hexed value=3 attack=-value"').game
    [ability] = get_abilities(game.ruleset, game.encounter.find_combatant(1))
    assert "attack -3" in ENGLISH_TRANSLATOR(describe_ability(game.ruleset, ability))


def test_effect_preview_substitutes_value():
    driver = create_duel()
    command = driver.session.parse_command("effect Orc hexed value=2 attack=-value")
    preview_parts = [ENGLISH_TRANSLATOR(part) for part in preview_command(driver.game.state, command)]
    assert "attack -2" in preview_parts


def test_one_slot_pays_for_all_strikes_of_spell():
    driver = GameDriver("5e", 'add A knows=scorching_ray counters="slot2 3/3"; add B hp=90; dice 1 1 1 1 1 1')
    driver("cast scorching B by=A hit").assert_combatant("B", hp=90 - 3 * 2)  # Three rays of 2d6.
    assert driver["A"]["counters"]["slot2"] == 2


def test_spell_strikes_are_distributed_among_targets():
    driver = GameDriver("5e", 'add A knows=scorching_ray counters="slot2 3/3"; add B hp=90')
    driver("add C hp=90; dice 1 1 1 1 1 1; cast scorching B,C by=A hit")  # Three rays of 2d6.
    driver.assert_combatant("B", hp=90 - 2 * 2)
    driver.assert_combatant("C", hp=90 - 2)


def test_careful_attack_keeps_unused_strikes_when_target_goes_down():
    driver = GameDriver("5e", 'add Troll attacks="Claw +7 5 x3"; add A side=party hp=5; add B side=party hp=30')
    driver("attack A by=Troll hit careful").assert_combatant("A", hp=0, status="down")
    assert "A has fallen, and Troll has 2 strikes left" in driver.last_journal_lines
    driver("attack B by=Troll hit remaining").assert_combatant("B", hp=30 - 2 * 5)
    driver.assert_rejected("attack B by=Troll hit remaining")


def test_remaining_strikes_keep_spell_level_and_cost_no_slot():
    driver = GameDriver("5e", 'add A knows=scorching_ray counters="slot2 1/1, slot3 1/1"; add Rat hp=1; add B hp=90')
    driver("dice 1 1 1 1 1 1 1 1; attack Rat scorching by=A level=3 hit careful; attack B by=A hit remaining")
    assert driver["B"]["hp"] == 90 - 3 * 2  # Level 3 has four rays of 2d6, and the Rat took one.
    assert driver["A"]["counters"]["slot2"] == 1


def test_spell_strikes_skip_dead_target():
    driver = GameDriver("5e", 'add A knows=magic_missile counters="slot1 1/1"; add Rat hp=1; add B hp=90; dice 1 1 1')
    driver("cast magic Rat,B by=A")  # Three missiles of 1d4+1.
    driver.assert_combatant("Rat", status="dead")
    driver.assert_combatant("B", hp=90 - 2 * 2)


def test_target_death_does_not_skip_next_target():
    driver = GameDriver("5e", 'add A attacks="Darts sure 2 x3 uses=slot1" counters="slot1 1"; add B hp=9; add C hp=2')
    driver("add D hp=9; attack B,C,D by=A")
    driver.assert_combatant("B", hp=9 - 2)
    driver.assert_combatant("C", status="dead")
    driver.assert_combatant("D", hp=9 - 2)


def test_strike_for_dead_last_target_wraps_to_first_target():
    driver = GameDriver("5e", 'add A attacks="Darts sure 2 x4 uses=slot1" counters="slot1 1"; add B hp=9; add C hp=2')
    driver("attack B,C by=A").assert_combatant("B", hp=9 - 3 * 2)


@pytest.mark.parametrize("options", GAZE_OPTIONS)
def test_successful_save_grants_immunity(options):
    driver = GameDriver("5e", f'add A attacks="Gaze {options} immunizes=saved"; add B hp=9')
    driver("dice pass; attack B by=A hit")
    driver("attack B by=A hit").assert_combatant("B", conditions=[])


@pytest.mark.parametrize("options", GAZE_OPTIONS)
def test_failed_save_grants_no_immunity(options):
    driver = GameDriver("5e", f'add A attacks="Gaze {options} immunizes=saved"; add B hp=9')
    driver("dice fail; attack B by=A hit")
    driver("clear B stunned; dice fail; attack B by=A hit").assert_combatant("B", conditions=["stunned"])


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        pytest.param("attack B wing by=A", "1 of the 2 needed", id="counter below cost"),
        pytest.param("cast bolt B by=A level=1", "level 2 or more", id="slot below spell level"),
    ],
)
def test_insufficient_payment_is_rejected(command, expected_message):
    driver = GameDriver("5e", 'add A attacks="Wing sure 1 uses=legendary:2; Bolt sure 1 uses=slot2"; add B')
    driver('set A counters="legendary 1/3, slot1 1, slot2 1"')
    assert expected_message in driver.assert_rejected(command)


def test_new_concentration_ends_previous_one_even_if_target_saves():
    driver = GameDriver("5e", 'add A knows="bless, hold_person" counters="slot1 1, slot2 1"; add B; cast bless by=A')
    driver("dice pass; cast hold B by=A").assert_combatant("A", conditions=[])


def test_late_check_bonus_skips_more_recent_save():
    driver = GameDriver("5e", "add A; dice 9; check A str 10; dice 9; check A dex 10 save")
    driver("effect A guided checks=+1 late once")
    journal_text = "\n".join(driver.journal)
    assert "A passes a check" in journal_text
    assert "A fails a save" in journal_text


def test_combatant_dice_queue_takes_precedence_over_shared_queue():
    driver = GameDriver("5e", "add A; add B; dice 2; dice 19 for=A; check A,B str 10")
    assert [line.split(" a ")[0] for line in driver.last_journal_lines] == ["A passes", "B fails"]


def test_remaining_strikes_do_not_restore_ended_concentration():
    driver = create_duel('add Rat hp=1; set Ana attacks="Ray sure 5 x2 uses=slot1 concentration=1m" counters="slot1 1"')
    driver("attack Rat by=Ana careful").assert_combatant("Ana", conditions=["Ray", "concentrating"])
    driver("clear Ana concentrating; attack Orc by=Ana remaining")
    driver.assert_combatant("Orc", hp=60 - 5)
    driver.assert_combatant("Ana", conditions=[])


def test_inflicts_once_is_consumed_only_by_damaging_hit():
    driver = create_duel("effect Orc venom inflicts=poisoned once; effect Ana ward takes=-9 once")

    driver("attack Ana by=Orc hit")
    driver.assert_combatant("Ana", hp=40, conditions=[])
    driver.assert_combatant("Orc", conditions=["venom"])

    driver("attack Ana by=Orc hit")
    driver.assert_combatant("Ana", hp=40 - 5, conditions=["poisoned"])
    driver.assert_combatant("Orc", conditions=[])


def test_declared_hit_bypasses_deflection():
    driver = create_duel("effect Ana ward deflects=Axe")
    driver("attack Ana by=Orc").assert_combatant("Ana", hp=40)
    driver("attack Ana by=Orc hit").assert_combatant("Ana", hp=40 - 5)


def test_paralyzed_target_takes_no_critical_from_sure_attack():
    driver = create_duel('set Ana attacks+="Spark sure 1d4"; effect Orc paralyzed')
    driver("dice 3; attack Orc spark by=Ana").assert_combatant("Orc", hp=60 - 3)
    # An ordinary hit on the same target is a critical, which rolls the 1d6 twice.
    driver("dice 3 3; attack Orc sword by=Ana hit").assert_combatant("Orc", hp=57 - (3 + 3))


def test_once_per_turn_traits_are_consumed_independently():
    rules_toml = "[traits.brutal]\nonce_a_turn = true\nmodifiers = { deals = 10 }"
    script = 'set Orc traits="brutal, sneak attack 1" init=9; set Ana init=1; start'
    driver = create_duel_with_house_rules(rules_toml, script, extends="5e")
    driver("attack Ana hit").assert_combatant("Ana", hp=40 - (5 + 10))
    driver("dice 3; attack Ana hit with=sneak").assert_combatant("Ana", hp=25 - (5 + 3))


def test_condition_keeps_modifiers_when_later_condition_includes_it():
    driver = create_duel("effect Ana incapacitated takes=-3; effect Ana stunned; damage Ana 5")
    driver.assert_combatant("Ana", hp=40 - (5 - 3))


def test_cached_modifiers_are_not_shared_between_rulesets():
    bonus_ruleset = create_duel_with_house_rules("[conditions.aura]\nmodifiers = { defense = 5 }").game.ruleset
    plain_driver = create_duel_with_house_rules("[conditions.aura]", "effect Ana aura; dice 2; attack Ana by=Orc")
    bonus_driver = GameDriver(state=GameState(bonus_ruleset, plain_driver.game.encounter))
    bonus_driver("dice 12; attack Ana by=Orc").assert_combatant("Ana", hp=40)  # 12 misses a defense of 10 + 5.


def test_grapple_ends_only_when_its_source_is_incapacitated():
    driver = create_duel("add Imp; effect Ana grappled by=Orc")
    driver("effect Imp stunned").assert_combatant("Ana", conditions=["grappled"])
    driver("effect Orc stunned").assert_combatant("Ana", conditions=[])


def test_effect_that_outlasts_concentration_is_rejected():
    message = create_caster_duel("Fist 1").assert_rejected('set Ana attacks="Aura defense=+2 concentration=1m"')
    assert "effect=Aura must have the duration" in message


def test_concentration_does_not_apply_condition_named_like_spell():
    driver = create_caster_duel("Poison sure 3 concentration=1m")
    driver("cast Poison Orc by=Ana").assert_combatant("Ana", conditions=["Poison (concentration)", "concentrating"])


def test_spell_in_multiattack_starts_concentration():
    driver = create_caster_duel("Beam sure 3 concentration=1m; Fist sure 1; Both: Beam, Fist")
    driver("attack Orc Both by=Ana").assert_combatant("Ana", conditions=["Beam", "concentrating"])


def test_deflects_once_is_consumed_only_by_matching_attack():
    driver = create_caster_duel("Fist 1")
    driver("effect Ana ward deflects=Dart once")
    driver("dice 2; attack Ana Axe by=Orc").assert_combatant("Ana", conditions=["ward"])
    driver("attack Ana Dart by=Orc").assert_combatant("Ana", hp=30, conditions=[])


def test_misspelled_deflects_value_is_rejected_with_suggestion():
    assert "magic_missile" in create_caster_duel("Fist 1").assert_rejected("effect Ana ward deflects=magic_misile")


@pytest.mark.parametrize(("duration_option", "needs_concentration"), [("concentration=1m", True), ("lasts=1m", False)])
def test_ongoing_spell_is_reused_for_free_at_paid_level(duration_option, needs_concentration):
    driver = GameDriver(
        "5e", f'{SPELL_SLOTS_SETUP}; set Ana attacks="Blade sure 2 higher=1 uses=slot2 {duration_option}"'
    )

    # The damage equals the level: 2 at level 2, and 1 more for each level above.
    driver("cast Blade Orc by=Ana level=3; cast Blade Orc by=Ana; cast Blade Orc by=Ana level=3")
    driver.assert_combatant("Orc", hp=90 - 3 * 3)
    assert get_slot_counts(driver) == {2: 2, 3: 0, 4: 1}
    assert ("concentrating" in driver["Ana"]["conditions"]) is needs_concentration

    # Another level costs a slot, and so does a cast after the spell has expired.
    driver("cast Blade Orc by=Ana level=4; wait 2m; cast Blade Orc by=Ana")
    driver.assert_combatant("Orc", hp=81 - 4 - 2)
    assert get_slot_counts(driver) == {2: 1, 3: 0, 4: 0}


@pytest.mark.parametrize(
    ("attack", "expected_hp"), [("Darts sure 1 x3 uses=slot2", [90 - 1, 90 - 2]), ("Axe +0 1", [90 - 1, 90 - 1])]
)
def test_repeated_target_takes_two_strikes_only_from_spell(attack, expected_hp):
    driver = GameDriver("5e", f'{SPELL_SLOTS_SETUP}; set Ana attacks="{attack}"; attack Orc,Rat,Rat by=Ana hit')
    assert driver.list_values("hp")[1:] == expected_hp


def test_effect_named_after_ability_uses_ability_label():
    driver = GameDriver("5e", "add Ana knows=uncanny_dodge; damage Ana 8; cast uncanny by=Ana")
    assert "uncanny_dodge" not in " ".join(driver.last_journal_lines)
    assert "Ana has “Uncanny Dodge”" in driver.last_journal_lines


def test_used_trait_applies_again_after_ruleset_removes_per_turn_limit():
    write_file("free.toml", 'extends = "5e"\n[traits.sneak_attack]\nonce_a_turn = false')
    driver = GameDriver(
        "5e", 'add Ana party init=9 traits="sneak_attack 1" attacks="Dag sure 1"; add Orc hp=30 init=1; start'
    )
    driver("dice 4 4; attack Orc with=sneak_attack; rules free.toml; attack Orc with=sneak_attack")
    driver.assert_combatant("Orc", hp=30 - 2 * (1 + 4))


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("effect=prone effect=blinded", "“effect” is given twice"),
        ("until=self", "“until” requires effect="),
        ("through=self", "“through” requires effect="),
        ("concentration secret", "“secret” requires effect="),
    ],
)
def test_ability_error_names_invalid_option(options, expected_message):
    assert expected_message in GameDriver("5e").assert_rejected(f'add Ana attacks="Zap +4 1d6 {options}"')


@pytest.mark.parametrize("options", ["higher=+ uses=slot1", 'effect="" x2', 'heal="" x2', ",, nonsense"])
def test_empty_ability_option_value_is_rejected(options):
    ruleset = GameDriver("5e").game.state.ruleset
    with pytest.raises(UserError):
        parse_ability(ruleset, f"Zap +4 1d6 {options}")


def test_imported_immunity_keeps_source_and_remaining_duration(run_cli):
    gaze_option = 'attacks="Gaze sure 1 effect=dazed immunizes=always"'
    script = f"add Hag {gaze_option}\nadd Ana hp=9\nwait 3d\nattack Ana by=Hag\nclear Ana dazed"
    run_cli("run", "-", "--rules", "5e", "--save", "old.toml", script=script)

    driver = GameDriver("5e", f"add Witch {gaze_option}; import old.toml")

    driver("attack Ana by=Hag").assert_combatant("Ana", conditions=[])
    driver("attack Ana by=Witch").assert_combatant("Ana", conditions=["dazed"])
    # The immunity lasts one day.
    driver("clear Ana dazed; wait 1d; attack Ana by=Hag").assert_combatant("Ana", conditions=["dazed"])


def test_extra_damage_is_rejected_for_ability_without_damage():
    driver = create_duel('set Ana attacks="Cure heal=4"')
    assert "deals no damage" in driver.assert_rejected("cast cure by=Ana plus=3")
