"""The plugin that runs a ruleset's triggers and full-counter commands, and the `table` command."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Annotated, ClassVar

from msgspec import field
from msgspec.structs import astuple

from tracker.commands.handlers.attacks import AttackCommand
from tracker.commands.handlers.damage import DamageCommand, KillCommand
from tracker.commands.parsing.arguments import TargetsField, parse_name_argument
from tracker.commands.parsing.grammar import ArgumentType, ParseScope, Positional
from tracker.commands.parsing.targets import is_in_group, iter_living_combatants
from tracker.commands.triggers import descriptions, runtime, validation
from tracker.commands.triggers.schema import (
    HOOK_BY_TRIGGER_POINT,
    RandomTable,
    Trigger,
    parse_target_groups,
)
from tracker.core.dice.formula import Check
from tracker.core.dice.rolls import Roll, RollPurpose
from tracker.core.duration import SECONDS_PER_DAY, parse_time_of_day
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import Message, Translatable, _
from tracker.core.model.combatant import Combatant, Effect, Timer
from tracker.core.model.encounter import Encounter
from tracker.core.model.events import BreakdownTerm, Severity, register_event_type
from tracker.core.text.suggestions import build_unknown_name_error
from tracker.engine.combat import checks
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext, TriggerScope
from tracker.engine.hook_handlers import HookHandler, iter_decorated_handlers, on
from tracker.engine.hooks import (
    CombatantChangedHook,
    ConditionEndedHook,
    ConditionStartedHook,
    CounterFilledHook,
    DamagedHook,
    FightEndedHook,
    FightStartedHook,
    HitDealtHook,
    Hook,
    LayersChangedHook,
    TargetedHook,
    TimeSetHook,
)
from tracker.engine.key_descriptions import Described
from tracker.engine.plugin_declaration import ThreatLevel, TimerType
from tracker.engine.range_table import get_range_value
from tracker.engine.roles import TriggerAnalysisRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import DisplayText, RulesetConfig

TRIGGER_PASSED_EVENT = register_event_type("trigger_passed", "{combatant}: {rule:term}, success", Severity.GOOD)
TRIGGER_FAILED_EVENT = register_event_type("trigger_failed", "{combatant}: {rule:term}, failure", Severity.WARNING)
RANDOM_TABLE_ROW_EVENT = register_event_type("table_row", "{combatant}: {rule:term}, {row:term}", Severity.WARNING)
CAUSE_TERM_EVENT = register_event_type("term_cause", "rule: {rule:term}")

_TIMER_KIND_PREFIX = "trigger:"
# The timer phases of triggers are spread over this range in file order.
_FIRST_TIMER_PHASE = 90
_TIMER_PHASE_SPAN = 10
_HARMFUL_VERB_ALIASES = get_alias_table("command").with_only(
    DamageCommand.verb_id, KillCommand.verb_id, AttackCommand.verb_id
)


class _TableNameArgumentType(ArgumentType[str]):
    placeholder = _("NAME")

    def parse_words(self, scope: ParseScope, words: list[str]) -> str:
        tables = scope.ruleset.require_plugin(TriggersPlugin).tables
        text = parse_name_argument(words)
        name = scope.ruleset.find_known_id("table", text, tables)
        if not name:
            hint = _("There are: {known}.", known=list(tables) or _("none"))
            raise build_unknown_name_error(_("“{word}” is not a table."), text, tables, hint)
        return name

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        if words:
            return ()
        tables = scope.ruleset.require_plugin(TriggersPlugin).tables
        return map(scope.ruleset.alias_tables["table"].get_keyword, tables)


class RollOnTableCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "RollOnTable"
    verb_id = "table"
    summary = _("Roll on a table of the house rules")
    example = _("table Anne critical")

    targets: TargetsField
    table_name: Annotated[str, Positional(_TableNameArgumentType())] = field(name="name")

    @classmethod
    def is_available_in(cls, ruleset: Ruleset) -> bool:
        return bool(ruleset.require_plugin(TriggersPlugin).tables)

    def run(self, context: RulesContext) -> None:
        table = context.ruleset.require_plugin(TriggersPlugin).tables[self.table_name]
        get_row_index = partial(get_range_value, table.row_ranges)
        outer_scope = context.trigger_scope or TriggerScope()
        term_id = f"table:{self.table_name}"
        purpose = RollPurpose(term_id, _("{rule:term}", rule=term_id))
        for target in iter_living_combatants(context, self.targets.resolve_living_combatants(context)):
            scope = runtime.create_trigger_scope(
                context,
                self.table_name,
                target.id,
                outer_scope.source_id,
                outer_scope.variables,
                applies_secret_conditions=outer_scope.applies_secret_conditions,
                target_id=outer_scope.target_id,
            )
            formula = context.ruleset.bind_stats(target, table.roll, scope.variables)
            row_index = checks.roll_until_row_found(context, target, formula, get_row_index, purpose)
            context.emit_event(RANDOM_TABLE_ROW_EVENT, target, rule=term_id, row=f"row:{self.table_name}.{row_index}")
            commands = runtime.compile_trigger_commands(context.ruleset, table.rows[row_index].do)
            runtime.execute_trigger_commands(context, scope, self.table_name, commands)


class TriggersPlugin(TriggerAnalysisRole, frozen=True):
    """The plugin that turns a ruleset's `triggers` into hook handlers and timers, and holds its random `tables`."""

    key = "triggering"
    is_always_enabled = True
    default_toml = "[triggers]\n[tables]"
    catalog_entry_types: ClassVar = {"triggers": Trigger, "tables": RandomTable}
    commands = (RollOnTableCommand,)

    triggers: Described[
        Mapping[str, Trigger],
        _("The triggers: commands that run on an event (`on`), at an interval (`every`) or each day (`at`)."),
    ]
    tables: Described[Mapping[str, RandomTable], _("The random tables, which the `table` command rolls on.")]

    def validate_config(self, ruleset: Ruleset) -> None:
        validation.validate_triggers_and_tables(ruleset, self.triggers, self.tables)

    def get_labels(self) -> Mapping[str, Mapping[str, DisplayText]]:
        row_labels: dict[str, DisplayText] = {}
        for name, table in self.tables.items():
            row_labels |= {f"{name}.{index}": row.text or str(row.first) for index, row in enumerate(table.rows)}
        return {
            "trigger": {name: trigger.label or name.replace("_", " ") for name, trigger in self.triggers.items()},
            "table": {name: table.label for name, table in self.tables.items()},
            "row": row_labels,
        }

    def iter_hook_handlers(self, config: RulesetConfig) -> Iterator[HookHandler]:
        if self.triggers:
            yield from iter_decorated_handlers(self)
        if any(definition.full for definition in config.counters.values()):
            yield HookHandler(CounterFilledHook, _execute_full_counter_commands, is_deferred=True)
        for name, trigger in self.triggers.items():
            if trigger.on in HOOK_BY_TRIGGER_POINT:
                yield HookHandler(
                    HOOK_BY_TRIGGER_POINT[trigger.on],
                    partial(_handle_trigger_hook, name, trigger),
                    is_deferred=True,
                    condition=trigger.required_condition,
                )

    def get_timer_types(self, config: RulesetConfig) -> Iterable[TimerType]:
        for index, (name, trigger) in enumerate(self.triggers.items()):
            if trigger.is_timed:
                phase = _FIRST_TIMER_PHASE + _TIMER_PHASE_SPAN * index / len(self.triggers)
                timeline_message = _("{combatant}: {rule:term}", rule=descriptions.get_trigger_term_id(name, trigger))
                countdown_message = _("next roll {when}") if trigger.check else _("next {when}")
                threat_level = _estimate_threat_level(config, trigger)
                yield TimerType(_TIMER_KIND_PREFIX + name, phase, timeline_message, countdown_message, threat_level)

    def estimate_death_risk(self, ruleset: Ruleset, combatant: Combatant) -> float:
        """Return the highest fill ratio among the counters of `combatant` that kill when full, such as death saves."""
        fill_ratios = []
        for name, definition in ruleset.config.counters.items():
            maximum = ruleset.get_counter_maximum(combatant, name)
            if not maximum:
                continue
            commands = runtime.compile_trigger_commands(ruleset, definition.full)
            if any(isinstance(command, KillCommand) for command in commands):
                fill_ratios.append(ruleset.get_counter_value(combatant, name) / maximum)
        return max(fill_ratios, default=0)

    def is_condition_value_used_as_dc(self, ruleset: Ruleset, condition: str) -> bool:
        return condition in _collect_difficulty_variables(ruleset)

    def compute_clock_period_seconds(self) -> int:
        return SECONDS_PER_DAY if any(trigger.at for trigger in self.triggers.values()) else 1

    def is_affected_by_others(self, ruleset: Ruleset, encounter: Encounter, combatant: Combatant) -> bool:
        return _can_any_command_affect_others(ruleset)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield from (descriptions.describe_trigger(name, trigger) for name, trigger in self.triggers.items())
        yield from (descriptions.describe_random_table(name, table) for name, table in self.tables.items())

    # Timers

    @on(CombatantChangedHook, FightStartedHook, FightEndedHook)
    def reconcile_trigger_timers(self, context: RulesContext, combatant: Combatant, hook: Hook) -> Combatant:
        """Return `combatant` with a timer for each timed trigger that applies to it, and for no other trigger."""
        condition_names = context.ruleset.get_active_conditions(combatant).names
        triggers_by_timer_kind = _select_timed_triggers(context.ruleset, condition_names, context.fight is not None)
        for timer in combatant.timers:
            if timer.kind.startswith(_TIMER_KIND_PREFIX) and timer.kind not in triggers_by_timer_kind:
                combatant = combatant.without_timer(timer)
        for timer_kind, trigger in triggers_by_timer_kind.items():
            if not combatant.find_timer(timer_kind):
                combatant = combatant.with_timer(_create_trigger_timer(context, combatant, timer_kind, trigger))
        return combatant

    @on(TimeSetHook)
    def reschedule_daily_triggers(self, context: RulesContext, combatant: Combatant, hook: TimeSetHook) -> Combatant:
        """Return `combatant` with the timers of `at` triggers recreated for the new time of day."""
        if combatant.marker:
            return combatant
        daily_timer_kinds = {_TIMER_KIND_PREFIX + name for name, trigger in self.triggers.items() if trigger.at}
        combatant = combatant.without_timers(lambda timer: timer.kind in daily_timer_kinds)
        return self.reconcile_trigger_timers(context, combatant, hook)

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        name = timer.kind.removeprefix(_TIMER_KIND_PREFIX)
        combatant = combatant.with_timer(timer.get_next_occurrence())
        context.replace_combatant(combatant)
        _fire_trigger_if_filters_match(context, name, self.triggers[name], combatant, {})
        return context.get_combatant(combatant.id)

    def is_timer_inactive(self, context: RulesContext, combatant: Combatant, timer: Timer) -> bool:
        trigger = self.triggers[timer.kind.removeprefix(_TIMER_KIND_PREFIX)]
        return not _matches_trigger_filters(context.ruleset, trigger, combatant, {})

    # Events

    @on(LayersChangedHook)
    def dispatch_condition_hooks(
        self, context: RulesContext, combatant: Combatant, hook: LayersChangedHook
    ) -> Combatant:
        """Update the timers of `combatant`, and dispatch a hook for each condition that the commit started or ended."""
        snapshot = hook.before
        if snapshot.effects is combatant.effects or combatant.dead:
            return combatant
        old_names = context.ruleset.get_active_conditions(snapshot).names
        new_names = context.ruleset.get_active_conditions(combatant).names
        if old_names == new_names:
            return combatant
        combatant = self.reconcile_trigger_timers(context, combatant, CombatantChangedHook())
        context.replace_combatant(combatant)
        for name in sorted(old_names - new_names):
            context.dispatch_hook(ConditionEndedHook(name), snapshot)
        for name in sorted(new_names - old_names):
            context.dispatch_hook(ConditionStartedHook(name), combatant)
        return combatant


