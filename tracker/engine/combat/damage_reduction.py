"""Damage reduction: a fixed amount that is subtracted from every hit and is never depleted."""

from collections.abc import Iterator
from typing import ClassVar

from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant, StatValue
from tracker.core.model.events import register_event_type
from tracker.core.text.numbers import parse_integer
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import BeforeHitHook
from tracker.engine.plugin import StatusLine
from tracker.engine.roles import StatParserRole
from tracker.engine.ruleset import Ruleset

REDUCTION_TERM_EVENT = register_event_type("term_reduced", "reduction -{amount} = {total}")


class DamageReductionPlugin(StatParserRole, frozen=True):
    """Adds the `reduction` stat, and subtracts it from each hit that does not ignore armor."""

    key = "reduction"
    is_always_enabled = True
    extra_stats: ClassVar = {"reduction": _("comes off each hit")}
    non_negative_stats = ("reduction",)

    def parse_extra_stat(self, ruleset: Ruleset, key: str, text: str) -> StatValue:
        return parse_integer(text or "0", 0)

    @on(BeforeHitHook)
    def apply_damage_reduction(self, context: RulesContext, combatant: Combatant, hook: BeforeHitHook) -> Combatant:
        if hook.damage.ignores_armor:
            return combatant
        if amount := int(context.ruleset.get_extra_stat(combatant, "reduction") or 0):
            hook.damage = hook.damage.with_reduction(amount)
            context.add_breakdown_term(REDUCTION_TERM_EVENT, amount=amount, total=hook.damage.amount)
        return combatant

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        if amount := ruleset.get_extra_stat(combatant, "reduction"):
            yield StatusLine(_("reduction {amount}", amount=amount), is_routine=True)
