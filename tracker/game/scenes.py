"""Commands and helpers that add a parsed roster or scene file to the encounter."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import cast

from msgspec.structs import replace

from tracker.commands import alarms
from tracker.commands.conversion import convert_timer_schedule
from tracker.commands.handlers.add import add_combatants_from_encounter, add_roster
from tracker.commands.parsing.grammar import ParseScope
from tracker.commands.registry import get_setup_command_set
from tracker.commands.removal import finalize_command, remove_combatants
from tracker.commands.spec import CombatantSpec, Roster, SavedEncounter
from tracker.core.dice.answers import DiceNeededError
from tracker.core.dice.live_dice import LiveDice
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, _
from tracker.core.i18n.normalization import normalize_for_search, truncate_text
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter
from tracker.core.model.events import Audience, Event, Severity, register_event_type
from tracker.core.model.names import strip_number_suffix
from tracker.engine.combat import turns
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset
from tracker.engine.timer import turn_order
from tracker.game import history
from tracker.game.state import GameState

SCENE_STARTED_EVENT = register_event_type("scene", "A new scene: {title}", Severity.PLAIN, Audience.EVERYONE)
SETUP_SKIPPED_EVENT = register_event_type(
    "setup_skipped", "Left out, since these rules refuse it: {line}", Severity.CAUTION, Audience.GM
)


def iter_current_scene_events(undo_stack: history.HistoryNode | None, max_entries: int) -> Iterator[Event]:
    """Yield the events of the current scene in the latest `max_entries` entries of `undo_stack`, newest first."""
    events = history.iter_journal_events(undo_stack, max_entries=max_entries)
    return takewhile(lambda event: event.code != SCENE_STARTED_EVENT.code, events)


class ImportRosterCommand(EncounterCommand, frozen=True, kw_only=True):
    """Adds the combatants of `roster` to the encounter."""

    record_id = "Join"
    verb_id = "import"

    roster: Roster

    def run(self, context: RulesContext) -> None:
        add_roster(context, self.roster)

    def resolve_arguments(self, context: RulesContext) -> ImportRosterCommand:
        # The history needs only the number of invalid rows, not their messages.
        blank_errors = (Message(""),) * len(self.roster.row_errors)
        return ImportRosterCommand(roster=replace(self.roster, row_errors=blank_errors, header_key_pairs=()))


class EnterSceneCommand(EncounterCommand, frozen=True, kw_only=True):
    """Ends the fight, removes the foes and markers, and adds the combatants, alarms and setup of `roster`."""

    can_be_replayed = False

    roster: Roster
    # True if the scene was written for another ruleset. Its invalid setup commands are then skipped.
    is_for_other_ruleset: bool = False

    def run(self, context: RulesContext) -> None:
        if context.fight:
            turns.end_fight(context)
            finalize_command(context)
        foes_and_markers = [
            combatant for combatant in context.combatants if combatant.side == "foe" or combatant.marker
        ]
        remove_combatants(context, foes_and_markers, is_silent=True)
        context.emit_event(SCENE_STARTED_EVENT, title=self.roster.title, previous=context.title)
        if not context.campaign:
            context.campaign = context.title
        context.title = self.roster.title
        add_roster(context, _without_dead_or_duplicates(self.roster, context.combatants))
        if self.roster.saved_encounter:
            _import_alarms(context, *self.roster.saved_encounter)
        run_setup_commands(context, self.roster.setup_commands, skips_invalid=self.is_for_other_ruleset)


def _without_dead_or_duplicates(roster: Roster, existing_combatants: Sequence[Combatant]) -> Roster:
    """Return `roster` without dead combatants, and without party members and allies in `existing_combatants`."""
    existing_names = {normalize_for_search(combatant.name) for combatant in existing_combatants}
    existing_base_names = {
        normalize_for_search(strip_number_suffix(combatant.name)) for combatant in existing_combatants
    }

    def is_duplicate(spec: CombatantSpec) -> bool:
        if spec.side not in ("party", "ally"):
            return False
        is_group = spec.count is not None and spec.count.text != "1"
        return normalize_for_search(spec.name or "") in (existing_base_names if is_group else existing_names)

    if not roster.saved_encounter:
        return replace(roster, specs=tuple(spec for spec in roster.specs if not is_duplicate(spec)))
    ruleset, encounter = roster.saved_encounter
    excluded_ids = frozenset(
        combatant.id
        for combatant in encounter.combatants
        if combatant.dead or (combatant.side != "foe" and normalize_for_search(combatant.name) in existing_names)
    )
    encounter = _with_fight_ended_and_ids_removed(ruleset, encounter, excluded_ids)
    return replace(roster, saved_encounter=SavedEncounter(ruleset, encounter))


def _with_fight_ended_and_ids_removed(
    ruleset: Ruleset, encounter: Encounter, excluded_ids: frozenset[int]
) -> Encounter:
    """Return `encounter` with its fight ended and the combatants with `excluded_ids` removed."""
    context = RulesContext(ruleset, encounter, LiveDice(0, 0))
    if context.fight:
        turns.end_fight(context)
    turn_order.remove_from_turn_order(context, excluded_ids)
    return context.build_encounter()


def copy_party_and_clock(source: GameState, target: GameState) -> GameState:
    """Return `target` with the party and the time of `source`."""
    non_party_ids = frozenset(combatant.id for combatant in source.encounter.combatants if combatant.side != "party")
    party = _with_fight_ended_and_ids_removed(source.ruleset, source.encounter, non_party_ids)
    target = replace(target, encounter=replace(target.encounter, clock=party.clock, time_offset=party.time_offset))
    return target.with_irreversible_change(
        lambda context: add_combatants_from_encounter(context, source.ruleset, party)
    )


def _import_alarms(context: RulesContext, scene_ruleset: Ruleset, scene: Encounter) -> None:
    """Set the alarms of `scene` in `context`, clearing any alarm command that the current ruleset rejects."""
    for alarm in scene.alarms:
        alarm = replace(convert_timer_schedule(context, alarm, scene_ruleset, scene.clock), owner_id=None)
        if not alarms.is_alarm_executable(context.ruleset, alarm):
            context.emit_event(SETUP_SKIPPED_EVENT, line=alarm.command)
            alarm = replace(alarm, command="")
        alarms.set_alarm(context, alarm)


def run_setup_commands(context: RulesContext, lines: Sequence[str], *, skips_invalid: bool = False) -> None:
    """Execute the setup `lines` of a file. An invalid line raises `UserError`, or is skipped if `skips_invalid`.

    The commands cannot read the library or other files, so that a file has the same effect on every machine.
    """
    command_set = get_setup_command_set(context.ruleset.catalog)
    for line_number, line in enumerate(lines, 1):
        encounter_before = context.build_encounter()
        verb = line.strip().partition(" ")[0]
        try:
            if not command_set.find_command_class(verb):
                raise UserError(
                    "“{value}” is invalid: expected a command that changes the encounter.",
                    value=truncate_text(line.strip()),
                )
            command = command_set.parse_line(ParseScope(context.ruleset, encounter_before), line)
            cast(EncounterCommand, command).run(context)
            finalize_command(context)
        except DiceNeededError:
            raise
        except UserError as error:
            if not skips_invalid:
                raise error.with_location(_("setup, line {line}", line=line_number)) from None
            context.load_encounter(encounter_before)
            context.emit_event(SETUP_SKIPPED_EVENT, line=line)
    context.json_result = None
