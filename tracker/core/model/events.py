"""Journal events and the registry of their types. An event stores a code and values, so any language can render it."""

from collections.abc import Mapping
from enum import Enum, StrEnum, auto

from msgspec import Struct, field

from tracker.core.dice.rolls import Roll
from tracker.core.i18n.messages import Message

EventValue = int | float | str


class Severity(StrEnum):
    """The display style of an event or a status line."""

    QUIET = "quiet"
    PLAIN = "plain"
    GOOD = "good"
    CAUTION = "caution"
    WARNING = "warning"
    DANGER = "danger"


class Audience(Enum):
    """The visibility of an event. Only `presentation.player_view.projection` enforces it."""

    GM = auto()
    PARTY = auto()  # Everyone if the event concerns a party member, and otherwise only the GM.
    EVERYONE = auto()


class EventType(Struct, frozen=True):
    """The definition of an event. Saved journals store its code and the names of its values, so neither may change."""

    code: str
    template: str
    severity: Severity
    audience: Audience
    is_announced: bool = False
    # Shown to the players instead of `template` if the event concerns a combatant outside the party.
    public_message: Message | None = None
    # The event is setup or bookkeeping, which the narrative of a recap omits.
    is_routine: bool = False
    # The event downs or kills a combatant.
    is_incapacitation: bool = False


EVENT_TYPES: dict[str, EventType] = {}


def register_event_type(
    code: str,
    template: str,
    severity: Severity = Severity.PLAIN,
    audience: Audience = Audience.PARTY,
    *,
    is_announced: bool = False,
    public_message: Message | None = None,
    is_routine: bool = False,
) -> EventType:
    """Register and return the type of an event or a breakdown term. Call it in the module that emits `code`."""
    EVENT_TYPES[code] = EventType(code, template, severity, audience, is_announced, public_message, is_routine)
    return EVENT_TYPES[code]


def register_incapacitation_event_type(code: str, template: str) -> EventType:
    """Register and return the type of an event that downs or kills a combatant, and is announced to everyone."""
    EVENT_TYPES[code] = EventType(
        code, template, Severity.DANGER, Audience.EVERYONE, is_announced=True, is_incapacitation=True
    )
    return EVENT_TYPES[code]


class BreakdownTerm(Struct, frozen=True, gc=False):
    """A step of a calculation that the dice do not show, such as a modifier, a margin or a halving."""

    code: str
    values: Mapping[str, EventValue]


class Event(Struct, frozen=True, gc=False, omit_defaults=True):
    """A journal entry. It copies the attributes that its combatants had when it was emitted."""

    code: str
    clock: int
    round: int = 0
    combatant_id: int | None = field(default=None, name="who")
    combatant_name: str = field(default="", name="name")
    values: Mapping[str, EventValue] = {}
    rolls: tuple[Roll, ...] = ()
    is_party_member: bool = field(default=False, name="party")
    hidden: bool = False
    breakdown_terms: tuple[BreakdownTerm, ...] = field(default=(), name="terms")
    time_offset: int = 0
    secret: bool = False
    minion: bool = False
    # The event is one attack roll of a series, which a later event summarizes.
    is_detail: bool = field(default=False, name="detail")
    # The second combatant of an event that has two, such as the target of an attack.
    other_id: int | None = field(default=None, name="other")
    other_name: str = ""
    other_hidden: bool = False
    gender: str = ""
    last_public_name: str = field(default="", name="seen_as")

    @property
    def hp_lost(self) -> int:
        return int(self.values.get("lost", 0))


# A journal written by a later release may contain codes that this release does not register.
_UNKNOWN_EVENT = EventType("", "…", Severity.QUIET, Audience.GM)


def get_event_type(event: Event | BreakdownTerm) -> EventType:
    return EVENT_TYPES.get(event.code, _UNKNOWN_EVENT)


def is_announced(event: Event) -> bool:
    """Return whether `event` is announced. A minion's events appear only in the journal."""
    return get_event_type(event).is_announced and not event.minion


def get_event_severity(event: Event) -> Severity:
    """Return the severity of `event`, which is plain if it is a minion's and would otherwise be announced."""
    event_type = get_event_type(event)
    return Severity.PLAIN if event_type.is_announced and event.minion else event_type.severity
