"""Translatable messages, which stay data until `presentation.translator` formats them in the user's language."""

from collections.abc import Iterable, Mapping

from msgspec import Struct, field


class Message(Struct, frozen=True):
    """An English template, which is also its catalog key, and the values of its placeholders."""

    template: str
    values: Mapping[str, object] = {}
    plural_template: str | None = field(default=None, name="plural")

    def with_values(self, **values: object) -> Message:
        return Message(self.template, {**self.values, **values}, self.plural_template)


class BilingualText(Struct, frozen=True, forbid_unknown_fields=True):
    """Text that includes its own translation, from an alias table or a data file."""

    en: str
    fr: str


Translatable = Message | BilingualText | str


def _(template: str, /, **values: object) -> Message:
    """Mark `template` for translation, and return it as a message with `values`."""
    return Message(template, values)


def ngettext(singular: str, plural: str, /, n: int, **values: object) -> Message:
    """Return a message that uses the `singular` or the `plural` template, depending on `n`."""
    return Message(singular, {"n": n, **values}, plural)


def join_with_commas(parts: Iterable[object]) -> Message:
    return _("{list}", list=list(parts))


def join_with_spaces(*parts: object) -> Message:
    return _("{parts:words}", parts=parts)


def join_with_dots(*parts: object) -> Message:
    return _("{parts:dots}", parts=parts)
