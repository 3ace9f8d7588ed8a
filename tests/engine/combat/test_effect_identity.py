"""Tests of an effect's identity, its predicates and the events that end it, and of an ability's valid targets."""

import pytest

from tests.driver import GameDriver

SLOTS = 'counters="slot1 4, slot2 3, slot3 2" spell_dc=99'


def test_two_abilities_keep_their_own_effects():
    driver = GameDriver("5e", 'add Ana attacks="Flash effect=blinded:1r; Sand effect=blinded:3r"; add Orc')
    driver("cast sand Orc by=Ana; cast flash Orc by=Ana; wait 2r").assert_combatant("Orc", conditions=["blinded"])
    driver("wait 1r").assert_combatant("Orc", conditions=[])


def test_same_ability_from_two_casters_does_not_stack():
    driver = GameDriver(
        "5e", 'add Mage x2 attacks="Ward effect=warded:1m defense=+2 concentration"; add Ana defense=10'
    )
    driver("cast ward Ana by=m1; cast ward Ana by=m2").assert_combatant("Ana", defense=12)
    driver("clear m2 concentrating").assert_combatant("Ana", defense=12)
    driver("clear m1 concentrating").assert_combatant("Ana", defense=10)


def test_hunters_mark_adds_die_only_to_casters_hits_on_target():
    driver = GameDriver("5e", f'add Ana hp=30 attacks="Bow +5 4" knows=hunters_mark {SLOTS}')
    driver('add Orc hp=30 attacks="Axe +5 4"; add Rat hp=30; cast hunters_mark Orc by=Ana')
    driver("dice 6; attack Orc bow by=Ana hit; attack Rat bow by=Ana hit; dice 20; attack Ana by=Orc hit")
    assert driver.list_values("hp") == [30 - 4, 30 - 4 - 6, 30 - 4]


@pytest.mark.parametrize(
    ("predicate", "expected_damage"),
    [("undead", 7), ("fiend", 4), ("melee and weapon", 7), ("not melee", 4), ("target_hp <= 30", 7), ("critical", 4)],
)
def test_modifier_applies_only_if_predicate_holds(predicate, expected_damage):
    driver = GameDriver("5e", 'add Ana attacks="Mace +5 4"; add Zombie hp=30 type=undead')
    driver(f'effect Ana keen deals=+3 if="{predicate}"; attack Zombie by=Ana hit')
    driver.assert_combatant("Zombie", hp=30 - expected_damage)


@pytest.mark.parametrize(
    ("event", "line"),
    [
        ("damaged", "damage Ana 1"),
        ("attacks", "attack Orc by=Ana hit"),
        ("casts", "cast mend by=Ana"),
        ("incapacitated", "effect Ana stunned"),
    ],
)
def test_effect_ends_on_its_event_only(event, line):
    driver = GameDriver("5e", 'add Ana attacks="Mace +5 1; Mend heal=1 spell"; add Orc')
    driver(f"effect Ana veiled ends_on={event}; effect Ana calm ends_on=reacts; {line}")
    assert set(driver["Ana"]["conditions"]) - {"stunned"} == {"calm"}


@pytest.mark.parametrize(("face", "expected_hp"), [(20, 10), (1, 7)])
def test_early_save_cancels_periodic_damage(face, expected_hp):
    driver = GameDriver("5e", "add Ana hp=10; effect Ana dread damage=3 at=end ends=wis:10 save_first")
    driver(f"dice {face}; wait 1r").assert_combatant("Ana", hp=expected_hp)


@pytest.mark.parametrize(
    ("options", "expected_conditions"), [("type=undead", []), ("type=humanoid", ["paralyzed"]), ("", ["paralyzed"])]
)
def test_spell_is_spent_on_any_target_and_affects_valid_ones(options, expected_conditions):
    driver = GameDriver("5e", f"add Ana knows=hold_person {SLOTS}; add Foe {options}")
    driver("dice 1; cast hold_person Foe by=Ana; dice").assert_combatant("Foe", conditions=expected_conditions)
    assert driver["Ana"]["counters"]["slot2"] == 2


def test_harmful_ability_requires_target():
    assert "name one" in GameDriver("5e", f"add Ana knows=fireball {SLOTS}").assert_rejected("cast fireball by=Ana")


@pytest.mark.parametrize(("option", "expected_conditions"), [("", ["poisoned"]), ("option=poisoned", ["blinded"])])
def test_cure_ends_one_condition(option, expected_conditions):
    driver = GameDriver("5e", 'add Ana attacks="Mend cures=deafened,blinded,poisoned"; effect Ana blinded,poisoned')
    driver(f"cast mend by=Ana {option}").assert_combatant("Ana", conditions=expected_conditions)


def test_ability_spends_chosen_amount_and_every_other_cost():
    driver = GameDriver(
        "5e", 'add Ana hp=5/30 counters="pool 10, ki 2" attacks="Touch heal=amount uses=pool:amount uses=ki"'
    )
    driver("cast touch by=Ana amount=7").assert_combatant("Ana", hp=12)
    assert (driver["Ana"]["counters"]["pool"], driver["Ana"]["counters"]["ki"]) == (3, 1)
    driver.assert_rejected("cast touch by=Ana amount=4")


def test_reroll_replaces_low_face_once():
    GameDriver("5e", "add Ana hp=30; dice 1 5 2; damage Ana 2d6r2").assert_combatant("Ana", hp=30 - 7)
