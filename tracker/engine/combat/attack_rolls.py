"""Attack rolls: building the request, classifying the result and applying the GM's overrides."""

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tracker.core import limits
from tracker.core.dice.formula import Check, parse_formula
from tracker.core.dice.rolls import Roll, RollPurpose, RollRequest
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant, Creature
from tracker.core.model.events import register_event_type
from tracker.engine.combat import checks
from tracker.engine.combat.abilities import Ability, DamagePart
from tracker.engine.combat.active_modifiers import (
    DEFAULT_DIE_SIDES,
    collect_modifiers,
    compute_defense_from_modifiers,
    consume_single_use_modifiers,
)
from tracker.engine.combat.modified_rolls import (
    CORRECTED_TERM_EVENT,
    CRITICAL_SUCCESS_TERM_EVENT,
    DEFAULT_ROLL_OPTIONS,
    FUMBLE_TERM_EVENT,
    RollOptions,
    SuccessDegree,
    add_stat_change_terms,
    compute_success_degree,
    dispatch_critical_or_fumble_hook,
    has_degree_dependent_rules,
    hide_dice_if_secret,
    roll_with_modifiers,
)
from tracker.engine.context import RulesContext
from tracker.engine.modifiers import Modifier, find_modifier_by_keyword, get_deflection_selector
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import TARGET_DEFENSE_VARIABLE, AttackConfig
from tracker.engine.situation import Situation

ATTACK_BASE_TERM_EVENT = register_event_type("term_attack_base", "base {amount}")
ATTACK_BONUS_TERM_EVENT = register_event_type("term_weapon", "to-hit {amount:+d}")
DEFENSE_TERM_EVENT = register_event_type("term_defense", "defense {amount:+d} ({condition:condition})")
NATURAL_ROLL_TERM_EVENT = register_event_type("term_natural", "natural {face}")
MISS_CHANCE_TERM_EVENT = register_event_type("term_miss_chance", "{chance}% of attacks miss")
AUTOMATIC_CRITICAL_TERM_EVENT = register_event_type("term_helpless", "critical against “{condition:condition}”")
RESULT_OVERRIDE_TERM_EVENT = register_event_type("term_ruled", "the GM’s word")
DEFLECTED_TERM_EVENT = register_event_type("term_deflected", "deflected ({condition:condition})")
AUTOMATIC_HIT_TERM_EVENT = register_event_type("term_sure", "it cannot miss")

_PERCENTILE_FORMULA = parse_formula("d100")
ATTACK_ROLL_PURPOSE = RollPurpose("to hit", _("to hit"))
_MISS_CHANCE_PURPOSE = RollPurpose("miss chance", _("miss chance"))


class HitResult(IntEnum):
    """The result of an attack roll. Only `MISS` is falsy."""

    MISS = 0
    HIT = 1
    CRITICAL = 2


_MISS_OUTCOME = (HitResult.MISS, 0)
# The extreme degree of the ruleset's check that a non-critical result can also have.
_EXTREME_DEGREE_BY_RESULT = {HitResult.MISS: SuccessDegree.FUMBLE, HitResult.HIT: SuccessDegree.CRITICAL}
_RESULT_BY_OVERRIDE = {
    "hit": HitResult.HIT,
    "miss": HitResult.MISS,
    "crit": HitResult.CRITICAL,
    "plain hit": HitResult.HIT,
}


class AttackOptions(Struct, frozen=True):
    """The options that a command specifies for one attack."""

    roll_options: RollOptions = DEFAULT_ROLL_OPTIONS
    result_override: Literal["", "hit", "miss", "crit"] = ""
    margin: int = 0
    extra_damage: tuple[DamagePart, ...] = ()
    tags: tuple[str, ...] = ()
    enabled_traits: tuple[str, ...] = ()
    slot_level: int | None = None
    # Suspend a sequence of attack rolls when its only target goes down.
    stops_on_target_down: bool = False
    # Continue a suspended sequence.
    is_resumed: bool = False
    # Make one attack roll, and spend the reaction instead of the ability's own action.
    is_reaction: bool = False
    # One of the ability's options, a condition that it cures, or the ability that it readies.
    option: str = ""
    # The points to spend, for an ability whose user chooses them.
    amount: int | None = None
    # The form to take, or the creature to summon.
    creature: Creature | None = None


