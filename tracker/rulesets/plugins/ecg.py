"""The E-CG plugin: colour-coded health bands, their roll penalties, and the first aid that suspends them."""

from collections.abc import Iterator
from math import inf
from typing import ClassVar

from tracker.core.dice.formula import Check, parse_formula
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, _, join_with_spaces
from tracker.core.model.combatant import Combatant, PluginStateKey
from tracker.core.model.events import Severity, register_event_type
from tracker.core.text.suggestions import build_value_error
from tracker.engine.combat import checks, health
from tracker.engine.combat.conditions import CONDITION_ENDED_EVENT
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import CombatantChangedHook, DamageSurvivedHook, DeathCleanupHook
from tracker.engine.key_descriptions import Described
from tracker.engine.modifiers import Modifier
from tracker.engine.plugin import StatusLine
from tracker.engine.plugin_declaration import PluginCondition
from tracker.engine.roles import FIRST_AID_ROLL_PURPOSE, FirstAidRole, HealthBandRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import NonPositiveInt, Percent, RulesetSection

RELIEVED_EVENT = register_event_type("relieved", "{combatant} is relieved: no penalty", Severity.GOOD)
PENALTY_WORSENED_EVENT = register_event_type("worsened", "{combatant}’s penalty is now {penalty}", Severity.WARNING)

FAILED_AID_COUNT_STATE_KEY = PluginStateKey("failed_aid")

# Frequency rises and amplitude falls as health drops, so the traces are distinguishable without colour.
_TRACE_AND_SEVERITY_BY_BAND = {
    "green": ("▁▁▂▆▁▃▁▁▁▁▂▆▁▃▁▁", Severity.GOOD),
    "yellow": ("▁▂▅▁▂▁▁▂▅▁▂▁▁▂▅▁", Severity.CAUTION),
    "orange": ("▁▄▁▂▁▄▁▂▁▄▁▂▁▄▁▂", Severity.WARNING),
    "red": ("▁▃▁▃▁▂▁▃▁▂▁▁▃▁▂▁", Severity.DANGER),
}


class EcgBand(RulesetSection, frozen=True):
    """A health band: its upper bound as a percentage of maximum HP, and its penalty to physical rolls."""

    up_to_percent: Described[Percent, _("The percentage of maximum HP at or below which this colour applies.")]
    penalty: Described[NonPositiveInt, _("The penalty to physical rolls.")]


_DEFAULT_TOML = """
readings = ["ecg.aid_penalized", "ecg.hit_ends_relief", "ecg.failed_aid"]

[ecg]
enabled = false
aid = "2d6 <= agility+mind"
aid_penalized = true
hit_ends_relief = true
failed_aid = -1
yellow = { up_to_percent = 75, penalty = 0 }
orange = { up_to_percent = 50, penalty = -2 }
red = { up_to_percent = 25, penalty = -4 }
"""


