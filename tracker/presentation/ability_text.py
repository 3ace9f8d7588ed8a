"""Descriptions of an ability, generated from its record: the short one of a sheet, and its availability."""

from collections import Counter
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.i18n.messages import Message, Translatable, _, join_with_commas, join_with_spaces
from tracker.core.i18n.normalization import normalize_keyword
from tracker.core.model.combatant import Combatant
from tracker.engine.combat import condition_descriptions, costs, counters
from tracker.engine.combat.abilities import DAMAGE_DEALT_VARIABLE, Ability, AbilityStep, AreaSpec, EffectSpec
from tracker.engine.combat.ability_keywords import ABILITY_KEYWORD_ALIASES
from tracker.engine.combat.ability_scaling import scale_ability
from tracker.engine.ruleset import Ruleset

TIMING_DESCRIPTIONS = {
    "inside": _("while inside"),
    "cast": _("as it appears"),
    "enter": _("on entering"),
    "start": _("as a turn begins"),
    "end": _("as a turn ends"),
}


def describe_ability(ruleset: Ruleset, ability: Ability, user: Combatant | None = None) -> Message:
    """Describe `ability` as in a stat block, without its name. The stats of `user` are substituted in formulas."""
    if ability.multiattack_sequence:
        return join_with_commas(_describe_multiattack(ruleset, ability))
    if user and not ability.option_names and not ability.has_chosen_amount:
        ability = scale_ability(ruleset, user, ability, None)

    def resolve_formula(formula: Formula) -> Formula:
        if user and formula.variables <= {*ruleset.config.stats, *ruleset.get_skills(user), "hp", "max_hp"}:
            formula = ruleset.bind_stats(user, formula)
        if formula.pools or formula.variables:
            return formula
        return parse_formula(str(formula.compute_total()))

    parts: list[object] = list(_iter_leading_parts(ruleset, ability, user, resolve_formula))
    for index, step in enumerate(ability.steps):
        is_first_step = index == 0
        if step.spares and user:  # A sheet has no room for it.
            continue
        if not is_first_step:
            parts.append(ABILITY_KEYWORD_ALIASES.get_label("then"))
        parts += _iter_step_parts(
            ruleset,
            step,
            resolve_formula,
            attack_roll_count=ability.attack_roll_count if is_first_step else 1,
            is_ranged=ability.ranged and is_first_step,
            ability_name=ability.name,
        )
    return join_with_spaces(*parts, *_iter_ability_qualifiers(ability))


def _iter_leading_parts(
    ruleset: Ruleset, ability: Ability, user: Combatant | None, resolve_formula: Callable[[Formula], Formula]
) -> Iterator[Translatable]:
    if ability.reaction:
        yield ABILITY_KEYWORD_ALIASES.get_label("reaction")
    if ability.area:
        yield describe_area(ability.area)
    if ability.skill or ability.percent is not None:
        percent = ruleset.evaluate_stat(user, ability.skill) if ability.skill and user else ability.percent
        yield ruleset.get_label("stat", ability.skill) if percent is None else _("{figure}%", figure=percent)
    if ability.bonus:
        yield condition_descriptions.describe_signed_formula(resolve_formula(ability.bonus))


def describe_area(area: AreaSpec) -> Message:
    template = _("(aura: {timings})") if area.is_aura else _("(area: {timings})")
    return template.with_values(timings=[TIMING_DESCRIPTIONS[timing] for timing in area.timings])


def _describe_multiattack(ruleset: Ruleset, ability: Ability) -> Iterator[Message]:
    for name, count in Counter(ability.multiattack_sequence).items():
        label = ruleset.get_label("attack", name)
        yield join_with_spaces(label, f"×{count}") if count > 1 else join_with_spaces(label)


def _iter_ability_qualifiers(ability: Ability) -> Iterator[Translatable]:
    if ability.requires_concentration:
        yield _("(concentration)")
    if ability.valid_targets:
        yield _("(only if {predicate:predicate})", predicate=ability.valid_targets.text)
    if ability.critical_face:
        yield _("(critical {face}+)", face=ability.critical_face)
    if ability.die_sides:
        yield f"(d{ability.die_sides})"
    if ability.cost.recharge:
        yield _("(recharge {face}+)", face=ability.cost.recharge)
    if ability.unsupported_features:
        yield _("(not played: {what:attack})", what=ability.unsupported_features)


