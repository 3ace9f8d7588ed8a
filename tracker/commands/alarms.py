"""Alarms: the `alarm` command, the functions that it shares with scenes, and the plugin that fires them."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Annotated

from msgspec.structs import replace

from tracker.commands.handlers.add import AddCommand
from tracker.commands.handlers.effects import NameAndDuration
from tracker.commands.parsing import arguments
from tracker.commands.parsing.arguments import NONZERO_DURATION_ARGUMENT
from tracker.commands.parsing.grammar import ArgumentType, Flag, Option, ParseScope, Positional
from tracker.commands.parsing.spec_arguments import format_spec_arguments
from tracker.commands.triggers import runtime
from tracker.core import limits
from tracker.core.duration import DurationFormula
from tracker.core.errors import NoOpError, UserError, prefix_errors
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import normalize_for_search, normalize_whitespace, truncate_text
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Alarm, Encounter
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.command import EncounterCommand
from tracker.engine.context import AlarmHandler, RulesContext
from tracker.engine.plugin import Plugin
from tracker.engine.ruleset import Ruleset

ALARM_SET_EVENT = register_event_type(
    "alarm_set", "Alarm “{alarm}”: in {seconds:span}", Severity.PLAIN, Audience.GM, is_routine=True
)
ALARM_STOPPED_EVENT = register_event_type(
    "alarm_stopped", "Alarm “{alarm}” is off", Severity.PLAIN, Audience.GM, is_routine=True
)
ALARM_FIRED_EVENT = register_event_type(
    "alarm_rang", "Alarm: {alarm}", Severity.WARNING, Audience.GM, is_announced=True
)
ALARM_NO_EFFECT_EVENT = register_event_type(
    "alarm_idle", "“{command}” finds nothing to do", Severity.CAUTION, Audience.GM
)
ALARM_REPEATS_EVENT = register_event_type("term_repeats", "then every {seconds:span}")
ALARM_REPLACED_EVENT = register_event_type("term_replaces_alarm", "it replaces one due in {seconds:span}")


class _CommandLineArgumentType(ArgumentType[str]):
    """The value of `do=`: a command line that is validated now and parsed again when the alarm fires."""

    placeholder = _("COMMAND")
    is_raw = True

    def parse_words(self, scope: ParseScope, words: list[str]) -> str:
        line = normalize_whitespace(" ".join(words))
        command = parse_alarm_command(scope, line)
        if isinstance(command, SetAlarmCommand) and command.do:
            raise UserError("do=“{value}” is invalid: a nested alarm cannot have do=.", value=truncate_text(line))
        if isinstance(command, AddCommand) and command.request.template_name:
            # Inline the template's stats, so that the save behaves the same without the library.
            spec = command.request.spec
            return " ".join(["add", f'"{spec.name}"', *format_spec_arguments(scope.ruleset, spec)])
        return line


class _AlarmArgumentType(ArgumentType[NameAndDuration]):
    placeholder = _("NAME [DURATION]")
    is_first_word_literal = True

    def parse_words(self, scope: ParseScope, words: list[str]) -> NameAndDuration:
        name_words, delay_words = arguments.split_before_number(words)
        # In `Wave 2 3r`, the first number is part of the name.
        if len(delay_words) > 1 and delay_words[0].isdecimal() and delay_words[1][0].isdecimal():
            name_words.append(delay_words.pop(0))
        name = arguments.parse_name_argument(name_words)
        delay = arguments.parse_nonzero_duration_argument(scope, " ".join(delay_words)) if delay_words else None
        return NameAndDuration(name, delay)

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        return () if words else [alarm.name for alarm in scope.encounter.alarms]


class SetAlarmCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "SetAlarm"
    verb_id = "alarm"
    summary = _("Set an alarm, which may play a command")
    example = _('alarm Reinforcements 2r do="add Goblin x2"')
    search_terms = _("timer reminder torch")

    alarm: Annotated[NameAndDuration, Positional(_AlarmArgumentType())]
    off: Annotated[bool, Flag("off")] = False
    every: Annotated[DurationFormula | None, Option("every", NONZERO_DURATION_ARGUMENT)] = None
    do: Annotated[str, Option("do", _CommandLineArgumentType())] = ""

    def __post_init__(self) -> None:
        has_schedule = bool(self.alarm.duration or self.every)
        is_valid = not (has_schedule or self.do) if self.off else has_schedule
        if not is_valid:
            raise UserError(
                "Alarm “{name}”: expected a duration, every=, or “off” alone. Quote a name that contains a number.",
                name=truncate_text(self.alarm.name),
            )

    def run(self, context: RulesContext) -> None:
        if self.off:
            _remove_alarm(context, self.alarm.name)
        else:
            set_alarm(context, self._roll_alarm(context))

    def _roll_alarm(self, context: RulesContext) -> Alarm:
        """Roll the delay and the period, and return the alarm. Without a delay, it first fires after one period."""
        formulas = filter(None, (self.alarm.duration, self.every))
        durations = [context.roll_duration(formula, minimum=1) for formula in formulas]
        return Alarm(
            name=self.alarm.name,
            due=context.clock + durations[0].to_seconds(context.round_seconds),
            interval_seconds=durations[-1].to_seconds(context.round_seconds) if self.every else 0,
            command=self.do,
            owner_id=context.trigger_scope.owner_id if context.trigger_scope else None,
            in_rounds=all(duration.in_rounds for duration in durations),
        )


class AlarmsPlugin(Plugin, AlarmHandler, frozen=True):
    """The plugin that announces a due alarm and executes its command."""

    key = "alarms"
    is_always_enabled = True
    commands = (SetAlarmCommand,)

    def handle_alarm(self, context: RulesContext, alarm: Alarm) -> None:
        context.emit_event(ALARM_FIRED_EVENT, alarm=alarm.name)
        if not alarm.command:
            return
        with prefix_errors(alarm.name):
            command = parse_alarm_command(ParseScope(context.ruleset, context.build_encounter()), alarm.command)
        initial_activity_count = context.journal.event_and_roll_count
        scope = runtime.create_trigger_scope(context, alarm.name, alarm.owner_id)
        runtime.execute_trigger_commands(context, scope, alarm.name, [command])
        if context.journal.event_and_roll_count == initial_activity_count:
            context.emit_event(ALARM_NO_EFFECT_EVENT, command=alarm.command)

    def is_affected_by_others(self, ruleset: Ruleset, encounter: Encounter, combatant: Combatant) -> bool:
        return any(alarm.command for alarm in encounter.alarms)


def parse_alarm_command(scope: ParseScope, line: str) -> EncounterCommand:
    """Parse `line` as an alarm's command: a trigger command without variables that the ruleset supports."""
    command = runtime.parse_trigger_command(replace(scope, is_in_trigger=True, variable_names=()), line)
    if not command.is_available_in(scope.ruleset):
        raise scope.ruleset.build_unsupported_error(command.get_verb(), command.is_available_in)
    return command


