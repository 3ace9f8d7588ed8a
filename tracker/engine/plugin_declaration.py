"""The static declarations of a plugin. Its query methods are in `plugin.py`."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import ClassVar

from msgspec import Struct

from tracker.core.i18n.messages import Message
from tracker.core.model.combatant import PluginStateKey
from tracker.engine.hook_handlers import HookHandler, iter_decorated_handlers
from tracker.engine.schema import ConditionDefinition, DisplayText, RulesetConfig, RulesetSection


class ThreatLevel(IntEnum):
    """The worst effect that a timer can have on its owner."""

    NONE = 0
    DAMAGE = 1
    LETHAL = 2


class TimerType(Struct, frozen=True):
    """A kind of timer, with its messages for the timeline and for a panel.

    A combatant's simultaneous timers fire in ascending order of `phase`: losses from 10, recoveries from 50,
    deadlines at 80, triggers from 90, expiries at 100.
    """

    kind: str
    phase: float
    timeline_message: Message
    countdown_message: Message | None = None
    threat_level: ThreatLevel = ThreatLevel.NONE
    # The subject of `timeline_message` is the timer's owner, so one line cannot name several combatants.
    has_singular_subject: bool = False


class PluginCondition(ConditionDefinition, frozen=True, kw_only=True):
    """The definition of a condition that a plugin applies, with the fields that only a plugin can implement."""

    end_description: Message
    # The condition is derived from HP, so the GM can neither apply nor clear it.
    derived: bool = False
    # Setting HP to 1 or more ends the condition.
    ends_when_hp_set: bool = False
    # The combatant is unconscious. A worse state replaces the condition.
    is_unconscious: bool = False


class PluginDeclaration(RulesetSection, frozen=True):
    """The settings and metadata of a plugin. Its fields are the keys of its section in a ruleset file."""

    # The name of the plugin, of its section, and of its terms in the alias files.
    key: ClassVar[str]
    # What the section of an optional plugin is for. Each field has its own description, as in `schema.py`.
    description: ClassVar[Message]
    # Defaults for every ruleset: the plugin's own section, and any stats, items or readings that it adds.
    default_toml: ClassVar[str] = ""
    # The entry type of each field that is read from a top-level section of named entries, such as [armors].
    catalog_entry_types: ClassVar[Mapping[str, type[RulesetSection]]] = {}
    # A plugin is enabled by `enabled = true` in its section, by `is_always_enabled`, or by a plugin in `implied_by`.
    is_always_enabled: ClassVar[bool] = False
    implied_by: ClassVar[tuple[str, ...]] = ()
    # The plugins that must be enabled along with this one.
    required_plugins: ClassVar[tuple[str, ...]] = ()
    timer_types: ClassVar[tuple[TimerType, ...]] = ()
    conditions: ClassVar[Mapping[str, PluginCondition]] = {}
    # The state that the plugin stores on a combatant. It is dropped on conversion to a ruleset without the plugin.
    state_keys: ClassVar[tuple[PluginStateKey, ...]] = ()
    # The stats that the plugin reads outside its formulas, and those of its stats that are non-negative integers.
    referenced_stats: ClassVar[tuple[str, ...]] = ()
    non_negative_stats: ClassVar[tuple[str, ...]] = ()
    # The `add` and `set` options that `parse_extra_stat` parses, each with a hint for the form.
    extra_stats: ClassVar[Mapping[str, Message]] = {}
    # The item that the `use` command delegates to the plugin, and the stat that stores its quantity.
    item_name: ClassVar[str] = ""
    item_count_stat: ClassVar[str] = ""

    def list_extra_stats(self, config: RulesetConfig) -> Iterable[str]:
        """Return the keys of `extra_stats` that a ruleset with `config` accepts."""
        return self.extra_stats

    def get_timer_types(self, config: RulesetConfig) -> Iterable[TimerType]:
        """Return the plugin's timer types. Override this method if they depend on settings."""
        return self.timer_types

    def get_labels(self) -> Mapping[str, Mapping[str, DisplayText]]:
        """Return the labels that the plugin's settings define, by category and id."""
        return {}

    def iter_hook_handlers(self, config: RulesetConfig) -> Iterable[HookHandler]:
        """Yield the plugin's hook handlers: by default, its methods that are decorated with `@on`."""
        return iter_decorated_handlers(self)
