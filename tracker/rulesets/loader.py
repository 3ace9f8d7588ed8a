"""Ruleset loading: merges house rules into a built-in ruleset, then decodes and validates the result."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import tomli
from msgspec.structs import replace

from tracker.commands.triggers.runtime import HOOK_VARIABLE_NAMES
from tracker.core.dice.formula import Check, Formula, parse_check, parse_formula
from tracker.core.dice.predicates import Predicate, parse_predicate
from tracker.core.duration import Duration, DurationFormula, parse_nonzero_duration_formula
from tracker.core.errors import UserError
from tracker.core.i18n.aliases import AliasTable
from tracker.core.i18n.messages import BilingualText, _
from tracker.core.i18n.normalization import truncate_text
from tracker.core.text.decoding import decode_value
from tracker.core.text.suggestions import build_value_error
from tracker.engine.plugin import Plugin
from tracker.engine.ruleset import PluginCatalog, Ruleset
from tracker.engine.schema import (
    DEGREE_VARIABLES,
    AbilityDefinition,
    AttackConfig,
    ClassDefinition,
    ConditionDefinition,
    CounterDefinition,
    CreatureChoice,
    DisplayText,
    EquipmentDefinition,
    FormDefinition,
    ItemDefinition,
    Progression,
    RulesetConfig,
    RulesetSection,
    RulesetSource,
    SubclassDefinition,
    TomlDocument,
    TraitDefinition,
)
from tracker.engine.stat_formulas import normalize_stat_names
from tracker.rulesets import condition_shorthand, pack_files, validation
from tracker.rulesets.registry import OPTIONAL_PLUGIN_TYPES, PLUGIN_CLASSES

# Only an error needs it.
lazy from tracker.rulesets import schema_keys

type _DecodingHook = Callable[[type, object], object]

DEFAULT_RULESET_NAME = "house"
# Top-level lists that are concatenated across the layers of a built-in ruleset, instead of replaced.
_CONCATENATED_LIST_KEYS = ("readings",)


class _BuiltInPacks:
    """The implementation of `PackReader`."""

    def load_built_in_rulesets(self) -> Iterable[Ruleset]:
        return map(load_built_in_ruleset, BUILT_IN_RULESET_NAMES)

    def has_monsters(self, source: RulesetSource) -> bool:
        return bool(source.changes.get("monsters")) or pack_files.has_pack_file(source.extends, "monsters")

    def load_monster_tables(self, source: RulesetSource) -> Mapping[str, TomlDocument]:
        base = pack_files.read_optional_pack_file(source.extends, "monsters").get("monsters", {})
        changes = _decode_setting(source.changes.get("monsters", {}), dict[str, Any], key_path="monsters")
        tables = {}
        for name, entry in merge_documents(base, changes).items():
            is_enabled, table = _split_enabled_flag(entry, f"monsters.{name}")
            if is_enabled:
                tables[name] = table
        return tables

    def load_exported_words(self) -> Iterable[TomlDocument]:
        return (pack_files.read_optional_pack_file(name, "words") for name in BUILT_IN_RULESET_NAMES)

    def load_harmless_spell_names(self) -> list[str]:
        documents = (pack_files.read_optional_pack_file(name, "harmless_spells") for name in BUILT_IN_RULESET_NAMES)
        return [name for document in documents for name in document.get("names", ())]


RULESET_ALIASES = AliasTable(pack_files.read_data_file("index")["names"])
BUILT_IN_RULESET_NAMES = tuple(RULESET_ALIASES.ids)
PLUGIN_CATALOG = PluginCatalog(PLUGIN_CLASSES, _BuiltInPacks())
CATALOG_ENTRY_TYPES: dict[str, type[RulesetSection]] = {
    "conditions": ConditionDefinition,
    "counters": CounterDefinition,
    "traits": TraitDefinition,
    "abilities": AbilityDefinition,
    "items": ItemDefinition,
    "classes": ClassDefinition,
    "subclasses": SubclassDefinition,
    "species": Progression,
    "equipment": EquipmentDefinition,
    "forms": FormDefinition,
    "summons": CreatureChoice,
    **{
        key: entry_type
        for plugin_class in PLUGIN_CLASSES
        for key, entry_type in plugin_class.catalog_entry_types.items()
    },
}


def merge_documents(base: TomlDocument, changes: TomlDocument) -> dict[str, Any]:
    """Return `base` updated with `changes`. Tables are merged recursively; other values, even lists, are replaced."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping):
            merged[key] = merge_documents(base[key], value)
        else:
            merged[key] = value
    return merged


