"""The `attack` and `cast` commands, which use a combatant's abilities."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from tracker.commands.ability_choices import resolve_ability_choices
from tracker.commands.parsing import tokenizer
from tracker.commands.parsing.arguments import (
    BONUS_OPTION,
    DAMAGE_ARGUMENT,
    MARGIN_OPTION,
    NAME_ARGUMENT,
    POSITIVE_INTEGER_ARGUMENT,
    SINGLE_TARGET_ARGUMENT,
    TagKeyword,
    TargetArgumentType,
    TargetsField,
    build_roll_options,
    create_ability_option,
    create_advantage_flag,
    create_disadvantage_flag,
    parse_targets_argument,
)
from tracker.commands.parsing.grammar import ArgumentType, ChoiceKeyword, Flag, Option, ParseScope, Positional
from tracker.commands.parsing.monsters import CreatureArgumentType
from tracker.commands.parsing.targets import Targets
from tracker.core.dice.formula import Formula
from tracker.core.errors import NoOpError, UserError
from tracker.core.i18n.messages import Message, Translatable, _, join_with_spaces
from tracker.core.i18n.normalization import normalize_keyword, truncate_text
from tracker.core.model import names
from tracker.core.model.combatant import Combatant, Creature
from tracker.core.text.suggestions import build_unknown_name_error
from tracker.engine.combat import ability_execution, costs, health, turn_budget, turns
from tracker.engine.combat.abilities import Ability, DamagePart, filter_abilities_by_name, is_harmful
from tracker.engine.combat.ability_keywords import ABILITY_KEYWORD_ALIASES
from tracker.engine.combat.ability_parser import get_ruleset_ability
from tracker.engine.combat.ability_scaling import scale_ability
from tracker.engine.combat.attack_rolls import AttackOptions
from tracker.engine.combat.combatant_abilities import (
    get_abilities,
    list_standard_actions,
    list_usable_abilities,
    match_usable_abilities,
)
from tracker.engine.combat.unused_options import reject_unused_attack_options, reject_unused_skip_option
from tracker.engine.command import EncounterCommand, RetroactiveChange
from tracker.engine.context import RulesContext
from tracker.engine.game_terms import ATTACK_OVERRIDE_ALIASES
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import TraitDefinition


def _list_active_ability_labels(scope: ParseScope, *, includes_reactions: bool) -> list[Translatable]:
    """Return the labels of the active combatant's abilities."""
    combatant = scope.encounter.active_combatant
    if not combatant:
        return []
    return [
        scope.ruleset.get_label("attack", ability.name)
        for ability in list_usable_abilities(scope.ruleset, combatant)
        if includes_reactions or not ability.reaction
    ]


class _AbilityNameArgumentType(ArgumentType[str]):
    placeholder = _("NAME")

    def parse_words(self, scope: ParseScope, words: list[str]) -> str:
        return NAME_ARGUMENT.parse_words(scope, words)

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        return () if words else _list_active_ability_labels(scope, includes_reactions=False)


class _TraitsArgumentType(ArgumentType[tuple[str, ...]]):
    """A comma-separated list of switchable traits."""

    placeholder = _("TRAIT")

    def parse_words(self, scope: ParseScope, words: list[str]) -> tuple[str, ...]:
        parts = tokenizer.remove_quotes(" ".join(words)).split(",")
        return tuple(_resolve_trait_name(scope.ruleset, part) for part in parts if part.strip())

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        combatant = scope.encounter.active_combatant
        trait_names = list_switchable_traits(scope.ruleset, combatant) if combatant else ()
        return map(scope.ruleset.alias_tables["condition"].get_keyword, trait_names)


def _resolve_trait_name(ruleset: Ruleset, word: str) -> str:
    """Return the switchable trait of which `word` is an alias or a unique prefix, or raise `UserError`."""
    alias_table = ruleset.alias_tables["condition"]
    trait_names = [name for name, definition in ruleset.config.traits.items() if definition.switched]
    exact_match = alias_table.find_id(word, trait_names)
    if exact_match is not None and exact_match in trait_names:
        return exact_match
    prefix = normalize_keyword(word)
    matches = [
        name
        for name in trait_names
        if any(normalize_keyword(alias).startswith(prefix) for alias in alias_table.list_id_and_aliases(name))
    ]
    if len(matches) == 1:
        return matches[0]
    hint = _("There are: {known}.", known=list(map(alias_table.get_keyword, trait_names)) or _("none"))
    raise build_unknown_name_error(
        _("“{word}” is not a trait to switch on."), word, alias_table.list_keywords(trait_names), hint
    )


