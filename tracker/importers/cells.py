"""Parsing and validation of table cells, including annotated numbers and values auto-converted to dates."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import normalize_whitespace, truncate_text
from tracker.core.limits import validate_text_length

_EMPTY_CELL_VALUES = {"", "-", "--", "---", "–", "—", "−", "n/a"}
_MONTH_REGEX = (
    r"(?:jan(?:v|vier|uary)?|f[eé]v(?:r|rier)?|feb(?:ruary)?|mar(?:s|ch)?|a[pv]r(?:il)?|ma[iy]|ju(?:in|ne?|ly?|il|illet)"
    r"|aug(?:ust)?|ao[uû]t?|sept?|oct|nov|d[eé]c|(?:septem|octo|novem|d[eé]cem)b(?:er|re))\.?"
)
_DATE_PATTERN = re.compile(
    rf"[0-9]{{4}}[-/][0-9]{{1,2}}[-/][0-9]{{1,2}}.*|[0-9]{{1,2}}([-/.])[0-9]{{1,2}}\1[0-9]{{2,4}}.*"
    rf"|[0-9]{{1,2}}[-/ ]{_MONTH_REGEX}(?:[-/ ][0-9]+)?|{_MONTH_REGEX}[-/ ][0-9]+|[0-9]+:[0-9]{{2}}(?::[0-9]{{2}})?",
    re.IGNORECASE,
)
_PARENTHESIZED_NOTE_PATTERN = re.compile(r"([-+−–]?[0-9][^(]*?)\s*\((.*)")
_TRAILING_NOTE_PATTERN = re.compile(r"([-+−–]?[0-9]+)(?:\s*[,;]\s*|\s+)(?![dDxX]\s*[0-9])[^\W\d].*")
_MODIFIER_PATTERN = re.compile(r"\s*([-+−–][0-9]+)\s*\*?\s*\)")
_REDUCTION_PATTERN = re.compile(r"\b(?:RD|DR)\s*([0-9]+)")
_LINK_PATTERN = re.compile(
    r"\[([^\[\]]{0,80})\]\([^()]{0,300}\)|\[\[(?:[^\[\]|]{1,200}\|)?([^\[\]|/]{1,80})\]\]|\[([^\W\d][^\[\]0-9]{2,40})\]"
)
# A parenthesis after one of these belongs to a formula and does not open a note.
_FORMULA_OPERATORS = ("+", "-", "*", "/", "min", "max")


class NumberCell(Struct, frozen=True):
    """A numeric cell, split into its value and the note that follows it."""

    value: str
    note: str = ""

    @property
    def ability_modifier(self) -> str | None:
        """The ability modifier in the note, such as `+2` in `14 (+2)`."""
        match = _MODIFIER_PATTERN.match(self.note)
        return match[1] if match else None

    @property
    def damage_reduction(self) -> str | None:
        """The damage reduction in the note, such as `3` in `20 (RD 3)`."""
        match = _REDUCTION_PATTERN.search(self.note)
        return match[1] if match else None


def is_empty_cell(text: str) -> bool:
    """Return whether `text` is blank or a placeholder such as `-` or `n/a`."""
    return text.strip().lower() in _EMPTY_CELL_VALUES


def reject_date_cell(text: str) -> None:
    """Raise `UserError` if `text` is a date or a time."""
    if _DATE_PATTERN.fullmatch(text.strip()):
        raise UserError(
            "“{text}” is a date: a spreadsheet makes one of a text such as 8/12. Format the column as text, and "
            "type it again.",
            text=truncate_text(text.strip()),
        )


def parse_number_cell(text: str) -> NumberCell:
    """Split `text` into a value and a note. Raise `UserError` if it is too long or is a date."""
    text = text.strip()
    validate_text_length(text, limits.MAX_NOTE_LENGTH)
    reject_date_cell(text)
    note = ""
    match = _PARENTHESIZED_NOTE_PATTERN.fullmatch(text)
    if match and not match[1].endswith(_FORMULA_OPERATORS):
        text, note = match.groups()
    if match := _TRAILING_NOTE_PATTERN.fullmatch(text):
        return NumberCell(match[1], text[match.end(1) :] + note)
    return NumberCell(text.rstrip("*† "), note)


def strip_markup(text: str) -> str:
    """Remove Markdown emphasis, links and HTML tags from `text`, and convert typographic minus signs to ASCII."""
    text = _LINK_PATTERN.sub(lambda link: next(filter(None, link.groups()), ""), text)
    text = re.sub(r"<[^<>]{0,200}>|\*{1,3}(?=\w)|(?<=[\w.:)])\*{1,3}|\b_+|_+\b", "", text)
    return re.sub("[−–‑]", "-", text)


def sanitize_and_truncate_for_attack_line(text: str) -> str:
    """Remove the delimiters of an attack line from `text` and truncate it to `limits.MAX_NAME_LENGTH`."""
    return normalize_whitespace(re.sub(r'[,;:"“”«»=]', " ", text))[: limits.MAX_NAME_LENGTH].strip(" .")


def format_attack_name(name: str) -> str:
    """Sanitize `name`, and quote it if the attack parser would otherwise read part of it as a value."""
    name = sanitize_and_truncate_for_attack_line(name)
    return f"“{name}”" if re.search(r"[0-9]|\bDM\b", name) else name


def format_cell_value(value: object) -> str:
    """Return the scalar `value` as a user would type it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def validate_cell_count(cell_count: int) -> None:
    """Raise `UserError` if `cell_count` exceeds `limits.MAX_TABLE_CELLS`.

    Tables are stored as dense grids, so empty cells use memory and must be counted too.
    """
    if cell_count > limits.MAX_TABLE_CELLS:
        raise UserError(
            "this table spans more than {max_count} cells from A1 to the last one filled: split it, or copy the "
            "combatants to a new sheet.",
            max_count=limits.MAX_TABLE_CELLS,
        )


def iter_rows_enforcing_cell_limit(rows: Iterable[list[str]]) -> Iterator[list[str]]:
    """Yield `rows`, and raise `UserError` as soon as the non-empty cells span more than `limits.MAX_TABLE_CELLS`."""
    column_count = 0
    for row_count, row in enumerate(rows, 1):
        if "".join(row[column_count:]).strip():
            column_count = next(width for width in range(len(row), 0, -1) if row[width - 1].strip())
        if "".join(row).strip():
            validate_cell_count(row_count * column_count)
        yield row
