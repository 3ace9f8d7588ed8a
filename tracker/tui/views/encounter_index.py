"""An index of the encounter's combatants for the board, reused across the commands that do not affect it."""

from collections.abc import Mapping, Sequence

from tracker.core.model.combatant import Combatant
from tracker.engine.ruleset import Ruleset
from tracker.game.state import GameState
from tracker.simulation.triage import find_first_to_die, get_threat_level


class EncounterIndex:
    """Counts and lists of turn-order indexes, by category. A friend is a party member or an ally."""

    def __init__(self, state: GameState) -> None:
        ruleset = state.ruleset
        combatants = state.encounter.combatants
        self._state = state
        # A large encounter is mostly unaffected foes, so this is the only pass that visits them.
        notable = [
            (index, combatant)
            for index, combatant in enumerate(combatants)
            if combatant.effects
            or combatant.timers
            or combatant.dead
            or combatant.squad
            or combatant.marker
            or combatant.side != "foe"
        ]
        foes = [(index, combatant) for index, combatant in notable if combatant.side == "foe"]
        self.dead_foe_indexes = [index for index, combatant in notable if combatant.is_dead_foe]
        self.affected_foe_indexes = [index for index, foe in foes if foe.effects]
        self.friend_indexes = [
            index for index, combatant in notable if combatant.side != "foe" and not combatant.marker
        ]
        squad_member_indexes = [index for index, combatant in notable if combatant.squad]
        # The start index of each row of the initiative list. Dead foes have no row.
        self.row_start_indexes = _compute_row_start_indexes(combatants, self.dead_foe_indexes, squad_member_indexes)

        unaffected_foe_count = len(combatants) - len(notable)
        living_foes = [foe for _, foe in foes if not foe.dead and not foe.marker]
        friends = [combatants[index] for index in self.friend_indexes]
        self.standing_friend_count = sum(1 for friend in friends if ruleset.is_up(friend))
        self.standing_foe_count = unaffected_foe_count + sum(1 for foe in living_foes if ruleset.is_up(foe))
        self.living_count = unaffected_foe_count + len(living_foes) + sum(1 for friend in friends if not friend.dead)

        self.harmful_timer_owner_indexes = {
            index for index, combatant in notable if combatant.timers and _has_harmful_timer(ruleset, combatant)
        }
        self._update_friend_ranking()

    def _update_friend_ranking(self) -> None:
        ruleset = self._state.ruleset
        encounter = self._state.encounter
        friends_by_index = {index: encounter.combatants[index] for index in self.friend_indexes}
        self.endangered_friend_indexes = _rank_endangered_friends(ruleset, friends_by_index)
        first_to_die = find_first_to_die(ruleset, friends_by_index.values())
        self.most_endangered_index = encounter.index_by_id[first_to_die.id] if first_to_die else None

    def try_incremental_update(self, state: GameState) -> bool:
        """Update the index to `state` and return True, or return False if it must be rebuilt."""
        ruleset = state.ruleset
        old_encounter = self._state.encounter
        new_encounter = state.encounter
        if new_encounter is old_encounter:
            return True
        if ruleset is not self._state.ruleset or len(old_encounter.combatants) != len(new_encounter.combatants):
            return False
        for old, new in old_encounter.list_changed_combatant_pairs(new_encounter):
            if _get_index_dependencies(ruleset, old) != _get_index_dependencies(ruleset, new):
                return False
        self._state = state
        self._update_friend_ranking()
        return True


def _has_harmful_timer(ruleset: Ruleset, combatant: Combatant) -> bool:
    return any(timer.kind in ruleset.harmful_timer_kinds for timer in combatant.timers)


def _get_index_dependencies(ruleset: Ruleset, combatant: Combatant) -> object:
    """Return all the values of `combatant` that the index depends on."""
    is_affected_foe = combatant.side == "foe" and bool(combatant.effects)
    return (
        combatant.id,
        combatant.side,
        combatant.squad,
        combatant.marker,
        ruleset.get_combatant_status(combatant),
        is_affected_foe,
        _has_harmful_timer(ruleset, combatant),
    )


def _compute_row_start_indexes(
    combatants: Sequence[Combatant], dead_foe_indexes: list[int], squad_member_indexes: list[int]
) -> Sequence[int]:
    """Return the sorted start indexes of the units that contain a member other than a dead foe."""
    if not dead_foe_indexes and not squad_member_indexes:
        return range(len(combatants))
    start_by_squad: dict[str, int] = {}
    for index in squad_member_indexes:
        start_by_squad.setdefault(combatants[index].squad, index)
    listed_member_indexes = set(squad_member_indexes).difference(dead_foe_indexes)
    squad_starts = {start_by_squad[combatants[index].squad] for index in listed_member_indexes}
    single_starts = set(range(len(combatants))).difference(dead_foe_indexes, squad_member_indexes)
    return sorted(squad_starts | single_starts)


def _rank_endangered_friends(ruleset: Ruleset, friends_by_index: Mapping[int, Combatant]) -> list[int]:
    """Return the indexes of the friends that are down or losing HP, most endangered first."""
    rank_by_index = {
        index: (not ruleset.is_up(friend), get_threat_level(ruleset, friend))
        for index, friend in friends_by_index.items()
        if friend.effects
    }
    endangered_indexes = [index for index, rank in rank_by_index.items() if any(rank)]
    return sorted(endangered_indexes, key=rank_by_index.__getitem__, reverse=True)
