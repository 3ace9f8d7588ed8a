"""The parts of one panel, for a combatant or a squad, in bordered or collapsed form."""

from collections.abc import Iterable, Sequence

from tracker.core.i18n.messages import Translatable, _, join_with_dots
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Severity
from tracker.core.model.names import strip_number_suffix
from tracker.engine.combat.active_modifiers import compute_defense
from tracker.engine.context import RulesContext
from tracker.engine.game_terms import SIDE_ALIASES
from tracker.engine.plugin import StatusLine
from tracker.engine.ruleset import Ruleset
from tracker.presentation import sheet
from tracker.presentation.forecast_text import build_forecast_status_line
from tracker.presentation.translator import Translator
from tracker.simulation.exact_odds import SurvivalForecast
from tracker.tui.components.styled_text import (
    BLANK_LINE,
    Line,
    StyleName,
    build_line,
    compute_page_range,
    format_overflow_footer,
    join_lines,
    pack_into_rows,
    style_text,
    truncate_line,
    with_styles,
    wrap_line,
)
from tracker.tui.idle_worker import PENDING, PendingResult
from tracker.tui.views.display_unit import DisplayUnit, UnitHighlight
from tracker.tui.views.hp_bar import format_defense_label, get_hp_style, render_combatant_hp_bar
from tracker.tui.views.panels import border
from tracker.tui.views.unit_summary import ACTING_GLYPH, MARKED_GLYPH, render_unit_name, render_unit_summary

_MAX_VISIBLE_SQUAD_MEMBERS = 48
_MAX_NOTE_ROWS = 2
_MEMBER_BAR_WIDTH = 3
_MEMBER_SEPARATOR = build_line("  ")


def render_forecast_rows(
    context: RulesContext, forecast: SurvivalForecast | PendingResult | None, translate: Translator, width: int
) -> list[Line]:
    """Render the main outcome of `forecast`, a placeholder if it is pending, or no rows if it is None."""
    if not forecast:
        return []
    if forecast is PENDING:
        return [style_text("» …", "quiet")]
    status_line = build_forecast_status_line(context, forecast)
    emphasis: StyleName = "" if status_line.severity is Severity.PLAIN else "bold"
    return wrap_line(style_text(f"» {translate(status_line.text)}", status_line.severity, emphasis), width, indent=2)


def render_status_lines(status_lines: Iterable[StatusLine], translate: Translator, width: int) -> list[Line]:
    return pack_into_rows([style_text(translate(line.text), line.severity) for line in status_lines], width)


def render_squad_members(
    ruleset: Ruleset, unit: DisplayUnit, highlight: UnitHighlight, translate: Translator, width: int
) -> list[Line]:
    """Render the living members of `unit`. A large squad is limited to the page with the selected member."""
    members = unit.living_members
    selected_index = next((index for index, member in enumerate(members) if member.id == highlight.selected_id), 0)
    page = compute_page_range(selected_index, len(members), _MAX_VISIBLE_SQUAD_MEMBERS)
    cells = [_render_squad_member(ruleset, members[index], highlight, translate) for index in page]
    if omitted_count := len(members) - len(page):
        cells.append(style_text(translate(_("and {count} more", count=omitted_count)), "quiet"))
    return pack_into_rows(cells, width, _MEMBER_SEPARATOR)


def _render_squad_member(ruleset: Ruleset, member: Combatant, highlight: UnitHighlight, translate: Translator) -> Line:
    """Render the number, the HP bar, the HP and the conditions of `member`."""
    label = member.name.removeprefix(strip_number_suffix(member.name)).strip() or member.name
    glyph = MARKED_GLYPH if member.id in highlight.marked_ids else ""
    labels = dict.fromkeys(
        translate(sheet.get_effect_label(ruleset, key, effect, member.gender)) for key, effect in member.effects.items()
    )
    conditions = "".join(f" {label}" for label in labels)
    cell = build_line(
        style_text(f"{glyph}{translate(label):>2} ", member.side),
        render_combatant_hp_bar(ruleset, member, _MEMBER_BAR_WIDTH),
        style_text(f"{member.hp:>3}", get_hp_style(member.hp, member.max_hp)),
        style_text(conditions, "caution"),
        click_target=member.id,
    )
    return with_styles(cell, "selected") if member.id == highlight.selected_id else cell


