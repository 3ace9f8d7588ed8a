"""Edits of the turn order. An edit never fires a timer, so these functions adjust the turn-bound timers."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

from msgspec.structs import replace

from tracker.core.model.combatant import Combatant, Timer
from tracker.core.model.encounter import VacatedPosition
from tracker.engine.timer.draft import EncounterDraft, get_initiative_rank

# During an edit, a placeholder combatant with this id marks the vacated position.
_PLACEHOLDER_ID = 0


def group_squad_members(combatants: Sequence[Combatant]) -> list[Combatant]:
    """Return `combatants` with the members of each squad moved to follow its first member."""
    groups: dict[str | int, list[Combatant]] = {}
    for combatant in combatants:
        groups.setdefault(combatant.squad or combatant.id, []).append(combatant)
    return [combatant for group in groups.values() for combatant in group]


def update_turn_timers(draft: EncounterDraft, transform: Callable[[Timer], Timer]) -> None:
    """Replace each turn-bound timer in `draft` with `transform(timer)`."""
    for combatant in draft.combatants:
        if combatant.timers:
            timers = tuple(timer if timer.turn_owner_id is None else transform(timer) for timer in combatant.timers)
            if timers != combatant.timers:
                draft.replace_combatant(replace(combatant, timers=timers))


@contextmanager
def _adjust_turn_timers_on_exit(draft: EncounterDraft) -> Iterator[None]:
    """Adjust the turn-bound timers after the block reorders `draft`.

    A timer that was due on a combatant's Nth next turn still is, and no timer fires twice in one round.
    """
    owner_ids = {timer.turn_owner_id for combatant in draft.combatants for timer in combatant.timers}
    previous_turn_clocks = {
        owner_id: draft.compute_next_turn_clock(owner_id) for owner_id in owner_ids if owner_id is not None
    }
    yield
    shift_seconds_by_owner: dict[int | None, int] = {
        owner_id: draft.compute_next_turn_clock(owner_id) - previous_clock
        for owner_id, previous_clock in previous_turn_clocks.items()
    }

    def shift_timer(timer: Timer) -> Timer:
        if not timer.repeats_each_turn:
            return replace(timer, due=max(draft.clock, timer.due + shift_seconds_by_owner[timer.turn_owner_id]))
        due_instant = draft.get_due_instant(timer)
        current_instant = draft.current_instant
        has_passed = due_instant < current_instant or (due_instant == current_instant and not draft.firing_timer)
        return timer.get_next_occurrence() if has_passed else timer

    update_turn_timers(draft, shift_timer)


@contextmanager
def _edit_turn_order(draft: EncounterDraft, moved_combatants: Sequence[Combatant]) -> Iterator[list[Combatant]]:
    """Yield the turn order without `moved_combatants`, for the block to reinsert them, and then store it in `draft`.

    If the active combatant moves, its previous position is recorded as vacated.
    """
    moved_ids = {combatant.id for combatant in moved_combatants}
    fight = draft.fight
    turn_order = list(draft.combatants)
    vacated = fight.vacated_position if fight else None
    newly_interrupted_ids: tuple[int, ...] = ()
    if fight and not vacated and not draft.firing_timer and fight.active_id in moved_ids:
        active = draft.get_combatant(fight.active_id)
        vacated = VacatedPosition(draft.get_turn_index(active.id), active.initiative or 0, active.side)
        newly_interrupted_ids = tuple(member.id for member in draft.list_turn_members(active.id))
    if vacated:
        placeholder = Combatant(
            id=_PLACEHOLDER_ID, name="", hp=0, max_hp=1, initiative=vacated.initiative, side=vacated.side
        )
        turn_order.insert(vacated.index, placeholder)
    turn_order = [combatant for combatant in turn_order if combatant.id not in moved_ids]
    with _adjust_turn_timers_on_exit(draft):
        yield turn_order
        turn_order = group_squad_members(turn_order)
        if fight and vacated:
            index = _get_index_of_id(turn_order, _PLACEHOLDER_ID)
            del turn_order[index]
            interrupted_ids = fight.interrupted_ids + newly_interrupted_ids
            draft.fight = replace(
                fight, vacated_position=replace(vacated, index=index), interrupted_ids=interrupted_ids
            )
        draft.set_combatants(turn_order)


def _get_index_of_id(combatants: Sequence[Combatant], combatant_id: int) -> int:
    return [combatant.id for combatant in combatants].index(combatant_id)


def _find_last_squad_member(combatants: Sequence[Combatant], squad: str) -> Combatant | None:
    if not squad:
        return None
    return next((combatant for combatant in reversed(combatants) if combatant.squad == squad), None)


def insert_new_combatant(draft: EncounterDraft, combatant: Combatant) -> None:
    """Insert `combatant` after its squad, or else by initiative during a fight, or else at the end."""
    turn_order = draft.combatants
    fight = draft.fight
    vacated = fight.vacated_position if fight else None
    precedes_vacated = vacated is not None and get_initiative_rank(combatant) < get_initiative_rank(vacated)
    if last_member := _find_last_squad_member(turn_order, combatant.squad):
        index = draft.get_combatant_index(last_member.id) + 1
        precedes_vacated = True
    elif fight:
        index = bisect_right(draft.running_max_ranks, get_initiative_rank(combatant))
        if vacated and precedes_vacated:
            index = min(index, vacated.index)
        # Do not split another squad.
        while 0 < index < len(turn_order) and turn_order[index].squad == turn_order[index - 1].squad != "":
            index += 1
    else:
        index = len(turn_order)
    draft.insert_combatant(index, combatant)
    if fight and vacated and (index < vacated.index or (index == vacated.index and precedes_vacated)):
        draft.fight = replace(fight, vacated_position=replace(vacated, index=vacated.index + 1))


def reposition_by_initiative(draft: EncounterDraft, combatants: Sequence[Combatant]) -> None:
    """Move each of `combatants` before the first combatant that it outranks. The others keep their order."""
    with _edit_turn_order(draft, combatants) as turn_order:
        # The running maximum is sorted even if the turn order was edited manually, so it can be bisected.
        running_max_ranks = list(accumulate(map(get_initiative_rank, turn_order), max))
        for combatant in combatants:
            rank = get_initiative_rank(combatant)
            index = bisect_right(running_max_ranks, rank)
            turn_order.insert(index, combatant)
            running_max_ranks.insert(index, rank)


def move_combatants(draft: EncounterDraft, combatants: Sequence[Combatant], anchor: Combatant, *, after: bool) -> None:
    """Move `combatants` directly before or `after` the turn of `anchor`, which includes its squad."""
    neighbor = draft.list_turn_members(anchor.id)[-1 if after else 0]
    with _edit_turn_order(draft, combatants) as turn_order:
        index = _get_index_of_id(turn_order, neighbor.id)
        if after:
            index += 1
        turn_order[index:index] = combatants


def apply_squad_changes(draft: EncounterDraft, updated_combatants: Sequence[Combatant], leader_id: int) -> None:
    """Store `updated_combatants` and regroup: new members follow `leader_id`, and former members follow their squad."""
    updated_by_id = {combatant.id: combatant for combatant in updated_combatants}
    new_members = [combatant for combatant in updated_combatants if combatant.squad and combatant.id != leader_id]
    with _edit_turn_order(draft, new_members) as turn_order:
        turn_order[:] = [updated_by_id.get(combatant.id, combatant) for combatant in turn_order]
        turn_order += new_members
    # An active combatant that only joined an adjacent squad has not moved.
    fight = draft.fight
    if fight and fight.vacated_position and draft.get_turn_index(fight.active_id) <= fight.vacated_position.index:
        last_member = draft.list_turn_members(fight.active_id)[-1]
        if fight.vacated_position.index <= draft.get_combatant_index(last_member.id) + 1:
            draft.fight = replace(fight, vacated_position=None)


def interrupt_active_turn(draft: EncounterDraft, holders: Sequence[Combatant]) -> None:
    """Move `holders` directly before the active combatant and give them the turn. The interrupted turn resumes next."""
    fight = draft.fight
    assert fight
    holder_ids = {holder.id for holder in holders}
    active_ids = [member.id for member in draft.list_turn_members(fight.active_id)]
    index = fight.vacated_position.index if fight.vacated_position else draft.get_turn_index(fight.active_id)
    preceding = [combatant for combatant in draft.combatants[:index] if combatant.id not in holder_ids]
    following = [combatant for combatant in draft.combatants[index:] if combatant.id not in holder_ids]
    with _adjust_turn_timers_on_exit(draft):
        draft.set_combatants([*preceding, *holders, *following])
        interrupted_ids = (*fight.interrupted_ids, *active_ids)
        draft.fight = replace(fight, active_id=holders[0].id, interrupted_ids=interrupted_ids, vacated_position=None)


def remove_from_turn_order(draft: EncounterDraft, removed_ids: frozenset[int]) -> None:
    """Remove the combatants in `removed_ids`. Timers bound to their turns move to their squad or to the next turn."""
    remaining_indexes = [index for index, combatant in enumerate(draft.combatants) if combatant.id not in removed_ids]
    first_member_id_by_squad = {
        combatant.squad: combatant.id
        for combatant in reversed(draft.combatants)
        if combatant.squad and combatant.id not in removed_ids
    }

    def find_squad_member_id(combatant_id: int) -> int | None:
        return first_member_id_by_squad.get(draft.get_combatant(combatant_id).squad)

    def get_successor(combatant_id: int) -> tuple[int, bool]:
        """Return the id of the next remaining combatant, and whether the search wrapped around."""
        position = bisect_right(remaining_indexes, draft.get_combatant_index(combatant_id))
        successor = draft.combatants[remaining_indexes[position % len(remaining_indexes)]]
        return successor.id, position == len(remaining_indexes)

    def reassign_timer(timer: Timer) -> Timer:
        if timer.turn_owner_id is None or timer.turn_owner_id not in removed_ids:
            return timer
        if member_id := find_squad_member_id(timer.turn_owner_id):
            return replace(timer, turn_owner_id=member_id)
        successor_id, has_wrapped = get_successor(timer.turn_owner_id)
        due = timer.due + draft.round_seconds if has_wrapped else timer.due
        return replace(timer, turn_owner_id=successor_id, at_turn_end=False, due=due)

    if fight := draft.fight:
        update_turn_timers(draft, reassign_timer)
        active_id = fight.active_id
        if active_id in removed_ids:
            active_id = find_squad_member_id(active_id) or get_successor(active_id)[0]
        interrupted_ids = tuple(
            combatant_id for combatant_id in fight.interrupted_ids if combatant_id not in removed_ids
        )
        fight = replace(fight, active_id=active_id, interrupted_ids=interrupted_ids)
        with _adjust_turn_timers_on_exit(draft):
            draft.fight = fight
        if vacated := fight.vacated_position:
            vacated_index = bisect_right(remaining_indexes, vacated.index - 1)
            draft.fight = replace(fight, vacated_position=replace(vacated, index=vacated_index))
    draft.set_combatants([draft.combatants[index] for index in remaining_indexes])