def _iter_step_parts(
    ruleset: Ruleset,
    step: AbilityStep,
    resolve_formula: Callable[[Formula], Formula],
    *,
    attack_roll_count: int,
    is_ranged: bool,
    ability_name: str,
) -> Iterator[object]:
    if step.option:
        yield _("[{word}]", word=ruleset.get_label("option", step.option))
    if step.check:
        yield _("(check: {check})", check=condition_descriptions.describe_stat_check(step.check))
    for index, damage in enumerate(step.damage):
        if index > 0:
            yield "+"
        yield resolve_formula(damage.formula)
        if damage.type:
            yield ruleset.get_label("damage_type", damage.type)
        if damage.predicate:
            yield _("(if {predicate:predicate})", predicate=damage.predicate.text)
    if attack_roll_count > 1:
        yield f"×{attack_roll_count}"
    flags = {"ranged": is_ranged, "temp": step.temp, "pierce": step.pierce}
    yield from (ABILITY_KEYWORD_ALIASES.get_label(flag) for flag, is_set in flags.items() if is_set)
    if step.kind == "automatic_hit":
        yield _("(never misses)")
    if step.when:
        yield _("(if {predicate:predicate})", predicate=step.when.text)
    yield from _iter_other_outcome_parts(ruleset, step, resolve_formula)
    if step.effect:
        yield from _iter_effect_parts(ruleset, step.effect, resolve_formula, ability_name)
    if step.save:
        template = _("(save {what:stats} {dc} avoids it)") if step.negates else _("(save {what:stats} {dc})")
        yield template.with_values(what=step.save.stat, dc=resolve_formula(step.save.dc) if step.save.dc else "")


def _iter_other_outcome_parts(
    ruleset: Ruleset, step: AbilityStep, resolve_formula: Callable[[Formula], Formula]
) -> Iterator[Translatable]:
    if step.heal:
        template = _("heals its user {amount}") if step.recipients == "self" else _("heals {amount}")
        yield template.with_values(amount=resolve_formula(step.heal))
    if step.max_hp_loss and step.max_hp_loss.text == DAMAGE_DEALT_VARIABLE:
        yield ABILITY_KEYWORD_ALIASES.get_label("drains")
    elif step.max_hp_loss:
        yield _("lowers maximum HP by {amount}", amount=resolve_formula(step.max_hp_loss))
    if step.cures:
        yield _("ends {conditions:or}", conditions=[ruleset.get_label("condition", name) for name in step.cures])
    for name, amount in step.gives:
        yield _("{what:term} +{amount}", what=f"modifier:{name}", amount=resolve_formula(amount))
    if step.spares:
        yield _("immune to it for {duration}", duration=step.spares)
    flag_descriptions = (
        (step.form, _("gives a form")),
        (step.summon, _("summons")),
        (step.escapes, _("a check to escape")),
    )
    yield from (description for is_set, description in flag_descriptions if is_set)


def _iter_effect_parts(
    ruleset: Ruleset, effect: EffectSpec, resolve_formula: Callable[[Formula], Formula], ability_name: str
) -> Iterator[object]:
    # A condition that is named after its ability is not repeated.
    if [normalize_keyword(name) for name in effect.condition_names] != [normalize_keyword(ability_name)]:
        labels = [ruleset.get_label("condition", name) for name in effect.condition_names]
        yield join_with_spaces("→", join_with_commas(labels))
    if effect.duration:
        yield effect.duration
    if effect.modifiers:
        yield _("({list})", list=condition_descriptions.describe_effect_spec_modifiers(effect, resolve_formula))
    if effect.escape:
        escape = replace(effect.escape, dc=effect.escape.dc and resolve_formula(effect.escape.dc))
        yield _("(escape: {check})", check=condition_descriptions.describe_stat_check(escape))


def describe_ability_availability(ruleset: Ruleset, combatant: Combatant, ability: Ability) -> Translatable:
    """Describe why `combatant` cannot use `ability`, or its remaining uses. Return "" if it has no cost."""
    if reason := costs.find_unavailable_reason(ruleset, combatant, ability):
        return reason
    if costs.find_active_upkeep(combatant, ability):
        return _("already paid for")
    cost = ability.cost
    remaining_uses = [
        counters.get_counter_or_stat_value(ruleset, combatant, name) // amount
        for name, amount in costs.list_counter_costs(ruleset, combatant, ability)
    ]
    if cost.limit:
        remaining_uses.append(cost.limit - combatant.use_counts.get(ability.name, 0))
    return _("{count} left", count=min(remaining_uses)) if remaining_uses else ""