def render_note_rows(notes: str, translate: Translator, width: int) -> list[Line]:
    """Render the start of `notes`, with an ellipsis if they exceed `_MAX_NOTE_ROWS`."""
    rows = wrap_line(style_text(translate(notes[: width * (_MAX_NOTE_ROWS + 1)]), "quiet"), width)
    if len(rows) > _MAX_NOTE_ROWS:
        del rows[_MAX_NOTE_ROWS:]
        rows[-1] = truncate_line(build_line(rows[-1], style_text("…", "quiet")), width)
    return rows


def render_bordered_panel(
    ruleset: Ruleset,
    unit: DisplayUnit,
    highlight: UnitHighlight,
    rows: Sequence[Line],
    translate: Translator,
    size: tuple[int, int],
) -> list[Line]:
    """Render the `rows` that fit in `size`, in a border with the name, the badges and the attributes of `unit`."""
    width, height = size
    inner_height = height - border.BORDER_ROW_COUNT
    title = with_styles(render_unit_name(unit, translate), "bold")
    if highlight.marked_ids:
        title = build_line(style_text(f"{MARKED_GLYPH} ", "accent"), title)
    footer_parts = _list_footer_parts(ruleset, unit, translate)
    if len(rows) > inner_height:
        footer_parts.append(format_overflow_footer(len(rows) - inner_height, translate))
    panel_border = border.Border(
        title=title,
        badge=join_lines(_render_badges(ruleset, unit, highlight, translate), " "),
        footer=style_text(translate(join_with_dots(*footer_parts)), "quiet") if footer_parts else BLANK_LINE,
        style=_get_border_style(highlight),
        is_heavy=bool(highlight.selected_id),
        click_target=unit.click_target,
    )
    return panel_border.render_box(rows[:inner_height], width)


def _render_badges(ruleset: Ruleset, unit: DisplayUnit, highlight: UnitHighlight, translate: Translator) -> list[Line]:
    leader = unit.first_member
    status = ruleset.get_combatant_status(leader)
    badges = []
    if highlight.is_most_endangered:
        badges.append(style_text(translate(_("HELP FIRST")), "danger", "reverse", "bold"))
    elif status != "up" and not leader.squad:
        badges.append(style_text(translate(sheet.STATUS_LABELS[status]).upper(), "quiet" if leader.dead else "danger"))
    if highlight.is_acting and any(map(ruleset.is_up, unit.members)):
        badges.append(style_text(translate(_("ACTING")), "accent", "reverse", "bold"))
    elif highlight.is_targeted and not badges:
        badges.append(style_text(translate(_("TARGET")), "accent"))
    return badges


def _list_footer_parts(ruleset: Ruleset, unit: DisplayUnit, translate: Translator) -> list[Translatable]:
    """Return the ally, hidden and marker labels of `unit` and, for a squad, its defense and its dead count."""
    leader = unit.first_member
    parts: list[Translatable] = [SIDE_ALIASES.get_label(leader.side)] if leader.side == "ally" else []
    parts += [ruleset.get_label("stat", key) for key in ("hidden", "marker") if getattr(leader, key)]
    if not leader.squad:
        return parts
    living_members = unit.living_members
    defense = compute_defense(ruleset, living_members[0]) if living_members else None
    if defense is not None:
        parts.append(f"{format_defense_label(ruleset, translate)} {defense}")
    if dead_count := len(unit.members) - len(living_members):
        parts.append(f"† {dead_count}")
    return parts


def _get_border_style(highlight: UnitHighlight) -> StyleName:
    if highlight.is_most_endangered:
        return "danger"
    return "accent" if highlight.selected_id or highlight.is_acting else "border"


def render_collapsed_panel(
    ruleset: Ruleset, unit: DisplayUnit, highlight: UnitHighlight, translate: Translator, width: int
) -> Line:
    """Render `unit` as a single row without a border."""
    glyph = " "
    if highlight.is_acting:
        glyph = ACTING_GLYPH
    elif highlight.marked_ids:
        glyph = MARKED_GLYPH
    summary = render_unit_summary(ruleset, unit, translate, width - border.BORDER_COLUMN_COUNT, with_defense=False)
    row = build_line(style_text(f"{glyph} ", "accent"), summary, "  ", click_target=unit.click_target)
    return with_styles(row, "selected") if highlight.selected_id else row
