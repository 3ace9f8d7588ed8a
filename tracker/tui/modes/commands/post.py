"""The page that shows a forum or chat post."""

from collections.abc import Sequence

from tracker.core.i18n.messages import Translatable, _
from tracker.tui.components.styled_text import Line, build_line, wrap_lines
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint
from tracker.tui.modes.pages import PagerMode


class PostMode(PagerMode):
    """A post, displayed one part at a time.

    The terminal is asked to copy the displayed part. It does not report success, so the page cannot confirm the copy.
    """

    def __init__(self, screen: GmScreen, parts: Sequence[str], notes: Sequence[Translatable]) -> None:
        super().__init__(screen, "", self._render_part)
        self._parts = parts
        self._notes = [_("This part is on the clipboard only if your terminal allows copying."), *notes]
        self._show_and_copy_part(0)

    @property
    def _has_next_part(self) -> bool:
        return self._part_index + 1 < len(self._parts)

    def _show_and_copy_part(self, index: int) -> None:
        """Display and copy the part at `index`, wrapping around at either end."""
        self._part_index: int = index % len(self._parts)
        self.scroll_offset = 0
        self.screen.pending_clipboard_text = self._parts[self._part_index]
        self.title = _("Part {number} of {count}", number=self._part_index + 1, count=len(self._parts))

    def _render_part(self, width: int) -> list[Line]:
        return wrap_lines(map(self.screen.render_text, self._parts[self._part_index].split("\n")), width)

    def handle_key(self, key: str) -> None:
        if key == "left":
            self._show_and_copy_part(self._part_index - 1)
        elif key == "right" or (key == "enter" and self._has_next_part):
            self._show_and_copy_part(self._part_index + 1)
        else:
            super().handle_key(key)

    def render_prompt(self, width: int) -> list[Line]:
        rows = [build_line(" ", self.screen.render_text(note, "quiet")) for note in self._notes]
        return wrap_lines(rows, width, indent=1)

    def list_key_hints(self) -> list[KeyHint]:
        hints = super().list_key_hints()
        return [("enter", _("next part")), *hints] if self._has_next_part else hints
