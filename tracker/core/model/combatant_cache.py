"""Caches that rely on the identity of immutable combatants."""

from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from itertools import compress, count
from operator import is_not

from tracker.core.model.combatant import Combatant


def cache_per_combatant[R, T](compute: Callable[[R, Combatant], T]) -> Callable[[R, Combatant], T]:
    """Cache the latest result of the pure function `compute(ruleset, combatant)` for each combatant id.

    Both arguments are immutable, so comparing their identity is enough to detect a change.
    """
    cache: dict[int, tuple[R, Combatant, T]] = {}

    @wraps(compute)
    def get_or_compute(ruleset: R, combatant: Combatant) -> T:
        if entry := cache.get(combatant.id):
            cached_ruleset, cached_combatant, cached_value = entry
            if cached_combatant is combatant and cached_ruleset is ruleset:
                return cached_value
        value = compute(ruleset, combatant)
        cache[combatant.id] = ruleset, combatant, value
        return value

    return get_or_compute


def iter_changed_indexes(old_combatants: Sequence[Combatant], new_combatants: Sequence[Combatant]) -> Iterator[int]:
    """Yield each index at which `old_combatants` and `new_combatants` do not hold the same object."""
    return compress(count(), map(is_not, old_combatants, new_combatants, strict=False))


def create_cached_filter[R](
    is_match: Callable[[R, Combatant], object],
) -> Callable[[R, Sequence[Combatant]], list[Combatant]]:
    """Return a function that lists the combatants for which the pure `is_match(ruleset, combatant)` is true.

    It only tests those that changed since its previous call, so a large encounter costs little on each key.
    """
    latest: tuple[R | None, tuple[Combatant, ...], frozenset[int]] = None, (), frozenset()

    def filter_combatants(ruleset: R, combatants: Sequence[Combatant]) -> list[Combatant]:
        nonlocal latest
        old_ruleset, old_combatants, indexes = latest
        if old_ruleset is ruleset and len(old_combatants) == len(combatants):
            changed_indexes = set(iter_changed_indexes(old_combatants, combatants))
        else:
            changed_indexes = set(range(len(combatants)))
            indexes = frozenset()
        indexes = (indexes - changed_indexes).union(
            index for index in changed_indexes if is_match(ruleset, combatants[index])
        )
        latest = ruleset, tuple(combatants), indexes
        return [combatants[index] for index in sorted(indexes)]

    return filter_combatants
