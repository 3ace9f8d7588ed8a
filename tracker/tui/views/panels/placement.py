"""The priorities that decide which units get a panel, and the height of each panel."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from math import ceil

from tracker.core.model.combatant import Combatant
from tracker.tui.views.display_unit import BoardHighlights, build_display_unit, get_unit_start_index
from tracker.tui.views.encounter_index import EncounterIndex
from tracker.tui.views.panels.chips import group_units_by_chip
from tracker.tui.views.panels.packing import PackedColumn, allocate_heights

# A pseudo start index for the block of chips, which summarizes the units that have no panel.
CHIP_ROWS_KEY = -1
_CHIPS_PER_ROW = 2
_MIN_CHIP_ROWS = 2
_MAX_CRITICAL_UNITS = 8
# A border with two rows inside.
_SMALL_PANEL_HEIGHT = 4

# Returns the height of the panel for a start index.
type HeightFunction = Callable[[int], int]
type _HeightRequests = list[tuple[Sequence[int], HeightFunction]]


def compute_panel_layout(
    combatants: tuple[Combatant, ...],
    encounter_index: EncounterIndex,
    highlights: BoardHighlights,
    get_compact_height: HeightFunction,
    get_full_height: HeightFunction,
    column_count: int,
    height: int,
) -> tuple[list[PackedColumn[int]], list[int]]:
    """Return each column's start indexes and heights, and the start indexes of the units to show as chips."""
    highlighted_starts = list(highlights.pinned_start_indexes)
    if highlights.targeted_start_index is not None:
        highlighted_starts.append(highlights.targeted_start_index)
    tiers = _PriorityTiers(combatants, encounter_index, highlighted_starts, column_count * height)
    required_requests, optional_requests = _build_height_requests(
        tiers, highlights, get_compact_height, get_full_height, column_count, height
    )

    def get_sort_key(start: int) -> tuple[bool, bool, int]:
        return start == CHIP_ROWS_KEY, combatants[start].side == "foe", start

    def allocate_columns(extra_requests: _HeightRequests) -> list[PackedColumn[int]]:
        return allocate_heights(required_requests + extra_requests, get_sort_key, column_count, height)

    def list_overflow_starts(columns: list[PackedColumn[int]]) -> list[int]:
        allocated_starts = {start for column in columns for start, _ in column}
        row_starts = (start for start in encounter_index.row_start_indexes if not combatants[start].marker)
        return [start for start in dict.fromkeys([*tiers.all_starts, *row_starts]) if start not in allocated_starts]

    # In a very large encounter, a few more names are not useful, so one row only counts the overflow.
    if len(encounter_index.row_start_indexes) > _CHIPS_PER_ROW * column_count * height:
        return allocate_columns([([CHIP_ROWS_KEY], _get_collapsed_height), *optional_requests]), []
    columns = allocate_columns(optional_requests)
    overflow_starts = list_overflow_starts(columns)
    if not overflow_starts:
        return columns, []

    collapsed_starts = [
        start
        for column in columns
        for start, row_count in column
        if row_count == 1 and start not in tiers.critical_starts
    ]
    chips = group_units_by_chip(build_display_unit(combatants, start) for start in collapsed_starts + overflow_starts)
    chip_row_count = min(len(chips), height // 2, max(_MIN_CHIP_ROWS, len(collapsed_starts)))
    requests: _HeightRequests = [([CHIP_ROWS_KEY], lambda _start: chip_row_count)]
    for starts, get_height in optional_requests:
        if get_height is _get_collapsed_height and column_count == 1:
            continue
        # Unaffected minions all become chips, where similar ones are merged.
        requests.append((tiers.non_minion_or_squad_starts if starts is tiers.other_starts else starts, get_height))
    columns = allocate_columns(requests)
    return columns, list_overflow_starts(columns)


class _PriorityTiers:
    """The units' start indexes in four disjoint tiers, in decreasing priority."""

    def __init__(
        self,
        combatants: Sequence[Combatant],
        encounter_index: EncounterIndex,
        highlighted_starts: Iterable[int],
        max_units: int,
    ) -> None:
        """`max_units` is the most that can be visible. It bounds the cost for a large encounter."""
        assigned_starts: set[int] = set()

        def assign_tier(indexes: Iterable[int], max_count: int = max_units) -> list[int]:
            starts = dict.fromkeys([get_unit_start_index(combatants, index) for index in islice(indexes, max_units)])
            tier = [start for start in starts if start not in assigned_starts][:max_count]
            assigned_starts.update(tier)
            return tier

        def is_lone_minion(start: int) -> bool:
            return combatants[start].minion and not combatants[start].squad

        def is_hurt_or_affected(start: int) -> bool:
            return combatants[start].hp < combatants[start].max_hp or bool(combatants[start].effects)

        max_candidates = 2 * max_units
        friend_indexes = encounter_index.friend_indexes[:max_candidates]
        row_starts = [
            start for start in encounter_index.row_start_indexes[:max_candidates] if not combatants[start].marker
        ]
        self.critical_starts = assign_tier(
            [*highlighted_starts, *encounter_index.endangered_friend_indexes], _MAX_CRITICAL_UNITS
        )
        self.friend_starts = assign_tier(sorted(friend_indexes, key=lambda index: combatants[index].side != "party"))
        self.affected_foe_starts = assign_tier(encounter_index.affected_foe_indexes)
        self.other_starts = assign_tier(sorted(row_starts, key=is_lone_minion))

        self.all_starts = [*self.critical_starts, *self.friend_starts, *self.affected_foe_starts, *self.other_starts]
        self.injured_friend_starts = [start for start in self.friend_starts if is_hurt_or_affected(start)]
        self.non_minion_starts = [start for start in self.other_starts if not combatants[start].minion]
        self.non_minion_or_squad_starts = [start for start in self.other_starts if not is_lone_minion(start)]


def _get_collapsed_height(_start: int) -> int:
    return 1


def _build_height_requests(
    tiers: _PriorityTiers,
    highlights: BoardHighlights,
    get_compact_height: HeightFunction,
    get_full_height: HeightFunction,
    column_count: int,
    height: int,
) -> tuple[_HeightRequests, _HeightRequests]:
    """Return the requests for the panels that must be visible, and the optional ones, each in priority order."""
    critical_units_per_column = ceil(len(tiers.critical_starts) / column_count)
    equal_share_height = max(_SMALL_PANEL_HEIGHT, height // critical_units_per_column)

    def cap_compact_height(max_height: int) -> HeightFunction:
        return lambda start: min(max_height, get_compact_height(start))

    required_requests: _HeightRequests = [
        (highlights.pinned_start_indexes, cap_compact_height(_SMALL_PANEL_HEIGHT)),
        (tiers.critical_starts, _get_collapsed_height),
    ]
    optional_requests: _HeightRequests = [
        (tiers.critical_starts, cap_compact_height(_SMALL_PANEL_HEIGHT)),
        (tiers.critical_starts, cap_compact_height(equal_share_height)),
        (highlights.pinned_start_indexes[::-1], get_compact_height),
        ([*tiers.friend_starts, *tiers.affected_foe_starts], _get_collapsed_height),
        ([*tiers.critical_starts, *tiers.injured_friend_starts], get_compact_height),
        (tiers.other_starts, _get_collapsed_height),
        ([*tiers.affected_foe_starts, *tiers.friend_starts, *tiers.non_minion_or_squad_starts], get_compact_height),
        (
            [*tiers.critical_starts, *tiers.friend_starts, *tiers.affected_foe_starts, *tiers.non_minion_starts],
            get_full_height,
        ),
    ]
    return required_requests, optional_requests
