"""Commands that apply a modifier to an earlier roll: reactions, and effects given with `late`, such as cover."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from tracker.commands.handlers.areas import EnterAreaCommand
from tracker.commands.handlers.attacks import AttackCommand
from tracker.commands.parsing.targets import Targets
from tracker.core.dice.live_dice import LiveDice
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Event
from tracker.core.model.replay_state import Outcome
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.combat import areas, health, turn_budget
from tracker.engine.combat.abilities import is_harmful
from tracker.engine.combat.areas import HeldArea
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.engine.command import EncounterCommand, RetroactiveChange
from tracker.game import history
from tracker.game.execution import AwaitingDiceError, CommandResult
from tracker.game.reaction_window import can_affect_outcome, require_changeable_outcomes
from tracker.game.replay import MAX_ENTRIES_SEARCHED, HistoryRewrite, execute_rewritten_command, replay_later_commands
from tracker.game.state import GameState

# Each trial replays the latest command, which can be a volley against a whole army.
_MAX_AURA_TRIAL_COUNT = 8


def _execute_as_interruption(
    state: GameState, command: EncounterCommand, change: RetroactiveChange, dice: LiveDice, max_entries: int
) -> tuple[HistoryRewrite, CommandResult, Outcome]:
    """Replay the latest command that `change` can affect, with `command` just before the first outcome it changes.

    Return the rewrite, its result and that outcome. Raise `UserError` if no outcome changes.
    """
    past_command, candidate_outcomes = require_changeable_outcomes(state, change, max_entries)
    record = past_command.record
    initial_stream_position = dice.stream_position
    initial_queue = dice.queued_answers
    last_error = UserError(
        "That would change nothing in “{line}”: with it, every roll there comes out the same. Nothing is spent.",
        line=truncate_text(past_command.entry.command_line),
    )
    for outcome in candidate_outcomes:
        interruptions = {**record.interruptions, outcome.key: (*record.interruptions.get(outcome.key, ()), command)}
        rewrite = HistoryRewrite(
            past_command, replace(record, interruptions=interruptions), past_command.entry.command_line
        )
        try:
            result = execute_rewritten_command(state, rewrite, dice)
        except AwaitingDiceError as error:
            # Do not prompt for dice if `outcome` is already known to be unchanged.
            if _has_outcome_changed(outcome, change, record.outcomes, error.outcomes):
                raise
        except UserError as error:
            last_error = error
        else:
            if _has_outcome_changed(outcome, change, record.outcomes, _get_latest_outcomes(result.state)):
                return rewrite, result, outcome
        dice.stream_position = initial_stream_position
        dice.queued_answers = initial_queue
    raise last_error


def _has_outcome_changed(
    outcome: Outcome, change: RetroactiveChange, old_outcomes: Sequence[Outcome], new_outcomes: Sequence[Outcome]
) -> bool:
    """Return whether `outcome` differs between `old_outcomes` and `new_outcomes`, or now inflicts a condition."""
    is_attack_roll = outcome.kind == "strike"
    if is_attack_roll and outcome.result > 0 and "inflicts" in change.modifiers:
        return True
    attack_key_prefix = outcome.key.rpartition("/")[0] + "/"

    def is_compared(other: Outcome) -> bool:
        # An attack roll includes its damage, which in some rulesets depends on the margin of the roll.
        is_attack_damage = is_attack_roll and other.kind == "damage" and other.key.startswith(attack_key_prefix)
        return other.key == outcome.key or is_attack_damage

    def list_results(outcomes: Sequence[Outcome]) -> list[tuple[str, int]]:
        return [(other.key, other.result) for other in outcomes if is_compared(other)]

    return list_results(new_outcomes) != list_results(old_outcomes)


def execute_retroactive_command(
    state: GameState,
    command: EncounterCommand,
    change: RetroactiveChange,
    line: str,
    dice: LiveDice,
    on_progress: ProgressCallback = ignore_progress,
) -> CommandResult:
    """Insert `command` into the latest command that `change` can affect, then replay the later commands."""
    rewrite, result, _outcome = _execute_as_interruption(state, command, change, dice, MAX_ENTRIES_SEARCHED)
    return replay_later_commands(
        state, rewrite, result, line, dice, skips_conflicts=change.skips_conflicts, on_progress=on_progress
    )


class AvailableReaction(NamedTuple):
    """A reaction or an aura of `combatant`, which executing `command` applies to the latest roll."""

    combatant: Combatant
    command: AttackCommand | EnterAreaCommand
    # The event of the roll or the hit that the reaction would change.
    event: Event


def iter_available_reactions(state: GameState) -> Iterator[AvailableReaction]:
    """Yield the auras, then the reactions, that change an outcome of the latest command in their owner's favor."""
    outcomes = _get_latest_outcomes(state)
    yield from _iter_decisive_auras(state, outcomes)
    seen_abilities: set[tuple[int, str]] = set()
    for outcome in outcomes:
        combatant = state.encounter.find_combatant(find_adversely_affected_id(outcome))
        if not combatant:
            continue
        for ability in get_abilities(state.ruleset, combatant):
            if not ability.is_retroactive or (combatant.id, ability.name) in seen_abilities:
                continue
            if not turn_budget.is_within_budget(state.ruleset, combatant, ability):
                continue
            command = AttackCommand(
                targets=Targets.from_combatants([combatant]),
                by=Targets.from_combatants([combatant]),
                name=ability.name,
                is_cast=True,
            )
            with suppress(UserError):
                change = command.build_retroactive_change(state.create_context())
                if change and can_affect_outcome(outcome, change):
                    seen_abilities.add((combatant.id, ability.name))
                    event = dry_run_retroactive_command(state, command, change, max_entries=1)
                    yield AvailableReaction(combatant, command, event)


