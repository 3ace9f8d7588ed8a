"""The grid that renders the visible panels in columns."""

from collections.abc import Callable, Iterable
from functools import partial
from math import ceil

from tracker.core.model.combatant import Combatant
from tracker.presentation.translator import Translator
from tracker.tui.cache import KeyedCache
from tracker.tui.components.styled_text import ColumnLayout, Line
from tracker.tui.controller import EncounterController
from tracker.tui.views.display_unit import BoardHighlights, DisplayUnit, UnitHighlight, build_display_unit
from tracker.tui.views.encounter_index import EncounterIndex
from tracker.tui.views.panels import border, panel
from tracker.tui.views.panels.chips import render_chip_rows
from tracker.tui.views.panels.contents import EMPTY_PANEL_ROWS, PanelContentRenderer, PanelRows
from tracker.tui.views.panels.placement import CHIP_ROWS_KEY, compute_panel_layout

MIN_COLUMN_WIDTH = 36
_TYPICAL_PANEL_HEIGHT = 8
_MIN_PANELS_PER_COLUMN = 3
_PREFERRED_MIN_COLUMNS = 2
# The number of panels that are cached in addition to the visible ones.
_EXTRA_CACHED_PANELS = 12


def compute_column_count(unit_count: int, width: int, height: int) -> int:
    """Return the number of columns for `unit_count` panels. Few panels get wider columns, which wrap less."""
    panels_per_column = max(_MIN_PANELS_PER_COLUMN, height // _TYPICAL_PANEL_HEIGHT)
    preferred_count = max(_PREFERRED_MIN_COLUMNS, ceil(unit_count / panels_per_column))
    return max(1, min(width // MIN_COLUMN_WIDTH, preferred_count))


class PanelGridView:
    """Renders and caches the panels for one translator and one column width."""

    def __init__(self, controller: EncounterController, translate: Translator, column_width: int) -> None:
        self._controller = controller
        self._translate = translate
        self._column_width = column_width
        self._content_renderer = PanelContentRenderer(controller, translate, column_width - border.BORDER_COLUMN_COUNT)
        # The key includes the highlight, so a panel is reused after the turn or the selection leaves it.
        self._panel_cache = KeyedCache[list[Line]]()

    def render_columns(self, encounter_index: EncounterIndex, column_count: int, height: int) -> ColumnLayout:
        combatants = self._controller.state.encounter.combatants
        target = self._controller.find_primary_attack_target()
        highlights = BoardHighlights(self._controller, encounter_index.most_endangered_index, target)
        contents = _LazyPanelContents(combatants, highlights, self._content_renderer.render_rows)
        columns, overflow_starts = compute_panel_layout(
            combatants,
            encounter_index,
            highlights,
            contents.get_compact_height,
            contents.get_full_height,
            column_count,
            height,
        )
        max_panel_count = min(len(encounter_index.row_start_indexes), column_count * height)
        self._panel_cache.max_size = max_panel_count + _EXTRA_CACHED_PANELS

        starts = [start for column in columns for start, _ in column]
        units_by_start = {start: build_display_unit(combatants, start) for start in starts if start != CHIP_ROWS_KEY}

        def render_block(start: int, block_height: int) -> list[Line]:
            if start == CHIP_ROWS_KEY:
                overflow_units = [build_display_unit(combatants, index) for index in overflow_starts]
                overflow_count = encounter_index.living_count - _count_living_members(units_by_start.values())
                arguments = (overflow_units, overflow_count, self._translate, self._column_width, block_height)
                return self._panel_cache.get_or_compute(CHIP_ROWS_KEY, arguments, partial(render_chip_rows, *arguments))
            unit = units_by_start[start]
            rows = contents.get_rows_for_height(start, block_height)
            return self._render_panel(unit, highlights.get_highlight(start, unit), rows, block_height)

        rendered_columns = []
        for column in columns:
            rendered_columns.append(
                [row for start, block_height in column for row in render_block(start, block_height)]
            )
        return ColumnLayout(rendered_columns, self._column_width)

    def _render_panel(self, unit: DisplayUnit, highlight: UnitHighlight, rows: list[Line], height: int) -> list[Line]:
        def render_lines() -> list[Line]:
            ruleset = self._controller.state.ruleset
            width = self._column_width
            if height == 1:
                return [panel.render_collapsed_panel(ruleset, unit, highlight, self._translate, width)]
            return panel.render_bordered_panel(ruleset, unit, highlight, rows, self._translate, (width, height))

        return self._panel_cache.get_or_compute((unit.first_member.id, highlight, height), (unit, rows), render_lines)


class _LazyPanelContents:
    """The rows and the height of each panel by start index. A panel's rows are rendered on first access."""

    def __init__(
        self,
        combatants: tuple[Combatant, ...],
        highlights: BoardHighlights,
        render_rows: Callable[[DisplayUnit, UnitHighlight], PanelRows],
    ) -> None:
        self._combatants = combatants
        self._highlights = highlights
        self._render_rows = render_rows
        self._rows_by_start: dict[int, PanelRows] = {}

    def _get_rows(self, start: int) -> PanelRows:
        if start not in self._rows_by_start:
            unit = build_display_unit(self._combatants, start)
            is_dead = unit.first_member.dead and not unit.living_members
            if is_dead and start != self._highlights.selected_start_index:
                self._rows_by_start[start] = EMPTY_PANEL_ROWS
            else:
                self._rows_by_start[start] = self._render_rows(unit, self._highlights.get_highlight(start, unit))
        return self._rows_by_start[start]

    def get_compact_height(self, start: int) -> int:
        return _compute_panel_height(self._get_rows(start).compact)

    def get_full_height(self, start: int) -> int:
        return _compute_panel_height(self._get_rows(start).full)

    def get_rows_for_height(self, start: int, height: int) -> list[Line]:
        """Return the full rows if `height` exceeds the compact height, or else the compact rows."""
        if height == 1:
            return []
        rows = self._get_rows(start)
        return rows.full if height > self.get_compact_height(start) else rows.compact


def _compute_panel_height(rows: list[Line]) -> int:
    """Return the height of `rows` with a border, or 1 if there are none, since an empty panel is collapsed."""
    return len(rows) + border.BORDER_ROW_COUNT if rows else 1


def _count_living_members(units: Iterable[DisplayUnit]) -> int:
    """Return the number of living members of `units`, excluding markers."""
    return sum(1 for unit in units for member in unit.members if not member.dead and not member.marker)
