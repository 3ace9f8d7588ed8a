"""The rows and the cursor of a selection menu."""

from tracker.tui.components.styled_text import Line, build_line, pad_or_truncate_line, style_text, with_styles


def render_cursor(*, is_visible: bool) -> Line:
    return style_text("► " if is_visible else "  ", "accent")


def render_menu_row(label: Line, index: int, width: int, *, is_selected: bool) -> Line:
    """Render `label` as a menu row of exactly `width` cells, with `index` as its click target."""
    row = pad_or_truncate_line(build_line(render_cursor(is_visible=is_selected), label), width)
    return build_line(with_styles(row, "selected") if is_selected else row, click_target=index)
