"""The full description of an ability: cost, range, area, steps, duration and higher levels."""

from collections.abc import Iterator

from tracker.core.i18n.messages import Message, Translatable, _, join_with_commas, join_with_dots, join_with_spaces
from tracker.engine.combat import condition_descriptions, counters, turn_budget
from tracker.engine.combat.abilities import Ability, EffectSpec
from tracker.engine.combat.creature_choice import find_creature_choice
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import AbilityDefinition, CreatureChoice
from tracker.presentation.ability_text import TIMING_DESCRIPTIONS, describe_ability

# By the values of `until` and `through`.
_EXPIRY_DESCRIPTIONS = {
    ("self", False): _("until its user’s next turn begins"),
    ("self", True): _("until its user’s next turn ends"),
    ("target", False): _("until its target’s next turn begins"),
    ("target", True): _("until its target’s next turn ends"),
}


def iter_ability_description(
    ruleset: Ruleset, ability: Ability, definition: AbilityDefinition
) -> Iterator[Translatable]:
    """Yield the lines that describe `ability`, whose entry in `ruleset` is `definition`."""
    parts_by_template = (
        (_("Cost: {parts}"), list(_iter_cost_parts(ruleset, ability))),
        (_("Casting time: {parts}"), [definition.casting_time]),
        (_("Range: {parts}"), [definition.range]),
        (_("Area: {parts}"), [definition.area]),
        (_("Targets: {parts}"), [ability.typical_target_count]),
        (_("Effect: {parts}"), [describe_ability(ruleset, ability)]),
        (_("Duration: {parts}"), list(_iter_duration_parts(ability))),
        (_("For each level higher: {parts}"), list(_iter_upcast_parts(ability))),
    )
    for template, parts in parts_by_template:
        if any(parts):
            yield template.with_values(parts=parts)
    if ability.scaling_thresholds:
        yield _describe_scaling(ability)
    if choice := find_creature_choice(ruleset, ability):
        yield from _iter_creature_choice_description(ruleset, choice)
    specs = [step.effect for step in ability.steps if step.effect]
    for index, spec in enumerate(specs):
        if spec not in specs[:index]:
            yield from _iter_effect_rules(ruleset, spec)
    if definition.note:
        yield definition.note


def _iter_cost_parts(ruleset: Ruleset, ability: Ability) -> Iterator[Translatable]:
    cost = ability.cost
    for kind, amount in turn_budget.get_action_costs(ruleset, ability):
        yield _describe_amount(ruleset.get_label("action", kind), amount)
    for counter_cost in cost.counters:
        label = counters.get_counter_label(ruleset, counter_cost.counter)
        if counter_cost.amount is None:
            yield _("{name}, as much as amount= says", name=label)
        else:
            yield _describe_amount(label, counter_cost.amount)
    if cost.limit:
        yield _("a limit of {count} that {refill}", count=cost.limit, refill=counters.REFILL_DESCRIPTIONS[cost.period])


def _describe_amount(label: Translatable, amount: int) -> Translatable:
    return label if amount == 1 else join_with_spaces(label, f"×{amount}")


def _iter_duration_parts(ability: Ability) -> Iterator[object]:
    """Yield the durations that the description of the steps omits."""
    if ability.upkeep and ability.upkeep.duration:
        yield ability.upkeep.duration
    specs = filter(None, (step.effect for step in ability.steps))
    for key in dict.fromkeys((spec.until, spec.through) for spec in specs if spec.until):
        yield _EXPIRY_DESCRIPTIONS[key]


def _iter_upcast_parts(ability: Ability) -> Iterator[Translatable]:
    if ability.upcast_dice:
        yield _("+{formula}", formula=ability.upcast_dice)
    if ability.upcast_attack_roll_count:
        yield _("+{count:strikes}", count=ability.upcast_attack_roll_count)


def _describe_scaling(ability: Ability) -> Message:
    if ability.scales_attack_roll_count:
        template = _("One more strike at {what:stats} {thresholds}")
    else:
        template = _("Its dice once more at {what:stats} {thresholds}")
    return template.with_values(what=ability.scaling_stat, thresholds=list(ability.scaling_thresholds))


def _iter_creature_choice_description(ruleset: Ruleset, choice: CreatureChoice) -> Iterator[Translatable]:
    names = [*(ruleset.get_label("creature_type", name) for name in choice.types), *choice.names]
    if names:
        yield _("Creatures: {names:or}", names=names)
    for limit in choice.limits:
        parts: list[Translatable] = []
        if limit.when:
            parts.append(_("(if {predicate:predicate})", predicate=limit.when.text))
        if limit.challenge != "":
            parts.append(_("challenge up to {value:predicate}", value=str(limit.challenge)))
        if limit.count:
            parts.append(_("number: {formula}", formula=limit.count))
        yield join_with_commas(parts)


def _iter_effect_rules(ruleset: Ruleset, spec: EffectSpec) -> Iterator[Translatable]:
    """Yield one line for each condition of `spec` that has rules. The first includes the options of `spec`."""
    option_parts = list(_iter_effect_option_parts(spec))
    for name in spec.condition_names:
        definition = ruleset.conditions.get(name)
        rules = condition_descriptions.describe_condition_rules(ruleset, definition) if definition else ()
        if parts := [*option_parts, *rules]:
            yield _("{name}: {parts}", name=ruleset.get_label("condition", name), parts=join_with_dots(*parts))
        option_parts = []


def _iter_effect_option_parts(spec: EffectSpec) -> Iterator[Translatable]:
    if spec.after:
        yield _("begins after {duration}", duration=spec.after)
    interval = _("every {duration}", duration=spec.every) if spec.every else _("each round")
    timing = TIMING_DESCRIPTIONS.get(spec.at, interval)
    if spec.damage:
        template = _("{amount} {type:damage_type}") if spec.damage.type else _("{amount} damage")
        yield join_with_commas([template.with_values(amount=spec.damage.formula, type=spec.damage.type), timing])
    if spec.heal:
        yield join_with_commas([_("heals {amount}", amount=spec.heal), timing])
    if spec.ends:
        yield _("a {what:stats} save each turn ends it", what=spec.ends.stat)
    if spec.ends_on:
        yield condition_descriptions.describe_ending_events(spec.ends_on)
    if spec.once:
        yield _("counts once")
