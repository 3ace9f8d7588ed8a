"""The encounter browser, which is also the start screen."""

from functools import partial
from pathlib import Path

from msgspec import Struct

from tracker.core.i18n.messages import _, join_with_dots, join_with_spaces
from tracker.session import encounter_files
from tracker.session.encounter_loader import LoadedEncounter, create_empty_game_state
from tracker.storage.house_rules import load_ruleset_by_name_or_path
from tracker.storage.saves.recent_files import list_toml_files_newest_first
from tracker.tui.components.line_editor import LineEditor
from tracker.tui.components.styled_text import Line, RegionContent, build_line, join_columns, pad_or_truncate_line
from tracker.tui.encounter_list import (
    DELETED_SECTION,
    EARLIER_SAVES_SECTION,
    NEW_ENCOUNTER_ROW,
    NEW_SCENE_ROW,
    RECOVERED_SECTION,
    SAVES_SECTION,
    SCENES_SECTION,
    START_SECTION,
    EncounterList,
    EncounterListRow,
)
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint, get_key_label
from tracker.tui.modes.background_task import BackgroundTask, TaskProgressMode, run_in_background
from tracker.tui.modes.base import BACK_HINT, KeyBindings, Mode, PageRenderer, TextPromptMode
from tracker.tui.modes.encounters.creation import prompt_new_encounter
from tracker.tui.modes.encounters.file_actions import (
    copy_encounter_file,
    move_party_to_scene,
    open_file_forecast,
    set_encounter_file_title,
)
from tracker.tui.modes.encounters.loading import is_encounter_open, load_and_activate_encounter
from tracker.tui.modes.pages import LIST_NAVIGATION_KEYS, PagerMode, get_scroll_delta
from tracker.tui.views.encounter_rows import render_encounter_details, render_encounter_list, render_encounter_summary

_KEY_COLUMN_WIDTH = 8
# From this page width on, the details of the selected row are displayed beside the list.
_MIN_TWO_COLUMN_WIDTH = 106
_COLUMN_GAP = 3
# The cells that the border and its padding take from the width of a page.
_BORDER_WIDTH = 4
_EDITABLE_SECTIONS = (SAVES_SECTION, EARLIER_SAVES_SECTION, SCENES_SECTION)


class _SearchState(Struct, frozen=True):
    editor: LineEditor
    # Indexing thousands of files is slow, so matches appear while this task runs.
    indexing_task: BackgroundTask[None]


