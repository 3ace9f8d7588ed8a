"""Commands that advance the turn or the clock."""

from collections.abc import Iterable, Sequence
from typing import Annotated, ClassVar

from msgspec import Struct, field
from msgspec.structs import replace

from tracker.commands.parsing.arguments import (
    DURATION_ARGUMENT,
    NUMBER_ARGUMENT,
    POSITIVE_INTEGER_ARGUMENT,
    TIME_OF_DAY_ARGUMENT,
    TargetArgumentType,
    TargetsField,
)
from tracker.commands.parsing.grammar import ArgumentType, Flag, Option, ParseScope, Positional, TargetsParameter
from tracker.commands.parsing.targets import Targets, iter_living_combatants
from tracker.core.dice.formula import Formula
from tracker.core.duration import SECONDS_PER_DAY, Duration, DurationFormula
from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import Translatable, _
from tracker.core.model.combatant import Combatant, PendingEffect
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat import conditions, health, rest, turns
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.hooks import Hook, LongRestHook, TimeSetHook
from tracker.engine.roles import WoundRole
from tracker.engine.timer import turn_order

HELD_TURN_STARTED_EVENT = register_event_type(
    "stepped_in", "{combatant} stops holding, and acts", Severity.PLAIN, Audience.EVERYONE
)
INITIATIVE_REROLLED_EVENT = register_event_type(
    "rerolled", "Initiative is rolled again", Severity.PLAIN, Audience.EVERYONE
)
TIME_SET_EVENT = register_event_type(
    "time_set", "It is now {time:clock}", Severity.PLAIN, Audience.EVERYONE, is_routine=True
)

CARE_UNSUPPORTED_EVENT = register_event_type("term_no_care", "care changes nothing in these rules")
WOUND_CHECK_UNSUPPORTED_EVENT = register_event_type(
    "term_no_wound_check", "these rules have no wound check for bonus= to go to"
)
HOLDING_CONDITION = "holding"


class TurnOrClockCommand(EncounterCommand, frozen=True, kw_only=True):
    """The base class for commands that change the turn or the clock, which a trigger cannot execute."""

    is_allowed_in_triggers: ClassVar[bool] = False


class StartFightCommand(TurnOrClockCommand, frozen=True, kw_only=True):
    record_id = "Start"
    verb_id = "start"
    summary = _("Roll initiative and begin the fight")
    example = _("start")

    def run(self, context: RulesContext) -> None:
        if context.fight:
            raise UserError("The fight has already begun: “end” closes it.")
        turns.validate_any_combatant_up(context)
        turns.start_fight(context)


class RerollInitiativeCommand(TurnOrClockCommand, frozen=True, kw_only=True):
    record_id = "Reroll"
    verb_id = "reroll"
    summary = _("Roll everyone’s initiative again")
    example = _("reroll")

    def run(self, context: RulesContext) -> None:
        turns.require_fight(context)
        context.emit_event(INITIATIVE_REROLLED_EVENT)
        turns.reroll_initiative(context)


class EndFightCommand(TurnOrClockCommand, frozen=True, kw_only=True):
    record_id = "End"
    verb_id = "end"
    summary = _("Close the fight; wounds and timers stay")
    example = _("end")

    def run(self, context: RulesContext) -> None:
        turns.end_fight(context)


class AdvanceTurnCommand(TurnOrClockCommand, frozen=True, kw_only=True):
    """The base class for commands that end the active turn."""

    # For a replay after a history correction: the id of the combatant whose turn the command originally started.
    stop_at_id: int | None = field(default=None, name="ends_on")


class NextTurnCommand(AdvanceTurnCommand, frozen=True, kw_only=True):
    record_id = "Next"
    verb_id = "next"
    summary = _("Go to the next turn")
    example = _("next")

    def run(self, context: RulesContext) -> None:
        turns.advance_turn(context, stop_at_id=self.stop_at_id)


class NextRoundCommand(TurnOrClockCommand, frozen=True, kw_only=True):
    record_id = "Round"
    verb_id = "round"
    summary = _("Go to the next round")
    example = _("round")

    def run(self, context: RulesContext) -> None:
        turns.advance_round(context)


class DelayTurnCommand(AdvanceTurnCommand, frozen=True, kw_only=True):
    record_id = "Delay"
    verb_id = "delay"
    summary = _("Hold the turn for later")
    example = _("delay")

    def run(self, context: RulesContext) -> None:
        fight = turns.require_fight(context)
        health.validate_combatant_up(context, context.get_combatant(fight.active_id))
        for combatant in iter_living_combatants(context, turns.list_acting_combatants(context)):
            holding_effect = PendingEffect(name=HOLDING_CONDITION, until_combatant_id=combatant.id)
            context.commit_combatant(conditions.apply_condition(context, combatant, holding_effect))
        turns.advance_turn(context, stop_at_id=self.stop_at_id)


