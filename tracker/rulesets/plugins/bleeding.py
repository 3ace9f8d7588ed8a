"""The bleeding plugin: HP loss at 0 HP or less, and the first aid that stops it."""

from collections.abc import Iterator
from typing import ClassVar

from tracker.core.dice.formula import Check
from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant, PluginStateKey, Timer
from tracker.core.model.events import Severity, register_event_type
from tracker.engine.combat import checks, health
from tracker.engine.combat.conditions import with_plugin_condition
from tracker.engine.combat.zero_hp import COLLAPSED_EVENT, ZERO_HP_CONDITION
from tracker.engine.context import RulesContext
from tracker.engine.damage_instance import DamageInstance
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import (
    CombatantChangedHook,
    ConditionAppliedHook,
    DamageSurvivedHook,
    DeathCleanupHook,
    ManualEditHook,
)
from tracker.engine.key_descriptions import Described
from tracker.engine.plugin import StatusLine
from tracker.engine.plugin_declaration import PluginCondition, ThreatLevel, TimerType
from tracker.engine.range_table import RangeRow, get_range_value, validate_range_coverage
from tracker.engine.roles import FIRST_AID_ROLL_PURPOSE, FirstAidRole, ZeroHpRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import NonPositiveInt, PositiveInt

BLED_EVENT = register_event_type("bled", "{combatant} bleeds: {before} → {after}", Severity.WARNING)
BLEEDING_RESTARTED_EVENT = register_event_type("bleeding_reopened", "{combatant} is bleeding again", Severity.DANGER)
BANDAGED_EVENT = register_event_type("bandaged", "{combatant} stops bleeding", Severity.GOOD)

BLEEDING_TIMER = TimerType(
    "bleeding", 10, _("{combatant} bleeds"), threat_level=ThreatLevel.LETHAL, has_singular_subject=True
)
# The second within each round at which HP are lost. Mutilation rolls still use it after the bleeding stops.
BLEEDING_TICK_SECOND_STATE_KEY = PluginStateKey("bleeding_beat")


_DEFAULT_TOML = """
readings = ["bleeding.death_threshold", "bleeding.hit_reopens"]

[bleeding]
enabled = false
aid = "d100 <= medicine"
hit_reopens = true
death_threshold = [
    { from = 0, to = 10, value = -20 },
    { from = 11, to = 20, value = -30 },
    { from = 21, to = 30, value = -40 },
    { from = 31, to = 40, value = -50 },
    { from = 41, to = 50, value = -60 },
    { from = 51, to = 60, value = -70 },
    { from = 61, to = 70, value = -80 },
    { from = 71, to = 80, value = -90 },
    { from = 81, value = -100 },
]
loss = [
    { from = 0, to = 20, value = 1 },
    { from = 21, to = 40, value = 2 },
    { from = 41, to = 60, value = 3 },
    { from = 61, to = 80, value = 4 },
    { from = 81, value = 5 },
]

[stats]
medicine = 50
"""


def _describe_level_table(rows: tuple[RangeRow[int], ...]) -> list[Message]:
    return [_("levels {span}: {value}", value=row.value, span=row.range_text) for row in rows]


