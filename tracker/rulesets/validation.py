"""Ruleset validation beyond the types of the values. Each error names the invalid key."""

from collections.abc import Sequence

from msgspec.structs import replace

from tracker.commands.triggers.runtime import HOOK_VARIABLE_NAMES
from tracker.core.dice.formula import IDENTIFIER_PATTERN, parse_formula
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import truncate_text
from tracker.core.text.suggestions import build_value_error
from tracker.engine.combat.active_modifiers import WEAPON_DIE_VARIABLE
from tracker.engine.combat.conditions import reject_derived_condition
from tracker.engine.combat.contests import parse_stat_check
from tracker.engine.combat.effect_parser import canonicalize_resistances
from tracker.engine.game_terms import RESERVED_ADD_OPTION_KEYS, RESISTANCE_KEYS
from tracker.engine.modifiers import Modifier, parse_modifiers
from tracker.engine.name_validation import validate_condition_name, validate_damage_types
from tracker.engine.plugin import Plugin
from tracker.engine.roles import ZeroHpRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import DEGREE_VARIABLES, TARGET_DEFENSE_VARIABLE, ConditionDefinition, iter_formulas
from tracker.engine.stat_formulas import validate_stat_names
from tracker.rulesets.registry import PLUGIN_CLASSES
lazy from tracker.rulesets import character_validation


def validate_plugin_compatibility(plugins: Sequence[Plugin]) -> None:
    """Raise `UserError` unless exactly one of `plugins` handles 0 HP and `plugins` includes all that they require."""
    zero_hp_keys = [plugin.key for plugin in plugins if isinstance(plugin, ZeroHpRole)]
    if len(zero_hp_keys) > 1:
        raise UserError(
            "{count} rules for 0 HP are enabled: expected one. Set enabled = false on the others.",
            count=len(zero_hp_keys),
        ).with_location(", ".join(f"{key}.enabled" for key in zero_hp_keys))
    if not zero_hp_keys:
        choices = [
            f"{plugin_class.key}.enabled" for plugin_class in PLUGIN_CLASSES if issubclass(plugin_class, ZeroHpRole)
        ]
        raise UserError("one rule for 0 HP must be on: {keys:or}.", keys=choices)
    enabled_keys = {plugin.key for plugin in plugins}
    for plugin in plugins:
        if missing_keys := set(plugin.required_plugins) - enabled_keys:
            error = UserError("requires {needed}.enabled = true, but it is false.", needed=min(missing_keys))
            raise error.with_location(f"{plugin.key}.enabled")


def validate_ruleset(ruleset: Ruleset) -> None:
    """Raise `UserError` at the first invalid name, formula or reference in `ruleset` or its plugins."""
    _validate_stats(ruleset)
    _validate_counters(ruleset)
    _validate_formulas(ruleset)
    _validate_conditions_and_traits(ruleset)
    _validate_items(ruleset)
    _validate_alias_categories(ruleset)
    character_validation.validate_character_sections(ruleset)
    for plugin in ruleset.list_plugins(Plugin):
        plugin.validate_config(ruleset)


def _get_stat_names(ruleset: Ruleset) -> set[str]:
    return {"hp", "max_hp", *ruleset.config.stats}


def _validate_stats(ruleset: Ruleset) -> None:
    plugin_stats = {name for plugin_class in PLUGIN_CLASSES for name in plugin_class.extra_stats}
    integer_only_stats = ruleset.non_negative_stats - plugin_stats
    # A stat's formula may reference any numeric stat or counter, and any earlier stat whose formula has no dice.
    numeric_stats = [name for name, default in ruleset.config.stats.items() if not isinstance(default, str)]
    allowed_variables = {"hp", "max_hp", *ruleset.config.counters, *numeric_stats}
    for name, default in ruleset.config.stats.items():
        with prefix_errors(f"stats.{name}"):
            if name in RESERVED_ADD_OPTION_KEYS:
                raise UserError("the name “{name}” is reserved: choose another.", name=name)
            if not IDENTIFIER_PATTERN.fullmatch(name):
                raise build_value_error(name, _("a one-word name that is not a number or dice"))
            if not isinstance(default, str):
                continue
            if name in integer_only_stats:
                raise build_value_error(default, _("an integer"))
            formula = parse_formula(default)
            validate_stat_names(formula.variables, allowed_variables)
            if not formula.pools:
                allowed_variables.add(name)


def _validate_counters(ruleset: Ruleset) -> None:
    for name, counter in ruleset.config.counters.items():
        with prefix_errors(f"counters.{name}"):
            if name in RESERVED_ADD_OPTION_KEYS or name in ruleset.config.stats:
                raise UserError("“{name}” is already the name of a stat: choose another.", name=truncate_text(name))
            if counter.max and counter.max.pools:
                raise build_value_error(counter.max.text, _("a formula without dice")).with_location("max")
            with prefix_errors("max"):
                validate_stat_names(counter.max.variables if counter.max else frozenset(), _get_stat_names(ruleset))
            with prefix_errors("shown_with"):
                validate_condition_name(ruleset, counter.shown_with)


