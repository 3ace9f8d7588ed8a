"""The correction mode: the rolls of recent commands, each with its most likely correction and a preview."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from msgspec import Struct

from tracker.commands.parsing.targets import Targets
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _, join_with_dots, join_with_spaces
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model.events import Event
from tracker.core.model.replay_state import Outcome, OutcomeKind
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.command import Command
from tracker.engine.game_terms import OVERRIDE_ALIASES
from tracker.game.replay import ReplayConflictError, iter_past_commands
from tracker.presentation import journal
from tracker.session.commands.corrections import AmendCommand, EraseCommand, RetypeCommand, reconstruct_command_line
from tracker.tui.cache import KeyedCache
from tracker.tui.components.styled_text import (
    BLANK_LINE,
    Line,
    align_left_and_right,
    build_line,
    style_text,
    truncate_line,
    wrap_line,
)
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint
from tracker.tui.modes.base import CANCEL_HINT, Mode
from tracker.tui.modes.commands.command_prompt import CommandPromptMode
from tracker.tui.modes.commands.submission import submit_command
from tracker.tui.views.menu import render_cursor

_MAX_VISIBLE_ROWS = 7
_MAX_PREVIEW_ROWS = 3
_MAX_AMOUNT_DIGITS = 9
# Up to this many commands back, a preview is fast enough to compute on the UI thread.
_MAX_SYNCHRONOUS_PREVIEW_OFFSET = 10
# The priority of an outcome and its possible overrides, by its kind and by whether its result is nonzero.
_PRIORITY_AND_OVERRIDES_BY_OUTCOME: dict[tuple[OutcomeKind, bool], tuple[int, tuple[str, ...]]] = {
    ("strike", True): (0, ("miss", "crit", "hit")),
    ("save", False): (1, ("pass",)),
    ("check", False): (1, ("pass",)),
    ("strike", False): (2, ("hit", "crit")),
    ("damage", True): (3, ("half", "double", "0")),
    ("save", True): (4, ("fail",)),
    ("check", True): (4, ("fail",)),
    ("damage", False): (5, ("1",)),
}
# The override that would not change an attack roll, by `Outcome.result`.
_REDUNDANT_OVERRIDES = {1: "hit", 2: "crit"}


class _CorrectionRow(Struct):
    """An outcome of a past command or, if `event` and `outcome` are None, the whole command."""

    # The position of the command in the history: 1 is the latest.
    command_offset: int
    command_line: str
    event: Event | None = None
    outcome: Outcome | None = None
    # The position of the outcome among those with the same combatant and kind: 1 is the latest.
    outcome_offset: int = 1
    override_choices: Sequence[str] = ()
    # Among the rows of a command, the one with the lowest value is the most likely to need correction.
    priority: int = 0

    @property
    def is_damage(self) -> bool:
        return bool(self.outcome and self.outcome.kind == "damage")


class CorrectionMode(Mode):
    """A list of past outcomes from which one is amended, or its command erased or retyped."""

    def __init__(self, screen: GmScreen) -> None:
        super().__init__(screen)
        self._past_commands = iter_past_commands(self.controller.state)
        self._rows: list[_CorrectionRow] = []
        # The number of outcomes loaded so far, by combatant id and kind.
        self._outcome_counts: Counter[tuple[int, str]] = Counter()
        self._selected_index = 0
        # The typed override for a damage row: digits or "half".
        self._amount_text = ""
        self._preview_cache = KeyedCache[Line]()
        self._load_and_select_older_command()
        if not self._rows:
            raise UserError("There is nothing to correct.")

    @property
    def _selected_row(self) -> _CorrectionRow:
        return self._rows[self._selected_index]

    def _load_and_select_older_command(self) -> None:
        """Prepend the rows of the next older command in chronological order, and select its most likely correction."""
        past_command = next(self._past_commands, None)
        if not past_command:
            return
        entry = past_command.entry
        command_offset = self._rows[0].command_offset + 1 if self._rows else 1
        rows: list[_CorrectionRow] = []
        for outcome in reversed(past_command.record.outcomes):
            count_key = (outcome.combatant_id, "save" if outcome.kind == "check" else outcome.kind)
            self._outcome_counts[count_key] += 1
            if outcome.event_index >= len(entry.events):
                continue
            priority, overrides = _PRIORITY_AND_OVERRIDES_BY_OUTCOME[outcome.kind, bool(outcome.result)]
            redundant_override = _REDUNDANT_OVERRIDES.get(outcome.result)
            row = _CorrectionRow(
                command_offset,
                entry.command_line,
                event=entry.events[outcome.event_index],
                outcome=outcome,
                outcome_offset=self._outcome_counts[count_key],
                override_choices=tuple(override for override in overrides if override != redundant_override),
                priority=priority,
            )
            rows.insert(0, row)
        self._rows[:0] = rows or [_CorrectionRow(command_offset, entry.command_line)]
        self._selected_index = min(reversed(range(len(rows))), key=lambda index: rows[index].priority, default=0)

    def handle_key(self, key: str) -> None:
        row = self._selected_row
        if key == "escape":
            self.close()
        elif key in ("up", "down"):
            self._move_selection(-1 if key == "up" else 1)
        elif key in ("left", "right") and row.override_choices:
            rotation = 1 if key == "right" else -1
            row.override_choices = (*row.override_choices[rotation:], *row.override_choices[:rotation])
            self._amount_text = ""
        elif key == "h":
            self._select_damage_row()
            self._amount_text = "half"
        elif key.isdecimal():
            self._select_damage_row()
            self._amount_text = (self._amount_text.removeprefix("half") + key)[:_MAX_AMOUNT_DIGITS]
        elif key == "backspace":
            self._amount_text = ""
        elif key == "e":
            self.close()
            self._open_retype_prompt(row)
        elif key in ("enter", "delete"):
            self.close()
            command, history_label = self._build_command_and_label(should_erase=key == "delete")
            submit_command(self.screen, command, history_label)

    def _open_retype_prompt(self, row: _CorrectionRow) -> None:
        command_line = reconstruct_command_line(self.controller.session, row.command_offset)
        verb = self.screen.translate(RetypeCommand.get_verb())
        prompt = CommandPromptMode(self.screen)
        prompt.editor.reset_text(f"{verb} {row.command_offset} {command_line}")
        prompt.open()
        if not command_line:
            self.screen.show_notification(
                _("“{line}” came from a key: type in full what takes its place.", line=row.command_line)
            )

    def _move_selection(self, direction: int) -> None:
        self._amount_text = ""
        if self._selected_index + direction < 0:
            self._load_and_select_older_command()
        else:
            self._selected_index = min(self._selected_index + direction, len(self._rows) - 1)

    def _find_damage_row_index(self) -> int | None:
        """Return the index of the selected command's next damage row, from the selection on and wrapping around."""
        command_offset = self._selected_row.command_offset
        for index in chain(range(self._selected_index, len(self._rows)), range(self._selected_index)):
            row = self._rows[index]
            if row.command_offset == command_offset and row.is_damage:
                return index
        return None

    def _select_damage_row(self) -> None:
        index = self._find_damage_row_index()
        if index is None:
            raise UserError(
                "“{value}” dealt no damage: there is no amount to correct.",
                value=truncate_text(self._selected_row.command_line),
            )
        self._selected_index = index

    def _build_command_and_label(self, *, should_erase: bool = False) -> tuple[Command, str]:
        """Return the command that corrects the selected row, and its label in the history."""
        row = self._selected_row
        translate = self.screen.translate
        if should_erase or not (row.outcome and row.event):
            history_label = _("“{line}” never happened", line=row.command_line)
            return EraseCommand(history_position=row.command_offset), translate(history_label)
        override = self._amount_text or row.override_choices[0]
        command = AmendCommand(
            targets=Targets((row.outcome.combatant_id,), is_single_name=True),
            result_override=override,
            back=row.outcome_offset,
        )
        history_label = join_with_spaces(
            journal.describe_event_headline(row.event), "→", OVERRIDE_ALIASES.get_label(override)
        )
        return command, translate(history_label)

    def render_prompt(self, width: int) -> list[Line]:
        row_count = len(self._rows)
        first_index = max(0, min(self._selected_index - _MAX_VISIBLE_ROWS // 2, row_count - _MAX_VISIBLE_ROWS))
        lines = [
            self._render_row(index, width, is_first_visible=index == first_index)
            for index in range(first_index, min(first_index + _MAX_VISIBLE_ROWS, row_count))
        ]
        dependencies = (self._build_command_and_label(), self.controller.idle_worker.results_version)
        preview = self._preview_cache.get_or_compute(None, dependencies, self._render_preview)
        return [*lines, *wrap_line(build_line(" ", preview), width, indent=1)[:_MAX_PREVIEW_ROWS]]

    def _render_row(self, index: int, width: int, *, is_first_visible: bool) -> Line:
        row = self._rows[index]
        is_selected = index == self._selected_index
        if is_selected and self._amount_text:
            correction_label = OVERRIDE_ALIASES.get_label(self._amount_text)
        elif row.override_choices:
            correction_label = OVERRIDE_ALIASES.get_label(row.override_choices[0])
        else:
            correction_label = EraseCommand.get_verb()
        correction = self.screen.render_text(join_with_spaces("→", correction_label), "accent", "bold")
        starts_command = is_first_visible or row.command_offset != self._rows[index - 1].command_offset
        description = journal.describe_event_with_rolls(row.event) if row.event else row.command_line
        line = build_line(
            render_cursor(is_visible=is_selected),
            style_text(f"{-row.command_offset:>3} " if starts_command else "    ", "quiet"),
            self.screen.render_text(description, "bold" if is_selected else "quiet"),
        )
        line = truncate_line(line, width - correction.cell_len - 2)
        return align_left_and_right(line, correction if is_selected else BLANK_LINE, width - 1)

    def _render_preview(self) -> Line:
        """Render the effect of the selected correction, or an ellipsis while the idle worker computes it."""
        command, _history_label = self._build_command_and_label()

        def compute_preview(on_progress: ProgressCallback) -> Line:
            try:
                changes = self.controller.session.preview_correction(command, on_progress)
                return self.screen.render_text(join_with_dots(*changes), "good")
            except ReplayConflictError as error:
                return self.screen.render_text(error.conflicts[0], "warning")
            except UserError as error:
                return self.screen.render_text(error.message, "warning")

        if self._selected_row.command_offset <= _MAX_SYNCHRONOUS_PREVIEW_OFFSET:
            return compute_preview(ignore_progress)
        preview = self.controller.idle_worker.get_or_schedule("correction", (self, command), compute_preview)
        return preview if isinstance(preview, Line) else style_text("…", "quiet")

    def list_key_hints(self) -> list[KeyHint]:
        hints = [("enter", _("correct")), ("up", _("older"))]
        if len(self._selected_row.override_choices) > 1:
            hints.append(("right", _("otherwise")))
        if self._find_damage_row_index() is not None:
            hints.append(("h", _("half")))
        return [*hints, ("e", _("retype")), ("delete", _("erase")), CANCEL_HINT]
