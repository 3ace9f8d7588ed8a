"""The forecast page, which shows the odds of a fight and lets the GM tune the number and the HP of its foes."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from tracker.core.i18n.messages import _, join_with_dots
from tracker.core.progress import ProgressCallback
from tracker.game.tuning import TuneEncounterCommand, group_living_foes_by_base_name
from tracker.presentation import fight_forecast_text
from tracker.simulation.monte_carlo import FightSimulation, SimulationPlan
from tracker.simulation.options import DEFAULT_RUN_COUNT
from tracker.simulation.parallel import compute_fight_forecast, iter_cumulative_fight_forecasts
from tracker.simulation.results import FightForecast
from tracker.tui.components.styled_text import BLANK_LINE, Line, wrap_lines
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint
from tracker.tui.modes.background_task import BackgroundTask
from tracker.tui.modes.base import BACK_HINT
from tracker.tui.modes.commands.execution import execute_ui_command
from tracker.tui.modes.pages import PagerMode, get_scroll_delta
from tracker.tui.views.forecast_charts import render_forecast_charts
from tracker.tui.views.menu import render_menu_row

# The defeat probabilities that the search for a foe count can aim for, in the order that the key cycles through them.
_TARGET_DEFEAT_PROBABILITIES = (0.1, 0.25, 0.5, 0.05)
_SEARCH_RUN_COUNT = 150
# The search finds an upper bound among these foe counts, then bisects below it.
_SEARCH_UPPER_BOUNDS = (1, 2, 4, 8, 16, 32, 64)
# One key press changes a foe's HP by its original HP divided by this.
_HP_STEP_DIVISOR = 10
_MAX_FOE_ROW_WIDTH = 50


class _FoeGroup(NamedTuple):
    """The number and the maximum HP of the foes that share a base name."""

    foe_count: int
    max_hp: int


class ForecastMode(PagerMode):
    """A page that simulates the plan returned by `build_plan` and refines its estimate as runs complete."""

    def __init__(
        self,
        screen: GmScreen,
        build_plan: Callable[[ProgressCallback], SimulationPlan],
        run_count: int = DEFAULT_RUN_COUNT,
    ) -> None:
        super().__init__(screen, _("Forecast"), self._render_forecast)
        self._build_plan = build_plan
        self._run_count = run_count
        self._plan: SimulationPlan | None = None
        # The foes of the plan's last fight before tuning, by base name.
        self._foe_groups: dict[str, _FoeGroup] = {}
        self._tune_command = TuneEncounterCommand()
        self._selected_index = 0
        self._target_probability_index = 0
        self._forecast: FightForecast | None = None
        self._is_searching = False

    @property
    def _target_defeat_probability(self) -> float:
        return _TARGET_DEFEAT_PROBABILITIES[self._target_probability_index]

    def open(self) -> None:
        self._task = BackgroundTask(self.screen, self._run_simulation)
        super().open()
        self.apply_background_results()

    def _restart_task(self, compute: Callable[[ProgressCallback], None]) -> None:
        self._task.request_cancellation()
        self._forecast = None
        self._task = BackgroundTask(self.screen, compute)
        self.apply_background_results()

    def _build_tuned_plan(self, tune_command: TuneEncounterCommand) -> SimulationPlan:
        """Return the plan with `tune_command` inserted before its last fight."""
        assert self._plan
        steps = self._plan.steps
        last_fight_index = max(index for index, step in enumerate(steps) if step is None)
        return replace(self._plan, steps=(*steps[:last_fight_index], tune_command, *steps[last_fight_index:]))

    def _run_simulation(self, on_progress: ProgressCallback) -> None:
        if not self._plan:
            plan = self._build_plan(on_progress)
            last_encounter = list(FightSimulation(plan).iter_starting_encounters())[-1]
            foes_by_name = group_living_foes_by_base_name(last_encounter.combatants)
            self._plan = plan  # assigned first, because the tuning keys work as soon as there are foe groups
            self._foe_groups = {name: _FoeGroup(len(foes), foes[0].max_hp) for name, foes in foes_by_name.items()}
        for forecast in iter_cumulative_fight_forecasts(
            self._build_tuned_plan(self._tune_command), self._run_count, on_progress
        ):
            on_progress()
            self._forecast = forecast
            self._is_searching = False
            self.screen.request_redraw()

    def _tune_foe_count_and_simulate(self, foe_name: str, on_progress: ProgressCallback) -> None:
        """Set the count of `foe_name` whose defeat probability is nearest to the target risk, then simulate it."""

        @cache
        def compute_excess_risk(foe_count: int) -> float:
            plan = self._build_tuned_plan(_with_foe_count(self._tune_command, foe_name, foe_count))
            forecast = compute_fight_forecast(plan, _SEARCH_RUN_COUNT, on_progress, core_count=1)
            return 1 - forecast.win_probability - self._target_defeat_probability

        def reaches_target_risk(foe_count: int) -> bool:
            return compute_excess_risk(foe_count) >= 0

        upper_bound = next(filter(reaches_target_risk, _SEARCH_UPPER_BOUNDS), _SEARCH_UPPER_BOUNDS[-1])
        threshold = bisect_left(range(upper_bound), True, lo=max(1, upper_bound // 2), key=reaches_target_risk)
        candidates = {max(1, threshold - 1), threshold}
        nearest_count = min(candidates, key=lambda foe_count: abs(compute_excess_risk(foe_count)))
        self._tune_command = _with_foe_count(self._tune_command, foe_name, nearest_count)
        self._run_simulation(on_progress)

    def apply_background_results(self) -> None:
        if not self._task.is_done:
            return
        if not self._forecast or self._forecast.run_count < self._run_count:
            self.close()
            self._task.dispatch_result(lambda _result: None)  # re-raise the error that ended the task

    def close(self) -> None:
        self._task.request_cancellation()
        super().close()

    def _get_tuned_group(self, foe_name: str) -> _FoeGroup:
        original_group = self._foe_groups[foe_name]
        return _FoeGroup(
            self._tune_command.counts.get(foe_name, original_group.foe_count),
            self._tune_command.hit_points.get(foe_name, original_group.max_hp),
        )

    @property
    def _can_apply_tuning(self) -> bool:
        """Whether the foes have been tuned and the plan is a single fight of the open encounter."""
        controller = self.screen.controller
        if not self._plan or not controller:
            return False
        is_open_fight = self._plan.encounter is controller.state.encounter and self._plan.steps == (None,)
        return is_open_fight and self._tune_command != TuneEncounterCommand()

    def handle_key(self, key: str) -> None:
        foe_name = next(islice(self._foe_groups, self._selected_index, None), None)
        if key == "enter" and self._can_apply_tuning:
            self.close()
            execute_ui_command(self.screen, self._tune_command, self.screen.translate(_("Tuning the fight")))
        elif foe_name and key in ("up", "down", "tab"):
            self._selected_index = (self._selected_index + get_scroll_delta(key)) % len(self._foe_groups)
        elif foe_name and key in ("+", "=", "-"):
            self._adjust_foe_count(foe_name, -1 if key == "-" else 1)
        elif foe_name and key in ("left", "right"):
            self._adjust_foe_hp(foe_name, -1 if key == "left" else 1)
        elif foe_name and key == "f":
            self._is_searching = True
            self._restart_task(partial(self._tune_foe_count_and_simulate, foe_name))
        elif key == "r":
            self._target_probability_index = (self._target_probability_index + 1) % len(_TARGET_DEFEAT_PROBABILITIES)
        else:
            super().handle_key(key)

    def _adjust_foe_count(self, foe_name: str, direction: int) -> None:
        foe_count = self._get_tuned_group(foe_name).foe_count
        total_foe_count = sum(self._get_tuned_group(name).foe_count for name in self._foe_groups)
        min_count = 0 if total_foe_count > foe_count else 1  # the fight needs at least one foe
        self._tune_command = _with_foe_count(self._tune_command, foe_name, max(min_count, foe_count + direction))
        self._restart_task(self._run_simulation)

    def _adjust_foe_hp(self, foe_name: str, direction: int) -> None:
        hp_step = max(1, self._foe_groups[foe_name].max_hp // _HP_STEP_DIVISOR)
        hp = max(1, self._get_tuned_group(foe_name).max_hp + direction * hp_step)
        self._tune_command = replace(self._tune_command, hit_points={**self._tune_command.hit_points, foe_name: hp})
        self._restart_task(self._run_simulation)

    def list_key_hints(self) -> list[KeyHint]:
        hints = [
            ("+ -", _("foes")),
            ("← →", _("HP")),
            ("f", _("find how many give {risk:chance} of defeats", risk=self._target_defeat_probability)),
            ("r", _("risk")),
            BACK_HINT,
        ]
        return [("enter", _("keep")), *hints] if self._can_apply_tuning else hints

    def _render_forecast(self, width: int) -> list[Line]:
        screen = self.screen
        forecast = self._forecast
        completed_run_count = forecast.run_count if forecast else 0
        if completed_run_count < self._run_count:
            self.title = join_with_dots(_("Forecast"), f"{completed_run_count}/{self._run_count}")
        else:
            self.title = _("Forecast")
        foe_rows = self._render_foe_rows(min(width, _MAX_FOE_ROW_WIDTH))
        if not forecast:
            status = _("Searching…") if self._is_searching else _("Playing the fight…")
            return [screen.render_text(status, "quiet"), BLANK_LINE, *foe_rows]

        header_lines = []
        if warning := fight_forecast_text.describe_unsupported_feature_warning(forecast):
            header_lines.append(screen.render_text(warning, "warning", "bold"))
        header_lines.append(screen.render_text(fight_forecast_text.describe_fight_summary(forecast), "bold"))
        caveats = fight_forecast_text.describe_forecast_caveats(forecast)
        return [
            *wrap_lines(header_lines, width),
            BLANK_LINE,
            *foe_rows,
            BLANK_LINE,
            *render_forecast_charts(forecast, screen.translate, width),
            BLANK_LINE,
            *wrap_lines([screen.render_text(caveat, "quiet") for caveat in caveats], width),
        ]

    def _render_foe_rows(self, width: int) -> list[Line]:
        rows = []
        for index, foe_name in enumerate(self._foe_groups):
            group = self._get_tuned_group(foe_name)
            label = _("{name} ×{count}, {hp} HP", name=foe_name, count=group.foe_count, hp=group.max_hp)
            is_selected = index == self._selected_index
            rows.append(render_menu_row(self.screen.render_text(label), index, width, is_selected=is_selected))
        return rows


def _with_foe_count(tune_command: TuneEncounterCommand, foe_name: str, foe_count: int) -> TuneEncounterCommand:
    return replace(tune_command, counts={**tune_command.counts, foe_name: foe_count})