def list_switchable_traits(ruleset: Ruleset, combatant: Combatant) -> list[str]:
    """Return the traits of `combatant` that depend on positioning, and so apply only if `with=` enables them."""
    return [
        entry.name
        for entry in ruleset.get_active_conditions(combatant).entries
        if isinstance(entry.definition, TraitDefinition) and entry.definition.switched
    ]


def sort_attacks_by_preference(combatant: Combatant, attacks: Iterable[Ability]) -> list[Ability]:
    """Return `attacks` in the order in which the attack key tries them.

    Attacks that spend a spell slot or a limited use come last. Otherwise, the last attack of `combatant` comes first.
    """

    def get_sort_key(ability: Ability) -> tuple[bool, bool]:
        is_limited = bool(ability.cost.limit) or ability.cost.slot_level is not None
        return is_limited, ability.name != combatant.last_attack_name

    return sorted(attacks, key=get_sort_key)


def sort_reaction_attacks(ruleset: Ruleset, combatant: Combatant, attacks: Iterable[Ability]) -> list[Ability]:
    """Return `attacks` in the order in which a reaction tries them: the readied one, then a single melee weapon."""
    readied_names = [effect.readied_ability for effect in combatant.effects.values()]

    def get_sort_key(ability: Ability) -> tuple[bool, ...]:
        is_melee_weapon = "weapon" in ability.facts and not ability.ranged and not ability.multiattack_sequence
        return (
            ability.name not in readied_names,
            not is_melee_weapon,
            turn_budget.is_used_between_turns(ruleset, ability),
        )

    return sorted(attacks, key=get_sort_key)


def find_reaction_attack(ruleset: Ruleset, combatant: Combatant) -> Ability | None:
    """Return the attack that `combatant` would make with its reaction, or None if it can make none."""
    if combatant.marker or not health.can_act(ruleset, combatant):
        return None
    for ability in sort_reaction_attacks(ruleset, combatant, list_default_attacks(ruleset, combatant)):
        if not costs.find_unavailable_reason(ruleset, combatant, ability):
            return ability
    return None


def list_default_attacks(ruleset: Ruleset, combatant: Combatant) -> list[Ability]:
    """Return the abilities of `combatant` that an attack with no name can use."""
    return [
        ability
        for ability in get_abilities(ruleset, combatant)
        if ability.is_attack and not ability.reaction and not ability.is_permanent_aura
    ]


class AttackPlan(NamedTuple):
    """The ability that each attacker uses, the targets, and the options of an attack."""

    ability_uses: list[tuple[Combatant, Ability]]
    targets: list[Combatant]
    options: AttackOptions


class AbilityCommand(EncounterCommand, frozen=True, kw_only=True):
    """The base class for the options that `attack` and `cast` share."""

    adv: Annotated[bool, create_advantage_flag()] = False
    dis: Annotated[bool, create_disadvantage_flag()] = False
    result_override: Annotated[Literal["", "hit", "miss", "crit"], ChoiceKeyword(ATTACK_OVERRIDE_ALIASES)] = field(
        default="", name="ruling"
    )
    reaction: Annotated[bool, Flag("reaction")] = False
    tags: Annotated[tuple[str, ...], TagKeyword()] = ()
    by: Annotated[Targets | None, Option("by", TargetArgumentType(allows_multiple=True))] = None
    bonus: Annotated[Formula | None, BONUS_OPTION] = None
    plus: Annotated[tuple[DamagePart, ...], Option("plus", DAMAGE_ARGUMENT)] = ()
    enabled_traits: Annotated[tuple[str, ...], Option("with", _TraitsArgumentType())] = field(
        default=(), name="switched_on"
    )
    level: Annotated[int | None, Option("level", POSITIVE_INTEGER_ARGUMENT)] = None
    margin: Annotated[Formula | None, MARGIN_OPTION] = None
    option: Annotated[str, create_ability_option("option", NAME_ARGUMENT)] = ""
    amount: Annotated[int | None, Option("amount", POSITIVE_INTEGER_ARGUMENT)] = None
    creature: Annotated[Creature | None, Option("as", CreatureArgumentType())] = None

    def __post_init__(self) -> None:
        if self.margin and self.result_override not in ("hit", "crit"):
            raise UserError(
                "margin={value} requires “hit” or “crit”: a roll computes its own margin.",
                value=truncate_text(self.margin.text),
            )


