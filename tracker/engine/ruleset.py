"""The `Ruleset` type, which combines a validated configuration with its enabled plugins."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Concatenate, Protocol

from msgspec.structs import replace

from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.dice.rolls import RollPurpose
from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_plugin_alias_tables
from tracker.core.i18n.aliases import AliasTable
from tracker.core.i18n.messages import BilingualText, Translatable
from tracker.core.model.combatant import Combatant, CombatantStatus, StatValue, Timer
from tracker.engine.game_terms import ABILITY_STATS, COMMON_ALIAS_TABLES, AliasTables, get_term_label
from tracker.engine.hook_handlers import HookSubscribers
from tracker.engine.hooks import Hook
from tracker.engine.plugin_declaration import PluginCondition, PluginDeclaration, TimerType
from tracker.engine.schema import (
    ConditionDefinition,
    DisplayText,
    RulesetConfig,
    RulesetSource,
    TomlDocument,
    iter_formulas,
)
from tracker.engine.sheet.active_conditions import ActiveConditions
from tracker.engine.sheet.entries import Trait, get_weapon_use_name
from tracker.engine.sheet.resolver import SheetResolver


class PackReader(Protocol):
    """The reader of the built-in packs, which `rulesets/` implements."""

    def load_built_in_rulesets(self) -> Iterable[Ruleset]: ...

    def has_monsters(self, source: RulesetSource) -> bool: ...

    def load_monster_tables(self, source: RulesetSource) -> Mapping[str, TomlDocument]: ...

    def load_harmless_spell_names(self) -> list[str]: ...

    def load_exported_words(self) -> Iterable[Mapping[str, Mapping[str, str]]]:
        """Return, for each pack, the aliases that every ruleset recognizes, by category and id."""
        ...


class PluginCatalog:
    """The data that all rulesets share: every plugin type, and the reader of the built-in packs."""

    def __init__(self, plugin_types: Sequence[type[PluginDeclaration]], packs: PackReader) -> None:
        self.plugin_types = tuple(plugin_types)
        self.packs = packs
        self.plugin_conditions: dict[str, PluginCondition] = {}
        entries_by_category = {category: dict(table.entries) for category, table in COMMON_ALIAS_TABLES.items()}
        for plugin_type in plugin_types:
            self.plugin_conditions.update(plugin_type.conditions)
            for category, table in get_plugin_alias_tables(plugin_type.key).items():
                entries_by_category.setdefault(category, {}).update(table.entries)
        for pack_words in packs.load_exported_words():
            for category, entries in pack_words.items():
                entries_by_category[category].update(entries)
        self.alias_tables: AliasTables = {
            category: AliasTable(entries) for category, entries in entries_by_category.items()
        }


_EMPTY_DEFINITION = ConditionDefinition()


class Ruleset:
    """The rules of one game, with lookups for plugins, aliases, conditions and stats."""

    # These attributes are read on hot paths. Without slots, `cached_property` would move them to a slower dictionary.
    __slots__ = (
        "__dict__",
        "_bound_methods_cache",
        "_expanded_conditions",
        "_plugin_by_type",
        "catalog",
        "conditions",
        "config",
        "derived_conditions",
        "down_conditions",
        "extra_stat_plugins",
        "harmful_timer_kinds",
        "item_count_stats",
        "name",
        "plugin_conditions",
        "plugins",
        "resolve_sheet",
        "round_seconds",
        "source",
        "subscribers_by_hook_type",
        "timer_handlers",
        "timer_types",
    )

    def __init__(
        self, catalog: PluginCatalog, source: RulesetSource, config: RulesetConfig, plugins: Sequence[PluginDeclaration]
    ) -> None:
        self.catalog = catalog
        self.source = source
        self.name = source.name
        self.config = config
        self.round_seconds = config.round_seconds
        self.plugins = tuple(plugins)

        self._expanded_conditions: dict[str, list[tuple[str, ConditionDefinition]]] = {}
        self._bound_methods_cache: dict[object, tuple[Any, ...]] = {}
        self._plugin_by_type: dict[type, Any] = {}

        self.timer_types: dict[str, TimerType] = {}
        self.timer_handlers: dict[str, PluginDeclaration] = {}
        self.subscribers_by_hook_type = defaultdict[type[Hook], HookSubscribers](HookSubscribers)
        self.plugin_conditions: dict[str, PluginCondition] = {}
        self.extra_stat_plugins: dict[str, PluginDeclaration] = {}
        # The stat that stores the quantity of each plugin-defined item.
        self.item_count_stats: dict[str, str] = {}
        for plugin in plugins:
            self._register_plugin(plugin)

        self.harmful_timer_kinds = frozenset(
            kind for kind, timer_type in self.timer_types.items() if timer_type.threat_level
        )
        # The whole catalog counts, because the GM may down a combatant with another game's condition, like `fainted`.
        self.conditions = _merge_conditions(catalog.plugin_conditions, config.conditions)
        self.down_conditions = frozenset(filter(self._includes_down_condition, self.conditions))
        self.derived_conditions = frozenset(
            name for name, definition in catalog.plugin_conditions.items() if definition.derived
        )
        self.resolve_sheet = SheetResolver(
            config, self.extra_stat_plugins, self.item_count_stats.values(), self.list_condition_with_includes
        ).resolve_sheet

    def _register_plugin(self, plugin: PluginDeclaration) -> None:
        for timer_type in plugin.get_timer_types(self.config):
            self.timer_types[timer_type.kind] = timer_type
            self.timer_handlers[timer_type.kind] = plugin
        for handler in plugin.iter_hook_handlers(self.config):
            self.subscribers_by_hook_type[handler.hook_type].add_handler(handler)
        self.plugin_conditions.update(plugin.conditions)
        for key in plugin.list_extra_stats(self.config):
            # A stat or counter that the ruleset defines takes precedence.
            if key not in self.config.stats and key not in self.config.counters:
                self.extra_stat_plugins[key] = plugin
        if plugin.item_count_stat:
            self.item_count_stats[plugin.item_name] = plugin.item_count_stat

    def _includes_down_condition(self, name: str) -> bool:
        return any(definition.down for _name, definition in self.list_condition_with_includes(name))

    # Plugins

    def find_plugin[T: PluginDeclaration](self, plugin_type: type[T]) -> T | None:
        """Return the first enabled plugin that is an instance of `plugin_type`, or None."""
        if plugin_type not in self._plugin_by_type:
            self._plugin_by_type[plugin_type] = next(iter(self.list_plugins(plugin_type)), None)
        plugin: T | None = self._plugin_by_type[plugin_type]
        return plugin

    def list_plugins[T: PluginDeclaration](self, plugin_type: type[T]) -> list[T]:
        return [plugin for plugin in self.plugins if isinstance(plugin, plugin_type)]

    def require_plugin[T: PluginDeclaration](self, plugin_type: type[T], feature_name: Translatable = "") -> T:
        """Return the enabled plugin of `plugin_type`, or raise a `UserError` saying that `feature_name` is missing."""
        if plugin := self.find_plugin(plugin_type):
            return plugin
        raise self.build_unsupported_error(
            feature_name or self.get_label("mechanic", plugin_type.key),
            lambda ruleset: ruleset.find_plugin(plugin_type),
        )

    def build_unsupported_error(
        self, feature_name: Translatable, has_feature: Callable[[Ruleset], object]
    ) -> UserError:
        """Return the error for the missing `feature_name`, listing the built-in rulesets that satisfy `has_feature`."""
        ruleset_names = [
            ruleset.name for ruleset in self.catalog.packs.load_built_in_rulesets() if has_feature(ruleset)
        ]
        if not ruleset_names:
            return UserError(
                "Not in the {rules} rules: {what}. House rules can add it.", rules=self.name, what=feature_name
            )
        return UserError(
            "Not in the {rules} rules: {what}. These have it: {others}.",
            rules=self.name,
            what=feature_name,
            others=ruleset_names,
        )

    def has_plugin(self, key: str) -> bool:
        return any(plugin.key == key for plugin in self.plugins)

    def get_plugin_overrides[T: PluginDeclaration, **P, R](
        self, base_method: Callable[Concatenate[T, P], R]
    ) -> Sequence[Callable[P, R]]:
        """Return the bound method of each plugin that overrides `base_method`, in registry order."""
        try:
            return self._bound_methods_cache[base_method]
        except KeyError:
            name = base_method.__name__
            self._bound_methods_cache[base_method] = tuple(
                getattr(plugin, name) for plugin in self.plugins if getattr(type(plugin), name) is not base_method
            )
            return self._bound_methods_cache[base_method]

    def has_triggers_on(self, hook_type: type[Hook]) -> bool:
        return bool(self.subscribers_by_hook_type[hook_type].deferred_handlers)

    def get_timer_type(self, timer: Timer) -> TimerType:
        return self.timer_types[timer.kind]

    # Aliases and labels

    @cached_property
    def alias_tables(self) -> AliasTables:
        """The catalog's alias tables, extended with the aliases and labels of this ruleset."""
        entries_by_category = {category: dict(entries) for category, entries in self.config.aliases.items()}
        for category, labels in self._collect_labels().items():
            entries = entries_by_category.setdefault(category, {})
            for key, label in labels.items():
                if label:
                    entries[key] = _format_alias_entry(label, entries.get(key, ""))
        if not any(entries_by_category.values()):
            return self.catalog.alias_tables
        return {
            category: table.with_entries(entries_by_category.get(category, {}))
            for category, table in self.catalog.alias_tables.items()
        }

    def _collect_labels(self) -> dict[str, Mapping[str, DisplayText]]:
        """Return the labels that the configuration and the plugins define, by category and id."""
        config = self.config
        conditions = {**config.traits, **config.conditions}
        labels: dict[str, Mapping[str, DisplayText]] = {
            "condition": {name: definition.label for name, definition in conditions.items()},
            "attack": self._collect_weapon_labels()
            | {name: definition.label for name, definition in config.abilities.items()},
            "class": {name: definition.label for name, definition in config.classes.items()},
            "subclass": {name: definition.label for name, definition in config.subclasses.items()},
            "species": {name: definition.label for name, definition in config.species.items()},
            "equipment": {name: definition.label for name, definition in config.equipment.items()},
            "item": {name: definition.label for name, definition in config.items.items()},
            "counter": {name: definition.label for name, definition in config.counters.items()},
        }
        for plugin in self.plugins:
            labels |= plugin.get_labels()
        return labels

    def _collect_weapon_labels(self) -> dict[str, DisplayText]:
        """Return the label of each use of each weapon, such as "Dagger (thrown)", by the name of its ability."""
        variant_table = self.catalog.alias_tables["variant"].with_entries(self.config.aliases.get("variant", {}))
        labels: dict[str, DisplayText] = {}
        for name, definition in self.config.equipment.items():
            label = definition.label or name
            english, french = (label, label) if isinstance(label, str) else (label.en, label.fr)
            if definition.line:
                labels[name] = label
            for variant in definition.variants:
                suffix = variant_table.get_label(variant)
                labels[get_weapon_use_name(name, variant)] = BilingualText(
                    f"{english} ({suffix.en})", f"{french} ({suffix.fr})"
                )
        return labels

    def find_known_id(self, category: str, alias: str, known_ids: Collection[str]) -> str | None:
        """Return the id in `known_ids` that the English or French `alias` refers to, or None."""
        resolved_id = self.alias_tables[category].find_id(alias, known_ids)
        return resolved_id if resolved_id in known_ids else None

    def get_label(self, category: str, key: str) -> BilingualText:
        return get_term_label(self.alias_tables, category, key)

    def build_roll_purpose(self, category: str, key: str) -> RollPurpose:
        """Return the purpose of a roll for the item or condition `key`. Its id is the English label."""
        label = self.get_label(category, key)
        return RollPurpose(label.en, label)

    @property
    def condition_names(self) -> list[str]:
        return list({**self.config.conditions, **self.plugin_conditions})

    @cached_property
    def has_bestiary(self) -> bool:
        return self.catalog.packs.has_monsters(self.source)

    @cached_property
    def standard_action_names(self) -> list[str]:
        return [name for name, definition in self.config.abilities.items() if definition.standard]

    @property
    def item_names(self) -> list[str]:
        return [*self.config.items, *(plugin.item_name for plugin in self.plugins if plugin.item_name)]

    @property
    def uses_ability_modifiers(self) -> bool:
        """Whether abilities are modifiers, which default to 0, rather than scores."""
        return not self.config.stats["con"]

    def is_modifier_stat(self, stat: str) -> bool:
        """Return whether `stat` is an ability or its save, written like `+3` and not as a score or a percentage."""
        ability = stat.removesuffix("_save")
        is_added_to_rolls = self.uses_ability_modifiers and not self.config.check.under
        return is_added_to_rolls and ability in ABILITY_STATS and not self.config.stats.get(ability)

    # Combatants

    def is_up(self, combatant: Combatant) -> bool:
        """Return whether `combatant` is neither dead nor down."""
        if combatant.dead or not combatant.effects:
            return not combatant.dead
        # Not `all`, whose generator would double the cost of a method that runs for every combatant on each key.
        for key, effect in combatant.effects.items():  # noqa: SIM110
            if (effect.condition or key) in self.down_conditions:
                return False
        return True

    def get_combatant_status(self, combatant: Combatant) -> CombatantStatus:
        if combatant.dead:
            return "dead"
        return "up" if self.is_up(combatant) else "down"

    def list_condition_with_includes(self, name: str) -> list[tuple[str, ConditionDefinition]]:
        """Return the name and definition of the condition `name`, and of each one that it transitively includes."""
        if name not in self._expanded_conditions:
            expanded = []
            queue = [name]
            for current_name in queue:  # Breadth-first: the queue grows during iteration.
                definition = self.conditions.get(current_name, _EMPTY_DEFINITION)
                expanded.append((current_name, definition))
                queue += [included_name for included_name in definition.includes if included_name not in queue]
            self._expanded_conditions[name] = expanded
        return self._expanded_conditions[name]

    def get_traits(self, combatant: Combatant) -> Mapping[str, Trait]:
        return self.resolve_sheet(combatant).traits

    def get_trait_definition(self, name: str) -> ConditionDefinition:
        """Return the definition of the trait `name`. A condition with that name overrides a built-in trait."""
        return self.config.conditions.get(name) or self.config.traits.get(name, _EMPTY_DEFINITION)

    def get_active_conditions(self, combatant: Combatant) -> ActiveConditions:
        """Return the conditions and traits that apply to `combatant`."""
        return self.resolve_sheet(combatant).conditions

    def has_active_condition(self, combatant: Combatant, name: str) -> bool:
        return name in self.get_active_conditions(combatant).names

    def list_condition_definitions(self, combatant: Combatant) -> list[tuple[str, ConditionDefinition]]:
        """Return the name and definition of each effect on `combatant` that the ruleset defines."""
        return [
            (name, self.config.conditions[name]) for name in combatant.condition_names if name in self.config.conditions
        ]

    @cached_property
    def secret_conditions(self) -> frozenset[str]:
        """The conditions that are secret regardless of how they are applied."""
        return frozenset(name for name, definition in self.conditions.items() if definition.secret)

    def get_skills(self, combatant: Combatant) -> Mapping[str, int]:
        return self.resolve_sheet(combatant).skills

    def get_stat(self, combatant: Combatant, name: str) -> StatValue:
        return self.resolve_sheet(combatant).get_stat(combatant, name)

    def get_extra_stat(self, combatant: Combatant, name: str) -> StatValue:
        """Return the stat `name` of `combatant`, or an empty string if it is unset or no plugin declares it."""
        return self.resolve_sheet(combatant).values.get(name, "") if name in self.extra_stat_plugins else ""

    def bind_stats(self, combatant: Combatant, formula: Formula, variables: Mapping[str, int] = {}) -> Formula:
        """Return `formula` with each variable replaced from `variables`, or else from the stats of `combatant`."""
        return self.resolve_sheet(combatant).bind_stats(combatant, formula, variables) if formula.variables else formula

    def evaluate_stat(self, combatant: Combatant, name: str) -> int:
        """Return the integer value of the stat `name` of `combatant`. The stat must not contain dice."""
        return self.resolve_sheet(combatant).evaluate_stat(combatant, name)

    def get_counter_maximum(self, combatant: Combatant, counter: str) -> int | None:
        return self.resolve_sheet(combatant).get_counter_maximum(combatant, counter)

    def get_counter_value(self, combatant: Combatant, counter: str) -> int:
        return self.resolve_sheet(combatant).get_counter_value(combatant, counter)

    @cached_property
    def stats_in_use(self) -> list[str]:
        """The stats that this game uses. Other stats are accepted, but are displayed only when set."""
        config = self.config
        used_names = {"level", *config.sheet, *self.source.changes.get("stats", {})}
        for plugin in self.plugins:
            used_names.update(plugin.referenced_stats)
        for item in config.items.values():
            used_names.update(item.prepared_by)
        for _key, formula in iter_formulas((config, *self.plugins)):
            used_names |= formula.variables
        for name, default in reversed(list(config.stats.items())):
            if name in used_names and isinstance(default, str):
                used_names |= parse_formula(default).variables
        return [name for name in config.stats if name in used_names]

    @cached_property
    def non_negative_stats(self) -> frozenset[str]:
        """The stats that must be non-negative integers. A plugin's stats count only if the plugin is enabled."""
        return frozenset(["level"]).union(*(plugin.non_negative_stats for plugin in self.plugins))


def _merge_conditions(
    plugin_conditions: Mapping[str, ConditionDefinition], defined_conditions: Mapping[str, ConditionDefinition]
) -> dict[str, ConditionDefinition]:
    """Return both sets of conditions. One that is in both stays down or secret if its plugin says so."""
    conditions = dict(plugin_conditions)
    for name, definition in defined_conditions.items():
        base = conditions.get(name, _EMPTY_DEFINITION)
        conditions[name] = replace(
            definition, down=definition.down or base.down, secret=definition.secret or base.secret
        )
    return conditions


def _format_alias_entry(label: DisplayText, other_aliases: str) -> str:
    """Return an `AliasTable` entry with the English and French forms of `label`, followed by `other_aliases`."""
    translations = (label, label) if isinstance(label, str) else (label.en, label.fr)
    entry = "|".join(translation.replace("|", "/") for translation in translations)
    return f"{entry}|{other_aliases}" if other_aliases else entry
