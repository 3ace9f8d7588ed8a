"""Tests for the command language: target selection, French aliases, error messages and the dice queue."""

import pytest

from tests.driver import GameDriver, write_file
from tracker.core.dice.answers import DiceMode
from tracker.presentation.translator import get_translator
from tracker.session.commands.registry import ALL_COMMANDS

ROSTER_SCRIPT = (
    "add Désiré; add D'Artagnan; add Jack le Borgne side=party; add Zombie x21; add Allan side=ally"
    "; add T-800 x2; add Bjørn"
)
# The HP of a combatant that is added without `hp=`.
DEFAULT_HP = 10


@pytest.mark.parametrize(
    ("selector", "expected_names"),
    [
        ("DESIRE", ["Désiré"]),
        ("d’art", ["D'Artagnan"]),
        ("z2", ["Zombie 2"]),
        ("Zombie 20", ["Zombie 20"]),
        ("Jack le Borgne", ["Jack le Borgne"]),
        ('"jack le", z1', ["Jack le Borgne", "Zombie 1"]),
        ("party,@alliés", ["Jack le Borgne", "Allan"]),
        ("zom 3", ["Zombie 3"]),
        ("t2", ["T-800 2"]),
        ("bjorn", ["Bjørn"]),
        ("alla", ["Allan"]),
    ],
)
def test_selector_resolves_to_targets(selector, expected_names):
    driver = GameDriver("basic", f"{ROSTER_SCRIPT}; damage {selector} 3")
    damaged_names = [combatant["name"] for combatant in driver.state["combatants"] if combatant["hp"] == DEFAULT_HP - 3]
    assert damaged_names == expected_names


def test_exact_name_takes_precedence_over_group():
    driver = GameDriver("basic", "add All; add B; damage all 3")
    driver.assert_combatant("All", hp=DEFAULT_HP - 3)
    driver.assert_combatant("B", hp=DEFAULT_HP)


def test_name_numbering_continues_from_highest_suffix():
    driver = GameDriver("basic", "add Orc; add Orc x2; remove o2; add orc; add Elf x1; add Orc 3; add X1")
    assert driver.turn_order == ["Orc", "Orc 3", "orc 4", "Elf", "Orc 5", "X1"]


def test_each_added_combatant_rolls_hp_then_initiative():
    driver = GameDriver("basic", "add A init=10; start; dice 1 20 2 5; add Orc hp=d6 x2")
    driver.assert_combatant("Orc 1", hp=1, initiative=20)
    driver.assert_combatant("Orc 2", hp=2, initiative=5)


@pytest.mark.parametrize(
    ("stats", "hp", "max_hp"),
    [("hp=7", 7, 7), ("max_hp=7", 7, 7), ("PV = 31/40", 31, 40), ("hp=0/5", 0, 5), ("hp=25,0", 25, 25)],
)
def test_add_parses_hp_and_max_hp(stats, hp, max_hp):
    driver = GameDriver("basic", f"add A {stats}")
    driver.assert_combatant("A", hp=hp, max_hp=max_hp)


def test_french_commands_are_case_insensitive():
    driver = GameDriver(
        "house", "AJOUTER Léa pv=30 niveau=12 camp=PJ; dés 3 4; Dégâts lea 2D6 + 1 feu; effet léa étourdie 2 tours"
    )
    driver.assert_combatant("Léa", hp=30 - (3 + 4 + 1), level=12, side="party", conditions=["stunned"])

    driver("attendre 1 min")
    driver.assert_combatant("Léa", conditions=[])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("damge Anne 3", "Did you mean “damage”?"),
        ("damage Anen 3", "Did you mean “Anne”?"),
        ("damage An 3", "could be Anne or Annick"),
        ("damage Anne 3 fier", "Did you mean “fire”?"),
        ("damage Anne", "Type: damage WHO AMOUNT"),
        ("damage Anne -3", "Amount “-3” is negative"),
        ("add Bob hpp=3", "Did you mean “hp”?"),
        ("add Bob hp=0", "at least 1"),
        ("add Bob side=pary", "Did you mean “party”?"),
        ("use Anne gren_herb", "Did you mean “green_herb”?"),
        ("set Anne hp=11", "hp=11/11 raises both"),
        ("rename Anne annick", "already someone"),
        ('damage "Anne 3', "Unclosed double quote"),
        ("next", "no fight yet"),
        ("add Bob x1999", "2001 combatants is too many: the limit is 2000"),
        ("add " + "b" * 81, "longer than 80"),
        ("add Bob hp=1000000001", "1000000001 is out of range: the limit is one billion"),
        ("add Bob init=nan", "not a number"),
        ("wait 3651d", "10 years"),
        ("rest nights=3651", "10 years"),
        ("effect Anne acid damage=1 every=0", "Duration “0” is too short"),
    ],
)
def test_error_message_states_cause_or_suggestion(line, message):
    driver = GameDriver("house", "add Anne; add Annick")
    assert message in driver.assert_rejected(line)


def test_wait_over_timer_event_limit_is_rejected():
    driver = GameDriver("basic", "add A; effect A mending heal=1 every=1s")
    assert "More than 100000" in driver.assert_rejected("wait 2d")  # 172,800 seconds.


def test_long_wait_succeeds_when_death_or_expiry_cancels_timers():
    driver = GameDriver(
        "house", "add A x2 hp=50; add B; effect a1 acid damage=1 every=1s; effect B rest 1h heal=1 every=1s"
    )
    driver("wait 300d")
    driver.assert_combatant("A 1", status="dead")
    driver.assert_combatant("B", conditions=[])


def test_rest_completes_at_max_duration_and_combatant_count():
    driver = GameDriver("basic", "add A x2000 hp=1/9; rest nights=3650")
    driver.assert_combatant("A 2000", hp=9)


def test_unused_queued_dice_are_kept_after_error_and_undo():
    driver = GameDriver("house", "add A; dice 3 7")
    assert "d6 cannot show 7" in driver.assert_rejected("damage A 2d6")

    driver("damage A 1d6; undo")
    assert driver.state["queued"] == 1  # The 3 was consumed, and the 7 remains.


@pytest.mark.parametrize(
    ("line", "expected_prompt"), [("start", "Ann, initiative"), ("use Ann green_herb", "Ann, green herb")]
)
def test_players_dice_mode_prompts_only_for_party_rolls(line, expected_prompt):
    # The damage and the orc's saving throw are rolled automatically.
    driver = GameDriver("house", "add Ann side=party hp=20; add Orc; damage Ann 1d6; poison Orc now", DiceMode.PLAYERS)
    assert expected_prompt in driver.assert_rejected(line)


def test_journal_details_rolls_and_marks_manual_dice():
    driver = GameDriver("house", "add A con=2; dice 7 4; poison A now")
    assert driver.journal[-1].endswith("10 → 6 · d20+2 (7, typed) = 9, needs ≥ 10: failure; 1d6 (4, typed)")


@pytest.mark.parametrize("language", ["en", "fr"])
@pytest.mark.parametrize("verb", ALL_COMMANDS.command_classes_by_verb)
def test_help_example_parses_as_its_command(verb, language):
    command_class = ALL_COMMANDS.command_classes_by_verb[verb]
    example = get_translator(language)(command_class.example)
    random_table = '{ roll = "d2", rows = [{ from = 1, to = 2, text = "Ow" }] }'
    write_file("tables.toml", f'extends = "house"\ntables.critical = {random_table}\ntables.critique = {random_table}')
    driver = GameDriver("tables.toml", "add Anne side=party; add Bruno")
    assert type(driver.session.parse_command(example)) is command_class