@lru_cache(maxsize=256)
def _select_timed_triggers(
    ruleset: Ruleset, condition_names: frozenset[str], is_in_fight: bool
) -> Mapping[str, Trigger]:
    """Return the timed triggers that apply to a combatant with `condition_names`, by timer kind."""

    def is_applicable(trigger: Trigger) -> bool:
        if trigger.required_condition:
            return trigger.required_condition in condition_names
        return is_in_fight or not trigger.on

    return {
        _TIMER_KIND_PREFIX + name: trigger
        for name, trigger in ruleset.require_plugin(TriggersPlugin).triggers.items()
        if trigger.is_timed and is_applicable(trigger)
    }


def _iter_ruleset_commands(ruleset: Ruleset) -> Iterator[EncounterCommand]:
    """Yield every command of the triggers, tables and counters of `ruleset`."""
    plugin = ruleset.require_plugin(TriggersPlugin)
    for lines in validation.collect_command_lines_by_key(ruleset, plugin.triggers, plugin.tables).values():
        yield from runtime.compile_trigger_commands(ruleset, lines)


@lru_cache(maxsize=8)
def _can_any_command_affect_others(ruleset: Ruleset) -> bool:
    return any(map(validation.can_affect_others, _iter_ruleset_commands(ruleset)))


@lru_cache(maxsize=8)
def _collect_difficulty_variables(ruleset: Ruleset) -> frozenset[str]:
    """Return the variables that the target of a trigger's check, or a difficulty in a command, references."""
    triggers = ruleset.require_plugin(TriggersPlugin).triggers.values()
    formulas = [trigger.check.target for trigger in triggers if trigger.check]
    for command in _iter_ruleset_commands(ruleset):
        # `check` has its own `dc`, and each `save=` or `ends=` option has one.
        formulas += filter(None, (getattr(part, "dc", None) for part in (command, *astuple(command))))
    return frozenset(name for formula in formulas for name in formula.variables)


