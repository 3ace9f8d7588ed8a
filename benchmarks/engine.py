"""Benchmarks with no screen: waits, volleys, triggers and odds."""

from functools import partial

from benchmarks.fixtures import FIGHTER_STATS, create_state, execute_lines
from benchmarks.results import Result
from benchmarks.timing import measure_median_times
from tracker.core.duration import SECONDS_PER_HOUR
from tracker.simulation.exact_odds import compute_survival_forecast

# The built-in poison, written again as a house rule.
_VENOM_RULESET = """
extends = "house"

[conditions.venom]
label = "venom"

[triggers.venom]
every = "5m"
while = "venom"
check = "d20+con >= 10"
pass = ["damage self 1"]
fail = ["damage self 1d6"]
"""
_ADD_DRAGON = (
    'add Dragon hp=178 defense=18 counters="legendary 3/3"'
    ' attacks="Breath 4d6 fire save=dex:17 recharge=5; Bite +10 2d10+6 piercing"'
)


def measure_engine(directory):
    yield from _measure_quiet_waits()
    yield _measure_timer_events()
    yield _measure_volleys()
    yield _measure_trigger_events(directory)
    yield from _measure_exact_odds()


def _measure_commands(run_count, *commands):
    """Return the median time of each of `commands`, a (state, line) pair, over `run_count` runs."""
    return measure_median_times(run_count, *(partial(execute_lines, state, line) for state, line in commands))


def _measure_quiet_waits():
    house_state = create_state(
        "house", "add Pirate x12 minion=no", "damage p1 12", "aid p1 pass", "effect p2 cursed 100d"
    )
    fifth_edition_state = create_state("5e", f"add Hero x5 side=party {FIGHTER_STATS}", _ADD_DRAGON)
    for ruleset_name, state in (("house", house_state), ("5e", fifth_edition_state)):
        for situation, initial_state in (("at peace", state), ("in a fight", execute_lines(state, "start"))):
            times = _measure_commands(301, (initial_state, "wait 30d"), (initial_state, "wait 1m"))
            yield Result(f"30 quiet days against a minute, `{ruleset_name}`, {situation}", *times, 2)


def _measure_timer_events():
    state = create_state("house", "add Troll x10 hp=1000000", "effect @all acid damage=1d4", "start")
    return Result(
        "20,000 timer events against 2,000", *_measure_commands(5, (state, "wait 2000r"), (state, "wait 200r")), 12
    )


def _measure_volleys():
    def build_volley(attacker_count):
        targets = "add Hero x4 side=party hp=1000000 defense=12"
        return create_state("house", targets, f"add Archer x{attacker_count} {FIGHTER_STATS}"), "attack @party by=@foes"

    return Result("A volley of 1,000 against 100", *_measure_commands(15, build_volley(1000), build_volley(100)), 12)


def _measure_trigger_events(directory):
    ruleset_path = directory / "venom.toml"
    ruleset_path.write_text(_VENOM_RULESET)
    trolls = create_state(str(ruleset_path), "add Troll x10 hp=1000000")
    waits = [(execute_lines(trolls, line), "wait 1000m") for line in ("effect @all venom", "poison @all")]
    event_count = 10 * 1000 // 5  # 10 trolls, 1,000 minutes, one event every 5 minutes
    for state, line in waits:
        assert (
            sum(1_000_000 - combatant.hp for combatant in execute_lines(state, line).encounter.combatants)
            >= event_count
        )
    times = [time_ms * 1000 / event_count for time_ms in _measure_commands(9, *waits)]
    return Result("A trigger's event against the built-in poison's", *times, 2, unit="µs")


def _measure_exact_odds():
    dying_state = create_state("5e", "add Anne hp=20 side=party", "add Orc hp=15", "start", "damage Anne 20")
    cases = {
        "bleeding": (create_state("house", "add Anne hp=40 level=20", "damage Anne 40"), 300),
        "poisoned": (create_state("house", "add Anne hp=20", "poison Anne"), 300),
        "poisoned in `biohazard`": (create_state("biohazard", "add Anne hp=40", "poison Anne"), 300),
        "fainted, then comatose": (create_state("galactic", "add Anne hp=30 con=-9", "damage Anne 5"), 300),
        "death saves": (dying_state, 50),
    }
    for name, (state, limit_ms) in cases.items():
        compute_odds = partial(
            compute_survival_forecast,
            state,
            next(combatant for combatant in state.encounter.combatants if combatant.name == "Anne"),
            SECONDS_PER_HOUR,
        )
        assert not compute_odds().sample_count, f"the odds for {name!r} were sampled: expected an exact result"
        yield Result(f"Exact odds for an hour, {name}", *measure_median_times(7, compute_odds), limit_ms, 1)
