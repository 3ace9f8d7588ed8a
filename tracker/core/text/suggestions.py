"""Errors for unknown names and invalid values, with spelling suggestions."""

from collections.abc import Collection, Iterable, Sequence

from tracker.core.errors import UserError
from tracker.core.i18n.aliases import AliasTable
from tracker.core.i18n.messages import Message, Translatable, _
from tracker.core.i18n.normalization import find_closest_match, format_truncated_toml_value, truncate_text


def build_unknown_name_error(
    message: Message, name: str, valid_names: Iterable[str], fallback_hint: Message
) -> UserError:
    """Return an error that suggests the closest of `valid_names`, or gives `fallback_hint` if none is close.

    The error starts with `message`, whose `{word}` placeholder is set to `name`.
    """
    message = message.with_values(word=truncate_text(name))
    if suggestion := find_closest_match(name, valid_names):
        return UserError("{problem} Did you mean “{near}”?", problem=message, near=suggestion)
    return UserError("{problem} {way_out}", problem=message, way_out=fallback_hint)


def build_value_error(value: object, *expected: Translatable) -> UserError:
    """Return the error for an invalid `value`, with the `expected` alternatives. The caller prefixes the key."""
    return UserError(
        "{value} is invalid: expected {expected:or}.", value=format_truncated_toml_value(value), expected=expected
    )


def truncate_list[T](names: Sequence[T], max_count: int = 6) -> list[T | str]:
    """Return the first `max_count` of `names`, followed by an ellipsis if there are more."""
    return list(names) if len(names) <= max_count else [*names[:max_count], "…"]


def reject_likely_typo(name: str, known_names: Collection[str], min_similarity: float = 0.85) -> None:
    """Raise `UserError` if the free-form `name` is close to one of `known_names` without being equal to it."""
    if name in known_names:
        return
    if suggestion := find_closest_match(name, known_names, min_similarity):
        raise UserError(
            "“{word}” is unknown. Did you mean “{near}”? If not, declare it or name it otherwise.",
            word=truncate_text(name),
            near=suggestion,
        )


def require_alias_id(alias_table: AliasTable, alias: str) -> str:
    """Return the id for `alias` in `alias_table`, or raise a `UserError` that suggests valid keywords."""
    if resolved_id := alias_table.find_id(alias):
        return resolved_id
    hint = _("Expected {expected:or}.", expected=list(map(alias_table.get_keyword, alias_table.ids)))
    raise build_unknown_name_error(_("“{word}” is invalid."), alias, alias_table.list_keywords(alias_table.ids), hint)