def _estimate_threat_level(config: RulesetConfig, trigger: Trigger) -> ThreatLevel:
    """Guess the threat level of `trigger` from the words of its commands.

    This only selects colors and marks: the odds are computed by executing the trigger.
    """
    lines = chain.from_iterable(trigger.get_command_lines_by_key().values())
    tokenized_lines = [line.split() for line in lines if line.strip()]
    can_fill_counter = any(
        word in config.counters and config.counters[word].full for word in chain.from_iterable(tokenized_lines)
    )
    if can_fill_counter and trigger.on:
        return ThreatLevel.LETHAL
    if can_fill_counter or any(_HARMFUL_VERB_ALIASES.find_id(words[0]) for words in tokenized_lines):
        return ThreatLevel.DAMAGE
    return ThreatLevel.NONE


def _create_trigger_timer(context: RulesContext, owner: Combatant, timer_kind: str, trigger: Trigger) -> Timer:
    """Return the timer for the first time that the timed `trigger` fires for `owner`."""
    if trigger.on:
        return context.create_each_turn_timer(
            timer_kind, trigger.condition, owner, at_turn_end=trigger.on == "turn_end"
        )
    period_seconds = trigger.every.to_seconds(context.round_seconds) if trigger.every else SECONDS_PER_DAY
    delay_seconds = 0
    if trigger.at:
        delay_seconds = (parse_time_of_day(trigger.at) - context.clock - context.time_offset) % SECONDS_PER_DAY
    return Timer(
        timer_kind,
        context.clock + (delay_seconds or period_seconds),
        trigger.condition,
        interval_seconds=period_seconds,
    )


