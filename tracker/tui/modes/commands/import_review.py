"""The import review, which shows the parsed roster and lets the GM correct a column or the side before adding it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from tracker.commands.parsing import tokenizer
from tracker.commands.parsing.spec_arguments import format_spec_arguments, list_used_stat_keys
from tracker.commands.spec import CombatantSpec, Roster, build_template_from_combatant
from tracker.core import limits
from tracker.core.i18n.messages import Translatable, _, join_with_dots, join_with_spaces
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model.combatant import Side
from tracker.core.model.events import Severity
from tracker.core.progress import ProgressCallback
from tracker.engine.combat.combatant_abilities import parse_abilities
from tracker.game.scenes import ImportRosterCommand
from tracker.presentation.ability_text import describe_ability
from tracker.presentation.journal import describe_breakdown_term
from tracker.session.commands.file_arguments import ImportRequest
from tracker.session.commands.files import ImportCommand, read_roster_for_import, store_roster_in_library
from tracker.storage.files import parse_user_path
from tracker.tui.components.styled_text import BLANK_LINE, Line, build_line, pack_into_rows, with_styles, wrap_lines
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint
from tracker.tui.modes.background_task import run_in_background
from tracker.tui.modes.base import CANCEL_HINT
from tracker.tui.modes.commands.execution import execute_ui_command, show_reply
from tracker.tui.modes.pages import MenuItem, MenuMode, PagerMode
lazy from tracker.importers.roster_builder import validate_roster
lazy from tracker.importers.tabular.headers import get_column_stat_key
lazy from tracker.importers.tabular.layout import MissingHeaderError
lazy from tracker.session import roster_loader

_MIN_STAT_BLOCK_WORDS = 8
_MAX_SECTION_ROWS = 200
_WRAP_INDENT = 4

# A function that reads the file again, given the stat key of each column, or no keys to use the default mapping.
type RosterReader = Callable[[tuple[str, ...], ProgressCallback], Roster]


def open_file_import_review(
    screen: GmScreen, request: ImportRequest, command_line: str, *, to_library: bool = False
) -> None:
    """Read the file of `request` in the background, then open its review."""
    session = screen.required_controller.session
    path = parse_user_path(request.path_text)
    max_count = limits.MAX_TEMPLATES if to_library else limits.MAX_COMBATANTS
    # Filled only if the file has no header.
    first_row: list[str] = []

    def read_roster(column_keys: tuple[str, ...], on_progress: ProgressCallback) -> Roster:
        mapped_request = replace(request, columns=column_keys or request.columns)
        try:
            return read_roster_for_import(session.game.ruleset, path, mapped_request, on_progress, max_count).roster
        except MissingHeaderError as error:
            first_row[:] = error.first_row
        return read_roster(("name",), on_progress)

    def open_review(roster: Roster) -> None:
        ImportReviewMode(
            screen,
            path.name,
            command_line,
            roster,
            read_roster,
            to_library=to_library,
            replace_existing=request.should_replace_templates,
            first_row=first_row,
        ).open()
        if first_row:
            screen.show_notification(
                _("This file has no header: say what each column is, with → and c."), Severity.WARNING
            )

    run_in_background(screen, command_line, partial(read_roster, ()), open_review)


def try_open_paste_import_review(screen: GmScreen, text: str, side: Side | None = None) -> bool:
    """Start an import review if `text` is a file path, a stat block or several lines. Return whether one started."""
    text = text.strip()
    if not text:
        return False
    scope = screen.required_controller.session.parse_scope
    verb = screen.translate(ImportCommand.get_verb())
    stat_overrides = CombatantSpec(side=side)
    if len(text.splitlines()) == 1:
        # A terminal pastes a dropped file as its path.
        path_text = tokenizer.remove_quotes(text)
        if len(text) < limits.MAX_LINE_LENGTH and parse_user_path(path_text).is_file():
            request = ImportRequest(path_text, stat_overrides=stat_overrides)
            open_file_import_review(screen, request, f"{verb} {Path(path_text).name}")
            return True
        if len(text.split()) < _MIN_STAT_BLOCK_WORDS or roster_loader.is_name_and_stats_list(text):
            return False

    def parse_roster(_on_progress: ProgressCallback) -> Roster:
        return roster_loader.with_stat_overrides(roster_loader.parse_pasted_roster(scope, text), stat_overrides)

    def open_review(roster: Roster) -> None:
        ImportReviewMode(screen, _("Pasted text"), verb, roster).open()

    run_in_background(screen, verb, parse_roster, open_review)
    return True


class ImportReviewMode(PagerMode):
    """A page that previews `roster` before importing it. Its columns can be remapped if `read_roster` is given."""

    def __init__(
        self,
        screen: GmScreen,
        title: Translatable,
        command_line: str,
        roster: Roster,
        read_roster: RosterReader | None = None,
        *,
        to_library: bool = False,
        replace_existing: bool = False,
        first_row: Sequence[str] = (),
    ) -> None:
        super().__init__(screen, title, self._render_review)
        self._command_line = command_line
        self._roster = roster
        self._read_roster = read_roster
        self._to_library = to_library
        self._replace_existing = replace_existing
        self._first_row = first_row
        self._side_override: Side | None = None
        self._selected_column_index = 0

    @property
    def _column_titles_and_keys(self) -> list[tuple[str, str]]:
        """The title and the stat key of each column. If the file has no header, the title is the first cell."""
        if not self._read_roster:
            return []
        first_cells = chain(self._first_row, repeat(""))
        return [
            (truncate_text(first_cell) or title, stat_key)
            for (title, stat_key), first_cell in zip(self._roster.header_key_pairs, first_cells, strict=False)
        ]

    def _build_final_roster(self) -> Roster:
        if not self._side_override:
            return self._roster
        return roster_loader.with_stat_overrides(self._roster, CombatantSpec(side=self._side_override))

    def handle_key(self, key: str) -> None:
        if key == "enter":
            self._import_roster()
        elif key == "s":
            sides: list[Side | None] = [None, *get_args(Side)]
            self._side_override = sides[(sides.index(self._side_override) + 1) % len(sides)]
        elif key in ("left", "right") and self._column_titles_and_keys:
            direction = 1 if key == "right" else -1
            self._selected_column_index = (self._selected_column_index + direction) % len(self._column_titles_and_keys)
        elif key == "c" and self._column_titles_and_keys:
            self._open_column_menu()
        else:
            super().handle_key(key)

    def handle_click(self, click_target: int) -> None:
        self._selected_column_index = click_target
        self._open_column_menu()

    def _open_column_menu(self) -> None:
        ruleset = self.controller.state.ruleset
        column_title, current_key = self._column_titles_and_keys[self._selected_column_index]
        stat_keys = list_used_stat_keys(ruleset)
        items = [
            MenuItem(_("ignored"), partial(self._remap_selected_column, "")),
            *(MenuItem(ruleset.get_label("stat", key), partial(self._remap_selected_column, key)) for key in stat_keys),
        ]
        title = _("What is the column “{column}”?", column=column_title or f"#{self._selected_column_index + 1}")
        selected_index = stat_keys.index(current_key) + 1 if current_key in stat_keys else 0
        MenuMode(self.screen, title, items, selected_index).open()

    def _remap_selected_column(self, stat_key: str) -> None:
        """Map the selected column to `stat_key`, ignore any other column mapped to it, and read the file again."""
        if not self._read_roster:
            return
        column_keys = ["" if key == stat_key else key for _title, key in self._column_titles_and_keys]
        column_keys[self._selected_column_index] = stat_key

        def set_roster(roster: Roster) -> None:
            self._roster = roster

        run_in_background(self.screen, self._command_line, partial(self._read_roster, tuple(column_keys)), set_roster)

    def _import_roster(self) -> None:
        screen = self.screen
        session = self.controller.session
        roster = self._build_final_roster()
        validate_roster(roster, skip_invalid_rows=True)
        if self._to_library:
            run_in_background(
                screen,
                self._command_line,
                lambda _on_progress: store_roster_in_library(session, roster, should_replace=self._replace_existing),
                partial(show_reply, screen, self.title),
            )
        else:
            execute_ui_command(screen, ImportRosterCommand(roster=roster), self._command_line)
        self.close()

    def _render_review(self, width: int) -> list[Line]:
        screen = self.screen
        roster = self._build_final_roster()
        columns = [
            self._render_column_mapping(index, title, stat_key)
            for index, (title, stat_key) in enumerate(self._column_titles_and_keys)
        ]
        error_rows = [screen.render_text(error, "danger") for error in roster.row_errors[:_MAX_SECTION_ROWS]]
        warning_rows = [
            screen.render_text(describe_breakdown_term(warning), "caution")
            for warning in roster.import_warnings[:_MAX_SECTION_ROWS]
        ]
        specs = [
            *roster.specs,
            *(
                build_template_from_combatant(self.controller.state.ruleset, combatant, combatant.name)
                for combatant in roster.saved_combatants
            ),
        ]
        spec_rows = [self._render_spec(spec) for spec in specs[:_MAX_SECTION_ROWS]]
        sections = (
            (_("Columns"), pack_into_rows(columns, width)),
            (_("Bad rows, left out: {count}", count=len(roster.row_errors)), error_rows),
            (_("Guesses"), warning_rows),
            (_("Understood: {count}", count=len(specs)), spec_rows),
        )
        lines = []
        for heading, rows in sections:
            if rows:
                lines += [
                    screen.render_text(heading, "accent", "bold"),
                    *wrap_lines(rows, width, _WRAP_INDENT),
                    BLANK_LINE,
                ]
        return lines

    def _render_column_mapping(self, index: int, title: str, stat_key: str) -> Line:
        screen = self.screen
        if stat_key:
            stat_label = self.controller.state.ruleset.get_label("stat", get_column_stat_key(stat_key))
            mapping = screen.render_text(stat_label, "good")
        else:
            mapping = screen.render_text(_("ignored"), "caution")
        line = build_line(screen.render_text(title or f"#{index + 1}"), " → ", mapping)
        if index == self._selected_column_index:
            line = with_styles(line, "reverse")
        return build_line(line, click_target=index)

    def _render_spec(self, spec: CombatantSpec) -> Line:
        screen = self.screen
        ruleset = self.controller.state.ruleset
        notes = truncate_text(spec.notes) if spec.notes else spec.notes
        stats_spec = replace(spec, side=spec.side or "foe", notes=notes, attacks=None)
        attacks = [
            join_with_spaces(ability.name, describe_ability(ruleset, ability))
            for ability in parse_abilities(ruleset, spec.attacks or ())
        ]
        details = join_with_dots(" ".join(format_spec_arguments(ruleset, stats_spec, screen.language)), *attacks)
        return build_line(screen.render_text(spec.name or "", "bold"), "  ", screen.render_text(details, "quiet"))

    def list_key_hints(self) -> list[KeyHint]:
        hints = [("enter", _("keep them") if self._to_library else _("add them")), ("s", _("side"))]
        if self._column_titles_and_keys:
            hints += [("right", _("column")), ("c", _("correct"))]
        return [*hints, ("down", _("scroll")), CANCEL_HINT]
