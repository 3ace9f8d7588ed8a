"""The confirmation of a wait that could kill or maim a party member, or that would pass an alarm."""

from functools import partial

from msgspec.structs import replace

from tracker.commands.handlers.time import WaitCommand
from tracker.core.duration import SECONDS_PER_MINUTE
from tracker.core.i18n.messages import Message, Translatable, _, join_with_spaces
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.plugin_declaration import ThreatLevel
from tracker.presentation import forecast_text
from tracker.presentation.preview import preview_command
from tracker.presentation.timeline import describe_time_remaining
from tracker.simulation.triage import get_threat_level
from tracker.simulation.wait_risks import (
    WaitRisk,
    compute_missing_risk_forecasts,
    compute_safe_wait_seconds,
    iter_wait_risks,
    sort_risks_by_onset,
)
from tracker.tui.components.styled_text import Line
from tracker.tui.gm_screen import GmScreen
from tracker.tui.modes.background_task import run_in_background
from tracker.tui.modes.base import ConfirmationMode, KeyBindings, render_warnings
from tracker.tui.modes.commands.execution import execute_ui_command

_MAX_DISPLAYED_RISKS = 6


def execute_with_risk_check(
    screen: GmScreen, command: EncounterCommand, command_line: str, duration_seconds: int
) -> None:
    """Execute `command`, first asking for confirmation if a risk or an alarm falls within `duration_seconds`."""
    state = screen.required_controller.state
    risks: list[WaitRisk] = []

    def collect_risks(on_progress: ProgressCallback) -> list[WaitRisk]:
        for risk in iter_wait_risks(state, duration_seconds, on_progress, command):
            risks.append(risk)
            if len(risks) == 1:
                preview_command(state, command)  # raises if `command` is invalid, which then needs no warning
                screen.request_redraw()
        return sort_risks_by_onset(state, risks)

    def describe_risks_so_far() -> list[Message]:
        context = state.create_context()
        return [_describe_risk(context, risk) for risk in sort_risks_by_onset(state, risks[:_MAX_DISPLAYED_RISKS])]

    on_result = partial(_confirm_risks_or_execute, screen, command, command_line, duration_seconds)
    is_party_threatened = any(
        get_threat_level(state.ruleset, combatant) is not ThreatLevel.NONE for combatant in state.encounter.party
    )
    if is_party_threatened or duration_seconds > SECONDS_PER_MINUTE:
        run_in_background(screen, _("Weighing the dangers"), collect_risks, on_result, describe_risks_so_far)
    else:
        on_result(collect_risks(ignore_progress))


def _confirm_risks_or_execute(
    screen: GmScreen, command: EncounterCommand, command_line: str, duration_seconds: int, risks: list[WaitRisk]
) -> None:
    """Warn about `risks` and the next alarm, offering to stop before them. If there are none, execute `command`."""
    state = screen.required_controller.state
    context = state.create_context()
    notes: list[Translatable] = []
    if len(risks) > _MAX_DISPLAYED_RISKS:
        notes.append(_("and {count} more", count=len(risks) - _MAX_DISPLAYED_RISKS))
    bindings: KeyBindings = {"enter": (_("go on"), partial(execute_ui_command, screen, command, command_line))}

    safe_seconds = compute_safe_wait_seconds(state, risks) if risks else duration_seconds
    if risks and safe_seconds:
        label = _("stop just before, after {seconds:span}", seconds=safe_seconds)
        bindings["s"] = (label, partial(_execute_wait, screen, safe_seconds))

    if context.alarms and duration_seconds > SECONDS_PER_MINUTE:
        alarm = context.alarms[0]
        alarm_delay_seconds = alarm.due - context.clock
        if 0 < alarm_delay_seconds < duration_seconds:
            notes.append(
                _("The alarm “{alarm}” rings after {seconds:span}.", alarm=alarm.name, seconds=alarm_delay_seconds)
            )
            if alarm_delay_seconds <= safe_seconds:
                key = "a" if risks else "s"
                bindings[key] = (_("stop at the alarm"), partial(_execute_wait, screen, alarm_delay_seconds))

    if risks or notes:
        _WaitWarningMode(screen, risks[:_MAX_DISPLAYED_RISKS], duration_seconds, notes, bindings).open()
    else:
        execute_ui_command(screen, command, command_line)


class _WaitWarningMode(ConfirmationMode):
    """A confirmation that can be answered at once, and that adds each risk's odds when they have been computed."""

    def __init__(
        self,
        screen: GmScreen,
        risks: list[WaitRisk],
        duration_seconds: int,
        notes: list[Translatable],
        bindings: KeyBindings,
    ) -> None:
        super().__init__(screen, notes, bindings)
        self._risks = risks
        self._duration_seconds = duration_seconds

    def render_prompt(self, width: int) -> list[Line]:
        state = self.controller.state
        compute_forecasts = partial(compute_missing_risk_forecasts, state, self._risks, self._duration_seconds)
        forecast_risks = self.controller.idle_worker.get_or_schedule("wait", self, compute_forecasts)
        risks = forecast_risks if isinstance(forecast_risks, list) else self._risks
        context = state.create_context()
        warnings = [_describe_risk(context, risk) for risk in risks]
        return render_warnings(self.screen, warnings, width) + super().render_prompt(width)


def _describe_risk(context: RulesContext, risk: WaitRisk) -> Message:
    onset = describe_time_remaining(context, risk.onset_seconds)
    if not risk.forecast:
        return _("{combatant}: first danger {when}", combatant=risk.combatant.name, when=onset)
    dangers = forecast_text.describe_death_and_mutilation_risk(risk.forecast)
    return _("{combatant}: {dangers}; first danger {when}", combatant=risk.combatant.name, dangers=dangers, when=onset)


def _execute_wait(screen: GmScreen, duration_seconds: int) -> None:
    command = replace(WaitCommand.from_seconds(duration_seconds), careful=True)
    command_line = screen.translate(join_with_spaces(WaitCommand.get_verb(), f"{duration_seconds}s"))
    execute_ui_command(screen, command, command_line)