def _iter_decisive_auras(state: GameState, outcomes: Sequence[Outcome]) -> Iterator[AvailableReaction]:
    """Yield the auras that would have changed one of `outcomes`, had a combatant in it been a member."""
    ruleset = state.ruleset
    held_areas = areas.list_encounter_areas(ruleset, state.encounter.combatants) if outcomes else ()
    trials = (
        (area, member)
        for area in held_areas
        if area.is_aura and area.modifiers and health.can_sustain_effects(ruleset, area.owner)
        for member in _list_candidate_members(state, area, outcomes)
    )
    for area, member in islice(trials, _MAX_AURA_TRIAL_COUNT):
        command = EnterAreaCommand(
            targets=Targets.from_combatants([member]),
            name=area.ability.name,
            by=Targets.from_combatants([area.owner]),
            late=True,
        )
        with suppress(UserError):
            change = RetroactiveChange((member.id,), area.modifiers)
            yield AvailableReaction(area.owner, command, dry_run_retroactive_command(state, command, change, 1))


def _list_candidate_members(state: GameState, area: HeldArea, outcomes: Sequence[Outcome]) -> list[Combatant]:
    """Return the combatants outside `area` whose membership could turn one of `outcomes` in its owner's favor."""
    is_harmful_aura = is_harmful(state.ruleset, area.ability)
    members_by_id = {}
    for outcome in outcomes:
        adversely_affected_id = find_adversely_affected_id(outcome)
        for member in filter(None, map(state.encounter.find_combatant, (outcome.combatant_id, outcome.attacker_id))):
            # A helpful aura concerns an ally that the outcome disfavors, and a harmful one an enemy that it favors.
            if (
                member.is_enemy_of(area.owner) == is_harmful_aura
                and (member.id != adversely_affected_id) == is_harmful_aura
                and not area.list_membership_keys(member)
                and can_affect_outcome(outcome, RetroactiveChange((member.id,), area.modifiers))
            ):
                members_by_id[member.id] = member
    return list(members_by_id.values())


def dry_run_retroactive_command(
    state: GameState, command: EncounterCommand, change: RetroactiveChange, max_entries: int = MAX_ENTRIES_SEARCHED
) -> Event:
    """Return the event of the roll or hit that `command` changes with maximum rolls, or raise `UserError`."""
    rewrite, _result, outcome = _execute_as_interruption(state, command, change, _MaximumDice(0, 0), max_entries)
    return rewrite.past_command.entry.events[outcome.event_index]


def _get_latest_outcomes(state: GameState) -> tuple[Outcome, ...]:
    """Return the outcomes of the latest history entry of `state` that is not a correction."""
    for node in history.iter_history_nodes(state.undo_stack):
        entry = node.entry
        if not entry.is_correction:
            return entry.record.outcomes if entry.record else ()
    return ()


def find_adversely_affected_id(outcome: Outcome) -> int | None:
    """Return the id of the combatant that `outcome` is unfavorable to, or None if there is none."""
    if outcome.kind == "strike":
        return outcome.combatant_id if outcome.result else outcome.attacker_id
    if outcome.kind == "damage":
        return outcome.combatant_id if outcome.result else None
    return None if outcome.result else outcome.combatant_id


class _MaximumDice(LiveDice):
    """Dice whose new rolls show the highest face, so that a trial does not reveal the encounter's next rolls."""

    def roll_stream_face(self, sides: int) -> int:
        return sides