class BleedingPlugin(ZeroHpRole, FirstAidRole, frozen=True):
    """Collapses a combatant at 0 HP or less, then subtracts HP each round until first aid, healing or death.

    The `death_threshold` and `loss` tables are indexed by level.
    """

    key = "bleeding"
    description = _("A rule for 0 HP: a combatant collapses and loses HP each round, until first aid or death.")
    default_toml = _DEFAULT_TOML
    state_keys = (BLEEDING_TICK_SECOND_STATE_KEY,)
    non_negative_stats = ("medicine",)
    timer_types = (BLEEDING_TIMER,)
    conditions: ClassVar = {
        "collapsed": ZERO_HP_CONDITION,
        "bleeding": PluginCondition(
            end_description=_("It ends with first aid, or when healing brings HP to 1 or more.")
        ),
    }

    death_threshold: Described[
        tuple[RangeRow[NonPositiveInt], ...], _("The HP below which a combatant dies, by level.")
    ]
    loss: Described[tuple[RangeRow[PositiveInt], ...], _("The HP lost each round, by level.")]
    aid: Described[Check, _("The helper’s check for first aid.")]
    hit_reopens: Described[bool, _("A new hit starts the bleeding again.")]

    def __post_init__(self) -> None:
        validate_range_coverage("death_threshold", self.death_threshold, 0)
        validate_range_coverage("loss", self.loss, 0)

    def find_min_survivable_hp(self, ruleset: Ruleset, combatant: Combatant) -> int:
        return get_range_value(self.death_threshold, ruleset.evaluate_stat(combatant, "level"))

    def _get_hp_loss_per_round(self, ruleset: Ruleset, combatant: Combatant) -> int:
        return get_range_value(self.loss, ruleset.evaluate_stat(combatant, "level"))

    def predict_death_clock(self, ruleset: Ruleset, combatant: Combatant) -> int | None:
        timer = combatant.find_timer(BLEEDING_TIMER.kind)
        if not timer:
            return None
        hp_above_floor = combatant.hp - self.find_min_survivable_hp(ruleset, combatant)
        remaining_rounds = hp_above_floor // self._get_hp_loss_per_round(ruleset, combatant)
        return timer.due + remaining_rounds * ruleset.round_seconds

    def get_tick_offset_seconds(self, combatant: Combatant) -> int:
        return BLEEDING_TICK_SECOND_STATE_KEY.get_value(combatant)

    def compute_helper_score(self, ruleset: Ruleset, helper: Combatant) -> float:
        return ruleset.evaluate_stat(helper, "medicine")

    def _schedule_bleeding(self, context: RulesContext, combatant: Combatant) -> Combatant:
        """Return `combatant` with the `bleeding` condition and a timer due in one round."""
        combatant = BLEEDING_TICK_SECOND_STATE_KEY.with_value(combatant, context.clock % context.round_seconds)
        timer = Timer(BLEEDING_TIMER.kind, context.clock + context.round_seconds, "bleeding")
        return combatant.with_condition("bleeding").with_timer(timer)

    def _is_bleeding_stopped(self, combatant: Combatant) -> bool:
        return combatant.has_condition("collapsed") and not combatant.find_timer(BLEEDING_TIMER.kind)

    @on(CombatantChangedHook)
    def reconcile_collapse(self, context: RulesContext, combatant: Combatant, hook: CombatantChangedHook) -> Combatant:
        if combatant.hp > 0 and combatant.has_condition("collapsed"):
            combatant = BLEEDING_TICK_SECOND_STATE_KEY.with_value(combatant, 0)
            return health.end_conditions_and_report_recovery(context, combatant, "collapsed", "bleeding")
        if combatant.hp <= 0 and not combatant.has_condition("collapsed"):
            context.emit_event(COLLAPSED_EVENT, combatant)
            combatant = with_plugin_condition(combatant.with_condition("collapsed"), "bleeding")
            return self._schedule_bleeding(context, combatant)
        return combatant

    @on(DamageSurvivedHook)
    def restart_bleeding_on_hit(
        self, context: RulesContext, combatant: Combatant, hook: DamageSurvivedHook
    ) -> Combatant:
        damage = hook.damage
        if damage.is_hit and not damage.is_temporary and self.hit_reopens and self._is_bleeding_stopped(combatant):
            context.emit_event(BLEEDING_RESTARTED_EVENT, combatant)
            return self._schedule_bleeding(context, with_plugin_condition(combatant, "bleeding"))
        return combatant

    @on(ConditionAppliedHook)
    def restart_bleeding_on_condition(
        self, context: RulesContext, combatant: Combatant, hook: ConditionAppliedHook
    ) -> Combatant:
        if hook.condition == "bleeding" and self._is_bleeding_stopped(combatant):
            return self._schedule_bleeding(context, combatant)
        return combatant

    def is_losing_hp(self, combatant: Combatant) -> bool:
        return combatant.has_condition("bleeding")

    @on(ManualEditHook)
    def ensure_bleeding_timer(self, context: RulesContext, combatant: Combatant, hook: ManualEditHook) -> Combatant:
        if combatant.has_condition("bleeding") and self._is_bleeding_stopped(combatant):
            return self._schedule_bleeding(context, combatant)
        return combatant

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        combatant = self._schedule_bleeding(context, combatant)
        damage = DamageInstance(self._get_hp_loss_per_round(context.ruleset, combatant), hp_loss_cause=self.key)
        return health.apply_hp_loss(context, combatant, damage, BLED_EVENT)

    @on(DeathCleanupHook)
    def reset_tick_second(self, context: RulesContext, combatant: Combatant, hook: DeathCleanupHook) -> Combatant:
        return BLEEDING_TICK_SECOND_STATE_KEY.with_value(combatant, 0)

    def describe_eligible_patients(self, ruleset: Ruleset) -> Message:
        return _("someone who is bleeding")

    def needs_aid(self, ruleset: Ruleset, combatant: Combatant) -> bool:
        return combatant.has_condition("bleeding")

    def roll_aid_check(self, context: RulesContext, helper: Combatant) -> tuple[Combatant, bool]:
        return checks.roll_pass_fail_check(context, helper, self.aid, FIRST_AID_ROLL_PURPOSE, checks.PHYSICAL_CHECK)

    def apply_aid_result(self, context: RulesContext, combatant: Combatant, *, success: bool) -> Combatant:
        if not success:
            return combatant
        context.emit_event(BANDAGED_EVENT, combatant)
        return health.reconcile_conditions_and_timers(context, combatant.without_conditions("bleeding"))

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        return {"death_threshold": self.find_min_survivable_hp(ruleset, combatant)}

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        hp_floor = self.find_min_survivable_hp(ruleset, combatant)
        if combatant.find_timer(BLEEDING_TIMER.kind):
            hp_loss = self._get_hp_loss_per_round(ruleset, combatant)
            yield StatusLine(_("-{loss} HP a round, death below {floor}", loss=hp_loss, floor=hp_floor))
        elif combatant.has_condition("collapsed"):
            yield StatusLine(_("bleeding stopped, death below {floor}", floor=hp_floor))

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _("HP go below 0. At 0 or less a combatant collapses and bleeds, until HP are 1 or more.")
        yield _("HP lost each round · {table:parts}.", table=_describe_level_table(self.loss))
        yield _(
            "Going below the death threshold kills · {table:parts}.", table=_describe_level_table(self.death_threshold)
        )
        yield _("First aid stops the bleeding if the helper makes {check}. It restores nothing.", check=self.aid)
        if self.hit_reopens:
            yield _("A new hit starts the bleeding again.")
