"""Errors caused by user input."""

from tracker.core.i18n.messages import Message, Translatable


class UserError(ValueError):
    """Raised when a command or file is invalid. The game state is unchanged."""

    def __init__(self, template: str, /, **values: object) -> None:
        super().__init__(template, values)
        self.message = Message(template, values)

    @property
    def location(self) -> str:
        """The text that `with_location` last prefixed, or an empty string."""
        location = self.message.values.get("location")
        return location if isinstance(location, str) else ""

    def with_location(self, location: Translatable) -> UserError:
        """Return a copy of the error prefixed with `location`: the file, row or key that caused it."""
        return UserError("{location}: {problem}", location=location, problem=self.message)


class NoOpError(UserError):
    """Raised when a command has nothing to do, before any change or roll. The GM sees it, but a trigger ignores it."""


class EmptySelectionError(NoOpError):
    """Raised when a group has no member, or `skip` finds no timer. A replayed command then does nothing."""


class prefix_errors:  # noqa: N801 - named like the context managers in contextlib
    """A context manager that prefixes any `UserError` raised in its block with `location`.

    It is a class because a large file enters it thousands of times, and `contextmanager` is slower.
    """

    def __init__(self, location: Translatable) -> None:
        self._location = location

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, UserError):
            raise error.with_location(self._location) from None
