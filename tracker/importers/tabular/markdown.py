"""Extraction of tables, with their enclosing headings, from Markdown text."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from tracker.core import limits
from tracker.core.i18n.normalization import normalize_whitespace
from tracker.importers.cells import strip_markup, validate_cell_count
from tracker.importers.tabular.layout import DataTable

_DELIMITER_CELL_PATTERN = re.compile(r":?-+:?")
_HEADING_PATTERN = re.compile(r"(#{1,6}) +(.*)")
_UNESCAPED_PIPE_PATTERN = re.compile(r"(?<!\\)\|")
_LINE_BREAK_PATTERN = re.compile(r"<br ?/?>")
# A line that is entirely bold or ends with a colon is treated as a heading of the lowest level.
_CAPTION_PATTERN = re.compile(r"\*\*[^*]{1,60}\*\*:?|[^|.]{1,60}:")
_CAPTION_LEVEL = 7
_HP_LABEL_PATTERN = re.compile(r"HP|PV|hit points|points de vie", re.IGNORECASE)
_MAX_PROSE_LENGTH = 200


def has_markdown_table(text: str) -> bool:
    return any(_iter_tables(text))


def has_transposed_hp_table(text: str) -> bool:
    """Return whether a table in `text` has one row of HP for several names, which resembles a stat block line."""
    return any(_is_hp_row(row) for table in _iter_tables(text) for _row_number, row in table.rows)


def _iter_tables(text: str) -> Iterator[DataTable]:
    if "|" in text:
        yield from (part for part in iter_tables_and_prose(text) if isinstance(part, DataTable))


def _is_hp_row(row: list[str]) -> bool:
    label, *values = row
    return len(values) > 1 and bool(_HP_LABEL_PATTERN.fullmatch(label)) and all(cell[:1].isdigit() for cell in values)


def _is_delimiter_row(line: str) -> bool:
    """Return whether `line` is the row of dashes under a header. Single dashes may be empty cells, so do not count."""
    if "|" not in line or not ("--" in line or ":-" in line or "-:" in line):
        return False
    return all(map(_DELIMITER_CELL_PATTERN.fullmatch, _split_row_into_raw_cells(line)))


def _split_row_into_raw_cells(line: str) -> list[str]:
    content = line.strip("> \t\r").removeprefix("|").removesuffix("|")
    return [cell.strip() for cell in _UNESCAPED_PIPE_PATTERN.split(content)]


def _parse_cells(line: str) -> list[str]:
    cells = (_LINE_BREAK_PATTERN.sub("; ", cell).replace("\\|", "|") for cell in _split_row_into_raw_cells(line))
    # An oversized cell is left unprocessed because its parser rejects it later.
    return [cell if len(cell) > limits.MAX_NOTE_LENGTH else strip_markup(cell).strip("*` ") for cell in cells]


def _normalize_prose(line: str) -> str:
    return normalize_whitespace(strip_markup(line[:_MAX_PROSE_LENGTH]))


def _validate_table_sizes(lines: Sequence[str]) -> None:
    """Raise `UserError` if a table in `lines` has too many cells. Counting pipes is faster than parsing cells."""
    for is_table, group in groupby(lines, lambda line: "|" in line):
        rows = [line.strip("> \t\r|") for line in group if is_table and not _is_delimiter_row(line)]
        column_count = max((row.count("|") - row.count("\\|") + 1 for row in rows), default=0)
        validate_cell_count(len(rows) * column_count)


def _is_header_row(lines: Sequence[str], index: int, *, is_in_table: bool) -> bool:
    line = lines[index]
    if "|" not in line or not _is_delimiter_row(lines[index + 1]) or _is_delimiter_row(line):
        return False
    previous_line = lines[index - 1]
    if "|" not in previous_line or _HEADING_PATTERN.match(previous_line):
        return True
    # A delimiter row may also separate two data rows, so inside a table a header must be text under a numeric row.
    return is_in_table and bool(re.search("[0-9]", previous_line)) and not re.search("[0-9]", line)


def _parse_heading(line: str) -> tuple[int, str] | None:
    """Return the level and raw title of `line` if it is a heading or a caption."""
    if match := _HEADING_PATTERN.match(line):
        return len(match[1]), match[2]
    if _CAPTION_PATTERN.fullmatch(line.strip()):
        return _CAPTION_LEVEL, line
    return None


def iter_tables_and_prose(text: str) -> Iterator[DataTable | str]:
    """Yield each table and each line of prose in `text`. Row numbers are line numbers."""
    # The extra blank line ends the last table, and is also what index -1 refers to before the first line.
    lines = [*text.split("\n"), ""]
    _validate_table_sizes(lines)
    titles_by_level: dict[int, str] = {}
    table: DataTable | None = None
    for index, line in enumerate(lines):
        is_header = _is_header_row(lines, index, is_in_table=table is not None)
        if table and (is_header or "|" not in line):
            yield table
            table = None
        if is_header:
            table = DataTable([], tuple(titles_by_level.values()))
        if table:
            cells = [] if _is_delimiter_row(line) else _parse_cells(line)
            if any(cells):
                table.rows.append((index + 1, cells))
        elif heading := _parse_heading(line):
            new_level, new_title = heading
            titles_by_level = {level: title for level, title in titles_by_level.items() if level < new_level}
            titles_by_level[new_level] = _normalize_prose(new_title).strip("#*: ")
        elif re.search(r"\w", line):
            yield _normalize_prose(line)
