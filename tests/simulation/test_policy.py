"""Tests how simulated combatants choose abilities and targets, and that forecasts are deterministic."""

import multiprocessing
from collections import Counter

import icepool
import pytest

from tests.driver import PROJECT_ROOT, GameDriver, write_file
from tracker.core.dice.answers import DiceMode
from tracker.session.encounter_loader import load_encounter_file
from tracker.simulation.monte_carlo import FightSimulation, SimulationPlan
from tracker.simulation.parallel import compute_fight_forecast, iter_cumulative_fight_forecasts

ADD_FIGHTERS = 'add Fighter x4 side=party hp=44 level=5 defense=18 attacks="Sword +7 1d8+4 slashing x2"'
ADD_MAGES = (
    'add Mage x4 side=party hp=32 level=5 defense=13 spell_mod=4 counters="slot1 4, slot3 2" '
    'knows="fire_bolt, magic_missile, fireball, shield, healing_word"'
)


def run_forecast(script, options="runs=300", ruleset_name="5e"):
    """Execute `script`, and return the JSON data of the `forecast` command with `options`."""
    return GameDriver(ruleset_name, f"{script}; forecast {options}", dice_mode=DiceMode.AUTO).reply.json_data


def approx_probability(expected, run_count):
    """Match `expected` within four times the largest standard error of `run_count` runs."""
    return pytest.approx(float(expected), abs=4 * (0.25 / run_count) ** 0.5)


def test_saving_throw_matches_icepool():
    """Hero wins only if one Blast deals 8 damage, since Ogre's attack always hits."""
    script = (
        'add Hero side=party hp=1 init=9 attacks="Blast 3d6 save=dex:12"; '
        'add Ogre hp=8 dex=1 init=1 attacks="Fist sure 9"'
    )
    damage_die = icepool.map(
        lambda damage, save_roll: damage // 2 if save_roll + 1 >= 12 else damage, 3 @ icepool.d6, icepool.d20
    )
    forecast = run_forecast(script, "runs=2000", "basic")
    assert forecast["win"] == approx_probability(damage_die.probability(">=", 8), 2000)


def test_reaction_matches_icepool():
    """Ogre attacks once. Hero uses Guard only if its +5 defense turns that hit into a miss."""
    script = (
        'add Hero side=party hp=1 defense=12 init=1 attacks="Stab sure 99; Guard reaction defense=+5 once '
        'limit=1/night"; add Ogre init=9 attacks="Fist +3 9"'
    )
    attack_roll = icepool.d20 + 3
    miss_probability = attack_roll.probability("<", 12 + 5)
    guard_probability = miss_probability - attack_roll.probability("<", 12)
    forecast = run_forecast(script, "runs=2000", "basic")
    assert forecast["win"] == approx_probability(miss_probability, 2000)
    assert forecast["spent"]["Hero"]["uses"] == approx_probability(guard_probability, 2000)


def test_healing_matches_icepool():
    """Only Hero, at 0 HP, can defeat Ogre. Medic heals Hero once, and the healing must exceed Ogre's damage."""
    script = (
        'add Medic side=party hp=1 init=9 attacks="Mend heal=1d8 limit=1/night"; '
        'add Ogre init=5 attacks="Gas 1d6 save=con:30"; '
        'add Hero side=party hp=0/20 init=1 attacks="Stab sure 99"'
    )
    expected = (icepool.d8 > icepool.d6).probability(True)
    assert run_forecast(script, "runs=2000", "basic")["win"] == approx_probability(expected, 2000)


def test_four_fighters_lose_to_lich():
    assert run_forecast(f"{ADD_FIGHTERS}; add Lich from=srd", "runs=40")["win"] < 0.05


def test_forecast_lists_unsupported_features():
    forecast = run_forecast(f"{ADD_FIGHTERS}; add Lich from=srd", "runs=1")
    assert "Counterspell" in forecast["unplayed"]["Lich"]


def test_unsupported_features_are_reported_on_first_line():
    script = f'{ADD_FIGHTERS}; add Goblin from=srd unplayed="Doom"; forecast runs=20'
    driver = GameDriver("5e", script, dice_mode=DiceMode.AUTO)
    assert "Doom" in driver.session.translate(driver.reply.lines[0])


def test_healing_spells_increase_win_probability():
    script = (
        'add Hero x2 side=party hp=20 defense=14 attacks="Axe +5 1d12+3"; '
        'add Priest side=party hp=25 defense=16 spell_mod=3 attacks="Mace +3 1d6+1" knows=healing_word '
        'counters="slot1 4"; add Orc x4 from=srd'
    )
    forecast_with_spells = run_forecast(script, "runs=150")
    forecast_without_spells = run_forecast(script, "runs=150 spend=none")
    assert forecast_with_spells["win"] > forecast_without_spells["win"] + 0.05


def test_policy_respects_immunity_and_paralysis():
    """Hero always wins only if it prefers Fist to Flame and the paralyzed Imp never attacks."""
    script = (
        'add Hero side=party defense=10 attacks="Flame sure 50 fire; Fist sure 5"; '
        'add Imp immune=fire attacks="Claw sure 99"; effect Imp paralyzed'
    )
    assert run_forecast(script)["win"] == 1


@pytest.mark.parametrize(("spend_option", "max_fraction"), [("none", 0), ("half", 0.5)])
def test_spend_option_limits_resource_use(spend_option, max_fraction):
    forecast = run_forecast(f"{ADD_MAGES}; add Sack hp=900 defense=1", f"runs=5 spend={spend_option}")
    assert max_fraction / 4 <= forecast["spent"]["Mage 1"]["uses"] <= max_fraction


