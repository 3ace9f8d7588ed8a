"""The `effect` and `clear` commands, which apply and end conditions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from tracker.commands.parsing import arguments
from tracker.commands.parsing.arguments import (
    AMOUNT_ARGUMENT,
    BONUS_OPTION,
    DAMAGE_ARGUMENT,
    NONZERO_DURATION_ARGUMENT,
    NUMBER_ARGUMENT,
    PREDICATE_ARGUMENT,
    SAVING_THROW_ARGUMENT,
    SINGLE_TARGET_ARGUMENT,
    STAT_CHECK_ARGUMENT,
    FunctionArgumentType,
    ModifierOptions,
    TagKeyword,
    TargetsField,
    build_roll_options,
    create_ability_option,
    create_advantage_flag,
    create_disadvantage_flag,
)
from tracker.commands.parsing.grammar import ArgumentType, Flag, Option, ParseScope, Positional
from tracker.commands.parsing.targets import Targets, iter_living_combatants
from tracker.core.dice.formula import Formula
from tracker.core.dice.predicates import parse_predicate
from tracker.core.duration import DurationFormula
from tracker.core.errors import NoOpError, UserError
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import normalize_keyword, truncate_text
from tracker.core.model.combatant import Combatant, Effect
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.core.text.suggestions import build_unknown_name_error, reject_likely_typo, require_alias_id
from tracker.engine.combat import checks, concentration, condition_descriptions, conditions, effect_application, health
from tracker.engine.combat.abilities import DamagePart, EffectSpec, has_marked_predicate
from tracker.engine.combat.ability_keywords import ENDING_EVENT_ALIASES, TURN_BOUNDARY_ALIASES
from tracker.engine.combat.ability_options import parse_keyword_list
from tracker.engine.combat.ability_validation import (
    validate_effect_spec,
    validate_single_damage_part,
)
from tracker.engine.combat.checks import SavingThrow
from tracker.engine.combat.contests import StatCheck
from tracker.engine.combat.unused_options import reject_unused_skip_option
from tracker.engine.command import EncounterCommand, RetroactiveChange
from tracker.engine.context import RulesContext
from tracker.engine.modifiers import with_predicate
from tracker.engine.roles import EditableStateRole
from tracker.engine.ruleset import Ruleset

COMMAND_SUGGESTED_EVENT = register_event_type(
    "maybe_meant",
    "That is only an effect of this name. Was “{verb:verb}” meant?",
    Severity.CAUTION,
    Audience.GM,
    is_routine=True,
)
FLAG_PARSED_AS_NAME_EVENT = register_event_type(
    "only_a_name",
    "“{word}” was taken for part of the name. It only counts beside a modifier, such as attack=+1d4.",
    Severity.CAUTION,
    Audience.GM,
    is_routine=True,
)
EFFECT_CANCELED_EVENT = register_event_type(
    "effect_called_off", "{combatant}: “{name:condition}” will not begin", Severity.PLAIN, Audience.GM
)


class NameAndDuration(Struct, frozen=True, omit_defaults=True):
    """A parsed `NAME [DURATION]` argument."""

    name: str
    duration: DurationFormula | None = field(default=None, name="lasts")


class _EffectArgumentType(ArgumentType[NameAndDuration]):
    placeholder = _("NAME [DURATION]")
    is_first_word_literal = True

    def parse_words(self, scope: ParseScope, words: list[str]) -> NameAndDuration:
        name_words, duration_words = arguments.split_before_number(words)
        name = conditions.normalize_condition_name(scope.ruleset, arguments.parse_name_argument(name_words))
        duration = (
            arguments.parse_nonzero_duration_argument(scope, " ".join(duration_words)) if duration_words else None
        )
        return NameAndDuration(name, duration)

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        if words:
            return ()
        ruleset = scope.ruleset
        names = (name for name in ruleset.condition_names if name not in ruleset.derived_conditions)
        return map(ruleset.alias_tables["condition"].get_keyword, names)


_TURN_BOUNDARY_ARGUMENT = FunctionArgumentType(
    _("start|end"), lambda scope, text: require_alias_id(TURN_BOUNDARY_ALIASES, text), ["start", "end"]
)
_ENDING_EVENTS_ARGUMENT = FunctionArgumentType(
    _("EVENT"),
    lambda scope, text: parse_keyword_list(ENDING_EVENT_ALIASES, text),
    list(map(ENDING_EVENT_ALIASES.get_keyword, ENDING_EVENT_ALIASES.ids)),
)
_MODIFIER_KEYS = ("modifiers",)
_ONCE_FLAG = Flag("once", enabling_options=_MODIFIER_KEYS)
_LATE_FLAG = Flag("late", enabling_options=_MODIFIER_KEYS)


class EffectCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "GiveEffect"
    verb_id = "effect"
    summary = _("Give a condition or any effect")
    example = _("effect Anne burning 3r damage=1d4")
    search_terms = _("status buff spell concentration")

    targets: TargetsField
    effect: Annotated[NameAndDuration, Positional(_EffectArgumentType())]
    secret: Annotated[bool, Flag("secret")] = False
    concentration: Annotated[bool, Flag("concentration")] = False
    once: Annotated[bool, _ONCE_FLAG] = False
    late: Annotated[bool, _LATE_FLAG] = False
    skip: Annotated[bool, Flag("skip", enabling_options=_MODIFIER_KEYS)] = False
    adv: Annotated[bool, create_advantage_flag("save")] = False
    dis: Annotated[bool, create_disadvantage_flag("save")] = False
    tags: Annotated[tuple[str, ...], TagKeyword(enabling_options=("save", "ends", "damage"))] = ()
    save_first: Annotated[bool, Flag("save_first", enabling_options=["ends"], table_name="ability_keyword")] = False
    until: Annotated[Targets | None, create_ability_option("until", SINGLE_TARGET_ARGUMENT)] = None
    through: Annotated[Targets | None, create_ability_option("through", SINGLE_TARGET_ARGUMENT)] = None
    damage: Annotated[tuple[DamagePart, ...], create_ability_option("damage", DAMAGE_ARGUMENT)] = ()
    heal: Annotated[Formula | None, create_ability_option("heal", AMOUNT_ARGUMENT)] = None
    every: Annotated[DurationFormula | None, create_ability_option("every", NONZERO_DURATION_ARGUMENT)] = None
    at: Annotated[Literal["", "start", "end"], create_ability_option("at", _TURN_BOUNDARY_ARGUMENT)] = ""
    save: Annotated[SavingThrow | None, create_ability_option("save", SAVING_THROW_ARGUMENT)] = None
    ends: Annotated[SavingThrow | None, create_ability_option("ends", SAVING_THROW_ARGUMENT)] = None
    after: Annotated[DurationFormula | None, create_ability_option("after", NONZERO_DURATION_ARGUMENT)] = None
    by: Annotated[Targets | None, Option("by", SINGLE_TARGET_ARGUMENT)] = None
    bonus: Annotated[Formula | None, BONUS_OPTION] = None
    value: Annotated[Formula | None, create_ability_option("value", NUMBER_ARGUMENT)] = None
    ends_on: Annotated[tuple[str, ...], create_ability_option("ends_on", _ENDING_EVENTS_ARGUMENT)] = ()
    escape: Annotated[StatCheck | None, create_ability_option("escape", STAT_CHECK_ARGUMENT)] = None
    predicate: Annotated[str, create_ability_option("if", PREDICATE_ARGUMENT)] = ""
    marked: Annotated[Targets | None, Option("marked", SINGLE_TARGET_ARGUMENT)] = None
    modifiers: Annotated[Mapping[str, str], ModifierOptions()] = {}

    def __post_init__(self) -> None:
        expiry_arguments = [argument for argument in (self.effect.duration, self.until, self.through) if argument]
        if len(expiry_arguments) > 1:
            raise UserError("A duration, until= and through= are mutually exclusive: give only one.")
        if self.bonus and not self.save:
            raise UserError(
                "bonus={value} requires save=. For a modifier, use attack=, saves= or rolls=.",
                value=truncate_text(self.bonus.text),
            )
        validate_single_damage_part(self.damage)

    def build_effect_spec(self, ruleset: Ruleset) -> EffectSpec:
        """Return the effect that the arguments describe, or raise `UserError` if it is invalid under `ruleset`."""
        effect_spec = EffectSpec(
            condition_names=conditions.resolve_condition_names(ruleset, self.effect.name),
            duration=self.effect.duration,
            through=self.through is not None,
            damage=self.damage[0] if self.damage else None,
            heal=self.heal,
            every=self.every,
            at=self.at,
            ends=self.ends,
            after=self.after,
            value=self.value,
            modifiers=self._build_modifiers(ruleset),
            save_first=self.save_first,
            ends_on=self.ends_on,
            escape=self.escape,
            once=self.once,
            concentration=self.concentration,
            secret=self.secret,
        )
        validate_effect_spec(ruleset, effect_spec)
        if has_marked_predicate(effect_spec) and not self.marked:
            raise UserError("if=marked requires marked=: expected the name of the target.")
        return effect_spec

    def _build_modifiers(self, ruleset: Ruleset) -> Mapping[str, str]:
        """Return `modifiers`, each restricted by `if=`. `marked=` restricts them to that combatant."""
        predicate_text = self.predicate
        if self.marked and "marked" not in (parse_predicate(predicate_text).variables if predicate_text else ()):
            predicate_text = f"marked and ({predicate_text})" if predicate_text else "marked"
        if not predicate_text:
            return self.modifiers
        if not self.modifiers:
            raise UserError("if= and marked= require a modifier, such as attack=+2.")
        predicate = parse_predicate(predicate_text)
        return {key: with_predicate(ruleset.config, key, text, predicate) for key, text in self.modifiers.items()}

    def reject_misspelled_names(self, ruleset: Ruleset) -> None:
        if self.late:
            raise UserError("“late” is not allowed in a rule’s command: remove it.")
        for name in self.build_effect_spec(ruleset).condition_names:
            reject_likely_typo(name, ruleset.condition_names)

    def reject_unused_options(self, context: RulesContext) -> None:
        reject_unused_skip_option(skips_conflicts=self.skip, is_retroactive=self.late)

    def build_retroactive_change(self, context: RulesContext) -> RetroactiveChange | None:
        if not self.late:
            return None
        return RetroactiveChange(self.targets.ids, self.build_effect_spec(context.ruleset).modifiers, self.skip)

    def resolve_arguments(self, context: RulesContext) -> EffectCommand:
        active_combatant = context.active_combatant
        if active_combatant and self.concentration and not self.by:
            return replace(self, by=Targets.from_combatants([active_combatant]))
        return self

    def run(self, context: RulesContext) -> None:
        ruleset = context.ruleset
        effect_spec = self.build_effect_spec(ruleset)
        targets = self._resolve_targets(context)
        if not targets:
            return
        source_id = self._resolve_source_id(context)
        anchor = self.until or self.through
        anchor_id = anchor.require_single_combatant(context).id if anchor else None
        origin = Effect(source_id, marked_id=self.marked.require_single_combatant(context).id if self.marked else None)
        resolved_effect = effect_application.roll_and_bind_effect_spec(
            context, effect_spec, origin, until_combatant_id=anchor_id, tags=self.tags
        )
        if self.concentration and source_id:
            concentration.end_concentration(context, source_id)
        roll_options = build_roll_options(context, self.bonus, has_advantage=self.adv, has_disadvantage=self.dis)
        save = checks.resolve_saving_throw_dc(context, self.save, None, roll_options, self.tags) if self.save else None
        is_secret = all(conditions.is_secret_effect(ruleset, effect) for effect in resolved_effect.pending_effects)
        with context.journal.enter_secret_scope(is_secret):
            for target in iter_living_combatants(context, targets):
                if effect_application.report_if_immune_to_all(context, target, effect_spec.condition_names):
                    continue
                percentage = 100
                if save:
                    degree = save.roll_and_commit_save(context, target).degree
                    percentage = checks.get_degree_percentage(ruleset.config.check.save_effect, degree)
                if percentage:
                    effect_application.apply_effect(context, target.id, resolved_effect, percentage)
        if not context.trigger_scope and not effect_spec.modifiers:
            _report_if_likely_mistake(context, self.effect.name)

    def _resolve_targets(self, context: RulesContext) -> list[Combatant]:
        """Return the living targets. A trigger that applies a bare condition skips the targets that already have it."""
        targets = self.targets.resolve_living_combatants(context)
        name = self.effect.name
        if not context.trigger_scope or self != EffectCommand(targets=self.targets, effect=NameAndDuration(name)):
            return targets
        definition = context.ruleset.config.conditions.get(name)
        if definition and definition.duration:
            return targets  # Applying the condition again renews its default duration.
        if context.trigger_scope.applies_secret_conditions or (definition and definition.secret):
            return [target for target in targets if not target.has_condition(name)]
        return [target for target in targets if not target.has_public_condition(name)]

    def _resolve_source_id(self, context: RulesContext) -> int | None:
        """Return the id of the effect's source. With `concentration`, raise `UserError` unless the source can act."""
        source = self.by.require_single_combatant(context) if self.by else None
        if not self.concentration:
            if source:
                return source.id
            return context.trigger_scope.source_id if context.trigger_scope else None
        source = source or context.trigger_owner or context.active_combatant
        if not source or source.marker:
            raise UserError("“concentration” requires by=: expected the name of the caster.")
        health.validate_combatant_up(context, source)
        health.validate_not_incapacitated(context.ruleset, source)
        return source.id


