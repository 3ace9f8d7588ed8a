"""The one-line summary of a unit, used by the initiative list and by collapsed panels."""

from collections import Counter

from rich.cells import cell_len

from tracker.core.model.combatant import Combatant
from tracker.engine.combat.active_modifiers import compute_defense
from tracker.engine.plugin_declaration import ThreatLevel
from tracker.engine.ruleset import Ruleset
from tracker.presentation.sheet import list_effect_labels
from tracker.presentation.translator import Translator
from tracker.simulation.triage import get_threat_level
from tracker.tui.components.styled_text import (
    BLANK_LINE,
    Line,
    align_left_and_right,
    build_line,
    pad_or_truncate_line,
    style_text,
    truncate_line,
    with_styles,
)
from tracker.tui.views.display_unit import DisplayUnit
from tracker.tui.views.hp_bar import SMALL_BAR_GLYPHS, get_hp_style, render_combatant_hp_bar, render_hp_bar

ACTING_GLYPH = "►"
MARKED_GLYPH = "●"

_THREAT_INDICATORS = {
    ThreatLevel.LETHAL: style_text(" !!", "danger", "bold"),
    ThreatLevel.DAMAGE: style_text(" !", "warning", "bold"),
}
_STATUS_INDICATORS = {"up": BLANK_LINE, "down": style_text(" ▼", "warning"), "dead": style_text(" †", "quiet")}
_BAR_WIDTH = 3
_MIN_CONDITIONS_WIDTH = 4


def render_unit_name(unit: DisplayUnit, translate: Translator) -> Line:
    """Render the name of `unit` in its side's color. A squad's name is followed by its living member count."""
    leader = unit.first_member
    living_count = len(unit.living_members)
    name = leader.squad or leader.name
    if leader.squad and living_count:
        name = f"{name} ×{living_count}"
    if leader.marker or not living_count:
        return style_text(translate(name), "quiet")
    return style_text(translate(name), leader.side, "bold" if leader.side == "party" else "")


def render_unit_summary(
    ruleset: Ruleset, unit: DisplayUnit, translate: Translator, width: int, *, with_defense: bool
) -> Line:
    """Render the name of `unit`, the conditions that fit, a status indicator, an HP bar, the defense and the HP."""
    leader = unit.first_member
    name = render_unit_name(unit, translate)
    if leader.marker:
        return pad_or_truncate_line(name, width)

    living_members = unit.living_members
    hp, max_hp = unit.hp_and_max_hp
    if leader.squad:
        hp_bar = render_hp_bar(hp, max_hp, _BAR_WIDTH, SMALL_BAR_GLYPHS)
    else:
        hp_bar = render_combatant_hp_bar(ruleset, leader, _BAR_WIDTH)
    defense_cell = BLANK_LINE
    if with_defense:
        defense = compute_defense(ruleset, living_members[0]) if living_members else None
        defense_cell = style_text(f"{'' if defense is None else defense:>3}", "quiet")
    hp_cell = style_text(f" {hp:>3}", get_hp_style(hp, max_hp, is_dead=not living_members))
    indicator = _get_status_indicator(ruleset, leader, living_members)
    right = build_line(indicator, " ", hp_bar, defense_cell, hp_cell)

    labels = _list_condition_labels(ruleset, unit, translate)
    # The name and the first condition take priority over the bar.
    if name.cell_len + _measure_first_label(labels) + right.cell_len > width:
        right = build_line(indicator, defense_cell, hp_cell)
    conditions_width = width - name.cell_len - right.cell_len - 1
    if not labels or conditions_width < _MIN_CONDITIONS_WIDTH:
        return align_left_and_right(name, right, width)
    has_effects = any(member.effects for member in living_members)
    conditions = with_styles(_render_truncated_labels(labels, conditions_width), "caution" if has_effects else "quiet")
    return align_left_and_right(build_line(name, " ", conditions), right, width)


def _get_status_indicator(ruleset: Ruleset, leader: Combatant, living_members: list[Combatant]) -> Line:
    threat_level = max((get_threat_level(ruleset, member) for member in living_members), default=ThreatLevel.NONE)
    if threat_level in _THREAT_INDICATORS:
        return _THREAT_INDICATORS[threat_level]
    return BLANK_LINE if leader.squad else _STATUS_INDICATORS[ruleset.get_combatant_status(leader)]


def _list_condition_labels(ruleset: Ruleset, unit: DisplayUnit, translate: Translator) -> list[str]:
    """Return the condition labels of `unit`. Those derived from HP are redundant, so any other one replaces them."""
    living_members = unit.living_members

    def count_labels(*, are_derived: bool) -> Counter[str]:
        return Counter(
            translate(label)
            for member in living_members
            if member.effects
            for label in list_effect_labels(ruleset, member, are_derived=are_derived)
        )

    counts = count_labels(are_derived=False) or count_labels(are_derived=True)
    labels = [f"{label} ×{count}" if count < len(living_members) else label for label, count in counts.items()]
    if form := unit.first_member.form:
        labels.insert(0, translate(form.creature.name))
    if unit.first_member.hidden:
        labels.append(translate(ruleset.get_label("stat", "hidden")))
    return labels


def _measure_first_label(labels: list[str]) -> int:
    """Return the width of a space, the first of `labels` and the count of the others."""
    if not labels:
        return 0
    suffix_width = len(", +1") if len(labels) > 1 else 0
    return 1 + cell_len(labels[0]) + suffix_width


def _render_truncated_labels(labels: list[str], width: int) -> Line:
    """Render the whole `labels` that fit in `width` and the count of the others, or else truncate the first."""
    for visible_count in range(len(labels), 0, -1):
        omitted_count = len(labels) - visible_count
        suffix = f", +{omitted_count}" if omitted_count else ""
        text = ", ".join(labels[:visible_count]) + suffix
        if cell_len(text) <= width:
            return style_text(text)
    if width - len(suffix) < _MIN_CONDITIONS_WIDTH:
        suffix = ""
    return build_line(truncate_line(style_text(labels[0]), width - len(suffix)), suffix)
