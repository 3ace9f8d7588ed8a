"""Immunity, resistance and vulnerability to damage types."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from tracker.core.i18n.messages import Translatable, _
from tracker.core.model.combatant import Combatant, StatValue
from tracker.core.model.events import register_event_type
from tracker.engine.combat import condition_descriptions
from tracker.engine.combat.active_modifiers import collect_modifiers, consume_single_use_modifiers
from tracker.engine.combat.effect_parser import canonicalize_resistances
from tracker.engine.combat.health import get_damage_situation
from tracker.engine.context import RulesContext
from tracker.engine.damage_instance import DamageInstance
from tracker.engine.game_terms import RESISTANCE_KEYS
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import BeforeHitHook, BeforeHpLossHook
from tracker.engine.modifiers import Modifier
from tracker.engine.plugin import StatusLine
from tracker.engine.roles import StatParserRole
from tracker.engine.ruleset import Ruleset

IMMUNITY_TERM_EVENT = register_event_type("term_immune", "immune: {type:damage_type} {amount} → 0")
RESISTANCE_TERM_EVENT = register_event_type("term_resisted", "resistance: {type:damage_type} {amount} → {total}")
VULNERABILITY_TERM_EVENT = register_event_type(
    "term_vulnerable", "vulnerability: {type:damage_type} {amount} → {total}"
)

_RESISTANCE_SELECTORS = frozenset(RESISTANCE_KEYS)
# In order of application: the modifier keyword, its breakdown term, and the percentage of damage that remains.
_DAMAGE_MULTIPLIERS = (
    ("immune", IMMUNITY_TERM_EVENT, 0),
    ("resist", RESISTANCE_TERM_EVENT, 50),
    ("vulnerable", VULNERABILITY_TERM_EVENT, 200),
)


class ResistancesPlugin(StatParserRole, frozen=True):
    """Adds the `resist`, `immune` and `vulnerable` stats, and scales damage by type."""

    key = "resistances"
    is_always_enabled = True
    extra_stats: ClassVar = dict.fromkeys(RESISTANCE_KEYS, _("types of damage, such as: fire"))

    def parse_extra_stat(self, ruleset: Ruleset, key: str, text: str) -> StatValue:
        return canonicalize_resistances(ruleset, key, text)

    def get_stat_completions(self, ruleset: Ruleset, key: str) -> Iterable[Translatable]:
        return map(ruleset.alias_tables["damage_type"].get_keyword, ruleset.config.damage_types)

    @on(BeforeHitHook)
    def apply_resistances(
        self, context: RulesContext, combatant: Combatant, hook: BeforeHitHook | BeforeHpLossHook
    ) -> Combatant:
        modifiers = collect_modifiers(
            context.ruleset, combatant, _RESISTANCE_SELECTORS, get_damage_situation(context, hook.damage)
        )
        if not modifiers:
            return combatant
        hook.damage, applied_modifiers = _scale_damage_by_type(context, hook.damage, modifiers)
        return consume_single_use_modifiers(context, combatant, applied_modifiers)

    @on(BeforeHpLossHook)
    def apply_resistances_to_periodic_damage(
        self, context: RulesContext, combatant: Combatant, hook: BeforeHpLossHook
    ) -> Combatant:
        """Apply resistances to an HP loss only if it is typed periodic damage. Hits are already scaled."""
        if hook.damage.is_hit or not hook.damage.parts:
            return combatant
        return self.apply_resistances(context, combatant, hook)

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        entries_by_key = {key: str(ruleset.get_extra_stat(combatant, key)).split(",") for key in RESISTANCE_KEYS}
        for text in condition_descriptions.describe_resistances(entries_by_key):
            yield StatusLine(text, is_routine=True, is_trait=True)


def _scale_damage_by_type(
    context: RulesContext, damage: DamageInstance, modifiers: Iterable[Modifier]
) -> tuple[DamageInstance, list[Modifier]]:
    """Return `damage` scaled by the `modifiers` that its tags do not bypass, and the modifiers that applied."""
    effective_modifiers = [modifier for modifier in modifiers if set(modifier.bypass_tags).isdisjoint(damage.tags)]
    if not effective_modifiers:
        return damage, []
    scaled_parts = []
    applied_modifiers = []
    for damage_type, amount in damage.parts or (("", damage.amount),):
        for keyword, term_type, percent in _DAMAGE_MULTIPLIERS:
            matching_modifiers = [
                modifier
                for modifier in effective_modifiers
                if modifier.keyword == keyword and modifier.subject in (damage_type, "all")
            ]
            if amount and matching_modifiers:
                scaled_amount = amount * percent // 100
                context.add_breakdown_term(term_type, type=damage_type, amount=amount, total=scaled_amount)
                amount = scaled_amount
                applied_modifiers += matching_modifiers
        scaled_parts.append((damage_type, amount))
    return damage.with_parts(scaled_parts), applied_modifiers