class AttackCommand(AbilityCommand, frozen=True, kw_only=True):
    record_id = "MakeAttack"
    verb_id = "attack"
    summary = _("Attack, and apply what it does")
    example = _("attack Anne sabre adv")
    search_terms = _("strike shoot hit volley breath")

    targets: TargetsField
    name: Annotated[str, Positional(_AbilityNameArgumentType())] = ""
    # `careful` stops a series of attack rolls when its target goes down, and `remaining` resumes that series.
    careful: Annotated[bool, Flag("careful")] = False
    remaining: Annotated[bool, Flag("remaining")] = False
    # The attack key defaults to the last attack used, whereas a script defaults to the first damaging attack.
    prefers_last_attack: bool = field(default=False, name="prefers_last")
    # Typed as `cast`: the attacker is a valid target, and an ability that only applies a condition has no attack roll.
    is_cast: bool = False
    skip: bool = False
    # `cast` named no target, so `targets` are the casters.
    has_default_targets: bool = field(default=False, name="untargeted")
    # Set by `resolve`: the ability that each attacker uses, by combatant id.
    ability_names_by_id: Mapping[int, str] = field(default_factory=dict, name="chosen")

    def resolve_arguments(self, context: RulesContext) -> AttackCommand:
        if self.build_retroactive_change(context):
            return replace(self, by=Targets.from_combatants(self.list_attackers(context)))
        ability_uses, _targets, options = self.build_plan(context)
        return replace(
            self,
            creature=options.creature,
            by=self.by or _resolve_default_attackers(context),
            ability_names_by_id={attacker.id: ability.name for attacker, ability in ability_uses},
        )

    def reject_unused_options(self, context: RulesContext) -> None:
        if self.remaining and self.level:
            raise UserError("Give {first} or {second}, not both.", first="remaining", second="level=")
        is_retroactive = self.build_retroactive_change(context) is not None
        options = self._build_attack_options(context)
        reject_unused_skip_option(skips_conflicts=self.skip, is_retroactive=is_retroactive)
        baseline_options = AttackOptions(
            slot_level=self.level,
            stops_on_target_down=self.careful,
            is_resumed=self.remaining,
            is_reaction=self.reaction,
        )
        if options == baseline_options:
            return
        if is_retroactive:
            # A reaction has no plan in the current state: its cost is validated where it is inserted in history.
            reactor = self.list_attackers(context)[0]
            ability_uses = [(reactor, self._require_named_ability(context.ruleset, reactor))]
        else:
            ability_uses = self.build_plan(context).ability_uses
        # Expand each ability only once, since the members of a squad usually share their abilities.
        uses_by_ability_name = {ability.name: (attacker, ability) for attacker, ability in ability_uses}
        single_attacks: list[Ability] = []
        for attacker, ability in uses_by_ability_name.values():
            single_attacks += costs.expand_attack_sequence(context.ruleset, attacker, ability)
        first_attacker = ability_uses[0][0]
        reject_unused_attack_options(context.ruleset, first_attacker, single_attacks, options)

    def build_retroactive_change(self, context: RulesContext) -> RetroactiveChange | None:
        if not self.name:
            return None
        reactor = self.list_attackers(context)[0]
        ability = self._find_named_ability(context.ruleset, reactor)
        if not ability or not ability.is_retroactive:
            return None
        effect_spec = ability.first_step.effect
        if not effect_spec:
            return None
        return RetroactiveChange(self.targets.ids, effect_spec.modifiers, self.skip, reactor_id=reactor.id)

    def run(self, context: RulesContext) -> None:
        ability_uses, targets, options = self.build_plan(context)
        if not targets and not self.has_default_targets:
            return
        has_multiple_attackers = len(self.list_attackers(context)) > 1
        first_ability = ability_uses[0][1]
        if has_multiple_attackers and first_ability.is_attack and not first_ability.area:
            ability_execution.execute_volley(context, ability_uses, targets, options)
            return
        is_self_targeted = (
            has_multiple_attackers
            and bool(targets)
            and self.by is not None
            and self.by.resolve_in_context(context).ids == self.targets.resolve_in_context(context).ids
        )
        for attacker, ability in ability_uses:
            ability_execution.use_ability(
                context, attacker.id, ability, [attacker] if is_self_targeted else targets, options
            )

    def build_plan(self, context: RulesContext) -> AttackPlan:
        """Select the targets and each attacker's ability, or raise `UserError` if the attack is not possible."""
        attackers = self.list_attackers(context)
        targets = self.targets.resolve_living_combatants(context)
        if self.remaining and not ability_execution.REMAINING_ATTACK_ROLLS_STATE_KEY.get_value(attackers[0]):
            raise NoOpError("{combatant} has no strike left to make.", combatant=attackers[0].name)

        ability_uses: list[tuple[Combatant, Ability]] = []
        errors: list[NoOpError] = []
        for attacker in attackers:
            try:
                ability_uses.append((attacker, self._require_usable_ability(context.ruleset, attacker)))
            except NoOpError as error:
                errors.append(error)
        if (
            not self.is_cast
            and targets
            and (not ability_uses or ability_uses[0][1].is_attack or ability_uses[0][1].marks_target)
        ):
            targets = _require_non_attacker_targets(targets, attackers)
        if not ability_uses:
            raise errors[0]

        if (
            self.targets.repeat_counts
            and scale_ability(context.ruleset, *ability_uses[0], self.level).is_multi_ray_spell
        ):
            targets = [target for target in targets for _index in range(self.targets.get_repeat_count(target.id))]
        self._validate_with_and_plus_options(context.ruleset, ability_uses)
        attacker, ability = ability_uses[0]
        if (
            self.has_default_targets
            and ability.needs_target
            and not ability.area
            and is_harmful(context.ruleset, ability)
        ):
            raise NoOpError("{attack:attack} harms its target: name one.", attack=ability.name)
        if self.has_default_targets and ability.area and is_harmful(context.ruleset, ability):
            targets = []
        options = resolve_ability_choices(context, attacker, ability, targets, self._build_attack_options(context))
        return AttackPlan(ability_uses, targets, options)

    def _validate_with_and_plus_options(
        self, ruleset: Ruleset, ability_uses: Sequence[tuple[Combatant, Ability]]
    ) -> None:
        """Raise `UserError` if `with=` or `plus=` applies to none of `ability_uses`."""
        first_attacker, first_ability = ability_uses[0]
        for trait_name in self.enabled_traits:
            if not any(trait_name in list_switchable_traits(ruleset, attacker) for attacker, _ability in ability_uses):
                raise NoOpError(
                    "{combatant} has no “{condition:condition}” to switch on.",
                    combatant=first_attacker.name,
                    condition=trait_name,
                )
        if self.plus and all(
            ability.is_direct and not ability.first_step.damage for _attacker, ability in ability_uses
        ):
            raise UserError("{attack:attack} deals no damage for plus= to add to.", attack=first_ability.name)

    def _build_attack_options(self, context: RulesContext) -> AttackOptions:
        return AttackOptions(
            roll_options=build_roll_options(context, self.bonus, has_advantage=self.adv, has_disadvantage=self.dis),
            result_override=self.result_override,
            margin=context.bind_formula(self.margin).compute_total() if self.margin else 0,
            extra_damage=self.plus,
            tags=self.tags,
            enabled_traits=self.enabled_traits,
            slot_level=self.level,
            stops_on_target_down=self.careful,
            is_resumed=self.remaining,
            is_reaction=self.reaction,
            option=self.option,
            amount=self.amount,
            creature=self.creature,
        )

    def list_attackers(self, context: RulesContext) -> list[Combatant]:
        return resolve_attackers(context, self.by)

    def _require_usable_ability(self, ruleset: Ruleset, attacker: Combatant) -> Ability:
        """Return the first candidate ability that `attacker` can use, or raise `NoOpError`."""
        if not ruleset.is_up(attacker):
            raise NoOpError(
                "{combatant} is down: this command requires a combatant who is up.", combatant=attacker.name
            )
        health.validate_not_incapacitated(ruleset, attacker)
        candidates = self._list_candidate_abilities(ruleset, attacker)
        if self.remaining:
            # Each attack roll validates its own cost, and some of the costs are already paid.
            return candidates[0]
        unavailable_reasons = [
            costs.find_unavailable_reason(
                ruleset, attacker, scale_ability(ruleset, attacker, candidate, self.level, amount=self.amount or 1)
            )
            for candidate in candidates
        ]
        if all(unavailable_reasons):
            raise NoOpError(
                "{combatant} cannot use {attack:attack}: {reason}.",
                combatant=attacker.name,
                attack=candidates[0].name,
                reason=unavailable_reasons[0],
            )
        ability = candidates[unavailable_reasons.index(None)]
        first_step = ability.first_step
        has_to_hit = ability.bonus or ability.percent is not None or ability.skill
        if self.is_cast and first_step.kind == "attack_roll" and not first_step.damage and not has_to_hit:
            return replace(ability, steps=(replace(first_step, kind="direct"), *ability.steps[1:]))
        return ability

    def _list_candidate_abilities(self, ruleset: Ruleset, attacker: Combatant) -> list[Ability]:
        """Return the abilities of `attacker` that match this command, in order of preference."""
        abilities = get_abilities(ruleset, attacker)
        if attacker.id in self.ability_names_by_id:
            recorded_name = self.ability_names_by_id[attacker.id]
            matches = [ability for ability in abilities if recorded_name in (ability.name, ability.name_with_keywords)]
            matches = matches or [
                ability for ability in list_standard_actions(ruleset, attacker) if ability.name == recorded_name
            ]
            if not matches:
                raise NoOpError(
                    "{combatant} no longer has the attack “{attack:attack}”.",
                    combatant=attacker.name,
                    attack=recorded_name,
                )
            return matches
        if self.name and (abilities or self._find_named_ability(ruleset, attacker)):
            return [self._require_named_ability(ruleset, attacker)]
        attacks = list_default_attacks(ruleset, attacker)
        if not attacks:
            raise NoOpError(
                '{combatant} has no attack. Give one, such as: set {combatant} attacks="Sabre +4 1d8+2"',
                combatant=attacker.name,
            )
        if self.reaction:
            return sort_reaction_attacks(ruleset, attacker, attacks)
        if self.remaining:
            return sorted(attacks, key=lambda attack: attack.name != attacker.last_attack_name)
        return sort_attacks_by_preference(attacker, attacks) if self.prefers_last_attack else attacks

    def _find_named_ability(self, ruleset: Ruleset, attacker: Combatant) -> Ability | None:
        """Return the ability of `attacker` that `name` matches, or None. Raise `UserError` if it is ambiguous."""
        matches = match_usable_abilities(ruleset, attacker, self.name)
        if len(matches) > 1:
            labels = [ruleset.get_label("attack", ability.name) for ability in matches]
            raise UserError("“{word}” could be {names:or}: type more of it.", word=self.name, names=labels)
        return matches[0] if matches else None

    def _require_named_ability(self, ruleset: Ruleset, attacker: Combatant) -> Ability:
        if ability := self._find_named_ability(ruleset, attacker):
            return ability
        raise NoOpError(
            "{combatant} has no attack “{word}”. There is: {names}.",
            combatant=attacker.name,
            word=truncate_text(self.name),
            names=[ruleset.get_label("attack", ability.name) for ability in get_abilities(ruleset, attacker)],
        )


