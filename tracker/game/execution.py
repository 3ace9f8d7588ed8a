"""Execution of one command, which stops if it needs manually rolled dice."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.removal import finalize_command
from tracker.core.dice.answers import DiceNeededError
from tracker.core.dice.live_dice import LiveDice
from tracker.core.errors import UserError
from tracker.core.model.events import Event
from tracker.core.model.journal_draft import JournalDraft
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.combat.initiative import INITIATIVE_ROLL_PURPOSE
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.game.history import CommandRecord, HistoryEntry, HistoryNode, Patch
from tracker.game.state import GameState

_MAX_COLLECTED_PROMPTS = 60


class AwaitingDiceError(UserError):
    """Raised when a command needs manually rolled dice. It holds the partial results; the game state is unchanged."""

    def __init__(self, prompt: DiceNeededError, context: RulesContext) -> None:
        super().__init__("{reason}", reason=prompt.message)
        # The roll that stopped the command, followed by any that can be requested together with it.
        self.dice_prompts = [prompt]
        self.clock = context.clock
        self.events = tuple(context.journal.events)
        self.outcomes = tuple(context.replay_state.outcomes)
        # The terms of the first roll, other than its dice.
        self.breakdown_terms = tuple(context.journal.pending_terms)


class CommandResult(Struct, frozen=True):
    """The game state after a command, and the events that the command emitted."""

    state: GameState
    events: tuple[Event, ...]
    # The command's JSON output, if it has any.
    json_result: dict[str, object] | None = None


def execute_command_record(
    state: GameState, record: CommandRecord, line: str, dice: LiveDice, on_progress: ProgressCallback = ignore_progress
) -> CommandResult:
    """Execute the command of `record` on `state` as a new history entry, reusing the recorded draws where they apply.

    Raise `AwaitingDiceError` if `dice` lacks a manual roll.
    """
    command = record.command
    context = _load_draws_and_create_context(state, record, dice)
    start_clock = context.clock
    max_duration_seconds = command.compute_max_elapsed_seconds(context) or 0
    context.budget.on_progress = lambda: on_progress(context.clock - start_clock, max_duration_seconds)
    try:
        command.run(context)
        finalize_command(context)
    except DiceNeededError as prompt:
        raise AwaitingDiceError(prompt, context) from None

    encounter = context.build_encounter(dice.stream_position)
    events = tuple(context.journal.events)
    reused_ids = record.added_combatant_ids[: len(record.added_combatant_ids) - len(context.reserved_ids)]
    allocated_ids = range(state.encounter.next_id, encounter.next_id)
    new_ids = tuple(dict.fromkeys([*reused_ids, *allocated_ids]))
    outcomes = tuple(context.replay_state.outcomes)
    applied_overrides = {
        outcome.key: record.overrides[outcome.key]
        for outcome in outcomes
        if context.replay_state.get_overrides(outcome.key, outcome.combatant_id)
    }
    record = replace(
        record, draws=dice.draws, outcomes=outcomes, added_combatant_ids=new_ids, overrides=applied_overrides
    )
    undo_patch = Patch.from_diff(encounter, state.encounter).with_ruleset_change(context.ruleset, state.ruleset)
    entry = HistoryEntry(line, events, undo_patch, record if command.can_be_replayed else None)
    new_state = GameState(context.ruleset, encounter, HistoryNode(entry, state.undo_stack))
    return CommandResult(new_state, events, context.json_result)


def _load_draws_and_create_context(state: GameState, record: CommandRecord, dice: LiveDice) -> RulesContext:
    """Load the draws of `record` into `dice`, and return a context with its ids, overrides and interruptions."""
    context = state.create_context(dice)
    dice.previous_draws = record.draws
    dice.draws = {}
    context.confirmation_callback = dice.request_confirmation
    context.reserved_ids = list(record.added_combatant_ids)
    context.replay_state.overrides = record.overrides
    context.replay_state.load_previous_outcomes(record.outcomes)
    context.replay_state.interrupt_callbacks = {
        key: partial(_run_interruptions, context, commands) for key, commands in record.interruptions.items()
    }
    return context


def _run_interruptions(context: RulesContext, commands: Sequence[EncounterCommand]) -> None:
    """Run `commands` as GM commands, isolated from any trigger, secret effect or attack sequence in progress."""
    outer_scope = context.trigger_scope
    outer_journal = context.journal
    context.trigger_scope = None
    context.journal = JournalDraft(outer_journal.events, event_and_roll_count=outer_journal.event_and_roll_count)
    for command in commands:
        command.run(context)
    outer_journal.event_and_roll_count = context.journal.event_and_roll_count
    context.trigger_scope = outer_scope
    context.journal = outer_journal


class PromptCollectingDice(LiveDice):
    """Dice that record each prompt and answer it with a placeholder, to find the rolls to request together."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.prompts_by_key: dict[str, DiceNeededError] = {}

    def handle_missing_manual_face(self, error: DiceNeededError) -> int:
        self.prompts_by_key.setdefault(error.request.key, error)
        if len(self.prompts_by_key) > _MAX_COLLECTED_PROMPTS:
            raise error
        return 1

    def list_independent_prompts(self) -> list[DiceNeededError]:
        """Return the first prompt and those for the same roll by other combatants, which do not depend on it."""
        first_prompt, *later_prompts = self.prompts_by_key.values()
        first_request = first_prompt.request
        if not first_request.comparison and first_request.purpose != INITIATIVE_ROLL_PURPOSE:
            return [first_prompt]
        prompts_by_roller_id = {first_request.roller.id: first_prompt}
        for prompt in later_prompts:
            if prompt.request.purpose == first_request.purpose and not prompt.is_partially_rolled:
                prompts_by_roller_id.setdefault(prompt.request.roller.id, prompt)
        return list(prompts_by_roller_id.values())
