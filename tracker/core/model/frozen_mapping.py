"""Immutable mappings for the fields of saved state."""

from collections.abc import Mapping
from typing import Any

# msgspec omits a field from a save only if it holds the default object itself, so every empty field shares this one.
EMPTY_MAPPING: frozendict[str, Any] = frozendict()


def freeze_mapping[V](mapping: Mapping[str, V]) -> frozendict[str, V]:
    """Return `mapping` as a frozendict, which is `EMPTY_MAPPING` if it has no item."""
    return frozendict(mapping) if mapping else EMPTY_MAPPING


def without_key[V](mapping: Mapping[str, V], excluded_key: str) -> frozendict[str, V]:
    return freeze_mapping({key: value for key, value in mapping.items() if key != excluded_key})
