"""Optional plugin interfaces. The rest of the program looks a plugin up by its role, never by its name."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from tracker.core.dice.rolls import RollPurpose
from tracker.core.i18n.messages import Message, Translatable, _
from tracker.core.model.combatant import Combatant, PluginStateKey, StatValue, Timer
from tracker.core.model.encounter import Encounter
from tracker.core.text.numbers import parse_integer
from tracker.engine.context import RulesContext
from tracker.engine.plugin import Plugin
from tracker.engine.ruleset import Ruleset

FIRST_AID_ROLL_PURPOSE = RollPurpose("first aid", _("first aid"))


class ZeroHpRole(Plugin, frozen=True):
    """A plugin that defines what happens at 0 HP. A ruleset has exactly one."""

    def find_min_survivable_hp(self, ruleset: Ruleset, combatant: Combatant) -> int | None:
        """Return the HP below which `combatant` dies, or None if HP stop at 0."""
        return None

    def predict_death_clock(self, ruleset: Ruleset, combatant: Combatant) -> int | None:
        """Return the clock time at which this plugin alone would kill `combatant`, or None."""
        return None

    def start_dying(self, context: RulesContext, combatant: Combatant) -> Combatant:
        """Return `combatant`, which is at 0 HP, in the dying state. For most plugins, 0 HP already implies it."""
        return combatant

    def is_losing_hp(self, combatant: Combatant) -> bool:
        """Return whether the downed `combatant` is still losing HP. The cause of such a loss is the plugin's `key`."""
        return False

    def get_tick_offset_seconds(self, combatant: Combatant) -> int:
        """Return the second of each round at which the plugin acts on the downed `combatant`."""
        return 0


class FirstAidRole(Plugin, frozen=True):
    """A plugin that the `aid` command delegates to."""

    def describe_eligible_patients(self, ruleset: Ruleset) -> Message:
        """Return a description of the combatants that can receive this aid."""
        raise NotImplementedError

    def needs_aid(self, ruleset: Ruleset, combatant: Combatant) -> bool:
        raise NotImplementedError

    def roll_aid_check(self, context: RulesContext, helper: Combatant) -> tuple[Combatant, bool]:
        """Roll the check of `helper`. Return the updated `helper` and whether the check succeeded."""
        raise NotImplementedError

    def apply_aid_result(self, context: RulesContext, combatant: Combatant, *, success: bool) -> Combatant:
        raise NotImplementedError

    def compute_helper_score(self, ruleset: Ruleset, helper: Combatant) -> float:
        """Return a score for `helper` that is used only to rank helpers. Higher is better."""
        return 0


class NonlethalDamageRole(Plugin, frozen=True):
    """A plugin that tracks the damage dealt with the `temp` option."""

    def remove_nonlethal_damage(self, context: RulesContext, combatant: Combatant, amount: int) -> Combatant:
        raise NotImplementedError

    def get_nonlethal_damage(self, combatant: Combatant) -> int:
        raise NotImplementedError


class WoundRole(Plugin, frozen=True):
    """A plugin that tracks wounds, which persist after HP are restored."""

    def is_wounded(self, combatant: Combatant) -> bool:
        raise NotImplementedError

    def heal_wound(self, context: RulesContext, combatant: Combatant) -> Combatant:
        raise NotImplementedError


class MutilationRole(Plugin, frozen=True):
    """A plugin that tracks mutilations."""

    def count_mutilations(self, combatant: Combatant) -> int:
        """Return a count that never decreases. Forecasts and wait warnings report the probability that it increases."""
        raise NotImplementedError

    def count_hands(self, combatant: Combatant) -> int:
        raise NotImplementedError


class EncounterTotalsRole(Plugin, frozen=True):
    """A plugin that tracks totals over the whole encounter."""

    def build_encounter_json_fields(self, encounter: Encounter) -> dict[str, object]:
        raise NotImplementedError

    def iter_recap_totals(self, combatants: Sequence[Combatant], *, for_players: bool) -> Iterator[Translatable]:
        """Yield a recap's closing totals for `combatants`: all that its reader may see, including removed ones."""
        raise NotImplementedError


class ItemHandlerRole(Plugin, frozen=True):
    """A plugin that implements the item named by its `item_name`."""

    def use_item(self, context: RulesContext, combatant: Combatant) -> Combatant:
        """Use the plugin's item on `combatant`, and return the updated `combatant`."""
        raise NotImplementedError


