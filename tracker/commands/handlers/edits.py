"""Commands that edit the turn order and combatants' sheets without advancing the clock."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import Struct, field
from msgspec.structs import replace

from tracker.commands import editing
from tracker.commands.parsing.arguments import (
    INITIATIVE_SCORE_ARGUMENT,
    NAME_ARGUMENT,
    SINGLE_TARGET_ARGUMENT,
    TargetsField,
)
from tracker.commands.parsing.grammar import ArgumentType, ParseScope, Positional
from tracker.commands.parsing.spec_arguments import CombatantSpecArgumentType
from tracker.commands.parsing.targets import Targets
from tracker.commands.removal import remove_combatants, update_unseen_names
from tracker.commands.spec import CombatantSpec, StatChange
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model import names
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Audience, EventValue, Severity, register_event_type
from tracker.core.model.frozen_mapping import EMPTY_MAPPING, freeze_mapping
from tracker.core.model.names import strip_number_suffix
from tracker.engine.combat import counters, health, initiative
from tracker.engine.combat.roster import SquadNameAllocator, defer_removal
from tracker.engine.command import ConfirmationRequest, EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.hooks import StatsSetHook
from tracker.engine.roles import get_extra_stat_value
from tracker.engine.ruleset import Ruleset
from tracker.engine.timer import turn_order

RENAMED_EVENT = register_event_type(
    "renamed", "{old} is now called {combatant}", Severity.PLAIN, Audience.GM, is_routine=True
)
MOVED_EVENT = register_event_type(
    "moved", "{combatant} moves to place {place}", Severity.PLAIN, Audience.GM, is_routine=True
)
# No longer emitted. Registered to display the journals of format 1 saves.
register_event_type("edited", "{combatant} is edited: {keys:stats}", Severity.PLAIN, Audience.GM, is_routine=True)
register_event_type("hp_set", "{combatant} now has {hp}/{max_hp} HP")

# The fields that `set` copies from the spec to the combatant.
_COPIED_SPEC_FIELDS = ("side", "hidden", "minion", "marker", "notes", "init")


class SetCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Set"
    verb_id = "set"
    summary = _("Change stats")
    example = _("set Anne hp=31/40 level+=1")
    search_terms = _("edit hide reveal weapon")
    is_edit_only = True

    targets: TargetsField
    spec: Annotated[CombatantSpec, Positional(CombatantSpecArgumentType())]
    # Set by the edit form, which shows every counter: a counter that `spec` omits was deleted.
    replaces_counters: bool = False

    def build_confirmation_request(self, context: RulesContext) -> ConfirmationRequest | None:
        hp_formula = self.spec.hp
        if not hp_formula or hp_formula.pools:
            return None
        hp = hp_formula.compute_total()
        if hp >= 0 or all(target.hp <= 0 for target in self.targets.resolve_combatants(context)):
            return None
        # `hp=-5` is often a typo for `hp-=5`.
        relative_spec = replace(self.spec, hp=None, changes=(*self.spec.changes, StatChange("hp", 1, hp_formula)))
        alternative = (_("a loss of {amount}", amount=-hp), replace(self, spec=relative_spec))
        return ConfirmationRequest(_("That puts them at {hp} HP.", hp=hp), alternative)

    def run(self, context: RulesContext) -> None:
        spec = self.spec
        targets = self.targets.resolve_combatants(context)
        if spec.name:
            _rename_combatant(context, self.targets.require_single_combatant(context), spec.name)
        if spec.squad is not None:
            _set_squad(context, targets, spec.squad)
        editing.report_converted_ability_scores(context, spec)
        new_scores_by_id: dict[int, int | float | None] = {}
        for target in targets:
            original = context.get_combatant(target.id)
            combatant = self._edit_combatant(context, original)
            if context.fight and combatant.id not in new_scores_by_id:
                should_reroll = spec.init is not None
                score = (
                    initiative.roll_initiative(context, combatant).initiative if should_reroll else combatant.initiative
                )
                if should_reroll or score != original.initiative:
                    new_scores_by_id |= {member.id: score for member in context.list_turn_members(combatant.id)}
            # Keep the old score until the combatant is repositioned, because the position that it vacates retains it.
            context.commit_combatant(replace(combatant, initiative=original.initiative))
        if new_scores_by_id:
            rescored_combatants = [
                replace(context.get_combatant(combatant_id), initiative=score)
                for combatant_id, score in new_scores_by_id.items()
            ]
            turn_order.reposition_by_initiative(context, rescored_combatants)

    def _edit_combatant(self, context: RulesContext, original: Combatant) -> Combatant:
        """Return `original` with `spec` applied, and emit an event for each change. The caller commits the result."""
        spec = self.spec
        stats = freeze_mapping(
            {key: value for key, value in {**original.stats, **spec.stats}.items() if key not in spec.reset_keys}
        )
        combatant = replace(original, **spec.get_specified_fields(*_COPIED_SPEC_FIELDS), stats=stats)
        combatant = replace(combatant, last_public_name=_get_last_public_name(context, combatant))
        if spec.init is not None:
            combatant = replace(combatant, init=None if spec.init == "" else spec.init, initiative_override=None)
        with prefix_errors(combatant.name):
            combatant = editing.with_spec_attacks(context.ruleset, combatant, spec)
            editing.validate_sheet(context.ruleset, combatant)
            if "max_hp" in spec.reset_keys:
                combatant = editing.with_class_max_hp(context.ruleset, combatant)
            combatant = editing.update_derived_values(context, original, combatant)
            combatant = editing.apply_spec_counters(context, combatant, spec, should_replace_all=self.replaces_counters)
        combatant = editing.move_stats_to_plugin_state(
            context, context.dispatch_hook(StatsSetHook(spec.stats), combatant)
        )
        _report_changed_fields(context, original, combatant, spec)
        if spec.hp or spec.max_hp:
            combatant = _apply_spec_hp(context, combatant, spec)
        combatant = editing.apply_stat_changes(context, combatant, spec)
        is_hp_increased = combatant.hp > original.hp and any(change.key == "hp" for change in spec.changes)
        if combatant.hp > 0 and (spec.hp or is_hp_increased):
            combatant = _recover_after_hp_edit(context, combatant)
        return health.reconcile_after_edit(context, combatant)


def _get_last_public_name(context: RulesContext, combatant: Combatant) -> str:
    """Return the name under which the players last saw `combatant`, or "" if it is visible or was never seen."""
    initial_state = context.initial_encounter.find_combatant(combatant.id)
    if combatant.is_visible_to_players or not initial_state:
        return ""
    return initial_state.name if initial_state.is_visible_to_players else initial_state.last_public_name


def _report_changed_fields(
    context: RulesContext, original: Combatant, combatant: Combatant, spec: CombatantSpec
) -> None:
    """Emit an event with the values in `original` and `combatant` of each field and stat that `spec` sets."""
    keys = [*spec.get_specified_fields(*_COPIED_SPEC_FIELDS, "counters"), *spec.stats]
    keys += [key for key in spec.reset_keys if key != "max_hp"]
    if combatant.attacks != original.attacks:
        keys.append("attacks")
        editing.report_unused_criticals(context, combatant)
    for key in keys:
        if key == "init" and context.fight:
            continue  # The initiative roll emits its own event.
        contains_ids = key in spec.stats or key in spec.reset_keys or key in ("counters", "init")
        context.emit_event(
            editing.ID_LIST_CHANGED_EVENT if contains_ids else editing.STAT_CHANGED_EVENT,
            combatant,
            key=key,
            before=_get_field_as_event_value(context.ruleset, original, key),
            after=_get_field_as_event_value(context.ruleset, combatant, key),
        )


def _get_field_as_event_value(ruleset: Ruleset, combatant: Combatant, key: str) -> EventValue:
    """Return the field or stat `key` of `combatant` as a value that an event can store."""
    value: object
    if key in ruleset.extra_stat_plugins:
        value = get_extra_stat_value(ruleset, combatant, key)
    elif key in ruleset.config.stats:
        value = ruleset.get_stat(replace(combatant, effects=EMPTY_MAPPING, form=None), key)
    elif key == "counters":
        value = counters.format_counters(counters.get_counter_states(combatant))
    elif key == "attacks":
        value = "; ".join(combatant.attacks)
    else:
        value = getattr(combatant, key)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, int | float) else truncate_text(str(value or ""))


def _apply_spec_hp(context: RulesContext, combatant: Combatant, spec: CombatantSpec) -> Combatant:
    """Roll the `max_hp` and `hp` that `spec` specifies, and return `combatant` with them."""
    hp = combatant.hp
    max_hp = combatant.max_hp
    if spec.max_hp:
        max_hp = max(1, editing.roll_hit_points(context, spec.max_hp, combatant.name))
        combatant = replace(combatant, hp_dice=spec.max_hp.text if spec.max_hp.pools else "")
        if max_hp != combatant.max_hp or not spec.hp:  # `hp=9/20` with the present maximum changes only the HP.
            combatant = editing.with_typed_max_hp(context.ruleset, combatant)
    if spec.hp:
        hp = editing.roll_hit_points(context, spec.hp, combatant.name)
        if hp > max_hp and not spec.hp.pools and not context.trigger_scope:
            raise UserError(
                "{combatant} has {maximum} HP at most: hp={hp}/{hp} raises both.",
                combatant=combatant.name,
                maximum=max_hp,
                hp=hp,
            )
    return editing.set_hit_points(context, combatant, hp, max_hp)


def _recover_after_hp_edit(context: RulesContext, combatant: Combatant) -> Combatant:
    """Return `combatant` revived if it is dead, or else without the conditions that end when hit points are set."""
    if combatant.dead:
        return health.revive_combatant(context, combatant, combatant.hp)
    plugin_conditions = context.ruleset.catalog.plugin_conditions
    condition_names = [name for name, definition in plugin_conditions.items() if definition.ends_when_hp_set]
    return health.end_conditions_and_report_recovery(context, combatant, *condition_names)


def _set_squad(context: RulesContext, targets: Sequence[Combatant], squad: bool | str) -> None:
    """Move `targets` to the squad named `squad`, to a new squad if it is True, or out of their squads if False."""
    squad_name = SquadNameAllocator(context).allocate_name(squad, targets[0].name)
    if squad_name:
        leader = next((combatant for combatant in context.combatants if combatant.squad == squad_name), targets[0])
        updated_targets = [replace(target, squad=squad_name, initiative=leader.initiative) for target in targets]
    else:
        leader = targets[0]
        updated_targets = [replace(target, squad="") for target in targets]
    for target in targets:
        context.emit_event(editing.STAT_CHANGED_EVENT, target, key="squad", before=target.squad, after=squad_name)
    turn_order.apply_squad_changes(context, updated_targets, leader.id)


class InitiativeCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Initiative"
    verb_id = "initiative"
    summary = _("Give a score for this fight only")
    example = _("initiative Anne 17")
    is_edit_only = True

    targets: TargetsField
    score: Annotated[int | float, Positional(INITIATIVE_SCORE_ARGUMENT)]

    def run(self, context: RulesContext) -> None:
        combatants = _list_with_squad_members(context, self.targets)
        # Emit one event per squad.
        for combatant in {combatant.squad or combatant.id: combatant for combatant in combatants}.values():
            initiative.emit_initiative_event(context, combatant, self.score)
        if context.fight:
            rescored_combatants = [
                replace(combatant, initiative=self.score, initiative_override=None) for combatant in combatants
            ]
            turn_order.reposition_by_initiative(context, rescored_combatants)
        else:
            for combatant in combatants:
                context.replace_combatant(replace(combatant, initiative_override=self.score))


def _list_with_squad_members(context: RulesContext, targets: Targets) -> list[Combatant]:
    """Return `targets` and every combatant that shares a turn with one of them."""
    turn_indexes = dict.fromkeys(context.get_turn_index(target.id) for target in targets.resolve_combatants(context))
    return [member for index in turn_indexes for member in context.list_turn_members(context.combatants[index].id)]


class RenameCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Rename"
    verb_id = "rename"
    summary = _("Rename someone")
    example = _("rename Anne Red Anne")
    is_edit_only = True

    targets: TargetsField
    name: Annotated[str, Positional(NAME_ARGUMENT)]

    def run(self, context: RulesContext) -> None:
        _rename_combatant(context, self.targets.require_single_combatant(context), self.name)


def _rename_combatant(context: RulesContext, combatant: Combatant, name: str) -> None:
    """Rename `combatant` to `name`, or raise `UserError` if another combatant has that name."""
    duplicate = names.find_combatant_by_name(name, context.combatants)
    if duplicate and duplicate.id != combatant.id:
        raise UserError("There is already someone called {name}: choose another name.", name=duplicate.name)
    context.commit_combatant(replace(combatant, name=name))
    context.set_combatants(context.combatants)
    update_unseen_names(context, [combatant])
    context.emit_event(RENAMED_EVENT, context.get_combatant(combatant.id), old=combatant.name)
    # Rename a squad that is named after its members once none has that name, so that it cannot reveal the old name.
    if combatant.squad != strip_number_suffix(combatant.name):
        return
    members = [member for member in context.combatants if member.squad == combatant.squad]
    if all(strip_number_suffix(member.name) != combatant.squad for member in members):
        squad_name = SquadNameAllocator(context).allocate_name(True, strip_number_suffix(name))
        for member in members:
            context.commit_combatant(replace(member, squad=squad_name))


class RemoveCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Remove"
    verb_id = "remove"
    summary = _("Take combatants out of the encounter")
    example = _("remove Bruno")

    targets: TargetsField

    def run(self, context: RulesContext) -> None:
        targets = self.targets.resolve_combatants(context)
        if not context.trigger_scope:
            remove_combatants(context, targets)
            return
        for target in targets:
            defer_removal(context, target.id)


class RelativePosition(Struct, frozen=True):
    """A position in the turn order, immediately before or after `anchor`."""

    is_after: bool = field(name="after")
    anchor: Targets = field(name="beside")


class _PositionArgumentType(ArgumentType[RelativePosition]):
    placeholder = _("before|after WHO")
    _DIRECTION_ALIASES = get_alias_table("move_direction")

    def parse_words(self, scope: ParseScope, words: list[str]) -> RelativePosition:
        direction = self._DIRECTION_ALIASES.find_id(words[0])
        if not direction:
            raise UserError(
                "Position “{value}” is invalid: expected before or after, then a name.", value=truncate_text(words[0])
            )
        return RelativePosition(direction == "after", SINGLE_TARGET_ARGUMENT.parse_words(scope, words[1:]))

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        if words:
            return SINGLE_TARGET_ARGUMENT.get_completions(scope, targets, words)
        return map(self._DIRECTION_ALIASES.get_keyword, self._DIRECTION_ALIASES.ids)


class MoveCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Move"
    verb_id = "move"
    summary = _("Change the order by hand")
    example = _("move Anne before Bruno")
    is_edit_only = True

    targets: TargetsField
    position: Annotated[RelativePosition, Positional(_PositionArgumentType())] = field(name="place")

    def run(self, context: RulesContext) -> None:
        moved_combatants = _list_with_squad_members(context, self.targets)
        anchor = self.position.anchor.require_single_combatant(context)
        if anchor in moved_combatants:
            raise UserError("{combatant} cannot move beside themselves: name someone else.", combatant=anchor.name)
        turn_order.move_combatants(context, moved_combatants, anchor, after=self.position.is_after)
        for target in self.targets.resolve_combatants(context):
            context.emit_event(MOVED_EVENT, target, place=context.get_combatant_index(target.id) + 1)
