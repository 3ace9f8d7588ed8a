"""Tests for the corrections `amend`, `retype` and `erase`, and for late modifiers and reactions."""

import json

import pytest

from tests.driver import ENGLISH_TRANSLATOR, PROJECT_ROOT, GameDriver, write_file
from tracker.core.dice.answers import DiceMode, ManualTotal
from tracker.game.execution import AwaitingDiceError
from tracker.presentation.action_summary import group_events_by_action, summarize_event_group
from tracker.presentation.recap.builder import RecapBuilder
from tracker.presentation.recap.markup import MARKUP_FORMATS

DUEL_SETUP = (
    'add Ana party hp=20 defense=12 init=5 attacks="Bow +3 1d8"; add Orc hp=30 defense=10 init=9 attacks="Axe +4 1d12"'
)
SHIELD_SETUP = 'set Ana knows=shield counters="slot1 3/3"'
# The first strike hits for 2 damage. The second misses: 5 + 3 against a defense of 10.
HIT_THEN_MISS_SCRIPT = (
    'add Ana party hp=20 defense=12 attacks="Bow +3 1d8 x2"; add Orc hp=30 defense=10; dice 15 2 5; attack Orc by=Ana'
)


def create_duel(script, ruleset_name="basic"):
    return GameDriver(ruleset_name, f"{DUEL_SETUP}; {script}")


def list_hp_by_name(driver):
    """Return a `(name, hp)` pair for each combatant, in turn order."""
    return list(zip(driver.turn_order, driver.list_values("hp"), strict=True))


def execute_with_answers(driver, line, *answers):
    """Execute `line` as the dice prompt does: each of `answers` goes to the next roll that the command requests."""
    session = driver.session
    answers_by_key = {}
    for answer in answers:
        with pytest.raises(AwaitingDiceError) as error_info:
            session.execute_command(session.parse_command(line), line, answers_by_key)
        answers_by_key[error_info.value.dice_prompts[0].request.key] = (answer,)
    session.execute_command(session.parse_command(line), line, answers_by_key)


def test_manual_total_accepts_late_bonus_and_critical_dice():
    driver = create_duel("dice =9; attack Orc by=Ana", "5e")
    # 9 + 2 reaches the defense of 10.
    driver("dice 2 =6; effect Ana guided attack=+1d4 late once").assert_combatant("Orc", hp=30 - 6)
    driver("dice 5; amend Orc crit").assert_combatant("Orc", hp=30 - (6 + 5))


