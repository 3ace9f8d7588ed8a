"""The threat level of each combatant, and the order in which they need first aid."""

from collections.abc import Iterable
from math import inf

from tracker.core.model.combatant import Combatant
from tracker.engine.plugin_declaration import ThreatLevel
from tracker.engine.roles import TriggerAnalysisRole, ZeroHpRole, find_first_aid_plugin
from tracker.engine.ruleset import Ruleset
from tracker.game.state import GameState


def get_threat_level(ruleset: Ruleset, combatant: Combatant) -> ThreatLevel:
    """Return the highest threat level among the timers of `combatant`."""
    if not combatant.timers:
        return ThreatLevel.NONE
    return max([ruleset.timer_types[timer.kind].threat_level for timer in combatant.timers])


def find_first_to_die(ruleset: Ruleset, combatants: Iterable[Combatant]) -> Combatant | None:
    """Return the combatant at 0 HP who would die soonest, or None if none of `combatants` is dying."""
    dying_combatants = [combatant for combatant in combatants if combatant.hp <= 0 and _is_dying(ruleset, combatant)]
    return min(dying_combatants, key=lambda combatant: _compute_urgency_key(ruleset, combatant), default=None)


def find_most_urgent_first_aid_target(state: GameState) -> Combatant | None:
    """Return the combatant who most needs first aid, with foes ranked last, or None."""
    ruleset = state.ruleset
    patients = [combatant for combatant in state.encounter.combatants if find_first_aid_plugin(ruleset, combatant)]
    return min(
        patients,
        key=lambda patient: (
            patient.side == "foe",
            _compute_urgency_key(ruleset, patient),
            patient.hp / patient.max_hp,
        ),
        default=None,
    )


def _is_dying(ruleset: Ruleset, combatant: Combatant) -> bool:
    if _predict_death_clock(ruleset, combatant) < inf:
        return True
    has_lethal_timer = get_threat_level(ruleset, combatant) is ThreatLevel.LETHAL
    return has_lethal_timer and find_first_aid_plugin(ruleset, combatant) is not None


def _compute_urgency_key(ruleset: Ruleset, combatant: Combatant) -> tuple[float, float]:
    """Return a sort key that orders combatants by earliest death, then by highest death risk."""
    death_risk = ruleset.require_plugin(TriggerAnalysisRole).estimate_death_risk(ruleset, combatant)
    return _predict_death_clock(ruleset, combatant), -death_risk


def _predict_death_clock(ruleset: Ruleset, combatant: Combatant) -> float:
    """Return the clock value at which `combatant` would die, or infinity if no death is predicted."""
    death_clock = ruleset.require_plugin(ZeroHpRole).predict_death_clock(ruleset, combatant)
    return inf if death_clock is None else death_clock
