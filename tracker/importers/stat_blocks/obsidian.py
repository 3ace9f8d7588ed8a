"""The importer for `statblock` code blocks in an Obsidian note. The front matter supplies default field values."""

import re

from tracker.core.errors import UserError
from tracker.importers.documents import parse_yaml
from tracker.importers.roster_builder import RosterBuilder
from tracker.importers.tools import generic_sheet
from tracker.importers.tools.tool_format import JsonObject, import_creatures, list_json_objects

_BLOCK_PATTERN = re.compile(r"^[> ]*``` ?statblock[ \t]*\n(.*?)(?:^[> ]*```|\Z)", re.MULTILINE | re.DOTALL)
_FRONT_MATTER_PATTERN = re.compile(r"---[ \t]*\n(.*?)\n---", re.DOTALL)
# The Obsidian plugin allows unquoted links, which YAML would parse as lists. A real nested list has commas or quotes.
_LINK_PATTERN = re.compile(r"""!?\[\[(?:[^][|"\n]{1,200}\|)?([^][|,:"\n]{1,200})\]\]""")


def has_stat_blocks(text: str) -> bool:
    if _BLOCK_PATTERN.search(text):
        return True
    front_matter = _FRONT_MATTER_PATTERN.match(text)
    return bool(front_matter and re.search(r"^statblock: *true", front_matter[1], re.MULTILINE))


def import_stat_blocks(builder: RosterBuilder, text: str) -> None:
    heading = re.search(r"^# +(.+)", text, re.MULTILINE)
    defaults = {"name": heading[1] if heading else None, **_parse_front_matter(text)}
    creatures = []
    for match in _BLOCK_PATTERN.finditer(text):
        for fields in list_json_objects(_parse_yaml_code_block(match)):
            creatures.append(defaults | {key: value for key, value in fields.items() if value is not None})
    import_creatures(builder, generic_sheet.FORMAT, creatures or [defaults])


def _parse_front_matter(text: str) -> JsonObject:
    match = _FRONT_MATTER_PATTERN.match(text)
    if not match:
        return {}
    return next(iter(list_json_objects(parse_yaml(match[1]))), {})


def _parse_yaml_code_block(match: re.Match[str]) -> object:
    text = re.sub(r"(?m)^> ?", "", match[1])
    text = _LINK_PATTERN.sub(lambda link: link[1].replace("#", " ").strip(), text)
    try:
        return parse_yaml(text)
    except UserError:
        # Parse again with padding so that the error reports a line number in the note rather than in the block.
        preceding_line_count = match.string.count("\n", 0, match.start(1))
        return parse_yaml("\n" * preceding_line_count + text)


def is_markdown_with_front_matter(text: str) -> bool:
    """Return whether `text` is front matter followed by Markdown."""
    front_matter = _FRONT_MATTER_PATTERN.match(text)
    if not front_matter:
        return False
    return re.search(r"^(?:\*|_|>|[^\W\d][^:\n]*$)", text[front_matter.end() :], re.MULTILINE) is not None
