"""The ability record, and lookup by name. An ability is a cost and a sequence of steps."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import starmap
from typing import Literal

from msgspec import Struct

from tracker.core.dice.formula import Formula
from tracker.core.dice.predicates import Predicate
from tracker.core.duration import DurationFormula
from tracker.core.i18n.normalization import normalize_keyword
from tracker.core.model.combatant import RefillPeriod
from tracker.engine.combat.checks import SavingThrow
from tracker.engine.combat.contests import StatCheck
from tracker.engine.game_terms import RESISTANCE_KEYS
from tracker.engine.ruleset import Ruleset
from tracker.engine.stat_changes import split_predicate

# The variables of an ability's formulas: the points that its user chose to spend, the level of the slot that it
# spent, and the damage that its earlier steps dealt.
AMOUNT_VARIABLE = "amount"
SLOT_LEVEL_VARIABLE = "slot_level"
DAMAGE_DEALT_VARIABLE = "damage_dealt"


class DamagePart(Struct, frozen=True, omit_defaults=True):
    """A damage formula and its damage type, which is empty for untyped damage."""

    formula: Formula
    type: str = ""
    predicate: Predicate | None = None


class EffectSpec(Struct, frozen=True, kw_only=True):
    """The conditions that a step or a command applies, and their options, before any dice are rolled."""

    condition_names: tuple[str, ...] = ()
    duration: DurationFormula | None = None
    # The effect expires at the start of the next turn of the user (`self`) or of each target (`target`).
    # With `through`, it expires at the end of that turn.
    until: Literal["", "self", "target"] = ""
    through: bool = False
    damage: DamagePart | None = None
    heal: Formula | None = None
    every: DurationFormula | None = None
    at: Literal["", "start", "end"] = ""
    ends: SavingThrow | None = None
    # The save in `ends` precedes the periodic damage, which a success cancels.
    save_first: bool = False
    ends_on: tuple[str, ...] = ()
    escape: StatCheck | None = None
    after: DurationFormula | None = None
    value: Formula | None = None
    modifiers: Mapping[str, str] = {}
    once: bool = False
    concentration: bool = False
    secret: bool = False


class AbilityStep(Struct, frozen=True, kw_only=True):
    """One stage of an ability: its recipients, the roll that decides it, and what it does to them."""

    # The first two apply to one target at a time, and `direct` applies to all targets at once.
    kind: Literal["attack_roll", "automatic_hit", "direct"] = "direct"
    # The targets that the first step hit or that failed its save, all the targets, or the user.
    recipients: Literal["affected", "all", "self"] = "affected"
    # Restricts the step to the recipients for which it holds.
    when: Predicate | None = None
    # Restricts the step to uses with this option. An ability's first option is its default.
    option: str = ""

    # A check of the user's. If it fails, the step does nothing.
    check: StatCheck | None = None
    # After an attack roll, the save resists only the effect. In a direct step it also halves the damage or, with
    # `negates`, cancels it.
    save: SavingThrow | None = None
    negates: bool = False

    damage: tuple[DamagePart, ...] = ()
    temp: bool = False
    pierce: bool = False
    heal: Formula | None = None
    # Maximum HP lost until the next long rest.
    max_hp_loss: Formula | None = None
    effect: EffectSpec | None = None
    # The step ends one of these conditions: the one that is chosen, or else the first that the recipient has.
    cures: tuple[str, ...] = ()
    # The amount to add to each counter, or to each kind of action of the current turn.
    gives: tuple[tuple[str, Formula], ...] = ()
    # The recipients are immune to this user's previous step for this duration.
    spares: DurationFormula | None = None
    # An entry of the ruleset's `forms`, or of its `summons`. It lasts as long as `effect`, if there is one.
    form: str = ""
    summon: str = ""
    # The user rolls to end an effect that has an `escape` check.
    escapes: bool = False

    @property
    def has_outcome(self) -> bool:
        outcomes = (self.damage, self.heal, self.max_hp_loss, self.effect, self.cures, self.gives, self.spares)
        return any((*outcomes, self.form, self.summon, self.escapes))


class CounterCost(Struct, frozen=True):
    """The points of one counter that an ability spends."""

    counter: str
    # None if the user chooses the amount.
    amount: int | None = 1
    # Only a user that has the counter pays, as for ammunition that few tables count.
    is_optional: bool = False


class AbilityCost(Struct, frozen=True, kw_only=True):
    """The counters and actions that an ability spends, its recharge roll and its usage limit."""

    counters: tuple[CounterCost, ...] = ()
    # The amount of each kind of action, or of each named cost of the turn. None for the ruleset's default.
    actions: tuple[tuple[str, int], ...] | None = None
    # The minimum d6 roll that recharges the ability.
    recharge: int = 0
    # Abilities with the same pool recharge together.
    pool: str = ""
    limit: int = 0
    period: RefillPeriod = "night"

    @property
    def slot_level(self) -> int | None:
        """The number of the first numbered counter, if any."""
        levels = (split_slot_level(cost.counter)[1] for cost in self.counters)
        return next((level for level in levels if level is not None), None)


class AreaSpec(Struct, frozen=True):
    """The area that an ability creates. An aura follows its owner, and is suspended while the owner cannot act."""

    # The steps run at `cast`, `enter`, `start` and `end`. `inside` holds the first step's effect on each member.
    timings: tuple[str, ...]
    is_aura: bool = False


class Ability(Struct, frozen=True, kw_only=True, dict=True):
    """An attack, a spell or another action, of which one line of a stat block is the shorthand."""

    name: str
    # The name with the keywords that precede the dice in its line. Lookup by name accepts it too.
    name_with_keywords: str = ""
    steps: tuple[AbilityStep, ...] = ()
    cost: AbilityCost = AbilityCost()
    # For a sustained ability that leaves no effect on its targets: the effect that the user holds for the duration.
    # While it is active, the ability can be reused at no cost.
    upkeep: EffectSpec | None = None
    # An area lasts as long as `upkeep`. An aura with no `upkeep` is permanent.
    area: AreaSpec | None = None
    # The names of the attacks that a multiattack makes. A multiattack has no steps of its own.
    multiattack_sequence: tuple[str, ...] = ()
    attack_roll_count: int = 1
    # `bonus` is added to the ruleset's attack roll. `percent`, or the percentage of `skill`, replaces that roll.
    bonus: Formula | None = None
    percent: int | None = None
    skill: str = ""
    ranged: bool = False
    critical_face: int = 0
    die_sides: int = 0
    hand_count: int = 0
    tags: tuple[str, ...] = ()
    reaction: bool = False
    # A free ability costs the ruleset's `turn.free` instead of its `turn.default`.
    free: bool = False
    is_spell: bool = False
    # The ability does nothing to a target that does not satisfy it.
    valid_targets: Predicate | None = None
    # Advisory: the number of targets is not enforced.
    typical_target_count: int = 0
    # The dice or attack rolls added for each slot level above the base level.
    upcast_dice: Formula | None = None
    upcast_attack_roll_count: int = 0
    # Each threshold that `scaling_stat` reaches adds the first dice pool again, or else one attack roll.
    scaling_stat: str = ""
    scaling_thresholds: tuple[int, ...] = ()
    scales_attack_roll_count: bool = False
    # The features in the source text that the tracker does not implement.
    unsupported_features: str = ""

    @cached_property
    def first_step(self) -> AbilityStep:
        return self.steps[0] if self.steps else _EMPTY_STEP

    @cached_property
    def recharge_pool_name(self) -> str:
        return self.cost.pool or self.name

    @cached_property
    def is_direct(self) -> bool:
        return self.first_step.kind == "direct" and not self.multiattack_sequence

    @cached_property
    def is_direct_with_save(self) -> bool:
        return self.is_direct and self.first_step.save is not None

    @cached_property
    def is_attack(self) -> bool:
        if not self.is_direct:
            return True
        other_steps = (step for step in self.steps if step.recipients != "self")
        return any(step.damage or step.save or (step.check and step.check.opposing_stats) for step in other_steps)

    @cached_property
    def is_hostile(self) -> bool:
        """Whether the ability is an attack, marks its target, or applies modifiers that are all penalties."""
        if self.is_attack or self.marks_target:
            return True
        first_step = self.first_step
        modifiers = first_step.effect.modifiers if first_step.effect and first_step.recipients != "self" else {}
        return bool(modifiers) and all(starmap(is_penalty, modifiers.items()))

    @cached_property
    def marks_target(self) -> bool:
        return any(step.effect and has_marked_predicate(step.effect) for step in self.steps)

    @cached_property
    def needs_target(self) -> bool:
        return self.marks_target or not self.steps or any(step.recipients != "self" for step in self.steps)

    @cached_property
    def is_retroactive(self) -> bool:
        """Whether the ability is a reaction that modifies an earlier roll or hit. Other reactions run immediately."""
        return self.reaction and bool(self.first_step.effect and self.first_step.effect.modifiers)

    @cached_property
    def requires_concentration(self) -> bool:
        effect_specs = (self.upkeep, *(step.effect for step in self.steps))
        return any(spec and spec.concentration for spec in effect_specs)

    @cached_property
    def is_sustained(self) -> bool:
        return self.requires_concentration or self.upkeep is not None

    @cached_property
    def is_permanent_aura(self) -> bool:
        return self.area is not None and self.upkeep is None

    @cached_property
    def is_multi_ray_spell(self) -> bool:
        """Whether the ability is a spell with several attack rolls, paid for once and distributed over the targets."""
        return self.is_spell and self.attack_roll_count > 1 and not self.is_direct

    @cached_property
    def has_cost_per_attack_roll(self) -> bool:
        return self.first_step.kind == "attack_roll" and not self.is_multi_ray_spell

    @cached_property
    def is_unconditional(self) -> bool:
        """Whether the ability spends nothing but actions, and requires nothing but hands."""
        cost = self.cost
        return not (
            cost.counters or cost.recharge or cost.pool or cost.limit or self.multiattack_sequence or self.die_sides
        )

    @cached_property
    def has_chosen_amount(self) -> bool:
        return any(cost.amount is None for cost in self.cost.counters)

    @cached_property
    def has_damage_predicate(self) -> bool:
        return any(part.predicate for step in self.steps for part in step.damage)

    @cached_property
    def option_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step.option for step in self.steps if step.option))

    @cached_property
    def variables(self) -> frozenset[str]:
        """The variables of the formulas that `bind_step_variables` binds."""
        return frozenset(name for step in self.steps for formula in iter_amounts(step) for name in formula.variables)

    @cached_property
    def facts(self) -> frozenset[str]:
        """The facts that a predicate can test about any use of the ability."""
        facts = {*self.tags, *(self.bonus.variables if self.bonus else ())}
        if self.is_spell:
            facts.add("spell")
        if self.first_step.kind == "attack_roll":
            facts |= {"attack", "ranged" if self.ranged else "melee"}
        if not self.is_direct and not self.is_spell:
            facts.add("weapon")
        return frozenset(facts)


_EMPTY_STEP = AbilityStep()


def iter_amounts(step: AbilityStep) -> Iterable[Formula]:
    """Return the formulas of `step` that can use the variables of an ability."""
    effect = step.effect or EffectSpec()
    parts = filter(None, (*step.damage, effect.damage))
    formulas = (step.heal, step.max_hp_loss, effect.heal, effect.value, *(amount for _name, amount in step.gives))
    return [*(part.formula for part in parts), *filter(None, formulas)]


def has_marked_predicate(spec: EffectSpec) -> bool:
    """Return whether a modifier of `spec` applies only against the combatant that the effect marks."""
    return any(re.search(r"\bmarked\b", split_predicate(text)[1]) for text in spec.modifiers.values())


def is_readying_effect(ruleset: Ruleset, spec: EffectSpec) -> bool:
    return any(name in ruleset.conditions and ruleset.conditions[name].readies for name in spec.condition_names)


def is_harmful(ruleset: Ruleset, ability: Ability) -> bool:
    """Return whether `ability` is hostile, or gives its targets a condition that only hinders them."""
    if ability.is_hostile:
        return True
    specs = filter(None, (step.effect for step in ability.steps if step.recipients != "self"))
    definitions = [
        definition
        for spec in specs
        for name in spec.condition_names
        for _name, definition in ruleset.list_condition_with_includes(name)
    ]
    if any(
        definition.down or definition.cannot_act or definition.cannot_heal or definition.die
        for definition in definitions
    ):
        return True
    modifiers = [(key, str(text)) for definition in definitions for key, text in definition.modifiers.items()]
    has_periodic_damage = bool(ability.first_step.effect and ability.first_step.effect.damage)
    return has_periodic_damage or (bool(modifiers) and all(starmap(is_penalty, modifiers)))


def is_penalty(key: str, text: str) -> bool:
    """Return whether the modifier `key=text` is unfavorable to the combatant that has it."""
    if key in (*RESISTANCE_KEYS, "inflicts", "deflects"):
        return key == "vulnerable"
    is_reduction = text.startswith("-") or split_predicate(text)[0] in ("dis", "fail", "half")
    return not is_reduction if key in ("against", "takes") else is_reduction


def filter_abilities_by_name(ruleset: Ruleset, text: str, abilities: Sequence[Ability]) -> list[Ability]:
    """Return the `abilities` that best match `text`, in either language.

    The first of these to match wins: a whole name, a prefix of the name, a prefix of an alias, a prefix of any word.
    """
    key = normalize_keyword(text)
    candidates = [(ability, ruleset.alias_tables["attack"].list_id_and_aliases(ability.name)) for ability in abilities]

    def is_exact_match(ability: Ability, aliases: Iterable[str]) -> bool:
        return key in map(normalize_keyword, (*aliases, ability.name_with_keywords or ability.name))

    def has_prefix(name: str) -> bool:
        return normalize_keyword(name).startswith(key)

    def has_word_prefix(name: str) -> bool:
        return any(map(has_prefix, re.split("[ _]", name)))

    return (
        [ability for ability, aliases in candidates if is_exact_match(ability, aliases)]
        or [ability for ability in abilities if has_prefix(ability.name)]
        or [ability for ability, aliases in candidates if any(map(has_prefix, aliases))]
        or [ability for ability, aliases in candidates if any(map(has_word_prefix, aliases))]
    )


def split_slot_level(counter: str) -> tuple[str, int | None]:
    """Split `counter` into its prefix and its trailing number, if any: "slot3" returns `("slot", 3)`."""
    prefix = counter.rstrip("0123456789")
    if prefix == counter:
        return counter, None
    return prefix, int(counter[len(prefix) :])
