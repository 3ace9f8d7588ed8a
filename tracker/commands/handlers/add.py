"""The `add` command, and the functions that add combatants from specs, rosters and other encounters."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import field
from msgspec.structs import replace

from tracker.commands import editing
from tracker.commands.conversion import convert_combatant
from tracker.commands.editing import COUNT_ROLL_PURPOSE
from tracker.commands.import_warnings import IMPORT_WARNING_EVENTS
from tracker.commands.parsing.grammar import Positional
from tracker.commands.parsing.spec_arguments import AddRequest, AddRequestArgumentType
from tracker.commands.parsing.stats import validate_max_hp
from tracker.commands.spec import CombatantSpec, Roster
from tracker.core import limits
from tracker.core.dice.formula import parse_formula
from tracker.core.dice.live_dice import LiveDice
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.core.model.frozen_mapping import freeze_mapping
from tracker.engine.combat import health, summons, turns
from tracker.engine.combat.derived_values import update_resources
from tracker.engine.combat.roster import SquadNameAllocator, insert_combatant, validate_combatant_limit
from tracker.engine.combat.unused_options import collect_unused_option_warnings
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.hooks import SheetEditedHook
from tracker.engine.ruleset import Ruleset
from tracker.engine.timer import turn_order

COUNT_ROLLED_EVENT = register_event_type(
    "count_rolled", "{name} ×{count}", Severity.PLAIN, Audience.GM, is_routine=True
)
TEMPLATE_USED_EVENT = register_event_type(
    "from_library", "From the library: {template}", Severity.PLAIN, Audience.GM, is_routine=True
)
TEMPLATE_NOT_FOUND_EVENT = register_event_type(
    "no_template", "There is no “{template}” in the library", Severity.CAUTION, Audience.GM, is_routine=True
)
COMBATANTS_CONVERTED_EVENT = register_event_type(
    "converted", "They come from the {rules} rules: what these lack no longer counts", Severity.CAUTION, Audience.GM
)
ROSTER_IMPORTED_EVENT = register_event_type(
    "imported", "{count:combatants}", Severity.GOOD, Audience.GM, is_routine=True
)
COLUMNS_IGNORED_EVENT = register_event_type(
    "ignored_columns", "Columns ignored: {columns}", Severity.CAUTION, Audience.GM, is_routine=True
)
ROWS_SKIPPED_EVENT = register_event_type(
    "skipped_rows", "Bad rows left out: {count}", Severity.CAUTION, Audience.GM, is_routine=True
)
UNUSED_KEYWORD_EVENT = register_event_type(
    "unused_word",
    "{combatant}: a word of “{line}” is not played. Type that line again to see why",
    Severity.CAUTION,
    Audience.GM,
    is_routine=True,
)
# No longer emitted. Registered to display the journals of format 3 saves.
register_event_type(
    "like_a_score",
    "{what:stats} {value} counts as {value:+d} here: for a score of {value}, give {modifier:+d}",
    Severity.CAUTION,
    Audience.GM,
    is_routine=True,
)


class AddCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Add"
    verb_id = "add"
    summary = _("Add combatants")
    example = _("add Goblin x4 hp=2d6 init=+2")
    search_terms = _("monster enemy create spawn squad marker")

    request: Annotated[AddRequest, Positional(AddRequestArgumentType())] = field(name="newcomer")

    def run(self, context: RulesContext) -> None:
        if self.request.template_name:
            context.emit_event(TEMPLATE_USED_EVENT, template=self.request.template_name)
        if self.request.missing_template_name:
            context.emit_event(TEMPLATE_NOT_FOUND_EVENT, template=self.request.missing_template_name)
        spec = self.request.spec
        owner = self.request.owner.require_single_combatant(context) if self.request.owner else None
        if owner:
            summons.validate_owner(owner)
            spec = replace(spec, side=summons.get_owned_side(owner))
        add_combatants_from_specs(context, [spec], owner.id if owner else None)
        editing.report_converted_ability_scores(context, self.request.spec)


def add_roster(context: RulesContext, roster: Roster) -> None:
    """Add the combatants of `roster`, and emit its import summary and warnings."""
    initial_count = len(context.combatants)
    if roster.saved_encounter:
        add_combatants_from_encounter(context, *roster.saved_encounter)
    else:
        add_combatants_from_specs(context, roster.specs)
    context.emit_event(ROSTER_IMPORTED_EVENT, count=len(context.combatants) - initial_count)
    if roster.ignored_columns:
        context.emit_event(COLUMNS_IGNORED_EVENT, columns=", ".join(roster.ignored_columns))
    for warning in roster.import_warnings:
        context.emit_event(IMPORT_WARNING_EVENTS[warning.code], **warning.values)
    if roster.row_errors:
        context.emit_event(ROWS_SKIPPED_EVENT, count=len(roster.row_errors))


def create_combatant_limit_error() -> UserError:
    return UserError("too many combatants: the limit is {limit} per encounter.", limit=limits.MAX_COMBATANTS)


def add_combatants_from_specs(
    context: RulesContext, specs: Sequence[CombatantSpec], owner_id: int | None = None
) -> None:
    """Create and insert the combatants of all `specs`, then apply their plugin stats, counters and stat changes."""
    specs_by_id: dict[int, CombatantSpec] = {}
    for spec in specs:
        base_name = spec.name or ""
        count = _roll_combatant_count(context, spec)
        validate_combatant_limit(context, count)
        squad = SquadNameAllocator(context).allocate_name(spec.squad, base_name) if spec.squad else ""
        spec = replace(spec, stats=freeze_mapping(spec.stats))  # Frozen once, so that all the copies share it.
        for _index in range(count):
            name = context.name_registry.allocate_name(base_name, force_number=count > 1)
            combatant = _create_combatant(context, spec, name, is_in_group=count > 1)
            insert_combatant(context, replace(combatant, squad=squad, owner_id=owner_id))
            specs_by_id[combatant.id] = spec
        # The copies have the same attacks, so only the last one is reported.
        for line in collect_unused_option_warnings(context.ruleset, combatant.attacks):
            context.emit_event(UNUSED_KEYWORD_EVENT, combatant, line=line)
        editing.report_unused_criticals(context, combatant)
    for combatant_id, spec in specs_by_id.items():
        _apply_initial_state(context, combatant_id, spec)


def _roll_combatant_count(context: RulesContext, spec: CombatantSpec) -> int:
    """Return the number of combatants to create from `spec`, which is at least 1."""
    if not spec.count:
        return 1
    count = max(1, context.roll_total(spec.count, COUNT_ROLL_PURPOSE))
    if spec.count.pools:
        context.emit_event(COUNT_ROLLED_EVENT, name=spec.name or "", count=count)
    return count


def _create_combatant(context: RulesContext, spec: CombatantSpec, name: str, *, is_in_group: bool) -> Combatant:
    """Roll hit points and return a new combatant from `spec`. If `is_in_group`, a foe is a minion by default."""
    max_hp_formula = spec.max_hp or spec.hp or parse_formula(str(context.ruleset.config.hp))
    validate_max_hp(max_hp_formula)
    max_hp = max(1, editing.roll_hit_points(context, max_hp_formula, name))
    hp = editing.roll_hit_points(context, spec.hp, name) if spec.hp and spec.max_hp else max_hp
    combatant = Combatant(
        id=context.allocate_id(),
        name=name,
        hp=hp,
        max_hp=max_hp,
        hp_dice=max_hp_formula.text if max_hp_formula.pools else "",
        init=None if spec.init == "" else spec.init,
        minion=is_in_group and spec.side in (None, "foe"),
    )
    combatant = replace(
        combatant,
        **spec.get_specified_fields("side", "hidden", "minion", "marker", "notes", "initiative_override"),
        stats=freeze_mapping(spec.stats),
    )
    with prefix_errors(name):
        combatant = editing.with_spec_attacks(context.ruleset, combatant, spec)
        editing.validate_sheet(context.ruleset, combatant)
        sheet = context.ruleset.resolve_sheet(combatant)
        if sheet.class_hp_changes and "class" in spec.stats and not spec.hp and not spec.max_hp:
            combatant = replace(combatant, has_class_hp=True, max_hp=0)
        if combatant.has_class_hp or "max_hp" in sheet.changes_by_stat:
            max_hp = max(1, combatant.max_hp + sheet.compute_derived_max_hp(combatant))
            hp = hp if spec.hp and spec.max_hp else max_hp
            combatant = replace(combatant, max_hp=max_hp, derived_max_hp=max_hp - combatant.max_hp)
        return health.with_clamped_hp(context, combatant, hp)


def _apply_initial_state(context: RulesContext, combatant_id: int, spec: CombatantSpec) -> None:
    """Apply the plugin stats, counters and stat changes of `spec` to the inserted combatant `combatant_id`."""
    combatant = editing.move_stats_to_plugin_state(context, context.get_combatant(combatant_id))
    combatant = editing.apply_spec_counters(context, update_resources(context, None, combatant), spec)
    old_score = combatant.initiative
    combatant = health.reconcile_after_edit(context, editing.apply_stat_changes(context, combatant, spec))
    new_score = combatant.initiative
    context.commit_combatant(combatant if new_score == old_score else replace(combatant, initiative=old_score))
    context.dispatch_hook(SheetEditedHook(), context.get_combatant(combatant_id))
    if new_score != old_score:
        turn_order.reposition_by_initiative(
            context, [replace(context.get_combatant(combatant_id), initiative=new_score)]
        )


def add_combatants_from_encounter(context: RulesContext, ruleset: Ruleset, encounter: Encounter) -> None:
    """Add the combatants of `encounter`, which uses `ruleset`, with their wounds and their supported timers."""
    source_context = RulesContext(
        ruleset, replace(encounter, alarms=()), LiveDice(encounter.seed, encounter.dice_stream_position)
    )
    if source_context.fight:
        turns.end_fight(source_context)
    validate_combatant_limit(context, len(source_context.combatants))
    id_map = {combatant.id: context.allocate_id() for combatant in source_context.combatants}
    squad_allocator = SquadNameAllocator(context)
    old_squads = dict.fromkeys(combatant.squad for combatant in source_context.combatants if combatant.squad)
    squad_map = {old_squad: squad_allocator.allocate_name(True, old_squad) for old_squad in old_squads}

    for combatant in source_context.combatants:
        combatant = convert_combatant(context, combatant, ruleset, id_map, source_context.clock)
        name = context.name_registry.allocate_name(combatant.name, force_number=False)
        squad = squad_map.get(combatant.squad, "")
        insert_combatant(
            context, replace(combatant, id=id_map[combatant.id], name=name, last_public_name="", squad=squad)
        )
    for combatant_id in id_map.values():
        combatant = context.get_combatant(combatant_id)
        for timer in combatant.timers:
            if timer.repeats_each_turn and context.fight:
                next_turn_clock = context.compute_next_turn_clock(combatant.id)
                combatant = combatant.with_timer(replace(timer, due=next_turn_clock, turn_owner_id=combatant.id))
        context.commit_combatant(health.reconcile_after_edit(context, combatant))
    if ruleset.name != context.ruleset.name:
        context.emit_event(COMBATANTS_CONVERTED_EVENT, rules=ruleset.name)
