"""Charts of a fight forecast: the win probability, the party's outcomes, the damage dealt and the duration."""

from collections.abc import Mapping
from math import ceil
from operator import itemgetter

from rich.cells import cell_len

from tracker.core.i18n.messages import Translatable, _
from tracker.presentation import fight_forecast_text
from tracker.presentation.translator import Translator
from tracker.simulation.results import FightForecast
from tracker.tui.components.styled_text import BLANK_LINE, Line, StyleName, build_line, pad_or_truncate_line, style_text

# Indexed by height, in eighths of a cell.
_BLOCK_GLYPHS = " ▁▂▃▄▅▆▇█"
_LEVELS_PER_CELL = len(_BLOCK_GLYPHS) - 1

_MIN_BAR_WIDTH = 5
_MAX_BAR_WIDTH = 30
_MAX_LABEL_WIDTH = 24
_LABEL_GAP = 2
_CAPTION_WIDTH = 50
_MAX_DAMAGE_DEALERS = 8
_MAX_HISTOGRAM_BINS = 20


def render_forecast_charts(forecast: FightForecast, translate: Translator, width: int) -> list[Line]:
    party_names = forecast.participants.party_names
    mean_damage = forecast.compute_means_by_subject("damage")
    damage_by_dealer = dict(sorted(mean_damage.items(), key=itemgetter(1), reverse=True)[:_MAX_DAMAGE_DEALERS])
    victory_label = translate(_("Victory"))
    rounds_label = translate(_("Rounds"))
    labels = (victory_label, rounds_label, *party_names, *damage_by_dealer)
    label_width = min(_MAX_LABEL_WIDTH, max(cell_len(str(label)) for label in labels)) + _LABEL_GAP
    bar_width = max(_MIN_BAR_WIDTH, min(_MAX_BAR_WIDTH, width - label_width - _CAPTION_WIDTH))

    def render_row(label: str, chart: Line, caption: Translatable) -> Line:
        label_cell = pad_or_truncate_line(style_text(translate(label)), label_width)
        return build_line(label_cell, chart, "  ", style_text(translate(caption)))

    victory_bar = _render_stacked_bar(bar_width, (forecast.win_probability, "█", "good"))
    rows = [render_row(victory_label, victory_bar, _("{chance:chance}", chance=forecast.win_probability))]
    for name in party_names:
        outcome_bar = _render_stacked_bar(
            bar_width,
            (forecast.compute_mean_per_run("dead", name), "█", "danger"),
            (forecast.compute_mean_per_run("down", name), "▒", "warning"),
        )
        rows.append(render_row(name, outcome_bar, fight_forecast_text.describe_member_outcome(forecast, name)))

    rows.append(BLANK_LINE)
    max_damage = max(damage_by_dealer.values(), default=0)
    for dealer, damage in damage_by_dealer.items():
        style: StyleName = "good" if dealer in party_names else "caution"
        damage_bar = _render_stacked_bar(bar_width, (damage / max_damage, "█", style))
        rows.append(render_row(str(dealer), damage_bar, _("deals {amount}", amount=round(damage))))

    durations = forecast.compute_means_by_subject("lasted")
    frequencies = {int(round_count): frequency for round_count, frequency in durations.items()}
    round_range = _("{first} to {last}", first=min(frequencies), last=max(frequencies))
    return [*rows, BLANK_LINE, render_row(rounds_label, _render_histogram(frequencies), round_range)]


def _render_stacked_bar(width: int, *segments: tuple[float, str, StyleName]) -> Line:
    """Render a bar of `width` cells from `segments`, each of which is a fraction, a glyph and a style."""
    bar = BLANK_LINE
    for fraction, glyph, style in segments:
        segment_width = min(round(fraction * width), width - bar.cell_len)
        bar = build_line(bar, style_text(glyph * segment_width, style))
    return build_line(bar, style_text("░" * (width - bar.cell_len), "border"))


def _render_histogram(frequencies: Mapping[int, float]) -> Line:
    """Render `frequencies`, keyed by value, as a one-row histogram with two cells per bin."""
    min_value = min(frequencies)
    max_value = max(frequencies)
    bin_size = (max_value - min_value) // _MAX_HISTOGRAM_BINS + 1
    bin_totals = [
        sum(frequencies.get(value, 0) for value in range(start, start + bin_size))
        for start in range(min_value, max_value + 1, bin_size)
    ]
    max_total = max(bin_totals)
    levels = (ceil(_LEVELS_PER_CELL * total / max_total) for total in bin_totals)
    return style_text("".join(_BLOCK_GLYPHS[level] * 2 for level in levels), "accent")