def is_alarm_executable(ruleset: Ruleset, alarm: Alarm) -> bool:
    """Return whether the command of `alarm`, if any, is valid under `ruleset`."""
    if not alarm.command:
        return True
    try:
        parse_alarm_command(ParseScope(ruleset), alarm.command)
    except UserError:
        return False
    return True


def find_alarm(context: RulesContext, name: str) -> Alarm | None:
    """Return the alarm called `name`, ignoring case and accents, or None."""
    normalized_name = normalize_for_search(name)
    return next((alarm for alarm in context.alarms if normalize_for_search(alarm.name) == normalized_name), None)


def set_alarm(context: RulesContext, alarm: Alarm) -> None:
    """Add `alarm` to the encounter, replacing any alarm with the same name."""
    replaced_alarm = find_alarm(context, alarm.name)
    other_alarms = [other_alarm for other_alarm in context.alarms if other_alarm is not replaced_alarm]
    if len(other_alarms) >= limits.MAX_ALARMS:
        raise UserError(
            "Cannot set alarm “{name}”: the limit is {limit} alarms. Turn one off.",
            name=truncate_text(alarm.name),
            limit=limits.MAX_ALARMS,
        )
    context.alarms = tuple(sorted([*other_alarms, alarm], key=attrgetter("due")))
    if alarm.interval_seconds:
        context.add_breakdown_term(ALARM_REPEATS_EVENT, seconds=alarm.interval_seconds)
    if replaced_alarm:
        context.add_breakdown_term(ALARM_REPLACED_EVENT, seconds=replaced_alarm.due - context.clock)
    context.emit_event(ALARM_SET_EVENT, alarm=alarm.name, seconds=alarm.due - context.clock)


def _remove_alarm(context: RulesContext, name: str) -> None:
    """Remove the alarm called `name`. Outside a trigger, `name` can be a unique prefix."""
    stopped_alarm = find_alarm(context, name)
    if not stopped_alarm and not context.trigger_scope:
        stopped_alarm = _find_alarm_by_prefix(context, name)
    if not stopped_alarm:
        alarm_names = [alarm.name for alarm in context.alarms]
        raise NoOpError("There is no alarm “{word}”. There are: {known}.", word=name, known=alarm_names or _("none"))
    context.alarms = tuple(alarm for alarm in context.alarms if alarm is not stopped_alarm)
    context.emit_event(ALARM_STOPPED_EVENT, alarm=stopped_alarm.name)


def _find_alarm_by_prefix(context: RulesContext, prefix: str) -> Alarm | None:
    normalized_prefix = normalize_for_search(prefix)
    matches = [alarm for alarm in context.alarms if normalize_for_search(alarm.name).startswith(normalized_prefix)]
    return matches[0] if len(matches) == 1 else None
