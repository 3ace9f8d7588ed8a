"""The collapse plugin, the simplest implementation of `ZeroHpRole`."""

from collections.abc import Iterator
from typing import ClassVar

from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant
from tracker.engine.combat import health
from tracker.engine.combat.zero_hp import COLLAPSED_EVENT, ZERO_HP_CONDITION
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import CombatantChangedHook
from tracker.engine.roles import ZeroHpRole
from tracker.engine.ruleset import Ruleset

_DEFAULT_TOML = """
[collapse]
enabled = false
"""


class CollapsePlugin(ZeroHpRole, frozen=True):
    """Gives a combatant at 0 HP the `collapsed` condition until it is healed."""

    key = "collapse"
    description = _("A rule for 0 HP: a combatant collapses until healed.")
    default_toml = _DEFAULT_TOML
    conditions: ClassVar = {"collapsed": ZERO_HP_CONDITION}

    @on(CombatantChangedHook)
    def reconcile_collapse(self, context: RulesContext, combatant: Combatant, hook: CombatantChangedHook) -> Combatant:
        if combatant.hp > 0:
            return health.end_conditions_and_report_recovery(context, combatant, "collapsed")
        if not combatant.has_condition("collapsed"):
            context.emit_event(COLLAPSED_EVENT, combatant)
        return combatant.with_condition("collapsed")

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _("HP stop at 0. There a combatant collapses, until healed.")
