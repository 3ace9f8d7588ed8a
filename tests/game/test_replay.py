"""Tests for replay after a correction: groups are resolved again, and rolls and overrides keep their targets."""

from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import assume, given, reject, settings
from hypothesis import strategies as st

from tests.driver import GameDriver
from tracker.core.dice.answers import DiceMode
from tracker.core.errors import UserError
from tracker.game import history
from tracker.storage.saves.save_file import SaveFile

ARCHER_SETUP = 'add Ann party hp=20 defense=12 init=9 attacks="Bow +3 1d8"'
FOES_SETUP = "add Gob hp=7 defense=10; add Orc hp=30 defense=10"


def format_correction_preview(driver, line):
    session = driver.session
    messages = session.preview_correction(session.parse_command(line))
    return " · ".join(session.translate(message) for message in messages)


@pytest.mark.parametrize("selector", ["@foes", "foes", "gob*", "g1-3", "@foes,Ann"])
def test_group_or_pattern_includes_combatant_added_by_retype(selector):
    driver = GameDriver("basic", f"add Ann party; add Gob x2 hp=20; damage {selector} 5; retype 2 add Gob x3 hp=20")
    driver.assert_combatant("Gob 3", hp=20 - 5)


def test_name_combined_with_group_stays_bound_to_its_combatant():
    driver = GameDriver("basic", "add Ann party; add Gob; damage Ann,@foes 5; retype 3 add Bea party")
    driver.assert_combatant("Bea", hp=10 - 5)


def test_group_is_resolved_again_after_reload():
    with closing(SaveFile.open_for_overwrite(Path("fight.toml"))) as save_file:
        save_file.write_state(GameDriver("house", "add Bob party hp=20; damage Bob 25; kill @down").game.state)
    driver = GameDriver(state=SaveFile(save_file.path).read_state())
    driver("retype 2 damage Bob 2").assert_combatant("Bob", hp=20 - 2, status="up")


def test_blast_distance_applies_to_new_group_member():
    driver = GameDriver("house", "add Gob hp=20 minion=no; dice 4; blast @foes:40; retype 2 add Gob x2 hp=20")
    assert driver.list_values("hp") == [20 - 4, 20 - 4]


def test_preview_reports_command_whose_group_becomes_empty():
    driver = GameDriver("house", "add Bob party hp=20; damage Bob 25; kill @down")
    preview = format_correction_preview(driver, "retype 2 damage Bob 2")
    assert "“kill @down” now does nothing: its group is empty" in preview


def test_command_with_empty_group_applies_again_after_second_correction():
    driver = GameDriver("house", "add Bob party hp=20; damage Bob 25; kill @down; retype 2 damage Bob 2")
    driver("retype 2 damage Bob 21").assert_combatant("Bob", status="dead")


def test_squad_attack_includes_member_restored_by_correction():
    driver = GameDriver("basic", 'add Ann party hp=20 init=1; add Rat x2 squad hp=3 init=5 attacks="Bite +0 2"; start')
    driver("damage r2 3; attack Ann hit").assert_combatant("Ann", hp=20 - 2)
    driver("retype 2 damage r2 1").assert_combatant("Ann", hp=20 - 2 * 2)


def test_replayed_skip_advances_to_corrected_timer():
    driver = GameDriver("basic", "add Ann; effect Ann dazed 1m; skip; retype 2 effect Ann dazed 5m")
    assert driver.state["clock"] == 5 * 60


def test_replayed_skip_without_timer_has_no_effect():
    driver = GameDriver("basic", "add Ann; effect Ann dazed 1m; skip; erase 2")
    assert driver.state["clock"] == 0
    assert "“skip” now does nothing: nothing is due" in driver.last_journal_lines


def test_roll_and_override_keep_their_target_when_group_shrinks():
    driver = GameDriver("basic", f"{ARCHER_SETUP}; {FOES_SETUP}; dice 15 2 16 6; attack @foes by=Ann; amend Orc crit")
    driver("retype 3 add Gob party").assert_combatant("Orc", hp=30 - 2 * 6)