class EncounterBrowserMode(Mode):
    """A searchable list of saves, scenes and examples, with keys to open, create and manage them."""

    def __init__(self, screen: GmScreen) -> None:
        super().__init__(screen)
        self._encounter_list = EncounterList(screen.directories, screen.translate)
        # The files that this mode has moved to the trash, for undo.
        self._trashed_paths: list[Path] = []
        self._search_state: _SearchState | None = None
        self._selected_index = 0
        self._flush_autosave_and_reload_rows()
        # The first file is the last played encounter, or else the first example.
        self._selected_index = next((index for index, row in enumerate(self._rows) if row.path), 0)
        autosave = screen.controller.autosave if screen.controller else None
        if autosave and autosave.is_preparing_scene and autosave.save_file:
            self._select_path(autosave.save_file.path)

    def _flush_autosave_and_reload_rows(self) -> None:
        if self.screen.controller:
            self.screen.controller.autosave.flush()
        self._encounter_list.reload_rows()
        self._rows = self._encounter_list.rows
        self.handle_scroll(0)  # clamp the selection

    @property
    def _selected_row(self) -> EncounterListRow:
        return self._rows[self._selected_index] if self._rows else NEW_ENCOUNTER_ROW

    def _build_key_bindings(self) -> KeyBindings:
        """Return the bindings that apply to the selected row. The first one is always Enter."""
        screen = self.screen
        row = self._selected_row
        path = Path(row.path)
        bindings: KeyBindings = {}
        if row.section is START_SECTION:
            bindings["enter"] = (
                _("open"),
                partial(prompt_new_encounter, screen, is_preparing_scene=row == NEW_SCENE_ROW),
            )
        elif row.ruleset_name:
            bindings["enter"] = (_("start"), partial(self._start_empty_encounter, row.ruleset_name))
        elif row.section is DELETED_SECTION:
            bindings["enter"] = (_("open"), partial(self._restore_file_from_trash, path))
        else:
            enter_label = _("prepare") if row.section is SCENES_SECTION else _("open")
            bindings["enter"] = (enter_label, partial(self._restore_if_recovered_and_open, row))
            bindings["s"] = (_("bring the party"), partial(move_party_to_scene, screen, path))
            bindings["f"] = (_("forecast"), partial(open_file_forecast, screen, path))
        bindings["n"] = (_("new"), partial(prompt_new_encounter, screen))
        bindings["p"] = (_("new scene"), partial(prompt_new_encounter, screen, is_preparing_scene=True))
        bindings["/"] = (_("find"), self._begin_search)
        if row.section in _EDITABLE_SECTIONS:
            bindings["r"] = (_("rename"), partial(self._prompt_new_title, row))
            bindings["c"] = (_("copy"), partial(self._copy_file, row))
        if row.section in (*_EDITABLE_SECTIONS, RECOVERED_SECTION):
            bindings["delete"] = (_("delete"), partial(self._move_file_to_trash, path))
        if self._trashed_paths:
            bindings["u"] = (_("undo"), partial(self._restore_file_from_trash, self._trashed_paths[-1]))
        return bindings

    def handle_key(self, key: str) -> None:
        self.apply_background_results()
        if self._search_state:
            self._handle_search_key(self._search_state, key)
        elif binding := self._build_key_bindings().get(key):
            _label, handler = binding
            handler()
        elif self.screen.keymap.find_bound_action(key) == "help":
            self._open_key_help()
        elif key == "q":
            self.request_quit()
        elif key == "escape" and self.screen.controller:
            self.close()
        else:
            self.handle_scroll(get_scroll_delta(key))

    def handle_paste(self, text: str) -> None:
        if self._search_state:
            self._search_state.editor.insert_text(text.strip())
            self._selected_index = 0

    def _open_key_help(self) -> None:
        screen = self.screen
        rows = []
        for key, label in self._list_binding_hints():
            key_label = screen.render_text(get_key_label(key), "accent", "bold")
            rows.append(build_line(pad_or_truncate_line(key_label, _KEY_COLUMN_WIDTH), screen.render_text(label)))
        PagerMode(screen, join_with_dots(_("Encounters"), _("Keys")), lambda _width: rows).open()

    def _begin_search(self) -> None:
        indexing_task = BackgroundTask(self.screen, self._encounter_list.build_search_index)
        self._search_state = _SearchState(LineEditor(), indexing_task)

    def _handle_search_key(self, search: _SearchState, key: str) -> None:
        if key in ("enter", *LIST_NAVIGATION_KEYS) and not search.indexing_task.is_done:
            # This key applies to the complete results, so queue it and any later input until indexing ends.
            progress_mode = TaskProgressMode(self.screen, _("Searching"), search.indexing_task, lambda _result: None)
            progress_mode.open()
            progress_mode.handle_key(key)
        elif key in LIST_NAVIGATION_KEYS:
            self.handle_scroll(get_scroll_delta(key))
        elif key in ("enter", "escape"):
            self._end_search(search)
        else:
            search.editor.handle_key(key)
            self._selected_index = 0

    def _end_search(self, search: _SearchState) -> None:
        """Return to the unfiltered list, keeping the selected match selected."""
        search.indexing_task.request_cancellation()
        self._rows = self._encounter_list.search_rows(search.editor.text)
        self._selected_index = self._encounter_list.rows.index(self._selected_row)
        self._rows = self._encounter_list.rows
        self._search_state = None

    def apply_background_results(self) -> None:
        if not self._search_state:
            return
        if self._search_state.indexing_task.is_cancelled:
            self._end_search(self._search_state)
        else:
            self._rows = self._encounter_list.search_rows(self._search_state.editor.text)

    def handle_scroll(self, row_delta: int, *, over_journal: bool = False) -> None:
        self.apply_background_results()
        self._selected_index = max(0, min(self._selected_index + row_delta, len(self._rows) - 1))

    def handle_click(self, click_target: int) -> None:
        if click_target != self._selected_index:
            self._selected_index = click_target
            return
        # A click on the selected row activates it.
        if self._search_state:
            self._end_search(self._search_state)
        _label, handler = self._build_key_bindings()["enter"]
        handler()

    def _reload_and_select_path(self, path: Path) -> None:
        self._flush_autosave_and_reload_rows()
        self._select_path(path)

    def _select_path(self, path: Path) -> None:
        for index, row in enumerate(self._rows):
            if row.path == str(path):
                self._selected_index = index
                return

    def _start_empty_encounter(self, ruleset_name: str) -> None:
        ruleset = load_ruleset_by_name_or_path(self.screen.directories, ruleset_name)
        state = create_empty_game_state(ruleset, seed=self.screen.requested_seed)
        self.screen.activate_encounter(LoadedEncounter(state))

    def _restore_if_recovered_and_open(self, row: EncounterListRow) -> None:
        path = Path(row.path)
        if row.section is RECOVERED_SECTION:
            path = encounter_files.move_save(path, self.screen.directories.saves_directory)
        load_and_activate_encounter(self.screen, path)

    def _prompt_new_title(self, row: EncounterListRow) -> None:
        path = Path(row.path)

        def apply_title(title: str) -> None:
            set_encounter_file_title(self.screen, path, title)
            self._reload_and_select_path(path)

        summary = self._encounter_list.load_summary(row)
        TextPromptMode(self.screen, _("title ›"), apply_title, summary.campaign or summary.title).open()

    def _copy_file(self, row: EncounterListRow) -> None:
        path = Path(row.path)

        def select_copy(_result: None) -> None:
            newest_file = list_toml_files_newest_first(path.parent)[0]
            self._reload_and_select_path(Path(newest_file.path))

        title = self._encounter_list.load_summary(row).campaign or self._encounter_list.format_title(row)
        run_in_background(self.screen, title, partial(copy_encounter_file, self.screen, path, title), select_copy)

    def _move_file_to_trash(self, path: Path) -> None:
        if is_encounter_open(self.screen, path):
            self.screen.save_and_close_encounter()
        trash_directory = self.screen.directories.get_trash_directory_for_source(path.parent)
        self._trashed_paths.append(encounter_files.move_save(path, trash_directory))
        self._flush_autosave_and_reload_rows()
        self.screen.show_notification(_("Deleted. u brings it back."))

    def _restore_file_from_trash(self, path: Path) -> None:
        directories = self.screen.directories
        is_save = path.parent == directories.trash_directory
        destination_directory = directories.saves_directory if is_save else directories.scenes_directory
        self._reload_and_select_path(encounter_files.move_save(path, destination_directory))
        self._trashed_paths = [trashed_path for trashed_path in self._trashed_paths if trashed_path != path]

    def get_page_renderer(self) -> PageRenderer:
        return self._render_page

    def _render_page(self, width: int, height: int) -> RegionContent:
        translate = self.screen.translate
        has_details_column = width >= _MIN_TWO_COLUMN_WIDTH
        list_width = width * 3 // 5 if has_details_column else width
        lines = render_encounter_list(
            self._encounter_list, self._rows, self._selected_index, translate, list_width, height
        )
        if lines and has_details_column:
            details_width = width - list_width - _COLUMN_GAP
            details = render_encounter_details(self._encounter_list, self._selected_row, translate, details_width)
            lines = join_columns(lines, details[:height], list_width + _COLUMN_GAP)
        title = _("Encounters")
        if self._search_state and not self._search_state.indexing_task.is_done:
            title = join_with_dots(
                title, join_with_spaces(_("searching…"), self._search_state.indexing_task.progress.label)
            )
        elif not lines:
            lines = [self.screen.render_text(_("Nothing matches."), "quiet")]
        return RegionContent(lines, translate(title))

    def render_prompt(self, width: int) -> list[Line]:
        if self._search_state:
            return [self._search_state.editor.render_with_label(self.screen.translate(_("find ›")), width)]
        has_details_column = width - _BORDER_WIDTH >= _MIN_TWO_COLUMN_WIDTH
        if self.screen.notifications or has_details_column:
            return []
        return render_encounter_summary(self._encounter_list, self._selected_row, self.screen.translate, width)

    def list_key_hints(self) -> list[KeyHint]:
        if self._search_state:
            return [("down", _("next")), ("enter", _("OK"))]
        hints = self._list_binding_hints()
        if help_keys := self.screen.keymap.get_action_keys("help"):
            hints.append((help_keys[0], _("all keys")))
        return hints

    def _list_binding_hints(self) -> list[KeyHint]:
        enter_hint, *other_hints = [(key, label) for key, (label, _handler) in self._build_key_bindings().items()]
        exit_hint = BACK_HINT if self.screen.controller else ("q", _("quit"))
        return [enter_hint, exit_hint, *other_hints]