class EcgPlugin(FirstAidRole, HealthBandRole, frozen=True):
    """Penalizes physical rolls according to the health band, unless the combatant is `relieved` by first aid."""

    key = "ecg"
    description = _("The E-CG, whose colour follows HP and penalizes physical rolls.")
    default_toml = _DEFAULT_TOML
    state_keys = (FAILED_AID_COUNT_STATE_KEY,)
    bands = ("green", "yellow", "orange", "red")
    referenced_stats = ("medic",)
    conditions: ClassVar = {
        "relieved": PluginCondition(end_description=_("It ends with the next hit, or with failed first aid."))
    }

    yellow: Described[EcgBand, _("The first colour below green.")]
    orange: Described[EcgBand, _("The second colour, from which a medic can give first aid.")]
    red: Described[EcgBand, _("The last colour.")]
    aid: Described[Check, _("The helper’s check for first aid.")]
    aid_penalized: Described[bool, _("The helper’s own penalty applies to first aid.")]
    hit_ends_relief: Described[bool, _("The next hit ends the relief that first aid gives.")]
    failed_aid: Described[NonPositiveInt, _("The penalty that each failed first aid adds.")]

    def __post_init__(self) -> None:
        if not self.red.up_to_percent <= self.orange.up_to_percent <= self.yellow.up_to_percent:
            percentages = [self.red.up_to_percent, self.orange.up_to_percent, self.yellow.up_to_percent]
            raise build_value_error(percentages, "red <= orange <= yellow").with_location("up_to_percent")

    def _get_band_settings(self, band: str) -> EcgBand:
        """Return the settings of `band`. The green band is not configurable."""
        return EcgBand(up_to_percent=100, penalty=0) if band == "green" else getattr(self, band)

    def get_health_band(self, combatant: Combatant) -> str:
        scaled_hp = combatant.hp * 100
        if scaled_hp > combatant.max_hp * self.orange.up_to_percent:
            return "green" if scaled_hp > combatant.max_hp * self.yellow.up_to_percent else "yellow"
        return "orange" if scaled_hp > combatant.max_hp * self.red.up_to_percent else "red"

    def get_band_max_percent(self, band: str) -> int:
        return self._get_band_settings(band).up_to_percent

    def compute_helper_score(self, ruleset: Ruleset, helper: Combatant) -> float:
        if not ruleset.get_stat(helper, "medic"):
            return -inf
        return ruleset.bind_stats(helper, self.aid.target).compute_total()

    def _compute_physical_roll_penalty(self, combatant: Combatant) -> int:
        """Return the penalty to the physical rolls of `combatant`, from its band and from failed first aid."""
        if combatant.has_condition("relieved"):
            return 0
        band_penalty = self._get_band_settings(self.get_health_band(combatant)).penalty
        return band_penalty + self.failed_aid * FAILED_AID_COUNT_STATE_KEY.get_value(combatant)

    def iter_modifiers(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[Modifier]:
        if penalty := self._compute_physical_roll_penalty(combatant):
            yield Modifier(
                frozenset(["physical"]),
                parse_formula(str(penalty)),
                label_key=f"trace:{self.get_health_band(combatant)}",
            )

    @on(DamageSurvivedHook)
    def end_relief_on_hit(self, context: RulesContext, combatant: Combatant, hook: DamageSurvivedHook) -> Combatant:
        if hook.damage.is_hit and self.hit_ends_relief and combatant.has_condition("relieved"):
            context.emit_event(CONDITION_ENDED_EVENT, combatant, condition="relieved")
            return combatant.without_conditions("relieved")
        return combatant

    @on(CombatantChangedHook)
    def clear_stale_failed_aid_count(
        self, context: RulesContext, combatant: Combatant, hook: CombatantChangedHook
    ) -> Combatant:
        if FAILED_AID_COUNT_STATE_KEY.get_value(combatant) and not self.needs_aid(context.ruleset, combatant):
            return FAILED_AID_COUNT_STATE_KEY.with_value(combatant, 0)
        return combatant

    @on(DeathCleanupHook)
    def reset_failed_aid_count(self, context: RulesContext, combatant: Combatant, hook: DeathCleanupHook) -> Combatant:
        return FAILED_AID_COUNT_STATE_KEY.with_value(combatant, 0)

    def describe_eligible_patients(self, ruleset: Ruleset) -> Message:
        return _("someone in orange or red")

    def needs_aid(self, ruleset: Ruleset, combatant: Combatant) -> bool:
        return self.get_health_band(combatant) in ("orange", "red")

    def roll_aid_check(self, context: RulesContext, helper: Combatant) -> tuple[Combatant, bool]:
        if not context.ruleset.get_stat(helper, "medic"):
            raise UserError(
                "{combatant} is not a medic: name another helper with by=, or set medic=yes.", combatant=helper.name
            )
        return checks.roll_pass_fail_check(
            context,
            helper,
            self.aid,
            FIRST_AID_ROLL_PURPOSE,
            checks.CheckCategory(is_physical=self.aid_penalized),
        )

    def apply_aid_result(self, context: RulesContext, combatant: Combatant, *, success: bool) -> Combatant:
        if success:
            context.emit_event(RELIEVED_EVENT, combatant)
            combatant = FAILED_AID_COUNT_STATE_KEY.with_value(combatant, 0).with_condition("relieved")
            combatant = health.with_clamped_hp(context, combatant, max(1, combatant.hp))
            return health.reconcile_conditions_and_timers(context, combatant)
        if combatant.hp <= 0:
            return health.kill_unless_prevented(context, combatant)
        combatant = FAILED_AID_COUNT_STATE_KEY.with_incremented_value(combatant).without_conditions("relieved")
        context.emit_event(PENALTY_WORSENED_EVENT, combatant, penalty=self._compute_physical_roll_penalty(combatant))
        return combatant

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        return {"ecg": self.get_health_band(combatant), "penalty": self._compute_physical_roll_penalty(combatant)}

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        band = self.get_health_band(combatant)
        trace, severity = _TRACE_AND_SEVERITY_BY_BAND[band]
        if combatant.dead:
            yield StatusLine("▁" * len(trace), Severity.QUIET)
            return
        text = join_with_spaces(trace, ruleset.get_label("trace", band))
        yield StatusLine(text, severity, is_routine=band == "green")
        if penalty := self._compute_physical_roll_penalty(combatant):
            details = [_("{colour:colour}: {penalty}", colour=band, penalty=self._get_band_settings(band).penalty)]
            if failure_count := FAILED_AID_COUNT_STATE_KEY.get_value(combatant):
                details.append(_("failed first aid: {penalty}", penalty=self.failed_aid * failure_count))
            yield StatusLine(_("physical rolls {penalty}", penalty=penalty), severity, tuple(details))

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        for band in self.bands:
            settings = self._get_band_settings(band)
            yield _(
                "Up to {percent}% of maximum HP: {colour:trace}, physical rolls {penalty:+d}.",
                percent=settings.up_to_percent,
                colour=band,
                penalty=settings.penalty,
            )
        yield _(
            "A medic gives first aid in orange or red with {check}. Success lifts the penalty, and brings 0 HP to 1. "
            "Failure adds {penalty} to the penalty, and kills at 0 HP.",
            check=self.aid,
            penalty=self.failed_aid,
        )
        if self.hit_ends_relief:
            yield _("Relief lasts until the next hit.")
