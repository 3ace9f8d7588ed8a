"""Tests that a foe seen by the players keeps its name and number when combatants are hidden or removed."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.driver import GameDriver, write_file
from tests.presentation.player_view.helpers import format_player_output, list_visible_journal_lines, list_visible_names
from tracker.core.errors import UserError

SETUP_SCRIPT = 'add Ann party hp=90; add Goblin x4 hp=90 attacks="Axe +1 1"'
COMMAND_TEMPLATES = [
    "set g{0} hidden",
    "set g{0} hidden=no",
    "remove g{0}",
    "damage g{0} 1",
    "attack Ann by=g{0} hit",
    "set g{0} marker",
    "attack g{0} 1 by=Ann hit",
    "effect g{0} prone",
]
# The player view reads only the last 200 history entries.
HISTORY_FILLER_SCRIPT = "note later;" * 201

commands = st.builds(str.format, st.sampled_from(COMMAND_TEMPLATES), st.integers(1, 4))


@given(st.lists(commands, max_size=12))
def test_hiding_preserves_names_and_earlier_journal_lines(script):
    driver = GameDriver("basic", SETUP_SCRIPT)
    for line in script:
        earlier_lines = list_visible_journal_lines(driver)
        with suppress(UserError):
            driver(line)
        expected_names = [
            combatant.name for combatant in driver.game.encounter.combatants if combatant.is_visible_to_players
        ]
        assert list_visible_names(driver) == expected_names
        assert list_visible_journal_lines(driver)[: len(earlier_lines)] == earlier_lines


def test_changes_to_hidden_foe_do_not_change_output():
    driver = GameDriver("basic", f"{SETUP_SCRIPT}; damage g1 1; set g1 hidden")
    expected = format_player_output(driver)
    driver("rename g1 Dragon; damage Dragon 50; kill Dragon")
    assert format_player_output(driver) == expected
    driver("remove Dragon")
    assert format_player_output(driver) == expected


def test_numbering_skips_foe_hidden_by_scene_setup():
    write_file("ambush.toml", 'setup = ["set g1 hidden"]\n[[combatant]]\nname = "Guard"\ncount = 3')
    assert list_visible_names(GameDriver("basic", "scene ambush.toml")) == ["Guard 1", "Guard 2"]


def test_numbering_skips_foe_hidden_in_save_loaded_as_scene(run_cli):
    run_cli("run", "-", "--rules", "basic", "--save", "ambush.toml", script="add Guard x3\nset g1 hidden")
    assert list_visible_names(GameDriver("basic", "scene ambush.toml")) == ["Guard 1", "Guard 2"]


@pytest.mark.parametrize(
    ("script", "expected_names"),
    [
        ("add Guard x2; add Guard hidden; remove g1", ["Guard 2"]),
        ("add Guard x2; add Guard hidden; remove g3; add Guard x2", ["Guard 1", "Guard 2", "Guard 3", "Guard 4"]),
    ],
)
def test_removal_preserves_numbering(script, expected_names):
    assert list_visible_names(GameDriver("basic", script)) == expected_names


@pytest.mark.parametrize("line", ["remove g1", "rename g1 Assassin"])
def test_numbering_persists_past_history_limit_after_hidden_foe_is_removed_or_renamed(line):
    driver = GameDriver("basic", f"add Guard x3 hidden; set g2-3 hidden=no; {line}; {HISTORY_FILLER_SCRIPT}")
    assert list_visible_names(driver) == ["Guard 1", "Guard 2"]


def test_numbering_of_new_group_ignores_hidden_foes_of_removed_group():
    driver = GameDriver("basic", "add Guard x2 hidden; remove g1; remove g2; add Guard x2")
    driver(f"remove g1; {HISTORY_FILLER_SCRIPT}")
    assert list_visible_names(driver) == ["Guard 2"]


def test_removing_squad_members_preserves_group_attack_line():
    driver = GameDriver("basic", 'add Ann party hp=90; add Goblin x4 squad attacks="Axe +1 1"; attack Ann by=@foes hit')
    earlier_lines = list_visible_journal_lines(driver)
    driver("remove g1-3")
    assert list_visible_journal_lines(driver)[: len(earlier_lines)] == earlier_lines
