"""A figure, its baseline and its bounds, as a row of a Markdown table."""

from typing import NamedTuple

HEADER = "| Measure | Figure | Baseline | Ratio | Bound | Goal | Verdict |\n|---|---|---|---|---|---|---|"


class Result(NamedTuple):
    """One measurement. `bound` and `goal` are maximum values of `figure`, as multiples of `baseline`."""

    measure: str
    figure: float
    baseline: float
    bound: float | None = None
    goal: float | None = None
    unit: str = "ms"

    @property
    def ratio(self):
        return self.figure / self.baseline

    @property
    def verdict(self):
        if self.bound is None:
            return "no bound"
        if self.ratio > self.bound:
            return "**missed**"
        return "met" if self.goal is None or self.ratio <= self.goal else "met; goal missed"

    def format_row(self):
        amounts = [f"{_format_amount(amount)} {self.unit}" for amount in (self.figure, self.baseline)]
        cells = [self.measure, *amounts, f"{self.ratio:.2f}", self.bound or "", self.goal or "", self.verdict]
        return f"| {' | '.join(map(str, cells))} |"


def _format_amount(amount):
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"