def _handle_trigger_hook(
    name: str, trigger: Trigger, context: RulesContext, snapshot: Combatant, hook: Hook
) -> Combatant:
    """Fire `trigger` for the deferred `hook`, and return the current state of its owner, given as `snapshot`."""
    if _is_trigger_still_applicable(context.ruleset, trigger, context.get_combatant(snapshot.id), hook):
        target_id = None
        if isinstance(hook, TargetedHook):
            target_id = hook.other_id
        elif isinstance(hook, DamagedHook):
            target_id = hook.damage.attacker_id
        variables = _build_hook_variables(context.ruleset, trigger, snapshot, hook)
        _fire_trigger_if_filters_match(context, name, trigger, snapshot, variables, target_id or None)
    return context.get_combatant(snapshot.id)


def _is_trigger_still_applicable(ruleset: Ruleset, trigger: Trigger, owner: Combatant, hook: Hook) -> bool:
    """Return whether `trigger` applies to `hook` and the current conditions of `owner`.

    An earlier trigger for the same hook may have ended the required condition or applied it again.
    """
    required_condition = trigger.required_condition
    has_condition = bool(required_condition) and ruleset.has_active_condition(owner, required_condition)
    match trigger.on:
        case "begins":
            return has_condition
        case "ends":
            return not has_condition
        case "expires":
            return True
    if required_condition and not has_condition:
        return False
    if trigger.damage_types and isinstance(hook, DamagedHook):
        return any(map(hook.damage.get_amount_of_type, trigger.damage_types))
    return True


