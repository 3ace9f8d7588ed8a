"""Ruleset tables in which each row covers a range of levels or of roll totals."""

from collections.abc import Sequence

from msgspec import Struct, field

from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.engine.key_descriptions import Described


class RangeRow[T](Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The `value` for the numbers from `first` to `last` inclusive. If `last` is None, there is no upper bound."""

    first: Described[int, _("The first number of the row.")] = field(name="from")
    last: Described[int | None, _("The last number of the row, which the final row can omit.")] = field(
        name="to", default=None
    )
    value: Described[T, _("The result for these numbers.")]

    @property
    def range_text(self) -> str:
        return f"{self.first}+" if self.last is None else f"{self.first}-{self.last}"


def get_range_value[T](rows: Sequence[RangeRow[T]], number: int) -> T:
    """Return the value of the row that contains `number`, or of the nearest row if it is out of range."""
    for row in rows:
        if row.last is None or number <= row.last:
            return row.value
    return rows[-1].value


def validate_range_coverage[T](key: str, rows: Sequence[RangeRow[T]], first: int, last: int | None = None) -> None:
    """Raise a `UserError` at `key` unless `rows` cover each number from `first` to `last` exactly once, in order.

    If `last` is None, the final row must have no upper bound.
    """
    next_number: int | None = first
    for row in rows:
        if next_number is not None and row.first > next_number:
            break
        if next_number is None or (row.first < next_number and row is not rows[0]):
            raise UserError("two rows contain {number}: expected exactly one.", number=row.first).with_location(key)
        if row.last is not None and row.last < row.first:
            raise UserError(
                "from = {number}, to = {value} is invalid: expected from <= to.", number=row.first, value=row.last
            ).with_location(key)
        next_number = None if row.last is None else row.last + 1
    if next_number is not None and (last is None or next_number <= last):
        raise UserError("no row contains {number}: expected exactly one.", number=next_number).with_location(key)
