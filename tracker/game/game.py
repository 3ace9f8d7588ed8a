"""The mutable `Game`, which executes, undoes and redoes commands on an immutable `GameState`."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from tracker.core.dice.answers import NO_ANSWERS, DiceAnswers, DiceMode, QueuedAnswer
from tracker.core.dice.live_dice import LiveDice
from tracker.core.errors import UserError
from tracker.core.model.encounter import Encounter
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.command import Command, EncounterCommand
from tracker.engine.ruleset import Ruleset
from tracker.game import execution, history, retroactive_commands
from tracker.game.execution import AwaitingDiceError, CommandResult, PromptCollectingDice
from tracker.game.history import CommandRecord, HistoryEntry, HistoryNode, Patch
from tracker.game.invariants import migrate_encounter, validate_encounter
from tracker.game.state import GameState
from tracker.rulesets import loader


class PendingCommand(Struct, frozen=True):
    """A command that is waiting for manually rolled dice. It is executed again from the start after each answer."""

    command: Command
    command_line: str
    answers: DiceAnswers
    dice_error: AwaitingDiceError


class Game:
    """A game in progress: the current state, the queued dice, and the pending command."""

    def __init__(self, state: GameState, dice_mode: DiceMode = DiceMode.AUTO, *, asks_gm: bool = False) -> None:
        self.state = state
        self.dice_mode = dice_mode
        # True in the UI, where a rule that is at the GM's discretion prompts for confirmation. A script applies it.
        self.asks_gm = asks_gm
        self.dice_queue: tuple[QueuedAnswer, ...] = ()
        self.pending_command: PendingCommand | None = None

    @property
    def ruleset(self) -> Ruleset:
        return self.state.ruleset

    @property
    def encounter(self) -> Encounter:
        return self.state.encounter

    def execute_command(
        self,
        command: EncounterCommand,
        line: str,
        answers: DiceAnswers = NO_ANSWERS,
        dice_mode: DiceMode | None = None,
        on_progress: ProgressCallback = ignore_progress,
    ) -> CommandResult:
        """Execute `command` as a history entry labelled `line`. `answers` holds the replies to its dice prompts."""
        context = self.state.create_context()
        resolved_command = command.resolve_and_validate(context)
        if change := resolved_command.build_retroactive_change(context):
            execute = partial(
                retroactive_commands.execute_retroactive_command,
                self.state,
                resolved_command,
                change,
                line,
                on_progress=on_progress,
            )
        else:
            record = CommandRecord(resolved_command)
            execute = partial(execution.execute_command_record, self.state, record, line, on_progress=on_progress)
        return self.execute_with_dice_and_store_state(command, line, answers, dice_mode, execute)

    def execute_with_dice_and_store_state(
        self,
        command: Command,
        line: str,
        answers: DiceAnswers,
        dice_mode: DiceMode | None,
        execute: Callable[[LiveDice], CommandResult],
    ) -> CommandResult:
        """Call `execute` with this game's dice, then commit and return its result.

        If it raises `AwaitingDiceError`, store `command` as `pending_command` and re-raise.
        """
        dice_mode = dice_mode or self.dice_mode
        dice_arguments = (self.encounter.seed, self.encounter.dice_stream_position, self.dice_queue, answers, dice_mode)
        self.pending_command = None
        dice = LiveDice(*dice_arguments, asks_gm=self.asks_gm)
        try:
            result = execute(dice)
        except AwaitingDiceError as error:
            if not _can_advance_clock(self.state, command):
                collector = PromptCollectingDice(*dice_arguments)
                with suppress(UserError):
                    execute(collector)
                first_prompt_key = next(iter(collector.prompts_by_key), None)
                if first_prompt_key == error.dice_prompts[0].request.key:
                    error.dice_prompts = collector.list_independent_prompts()
            self.pending_command = PendingCommand(command, line, answers, error)
            raise
        self.state = result.state
        self.dice_queue = dice.queued_answers
        return result

    def copy_state_from(self, other: Game) -> None:
        """Replace the state, the dice queue and the pending command with those of `other`."""
        self.state = other.state
        self.dice_queue = other.dice_queue
        self.pending_command = other.pending_command

    def undo(self) -> HistoryEntry:
        """Revert the latest history entry and return it. Raise `UserError` if there is none or it is irreversible."""
        node = self.state.undo_stack
        if not node or not node.entry.patch:
            event_codes = {event.code for event in node.entry.events} if node else set()
            if history.MANUAL_EDIT_EVENT.code in event_codes:
                raise UserError("There is nothing to undo: going further back would lose the edits made by hand.")
            if history.JOURNAL_GAP_EVENT.code in event_codes:
                raise UserError("There is nothing to undo: part of the history is missing here.")
            raise UserError("There is nothing to undo.")
        ruleset, encounter, entry = self._compute_patched_state(node)
        if entry.is_correction:
            undo_stack = node.alternate_branch
            redo_stack = HistoryNode(entry, self.state.redo_stack, node.parent)
        else:
            undo_stack = node.parent
            redo_stack = HistoryNode(entry, self.state.redo_stack)
        self.state = GameState(ruleset, encounter, undo_stack, redo_stack)
        return entry

    def redo(self) -> HistoryEntry:
        """Reapply the most recently undone entry and return it. Raise `UserError` if there is none."""
        node = self.state.redo_stack
        if not node or not node.entry.patch:
            raise UserError("There is nothing to redo.")
        ruleset, encounter, entry = self._compute_patched_state(node)
        if entry.is_correction:
            undo_stack = HistoryNode(entry, node.alternate_branch, self.state.undo_stack)
        else:
            undo_stack = HistoryNode(entry, self.state.undo_stack)
        self.state = GameState(ruleset, encounter, undo_stack, node.parent)
        return entry

    def _compute_patched_state(self, node: HistoryNode) -> tuple[Ruleset, Encounter, HistoryEntry]:
        """Return the ruleset and encounter that the patch of `node` produces, and its entry with the inverse patch."""
        entry = node.entry
        assert entry.patch
        ruleset = loader.load_ruleset(entry.patch.ruleset_source) if entry.patch.ruleset_source else self.ruleset
        encounter = entry.patch.apply_to(self.encounter)
        if node.is_loaded_from_file:
            encounter = migrate_encounter(ruleset, encounter)
            validated_combatants = self.encounter.combatants if ruleset is self.ruleset else ()
            try:
                validate_encounter(ruleset, encounter, validated_combatants)
            except UserError as error:
                raise UserError(
                    "The save was edited by hand, and its history no longer matches: {reason}", reason=error.message
                ) from None
        inverse_patch = Patch.from_diff(encounter, self.encounter).with_ruleset_change(ruleset, self.ruleset)
        return ruleset, encounter, replace(entry, patch=inverse_patch)


def _can_advance_clock(state: GameState, command: Command) -> bool:
    return isinstance(command, EncounterCommand) and bool(command.compute_max_elapsed_seconds(state.create_context()))
