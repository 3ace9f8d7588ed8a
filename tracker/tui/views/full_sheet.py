"""The full sheet of one combatant: its stat block, its conditions and how they end, and its survival forecast."""

from collections.abc import Iterable, Iterator

from tracker.core.dice.formula import parse_formula
from tracker.core.duration import SECONDS_PER_MINUTE
from tracker.core.i18n.messages import Message, _, join_with_dots, join_with_spaces
from tracker.core.model.combatant import Combatant
from tracker.engine.context import RulesContext
from tracker.engine.game_terms import SIDE_ALIASES
from tracker.engine.plugin import StatusLine
from tracker.engine.ruleset import Ruleset
from tracker.presentation import forecast_text, sheet
from tracker.presentation.forecast_text import FORECAST_HORIZON_SECONDS
from tracker.presentation.stat_breakdown import iter_stat_breakdowns
from tracker.presentation.translator import Translator, describe_duration
from tracker.simulation.exact_odds import SurvivalForecast
from tracker.tui.components.styled_text import (
    BLANK_LINE,
    Line,
    align_left_and_right,
    build_line,
    pack_into_rows,
    style_text,
    wrap_lines,
)
from tracker.tui.idle_worker import PendingResult
from tracker.tui.views.ability_sheet import render_ability_rows
from tracker.tui.views.hp_bar import render_hp_line
from tracker.tui.views.panels import panel

_CHART_HEIGHT = 4
# Indexed by height, in eighths of a cell.
_BLOCK_GLYPHS = " ▁▂▃▄▅▆▇█"
_LEVELS_PER_CELL = len(_BLOCK_GLYPHS) - 1
_AXIS_WIDTH = len("100 % ┤")
# The probability of death has stopped rising once it reaches this fraction of its final value.
_PLATEAU_FRACTION = 0.999
_MAX_BLOCK_WIDTH = 72
_SCORE_COLUMN_WIDTH = 7
_SECTION_INDENT = 2
# Importers join several notes with this separator.
_NOTE_SEPARATOR = " · "


def render_full_sheet(
    context: RulesContext,
    combatant: Combatant,
    forecast: SurvivalForecast | PendingResult | None,
    translate: Translator,
    width: int,
) -> list[Line]:
    """Render the sheet of `combatant`. The forecast section is omitted if `forecast` is pending or None."""
    ruleset = context.ruleset
    block_width = min(width, _MAX_BLOCK_WIDTH)
    body_width = width - _SECTION_INDENT

    def render_section(title: Message, lines: Iterable[Line]) -> list[Line]:
        body = [build_line(" " * _SECTION_INDENT, row) for row in wrap_lines(lines, body_width, indent=2)]
        if not body:
            return []
        heading = style_text(f"{translate(title)} ", "accent", "bold")
        return [BLANK_LINE, build_line(heading, style_text("─" * (block_width - heading.cell_len), "border")), *body]

    def render_with_details(status_lines: Iterable[StatusLine]) -> Iterator[Line]:
        for status_line in status_lines:
            label = style_text(translate(status_line.text), status_line.severity, "bold")
            yield build_line(label, translate(join_with_dots("", *status_line.details)))

    rows = [style_text(translate(_describe_side_initiative_and_flags(context, combatant)), "quiet")]
    if not combatant.marker:
        rows.append(render_hp_line(ruleset, combatant, translate, block_width))
        rows += _render_stats(ruleset, combatant, translate, block_width)
    rows += render_section(_("Attacks"), render_ability_rows(ruleset, combatant, translate, body_width))
    if isinstance(forecast, SurvivalForecast):
        odds = forecast_text.describe_survival_odds(combatant.name, FORECAST_HORIZON_SECONDS, forecast)
        forecast_lines = [
            *panel.render_forecast_rows(context, forecast, translate, body_width),
            style_text(translate(odds)),
            *_render_death_probability_chart(forecast, translate, block_width - _SECTION_INDENT),
        ]
        rows += render_section(_("If nobody steps in"), forecast_lines)
    breakdowns = [style_text(translate(line)) for line in iter_stat_breakdowns(ruleset, combatant)]
    rows += render_section(_("Breakdown"), breakdowns)
    condition_lines = sheet.iter_condition_status_lines(context, combatant, with_details=True)
    rows += render_section(_("Conditions"), render_with_details(condition_lines))
    plugin_lines = sheet.list_plugin_status_lines(ruleset, combatant)
    rows += render_section(_("Wounds and gear"), render_with_details(plugin_lines))
    notes = [style_text(translate(note)) for note in combatant.notes.split(_NOTE_SEPARATOR) if note]
    return rows + render_section(_("Notes"), notes)