def _require_non_attacker_targets(targets: list[Combatant], attackers: Iterable[Combatant]) -> list[Combatant]:
    """Return `targets` without `attackers`, or raise `NoOpError` if no target remains."""
    attacker_ids = {attacker.id for attacker in attackers}
    remaining_targets = [target for target in targets if target.id not in attacker_ids]
    if not remaining_targets:
        raise NoOpError("{combatant} is the attacker: name someone else to attack.", combatant=targets[0].name)
    return remaining_targets


def resolve_attackers(context: RulesContext, by: Targets | None) -> list[Combatant]:
    """Return the combatants that `by` selects, or else the trigger's owner, or else those whose turn it is."""
    if by:
        return by.resolve_combatants(context)
    if owner := context.trigger_owner:
        return [owner]
    active_combatant = context.active_combatant
    if not active_combatant:
        raise UserError("by= is required outside a fight: expected the attacker’s name.")
    return turns.list_acting_combatants(context) or [active_combatant]


def _resolve_default_attackers(context: RulesContext) -> Targets:
    """Return the default value of `by=`: the trigger's owner, or else the active combatant's squad."""
    attackers = resolve_attackers(context, None)
    return Targets.from_combatants(attackers) if context.trigger_owner else Targets.from_squad(attackers)


class CastRequest(Struct, frozen=True, omit_defaults=True):
    """The parsed argument of `cast`. Without `targets`, the caster is the target."""

    ability_name: str = field(name="name")
    targets: Targets | None = None