def test_retype_keeps_override_whose_roll_still_exists():
    driver = GameDriver("basic", f"{FOES_SETUP}; damage Orc 10; amend Orc half")
    driver("retype 1 damage Orc 8").assert_combatant("Orc", hp=30 - 8 // 2)
    assert "The ruling “half” on Orc is kept" in driver.last_journal_lines


def test_retype_drops_override_whose_roll_no_longer_exists():
    driver = GameDriver("basic", f"{FOES_SETUP}; damage Orc 10; amend Orc half")
    assert "The ruling “half” on Orc is dropped" in format_correction_preview(driver, "retype 1 damage Gob 4")
    driver("retype 1 damage Gob 4").assert_combatant("Gob", hp=7 - 4)


def test_override_does_not_move_to_another_target():
    driver = GameDriver("basic", f"{ARCHER_SETUP}; {FOES_SETUP}; dice 15 2; attack Orc by=Ann; amend Orc miss")
    driver("dice 4; retype 1 attack Gob by=Ann").assert_combatant("Gob", hp=7 - 4)


def test_retyped_result_replaces_earlier_override():
    driver = GameDriver("basic", f"{ARCHER_SETUP}; {FOES_SETUP}; dice 15 2; attack Orc by=Ann; amend Orc miss")
    driver("dice 4; retype 1 attack Orc by=Ann hit").assert_combatant("Orc", hp=30 - 4)


@pytest.mark.parametrize(
    ("override", "replacement", "expected_damage"),
    [("4", "damage Orc 7", 7), ("half", "damage Orc 10 half", 10 // 2), ("4", "damage Orc 10 fire", 4)],
)
def test_retype_replaces_amount_override_only_if_amount_changes(override, replacement, expected_damage):
    driver = GameDriver("basic", f"add Orc hp=30; damage Orc 10; amend Orc {override}; retype 1 {replacement}")
    driver.assert_combatant("Orc", hp=30 - expected_damage)


def test_retyped_critical_replaces_amount_override():
    driver = GameDriver("basic", 'add Ann attacks="Axe +1 4"; add Orc hp=30; attack Orc by=Ann hit; amend Orc 1')
    driver("retype 1 attack Orc by=Ann crit").assert_combatant("Orc", hp=30 - 2 * 4)


def test_retype_rolls_again_when_manual_total_exceeds_new_dice():
    driver = GameDriver("basic", "add Orc hp=30; dice =18; damage Orc 3d6; dice 1 2; retype 1 damage Orc 2d6+10")
    driver.assert_combatant("Orc", hp=30 - (1 + 2 + 10))


@pytest.mark.parametrize("name", ["Cave Gob", "cave", '"cave gob"'])
def test_amend_finds_removed_combatant(name):
    driver = GameDriver("5e", "add Cave Gob hp=7; add Orc; damage Cave Gob 8; remove @dead")
    driver(f"amend {name} half").assert_combatant("Cave Gob", hp=7 - 8 // 2)


def test_amend_prefers_exact_removed_name_to_prefix_of_current_name():
    driver = GameDriver("5e", "add Gob hp=7; add Goblin King; damage Goblin 2; damage Gob 8; remove @dead")
    driver("amend Gob half")
    driver.assert_combatant("Gob", hp=7 - 8 // 2)
    driver.assert_combatant("Goblin King", hp=10 - 2)


def test_amend_finds_renamed_combatant_by_old_name():
    driver = GameDriver("basic", "add Gob; damage Gob 4; rename Gob Snag")
    driver("amend Gob half").assert_combatant("Snag", hp=10 - 4 // 2)


def test_amend_finds_removed_combatant_whose_name_was_reused():
    driver = GameDriver("basic", "add Orc hp=10; damage Orc 12; remove @down; add Orc hp=30")
    driver("amend Orc half").assert_combatant("Orc", hp=10 - 12 // 2)


RANDOM_FIGHT_SETUP = (
    'add Ann party hp=20 defense=10 init=9 attacks="Bow +3 1d8"; '
    'add Bob party hp=9 defense=10 init=7 attacks="Axe +3 1d12"; '
    'add Rat x2 hp=6 defense=10 init=3 attacks="Bite +3 1d6"; '
    'add Orc hp=15 defense=10 init=1 attacks="Club +3 2d6"'
)
# `next` is excluded: its replay is documented to end on the same combatant, unlike that of an edited script.
COMMAND_TEMPLATES = (
    *("damage {0} 2d6", "damage {0} 12", "damage {0} 1", "damage {0} 1d6 save=con:10", "heal {0} 1d8", "kill {0}"),
    *("attack {0} by={1}", "effect {0} dazed 3r", "effect {0} acid 2r damage=2", "remove {0}", "revive {0}"),
    *("set {0} side=foe", "give {0} rum", "check {0} con 10", "skip", "start", "end", "round", "wait 2r"),
)
selectors = st.sampled_from(["Ann", "Bob", "Orc", "@party", "@foes", "@all", "@up", "@down", "@dead", "rat*", "r1-2"])
command_lines = st.builds(str.format, st.sampled_from(COMMAND_TEMPLATES), selectors, selectors)


def execute_with_labels(driver, script):
    """Execute `script` with a unique history label for each line, and return the accepted lines by label."""
    lines_by_label = {}
    for index, line in enumerate(script):
        label = f"line {index}"
        with suppress(UserError):
            driver.session.execute_command(driver.session.parse_command(line), label)
            lines_by_label[label] = line
    return lines_by_label


def list_command_entries(driver):
    """Return the history entries that are not corrections, oldest first."""
    entries = [node.entry for node in history.iter_history_nodes(driver.game.state.undo_stack)]
    return [entry for entry in reversed(entries) if not entry.is_correction]


def list_rolled_faces(entry):
    if not entry.events:
        return []
    return [face for draw in entry.record.draws.values() for _, face in draw.dice]


@pytest.mark.parametrize("ruleset_name", ["house", "galactic", "5e"])
@settings(max_examples=60)
@given(st.lists(command_lines, min_size=6, max_size=16), st.integers(0, 4), st.none() | command_lines)
def test_correction_matches_edited_script_with_same_dice(ruleset_name, script, corrected_index, replacement):
    corrected_driver = GameDriver(ruleset_name, RANDOM_FIGHT_SETUP, DiceMode.AUTO)
    lines_by_label = execute_with_labels(corrected_driver, script)
    assume(len(lines_by_label) > corrected_index)
    command_number = len(lines_by_label) - corrected_index
    correction = f"retype {command_number} skip {replacement}" if replacement else f"erase {command_number} skip"
    try:
        corrected_driver.run_command(correction)
    except UserError:
        reject()  # `replacement` is invalid at `corrected_index`.

    faces_by_label = {entry.command_line: list_rolled_faces(entry) for entry in list_command_entries(corrected_driver)}
    # The history labels the retyped command with its own text.
    corrected_label = list(lines_by_label)[corrected_index]
    faces_by_label[corrected_label] = faces_by_label.get(replacement, [])
    lines_by_label[corrected_label] = replacement or ""

    reference_driver = GameDriver(ruleset_name, RANDOM_FIGHT_SETUP)
    for label, line in lines_by_label.items():
        faces = " ".join(str(face) for face in faces_by_label.get(label, []))
        reference_driver.run_command(f"dice {faces}")
        with suppress(UserError):  # Equivalent to --keep-going.
            reference_driver(line)
        assert not reference_driver.game.dice_queue, f"{line!r} left dice unused"
    assert corrected_driver.state == reference_driver.state
