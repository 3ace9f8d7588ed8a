"""Removal of combatants from an encounter, and the cleanup that follows every command."""

from collections.abc import Sequence

from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.core.model.names import strip_number_suffix
from tracker.engine.combat import turns
from tracker.engine.combat.roster import REMOVED_EVENT
from tracker.engine.context import RulesContext
from tracker.engine.hooks import BeforeRemovalHook
from tracker.engine.timer import turn_order

REMOVED_SILENTLY_EVENT = register_event_type(
    "cleared_away", "{combatant} is taken off the list", Severity.QUIET, Audience.GM, is_routine=True
)


def finalize_command(context: RulesContext) -> None:
    """Complete the removals that triggers deferred, and pass a squad's turn to a member that is up."""
    while context.pending_removal_ids:
        combatants = [combatant for combatant in context.combatants if combatant.id in context.pending_removal_ids]
        remove_combatants(context, combatants)
    turns.activate_first_acting_squad_member(context)


def remove_combatants(context: RulesContext, combatants: Sequence[Combatant], *, is_silent: bool = False) -> None:
    """Remove `combatants`, after ending the fight or the current turn if it would have no combatant left."""
    removed_ids = frozenset(combatant.id for combatant in combatants)
    if fight := context.fight:
        if len(removed_ids) == len(context.combatants):
            turns.end_fight(context)
        elif all(member.id in removed_ids for member in context.list_turn_members(fight.active_id)):
            turns.advance_turn(context, removed_ids)
    for snapshot in combatants:
        hook = BeforeRemovalHook()
        combatant = context.dispatch_hook(hook, context.get_combatant(snapshot.id))
        if combatant.id not in context.pending_removal_ids:
            context.emit_event(REMOVED_SILENTLY_EVENT if is_silent or combatant.dead else REMOVED_EVENT, combatant)
        if hook.is_retained:
            context.removed_combatants += (_build_removed_combatant_record(combatant),)
    context.pending_removal_ids -= removed_ids
    turn_order.remove_from_turn_order(context, removed_ids)
    update_unseen_names(context, combatants)


def _build_removed_combatant_record(combatant: Combatant) -> Combatant:
    """Return a copy of `combatant` with only the fields that `Encounter.departed` retains."""
    return Combatant(
        id=combatant.id,
        name=combatant.name,
        side=combatant.side,
        hp=combatant.hp,
        max_hp=combatant.max_hp,
        dead=combatant.dead,
        hidden=combatant.hidden,
        last_public_name=combatant.last_public_name,
        plugin_state=combatant.plugin_state,
    )


def update_unseen_names(context: RulesContext, former_combatants: Sequence[Combatant]) -> None:
    """Update `context.unseen_names` after `former_combatants` were removed or renamed.

    A name is retained only while a combatant in the encounter has the same stem.
    """
    former_names = {combatant.name for combatant in former_combatants}
    seen_names = {
        combatant.name
        for combatant in former_combatants
        if combatant.is_visible_to_players or combatant.last_public_name
    }
    unseen_names = former_names.union(context.unseen_names) - seen_names
    if unseen_names:
        stems = {strip_number_suffix(combatant.name) for combatant in context.combatants}
        unseen_names = {name for name in unseen_names if strip_number_suffix(name) in stems}
    context.unseen_names = tuple(sorted(unseen_names))
