"""A CSV reader with delimiter detection."""

import csv
import io
from collections.abc import Callable, Iterator

from tracker.core import limits
from tracker.core.errors import UserError

type RowIterator = Iterator[list[str]]

_DELIMITERS = "\t;,|"
_MAX_SAMPLE_LENGTH = 64_000
# Appended as a last row. If it ends up inside another cell, a quote was left open.
_END_MARKER = "\x1eend of file"


def iter_delimited_rows(text: str, score_rows: Callable[[RowIterator], tuple[int, int]]) -> RowIterator:
    """Yield the rows of `text`, split on the delimiter for which `score_rows` gives the best header score and width."""
    csv.field_size_limit(limits.MAX_FILE_BYTES)

    def rank_delimiter(delimiter: str) -> tuple[int, int]:
        header_score, width = score_rows(_create_csv_reader(text[:_MAX_SAMPLE_LENGTH], delimiter))
        # Width only matters without a header: under a single "Name" header, a comma is part of a name.
        return header_score, 0 if header_score else width

    delimiter = max(_DELIMITERS, key=rank_delimiter)
    for row_number, row in enumerate(_create_csv_reader(f"{text}\n{_END_MARKER}", delimiter), 1):
        if row == [_END_MARKER]:
            return
        if row and row[-1].endswith(_END_MARKER):
            raise UserError('row {row}: a double quote (") is not closed.', row=row_number)
        yield row


def _create_csv_reader(text: str, delimiter: str) -> RowIterator:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
