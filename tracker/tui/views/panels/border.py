"""A panel border with a title on the left and a badge on the right. Rich's `Panel` supports only one title."""

from collections.abc import Iterable

from msgspec import Struct
from rich import box

from tracker.tui.components.styled_text import BLANK_LINE, Line, StyleName, build_line, style_text, truncate_line

BORDER_ROW_COUNT = 2
# A vertical line and a space on each side.
BORDER_COLUMN_COUNT = 4


class Border(Struct, frozen=True):
    """The style and the labels of a box. The footer is right-aligned in the bottom edge."""

    title: Line
    badge: Line
    style: StyleName
    is_heavy: bool
    footer: Line = BLANK_LINE
    # The id of the combatant that a click in the box selects.
    click_target: int | None = None

    def render_box(self, rows: Iterable[Line], width: int) -> list[Line]:
        """Render `rows`, padded or truncated, inside a box whose outer width is `width`."""
        glyphs = box.HEAVY if self.is_heavy else box.ROUNDED
        inner_width = width - BORDER_COLUMN_COUNT
        left_edge = style_text(f"{glyphs.mid_left} ", self.style)
        right_edge = style_text(f" {glyphs.mid_right}", self.style)
        top = self._render_edge(glyphs.top_left, glyphs.top, glyphs.top_right, self.title, self.badge, width)
        bottom = self._render_edge(
            glyphs.bottom_left, glyphs.bottom, glyphs.bottom_right, BLANK_LINE, self.footer, width
        )
        body = []
        for row in rows:
            content = truncate_line(row, inner_width)
            padding = " " * (inner_width - content.cell_len)
            body.append(build_line(left_edge, content, padding, right_edge, click_target=self.click_target))
        return [top, *body, bottom]

    def _render_edge(
        self, left_corner: str, fill_glyph: str, right_corner: str, left_label: Line, right_label: Line, width: int
    ) -> Line:
        """Render a horizontal edge. `right_label` has priority over `left_label` for the available `width`."""
        fill_width = width - len(left_corner + right_corner)
        right_label = _pad_label(truncate_line(right_label, fill_width - BORDER_COLUMN_COUNT))
        fill_width -= right_label.cell_len
        left_label = _pad_label(truncate_line(left_label, fill_width - len(" ─ ")))
        fill_width -= left_label.cell_len
        return build_line(
            style_text(left_corner, self.style),
            left_label,
            style_text(fill_glyph * fill_width, self.style),
            right_label,
            style_text(right_corner, self.style),
            click_target=self.click_target,
        )


def _pad_label(label: Line) -> Line:
    return build_line(" ", label, " ") if label else BLANK_LINE
