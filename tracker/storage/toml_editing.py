"""Removal of tables from a user's TOML text, preserving its comments."""

from collections.abc import Callable
from itertools import takewhile
from typing import Any

import tomlkit
from tomlkit.items import AoT


def remove_toml_tables(text: str, matches_key: Callable[[str], bool], should_remove: Callable[[Any], bool]) -> str:
    """Return `text` without the tables that satisfy `should_remove`, under the keys that satisfy `matches_key`.

    The remaining tables are written as `[[key]]`, so that more can be appended.
    """
    document = tomlkit.parse(text)
    for key in list(filter(matches_key, document)):
        tables: Any = document[key]
        if not isinstance(tables, AoT):
            value = tables.unwrap()
            tables = tomlkit.item(value if isinstance(value, list) else [value])
            document[key] = tables
        for index in reversed(range(len(tables))):
            if should_remove(tables[index]):
                _remove_table_keeping_comments(document, tables, index)
    return tomlkit.dumps(document)


def _remove_table_keeping_comments(document: tomlkit.TOMLDocument, tables: AoT, index: int) -> None:
    """Delete `tables[index]` but keep its trailing comments, which describe the next table."""
    trailing_entries = takewhile(lambda entry: entry[0] is None, reversed(tables[index].value.body))
    comments = "".join(reversed([item.as_string() for _, item in trailing_entries])).lstrip("\n")
    if index + 1 < len(tables):
        next_table = tables[index + 1]
        next_table.trivia.indent = comments + next_table.trivia.indent
    elif comments:
        document.add(tomlkit.ws(comments))
    del tables[index]
