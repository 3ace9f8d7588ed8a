"""The last stand plugin: acting at 0 HP, dying, and stabilization by first aid."""

from collections.abc import Iterator
from math import inf
from typing import ClassVar

from msgspec import field

from tracker.core.dice.distributions import compute_non_negative_mean
from tracker.core.dice.formula import Check, Formula
from tracker.core.duration import SECONDS_PER_MINUTE, Duration
from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant, Timer
from tracker.core.model.events import Severity, register_event_type
from tracker.engine.combat import checks, health
from tracker.engine.combat.active_modifiers import is_immune
from tracker.engine.combat.conditions import REGAINED_CONSCIOUSNESS_EVENT, apply_timed_plugin_condition
from tracker.engine.combat.zero_hp import DEATH_DEADLINE_TIMER, DeathDeadlinePlugin
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import BeforeHitHook, DamageSurvivedHook, HealedHook
from tracker.engine.key_descriptions import Described
from tracker.engine.plugin import StatusLine
from tracker.engine.plugin_declaration import PluginCondition, TimerType
from tracker.engine.roles import FIRST_AID_ROLL_PURPOSE, FirstAidRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import PositiveInt

STABILIZED_EVENT = register_event_type("stabilized", "{combatant} is stabilized", Severity.GOOD)

STABILIZED_TIMER = TimerType("stabilized", 60, _("{combatant} wakes"), _("wakes {when}"), has_singular_subject=True)


_DEFAULT_TOML = """
readings = ["last_stand.healing_is_aid", "last_stand.temporary_is_a_blow"]

[last_stand]
enabled = false
temporary_is_a_blow = false
time_to_live = "1h"
aid = "d20+int >= 15"
healing_is_aid = true
stabilized_minutes = "1d6"
wakes_with = 1
"""


