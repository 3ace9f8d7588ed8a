"""The undo and redo stacks: persistent linked lists of history entries, which also hold the journal."""

from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec import Struct, field
from msgspec.structs import replace

from tracker.core.dice.live_dice import RecordedDraw
from tracker.core.model.encounter import Encounter
from tracker.core.model.events import Audience, Event, Severity, register_event_type
from tracker.core.model.replay_state import Outcome
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import RulesetSource

JOURNAL_GAP_EVENT = register_event_type(
    "journal_gap", "Part of the journal is missing here", Severity.WARNING, Audience.GM
)
MANUAL_EDIT_EVENT = register_event_type(
    "edited_by_hand", "The save was edited by hand", Severity.CAUTION, Audience.GM, is_routine=True
)
CORRECTED_EVENT = register_event_type("corrected", "Corrected: {line}", Severity.CAUTION, Audience.GM)
COMMAND_SKIPPED_EVENT = register_event_type(
    "left_out", "Left out, since it can no longer be played: {line}", Severity.CAUTION, Audience.GM
)
EMPTY_GROUP_EVENT = register_event_type(
    "empty_group", "“{line}” now does nothing: its group is empty", Severity.CAUTION, Audience.GM
)
NO_TIMER_DUE_EVENT = register_event_type(
    "nothing_due", "“{line}” now does nothing: nothing is due", Severity.CAUTION, Audience.GM
)
OVERRIDE_KEPT_EVENT = register_event_type(
    "ruling_kept", "The ruling “{ruling:ruling}” on {name} is kept", Severity.CAUTION, Audience.GM
)
OVERRIDE_DROPPED_EVENT = register_event_type(
    "ruling_dropped",
    "The ruling “{ruling:ruling}” on {name} is dropped: its roll is no longer made, or has a new result",
    Severity.CAUTION,
    Audience.GM,
)
# The codes of the events that a correction emits in addition to its changes.
CORRECTION_NOTICE_CODES = frozenset(
    event_type.code
    for event_type in (
        COMMAND_SKIPPED_EVENT,
        EMPTY_GROUP_EVENT,
        NO_TIMER_DUE_EVENT,
        OVERRIDE_KEPT_EVENT,
        OVERRIDE_DROPPED_EVENT,
    )
)
RULESET_CHANGED_EVENT = register_event_type("rules_changed", "The rules are now {rules}", Severity.CAUTION, Audience.GM)
POSTED_EVENT = register_event_type("posted", "Posted up to here", Severity.QUIET, Audience.GM, is_routine=True)

_ESTIMATED_BYTES_PER_EVENT = 200


class Patch(Struct, frozen=True, omit_defaults=True):
    """The difference between a source encounter and a target encounter."""

    # The target encounter, with only the combatants that differ from the source.
    partial_target: Encounter = field(name="changed")
    # The target's combatant ids in turn order, or None if they are the same as the source's.
    combatant_order: tuple[int, ...] | None = field(default=None, name="order")
    # True if `partial_target` omits the departed combatants because they are the same as the source's.
    has_same_removed_combatants: bool = field(default=False, name="same_departed")
    # The ruleset to restore, if the entry changed it.
    ruleset_source: RulesetSource | None = field(default=None, name="rules")

    @classmethod
    def from_diff(cls, source: Encounter, target: Encounter) -> Patch:
        """Return the patch that transforms `source` into `target`. Combatants are compared by identity."""
        if target.removed_combatants and target.removed_combatants == source.removed_combatants:
            return replace(
                cls.from_diff(source, replace(target, removed_combatants=())), has_same_removed_combatants=True
            )
        if len(source.combatants) == len(target.combatants):
            changed_pairs = source.list_changed_combatant_pairs(target)
            if all(old.id == new.id for old, new in changed_pairs):
                return cls(replace(target, combatants=tuple(new for _old, new in changed_pairs)))
        source_by_id = {combatant.id: combatant for combatant in source.combatants}
        changed_combatants = tuple(
            combatant for combatant in target.combatants if source_by_id.get(combatant.id) is not combatant
        )
        order = tuple(combatant.id for combatant in target.combatants)
        return cls(replace(target, combatants=changed_combatants), order)

    def with_ruleset_change(self, source: Ruleset, target: Ruleset) -> Patch:
        """Return a patch that also switches to the ruleset `target`, unless that is `source`."""
        return self if source is target else replace(self, ruleset_source=target.source)

    def apply_to(self, source: Encounter) -> Encounter:
        """Return the target encounter, rebuilt from `source`."""
        departed = (
            source.removed_combatants if self.has_same_removed_combatants else self.partial_target.removed_combatants
        )
        if self.combatant_order is not None:
            combatants_by_id = {
                combatant.id: combatant for combatant in (*source.combatants, *self.partial_target.combatants)
            }
            combatants = [
                combatants_by_id[combatant_id]
                for combatant_id in self.combatant_order
                if combatant_id in combatants_by_id
            ]
            return replace(self.partial_target, removed_combatants=departed, combatants=tuple(combatants))
        combatants = list(source.combatants)
        for combatant in self.partial_target.combatants:
            index = source.find_index(combatant.id)
            if index is not None:
                combatants[index] = combatant
        target = replace(self.partial_target, removed_combatants=departed, combatants=tuple(combatants))
        target.cache_index_by_id(source.index_by_id)
        return target


