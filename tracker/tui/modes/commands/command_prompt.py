"""The command prompt, with its history, tab completion and live preview."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from tracker.commands.handlers.attacks import AttackCommand, CastCommand
from tracker.commands.handlers.damage import DamageCommand
from tracker.commands.handlers.effects import ClearCommand
from tracker.commands.handlers.healing import HealCommand, UseCommand
from tracker.commands.parsing import targets, tokenizer
from tracker.commands.parsing.ambiguity import iter_ambiguous_durations
from tracker.commands.parsing.grammar import get_grammar
from tracker.commands.parsing.parser import parse_command_arguments
from tracker.commands.parsing.targets import Targets, find_command_targets
from tracker.core.dice.formula import parse_amount_formula
from tracker.core.duration import SECONDS_PER_HOUR, DurationFormula
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Translatable, _, join_with_dots, join_with_spaces
from tracker.core.i18n.normalization import normalize_whitespace
from tracker.core.model.combatant import Combatant
from tracker.engine.combat import items
from tracker.engine.command import Command
from tracker.presentation.name_lists import summarize_combatant_names
from tracker.presentation.preview import describe_attack_odds, preview_command
from tracker.simulation.attack_odds import compute_attack_odds
from tracker.tui.cache import KeyedCache
from tracker.tui.components.line_editor import LineEditor
from tracker.tui.components.styled_text import (
    BLANK_LINE,
    DOT_SEPARATOR,
    Line,
    align_left_and_right,
    build_line,
    join_lines,
    style_text,
    truncate_line,
    wrap_line,
)
from tracker.tui.gm_screen import GmScreen
from tracker.tui.modes.base import ConfirmationMode, KeyBindings, TextInputMode
from tracker.tui.modes.commands.completion import Completer, Completion
from tracker.tui.modes.commands.submission import submit_command
lazy from tracker.tui.modes.commands.import_review import try_open_paste_import_review

_MAX_PREVIEW_ROWS = 5
# The usage hint is displayed only if more cells than this are free.
_MIN_USAGE_WIDTH = 8


class _CompletionCycle(NamedTuple):
    """The state of repeated Tab presses."""

    completions: list[Completion]
    selected_index: int
    # The text before the cursor when Tab was first pressed.
    original_text: str


class CommandPromptMode(TextInputMode):
    """A prompt for a whole command line or, if `command_class` is given, for that command's arguments.

    `target_combatants` are the targets that apply unless the input names others.
    """

    def __init__(
        self,
        screen: GmScreen,
        command_class: type[Command] | None = None,
        target_combatants: Sequence[Combatant] = (),
        initial_text: str = "",
    ) -> None:
        super().__init__(screen, LineEditor(initial_text, select_all=bool(initial_text)))
        self.command_class = command_class
        self.target_combatants = target_combatants
        # Whether a pasted stat block or a dropped file opens the import review.
        self.accepts_imports = command_class is None
        self._input_history = screen.input_history[command_class]
        self._history_index = len(self._input_history)
        self._completion_cycle: _CompletionCycle | None = None
        self._command_cache = KeyedCache[Command]()
        self._preview_cache = KeyedCache[tuple[Command | None, Line]]()

    def handle_key(self, key: str) -> None:
        if key in ("tab", "shift+tab"):
            self._cycle_completions(1 if key == "tab" else -1)
            return
        self._completion_cycle = None
        if key in ("up", "down"):
            self._navigate_history(1 if key == "down" else -1)
        else:
            super().handle_key(key)

    def _navigate_history(self, direction: int) -> None:
        entries = [*self._input_history, ""]
        self._history_index = max(0, min(self._history_index + direction, len(entries) - 1))
        self.editor.reset_text(entries[self._history_index])

    def handle_paste(self, text: str) -> None:
        self._completion_cycle = None
        if self.accepts_imports and not self.editor.text.strip() and try_open_paste_import_review(self.screen, text):
            self.close()
        else:
            super().handle_paste(text)

    def handle_click(self, click_target: int) -> None:
        # A prompt that has default targets is retargeted to the clicked combatant.
        if not self.target_combatants:
            return
        if combatant := self.controller.state.encounter.find_combatant(click_target):
            self.controller.select_combatant(click_target)
            self.target_combatants = [combatant]

    def submit_input(self) -> None:
        text = self.editor.text.strip()
        if text or self.command_class:
            command = self._get_parsed_command()
            if ambiguous_duration := next(iter_ambiguous_durations(command), None):
                self._prompt_for_ambiguous_duration(ambiguous_duration)
                return
            command_line = text
            if self.command_class:
                words = join_with_spaces(command.get_verb(), *self._describe_default_targets(command), text)
                command_line = normalize_whitespace(self.screen.translate(words))
            submit_command(self.screen, command, command_line)
        if text and text not in self._input_history[-1:]:
            self._input_history.append(text)
        self.finish_submission()

    def _prompt_for_ambiguous_duration(self, duration: DurationFormula) -> None:
        """Ask whether `duration`, such as `1d4h`, means dice or days and hours, then resubmit the input."""

        def resubmit_input(replacement: str) -> None:
            pattern = re.escape(duration.ambiguous_text)
            self.editor.reset_text(re.sub(pattern, replacement, self.editor.text, count=1, flags=re.IGNORECASE))
            self.submit_input()

        dice = duration.ambiguous_text.removesuffix("h")
        hours = duration.formula.compute_total() // SECONDS_PER_HOUR
        bindings: KeyBindings = {
            "d": (_("dice: {dice} hours", dice=dice), partial(resubmit_input, f"({dice})h")),
            "h": (_("{dice} hours", dice=hours), partial(resubmit_input, f"{hours}h")),
        }
        question = _("“{text}” could be dice, or days and hours.", text=duration.ambiguous_text)
        ConfirmationMode(self.screen, [question], bindings).open()

    def finish_submission(self) -> None:
        """Close the prompt after a successful submission. A subclass may keep it open instead."""
        self.close()

    @property
    def first_word(self) -> str:
        return self.editor.text.strip().partition(" ")[0]

    def get_argument_text(self) -> str:
        """Return the text to parse. A subclass may expand its own shorthand here."""
        return self.editor.text

    def parse_input(self) -> Command:
        """Parse the input as a command. A leading combatant name overrides the default targets.

        An override may update the prompt's state to match the command that it returns.
        """
        session = self.controller.session
        text = self.get_argument_text()
        if not self.command_class:
            return session.parse_command(text)
        # None means that the targets are parsed from `text`.
        target_candidates: list[Targets | None] = []
        if not self.target_combatants or self._starts_with_combatant_name():
            target_candidates.append(None)
        if self.target_combatants:
            target_candidates.append(self.get_default_targets())
        errors = []
        for candidate in target_candidates:
            try:
                return parse_command_arguments(session.parse_scope, self.command_class, text, candidate)
            except UserError as error:
                errors.append(error)
        raise errors[0]

    def get_default_targets(self) -> Targets:
        """Return `target_combatants` as `Targets`. A subclass that targets a group adds its selector, for replay."""
        return Targets.from_combatants(self.target_combatants)

    def _get_parsed_command(self) -> Command:
        """Return the cached result of `parse_input`, so that Enter submits exactly the previewed command."""
        return self._command_cache.get_or_compute(None, self.get_preview_dependencies(), self.parse_input)

    def _starts_with_combatant_name(self) -> bool:
        first_word, *other_words = tokenizer.WORD_PATTERN.findall(self.editor.text) or [""]
        if not first_word or tokenizer.parse_key_value(first_word):
            return False
        if self.command_class in (DamageCommand, HealCommand):
            could_be_name = bool(other_words) and first_word[0].isalpha()
            if _is_amount_formula(first_word):
                # `d6 fire` is dice even if there is a Dragon 6. Only a second amount makes `d6` a name.
                return could_be_name and other_words[0][0].isalnum() and _is_amount_formula(other_words[0])
            if could_be_name:  # `zob 5` is a mistyped name, not invalid dice
                return True
        return targets.starts_with_known_target(first_word, self.controller.state.encounter.combatants)

    def _describe_default_targets(self, command: Command | None) -> list[Translatable]:
        """Return a list of the summary of `target_combatants`, or an empty list if the input overrides them."""
        if not self.target_combatants:
            return []
        if command_targets := find_command_targets(command):
            is_overridden = command_targets.ids != Targets.from_combatants(self.target_combatants).ids
        else:
            is_overridden = self._starts_with_combatant_name()
        return [] if is_overridden else [summarize_combatant_names(self.target_combatants)]

    def list_completions(self) -> list[Completion]:
        """Return the completions of the text before the cursor."""
        completer = Completer(
            self.controller.session, self.editor.text_before_cursor, self.command_class, self.target_combatants
        )
        return completer.list_completions()

    def _cycle_completions(self, direction: int) -> None:
        """Insert the next completion (`direction` 1) or the previous one (-1)."""
        editor = self.editor
        cycle = self._completion_cycle
        if cycle is None:
            # From these indexes, the first step reaches the first or the last completion.
            cycle = _CompletionCycle(self.list_completions(), -1 if direction > 0 else 0, editor.text_before_cursor)
        if not cycle.completions:
            return
        index = (cycle.selected_index + direction) % len(cycle.completions)
        completion = cycle.completions[index]
        editor.replace_range(
            0, editor.cursor_index, cycle.original_text[: completion.start_index] + completion.replacement
        )
        self._completion_cycle = cycle._replace(selected_index=index) if len(cycle.completions) > 1 else None

    def describe_prompt_label(self, command: Command | None) -> Translatable:
        """Return the label that precedes the input. `command` is None if the input is invalid."""
        if not self.command_class:
            return ":"
        verb = (command or self.command_class).get_verb()
        return join_with_spaces(verb, *self._describe_default_targets(command), "›")

    def render_input_suffix(self) -> Line:
        """Return the text to display after the input, such as an option that the prompt adds to the command."""
        return BLANK_LINE

    def get_command_and_preview(self) -> tuple[Command | None, Line]:
        """Return the parsed command and a preview of its effect, or None and the error or the placeholder."""
        return self._preview_cache.get_or_compute(
            None, self.get_preview_dependencies(), self._compute_command_and_preview
        )

    def render_prompt(self, width: int) -> list[Line]:
        command, preview = self.get_command_and_preview()
        suffix = truncate_line(self.render_input_suffix(), width // 2)
        label = self.describe_prompt_label(command)
        input_line = self._with_usage_hint(
            build_line(self.render_input_line(label, width - suffix.cell_len), suffix), width
        )
        # After a rejected submission, the notification already shows the error.
        if self.screen.notifications:
            return [input_line]
        preview_rows = wrap_line(build_line(" ", preview, self._render_attack_odds(command)), width, indent=1)
        return [*preview_rows[:_MAX_PREVIEW_ROWS], input_line]

    def _with_usage_hint(self, input_line: Line, width: int) -> Line:
        """Return `input_line` with the command's usage right-aligned in `width`, if there is room for it."""
        command_class = self.command_class or self.controller.session.command_set.find_command_class(self.first_word)
        free_width = width - input_line.cell_len - len("  ") - 1
        if not command_class or free_width <= _MIN_USAGE_WIDTH:
            return input_line
        usage = get_grammar(command_class).describe_usage(
            self.controller.state.ruleset, has_preselected_targets=bool(self.target_combatants)
        )
        return align_left_and_right(
            input_line, truncate_line(self.screen.render_text(usage, "quiet"), free_width), width - 1
        )

    def get_preview_dependencies(self) -> tuple[object, ...]:
        """Return every value that the cached command and preview depend on."""
        return self.editor.text, self.controller.state, self.target_combatants

    def _compute_command_and_preview(self) -> tuple[Command | None, Line]:
        screen = self.screen
        session = self.controller.session
        command = None
        try:
            command = self._get_parsed_command()
            if session.is_retroactive_command(command):
                effects = session.preview_correction(command)
            else:
                effects = preview_command(self.controller.state, command)
        except UserError as error:
            if not self.editor.text.strip() and not command:
                return None, screen.render_text(self.describe_placeholder(), "quiet")
            return None, screen.render_text(error.message, "warning")
        parts = [
            screen.render_text(join_with_dots(*effects), "good"),
            screen.render_text(self.describe_command_warning(command), "caution"),
        ]
        return command, build_line(style_text("= ", "quiet"), join_lines(parts, DOT_SEPARATOR))

    def describe_command_warning(self, command: Command) -> Translatable:
        """Return a warning about a likely mistake in `command` or a hint about an alternative, or ""."""
        return ""

    def _render_attack_odds(self, command: Command | None) -> Line:
        """Render the odds of an attack or damage `command`, or nothing until the idle worker has computed them."""
        state = self.controller.state
        if isinstance(command, CastCommand):
            command = command.to_attack_command(state.create_context())
        if not isinstance(command, AttackCommand | DamageCommand):
            return BLANK_LINE
        odds = self.controller.idle_worker.get_or_schedule(
            "prompt_attack_odds", self.get_preview_dependencies(), partial(compute_attack_odds, state, command)
        )
        if not isinstance(odds, list):
            return BLANK_LINE
        parts = describe_attack_odds(odds, with_damage=isinstance(command, AttackCommand))
        if not parts:
            return BLANK_LINE
        return build_line(DOT_SEPARATOR, self.screen.render_text(join_with_dots(*parts), "good"))

    def describe_placeholder(self) -> Translatable:
        """Return the hint that replaces the preview while the input is empty and does not parse."""
        if not self.command_class:
            return _("Type any command. Tab completes, ↑ recalls.")
        if self.command_class in (UseCommand, ClearCommand) and not self.list_completions():
            return _("Nothing applies here. A name typed first aims elsewhere.")
        if self.target_combatants:
            return _("{summary}. A name typed first aims elsewhere.", summary=self.command_class.summary)
        return _(
            "{summary}. For example: {example}", summary=self.command_class.summary, example=self.command_class.example
        )

    def get_tab_choices(self) -> tuple[list[str], int]:
        cycle = self._completion_cycle
        completions = cycle.completions if cycle else self.list_completions()
        labels = [self._format_completion_label(completion) for completion in completions]
        return labels, cycle.selected_index if cycle else -1

    def _format_completion_label(self, completion: Completion) -> str:
        """Return the label of `completion`, marked if it is an item that no target carries."""
        if self.command_class is not UseCommand:
            return completion.label
        ruleset = self.controller.state.ruleset
        item_id = ruleset.alias_tables["item"].find_id(completion.label)
        if item_id is None or item_id not in ruleset.config.items:
            return completion.label
        if any(items.is_item_available(ruleset, combatant, item_id) for combatant in self.target_combatants):
            return completion.label
        return self.screen.translate(_("{item} (not carried)", item=completion.label))


def _is_amount_formula(text: str) -> bool:
    try:
        parse_amount_formula(text)
    except UserError:
        return False
    return True