def _report_if_likely_mistake(context: RulesContext, effect_name: str) -> None:
    """Emit a warning if `effect_name` suggests another command, or ends with a flag that requires a modifier."""
    ruleset = context.ruleset
    prefix, _separator, last_word = effect_name.rpartition(" ")
    if verb := _find_intended_verb(ruleset, effect_name):
        context.emit_event(COMMAND_SUGGESTED_EVENT, verb=verb)
    elif prefix and (
        _ONCE_FLAG.find_field_value(ruleset, last_word) or _LATE_FLAG.find_field_value(ruleset, last_word)
    ):
        context.emit_event(FLAG_PARSED_AS_NAME_EVENT, word=last_word)


def _find_intended_verb(ruleset: Ruleset, name: str) -> str | None:
    """Return "use" if `name` is an item, "set" if it is a plugin's editable state, or else None."""
    if name in ruleset.condition_names:
        return None
    if ruleset.find_known_id("item", name, ruleset.item_names):
        return "use"
    stat_key = ruleset.alias_tables["stat"].find_id(name) or ""
    if isinstance(ruleset.extra_stat_plugins.get(stat_key), EditableStateRole):
        return "set"
    return None


def _list_clearable_condition_names(combatants: Iterable[Combatant]) -> list[str]:
    """Return the distinct names of the conditions and pending effects of `combatants`, in order."""
    names: list[str] = []
    for combatant in combatants:
        names += combatant.condition_names
        names += (effect.name for _timer, effect in conditions.list_onset_timers_and_effects(combatant))
    return list(dict.fromkeys(names))


