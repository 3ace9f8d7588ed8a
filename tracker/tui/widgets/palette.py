"""The conversion of a `Theme` to a Textual theme, and of each `StyleName` to a Rich style."""

import zlib

import textual.theme
from msgspec.structs import asdict
from rich.style import Style

from tracker.storage.themes import Theme

ANSI_COLOR_COUNT = 16

# A theme that is quantized to 16 colors can lose its contrast, so such terminals use their own ANSI colors.
_ANSI_COLORS = {
    "accent": "cyan",
    "good": "green",
    "caution": "yellow",
    "warning": "yellow",
    "danger": "bright_red",
    "party": "bright_cyan",
    "ally": "green",
}


class Palette:
    """The styles of `theme` on a terminal that has `color_count` colors: 0, 16 or more."""

    def __init__(self, theme: Theme, color_count: int) -> None:
        self.theme = theme
        self._color_count = color_count
        theme_colors = asdict(theme)
        styles = dict.fromkeys([*theme_colors, "plain", "selected"], Style.null())
        if color_count > ANSI_COLOR_COUNT:
            styles |= {name: Style(color=color) for name, color in theme_colors.items()}
            styles["surface"] = Style(bgcolor=theme.surface)
            styles["selected"] = Style(bgcolor=theme.selection)
        else:
            if color_count:
                styles |= {name: Style(color=color) for name, color in _ANSI_COLORS.items()}
            styles["selected"] = Style(bold=True, underline=True)
        styles["bold"] = Style(bold=True)
        styles["reverse"] = Style(reverse=True)
        # QR scanners need dark on light, regardless of the theme.
        styles["qr"] = Style(color="#000000", bgcolor="#ffffff") if color_count else Style(reverse=True)
        self._styles_by_name = styles

    def build_textual_theme(self) -> textual.theme.Theme:
        """Return a Textual theme that exposes each color to the stylesheet as `$tracker-NAME`."""
        colors = asdict(self.theme)
        if self._color_count <= ANSI_COLOR_COUNT:
            ansi_colors = _ANSI_COLORS if self._color_count else {}
            colors = {name: f"ansi_{ansi_colors.get(name, 'default')}" for name in colors}
        return textual.theme.Theme(
            name=f"tracker-{zlib.crc32(repr(self.theme).encode()):08x}",
            primary=self.theme.accent,
            foreground=self.theme.text,
            background=self.theme.background,
            surface=self.theme.surface,
            variables={f"tracker-{name}": color for name, color in colors.items()},
        )

    def resolve_style(self, base_style: Style, style_names: str) -> Style:
        """Apply the space-separated `style_names` to `base_style`. Unlike in Rich, an unknown name is an error."""
        return Style.combine([base_style, *(self._styles_by_name[name] for name in style_names.split())])
