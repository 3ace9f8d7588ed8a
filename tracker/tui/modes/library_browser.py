"""The browser for the user's library and the bestiary."""

from itertools import islice

from msgspec.structs import replace

from tracker.commands.handlers.add import AddCommand
from tracker.commands.parsing.monsters import build_monster_spec
from tracker.commands.parsing.spec_arguments import AddRequest
from tracker.commands.spec import CombatantSpec
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _, join_with_dots
from tracker.core.i18n.normalization import normalize_for_search
from tracker.core.model.encounter import Encounter
from tracker.engine import bestiary
from tracker.game.state import GameState
from tracker.simulation.dry_run import execute_dry_run
from tracker.tui.components.styled_text import (
    Line,
    RegionContent,
    align_left_and_right,
    compute_page_range,
    format_overflow_footer,
    join_columns,
    style_text,
    truncate_line,
    wrap_line,
)
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint
from tracker.tui.modes.background_task import run_in_background
from tracker.tui.modes.base import BACK_HINT, ConfirmationMode, PageRenderer, TextInputMode
from tracker.tui.modes.commands.completion import quote_name_if_needed
from tracker.tui.modes.commands.specialized_prompts import AddPromptMode
from tracker.tui.modes.pages import LIST_NAVIGATION_KEYS, get_scroll_delta
from tracker.tui.views.full_sheet import render_full_sheet
from tracker.tui.views.menu import render_menu_row

_MAX_LISTED_TEMPLATES = 500
_MAX_LIST_WIDTH = 40
_COLUMN_GAP = 2


