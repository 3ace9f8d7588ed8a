"""A bin-packing algorithm that allocates column height to panels by priority, independently of their content."""

from collections.abc import Callable, Iterable, Mapping
from math import ceil
from typing import Any

# The keys in one column, from the top, each with its height.
type PackedColumn[K] = list[tuple[K, int]]


def allocate_heights[K](
    requests: Iterable[tuple[Iterable[K], Callable[[K], int]]],
    sort_key: Callable[[K], Any],
    column_count: int,
    height: int,
) -> list[PackedColumn[K]]:
    """Pack keys into `column_count` columns of at most `height` rows, ordered by `sort_key`.

    `requests` are in priority order. Each holds keys and a function that returns the height to request for a key.
    A key grows to the requested height if all the keys still fit.
    """
    heights: dict[K, int] = {}
    free_rows = column_count * height
    max_height = 1
    for keys, get_height in requests:
        for key in keys:
            if not free_rows:
                break
            new_height = min(get_height(key), height)
            added_rows = new_height - heights.get(key, 0)
            if not 0 < added_rows <= free_rows:
                continue
            # No trial packing is needed for a single row, which fits in any gap, or if gaps cannot waste too many rows.
            max_wasted_rows = (column_count - 1) * (max(new_height, max_height) - 1)
            is_certain_to_fit = new_height == 1 or free_rows - added_rows >= max_wasted_rows
            if is_certain_to_fit or _pack_first_fit(heights | {key: new_height}, sort_key, column_count, height):
                heights[key] = new_height
                free_rows -= added_rows
                max_height = max(new_height, max_height)

    # The lowest height that fits balances the columns, which leaves the most rows to the journal.
    min_column_height = max(ceil(sum(heights.values()) / column_count), max_height)
    for column_height in range(min_column_height, height + 1):
        if columns := _pack_first_fit(heights, sort_key, column_count, column_height):
            return columns
    return []


def _pack_first_fit[K](
    heights: Mapping[K, int], sort_key: Callable[[K], Any], column_count: int, column_height: int
) -> list[PackedColumn[K]] | None:
    """Put each key in the first column where it fits, or return None. Single rows go last, to fill the gaps."""
    columns: list[PackedColumn[K]] = [[] for _ in range(column_count)]
    free_rows = [column_height] * column_count
    for key in sorted(heights, key=lambda key: (heights[key] == 1, sort_key(key))):
        for index in range(column_count):
            if heights[key] <= free_rows[index]:
                columns[index].append((key, heights[key]))
                free_rows[index] -= heights[key]
                break
        else:
            return None
    return columns