class _CastArgumentType(ArgumentType[CastRequest]):
    placeholder = _("NAME [WHO]")
    is_first_word_literal = True

    def parse_words(self, scope: ParseScope, words: list[str]) -> CastRequest:
        name_length = _count_ability_name_words(scope, words)
        name = NAME_ARGUMENT.parse_words(scope, words[:name_length])
        target_text = " ".join(words[name_length:])
        return CastRequest(name, parse_targets_argument(scope, target_text) if target_text else None)

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        if words:
            return SINGLE_TARGET_ARGUMENT.get_completions(scope, targets, words)
        return _list_active_ability_labels(scope, includes_reactions=True)


def _count_ability_name_words(scope: ParseScope, words: list[str]) -> int:
    """Return the length of the longest prefix of `words` that matches any combatant's ability, and at least 1."""
    ruleset = scope.ruleset
    combatants = scope.encounter.combatants
    combatants_by_sheet = {ruleset.resolve_sheet(combatant): combatant for combatant in combatants}
    abilities = [ability for combatant in combatants_by_sheet.values() for ability in get_abilities(ruleset, combatant)]
    abilities += [get_ruleset_ability(ruleset, name) for name in ruleset.standard_action_names]
    word_count = len(words)
    while word_count > 1 and not filter_abilities_by_name(ruleset, " ".join(words[:word_count]), abilities):
        word_count -= 1
    # A last word that names a combatant is the target, unless it completes an ability's full name.
    if 1 < word_count == len(words) and names.find_combatant_by_name(words[-1], combatants):
        alias_table = ruleset.alias_tables["attack"]
        full_names = {
            normalize_keyword(alias) for ability in abilities for alias in alias_table.list_id_and_aliases(ability.name)
        }
        if normalize_keyword(" ".join(words)) not in full_names:
            return word_count - 1
    return word_count


