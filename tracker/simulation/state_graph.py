"""The graph of the states that a combatant can reach without help, with the probability of each transition."""

from collections import defaultdict
from math import lcm
from operator import itemgetter

from msgspec.structs import replace

from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter
from tracker.engine.context import RulesContext
from tracker.engine.plugin import Plugin
from tracker.engine.roles import TriggerAnalysisRole, count_mutilations
from tracker.engine.timer.draft import Instant, get_instant_clock
from tracker.engine.timer.scheduler import (
    compute_instant_after,
    fire_next_alarm,
    fire_timer,
    get_alarm_instant,
    get_earliest_timer,
)
from tracker.game.state import GameState
from tracker.simulation.enumeration import (
    SamplingDice,
    WorkBudget,
    compute_equality_key,
    extract_subencounter,
    iter_execution_outcomes,
)

# Whether the combatant is dead, is up, and has a new mutilation.
type SurvivalFlags = tuple[bool, bool, bool]
# The next node, its delay in seconds relative to that node's timers, and the probability.
type Transition = tuple[StateNode, int, float]


class StateNode:
    """An encounter, shifted in time so that its next timer is within one period of the start.

    Equal states therefore share a node, whenever they occur.
    """

    __slots__ = ("encounter", "next_due_instant", "survival_flags", "transitions")

    def __init__(self, encounter: Encounter, next_instant: Instant | None, survival_flags: SurvivalFlags) -> None:
        self.encounter = encounter
        self.next_due_instant = next_instant
        self.survival_flags = survival_flags
        # None until the node is expanded.
        self.transitions: list[Transition] | None = None

    def compute_due_instant(self, delay_seconds: int) -> Instant | None:
        """Return the instant of the next timer or alarm plus `delay_seconds`, or None if there is none."""
        return _shift_instant(self.next_due_instant, delay_seconds)


def without_later_alarms(state: GameState, duration_seconds: int) -> GameState:
    """Return `state` without the alarms due after `duration_seconds`, which cannot affect a forecast."""
    end_clock = get_instant_clock(compute_instant_after(state.create_context(), duration_seconds))
    alarms = tuple(alarm for alarm in state.encounter.alarms if alarm.due <= end_clock)
    return replace(state, encounter=replace(state.encounter, alarms=alarms))


def is_dependent_on_other_combatants(state: GameState, combatant: Combatant) -> bool:
    """Return whether a plugin makes the future state of `combatant` depend on other combatants."""
    predicates = state.ruleset.get_plugin_overrides(Plugin.is_affected_by_others)
    return any(is_affected(state.ruleset, state.encounter, combatant) for is_affected in predicates)


class StateGraph:
    """The lazily expanded states of one combatant, or of the whole encounter if that combatant is linked to others."""

    def __init__(self, state: GameState, combatant: Combatant, duration_seconds: int) -> None:
        ruleset = state.ruleset
        if is_dependent_on_other_combatants(state, combatant):
            self.start_encounter = state.encounter
        else:
            self.start_encounter = extract_subencounter(state.encounter, {combatant.id})
        self.context = RulesContext(ruleset, self.start_encounter, SamplingDice(0))
        self.end_instant = compute_instant_after(self.context, duration_seconds)
        self._combatant_id = combatant.id
        trigger_period_seconds = ruleset.require_plugin(TriggerAnalysisRole).compute_clock_period_seconds()
        self._period_seconds = lcm(ruleset.round_seconds, trigger_period_seconds)
        self._initial_mutilation_count = count_mutilations(ruleset, combatant)
        self._nodes: dict[bytes, StateNode] = {}
        self.root_node, self.root_delay_seconds = self._get_or_create_node()

    def __len__(self) -> int:
        return len(self._nodes)

    def get_elapsed_seconds(self, instant: Instant) -> int:
        """Return the seconds from the start of the graph to `instant`."""
        return get_instant_clock(instant) - self.start_encounter.clock

    def compute_survival_flags(self, combatant: Combatant) -> SurvivalFlags:
        return (
            combatant.dead,
            self.context.is_up(combatant),
            count_mutilations(self.context.ruleset, combatant) > self._initial_mutilation_count,
        )

    def expand_node(self, node: StateNode, budget: WorkBudget) -> list[Transition]:
        """Return the transitions of `node`, computing them from `budget` on the first call."""
        if node.transitions is None:
            probabilities: dict[tuple[StateNode, int], float] = defaultdict(float)
            for successor, probability in iter_execution_outcomes(
                self.context, node.encounter, self._fire_next_timer_or_alarm, budget
            ):
                probabilities[successor] += probability
            # A timer that always leads back to the same node never changes the outcome.
            if [next_node for next_node, _ in probabilities] == [node]:
                node.transitions = []
            else:
                node.transitions = [(*successor, probability) for successor, probability in probabilities.items()]
        return node.transitions

    def _find_next_due_instant_and_owner(self) -> tuple[Instant | None, Combatant | None]:
        """Return the instant of the next timer or alarm, and the timer's owner (None for an alarm)."""
        context = self.context
        events: list[tuple[Instant, Combatant | None]] = [
            (context.get_due_instant(get_earliest_timer(context, combatant.timers)), combatant)
            for combatant in context.combatants
            if combatant.timers
        ]
        if context.alarms:
            events.append((get_alarm_instant(context.alarms[0]), None))
        return min(events, key=itemgetter(0)) if events else (None, None)

    def _fire_next_timer_or_alarm(self) -> tuple[StateNode, int]:
        """Fire the next timer or alarm, and return the resulting node and its delay in seconds."""
        context = self.context
        _, owner = self._find_next_due_instant_and_owner()
        if owner:
            fire_timer(context, owner, get_earliest_timer(context, owner.timers))
        else:
            fire_next_alarm(context)
        return self._get_or_create_node()

    def _get_or_create_node(self) -> tuple[StateNode, int]:
        """Return the node for the current state of the context, and the context's delay in seconds relative to it."""
        context = self.context
        next_instant, _ = self._find_next_due_instant_and_owner()
        elapsed_seconds = self.get_elapsed_seconds(next_instant) if next_instant else 0
        delay_seconds = max(0, (elapsed_seconds - 1) // self._period_seconds * self._period_seconds)
        combatants = tuple(
            [
                _with_earlier_timers(combatant, delay_seconds) if combatant.timers else combatant
                for combatant in context.combatants
            ]
        )
        alarms = tuple([replace(alarm, due=alarm.due - delay_seconds) for alarm in context.alarms])
        key = compute_equality_key((combatants, alarms, context.fight))
        if key not in self._nodes:
            encounter = replace(
                context.build_encounter(), clock=self.start_encounter.clock, combatants=combatants, alarms=alarms
            )
            survival_flags = self.compute_survival_flags(context.get_combatant(self._combatant_id))
            self._nodes[key] = StateNode(encounter, _shift_instant(next_instant, -delay_seconds), survival_flags)
        return self._nodes[key], delay_seconds


def _shift_instant(instant: Instant | None, offset_seconds: int) -> Instant | None:
    if not instant:
        return None
    clock, turn_index, is_turn_end = instant
    return clock + offset_seconds, turn_index, is_turn_end


def _with_earlier_timers(combatant: Combatant, offset_seconds: int) -> Combatant:
    timers = [replace(timer, due=timer.due - offset_seconds, due_outside_fight=None) for timer in combatant.timers]
    return replace(combatant, timers=tuple(timers))
