"""The ink ribbon plugin: a single-use save point that prevents a death."""

from collections.abc import Iterator

from msgspec.structs import replace

from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant, PluginStateKey
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat import health
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import BeforeDeathHook, DamageSurvivedHook, DeathCleanupHook
from tracker.engine.key_descriptions import Described
from tracker.engine.plugin import StatusLine
from tracker.engine.roles import HealthBandRole, ItemHandlerRole, ZeroHpRole
from tracker.engine.ruleset import Ruleset

RIBBON_RECORDED_EVENT = register_event_type("ribbon_recorded", "{combatant} saves in {colour:colour}", Severity.GOOD)
RIBBON_RELOADED_EVENT = register_event_type(
    "ribbon_reloaded", "{combatant} is saved by an ink ribbon", Severity.GOOD, Audience.EVERYONE, is_announced=True
)

# The 1-based index of the saved health band, or 0 if there is no save point.
RIBBON_BAND_STATE_KEY = PluginStateKey("ribbon_record")


def _find_saved_band(ruleset: Ruleset, combatant: Combatant) -> str | None:
    """Return the health band stored in the save point of `combatant`, or None if it has no save point."""
    bands = ruleset.require_plugin(HealthBandRole).bands
    band_index = RIBBON_BAND_STATE_KEY.get_value(combatant) - 1
    return bands[band_index] if 0 <= band_index < len(bands) else None


_DEFAULT_TOML = """
readings = ["ribbons.acts_at_zero", "ribbons.clears"]

[ribbons]
enabled = false
acts_at_zero = false
clears = ["poisoned", "relieved"]

[stats]
ribbons = 0
"""


class RibbonsPlugin(ItemHandlerRole, frozen=True):
    """Provides the `ribbon` item, which saves the current health band and restores it instead of the next death."""

    key = "ribbons"
    description = _("Ink ribbons, which record the E-CG colour and restore it once, in place of a death.")
    default_toml = _DEFAULT_TOML
    state_keys = (RIBBON_BAND_STATE_KEY,)
    item_count_stat = "ribbons"
    non_negative_stats = ("ribbons",)
    item_name = "ribbon"
    required_plugins = ("ecg",)
    referenced_stats = ("ribbons",)

    acts_at_zero: Described[bool, _("A ribbon acts as soon as HP reach 0, instead of at death.")]
    clears: Described[tuple[str, ...], _("The conditions that a ribbon ends when it acts.")]

    def use_item(self, context: RulesContext, combatant: Combatant) -> Combatant:
        ribbon_count = context.ruleset.evaluate_stat(combatant, "ribbons")
        if ribbon_count <= 0:
            raise UserError("{combatant} has no ink ribbon: “give” hands some out.", combatant=combatant.name)
        health.validate_combatant_up(context, combatant)
        health_band_plugin = context.ruleset.require_plugin(HealthBandRole)
        band = health_band_plugin.get_health_band(combatant)
        context.emit_event(RIBBON_RECORDED_EVENT, combatant, colour=band)
        combatant = replace(combatant, stats=combatant.stats | {"ribbons": ribbon_count - 1})
        return RIBBON_BAND_STATE_KEY.with_value(combatant, health_band_plugin.bands.index(band) + 1)

    @on(DamageSurvivedHook)
    def restore_save_point_at_zero_hp(
        self, context: RulesContext, combatant: Combatant, hook: DamageSurvivedHook
    ) -> Combatant:
        if self.acts_at_zero and combatant.hp <= 0:
            return self.restore_save_point(context, combatant, BeforeDeathHook())
        return combatant

    @on(BeforeDeathHook)
    def restore_save_point(self, context: RulesContext, combatant: Combatant, hook: BeforeDeathHook) -> Combatant:
        """Consume the save point of `combatant`, if any, to prevent its death and set HP to the band's maximum."""
        ruleset = context.ruleset
        band = _find_saved_band(ruleset, combatant)
        if not band:
            return combatant
        hook.is_prevented = True
        context.emit_event(RIBBON_RELOADED_EVENT, combatant)
        # Reset the plugin state that a death would reset, such as temporary damage and the failed aid count.
        combatant = context.dispatch_hook(DeathCleanupHook(), combatant)
        combatant = RIBBON_BAND_STATE_KEY.with_value(combatant, 0)
        hp_percent = ruleset.require_plugin(HealthBandRole).get_band_max_percent(band)
        combatant = replace(combatant, hp=max(1, combatant.max_hp * hp_percent // 100))
        zero_hp_conditions = ruleset.require_plugin(ZeroHpRole).conditions
        return combatant.without_conditions(*ruleset.down_conditions, *zero_hp_conditions, *self.clears)

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        return {
            "ribbons": ruleset.evaluate_stat(combatant, "ribbons"),
            "saved_at": _find_saved_band(ruleset, combatant),
        }

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        if ribbon_count := ruleset.evaluate_stat(combatant, "ribbons"):
            yield StatusLine(_("ink ribbons: {count}", count=ribbon_count))
        if band := _find_saved_band(ruleset, combatant):
            yield StatusLine(_("saved in {colour:colour}", colour=band), Severity.GOOD)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _("A ribbon records the E-CG colour. In place of dying, its owner is up at the top of that colour, once.")
        if self.acts_at_zero:
            yield _("It acts as soon as HP reach 0.")
        if self.clears:
            labels = [ruleset.get_label("condition", condition) for condition in self.clears]
            yield _("It clears: {conditions}.", conditions=labels)
