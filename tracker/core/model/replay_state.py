"""Keys and overrides for the correctable outcomes of a command: its attack rolls, checks and damage."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import Literal

from msgspec import Struct

OutcomeKind = Literal["strike", "save", "check", "damage"]


class Outcome(Struct, frozen=True, array_like=True, gc=False):
    """The result of one attack roll, saving throw, check or damage instance."""

    key: str
    kind: OutcomeKind
    # The combatant that was attacked, rolled the check or took the damage.
    combatant_id: int
    attacker_id: int
    # 0 for a miss or a failure, 1 for a hit or a success, 2 for a critical; or the amount of damage.
    result: int
    # The index, among the command's events, of the first event that reports the outcome.
    event_index: int


class ReplayState(Struct):
    """The state that gives each roll and outcome a key that is stable when the command is replayed with changes."""

    # By outcome key: the GM's overrides, in order, and the callback to run just before the outcome.
    overrides: Mapping[str, Sequence[str]] = {}
    interrupt_callbacks: Mapping[str, Callable[[], None]] = {}
    outcomes: list[Outcome] = []
    # In a replay, from the previous outcomes: the target's id by outcome key, and each target's index by attack key.
    _previous_target_ids: dict[str, int] = {}
    _previous_target_indexes: dict[str, dict[int, int]] = {}
    # The attack rolls in progress, outermost first, as (attacker id, target index, roll index). Keys are numbered
    # within an attack roll, so changing a hit to a miss does not shift the keys of the other rolls.
    attack_roll_stack: list[tuple[int, int, int]] = []
    _allocation_counts: dict[str, int] = {}

    def load_previous_outcomes(self, outcomes: Iterable[Outcome]) -> None:
        """Record the target of each of `outcomes`, so that a replay keeps rolls and overrides with their target."""
        for outcome in outcomes:
            self._previous_target_ids[outcome.key] = outcome.combatant_id
            if outcome.kind == "strike":
                attack_key, target_index, _roll_index = outcome.key.rpartition("/")[0].rsplit(".", 2)
                self._previous_target_indexes.setdefault(attack_key, {})[outcome.combatant_id] = int(target_index)

    def get_overrides(self, key: str, target_id: int) -> Sequence[str]:
        """Return the overrides of the outcome `key`, unless they were made for a target other than `target_id`."""
        if self._previous_target_ids.get(key, target_id) != target_id:
            return ()
        return self.overrides.get(key, ())

    def compute_target_indexes(self, attacker_id: int, target_ids: Sequence[int]) -> Sequence[int]:
        """Return the index that each of `target_ids` has in keys: its previous index, or else the lowest free one."""
        if not self._previous_target_indexes:
            return range(len(target_ids))
        previous_indexes = self._previous_target_indexes.get(f"{self._format_key_prefix()}{attacker_id}", {})
        used_indexes = {previous_indexes[target_id] for target_id in target_ids if target_id in previous_indexes}
        free_indexes = (index for index in count() if index not in used_indexes)
        return [
            previous_indexes[target_id] if target_id in previous_indexes else next(free_indexes)
            for target_id in target_ids
        ]

    def _format_key_prefix(self) -> str:
        return "".join(
            f"{attacker_id}.{target_index}.{roll_index}/"
            for attacker_id, target_index, roll_index in self.attack_roll_stack
        )

    def allocate_key(self, purpose_id: str, combatant_id: int) -> str:
        """Return a new key for `purpose_id` and `combatant_id` in the current attack roll. Duplicates end in `#N`."""
        base_key = f"{self._format_key_prefix()}{purpose_id}@{combatant_id}"
        duplicate_count = self._allocation_counts.get(base_key, 0)
        self._allocation_counts[base_key] = duplicate_count + 1
        return f"{base_key}#{duplicate_count}" if duplicate_count else base_key


def parse_roller_id(key: str) -> int:
    """Return the id of the combatant in a roll's `key`, or 0 for the GM's dice."""
    return int(key.rpartition("@")[2].partition("#")[0])
