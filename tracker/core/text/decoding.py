"""Conversion of untyped input data to typed values, with translatable validation errors."""

import re
from collections.abc import Callable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from tracker.core.errors import UserError
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import find_closest_match, format_truncated_toml_value, truncate_text
from tracker.core.text.suggestions import build_value_error, truncate_list

# These patterns parse the messages of `msgspec.ValidationError`.
_ERROR_PATH_PATTERN = re.compile(r" - at (?:`key` in )?`\$\.?(.*)`$", re.DOTALL)
_FIELD_ERROR_PATTERN = re.compile(r"Object (contains unknown|missing required) field `(.*)`", re.DOTALL)
_BOUND_ERROR_PATTERN = re.compile(r"Expected `\w+` ([<>]=? -?[0-9.]+)")
_PATH_SEGMENT_PATTERN = re.compile(r"\[[^\]]*\]|[^.\[]+")

type DecodeHook = Callable[[type, Any], Any]


def decode_value[T](
    data: object,
    target_type: type[T],
    decode_hook: DecodeHook | None = None,
    key_path: str = "",
    list_valid_keys: Callable[[str], list[str]] | None = None,
) -> T:
    """Convert `data` to `target_type`, or raise a `UserError` that names the invalid key, prefixed with `key_path`.

    `list_valid_keys` returns the keys to suggest for the table at a path, if it has more than its struct's fields.
    """
    try:
        return msgspec.convert(data, target_type, strict=False, dec_hook=decode_hook)
    except msgspec.ValidationError as error:
        message, *path_parts = _ERROR_PATH_PATTERN.split(str(error))
        is_key_error = str(error).removeprefix(message).startswith(" - at `key`")
        path = path_parts[0] if path_parts else ""
        try:
            value, annotation, path = _resolve_error_path(
                data, target_type, path, decode_hook, is_key_error=is_key_error
            )
            valid_keys = list_valid_keys(_join_path(key_path, path)) if list_valid_keys else []
            user_error = _convert_validation_message(message, value, annotation, valid_keys)
        except AttributeError, LookupError, StopIteration, TypeError, ValueError:
            # The path is ambiguous, for example if an unknown key contains msgspec's path notation.
            user_error = UserError("invalid value ({reason}).", reason=truncate_text(message, max_length=80))
        if isinstance(error.__cause__, UserError):
            user_error = error.__cause__
        match = _FIELD_ERROR_PATTERN.match(message)
        if location := _join_path(key_path, path, truncate_text(match[2]) if match else ""):
            user_error = user_error.with_location(location)
        raise user_error from None


def _join_path(*parts: str) -> str:
    return ".".join(filter(None, parts))


def _convert_validation_message(message: str, value: object, annotation: Any, valid_keys: list[str]) -> UserError:
    """Return the error for msgspec's `message` about `value`, whose expected type is `annotation`."""
    if match := _FIELD_ERROR_PATTERN.match(message):
        reason, field_name = match.groups()
        field_types = _get_field_types(annotation)
        if reason == "missing required":
            expected = _describe_expected_values(field_types[field_name])
            return UserError("missing key: expected {expected:or}.", expected=expected)
        valid_keys = valid_keys or list(field_types)
        if suggestion := find_closest_match(field_name, valid_keys):
            return UserError("unknown key. Did you mean “{name}”?", name=suggestion)
        return UserError("unknown key. Valid keys include {expected}", expected=truncate_list(valid_keys))
    if match := _BOUND_ERROR_PATTERN.match(message):
        return build_value_error(value, _("a number {limit}", limit=match[1]))
    return build_value_error(value, *_describe_expected_values(annotation))


def list_union_members(annotation: Any) -> list[Any]:
    """Return the types that `annotation` accepts, without `Annotated` metadata and without None."""
    if get_origin(annotation) is Annotated:
        return list_union_members(get_args(annotation)[0])
    if isinstance(annotation, UnionType):
        return [member for argument in get_args(annotation) for member in list_union_members(argument)]
    return [] if annotation is NoneType else [annotation]


def is_subclass(annotation: Any, base: type | UnionType) -> bool:
    origin = get_origin(annotation) or annotation
    return isinstance(origin, type) and issubclass(origin, base)


def _get_field_types(annotation: Any) -> dict[str, Any]:
    """Return the type of each field of the struct in `annotation`, by key."""
    structs = (member for member in list_union_members(annotation) if is_subclass(member, msgspec.Struct))
    return {field.encode_name: field.type for struct in structs for field in msgspec.structs.fields(struct)}


def _get_type_arguments(annotation: Any, container: type | UnionType) -> tuple[Any, ...]:
    """Return the type arguments of the member of `annotation` that is a `container`."""
    return get_args(next(member for member in list_union_members(annotation) if is_subclass(member, container)))


def _is_convertible(value: object, annotation: Any, decode_hook: DecodeHook | None) -> bool:
    try:
        msgspec.convert(value, annotation, strict=False, dec_hook=decode_hook)
    except msgspec.ValidationError:
        return False
    return True


def _resolve_error_path(
    value: Any, annotation: Any, path: str, decode_hook: DecodeHook | None, *, is_key_error: bool
) -> tuple[object, Any, str]:
    """Return the value and the expected type at msgspec's `path`, and `path` with each `[...]` replaced by its key."""
    resolved_path = ""
    for segment in _PATH_SEGMENT_PATTERN.findall(path):
        if segment == "[...]":
            annotation = _get_type_arguments(annotation, Mapping)[1]
            key, value = next(item for item in value.items() if not _is_convertible(item[1], annotation, decode_hook))
            resolved_path = _join_path(resolved_path, truncate_text(str(key)))
        elif segment.startswith("["):
            index = int(segment[1:-1])
            item_types = _get_type_arguments(annotation, tuple | list)
            is_homogeneous = item_types[1:] in ((), (...,))
            value = value[index]
            annotation = item_types[0 if is_homogeneous else index]
            resolved_path += segment
        else:
            value = value[segment]
            annotation = _get_field_types(annotation)[segment]
            resolved_path = _join_path(resolved_path, segment)
    if is_key_error:
        annotation = _get_type_arguments(annotation, Mapping)[0]
        value = next(key for key in value if not _is_convertible(key, annotation, decode_hook))
    return value, annotation, resolved_path


def _describe_expected_values(annotation: Any) -> list[Translatable]:
    """Return a description of each kind of value that `annotation` accepts."""
    expected: list[Translatable] = []
    for member in list_union_members(annotation):
        if get_origin(member) is Literal:
            expected += map(format_truncated_toml_value, get_args(member))
        elif member is bool:
            expected += ["true", "false"]
        elif member is int:
            expected.append(_("an integer"))
        elif member is float:
            expected.append(_("a number"))
        elif is_subclass(member, tuple | list):
            expected.append(_("an array"))
        elif is_subclass(member, Mapping | msgspec.Struct):
            expected.append(_("a TOML table"))
        else:  # `str`, or a type that the decode hook parses from a string
            expected.append(_("a quoted string"))
    return expected
