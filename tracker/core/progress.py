"""The callback through which a slow operation reports its progress."""

from typing import Protocol


class ProgressCallback(Protocol):
    """A periodic callback that may display progress, yield to pending input, or raise to cancel the operation."""

    def __call__(self, completed: float = 0, total: float = 0, /) -> None:
        """Report that `completed` units of work are done, out of `total`. Either is 0 if unknown."""


def ignore_progress(completed: float = 0, total: float = 0, /) -> None:
    """Do nothing. This is the `ProgressCallback` for an operation that cannot be interrupted."""
