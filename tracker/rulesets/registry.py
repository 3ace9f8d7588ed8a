"""The registry of plugin classes. Its order determines the order of hook handlers and of status lines."""

from tracker.commands.alarms import AlarmsPlugin
from tracker.commands.triggers.plugin import TriggersPlugin
from tracker.engine.combat.areas import AreasPlugin
from tracker.engine.combat.character_entries import CharacterEntriesPlugin
from tracker.engine.combat.concentration import ConcentrationPlugin
from tracker.engine.combat.counter_plugin import CountersPlugin
from tracker.engine.combat.damage_reduction import DamageReductionPlugin
from tracker.engine.combat.derived_values import DerivedValuesPlugin
from tracker.engine.combat.effect_plugin import EffectTimersPlugin
from tracker.engine.combat.forms import FormsPlugin
from tracker.engine.combat.recharge import RechargePlugin
from tracker.engine.combat.resistances import ResistancesPlugin
from tracker.engine.combat.rest import LongRestPlugin
from tracker.engine.combat.sheet_entries import SheetEntriesPlugin
from tracker.engine.combat.summons import SummonsPlugin
from tracker.engine.plugin import Plugin
from tracker.rulesets.plugins.aiming import AimingPlugin
from tracker.rulesets.plugins.armor import ArmorPlugin
from tracker.rulesets.plugins.blast import BlastPlugin
from tracker.rulesets.plugins.bleeding import BleedingPlugin
from tracker.rulesets.plugins.burns import BurnsPlugin
from tracker.rulesets.plugins.collapse import CollapsePlugin
from tracker.rulesets.plugins.ecg import EcgPlugin
from tracker.rulesets.plugins.first_aid import ScriptedFirstAidPlugin
from tracker.rulesets.plugins.indemnity import IndemnityPlugin
from tracker.rulesets.plugins.last_stand import LastStandPlugin
from tracker.rulesets.plugins.mutilation.plugin import MutilationPlugin
from tracker.rulesets.plugins.next_turn_death import NextTurnDeathPlugin
from tracker.rulesets.plugins.poison import PoisonPlugin
from tracker.rulesets.plugins.regeneration_tank import RegenerationTankPlugin
from tracker.rulesets.plugins.ribbons import RibbonsPlugin
from tracker.rulesets.plugins.serious_wounds import SeriousWoundsPlugin
from tracker.rulesets.plugins.short_rest import ShortRestPlugin
from tracker.rulesets.plugins.temporary_damage import TemporaryDamagePlugin

PLUGIN_CLASSES: tuple[type[Plugin], ...] = (
    LongRestPlugin,
    CollapsePlugin,
    BleedingPlugin,
    LastStandPlugin,
    NextTurnDeathPlugin,
    ScriptedFirstAidPlugin,
    SeriousWoundsPlugin,
    RegenerationTankPlugin,
    EcgPlugin,
    TemporaryDamagePlugin,
    BurnsPlugin,
    MutilationPlugin,
    IndemnityPlugin,
    PoisonPlugin,
    DamageReductionPlugin,
    ArmorPlugin,
    ResistancesPlugin,
    RibbonsPlugin,
    AimingPlugin,
    BlastPlugin,
    ShortRestPlugin,
    EffectTimersPlugin,
    CharacterEntriesPlugin,
    SheetEntriesPlugin,
    ConcentrationPlugin,
    RechargePlugin,
    CountersPlugin,
    AlarmsPlugin,
    TriggersPlugin,
    # These four commit further changes from `CombatantCommittedHook`, so they come after every other handler of it.
    FormsPlugin,
    SummonsPlugin,
    AreasPlugin,
    DerivedValuesPlugin,
)

# The keys that plugins declare, by action name.
PLUGIN_KEY_BINDINGS = {
    binding.command.verb_id: binding for plugin_class in PLUGIN_CLASSES for binding in plugin_class.key_bindings
}
# The plugins that a ruleset enables or disables, by the key of their TOML section.
OPTIONAL_PLUGIN_TYPES = {
    plugin_class.key: plugin_class
    for plugin_class in PLUGIN_CLASSES
    if not plugin_class.is_always_enabled and not plugin_class.implied_by
}
