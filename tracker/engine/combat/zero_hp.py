"""Events, conditions and the death deadline shared by the plugins that handle 0 HP."""

from tracker.core.duration import Duration
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant, Timer
from tracker.core.model.events import Audience, Severity, register_event_type, register_incapacitation_event_type
from tracker.engine.combat import health
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import CombatantChangedHook
from tracker.engine.plugin_declaration import PluginCondition, ThreatLevel, TimerType
from tracker.engine.roles import ZeroHpRole
from tracker.engine.ruleset import Ruleset

COLLAPSED_EVENT = register_incapacitation_event_type("collapsed", "{combatant} collapses")
DYING_EVENT = register_incapacitation_event_type("dying", "{combatant} is dying")
DEATH_DEADLINE_EVENT = register_event_type(
    "doomed", "{combatant} has {seconds:span} to live", Severity.DANGER, Audience.GM
)
# The condition of a combatant that is down at 0 HP, in rulesets where it survives there.
COLLAPSED_CONDITION = "collapsed"

ZERO_HP_CONDITION = PluginCondition(
    end_description=_("It ends when healing brings HP to 1 or more."), down=True, derived=True
)
DEATH_DEADLINE_TIMER = TimerType(
    "deadline", 80, _("{combatant} dies"), _("dies {when}"), ThreatLevel.LETHAL, has_singular_subject=True
)


class DeathDeadlinePlugin(ZeroHpRole, frozen=True):
    """Base class of the 0 HP plugins in which a dying combatant dies when a deadline timer fires."""

    def apply_dying_condition(self, context: RulesContext, combatant: Combatant, deadline: Timer) -> Combatant:
        """Return `combatant` with the dying condition and the `deadline` timer, and emit the event."""
        context.emit_event(DYING_EVENT, combatant)
        return combatant.with_condition("dying").with_timer(deadline)

    def is_dying(self, combatant: Combatant) -> bool:
        return combatant.has_condition("dying")

    def schedule_death(self, context: RulesContext, combatant: Combatant, duration: Duration) -> Combatant:
        """Return `combatant` with its death scheduled after `duration`, and emit the event."""
        context.emit_event(DEATH_DEADLINE_EVENT, combatant, seconds=duration.to_seconds(context.round_seconds))
        return combatant.with_timer(context.create_duration_timer(DEATH_DEADLINE_TIMER.kind, "dying", duration))

    @on(CombatantChangedHook)
    def reconcile_dying_condition(
        self, context: RulesContext, combatant: Combatant, hook: CombatantChangedHook
    ) -> Combatant:
        return health.end_conditions_and_report_recovery(context, combatant, "dying") if combatant.hp > 0 else combatant

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        return health.kill_unless_prevented(context, combatant)

    def predict_death_clock(self, ruleset: Ruleset, combatant: Combatant) -> int | None:
        deadline = combatant.find_timer(DEATH_DEADLINE_TIMER.kind)
        return deadline.due if deadline else None
