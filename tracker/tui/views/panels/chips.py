"""Chips, which show only the name and the HP of the units that have no panel."""

from collections.abc import Iterable, Sequence

from tracker.core.i18n.messages import _
from tracker.core.model.names import strip_number_suffix
from tracker.presentation.translator import Translator
from tracker.tui.components.styled_text import BLANK_LINE, Line, build_line, pack_into_rows, style_text, truncate_line
from tracker.tui.views.display_unit import DisplayUnit
from tracker.tui.views.hp_bar import get_hp_style
from tracker.tui.views.unit_summary import render_unit_name

_MARGIN = "  "
_MAX_CHIPS_PER_ROW = 4


def render_chip_rows(
    units: Sequence[DisplayUnit], living_count: int, translate: Translator, width: int, height: int
) -> list[Line]:
    """Render the chips of `units` that fit, then the number of omitted combatants.

    `living_count` is the number of living combatants that have no panel, which `units` need not cover.
    """
    inner_width = width - len(_MARGIN)
    groups = group_units_by_chip(units)[: height * _MAX_CHIPS_PER_ROW]
    chips = [_render_chip(group, translate, inner_width) for group in groups]
    member_counts = [
        sum(len(unit.living_members) for unit in group if not unit.first_member.marker) for group in groups
    ]
    for visible_count in range(len(chips), -1, -1):
        items = chips[:visible_count]
        if omitted_count := living_count - sum(member_counts[:visible_count]):
            overflow_label = style_text(translate(_("and {count} more", count=omitted_count)), "quiet")
            items.append(truncate_line(overflow_label, inner_width))
        rows = pack_into_rows(items, inner_width)
        if len(rows) <= height:
            break
    return [build_line(_MARGIN, row) for row in rows]


def group_units_by_chip(units: Iterable[DisplayUnit]) -> list[list[DisplayUnit]]:
    """Group the `units` that can share a chip: those with the same name stem, side, squad and HP."""
    groups: dict[object, list[DisplayUnit]] = {}
    for unit in units:
        groups.setdefault(_get_group_key(unit), []).append(unit)
    return list(groups.values())


def _get_group_key(unit: DisplayUnit) -> object:
    leader = unit.first_member
    return strip_number_suffix(leader.name), leader.side, leader.squad, leader.dead, unit.hp_and_max_hp


def _render_chip(group: Sequence[DisplayUnit], translate: Translator, width: int) -> Line:
    unit = group[0]
    leader = unit.first_member
    if len(group) > 1:
        name = style_text(translate(strip_number_suffix(leader.name)), leader.side)
        count_cell = style_text(translate(f" ×{len(group)}"), leader.side)
    else:
        name = render_unit_name(unit, translate)
        count_cell = BLANK_LINE
    if unit.living_members:
        hp, max_hp = unit.hp_and_max_hp
        hp_cell = style_text(f" {hp}/{max_hp}", get_hp_style(hp, max_hp))
    else:
        hp_cell = style_text(" †", "quiet")
    name = truncate_line(name, width - count_cell.cell_len - hp_cell.cell_len)
    return build_line(name, count_cell, hp_cell, click_target=unit.click_target)