def _build_hook_variables(ruleset: Ruleset, trigger: Trigger, owner: Combatant, hook: Hook) -> dict[str, int]:
    """Return the formula variables that `hook` provides to `trigger`."""
    if isinstance(hook, HitDealtHook):
        return {"damage": hook.damage_dealt, "critical": int(hook.is_critical)}
    if not isinstance(hook, DamagedHook):
        return {}
    damage = hook.damage
    trait_name = trigger.trait or trigger.condition
    # The exceptions on the owner's sheet override those of the trait's definition.
    trait = ruleset.get_traits(owner).get(trait_name)
    if trait and trait.exceptions:
        exceptions = trait.exceptions
    else:
        definition = ruleset.config.traits.get(trait_name)
        exceptions = definition.unless if definition else ()
    is_excepted = any(exception in damage.tags or damage.get_amount_of_type(exception) for exception in exceptions)
    return {
        "damage": hook.incoming_amount,
        "overflow": hook.overflow,
        "critical": int(damage.is_critical),
        "excepted": int(is_excepted),
    }


def _matches_trigger_filters(
    ruleset: Ruleset, trigger: Trigger, owner: Combatant, variables: Mapping[str, int]
) -> bool:
    """Return whether `owner` is alive and passes the `unless`, `who` and `if` filters of `trigger`."""
    if owner.dead or owner.marker:
        return False
    if trigger.unless and ruleset.has_active_condition(owner, trigger.unless):
        return False
    if trigger.target_groups:
        groups = parse_target_groups(trigger.target_groups)
        if not any(is_in_group(ruleset, owner, group) for group in groups):
            return False
    if not trigger.predicate:
        return True
    return trigger.predicate.is_satisfied(lambda formula: ruleset.bind_stats(owner, formula, variables).compute_total())


