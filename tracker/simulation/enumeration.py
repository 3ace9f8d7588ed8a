"""Execution of the rules engine over every dice outcome, or with fast sampling dice."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from tracker.core.dice.distributions import TooManyOutcomesError, list_natural_total_probabilities
from tracker.core.dice.formula import DicePool, Formula, build_dice_limit_error
from tracker.core.dice.rolls import Dice, Roll, RollPurpose, RollRequest
from tracker.core.model.encounter import Encounter
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.context import RulesContext

# An execution costs one more unit of work for each group of this many combatants.
_COMBATANTS_PER_WORK_UNIT = 50

# A sequence of rolls, and its probability.
type _Branch = tuple[tuple[Roll, ...], float]


class WorkBudget:
    """A limit on work, counted in rule executions rather than time so that results do not depend on the machine."""

    def __init__(self, max_work: float, on_progress: ProgressCallback = ignore_progress) -> None:
        self.remaining_work = max_work
        self.on_progress = on_progress
        self._max_work = max_work

    def consume_work(self, work: float = 1) -> None:
        """Report progress and subtract `work`. Raise `TooManyOutcomesError` if the budget is exceeded."""
        self.on_progress(self._max_work - self.remaining_work, self._max_work)
        self.remaining_work -= work
        if self.remaining_work < 0:
            raise TooManyOutcomesError


class _ForkingDice:
    """Dice that replay `rolls`, then return the first outcome of each request and queue the rest as branches."""

    def __init__(self, rolls: tuple[Roll, ...], probability: float, pending_branches: list[_Branch]) -> None:
        self.probability = probability
        self._rolls = rolls
        self._pending_branches = pending_branches
        self._next_index = 0

    def roll(self, request: RollRequest) -> Roll:
        if self._next_index == len(self._rolls):
            (first_roll, first_probability), *other_outcomes = _list_distinct_outcomes(
                request.formula, request.comparison, request.target, request.outcome_classifier
            )
            self._pending_branches += [
                ((*self._rolls, roll), self.probability * probability) for roll, probability in other_outcomes
            ]
            self._rolls += (first_roll,)
            self.probability *= first_probability
        self._next_index += 1
        return self._rolls[self._next_index - 1]


@lru_cache(maxsize=256)
def _list_distinct_outcomes(
    formula: Formula, comparison: str, target: int, classify_roll: Callable[[Roll], Hashable] | None
) -> list[tuple[Roll, float]]:
    """Return one roll and a probability for each outcome that `classify_roll` distinguishes.

    A roll classified as None is rerolled, so its probability is redistributed over the other outcomes.
    """
    request = RollRequest(formula, RollPurpose("", ""), comparison=comparison, target=target)
    outcomes_by_key: dict[Hashable, tuple[Roll, float]] = {}
    for natural, total, probability in list_natural_total_probabilities(formula):
        roll = request.build_roll(total, (), natural)
        key = classify_roll(roll) if classify_roll else roll
        if key is not None:
            first_roll, previous_probability = outcomes_by_key.get(key, (roll, 0.0))
            outcomes_by_key[key] = first_roll, previous_probability + probability
    total_probability = sum(probability for _, probability in outcomes_by_key.values())
    if not total_probability:
        raise TooManyOutcomesError
    return [(roll, probability / total_probability) for roll, probability in outcomes_by_key.values()]


def iter_execution_outcomes[T](
    context: RulesContext, encounter: Encounter, execute: Callable[[], T], budget: WorkBudget
) -> Iterator[tuple[T, float]]:
    """Yield the result of `execute` and its probability for every dice outcome, each starting from `encounter`."""
    pending_branches: list[_Branch] = [((), 1.0)]
    while pending_branches:
        budget.consume_work(1 + len(encounter.combatants) / _COMBATANTS_PER_WORK_UNIT)
        rolls, probability = pending_branches.pop()
        dice = _ForkingDice(rolls, probability, pending_branches)
        reset_context(context, encounter, dice)
        result = execute()
        yield result, dice.probability


def reset_context(context: RulesContext, encounter: Encounter, dice: Dice) -> None:
    """Prepare `context` for a new execution from `encounter` with `dice`."""
    context.load_encounter(encounter)
    context.reset_command_state()
    context.dice = dice


class PoolSumDice(ABC):
    """Dice that report the sum of each pool but no faces, which a simulation does not read."""

    def roll(self, request: RollRequest) -> Roll:
        formula = request.formula
        natural = self.roll_pool(formula.pools[0])
        if formula.constant_term is not None:
            return request.build_roll(natural + formula.constant_term, (), natural)
        unused_sums = [natural]  # the first pool is already rolled
        total = formula.compute_total(lambda pool: unused_sums.pop() if unused_sums else self.roll_pool(pool))
        return request.build_roll(total, (), natural)

    @abstractmethod
    def roll_pool(self, pool: DicePool) -> int:
        """Roll `pool` and return the sum of its kept dice."""


class SamplingDice(PoolSumDice):
    """Dice with a separate random stream, so that a forecast neither consumes nor reveals the encounter's dice."""

    def __init__(self, seed: int) -> None:
        self.rolled_dice_count = 0
        self._draw_fraction = random.Random(seed).random

    def roll_pool(self, pool: DicePool) -> int:
        sides = pool.sides
        draw_fraction = self._draw_fraction
        self.rolled_dice_count += pool.die_count
        if pool.die_count == 1 and not pool.explodes and not pool.max_rerolled_face:
            return int(draw_fraction() * sides) + 1
        values = [int(draw_fraction() * sides) + 1 for _ in range(pool.die_count)]
        if pool.max_rerolled_face:
            values = [value if value > pool.max_rerolled_face else int(draw_fraction() * sides) + 1 for value in values]
        if pool.explodes:
            if sides == 1:
                raise build_dice_limit_error(f"{pool.die_count}d{sides}!")
            for index in range(pool.die_count):
                while values[index] % sides == 0:
                    values[index] += int(draw_fraction() * sides) + 1
        return pool.sum_kept_dice(values)


def extract_subencounter(encounter: Encounter, combatant_ids: Collection[int]) -> Encounter:
    """Return `encounter` reduced to `combatant_ids`.

    The active combatant and the turn owners that their timers depend on are also included, without timers.
    """
    fight = encounter.fight
    included_ids = {*combatant_ids, fight.active_id if fight else None}
    for combatant in encounter.combatants:
        if combatant.id in combatant_ids:
            included_ids.update(timer.turn_owner_id for timer in combatant.timers)
    combatants = tuple(
        combatant if combatant.id in combatant_ids else replace(combatant, timers=())
        for combatant in encounter.combatants
        if combatant.id in included_ids
    )
    if fight:
        vacated = fight.vacated_position
        if vacated:
            preceding_combatants = encounter.combatants[: vacated.index]
            index = sum(1 for combatant in preceding_combatants if combatant.id in included_ids)
            vacated = replace(vacated, index=index)
        interrupted_ids = tuple(combatant_id for combatant_id in fight.interrupted_ids if combatant_id in included_ids)
        fight = replace(fight, vacated_position=vacated, interrupted_ids=interrupted_ids)
    return replace(encounter, combatants=combatants, fight=fight, alarms=(), removed_combatants=())


def compute_equality_key(value: object) -> bytes:
    """Return a hashable key that is equal for equal values. It covers every field, since a handler can read any."""
    return msgspec.msgpack.encode(value, order="deterministic")