class ResolvedAttackRoll(Struct, frozen=True, gc=False):
    """The outcome of an attack roll, with the updated attacker and target, which the caller must commit."""

    result: HitResult
    # Added to the damage.
    margin: int
    attacker: Combatant
    target: Combatant


class _HitClassifier(Struct, frozen=True):
    """Maps an attack roll to all that the rules depend on: its result, and the margin added to the damage."""

    # The natural rolls that always miss, that are always critical hits, and that are critical only if they hit.
    miss_faces: range = range(0)
    critical_faces: range = range(0)
    weapon_critical_faces: range = range(0)
    critical_margin: int = 0
    adds_margin: bool = False

    def __call__(self, roll: Roll) -> tuple[HitResult, int]:
        natural = roll.natural or 0
        is_natural_critical = natural in self.critical_faces
        if natural in self.miss_faces or not (is_natural_critical or roll.passed):
            return _MISS_OUTCOME
        margin = max(0, roll.margin) if self.adds_margin or self.critical_margin else 0
        is_critical = (
            roll.is_critical
            or is_natural_critical
            or natural in self.weapon_critical_faces
            or 0 < self.critical_margin <= margin
        )
        result = HitResult.CRITICAL if is_critical else HitResult.HIT
        return result, (margin if self.adds_margin else 0)


class _AttackProfile(Struct, frozen=True):
    """The parameters of an ability's attack roll that depend on neither the attacker nor the target."""

    # None for a percentile attack.
    check: Check | None
    hit_classifier: _HitClassifier
    # Groups equivalent rolls when the odds are computed. With None, every roll is a distinct outcome.
    outcome_classifier: _HitClassifier | None
    attacker_selectors: frozenset[str]
    target_selectors: frozenset[str]


def _get_attack_profile(ruleset: Ruleset, ability: Ability) -> _AttackProfile:
    return _build_attack_profile(
        ruleset, ability.name, ability.ranged, ability.skill, ability.percent, ability.critical_face
    )


@lru_cache(maxsize=1024)
def _build_attack_profile(
    ruleset: Ruleset, name: str, is_ranged: bool, skill: str, percent: int | None, critical_face: int
) -> _AttackProfile:
    config = ruleset.config.attack
    is_percentile = bool(skill) or percent is not None
    attack_range = "ranged" if is_ranged else "melee"
    stat = config.ranged_stat if is_ranged else config.melee_stat
    check = config.ranged if is_ranged else config.melee
    classifier = _build_hit_classifier(config, check, critical_face, is_percentile=is_percentile)
    return _AttackProfile(
        check=None if is_percentile else check,
        hit_classifier=classifier,
        outcome_classifier=None if has_degree_dependent_rules(ruleset) else classifier,
        attacker_selectors=frozenset(["attack", attack_range, "physical", f"attack:{stat}", f"skill:{skill}"]),
        target_selectors=frozenset(
            ["defense", "against:attack", f"against:{attack_range}", get_deflection_selector(name)]
        ),
    )


def _build_hit_classifier(
    config: AttackConfig, check: Check, critical_face: int, *, is_percentile: bool
) -> _HitClassifier:
    """Return the classifier of the attack roll `check`, for a weapon that is critical from `critical_face`."""
    if is_percentile and not (check.is_roll_under and check.roll.pools == _PERCENTILE_FORMULA.pools):
        return _HitClassifier()  # the ruleset's faces refer to a different die
    classifier = _HitClassifier(
        miss_faces=_get_face_range(check, config.misses_on, extends_upward=False),
        adds_margin=config.adds_margin and not is_percentile,
    )
    if config.critical == "none":
        return classifier
    return replace(
        classifier,
        critical_faces=_get_face_range(check, config.critical_on, extends_upward=True),
        weapon_critical_faces=_get_face_range(check, critical_face, extends_upward=True),
        critical_margin=config.critical_margin,
    )


def _get_face_range(check: Check, face: int, *, extends_upward: bool) -> range:
    """Return the natural rolls from `face` to one end of the die, or an empty range if `face` is 0.

    Low rolls succeed in a roll-under `check`, so there the range extends to the end that is nearer to `face`.
    """
    if check.is_roll_under and check.roll.pools:
        pool = check.roll.pools[0]
        extends_upward = face * 2 > pool.keep_count * (1 + pool.sides)
    if face and extends_upward:
        return range(face, limits.MAX_NUMBER)
    return range(1, face + 1)


