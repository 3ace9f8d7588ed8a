"""Readers that convert the visible sheets of .xlsx and .ods workbooks to rows of displayed text."""

import io
import re
import warnings
import zipfile
from math import prod
from xml.etree import ElementTree

# Importing openpyxl takes 0.2 s.
lazy import openpyxl
lazy from openpyxl.worksheet.cell_range import CellRange

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.importers.cells import format_cell_value, validate_cell_count
from tracker.storage.files import create_file_size_error

type RowsBySheet = dict[str, list[list[str]]]

_MERGED_RANGE_PATTERN = re.compile(rb'<(?:\w+:)?mergeCell [^>]*?ref="([A-Z0-9:]{2,30})"')
# How many ordinary cells each cell of a merged range counts as. openpyxl creates all of them while loading.
_MERGED_CELL_WEIGHT = 10
_TABLE_NS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE_NS = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_STYLE_NS = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_TEXT_NS = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"


def read_visible_sheets(data: bytes) -> RowsBySheet:
    """Return the rows of each visible sheet in `data`. Raise `UserError` if the workbook is corrupt or too large."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.MAX_FILE_BYTES:
                raise create_file_size_error()
            if "content.xml" in archive.namelist():
                return _read_ods_sheets(archive.read("content.xml"))
            _validate_merged_cell_count(archive)
            return _read_xlsx_sheets(data)
    except UserError:
        raise
    except Exception:  # The underlying parsers raise many unrelated exception types.
        raise UserError("this workbook cannot be read: save it again as .xlsx, .ods or CSV.") from None


def _validate_merged_cell_count(archive: zipfile.ZipFile) -> None:
    """Raise `UserError` if the merged ranges in the .xlsx `archive` cover too many cells."""
    cell_count = 0
    for member_name in archive.namelist():
        for reference in _MERGED_RANGE_PATTERN.findall(archive.read(member_name)):
            cell_count += prod(CellRange(reference.decode()).size.values())
    validate_cell_count(_MERGED_CELL_WEIGHT * cell_count)


def _read_xlsx_sheets(data: bytes) -> RowsBySheet:
    # openpyxl warns about features that it drops, such as data validation lists.
    with warnings.catch_warnings(action="ignore"):
        workbook = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    visible_sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    validate_cell_count(sum(sheet.max_row * sheet.max_column for sheet in visible_sheets))
    rows_by_sheet = {}
    for sheet in visible_sheets:
        rows = [[_format_displayed_value(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows()]
        for cell_range in sheet.merged_cells.ranges:
            _copy_cell_to_spanned_rows(rows, cell_range.min_row - 1, cell_range.min_col - 1, cell_range.size["rows"])
        rows_by_sheet[sheet.title] = rows
    return rows_by_sheet


def _format_displayed_value(value: object, number_format: str) -> str:
    """Return `value` as text, applying the percent scaling or explicit plus sign of `number_format`."""
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return format_cell_value(value)
    if "%" in re.sub(r'"[^"]*"|\\.', "", number_format):
        return format_cell_value(value * 100.0)
    sign = "+" if value >= 0 and re.match(r'["\\]?\+', number_format) else ""
    return sign + format_cell_value(value)


def _copy_cell_to_spanned_rows(rows: list[list[str]], row_index: int, column_index: int, row_span: int) -> None:
    """Copy the cell at `row_index` and `column_index` into each other non-empty row that it spans."""
    for row in rows[row_index + 1 : row_index + row_span]:
        if any(row):
            row += [""] * (column_index + 1 - len(row))
            row[column_index] = rows[row_index][column_index]


def _read_ods_sheets(xml: bytes) -> RowsBySheet:
    root = ElementTree.fromstring(xml)
    hidden_styles = {
        style.get(f"{_STYLE_NS}name")
        for style in root.iter(f"{_STYLE_NS}style")
        if style.find(f"*[@{_TABLE_NS}display='false']") is not None
    }
    return {
        table.get(f"{_TABLE_NS}name", ""): _read_ods_rows(table)
        for table in root.iter(f"{_TABLE_NS}table")
        if table.get(f"{_TABLE_NS}style-name", "") not in hidden_styles
    }


def _read_ods_rows(table: ElementTree.Element) -> list[list[str]]:
    """Return the rows of `table`, expanding repeated rows and cells except for trailing empty ones."""
    rows: list[list[str]] = []
    cell_spans = []
    row_index = 0
    column_count = 1
    for row_element in table.iter(f"{_TABLE_NS}table-row"):
        row: list[str] = []
        column_index = 0
        for cell in row_element:
            cell_repeat_count = int(cell.get(f"{_TABLE_NS}number-columns-repeated", 1))
            if text := _read_ods_cell(cell):
                column_count = max(column_count, column_index + cell_repeat_count)
                validate_cell_count((row_index + 1) * column_count)
                row += [""] * (column_index - len(row)) + [text] * cell_repeat_count
                cell_spans.append((row_index, column_index, int(cell.get(f"{_TABLE_NS}number-rows-spanned", 1))))
            column_index += cell_repeat_count
        row_repeat_count = int(row_element.get(f"{_TABLE_NS}number-rows-repeated", 1))
        if row:
            validate_cell_count((row_index + row_repeat_count) * column_count)
            padding_rows: list[list[str]] = [[] for _ in range(row_index - len(rows))]
            rows += padding_rows + [list(row) for _ in range(row_repeat_count)]
        row_index += row_repeat_count
    for cell_span in cell_spans:
        _copy_cell_to_spanned_rows(rows, *cell_span)
    return rows


def _read_ods_cell(cell: ElementTree.Element) -> str:
    displayed_text = "\n".join("".join(paragraph.itertext()) for paragraph in cell.findall(f"{_TEXT_NS}p"))
    value = cell.get(f"{_OFFICE_NS}value")
    if value is None:
        return cell.get(f"{_OFFICE_NS}date-value") or displayed_text
    is_percentage = cell.get(f"{_OFFICE_NS}value-type") == "percentage"
    return _format_displayed_value(float(value), "%" if is_percentage else displayed_text[:1])
