"""Survival forecasts for a combatant who receives no help, computed by executing the rules over every dice outcome."""

import heapq
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import sqrt

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.handlers.time import BaseRestCommand
from tracker.commands.parsing.targets import Targets
from tracker.core.dice.distributions import TooManyOutcomesError
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.combat import turns
from tracker.engine.context import RulesContext
from tracker.engine.timer.draft import Instant
from tracker.game.state import GameState
from tracker.simulation.enumeration import SamplingDice, WorkBudget, iter_execution_outcomes, reset_context
from tracker.simulation.state_graph import (
    StateGraph,
    StateNode,
    SurvivalFlags,
    is_dependent_on_other_combatants,
    without_later_alarms,
)

MAX_STATE_COUNT = 10_000
# In rule executions: enough for `MAX_STATE_COUNT` states with a typical number of outcomes each.
FULL_WORK_BUDGET = 400_000
# For forecasts that are displayed automatically, or that block the game.
QUICK_WORK_BUDGET = 12_000
_REST_WORK_BUDGET = 3_000
_MAX_SAMPLING_WORK = 50_000
_MAX_SAMPLE_COUNT = 2_000
# One unit of work is the cost of one timer event.
_TRANSITIONS_PER_WORK_UNIT = 40
_DICE_PER_WORK_UNIT = 20
_NEGLIGIBLE_PROBABILITY = 1e-18
_PROBABILITY_DIGITS = 10
# A z-score of 1.96 times the largest standard deviation of a proportion, 0.5.
_MAX_MARGIN_FACTOR = 0.98


class SurvivalPoint(Struct, frozen=True):
    """The probabilities after `elapsed_seconds`."""

    elapsed_seconds: int
    death_probability: float
    up_probability: float
    mutilation_probability: float


class SurvivalForecast(Struct, frozen=True):
    """The probabilities at the start and at each second when they change. They are exact if `sample_count` is 0."""

    points: tuple[SurvivalPoint, ...]
    sample_count: int = 0

    @property
    def final_point(self) -> SurvivalPoint:
        return self.points[-1]

    @property
    def margin_of_error(self) -> float:
        """The half-width of the widest 95% confidence interval."""
        return min(1.0, _MAX_MARGIN_FACTOR / sqrt(self.sample_count)) if self.sample_count else 0.0

    def get_point_at(self, elapsed_seconds: int) -> SurvivalPoint:
        """Return the last point at or before `elapsed_seconds`."""
        return next(point for point in reversed(self.points) if point.elapsed_seconds <= elapsed_seconds)

    def find_seconds_until(self, predicate: Callable[[SurvivalPoint], object]) -> int | None:
        """Return the elapsed seconds of the first point that satisfies `predicate`, or None."""
        return next((point.elapsed_seconds for point in self.points if predicate(point)), None)


class _ForecastBuilder:
    """An accumulator of the change in each probability at each second."""

    def __init__(self, graph: StateGraph) -> None:
        self._initial_flags = graph.root_node.survival_flags
        self._deltas_by_second: dict[int, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])

    def add_flag_change(
        self, elapsed_seconds: int, old_flags: SurvivalFlags, new_flags: SurvivalFlags, weight: float
    ) -> None:
        """Add `weight` to the probability of each flag that was set, and subtract it for each that was cleared."""
        if old_flags == new_flags:
            return
        deltas = self._deltas_by_second[elapsed_seconds]
        for index, (was_set, is_set) in enumerate(zip(old_flags, new_flags, strict=True)):
            if was_set != is_set:
                deltas[index] += weight if is_set else -weight

    def build_forecast(self, sample_count: int) -> SurvivalForecast:
        """Return the forecast. The weights are probabilities if `sample_count` is 0, and counts otherwise."""
        total_weight = sample_count or 1
        probabilities = [float(flag) for flag in self._initial_flags]
        points = [SurvivalPoint(0, *probabilities)]
        for elapsed_seconds, deltas in sorted(self._deltas_by_second.items()):
            probabilities = [
                probability + delta / total_weight for probability, delta in zip(probabilities, deltas, strict=True)
            ]
            points.append(SurvivalPoint(elapsed_seconds, *map(_clamp_probability, probabilities)))
        return SurvivalForecast(tuple(points), sample_count)


def _clamp_probability(probability: float) -> float:
    return min(1.0, max(0.0, round(probability, _PROBABILITY_DIGITS)))


def compute_survival_forecast(
    state: GameState,
    combatant: Combatant,
    duration_seconds: int,
    max_work: int = FULL_WORK_BUDGET,
    on_progress: ProgressCallback = ignore_progress,
) -> SurvivalForecast:
    """Return the forecast for `combatant` over `duration_seconds`: exact if `max_work` allows it, sampled otherwise."""
    state = without_later_alarms(state, duration_seconds)
    graph = StateGraph(state, combatant, duration_seconds)
    rerolls_initiative = state.ruleset.config.initiative_each_round
    # The state graph does not model a turn order that is rerolled each round.
    if not (rerolls_initiative and _has_turn_timers(graph.start_encounter)):
        with suppress(TooManyOutcomesError):
            return _compute_exact_forecast(graph, WorkBudget(max_work, on_progress))
    encounter = state.encounter if rerolls_initiative else graph.start_encounter
    budget = WorkBudget(min(2 * max_work, _MAX_SAMPLING_WORK), on_progress)
    return _estimate_forecast_by_sampling(
        graph, encounter, combatant.id, lambda context: turns.advance_clock(context, duration_seconds), budget
    )


