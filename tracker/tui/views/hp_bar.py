"""HP bars, and the HP colors that all views share."""

from functools import lru_cache

from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant
from tracker.engine.combat.active_modifiers import compute_defense
from tracker.engine.roles import find_min_survivable_hp, get_nonlethal_damage
from tracker.engine.ruleset import Ruleset
from tracker.presentation.translator import Translator
from tracker.tui.components.styled_text import BLANK_LINE, Line, StyleName, build_line, style_text

# The glyphs for remaining HP, for HP offset by nonlethal damage, and for lost HP.
SMALL_BAR_GLYPHS = "■□·"
LARGE_BAR_GLYPHS = "█▒░"
HP_TEXT_WIDTH = 7
_MIN_BAR_WIDTH = 4


def get_hp_style(hp: int, max_hp: int, *, is_dead: bool = False) -> StyleName:
    """Return the color for `hp`, which changes at a half and at a quarter of `max_hp`."""
    if is_dead:
        return "quiet"
    if hp * 2 > max_hp:
        return "good"
    return "warning" if hp * 4 > max_hp else "danger"


def get_displayed_hp(combatant: Combatant) -> int:
    """Return the HP of `combatant`, capped at 0 if it is dead, since an instant kill leaves its HP unchanged."""
    return min(0, combatant.hp) if combatant.dead else combatant.hp


def _compute_filled_width(value: int, total: int, width: int) -> int:
    """Scale `value` out of `total` to `width`. A partial value never rounds to an empty or a full bar."""
    if value <= 0:
        return 0
    if value >= total:
        return width
    return max(1, min(width - 1, round(width * value / total)))


@lru_cache(maxsize=128)
def render_hp_bar(hp: int, max_hp: int, width: int, glyphs: str, nonlethal_hp: int = 0) -> Line:
    """Render a bar of `width` cells. `glyphs` is `SMALL_BAR_GLYPHS` or `LARGE_BAR_GLYPHS`."""
    remaining_glyph, nonlethal_glyph, lost_glyph = glyphs[0], glyphs[1], glyphs[2]
    filled_width = _compute_filled_width(hp, max_hp, width)
    nonlethal_width = min(filled_width, _compute_filled_width(nonlethal_hp, max_hp, width))
    return build_line(
        style_text(remaining_glyph * (filled_width - nonlethal_width), get_hp_style(hp, max_hp)),
        style_text(nonlethal_glyph * nonlethal_width, "caution"),
        style_text(lost_glyph * (width - filled_width), "border"),
    )


def render_combatant_hp_bar(ruleset: Ruleset, combatant: Combatant, width: int, glyphs: str = SMALL_BAR_GLYPHS) -> Line:
    hp = 0 if combatant.dead else combatant.hp
    return render_hp_bar(hp, combatant.max_hp, width, glyphs, get_nonlethal_damage(ruleset, combatant))


def _render_large_bar(ruleset: Ruleset, combatant: Combatant, width: int) -> Line:
    """Render the bar of `combatant`. At 0 HP or less, it extends left to the death threshold, if there is one."""
    hp_floor = find_min_survivable_hp(ruleset, combatant) if combatant.hp <= 0 and not combatant.dead else None
    if hp_floor is None:
        return render_combatant_hp_bar(ruleset, combatant, width, LARGE_BAR_GLYPHS)
    floor_label = f"†{hp_floor} "
    bar_width = width - len(floor_label)
    negative_width = max(2, bar_width * 2 // 3)
    positive_width = bar_width - negative_width - 1
    filled_width = _compute_filled_width(combatant.hp - hp_floor + 1, 1 - hp_floor, negative_width)
    return build_line(
        style_text(floor_label + "▓" * filled_width, "danger"),
        style_text("░" * (negative_width - filled_width), "border"),
        "│",
        style_text("░" * positive_width, "border"),
    )


def render_hp_line(ruleset: Ruleset, combatant: Combatant, translate: Translator, width: int) -> Line:
    """Render the HP values of `combatant`, its bar and its defense after conditions."""
    hp_text = f"{get_displayed_hp(combatant)}/{combatant.max_hp}".ljust(HP_TEXT_WIDTH) + " "
    prefix = style_text(hp_text, get_hp_style(combatant.hp, combatant.max_hp, is_dead=combatant.dead), "bold")
    suffix = BLANK_LINE
    defense = compute_defense(ruleset, combatant)
    if defense is not None:
        is_modified = defense != ruleset.evaluate_stat(combatant, "defense")
        suffix = build_line(
            style_text(f"  {format_defense_label(ruleset, translate)} ", "quiet"),
            style_text(str(defense), "caution" if is_modified else ""),
        )
    bar_width = max(_MIN_BAR_WIDTH, width - prefix.cell_len - suffix.cell_len)
    return build_line(prefix, _render_large_bar(ruleset, combatant, bar_width), suffix)


def format_defense_label(ruleset: Ruleset, translate: Translator) -> str:
    """Return the defense label of `ruleset`, or `DEF` if the label is longer than that."""
    label = translate(ruleset.get_label("stat", "defense"))
    return label if len(label) <= len("DEF") else translate(_("DEF"))
