"""The tokenizer, which splits a command line into words and `key=value` pairs."""

import re
from collections.abc import Callable

from tracker.core.duration import is_duration_unit
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import truncate_text

WORD_PATTERN = re.compile(r'(?:"[^"]*"|[^\s"])+')
_KEY_VALUE_PATTERN = re.compile(r'([^"=]+)=(.*)', re.DOTALL)
_OPERATORS = ("+", "-", "*", "/", "−")
_ASSIGNMENT_OPERATORS = ("=", "+=", "-=")


def split_words(text: str) -> list[str]:
    """Split `text` into words, which keep their quotes. An assignment such as `hp = 12` becomes one word."""
    if text.count('"') % 2:
        raise UserError(
            'Unclosed double quote at “{value}”: expected a closing ".', value=truncate_text(text[text.rindex('"') :])
        )
    words: list[str] = []
    for word in WORD_PATTERN.findall(text):
        if words and _is_assignment_continuation(words[-1], word):
            words[-1] += word
        else:
            words.append(word)
    return words


def _is_assignment_continuation(previous_word: str, word: str) -> bool:
    return word.startswith(_ASSIGNMENT_OPERATORS) or (previous_word.endswith("=") and not parse_key_value(word))


def remove_quotes(text: str) -> str:
    return text.replace('"', "")


def parse_key_value(word: str) -> tuple[str, str] | None:
    """Return the key and the value of `word`, or None if it is not a `key=value` pair."""
    match = _KEY_VALUE_PATTERN.fullmatch(word)
    return (match[1], match[2]) if match else None


def partition_key_values(
    words: list[str], is_multiword_key: Callable[[str], bool], is_keyword: Callable[[str], object]
) -> tuple[list[str], list[tuple[str, str]]]:
    """Partition `words` into bare words and `(key, value)` pairs.

    A value can span several words (`hp=2d6 + 1`, `by=Jack le Borgne`), but ends at a keyword or a closing quote.
    """
    bare_words: list[str] = []
    pairs: list[tuple[str, str]] = []
    is_value_open = False
    for word in words:
        if pair := parse_key_value(word):
            pairs.append(pair)
            is_value_open = not word.endswith('"')
            continue
        if is_value_open and not is_keyword(word):
            key, value = pairs[-1]
            if is_multiword_key(key) or continues_formula_or_duration(value, word):
                pairs[-1] = (key, f"{value} {word}")
                continue
        bare_words.append(word)
        is_value_open = False
    return bare_words, pairs


def continues_formula_or_duration(value: str, word: str) -> bool:
    """Return whether `word` continues the formula or the duration that `value` begins."""
    if value.count("(") > value.count(")") or value.endswith(_OPERATORS) or word.startswith(_OPERATORS):
        return True
    return (value[-1:].isdigit() or value.endswith(")")) and is_duration_unit(word)


def quote_word(text: str) -> str:
    """Return `text` as one word of a command line: without its own quotes, and quoted if necessary."""
    text = remove_quotes(text)
    return f'"{text}"' if re.search(r"[\s,=@*]", text) else text
