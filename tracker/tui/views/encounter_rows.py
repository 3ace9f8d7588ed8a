"""The rows of the encounter browser, and the details of the selected encounter."""

import time
from collections.abc import Sequence

from tracker.core.i18n.messages import Translatable, _, join_with_dots
from tracker.presentation import rulebook
from tracker.presentation.translator import Translator, get_translator
from tracker.rulesets.loader import RULESET_ALIASES, get_game_title, load_built_in_ruleset
from tracker.session.encounter_files import EncounterSummary
from tracker.tui.components.styled_text import (
    BLANK_LINE,
    Line,
    StyleName,
    align_left_and_right,
    build_line,
    pad_or_truncate_line,
    style_text,
    truncate_line,
    wrap_lines,
)
from tracker.tui.encounter_list import (
    EXAMPLES_SECTION,
    NEW_SCENE_ROW,
    RULESETS_SECTION,
    EncounterList,
    EncounterListRow,
)
from tracker.tui.views.menu import render_menu_row

_MAX_TITLE_WIDTH = 48
_RULESET_COLUMN_WIDTH = 12
_CURSOR_WIDTH = 2
_SUMMARY_ROW_COUNT = 3
# The number of rows that stay visible from the cursor down.
_SCROLL_MARGIN = 3


def render_encounter_list(
    encounter_list: EncounterList,
    rows: Sequence[EncounterListRow],
    cursor_index: int,
    translate: Translator,
    width: int,
    height: int,
) -> list[Line]:
    """Render the `rows` around `cursor_index` that fit in `height`, with their section headings."""
    # Each row takes at least one line, so a row more than `height` from the cursor is never visible.
    first_index = max(0, cursor_index - height)
    end_index = min(len(rows), max(height, cursor_index + _SCROLL_MARGIN))
    lines: list[Line] = []
    cursor_line_index = 0
    for index in range(first_index, end_index):
        row = rows[index]
        if index == first_index or row.section is not rows[index - 1].section:
            lines += [BLANK_LINE, style_text(translate(row.section), "accent", "bold")]
        if index == cursor_index:
            cursor_line_index = len(lines)
        label = _render_row_columns(encounter_list, row, translate, width)
        lines.append(render_menu_row(label, index, width, is_selected=index == cursor_index))
    start = max(1, cursor_line_index + _SCROLL_MARGIN - height)
    return lines[start : start + height]


def _render_row_columns(
    encounter_list: EncounterList, row: EncounterListRow, translate: Translator, width: int
) -> Line:
    title = style_text(encounter_list.format_title(row))
    if row.ruleset_name:
        game_title = style_text(translate(get_game_title(row.ruleset_name)), "quiet")
        return build_line(pad_or_truncate_line(title, _RULESET_COLUMN_WIDTH), game_title)
    if not row.path:
        return title

    summary = encounter_list.load_summary(row)
    is_example = row.section is EXAMPLES_SECTION
    description: Translatable = summary.combatant_names_text
    if summary.read_error:
        description = _("cannot be read")
    elif is_example:
        description = ""
    title_width = width * 3 // 5 if is_example else width * 2 // 5
    ruleset_label = style_text(translate(RULESET_ALIASES.get_label(summary.ruleset_name)), "quiet")
    columns = build_line(
        pad_or_truncate_line(title, min(_MAX_TITLE_WIDTH, title_width)),
        " ",
        pad_or_truncate_line(ruleset_label, _RULESET_COLUMN_WIDTH),
        style_text(translate(description), "quiet"),
    )
    timestamp = ""
    if row.last_played_at:
        timestamp = time.strftime(translate(_("%Y-%m-%d %H:%M")), time.localtime(row.last_played_at))
    return align_left_and_right(columns, style_text(f" {timestamp}", "quiet"), width - _CURSOR_WIDTH)


def render_encounter_summary(
    encounter_list: EncounterList, row: EncounterListRow, translate: Translator, width: int
) -> list[Line]:
    """Render the summary of `row` at a fixed height, so that the list does not shift as the cursor moves."""
    paragraphs = [build_line(" ", line) for line in _render_summary_lines(encounter_list, row, translate)]
    lines = wrap_lines(paragraphs, width, indent=1)
    if len(lines) > _SUMMARY_ROW_COUNT:
        last_index = _SUMMARY_ROW_COUNT - 1
        lines[last_index] = truncate_line(build_line(lines[last_index], lines[last_index + 1]), width)
    lines += [BLANK_LINE] * _SUMMARY_ROW_COUNT
    return lines[:_SUMMARY_ROW_COUNT]


def _render_summary_lines(encounter_list: EncounterList, row: EncounterListRow, translate: Translator) -> list[Line]:
    def render_text(text: Translatable, style: StyleName = "quiet") -> Line:
        return style_text(translate(text), style)

    if row == NEW_SCENE_ROW:
        return [render_text(_("A scene is prepared unseen, and the party is brought into it later."))]
    if row.ruleset_name:
        return [render_text(load_built_in_ruleset(row.ruleset_name).config.summary)]
    if not row.path:
        return []
    summary = encounter_list.load_summary(row)
    if summary.read_error:
        return [render_text(summary.read_error, "warning")]

    lines = []
    if row.section is EXAMPLES_SECTION:
        lines.append(render_text(load_built_in_ruleset(summary.ruleset_name).config.summary))
    description: Translatable = summary.combatant_names_text
    if summary.round_number:
        description = join_with_dots(_("Round {round}", round=summary.round_number), description)
    return [*lines, render_text(description)]


def render_encounter_details(
    encounter_list: EncounterList, row: EncounterListRow, translate: Translator, width: int
) -> list[Line]:
    """Render the combatants of `row` and, for an example or a ruleset, a summary of the game's rules."""
    summary = encounter_list.load_summary(row) if row.path else EncounterSummary("", row.ruleset_name)
    lines = [style_text(encounter_list.format_title(row), "bold"), BLANK_LINE]
    if summary.read_error or not summary.ruleset_name:
        return wrap_lines([*lines, *_render_summary_lines(encounter_list, row, translate)], width)

    if summary.round_number:
        heading = _("Round {round}", round=summary.round_number)
        lines += _render_section(heading, summary.combatant_names_text, translate)
    else:
        if summary.party_names:
            lines += _render_section(_("The party"), ", ".join(summary.party_names), translate)
        if opponents := [f"{name} ×{count}" if count > 1 else name for name, count in summary.non_party_counts]:
            lines += _render_section(_("Against them"), ", ".join(opponents), translate)
    if row.section in (EXAMPLES_SECTION, RULESETS_SECTION):
        ruleset = load_built_in_ruleset(summary.ruleset_name)
        translate = get_translator(translate.language, ruleset)
        lines += _render_section(ruleset.config.game, ruleset.config.summary, translate)
        for title, sentences in rulebook.iter_game_specific_sections(ruleset):
            lines += [style_text(translate(title), "accent"), style_text(translate(sentences[0]), "quiet")]
    return wrap_lines(lines, width)


def _render_section(heading: Translatable, text: Translatable, translate: Translator) -> list[Line]:
    return [style_text(translate(heading), "accent"), style_text(translate(text)), BLANK_LINE]