class _ConditionNameArgumentType(ArgumentType[str]):
    placeholder = _("NAME")
    is_first_word_literal = True

    def parse_words(self, scope: ParseScope, words: list[str]) -> str:
        return conditions.normalize_condition_name(scope.ruleset, arguments.parse_name_argument(words))

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        if words:
            return ()
        names = (
            name for name in _list_clearable_condition_names(targets) if name not in scope.ruleset.derived_conditions
        )
        return map(scope.ruleset.alias_tables["condition"].get_keyword, names)


class ClearCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Clear"
    verb_id = "clear"
    summary = _("End a condition or an effect")
    example = _("clear Anne prone")
    search_terms = _("dispel cure stand")

    targets: TargetsField
    condition_name: Annotated[str, Positional(_ConditionNameArgumentType())] = field(name="name")
    # Ends only the secret effects of the condition.
    secret: Annotated[bool, Flag("secret")] = False

    def reject_misspelled_names(self, ruleset: Ruleset) -> None:
        reject_likely_typo(self.condition_name, ruleset.condition_names)

    def run(self, context: RulesContext) -> None:
        ruleset = context.ruleset
        targets = self.targets.resolve_combatants(context)
        matches: list[tuple[int, str]] = []
        ability_matches: list[tuple[int, list[str]]] = []
        for target in targets:
            if name := self._find_condition_name(ruleset, target, allows_prefix=not context.trigger_scope):
                matches.append((target.id, name))
            elif keys := self._list_keys_by_ability(ruleset, target):
                ability_matches.append((target.id, keys))
        for combatant_id, keys in ability_matches:
            conditions.end_and_commit_effects(context, combatant_id, keys)
        if not matches and not ability_matches:
            # A trigger discards the error, so its message is not built.
            reason = "" if context.trigger_scope else self._build_no_match_error(ruleset, targets).message
            raise NoOpError("{reason}", reason=reason)
        for combatant_id, name in matches:
            if self.secret:
                _clear_secret_effects(context, context.get_combatant(combatant_id), name)
            else:
                _clear_condition(context, combatant_id, name)

    def _find_condition_name(self, ruleset: Ruleset, combatant: Combatant, *, allows_prefix: bool) -> str | None:
        """Return the condition of `combatant` that `condition_name` names or, if `allows_prefix`, uniquely begins."""
        condition_names = _list_clearable_condition_names([combatant])
        alias_table = ruleset.alias_tables["condition"]
        prefix = normalize_keyword(self.condition_name)
        exact_match = alias_table.find_id(self.condition_name, condition_names)
        if exact_match or not prefix or not allows_prefix:
            return exact_match if exact_match in condition_names else None
        matches = {
            name
            for name in condition_names
            if any(normalize_keyword(keyword).startswith(prefix) for keyword in alias_table.list_keywords([name]))
        }
        return matches.pop() if len(matches) == 1 else None

    def _list_keys_by_ability(self, ruleset: Ruleset, combatant: Combatant) -> list[str]:
        """Return the keys of the effects of `combatant` that come from the ability called `condition_name`."""
        ability_names = [effect.ability for effect in combatant.effects.values() if effect.ability]
        name = ruleset.find_known_id("attack", self.condition_name, ability_names)
        return [key for key, effect in combatant.effects.items() if effect.ability == name]

    def _build_no_match_error(self, ruleset: Ruleset, targets: list[Combatant]) -> UserError:
        alias_table = ruleset.alias_tables["condition"]
        condition_names = _list_clearable_condition_names(targets)
        labels = [alias_table.get_label(name) for name in condition_names]
        hint = _("In force: {conditions}.", conditions=labels or _("none"))
        if self.condition_name in ruleset.condition_names and len(targets) <= 1:
            problem = _(
                "{combatant} {state:lacking}.",
                combatant=targets[0].name,
                state=(self.condition_name, targets[0].gender),
            )
            return UserError("{problem} {way_out}", problem=problem, way_out=hint)
        return build_unknown_name_error(
            _("There is no “{word}” to clear."), self.condition_name, alias_table.list_keywords(condition_names), hint
        )


def _clear_secret_effects(context: RulesContext, combatant: Combatant, name: str) -> None:
    keys = [key for key in combatant.list_effect_keys(name) if combatant.effects[key].secret]
    if not keys:
        raise NoOpError("{combatant} has no secret “{condition:condition}”.", combatant=combatant.name, condition=name)
    conditions.end_and_commit_effects(context, combatant.id, keys)


def _clear_condition(context: RulesContext, combatant_id: int, name: str) -> None:
    """End the condition `name` of `combatant_id`, and cancel its pending effects of that name."""
    if name in context.ruleset.derived_conditions:
        hint = condition_descriptions.describe_default_condition_end(context.ruleset, name)
        raise UserError("“{condition:condition}” cannot be cleared. {how}", condition=name, how=hint)
    combatant = context.get_combatant(combatant_id)
    for timer, effect in conditions.list_onset_timers_and_effects(combatant):
        if effect.name == name:
            context.emit_event(EFFECT_CANCELED_EVENT, combatant, name=name)
            combatant = combatant.without_timer(timer)
    if combatant.has_condition(name):
        combatant = conditions.end_condition(context, combatant, name)
    context.commit_combatant(combatant)
