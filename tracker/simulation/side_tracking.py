"""A rules context that tracks which combatants are up on each side of a simulated fight."""

import random

from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset
from tracker.simulation.enumeration import SamplingDice

_STALE_VERSION = -1


class SideTrackingContext(RulesContext):
    """A context that updates its lists of up combatants incrementally, so that an attack costs no more in a crowd."""

    __slots__ = ("_up_ids_by_side", "_up_ids_version")

    def __init__(self, ruleset: Ruleset, encounter: Encounter) -> None:
        super().__init__(ruleset, encounter, SamplingDice(0))
        # Indexed by `is_foe_side`: the party and its allies, then the foes.
        self._up_ids_by_side: tuple[list[int], list[int]] = [], []
        # The `order_version` for which `_up_ids_by_side` is valid.
        self._up_ids_version = _STALE_VERSION

    def replace_combatant(self, combatant: Combatant) -> None:
        previous = self.get_combatant(combatant.id)
        super().replace_combatant(combatant)
        has_changed = previous.effects is not combatant.effects or previous.dead != combatant.dead
        if previous.side != combatant.side or previous.marker != combatant.marker:
            self._up_ids_version = _STALE_VERSION
        elif has_changed and self._up_ids_version == self.order_version and not combatant.marker:
            self._update_up_ids(previous, combatant)

    def _update_up_ids(self, previous: Combatant, combatant: Combatant) -> None:
        was_up = self.is_up(previous)
        is_up = self.is_up(combatant)
        up_ids = self._up_ids_by_side[combatant.side == "foe"]
        if was_up and not is_up:
            up_ids.remove(combatant.id)
        elif is_up and not was_up:
            up_ids.append(combatant.id)

    def _get_or_rebuild_up_ids_by_side(self) -> tuple[list[int], list[int]]:
        if self._up_ids_version != self.order_version:  # a combatant may have been added or removed
            self._up_ids_by_side = [], []
            self._up_ids_version = self.order_version
            for combatant in self.combatants:
                if not combatant.marker and self.is_up(combatant):
                    self._up_ids_by_side[combatant.side == "foe"].append(combatant.id)
        return self._up_ids_by_side

    def has_up_combatant_on_each_side(self) -> bool:
        return all(self._get_or_rebuild_up_ids_by_side())

    def list_up_combatants(self, *, is_foe_side: bool) -> list[Combatant]:
        return list(map(self.get_combatant, self._get_or_rebuild_up_ids_by_side()[is_foe_side]))

    def sample_up_combatants(self, max_count: int, rng: random.Random, *, is_foe_side: bool) -> list[Combatant]:
        """Return at most `max_count` random up combatants of a side, and move them to the end of that side's list."""
        up_ids = self._get_or_rebuild_up_ids_by_side()[is_foe_side]
        sample: list[Combatant] = []
        while up_ids and len(sample) < max_count:
            index = int(rng.random() * len(up_ids))
            sample.append(self.get_combatant(up_ids.pop(index)))
        for combatant in sample:
            up_ids.append(combatant.id)
        return sample
