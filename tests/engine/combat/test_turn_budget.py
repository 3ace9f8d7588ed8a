"""Tests of the turn's budget in commands, seats and the forecast."""

import pytest

from tests.driver import GameDriver
from tracker.presentation.player_view.seat_view import list_proposable_abilities

DUEL_SCRIPT = 'add Ana party hp=30 init=20 attacks="Sword +5 4; Kick +5 1 free"; add Orc hp=30 init=1; start'


def test_journal_notes_only_the_excess():
    driver = GameDriver("5e", f"{DUEL_SCRIPT}; attack Orc hit")
    assert not any("budget" in line for line in driver.last_journal_lines)
    assert "Ana goes beyond this turn’s budget: action" in driver("attack Orc hit").last_journal_lines


def test_ruleset_without_budget_shows_none():
    GameDriver("basic", f"{DUEL_SCRIPT}; attack Orc hit").assert_combatant("Ana", actions_left={})


def test_limited_action_spends_move_and_attack():
    driver = GameDriver(
        "galactic", 'add Ana attacks="Burst +5 4 cost=limited" init=9; add Orc init=1; start; attack Orc hit'
    )
    driver.assert_combatant("Ana", actions_left={"move": 0, "attack": 0})


def test_seat_proposes_only_within_budget():
    state = GameDriver("5e", f"{DUEL_SCRIPT}; attack Orc sword hit").game.state
    assert [ability.name for ability in list_proposable_abilities(state, state.encounter.active_combatant)] == ["Kick"]


@pytest.mark.parametrize(
    ("abilities", "expected_round_count"),
    [
        ("Zap sure 1", 12),
        ("Zap sure 1; Jab sure 1 free", 6),
        ("Zap sure 1; Jab sure 1 free; Poke sure 1 free", 6),
    ],
)
def test_forecast_keeps_to_budget(abilities, expected_round_count):
    driver = GameDriver("5e", f'add Ana party init=9 attacks="{abilities}"; add Orc hp=12 init=1; forecast runs=2')
    assert driver.reply.json_data["rounds"] == expected_round_count


def test_forecast_plays_marker_abilities():
    driver = GameDriver("5e", 'add Ana party hp=5 init=1 attacks="Zap sure 99"; add Orc init=2')
    assert driver("forecast runs=2").reply.json_data["win"] == 1
    assert driver('add Lair marker init=20 attacks="Rocks sure 99"; forecast runs=2').reply.json_data["win"] == 0
