"""The risks of death or mutilation during a wait. Each onset is a computed lower bound, never a sampled one."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.handlers.time import BaseRestCommand, resolve_resting_combatants
from tracker.core.dice.distributions import TooManyOutcomesError
from tracker.core.duration import SECONDS_PER_MINUTE
from tracker.core.model.combatant import Combatant
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.command import Command
from tracker.engine.timer.draft import Instant
from tracker.game.state import GameState
from tracker.simulation.enumeration import WorkBudget, compute_equality_key
from tracker.simulation.exact_odds import (
    QUICK_WORK_BUDGET,
    SurvivalForecast,
    compute_rest_survival_forecast,
    compute_survival_forecast,
)
from tracker.simulation.state_graph import StateGraph, StateNode, is_dependent_on_other_combatants, without_later_alarms

_SEARCH_WORK_BUDGET = 20_000


class WaitRisk(Struct, frozen=True):
    """A risk that `combatant` dies or is mutilated during a wait."""

    combatant: Combatant
    # Neither can happen before this many seconds.
    onset_seconds: int
    # Set immediately for a wait of at most a minute, and otherwise by `compute_missing_risk_forecasts`.
    forecast: SurvivalForecast | None = None


def find_risk_onset_seconds(
    state: GameState, combatant: Combatant, duration_seconds: int, on_progress: ProgressCallback = ignore_progress
) -> int | None:
    """Return the first second within `duration_seconds` at which `combatant` could die or be mutilated, or None.

    States are searched in time order. If the work budget runs out, return the second reached, which is a lower bound.
    """
    graph = StateGraph(state, combatant, duration_seconds)
    budget = WorkBudget(_SEARCH_WORK_BUDGET, on_progress)
    tie_breakers = count()
    heap: list[tuple[Instant, int, StateNode, int]] = []
    visited_nodes: set[StateNode] = set()

    def enqueue_node(node: StateNode, delay_seconds: int) -> None:
        if node in visited_nodes:
            return
        due_instant = node.compute_due_instant(delay_seconds)
        if due_instant and due_instant <= graph.end_instant:
            heapq.heappush(heap, (due_instant, next(tie_breakers), node, delay_seconds))

    enqueue_node(graph.root_node, graph.root_delay_seconds)
    while heap:
        instant, _, node, delay_seconds = heapq.heappop(heap)
        if node in visited_nodes:
            continue
        visited_nodes.add(node)
        try:
            transitions = graph.expand_node(node, budget)
        except TooManyOutcomesError:
            return graph.get_elapsed_seconds(instant)
        for next_node, added_delay_seconds, _ in transitions:
            is_dead, _, is_mutilated = next_node.survival_flags
            if is_dead or is_mutilated:
                return graph.get_elapsed_seconds(instant)
            enqueue_node(next_node, delay_seconds + added_delay_seconds)
    return None


def iter_wait_risks(
    state: GameState,
    duration_seconds: int,
    on_progress: ProgressCallback = ignore_progress,
    command: Command | None = None,
) -> Iterator[WaitRisk]:
    """Yield a risk for each party member that the wait of `command` could kill or mutilate.

    For a wait of at most a minute, only a certain death counts. Members are searched by increasing HP, so that a
    warning can be displayed before the search ends.
    """
    state = without_later_alarms(state, duration_seconds)
    triggered_ids = _collect_rest_triggered_ids(state, command)
    risk_cache: dict[bytes, WaitRisk | None] = {}
    members = [
        member
        for member in state.encounter.party
        if not member.dead
        and (member.timers or member.id in triggered_ids or is_dependent_on_other_combatants(state, member))
    ]
    for index, member in enumerate(sorted(members, key=lambda member: member.hp)):
        # Independent members who differ only in identity share one search.
        sheet = member
        if not is_dependent_on_other_combatants(state, member):
            sheet = replace(member, id=0, name="", notes="", initiative=None)
        has_rest_triggers = member.id in triggered_ids
        key = compute_equality_key((sheet, has_rest_triggers))
        if key not in risk_cache:
            rest_command = command if isinstance(command, BaseRestCommand) and has_rest_triggers else None
            on_member_progress = _with_fixed_progress(on_progress, index, len(members))
            risk_cache[key] = _find_wait_risk(state, member, duration_seconds, rest_command, on_member_progress)
        if risk := risk_cache[key]:
            yield replace(risk, combatant=member)


def _collect_rest_triggered_ids(state: GameState, command: Command | None) -> set[int]:
    """Return the ids of the combatants for which a trigger may fire when `command`, if it is a rest, ends."""
    if not isinstance(command, BaseRestCommand) or state.encounter.fight:
        return set()
    resting_combatants = resolve_resting_combatants(state.create_context(), command.targets)
    if not state.ruleset.has_triggers_on(command.hook_type):
        return set()
    return {combatant.id for combatant in resting_combatants}


def _find_wait_risk(
    state: GameState,
    combatant: Combatant,
    duration_seconds: int,
    rest_command: BaseRestCommand | None,
    on_progress: ProgressCallback,
) -> WaitRisk | None:
    onset_seconds = find_risk_onset_seconds(state, combatant, duration_seconds, on_progress)
    if rest_command:
        forecast = compute_rest_survival_forecast(state, combatant, rest_command, on_progress)
        rest_onset_seconds = forecast.find_seconds_until(
            lambda point: point.death_probability or point.mutilation_probability
        )
        if rest_onset_seconds is not None:
            return WaitRisk(combatant, min(rest_onset_seconds, onset_seconds or rest_onset_seconds), forecast)
    if onset_seconds is None:
        return None
    if duration_seconds > SECONDS_PER_MINUTE:
        return WaitRisk(combatant, onset_seconds)
    forecast = compute_survival_forecast(state, combatant, duration_seconds, QUICK_WORK_BUDGET, on_progress)
    return WaitRisk(combatant, onset_seconds, forecast) if forecast.final_point.death_probability == 1 else None


def _with_fixed_progress(on_progress: ProgressCallback, done_count: int, total_count: int) -> ProgressCallback:
    """Return a callback for a subtask that always reports `done_count` out of `total_count`."""
    return lambda *_: on_progress(done_count, total_count)


def sort_risks_by_onset(state: GameState, risks: Iterable[WaitRisk]) -> list[WaitRisk]:
    """Return `risks` sorted by onset, then by the order of the combatants in the encounter."""
    return sorted(risks, key=lambda risk: (risk.onset_seconds, state.encounter.index_by_id[risk.combatant.id]))


def compute_missing_risk_forecasts(
    state: GameState, risks: Sequence[WaitRisk], duration_seconds: int, on_progress: ProgressCallback = ignore_progress
) -> list[WaitRisk]:
    """Return `risks` with their missing forecasts computed.

    This is several times slower than finding the risks, so a warning is displayed first and updated afterwards.
    """
    updated_risks = []
    for risk in risks:
        forecast = risk.forecast
        if not forecast:
            forecast = compute_survival_forecast(
                state, risk.combatant, duration_seconds, QUICK_WORK_BUDGET, on_progress
            )
        updated_risks.append(replace(risk, forecast=forecast))
    return updated_risks


def compute_safe_wait_seconds(state: GameState, risks: Sequence[WaitRisk]) -> int:
    """Return the longest wait that ends before the earliest onset in `risks`, in whole rounds during a fight."""
    safe_seconds = max(0, min(risk.onset_seconds for risk in risks) - 1)
    if state.encounter.fight:
        safe_seconds -= safe_seconds % state.ruleset.round_seconds
    return safe_seconds
