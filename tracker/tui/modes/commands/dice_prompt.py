"""The prompt for manually rolled dice: one roll, or a form of several independent rolls."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from tracker.core.dice.answers import DiceAnswers, DiceMode, DiceNeededError, ManualTotal, Verdict
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.core.text.numbers import parse_integer
from tracker.engine.game_terms import YES_NO_ALIASES
from tracker.presentation import journal
from tracker.presentation.preview import describe_roll_request
from tracker.presentation.roll_answers import (
    ParsedRollAnswer,
    describe_expected_answer,
    find_possible_critical_face,
    parse_roll_answer,
)
from tracker.tui.components.styled_text import (
    BLANK_LINE,
    Line,
    build_line,
    compute_page_range,
    truncate_line,
    wrap_lines,
)
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint
from tracker.tui.modes.base import CANCEL_HINT, ConfirmationMode, KeyBindings, TextInputMode, TextPromptMode
from tracker.tui.modes.preferences import save_preference

_MAX_CONTEXT_EVENTS = 3
_MAX_VISIBLE_ROLLS = 8
_PROMPT_ID_BYTE_COUNT = 4


class DicePromptMode(TextInputMode):
    """A prompt for the rolls of the game's pending command. `resume_command` executes it again with the answers."""

    def __init__(self, screen: GmScreen, resume_command: Callable[[DiceAnswers, DiceMode | None], None]) -> None:
        super().__init__(screen)
        assert self.controller.game.pending_command
        self._pending_command = self.controller.game.pending_command
        self._resume_command = resume_command
        self._rolls = self._pending_command.dice_error.dice_prompts
        self._selected_index = 0
        self._answers_by_index: dict[int, ParsedRollAnswer] = {}
        # Question ids include this, so that a late answer to an earlier prompt matches no question.
        self._prompt_id = os.urandom(_PROMPT_ID_BYTE_COUNT).hex()
        self._has_new_remote_answer = False

    def collect_unanswered_public_rolls(self) -> dict[str, DiceNeededError]:
        """Return the rolls that a player's browser may still answer, by question id."""
        return {
            f"{self._prompt_id}-{index}": roll
            for index, roll in enumerate(self._rolls)
            if index not in self._answers_by_index and not roll.request.secret
        }

    def record_remote_answer(self, question_id: str, answer: ParsedRollAnswer) -> None:
        """Record a player's `answer` to `question_id`. `apply_background_results` then advances the prompt."""
        index = int(question_id.rpartition("-")[2])
        self._answers_by_index[index] = answer
        self._has_new_remote_answer = True

    def apply_background_results(self) -> None:
        # The prompt must not advance while the GM is typing.
        if self._has_new_remote_answer and not self.editor.text:
            self._has_new_remote_answer = False
            if self._selected_index in self._answers_by_index:
                self._record_answer_and_advance(self._answers_by_index[self._selected_index])

    @property
    def _selected_roll(self) -> DiceNeededError:
        return self._rolls[self._selected_index]

    def close(self) -> None:
        super().close()
        self.controller.game.pending_command = None

    def handle_key(self, key: str) -> None:
        if key == "tab":
            if self.editor.text.strip():
                self._answers_by_index[self._selected_index] = self._parse_answer()
            self._close_and_resume_command(DiceMode.AUTO)
        elif key == "t" and not self.editor.text:
            settings = self.screen.settings
            settings.totals = not settings.totals
            save_preference(self.screen, "totals", settings.totals)
        elif key in ("up", "down") and len(self._rolls) > 1:
            self.editor.reset_text()
            direction = 1 if key == "down" else -1
            self._selected_index = (self._selected_index + direction) % len(self._rolls)
        else:
            super().handle_key(key)

    def _parse_answer(self) -> ParsedRollAnswer:
        return parse_roll_answer(self._selected_roll, self.editor.text, as_totals=self.screen.settings.totals)

    def submit_input(self) -> None:
        try:
            answer = self._parse_answer()
        finally:
            self.editor.reset_text()
        request = self._selected_roll.request
        first_entry = answer.dice_answers[0]
        if first_entry is Verdict.PASS and request.needs_margin:
            TextPromptMode(
                self.screen, _("made by how much? ›"), partial(self._record_margin_and_advance, answer), "0"
            ).open()
        elif isinstance(first_entry, ManualTotal) and (face := find_possible_critical_face(request, first_entry)):
            self._confirm_natural_roll(answer, first_entry, face)
        else:
            self._record_answer_and_advance(answer)

    def _confirm_natural_roll(self, answer: ParsedRollAnswer, total: ManualTotal, face: int) -> None:
        """Ask whether `total` came from a natural `face`, then accept `answer` with that information."""
        natural_answer = replace(answer, dice_answers=(replace(total, natural=face),))
        yes_key = self.screen.translate(YES_NO_ALIASES.get_label("yes"))[0]
        bindings: KeyBindings = {
            yes_key: (_("a natural {face}", face=face), partial(self._record_answer_and_advance, natural_answer)),
            "n": (_("no"), partial(self._record_answer_and_advance, answer)),
        }
        ConfirmationMode(self.screen, [_("Was that a natural {face}?", face=face)], bindings).open()

    def _record_margin_and_advance(self, answer: ParsedRollAnswer, margin_text: str) -> None:
        """Accept the total that succeeds by `margin_text`, or `answer` itself if the margin is 0."""
        request = self._selected_roll.request
        if margin := parse_integer(margin_text or "0", 0):
            is_roll_under = request.comparison.startswith("<")
            total = request.target - margin if is_roll_under else request.target + margin
            answer = replace(answer, dice_answers=(ManualTotal(total),))
        self._record_answer_and_advance(answer)

    def _record_answer_and_advance(self, answer: ParsedRollAnswer) -> None:
        """Record `answer` for the selected roll, then select the next unanswered roll or submit all the answers."""
        self._answers_by_index[self._selected_index] = answer
        for index in [*range(self._selected_index, len(self._rolls)), *range(self._selected_index)]:
            if index not in self._answers_by_index:
                self._selected_index = index
                return
        self._close_and_resume_command(dice_mode=None)

    def _close_and_resume_command(self, dice_mode: DiceMode | None) -> None:
        answers = dict(self._pending_command.answers)
        for index, answer in self._answers_by_index.items():
            roll_key = self._rolls[index].request.key
            answers[roll_key] = (*answers.get(roll_key, ()), *answer.dice_answers)
        self.close()
        self._resume_command(answers, dice_mode)

    def render_prompt(self, width: int) -> list[Line]:
        screen = self.screen
        dice_error = self._pending_command.dice_error
        as_totals = screen.settings.totals
        rows = [
            screen.render_text(journal.describe_event_with_rolls(event), "quiet")
            for event in dice_error.events[-_MAX_CONTEXT_EVENTS:]
        ]
        rows += map(self._render_roll, compute_page_range(self._selected_index, len(self._rolls), _MAX_VISIBLE_ROLLS))
        terms = (
            [journal.describe_breakdown_term(term) for term in dice_error.breakdown_terms]
            if self._selected_index == 0
            else []
        )
        rows.append(
            screen.render_text(describe_expected_answer(self._selected_roll, terms, as_totals=as_totals), "quiet")
        )
        input_line = self.render_input_line(_("Total ›") if as_totals else _("Dice ›"), width // 2)
        if self.editor.text.strip():
            with suppress(UserError):
                interpretation = screen.render_text(self._parse_answer().interpretation, "good")
                input_line = truncate_line(build_line(input_line, " ", interpretation), width)
        return [*wrap_lines([build_line(" ", row) for row in rows], width, indent=1), input_line]

    def _render_roll(self, index: int) -> Line:
        screen = self.screen
        is_selected = index == self._selected_index
        description = describe_roll_request(self._rolls[index].request)
        elapsed_seconds = self._pending_command.dice_error.clock - self.controller.state.encounter.clock
        if elapsed_seconds > 0:
            description = _("After {seconds:span} · {request}", seconds=elapsed_seconds, request=description)
        cursor = ""
        if len(self._rolls) > 1:
            cursor = "► " if is_selected else "  "
        answer = self._answers_by_index.get(index)
        interpretation = screen.render_text(answer.interpretation, "good") if answer else BLANK_LINE
        return build_line(
            cursor, screen.render_text(description, "bold" if is_selected else "quiet"), "  ", interpretation
        )

    def list_key_hints(self) -> list[KeyHint]:
        hints = [
            ("enter", _("OK") if self.editor.text else _("roll it for me")),
            ("t", _("type faces") if self.screen.settings.totals else _("type totals")),
        ]
        if len(self._rolls) > 1:
            hints.append(("down", _("someone else")))
        return [*hints, ("tab", _("roll all the rest")), CANCEL_HINT]
