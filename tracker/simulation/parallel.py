"""Distribution of the runs of a fight forecast across CPU cores."""

import copyreg
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
lazy import multiprocessing

from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.ruleset import Ruleset
from tracker.rulesets import loader
from tracker.simulation.monte_carlo import FightSimulation, SimulationPlan
from tracker.simulation.results import FightForecast, MetricTotals

# Starting a process takes about this long, so a shorter forecast runs in the calling process.
_MIN_PARALLEL_SECONDS = 1.0
_TARGET_BATCH_SECONDS = 0.1
_MIN_BATCH_SECONDS = 1e-6
_MAX_BATCH_GROWTH_FACTOR = 4
# The time per run is considered reliable after this many runs.
_CALIBRATION_RUN_COUNT = 10
_WORKER_NICENESS = 10

copyreg.pickle(Ruleset, lambda ruleset: (loader.load_ruleset, (ruleset.source,)))
copyreg.pickle(Formula, lambda formula: (parse_formula, (formula.text,)))


def iter_cumulative_fight_forecasts(
    plan: SimulationPlan, run_count: int, on_progress: ProgressCallback = ignore_progress, core_count: int = 0
) -> Iterator[FightForecast]:
    """Yield a forecast after each batch. The last covers `run_count` runs and is the same for any `core_count`."""
    simulation = FightSimulation(plan)
    core_count = core_count or os.process_cpu_count() or 1
    participants = simulation.summarize_participants()
    totals = MetricTotals()
    completed_count = 0
    batch_size = 1
    while completed_count < run_count:
        batch = range(completed_count, min(run_count, completed_count + batch_size))
        start_time = time.monotonic()
        totals = totals + simulation.simulate_runs(batch, on_progress)
        completed_count = batch.stop
        yield FightForecast(participants, totals)
        seconds_per_run = max(time.monotonic() - start_time, _MIN_BATCH_SECONDS) / len(batch)
        batch_size = max(1, min(_MAX_BATCH_GROWTH_FACTOR * batch_size, int(_TARGET_BATCH_SECONDS / seconds_per_run)))
        is_calibrated = completed_count >= _CALIBRATION_RUN_COUNT or seconds_per_run > _TARGET_BATCH_SECONDS
        remaining_seconds = (run_count - completed_count) * seconds_per_run
        if core_count > 1 and is_calibrated and remaining_seconds > _MIN_PARALLEL_SECONDS:
            start_indexes = range(completed_count, run_count, batch_size)
            batches = [range(start, min(run_count, start + batch_size)) for start in start_indexes]
            for batch_totals in _iter_process_pool_batch_totals(plan, batches, core_count, on_progress):
                totals = totals + batch_totals  # a new Counter, since a forecast already yielded holds the old one
                yield FightForecast(participants, totals)
            return


def compute_fight_forecast(
    plan: SimulationPlan, run_count: int, on_progress: ProgressCallback = ignore_progress, core_count: int = 0
) -> FightForecast:
    """Return the forecast for `run_count` runs of `plan`. A `core_count` of 0 uses all available cores."""
    return deque(iter_cumulative_fight_forecasts(plan, run_count, on_progress, core_count), maxlen=1)[0]


def _iter_process_pool_batch_totals(
    plan: SimulationPlan, batches: Sequence[range], core_count: int, on_progress: ProgressCallback
) -> Iterator[MetricTotals]:
    """Simulate `batches` in a process pool, and yield their totals in order of completion."""
    # The TUI replaces stderr with an object that a child process cannot inherit.
    with redirect_stderr(sys.__stderr__):
        pool = multiprocessing.get_context("spawn").Pool(min(core_count, len(batches)), _initialize_worker, (plan,))
    with pool:  # terminates the workers on every exit path
        results = pool.imap_unordered(_simulate_batch, batches)
        pending_count = len(batches)
        while pending_count:
            on_progress()
            try:
                result = results.next(timeout=_TARGET_BATCH_SECONDS)
            except multiprocessing.TimeoutError:
                continue
            pending_count -= 1
            if isinstance(result, Message):
                raise UserError("{reason}", reason=result)
            yield result


_worker_simulation: FightSimulation


def _initialize_worker(plan: SimulationPlan) -> None:
    global _worker_simulation
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(_WORKER_NICENESS)  # keeps the TUI responsive
    _worker_simulation = FightSimulation(plan)


def _simulate_batch(run_indexes: range) -> MetricTotals | Message:
    """Return the totals of `run_indexes`, or the message of the `UserError` that a run raised."""
    try:
        return _worker_simulation.simulate_runs(run_indexes)
    except UserError as error:
        return error.message
