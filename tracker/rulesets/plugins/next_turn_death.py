"""The plugin for death at the next turn after reaching 0 HP."""

from collections.abc import Iterator
from typing import ClassVar

from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant
from tracker.engine.combat.zero_hp import DEATH_DEADLINE_TIMER, ZERO_HP_CONDITION, DeathDeadlinePlugin
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import CombatantChangedHook
from tracker.engine.ruleset import Ruleset

_DEFAULT_TOML = """
[next_turn]
enabled = false
"""


class NextTurnDeathPlugin(DeathDeadlinePlugin, frozen=True):
    """Kills a combatant at 0 HP at the start of its next turn, unless it is healed first."""

    key = "next_turn"
    description = _("A rule for 0 HP: a combatant dies as their next turn begins, unless healed first.")
    default_toml = _DEFAULT_TOML
    timer_types = (DEATH_DEADLINE_TIMER,)
    conditions: ClassVar = {"dying": ZERO_HP_CONDITION}

    @on(CombatantChangedHook)
    def reconcile_dying_condition(
        self, context: RulesContext, combatant: Combatant, hook: CombatantChangedHook
    ) -> Combatant:
        if combatant.hp > 0 or combatant.has_condition("dying"):
            return super().reconcile_dying_condition(context, combatant, hook)
        deadline = context.create_next_turn_timer(DEATH_DEADLINE_TIMER.kind, "dying", combatant.id)
        return self.apply_dying_condition(context, combatant, deadline)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _("HP stop at 0. There a combatant dies as their next turn begins, unless brought to 1 HP first.")
