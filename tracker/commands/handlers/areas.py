"""The `enter` and `leave` commands, which change the members of an area or an aura."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Self

from msgspec.structs import replace

from tracker.commands.parsing.arguments import NAME_ARGUMENT, SINGLE_TARGET_ARGUMENT, TargetsField
from tracker.commands.parsing.grammar import ArgumentType, Flag, Option, ParseScope, Positional
from tracker.commands.parsing.targets import Targets
from tracker.core.errors import NoOpError, UserError
from tracker.core.i18n.messages import Translatable, _
from tracker.core.model.combatant import Combatant
from tracker.core.text.suggestions import build_unknown_name_error, truncate_list
from tracker.engine.combat import areas
from tracker.engine.combat.abilities import filter_abilities_by_name
from tracker.engine.combat.areas import HeldArea
from tracker.engine.combat.unused_options import reject_unused_skip_option
from tracker.engine.command import EncounterCommand, RetroactiveChange
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset


class _AreaNameArgumentType(ArgumentType[str]):
    placeholder = _("AREA")

    def parse_words(self, scope: ParseScope, words: list[str]) -> str:
        return NAME_ARGUMENT.parse_words(scope, words)

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        held_areas = () if words else areas.list_encounter_areas(scope.ruleset, scope.encounter.combatants)
        return [
            scope.ruleset.get_label("attack", name) for name in dict.fromkeys(area.ability.name for area in held_areas)
        ]


class _MembershipCommand(EncounterCommand, frozen=True, kw_only=True):
    """The base class of the two commands. The area's name is optional if only one area fits."""

    targets: TargetsField
    name: Annotated[str, Positional(_AreaNameArgumentType())] = ""
    by: Annotated[Targets | None, Option("by", SINGLE_TARGET_ARGUMENT)] = None

    def can_change_membership(self, context: RulesContext, area: HeldArea, target: Combatant) -> bool:
        raise NotImplementedError

    def resolve_arguments(self, context: RulesContext) -> Self:
        area = self.require_area(context)
        return replace(self, name=area.ability.name, by=Targets.from_combatants([area.owner]))

    def require_area(self, context: RulesContext) -> HeldArea:
        """Return the one area that `name` and `by` denote. Among several, it is the one that the command can change."""
        candidates = self._list_named_areas(context)
        targets = self.targets.resolve_living_combatants(context)
        candidates = [
            area for area in candidates if any(self.can_change_membership(context, area, target) for target in targets)
        ] or candidates[:1]
        if len(candidates) > 1:
            labels = [
                _("{attack:attack} ({combatant})", attack=area.ability.name, combatant=area.owner.name)
                for area in candidates
            ]
            raise UserError(
                "The area could be {names:or}: give its name, and its owner with by=.", names=truncate_list(labels)
            )
        return candidates[0]

    def _list_named_areas(self, context: RulesContext) -> list[HeldArea]:
        ruleset = context.ruleset
        owners = [self.by.require_single_combatant(context)] if self.by else context.combatants
        held_areas = areas.list_encounter_areas(ruleset, owners)
        if not held_areas:
            raise NoOpError("There is no area or aura: an ability with area= or aura= creates one.")
        if not self.name:
            return held_areas
        abilities = list({area.ability.name: area.ability for area in held_areas}.values())
        names = [ability.name for ability in filter_abilities_by_name(ruleset, self.name, abilities)]
        if names:
            return [area for area in held_areas if area.ability.name in names]
        keywords = ruleset.alias_tables["attack"].list_keywords(ability.name for ability in abilities)
        hint = _("There are: {known}.", known=[ruleset.get_label("attack", ability.name) for ability in abilities])
        error = build_unknown_name_error(_("“{word}” is not an area in play."), self.name, keywords, hint)
        raise NoOpError("{reason}", reason=error.message)

    def list_changed_targets(self, context: RulesContext, area: HeldArea) -> list[Combatant]:
        targets = self.targets.resolve_living_combatants(context)
        return [target for target in targets if self.can_change_membership(context, area, target)]


class EnterAreaCommand(_MembershipCommand, frozen=True, kw_only=True):
    record_id = "Enter"
    verb_id = "enter"
    summary = _("Put someone in an area or an aura")
    example = _("enter Anne aura")
    search_terms = _("zone member")

    late: Annotated[bool, Flag("late")] = False
    skip: Annotated[bool, Flag("skip")] = False

    def can_change_membership(self, context: RulesContext, area: HeldArea, target: Combatant) -> bool:
        return areas.can_be_member(context.ruleset, area, target) and not area.list_membership_keys(target)

    def reject_unused_options(self, context: RulesContext) -> None:
        reject_unused_skip_option(skips_conflicts=self.skip, is_retroactive=self.late)

    def reject_misspelled_names(self, ruleset: Ruleset) -> None:
        if self.late:
            raise UserError("“late” is not allowed in a rule’s command: remove it.")

    def build_retroactive_change(self, context: RulesContext) -> RetroactiveChange | None:
        return (
            RetroactiveChange(self.targets.ids, self.require_area(context).modifiers, self.skip) if self.late else None
        )

    def run(self, context: RulesContext) -> None:
        area = self.require_area(context)
        targets = self.list_changed_targets(context, area)
        if not targets:
            raise NoOpError(
                "Nobody named can enter {attack:attack}: they are already in it, or own it.", attack=area.ability.name
            )
        areas.add_members(areas.create_area_executor(context, area), [target.id for target in targets], "enter")


class LeaveAreaCommand(_MembershipCommand, frozen=True, kw_only=True):
    record_id = "Leave"
    verb_id = "leave"
    summary = _("Take someone out of an area or an aura")
    example = _("leave Anne aura")
    search_terms = _("zone member exit")

    def can_change_membership(self, context: RulesContext, area: HeldArea, target: Combatant) -> bool:
        return bool(area.list_membership_keys(target)) and not (area.is_aura and target.id == area.owner.id)

    def run(self, context: RulesContext) -> None:
        area = self.require_area(context)
        targets = self.list_changed_targets(context, area)
        if not targets:
            raise NoOpError(
                "Nobody named can leave {attack:attack}: they are not in it, or own it.", attack=area.ability.name
            )
        for target in targets:
            areas.remove_member(context, area, target.id)
