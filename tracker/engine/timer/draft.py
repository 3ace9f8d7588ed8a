"""`EncounterDraft`, the mutable copy of an encounter that one command edits. A rejected command discards it."""

from abc import ABC, abstractmethod
from itertools import accumulate, count
from operator import attrgetter

from msgspec.structs import replace

from tracker.core.dice.rolls import Dice, Roll, RollRequest
from tracker.core.duration import Duration
from tracker.core.model.combatant import SIDES, Combatant, Timer
from tracker.core.model.encounter import Alarm, Encounter, VacatedPosition
from tracker.core.model.events import BreakdownTerm, Event, EventType, EventValue
from tracker.core.model.journal_draft import JournalDraft
from tracker.core.model.names import NameRegistry
from tracker.core.model.replay_state import ReplayState
from tracker.engine.timer.budget import ExecutionBudget

# A point in time: the clock in seconds, the position in the turn order, and whether that turn is ending.
type Instant = tuple[int, float, bool]
type InitiativeRank = tuple[float, int]

# The position of timers that depend only on the clock: after the last turn of a round and before the next round.
BETWEEN_ROUNDS_INDEX = -1

_get_id = attrgetter("id")


def get_instant_clock(instant: Instant) -> int:
    return instant[0]


def get_initiative_rank(combatant: Combatant | VacatedPosition) -> InitiativeRank:
    """Return the sort key of `combatant`: highest initiative first, with ties in the order party, ally, foe."""
    return -(combatant.initiative or 0), SIDES.index(combatant.side)


