"""The command that switches an existing encounter to another ruleset."""

from collections.abc import Iterator
from operator import attrgetter

from msgspec.structs import replace

from tracker.commands import alarms
from tracker.commands.conversion import convert_timer_schedule, without_unsupported_data
from tracker.commands.parsing.targets import iter_living_combatants
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, Translatable, _
from tracker.core.model.combatant import Combatant
from tracker.core.model.frozen_mapping import EMPTY_MAPPING
from tracker.engine.combat import health
from tracker.engine.combat.derived_values import update_max_hp, update_resources
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.hooks import SheetEditedHook
from tracker.engine.plugin import Plugin
from tracker.engine.roles import find_min_survivable_hp
from tracker.engine.ruleset import Ruleset
from tracker.game.history import RULESET_CHANGED_EVENT

_MAX_REPORTED_LOSSES = 12


class SetRulesetCommand(EncounterCommand, frozen=True, kw_only=True):
    """Converts the encounter to `ruleset`. It is rejected if the conversion would lose data."""

    can_be_replayed = False

    ruleset: Ruleset

    def run(self, context: RulesContext) -> None:
        old_ruleset = context.ruleset
        new_ruleset = self.ruleset
        if old_ruleset.source == new_ruleset.source:
            raise UserError(
                "The {name} rules are already in use, and their file has not changed.", name=new_ruleset.name
            )
        if losses := list(_describe_unsupported_data(context, new_ruleset)):
            raise UserError(
                "The {rules} rules do not support {losses:parts}. Remove that first, or extend these rules.",
                rules=new_ruleset.name,
                losses=losses[:_MAX_REPORTED_LOSSES],
            )
        context.set_ruleset(new_ruleset)
        context.emit_event(RULESET_CHANGED_EVENT, rules=new_ruleset.name)
        converted_alarms = (
            convert_timer_schedule(context, alarm, old_ruleset, context.clock) for alarm in context.alarms
        )
        context.alarms = tuple(sorted(converted_alarms, key=attrgetter("due")))
        for combatant in list(context.combatants):
            timers = tuple(
                convert_timer_schedule(context, timer, old_ruleset, context.clock)
                for timer in combatant.timers
                if timer.kind in new_ruleset.timer_types
            )
            context.replace_combatant(without_unsupported_data(new_ruleset, replace(combatant, timers=timers)))
        for combatant in iter_living_combatants(context, list(context.combatants)):
            combatant = update_max_hp(context, update_resources(context, None, combatant))
            context.commit_combatant(health.reconcile_after_edit(context, combatant))
            context.dispatch_hook(SheetEditedHook(), context.get_combatant(combatant.id))


def _describe_unsupported_data(context: RulesContext, new_ruleset: Ruleset) -> Iterator[Message]:
    """Yield a message for each combatant or alarm in `context` that has data that `new_ruleset` does not support."""
    for combatant in (*context.combatants, *context.removed_combatants):
        if losses := list(_describe_combatant_data_loss(combatant, context.ruleset, new_ruleset)):
            yield _("{combatant} ({what})", combatant=combatant.name, what=losses)
    for alarm in context.alarms:
        if not alarms.is_alarm_executable(new_ruleset, alarm):
            yield _("Alarm: {alarm}", alarm=alarm.name)


def _describe_combatant_data_loss(
    combatant: Combatant, old_ruleset: Ruleset, new_ruleset: Ruleset
) -> Iterator[Translatable]:
    """Yield a label for each stat, attack, condition or plugin state of `combatant` that `new_ruleset` would drop."""
    converted = without_unsupported_data(new_ruleset, combatant)
    for key, value in combatant.stats.items():
        if value and key not in converted.stats:
            yield old_ruleset.get_label("stat", key)
    yield from (line for line in combatant.attacks if line not in converted.attacks)
    if combatant.form and not converted.form:
        yield combatant.form.creature.name
    if converted.init != combatant.init:
        yield old_ruleset.get_label("stat", "init")
    removed_conditions = set(old_ruleset.condition_names) - set(new_ruleset.condition_names)
    yield from (
        old_ruleset.get_label("condition", name) for name in combatant.condition_names if name in removed_conditions
    )
    without_plugin_state = replace(combatant, plugin_state=EMPTY_MAPPING)
    for plugin in old_ruleset.list_plugins(Plugin):
        if new_ruleset.has_plugin(plugin.key):
            continue
        json_fields = plugin.build_json_fields(old_ruleset, combatant)
        if json_fields != plugin.build_json_fields(old_ruleset, without_plugin_state):
            yield old_ruleset.get_label("mechanic", plugin.key)
    if combatant.hp < 0 and not combatant.dead and find_min_survivable_hp(new_ruleset, converted) is None:
        yield _("HP below 0")
