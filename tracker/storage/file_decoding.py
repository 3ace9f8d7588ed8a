"""Decoding of bytes to text and parsing of text as TOML, tolerant of the encodings and quirks of users' editors."""

import re
from typing import Any

import tomli
lazy import chardet  # takes 0.1 s to import, and a save does not need it

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import format_truncated_toml_value, truncate_text

# Mac Roman and the DOS code pages are excluded: Windows-1252, which French Excel writes, could be mistaken for them.
_DETECTABLE_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Terminal escape codes and the DOS end-of-file character must not make a file count as binary.
_CONTROL_TO_SPACE_TABLE = bytes.maketrans(b"\x1b\x1a", b"  ")
_MARKDOWN_FENCE_PATTERN = re.compile(r"^```\w*$", re.MULTILINE)
# French word processors insert a no-break space around `=`.
_KEY_AND_EQUALS_REGEX = r"(?m)^[\w. \t\xa0\u202f-]*+=[ \xa0\u202f]*"
# TOML and YAML would parse the bonus in `init = +2` as a score of 2.
_INITIATIVE_BONUS_REGEX = r"(?im)^([ \t-]*+init(?:iative)? *+[=:] *+)(\+[0-9]+)(?= *+(?:#.*)?$)"
_ERROR_POSITION_PATTERN = re.compile(r"at line ([0-9]+), column ([0-9]+)")
_STRING_OR_COMMENT_PATTERN = re.compile(r""""[^"\n]*+"?|'[^'\n]*+'?|#.*""")
# tomli takes seconds to parse millions of small values, which no real encounter contains.
_MAX_VALUE_COUNT = 200_000
_MAX_LINE_COUNT = 1_000_000
_MAX_INTEGER_BITS = 64


def detect_encoding(data: bytes) -> str:
    """Return the name of the encoding of `data`. Raise `UserError` if `data` is not text."""
    detection = chardet.detect(
        data.translate(_CONTROL_TO_SPACE_TABLE), include_encodings=_DETECTABLE_ENCODINGS, max_bytes=len(data) + 1
    )
    if not detection["encoding"]:
        raise _create_binary_file_error()
    return detection["encoding"]


def decode_text(data: bytes, encoding: str = "") -> str:
    """Decode and normalize the `data` of a user-supplied file, detecting its encoding if `encoding` is empty."""
    try:
        return normalize_file_text(data.decode(encoding or detect_encoding(data), "replace"))
    except LookupError, UnicodeError:
        raise UserError(
            "“{text}” is not an encoding: try utf-8, cp1252, mac_roman or cp850.", text=truncate_text(encoding)
        ) from None


def decode_utf8_with_fallback(data: bytes) -> str:
    """Decode `data` as UTF-8, which the tracker writes. Fall back to `decode_text` if an editor re-encoded it."""
    try:
        return normalize_file_text(data.decode())
    except UnicodeDecodeError, UserError:
        return decode_text(data)


def normalize_file_text(text: str) -> str:
    """Normalize the line endings of `text` and strip its BOM and Markdown fence. Raise `UserError` if it is binary."""
    if "\0" in text:
        raise _create_binary_file_error()
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").strip("\ufeff\x1a")
    # Text pasted from a forum is fenced. The fences become blank lines, which preserves the line numbers.
    if text.startswith("```") and not text.startswith("```statblock"):
        return _MARKDOWN_FENCE_PATTERN.sub("", text)
    return text


def _create_binary_file_error() -> UserError:
    return UserError("the file is binary or corrupted: expected text, such as UTF-8.")


def replace_toml_no_break_spaces(text: str) -> str:
    """Return `text` with regular spaces instead of no-break spaces in keys and around `=`."""
    if "\xa0" not in text and "\u202f" not in text:
        return text
    return re.sub(_KEY_AND_EQUALS_REGEX, lambda match: re.sub("[\xa0\u202f]", " ", match[0]), text)


def quote_initiative_bonuses(text: str) -> str:
    """Return `text` with each initiative bonus quoted, so that its `+` survives parsing."""
    return re.sub(_INITIATIVE_BONUS_REGEX, r'\1"\2"', text)


def parse_toml(text: str) -> dict[str, Any]:
    """Parse the hand-written TOML `text`. Raise `UserError` if it is invalid or exceeds a size limit."""
    if text.count("\n") > _MAX_LINE_COUNT:
        raise create_too_many_values_error(_("{limit} lines", limit=_MAX_LINE_COUNT))
    structure = _STRING_OR_COMMENT_PATTERN.sub("", text)
    if sum(structure.count(delimiter) for delimiter in "=,[") > _MAX_VALUE_COUNT:
        raise create_too_many_values_error(_("{limit} values", limit=_MAX_VALUE_COUNT))
    document = parse_toml_without_limits(replace_toml_no_break_spaces(text))
    for value in flatten_and_validate_depth(document):
        if isinstance(value, int) and value.bit_length() > _MAX_INTEGER_BITS:
            raise UserError(
                "{value} is out of range: the limit is one billion.", value=format_truncated_toml_value(value)
            )
    return document


def flatten_and_validate_depth(document: object) -> list[object]:
    """Return the values of `document` at every depth. Raise `UserError` if it exceeds `limits.MAX_NESTING_DEPTH`."""
    values: list[object] = []
    level_values: list[Any] = [document]
    for _depth in range(limits.MAX_NESTING_DEPTH + 1):
        child_values: list[Any] = []
        for value in level_values:
            if isinstance(value, dict):
                child_values += value.values()
            elif isinstance(value, list):
                child_values += value
        values += child_values
        level_values = child_values
    if level_values:
        raise create_nesting_depth_error()
    return values


def parse_toml_without_limits(text: str) -> dict[str, Any]:
    """Parse the TOML `text` with no size limit, as a save requires. Raise `UserError` if it is invalid."""
    try:
        return tomli.loads(text)
    except RecursionError:
        raise create_nesting_depth_error() from None
    except ValueError as error:
        match = _ERROR_POSITION_PATTERN.search(str(error))
        line, column = match.groups() if match else (text.count("\n") + 1, 1)
        raise UserError(
            "line {line}, column {column} is not valid TOML: look for a missing quote or a repeated key.",
            line=line,
            column=column,
        ) from None


def create_nesting_depth_error() -> UserError:
    return UserError("this file is nested more than {maximum} levels deep.", maximum=limits.MAX_NESTING_DEPTH)


def create_too_many_values_error(limit: Translatable) -> UserError:
    return UserError("the file exceeds the limit of {limit}: split it.", limit=limit)
