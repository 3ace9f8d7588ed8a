"""A single-line text editor. It is a plain state object, so keys are applied strictly in order."""

import re

from rich.cells import cell_len

from tracker.core import limits
from tracker.core.i18n.normalization import sanitize_text
from tracker.tui.components.styled_text import Line, build_line, style_text, truncate_line

# An ellipsis at each end, and a double-width character under the cursor.
_RESERVED_WIDTH = 4
_WORD_PATTERN = re.compile(r"\s*\S*")


class LineEditor:
    """A text and a cursor. With `select_all`, the first typed character replaces the text, as in a form field."""

    def __init__(self, text: str = "", *, select_all: bool = False) -> None:
        self.text = text
        self.cursor_index = len(text)
        self._is_all_selected = select_all

    @property
    def text_before_cursor(self) -> str:
        """The text before the cursor, which is empty while the whole text is selected."""
        return "" if self._is_all_selected else self.text[: self.cursor_index]

    def reset_text(self, text: str = "") -> None:
        """Replace the content with `text` and move the cursor to its end."""
        self.text = text
        self.cursor_index = len(text)
        self._is_all_selected = False

    def replace_range(self, start: int, end: int, text: str) -> None:
        """Replace the characters from `start` to `end` with the sanitized `text`, and move the cursor after it."""
        text = sanitize_text(text)
        self.text = (self.text[:start] + text + self.text[end:])[: limits.MAX_LINE_LENGTH + 1]
        self.cursor_index = min(start + len(text), len(self.text))
        self._is_all_selected = False

    def insert_text(self, text: str) -> None:
        """Insert `text` at the cursor, or replace the selection with it."""
        if self._is_all_selected:
            self.reset_text()
        self.replace_range(self.cursor_index, self.cursor_index, text)

    def handle_key(self, key: str) -> None:
        """Insert `key` if it is a character. Otherwise, apply the movement or the deletion that it is bound to."""
        if len(key) == 1:
            self.insert_text(key)
            return
        self._is_all_selected = False
        cursor = self.cursor_index
        text_end = len(self.text)
        previous_index = max(0, cursor - 1)
        next_index = min(text_end, cursor + 1)
        word_start = cursor - _measure_first_word(self.text[:cursor][::-1])
        word_end = cursor + _measure_first_word(self.text[cursor:])
        movement_targets: dict[tuple[str, ...], int] = {
            ("left", "ctrl+b"): previous_index,
            ("right", "ctrl+f"): next_index,
            ("ctrl+left", "alt+left"): word_start,
            ("ctrl+right", "alt+right"): word_end,
            ("home", "ctrl+a"): 0,
            ("end", "ctrl+e"): text_end,
        }
        deletion_targets = {
            ("backspace",): previous_index,
            ("delete", "ctrl+d"): next_index,
            ("ctrl+w", "ctrl+backspace", "alt+backspace"): word_start,
            ("ctrl+delete",): word_end,
            ("ctrl+u",): 0,
            ("ctrl+k",): text_end,
        }
        for keys, index in movement_targets.items():
            if key in keys:
                self.cursor_index = index
        for keys, index in deletion_targets.items():
            if key in keys:
                self.replace_range(min(index, cursor), max(index, cursor), "")

    def render_with_label(self, label: str, width: int) -> Line:
        """Render `label`, limited to half of `width`, followed by the text."""
        prefix = build_line(truncate_line(build_line(" ", style_text(label, "accent", "bold")), width // 2), " ")
        return build_line(prefix, self.render_visible_text(width - prefix.cell_len))

    def render_visible_text(self, width: int) -> Line:
        """Render the part of the text around the cursor that fits in `width`."""
        text_before = self.text[: self.cursor_index][-width:]
        text_after = self.text[self.cursor_index :][:width]
        while text_before and cell_len(text_before) > width - _RESERVED_WIDTH:
            text_before = text_before[1:]
        is_scrolled = len(text_before) < self.cursor_index
        line = build_line(
            style_text("…" if is_scrolled else "", "quiet"),
            style_text(text_before, "selected" if self._is_all_selected else ""),
            style_text(text_after[:1] or " ", "reverse"),
            text_after[1:],
        )
        return truncate_line(line, width)


def _measure_first_word(text: str) -> int:
    """Return the length of the first word of `text`, including the whitespace before it."""
    match = _WORD_PATTERN.match(text)
    return match.end() if match else 0
