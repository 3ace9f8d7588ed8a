"""The short rest plugin and the `nap` command."""

from collections.abc import Iterator

from tracker.commands.handlers.time import BaseRestCommand, resolve_resting_combatants
from tracker.commands.parsing.targets import iter_living_combatants
from tracker.core.dice.formula import Formula
from tracker.core.duration import Duration
from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat import rest, turns
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import ShortRestHook
from tracker.engine.key_descriptions import Described
from tracker.engine.plugin import Plugin
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import NonNegativeInt

SHORT_REST_EVENT = register_event_type("napped", "A short rest: {seconds:span}", Severity.PLAIN, Audience.EVERYONE)


class ShortRestCommand(BaseRestCommand, frozen=True, kw_only=True):
    """Advances the clock by a short rest, then dispatches `ShortRestHook` unless the rest was interrupted."""

    record_id = "TakeNap"
    verb_id = "nap"
    summary = _("A short rest")
    example = _("nap @party")
    search_terms = _("meal break")

    hook_type = ShortRestHook

    @classmethod
    def is_available_in(cls, ruleset: Ruleset) -> bool:
        return ruleset.has_plugin("nap")

    def compute_max_elapsed_seconds(self, context: RulesContext) -> int:
        if self.remaining_seconds:
            return self.remaining_seconds
        return context.ruleset.require_plugin(ShortRestPlugin).length.to_seconds(context.round_seconds)

    def run(self, context: RulesContext) -> None:
        resting_combatants = resolve_resting_combatants(context, self.targets)
        rest.validate_no_fight(context)
        duration_seconds = self.compute_max_elapsed_seconds(context)
        context.emit_event(SHORT_REST_EVENT, seconds=duration_seconds)
        end_clock = context.clock + duration_seconds
        turns.advance_clock(context, duration_seconds, stops_on_party_down=self.careful)
        if turns.report_if_interrupted(context, end_clock):
            return
        for combatant in iter_living_combatants(context, resting_combatants):
            context.commit_combatant(context.dispatch_hook(ShortRestHook(), combatant))


_DEFAULT_TOML = """
readings = ["nap.heal", "nap.at_least"]

[nap]
enabled = false
length = "1h"
heal = "max_hp*10/100"
at_least = 1
"""


class ShortRestPlugin(Plugin, frozen=True):
    """Restores `heal` HP, with a minimum of `at_least`, after a rest of duration `length`."""

    key = "nap"
    description = _("The short rest.")
    default_toml = _DEFAULT_TOML
    commands = (ShortRestCommand,)

    length: Described[Duration, _("How long the rest lasts.")]
    heal: Described[Formula, _("The HP that the rest restores.")]
    at_least: Described[NonNegativeInt, _("The fewest HP that the rest restores.")]

    @on(ShortRestHook)
    def restore_hp(self, context: RulesContext, combatant: Combatant, hook: ShortRestHook) -> Combatant:
        return rest.apply_rest_healing(context, combatant, self.heal, self.at_least)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _("A short rest lasts {length}.", length=self.length)
        yield rest.describe_rest_healing(self.heal, self.at_least)
