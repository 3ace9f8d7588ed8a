"""Generic modes that fill the body of the screen: a pager and a searchable menu."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from tracker.core.i18n.messages import Translatable, _, join_with_spaces
from tracker.core.i18n.normalization import normalize_for_search
from tracker.tui.components.styled_text import (
    Line,
    RegionContent,
    build_line,
    compute_page_range,
    format_overflow_footer,
    pad_or_truncate_line,
)
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint
from tracker.tui.modes.base import BACK_HINT, Mode, PageRenderer, TextInputMode
from tracker.tui.views.menu import render_menu_row

LIST_NAVIGATION_KEYS = ("up", "down", "pageup", "pagedown", "tab")
# The page height that is assumed until a page has been rendered.
INITIAL_PAGE_HEIGHT = 20

_DEFAULT_PAGE_SIZE = 10
# Longer than any list, so that Home and End are clamped to its ends.
_MAX_SCROLL_DELTA = 10**9
_MAX_MENU_WIDTH = 110


def get_scroll_delta(key: str, page_size: int = _DEFAULT_PAGE_SIZE) -> int:
    """Return the number of rows by which `key` moves in a list, or 0 if it is not a navigation key."""
    match key:
        case "up" | "k":
            return -1
        case "down" | "j" | "tab":
            return 1
        case "pageup":
            return -page_size
        case "pagedown" | " ":
            return page_size
        case "home":
            return -_MAX_SCROLL_DELTA
        case "end":
            return _MAX_SCROLL_DELTA
        case _:
            return 0


def contains_all_words(text: str, query: str) -> bool:
    """Return whether `text` contains every word of `query`, ignoring case and accents."""
    normalized_text = normalize_for_search(text)
    return all(normalize_for_search(word) in normalized_text for word in query.split())


class PagerMode(Mode):
    """A scrollable page of the rows that `render_rows` returns for a given width."""

    def __init__(self, screen: GmScreen, title: Translatable, render_rows: Callable[[int], Sequence[Line]]) -> None:
        super().__init__(screen)
        self.title = title
        self.scroll_offset = 0
        self._render_rows = render_rows
        self._page_height = INITIAL_PAGE_HEIGHT

    def handle_key(self, key: str) -> None:
        if key in ("escape", "enter", "q"):
            self.close()
        self.handle_scroll(get_scroll_delta(key, self._page_height - 1))

    def handle_scroll(self, row_delta: int, *, over_journal: bool = False) -> None:
        self.scroll_offset = max(0, self.scroll_offset + row_delta)

    def get_page_renderer(self) -> PageRenderer:
        return self._render_page

    def _render_page(self, width: int, height: int) -> RegionContent:
        translate = self.screen.translate
        rows = self._render_rows(width)
        self._page_height = height
        self.scroll_offset = max(0, min(self.scroll_offset, len(rows) - height))
        end_index = self.scroll_offset + height
        footer = format_overflow_footer(len(rows) - end_index, translate)
        return RegionContent(rows[self.scroll_offset : end_index], translate(self.title), footer)

    def list_key_hints(self) -> list[KeyHint]:
        return [("down", _("scroll")), ("pagedown", _("next page")), BACK_HINT]


class MenuItem(Struct, frozen=True):
    """An entry of a `MenuMode`. `callback` is called when it is chosen."""

    label: Translatable
    callback: Callable[[], None]
    detail: Translatable = ""
    # Text that is searched but not displayed.
    search_aliases: Translatable = ""


class MenuMode(TextInputMode):
    """A menu whose items are filtered by the typed text."""

    def __init__(
        self, screen: GmScreen, title: Translatable, items: Sequence[MenuItem], selected_index: int = 0
    ) -> None:
        super().__init__(screen)
        self._title = title
        self._items = items
        self._selected_index = selected_index

    def list_matching_items(self) -> list[MenuItem]:
        """Return the items that match the typed text, beginning with those whose label starts with it."""
        translate = self.screen.translate
        query = self.editor.text
        if not query:
            return list(self._items)
        matches = [
            item
            for item in self._items
            if contains_all_words(translate(join_with_spaces(item.label, item.detail, item.search_aliases)), query)
        ]
        prefix = normalize_for_search(query)
        return sorted(matches, key=lambda item: not normalize_for_search(translate(item.label)).startswith(prefix))

    @property
    def selected_item(self) -> MenuItem | None:
        matches = self.list_matching_items()
        return matches[min(self._selected_index, len(matches) - 1)] if matches else None

    def handle_key(self, key: str) -> None:
        if key in LIST_NAVIGATION_KEYS:
            self.handle_scroll(get_scroll_delta(key))
        else:
            previous_text = self.editor.text
            super().handle_key(key)
            if self.editor.text != previous_text:
                self._selected_index = 0

    def handle_paste(self, text: str) -> None:
        super().handle_paste(text)
        self._selected_index = 0

    def handle_scroll(self, row_delta: int, *, over_journal: bool = False) -> None:
        self._selected_index = max(0, min(self._selected_index + row_delta, len(self.list_matching_items()) - 1))

    def handle_click(self, click_target: int) -> None:
        self._selected_index = click_target
        self.submit_input()

    def submit_input(self) -> None:
        if item := self.selected_item:
            self.close()
            item.callback()

    def get_page_renderer(self) -> PageRenderer | None:
        return self._render_page

    def _render_page(self, width: int, height: int) -> RegionContent:
        screen = self.screen
        matches = self.list_matching_items()
        selected_item = self.selected_item
        menu_width = min(width, _MAX_MENU_WIDTH)
        visible_range = compute_page_range(self._selected_index, len(matches), height)
        labels = {index: screen.render_text(matches[index].label) for index in visible_range}
        label_width = min(max((label.cell_len for label in labels.values()), default=0), menu_width * 3 // 4)
        rows = []
        for index, label in labels.items():
            item = matches[index]
            line = build_line(pad_or_truncate_line(label, label_width), "  ", screen.render_text(item.detail, "quiet"))
            rows.append(render_menu_row(line, index, menu_width, is_selected=item is selected_item))
        if not rows:
            rows.append(screen.render_text(_("Nothing matches."), "quiet"))
        footer = format_overflow_footer(len(matches) - visible_range.stop, screen.translate)
        return RegionContent(rows, screen.translate(self._title), footer)

    def render_prompt(self, width: int) -> list[Line]:
        return [self.render_input_line(_("find ›"), width)]

    def list_key_hints(self) -> list[KeyHint]:
        return [("enter", _("choose")), ("down", _("next")), BACK_HINT]
