"""A simulated fight, against a plain Python loop over the same fight."""

from functools import partial

from benchmarks.fixtures import create_state
from benchmarks.plain_loop import simulate_fights
from benchmarks.results import Result
from benchmarks.timing import measure_median_times, measure_time_ms
from tracker.core.progress import ignore_progress
from tracker.simulation.monte_carlo import SimulationPlan
from tracker.simulation.parallel import compute_fight_forecast, iter_cumulative_fight_forecasts

MELEE_FIGHT_SCRIPT = (
    'add Hero x4 side=party hp=30 defense=14 attacks="Sword +4 1d8+2"',
    'add Orc x6 hp=15 defense=13 attacks="Axe +4 1d8+2"',
)
DRAGON_FIGHT_SCRIPT = (
    'add Mage x4 side=party hp=50 defense=14 level=9 spell_mod=4 counters="slot1 4/4, slot2 3/3, slot3 3/3"'
    ' knows="shield, magic_missile, lightning_bolt, ray_of_frost, cure_wounds"',
    'add "Young Red Dragon" from=srd',
)
_FIGHT_COUNT = 3000


def measure_fights(directory):
    for ruleset_name in ("basic", "house", "5e"):
        plan = _build_plan(ruleset_name, *MELEE_FIGHT_SCRIPT)
        timings = measure_median_times(
            3, partial(_run_forecast, plan, 2), partial(_run_forecast, plan, 1), partial(simulate_fights, _FIGHT_COUNT)
        )
        two_cores, one_core, plain_loop = (milliseconds * 1000 / _FIGHT_COUNT for milliseconds in timings)
        yield Result(f"A simulated fight on two cores, `{ruleset_name}`", two_cores, plain_loop, unit="µs")
        yield Result(f"The same on one core, `{ruleset_name}`", one_core, plain_loop, unit="µs")
        yield Result(f"Two cores against one, `{ruleset_name}`", two_cores, one_core, round(1 / 1.6, 3), unit="µs")
    plan = _build_plan("5e", *DRAGON_FIGHT_SCRIPT)
    yield Result(
        "The first figure, four casters against a dragon",
        measure_time_ms(lambda: next(iter_cumulative_fight_forecasts(plan, 1000, ignore_progress))),
        1000,
        1,
    )
    yield Result(
        "1,000 such fights on two cores",
        measure_time_ms(partial(compute_fight_forecast, plan, 1000, ignore_progress, core_count=2)),
        1000,
    )


def _build_plan(ruleset_name, *lines):
    state = create_state(ruleset_name, *lines)
    return SimulationPlan(state.ruleset, state.encounter)


def _run_forecast(plan, core_count):
    compute_fight_forecast(plan, _FIGHT_COUNT, ignore_progress, core_count=core_count)
