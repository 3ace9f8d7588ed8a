"""The controller of the open encounter: its game, its autosave, and the GM's selection, marks and announcements."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.parsing.targets import Targets, find_command_targets
from tracker.core.dice.answers import DiceMode
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter, Fight
from tracker.core.model.events import Event, is_announced
from tracker.engine.combat import turns
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.engine.command import Command
from tracker.game.game import Game
from tracker.game.scenes import SCENE_STARTED_EVENT
from tracker.game.state import GameState
from tracker.session.encounter_loader import LoadedEncounter
from tracker.storage.directories import AppDirectories
from tracker.storage.saves.autosave import Autosave
from tracker.tui import offers
from tracker.tui.cache import KeyedCache
from tracker.tui.idle_worker import IdleWorker
from tracker.tui.offers import Offer
lazy from tracker.session.commands.registry import ALL_COMMANDS  # the first frame does not need the commands
lazy from tracker.session.session import Session

# An announcement survives later commands up to these limits, so that fast typing cannot clear it unread.
_MAX_ANNOUNCEMENT_AGE_SECONDS = 6
_MAX_ANNOUNCEMENT_AGE_TURNS = 1
_MAX_ANNOUNCEMENTS = 20


class Announcement(Struct, frozen=True):
    """An important event that the screen displays for a limited time."""

    event: Event
    created_at: float
    elapsed_turn_count: int = 0


class InterruptedWait(NamedTuple):
    """An offer to resume a wait, with the clock and the fight state at which the wait stopped."""

    clock: int
    fight: Fight | None
    offer: Offer

    def find_valid_offer(self, encounter: Encounter) -> Offer | None:
        """Return the offer, or None if the clock or the turn of `encounter` has changed since the interruption."""
        return self.offer if (self.clock, self.fight) == (encounter.clock, encounter.fight) else None


class EncounterController:
    """The game, the autosave and the UI state of one open encounter."""

    def __init__(
        self,
        directories: AppDirectories,
        loaded_encounter: LoadedEncounter,
        dice_mode: DiceMode,
        language: str,
        request_redraw: Callable[[], None],
        *,
        is_preparing_scene: bool,
    ) -> None:
        state = loaded_encounter.state
        self.autosave = Autosave(
            directories, state, loaded_encounter.save_file, request_redraw, is_preparing_scene=is_preparing_scene
        )
        self.source_path = loaded_encounter.source_path
        if is_preparing_scene and self.source_path:
            self.autosave.mark_current_state_as_saved()
        self.game = Game(state, dice_mode, asks_gm=True)
        self._directories = directories
        self._language = language
        self.idle_worker = IdleWorker(request_redraw)
        self.marked_ids: set[int] = set()
        # The squad member that is selected individually, or 0 if there is none.
        self.selected_squad_member_id = 0
        self.announcements: list[Announcement] = []
        self.interrupted_wait: InterruptedWait | None = None
        self._offer_cache = KeyedCache[Offer | None]()
        # The combatant whose abilities the attack prompt lists, while that prompt is open.
        self.prompt_attacker_id: int | None = None
        self.journal_scroll_offset = 0
        self.selected_index = 0
        if fight := state.encounter.fight:
            self.select_combatant(fight.active_id)

    @cached_property
    def session(self) -> Session:
        return Session(ALL_COMMANDS, self._directories, self.game, self._language, self.autosave.save_as)

    @property
    def state(self) -> GameState:
        return self.game.state

    @property
    def selected_combatant(self) -> Combatant | None:
        combatants = self.state.encounter.combatants
        return combatants[min(self.selected_index, len(combatants) - 1)] if combatants else None

    @property
    def pending_offer(self) -> Offer | None:
        """The offer with the highest priority: a reaction, then an interrupted wait, then a reminder."""
        state = self.state
        if offer := self._offer_cache.get_or_compute("reaction", (state,), partial(offers.find_reaction_offer, state)):
            return offer
        if self.interrupted_wait and (offer := self.interrupted_wait.find_valid_offer(state.encounter)):
            return offer
        dependencies = (state, self.selected_index, frozenset(self.marked_ids))
        return self._offer_cache.get_or_compute("reminder", dependencies, self._find_reminder_offer)

    def _find_reminder_offer(self) -> Offer | None:
        return (
            offers.find_remaining_attacks_offer(self.state, self.list_default_attack_targets)
            or offers.find_reveal_offer(self.state)
            or offers.find_legendary_action_offer(self.state, self.list_default_attack_targets)
            or offers.find_readied_action_offer(
                self.state, self.marked_or_selected_combatants, self.list_default_attack_targets
            )
        )

    @property
    def ability_user(self) -> Combatant | None:
        """The attack prompt's attacker, or else the active combatant, or, outside a fight, the selected one."""
        encounter = self.state.encounter
        return (
            encounter.find_combatant(self.prompt_attacker_id) or encounter.active_combatant or self.selected_combatant
        )

    @property
    def marked_or_selected_combatants(self) -> list[Combatant]:
        """The marked combatants or, if there are none, the selected one."""
        if self.marked_ids:
            combatants = self.state.encounter.combatants
            if marked_combatants := [combatant for combatant in combatants if combatant.id in self.marked_ids]:
                return marked_combatants
        selected_combatant = self.selected_combatant
        return [selected_combatant] if selected_combatant else []

    def list_default_attack_targets(self, attacker: Combatant | None) -> list[Combatant]:
        """Return the default targets of an attack by `attacker`.

        They are the marked or selected combatants. In a fight with no marks, an unsuitable selection, such as
        `attacker` itself, is replaced with an enemy, and a squad attacks its target's whole squad.
        """
        encounter = self.state.encounter
        selection = self.marked_or_selected_combatants
        if not attacker or not encounter.fight or self.marked_ids or not selection:
            return selection
        selected_combatant = selection[0]
        active_combatant = encounter.active_combatant
        if active_combatant and active_combatant.is_enemy_of(attacker) and not selected_combatant.is_enemy_of(attacker):
            return [active_combatant]  # `attacker` acts during an enemy's turn
        is_same_unit = selected_combatant.id == attacker.id or (
            attacker.squad and selected_combatant.squad == attacker.squad
        )
        is_unsuitable = is_same_unit or selected_combatant.dead or selected_combatant.marker
        target = self._find_last_hit_or_first_enemy(attacker) if is_unsuitable else selected_combatant
        if not target:
            return selection
        if target.squad and attacker.squad:
            ruleset = self.state.ruleset
            squad_members = [
                combatant
                for combatant in encounter.combatants
                if combatant.squad == target.squad and ruleset.is_up(combatant)
            ]
            return squad_members or [target]
        return [target]

    def find_primary_attack_target(self) -> Combatant | None:
        """Return the first combatant that the attack action would target, or None."""
        attacker = self.ability_user if self.state.encounter.fight else None
        if not attacker or not get_abilities(self.state.ruleset, attacker):
            return None
        target = next(iter(self.list_default_attack_targets(attacker)), None)
        return target if target is not attacker else None

    def _find_last_hit_or_first_enemy(self, attacker: Combatant) -> Combatant | None:
        """Return the enemy that `attacker` last hit, or else its first enemy that is up and not hidden."""
        ruleset = self.state.ruleset
        encounter = self.state.encounter
        last_target = encounter.find_combatant(attacker.last_target_id) if attacker.last_target_id else None
        if last_target and ruleset.is_up(last_target) and last_target.is_enemy_of(attacker):
            return last_target
        for combatant in encounter.combatants:
            if (
                combatant.is_enemy_of(attacker)
                and ruleset.is_up(combatant)
                and not (combatant.marker or combatant.hidden)
            ):
                return combatant
        return None

    def _iter_living_squad_members(self, squad: str) -> Iterator[Combatant]:
        combatants = self.state.encounter.combatants
        return (combatant for combatant in combatants if combatant.squad == squad and not combatant.dead)

    def select_combatant(self, combatant_id: int) -> None:
        """Select `combatant_id`, or keep the selected index if that combatant is no longer in the encounter."""
        index = self.state.encounter.find_index(combatant_id)
        self.select_index(self.selected_index if index is None else index)

    def select_index(self, index: int) -> None:
        """Select the combatant at `index`, clamped to the valid range."""
        self.selected_index = max(0, min(index, len(self.state.encounter.combatants) - 1))

    def narrow_selection_to_member(self) -> None:
        """Make the selection refer to the selected combatant alone, rather than to its squad."""
        self.selected_squad_member_id = self.selected_combatant.id if self.selected_combatant else 0

    def toggle_selected_mark(self) -> None:
        """Toggle the selected combatant's mark, and that of its living squad unless it is selected individually."""
        combatant = self.selected_combatant
        if not combatant:
            return
        combatant_ids = {combatant.id}
        if combatant.squad and combatant.id != self.selected_squad_member_id:
            combatant_ids.update(member.id for member in self._iter_living_squad_members(combatant.squad))
        if combatant.id in self.marked_ids:
            self.marked_ids = self.marked_ids - combatant_ids
        else:
            self.marked_ids = self.marked_ids | combatant_ids

    def select_adjacent_row(self, direction: int) -> None:
        """Select the next row (`direction` 1) or the previous one (-1). A squad has one row, and dead foes none."""
        combatants = self.state.encounter.combatants
        selected_squad = self.selected_combatant.squad if self.selected_combatant else ""
        self.selected_squad_member_id = 0
        stop_index = len(combatants) if direction > 0 else -1
        for index in range(self.selected_index + direction, stop_index, direction):
            combatant = combatants[index]
            if combatant.is_dead_foe or (selected_squad and combatant.squad == selected_squad):
                continue
            if combatant.squad:
                combatant = next(self._iter_living_squad_members(combatant.squad), combatant)
            self.select_combatant(combatant.id)
            return

    def handle_command_result(self, previous_state: GameState, command: Command, events: Sequence[Event]) -> None:
        """Schedule a save and update the selection, marks and announcements, if `command` changed the state."""
        if self.state is previous_state:
            return
        self.autosave.schedule_save(self.state)
        self.idle_worker.cancel_pending_jobs()
        self.journal_scroll_offset = 0
        previous_combatants = previous_state.encounter.combatants
        self.select_combatant(previous_combatants[self.selected_index].id if previous_combatants else 0)
        self._update_selection(previous_state, events)
        self._clear_used_or_stale_marks(find_command_targets(command))
        self._update_announcements(events)

    def _clear_used_or_stale_marks(self, targets: Targets | None) -> None:
        """Clear the marks if they equal `targets`. Otherwise, drop only those of removed combatants."""
        if targets and self.marked_ids == set(targets.ids):
            self.marked_ids = set()
        elif self.marked_ids:
            self.marked_ids &= {combatant.id for combatant in self.state.encounter.combatants}

    def _update_announcements(self, events: Sequence[Event]) -> None:
        """Add the announcements for `events`, and drop those that have expired or been superseded."""
        now = time.monotonic()
        # Only the last event of each combatant is announced: for example, a death supersedes a fall.
        new_announcements = {
            event.combatant_id or id(event): Announcement(event, now) for event in events if is_announced(event)
        }
        event_codes = [event.code for event in events]
        started_turn_count = event_codes.count(turns.TURN_STARTED_EVENT.code)
        min_clock = self.state.encounter.clock - self.state.ruleset.round_seconds
        # An undo has no events. Like a new scene or the end of the fight, it clears the earlier announcements.
        if not events or SCENE_STARTED_EVENT.code in event_codes or turns.FIGHT_ENDED_EVENT.code in event_codes:
            self.announcements = []
        retained_announcements = []
        for announcement in self.announcements:
            elapsed_turn_count = announcement.elapsed_turn_count + started_turn_count
            if (
                now - announcement.created_at < _MAX_ANNOUNCEMENT_AGE_SECONDS
                and elapsed_turn_count <= _MAX_ANNOUNCEMENT_AGE_TURNS
                and announcement.event.clock >= min_clock
                and announcement.event.combatant_id not in new_announcements
            ):
                retained_announcements.append(replace(announcement, elapsed_turn_count=elapsed_turn_count))
        self.announcements = [*retained_announcements, *new_announcements.values()][-_MAX_ANNOUNCEMENTS:]

    def _update_selection(self, previous_state: GameState, events: Sequence[Event]) -> None:
        """Move the selection if a fight or a turn has started, or if the selected squad member has died."""
        active_combatant = self.state.encounter.active_combatant
        if not active_combatant:
            return
        previous_fight = previous_state.encounter.fight
        ends_with_turn_start = bool(events) and events[-1].code == turns.TURN_STARTED_EVENT.code
        if not previous_fight:
            self.select_combatant(active_combatant.id)
        elif previous_fight.active_id != active_combatant.id or ends_with_turn_start:
            self._select_likely_target(active_combatant)
        # The next attack on a squad must target a living member.
        selected_combatant = self.selected_combatant
        if selected_combatant and selected_combatant.dead and selected_combatant.squad:
            living_members = self._iter_living_squad_members(selected_combatant.squad)
            self.select_combatant(next(living_members, selected_combatant).id)

    def _select_likely_target(self, attacker: Combatant) -> None:
        ruleset = self.state.ruleset
        last_target = self.state.encounter.find_combatant(attacker.last_target_id) if attacker.last_target_id else None
        has_abilities = bool(get_abilities(ruleset, attacker))
        if last_target and ruleset.is_up(last_target) and (last_target.is_enemy_of(attacker) or not has_abilities):
            self.select_combatant(last_target.id)
        elif has_abilities and not self._is_selection_valid_target(attacker):
            # If the selection did not move, the attack action could target an ally.
            target = self._find_last_hit_or_first_enemy(attacker) or attacker
            self.select_combatant(target.id)

    def _is_selection_valid_target(self, attacker: Combatant) -> bool:
        target = self.selected_combatant
        if not target:
            return False
        return target.is_enemy_of(attacker) and self.state.ruleset.is_up(target) and not target.marker