class LastStandPlugin(DeathDeadlinePlugin, FirstAidRole, frozen=True):
    """Lets a combatant act at 0 HP until further damage. It then dies after `time_to_live` unless stabilized."""

    key = "last_stand"
    description = _("A rule for 0 HP: a combatant fights on, and the next hit leaves them dying.")
    default_toml = _DEFAULT_TOML
    timer_types = (DEATH_DEADLINE_TIMER, STABILIZED_TIMER)
    referenced_stats = ("medic",)
    conditions: ClassVar = {
        "dying": PluginCondition(
            end_description=_("First aid ends it, by stabilizing the patient."), down=True, derived=True
        ),
        "stabilized": PluginCondition(
            end_description=_("It ends when its time is up."), down=True, ends_when_hp_set=True
        ),
    }

    temporary_counts_as_hit: Described[bool, _("Temporary damage at 0 HP also leaves a combatant dying.")] = field(
        name="temporary_is_a_blow"
    )
    time_to_live: Described[Duration, _("How long the dying live without first aid.")]
    aid: Described[Check, _("The helper’s check for first aid, which a medic does not need.")]
    healing_is_aid: Described[bool, _("Any healing counts as successful first aid.")]
    stabilized_minutes: Described[Formula, _("The minutes until a stabilized combatant wakes.")]
    wakes_with: Described[PositiveInt, _("The fewest HP that a stabilized combatant wakes with.")]

    @on(BeforeHitHook)
    def set_min_damage_at_zero_hp(self, context: RulesContext, combatant: Combatant, hook: BeforeHitHook) -> Combatant:
        """Make a hit at 0 HP deal at least 1 damage, unless `combatant` is immune to all of its damage types."""
        if combatant.hp > 0 or is_immune(context.ruleset, combatant, "all"):
            return combatant
        # Untyped damage has no parts, and its damage type is "".
        damage_types = [damage_type for damage_type, _amount in hook.damage.parts] or [""]
        if not all(is_immune(context.ruleset, combatant, damage_type) for damage_type in damage_types):
            hook.min_damage = 1
        return combatant

    @on(DamageSurvivedHook)
    def start_dying_if_damaged_at_zero_hp(
        self, context: RulesContext, combatant: Combatant, hook: DamageSurvivedHook
    ) -> Combatant:
        if hook.before.hp > 0 or (hook.damage.is_temporary and not self.temporary_counts_as_hit):
            return combatant
        return self.start_dying(context, combatant)

    def start_dying(self, context: RulesContext, combatant: Combatant) -> Combatant:
        if combatant.has_condition("dying"):
            return combatant
        death_clock = context.clock + self.time_to_live.to_seconds(context.round_seconds)
        combatant = combatant.without_conditions("stabilized", *_list_unconscious_conditions(context.ruleset))
        return self.apply_dying_condition(context, combatant, Timer(DEATH_DEADLINE_TIMER.kind, death_clock, "dying"))

    @on(HealedHook)
    def apply_healing_as_aid(self, context: RulesContext, combatant: Combatant, hook: HealedHook) -> Combatant:
        counts_as_aid = self.healing_is_aid and self.needs_aid(context.ruleset, hook.before)
        return self.apply_aid_result(context, combatant, success=counts_as_aid)

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        if timer.kind == DEATH_DEADLINE_TIMER.kind:
            return health.kill_unless_prevented(context, combatant)
        context.emit_event(REGAINED_CONSCIOUSNESS_EVENT, combatant)
        combatant = health.with_clamped_hp(context, combatant, max(combatant.hp, self.wakes_with))
        combatant = health.end_conditions_and_report_recovery(context, combatant, "stabilized")
        return health.reconcile_conditions_and_timers(context, combatant)

    def describe_eligible_patients(self, ruleset: Ruleset) -> Message:
        return _("someone down at 0 HP and not yet stabilized")

    def needs_aid(self, ruleset: Ruleset, combatant: Combatant) -> bool:
        return (
            combatant.hp == 0
            and ruleset.get_combatant_status(combatant) == "down"
            and not combatant.has_condition("stabilized")
        )

    def compute_helper_score(self, ruleset: Ruleset, helper: Combatant) -> float:
        if ruleset.get_stat(helper, "medic"):
            return inf
        return compute_non_negative_mean(ruleset.bind_stats(helper, self.aid.roll))

    def roll_aid_check(self, context: RulesContext, helper: Combatant) -> tuple[Combatant, bool]:
        if context.ruleset.get_stat(helper, "medic"):
            return helper, True
        return checks.roll_pass_fail_check(context, helper, self.aid, FIRST_AID_ROLL_PURPOSE, checks.PHYSICAL_CHECK)

    def apply_aid_result(self, context: RulesContext, combatant: Combatant, *, success: bool) -> Combatant:
        if not success:
            return combatant
        context.emit_event(STABILIZED_EVENT, combatant)
        combatant = combatant.without_conditions("dying", *_list_unconscious_conditions(context.ruleset))
        return apply_timed_plugin_condition(
            context, combatant, STABILIZED_TIMER, "stabilized", self.stabilized_minutes, SECONDS_PER_MINUTE
        )

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        if combatant.hp == 0 and ruleset.is_up(combatant):
            yield StatusLine(_("last stand: one more blow and it’s over"), Severity.DANGER)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _(
            "HP stop at 0, and someone conscious there fights on. Any hit that lands leaves them dying, "
            "with {time} to live.",
            time=self.time_to_live,
        )
        yield _(
            "First aid stabilizes someone down at 0 HP: a medic needs no roll, anyone else {check}. "
            "They wake after {minutes} minutes with at least {hp} HP.",
            check=self.aid,
            minutes=self.stabilized_minutes,
            hp=self.wakes_with,
        )
        if not self.temporary_counts_as_hit:
            yield _("Temporary damage at 0 HP only knocks out.")
        if self.healing_is_aid:
            yield _("Any healing counts as successful first aid.")


def _list_unconscious_conditions(ruleset: Ruleset) -> list[str]:
    plugin_conditions = ruleset.catalog.plugin_conditions
    return [condition for condition, definition in plugin_conditions.items() if definition.is_unconscious]
