"""The conversion of a `Line` to the Rich segments that Textual paints."""

from rich.segment import Segment
from rich.style import Style

from tracker.tui.components.styled_text import Line, pad_or_truncate_line
from tracker.tui.widgets.palette import Palette


class SegmentRenderer:
    """Converts lines to segments for one region, whose `base_style` sets the background."""

    def __init__(self, palette: Palette, base_style: Style) -> None:
        self._palette = palette
        self._base_style = base_style
        # By style names: the resolved style, and whether it changes the appearance of a space.
        self._style_cache: dict[str, tuple[Style, bool]] = {}

    def render_segments(self, line: Line, width: int) -> list[Segment]:
        """Return the segments of `line`, padded or truncated to `width`."""
        texts: list[str] = []
        styles: list[Style] = []
        can_merge_spaces = False
        for run in pad_or_truncate_line(line, width).runs:
            style, affects_spaces = self._style_cache.get(run.styles) or self._resolve_and_cache_style(run.styles)
            # Each segment adds escape codes, so spaces whose style is invisible join the previous segment.
            if can_merge_spaces and not affects_spaces and run.text.isspace():
                texts[-1] += run.text
            else:
                texts.append(run.text)
                styles.append(style)
                can_merge_spaces = not affects_spaces
        return list(map(Segment, texts, styles, strict=True))

    def _resolve_and_cache_style(self, style_names: str) -> tuple[Style, bool]:
        """Resolve `style_names`, and return the new cache entry."""
        style = self._palette.resolve_style(self._base_style, style_names)
        affects_spaces = bool(style.reverse or style.underline or style.bgcolor != self._base_style.bgcolor)
        self._style_cache[style_names] = (style, affects_spaces)
        return style, affects_spaces
