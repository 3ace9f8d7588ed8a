"""The immutable `Encounter` type, with its fight state and alarms."""

from functools import cached_property

from msgspec import Struct, field

from tracker.core.model.combatant import Combatant, Side
from tracker.core.model.combatant_cache import iter_changed_indexes


class VacatedPosition(Struct, frozen=True, forbid_unknown_fields=True):
    """The active combatant's position in the turn order before it was moved. The next turn continues from there."""

    index: int
    initiative: int | float
    side: Side


class Fight(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """The round and turn state of a fight in progress."""

    round: int
    active_id: int = field(name="active")
    # Combatants later in the order whose turn already began this round: a held turn interrupted them, or they moved.
    interrupted_ids: tuple[int, ...] = field(default=(), name="interrupted")
    vacated_position: VacatedPosition | None = field(default=None, name="vacated")


class Alarm(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A named timer that belongs to the encounter, and may repeat or execute a command."""

    name: str
    due: int
    interval_seconds: int = field(default=0, name="every")
    command: str = ""
    # If a trigger set the alarm: the trigger's owner, which `command` refers to as `self`.
    owner_id: int | None = field(default=None, name="set_by")
    in_rounds: bool = False


class Encounter(Struct, frozen=True, kw_only=True, omit_defaults=True, dict=True):
    """All the state that undo restores and a save stores."""

    title: str = ""
    clock: int = 0
    fight: Fight | None = None
    seed: int = 0
    dice_stream_position: int = field(default=0, name="dice_rolled")
    next_id: int = 1
    combatants: tuple[Combatant, ...] = ()
    # `clock + time_offset` gives the day and the time of day.
    time_offset: int = 0
    # Sorted by due time.
    alarms: tuple[Alarm, ...] = ()
    # Removed combatants that a plugin still tracks.
    removed_combatants: tuple[Combatant, ...] = field(default=(), name="departed")
    # Each scene replaces `title`. Unless it is set explicitly, this is the first title that a scene replaced.
    campaign: str = ""
    # Numbered names that foes released before the players saw them. Numbering in the player view still skips them.
    unseen_names: tuple[str, ...] = ()

    @property
    def world_time(self) -> int:
        return self.clock + self.time_offset

    @cached_property
    def index_by_id(self) -> dict[int, int]:
        """Each combatant's index in `combatants`, by id."""
        return {combatant.id: index for index, combatant in enumerate(self.combatants)}

    def cache_index_by_id(self, index_by_id: dict[int, int]) -> None:
        """Cache a precomputed `index_by_id`. In a large encounter, rebuilding it takes longer than most commands."""
        vars(self)["index_by_id"] = index_by_id

    def find_index(self, combatant_id: int | None) -> int | None:
        return self.index_by_id.get(combatant_id or 0)

    def find_combatant(self, combatant_id: int | None) -> Combatant | None:
        index = self.find_index(combatant_id)
        return None if index is None else self.combatants[index]

    @property
    def active_combatant(self) -> Combatant | None:
        return self.find_combatant(self.fight.active_id) if self.fight else None

    @property
    def party(self) -> list[Combatant]:
        return [combatant for combatant in self.combatants if combatant.side == "party"]

    def list_changed_combatant_pairs(self, other: Encounter) -> list[tuple[Combatant, Combatant]]:
        """Return the combatants of `self` and of `other` at each index where they are not the same object."""
        changed_indexes = iter_changed_indexes(self.combatants, other.combatants)
        return [(self.combatants[index], other.combatants[index]) for index in changed_indexes]
