"""The players' view on a terminal. It renders a `PlayerView`, which contains only public information."""

from itertools import accumulate

from tracker.core.i18n.messages import Translatable, _, join_with_dots
from tracker.presentation.player_view.projection import PlayerView, PublicCombatant, TurnOrderRow
from tracker.presentation.translator import Translator
from tracker.tui.components.styled_text import (
    BLANK_LINE,
    ColumnLayout,
    Line,
    RegionContent,
    StyleName,
    align_left_and_right,
    build_line,
    join_lines,
    pack_into_rows,
    pad_or_truncate_line,
    style_text,
    truncate_line,
    with_styles,
    wrap_lines,
)
from tracker.tui.views.hp_bar import HP_TEXT_WIDTH, LARGE_BAR_GLYPHS, get_hp_style, render_hp_bar
from tracker.tui.views.panels import border
from tracker.tui.views.panels.packing import allocate_heights
from tracker.tui.views.unit_summary import ACTING_GLYPH

_MIN_PANEL_WIDTH = 34
_MAX_PANEL_COLUMNS = 3
_DETAIL_INDENT = 4


def _render_turn_order_row(row: TurnOrderRow, translate: Translator, width: int) -> list[Line]:
    """Render the name and the health of `row`, then its conditions. The health moves down if it does not fit."""
    name = build_line(
        style_text(f"{ACTING_GLYPH if row.is_acting else ' '} ", "accent", "bold"),
        style_text(translate(row.name), row.side, "bold" if row.is_acting else ""),
    )
    health = join_lines([style_text(label.text, label.severity) for label in row.health], " ")
    details = [style_text(condition.text, condition.severity) for condition in row.conditions]
    if name.cell_len + health.cell_len + 2 <= width:
        lines = [align_left_and_right(name, build_line(health, " "), width)]
    else:
        lines = [align_left_and_right(name, BLANK_LINE, width)]
        details.insert(0, health)
    for detail_row in pack_into_rows(details, width - _DETAIL_INDENT):
        lines.append(pad_or_truncate_line(build_line(" " * _DETAIL_INDENT, detail_row), width))
    return [with_styles(line, "selected") for line in lines] if row.is_acting else lines


def render_turn_order(view: PlayerView, translate: Translator, width: int, height: int) -> RegionContent:
    """Render the turn order from the top or, if it is too long, from just above the acting unit."""
    acting_index = next((index for index, row in enumerate(view.turn_order) if row.is_acting), 0)
    blocks = [_render_turn_order_row(row, translate, width) for row in view.turn_order[: acting_index + height]]
    block_heights = [len(block) for block in blocks]
    next_unit_fits = sum(block_heights[: acting_index + 2]) <= height
    first_index = 0 if next_unit_fits else max(0, acting_index - 1)
    while first_index > 0 and sum(block_heights[first_index - 1 :]) <= height:
        first_index -= 1
    visible_count = sum(1 for end_row in accumulate(block_heights[first_index:]) if end_row <= height)
    lines = [line for block in blocks[first_index : first_index + max(1, visible_count)] for line in block]

    footer_parts: list[Translatable] = []
    if view.dead_foe_count:
        footer_parts.append(f"† {view.dead_foe_count}")
    if visible_count < len(view.turn_order):
        footer_parts.append(_("↕ {count} more", count=len(view.turn_order) - visible_count))
    return RegionContent(lines, translate(_("Initiative")), translate(join_with_dots(*footer_parts)))


def render_turn_banner(view: PlayerView, translate: Translator, width: int) -> list[Line]:
    """Render the acting unit and the next ones. Return no rows if no visible unit is acting."""
    if not view.acting_name:
        return []
    acting_text = translate(_("{combatant} to play", combatant=view.acting_name))
    line = build_line(" ", style_text(f" {ACTING_GLYPH} {acting_text} ", "accent", "reverse", "bold"))
    if view.upcoming_names:
        upcoming_text = translate(_("then {names}", names=view.upcoming_names))
        line = build_line(line, style_text("  " + upcoming_text, "quiet"))
    return [truncate_line(line, width)]


def render_party_panels(view: PlayerView, translate: Translator, width: int, height: int) -> ColumnLayout:
    """Render a panel or a single row for each party member. Members that are acting or not up have priority."""
    members = [combatant for combatant in view.combatants if combatant.side == "party"]
    order_rows = [row for row in view.turn_order if row.side == "party"]
    column_count = max(1, min(width // _MIN_PANEL_WIDTH, _MAX_PANEL_COLUMNS, len(members)))
    column_width = width // column_count
    panels = [
        _render_party_member_panel(member, translate, column_width) for member in members[: column_count * height]
    ]
    indexes_by_priority = sorted(
        range(len(panels)), key=lambda index: members[index].status == "up" and not members[index].is_acting
    )
    requests = [(indexes_by_priority, lambda _index: 1), (indexes_by_priority, lambda index: len(panels[index]))]

    columns = []
    for allocations in allocate_heights(requests, int, column_count, height):
        lines: list[Line] = []
        for index, panel_height in allocations:
            if panel_height > 1:
                lines += panels[index][:panel_height]
            else:
                lines.append(_render_turn_order_row(order_rows[index], translate, column_width)[0])
        columns.append(lines)
    return ColumnLayout(columns, column_width)


def _render_party_member_panel(member: PublicCombatant, translate: Translator, width: int) -> list[Line]:
    inner_width = width - border.BORDER_COLUMN_COUNT
    hp = member.hp or 0
    max_hp = member.max_hp or 1
    hp_cell = style_text(f"{hp}/{max_hp}".ljust(HP_TEXT_WIDTH) + " ", get_hp_style(hp, max_hp), "bold")
    bar_width = max(1, inner_width - hp_cell.cell_len)
    hp_bar = render_hp_bar(0 if member.status == "dead" else hp, max_hp, bar_width, LARGE_BAR_GLYPHS)
    details = [style_text(detail.text, detail.severity) for detail in (*member.conditions, *member.status_lines)]
    rows = [build_line(hp_cell, hp_bar), *pack_into_rows(details, inner_width)]

    badge = BLANK_LINE
    if member.status != "up":
        badge = style_text(member.health.text.upper(), "danger", "bold")
    elif member.is_acting:
        badge = style_text(translate(_("ACTING")), "accent", "reverse", "bold")
    style: StyleName = "border"
    if member.is_acting:
        style = "accent"
    elif member.status != "up":
        style = "danger"
    title = style_text(translate(member.name), "party", "bold")
    return border.Border(title, badge, style, is_heavy=member.is_acting).render_box(rows, width)


def render_public_journal(view: PlayerView, translate: Translator, width: int, height: int) -> RegionContent:
    lines = [
        build_line(
            style_text(entry.text, entry.severity),
            style_text(f" · {entry.roll_details}" if entry.roll_details else "", "quiet"),
        )
        for entry in view.journal
    ]
    rows = wrap_lines(lines, width, indent=2)
    return RegionContent(rows[-max(1, height) :], translate(_("Journal")))
