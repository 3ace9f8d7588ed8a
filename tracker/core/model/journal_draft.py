"""The buffer for the journal events of one command."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from msgspec import Struct
from msgspec.structs import replace

from tracker.core.dice.rolls import Roll
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import BreakdownTerm, Event


class JournalDraft(Struct):
    """The events that a command has emitted, and the state to attach to its next event."""

    events: list[Event] = []
    # False in simulations, which do not read the journal.
    is_recording: bool = True
    # The number of events and rolls so far, including those that were not recorded.
    event_and_roll_count: int = 0
    # Applied to each event that is added while they are set.
    is_secret: bool = False
    is_detail: bool = False
    cause_term: BreakdownTerm | None = None
    # Attached to the next event, as its breakdown.
    pending_rolls: list[Roll] = []
    pending_terms: list[BreakdownTerm] = []
    # A secret effect modified `pending_rolls`, so the players may see the result but not the dice.
    hides_dice: bool = False

    def enter_secret_scope(self, is_secret: bool) -> AbstractContextManager[None]:
        """Return a context manager that, if `is_secret`, hides every event added in its block from the players."""
        return self._mark_events_secret() if is_secret else nullcontext()

    @contextmanager
    def _mark_events_secret(self) -> Iterator[None]:
        was_secret = self.is_secret
        self.is_secret = True
        try:
            yield
        finally:
            self.is_secret = was_secret

    def add_event(self, event: Event, combatant: Combatant | None, other: Combatant | None) -> None:
        """Append `event`, completed with the attributes of `combatant` and `other` and the pending rolls and terms."""
        terms = (*self.pending_terms, self.cause_term) if self.cause_term else tuple(self.pending_terms)
        event = replace(
            event,
            rolls=tuple(self.pending_rolls),
            breakdown_terms=terms,
            secret=self.is_secret,
            is_detail=self.is_detail,
        )
        if self.hides_dice:
            event = replace(event, rolls=tuple(replace(roll, is_party_roll=False) for roll in event.rolls))
        self.pending_rolls = []
        self.pending_terms = []
        self.hides_dice = False
        if combatant:
            event = replace(
                event,
                combatant_id=combatant.id,
                combatant_name=combatant.name,
                is_party_member=combatant.side == "party",
                hidden=combatant.hidden or combatant.marker,
                secret=self.is_secret or combatant.has_secret_condition(str(event.values.get("condition"))),
                minion=combatant.minion,
                gender=combatant.gender,
                last_public_name=combatant.last_public_name,
            )
        if other:
            event = replace(event, other_id=other.id, other_name=other.name, other_hidden=other.hidden)
        self.events.append(event)
