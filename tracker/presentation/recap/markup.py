"""The markup formats of recaps and posts. Each one escapes user text."""

import re
from collections.abc import Callable

from msgspec import Struct

_MARKDOWN_SYNTAX_PATTERN = re.compile(r"[\\`*_\[\]<>|#~&$@]|^[-+=]|:(?=//)|(?<=www)\.")
_LIST_NUMBER_PATTERN = re.compile(r"^([0-9]+)([.)])")
# Chat servers notify every member for these mentions, even after a backslash. A zero-width space disables them.
_MENTION_PATTERN = re.compile(r"@(?=everyone|here)")
_ZERO_WIDTH_SPACE = "\u200b"


class MarkupFormat(Struct, frozen=True):
    """The syntax of one output format. Each pair of delimiters surrounds text that is already escaped."""

    file_suffix: str
    escape: Callable[[str], str]
    # Indexed by heading level, from 0.
    heading_delimiters: tuple[tuple[str, str], ...]
    bold_delimiters: tuple[str, str]
    bullet: str

    def format_heading(self, level: int, text: str) -> str:
        opening, closing = self.heading_delimiters[level]
        return f"{opening}{self.escape(text)}{closing}"

    def format_list_item(self, text: str, name: str = "") -> str:
        """Return a list item with `text`, preceded by `name` in bold unless `name` is empty."""
        opening, closing = self.bold_delimiters
        prefix = f"{opening}{self.escape(name)}{closing} · " if name else ""
        return self.bullet + prefix + self.escape(text)


def _escape_mentions(text: str) -> str:
    return _MENTION_PATTERN.sub("@" + _ZERO_WIDTH_SPACE, text)


def _escape_markdown(text: str) -> str:
    escaped_text = _MARKDOWN_SYNTAX_PATTERN.sub(r"\\\g<0>", _escape_mentions(text))
    return _LIST_NUMBER_PATTERN.sub(r"\1\\\2", escaped_text)


def _escape_bbcode(text: str) -> str:
    """Replace the square brackets in `text` with fullwidth ones, since BBCode has no escape syntax."""
    return _escape_mentions(text).replace("[", "［").replace("]", "］")


MARKUP_FORMATS = {
    "markdown": MarkupFormat(
        file_suffix=".md",
        escape=_escape_markdown,
        heading_delimiters=(("# ", ""), ("## ", "")),
        bold_delimiters=("**", "**"),
        bullet="- ",
    ),
    "bbcode": MarkupFormat(
        file_suffix=".txt",
        escape=_escape_bbcode,
        heading_delimiters=(("[b][u]", "[/u][/b]"), ("[b]", "[/b]")),
        bold_delimiters=("[b]", "[/b]"),
        bullet="• ",
    ),
    "text": MarkupFormat(
        file_suffix=".txt",
        escape=_escape_mentions,
        heading_delimiters=(("", ""), ("", "")),
        bold_delimiters=("", ""),
        bullet="• ",
    ),
}