def _fire_trigger_if_filters_match(
    context: RulesContext,
    name: str,
    trigger: Trigger,
    snapshot: Combatant,
    variables: Mapping[str, int],
    target_id: int | None = None,
) -> None:
    """Execute the commands and the check of `trigger` if its owner passes its filters.

    `snapshot` is the owner before the hook, which still has the effect of a condition that has just ended.
    """
    ruleset = context.ruleset
    if snapshot.id in context.pending_removal_ids:
        return
    if not _matches_trigger_filters(ruleset, trigger, context.get_combatant(snapshot.id), variables):
        return
    effect = _get_condition_effect(ruleset, snapshot, trigger.condition)
    term_id = descriptions.get_trigger_term_id(name, trigger)
    scope = runtime.create_trigger_scope(
        context,
        name,
        snapshot.id,
        effect.source_id,
        variables,
        applies_secret_conditions=effect.secret,
        target_id=target_id,
    )

    journal = context.journal
    was_secret = journal.is_secret
    outer_cause = journal.cause_term
    journal.is_secret = was_secret or effect.secret
    journal.cause_term = BreakdownTerm(CAUSE_TERM_EVENT.code, {"rule": term_id})
    if trigger.do:
        runtime.execute_trigger_commands(context, scope, name, runtime.compile_trigger_commands(ruleset, trigger.do))
    if trigger.check:
        owner = context.get_combatant(snapshot.id)
        if not owner.dead:
            runtime.consume_step_budget(context, name, 1)
            lines = _roll_trigger_check(context, trigger, trigger.check, owner, term_id, scope.variables)
            runtime.execute_trigger_commands(context, scope, name, runtime.compile_trigger_commands(ruleset, lines))
    journal.is_secret = was_secret
    journal.cause_term = outer_cause


def _get_condition_effect(ruleset: Ruleset, combatant: Combatant, condition: str) -> Effect:
    """Return the effect of `combatant` that is or includes `condition`, or a default `Effect` if there is none."""
    for entry in ruleset.get_active_conditions(combatant).entries:
        if entry.name == condition and entry.effect_key:
            return combatant.effects[entry.effect_key]
    return Effect()


def _roll_trigger_check(
    context: RulesContext, trigger: Trigger, check: Check, owner: Combatant, term_id: str, variables: Mapping[str, int]
) -> tuple[str, ...]:
    """Roll `check` for `owner`, and return the command lines of `trigger` for the outcome."""

    def get_outcome_lines(roll: Roll) -> tuple[str, ...]:
        return trigger.natural.get(str(roll.natural), trigger.on_pass if roll.passed else trigger.on_fail)

    # The check's own event already names the trigger.
    outer_cause = context.journal.cause_term
    context.journal.cause_term = None
    category = checks.CheckCategory(kind="save" if trigger.save else "")
    purpose = RollPurpose(term_id, _("{rule:term}", rule=term_id))
    result = checks.roll_check(
        context, owner, check, purpose, category, variables=variables, outcome_classifier=get_outcome_lines
    )
    context.emit_event(TRIGGER_PASSED_EVENT if result.passed else TRIGGER_FAILED_EVENT, owner, rule=term_id)
    context.journal.cause_term = outer_cause
    context.commit_if_changed(result.combatant)
    return get_outcome_lines(result.roll)


def _execute_full_counter_commands(context: RulesContext, snapshot: Combatant, hook: CounterFilledHook) -> Combatant:
    """Execute the `full` commands of `hook.counter`, and return the current state of the combatant `snapshot`."""
    name = hook.counter
    definition = context.ruleset.config.counters.get(name)
    if definition and definition.full and not context.get_combatant(snapshot.id).dead:
        journal = context.journal
        outer_cause = journal.cause_term
        journal.cause_term = BreakdownTerm(CAUSE_TERM_EVENT.code, {"rule": f"counter:{name}"})
        scope = runtime.create_trigger_scope(context, name, snapshot.id)
        commands = runtime.compile_trigger_commands(context.ruleset, definition.full)
        runtime.execute_trigger_commands(context, scope, name, commands)
        journal.cause_term = outer_cause
    return context.get_combatant(snapshot.id)
