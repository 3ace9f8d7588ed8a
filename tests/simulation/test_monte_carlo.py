"""Tests fight forecasts against closed forms."""

import pytest
from pytest import approx

from tests.driver import ENGLISH_TRANSLATOR, GameDriver, write_file
from tracker.core.dice.answers import QueuedAnswer

RUN_COUNT = 2000
# More than three standard errors of a probability estimated from `RUN_COUNT` runs.
TOLERANCE = 0.035


def run_forecast(script, ruleset_name="basic", run_count=RUN_COUNT):
    """Execute `script`, and return the JSON data of the `forecast` command."""
    return GameDriver(ruleset_name, f"{script}; forecast runs={run_count}").reply.json_data


def test_first_hit_duel_matches_closed_form():
    forecast = run_forecast('add A party hp=1 init=2 attacks="Axe 30% 1"; add B hp=1 init=1 attacks="Axe 50% 1"')
    # A round ends the duel unless both attacks miss.
    end_probability = 1 - 0.7 * 0.5
    win_probability = forecast["win"]
    assert win_probability == approx(0.3 / end_probability, abs=TOLERANCE)
    assert forecast["rounds"] == approx(1 / end_probability, abs=0.08)
    assert forecast["down"] == {"A": approx(1 - win_probability)}
    assert forecast["dead"] == {"A": 0}
    standard_error = (win_probability * (1 - win_probability) / RUN_COUNT) ** 0.5
    assert forecast["margin"] == approx(1.96 * standard_error, abs=1e-5)  # The 95% confidence interval.


def test_initiative_is_rolled_per_run_and_party_wins_ties():
    forecast = run_forecast('add A party hp=1 init=d2 attacks="Axe 100% 1"; add B hp=1 init=d2 attacks="Axe 100% 1"')
    # B acts first in one of the four outcomes.
    assert forecast["win"] == approx(3 / 4, abs=TOLERANCE)


def test_forecast_continues_from_current_turn():
    script = 'add A party hp=1 init=2 attacks="Axe 100% 1"; add B hp=1 init=1 attacks="Axe 100% 1"; start'
    assert run_forecast(script, run_count=5)["win"] == 1
    assert run_forecast(f"{script}; next", run_count=5)["win"] == 0


def test_best_attack_is_used_until_its_counter_is_empty():
    script = 'add A party attacks="Fist 100% 1; Gun 100% 5 uses=shots" counters="shots 2" init=2; add B hp=13 init=1'
    # 13 HP take 2 shots of 5 damage and 3 punches of 1.
    assert run_forecast(script, run_count=3)["rounds"] == 2 + 3


def test_area_attack_selects_three_targets_uniformly():
    script = 'add P x4 party hp=1 init=1 attacks="Axe 100% 1"; add B hp=1 init=2 attacks="Breath 1d4 save=dex:99"'
    down_probabilities = list(run_forecast(script)["down"].values())
    assert sum(down_probabilities) == approx(3)
    assert down_probabilities == approx([3 / 4] * 4, abs=TOLERANCE)


def test_forecast_applies_death_rules_of_ruleset():
    script = 'add A party hp=5 init=1 attacks="Axe 100% 1"; add B init=2 attacks="Maul 100% 4+1d10"'
    # Massive damage kills A from 2 * 5 damage, which needs 6 or more on the d10.
    assert run_forecast(script, "5e")["dead"]["A"] == approx(0.5, abs=TOLERANCE)


@pytest.fixture
def stalemate_reply():
    """The reply to a forecast in which no combatant has an attack."""
    return GameDriver("basic", 'add Ann party; add Mage notes="casts sleep"; forecast runs=2').reply


def test_stalemate_is_draw_after_100_rounds(stalemate_reply):
    assert stalemate_reply.json_data["win"] == 0
    assert stalemate_reply.json_data["rounds"] == 100


def test_forecast_names_combatants_without_attacks(stalemate_reply):
    assert "Ann, Mage" in " ".join(map(ENGLISH_TRANSLATOR, stalemate_reply.lines))


def test_scene_forecast_uses_current_party_without_changing_state():
    write_file("cave.toml", '[[combatant]]\nname = "Rat"\nhp = "1d2"\ninit = 1\nattacks = "Bite 100% 3"')
    driver = GameDriver("basic", 'add A party hp=3/30 init=2 attacks="Axe 100% 1"; add Dragon hp=900; dice 4')
    state_before = driver.game.state
    forecast = driver(f"forecast cave.toml runs={RUN_COUNT}").reply.json_data
    # With 3 HP, A wins only if Rat has 1 HP.
    assert forecast["win"] == approx(0.5, abs=TOLERANCE)
    assert driver.game.state == state_before
    assert driver.game.dice_queue == (QueuedAnswer(4),)


def test_forecast_is_independent_of_seed():
    state = GameDriver("basic", 'add A party attacks="Axe 50% 1d8"; add B attacks="Axe 50% 1d8"').game.state
    first_forecast = GameDriver(state=state.with_seed(1), script="forecast runs=50").reply.json_data
    second_forecast = GameDriver(state=state.with_seed(2), script="forecast runs=50").reply.json_data
    assert first_forecast == second_forecast


@pytest.mark.parametrize(
    ("script", "line", "expected_message"),
    [
        ("add A party", "forecast", "each side"),
        ('add A party attacks="Axe +1 1"; add Orc', "forecast", "Orc"),
        ("add A party; add B", "forecast runs=0", "the minimum is 1"),
        ("add A party; add B", "forecast runs=100001", "100001 runs is too many: the limit is 100000"),
    ],
)
def test_invalid_forecast_is_rejected(script, line, expected_message):
    assert expected_message in GameDriver("basic", script).assert_rejected(line)


def test_fight_can_be_lost_just_before_round_limit():
    forecast = run_forecast('add A party hp=99 init=2; add B init=1 attacks="Axe 100% 1"', run_count=2)
    assert forecast["win"] == 0
    assert forecast["rounds"] == 99
    assert forecast["down"] == {"A": 1}
