"""The regeneration tank plugin."""

from collections.abc import Iterator
from typing import ClassVar

from tracker.core.dice.formula import Formula
from tracker.core.duration import SECONDS_PER_HOUR
from tracker.core.errors import NoOpError
from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant, Timer
from tracker.engine.combat import conditions
from tracker.engine.combat.conditions import apply_timed_plugin_condition
from tracker.engine.context import RulesContext
from tracker.engine.key_descriptions import Described
from tracker.engine.plugin_declaration import PluginCondition, TimerType
from tracker.engine.roles import ItemHandlerRole, WoundRole, is_wounded
from tracker.engine.ruleset import Ruleset

REGENERATION_TANK_TIMER = TimerType(
    "tank", 70, _("{combatant} leaves the tank"), _("ends {when}"), has_singular_subject=True
)


_DEFAULT_TOML = """
[tank]
enabled = false
hours = "1d6"
"""


class RegenerationTankPlugin(ItemHandlerRole, frozen=True):
    """Provides the `tank` item, which heals one serious wound after a duration rolled from `hours`."""

    key = "tank"
    description = _("The regeneration tank, which heals a serious wound.")
    item_name = "tank"
    default_toml = _DEFAULT_TOML
    required_plugins = ("serious_wounds",)
    timer_types = (REGENERATION_TANK_TIMER,)
    conditions: ClassVar = {"in_tank": PluginCondition(end_description=_("It ends when its time is up."))}

    hours: Described[Formula, _("The hours that it takes to heal one wound.")]

    def use_item(self, context: RulesContext, combatant: Combatant) -> Combatant:
        if not is_wounded(context.ruleset, combatant):
            raise NoOpError("{combatant} has no serious wound for the tank to heal.", combatant=combatant.name)
        if combatant.find_timer(REGENERATION_TANK_TIMER.kind):
            raise NoOpError("{combatant} is already in the tank.", combatant=combatant.name)
        return apply_timed_plugin_condition(
            context, combatant, REGENERATION_TANK_TIMER, "in_tank", self.hours, SECONDS_PER_HOUR
        )

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        combatant = conditions.end_condition(context, combatant, "in_tank")
        if not is_wounded(context.ruleset, combatant):
            return combatant
        combatant = context.ruleset.require_plugin(WoundRole).heal_wound(context, combatant)
        return conditions.end_recovered_conditions(context, combatant)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _("The tank heals one serious wound after {hours} hours.", hours=self.hours)
