"""The bars around the GM's screen: the header with the save status, the banner and the hint line."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

from rich.cells import cell_len

from tracker.core.dice.answers import DiceMode
from tracker.core.duration import SECONDS_PER_DAY
from tracker.core.i18n.messages import _, ngettext
from tracker.core.model.events import Severity, get_event_type
from tracker.presentation import journal, sheet
from tracker.presentation.translator import Translator, format_time_of_day
from tracker.rulesets.loader import RULESET_ALIASES
from tracker.tui.components.styled_text import (
    DOT_SEPARATOR,
    Line,
    align_left_and_right,
    build_line,
    pack_into_rows,
    pad_or_truncate_line,
    style_text,
    truncate_line,
    with_styles,
    wrap_line,
)
from tracker.tui.controller import EncounterController
from tracker.tui.keymap import KeyHint, get_key_label
from tracker.tui.views.header_line import StyledSpan, render_header_line

DICE_MODE_LABELS = {
    DiceMode.AUTO: _("the tracker rolls"),
    DiceMode.PLAYERS: _("players roll"),
    DiceMode.ALL: _("all dice typed in"),
}
_MAX_ANNOUNCEMENT_ROWS = 2
_MAX_TAB_CHOICES = 40


def render_gm_header(
    controller: EncounterController | None, translate: Translator, width: int, *, is_serving: bool
) -> Line:
    """Render the header for the encounter of `controller`, or the application's name if it is None."""
    if not controller:
        name = style_text(" " + translate(_("Combat tracker")), "accent", "bold")
        tagline = style_text(translate(_("the clock does the bookkeeping")), "quiet")
        return truncate_line(build_line(name, DOT_SEPARATOR, tagline), width)

    game = controller.game
    encounter = game.encounter
    active_combatant = encounter.active_combatant
    title_span: StyledSpan = (translate(sheet.describe_encounter_title(encounter)), ())
    ruleset_span: StyledSpan = (translate(RULESET_ALIASES.get_label(game.ruleset.name)), ("quiet",))
    clock_texts = [translate(_("{clock:clock}", clock=encounter.world_time))]
    if encounter.world_time < SECONDS_PER_DAY:
        clock_texts.append(format_time_of_day(encounter.world_time))
    return render_header_line(
        translate(sheet.describe_current_round(encounter)),
        translate(active_combatant.squad or active_combatant.name) if active_combatant else "",
        (title_span, ruleset_span),
        tuple(clock_texts),
        _build_status_spans(controller, translate, is_serving=is_serving),
        width,
    )


def _build_status_spans(
    controller: EncounterController, translate: Translator, *, is_serving: bool
) -> tuple[StyledSpan, ...]:
    game = controller.game
    indicators = []
    if game.dice_mode is not DiceMode.AUTO:
        indicators.append(DICE_MODE_LABELS[game.dice_mode])
    if game.dice_queue:
        indicators.append(ngettext("{n} die queued", "{n} dice queued", len(game.dice_queue)))
    if is_serving:
        indicators.append(_("on the web"))
    spans: list[StyledSpan] = [(translate(indicator), ("accent",)) for indicator in indicators]
    if controller.autosave.is_preparing_scene:
        spans.append((f" {translate(_('PREPARING'))} ", ("caution", "reverse", "bold")))
    if controller.autosave.write_error:
        spans.append((f" {translate(_('NOT SAVED'))} ", ("danger", "reverse", "bold")))
    else:
        spans.append((translate(_("saved")), ("quiet",)))
    return tuple(spans)


def render_gm_banner(controller: EncounterController | None, translate: Translator, width: int) -> list[Line]:
    """Render the autosave error or warning, then the announcements. Return no rows if there are none."""
    if not controller:
        return []
    warning = controller.autosave.warning
    if write_error := controller.autosave.write_error:
        warning = _("Not saved, since {cause}. Trying again; “:save FILE” writes elsewhere.", cause=write_error)
    rows: list[Line] = []
    if warning:
        rows += wrap_line(style_text(" " + translate(warning), "danger", "bold"), width, indent=1)
    if controller.announcements:
        events = [announcement.event for announcement in controller.announcements]
        announcements = [
            (translate(journal.describe_event_headline(event)), get_event_type(event).severity) for event in events
        ]
        rows += render_announcements(announcements, translate, width)
    return rows


def render_announcements(
    announcements: Sequence[tuple[str, Severity]], translate: Translator, width: int
) -> list[Line]:
    """Render as many of the latest `announcements` as fit, followed by the number of omitted ones."""
    severity = _get_banner_severity({severity for _text, severity in announcements})
    items = [style_text(f"◆ {text}") for text, _severity in announcements]
    rows: list[Line] = []
    for visible_count in range(len(items), 0, -1):
        visible_items = items[-visible_count:]
        if omitted_count := len(items) - visible_count:
            visible_items.append(style_text(translate(_("{count} more in the journal", count=omitted_count))))
        rows = pack_into_rows(visible_items, width - 2, style_text("   "))
        if len(rows) <= _MAX_ANNOUNCEMENT_ROWS:
            break
    return [
        with_styles(pad_or_truncate_line(build_line(" ", row), width), severity, "reverse", "bold")
        for row in rows[:_MAX_ANNOUNCEMENT_ROWS]
    ]


def _get_banner_severity(severities: set[Severity]) -> Severity:
    if Severity.DANGER in severities:
        return Severity.DANGER
    return Severity.GOOD if severities == {Severity.GOOD} else Severity.WARNING


def render_hint_line(
    hints: Sequence[KeyHint], tab_choices: tuple[list[str], int], translate: Translator, width: int
) -> Line:
    """Render the `hints` that fit and always the last one. `tab_choices`, if there are any, replace the others."""
    *optional_hints, last_hint = [
        _render_hint(key, translate(get_key_label(key)), translate(description)) for key, description in hints
    ]
    free_width = width - last_hint.cell_len
    labels, selected_index = tab_choices
    if labels:
        return align_left_and_right(
            _render_tab_choices(labels, selected_index, translate, free_width), last_hint, width
        )
    end_columns = accumulate(hint.cell_len for hint in optional_hints)
    visible_hints = [hint for hint, end in zip(optional_hints, end_columns, strict=True) if end <= free_width]
    return truncate_line(build_line(*visible_hints, last_hint), width)


@lru_cache(maxsize=256)
def _render_hint(key: str, key_label: str, description: str) -> Line:
    return build_line(style_text(f" {key_label}", "accent", "bold"), f" {description} ", click_target=key)


def _render_tab_choices(labels: list[str], selected_index: int, translate: Translator, width: int) -> Line:
    """Render `labels`, scrolled so that the one at `selected_index` is visible."""
    prefix = style_text(" Tab ", "accent", "bold")
    first_index = max(0, selected_index)
    while first_index > 0:
        required_width = sum(cell_len(label) + 2 for label in labels[first_index - 1 : selected_index + 1])
        if required_width >= width - prefix.cell_len:
            break
        first_index -= 1
    choices = [
        style_text(f" {translate(label)} ", "reverse" if index == selected_index else "")
        for index, label in enumerate(labels[first_index : first_index + _MAX_TAB_CHOICES], first_index)
    ]
    return truncate_line(build_line(prefix, *choices, click_target="tab"), width)
