"""The search for the recent outcomes that a reaction, or an effect given with `late`, may still change."""

from itertools import islice

from msgspec.structs import replace

from tracker.commands.handlers.time import HELD_TURN_STARTED_EVENT, AdvanceClockCommand, NextRoundCommand
from tracker.commands.parsing.targets import find_command_targets
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model.encounter import Encounter
from tracker.core.model.replay_state import Outcome, OutcomeKind, parse_roller_id
from tracker.engine.combat import turns
from tracker.engine.command import RetroactiveChange
from tracker.engine.game_terms import RESISTANCE_KEYS
from tracker.game.history import CommandRecord
from tracker.game.replay import PastCommand, iter_past_commands
from tracker.game.state import GameState

_BOUNDARY_EVENT_CODES = frozenset({turns.FIGHT_ENDED_EVENT.code, turns.TIME_PASSED_EVENT.code})
_TURN_START_EVENT_CODES = frozenset({turns.TURN_STARTED_EVENT.code, HELD_TURN_STARTED_EVENT.code})
# The modifiers that affect their owner's attack rolls.
_ATTACKER_MODIFIER_KEYS = {"attack", "melee", "ranged", "rolls", "deals", "inflicts"}
# The kinds of outcome that each modifier affects when its owner is the outcome's target.
_OUTCOME_KINDS_BY_MODIFIER_KEY: dict[str, tuple[OutcomeKind, ...]] = {
    "saves": ("save",),
    "checks": ("check",),
    "rolls": ("save", "check"),
    "defense": ("strike",),
    "against": ("strike",),
    "deflects": ("strike",),
    **dict.fromkeys(("attack", "melee", "ranged", "deals", "inflicts"), ()),
    **dict.fromkeys(("takes", *RESISTANCE_KEYS), ("damage",)),
}
# Any other key is a stat, which a check, a save or a defense can read, and so can its owner's attack rolls.
_STAT_OUTCOME_KINDS: tuple[OutcomeKind, ...] = ("save", "check", "strike")


def can_affect_outcome(outcome: Outcome, change: RetroactiveChange) -> bool:
    """Return whether a modifier of `change` applies to the attacker or the target of `outcome`."""
    affects_attacker = (
        outcome.kind == "strike"
        and outcome.attacker_id in change.target_ids
        and any(key in _ATTACKER_MODIFIER_KEYS or key not in _OUTCOME_KINDS_BY_MODIFIER_KEY for key in change.modifiers)
    )
    if affects_attacker:
        return True
    return outcome.combatant_id in change.target_ids and any(
        outcome.kind in _OUTCOME_KINDS_BY_MODIFIER_KEY.get(key, _STAT_OUTCOME_KINDS) for key in change.modifiers
    )


def require_changeable_outcomes(
    state: GameState, change: RetroactiveChange, max_entries: int
) -> tuple[PastCommand, list[Outcome]]:
    """Return the latest command in the reaction window that `change` can affect, and the affected outcomes.

    Raise `UserError` if there is none among the latest `max_entries` commands.
    """
    turn_count = 0
    for past_command in islice(iter_past_commands(state), max_entries):
        outcomes = [outcome for outcome in past_command.record.outcomes if can_affect_outcome(outcome, change)]
        is_boundary = _is_reaction_window_boundary(past_command)
        if is_boundary:  # only the outcomes at its end, which have the current clock, can be changed
            current_event_indexes = [
                index for index, event in enumerate(past_command.entry.events) if event.clock == state.encounter.clock
            ]
            outcomes = [outcome for outcome in outcomes if outcome.event_index in current_event_indexes]
        if outcomes:
            return past_command, outcomes
        if is_boundary:
            break
        targets_only_reactor = change.target_ids == (change.reactor_id,)
        if targets_only_reactor and _is_combatant_involved(past_command.record, change.target_ids[0]):
            raise UserError(
                "A reaction answers the latest command in which its user rolled or was targeted, and this one would "
                "not count in “{line}”.",
                line=truncate_text(past_command.entry.command_line),
            )
        turn_count += _count_started_turns(state, past_command)
        if not _is_within_reaction_window(state, past_command.encounter_before, change, turn_count):
            break
    if change.reactor_id:
        window_description = _("A reaction reaches back to the previous turn")
    else:
        window_description = _("“late” reaches back one round")
    raise UserError(
        "There is no recent roll or hit in which that would have counted. {reach}, and never past the end of a fight, "
        "a wait or a rest. “amend” changes an older roll.",
        reach=window_description,
    )


def _is_reaction_window_boundary(past_command: PastCommand) -> bool:
    """Return whether `past_command` ended a fight, or was a wait or a rest."""
    events = past_command.entry.events
    is_wait = isinstance(past_command.record.command, AdvanceClockCommand) and bool(events)
    return is_wait or any(event.code in _BOUNDARY_EVENT_CODES for event in events)


def _is_combatant_involved(record: CommandRecord, combatant_id: int) -> bool:
    """Return whether the combatant with `combatant_id` rolled, attacked or was targeted in `record`."""
    targets = None if record.command.is_edit_only else find_command_targets(record.command)
    return (
        (targets is not None and combatant_id in targets.ids)
        or any(combatant_id in (outcome.combatant_id, outcome.attacker_id) for outcome in record.outcomes)
        or any(parse_roller_id(key) == combatant_id for key in record.draws)
    )


def _count_started_turns(state: GameState, past_command: PastCommand) -> int:
    """Return the number of turns that started in `past_command`, including those that `round` skipped."""
    turn_count = sum(1 for event in past_command.entry.events if event.code in _TURN_START_EVENT_CODES)
    if not isinstance(past_command.record.command, NextRoundCommand):
        return turn_count
    if active_combatant := past_command.encounter_before.active_combatant:
        context = replace(state, encounter=past_command.encounter_before).create_context()
        next_index = context.get_turn_index(active_combatant.id) + context.count_turn_members(active_combatant.id)
        turn_count += sum(1 for combatant in context.combatants[next_index:] if context.is_up(combatant))
    return turn_count


def _is_within_reaction_window(
    state: GameState, past_encounter: Encounter, change: RetroactiveChange, turn_count: int
) -> bool:
    """Return whether `change` may apply to the command that produced `past_encounter`, `turn_count` turns ago."""
    fight = state.encounter.fight
    past_fight = past_encounter.fight
    if not fight:  # outside a fight, only a wait or a rest advances the clock
        return True
    if change.reactor_id:
        return past_fight is not None and turn_count <= 1
    round_count = fight.round - (past_fight.round if past_fight else 1)
    if round_count != 1 or not past_fight:
        return round_count == 0
    # In the previous round, the window starts at the turn of the combatant that is now active.
    past_context = replace(state, encounter=past_encounter).create_context()
    if past_encounter.find_combatant(fight.active_id):
        start_index = past_context.get_turn_index(fight.active_id)
    else:
        start_index = state.create_context().get_turn_index(fight.active_id)
    return past_context.get_turn_index(past_fight.active_id) >= start_index
