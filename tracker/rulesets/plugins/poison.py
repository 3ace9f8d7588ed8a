"""The poison plugin and the `poison` command."""

from collections.abc import Iterator
from typing import Annotated, ClassVar

from tracker.commands.parsing.arguments import TargetsField
from tracker.commands.parsing.grammar import Flag
from tracker.commands.parsing.targets import iter_living_combatants
from tracker.core.dice.formula import Check, Formula
from tracker.core.dice.rolls import RollPurpose
from tracker.core.duration import Duration
from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant, Timer
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat import checks, conditions, health
from tracker.engine.combat.conditions import with_plugin_condition
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.damage_instance import DamageInstance
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import ConditionAppliedHook, ManualEditHook
from tracker.engine.key_descriptions import Described
from tracker.engine.plugin import Plugin
from tracker.engine.plugin_declaration import PluginCondition, ThreatLevel, TimerType
from tracker.engine.ruleset import Ruleset

POISONED_EVENT = register_event_type("poisoned", "{combatant} is poisoned", Severity.WARNING, Audience.EVERYONE)
ALREADY_POISONED_EVENT = register_event_type("still_poisoned", "{combatant} was already poisoned", Severity.QUIET)
POISON_RESISTED_EVENT = register_event_type(
    "poison_resisted", "{combatant} resists the poison: {before} → {after}", Severity.WARNING
)
POISON_SUFFERED_EVENT = register_event_type(
    "poison_suffered", "{combatant} suffers from the poison: {before} → {after}", Severity.WARNING
)

POISON_TIMER = TimerType("poison", 30, _("{combatant}: poison roll"), _("next roll {when}"), ThreatLevel.DAMAGE)


class PoisonCommand(EncounterCommand, frozen=True, kw_only=True):
    """Poisons `targets`. With `now`, it also rolls their check immediately."""

    record_id = "Inflict"
    verb_id = "poison"
    summary = _("Poison someone, or call an extra roll")
    example = _("poison Anne")

    targets: TargetsField
    now: Annotated[bool, Flag("now")] = False

    @classmethod
    def is_available_in(cls, ruleset: Ruleset) -> bool:
        return ruleset.has_plugin("poison")

    def run(self, context: RulesContext) -> None:
        plugin = context.ruleset.require_plugin(PoisonPlugin)
        for target in iter_living_combatants(context, self.targets.resolve_living_combatants(context)):
            # In a trigger, skip a poisoned target without emitting ALREADY_POISONED_EVENT.
            if not self.now and context.trigger_scope and _is_visibly_poisoned(context, target):
                continue
            context.commit_combatant(plugin.apply_poison(context, target, roll_now=self.now))


def _is_visibly_poisoned(context: RulesContext, combatant: Combatant) -> bool:
    """Return whether `combatant` has a poison timer. A secret poison counts only if `journal.is_secret`."""
    if combatant.find_timer(POISON_TIMER.kind) is None:
        return False
    return context.journal.is_secret or not combatant.has_secret_condition("poisoned")


_DEFAULT_TOML = """
readings = ["poison.penalized"]

[poison]
enabled = false
every = "5m"
check = "d20+con >= 10"
on_success = "1"
on_failure = "1d6"
penalized = true
"""


class PoisonPlugin(Plugin, frozen=True):
    """Periodically rolls `check` for a poisoned combatant, which loses `on_success` or `on_failure` HP."""

    key = "poison"
    description = _("Poison, which costs HP at intervals until it is cured.")
    default_toml = _DEFAULT_TOML
    commands = (PoisonCommand,)
    timer_types = (POISON_TIMER,)
    conditions: ClassVar = {"poisoned": PluginCondition(end_description=_("It lasts until cured or cleared."))}

    every: Described[Duration, _("The interval between two checks.")]
    check: Described[Check, _("The victim’s check.")]
    on_success: Described[Formula, _("The HP lost on a success.")]
    on_failure: Described[Formula, _("The HP lost on a failure.")]
    penalized: Described[bool, _("Penalties to physical rolls apply to the check.")]

    @on(ConditionAppliedHook)
    def start_timer_on_condition(
        self, context: RulesContext, combatant: Combatant, hook: ConditionAppliedHook
    ) -> Combatant:
        return self._start_poison_timer(context, combatant) if hook.condition == "poisoned" else combatant

    def _start_poison_timer(self, context: RulesContext, combatant: Combatant) -> Combatant:
        """Return `combatant` with the `poisoned` condition and a poison timer, or unchanged if it has the timer."""
        if combatant.find_timer(POISON_TIMER.kind):
            return combatant
        due_clock = context.clock + self.every.to_seconds(context.round_seconds)
        return combatant.with_condition("poisoned").with_timer(Timer(POISON_TIMER.kind, due_clock, "poisoned"))

    def apply_poison(self, context: RulesContext, combatant: Combatant, *, roll_now: bool) -> Combatant:
        """Poison `combatant` unless it is immune. If `roll_now` is true, also roll its check immediately."""
        if conditions.report_if_immune(context, combatant, "poisoned"):
            return combatant
        if not _is_visibly_poisoned(context, combatant):
            context.emit_event(POISONED_EVENT, combatant)
            combatant = with_plugin_condition(combatant, "poisoned")
        elif not roll_now:
            context.emit_event(ALREADY_POISONED_EVENT, combatant)
        combatant = self._start_poison_timer(context, combatant)
        return self._roll_check_and_apply_hp_loss(context, combatant) if roll_now else combatant

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        combatant = self._start_poison_timer(context, combatant)
        return self._roll_check_and_apply_hp_loss(context, combatant)

    @on(ManualEditHook)
    def ensure_poison_timer(self, context: RulesContext, combatant: Combatant, hook: ManualEditHook) -> Combatant:
        if not combatant.has_condition("poisoned") or any(timer.condition == "poisoned" for timer in combatant.timers):
            return combatant
        return self._start_poison_timer(context, combatant)

    def _roll_check_and_apply_hp_loss(self, context: RulesContext, combatant: Combatant) -> Combatant:
        """Roll `check` for `combatant` and apply the resulting HP loss."""
        check_purpose = RollPurpose("resisting the poison", _("resisting the poison"))
        category = checks.CheckCategory(is_physical=self.penalized)
        combatant, passed = checks.roll_pass_fail_check(context, combatant, self.check, check_purpose, category)

        loss_purpose = RollPurpose("HP lost to the poison", _("HP lost to the poison"))
        loss_formula = self.on_success if passed else self.on_failure
        hp_loss = max(0, context.roll_total_for_combatant(combatant, loss_formula, loss_purpose))
        event_type = POISON_RESISTED_EVENT if passed else POISON_SUFFERED_EVENT
        return health.apply_hp_loss(
            context, combatant, DamageInstance(hp_loss, hp_loss_cause=POISON_TIMER.kind), event_type
        )

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _(
            "Every {every}, until cured, the victim checks {check}: success loses {success} HP, failure {failure}.",
            every=self.every,
            check=self.check,
            success=self.on_success,
            failure=self.on_failure,
        )
