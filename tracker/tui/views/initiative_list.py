"""The initiative list: one page of rows, plus the pinned rows that must stay visible."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache, partial

from tracker.core.i18n.messages import _, join_with_dots
from tracker.core.model.combatant import Combatant
from tracker.engine.combat.active_modifiers import compute_defense
from tracker.engine.ruleset import Ruleset
from tracker.presentation.name_lists import summarize_combatant_names
from tracker.presentation.translator import Translator
from tracker.tui.cache import KeyedCache
from tracker.tui.components.styled_text import (
    Line,
    RegionContent,
    build_line,
    compute_page_range,
    style_text,
    truncate_line,
    with_styles,
)
from tracker.tui.controller import EncounterController
from tracker.tui.views.display_unit import (
    BoardHighlights,
    DisplayUnit,
    UnitHighlight,
    build_display_unit,
    get_unit_start_index,
)
from tracker.tui.views.encounter_index import EncounterIndex
from tracker.tui.views.hp_bar import format_defense_label
from tracker.tui.views.unit_summary import ACTING_GLYPH, MARKED_GLYPH, render_unit_summary

_MAX_PINNED_FRIENDS = 6
_MAX_DEAD_FOE_NAMES = 8
# The number of rows that are cached in addition to the visible ones.
_EXTRA_CACHED_ROWS = 8


class InitiativeListView:
    """Renders the initiative list, and caches each row."""

    def __init__(self, controller: EncounterController) -> None:
        self._controller = controller
        self._row_cache = KeyedCache[Line]()
        self._summary_cache = KeyedCache[Line]()

    def render_list(
        self, encounter_index: EncounterIndex, translate: Translator, width: int, height: int
    ) -> RegionContent:
        state = self._controller.state
        ruleset = state.ruleset
        combatants = state.encounter.combatants
        in_fight = state.encounter.fight is not None
        highlights = BoardHighlights(self._controller, encounter_index.most_endangered_index)
        self._row_cache.max_size = self._summary_cache.max_size = height + _EXTRA_CACHED_ROWS

        endangered_indexes = encounter_index.endangered_friend_indexes[:_MAX_PINNED_FRIENDS]
        endangered_starts = [get_unit_start_index(combatants, index) for index in endangered_indexes]
        pinned_starts = highlights.pinned_start_indexes + endangered_starts
        max_rows = height - 1 if encounter_index.dead_foe_indexes else height
        visible_starts = _compute_visible_start_indexes(encounter_index.row_start_indexes, pinned_starts, max_rows)
        with_defense = any(compute_defense(ruleset, combatants[start]) is not None for start in visible_starts)

        def get_row(start: int) -> Line:
            unit = build_display_unit(combatants, start)
            highlight = highlights.get_highlight(start, unit)
            return self._row_cache.get_or_compute(
                (unit.first_member.id, highlight),
                (unit, translate, width, in_fight, with_defense),
                partial(render_row, unit, highlight),
            )

        def render_row(unit: DisplayUnit, highlight: UnitHighlight) -> Line:
            prefix = _render_row_prefix(unit.first_member, highlight, translate, in_fight=in_fight)
            arguments = (unit, translate, width - prefix.cell_len - 1)
            summary = self._summary_cache.get_or_compute(
                unit.first_member.id,
                (arguments, with_defense),
                partial(render_unit_summary, ruleset, *arguments, with_defense=with_defense),
            )
            row = build_line(prefix, summary, " ", click_target=unit.click_target)
            return with_styles(row, "selected") if highlight.selected_id else row

        rows = [get_row(start) for start in visible_starts]
        # A selected dead foe replaces the row that summarizes all the dead foes.
        if (
            highlights.selected_start_index not in visible_starts
            and combatants[highlights.selected_start_index].is_dead_foe
        ):
            rows.append(get_row(highlights.selected_start_index))
        elif encounter_index.dead_foe_indexes:
            rows.append(_render_dead_foe_row(combatants, encounter_index.dead_foe_indexes, translate, width))

        endangered_count = _count_endangered_offscreen(encounter_index, combatants, visible_starts)
        return RegionContent(
            rows,
            title=_format_title(ruleset, translate, width, with_defense=with_defense),
            footer=_format_footer(encounter_index, len(visible_starts), endangered_count, translate),
            is_alert=bool(endangered_count),
        )


def _render_dead_foe_row(
    combatants: Sequence[Combatant], dead_foe_indexes: Sequence[int], translate: Translator, width: int
) -> Line:
    named_foes = [combatants[index] for index in dead_foe_indexes[-_MAX_DEAD_FOE_NAMES:]]
    names = translate(summarize_combatant_names(named_foes))
    row = style_text(f"     † {len(dead_foe_indexes)} · {names}", "quiet")
    return build_line(truncate_line(row, width), click_target=named_foes[-1].id)


def _count_endangered_offscreen(
    encounter_index: EncounterIndex, combatants: tuple[Combatant, ...], visible_starts: Sequence[int]
) -> int:
    """Return the number of endangered combatants that are in none of the units at `visible_starts`."""
    if len(visible_starts) == len(encounter_index.row_start_indexes):
        return 0
    visible_indexes: list[int] = []
    for start in visible_starts:
        visible_indexes += range(start, start + len(build_display_unit(combatants, start).members))
    endangered_indexes = encounter_index.harmful_timer_owner_indexes
    return len(endangered_indexes) - len(endangered_indexes.intersection(visible_indexes))


def _render_row_prefix(
    combatant: Combatant, highlight: UnitHighlight, translate: Translator, *, in_fight: bool
) -> Line:
    """Render the acting and marked glyphs, then the initiative score."""
    score: object
    if in_fight:
        score = combatant.initiative
    elif combatant.initiative_override is not None:
        score = combatant.initiative_override
    else:
        score = combatant.init
    score_text = translate.format_field(score, "") if isinstance(score, int | float) else ""
    acting_glyph = ACTING_GLYPH if highlight.is_acting else " "
    marked_glyph = MARKED_GLYPH if highlight.marked_ids else " "
    return build_line(
        style_text(acting_glyph + marked_glyph, "accent", "bold"),
        style_text(f"{score_text:>2} ", "accent" if highlight.is_acting else "quiet"),
    )


@lru_cache(maxsize=4)
def _format_title(ruleset: Ruleset, translate: Translator, width: int, *, with_defense: bool) -> str:
    """Return the border title, followed by the right-aligned column headings if they fit in `width`."""
    title = translate(_("Initiative"))
    hp_label = translate(ruleset.get_label("stat", "hp"))
    headings = f"{format_defense_label(ruleset, translate)}  {hp_label}" if with_defense else hp_label
    fill_width = width - len(title) - len(headings) - len(" ─ ── ")
    return f"{title} {'─' * fill_width} {headings}" if fill_width > 0 else title


def _format_footer(
    encounter_index: EncounterIndex, visible_row_count: int, endangered_count: int, translate: Translator
) -> str:
    if endangered_count:
        parts = [_("{count} in danger", count=endangered_count)]
    else:
        friend_count = encounter_index.standing_friend_count
        parts = [_("{friends} v {foes}", friends=friend_count, foes=encounter_index.standing_foe_count)]
    if hidden_row_count := len(encounter_index.row_start_indexes) - visible_row_count:
        parts.append(_("↕ {count} more", count=hidden_row_count))
    return translate(join_with_dots(*parts))


def _compute_visible_start_indexes(
    row_starts: Sequence[int], pinned_starts: Sequence[int], max_rows: int
) -> Sequence[int]:
    """Return the page of `row_starts` with the first pinned row, shortened to include the pinned rows outside it."""
    row_count = len(row_starts)
    if row_count <= max_rows or max_rows <= 0:
        return row_starts[: max(0, max_rows)]
    unique_rows = dict.fromkeys(min(bisect_left(row_starts, start), row_count - 1) for start in pinned_starts)
    pinned_rows = list(unique_rows)[:max_rows]
    page = compute_page_range(pinned_rows[0], row_count, max_rows)
    if all(row in page for row in pinned_rows):
        return row_starts[page.start : page.stop]
    short_page = compute_page_range(pinned_rows[0], row_count, max_rows - len(pinned_rows) + 1)
    rows_by_priority = list(dict.fromkeys([*pinned_rows, *short_page, *page]))
    return [row_starts[row] for row in sorted(rows_by_priority[:max_rows])]
