"""The Textual screen that contains the regions."""

from textual.geometry import Region
from textual.screen import Screen
from textual.strip import Strip


class RootScreen(Screen[None], inherit_css=False):
    """A screen with a cached background. Regions request repaints through it, to send one message for all of them."""

    _background_cache: tuple[Region, list[Strip]] | None = None

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._background_cache = None

    def render_lines(self, crop: Region) -> list[Strip]:
        if not self._background_cache or self._background_cache[0] != crop:
            self._background_cache = (crop, super().render_lines(crop))
        return self._background_cache[1]
