"""The turn order as players see it: the acting combatants, the upcoming ones and the turn hints."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from tracker.core.i18n.messages import Translatable, _
from tracker.core.model.combatant import Combatant
from tracker.engine.combat.zero_hp import DEATH_DEADLINE_TIMER
from tracker.engine.context import RulesContext
from tracker.engine.plugin_declaration import ThreatLevel


def list_visible_units(context: RulesContext) -> list[list[Combatant]]:
    """Group the visible combatants, except dead foes, into units. A squad outside the party is one unit."""
    combatants = (
        combatant for combatant in context.combatants if combatant.is_visible_to_players and not combatant.is_dead_foe
    )
    return [list(unit) for _key, unit in groupby(combatants, _get_unit_key)]


def _get_unit_key(combatant: Combatant) -> str | int:
    return combatant.squad if combatant.squad and combatant.side != "party" else combatant.id


def list_publicly_acting_combatants(context: RulesContext) -> list[Combatant]:
    """Return the combatants that players see acting.

    During a hidden combatant's turn, the previous visible combatant still appears to act if it is a foe that is up.
    """
    if not context.fight:
        return []
    active_id = context.fight.active_id
    if visible_members := list_visible_combatants(context.list_turn_members(active_id)):
        return visible_members
    predecessors = list_visible_combatants(context.combatants[: context.get_combatant_index(active_id)])
    if not predecessors:
        return []
    previous = predecessors[-1]
    if previous.side == "foe" and context.is_up(previous):
        return list_visible_combatants(context.list_turn_members(previous.id))
    return []


def list_upcoming_units(context: RulesContext, units: Sequence[list[Combatant]]) -> list[list[Combatant]]:
    """Return the `units` that act before the active combatant acts again or initiative is rerolled, in order."""
    if not context.fight:
        return []
    active_index = context.get_turn_index(context.fight.active_id)
    indexed_units = [(context.get_turn_index(unit[0].id), unit) for unit in units if any(map(context.is_up, unit))]
    upcoming_units = [unit for index, unit in indexed_units if index > active_index]
    if not context.ruleset.config.initiative_each_round:
        upcoming_units += [unit for index, unit in indexed_units if index < active_index]
    return upcoming_units


def describe_turn_hint(
    context: RulesContext, combatant: Combatant, upcoming_units: Sequence[list[Combatant]]
) -> Translatable:
    """Describe when the party member `combatant` acts next. The caller must have removed its secrets."""
    if combatant.dead or not context.fight:
        return ""
    if not context.is_up(combatant):
        timers = (timer for timer in combatant.timers if timer.kind != DEATH_DEADLINE_TIMER.kind)
        is_dying = any(context.ruleset.get_timer_type(timer).threat_level is ThreatLevel.LETHAL for timer in timers)
        return _("You are dying: be ready to roll") if is_dying else _("You are down, and are passed over")
    if context.get_turn_index(combatant.id) == context.get_turn_index(context.fight.active_id):
        return _("Your turn!")
    for index, unit in enumerate(upcoming_units):
        if unit[0].id == combatant.id:
            return _("You are next") if index == 0 else _("Turns before yours: {count}", count=index + 1)
    return _("You act next round")


def list_visible_combatants(combatants: Iterable[Combatant]) -> list[Combatant]:
    return [combatant for combatant in combatants if combatant.is_visible_to_players]