class TakeHeldTurnCommand(TurnOrClockCommand, frozen=True, kw_only=True):
    record_id = "Act"
    verb_id = "act"
    summary = _("Play a held turn now")
    example = _("act Anne")

    targets: TargetsField

    def run(self, context: RulesContext) -> None:
        fight = turns.require_fight(context)
        targets = self.targets.resolve_combatants(context)
        turn_members = context.list_turn_members(targets[0].id)
        # Several targets are valid only if they share a turn.
        is_single_turn = all(target in turn_members for target in targets)
        combatant = targets[0] if is_single_turn else self.targets.require_single_combatant(context)
        if not combatant.has_condition(HOLDING_CONDITION) or context.get_combatant(fight.active_id) in turn_members:
            raise UserError("{combatant} is not holding a turn: “delay” does that.", combatant=combatant.name)
        health.validate_combatant_up(context, combatant)
        for member in turn_members:
            context.commit_combatant(context.get_combatant(member.id).without_conditions(HOLDING_CONDITION))
        turn_order.interrupt_active_turn(context, context.list_turn_members(combatant.id))
        context.emit_event(HELD_TURN_STARTED_EVENT, combatant)


class WaitDuration(Struct, frozen=True, omit_defaults=True):
    """The parsed argument of `wait`: a `duration` or, if that is None, `until_time_of_day` in seconds."""

    duration: DurationFormula | None = None
    until_time_of_day: int = field(default=0, name="until")


class _WaitArgumentType(ArgumentType[WaitDuration]):
    placeholder = _("DURATION|until HH:MM")
    _UNTIL_ALIASES = get_alias_table("until")

    def parse_words(self, scope: ParseScope, words: list[str]) -> WaitDuration:
        keyword, equals_sign, value = words[0].partition("=")
        if self._UNTIL_ALIASES.find_id(keyword):
            time_words = [value, *words[1:]] if equals_sign else words[1:]
            return WaitDuration(until_time_of_day=TIME_OF_DAY_ARGUMENT.parse_words(scope, time_words))
        return WaitDuration(DURATION_ARGUMENT.parse_words(scope, words))

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        if words:
            return ()
        return [*DURATION_ARGUMENT.get_completions(scope, targets, words), self._UNTIL_ALIASES.get_keyword("until")]


class AdvanceClockCommand(TurnOrClockCommand, frozen=True, kw_only=True):
    """The base class for commands that advance the clock. With `careful`, they stop when a party member goes down."""

    careful: Annotated[bool, Flag("careful", table_name="wait_argument")] = False

    def build_resume_command(self, remaining_seconds: int) -> AdvanceClockCommand:
        """Return the command that resumes this one after it was interrupted with `remaining_seconds` to go."""
        return replace(WaitCommand.from_seconds(remaining_seconds), careful=True)


class WaitCommand(AdvanceClockCommand, frozen=True, kw_only=True):
    record_id = "Wait"
    verb_id = "wait"
    summary = _("Let time pass")
    example = _("wait 10m")
    search_terms = _("travel minutes hours days")

    length: Annotated[WaitDuration, Positional(_WaitArgumentType())]

    @classmethod
    def from_seconds(cls, seconds: int) -> WaitCommand:
        return cls(length=WaitDuration(DurationFormula.from_duration(Duration(seconds))))

    def compute_max_elapsed_seconds(self, context: RulesContext) -> int:
        if duration := self.length.duration:
            return duration.compute_max_duration().to_seconds(context.round_seconds)
        delay_seconds = (self.length.until_time_of_day - context.clock - context.time_offset) % SECONDS_PER_DAY
        return delay_seconds or SECONDS_PER_DAY

    def run(self, context: RulesContext) -> None:
        if duration := self.length.duration:
            seconds = context.roll_duration(duration).to_seconds(context.round_seconds)
        else:
            seconds = self.compute_max_elapsed_seconds(context)
        turns.run_wait(context, seconds, stops_on_party_down=self.careful)


class SkipToNextTimerCommand(TurnOrClockCommand, frozen=True, kw_only=True):
    record_id = "Skip"
    verb_id = "skip"
    summary = _("Wait until the next thing that is due")
    example = _("skip")

    def compute_max_elapsed_seconds(self, context: RulesContext) -> int:
        return turns.compute_seconds_to_next_timer(context)

    def run(self, context: RulesContext) -> None:
        turns.run_wait(context, self.compute_max_elapsed_seconds(context))


