"""The lexical level of an ability's line: its name, its tokens, and the list of a multiattack."""

import re
from collections.abc import Sequence
from itertools import takewhile

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import normalize_for_search, normalize_whitespace
from tracker.core.model.names import parse_name
from tracker.core.text.numbers import parse_integer
from tracker.engine.combat.ability_keywords import ABILITY_KEYWORD_ALIASES

STEP_FLAGS = ("temp", "pierce", "negates", "drains", "leeches")
# The flags that can appear between the name and the dice.
LEADING_FLAGS = ("sure", "reaction", "concentration", "ranged", "melee", *STEP_FLAGS)
# Aliases of those flags that are more likely to be part of a name: "Cri perçant".
_ADJECTIVES = ("percant", "perforant", "piercing")
# A flag that follows a preposition is part of the name: "Attaque à distance".
_PREPOSITIONS = ("a", "au", "de", "du", "en", "at", "in", "of")

_QUOTED_NAME_PATTERN = re.compile(r'["“«]([^"”»]+)["”»](.*)')
TO_HIT_PATTERN = re.compile(r"[-+][0-9]+|[0-9]+%")
STAT_TO_HIT_PATTERN = re.compile(r"\+[^\W\d]\w*(?:[-+]\w+)*")
_TOKEN_PATTERN = re.compile(r'(?:"[^"]*"|\S)+')
DICE_PATTERN = re.compile(r"[0-9]*\(?[0-9]*d[0-9%].*|(?:min|max)\(.*", re.IGNORECASE)
REPEAT_COUNT_PATTERN = re.compile(r"[x×]([0-9]+)", re.IGNORECASE)
_PARENTHESIZED_DAMAGE_PATTERN = re.compile(r"\(\s*DM\s*:?([^()]*)\)|\bDM\s*:?\s*\(([^()]*)\)")
_MULTIATTACK_ENTRY_PATTERN = re.compile(r"(?:([0-9]+) )?(.+?)(?: [x×]([0-9]+))?")


def split_attack_lines(text: str) -> tuple[str, ...]:
    """Split `text` at semicolons and newlines into non-empty lines with normalized whitespace."""
    return tuple(filter(None, map(normalize_whitespace, re.split("[;\n]", text))))


def quote_name_with_keywords(line: str) -> str:
    """Return `line` with the keywords before its dice quoted as part of its name, as version 3 parsed them."""
    name, tokens = split_name_and_tokens(line)
    keywords = list(takewhile(is_leading_keyword, tokens))
    if not keywords:
        return line
    written_name = " ".join([name, *keywords])
    return " ".join([f"“{written_name}”", *tokens[len(keywords) :]])


def normalize_line(line: str) -> str:
    """Return `line` with ASCII minus signs, no parentheses around "DM" damage and no space before "%"."""
    text = re.sub("[−–]", "-", line)
    text = _PARENTHESIZED_DAMAGE_PATTERN.sub(lambda match: f"DM {match[1] or match[2]}", text)
    return re.sub(r"(?<=[0-9])\s+%", "%", text)


def is_to_hit_damage_or_option(token: str) -> bool:
    """Return whether `token` is a to-hit, damage or an option, and therefore not part of a name."""
    token = token.rstrip(",")
    return bool(
        TO_HIT_PATTERN.fullmatch(token)
        or STAT_TO_HIT_PATTERN.fullmatch(token)
        or DICE_PATTERN.fullmatch(token)
        or token == "DM"
        or "=" in token
    )


def is_leading_keyword(token: str) -> bool:
    """Return whether `token` is a flag or a repeat count that can appear between the name and the dice."""
    is_flag = ABILITY_KEYWORD_ALIASES.find_id(token) in LEADING_FLAGS and normalize_for_search(token) not in _ADJECTIVES
    if is_flag and token.islower() and token.isalpha():
        return True
    return token[0] != "X" and REPEAT_COUNT_PATTERN.fullmatch(token) is not None


def has_unclosed_parenthesis(text: str) -> bool:
    return text.count("(") > text.count(")")


def split_name_and_tokens(text: str) -> tuple[str, list[str]]:
    """Split `text` into the ability's name, with its trailing colon if it has one, and the remaining tokens."""
    if match := _QUOTED_NAME_PATTERN.fullmatch(text):
        name, remainder = match.groups()
        if remainder.startswith(":"):
            name += ":"
        return name, _TOKEN_PATTERN.findall(remainder.lstrip(":"))
    name, colon, remainder = text.partition(":")
    if colon and not any(map(is_to_hit_damage_or_option, name.split())):
        return f"{name.strip()}:", _TOKEN_PATTERN.findall(remainder)
    tokens = _TOKEN_PATTERN.findall(text)
    name_length = _count_name_tokens(tokens)
    return " ".join(tokens[:name_length]), tokens[name_length:]


def _count_name_tokens(tokens: Sequence[str]) -> int:
    """Return the number of leading `tokens` that form an unquoted name."""
    count = next((index for index, token in enumerate(tokens) if is_to_hit_damage_or_option(token)), len(tokens))
    number_indexes = [index for index, token in enumerate(tokens) if index and token.isdecimal()]
    if number_indexes and not any(is_to_hit_damage_or_option(token) and "=" not in token for token in tokens):
        # With no to-hit and no dice, the first number is flat damage.
        count = min(count, number_indexes[0])
    precedes_to_hit = count < len(tokens) and TO_HIT_PATTERN.fullmatch(tokens[count]) is not None
    while count > 1 and is_leading_keyword(tokens[count - 1]):
        if normalize_for_search(tokens[count - 2]) in _PREPOSITIONS:
            break
        if precedes_to_hit and ABILITY_KEYWORD_ALIASES.find_id(tokens[count - 1]) == "sure":
            break
        count -= 1
    return count


def parse_multiattack_names(text: str) -> tuple[str, ...]:
    """Parse `text`, such as "Bite, 2 Claws", into one attack name per attack made."""
    attack_names: list[str] = []
    for entry in text.split(","):
        if match := _MULTIATTACK_ENTRY_PATTERN.fullmatch(entry.strip()):
            leading_count, name, trailing_count = match.groups()
            repeat_count = parse_attack_roll_count(leading_count or trailing_count or "1")
            attack_names += [parse_name(name.strip('"“”'))] * repeat_count
            validate_attack_roll_count(len(attack_names))
    return tuple(attack_names)


def parse_attack_roll_count(text: str) -> int:
    count = parse_integer(text, 1)
    validate_attack_roll_count(count)
    return count


def validate_attack_roll_count(count: int) -> None:
    """Raise `UserError` if `count` exceeds the limit of attack rolls per attack."""
    if count > limits.MAX_ATTACK_ROLLS_PER_ATTACK:
        raise UserError(
            "{count} strikes is too many: the limit is {limit} per attack.",
            count=count,
            limit=limits.MAX_ATTACK_ROLLS_PER_ATTACK,
        )
