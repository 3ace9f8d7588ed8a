"""Collection of a combatant's active modifiers, shared by commands, plugins and triggers."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set

from msgspec.structs import replace

from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant, Effect
from tracker.core.model.combatant_cache import cache_per_combatant
from tracker.core.model.events import register_event_type
from tracker.engine.context import RulesContext
from tracker.engine.game_terms import RESISTANCE_KEYS
from tracker.engine.hooks import CombatantChangedHook
from tracker.engine.modifiers import (
    Modifier,
    build_condition_modifiers,
    build_effect_modifiers,
    get_modifier_selectors,
    parse_modifiers,
)
from tracker.engine.plugin import Plugin
from tracker.engine.plugin_declaration import TimerType
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import TraitDefinition
from tracker.engine.sheet.model import Sheet, cache_per_sheet
from tracker.engine.situation import NO_SITUATION, Situation, is_predicate_satisfied

EFFECT_CONSUMED_TERM_EVENT = register_event_type("term_used_up", "{condition:condition} is used up")
# Runs until the end of the turn in which a once-per-turn trait was applied.
TRAIT_COOLDOWN_TIMER = TimerType("trait_spent", 100, _("{combatant}: {name:condition} is ready again"))
# The number of sides of the die that modifiers and abilities can replace.
DEFAULT_DIE_SIDES = 20

_DEFENSE_SELECTORS = frozenset(["defense"])
_IMMUNITY_SELECTORS = frozenset(["immune"])

# In a `deals` modifier: one die like the first of the attack's damage.
WEAPON_DIE_VARIABLE = "weapon_die"

# A modifier and the trait that grants it, if any.
type _ModifierEntry = tuple[Modifier, TraitDefinition | None]


def collect_modifiers(
    ruleset: Ruleset,
    combatant: Combatant,
    selectors: Set[str],
    situation: Situation = NO_SITUATION,
    enabled_traits: Collection[str] = (),
) -> list[Modifier]:
    """Return the modifiers of `combatant` that match any of `selectors` in `situation`, with its stats bound.

    A switched trait applies only if it is in `enabled_traits`.
    """
    modifiers = []
    for modifier, trait in _list_combatant_modifiers(ruleset, combatant):
        if modifier.selectors.isdisjoint(selectors):
            continue
        if trait and not _is_trait_available(combatant, modifier.source, trait, enabled_traits):
            continue
        if modifier.predicate and not is_predicate_satisfied(
            ruleset, modifier.predicate, combatant, situation, modifier.effect
        ):
            continue
        if modifier.amount and modifier.amount.variables:
            modifiers.append(replace(modifier, amount=bind_modifier_amount(ruleset, combatant, modifier.amount)))
        else:
            modifiers.append(modifier)
    return modifiers


def bind_modifier_amount(ruleset: Ruleset, combatant: Combatant, amount: Formula) -> Formula:
    """Return `amount` with the stats of `combatant` bound. `WEAPON_DIE_VARIABLE` is left for the damage roll."""
    if WEAPON_DIE_VARIABLE not in amount.variables:
        return ruleset.bind_stats(combatant, amount)
    return amount.bind_variables(
        (name, name if name == WEAPON_DIE_VARIABLE else ruleset.bind_stats(combatant, parse_formula(name)).text)
        for name in amount.variables
    )


@cache_per_combatant
def _list_combatant_modifiers(ruleset: Ruleset, combatant: Combatant) -> list[_ModifierEntry]:
    entries = _list_sheet_modifiers(ruleset.resolve_sheet(combatant), combatant.effects)
    for iter_modifiers in ruleset.get_plugin_overrides(Plugin.iter_modifiers):
        for modifier in iter_modifiers(ruleset, combatant):
            entries = [*entries, (modifier, None)]
    return entries


@cache_per_sheet
def _list_sheet_modifiers(sheet: Sheet, effects: Mapping[str, Effect]) -> list[_ModifierEntry]:
    """Return the modifiers of each condition of `sheet`, followed by those that its `effects` add."""
    entries: list[_ModifierEntry] = []
    for condition in sheet.conditions.entries:
        trait = condition.definition if isinstance(condition.definition, TraitDefinition) else None
        key = condition.effect_key or ""
        for modifier in build_condition_modifiers(condition.name, condition.definition, condition.value):
            entries.append((replace(modifier, effect=effects.get(key), effect_key=key), trait))

        # Two abilities that give one condition with the same modifier do not stack either.
        unique_modifiers: dict[tuple[Modifier, bool, int | None], Modifier] = {}
        for key, name, effect in sheet.active_effects:
            if name == condition.name and not condition.is_trait:
                value = 1 if effect.value is None else effect.value
                for modifier in build_effect_modifiers(sheet.config, effect.modifiers, name, value):
                    identity = modifier, effect.secret, effect.marked_id
                    unique_modifiers[identity] = replace(modifier, effect=effect, effect_key=key)
        entries += [(modifier, None) for modifier in unique_modifiers.values()]
    for key in RESISTANCE_KEYS:
        if key not in sheet.config.stats:
            entries += [(modifier, None) for modifier in parse_modifiers(key, str(sheet.values.get(key, "")), "")]
    return entries


def _is_trait_available(
    combatant: Combatant, name: str, trait: TraitDefinition, enabled_traits: Collection[str]
) -> bool:
    is_on_cooldown = trait.once_a_turn and combatant.has_timer(TRAIT_COOLDOWN_TIMER.kind, name)
    return not is_on_cooldown and (name in enabled_traits or not trait.switched)


def consume_single_use_modifiers(
    context: RulesContext, combatant: Combatant, applied_modifiers: Sequence[Modifier]
) -> Combatant:
    """Return `combatant` after `applied_modifiers`: `once` effects end, and once-per-turn traits start a cooldown."""
    if not applied_modifiers:
        return combatant
    for source, key in dict.fromkeys((modifier.source, modifier.effect_key) for modifier in applied_modifiers):
        if key in combatant.effects and combatant.effects[key].is_single_use:
            context.add_breakdown_term(EFFECT_CONSUMED_TERM_EVENT, condition=source)
            combatant = context.dispatch_hook(CombatantChangedHook(), combatant.without_effects([key]))
            continue
        trait = context.ruleset.config.traits.get(source)
        if trait and trait.once_a_turn:
            turn_owner = context.active_combatant or combatant
            timer = context.create_each_turn_timer(
                TRAIT_COOLDOWN_TIMER.kind, "", turn_owner, at_turn_end=True, name=source
            )
            combatant = combatant.with_timer(replace(timer, repeats_each_turn=False, interval_seconds=0))
    return combatant


def compute_defense(ruleset: Ruleset, combatant: Combatant) -> int | None:
    """Return the defense of `combatant` including its active modifiers, or None if it has no defense stat."""
    return compute_defense_from_modifiers(ruleset, combatant, collect_modifiers(ruleset, combatant, _DEFENSE_SELECTORS))


def compute_defense_from_modifiers(ruleset: Ruleset, combatant: Combatant, modifiers: Iterable[Modifier]) -> int | None:
    """Return the defense stat of `combatant` plus the amounts of `modifiers`, or None if it has no defense stat."""
    sheet = ruleset.resolve_sheet(combatant)
    defense = sheet.evaluate_stat(combatant, "defense")
    if not defense and not sheet.has_stat("defense") and not ruleset.config.stats["defense"]:
        return None
    for modifier in modifiers:
        if modifier.amount:
            defense += modifier.amount.compute_total()
    return defense


def get_d20_replacement_sides(modifiers: Iterable[Modifier]) -> int:
    """Return the number of sides of the smallest die that `modifiers` substitute for the d20, at most 20."""
    die_sides = DEFAULT_DIE_SIDES
    for modifier in modifiers:
        if modifier.keyword == "die" and modifier.amount:
            die_sides = min(die_sides, modifier.amount.compute_total())
    return die_sides


def is_immune(ruleset: Ruleset, combatant: Combatant, name: str) -> bool:
    """Return whether `combatant` is immune to the condition or counter `name`."""
    return any(modifier.subject == name for modifier in collect_modifiers(ruleset, combatant, _IMMUNITY_SELECTORS))


def get_percentile_skill_selectors(ruleset: Ruleset, skill: str) -> frozenset[str]:
    """Return the selectors of the rolls that use `skill` as a percentage."""
    selectors = frozenset([f"skill:{skill}"])
    return selectors | get_modifier_selectors(skill) if ruleset.config.check.under else selectors
