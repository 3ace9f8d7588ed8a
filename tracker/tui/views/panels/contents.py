"""The rows inside each panel, cached until their dependencies change."""

from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from tracker.core.model.combatant import Combatant
from tracker.engine.context import RulesContext
from tracker.engine.plugin import StatusLine
from tracker.presentation import sheet
from tracker.presentation.forecast_text import FORECAST_HORIZON_SECONDS
from tracker.presentation.translator import Translator
from tracker.simulation.exact_odds import QUICK_WORK_BUDGET, SurvivalForecast, compute_survival_forecast
from tracker.simulation.state_graph import is_dependent_on_other_combatants
from tracker.simulation.triage import get_threat_level
from tracker.tui.cache import KeyedCache
from tracker.tui.components.styled_text import Line
from tracker.tui.controller import EncounterController
from tracker.tui.idle_worker import PENDING, PendingResult
from tracker.tui.views.display_unit import DisplayUnit, UnitHighlight
from tracker.tui.views.hp_bar import render_hp_line
from tracker.tui.views.panels import panel


class PanelRows(Struct, frozen=True):
    """The content of a panel, without and with its routine status lines and its notes."""

    compact: list[Line]
    full: list[Line]


EMPTY_PANEL_ROWS = PanelRows([], [])


class PanelContentRenderer:
    """Renders and caches the content of panels for one translator and one inner width."""

    def __init__(self, controller: EncounterController, translate: Translator, width: int) -> None:
        self._controller = controller
        self._translate = translate
        self._width = width
        self._status_cache = KeyedCache[PanelRows]()
        self._section_cache = KeyedCache[list[Line]]()
        self._context_cache = KeyedCache[RulesContext]()

    def render_rows(self, unit: DisplayUnit, highlight: UnitHighlight) -> PanelRows:
        """Render the status and the notes of a single combatant, or a squad's members and the selected one's status."""
        leader = unit.first_member
        if not leader.squad:
            status_rows = self._get_status_rows(leader)
            note_rows = self._get_note_rows(leader)
            compact_note_rows = note_rows if leader.marker else []
            return PanelRows(status_rows.compact + compact_note_rows, status_rows.full + note_rows)

        selected_member = next((member for member in unit.members if member.id == highlight.selected_id), None)
        status_rows = EMPTY_PANEL_ROWS
        if selected_member and (selected_member.effects or selected_member.dead):
            status_rows = self._get_status_rows(selected_member)
        member_rows = self._get_member_rows(unit, highlight)
        return PanelRows(member_rows + status_rows.compact, member_rows + status_rows.full)

    @property
    def context(self) -> RulesContext:
        state = self._controller.state
        return self._context_cache.get_or_compute(None, (state,), state.create_context)

    def _get_status_rows(self, combatant: Combatant) -> PanelRows:
        if combatant.marker:
            return EMPTY_PANEL_ROWS
        forecast = None
        # A panel does not show what an attack changes in its attacker.
        shown_state = replace(combatant.without_spent_actions(), last_attack_name="", last_target_id=None)
        dependencies: tuple[object, ...] = (shown_state,)
        if combatant.timers:
            forecast = get_or_schedule_survival_forecast(self._controller, combatant)
            dependencies = (shown_state, forecast, self._get_countdown_dependencies(combatant))
        render = partial(self._render_status_rows, combatant, forecast)
        return self._status_cache.get_or_compute(combatant.id, dependencies, render)

    def _get_countdown_dependencies(self, combatant: Combatant) -> object:
        """Return the clock and, if `combatant` has turn-based timers, their turn owners and the current turn."""
        encounter = self._controller.state.encounter
        turn_owners = [
            encounter.find_combatant(timer.turn_owner_id)
            for timer in combatant.timers
            # A timer that repeats on the combatant's own turn always has the same countdown.
            if timer.turn_owner_id and not (timer.repeats_each_turn and timer.turn_owner_id == combatant.id)
        ]
        if not turn_owners:
            return encounter.clock, not encounter.fight
        active_combatant = encounter.active_combatant
        active_squad = active_combatant.squad if active_combatant else None
        return encounter.clock, turn_owners, encounter.index_by_id, encounter.fight, active_squad

    def _render_status_rows(self, combatant: Combatant, forecast: SurvivalForecast | PendingResult | None) -> PanelRows:
        context = self.context

        def render_lines(section: str, lines: list[StatusLine]) -> list[Line]:
            render = partial(panel.render_status_lines, lines, self._translate, self._width)
            return self._section_cache.get_or_compute((section, combatant.id), lines, render) if lines else []

        status_lines = [
            *sheet.iter_condition_status_lines(context, combatant),
            *sheet.list_plugin_status_lines(context.ruleset, combatant),
        ]
        hp_row = render_hp_line(context.ruleset, combatant, self._translate, self._width)
        forecast_rows = panel.render_forecast_rows(context, forecast, self._translate, self._width)
        priority_rows = render_lines("priority", [line for line in status_lines if line.precedes_hp])
        if priority_rows and combatant.hp <= 0:
            header_rows = [*priority_rows, *forecast_rows, hp_row]
        else:
            header_rows = [hp_row, *forecast_rows, *priority_rows]

        other_lines = [line for line in status_lines if not line.precedes_hp]
        notable_lines = [line for line in other_lines if not line.is_routine]
        compact_rows = header_rows + render_lines("notable", notable_lines)
        full_rows = compact_rows if notable_lines == other_lines else header_rows + render_lines("all", other_lines)
        return PanelRows(compact_rows, full_rows)

    def _get_member_rows(self, unit: DisplayUnit, highlight: UnitHighlight) -> list[Line]:
        ruleset = self._controller.state.ruleset
        render = partial(panel.render_squad_members, ruleset, unit, highlight, self._translate, self._width)
        dependencies = (unit, highlight.selected_id, highlight.marked_ids)
        return self._section_cache.get_or_compute(("members", unit.first_member.id), dependencies, render)

    def _get_note_rows(self, combatant: Combatant) -> list[Line]:
        if not combatant.notes:
            return []
        render = partial(panel.render_note_rows, combatant.notes, self._translate, self._width)
        return self._section_cache.get_or_compute(("notes", combatant.id), combatant.notes, render)


def get_or_schedule_survival_forecast(
    controller: EncounterController, combatant: Combatant
) -> SurvivalForecast | PendingResult | None:
    """Return the survival forecast of `combatant`, or schedule it on the idle worker and return `PENDING`.

    The forecast assumes no intervention. Return None if `combatant` has no timer, or is up and under no threat.
    """
    state = controller.state
    if not combatant.timers or (state.ruleset.is_up(combatant) and not get_threat_level(state.ruleset, combatant)):
        return None
    encounter = state.encounter
    # The first search for links parses the ruleset's commands, so it runs on the idle worker instead of in a frame.
    warm_up_result = controller.idle_worker.get_or_schedule(
        "links", state.ruleset, lambda _on_progress: is_dependent_on_other_combatants(state, combatant)
    )
    is_independent = warm_up_result is not PENDING and not is_dependent_on_other_combatants(state, combatant)
    dependencies = (combatant, encounter.clock, encounter.fight is None) if is_independent else encounter
    job = partial(compute_survival_forecast, state, combatant, FORECAST_HORIZON_SECONDS, QUICK_WORK_BUDGET)
    return controller.idle_worker.get_or_schedule(combatant.id, dependencies, job)
