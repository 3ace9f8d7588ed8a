"""The keys of a ruleset file, read from the schema's annotations for error messages, comments and the reference."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from msgspec import NODEFAULT, Meta, Struct
from msgspec.structs import fields, replace

from tracker.core.errors import UserError
from tracker.core.i18n.messages import BilingualText, Message
from tracker.core.text.decoding import is_subclass, list_union_members
from tracker.engine.key_descriptions import get_field_descriptions
from tracker.engine.schema import BestiaryConfig, EntrySwitch, FileHeader, PluginSwitch, RulesetConfig, TomlDocument
from tracker.rulesets.registry import OPTIONAL_PLUGIN_TYPES, PLUGIN_CLASSES

type KeyPath = tuple[str, ...]

# The segments of a path that stand for any name and any number.
NAME_PLACEHOLDER = "NAME"
NUMBER_PLACEHOLDER = "N"
_ARRAY_INDEX_PATTERN = re.compile(r"\[[0-9]+\]")
# A section that shares fewer keys with an earlier one, such as `label` and `note`, describes them again.
_MIN_SHARED_KEY_COUNT = 6


class SchemaKey(Struct, frozen=True):
    """One key of a ruleset file."""

    # The path of the table that contains the key, such as `("conditions", "NAME")`. The top level is `()`.
    section: KeyPath
    name: str
    type: Any
    # `NODEFAULT` if the key has no default.
    default: object
    # The minimum and the maximum of an integer.
    bounds: tuple[int, int] | None
    description: Message | None
    # The section of the keys that the value contains, or None if it contains none.
    subsection: KeyPath | None = None

    @property
    def path(self) -> KeyPath:
        return *self.section, self.name


class SectionKeys(NamedTuple):
    """The keys of `sections`, which all have the same ones. `base_section` has already described `shared_keys`."""

    sections: list[KeyPath]
    own_keys: list[SchemaKey]
    base_section: KeyPath
    shared_keys: list[SchemaKey]


def iter_schema_keys(defaults: TomlDocument = frozendict()) -> Iterator[SchemaKey]:
    """Yield every key of a ruleset file, each before those that it contains. `defaults` override those of fields."""
    top_level_keys = [
        key
        for struct_type in (FileHeader, RulesetConfig, BestiaryConfig)
        for key in _iter_field_keys(struct_type, (), defaults)
    ]
    for plugin_class in PLUGIN_CLASSES:
        catalog_names = plugin_class.catalog_entry_types
        top_level_keys += (key for key in _iter_field_keys(plugin_class, (), defaults) if key.name in catalog_names)
    for key in top_level_keys:
        yield from _iter_with_nested_keys([key], defaults)
        if key.subsection == (key.name, NAME_PLACEHOLDER):
            yield from _iter_field_keys(EntrySwitch, key.subsection, {})

    for name, plugin_class in OPTIONAL_PLUGIN_TYPES.items():
        description = getattr(plugin_class, "description", None)
        yield SchemaKey((), name, plugin_class, NODEFAULT, None, description, (name,))
        plugin_defaults = defaults.get(name, {})
        yield from _iter_field_keys(PluginSwitch, (name,), plugin_defaults)
        settings = _iter_field_keys(plugin_class, (name,), plugin_defaults)
        yield from _iter_with_nested_keys(
            (key for key in settings if key.name not in plugin_class.catalog_entry_types), plugin_defaults
        )


def _iter_field_keys(struct_type: Any, section: KeyPath, defaults: TomlDocument) -> Iterator[SchemaKey]:
    descriptions = get_field_descriptions(get_origin(struct_type) or struct_type)
    for field in fields(struct_type):
        metadata = get_args(field.type)[1:] if get_origin(field.type) is Annotated else ()
        default = field.default if field.default_factory is NODEFAULT else field.default_factory()
        key = SchemaKey(
            section=section,
            name=field.encode_name,
            type=field.type,
            default=defaults.get(field.encode_name, default),
            bounds=next((_get_bounds(item) for item in metadata if isinstance(item, Meta)), None),
            description=descriptions.get(field.name),
        )
        nested_type, placeholders = _find_nested_struct(field.type)
        yield replace(key, subsection=key.path + placeholders) if nested_type else key


def _get_bounds(constraints: Meta) -> tuple[int, int] | None:
    return None if constraints.ge is None or constraints.le is None else (int(constraints.ge), int(constraints.le))


def _iter_with_nested_keys(keys: Iterable[SchemaKey], defaults: TomlDocument) -> Iterator[SchemaKey]:
    for key in keys:
        yield key
        if key.subsection:
            nested_type, placeholders = _find_nested_struct(key.type)
            table = defaults.get(key.name)
            nested_defaults = table if isinstance(table, Mapping) and not placeholders else {}
            nested_keys = _iter_field_keys(nested_type, key.subsection, nested_defaults)
            yield from _iter_with_nested_keys(nested_keys, nested_defaults)


def _find_nested_struct(annotation: Any) -> tuple[Any, KeyPath]:
    """Return the struct that `annotation` is or contains, or None, and the placeholders for a mapping's keys."""
    for member in list_union_members(annotation):
        if is_subclass(member, Struct):
            return (None if member is BilingualText else member), ()
        if is_subclass(member, tuple):
            return _find_nested_struct(get_args(member)[0])
        if is_subclass(member, Mapping):
            key_type, value_type = get_args(member)
            return _find_nested_struct(value_type)[0], (NUMBER_PLACEHOLDER if key_type is int else NAME_PLACEHOLDER,)
    return None, ()


