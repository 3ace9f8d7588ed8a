"""The combatant names that players see. No name or number may reveal a hidden combatant."""

from collections import defaultdict
from collections.abc import Iterable

from tracker.core.model.combatant import Combatant
from tracker.core.model.names import strip_number_suffix


class PublicNameResolver:
    """Maps each combatant to its most recent public name. Journal events must be resolved newest first.

    A disguise therefore replaces earlier names, and a combatant that hides keeps the name and the number that the
    players last saw.
    """

    def __init__(self, combatants: Iterable[Combatant], unseen_names: Iterable[str]) -> None:
        self._combatants = list(combatants)
        self._rebuild_indexes(self._combatants)
        for stem, number in map(_split_stem_and_number, unseen_names):
            self._unseen_numbers_by_stem[stem].add(number)

    def _rebuild_indexes(self, combatants: Iterable[Combatant]) -> None:
        self._last_public_names: dict[int, str | None] = {}
        # Both are keyed by stem, which is a name without its number suffix.
        self._seen_numbers_by_stem: dict[str, set[int]] = defaultdict(set)
        self._unseen_numbers_by_stem: dict[str, set[int]] = defaultdict(set)
        self._member_stems_by_squad: dict[str, list[str]] = defaultdict(list)
        for combatant in combatants:
            last_seen_name = combatant.name if combatant.is_visible_to_players else combatant.last_public_name
            self._record_name(combatant.id, combatant.name, last_seen_name)
            if combatant.squad and last_seen_name:
                self._member_stems_by_squad[combatant.squad].append(strip_number_suffix(last_seen_name))

    def _record_name(self, combatant_id: int, name: str, last_public_name: str) -> None:
        """Index the name of `combatant_id`. `last_public_name` is empty if the players have never seen it."""
        self._last_public_names[combatant_id] = last_public_name or None
        stem, number = _split_stem_and_number(last_public_name or name)
        numbers_by_stem = self._seen_numbers_by_stem if last_public_name else self._unseen_numbers_by_stem
        numbers_by_stem[stem].add(number)

    def clear_foe_numbering(self) -> None:
        """Forget the foes' numbers at the start of a scene, since they belonged to other combatants before it."""
        last_seen_names = self._last_public_names
        self._rebuild_indexes(combatant for combatant in self._combatants if combatant.side != "foe")
        self._last_public_names = last_seen_names

    def register_combatant(
        self, combatant_id: int | None, name: str, *, is_hidden: bool, last_public_name: str
    ) -> None:
        """Index `combatant_id` as an event recorded it, unless it is None or already indexed."""
        if combatant_id and combatant_id not in self._last_public_names:
            self._record_name(combatant_id, name, last_public_name if is_hidden else name)

    def register_and_resolve_name(
        self, combatant_id: int | None, name: str, *, is_hidden: bool = False, last_public_name: str = ""
    ) -> str | None:
        """Register `combatant_id` and return its public name: None if it is hidden, or "" if there is no id."""
        if not combatant_id:
            return ""
        self.register_combatant(combatant_id, name, is_hidden=is_hidden, last_public_name=last_public_name)
        last_seen_name = self._last_public_names[combatant_id]
        if is_hidden or last_seen_name is None:
            return None
        stem, number = _split_stem_and_number(last_seen_name)
        unseen_numbers = self._unseen_numbers_by_stem.get(stem)
        if stem == last_seen_name or not unseen_numbers:
            return last_seen_name
        # A number can be in both sets, when a new combatant reuses that of one that was removed unseen.
        seen_numbers = self._seen_numbers_by_stem[stem]
        gap_count = sum(1 for unseen_number in unseen_numbers - seen_numbers if unseen_number < number)
        public_number = number - gap_count
        if public_number == 1 and len(seen_numbers) <= 1:
            return stem
        return f"{stem} {public_number}"

    def get_squad_name_unless_single(self, squad: str) -> str:
        """Return the public name of `squad`, or "" if the players have seen exactly one member."""
        return "" if len(self._member_stems_by_squad.get(squad, ())) == 1 else self.get_squad_name(squad)

    def get_squad_name(self, squad: str) -> str:
        """Return `squad`, or the stem of a seen member if `squad` is named after unseen combatants."""
        stem = squad.partition(" (")[0]
        if stem not in self._unseen_numbers_by_stem:
            return squad
        member_stems = self._member_stems_by_squad.get(squad)
        return member_stems[0] if member_stems else ""


def _split_stem_and_number(name: str) -> tuple[str, int]:
    """Return the stem and the number suffix of `name`. The number defaults to 1."""
    stem = strip_number_suffix(name)
    return stem, int(name[len(stem) :] or 1)
