"""Rolling damage, and applying it to one or more targets with an optional saving throw."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tracker.core.dice.predicates import Predicate
from tracker.core.dice.rolls import RollPurpose, RollRequest, UnlistedRoller
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.core.text.numbers import validate_magnitude
from tracker.engine.combat import checks, health
from tracker.engine.combat.abilities import DamagePart
from tracker.engine.combat.active_modifiers import WEAPON_DIE_VARIABLE
from tracker.engine.combat.checks import ResolvedSavingThrow
from tracker.engine.combat.modified_rolls import add_modifier_term
from tracker.engine.combat.rest import MINIMUM_TERM_EVENT
from tracker.engine.context import RulesContext
from tracker.engine.damage_instance import DamageInstance
from tracker.engine.modifiers import Modifier

DAMAGE_ROLLED_EVENT = register_event_type(
    "damage_rolled", "Damage: {amount}", Severity.PLAIN, Audience.GM, is_routine=True
)
DAMAGE_MARGIN_TERM_EVENT = register_event_type("term_margin", "margin {amount:+d} = {total}")
DAMAGE_DOUBLED_TERM_EVENT = register_event_type("term_doubled", "critical ×2 = {total}")
DICE_DOUBLED_TERM_EVENT = register_event_type("term_dice_doubled", "critical: twice the dice")
NO_CRITICAL_TERM_EVENT = register_event_type("term_no_critical", "these rules have no critical")
DAMAGE_HALVED_TERM_EVENT = register_event_type("term_halved", "half of {amount} = {total}")
DAMAGE_TYPE_TERM_EVENT = register_event_type("term_typed", "{amount} {type:damage_type}")
DAMAGE_SCALED_TERM_EVENT = register_event_type("term_scaled", "{percent}% of {amount} = {total}")
DAMAGE_EVADED_EVENT = register_event_type("evaded", "{combatant} evades all of it", Severity.QUIET)

_DAMAGE_PURPOSE = RollPurpose("damage", _("damage"))
_TERM_BY_CRITICAL_MODE = {"double": DAMAGE_DOUBLED_TERM_EVENT, "dice": DICE_DOUBLED_TERM_EVENT}


class DamageRollSpec(Struct, frozen=True, kw_only=True, gc=False):
    """The inputs of a damage roll."""

    parts: Sequence[DamagePart]
    # The attacker's `deals` modifiers.
    modifiers: Sequence[Modifier] = ()
    # The parts that the command adds, which are rolled last.
    extra_parts: Sequence[DamagePart] = ()
    margin: int = 0
    min_damage: int = 0
    is_critical: bool = False
    is_temporary: bool = False
    ignores_armor: bool = False
    tags: tuple[str, ...] = ()
    facts: frozenset[str] = frozenset()
    # See `RollRequest.share_count`.
    remaining_auto_hit_count: int = 0


def roll_damage(context: RulesContext, spec: DamageRollSpec, attacker: Combatant | None = None) -> DamageInstance:
    """Roll `spec` with the dice of `attacker`, or else of the command, and sum the parts by damage type."""
    critical_mode = context.ruleset.config.attack.critical if spec.is_critical else ""
    amounts_by_type = _roll_amounts_by_type(context, spec, attacker, critical_mode)
    total = 0
    for damage_type, amount in amounts_by_type.items():
        if amount < 0:
            amounts_by_type[damage_type] = 0
        else:
            total += amount
    validate_magnitude(total)
    if critical_mode:
        context.add_breakdown_term(_TERM_BY_CRITICAL_MODE.get(critical_mode, NO_CRITICAL_TERM_EVENT), total=total)
    parts = tuple(amounts_by_type.items())
    for damage_type, amount in parts:
        if damage_type:
            context.add_breakdown_term(DAMAGE_TYPE_TERM_EVENT, amount=amount, type=damage_type)
    return DamageInstance(
        total,
        parts=parts,
        is_temporary=spec.is_temporary,
        ignores_armor=spec.ignores_armor,
        is_critical=spec.is_critical,
        tags=spec.tags,
        attacker_id=attacker.id if attacker else 0,
        facts=spec.facts,
    )


def _roll_amounts_by_type(
    context: RulesContext, spec: DamageRollSpec, attacker: Combatant | None, critical_mode: str
) -> dict[str, int]:
    """Roll the parts of `spec`, and return their sums by damage type with the margin, critical and minimum applied."""
    multiplier = 2 if critical_mode == "double" else 1
    roller = attacker or context.trigger_owner or UnlistedRoller()
    amounts_by_type: dict[str, int] = {}
    unmultiplied_total = 0
    # A player's final total already includes the margin, the multiplier and every bonus to its part.
    is_first_part_final = False
    for part, is_first_part_bonus in _collect_parts_and_add_terms(context, spec):
        if is_first_part_bonus and is_first_part_final:
            continue
        is_first_part = not amounts_by_type
        margin = spec.margin if is_first_part else 0
        share_count = spec.remaining_auto_hit_count if is_first_part else 0
        formula = context.bind_formula(part.formula, attacker)
        if critical_mode == "dice" and formula.pools and not _is_critical_bonus(part.predicate):
            formula = formula.with_dice_doubled()
        request = RollRequest(
            formula, _DAMAGE_PURPOSE, roller, adjustment=(margin, multiplier), remaining_auto_hit_count=share_count
        )
        roll = context.roll_request(request)
        if is_first_part:
            is_first_part_final = roll.includes_adjustment
        amount = roll.total or 0
        if not is_first_part_bonus:  # a bonus can be negative
            amount = max(0, amount)
        if roll.includes_adjustment:
            unmultiplied_total += amount
        else:
            unmultiplied_total += amount + margin
            amount = (amount + margin) * multiplier
        amounts_by_type[part.type] = amounts_by_type.get(part.type, 0) + amount
    if spec.margin and not is_first_part_final:
        context.add_breakdown_term(DAMAGE_MARGIN_TERM_EVENT, amount=spec.margin, total=max(0, unmultiplied_total))
    if spec.min_damage and amounts_by_type and unmultiplied_total < spec.min_damage:
        first_type = next(iter(amounts_by_type))
        amounts_by_type[first_type] += (spec.min_damage - unmultiplied_total) * multiplier
        context.add_breakdown_term(MINIMUM_TERM_EVENT, amount=spec.min_damage)
    return amounts_by_type


def _collect_parts_and_add_terms(context: RulesContext, spec: DamageRollSpec) -> list[tuple[DamagePart, bool]]:
    """Return the parts of `spec` in roll order, each with whether it is a bonus to the first part.

    An untyped modifier is merged into the first part's formula, unless that would change the order of the dice.
    Each modifier adds a breakdown term.
    """
    entries = [(part, False) for part in spec.parts]
    for modifier in spec.modifiers:
        formula = modifier.amount
        if not formula:
            continue
        if formula.variables:
            formula = formula.bind_variables([(WEAPON_DIE_VARIABLE, _get_weapon_die(spec))])
        add_modifier_term(context, modifier, formula)
        if _is_critical_bonus(modifier.predicate):
            damage_type = modifier.subject or (entries[0][0].type if entries else "")
            entries.append((DamagePart(formula, damage_type, modifier.predicate), False))
            continue
        if modifier.subject or not entries:
            entries.append((DamagePart(formula, modifier.subject), False))
            continue
        first_part = entries[0][0]
        if formula.pools and any(part.formula.pools for part, _is_bonus in entries[1:]):
            entries.append((DamagePart(formula, first_part.type), True))
        else:
            entries[0] = (replace(first_part, formula=first_part.formula.with_added_formula(formula)), False)
    default_type = entries[0][0].type if entries else ""
    for part in spec.extra_parts:
        entries.append((replace(part, type=part.type or default_type), False))
    return entries


def _is_critical_bonus(predicate: Predicate | None) -> bool:
    """Return whether `predicate` reserves some dice for a critical, which then does not double them."""
    return predicate is not None and "critical" in predicate.variables


def _get_weapon_die(spec: DamageRollSpec) -> int | str:
    """Return one die like the first in the parts of `spec`, or 0 if they have none."""
    return next((f"1d{pool.sides}" for part in spec.parts for pool in part.formula.pools), 0)


def scale_damage_and_add_term(context: RulesContext, damage: DamageInstance, percent: int) -> DamageInstance:
    """Return `percent` percent of `damage`, and add a breakdown term unless `percent` is 100."""
    scaled_damage = damage.with_percentage(percent)
    if percent != 100:
        term_type = DAMAGE_HALVED_TERM_EVENT if percent == 50 else DAMAGE_SCALED_TERM_EVENT
        context.add_breakdown_term(term_type, percent=percent, amount=damage.amount, total=scaled_damage.amount)
    return scaled_damage


class TargetResult(NamedTuple):
    """The outcome for one target of damage or an effect that can allow a saving throw."""

    target_id: int
    damage_dealt: int
    has_saved: bool
    # The percentage of an effect's duration that applies to the target.
    effect_duration_percent: int
    save_margin: int = 0


def roll_saves_and_apply_damage(
    context: RulesContext,
    targets: Iterable[Combatant],
    damage: DamageInstance,
    save: ResolvedSavingThrow | None,
    *,
    save_negates: bool = False,
) -> Iterator[TargetResult]:
    """Roll `save` and apply `damage` for each living combatant in `targets`, and yield each result."""
    config = context.ruleset.config.check
    if save and damage.parts:
        context.emit_event(DAMAGE_ROLLED_EVENT, amount=damage.amount)
    for target in targets:
        combatant = context.get_combatant(target.id)
        if combatant.dead:
            continue
        if not save:
            damage_dealt = health.apply_and_commit_damage(context, combatant, damage) if damage.parts else 0
            yield TargetResult(target.id, damage_dealt, has_saved=False, effect_duration_percent=100)
            continue
        result = save.roll_and_commit_save(context, combatant)
        if save_negates and result.passed:
            damage_percent = 0
        else:
            damage_percent = checks.get_degree_percentage(config.save_damage, result.degree)
        if result.has_evasion and not save_negates and damage.parts:
            damage_percent = 0 if result.passed else damage_percent // 2
            if not damage_percent:
                context.emit_event(DAMAGE_EVADED_EVENT, combatant)
        combatant = context.get_combatant(target.id)  # the save can run triggers
        damage_dealt = 0
        if damage.parts and damage_percent and not combatant.dead:
            damage_dealt = health.apply_and_commit_damage(
                context, combatant, scale_damage_and_add_term(context, damage, damage_percent)
            )
        effect_percent = checks.get_degree_percentage(config.save_effect, result.degree)
        yield TargetResult(target.id, damage_dealt, result.passed, effect_percent, result.roll.margin)
