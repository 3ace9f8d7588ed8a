"""The parser for multiattack text. The parsed steps must add up to the stated number of attacks."""

import re
from collections.abc import Iterable, Mapping, Sequence

from tracker.core.i18n.normalization import normalize_for_search
from tracker.importers.prose import patterns

# The name and repeat count of each attack.
type MultiattackSteps = list[tuple[str, int]]

_NUMBER_WORDS = (
    ("one", "a", "an", "un", "une"),
    ("two", "deux"),
    ("three", "trois"),
    ("four", "quatre"),
    ("five", "cinq"),
    ("six",),
    ("seven", "sept"),
    ("eight", "huit"),
)
_COUNTS_BY_WORD = {word: count for count, words in enumerate(_NUMBER_WORDS, 1) for word in (*words, str(count))}
_COUNTS_BY_WORD |= {"once": 1, "twice": 2}
_COUNT_REGEX = rf"\b({'|'.join(_COUNTS_BY_WORD)})\b"
_NAME_REGEX = r"([^\W\d]{1,20}(?:[ -][^\W\d]{1,20})?)"
_PREPOSITION_REGEX = r"(?:with|to|using|avec|de|d['’]|au|à la|à l['’]) ?(?:(?:its|his|her|their|an?|sa|son|ses) )?"
_STEP_PATTERN = re.compile(
    rf"{_COUNT_REGEX}(?: (?:\w{{1,12}} )?(?:attacks?|attaques?(?: au corps à corps"
    rf"| à distance)?))?,? (?:each )?{_PREPOSITION_REGEX}{_NAME_REGEX}"
    rf"|{_COUNT_REGEX} {_NAME_REGEX} attacks?",
    re.IGNORECASE,
)
_TOTAL_ATTACK_COUNT_PATTERN = re.compile(
    rf"{_COUNT_REGEX} (?:(melee|ranged|weapon) )?(?:attacks|attaques)(?: (au corps|à distance))?", re.IGNORECASE
)
_ALTERNATIVE_PATTERN = re.compile(rf"\b(?:or|ou) (?=(?:it makes )?{_COUNT_REGEX})", re.IGNORECASE)
_EXTRA_ATTACK_PATTERN = re.compile(r"can also make", re.IGNORECASE)
# An alternative set of attacks, or an attack that depends on the results of the others.
_UNSUPPORTED_CLAUSE_PATTERN = re.compile(
    r"\b(?:or|ou|alternatively|replace|swap|instead|in place|remplacer?|à la place|au lieu)\b"
    r"|\b(?:If|Si) [^.,]{1,30} (?:hits?|touchen?t?|is grappling)\b",
    re.IGNORECASE,
)
_TITLE_PATTERN = re.compile(r"multi-?attack|attaques? multiples?", re.IGNORECASE)


def is_multiattack_title(title: str) -> bool:
    return _TITLE_PATTERN.match(title) is not None


def has_unsupported_clause(text: str) -> bool:
    return _UNSUPPORTED_CLAUSE_PATTERN.search(text) is not None


def find_attack_name(phrase: str, names: Iterable[str]) -> str | None:
    """Return the item of `names` that `phrase` refers to, such as Claw for `its claws` or Tail Barb for `its barb`."""
    phrase_stems = _list_word_stems(phrase)
    stems_by_name = {name: _list_word_stems(name) for name in names}
    for query in (phrase_stems, phrase_stems[:1], phrase_stems[1:]):
        exact_matches = [name for name, stems in stems_by_name.items() if stems == query]
        partial_matches = [name for name, stems in stems_by_name.items() if query and set(query) <= set(stems)]
        if matches := exact_matches or partial_matches:
            return matches[0]
    return None


def _list_word_stems(text: str) -> list[str]:
    words = re.findall(r"[^\W\d]+", text.partition("(")[0])
    return [re.sub("(?:ves|es|s|f|e)$", "", normalize_for_search(word)) for word in words]


def parse_multiattack_steps(
    text: str, lines_by_name: Mapping[str, str], fallback_steps: Sequence[tuple[str, int]] = ()
) -> MultiattackSteps:
    """Return the steps of the first alternative in `text`, or an empty list if they do not match the stated total.

    `fallback_steps`, from the structured data of a file, are tried if the steps in `text` are missing or do not match.
    """
    sentences = [
        sentence for sentence in patterns.split_sentences(text) if re.search(r"attack|attaque", sentence, re.IGNORECASE)
    ]
    first_alternative = _ALTERNATIVE_PATTERN.split(sentences[0])[0] if sentences else ""
    named_steps = _parse_named_steps(first_alternative, lines_by_name)
    candidates = [named_steps, _resolve_step_names(fallback_steps, lines_by_name)]

    if total := _TOTAL_ATTACK_COUNT_PATTERN.search(first_alternative):
        total_count = _COUNTS_BY_WORD[total[1].lower()]
        is_ranged = (total[2] or total[3] or "").lower() in ("ranged", "à distance")
        attack_names = [
            name for name, line in lines_by_name.items() if line[0] in "+-" and (" ranged" in line) == is_ranged
        ]
        if attack_names and not named_steps:
            candidates.append([(attack_names[0], total_count)])
        candidates = [steps for steps in candidates if sum(count for _name, count in steps) == total_count]

    extra_steps = []
    for sentence in filter(_EXTRA_ATTACK_PATTERN.search, sentences[1:]):
        extra_steps += _parse_named_steps(sentence, lines_by_name)
    steps = next(filter(None, candidates), None)
    return steps + extra_steps if steps else []


def _parse_named_steps(sentence: str, lines_by_name: Mapping[str, str]) -> MultiattackSteps:
    # In "three attacks: one with…", the first number is the total and not a step.
    if re.search(rf"(?:attacks|attaques) ?[:,-] ?(?:only )?{_COUNT_REGEX}", sentence):
        sentence = re.split(r"(?<=attacks)[:,-]|(?<=attaques) ?:", sentence)[-1]
    steps = [
        (match[2] or match[4], _COUNTS_BY_WORD[(match[1] or match[3]).lower()])
        for match in _STEP_PATTERN.finditer(sentence)
    ]
    return _resolve_step_names(steps, lines_by_name)


def _resolve_step_names(steps: Iterable[tuple[str, int]], lines_by_name: Mapping[str, str]) -> MultiattackSteps:
    """Replace the phrase of each of `steps` with the name of its attack, dropping steps that match none."""
    resolved_steps = []
    for phrase, count in steps:
        if name := find_attack_name(phrase, lines_by_name):
            resolved_steps.append((name, count))
    return resolved_steps


def format_multiattack_steps(steps: MultiattackSteps) -> str:
    return ", ".join(name if count == 1 else f"{name} x{count}" for name, count in steps)