class CastCommand(AbilityCommand, frozen=True, kw_only=True):
    record_id = "Cast"
    verb_id = "cast"
    summary = _("Use a spell or any other ability; a reaction applies retroactively")
    example = _("cast cure Anne by=Bruno")
    search_terms = _("spell ability reaction power")

    request: Annotated[CastRequest, Positional(_CastArgumentType())] = field(name="spell")
    skip: Annotated[bool, Flag("skip")] = False

    def to_attack_command(self, context: RulesContext) -> AttackCommand:
        """Return the equivalent `AttackCommand`, with the default casters and targets resolved in `context`."""
        casters = self.by or _resolve_default_attackers(context)
        shared_options = {name: getattr(self, name) for name in AbilityCommand.__struct_fields__ if name != "by"}
        targets = self.request.targets or casters
        return AttackCommand(
            targets=targets,
            name=self.request.ability_name,
            by=casters,
            is_cast=True,
            skip=self.skip,
            has_default_targets=not self.request.targets,
            **shared_options,
        )

    def resolve_arguments(self, context: RulesContext) -> AttackCommand:
        return self.to_attack_command(context).resolve_arguments(context)

    def run(self, context: RulesContext) -> None:
        self.to_attack_command(context).run(context)


def describe_attack_command_line(
    ruleset: Ruleset, attacker: Combatant, ability_name: str, targets: Sequence[Combatant], *, is_reaction: bool = False
) -> Message:
    """Return the command line with which `attacker` uses `ability_name` on `targets`."""
    return join_with_spaces(
        AttackCommand.get_verb(),
        ",".join(tokenizer.quote_word(target.name) for target in targets),
        ruleset.alias_tables["attack"].get_keyword(ability_name),
        _("by={combatant}", combatant=tokenizer.quote_word(attacker.name)),
        *([ABILITY_KEYWORD_ALIASES.get_keyword("reaction")] if is_reaction else []),
    )
