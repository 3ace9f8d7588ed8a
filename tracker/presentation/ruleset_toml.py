"""The export of a ruleset as a commented TOML template for house rules."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# tomlkit can put a comment on the line of its key.
import tomlkit

from tracker.core.i18n.messages import Message, Translatable, _
from tracker.core.i18n.normalization import escape_control_characters
from tracker.engine.ruleset import Ruleset
from tracker.presentation.rulebook import describe_rules_by_section, filter_unmodified_keys
from tracker.presentation.translator import Translator
from tracker.rulesets.loader import build_ruleset_document
from tracker.rulesets.registry import OPTIONAL_PLUGIN_TYPES
from tracker.rulesets.schema_keys import KeyPath, SectionKeys, group_keys_by_section, iter_schema_keys

_COMMENT_WIDTH = 100
# A copy takes the name of its own file, and inherits the other two, which are printed as marks on values.
_OMITTED_KEYS = ("name", "readings", "assumed")


def format_ruleset_toml(ruleset: Ruleset, translate: Translator) -> str:
    """Return every value of `ruleset` as commented TOML, which loads back as an equivalent ruleset."""
    values: dict[str, Any] = {"extends": ruleset.source.extends, **build_ruleset_document(ruleset.source)}
    keys = list(iter_schema_keys())
    descriptions = {key.path: key.description for key in keys}
    groups = group_keys_by_section(keys)
    value_marks = _collect_value_marks(ruleset)
    rules_by_section = describe_rules_by_section(ruleset)

    def add_comments(toml_table: Any, comments: Iterable[Translatable | None]) -> None:
        for comment in filter(None, comments):
            text = translate(comment)
            indent = "  " if text.startswith("- ") else ""
            for line in textwrap.wrap(text, _COMMENT_WIDTH, subsequent_indent=indent, break_on_hyphens=False):
                toml_table.add(tomlkit.comment(line))

    def add_entries(toml_table: Any, section: KeyPath, entries: Mapping[str, Any]) -> None:
        for name, value in entries.items():
            add_comments(toml_table, [descriptions.get((*section, name))])
            item = _to_inline_toml_item(value)
            toml_table.add(name, item)
            if mark := value_marks.get(".".join((*section, name))):
                item.comment(translate(mark))

    top_level_names = [key.name for key in keys if not key.section and key.name not in _OMITTED_KEYS]
    section_names = [name for name in top_level_names if _is_section(name, values)]
    document = tomlkit.document()
    add_comments(document, [_("Save this in your rules folder, and keep only the keys that you change.")])
    document.add(tomlkit.nl())
    add_entries(document, (), {name: values[name] for name in top_level_names if name not in section_names})
    # Disabled plugins come last.
    for name in sorted(section_names, key=lambda name: _is_disabled_plugin(ruleset, name)):
        table = tomlkit.table()
        add_comments(table, [descriptions[name,], *rules_by_section.get(name, ())])
        if _is_disabled_plugin(ruleset, name):
            label = ruleset.get_label("mechanic", name)
            add_comments(table, [_("Off. Set enabled to true to play it: {name}.", name=label)])
        printed_paths = {(name, entry_name) for entry_name in values[name]} & descriptions.keys()
        for group in groups:
            if group.sections[0][:1] == (name,):
                add_comments(table, _describe_unprinted_keys(group, printed_paths))
        if values[name]:
            table.add(tomlkit.nl())
        add_entries(table, (name,), values[name])
        document.add(name, table)
    return escape_control_characters(tomlkit.dumps(document))


def _is_section(name: str, values: Mapping[str, Any]) -> bool:
    """Return whether the top-level key `name` is a table other than a text in both languages."""
    return isinstance(values[name], Mapping) and name not in ("game", "summary")


def _is_disabled_plugin(ruleset: Ruleset, section_name: str) -> bool:
    return section_name in OPTIONAL_PLUGIN_TYPES and not ruleset.has_plugin(section_name)


def _describe_unprinted_keys(group: SectionKeys, printed_paths: set[tuple[str, str]]) -> Iterator[Message]:
    """Yield a list of the keys of `group`, except `printed_paths`, whose descriptions precede their values."""
    own_keys = [key for key in group.own_keys if key.path not in printed_paths]
    if own_keys or group.shared_keys:
        yield _("Keys of {sections}:", sections=list(map(_format_section, group.sections)))
    for key in own_keys:
        yield _("- {key}: {description}", key=key.name, description=key.description)
    if names := [key.name for key in group.shared_keys]:
        yield _("- {keys}: as in {section}.", keys=names, section=_format_section(group.base_section))


def _format_section(section: KeyPath) -> str:
    return f"[{'.'.join(section)}]"


def _collect_value_marks(ruleset: Ruleset) -> dict[str, Message]:
    """Return, by dotted key, a comment for each value that is an interpretation or an assumption."""
    interpreted_keys = filter_unmodified_keys(ruleset, ruleset.config.readings)
    assumed_keys = filter_unmodified_keys(ruleset, ruleset.config.assumed)
    comments = dict.fromkeys(interpreted_keys, _("our reading"))
    comments |= dict.fromkeys(assumed_keys, _("assumed: not the game’s own value"))
    return comments


def _to_inline_toml_item(value: Any) -> Any:
    """Convert `value` to a tomlkit item in which every mapping is an inline table."""
    if isinstance(value, Mapping):
        inline_table = tomlkit.inline_table()
        inline_table.update({key: _to_inline_toml_item(nested_value) for key, nested_value in value.items()})
        return inline_table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_to_inline_toml_item, value))
        return array.multiline(bool(value) and isinstance(value[0], Mapping))
    return tomlkit.item(value)