def _describe_side_initiative_and_flags(context: RulesContext, combatant: Combatant) -> Message:
    """Describe the side, the initiative, the flags, the squad and the owner of `combatant`."""
    ruleset = context.ruleset
    initiative: object = combatant.init
    if combatant.init is None:
        initiative = ruleset.config.initiative
    elif isinstance(combatant.init, str):
        initiative = parse_formula(combatant.init)
    parts: list[object] = [
        SIDE_ALIASES.get_label(combatant.side),
        join_with_spaces(ruleset.get_label("stat", "init"), initiative),
    ]
    parts += [ruleset.get_label("stat", key) for key in ("minion", "hidden", "marker") if getattr(combatant, key)]
    if combatant.squad:
        parts.append(join_with_spaces(ruleset.get_label("stat", "squad"), combatant.squad))
    return join_with_dots(*parts, *sheet.describe_owner(context, combatant))


def _render_stats(ruleset: Ruleset, combatant: Combatant, translate: Translator, width: int) -> list[Line]:
    """Render the ability scores of `combatant` under their abbreviations, then its other stats except defense."""
    stats = sheet.collect_displayed_stats(ruleset, combatant)
    score_format = "d" if ruleset.config.check.under else "+d"
    heading_cells = []
    score_cells = []
    other_cells = []
    for key, value in stats.items():
        if key == "defense":
            continue
        label = translate(ruleset.get_label("stat", key))
        if label.isupper() and isinstance(value, int) and key != "xp":
            heading_cells.append(style_text(label.center(_SCORE_COLUMN_WIDTH), "accent"))
            score_cells.append(style_text(format(value, score_format).center(_SCORE_COLUMN_WIDTH), "bold"))
        else:
            other_cells.append(build_line(style_text(f"{label} ", "quiet"), translate.format_field(value, "")))

    rows = [BLANK_LINE]
    column_count = max(1, width // _SCORE_COLUMN_WIDTH)
    for start in range(0, len(heading_cells), column_count):
        end = start + column_count
        rows += [build_line(*heading_cells[start:end]), build_line(*score_cells[start:end])]
    return rows + pack_into_rows(other_cells, width)


def _render_death_probability_chart(forecast: SurvivalForecast, translate: Translator, width: int) -> list[Line]:
    """Render the probability of death over time, until shortly after it stops rising."""
    final_probability = forecast.final_point.death_probability
    if not final_probability:
        return []
    plateau_probability = final_probability * _PLATEAU_FRACTION
    plateau_second = forecast.find_seconds_until(lambda point: point.death_probability >= plateau_probability) or 0
    # The chart extends 20% past the plateau, to the next whole minute.
    duration_minutes = plateau_second * 6 // 5 // SECONDS_PER_MINUTE + 1
    duration_seconds = min(FORECAST_HORIZON_SECONDS, duration_minutes * SECONDS_PER_MINUTE)

    column_count = max(2, width - _AXIS_WIDTH)
    levels = []
    for column in range(column_count):
        probability = forecast.get_point_at(duration_seconds * column // (column_count - 1)).death_probability
        levels.append(max(1, round(probability * _CHART_HEIGHT * _LEVELS_PER_CELL)) if probability else 0)

    rows = [style_text(translate(_("Chance of death")), "quiet")]
    for row_index in reversed(range(_CHART_HEIGHT)):
        has_label = row_index % 2 == 1
        label = translate(_("{chance:chance}", chance=(row_index + 1) / _CHART_HEIGHT)) if has_label else ""
        base_level = row_index * _LEVELS_PER_CELL
        bars = "".join(_BLOCK_GLYPHS[max(0, min(_LEVELS_PER_CELL, level - base_level))] for level in levels)
        rows.append(build_line(style_text(f"{label} ┤".rjust(_AXIS_WIDTH), "quiet"), style_text(bars, "danger")))
    end_label = style_text(translate(describe_duration(duration_seconds, max_units=2)), "quiet")
    time_axis = align_left_and_right(style_text("0", "quiet"), end_label, column_count)
    return [*rows, build_line(" " * _AXIS_WIDTH, time_axis)]
