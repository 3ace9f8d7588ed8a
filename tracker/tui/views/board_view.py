"""The content of each region of the board, cached until its dependencies change."""

from functools import partial

from tracker.core.i18n.messages import _
from tracker.presentation.timeline import TimelineEntry, has_timeline_changed, list_timeline_entries
from tracker.presentation.translator import Translator
from tracker.tui.cache import KeyedCache
from tracker.tui.components.styled_text import ColumnLayout, Line, RegionContent, format_overflow_footer
from tracker.tui.controller import EncounterController
from tracker.tui.views.ability_sheet import AbilitySheetView
from tracker.tui.views.encounter_index import EncounterIndex
from tracker.tui.views.initiative_list import InitiativeListView
from tracker.tui.views.journal_view import JournalView
from tracker.tui.views.panels import border
from tracker.tui.views.panels.grid import PanelGridView, compute_column_count
from tracker.tui.views.timeline_box import render_timeline

_MAX_TIMELINE_ENTRIES = 12
_MIN_TIMELINE_ROWS = 1
_MIN_SHEET_HEIGHT = 5
_PREFERRED_SHEET_HEIGHT = 12


class BoardView:
    """Renders the regions of the board for the encounter of `controller`."""

    def __init__(self, controller: EncounterController) -> None:
        self.controller = controller
        self._encounter_index: EncounterIndex | None = None
        self._initiative_view = InitiativeListView(controller)
        self._ability_sheet_view = AbilitySheetView(controller)
        self._journal_view = JournalView()
        self._region_cache = KeyedCache[RegionContent]()
        self._timeline_entry_cache = KeyedCache[list[TimelineEntry]]()
        # The latest encounter in which the combatants differed in a way that the timeline shows.
        self._timeline_encounter = controller.state.encounter
        self._timeline_box_cache = KeyedCache[list[Line]]()
        self._grid_view_cache = KeyedCache[PanelGridView]()
        self._panel_layout_cache = KeyedCache[ColumnLayout]()
        self._journal_cache = KeyedCache[tuple[RegionContent, int]]()

    @property
    def encounter_index(self) -> EncounterIndex:
        """The index of the current state. It is rebuilt only if it cannot be updated."""
        state = self.controller.state
        if not self._encounter_index or not self._encounter_index.try_incremental_update(state):
            self._encounter_index = EncounterIndex(state)
        return self._encounter_index

    @property
    def timeline_entries(self) -> list[TimelineEntry]:
        state = self.controller.state
        encounter = state.encounter
        if has_timeline_changed(self._timeline_encounter, encounter):
            self._timeline_encounter = encounter
        dependencies = (self._timeline_encounter.combatants, encounter.clock, encounter.alarms, not encounter.fight)
        return self._timeline_entry_cache.get_or_compute(
            None, dependencies, lambda: list_timeline_entries(state.create_context(), _MAX_TIMELINE_ENTRIES)
        )

    def _get_common_dependencies(self, translate: Translator, width: int, height: int) -> tuple[object, ...]:
        controller = self.controller
        return controller.state, controller.selected_index, frozenset(controller.marked_ids), translate, width, height

    def count_initiative_rows(self) -> int:
        """Return the number of rows in the full initiative list, where all dead foes share one row."""
        encounter_index = self.encounter_index
        return len(encounter_index.row_start_indexes) + (1 if encounter_index.dead_foe_indexes else 0)

    def render_initiative_list(self, translate: Translator, width: int, height: int) -> RegionContent:
        if not self.controller.selected_combatant:
            # The last combatant was just removed, and a page is about to replace the board.
            return RegionContent()
        render = partial(self._initiative_view.render_list, self.encounter_index, translate, width, height)
        dependencies = self._get_common_dependencies(translate, width, height)
        return self._region_cache.get_or_compute("initiative", dependencies, render)

    def render_sidebar(self, translate: Translator, width: int, height: int) -> RegionContent:
        """Render the ability sheets, with the timeline below them."""

        def render_content() -> RegionContent:
            preferred_rows = max(_MIN_TIMELINE_ROWS, (height - _PREFERRED_SHEET_HEIGHT) // 2)
            max_rows = min(preferred_rows, height - _MIN_SHEET_HEIGHT - border.BORDER_ROW_COUNT)
            arguments = (self.timeline_entries, translate, width, max_rows)
            timeline = self._timeline_box_cache.get_or_compute(None, arguments, partial(render_timeline, *arguments))
            sheets = self._ability_sheet_view.render_sheets(translate, width, height - len(timeline))
            return RegionContent([*sheets, *timeline])

        dependencies = (
            self._get_common_dependencies(translate, width, height),
            self.controller.ability_user,
            self.controller.idle_worker.results_version,
        )
        return self._region_cache.get_or_compute("sidebar", dependencies, render_content)

    def render_panels(self, translate: Translator, width: int, height: int) -> ColumnLayout:
        controller = self.controller
        encounter_index = self.encounter_index

        def render_layout() -> ColumnLayout:
            column_count = compute_column_count(len(encounter_index.row_start_indexes), width, height)
            arguments = (translate, width // column_count)
            grid = self._grid_view_cache.get_or_compute(None, arguments, partial(PanelGridView, controller, *arguments))
            return grid.render_columns(encounter_index, column_count, height)

        dependencies = (self._get_common_dependencies(translate, width, height), controller.idle_worker.results_version)
        return self._panel_layout_cache.get_or_compute(None, dependencies, render_layout)

    def render_journal(self, translate: Translator, width: int, height: int) -> RegionContent:
        """Render the journal, and clamp the controller's `journal_scroll_offset` to the available rows."""
        undo_stack = self.controller.state.undo_stack
        requested_offset = self.controller.journal_scroll_offset

        def render_content() -> tuple[RegionContent, int]:
            rows, offset = self._journal_view.render_action_summaries(
                undo_stack, translate, (width, height), requested_offset
            )
            return RegionContent(rows, translate(_("Journal")), format_overflow_footer(offset, translate)), offset

        dependencies = (undo_stack, requested_offset, translate, width, height)
        content, clamped_offset = self._journal_cache.get_or_compute(None, dependencies, render_content)
        self.controller.journal_scroll_offset = clamped_offset
        return content
