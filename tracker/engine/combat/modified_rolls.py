"""Attack rolls and checks with their modifiers applied, each of which adds a breakdown term to the journal."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache, reduce

from msgspec import Struct
from msgspec.structs import replace

from tracker.core.dice.formula import Formula, evaluate_comparison
from tracker.core.dice.predicates import Predicate
from tracker.core.dice.rolls import Roll, RollPurpose, RollRequest
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import register_event_type
from tracker.engine.combat.active_modifiers import DEFAULT_DIE_SIDES, get_d20_replacement_sides
from tracker.engine.context import RulesContext
from tracker.engine.hooks import CriticalRolledHook, FumbleRolledHook
from tracker.engine.modifiers import Modifier, find_modifier_by_keyword
from tracker.engine.ruleset import Ruleset

MODIFIER_TERM_EVENT = register_event_type("term_modifier", "{condition:condition} {amount:+d}")
MODIFIER_DICE_TERM_EVENT = register_event_type("term_modifier_dice", "{condition:condition} {dice}")
STAT_CHANGE_TERM_EVENT = register_event_type("term_stat_changed", "{what:stats} {total} ({condition:condition})")
BONUS_TERM_EVENT = register_event_type("term_bonus", "bonus {amount:+d}")
BONUS_DICE_TERM_EVENT = register_event_type("term_bonus_dice", "bonus {dice}")
NAMED_PENALTY_TERM_EVENT = register_event_type("term_named_penalty", "{rule:term} {amount:+d}")
# No longer emitted: it appears only in the journals of save formats 1 and 2.
register_event_type("term_penalty", "penalty {amount:+d}")
DIE_REPLACED_TERM_EVENT = register_event_type("term_die", "d{die} in place of the d20")
ADVANTAGE_TERM_EVENT = register_event_type("term_advantage", "advantage")
DISADVANTAGE_TERM_EVENT = register_event_type("term_disadvantage", "disadvantage")
ADVANTAGE_SOURCE_TERM_EVENT = register_event_type("term_advantage_from", "advantage ({condition:condition})")
DISADVANTAGE_SOURCE_TERM_EVENT = register_event_type("term_disadvantage_from", "disadvantage ({condition:condition})")
ADVANTAGE_CANCELED_TERM_EVENT = register_event_type("term_cancelled", "advantage and disadvantage cancel")
NO_ROLL_TERM_EVENT = register_event_type("term_no_roll", "no roll: {condition:condition}")
CRITICAL_SUCCESS_TERM_EVENT = register_event_type("term_critical_roll", "critical success")
FUMBLE_TERM_EVENT = register_event_type("term_fumbled_roll", "critical failure")
CORRECTED_TERM_EVENT = register_event_type("term_corrected", "corrected by the GM")


class SuccessDegree(IntEnum):
    """The degree of success of a check."""

    FUMBLE = -1
    FAILURE = 0
    SUCCESS = 1
    CRITICAL = 2


class RollOptions(Struct, frozen=True):
    """The bonus, advantage and disadvantage that a command applies to its rolls."""

    bonus: Formula | None = None
    advantage: bool = False
    disadvantage: bool = False


DEFAULT_ROLL_OPTIONS = RollOptions()


def roll_with_modifiers(
    context: RulesContext,
    combatant: Combatant,
    request: RollRequest,
    modifiers: Sequence[Modifier],
    options: RollOptions,
) -> Roll:
    """Roll `request` with `modifiers` and `options` applied. A `pass` or `fail` modifier decides it without dice."""
    if not modifiers and options == DEFAULT_ROLL_OPTIONS:
        return context.roll_request(request)
    if deciding_modifier := find_modifier_by_keyword(modifiers, "pass") or find_modifier_by_keyword(modifiers, "fail"):
        context.add_breakdown_term(NO_ROLL_TERM_EVENT, condition=deciding_modifier.source)
        return Roll(request.formula.text, passed=deciding_modifier.keyword == "pass")
    is_roll_under = request.comparison.startswith("<")
    formula = _apply_die_replacement(context, request.formula, modifiers)
    formula = _apply_advantage(context, formula, modifiers, options, is_roll_under=is_roll_under)
    bonuses = _collect_bonuses_and_add_terms(context, modifiers, options)
    hide_dice_if_secret(context, modifiers)
    if not is_roll_under:
        return context.roll_request(replace(request, formula=reduce(Formula.with_added_formula, bonuses, formula)))
    base_threshold = 0 if find_modifier_by_keyword(modifiers, "zero") else request.target
    return _roll_under_threshold(context, combatant, replace(request, formula=formula, target=base_threshold), bonuses)


def _roll_under_threshold(
    context: RulesContext, combatant: Combatant, request: RollRequest, bonuses: Sequence[Formula]
) -> Roll:
    """Roll `request` with `bonuses` added to its threshold. Bonus dice are rolled separately, afterward."""
    dice_bonuses = [bonus for bonus in bonuses if bonus.pools]
    threshold = request.target + sum(bonus.compute_total() for bonus in bonuses if not bonus.pools)
    outcome_classifier = None if dice_bonuses else request.outcome_classifier
    roll = context.roll_request(replace(request, target=threshold, outcome_classifier=outcome_classifier))
    if not dice_bonuses or roll.total is None:
        return roll
    roll_index = len(context.journal.pending_rolls) - 1
    for bonus in dice_bonuses:
        threshold += context.roll_total_for_combatant(combatant, bonus, RollPurpose("bonus", _("bonus")))
    roll = replace(roll, target=threshold, passed=evaluate_comparison(roll.total, request.comparison, threshold))
    # The journal recorded the roll before its threshold was final.
    context.journal.pending_rolls[roll_index : roll_index + 1] = [roll] if context.journal.is_recording else []
    return roll


def hide_dice_if_secret(context: RulesContext, modifiers: Iterable[Modifier]) -> None:
    """Hide the dice from the players if any of `modifiers` comes from a secret effect."""
    for modifier in modifiers:
        if modifier.effect and modifier.effect.secret:
            context.journal.hides_dice = True


def add_stat_change_terms(context: RulesContext, combatant: Combatant, stats: Iterable[str]) -> None:
    """Add a breakdown term for each change that an effect makes to `stats`, or to the stats that they derive from."""
    if not context.journal.is_recording:
        return
    sheet = context.ruleset.resolve_sheet(combatant)
    if not sheet.changes_by_stat:
        return
    for stat in sheet.list_stats_with_dependencies(stats):
        for change in sheet.list_applied_changes(combatant, stat):
            if change.source.is_effect:
                context.journal.hides_dice |= change.source.is_secret
                total = context.ruleset.evaluate_stat(combatant, stat)
                context.add_breakdown_term(STAT_CHANGE_TERM_EVENT, condition=change.source.name, what=stat, total=total)


def _apply_die_replacement(context: RulesContext, formula: Formula, modifiers: Sequence[Modifier]) -> Formula:
    die_sides = get_d20_replacement_sides(modifiers)
    if die_sides == DEFAULT_DIE_SIDES:
        return formula
    new_formula = formula.with_die_replaced(DEFAULT_DIE_SIDES, die_sides)
    if new_formula == formula:
        return formula
    context.add_breakdown_term(DIE_REPLACED_TERM_EVENT, die=die_sides)
    return new_formula


def _apply_advantage(
    context: RulesContext, formula: Formula, modifiers: Sequence[Modifier], options: RollOptions, *, is_roll_under: bool
) -> Formula:
    """Return `formula` with its first pool rolled twice for advantage or disadvantage, unless both apply."""
    advantage_modifier = find_modifier_by_keyword(modifiers, "adv")
    disadvantage_modifier = find_modifier_by_keyword(modifiers, "dis")
    has_advantage = options.advantage or advantage_modifier is not None
    has_disadvantage = options.disadvantage or disadvantage_modifier is not None
    if has_advantage == has_disadvantage:
        if has_advantage:
            context.add_breakdown_term(ADVANTAGE_CANCELED_TERM_EVENT)
        return formula
    if advantage_modifier:
        context.add_breakdown_term(ADVANTAGE_SOURCE_TERM_EVENT, condition=advantage_modifier.source)
    elif disadvantage_modifier:
        context.add_breakdown_term(DISADVANTAGE_SOURCE_TERM_EVENT, condition=disadvantage_modifier.source)
    else:
        context.add_breakdown_term(ADVANTAGE_TERM_EVENT if has_advantage else DISADVANTAGE_TERM_EVENT)
    return formula.with_first_pool_rolled_twice(keep_highest=has_advantage != is_roll_under)


def _collect_bonuses_and_add_terms(
    context: RulesContext, modifiers: Sequence[Modifier], options: RollOptions
) -> list[Formula]:
    """Return the amounts that `modifiers` and `options` add to a roll, and add a breakdown term for each."""
    bonuses = []
    for modifier in modifiers:
        if modifier.amount and not modifier.keyword:
            add_modifier_term(context, modifier, modifier.amount)
            bonuses.append(modifier.amount)
    command_bonus = options.bonus
    if command_bonus and command_bonus.text != "0":
        if command_bonus.pools:
            context.add_breakdown_term(BONUS_DICE_TERM_EVENT, dice=command_bonus.signed_text)
        else:
            context.add_breakdown_term(BONUS_TERM_EVENT, amount=command_bonus.compute_total())
        bonuses.append(command_bonus)
    return bonuses


def add_modifier_term(context: RulesContext, modifier: Modifier, amount: Formula) -> None:
    """Add a breakdown term that attributes `amount` to the source of `modifier`."""
    if amount.pools:
        context.add_breakdown_term(MODIFIER_DICE_TERM_EVENT, condition=modifier.source, dice=amount.signed_text)
    elif modifier.label_key:
        context.add_breakdown_term(NAMED_PENALTY_TERM_EVENT, rule=modifier.label_key, amount=amount.compute_total())
    else:
        context.add_breakdown_term(MODIFIER_TERM_EVENT, condition=modifier.source, amount=amount.compute_total())


def compute_success_degree(ruleset: Ruleset, roll: Roll) -> SuccessDegree:
    """Return the degree of `roll` according to the `critical` and `fumble` predicates of `ruleset`."""
    config = ruleset.config.check
    if config.critical and _evaluate_predicate(config.critical, roll):
        return SuccessDegree.CRITICAL
    if config.fumble and _evaluate_predicate(config.fumble, roll):
        return SuccessDegree.FUMBLE
    return SuccessDegree.SUCCESS if roll.passed else SuccessDegree.FAILURE


def _evaluate_predicate(predicate: Predicate, roll: Roll) -> bool:
    """Return whether `roll` satisfies `predicate`. An unknown natural roll fails any predicate that reads it."""
    if roll.total is None or (roll.natural is None and "natural" in predicate.variables):
        return False
    bindings = (("natural", roll.natural or 0), ("margin", roll.margin))
    return predicate.is_satisfied(lambda formula: formula.bind_variables(bindings).compute_total())


def dispatch_critical_or_fumble_hook(
    context: RulesContext, combatant: Combatant, degree: SuccessDegree, other_id: int = 0
) -> None:
    """Dispatch the hook for `degree` if it is a critical or a fumble. `other_id` is the target of an attack."""
    if degree is SuccessDegree.CRITICAL:
        context.dispatch_hook(CriticalRolledHook(other_id), combatant)
    elif degree is SuccessDegree.FUMBLE:
        context.dispatch_hook(FumbleRolledHook(other_id), combatant)


@lru_cache(maxsize=16)
def has_degree_dependent_rules(ruleset: Ruleset) -> bool:
    """Return whether the odds under `ruleset` must distinguish criticals and fumbles from ordinary results."""
    config = ruleset.config.check
    for percentages in (config.save_damage, config.save_effect):
        if percentages.critical != percentages.success or percentages.fumble != percentages.failure:
            return True
    return ruleset.has_triggers_on(CriticalRolledHook) or ruleset.has_triggers_on(FumbleRolledHook)
