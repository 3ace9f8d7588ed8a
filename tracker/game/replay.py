"""Corrections: rewind to before a command, execute its replacement, and replay later commands with the same dice."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.handlers.attacks import AttackCommand
from tracker.commands.handlers.damage import DamageCommand
from tracker.commands.handlers.time import AdvanceTurnCommand, DelayTurnCommand, SkipToNextTimerCommand
from tracker.commands.parsing.targets import find_command_targets, with_mapped_targets
from tracker.core.dice.live_dice import LiveDice
from tracker.core.errors import EmptySelectionError, UserError
from tracker.core.i18n.messages import Message, _
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter, Fight
from tracker.core.model.events import EventType, EventValue
from tracker.core.model.replay_state import Outcome
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.combat import turns
from tracker.engine.command import EncounterCommand
from tracker.engine.game_terms import ATTACK_OVERRIDE_ALIASES
from tracker.game import execution, history
from tracker.game.execution import AwaitingDiceError, CommandResult
from tracker.game.history import CommandRecord, HistoryEntry, HistoryNode, Patch
from tracker.game.invariants import migrate_encounter
from tracker.game.scenes import iter_current_scene_events
from tracker.game.state import GameState

# The number of history entries searched for a former name, or for the roll that a reaction changes.
MAX_ENTRIES_SEARCHED = 500
_MAX_REPORTED_CONFLICTS = 5
# The `Outcome.result` of a critical hit.
_CRITICAL_RESULT = 2

# A history entry, with the fight before it and the fight after it.
type _LaterEntry = tuple[HistoryEntry, Fight | None, Fight | None]
# The type and the values of an event to emit after a correction.
type _Notice = tuple[EventType, dict[str, EventValue]]


class ReplayConflictError(UserError):
    """Raised when a correction makes later commands invalid."""

    def __init__(self, conflicts: Sequence[Message]) -> None:
        super().__init__("{commands:words} Add “skip” to leave that out.", commands=conflicts[:_MAX_REPORTED_CONFLICTS])
        self.conflicts = conflicts


class PastCommand(Struct, frozen=True):
    """A command in the history, with the encounter before it and the entries after it."""

    entry: HistoryEntry
    record: CommandRecord
    parent_node: HistoryNode | None
    encounter_before: Encounter
    # Oldest first.
    later_entries: Sequence[_LaterEntry]


def iter_past_commands(state: GameState, on_progress: ProgressCallback = ignore_progress) -> Iterator[PastCommand]:
    """Yield the commands in the history of `state`, newest first, excluding corrections.

    Raise `UserError` on reaching an entry that cannot be replayed.
    """
    encounter = state.encounter
    later_entries: deque[_LaterEntry] = deque()
    for node in history.iter_history_nodes(state.undo_stack, lambda *_progress: on_progress()):
        entry = node.entry
        if entry.is_correction:
            later_entries.appendleft((entry, None, None))
            continue
        if not entry.record or not entry.patch:
            raise _build_unreplayable_error(entry)
        encounter_before = entry.patch.apply_to(encounter)
        yield PastCommand(entry, entry.record, node.parent, encounter_before, tuple(later_entries))
        later_entries.appendleft((entry, encounter_before.fight, encounter.fight))
        encounter = encounter_before


def _build_unreplayable_error(entry: HistoryEntry) -> UserError:
    event_codes = {event.code for event in entry.events}
    if history.MANUAL_EDIT_EVENT.code in event_codes or history.JOURNAL_GAP_EVENT.code in event_codes:
        return UserError("A correction cannot reach back past an edit by hand, or a gap in the history.")
    if not entry.patch:
        return UserError("A correction cannot reach back past the opening of the encounter.")
    return UserError(
        "A correction cannot reach back past “{line}”: it is a scene, a change of rules, or from an earlier "
        "version. “undo” still can.",
        line=truncate_text(entry.command_line),
    )


def require_past_command(
    state: GameState, position: int, on_progress: ProgressCallback = ignore_progress
) -> PastCommand:
    """Return the command at `position` in the history, where 1 is the latest. Raise `UserError` if there is none."""
    past_command = next(islice(iter_past_commands(state, on_progress), position - 1, None), None)
    if not past_command:
        raise UserError("Command number {value} is out of range: the history has fewer commands.", value=position)
    return past_command


@lru_cache(maxsize=1)
def list_former_combatants(undo_stack: HistoryNode | None) -> list[Combatant]:
    """Return a stub with an id and a name for each name in the latest entries of `undo_stack`, most recent first."""
    ids_by_name: dict[str, int] = {}
    for event in iter_current_scene_events(undo_stack, MAX_ENTRIES_SEARCHED):
        if event.combatant_id:
            ids_by_name.setdefault(event.combatant_name, event.combatant_id)
    return [Combatant(id=combatant_id, name=name, hp=0, max_hp=0) for name, combatant_id in ids_by_name.items()]


def build_state_before(state: GameState, past_command: PastCommand) -> GameState:
    """Return the state before `past_command`, with the dice stream and next id of `state` so that neither repeats."""
    encounter = past_command.encounter_before
    parent_node = past_command.parent_node
    if parent_node is not None and parent_node.is_loaded_from_file:
        encounter = migrate_encounter(state.ruleset, encounter)
    current = state.encounter
    encounter = replace(
        encounter, seed=current.seed, dice_stream_position=current.dice_stream_position, next_id=current.next_id
    )
    return GameState(state.ruleset, encounter, parent_node)


class HistoryRewrite(Struct, frozen=True):
    """The replacement for `past_command`. If `record` is None, the command is deleted."""

    past_command: PastCommand
    record: CommandRecord | None
    command_line: str
    is_retyped: bool = False


def apply_correction(
    state: GameState,
    rewrite: HistoryRewrite,
    line: str,
    dice: LiveDice,
    *,
    skips_conflicts: bool = False,
    on_progress: ProgressCallback = ignore_progress,
) -> CommandResult:
    """Execute `rewrite` and replay the later commands. `line` is the correction as typed; one undo reverts it all."""
    rewrite_result = execute_rewritten_command(state, rewrite, dice)
    return replay_later_commands(
        state, rewrite, rewrite_result, line, dice, skips_conflicts=skips_conflicts, on_progress=on_progress
    )


def execute_rewritten_command(state: GameState, rewrite: HistoryRewrite, dice: LiveDice) -> CommandResult:
    """Execute the record of `rewrite` on the state before the command that it replaces, without the later commands."""
    state_before = build_state_before(state, rewrite.past_command)
    dice.prompt_key_prefix = f"{len(rewrite.past_command.later_entries)}:"
    dice.is_command_edited = rewrite.is_retyped
    if not rewrite.record:
        return CommandResult(state_before, ())
    return execution.execute_command_record(state_before, rewrite.record, rewrite.command_line, dice)


def replay_later_commands(
    state: GameState,
    rewrite: HistoryRewrite,
    rewrite_result: CommandResult,
    line: str,
    dice: LiveDice,
    *,
    skips_conflicts: bool,
    on_progress: ProgressCallback,
) -> CommandResult:
    """Replay the commands after `rewrite` on `rewrite_result`, then push a correction entry that undoes to `state`.

    If a command has become invalid, raise `ReplayConflictError`, or omit the command if `skips_conflicts` is true.
    """
    later_entries = rewrite.past_command.later_entries
    new_state = rewrite_result.state
    events = list(rewrite_result.events)
    notices: list[_Notice] = []
    if rewrite.record:
        notices += _iter_replay_notices(rewrite.past_command.entry, new_state, is_retyped=rewrite.is_retyped)
    dice.is_command_edited = False
    conflicts: list[tuple[HistoryEntry, UserError]] = []
    for entry_number, (entry, fight_before, fight_after) in enumerate(later_entries, 1):
        on_progress(entry_number, len(later_entries))
        dice.prompt_key_prefix = f"{len(later_entries) - entry_number}:"
        try:
            new_state = _replay_entry(new_state, entry, fight_before, fight_after, dice, on_progress)
        except AwaitingDiceError:
            raise
        except UserError as error:
            conflicts.append((entry, error))
        else:
            if new_state.undo_stack and entry.record:
                events += [event for event in new_state.undo_stack.events if event.code == turns.TURN_LOST_EVENT.code]
                notices += _iter_replay_notices(entry, new_state)
    if conflicts and not skips_conflicts:
        raise ReplayConflictError([_describe_conflict(entry, error) for entry, error in conflicts])

    context = new_state.create_context()
    context.emit_event(history.CORRECTED_EVENT, line=line)
    for entry, _error in conflicts:
        context.emit_event(history.COMMAND_SKIPPED_EVENT, line=entry.command_line)
    for event_type, values in notices:
        context.emit_event(event_type, **values)
    correction_events = tuple(context.journal.events)
    undo_patch = Patch.from_diff(new_state.encounter, state.encounter)
    correction_entry = HistoryEntry(line, correction_events, undo_patch, is_correction=True)
    undo_stack = HistoryNode(correction_entry, new_state.undo_stack, alternate_branch=state.undo_stack)
    return CommandResult(GameState(state.ruleset, new_state.encounter, undo_stack), (*events, *correction_events))


def _describe_conflict(entry: HistoryEntry, error: UserError) -> Message:
    template = _("“{line}” can then no longer be played: {reason}")
    return template.with_values(line=truncate_text(entry.command_line), reason=error.message)


def _iter_replay_notices(
    original_entry: HistoryEntry, state: GameState, *, is_retyped: bool = False
) -> Iterator[_Notice]:
    """Yield the notices for the GM about the replay of `original_entry`, which is the latest entry of `state`."""
    assert state.undo_stack and original_entry.record
    replayed_entry = state.undo_stack.entry
    assert replayed_entry.record
    command = replayed_entry.record.command
    if original_entry.events and not replayed_entry.events and not isinstance(command, AdvanceTurnCommand):
        event_type = (
            history.NO_TIMER_DUE_EVENT if isinstance(command, SkipToNextTimerCommand) else history.EMPTY_GROUP_EVENT
        )
        yield event_type, {"line": truncate_text(original_entry.command_line)}
    original_overrides = original_entry.record.overrides
    for outcome in original_entry.record.outcomes:
        if outcome.key not in original_overrides:
            continue
        is_kept = replayed_entry.record.overrides.get(outcome.key) == original_overrides[outcome.key]
        if is_retyped or not is_kept:
            event_type = history.OVERRIDE_KEPT_EVENT if is_kept else history.OVERRIDE_DROPPED_EVENT
            override = original_overrides[outcome.key][-1].removeprefix("plain ")
            yield event_type, {"ruling": override, "name": get_recorded_target_name(original_entry, outcome)}


def get_recorded_target_name(entry: HistoryEntry, outcome: Outcome) -> str:
    """Return the name that the target of `outcome` had in `entry`, even if it has since left the encounter."""
    for event in entry.events[outcome.event_index :]:
        if event.combatant_id == outcome.combatant_id:
            return event.combatant_name
        if event.other_id == outcome.combatant_id:
            return event.other_name
    return ""


def _replay_entry(
    state: GameState,
    entry: HistoryEntry,
    fight_before: Fight | None,
    fight_after: Fight | None,
    dice: LiveDice,
    on_progress: ProgressCallback,
) -> GameState:
    """Return `state` after replaying `entry`, which originally changed `fight_before` into `fight_after`."""
    record = entry.record
    if not record:  # an earlier correction, of which only the journal events are kept
        empty_patch = Patch.from_diff(state.encounter, state.encounter)
        node = HistoryNode(replace(entry, patch=empty_patch), state.undo_stack, alternate_branch=state.undo_stack)
        return replace(state, undo_stack=node)
    if isinstance(record.command, AdvanceTurnCommand) and fight_before and fight_after:
        if _has_reached_recorded_turn(state.encounter, fight_before, fight_after):
            return _with_no_op_history_entry(state, entry.command_line, record)
        if isinstance(record.command, DelayTurnCommand):
            _validate_turn_owner(state, fight_before.active_id)
        record = replace(record, command=replace(record.command, stop_at_id=fight_after.active_id))
    command = with_mapped_targets(
        record.command, lambda targets: targets.with_selectors_reevaluated(state.ruleset, state.encounter.combatants)
    )
    try:
        result = execution.execute_command_record(
            state, _with_replaced_command(record, command), entry.command_line, dice, lambda *_progress: on_progress()
        )
    except EmptySelectionError:
        return _with_no_op_history_entry(state, entry.command_line, record)
    return result.state


def _with_no_op_history_entry(state: GameState, line: str, record: CommandRecord) -> GameState:
    """Return `state` with an entry that changes nothing. It keeps `record`, which a later correction may replay."""
    empty_patch = Patch.from_diff(state.encounter, state.encounter)
    entry = HistoryEntry(line, (), empty_patch, replace(record, outcomes=(), overrides={}))
    return replace(state, undo_stack=HistoryNode(entry, state.undo_stack))


def _validate_turn_owner(state: GameState, combatant_id: int) -> None:
    """Raise `UserError` if a turn is in progress and the combatant with `combatant_id` does not act in it."""
    active_combatant = state.encounter.active_combatant
    if not active_combatant:
        return
    turn_members = state.create_context().list_turn_members(active_combatant.id)
    if all(member.id != combatant_id for member in turn_members):
        raise UserError("It would be {combatant}’s turn.", combatant=active_combatant.name)


def _has_reached_recorded_turn(encounter: Encounter, fight_before: Fight, fight_after: Fight) -> bool:
    """Return whether `encounter` is already at or past the turn that a `next` reached in `fight_after`.

    This happens when a correction makes a combatant that had acted unable to act.
    """
    fight = encounter.fight
    if not fight:
        return False
    target_index = encounter.find_index(fight_after.active_id)
    if target_index is None:
        return False
    current_turn = (fight.round, encounter.index_by_id[fight.active_id])
    has_reached_target = (fight_after.round, target_index) <= current_turn < (fight_after.round + 1, target_index)
    return has_reached_target and (fight.active_id != fight_before.active_id or fight_before == fight_after)


def build_override_rewrite(past_command: PastCommand, outcome: Outcome, override: str) -> HistoryRewrite:
    """Return a rewrite that applies `override` (hit, miss, crit, pass, fail, half, double, an amount) to `outcome`."""
    record = past_command.record
    # A hit that was critical because of its target's state must not become critical again.
    if override == "hit" and outcome.result == _CRITICAL_RESULT:
        override = "plain hit"
    overrides = {**record.overrides, outcome.key: (*record.overrides.get(outcome.key, ()), override)}
    return HistoryRewrite(past_command, replace(record, overrides=overrides), past_command.entry.command_line)


def build_retype_rewrite(past_command: PastCommand, command: EncounterCommand, line: str) -> HistoryRewrite:
    """Return the rewrite that replaces `past_command` with `command`, dropping the overrides that it supersedes."""
    record = past_command.record
    overrides_by_key = {}
    for key, overrides in record.overrides.items():
        remaining_overrides = tuple(
            override for override in overrides if not _is_override_superseded(record.command, command, override)
        )
        if remaining_overrides:
            overrides_by_key[key] = remaining_overrides
    record = _with_replaced_command(replace(record, overrides=overrides_by_key), command)
    return HistoryRewrite(past_command, record, line, is_retyped=True)


def _is_override_superseded(old: EncounterCommand, new: EncounterCommand, override: str) -> bool:
    """Return whether `new`, unlike `old`, specifies the result or the amount that `override` had changed."""
    if isinstance(new, AttackCommand) and override.removeprefix("plain ") in ATTACK_OVERRIDE_ALIASES.ids:
        old_result = old.result_override if isinstance(old, AttackCommand) else ""
        return new.result_override not in ("", old_result)
    if isinstance(old, DamageCommand) and isinstance(new, DamageCommand):
        is_newly_halved = new.half and not old.half
        if override == "half":
            return is_newly_halved
        has_amount_changed = (old.amount, old.plus, old.margin, old.crit) != (
            new.amount,
            new.plus,
            new.margin,
            new.crit,
        )
        return override.isdecimal() and (has_amount_changed or is_newly_halved)
    if isinstance(old, AttackCommand) and isinstance(new, AttackCommand):
        old_damage_options = (old.plus, old.level, old.result_override == "crit")
        new_damage_options = (new.plus, new.level, new.result_override == "crit")
        return override.isdecimal() and old_damage_options != new_damage_options
    return False


def _with_replaced_command(record: CommandRecord, command: EncounterCommand) -> CommandRecord:
    """Return `record` with `command`, and without the reactions of combatants that are no longer its targets."""
    if command is record.command:
        return record
    removed_target_ids = _get_target_ids(record.command) - _get_target_ids(command)
    interruptions = {}
    for key, reactions in record.interruptions.items():
        remaining_reactions = tuple(
            reaction for reaction in reactions if _get_target_ids(reaction) - removed_target_ids
        )
        if remaining_reactions:
            interruptions[key] = remaining_reactions
    return replace(record, command=command, interruptions=interruptions)


def _get_target_ids(command: EncounterCommand) -> set[int]:
    targets = find_command_targets(command)
    return set(targets.ids) if targets else set()
