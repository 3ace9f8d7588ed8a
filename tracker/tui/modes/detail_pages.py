"""The pages that show a combatant's full sheet and the full journal."""

from collections.abc import Iterable
from functools import partial
from itertools import islice

from tracker.core.i18n.messages import Translatable, _, join_with_dots, join_with_spaces
from tracker.core.model.events import Event
from tracker.core.progress import ProgressCallback
from tracker.game import history
from tracker.presentation.sheet import STATUS_LABELS
from tracker.tui.components.styled_text import Line, RegionContent, format_overflow_footer
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint
from tracker.tui.modes.base import BACK_HINT, Mode, PageRenderer
from tracker.tui.modes.pages import INITIAL_PAGE_HEIGHT, PagerMode, get_scroll_delta
from tracker.tui.progress import ProgressIndicator
from tracker.tui.views.full_sheet import render_full_sheet
from tracker.tui.views.journal_view import MAX_SEARCHED_ENTRIES, JournalView, iter_displayed_events
from tracker.tui.views.panels.contents import get_or_schedule_survival_forecast
lazy from tracker.tui.modes.character_form import CharacterFormMode

# The most rows that Home scrolls back, so that one key does not read a campaign's whole journal.
_MAX_SCROLL_BACK_ROWS = 1000


class SheetMode(PagerMode):
    """The full sheet of the selected combatant."""

    def __init__(self, screen: GmScreen) -> None:
        super().__init__(screen, "", self._render_sheet)

    def _render_sheet(self, width: int) -> list[Line]:
        combatant = self.controller.selected_combatant
        if not combatant:
            return []
        context = self.controller.state.create_context()
        self.title = join_with_dots(combatant.name, STATUS_LABELS[context.ruleset.get_combatant_status(combatant)])
        forecast = get_or_schedule_survival_forecast(self.controller, combatant)
        return render_full_sheet(context, combatant, forecast, self.screen.translate, width)

    def handle_key(self, key: str) -> None:
        if key in ("left", "right"):
            self.controller.select_index(self.controller.selected_index + (1 if key == "right" else -1))
            self.scroll_offset = 0
        elif key == "e":
            CharacterFormMode(self.screen, self.controller.selected_combatant).open()
        else:
            super().handle_key(key)

    def list_key_hints(self) -> list[KeyHint]:
        return [("left", _("previous")), ("right", _("next")), ("e", _("edit")), *super().list_key_hints()]


class JournalMode(Mode):
    """The full journal. Unlike the board's journal, it lists each roll of a multiple attack separately."""

    def __init__(self, screen: GmScreen, *, selected_only: bool = False) -> None:
        super().__init__(screen)
        self._selected_only = selected_only
        self._journal_view = JournalView()
        self._search_progress = ProgressIndicator(screen.request_redraw)
        # Counted in rows back from the newest one.
        self._scroll_offset = 0
        self._page_height = INITIAL_PAGE_HEIGHT

    def handle_key(self, key: str) -> None:
        if key in ("escape", "enter", "q"):
            self.close()
        elif key == "tab":
            self._selected_only = not self._selected_only
            self._scroll_offset = 0
        elif key in ("left", "right"):
            if self._selected_only:
                self.controller.select_index(self.controller.selected_index + (1 if key == "right" else -1))
            self._selected_only = True
            self._scroll_offset = 0
        else:
            self.handle_scroll(max(-_MAX_SCROLL_BACK_ROWS, get_scroll_delta(key, self._page_height - 1)))

    def handle_scroll(self, row_delta: int, *, over_journal: bool = False) -> None:
        self._scroll_offset = max(0, self._scroll_offset - row_delta)

    def get_page_renderer(self) -> PageRenderer:
        return self._render_page

    def _render_page(self, width: int, height: int) -> RegionContent:
        translate = self.screen.translate
        self._page_height = height
        title_parts: list[Translatable] = [_("Journal")]
        combatant = self.controller.selected_combatant if self._selected_only else None
        if combatant:
            title_parts.append(combatant.name)
            events, is_complete = self._search_combatant_events(combatant.id, height + self._scroll_offset)
        else:
            events = iter_displayed_events(self.controller.state.undo_stack)
            is_complete = True
        rows, clamped_offset = self._journal_view.render_events(events, translate, (width, height), self._scroll_offset)
        if is_complete:
            self._scroll_offset = clamped_offset
        else:
            title_parts.append(join_with_spaces(_("searching…"), self._search_progress.label))
        footer = format_overflow_footer(clamped_offset, translate)
        return RegionContent(rows, translate(join_with_dots(*title_parts)), footer)

    def _search_combatant_events(self, combatant_id: int, max_count: int) -> tuple[Iterable[Event], bool]:
        """Return up to `max_count` of the latest events about `combatant_id`, and whether the search is complete.

        The UI thread searches only the recent history entries. The idle worker searches the whole history if needed.
        """
        state = self.controller.state
        iter_events = partial(iter_displayed_events, state.undo_stack, combatant_id=combatant_id)
        recent_events = list(islice(iter_events(max_entries=MAX_SEARCHED_ENTRIES), max_count))
        older_nodes = islice(history.iter_history_nodes(state.undo_stack), MAX_SEARCHED_ENTRIES, None)
        if len(recent_events) == max_count or not any(older_nodes):
            return recent_events, True

        def search_whole_history(on_worker_progress: ProgressCallback) -> list[Event]:
            def on_progress(completed: float = 0, total: float = 0, /) -> None:
                on_worker_progress()
                self._search_progress.report_progress(completed, total)

            return list(islice(iter_events(on_progress=on_progress), max_count))

        dependencies = (state, combatant_id, max_count)
        events = self.controller.idle_worker.get_or_schedule("journal_search", dependencies, search_whole_history)
        if isinstance(events, list):
            return events, True
        return recent_events, False

    def list_key_hints(self) -> list[KeyHint]:
        filter_label = _("everyone") if self._selected_only else _("only the selected")
        return [("up", _("scroll")), ("tab", filter_label), ("right", _("next combatant")), BACK_HINT]
