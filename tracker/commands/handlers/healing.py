"""The `heal`, `aid`, `use` and `revive` commands."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import field
from msgspec.structs import replace

from tracker.commands.handlers.damage import TEMPORARY_DAMAGE_FLAG
from tracker.commands.parsing import tokenizer
from tracker.commands.parsing.arguments import AMOUNT_ARGUMENT, NUMBER_ARGUMENT, TargetArgumentType, TargetsField
from tracker.commands.parsing.grammar import ArgumentType, ChoiceKeyword, Option, ParseScope, Positional
from tracker.commands.parsing.targets import Targets, iter_living_combatants
from tracker.core.dice.answers import VERDICT_ALIASES
from tracker.core.dice.formula import Formula
from tracker.core.dice.live_dice import LiveDice
from tracker.core.errors import NoOpError, UserError
from tracker.core.i18n.messages import Message, Translatable, _
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Severity, register_event_type
from tracker.core.text.numbers import validate_minimum
from tracker.core.text.suggestions import build_unknown_name_error, truncate_list
from tracker.engine.combat import health, items
from tracker.engine.combat.health import HEALING_ROLL_PURPOSE
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.roles import FirstAidRole, NonlethalDamageRole, find_first_aid_plugin
from tracker.engine.ruleset import Ruleset

AID_GIVEN_EVENT = register_event_type("aid_given", "{combatant} gives first aid", Severity.GOOD)
AID_FAILED_EVENT = register_event_type("aid_failed", "{combatant} tries first aid, in vain", Severity.CAUTION)
AID_OVERRIDE_SUCCESS_EVENT = register_event_type(
    "aid_ruled_success", "First aid on {combatant} succeeds", Severity.GOOD
)
AID_OVERRIDE_FAILURE_EVENT = register_event_type(
    "aid_ruled_failure", "First aid on {combatant} fails", Severity.CAUTION
)

# The number of targets on which completion simulates each item.
_MAX_COMPLETION_PATIENTS = 40
_MAX_NAMES_IN_ERROR = 3


class HealCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Heal"
    verb_id = "heal"
    summary = _("Restore HP, or remove temporary damage")
    example = _("heal Anne 1d8")
    search_terms = _("cure")

    targets: TargetsField
    amount: Annotated[Formula, Positional(AMOUNT_ARGUMENT)]
    temp: Annotated[bool, TEMPORARY_DAMAGE_FLAG] = False

    def run(self, context: RulesContext) -> None:
        nonlethal_plugin = None
        if self.temp:
            nonlethal_plugin = context.ruleset.require_plugin(NonlethalDamageRole, _("temporary damage"))
        targets = self.targets.resolve_living_combatants(context)
        # A trigger skips the targets that have nothing to heal.
        if context.trigger_scope and nonlethal_plugin:
            targets = [target for target in targets if nonlethal_plugin.get_nonlethal_damage(target)]
        elif context.trigger_scope:
            targets = [target for target in targets if target.hp < target.max_hp]
        if not targets:
            return
        amount = context.roll_non_negative(self.amount, HEALING_ROLL_PURPOSE)
        for target in iter_living_combatants(context, targets):
            if nonlethal_plugin:
                context.commit_combatant(nonlethal_plugin.remove_nonlethal_damage(context, target, amount))
            else:
                context.commit_combatant(health.apply_healing(context, target, amount))


def rank_first_aid_helpers(ruleset: Ruleset, combatants: Iterable[Combatant], patient: Combatant) -> list[Combatant]:
    """Return the `combatants` that are up: the allies of `patient` first, then by descending first aid skill."""
    plugin = find_first_aid_plugin(ruleset, patient)

    def get_sort_key(helper: Combatant) -> tuple[bool, float]:
        skill = plugin.compute_helper_score(ruleset, helper) if plugin else 0
        return helper.is_enemy_of(patient), -skill

    helpers = (combatant for combatant in combatants if ruleset.is_up(combatant) and not combatant.marker)
    return sorted(helpers, key=get_sort_key)


class _HelperArgumentType(TargetArgumentType):
    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        if not targets:
            return []
        patient = targets[0]
        helpers = rank_first_aid_helpers(scope.ruleset, scope.encounter.combatants, patient)
        allies = [helper for helper in helpers if not helper.is_enemy_of(patient)]
        return [helper.name for helper in allies or helpers]


def _require_able_helper(context: RulesContext, by: Targets | None) -> Combatant:
    """Return the combatant that `by` selects, or else the active combatant. Raise `UserError` if it cannot act."""
    helper = by.require_single_combatant(context) if by else context.active_combatant
    if not helper or helper.marker:
        raise UserError("by= is missing: expected the helper’s name, or a result (pass or fail).")
    if not context.is_up(helper):
        raise NoOpError("{combatant} is down: name another helper with by=.", combatant=helper.name)
    return helper


class AidCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Aid"
    verb_id = "aid"
    summary = _("Give first aid")
    example = _("aid Anne by=Bruno")
    search_terms = _("stabilize bandage")

    targets: TargetsField
    result_override: Annotated[str, ChoiceKeyword(VERDICT_ALIASES)] = field(default="", name="verdict")
    by: Annotated[Targets | None, Option("by", _HelperArgumentType())] = None

    @classmethod
    def is_available_in(cls, ruleset: Ruleset) -> bool:
        return bool(ruleset.find_plugin(FirstAidRole))

    def resolve_arguments(self, context: RulesContext) -> AidCommand:
        active_combatant = context.active_combatant
        if active_combatant and not self.by and not self.result_override:
            return replace(self, by=Targets.from_combatants([active_combatant]))
        return self

    def run(self, context: RulesContext) -> None:
        default_plugin = context.ruleset.require_plugin(FirstAidRole, _("first aid"))
        targets = self.targets.resolve_living_combatants(context)
        patients = [target for target in targets if find_first_aid_plugin(context.ruleset, target)]
        if not patients:
            raise NoOpError(
                "Cannot give first aid to {name}: it is for {patients}.",
                patients=default_plugin.describe_eligible_patients(context.ruleset),
                name=_describe_truncated_names(self.targets.resolve_combatants(context)),
            )
        for patient in iter_living_combatants(context, patients):
            plugin = find_first_aid_plugin(context.ruleset, patient) or default_plugin
            if self.result_override:
                is_success = self.result_override == "pass"
                self._report_overridden_result(context, patient, is_success=is_success)
            else:
                helper, is_success = plugin.roll_aid_check(context, _require_able_helper(context, self.by))
                context.emit_event(AID_GIVEN_EVENT if is_success else AID_FAILED_EVENT, helper, patient)
                context.commit_if_changed(helper)
            context.commit_combatant(
                plugin.apply_aid_result(context, context.get_combatant(patient.id), success=is_success)
            )

    def _report_overridden_result(self, context: RulesContext, patient: Combatant, *, is_success: bool) -> None:
        if self.by:
            helper = _require_able_helper(context, self.by)
            context.emit_event(AID_GIVEN_EVENT if is_success else AID_FAILED_EVENT, helper, patient)
        else:
            context.emit_event(AID_OVERRIDE_SUCCESS_EVENT if is_success else AID_OVERRIDE_FAILURE_EVENT, patient)


class _ItemArgumentType(ArgumentType[str]):
    """An item name. Completion offers the useful items, starting with those that the patient carries."""

    placeholder = _("ITEM")

    def parse_words(self, scope: ParseScope, words: list[str]) -> str:
        ruleset = scope.ruleset
        alias_table = ruleset.alias_tables["item"]
        text = tokenizer.remove_quotes(" ".join(words))
        item_name = alias_table.find_id(text, ruleset.item_names)
        if not item_name:
            keywords = [alias_table.get_keyword(name) for name in ruleset.item_names]
            hint = _("These rules have: {items}.", items=keywords or _("none"))
            raise build_unknown_name_error(
                _("“{word}” is not an item."), text, alias_table.list_keywords(ruleset.item_names), hint
            )
        if item_name not in ruleset.item_names:
            raise ruleset.build_unsupported_error(
                alias_table.get_label(item_name), lambda other_ruleset: item_name in other_ruleset.item_names
            )
        return item_name

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        if words:
            return []
        ruleset = scope.ruleset
        patients = targets[:_MAX_COMPLETION_PATIENTS]

        def is_useful(item_name: str) -> bool:
            # Evaluating an item can mutate the context, so each patient gets a new one.
            return any(
                items.dry_run_item_usefulness(
                    RulesContext(ruleset, scope.encounter, LiveDice(0, 0)), patient, item_name
                )
                for patient in patients
            )

        available_names: list[str] = []
        other_names: list[str] = []
        for name in filter(is_useful, ruleset.item_names):
            if any(items.is_item_available(ruleset, patient, name) for patient in patients):
                available_names.append(name)
            elif not ruleset.config.items[name].uses:
                other_names.append(name)
        return [ruleset.alias_tables["item"].get_keyword(name) for name in (*available_names, *other_names)]


class UseCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Use"
    verb_id = "use"
    summary = _("Use an item")
    example = _("use Anne green_herb")
    search_terms = _("drink potion herb")

    targets: TargetsField
    item: Annotated[str, Positional(_ItemArgumentType())]
    by: Annotated[Targets | None, Option("by", _HelperArgumentType())] = None

    def run(self, context: RulesContext) -> None:
        definition = context.ruleset.config.items.get(self.item)
        if definition and definition.revives_with:
            patients = _require_dead_targets(context, self.targets)
        else:
            patients = self.targets.resolve_living_combatants(context)
        for patient in patients:
            user_id = patient.id
            if self.by and self.by.require_single_combatant(context).id != patient.id:
                user_id = _require_able_helper(context, self.by).id
            items.use_item(context, patient.id, self.item, user_id)


class ReviveCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Revive"
    verb_id = "revive"
    summary = _("Bring back the dead")
    example = _("revive Bruno hp=5")

    targets: TargetsField
    hp: Annotated[Formula | None, Option("hp", NUMBER_ARGUMENT)] = None

    def run(self, context: RulesContext) -> None:
        hp = context.bind_formula(self.hp).compute_total() if self.hp else 1
        validate_minimum(hp, 1)
        for target in _require_dead_targets(context, self.targets):
            context.commit_combatant(health.revive_combatant(context, context.get_combatant(target.id), hp))


def _require_dead_targets(context: RulesContext, targets: Targets) -> list[Combatant]:
    """Return the dead combatants among `targets`, or raise `NoOpError` if there are none."""
    combatants = targets.resolve_combatants(context)
    dead_combatants = [combatant for combatant in combatants if combatant.dead]
    if not dead_combatants:
        raise NoOpError(
            "{name}: expected a dead combatant. For a living one, use “heal”.",
            name=_describe_truncated_names(combatants),
        )
    return dead_combatants


def _describe_truncated_names(combatants: Iterable[Combatant]) -> list[str] | Message:
    """Return a truncated list of the names of `combatants` for an error message, or "nobody"."""
    return truncate_list([combatant.name for combatant in combatants], _MAX_NAMES_IN_ERROR) or _("nobody")
