"""Tests of forms, summons, areas and auras."""

import pytest

from tests.driver import GameDriver
from tests.presentation.player_view.helpers import format_player_output
from tracker.core.dice.answers import DiceMode

DRUID_SCRIPT = (
    'add Dara party hp=31 defense=11 wis=3 init=20 spell_dc=99 counters="slot3 2, slot4 2, slot5 1"'
    ' knows="polymorph, conjure_animals, spirit_guardians"; add Ogre from=bestiary init=1'
)
PALADIN_SCRIPT = 'add Ana party hp=30 cha=3 attacks="Glow aura=inside saves=+cha"; add Bob party hp=30'


def create_druid_driver(script):
    return GameDriver("5e", f"{DRUID_SCRIPT}; {script}", DiceMode.AUTO)


def test_second_form_replaces_first():
    driver = create_druid_driver("form Dara Wolf; damage Dara 3; form Dara Brown Bear")
    driver.assert_combatant("Dara", form="Brown Bear", hp=34)
    assert driver["Dara"]["stats"]["wis"] == 3
    driver("form Dara off").assert_combatant("Dara", form=None, hp=31, defense=11)


def test_polymorph_ends_with_concentration():
    driver = create_druid_driver("cast polymorph Ogre by=Dara as=Frog").assert_combatant("Ogre", form="Frog", hp=1)
    driver("clear Dara concentrating").assert_combatant("Ogre", form=None, hp=59)


def test_correction_replays_damage_that_ended_form():
    driver = create_druid_driver("form Dara Wolf; damage Dara 20; amend Dara half")
    driver.assert_combatant("Dara", form="Wolf", hp=1)
    driver("undo").assert_combatant("Dara", form=None, hp=31 - 9)


@pytest.mark.parametrize(
    ("line", "expected_text"),
    [
        ("form Dara Wolff", "Did you mean “Wolf”?"),
        ("cast polymorph Ogre by=Dara as=Mammoth", "challenge 6"),
        ("cast polymorph Ogre by=Dara as=Goblin", "expected beast"),
        ("cast conjure_animals by=Dara", "requires as="),
        ("enter Ogre guardians", "no area"),
    ],
)
def test_invalid_choice_is_rejected(line, expected_text):
    assert expected_text in create_druid_driver("").assert_rejected(line)


@pytest.mark.parametrize(("options", "expected_count"), [("as=Wolf", 8), ("as=Brown Bear", 2), ("as=Wolf level=5", 16)])
def test_summons_join_as_squad_and_leave_with_spell(options, expected_count):
    driver = create_druid_driver(f"start; cast conjure_animals {options}")
    summons = [combatant for combatant in driver.state["combatants"] if combatant["owner"] == "Dara"]
    assert [combatant["side"] for combatant in summons] == ["ally"] * expected_count
    assert len({combatant["squad"] for combatant in summons}) == 1
    assert driver("clear Dara concentrating").turn_order == ["Dara", "Ogre"]


def test_summoned_creature_cannot_summon():
    driver = create_druid_driver('add Imp owner=Dara knows=conjure_animals counters="slot3 1"')
    assert "has an owner" in driver.assert_rejected("cast conjure_animals by=Imp as=Wolf")


def test_harmful_aura_acts_on_members_turn_until_it_leaves():
    driver = GameDriver("5e", f"{DRUID_SCRIPT}; start; cast spirit_guardians Ogre").assert_combatant("Ogre", hp=59)
    assert driver.list_values("areas") == [[], ["spirit_guardians"]]
    driver("dice 2 2 2 1; next").assert_combatant("Ogre", hp=53)
    driver("leave Ogre; next; next").assert_combatant("Ogre", hp=53)
    driver("dice 1 1 1 1; enter Ogre").assert_combatant("Ogre", hp=50)
    driver("clear Dara concentrating").assert_combatant("Ogre", areas=[])


@pytest.mark.parametrize(
    ("script", "expected_names"),
    [
        ("", ["Ana"]),
        ("enter Bob glow", ["Ana", "Bob"]),
        ("enter Bob; effect Ana stunned", []),
        ("enter Bob; set Ana cha=2", []),
    ],
)
def test_helpful_aura_follows_membership_and_owner(script, expected_names):
    driver = GameDriver("5e", f"{PALADIN_SCRIPT}; {script}; dice 10 10; check Ana,Bob wis 13 save")
    assert driver.reply.json_data["passed"] == expected_names


def test_late_entry_changes_last_save():
    driver = GameDriver("5e", f"{PALADIN_SCRIPT}; dice 10; damage Bob 10 save=dex:13").assert_combatant("Bob", hp=20)
    driver("enter Bob glow late").assert_combatant("Bob", hp=25, areas=["Glow"])


def test_mutual_auras_stop_with_fight():
    driver = GameDriver("basic", 'add Imp x2 hp=900 attacks="Heat aura=enter,start,end 1 fire direct"', DiceMode.AUTO)
    driver("enter i1 by=i2; enter i2 by=i1; wait 3000d")
    assert driver.list_values("hp") == [899, 899]


def test_hidden_owner_is_not_named_to_players():
    driver = create_druid_driver(
        'add Witch hidden knows=conjure_animals counters="slot3 1" attacks="Chill aura=enter 1 cold direct";'
        "cast conjure_animals by=Witch as=Wolf; enter Dara chill; form Witch Raven"
    )
    output = str(format_player_output(driver))
    assert "Dara" in output
    assert "Witch" not in output
    assert "Raven" not in output


@pytest.mark.parametrize(("line", "expected_hp"), [("amend Bob miss", 10), ("amend Bob crit", 4)])
def test_attack_roll_of_area_can_be_corrected(line, expected_hp):
    driver = GameDriver("basic", 'add Ana attacks="Pit +9 3 area=cast lasts=1m"; add Bob hp=10 defense=5')
    driver(f"dice 10; cast pit Bob by=Ana; {line}").assert_combatant("Bob", hp=expected_hp)


def test_summons_follow_side_of_owner():
    create_druid_driver("add Imp owner=Dara; set Dara side=foe").assert_combatant("Imp", side="foe")


def test_forecast_names_combatant_without_defense_under_form():
    driver = GameDriver("5e", "add Dara party; add Ogre from=bestiary; form Dara Wolf")
    assert "attacked against: Dara" in driver.assert_rejected("forecast runs=2")


@pytest.mark.parametrize("line", ["effect Ana hex secret 1r max_hp=-5", "cast trap Ana by=Imp; leave Ana"])
def test_end_of_secret_is_not_told_to_players(line):
    script = 'add Ana party hp=20/31; add Imp hidden attacks="Trap area=end 0 direct lasts=1m"'
    baseline_output = format_player_output(GameDriver("5e", f"{script}; wait 1r"))
    assert format_player_output(GameDriver("5e", f"{script}; {line}; wait 1r")) == baseline_output
