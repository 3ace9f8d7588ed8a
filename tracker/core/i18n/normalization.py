"""Sanitization of user text for display, and normalization for matching."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
lazy from difflib import get_close_matches

# These two are not precompiled, because they are slow to compile and seldom needed.
_LINE_BREAK_REGEX = r"[\t-\r\x85\u2028\u2029]"
# Control characters, bidirectional overrides, byte-order marks, and the lone surrogates left by a decoding error.
_UNSAFE_CHARACTER_REGEX = r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff]"

_COLOR_CODE_PATTERN = re.compile(r"\x1b\[[0-9;]*m")
_IGNORED_CHARACTER_PATTERN = re.compile(r'[\s"«»“”\u0300-\u036f\u200b]')
_KEYWORD_PUNCTUATION_PATTERN = re.compile(r"[_\-.:()'%]")
_ASCII_TRANSLATION = str.maketrans({"œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "đ": "d", "’": "'", "‘": "'"})

_MAX_DECIMAL_BITS = 128
_MAX_FORMATTED_ITEMS = 20


def sanitize_text(text: str) -> str:
    """Return `text` as a single line, without any character that a terminal would interpret."""
    if text.isprintable():
        return text
    single_line = re.sub(_LINE_BREAK_REGEX, " ", strip_color_codes(text))
    return re.sub(_UNSAFE_CHARACTER_REGEX, "", single_line)


def strip_color_codes(text: str) -> str:
    """Return `text` without ANSI color codes, which text copied from a terminal may contain."""
    return _COLOR_CODE_PATTERN.sub("", text)


def normalize_whitespace(text: str) -> str:
    """Return `text` sanitized and in NFC form, with single spaces between words."""
    return unicodedata.normalize("NFC", " ".join(sanitize_text(text).split()))


@lru_cache(maxsize=8192)
def normalize_for_search(text: str) -> str:
    """Return `text` case-folded, without accents, double quotes or whitespace."""
    folded_text = unicodedata.normalize("NFKD", text).casefold().translate(_ASCII_TRANSLATION)
    return _IGNORED_CHARACTER_PATTERN.sub("", folded_text)


@lru_cache(maxsize=4096)
def normalize_keyword(text: str) -> str:
    """Normalize `text` for search and remove its punctuation, so that `Max HP`, `max_hp` and `max-hp` are equal."""
    return _KEYWORD_PUNCTUATION_PATTERN.sub("", normalize_for_search(text))


def truncate_text(text: str, max_length: int = 40) -> str:
    """Return `text` truncated to `max_length` characters, including the ellipsis."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def format_truncated_toml_value(value: object) -> str:
    """Return `value` in TOML notation, truncated for an error message."""
    match value:
        case bool():
            return str(value).lower()
        case str():
            return f'"{truncate_text(value)}"'
        case int() if value.bit_length() > _MAX_DECIMAL_BITS:  # str() raises ValueError above 4,300 digits
            return truncate_text(hex(value))
        case float():
            return f"{value:.15g}" if abs(value) > 1e9 else str(value)
        case Mapping():
            return "{…}" if value else "{}"
        case list() | tuple():
            items = value[:_MAX_FORMATTED_ITEMS]
            item_texts = (
                "[…]" if isinstance(item, list | tuple) else format_truncated_toml_value(item) for item in items
            )
            return f"[{truncate_text(', '.join(item_texts))}]"
    return truncate_text(str(value))


def escape_control_characters(toml_text: str) -> str:
    """Escape the C1 controls in `toml_text`, which TOML writers leave raw and a terminal would interpret."""
    return re.sub(r"[\x7f-\x9f]", lambda match: f"\\u{ord(match[0]):04x}", toml_text)


def find_closest_match(word: str, candidates: Iterable[str], min_similarity: float = 0.72) -> str | None:
    """Return the candidate most similar to `word`, or None if none of `candidates` reaches `min_similarity`."""
    candidate_by_key = {normalize_keyword(candidate): candidate for candidate in reversed(list(candidates))}
    matches = get_close_matches(normalize_keyword(truncate_text(word)), candidate_by_key, n=1, cutoff=min_similarity)
    return candidate_by_key[matches[0]] if matches else None