def _validate_formulas(ruleset: Ruleset) -> None:
    stats_and_counters = {*_get_stat_names(ruleset), *ruleset.config.counters}
    common_variables = {*stats_and_counters, *ruleset.config.conditions, *ruleset.config.traits}
    sections: dict[str, object] = {"": replace(ruleset.config, forms={}, summons={})}  # These have their own names.
    for plugin in ruleset.plugins:
        if plugin.is_always_enabled:
            sections |= {key: getattr(plugin, key) for key in plugin.catalog_entry_types}
        else:
            sections[plugin.key] = plugin
    for key_path, formula in iter_formulas(sections):
        with prefix_errors(key_path):
            validate_stat_names(formula.variables, _get_allowed_variables(key_path, common_variables))
    with prefix_errors("sheet"):
        validate_stat_names(frozenset(ruleset.config.sheet), stats_and_counters)


def _get_allowed_variables(key_path: str, common_variables: set[str]) -> set[str]:
    """Return the variables that the formula at `key_path` may reference."""
    if key_path in ("check.critical", "check.fumble"):
        return set(DEGREE_VARIABLES)
    section_key = key_path.partition(".")[0]
    if section_key == "attack":
        return {*common_variables, TARGET_DEFENSE_VARIABLE}
    if section_key in ("triggers", "tables"):
        return {*common_variables, *HOOK_VARIABLE_NAMES}
    return common_variables


def _validate_conditions_and_traits(ruleset: Ruleset) -> None:
    for name, condition in ruleset.config.conditions.items():
        _validate_condition(ruleset, "conditions", name, condition)
    for name, trait in ruleset.config.traits.items():
        _validate_condition(ruleset, "traits", name, trait)


def _validate_condition(ruleset: Ruleset, section_key: str, name: str, definition: ConditionDefinition) -> None:
    key_path = f"{section_key}.{name}"
    for key, text in definition.modifiers.items():
        with prefix_errors(f"{key_path}.modifiers.{key}"):
            for modifier in parse_modifiers(key, str(text), name):
                _validate_modifier(ruleset, modifier)
    with prefix_errors(f"{key_path}.includes"):
        for included_name in definition.includes:
            validate_condition_name(ruleset, included_name)
    character_validation.validate_stat_changes(ruleset, key_path, definition, ["value"])
    with prefix_errors(f"{key_path}.escape"):
        if definition.escape and not parse_stat_check(ruleset, definition.escape).stats:
            raise build_value_error(definition.escape, "STAT:13", "STAT vs STAT")
    with prefix_errors(f"{key_path}.then"):
        validate_condition_name(ruleset, definition.then)
        reject_derived_condition(ruleset, definition.then)


def _validate_modifier(ruleset: Ruleset, modifier: Modifier) -> None:
    if modifier.predicate:
        character_validation.validate_predicate(ruleset, modifier.predicate)
    if modifier.amount:
        allowed_variables = {*_get_stat_names(ruleset), *ruleset.config.counters, *ruleset.config.conditions}
        if "deals" in modifier.selectors:
            allowed_variables.add(WEAPON_DIE_VARIABLE)
        validate_stat_names(modifier.amount.variables, allowed_variables)
        if modifier.amount.pools and not modifier.selectors.isdisjoint({"defense", "takes"}):
            raise UserError("“{text}” contains dice: expected a number.", text=modifier.amount.text)
        validate_damage_types(ruleset, [modifier.subject] if modifier.subject else [])
    elif modifier.keyword == "inflicts":
        reject_derived_condition(ruleset, modifier.subject)
    elif modifier.keyword in RESISTANCE_KEYS:
        canonicalize_resistances(ruleset, modifier.keyword, modifier.subject)


def _validate_items(ruleset: Ruleset) -> None:
    for name, item in ruleset.config.items.items():
        with prefix_errors(f"items.{name}.prepared_by"):
            validate_stat_names(frozenset(item.prepared_by), _get_stat_names(ruleset))
        if derived_conditions := ruleset.derived_conditions.intersection(item.cures):
            error = UserError("“{name}” follows from HP, so no item ends it.", name=min(derived_conditions))
            raise error.with_location(f"items.{name}.cures")


def _validate_alias_categories(ruleset: Ruleset) -> None:
    for category in ruleset.config.aliases:
        if category not in ruleset.catalog.alias_tables:
            error = UserError("unknown key: expected {expected:or}.", expected=sorted(ruleset.catalog.alias_tables))
            raise error.with_location(f"words.{category}")