class LibraryBrowserMode(TextInputMode):
    """An incremental search of the library and then the bestiary, with the selected stat block beside the list."""

    def __init__(self, screen: GmScreen) -> None:
        super().__init__(screen)
        self._library = self.controller.session.library
        self._refresh_search_results()

    def _refresh_search_results(self) -> None:
        query = self.editor.text
        template_names = list(islice(self._library.iter_names(query, match_substring=True), _MAX_LISTED_TEMPLATES))
        monsters = bestiary.search_monsters(self.controller.state.ruleset, query)
        monsters_by_name = {monster.get_localized_name(self.screen.language): monster for monster in monsters}
        prefix = normalize_for_search(query)

        def get_sort_key(name: str) -> tuple[bool, str]:
            normalized_name = normalize_for_search(name)
            return not normalized_name.startswith(prefix), normalized_name

        # Prefix matches come first. A template shadows the monster of the same name.
        self._monsters_by_name = {
            name: monsters_by_name[name]
            for name in sorted(monsters_by_name, key=get_sort_key)
            if name not in template_names
        }
        self._result_names = [*template_names, *self._monsters_by_name]
        self._selected_index = 0
        self._sheet_scroll_offset = 0

    @property
    def _selected_name(self) -> str:
        return self._result_names[self._selected_index]

    @property
    def _is_template_selected(self) -> bool:
        return bool(self._result_names) and self._selected_name not in self._monsters_by_name

    def handle_key(self, key: str) -> None:
        previous_text = self.editor.text
        if key in ("pageup", "pagedown"):
            self._sheet_scroll_offset = max(0, self._sheet_scroll_offset + get_scroll_delta(key))
        elif key in LIST_NAVIGATION_KEYS:
            self.handle_scroll(get_scroll_delta(key))
        elif key == "delete" and self._is_template_selected and self.editor.cursor_index == len(previous_text):
            question = _("Take {name} out of the library?", name=self._selected_name)
            ConfirmationMode(
                self.screen, [question], {"enter": (_("take it out"), self._remove_selected_template)}
            ).open()
        else:
            super().handle_key(key)
        if self.editor.text != previous_text:
            self._refresh_search_results()

    def handle_paste(self, text: str) -> None:
        super().handle_paste(text)
        self._refresh_search_results()

    def _remove_selected_template(self) -> None:
        name = self._selected_name
        run_in_background(
            self.screen,
            name,
            lambda _on_progress: self._library.remove_template(name),
            lambda _result: self._refresh_search_results(),
        )

    def _select_row(self, index: int) -> None:
        self._selected_index = max(0, min(index, len(self._result_names) - 1))
        self._sheet_scroll_offset = 0

    def handle_scroll(self, row_delta: int, *, over_journal: bool = False) -> None:
        self._select_row(self._selected_index + row_delta)

    def handle_click(self, click_target: int) -> None:
        self._select_row(click_target)

    def submit_input(self) -> None:
        if self._result_names:
            self.close()
            AddPromptMode(self.screen, quote_name_if_needed(self._selected_name) + " ").open()

    def get_page_renderer(self) -> PageRenderer:
        return self._render_page

    def _render_page(self, width: int, height: int) -> RegionContent:
        screen = self.screen
        entry_count = len(self._result_names) if self._monsters_by_name else len(self._library)
        title = screen.translate(join_with_dots(_("Library"), entry_count))
        if not self._result_names:
            if self.editor.text:
                placeholder = _("Nothing matches.")
            else:
                placeholder = _("The library is empty. “keep” puts someone in it, and “library FILE” a whole bestiary.")
            return RegionContent(wrap_line(screen.render_text(placeholder, "quiet"), width), title)
        list_width = min(_MAX_LIST_WIDTH, width * 2 // 5)
        visible_range = compute_page_range(self._selected_index, len(self._result_names), height)
        list_rows = [self._render_list_row(index, list_width) for index in visible_range]
        sheet_rows = self._render_stat_block(self._selected_name, width - list_width - _COLUMN_GAP)
        self._sheet_scroll_offset = max(0, min(self._sheet_scroll_offset, len(sheet_rows) - height))
        visible_sheet_rows = sheet_rows[self._sheet_scroll_offset : self._sheet_scroll_offset + height]
        rows = join_columns(list_rows, visible_sheet_rows, list_width + _COLUMN_GAP)
        footer = format_overflow_footer(len(self._result_names) - visible_range.stop, screen.translate)
        return RegionContent(rows, title, footer)

    def _render_list_row(self, index: int, width: int) -> Line:
        name = self._result_names[index]
        monster = self._monsters_by_name.get(name)
        challenge = style_text(f" {monster.challenge}" if monster else "", "quiet")
        label = align_left_and_right(self.screen.render_text(name), challenge, width - len("►  "))
        return render_menu_row(label, index, width, is_selected=index == self._selected_index)

    def _render_stat_block(self, name: str, width: int) -> list[Line]:
        """Render the sheet that results from adding `name` to an empty encounter."""
        ruleset = self.controller.state.ruleset
        monster = self._monsters_by_name.get(name)
        try:
            if monster:
                spec = build_monster_spec(ruleset, name, prefers_french=self.screen.language == "fr")
            else:
                spec = self._library.find_template(name) or CombatantSpec(name=name)
            command = AddCommand(request=AddRequest(replace(spec, count=None)))
            context = execute_dry_run(GameState(ruleset, Encounter()), command).context
        except UserError as error:
            return wrap_line(self.screen.render_text(error.message, "warning"), width)
        return [
            self.screen.render_text(name, "accent", "bold"),
            *render_full_sheet(context, context.combatants[0], None, self.screen.translate, width),
        ]

    def render_prompt(self, width: int) -> list[Line]:
        input_line = self.render_input_line(_("find ›"), width)
        if not self.controller.state.ruleset.has_bestiary:
            return [input_line]
        search_hint = self.screen.render_text(_("a name, a kind or a challenge, such as: undead 1-3"), "quiet")
        return [
            align_left_and_right(input_line, truncate_line(search_hint, width - input_line.cell_len - 2), width - 1)
        ]

    def list_key_hints(self) -> list[KeyHint]:
        hints = [("enter", _("add")), ("down", _("next")), ("pagedown", _("scroll"))]
        if self._is_template_selected:
            hints.append(("delete", _("delete")))
        return [*hints, BACK_HINT]