def roll_attack(
    context: RulesContext,
    attacker: Combatant,
    ability: Ability,
    target: Combatant,
    options: AttackOptions,
    roll_key: str = "",
) -> ResolvedAttackRoll:
    """Determine whether `attacker` hits `target` with `ability`, applying any correction recorded for `roll_key`."""
    ruleset = context.ruleset
    is_automatic_hit = ability.first_step.kind == "automatic_hit"
    profile = _get_attack_profile(ruleset, ability)
    facts = get_attack_facts(ruleset, ability, options)
    target_modifiers = collect_modifiers(ruleset, target, profile.target_selectors, Situation(facts, attacker))
    if options.result_override:
        context.add_breakdown_term(RESULT_OVERRIDE_TERM_EVENT)
        result = _RESULT_BY_OVERRIDE[options.result_override]
        margin = options.margin
    elif deflection := find_modifier_by_keyword(target_modifiers, "deflects"):
        context.add_breakdown_term(DEFLECTED_TERM_EVENT, condition=deflection.source)
        result, margin = _MISS_OUTCOME
        target = consume_single_use_modifiers(context, target, [deflection])
    elif is_automatic_hit:
        context.add_breakdown_term(AUTOMATIC_HIT_TERM_EVENT)
        result = HitResult.HIT
        margin = options.margin
    else:
        attacker_modifiers = collect_modifiers(
            ruleset, attacker, profile.attacker_selectors, Situation(facts, target), options.enabled_traits
        )
        request = _build_request_and_add_terms(context, profile, attacker, ability, target, target_modifiers, roll_key)
        advantage_modifiers = [modifier for modifier in target_modifiers if modifier.keyword in ("adv", "dis")]
        if advantage_modifiers:
            hide_dice_if_secret(context, advantage_modifiers)
        roll_modifiers = attacker_modifiers + advantage_modifiers
        roll = roll_with_modifiers(context, attacker, request, roll_modifiers, options.roll_options)
        result, margin = _classify_hit_and_roll_miss_chance(
            context, profile.hit_classifier, roll, attacker, target.id, attacker_modifiers
        )
        attacker = consume_single_use_modifiers(context, attacker, attacker_modifiers)
        target = consume_single_use_modifiers(context, target, target_modifiers)

    overrides = context.replay_state.get_overrides(roll_key, target.id)
    override = overrides[-1] if overrides else ""
    if override:
        context.add_breakdown_term(CORRECTED_TERM_EVENT)
        result = _RESULT_BY_OVERRIDE[override]
    critical_modifier = find_modifier_by_keyword(target_modifiers, "critical")
    if critical_modifier and result is HitResult.HIT and not is_automatic_hit and override != "plain hit":
        context.add_breakdown_term(AUTOMATIC_CRITICAL_TERM_EVENT, condition=critical_modifier.source)
        result = HitResult.CRITICAL
    if result is HitResult.CRITICAL:
        dispatch_critical_or_fumble_hook(context, attacker, SuccessDegree.CRITICAL, target.id)
    context.record_outcome(roll_key, "strike", target, int(result), attacker.id)
    return ResolvedAttackRoll(result, margin, attacker, target)


def get_attack_facts(ruleset: Ruleset, ability: Ability, options: AttackOptions) -> frozenset[str]:
    """Return the facts of one use of `ability`. A weapon whose to-hit names no stat uses that of the ruleset."""
    facts = ability.facts.union(options.tags) if options.tags else ability.facts
    if "weapon" not in facts or (ability.bonus and ability.bonus.variables):
        return facts
    config = ruleset.config.attack
    return _with_fact(facts, config.ranged_stat if ability.ranged else config.melee_stat)


@lru_cache(maxsize=256)
def _with_fact(facts: frozenset[str], name: str) -> frozenset[str]:
    return facts | {name}


def get_attack_selectors(ruleset: Ruleset, ability: Ability) -> frozenset[str]:
    """Return the selectors of the attacker's modifiers that apply to an attack roll with `ability`."""
    return _get_attack_profile(ruleset, ability).attacker_selectors