class EncounterDraft(ABC):
    """The mutable state of an encounter during one command, with its dice, journal and timer arithmetic."""

    # Without slots, attribute access is slower on an object that has more than 30 attributes.
    __slots__ = (
        "_base_encounter",
        "_index_by_id",
        "_is_index_shared",
        "_name_registry",
        "_running_max_ranks",
        "_squad_start_indexes",
        "alarms",
        "budget",
        "campaign",
        "changed_ids",
        "clock",
        "combatants",
        "dice",
        "fight",
        "firing_timer",
        "initial_encounter",
        "journal",
        "next_id",
        "order_version",
        "removed_combatants",
        "reorder_count",
        "replay_state",
        "reserved_ids",
        "round_seconds",
        "round_start_clock",
        "scheduler",
        "time_offset",
        "title",
        "unseen_names",
    )

    def __init__(self, encounter: Encounter, round_seconds: int, dice: Dice) -> None:
        self.round_seconds = round_seconds
        self.dice = dice
        self.journal = JournalDraft()
        self.replay_state = ReplayState()
        self.budget = ExecutionBudget()
        # The timer being fired, whose due instant is the current instant. If None, that is the active combatant's turn.
        self.firing_timer: Timer | None = None
        # In a replay: the ids that the command originally allocated to new combatants.
        self.reserved_ids: list[int] = []
        # For the scheduler: the changed combatants, the number of turn order edits, and the number of reorderings.
        self.changed_ids: set[int] = set()
        self.order_version = 0
        self.reorder_count = 0
        # The scheduler that last consumed `changed_ids`. Any other scheduler must rebuild its queue.
        self.scheduler: object = None
        # The encounter before the command. `load_encounter` does not change it.
        self.initial_encounter = encounter
        self.load_encounter(encounter)

    def load_encounter(self, encounter: Encounter) -> None:
        """Replace the draft's encounter state with that of `encounter`."""
        self._base_encounter = encounter
        self.title = encounter.title
        self.campaign = encounter.campaign
        self.clock = self.round_start_clock = encounter.clock
        self.time_offset = encounter.time_offset
        self.fight = encounter.fight
        self.next_id = encounter.next_id
        self.alarms = encounter.alarms
        self.removed_combatants = encounter.removed_combatants
        self.unseen_names = encounter.unseen_names
        self.set_combatants(list(encounter.combatants), encounter.index_by_id)

    def build_encounter(self, dice_stream_position: int | None = None) -> Encounter:
        """Return an immutable snapshot of the draft, with `dice_stream_position` if it is given."""
        encounter = replace(
            self._base_encounter,
            dice_stream_position=self._base_encounter.dice_stream_position
            if dice_stream_position is None
            else dice_stream_position,
            title=self.title,
            campaign=self.campaign,
            clock=self.clock,
            time_offset=self.time_offset,
            fight=self.fight,
            next_id=self.next_id,
            alarms=self.alarms,
            removed_combatants=self.removed_combatants,
            unseen_names=self.unseen_names,
            combatants=tuple(self.combatants),
        )
        encounter.cache_index_by_id(self._index_by_id)
        self._is_index_shared = True
        return encounter

    @abstractmethod
    def handle_timer(self, combatant: Combatant, timer: Timer) -> Combatant:
        """Run the handler of the due `timer`, and return the updated `combatant`."""

    @abstractmethod
    def handle_alarm(self, alarm: Alarm) -> None:
        """Run the handler of the due `alarm`."""

    @abstractmethod
    def get_timer_phase(self, timer: Timer) -> float:
        """Return the sort key of `timer` among one combatant's timers that are due at the same instant."""

    # Combatants

    def set_combatants(self, combatants: list[Combatant], index_by_id: dict[int, int] | None = None) -> None:
        """Replace the turn order with `combatants`. Pass `index_by_id` to reuse an encounter's index."""
        self.combatants = combatants
        self._index_by_id = index_by_id or {combatant.id: index for index, combatant in enumerate(combatants)}
        # If an `Encounter` shares the dictionary, it must be copied before it is mutated.
        self._is_index_shared = bool(index_by_id)
        self._squad_start_indexes: dict[str, int] = {}
        self._name_registry: NameRegistry | None = None
        self._running_max_ranks: list[InitiativeRank] | None = None
        self.order_version += 1
        self.reorder_count += 1

    def insert_combatant(self, index: int, combatant: Combatant) -> None:
        """Insert `combatant` at `index`, without rebuilding the scheduler's queue or the name registry."""
        self.combatants.insert(index, combatant)
        if self._is_index_shared:
            self._index_by_id = dict(self._index_by_id)
            self._is_index_shared = False
        self._index_by_id.update(zip(map(_get_id, self.combatants[index:]), count(index)))
        self._squad_start_indexes = {}
        if max_ranks := self._running_max_ranks:
            rank = get_initiative_rank(combatant)
            max_ranks.insert(index, max(rank, max_ranks[index - 1]) if index else rank)
            # A combatant that joins its squad may be inserted ahead of its rank, which invalidates the later maximums.
            if index + 1 < len(max_ranks) and max_ranks[index] > max_ranks[index + 1]:
                self._running_max_ranks = None
        self.changed_ids.add(combatant.id)
        self.order_version += 1

    @property
    def name_registry(self) -> NameRegistry:
        """The names in use. After renaming a combatant, call `set_combatants` to invalidate the registry."""
        if self._name_registry is None:
            self._name_registry = NameRegistry(combatant.name for combatant in self.combatants)
        return self._name_registry

    @property
    def running_max_ranks(self) -> list[InitiativeRank]:
        """The maximum initiative rank up to each index. It is sorted even if the turn order was edited manually."""
        if not self._running_max_ranks:
            self._running_max_ranks = list(accumulate(map(get_initiative_rank, self.combatants), max))
        return self._running_max_ranks

    def allocate_id(self) -> int:
        """Consume and return the id for a new combatant, using `reserved_ids` first."""
        new_id = self.reserved_ids.pop(0) if self.reserved_ids else self.next_id
        self.next_id = max(self.next_id, new_id + 1)
        return new_id

    def get_combatant_index(self, combatant_id: int) -> int:
        return self._index_by_id[combatant_id]

    def get_combatant(self, combatant_id: int) -> Combatant:
        return self.combatants[self._index_by_id[combatant_id]]

    def find_combatant(self, combatant_id: int | None) -> Combatant | None:
        index = self._index_by_id.get(combatant_id or 0)
        return None if index is None else self.combatants[index]

    def replace_combatant(self, combatant: Combatant) -> None:
        """Store `combatant` without dispatching any hook."""
        index = self._index_by_id[combatant.id]
        if combatant.timers or self.combatants[index].timers:
            self.changed_ids.add(combatant.id)
        self.combatants[index] = combatant

    def commit_combatant(self, combatant: Combatant) -> None:
        """Store `combatant` and dispatch hooks. Handlers may change any combatant, so earlier copies become stale."""
        self.replace_combatant(combatant)

    @property
    def active_combatant(self) -> Combatant | None:
        return self.get_combatant(self.fight.active_id) if self.fight else None

    def get_turn_index(self, combatant_id: int) -> int:
        """Return the index at which `combatant_id` takes its turn. For a squad, that is its first member's index."""
        index = self._index_by_id[combatant_id]
        squad = self.combatants[index].squad
        if not squad:
            return index
        if squad not in self._squad_start_indexes:
            while index > 0 and self.combatants[index - 1].squad == squad:
                index -= 1
            self._squad_start_indexes[squad] = index
        return self._squad_start_indexes[squad]

    def count_turn_members(self, combatant_id: int) -> int:
        """Return the number of combatants in the turn of `combatant_id`. It runs every turn, so it avoids a list."""
        if not self.combatants[self._index_by_id[combatant_id]].squad:
            return 1
        return len(self.list_turn_members(combatant_id))

    def list_turn_members(self, combatant_id: int) -> list[Combatant]:
        """Return the squad of `combatant_id`, or only that combatant if it has no squad."""
        start_index = self.get_turn_index(combatant_id)
        end_index = start_index + 1
        squad = self.combatants[start_index].squad
        while squad and end_index < len(self.combatants) and self.combatants[end_index].squad == squad:
            end_index += 1
        return self.combatants[start_index:end_index]

    # Time

    def ceil_seconds_to_rounds(self, seconds: int) -> int:
        """Return `seconds` rounded up to a multiple of the round length."""
        return -(-seconds // self.round_seconds) * self.round_seconds

    @property
    def active_position(self) -> float:
        """The position of the current turn in the turn order. A vacated position is halfway between two indexes."""
        assert self.fight
        if self.fight.vacated_position:
            return self.fight.vacated_position.index - 0.5
        return self.get_turn_index(self.fight.active_id)

    def get_due_instant(self, timer: Timer) -> Instant:
        if timer.turn_owner_id is None:
            return timer.due, BETWEEN_ROUNDS_INDEX, False
        position: float = self.get_turn_index(timer.turn_owner_id)
        fight = self.fight
        ends_this_round = timer.at_turn_end and timer.due == self.round_start_clock
        # If the active combatant was moved, its current turn still ends at the vacated position.
        if ends_this_round and fight and fight.vacated_position and position == self.get_turn_index(fight.active_id):
            position = self.active_position
        return timer.due, position, timer.at_turn_end

    @property
    def current_instant(self) -> Instant:
        if self.firing_timer:
            return self.get_due_instant(self.firing_timer)
        if self.fight:
            return self.clock, self.active_position, False
        return self.clock, BETWEEN_ROUNDS_INDEX, True

    @property
    def current_round(self) -> int:
        """The round that contains the current instant, or 0 outside a fight."""
        if not self.fight:
            return 0
        elapsed_seconds = self.clock - self.round_start_clock
        if self.firing_timer and self.firing_timer.turn_owner_id is None:
            elapsed_seconds -= 1  # A timer that is due between two rounds belongs to the earlier one.
        if elapsed_seconds <= 0:
            return self.fight.round
        return self.fight.round + elapsed_seconds // self.round_seconds

    def compute_next_turn_clock(self, combatant_id: int) -> int:
        """Return the start time of the round in which the next turn of `combatant_id` begins."""
        assert self.fight
        round_clock = self.round_start_clock + self.ceil_seconds_to_rounds(self.clock - self.round_start_clock)
        is_interrupted = round_clock == self.round_start_clock and combatant_id in self.fight.interrupted_ids
        has_turn_begun = is_interrupted or self.get_turn_index(combatant_id) <= self.current_instant[1]
        return round_clock + self.round_seconds if has_turn_begun else round_clock

    def create_next_turn_timer(
        self, kind: str, condition: str, combatant_id: int, *, at_turn_end: bool = False
    ) -> Timer:
        """Return a timer due on the next turn of `combatant_id`, or in one round if there is no fight."""
        if not self.fight:
            return Timer(kind, self.clock + self.round_seconds, condition, in_rounds=True)
        return Timer(
            kind, self.compute_next_turn_clock(combatant_id), condition, combatant_id, at_turn_end, in_rounds=True
        )

    def create_each_turn_timer(
        self, kind: str, condition: str, combatant: Combatant, *, at_turn_end: bool, name: str = ""
    ) -> Timer:
        """Return a timer due at the start or end of each turn of `combatant`, including the end of the current one."""
        timer = self.create_next_turn_timer(kind, condition, combatant.id)
        timer = replace(
            timer, at_turn_end=at_turn_end, interval_seconds=self.round_seconds, repeats_each_turn=True, name=name
        )
        if self.fight and at_turn_end:
            previous_occurrence = replace(timer, due=timer.due - self.round_seconds)
            if self.get_due_instant(previous_occurrence) > self.current_instant:
                return previous_occurrence
        return timer

    def create_duration_timer(self, kind: str, condition: str, duration: Duration) -> Timer:
        """Return a timer due after `duration`. In a fight, rounds are counted from the current turn."""
        due = self.clock + duration.to_seconds(self.round_seconds)
        if self.fight and duration.in_rounds:
            turn_owner_id = self.firing_timer.turn_owner_id if self.firing_timer else self.fight.active_id
            if turn_owner_id:
                return Timer(kind, due, condition, turn_owner_id, due_outside_fight=due, in_rounds=True)
        return Timer(kind, due, condition, in_rounds=duration.in_rounds)

    # Dice and events

    def roll_request(self, request: RollRequest) -> Roll:
        """Roll `request` and return the result, which is also attached to the next event."""
        formula = request.formula
        journal = self.journal
        if formula.pools:
            if journal.is_recording and not request.key:
                request = replace(request, key=self.replay_state.allocate_key(request.purpose.id, request.roller.id))
            if journal.is_secret or journal.hides_dice:
                request = replace(request, secret=True)
            roll = self.dice.roll(request)
            journal.event_and_roll_count += 1
        else:
            roll = request.build_roll(formula.compute_total())
        if journal.is_recording and (formula.pools or request.comparison or len(formula.postfix_tokens) > 1):
            journal.pending_rolls.append(roll)
        return roll

    def add_breakdown_term(self, term_type: EventType, /, **values: EventValue) -> None:
        """Attach a calculation step of `term_type` with `values` to the next event."""
        if self.journal.is_recording:
            self.journal.pending_terms.append(BreakdownTerm(term_type.code, values))

    def emit_event(
        self,
        event_type: EventType,
        combatant: Combatant | None = None,
        other: Combatant | None = None,
        /,
        **values: EventValue,
    ) -> None:
        """Add an event of `event_type` with `values` to the journal, about `combatant` and `other` if given."""
        self.journal.event_and_roll_count += 1
        if self.journal.is_recording:
            event = Event(event_type.code, self.clock, self.current_round, values=values, time_offset=self.time_offset)
            self.journal.add_event(event, combatant, other)
