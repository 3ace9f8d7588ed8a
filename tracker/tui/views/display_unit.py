"""Display units and their highlights.

A unit is a combatant or a squad, with one list row and one panel. It is identified by its start index, which is the
index of its first member in the turn order.
"""

from collections.abc import Sequence

from msgspec import Struct

from tracker.core.model.combatant import Combatant
from tracker.tui.controller import EncounterController
from tracker.tui.views.hp_bar import get_displayed_hp


class DisplayUnit(Struct, frozen=True):
    """A single combatant, or all the members of a squad, including the dead ones."""

    members: tuple[Combatant, ...]

    @property
    def first_member(self) -> Combatant:
        return self.members[0]

    @property
    def living_members(self) -> list[Combatant]:
        return [member for member in self.members if not member.dead]

    @property
    def hp_and_max_hp(self) -> tuple[int, int]:
        """The current and maximum HP. For a squad, they are summed over the living members."""
        if not self.first_member.squad:
            return get_displayed_hp(self.first_member), self.first_member.max_hp
        living_members = self.living_members
        hp = sum(max(0, member.hp) for member in living_members)
        max_hp = sum(member.max_hp for member in living_members)
        return hp, max_hp or 1

    @property
    def click_target(self) -> int:
        """The id that a click on the unit selects: that of its first living member, if there is one."""
        return next(iter(self.living_members), self.first_member).id


def get_unit_start_index(combatants: Sequence[Combatant], index: int) -> int:
    """Return the start index of the unit that contains `combatants[index]`."""
    squad = combatants[index].squad
    while squad and index > 0 and combatants[index - 1].squad == squad:
        index -= 1
    return index


def build_display_unit(combatants: tuple[Combatant, ...], start_index: int) -> DisplayUnit:
    """Return the unit whose first member is `combatants[start]`."""
    squad = combatants[start_index].squad
    end = start_index + 1
    while squad and end < len(combatants) and combatants[end].squad == squad:
        end += 1
    return DisplayUnit(combatants[start_index:end])


class UnitHighlight(Struct, frozen=True):
    """The selection and turn state that affects how one unit is rendered."""

    # The id of the selected member, or 0 if none is selected.
    selected_id: int = 0
    is_acting: bool = False
    marked_ids: frozenset[int] = frozenset()
    is_most_endangered: bool = False
    # Whether the attack key would target this unit.
    is_targeted: bool = False


_NO_HIGHLIGHT = UnitHighlight()


class BoardHighlights:
    """The start indexes of the selected, acting, most endangered and targeted units, and the marked combatants."""

    def __init__(
        self, controller: EncounterController, most_endangered_index: int | None, target: Combatant | None = None
    ) -> None:
        """`most_endangered_index` locates the most endangered friend, and `target` is the attack key's target."""
        encounter = controller.state.encounter
        combatants = encounter.combatants

        def get_start_index(combatant_id: int) -> int:
            return get_unit_start_index(combatants, encounter.index_by_id[combatant_id])

        selected_combatant = controller.selected_combatant
        self._selected_id = selected_combatant.id if selected_combatant else 0
        self._marked_ids = frozenset(controller.marked_ids)
        self.selected_start_index = get_start_index(self._selected_id)
        self.acting_start_index = get_start_index(encounter.fight.active_id) if encounter.fight else None
        self.most_endangered_start_index: int | None = None
        if most_endangered_index is not None:
            self.most_endangered_start_index = get_unit_start_index(combatants, most_endangered_index)
        self.targeted_start_index = get_start_index(target.id) if target else None
        # Pinned units are always visible.
        unique_indexes = dict.fromkeys(
            (self.selected_start_index, self.acting_start_index, self.most_endangered_start_index)
        )
        self.pinned_start_indexes = [index for index in unique_indexes if index is not None]

    def get_highlight(self, start_index: int, unit: DisplayUnit) -> UnitHighlight:
        """Return the highlight of `unit`, whose start index is `start_index`."""
        if (
            not self._marked_ids
            and start_index not in self.pinned_start_indexes
            and start_index != self.targeted_start_index
        ):
            return _NO_HIGHLIGHT
        return UnitHighlight(
            selected_id=self._selected_id if start_index == self.selected_start_index else 0,
            is_acting=start_index == self.acting_start_index,
            marked_ids=self._marked_ids.intersection([member.id for member in unit.members]),
            is_most_endangered=start_index == self.most_endangered_start_index,
            is_targeted=start_index == self.targeted_start_index,
        )