def _classify_hit_and_roll_miss_chance(
    context: RulesContext,
    classifier: _HitClassifier,
    roll: Roll,
    attacker: Combatant,
    target_id: int,
    attacker_modifiers: Sequence[Modifier],
) -> tuple[HitResult, int]:
    """Return the result and margin of `roll`, after dispatching its degree hook and rolling any miss chance."""
    result, margin = classifier(roll)
    natural = roll.natural
    if bool(result) != roll.passed and natural is not None:
        context.add_breakdown_term(NATURAL_ROLL_TERM_EVENT, face=natural)
    if (natural or 0) in classifier.miss_faces:
        dispatch_critical_or_fumble_hook(context, attacker, SuccessDegree.FUMBLE, target_id)
    else:
        degree = compute_success_degree(context.ruleset, roll)
        if degree is _EXTREME_DEGREE_BY_RESULT.get(result):
            context.add_breakdown_term(CRITICAL_SUCCESS_TERM_EVENT if result else FUMBLE_TERM_EVENT)
            dispatch_critical_or_fumble_hook(context, attacker, degree, target_id)
    if not result:
        return result, margin
    for modifier in attacker_modifiers:
        if modifier.keyword == "miss" and modifier.amount:
            chance_roll = _roll_against_miss_chance(context, attacker, modifier.amount.compute_total())
            if not chance_roll.passed:
                return _MISS_OUTCOME
    return result, margin


def _roll_against_miss_chance(context: RulesContext, attacker: Combatant, miss_percent: int) -> Roll:
    context.add_breakdown_term(MISS_CHANCE_TERM_EVENT, chance=miss_percent)
    request = RollRequest(
        _PERCENTILE_FORMULA,
        _MISS_CHANCE_PURPOSE,
        attacker,
        comparison=">",
        target=miss_percent,
        outcome_classifier=checks.PASS_FAIL_CLASSIFIER,
    )
    return context.roll_request(request)


def _build_request_and_add_terms(
    context: RulesContext,
    profile: _AttackProfile,
    attacker: Combatant,
    ability: Ability,
    target: Combatant,
    target_modifiers: Sequence[Modifier],
    roll_key: str,
) -> RollRequest:
    """Return the attack roll before the attacker's modifiers, with its stats and the defense of `target` bound."""
    ruleset = context.ruleset
    if check := profile.check:
        variables = {}
        if TARGET_DEFENSE_VARIABLE in check.variables:
            variables[TARGET_DEFENSE_VARIABLE] = _require_defense_and_add_terms(context, target, target_modifiers)
        formula = ruleset.bind_stats(attacker, check.roll, variables)
        comparison = check.comparison
        threshold = ruleset.bind_stats(attacker, check.target, variables).compute_total()
    else:
        formula = _PERCENTILE_FORMULA
        comparison = "<="
        threshold = ruleset.evaluate_stat(attacker, ability.skill) if ability.skill else (ability.percent or 0)
    if context.journal.is_recording:
        stats = {*(check.variables if check else [ability.skill]), *(ability.bonus.variables if ability.bonus else ())}
        add_stat_change_terms(context, attacker, stats)
    if ability.die_sides:
        formula = formula.with_die_replaced(DEFAULT_DIE_SIDES, ability.die_sides)
    bonus = ruleset.bind_stats(attacker, ability.bonus).compute_total() if ability.bonus else 0
    if comparison in ("<", "<="):
        if ability.percent is None:
            context.add_breakdown_term(ATTACK_BASE_TERM_EVENT, amount=threshold)
        if bonus:
            context.add_breakdown_term(ATTACK_BONUS_TERM_EVENT, amount=bonus)
        threshold += bonus
    else:
        formula = formula.with_modifier(bonus)
    return RollRequest(
        formula,
        ATTACK_ROLL_PURPOSE,
        attacker,
        comparison,
        threshold,
        outcome_classifier=profile.outcome_classifier,
        key=roll_key,
        is_attack_roll=True,
        needs_margin=profile.hit_classifier.adds_margin,
    )


def _require_defense_and_add_terms(context: RulesContext, target: Combatant, modifiers: Sequence[Modifier]) -> int:
    """Return the defense of `target`, and add a breakdown term for each of `modifiers` that changes it."""
    defense = compute_defense_from_modifiers(context.ruleset, target, modifiers)
    if defense is None:
        raise UserError(
            "{combatant} has no defense: give one with defense=, or end the command with “hit”.", combatant=target.name
        )
    add_stat_change_terms(context, target, ["defense"])
    for modifier in modifiers:
        if modifier.amount:
            amount = modifier.amount.compute_total()
            context.add_breakdown_term(DEFENSE_TERM_EVENT, condition=modifier.source, amount=amount)
    return defense