class SetTimeCommand(TurnOrClockCommand, frozen=True, kw_only=True):
    record_id = "SetTime"
    verb_id = "time"
    summary = _("Set the time of day; no time passes")
    example = _("time 14:30")
    search_terms = _("clock")

    time: Annotated[int, Positional(TIME_OF_DAY_ARGUMENT)]

    def run(self, context: RulesContext) -> None:
        context.time_offset += self.time - (context.clock + context.time_offset) % SECONDS_PER_DAY
        context.emit_event(TIME_SET_EVENT, time=context.clock + context.time_offset)
        for combatant in iter_living_combatants(context, list(context.combatants)):
            context.replace_combatant(context.dispatch_hook(TimeSetHook(), combatant))


def resolve_resting_combatants(context: RulesContext, targets: Targets | None) -> list[Combatant]:
    """Return the living combatants among `targets`, or in the whole encounter if `targets` is None."""
    if targets is None:
        targets = Targets(tuple(combatant.id for combatant in context.combatants))
    return targets.resolve_living_combatants(context)


class BaseRestCommand(AdvanceClockCommand, frozen=True, kw_only=True):
    """The base class for rests, which advance the clock and then dispatch `hook_type` for each resting combatant."""

    hook_type: ClassVar[type[Hook]]
    targets: Annotated[Targets | None, TargetsParameter()] = None
    # Nonzero if the command resumes an interrupted rest.
    remaining_seconds: int = field(default=0, name="left")

    def build_resume_command(self, remaining_seconds: int) -> BaseRestCommand:
        return replace(self, remaining_seconds=remaining_seconds)


class LongRestCommand(BaseRestCommand, frozen=True, kw_only=True):
    record_id = "Rest"
    verb_id = "rest"
    summary = _("A night’s rest")
    example = _("rest @party care bonus=2")
    search_terms = _("sleep long rest")
    hook_type = LongRestHook
    care: Annotated[bool, Flag("care")] = False
    patients: Annotated[Targets | None, Option("care", TargetArgumentType(allows_multiple=True))] = field(
        default=None, name="cared_for"
    )
    bonus: Annotated[Formula | None, Option("bonus", NUMBER_ARGUMENT)] = None
    nights: Annotated[int | None, Option("nights", POSITIVE_INTEGER_ARGUMENT)] = None

    def compute_max_elapsed_seconds(self, context: RulesContext) -> int:
        combatants = self.targets.resolve_combatants(context) if self.targets else context.combatants
        living_combatants = [combatant for combatant in combatants if not combatant.dead]
        delay_seconds = rest.compute_rest_delay_seconds(context, living_combatants, self.nights)
        if self.remaining_seconds:
            return self.remaining_seconds
        return delay_seconds + rest.compute_rest_seconds(context.ruleset, self.nights)

    def reject_unused_options(self, context: RulesContext) -> None:
        if not self.patients:
            return
        if self.care:
            raise UserError("Give {first} or {second}, not both.", first="care", second="care=")
        resting_ids = {combatant.id for combatant in resolve_resting_combatants(context, self.targets)}
        for selector in self.patients.list_selectors():
            patients = selector.select_combatants(context.ruleset, context.combatants)
            if resting_ids.isdisjoint(patient.id for patient in patients):
                raise UserError(
                    "care= names the patients, and {combatant} is not among those who rest.", combatant=patients[0].name
                )

    def run(self, context: RulesContext) -> None:
        self._report_unsupported_options(context)
        bonus = self.bonus.compute_total() if self.bonus else 0
        patient_ids = self.patients.ids if self.patients else ()

        def create_hook(combatant_id: int) -> LongRestHook:
            return LongRestHook(self.care or combatant_id in patient_ids, bonus)

        plan = rest.LongRestPlan(
            combatants=resolve_resting_combatants(context, self.targets),
            create_hook=create_hook,
            day_count=self.nights,
            stops_on_party_down=self.careful,
            remaining_seconds=self.remaining_seconds,
        )
        rest.run_long_rest(context, plan)

    def _report_unsupported_options(self, context: RulesContext) -> None:
        """Add a breakdown term for each option that has no effect under the ruleset.

        This is not an error, because the same script can be run with several rulesets.
        """
        if context.ruleset.find_plugin(WoundRole):
            return
        if self.bonus:
            context.add_breakdown_term(WOUND_CHECK_UNSUPPORTED_EVENT)
        if (self.care or self.patients) and context.ruleset.config.long_rest.care_factor == 1:
            context.add_breakdown_term(CARE_UNSUPPORTED_EVENT)