class StatParserRole(Plugin, frozen=True):
    """A plugin that parses the `add` and `set` options that it declares in `extra_stats`."""

    def parse_extra_stat(self, ruleset: Ruleset, key: str, text: str) -> StatValue:
        """Parse `text` as the value to store for `key`. The method must also accept its own result as `text`."""
        raise NotImplementedError

    def get_stat_completions(self, ruleset: Ruleset, key: str) -> Iterable[Translatable]:
        """Return the completion candidates for the value of `key`."""
        return ()


class EditableStateRole(StatParserRole, frozen=True):
    """A plugin whose `extra_stats` are not stats, but plugin state that the GM may also edit."""

    def get_state_value(self, combatant: Combatant, key: str) -> StatValue:
        """Return the current value of `key` for `combatant`, in the form that `parse_extra_stat` returns."""
        return PluginStateKey(key).get_value(combatant)

    def set_state_value(self, context: RulesContext, combatant: Combatant, key: str, value: StatValue) -> Combatant:
        """Return `combatant` with `key` set to `value`. Derived state is updated, with no roll and no cost."""
        return PluginStateKey(key).with_value(combatant, int(value))

    def parse_extra_stat(self, ruleset: Ruleset, key: str, text: str) -> StatValue:
        return parse_integer(text or "0", 0)


class TriggerAnalysisRole(Plugin, frozen=True):
    """The plugin that executes a ruleset's triggers, and analyzes them for forecasts and the UI."""

    def estimate_death_risk(self, ruleset: Ruleset, combatant: Combatant) -> float:
        """Return the risk, from 0 to 1, of a death with no predictable time. It only ranks who needs aid first."""
        raise NotImplementedError

    def is_timer_inactive(self, context: RulesContext, combatant: Combatant, timer: Timer) -> bool:
        """Return whether `timer` would currently have no effect, so that the timeline and `skip` can ignore it."""
        raise NotImplementedError

    def is_condition_value_used_as_dc(self, ruleset: Ruleset, condition: str) -> bool:
        """Return whether a trigger reads the value of `condition` as the difficulty of a roll."""
        raise NotImplementedError

    def compute_clock_period_seconds(self) -> int:
        """Return the period, in seconds, of the triggers that read the clock."""
        raise NotImplementedError


class HealthBandRole(Plugin, frozen=True):
    """A plugin that displays health as one of `bands`, which are ids in the `colour` alias table."""

    bands: ClassVar[tuple[str, ...]]

    def get_health_band(self, combatant: Combatant) -> str:
        raise NotImplementedError

    def get_band_max_percent(self, band: str) -> int:
        raise NotImplementedError


def find_min_survivable_hp(ruleset: Ruleset, combatant: Combatant) -> int | None:
    return ruleset.require_plugin(ZeroHpRole).find_min_survivable_hp(ruleset, combatant)


def find_first_aid_plugin(ruleset: Ruleset, combatant: Combatant) -> FirstAidRole | None:
    """Return the first plugin whose aid `combatant` currently needs, or None."""
    if combatant.dead or combatant.marker:
        return None
    return next((plugin for plugin in ruleset.list_plugins(FirstAidRole) if plugin.needs_aid(ruleset, combatant)), None)


def is_wounded(ruleset: Ruleset, combatant: Combatant) -> bool:
    """Return whether `combatant` has a wound, which is possible even at full HP."""
    plugin = ruleset.find_plugin(WoundRole)
    return plugin is not None and plugin.is_wounded(combatant)


def count_mutilations(ruleset: Ruleset, combatant: Combatant) -> int:
    plugin = ruleset.find_plugin(MutilationRole)
    return plugin.count_mutilations(combatant) if plugin else 0


def get_nonlethal_damage(ruleset: Ruleset, combatant: Combatant) -> int:
    """Return how many HP of `combatant` are offset by temporary damage."""
    plugin = ruleset.find_plugin(NonlethalDamageRole)
    return plugin.get_nonlethal_damage(combatant) if plugin else 0


def get_extra_stat_value(ruleset: Ruleset, combatant: Combatant, key: str) -> StatValue:
    """Return the extra stat `key` of `combatant`, from its plugin state or its stats."""
    plugin = ruleset.extra_stat_plugins[key]
    if isinstance(plugin, EditableStateRole):
        return plugin.get_state_value(combatant, key)
    return combatant.stats.get(key, "")