def group_keys_by_section(keys: Iterable[SchemaKey]) -> list[SectionKeys]:
    """Group `keys` for display, so that no long run of descriptions is repeated."""
    keys_by_section: dict[KeyPath, list[SchemaKey]] = {}
    for key in keys:
        keys_by_section.setdefault(key.section, []).append(key)

    groups: list[SectionKeys] = []
    signatures_by_section: dict[KeyPath, set[object]] = {}
    for section, section_keys in keys_by_section.items():
        signatures = set(map(_get_signature, section_keys))
        overlap_counts = {other: len(signatures & seen) for other, seen in signatures_by_section.items()}
        base_section = max(overlap_counts, key=overlap_counts.__getitem__, default=())
        siblings = (group for group in groups if group.sections[0][:1] == section[:1])
        if group := next((group for group in siblings if signatures_by_section[group.sections[0]] == signatures), None):
            group.sections.append(section)
            continue
        is_sharing = overlap_counts.get(base_section, 0) >= _MIN_SHARED_KEY_COUNT
        shared_signatures = signatures_by_section[base_section] if is_sharing else set()
        own_keys = [key for key in section_keys if _get_signature(key) not in shared_signatures]
        shared_keys = [key for key in section_keys if _get_signature(key) in shared_signatures]
        groups.append(SectionKeys([section], own_keys, base_section, shared_keys))
        signatures_by_section[section] = signatures
    return groups


def _get_signature(key: SchemaKey) -> object:
    return key.name, key.bounds, key.description and key.description.template


@cache
def _build_key_index() -> Mapping[KeyPath, Mapping[str, SchemaKey]]:
    """Return the keys by section and name."""
    index: dict[KeyPath, dict[str, SchemaKey]] = {}
    for key in iter_schema_keys():
        index.setdefault(key.section, {})[key.name] = key
    return index


def _resolve_segments(segments: Sequence[str]) -> tuple[SchemaKey | None, KeyPath | None]:
    """Return the key whose value is or contains the path `segments`, and the section at that path. Each can be None."""
    section: KeyPath = ()
    while segments:
        key = _build_key_index()[section].get(segments[0])
        if not key or not key.subsection:
            return key, None
        segment_count = len(key.subsection) - len(section)
        if len(segments) <= segment_count:
            return (key if len(segments) == 1 else None), (key.subsection if len(segments) == segment_count else None)
        section = key.subsection
        segments = segments[segment_count:]
    return None, section


def _split_location(location: str) -> list[str]:
    return _ARRAY_INDEX_PATTERN.sub("", location).split(".") if location else []


def list_key_names(location: str) -> list[str]:
    """Return the valid keys of the table at `location`, such as `conditions.drunk`."""
    _key, section = _resolve_segments(_split_location(location))
    return [] if section is None else list(_build_key_index()[section])


def with_key_description(error: UserError) -> UserError:
    """Return `error` followed by the description of the key at its location, if that is a valid key."""
    key, _section = _resolve_segments(_split_location(error.location))
    if not key or not key.description:
        return error
    return UserError(
        "{problem} About “{key}”: {description}", problem=error.message, key=key.name, description=key.description
    )