def build_default_document(pack_layers: Iterable[TomlDocument] = ()) -> TomlDocument:
    """Merge the common defaults, the plugins' defaults and `pack_layers`, in that order."""
    layers = (
        pack_files.read_data_file("common"),
        *(tomli.loads(plugin_class.default_toml) for plugin_class in PLUGIN_CLASSES if plugin_class.default_toml),
        *pack_layers,
    )
    document: TomlDocument = {}
    for layer in layers:
        concatenated_lists = {key: [*document.get(key, ()), *layer.get(key, ())] for key in _CONCATENATED_LIST_KEYS}
        document = merge_documents(document, layer) | concatenated_lists
    return document


def build_ruleset_document(source: RulesetSource) -> dict[str, Any]:
    """Return the TOML document of the built-in ruleset `source.extends`, merged with `source.changes`."""
    base = build_default_document(pack_files.read_rule_files(source.extends))
    return merge_documents(_without_shadowed_entries(base, source.changes), source.changes)


def _without_shadowed_entries(base: TomlDocument, changes: TomlDocument) -> TomlDocument:
    """Return `base` without the entries whose names `changes` reuses for a definition that cannot be merged."""
    # A built-in item with only a `heal` key is just a name, so the user's item inherits nothing from it.
    heal_only_items = {
        name
        for name in _collect_declared_entry_names(changes, "items")
        if base["items"].get(name, {}).keys() == {"heal"}
    }
    shadowed_names_by_key = {
        "stats": _collect_declared_entry_names(changes, "counters"),
        "counters": _collect_declared_entry_names(changes, "stats"),
        "items": heal_only_items,
    }
    document = dict(base)
    for key, shadowed_names in shadowed_names_by_key.items():
        document[key] = {name: entry for name, entry in base[key].items() if name not in shadowed_names}
    return document


def _collect_declared_entry_names(document: TomlDocument, key: str) -> set[str]:
    """Return the entry names in the section `key` of `document`, except entries that set nothing but `enabled`."""
    section = document.get(key)
    if not isinstance(section, Mapping):
        return set()
    return {name for name, entry in section.items() if not (isinstance(entry, Mapping) and entry.keys() <= {"enabled"})}


@cache
def load_built_in_ruleset(name: str) -> Ruleset:
    return build_ruleset(RulesetSource(name, name))


@cache
def get_game_title(name: str) -> DisplayText:
    """Return the game title of the built-in ruleset `name`, without the cost of building the ruleset."""
    title = pack_files.read_data_file(f"{name}/rules")["game"]
    return title if isinstance(title, str) else BilingualText(**title)


def load_ruleset(source: RulesetSource) -> Ruleset:
    """Return the ruleset for `source`: the cached instance for an unmodified built-in ruleset, otherwise a new one."""
    if source == RulesetSource(source.extends, source.extends):
        return load_built_in_ruleset(source.name)
    return build_ruleset(source)


