"""A cache for derived values, used to render only what changed.

The game state is immutable, so comparing dependencies mostly compares identities.
"""

from collections.abc import Callable, Hashable


class KeyedCache[T]:
    """An LRU cache of at most `max_size` entries, each valid while its dependencies are unchanged."""

    def __init__(self, max_size: int = 128) -> None:
        self.max_size = max_size
        # Pairs of dependencies and value, least recently used first.
        self._entries: dict[Hashable, tuple[object, T]] = {}

    def get_or_compute(self, key: Hashable, dependencies: object, compute: Callable[[], T]) -> T:
        """Return the value cached for `key`, or call `compute` if `dependencies` changed."""
        entry = self._entries.pop(key, None)
        if entry is None or entry[0] != dependencies:
            entry = (dependencies, compute())
            while len(self._entries) >= self.max_size:
                del self._entries[next(iter(self._entries))]
        self._entries[key] = entry
        return entry[1]
