"""The arrival of a combatant in the turn order, and its departure in the middle of a command."""

from itertools import count

from msgspec.structs import replace

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import normalize_for_search
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.core.model.names import strip_number_suffix
from tracker.engine.combat import initiative
from tracker.engine.context import RulesContext
from tracker.engine.hooks import BeforeRemovalHook
from tracker.engine.timer import turn_order

JOINED_EVENT = register_event_type("joined", "{combatant} joins, with {hp}/{max_hp} HP", is_routine=True)
MARKER_JOINED_EVENT = register_event_type(
    "marker_joined", "{combatant} joins, as a marker", Severity.PLAIN, Audience.GM, is_routine=True
)
REMOVED_EVENT = register_event_type("removed", "{combatant} leaves the encounter", Severity.PLAIN, Audience.EVERYONE)


class SquadNameAllocator:
    """An allocator of squad names that are unique in an encounter, ignoring case and accents."""

    def __init__(self, context: RulesContext) -> None:
        self._names_by_key = {
            normalize_for_search(combatant.squad): combatant.squad
            for combatant in context.combatants
            if combatant.squad
        }

    def allocate_name(self, squad: bool | str | None, member_name: str) -> str:
        """Return the name of the squad that the string `squad` denotes, or "" if `squad` is false.

        If `squad` is True, allocate a new name based on `member_name`.
        """
        if not squad:
            return ""
        if isinstance(squad, str):
            return self._names_by_key.setdefault(normalize_for_search(squad), squad)
        stem = strip_number_suffix(member_name)
        candidates = (f"{stem} ({number})" if number > 1 else stem for number in count(1))
        name = next(candidate for candidate in candidates if normalize_for_search(candidate) not in self._names_by_key)
        self._names_by_key[normalize_for_search(name)] = name
        return name


def validate_combatant_limit(context: RulesContext, added_count: int) -> None:
    total_count = len(context.combatants) + added_count
    if total_count > limits.MAX_COMBATANTS:
        raise UserError(
            "{count} combatants is too many: the limit is {limit} per encounter.",
            count=total_count,
            limit=limits.MAX_COMBATANTS,
        )


def insert_combatant(context: RulesContext, combatant: Combatant) -> None:
    """Insert `combatant` into the turn order. During a fight, it shares its squad's initiative or rolls its own."""
    event_type = MARKER_JOINED_EVENT if combatant.marker else JOINED_EVENT
    context.emit_event(event_type, combatant, hp=combatant.hp, max_hp=combatant.max_hp)
    if context.fight:
        if squad_member := _find_squad_member(context, combatant.squad):
            combatant = replace(combatant, initiative=squad_member.initiative)
        else:
            combatant = initiative.roll_initiative(context, combatant)
    turn_order.insert_new_combatant(context, combatant)


def _find_squad_member(context: RulesContext, squad: str) -> Combatant | None:
    if not squad:
        return None
    return next((combatant for combatant in context.combatants if combatant.squad == squad), None)


def defer_removal(context: RulesContext, combatant_id: int) -> None:
    """Make a combatant leave during a turn or a wait. Its timers stop now, and it is removed when the command ends."""
    if combatant_id in context.pending_removal_ids:
        return
    context.emit_event(REMOVED_EVENT, context.get_combatant(combatant_id))
    context.pending_removal_ids.add(combatant_id)
    combatant = context.dispatch_hook(BeforeRemovalHook(), context.get_combatant(combatant_id))
    context.replace_combatant(replace(combatant, timers=()))