def test_manual_total_of_critical_is_halved_when_amended_to_hit():
    driver = create_duel("dice crit =14; attack Orc by=Ana")
    driver.assert_combatant("Orc", hp=30 - 14)
    driver("amend Orc hit").assert_combatant("Orc", hp=30 - 14 // 2)


def test_retype_reuses_recorded_dice_of_same_size():
    driver = create_duel("dice 3 5; damage Orc 2d6")
    driver("dice 1; retype 1 damage Orc 3d6").assert_combatant("Orc", hp=30 - (3 + 5 + 1))
    driver("retype 1 damage Orc 1d6").assert_combatant("Orc", hp=30 - 3)
    driver("dice 8; retype 1 damage Orc 1d8").assert_combatant("Orc", hp=30 - 8)


def test_correction_reports_lost_turn_of_combatant_no_longer_down():
    driver = create_duel("add Bob party init=1; start; dice 15 12; damage Ana 20; dice; next; amend Ana 5")
    assert "Ana could have played, and has lost a turn" in driver.last_journal_lines
    assert driver.turn == (1, "Bob", 0)


def test_replayed_turns_of_dead_combatants_do_not_advance_turn_further():
    driver = create_duel("add Bob party init=1; add Cy party init=0; start; damage Ana,Bob 1; next; next; next")
    driver("retype 4 kill Ana,Bob")
    assert driver.turn == (1, "Cy", 0)


def test_added_combatant_keeps_identity_when_earlier_add_is_erased():
    driver = GameDriver("basic", "add A; add B; add C; damage C 3; retype 4 add A x3; erase 3")
    assert list_hp_by_name(driver)[-2:] == [("A 3", 10), ("C", 10 - 3)]


def test_erasing_target_of_later_command_requires_skip():
    driver = GameDriver("basic", "add A; add B; damage B 3")
    assert "“damage B 3” can then no longer be played" in driver.assert_rejected("erase 2")
    assert driver("erase 2 skip").turn_order == ["A"]


def test_player_recap_shows_corrected_result_without_correction_marker():
    driver = create_duel("dice 15 9; attack Ana by=Orc; amend Ana miss")
    builder = RecapBuilder(driver.game.state, ENGLISH_TRANSLATOR, MARKUP_FORMATS["text"], for_players=True)
    recap = builder.format_document()
    assert "Orc misses Ana" in recap
    assert "hits" not in recap
    assert "orrected" not in recap  # Matches "Corrected" and "corrected".


def test_gm_journal_marks_correction():
    driver = create_duel("dice 15 9; attack Ana by=Orc; amend Ana miss")
    assert driver.journal[-1] == "Corrected: amend Ana miss"
    assert "corrected by the GM" in driver.journal[-2]


def test_import_is_replayed_without_source_file():
    path = write_file("crew.csv", "name,hp\nRat,1d6")
    driver = GameDriver("basic", "add A; damage A 1; dice 4; import crew.csv")
    path.unlink()
    driver("erase 2")
    driver.assert_combatant("Rat", hp=4)
    driver.assert_combatant("A", hp=10)


def test_correction_before_scene_change_is_rejected():
    write_file("cave.toml", '[[combatant]]\nname = "Bat"')
    driver = create_duel("damage Ana 1; scene cave.toml")
    assert "past “scene cave.toml”" in driver.assert_rejected("amend Ana 0")


def test_correction_of_history_from_earlier_release_is_rejected(run_cli):
    result = run_cli("run", "-", "--load", PROJECT_ROOT / "tests/formats/2/long/5e.toml", script="erase 1")
    assert "earlier version" in result.err


def test_correction_replays_500_commands_after_reload(run_cli):
    run_cli("run", "-", "--save", "long.toml", script="add A hp=999\ndamage A 100\n" + "damage A 1\n" * 500)
    run_cli("run", "-", "--load", "long.toml", "--save", "long.toml", script="erase 501")
    result = run_cli("run", "-", "--load", "long.toml", "--json", script="state\nundo\nstate\nredo\nstate")
    hp_values = [json.loads(line)["combatants"][0]["hp"] for line in result.out.splitlines()]
    assert hp_values == [999 - 500, 999 - 100 - 500, 999 - 500]


def test_careful_rest_stops_without_healing_when_combatant_goes_down():
    driver = GameDriver(
        "biohazard", "add A party hp=1/20; add B party hp=1/20; effect A acid damage=1 every=1h; rest careful"
    )
    assert driver.state["clock"] == 3600  # A goes down after the first of 8 hours.
    assert driver["B"]["hp"] == 1
    assert driver.last_journal_lines[-1].endswith("with 7 h to go")


def test_careful_wait_in_fight_keeps_active_combatant():
    driver = create_duel("start; effect Ana acid damage=10 at=start; wait 10m careful")
    assert driver.turn == (3, "Orc", 2 * 6)  # Ana goes down in the second round of 6 s.


def test_combatant_added_by_retype_is_distinct_from_later_ones():
    driver = GameDriver("basic", "add A; add B; retype 2 add A x2; damage A 2 3")
    assert dict(list_hp_by_name(driver)) == {"A 1": 10, "A 2": 10 - 3, "B": 10}


def test_late_inflicts_applies_to_target_of_last_hit():
    driver = create_duel("dice 15 4; attack Orc by=Ana; effect Ana venom inflicts=poisoned once late", "5e")
    driver.assert_combatant("Orc", hp=30 - 4, conditions=["poisoned"])
    driver.assert_combatant("Ana", conditions=[])


def test_redone_correction_keeps_undo_history():
    driver = create_duel("damage Orc 5; amend Orc 2; undo; redo")
    driver.assert_combatant("Orc", hp=30 - 2)
    driver("undo").assert_combatant("Orc", hp=30 - 5)
    driver("undo").assert_combatant("Orc", hp=30)


def test_late_bonus_consumes_no_queued_die_for_unchanged_strike():
    driver = GameDriver("5e", f"{HIT_THEN_MISS_SCRIPT}; dice 3 7; effect Ana guided attack=+1d4 late once")
    driver.assert_combatant("Orc", hp=30 - 2 - 7)
    assert not driver.game.dice_queue


def test_late_modifier_requests_dice_only_after_selecting_roll():
    driver = GameDriver("5e", HIT_THEN_MISS_SCRIPT)
    driver.assert_rejected("effect Ana guided attack=+2 late")
    assert driver.game.pending_command.dice_error.events[0].code == "attack_hit"
    driver("dice 7; effect Ana guided attack=+2 late").assert_combatant("Orc", hp=30 - 2 - 7)


@pytest.mark.parametrize(
    ("script", "is_manual"),
    [
        ("dice 3; damage Orc 2d6", False),
        ("dice 3; damage Orc 1d6; retype 1 damage Orc 2d6", False),
        ("dice =3; damage Orc 1d6; retype 1 damage Orc 2d6", False),
        ("dice =3; damage Orc 1d6; retype 1 damage Orc 2d6; retype 1 damage Orc 2d6+1", False),
        ("dice 3; damage Orc 1d6; retype 1 damage Orc 1d8", False),
        ("damage Orc 1d6; dice 3; retype 1 damage Orc 2d6", False),
        ("damage Orc 1d6; dice 3; retype 1 damage Orc 1d8", True),
        ("dice 3; damage Orc 1d6; dice 4; retype 1 damage Orc 2d6", True),
        ("dice =3; damage Orc 1d6; dice 4; retype 1 damage Orc 2d6; retype 1 damage Orc 2d6+1", True),
    ],
)
def test_roll_is_labelled_typed_only_if_every_die_is_manual(script, is_manual):
    driver = GameDriver("basic", f"{DUEL_SETUP}; {script}", DiceMode.AUTO)
    journal_line = driver.last_journal_lines[0]
    assert ("typed" in journal_line) is is_manual, journal_line


@pytest.mark.parametrize("original_dice", ["6 6 5 5", "=22"])
@pytest.mark.parametrize("new_dice", ["4", "=4"])
def test_retype_with_different_die_size_rolls_again(original_dice, new_dice):
    driver = create_duel(f"dice {original_dice}; damage Orc 4d6; dice {new_dice}; retype 1 damage Orc 1d4")
    driver.assert_combatant("Orc", hp=30 - 4)


@pytest.mark.parametrize("formula", ["1d6", "2d6+3", "4d6kh2"])
def test_manual_total_out_of_range_for_retyped_formula_is_requested_again(formula):
    driver = create_duel("dice =22; damage Orc 4d6")
    assert "is rolled at the table" in driver.assert_rejected(f"retype 1 damage Orc {formula}")
    driver(f"dice =5; retype 1 damage Orc {formula}").assert_combatant("Orc", hp=30 - 5)


def test_manual_total_is_kept_when_only_modifier_is_retyped():
    driver = create_duel("dice =22; damage Orc 2d6; retype 1 damage Orc 2d6+1")
    driver.assert_combatant("Orc", hp=30 - (22 + 1))


def test_prompt_for_roll_with_reused_dice_is_marked_partially_rolled():
    driver = create_duel("dice 5; damage Orc 1d8")
    driver.assert_rejected("retype 1 damage Orc 1d4+1d8")
    assert driver.game.pending_command.dice_error.dice_prompts[0].is_partially_rolled


def test_late_advantage_die_replaces_manual_total_as_natural_roll():
    driver = create_duel("dice =5; attack Orc by=Ana; dice 20 3 3; effect Ana lucky attack=adv late once", "5e")
    driver.assert_combatant("Orc", hp=30 - (3 + 3))  # The 20 is a critical, which rolls the 1d8 twice.


def test_late_disadvantage_die_replaces_manual_total_as_natural_roll():
    driver = GameDriver(
        "5e", 'add Ana party attacks="Bow +0 1d8"; add Orc hp=30 defense=10; dice =20 3 3; attack Orc by=Ana'
    )
    driver("dice 3; effect Ana dazzled attack=dis late once").assert_combatant("Orc", hp=30)


def test_replayed_delay_does_not_apply_to_another_combatant():
    driver = create_duel("add Bob party init=1; start; next; delay")
    assert "“delay” can then no longer be played: It would be Orc’s turn." in driver.assert_rejected("erase 2")
    assert driver("erase 2 skip").list_values("conditions") == [[], [], []]


def test_retyped_attack_keeps_reaction_only_for_same_target():
    driver = create_duel(f"{SHIELD_SETUP}; add Bob party hp=20 defense=9; dice 10 6; attack Ana by=Orc", "5e")

    driver("cast shield by=Ana; retype 1 attack Ana by=Orc bonus=1")
    driver.assert_combatant("Ana", hp=20, conditions=["shielded"])

    driver("dice 4; retype 1 attack Bob by=Orc")
    driver.assert_combatant("Bob", hp=20 - 4)
    driver.assert_combatant("Ana", conditions=[])
    assert driver["Ana"]["counters"]["slot1"] == 3


def test_reaction_to_group_attack_has_separate_summary():
    driver = create_duel(f'{SHIELD_SETUP}; add Rat x2 attacks="Bite +4 1"', "5e")
    driver("dice 10 2; attack Ana by=Rat 1,Rat 2; cast shield by=Ana")
    summaries = [
        driver.session.translate(summarize_event_group(group).result)
        for group in group_events_by_action(driver.reply.events)
    ]
    assert "Ana uses Shield" in summaries


def test_late_modifier_does_not_reveal_rolls_changed_by_secret_effect():
    driver = create_duel("effect Ana cursed secret deals=+1d4; dice 15 4 2; attack Orc by=Ana", "5e")
    driver("effect Orc braced takes=half late once")
    damage_rolls = [roll for event in driver.reply.events if event.hp_lost for roll in event.rolls]
    assert [roll for roll in damage_rolls if roll.is_party_roll] == []


@pytest.mark.parametrize(
    ("original_command", "replacement", "expected_change"),
    [
        ("damage Ana 5 temp", "damage Ana 9 temp", "Ana temporary damage 5 → 9"),
        ("effect Ana doom value=1", "effect Ana doom value=3", "Ana doom 1 → 3"),
        ("set Ana max_hp=30", "set Ana max_hp=25", "Ana 20/30 → 20/25 HP"),
    ],
)
def test_correction_preview_reports_values_other_than_hp(original_command, replacement, expected_change):
    session = create_duel(original_command, "house").session
    changes = session.preview_correction(session.parse_command(f"retype 1 {replacement}"))
    assert [session.translate(change) for change in changes] == [expected_change]


def test_late_bonus_rolls_no_automatic_die_for_unchanged_strike():
    # The second strike misses by 1, so any bonus makes it hit.
    driver = GameDriver("5e", HIT_THEN_MISS_SCRIPT.replace("15 2 5", "15 2 6"), DiceMode.AUTO)
    driver("effect Ana guided attack=+1d4 late once")
    assert driver.game.encounter.dice_stream_position == 2  # The d4 and the damage of the second strike.


def test_late_damage_bonus_is_added_to_hit():
    driver = GameDriver("5e", HIT_THEN_MISS_SCRIPT)
    driver("effect Ana marked deals=+3 late once").assert_combatant("Orc", hp=30 - (2 + 3))


def test_late_bonus_applies_when_it_only_increases_margin():
    driver = GameDriver("biohazard", 'add A party attacks="Cut 1d6"; add B hp=30; dice 2 2 3; attack B by=A')
    margin = 6 - (2 + 2)  # The roll is 2d6 under str+agility, and the margin adds to the damage.
    driver.assert_combatant("B", hp=30 - (3 + margin))
    driver("effect A guided attack=+2 late once").assert_combatant("B", hp=30 - (3 + margin + 2))


def test_late_inflicts_is_rejected_after_miss():
    driver = create_duel("dice 2; attack Orc by=Ana", "5e")
    assert "change nothing" in driver.assert_rejected("effect Ana venom inflicts=prone late")


def test_reaction_is_rejected_if_slot_was_unavailable_at_time_of_attack():
    driver = create_duel('set Ana knows=shield counters="slot1 0/1"; dice 10 5; attack Ana by=Orc', "5e")
    driver("give Ana slot1")
    assert "slots" in driver.assert_rejected("cast shield by=Ana")


def test_two_late_modifiers_apply_to_same_hit():
    driver = create_duel("damage Ana 10; effect Ana ward takes=-2 late once; effect Ana mail takes=-3 late once")
    driver.assert_combatant("Ana", hp=20 - (10 - 2 - 3))


def test_each_replayed_command_requests_its_own_dice():
    driver = create_duel(
        'set Ana attacks="Bow +3 1d8 effect=exposed defense=-9"; dice 2 2; attack Orc by=Ana; attack Orc by=Ana'
    )
    # The first hit lowers the defense, so the second attack now hits too.
    execute_with_answers(driver, "retype 2 attack Orc by=Ana hit", 3, 5)
    driver.assert_combatant("Orc", hp=30 - 3 - 5)


def test_manual_total_keeps_natural_20_under_late_advantage():
    driver = create_duel("effect Ana blessed attack=+1d4", "5e")
    execute_with_answers(driver, "attack Orc by=Ana", ManualTotal(24, 20), ManualTotal(9))
    driver("dice 19")
    assert "change nothing" in driver.assert_rejected("effect Ana helped attack=adv late once")