def _has_turn_timers(encounter: Encounter) -> bool:
    return any(timer.turn_owner_id for combatant in encounter.combatants for timer in combatant.timers)


def _compute_exact_forecast(graph: StateGraph, budget: WorkBudget) -> SurvivalForecast:
    """Propagate probabilities through `graph` in time order. Raise `TooManyOutcomesError` if it is too large."""
    # For each instant, the probability of each (node, delay in seconds relative to the node's timers).
    probabilities_by_instant: dict[Instant, dict[tuple[StateNode, int], float]] = {}
    instant_heap: list[Instant] = []
    builder = _ForecastBuilder(graph)

    def schedule_node(node: StateNode, delay_seconds: int, probability: float) -> None:
        if probability <= _NEGLIGIBLE_PROBABILITY:
            return
        due_instant = node.compute_due_instant(delay_seconds)
        if due_instant and due_instant <= graph.end_instant:
            if due_instant not in probabilities_by_instant:
                probabilities_by_instant[due_instant] = defaultdict(float)
                heapq.heappush(instant_heap, due_instant)
            probabilities_by_instant[due_instant][node, delay_seconds] += probability

    schedule_node(graph.root_node, graph.root_delay_seconds, 1.0)
    while instant_heap:
        instant = heapq.heappop(instant_heap)
        elapsed_seconds = graph.get_elapsed_seconds(instant)
        for (node, delay_seconds), probability in probabilities_by_instant.pop(instant).items():
            transitions = graph.expand_node(node, budget)
            budget.consume_work(len(transitions) / _TRANSITIONS_PER_WORK_UNIT)
            if len(graph) > MAX_STATE_COUNT:
                raise TooManyOutcomesError
            for next_node, added_delay_seconds, transition_probability in transitions:
                next_probability = probability * transition_probability
                builder.add_flag_change(
                    elapsed_seconds, node.survival_flags, next_node.survival_flags, next_probability
                )
                schedule_node(next_node, delay_seconds + added_delay_seconds, next_probability)
    return builder.build_forecast(sample_count=0)


class _FlagRecordingContext(RulesContext):
    """A context that records (elapsed seconds, old flags, new flags) each time one combatant is committed."""

    def __init__(
        self, graph: StateGraph, encounter: Encounter, combatant_id: int, on_progress: ProgressCallback
    ) -> None:
        super().__init__(graph.context.ruleset, encounter, SamplingDice(0))
        self.flag_changes: list[tuple[int, SurvivalFlags, SurvivalFlags]] = []
        self._compute_flags = graph.compute_survival_flags
        self._start_clock = encounter.clock
        self._tracked_id = combatant_id
        self._on_progress = on_progress

    def reset_command_state(self) -> None:
        super().reset_command_state()
        self.flag_changes = []

    def commit_combatant(self, combatant: Combatant) -> None:
        self._on_progress()
        if combatant.id == self._tracked_id:
            old_flags = self._compute_flags(self.get_combatant(combatant.id))
            self.flag_changes.append((self.clock - self._start_clock, old_flags, self._compute_flags(combatant)))
        super().commit_combatant(combatant)


def _estimate_forecast_by_sampling(
    graph: StateGraph,
    encounter: Encounter,
    combatant_id: int,
    execute: Callable[[RulesContext], None],
    budget: WorkBudget,
) -> SurvivalForecast:
    """Estimate a forecast by calling `execute` from `encounter` with random dice, until `budget` is exhausted."""
    builder = _ForecastBuilder(graph)
    context = _FlagRecordingContext(graph, encounter, combatant_id, budget.on_progress)
    sample_count = 0
    while sample_count < _MAX_SAMPLE_COUNT and budget.remaining_work > 0:
        dice = SamplingDice(seed=sample_count)
        reset_context(context, encounter, dice)
        execute(context)
        for change in context.flag_changes:
            builder.add_flag_change(*change, weight=1)
        sample_count += 1
        budget.remaining_work -= context.budget.timer_event_count + dice.rolled_dice_count / _DICE_PER_WORK_UNIT
    return builder.build_forecast(sample_count)


def compute_rest_survival_forecast(
    state: GameState,
    combatant: Combatant,
    rest_command: BaseRestCommand,
    on_progress: ProgressCallback = ignore_progress,
) -> SurvivalForecast:
    """Return the forecast for `combatant` over `rest_command`, including everything that the rest triggers."""
    graph = StateGraph(state, combatant, rest_command.compute_max_elapsed_seconds(state.create_context()) or 0)
    if not is_dependent_on_other_combatants(state, combatant):
        rest_command = replace(rest_command, targets=Targets.from_combatants([combatant]))
    encounter = graph.start_encounter
    builder = _ForecastBuilder(graph)
    context = _FlagRecordingContext(graph, encounter, combatant.id, on_progress)
    budget = WorkBudget(_REST_WORK_BUDGET, on_progress)
    with suppress(TooManyOutcomesError):
        for _, probability in iter_execution_outcomes(context, encounter, partial(rest_command.run, context), budget):
            budget.consume_work(context.budget.timer_event_count)
            for change in context.flag_changes:
                builder.add_flag_change(*change, weight=probability)
        return builder.build_forecast(sample_count=0)
    return _estimate_forecast_by_sampling(
        graph, encounter, combatant.id, rest_command.run, WorkBudget(_REST_WORK_BUDGET, on_progress)
    )