def test_focus_weakest_replaces_random_targeting():
    script = (
        'add Weak side=party hp=5; add Strong side=party hp=50 init=1 attacks="Axe sure 99"; '
        'add Orc init=9 attacks="Axe sure 5"'
    )
    assert run_forecast(script, "focus=weakest", "basic")["down"]["Weak"] == 1
    assert run_forecast(script, ruleset_name="basic")["down"]["Weak"] == pytest.approx(0.5, abs=0.12)


# Each fight costs Hero 6 of 10 HP.
@pytest.mark.parametrize(
    ("scene_sequence", "expected_win_probability"),
    [("den.toml", 1), ("den.toml then den.toml", 0), ("den.toml puis repos puis den.toml", 1)],
)
def test_damage_persists_between_scenes_until_rest(scene_sequence, expected_win_probability):
    write_file("den.toml", '[[combatant]]\nname = "Orc"\ninit = 99\nattacks = "Axe sure 6"')
    script = 'add Hero side=party hp=10 init=1 attacks="Stab sure 99"'
    assert run_forecast(script, f"{scene_sequence} runs=5", "basic")["win"] == expected_win_probability


@pytest.fixture
def parallel_plan(monkeypatch):
    """A simulation plan, with worker processes enabled for a forecast of any duration."""
    monkeypatch.setattr("tracker.simulation.parallel._MIN_PARALLEL_SECONDS", 0)
    game = GameDriver("5e", f"{ADD_MAGES}; add Young Red Dragon from=srd").game
    return SimulationPlan(game.ruleset, game.encounter)


def test_forecast_is_independent_of_core_count(parallel_plan):
    parallel_forecast = compute_fight_forecast(parallel_plan, 60, core_count=2)
    assert parallel_forecast == compute_fight_forecast(parallel_plan, 60, core_count=1)
    assert multiprocessing.active_children() == []


def test_cancelled_forecast_terminates_worker_processes(parallel_plan):
    forecasts = iter_cumulative_fight_forecasts(parallel_plan, 100_000, core_count=2)
    for forecast in forecasts:
        if multiprocessing.active_children() and forecast.run_count:
            forecasts.close()
    assert multiprocessing.active_children() == []


@pytest.mark.parametrize("ruleset_name", ["basic", "house", "5e"])
def test_run_is_independent_of_earlier_runs(ruleset_name):
    stats = 'hp=9 defense=13 attacks="Axe +4 1d8"'
    game = GameDriver(ruleset_name, f"add Hero x4 side=party {stats}; add Orc x6 {stats}").game
    plan = SimulationPlan(game.ruleset, game.encounter)
    isolated_totals = Counter()
    for run_index in range(20):
        isolated_totals += FightSimulation(plan).simulate_runs(range(run_index, run_index + 1))
    batch_totals = FightSimulation(plan).simulate_runs(range(20))
    # Unary plus drops the zero counts, as addition does.
    assert +batch_totals == isolated_totals


@pytest.mark.parametrize("example_path", sorted((PROJECT_ROOT / "saves").rglob("*.toml")), ids=lambda path: path.stem)
def test_example_encounter_is_balanced(example_path, directories):
    state = load_encounter_file(directories, example_path, seed=1).state
    forecast = compute_fight_forecast(SimulationPlan(state.ruleset, state.encounter), 40, core_count=1)
    assert 0.3 < forecast.win_probability < 0.98


@pytest.mark.parametrize(("wall_option", "expected_win_probability"), [("", 1), ("concentration=1h", 0)])
def test_policy_does_not_break_own_concentration(wall_option, expected_win_probability):
    """Hero has two turns before dropping to 0 HP, and must use Wall on both to defeat Ogre."""
    script = (
        f'add Hero side=party hp=10 init=9 attacks="Wall sure 5 {wall_option}; Stab sure 1"; '
        'add Ogre hp=10 init=1 attacks="Fist sure 5"'
    )
    assert run_forecast(script, "runs=5", "basic")["win"] == expected_win_probability


def test_spend_option_does_not_limit_foes():
    script = 'add Hero side=party init=1 attacks="Stab sure 99"; add Ogre init=9 attacks="Doom sure 99 limit=1/night"'
    assert run_forecast(script, "runs=5 spend=none", "basic")["win"] == 0


def test_die_discarded_by_reaction_is_not_reused():
    """Luck passes one of two saves with even odds, so Hero loses only if both dice fail."""
    script = (
        'add Hero side=party hp=1 init=1 attacks="Stab sure 99; Luck reaction saves=pass once limit=1/night"; '
        'add Ogre init=9 attacks="Gas 9 save=con:11 negates; Fog 9 save=con:11 negates; Multiattack: Gas, Fog"'
    )
    assert run_forecast(script, "runs=400", "basic")["win"] == approx_probability(1 - 0.5**2, 400)


@pytest.mark.parametrize(("assignments", "expected_win_probability"), [("marker=no", 0), ("marker=no side=ally", 1)])
def test_combatant_joining_side_during_fight_is_counted(assignments, expected_win_probability):
    script = (
        'add Ana party hp=30 init=9 attacks="Sword sure 5"; add Orc hp=15 init=1 attacks="Axe sure 1"; '
        f'add Statue marker hp=500 init=0 attacks="Fist sure 5"; alarm Wake 1r do="set Statue {assignments}"'
    )
    assert run_forecast(script, "runs=5", "basic")["win"] == expected_win_probability


def test_yielded_forecast_is_not_modified_by_later_batches(parallel_plan):
    forecasts = []
    run_counts = []
    for forecast in iter_cumulative_fight_forecasts(parallel_plan, 60, core_count=2):
        forecasts.append(forecast)
        run_counts.append(forecast.run_count)
    assert [forecast.run_count for forecast in forecasts] == run_counts
