"""JSON and YAML parsers that enforce size and nesting limits."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

lazy import yaml

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.storage.file_decoding import (
    create_nesting_depth_error,
    create_too_many_values_error,
    flatten_and_validate_depth,
    quote_initiative_bonuses,
)
from tracker.storage.files import create_file_size_error

_MAX_YAML_LENGTH = 2_000_000
_MAX_EXPANDED_VALUES = 500_000
# An aliased scalar counts as one more value for each run of this many characters.
_CHARACTERS_PER_VALUE = 10

_NON_WHITESPACE_PATTERN = re.compile(r"\S")


def parse_json(text: str) -> object:
    """Parse `text` as one JSON document, or as JSON Lines, which yields a list of documents."""
    document = _decode_json(text)
    flatten_and_validate_depth(document)  # Raises if the document is nested too deeply.
    return document


def _decode_json(text: str) -> object:
    try:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            return list(_iter_json_documents(text))
    except RecursionError:
        raise create_nesting_depth_error() from None
    except ValueError as error:
        raise UserError(
            "line {line}, column {column} is not valid JSON: export the file again.",
            line=getattr(error, "lineno", 1),
            column=getattr(error, "colno", 1),
        ) from None


def _iter_json_documents(text: str) -> Iterator[object]:
    decoder = json.JSONDecoder()
    offset = 0
    while match := _NON_WHITESPACE_PATTERN.search(text, offset):
        document, offset = decoder.raw_decode(text, match.start())
        yield document


def parse_yaml(text: str) -> object:
    """Return the YAML document in `text`, or a list of documents if there is not exactly one."""
    if len(text) > _MAX_YAML_LENGTH:
        raise create_file_size_error(_MAX_YAML_LENGTH)
    try:
        _validate_yaml_limits(yaml.parse(text, yaml.CSafeLoader))
        documents = list(yaml.load_all(quote_initiative_bonuses(text), yaml.CSafeLoader))
    except UserError:
        raise
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UserError(
            "line {line} of its YAML is not valid: look at its indents and quotes.", line=mark.line + 1 if mark else 1
        ) from None
    return documents[0] if len(documents) == 1 else documents


def _validate_yaml_limits(events: Iterable[Any]) -> None:
    """Raise `UserError` if the parser `events` nest too deeply or expand to too many values.

    An alias repeats the whole content of its anchor, so a few lines can expand to billions of values.
    """
    value_count = 0
    sizes_by_anchor: dict[str, int] = {}
    # The anchor of each open collection, and `value_count` at its start.
    open_collections: list[tuple[str | None, int]] = []
    for event in events:
        event_type = type(event).__name__
        value_count += sizes_by_anchor.get(event.anchor, _MAX_EXPANDED_VALUES) if event_type == "AliasEvent" else 1
        if event_type == "ScalarEvent":
            sizes_by_anchor[event.anchor] = 1 + len(event.value) // _CHARACTERS_PER_VALUE
        elif event_type in ("MappingStartEvent", "SequenceStartEvent"):
            open_collections.append((event.anchor, value_count))
        elif event_type in ("MappingEndEvent", "SequenceEndEvent"):
            anchor, start_count = open_collections.pop()
            sizes_by_anchor[anchor or ""] = value_count - start_count
        if len(open_collections) > limits.MAX_NESTING_DEPTH:
            raise create_nesting_depth_error()
        if value_count > _MAX_EXPANDED_VALUES:
            raise create_too_many_values_error(_("{limit} values", limit=_MAX_EXPANDED_VALUES))
