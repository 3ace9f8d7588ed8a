"""Line cleanup and block segmentation shared by the stat block importers."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tracker.core import limits
from tracker.core.i18n.normalization import normalize_for_search, normalize_whitespace
from tracker.importers.cells import strip_markup

# Format detection examines only this many leading characters.
MAX_DETECTION_LENGTH = 100_000

_SECTION_HEADINGS = {
    "caracteristiques", "attaques", "attaque", "capacites", "capacitesspeciales", "equipement", "description", "profil",
    "actions", "traits", "reactions", "bonusactions", "legendaryactions", "actionslegendaires", "actionsbonus",
    "combat", "abilityscores",
}  # fmt: skip
_CREATURE_SIZE_PATTERN = re.compile(
    r"(?:tiny|small|medium|large|huge|gargantuan) .*,|.*\b(?:de taille|taille) [A-Za-zè]+", re.IGNORECASE
)
_QUOTE_OR_BULLET_PATTERN = re.compile(r"^[>\s]*(?:[-•*] +)?")
_LAYOUT_MARKUP_PATTERN = re.compile(r"\||<br ?/?>|::|\{\{[\w,:#-]{0,80}|\}\}|\\(?:column|page)")
_RULE_OR_FENCE_PATTERN = re.compile(r"[-_:=\s*`]*|(?:```|~~~) ?[\w-]{1,30}\s*")
_MAX_NAME_LINE_LENGTH = 60
# A heading or paragraph that starts more lines than this above the stats belongs to the previous block.
_MAX_NAME_DISTANCE = 6


def split_lines_and_strip_markup(text: str) -> list[str]:
    """Split `text` into lines without Markdown, table or Homebrewery markup."""
    return [_strip_line_markup(line) for line in text.split("\n")]


def _strip_line_markup(line: str) -> str:
    line = _QUOTE_OR_BULLET_PATTERN.sub("", line[: limits.MAX_NOTE_LENGTH])
    line = _LAYOUT_MARKUP_PATTERN.sub(" ", line)
    return "" if _RULE_OR_FENCE_PATTERN.fullmatch(line) else normalize_whitespace(strip_markup(line))


def normalize_heading(line: str) -> str:
    return normalize_for_search(line.strip("#: "))


def is_section_heading(line: str) -> bool:
    return normalize_heading(line) in _SECTION_HEADINGS


def _is_name_candidate(line: str) -> bool:
    is_field = re.match(r"[^:#]{1,20}: \S", line)
    return (
        not is_field
        and 0 < len(line) <= _MAX_NAME_LINE_LENGTH
        and line[-1] not in ".!?:,;"
        and not is_section_heading(line)
        and not _CREATURE_SIZE_PATTERN.match(line)
    )


def find_name_line_index(lines: Sequence[str], anchor_index: int, min_index: int) -> int | None:
    """Return the index of the creature's name among `lines[min_index:anchor_index]`.

    Prefer the last Markdown heading, then the first line of the last paragraph, then the nearest short line.
    """
    candidates = [index for index in range(min_index, anchor_index) if _is_name_candidate(lines[index])]
    if not candidates:
        return None
    headings = [index for index in candidates if lines[index].startswith("#")]
    paragraph_starts = [index for index in candidates if index == 0 or not lines[index - 1]]
    for index in (*headings[-1:], *paragraph_starts[-1:]):
        if index == candidates[-1] or anchor_index - index <= _MAX_NAME_DISTANCE:
            return index
    return candidates[-1]


def iter_stat_blocks(lines: Sequence[str], anchor_indexes: Sequence[int]) -> Iterator[tuple[str, list[str]]]:
    """Yield the name (or "") and the non-empty lines of each stat block in `lines`.

    `anchor_indexes` locates a line that occurs exactly once in each block.
    """
    name_indexes = [
        find_name_line_index(lines, anchor_index, previous_index + 1)
        for previous_index, anchor_index in pairwise([-1, *anchor_indexes])
    ]
    start_indexes = [
        anchor_index if name_index is None else name_index
        for anchor_index, name_index in zip(anchor_indexes, name_indexes, strict=True)
    ]
    for name_index, (start, end) in zip(name_indexes, pairwise([*start_indexes, len(lines)]), strict=True):
        if name_index is None:
            yield "", list(filter(None, lines[start:end]))
        else:
            yield lines[name_index].strip("# "), list(filter(None, lines[start + 1 : end]))
