"""Table layout inference: header detection, orientation and the key of each column."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest

from msgspec import Struct

from tracker.commands.parsing.stats import list_stat_keys
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import normalize_for_search, normalize_whitespace, truncate_text
from tracker.core.text.suggestions import build_unknown_name_error
from tracker.engine.game_terms import SIDE_ALIASES
from tracker.engine.ruleset import Ruleset
from tracker.importers.cells import is_empty_cell
from tracker.importers.roster_builder import ImportOptions
from tracker.importers.tabular.headers import (
    EXTRA_COLUMN_KEYS,
    MAX_HEADER_LENGTH,
    PARTY_NAMES_COLUMN,
    PLAYER_COLUMN,
    REPEATABLE_COLUMN_KEYS,
    TITLE_COLUMN,
    HeaderMatch,
    match_header_to_column_key,
)

# The one-based number of a row in its file, and its cells.
type NumberedRow = tuple[int, list[str]]

# The header is searched for in this many leading rows.
_MAX_HEADER_SEARCH_ROWS = 30
_MAX_COLUMNS = 200
_NUMBER_PATTERN = re.compile(r"[-+]?[0-9][0-9.,/d+ ]*")
_TEAM_HEADERS = ("team", "equipe", "faction")
# A header's score is its number of distinct keys, plus this bonus if it has an exact name column.
NAME_COLUMN_SCORE_BONUS = 1_000


class MissingHeaderError(UserError):
    """Raised when a table has no recognizable header and `columns=` is not given."""

    def __init__(self, first_row: Sequence[str]) -> None:
        super().__init__(
            "no known column in “{value}”: add a header, or give columns=name,hp",
            value=truncate_text(", ".join(first_row)),
        )
        self.first_row = first_row

    def with_location(self, location: Translatable) -> UserError:
        # Preserve the exception type so that the UI can prompt for the columns.
        error = MissingHeaderError(self.first_row)
        error.message = super().with_location(location).message
        return error


class TableColumn(Struct):
    """A column and the key that it maps to. An empty `key` means that the column is ignored."""

    index: int
    title: str
    key: str = ""
    is_exact_match: bool = False

    def get_cell(self, row: list[str]) -> str:
        return row[self.index].strip() if self.index < len(row) else ""

    def list_non_empty_cells(self, rows: Iterable[NumberedRow]) -> list[str]:
        cells = (self.get_cell(row) for _row_number, row in rows)
        return [cell for cell in cells if not is_empty_cell(cell)]


class DataTable(Struct):
    """The raw rows of one table. In a file with several tables, the first row is the header."""

    rows: list[NumberedRow]
    # The enclosing headings, from outermost to innermost.
    headings: tuple[str, ...] = ()

    @property
    def first_row(self) -> list[str]:
        return self.rows[0][1]

    @property
    def nearest_heading(self) -> str:
        return self.headings[-1] if self.headings else ""


class TableLayout(Struct):
    """The header, mapped columns and data rows of a table, with one combatant per row."""

    header: list[str]
    columns: list[TableColumn]
    rows: list[NumberedRow]
    is_transposed: bool = False
    # Whether the name column has a header such as "Players".
    is_party_table: bool = False

    def list_non_empty_cells(self, column: TableColumn) -> list[str]:
        return column.list_non_empty_cells(self.rows)

    def find_column(self, key: str) -> TableColumn | None:
        return next((column for column in self.columns if column.key == key), None)


def iter_non_empty_rows(rows: Iterable[list[str]]) -> Iterator[NumberedRow]:
    return ((row_number, row) for row_number, row in enumerate(rows, 1) if row and "".join(row).strip())


def is_comment_row(row: list[str]) -> bool:
    return row[0].lstrip().startswith("#")


def _is_data_row(row: list[str], header: list[str]) -> bool:
    """Return whether `row` is not a comment. `#1 Henchman,8` is data if it is as wide as `header`, unlike `# Orc,8`."""
    if not is_comment_row(row):
        return True
    if row[0].lstrip().startswith(("# ", "##")):
        return False
    return len(row) == len(header) and _has_values_after_first_cell(row)


def _has_values_after_first_cell(row: list[str]) -> bool:
    """Return whether any cell of `row` after the first is non-blank."""
    return bool("".join(row[1:]).strip())


def _list_leading_rows(rows: Sequence[NumberedRow]) -> list[list[str]]:
    return [row for _row_number, row in rows[:_MAX_HEADER_SEARCH_ROWS]]


def _list_header_matches(ruleset: Ruleset, titles: Sequence[str]) -> list[HeaderMatch]:
    # Truncating first keeps long cells out of the cache of `match_header_to_column_key`.
    return list(
        filter(
            None, (match_header_to_column_key(ruleset, title[:MAX_HEADER_LENGTH]) for title in titles[:_MAX_COLUMNS])
        )
    )


def _score_row_as_header(ruleset: Ruleset, row: Sequence[str]) -> int:
    """Return the score of `row` as a header, or 0 if it looks like prose or data."""
    matches = _list_header_matches(ruleset, row)
    key_count = len({match.key for match in matches})
    if HeaderMatch("name", is_exact=True) in matches:
        return NAME_COLUMN_SCORE_BONUS + key_count
    if not matches or any(_NUMBER_PATTERN.fullmatch(cell.strip()) for cell in row[:_MAX_COLUMNS]):
        return 0
    if len(row) == 1:
        is_name_header = matches[0].key in (PARTY_NAMES_COLUMN, TITLE_COLUMN, "name") and not row[0].startswith("#")
        return key_count if is_name_header else 0
    return key_count


def compute_header_score_and_width(ruleset: Ruleset, rows: Iterable[list[str]]) -> tuple[int, int]:
    """Return the best header score and the minimum width of the leading `rows`, to rank delimiters and sheets."""
    leading_rows = list(islice(iter_non_empty_rows(rows), _MAX_HEADER_SEARCH_ROWS))
    widths = [len(row) for _row_number, row in leading_rows if not is_comment_row(row)]
    row_scores, transposed_score = _score_header_candidates(ruleset, leading_rows)
    return max(*row_scores, transposed_score, 0), min(widths, default=0)


def _score_header_candidates(ruleset: Ruleset, rows: Sequence[NumberedRow]) -> tuple[list[int], int]:
    """Return the header score of each leading row, and that of the first column or 0 if the table is not transposed."""
    leading_rows = _list_leading_rows(rows)
    row_scores = [_score_row_as_header(ruleset, row) for row in leading_rows]
    labels = [row[0] for row in leading_rows if len(row) > 1 and not is_comment_row(row)]
    column_score = _score_row_as_header(ruleset, ["", *labels])
    column_key_count = column_score % NAME_COLUMN_SCORE_BONUS
    row_key_count = max(row_scores, default=0) % NAME_COLUMN_SCORE_BONUS
    if column_key_count > row_key_count and (column_key_count > 1 or not any(row_scores)):
        return row_scores, column_score + NAME_COLUMN_SCORE_BONUS
    return row_scores, 0


def _is_transposed(ruleset: Ruleset, table: DataTable) -> bool:
    _row_scores, transposed_score = _score_header_candidates(ruleset, table.rows)
    return transposed_score > 0


def collect_header_keys(ruleset: Ruleset, table: DataTable) -> set[str]:
    """Return the column keys in the header of `table`, which is its first column if it is transposed."""
    titles = [row[0] for row in _list_leading_rows(table.rows)] if _is_transposed(ruleset, table) else table.first_row
    return {match.key for match in _list_header_matches(ruleset, titles)}


def _is_unambiguous_header(ruleset: Ruleset, row: list[str]) -> bool:
    """Return whether `row` is certainly a header, and not a combatant or a heading."""
    cells = [cell for cell in row[:_MAX_COLUMNS] if cell.strip()]
    if len(cells) < 2 or is_comment_row(row):
        return False
    if any(re.search("[0-9]", cell) or SIDE_ALIASES.find_id(cell) for cell in cells):
        return False
    score = _score_row_as_header(ruleset, cells)
    return score >= NAME_COLUMN_SCORE_BONUS or (score > 1 and 2 * score >= len(cells))


def split_into_tables(ruleset: Ruleset, sheet: Iterable[list[str]], options: ImportOptions) -> list[DataTable]:
    """Split `sheet` into tables. A new table starts after an empty row, at a new header or the heading above it."""
    rows = list(islice(iter_non_empty_rows(sheet), 2 * options.max_count + _MAX_HEADER_SEARCH_ROWS))
    header_index = next(
        (index for index, row in enumerate(_list_leading_rows(rows)) if _is_unambiguous_header(ruleset, row)), None
    )
    if header_index is None:
        return [DataTable(rows)]

    def is_after_empty_row(index: int) -> bool:
        return rows[index][0] > rows[index - 1][0] + 1

    def get_headings(index: int) -> tuple[str, ...]:
        """Return the heading in the row before `index` as a one-item tuple, or an empty tuple."""
        if index == 0:
            return ()
        cells = [normalize_whitespace(cell).strip("#-=*: ") for cell in rows[index - 1][1] if cell.strip()]
        is_heading = len(cells) == 1 and (index - 1 <= header_index or is_after_empty_row(index - 1))
        return tuple(cells) if is_heading else ()

    tables = [DataTable([rows[header_index]], get_headings(header_index))]
    for index in range(header_index + 1, len(rows)):
        table = tables[-1]
        _row_number, row = rows[index]
        is_separated = is_after_empty_row(index) or (is_after_empty_row(index - 1) and get_headings(index))
        if is_separated and len(table.rows) > 1 and row != table.first_row and _is_unambiguous_header(ruleset, row):
            headings = get_headings(index)
            if headings:
                table.rows.pop()
            tables.append(DataTable([], headings))
        tables[-1].rows.append(rows[index])
    if len(tables) == 1 or _is_transposed(ruleset, tables[0]):
        return [DataTable(rows)]
    return tables


def infer_table_layout(ruleset: Ruleset, rows: list[NumberedRow], options: ImportOptions) -> TableLayout:
    """Find the header of `rows` and map each column to a key, using `options.columns` if it is set.

    Raise `MissingHeaderError` if there is neither, and `UserError` if there is no name column or a duplicate column.
    """
    row_scores, transposed_score = _score_header_candidates(ruleset, rows)
    is_transposed = transposed_score > 0
    if is_transposed:
        rows = _filter_and_transpose_stat_rows(rows)
    header: list[str] = []
    if rows and (is_transposed or any(row_scores)):
        header_index = 0 if is_transposed else row_scores.index(max(row_scores))
        _row_number, header = rows[header_index]
        rows = rows[header_index + 1 :]
    data_rows = [(row_number, row) for row_number, row in rows if _is_data_row(row, header)]
    if not header and not options.columns:
        raise MissingHeaderError(data_rows[0][1] if data_rows else [])

    if header:
        titles = header[:_MAX_COLUMNS]
    else:
        titles = [""] * max([len(options.columns), *map(len, _list_leading_rows(data_rows))])
    columns = [TableColumn(index, truncate_text(normalize_whitespace(title))) for index, title in enumerate(titles)]
    layout = TableLayout(header, columns, data_rows, is_transposed)
    if options.columns:
        _assign_explicit_keys(ruleset, layout, options.columns)
    else:
        _assign_keys_from_header(ruleset, layout)
    _unmap_duplicate_columns(layout)
    _assign_name_column(layout)
    return layout


def _filter_and_transpose_stat_rows(rows: Sequence[NumberedRow]) -> list[NumberedRow]:
    stat_rows = [
        row for _row_number, row in rows[:_MAX_COLUMNS] if _has_values_after_first_cell(row) and not is_comment_row(row)
    ]
    return list(iter_non_empty_rows(map(list, zip_longest(*stat_rows, fillvalue=""))))


def _assign_explicit_keys(ruleset: Ruleset, layout: TableLayout, column_names: Sequence[str]) -> None:
    if len(column_names) > len(layout.columns):
        raise UserError(
            "columns= names {named} columns, and the file has {count}.",
            named=len(column_names),
            count=len(layout.columns),
        )
    for column, name in zip(layout.columns, column_names, strict=False):
        if is_empty_cell(name):
            continue
        match = match_header_to_column_key(ruleset, name)
        if not match:
            valid_names = ruleset.alias_tables["stat"].list_keywords(list_stat_keys(ruleset))
            raise build_unknown_name_error(
                _("“{word}” is not a stat."), name, valid_names, _("Try hp, init, side or level.")
            )
        column.key = match.key
        column.is_exact_match = True
        column.title = column.title or name


def _assign_keys_from_header(ruleset: Ruleset, layout: TableLayout) -> None:
    """Map each column of `layout` by its header, unless its cells contradict the match."""
    for column in layout.columns:
        match = match_header_to_column_key(ruleset, layout.header[column.index][:MAX_HEADER_LENGTH])
        if not match:
            continue
        column.key = match.key
        column.is_exact_match = match.is_exact
        cells = layout.list_non_empty_cells(column)
        expects_numbers = match.key not in ("name", *EXTRA_COLUMN_KEYS, *REPEATABLE_COLUMN_KEYS)
        if match.key == "side" and (normalize_for_search(column.title) in _TEAM_HEADERS or not match.is_exact):
            column.key = "side" if any(map(SIDE_ALIASES.find_id, cells)) else ""
        elif match.key == "armor" and cells and all(re.fullmatch(r"[1-9][0-9]*(?: *\(.*)?", cell) for cell in cells):
            column.key = "defense"
            column.is_exact_match = False
        elif not match.is_exact and expects_numbers and not _is_mostly_numeric(cells):
            column.key = ""


def _is_mostly_numeric(cells: Sequence[str]) -> bool:
    numeric_count = sum(1 for cell in cells if re.match(r"[-+−–]?[0-9]|[dD][0-9]", cell))
    return 2 * numeric_count > len(cells)


def _unmap_duplicate_columns(layout: TableLayout) -> None:
    """Keep one column per key, preferring an exact match. Raise `UserError` if two columns match exactly."""
    columns_by_key: dict[str, TableColumn] = {}
    for column in sorted(layout.columns, key=lambda column: not column.is_exact_match):
        if not column.key or column.key in REPEATABLE_COLUMN_KEYS:
            continue
        first_column = columns_by_key.setdefault(column.key, column)
        if first_column is column:
            continue
        if column.is_exact_match:
            raise UserError(
                "two columns mean the same ({columns}): remove or rename one.",
                columns=[first_column.title, column.title],
            )
        column.key = ""


def _assign_name_column(layout: TableLayout) -> None:
    """Ensure that `layout` has a name column, then remap or unmap the other candidates."""
    if not layout.find_column("name"):
        name_column = _find_fallback_name_column(layout)
        if not name_column:
            raise UserError(
                "no name column in “{value}”: expected Name, Nom, Character or Personnage.",
                value=truncate_text(", ".join(column.title for column in layout.columns)),
            )
        layout.is_party_table = name_column.key in (PARTY_NAMES_COLUMN, PLAYER_COLUMN)
        name_column.key = "name"
        name_column.is_exact_match = False
    for column in layout.columns:
        if column.key == PARTY_NAMES_COLUMN and normalize_for_search(column.title) in ("players", "joueurs"):
            column.key = PLAYER_COLUMN
        elif column.key in (TITLE_COLUMN, PARTY_NAMES_COLUMN):
            column.key = ""


def _find_fallback_name_column(layout: TableLayout) -> TableColumn | None:
    """Return the first of: a title column, a party column, an unmapped text column, a player column."""
    if column := layout.find_column(TITLE_COLUMN) or layout.find_column(PARTY_NAMES_COLUMN):
        return column
    for column in layout.columns:
        cells = layout.list_non_empty_cells(column)
        if not column.key and cells and not any(map(_NUMBER_PATTERN.fullmatch, cells)):
            return column
    return layout.find_column(PLAYER_COLUMN)