def build_ruleset(source: RulesetSource) -> Ruleset:
    """Decode `source` into a new `Ruleset`. Raise `UserError` if it is invalid."""
    if source.extends not in BUILT_IN_RULESET_NAMES:
        raise UserError(
            "“{name}” is not a built-in ruleset: {known}.",
            name=truncate_text(source.extends),
            known=BUILT_IN_RULESET_NAMES,
        )
    document = build_ruleset_document(source)
    del document["monsters"]  # They are decoded on first use.
    parse_value = _create_decoding_hook(document)
    for key, entry_type in CATALOG_ENTRY_TYPES.items():
        document[key] = dict(_iter_enabled_entries(document[key], key, entry_type, parse_value))
    plugins = _pop_and_decode_plugins(document, source.changes, parse_value)

    # The catalogs are already decoded, so empty tables replace them while the rest is decoded.
    catalogs = {key: document[key] for key in CATALOG_ENTRY_TYPES if key in document}
    config = _decode_setting(document | {key: {} for key in catalogs}, RulesetConfig, parse_value)
    config = replace(config, **catalogs)
    if source.changes:
        config = replace(
            config,
            attack=_reconcile_critical_settings(config.attack, source.changes.get("attack", {})),
            conditions=_resolve_modifier_keys(config, config.conditions),
            traits=_resolve_modifier_keys(config, config.traits),
        )
    validation.validate_plugin_compatibility(plugins)
    if source.changes:
        condition_shorthand.validate_shorthand_keys(Ruleset(PLUGIN_CATALOG, source, config, plugins))
    ruleset = Ruleset(PLUGIN_CATALOG, source, condition_shorthand.expand_shorthand_keys(config), plugins)
    # The built-in rulesets are validated by the tests, not at every startup.
    if source.changes:
        validation.validate_ruleset(ruleset)
    return ruleset


def _pop_and_decode_plugins(
    document: dict[str, Any], changes: TomlDocument, parse_value: _DecodingHook
) -> list[Plugin]:
    """Remove every plugin's section and catalogs from `document`, and return the enabled plugins.

    The section of a disabled plugin is also decoded if it appears in `changes`, so that its errors are reported.
    """
    plugins: list[Plugin] = []
    for plugin_class in PLUGIN_CLASSES:
        if plugin_class.key in OPTIONAL_PLUGIN_TYPES:
            is_enabled, section = _split_enabled_flag(document.pop(plugin_class.key), plugin_class.key)
        else:
            is_implied = any(plugin.key in plugin_class.implied_by for plugin in plugins)
            is_enabled = plugin_class.is_always_enabled or is_implied
            section = {}
        catalogs = {key: document.pop(key) for key in plugin_class.catalog_entry_types}
        if is_enabled or plugin_class.key in changes:
            empty_catalogs: TomlDocument = {key: {} for key in catalogs}
            plugin = _decode_setting(
                {**section, **empty_catalogs}, plugin_class, parse_value, key_path=plugin_class.key
            )
            if is_enabled:
                plugins.append(replace(plugin, **catalogs))
    return plugins


def _resolve_modifier_keys[D: ConditionDefinition](config: RulesetConfig, definitions: Mapping[str, D]) -> dict[str, D]:
    """Return `definitions` with modifiers keyed by stat id: `perception` becomes `per`, unless it is itself a stat."""

    def resolve_key(key: str) -> str:
        if key in config.stats:
            return key
        stat_id = PLUGIN_CATALOG.alias_tables["stat"].find_id(key)
        return stat_id if stat_id and stat_id in config.stats else key

    return {
        name: replace(definition, modifiers={resolve_key(key): text for key, text in definition.modifiers.items()})
        for name, definition in definitions.items()
    }


def _reconcile_critical_settings(attack: AttackConfig, changes: TomlDocument) -> AttackConfig:
    """Return `attack` without the inherited values that would cancel or distort the house rules' `changes` to it."""
    if attack.melee.is_roll_under:  # the inherited natural 20 and natural 1 do not apply to a roll-under check
        attack = replace(attack, **{key: 0 for key in ("critical_on", "misses_on") if key not in changes})
    adds_criticals = changes.get("critical_on") or changes.get("critical_margin")
    if adds_criticals and attack.critical == "none" and "critical" not in changes:
        return replace(attack, critical="double")
    return attack


