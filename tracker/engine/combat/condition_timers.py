"""The timers created by an effect's options, as opposed to those that a plugin sets for its conditions."""

from msgspec.structs import replace

from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant
from tracker.engine.plugin_declaration import ThreatLevel, TimerType

PERIODIC_DAMAGE_TIMER = TimerType(
    "drain", 40, _("{combatant}: {condition:condition}, -{amount}"), _("-{amount} HP {when}"), ThreatLevel.DAMAGE
)
PERIODIC_HEALING_TIMER = TimerType(
    "mend", 40, _("{combatant}: {condition:condition}, +{amount}"), _("+{amount} HP {when}")
)
ENDING_SAVE_TIMER = TimerType("save", 85, _("{combatant}: save against {condition:condition}"), _("save {when}"))
# The same save, in a phase that precedes the periodic damage.
EARLY_ENDING_SAVE_TIMER = replace(ENDING_SAVE_TIMER, kind="save_first", phase=PERIODIC_DAMAGE_TIMER.phase - 1)
EXPIRY_TIMER = TimerType("expiry", 100, _("{combatant}: “{condition:condition}” ends"), _("ends {when}"))
# Ends only the periodic damage or healing that the GM added, and keeps the condition that a plugin imposed.
PERIODIC_EXPIRY_TIMER = TimerType("lapse", 100, _("{combatant}: added effect ends"))
ONSET_TIMER = TimerType("onset", 110, _("{combatant}: “{name:condition}” begins"))


def without_effect_timers(combatant: Combatant, effect_key: str) -> Combatant:
    return combatant.without_timers(lambda timer: timer.effect_key == effect_key)
