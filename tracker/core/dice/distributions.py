"""Exact probability distributions of dice formulas."""

from collections import defaultdict
from functools import lru_cache, partial, reduce
from itertools import product
from math import prod
from operator import add

from tracker.core.dice.formula import BinaryOperator, DicePool, Formula

# The probability of each total.
type Distribution = dict[int, float]

_MAX_COMBINATIONS = 50_000
_MAX_POOL_TOTAL = 1_000
# The distribution of an exploding die is truncated when the remaining probability falls to this value.
_NEGLIGIBLE_PROBABILITY = 1e-12


class TooManyOutcomesError(Exception):
    """Raised when a formula has too many outcomes to enumerate."""


@lru_cache(maxsize=256)
def compute_distribution(formula: Formula) -> Distribution:
    """Return the probability of each total of `formula`, or raise `TooManyOutcomesError`."""
    return formula.reduce_tokens(_compute_operand_distribution, _combine_distributions)


@lru_cache(maxsize=256)
def list_natural_total_probabilities(formula: Formula) -> list[tuple[int, int, float]]:
    """Return each (natural roll, total, probability) of `formula`. The natural roll is the first pool's result."""
    natural_distribution = _compute_pool_distribution(formula.pools[0])
    if len(formula.pools) > 1 and len(natural_distribution) * len(compute_distribution(formula)) > _MAX_COMBINATIONS:
        raise TooManyOutcomesError
    return [
        (natural, total, natural_probability * total_probability)
        for natural, natural_probability in natural_distribution.items()
        for total, total_probability in _compute_conditional_distribution(formula, natural).items()
    ]


@lru_cache(maxsize=1024)
def compute_non_negative_mean(formula: Formula) -> float:
    """Return the mean of `formula` with negative totals as 0, or its midpoint if it has too many outcomes."""
    try:
        return sum(max(0, total) * probability for total, probability in compute_distribution(formula).items())
    except TooManyOutcomesError:
        return sum(formula.compute_bounds()) / 2


def _compute_conditional_distribution(formula: Formula, natural: int) -> Distribution:
    """Return the distribution of `formula`, given that its first pool rolls `natural`."""
    is_first_pool = True

    def evaluate_operand(operand: int | DicePool) -> Distribution:
        nonlocal is_first_pool
        if is_first_pool and isinstance(operand, DicePool):
            is_first_pool = False
            return {natural: 1.0}
        return _compute_operand_distribution(operand)

    return formula.reduce_tokens(evaluate_operand, _combine_distributions)


def _compute_operand_distribution(operand: int | DicePool) -> Distribution:
    return {operand: 1.0} if isinstance(operand, int) else _compute_pool_distribution(operand)


@lru_cache(maxsize=256)
def _compute_pool_distribution(pool: DicePool) -> Distribution:
    if pool.die_count * pool.sides > _MAX_POOL_TOTAL:
        raise TooManyOutcomesError
    die_distribution = _compute_die_distribution(pool)
    if pool.keep_count == pool.die_count:
        return reduce(partial(_combine_distributions, add), [die_distribution] * pool.die_count)
    combination_count = pool.sides**pool.die_count
    if pool.explodes or combination_count > _MAX_COMBINATIONS:
        raise TooManyOutcomesError
    distribution: Distribution = defaultdict(float)
    for faces in product(die_distribution, repeat=pool.die_count):
        distribution[pool.sum_kept_dice(faces)] += prod(map(die_distribution.__getitem__, faces))
    return dict(distribution)


def _compute_die_distribution(pool: DicePool) -> Distribution:
    """Return the distribution of one die of `pool`, after its explosions or its reroll."""
    if pool.explodes:
        return _compute_exploding_distribution(pool.sides)
    reroll_probability = pool.max_rerolled_face / pool.sides
    return {
        face: (reroll_probability + (face > pool.max_rerolled_face)) / pool.sides for face in range(1, pool.sides + 1)
    }


def _compute_exploding_distribution(sides: int) -> Distribution:
    if sides == 1:
        raise TooManyOutcomesError
    distribution: Distribution = {}
    subtotal = 0
    probability = 1 / sides
    while probability * sides > _NEGLIGIBLE_PROBABILITY:
        distribution |= {subtotal + face: probability for face in range(1, sides)}
        subtotal += sides
        probability /= sides
    return distribution


def _combine_distributions(operation: BinaryOperator, left: Distribution, right: Distribution) -> Distribution:
    if len(left) * len(right) > _MAX_COMBINATIONS:
        raise TooManyOutcomesError
    result: Distribution = defaultdict(float)
    for left_total, left_probability in left.items():
        for right_total, right_probability in right.items():
            result[operation(left_total, right_total)] += left_probability * right_probability
    return dict(result)