def _decode_setting[T](
    data: object, target_type: type[T], parse_value: _DecodingHook | None = None, key_path: str = ""
) -> T:
    """Call `decode_value`, whose errors then describe the invalid key or suggest any key of its section."""
    try:
        return decode_value(data, target_type, parse_value, key_path, _list_key_names)
    except UserError as error:
        raise schema_keys.with_key_description(error) from None


def _list_key_names(location: str) -> list[str]:
    # Passing `schema_keys.list_key_names` itself would trigger the lazy import.
    return schema_keys.list_key_names(location)


def _split_enabled_flag(section: object, key_path: str) -> tuple[bool, TomlDocument]:
    """Return the `enabled` value of `section`, true by default, and a copy of `section` without that key."""
    fields = dict(section) if isinstance(section, dict) else _decode_setting(section, dict[str, Any], key_path=key_path)
    if "enabled" not in fields:
        return True, fields
    is_enabled = _decode_setting(fields.pop("enabled"), bool, key_path=f"{key_path}.enabled")
    return is_enabled, fields


def _iter_enabled_entries(
    catalog: object, key: str, entry_type: type[RulesetSection], parse_value: _DecodingHook
) -> Iterator[tuple[str, RulesetSection]]:
    """Yield the name and the decoded value of each enabled entry of `catalog`."""
    # Entries are decoded individually because msgspec's error paths omit dictionary keys.
    for name, entry in _decode_setting(catalog, dict[str, Any], key_path=key).items():
        is_enabled, section = _split_enabled_flag(entry, f"{key}.{name}")
        if is_enabled:
            yield name, _decode_setting(section, entry_type, parse_value, key_path=f"{key}.{name}")


def _list_variable_names(document: TomlDocument, stat_aliases: AliasTable) -> list[str]:
    """Return the names defined for the formulas of `document` that take precedence over `stat_aliases`."""
    names: list[str] = []
    for key in ("stats", "counters", "conditions", "traits"):
        names.extend(_decode_setting(document[key], dict[str, Any], key_path=key))
    names += [*HOOK_VARIABLE_NAMES, *DEGREE_VARIABLES]
    stats = document["stats"]

    def is_shadowed_condition(name: str) -> bool:
        # A stat's alias takes precedence over a condition of the same name.
        return name in document["conditions"] and stat_aliases.find_id(name) in stats and name not in stats

    return [name for name in names if not is_shadowed_condition(name)]


def _create_decoding_hook(document: TomlDocument) -> _DecodingHook:
    """Return the decoding hook that parses the formulas, checks, predicates and durations of `document`."""
    aliases = _decode_setting(document["words"], dict[str, dict[str, str]], key_path="words")
    stat_aliases = PLUGIN_CATALOG.alias_tables["stat"].with_entries(aliases.get("stat", {}))
    variable_names = _list_variable_names(document, stat_aliases)

    def parse_value(value_type: type, value: object) -> Formula | Check | Predicate | Duration | DurationFormula:
        if isinstance(value, bool) or not isinstance(value, int | float | str):
            raise build_value_error(value, _("a quoted string"))
        text = f"{value:g}" if isinstance(value, float) else str(value)
        if value_type not in (Duration, DurationFormula):
            text = normalize_stat_names(text, stat_aliases, variable_names)
            if value_type is Predicate:
                return parse_predicate(text)
            return parse_check(text) if value_type is Check else parse_formula(text)
        duration = parse_nonzero_duration_formula(text)
        if not duration.formula.variables:
            duration.compute_max_duration().to_seconds(1)  # raises if the duration is out of range
        if value_type is DurationFormula:
            return duration
        if duration.formula.pools or duration.formula.variables:
            raise build_value_error(value, _("a fixed duration, without dice or stats"))
        return duration.compute_max_duration()

    return parse_value
