"""`Described[T, _("...")]`, the annotation that gives a field of the schema its type and its description."""

from annotationlib import Format
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from tracker.core.i18n.messages import Message

__all__ = ["Described", "get_field_descriptions"]

_IS_READING_DESCRIPTIONS = ContextVar("is_reading_descriptions", default=False)

if TYPE_CHECKING:
    from typing import Annotated as Described
else:

    class Described:
        """Evaluates to the bare type, because an `Annotated` for each key adds about 5 ms to every launch."""

        def __class_getitem__(cls, arguments: tuple[Any, Message]) -> Any:
            field_type, description = arguments
            return description if _IS_READING_DESCRIPTIONS.get() else field_type


def get_field_descriptions(struct_type: type) -> dict[str, Message]:
    """Return the descriptions of the fields of `struct_type` by attribute name, by evaluating its annotations again."""
    annotations: dict[str, object] = {}
    with _IS_READING_DESCRIPTIONS.set(True):
        for base in reversed(struct_type.__mro__):
            if annotate := getattr(base, "__annotate__", None):
                annotations |= annotate(Format.VALUE)
    return {name: value for name, value in annotations.items() if isinstance(value, Message)}