class CommandRecord(Struct, frozen=True, omit_defaults=True):
    """The data needed to replay a history entry: its command, its dice draws and its corrections."""

    command: EncounterCommand
    draws: Mapping[str, RecordedDraw] = {}
    outcomes: tuple[Outcome, ...] = ()
    # The ids of the combatants that the command added.
    added_combatant_ids: tuple[int, ...] = field(default=(), name="new_ids")
    # By outcome key: the GM's overrides of that outcome, and the retroactive commands that run just before it.
    overrides: Mapping[str, tuple[str, ...]] = {}
    interruptions: Mapping[str, tuple[EncounterCommand, ...]] = {}


class HistoryEntry(Struct, frozen=True):
    """An executed command, its events, and the patch that undoes it or, on the redo stack, reapplies it."""

    command_line: str
    events: tuple[Event, ...]
    patch: Patch | None
    # None if the entry cannot be replayed: a scene, a manual edit, or an entry from save format 1 or 2.
    record: CommandRecord | None = None
    # True if the entry is on top of replayed entries. Undoing it restores its node's `alternate_branch`.
    is_correction: bool = False


class MarkPostedCommand(EncounterCommand, frozen=True, kw_only=True):
    """Marks the journal as posted up to this entry."""

    record_id = "MarkPosted"

    def run(self, context: RulesContext) -> None:
        context.emit_event(POSTED_EVENT)


class HistoryNode:
    """An immutable node of a history stack. A node from a file loads its patch and its parent lazily."""

    # True if the patch comes from a file, in which case it may not match a manually edited save.
    is_loaded_from_file = False

    def __init__(
        self, entry: HistoryEntry, parent: HistoryNode | None, alternate_branch: HistoryNode | None = None
    ) -> None:
        self._alternate_branch = alternate_branch
        self._entry = entry
        self._parent = parent
        self.events = entry.events
        self.is_undoable = entry.patch is not None
        # The approximate size in a file of this node and its ancestors, used to report progress.
        parent_bytes = parent.cumulative_bytes if parent else 0
        self.cumulative_bytes: int = parent_bytes + _ESTIMATED_BYTES_PER_EVENT * len(entry.events)

    @property
    def entry(self) -> HistoryEntry:
        return self._entry

    @property
    def parent(self) -> HistoryNode | None:
        return self._parent

    @property
    def alternate_branch(self) -> HistoryNode | None:
        """For a correction, the undo stack of the encounter that its patch restores."""
        return self._alternate_branch


def iter_history_nodes(
    stack: HistoryNode | None, on_progress: ProgressCallback = ignore_progress
) -> Iterator[HistoryNode]:
    """Yield the nodes of `stack`, newest first."""
    total_bytes = stack.cumulative_bytes if stack else 0
    node = stack
    while node:
        on_progress(total_bytes - node.cumulative_bytes, total_bytes)
        yield node
        node = node.parent


def iter_journal_events(
    stack: HistoryNode | None, on_progress: ProgressCallback = ignore_progress, max_entries: int | None = None
) -> Iterator[Event]:
    """Yield the events of the latest `max_entries` entries of `stack`, newest first."""
    for node in islice(iter_history_nodes(stack, on_progress), max_entries):
        yield from reversed(node.events)
