"""Tests survival odds against closed forms, icepool and sampled games."""

import icepool
import pytest
from pytest import approx

from tests.driver import GameDriver
from tracker.core.dice.answers import DiceMode, QueuedAnswer
from tracker.simulation.exact_odds import compute_survival_forecast

# The probability of escaping one mutilation roll, d100 > 25.
ESCAPE_PROBABILITY = 0.75
# Too small to compute the odds of 20 minutes of poison exactly.
SMALL_WORK_BUDGET = 200


def compute_odds(ruleset_name, script, duration):
    """Execute `script`, and return the JSON data of the `odds` command for combatant A."""
    return GameDriver(ruleset_name, f"{script}; odds A {duration}").reply.json_data


# The rolls start in round 11, when the HP drop below -10.
@pytest.mark.parametrize(("round_count", "roll_count"), [(10, 0), (11, 1), (15, 5), (20, 10)])
def test_bleeding_odds_match_closed_form(round_count, roll_count):
    expected = {"dead": 0, "up": 0, "mutilated": approx(1 - ESCAPE_PROBABILITY**roll_count), "exact": True}
    assert compute_odds("pirate", "add A; damage A 10", round_count) == expected


def test_losing_arm_after_its_hand_counts_as_mutilation():
    script = "add A; maim A hand; maim A hand; damage A 21; aid A pass"
    assert compute_odds("pirate", script, "2r")["mutilated"] == approx(1 - ESCAPE_PROBABILITY**2)


def test_coma_odds_match_closed_form():
    odds = compute_odds("galactic", "add A hp=30 con=1; dice fail 1; damage A 11", "121m")
    # After 1 minute A wakes on d12 + 1 >= 10. Otherwise the coma of 1d6 hours must last at most 2.
    assert odds["up"] == approx(4 / 12 + 8 / 12 * 2 / 6)


@pytest.mark.parametrize(("max_hp", "constitution"), [(20, 4), (33, 2)])
def test_poison_odds_with_band_penalties_match_icepool(max_hp, constitution):
    def apply_poison_tick(hp):
        if hp * 4 <= max_hp:
            penalty = -4
        elif hp * 2 <= max_hp:
            penalty = -2
        else:
            penalty = 0
        damage = (2 @ icepool.d6 <= constitution * 2 + penalty).if_else(1, icepool.d6)
        return (hp - damage).clip(0, None)

    # There is one tick every 5 minutes.
    final_hp = icepool.Die([max_hp]).map(apply_poison_tick, repeat=46 // 5)
    odds = compute_odds("biohazard", f"add A hp={max_hp} con={constitution}; poison A", "46m")
    assert odds["dead"] == approx(float(final_hp.probability(0)))
    assert odds["exact"] is True


def test_keep_highest_dice_odds_match_icepool():
    expected = (2 @ icepool.d6.highest(4, 3)).probability("<", 25)
    odds = compute_odds("basic", "add A hp=25; effect A acid damage=4d6kh3", "2r")
    assert odds["up"] == approx(float(expected))


def test_exploding_dice_odds_match_icepool():
    expected = (2 @ icepool.d6.explode(depth=6)).probability("<", 20)
    odds = compute_odds("basic", "add A hp=20; effect A acid damage=d6!", "2r")
    assert odds["up"] == approx(float(expected))


@pytest.mark.parametrize(
    ("script", "expected_status"),
    [
        ("add Z init=2; add A init=1; start; damage A 20", "dead"),
        ("add Z init=2; add A init=1 ribbons=1; use A ribbon; start; damage A 20", "up"),
    ],
)
def test_odds_in_fight_include_start_of_next_turn(script, expected_status):
    assert compute_odds("biohazard", script, "1s")[expected_status] == 1


def test_forecast_over_work_budget_is_sampled_within_margin_of_error():
    state = GameDriver("house", "add A hp=8; poison A").game.state
    combatant = state.encounter.combatants[0]
    exact_forecast = compute_survival_forecast(state, combatant, 20 * 60)
    sampled_forecast = compute_survival_forecast(state, combatant, 20 * 60, max_work=SMALL_WORK_BUDGET)
    assert exact_forecast.sample_count == 0
    assert sampled_forecast.sample_count > 0
    expected = approx(exact_forecast.final_point.death_probability, abs=sampled_forecast.margin_of_error)
    assert sampled_forecast.final_point.death_probability == expected


def test_odds_are_independent_of_seed_and_dice_queue():
    initial_state = GameDriver("basic", "add A; effect A acid damage=d6!").game.state
    odds_by_seed = {}
    for seed in (1, 2):
        driver = GameDriver(state=initial_state.with_seed(seed), script="dice 3")
        state_before = driver.game.state
        odds_by_seed[seed] = driver("odds A 2r").reply.json_data
        assert driver.game.state == state_before
        assert driver.game.dice_queue == (QueuedAnswer(3),)
    assert odds_by_seed[1] == odds_by_seed[2]


def test_sampled_forecast_is_independent_of_seed():
    state = GameDriver("house", "add A hp=8; poison A").game.state
    combatant = state.encounter.combatants[0]
    first_forecast = compute_survival_forecast(state.with_seed(1), combatant, 20 * 60, max_work=SMALL_WORK_BUDGET)
    second_forecast = compute_survival_forecast(state.with_seed(2), combatant, 20 * 60, max_work=SMALL_WORK_BUDGET)
    assert first_forecast.sample_count > 0
    assert first_forecast == second_forecast


@pytest.mark.parametrize(
    ("ruleset_name", "script", "duration"),
    [
        ("5e", "add A side=party; damage A 10", "4r"),
        ("5e", "add Z init=9; add A side=party init=1; start; damage A 10", "3r"),
        ("5e", "add A side=party hp=7; effect A pale_tincture", "3d"),
        ("house", "add A hp=6; poison A", "17m"),
        ("basic", "add A init=1; add Z init=9; start; effect A acid damage=1d6 at=end ends=con:14", "5r"),
        ("basic", "add A; effect A acid 3r damage=1d6 after=2r", "1m"),
        ("basic", 'add A; alarm Rocks every=2r do="damage A 1d6 save=dex:11"', "6r"),
        (
            "basic",
            "add Z init=9 hp=5; add A init=1; start; effect A acid damage=3 concentration; effect Z x damage=d4",
            "5r",
        ),
    ],
)
def test_odds_match_sampled_frequencies(ruleset_name, script, duration):
    state = GameDriver(ruleset_name, script).game.state
    run_count = 400
    statuses = []
    for seed in range(run_count):
        driver = GameDriver(state=state.with_seed(seed), script=f"wait {duration}", dice_mode=DiceMode.AUTO)
        statuses.append(driver["A"]["status"])
    odds = compute_odds(ruleset_name, script, duration)
    assert 0 < odds["up"] < 1
    # The standard error is at most 0.025.
    assert statuses.count("dead") / run_count == approx(odds["dead"], abs=0.07)
    assert statuses.count("up") / run_count == approx(odds["up"], abs=0.07)
