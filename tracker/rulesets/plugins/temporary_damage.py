"""The temporary damage plugin: nonlethal damage that decreases over time."""

from collections.abc import Iterator
from typing import ClassVar

from tracker.core.dice.formula import Formula
from tracker.core.dice.rolls import RollPurpose
from tracker.core.duration import SECONDS_PER_MINUTE, Duration
from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant, PluginStateKey, Timer
from tracker.core.model.events import Severity, register_event_type, register_incapacitation_event_type
from tracker.core.text.numbers import validate_magnitude
from tracker.engine.combat import health
from tracker.engine.combat.rest import MINIMUM_TERM_EVENT
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import CombatantChangedHook, DamageSurvivedHook, DeathCleanupHook
from tracker.engine.key_descriptions import Described
from tracker.engine.plugin import StatusLine
from tracker.engine.plugin_declaration import PluginCondition, TimerType
from tracker.engine.roles import EditableStateRole, NonlethalDamageRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import PositiveInt

TEMPORARY_DAMAGE_TAKEN_EVENT = register_event_type(
    "temporary_taken",
    "{combatant} takes {amount} temporary damage: {before} → {after}",
    Severity.WARNING,
    public_message=_("{combatant} is hit"),
)
TEMPORARY_DAMAGE_REMOVED_EVENT = register_event_type(
    "temporary_faded", "{combatant} shakes off temporary damage: {before} → {after}", Severity.GOOD
)
KNOCKED_OUT_EVENT = register_incapacitation_event_type("knocked_out", "{combatant} is knocked out")

TEMPORARY_DAMAGE_RECOVERY_TIMER = TimerType(
    "recovery", 50, _("{combatant} recovers a little"), has_singular_subject=True
)
TEMPORARY_DAMAGE_STATE_KEY = PluginStateKey("temporary")


_DEFAULT_TOML = """
[temporary]
enabled = false
every = "1m"
recovery = "con"
at_least = 1
"""


class TemporaryDamagePlugin(NonlethalDamageRole, EditableStateRole, frozen=True):
    """Tracks temporary damage separately from HP, and knocks a combatant out when it exceeds the current HP.

    At each `every` interval it decreases by `recovery`, with a minimum of `at_least`. The knockout ends at 0.
    """

    key = "temporary"
    description = _("Temporary damage, which is counted apart and knocks out when it exceeds HP.")
    default_toml = _DEFAULT_TOML
    state_keys = (TEMPORARY_DAMAGE_STATE_KEY,)
    extra_stats: ClassVar = {TEMPORARY_DAMAGE_STATE_KEY.key: _("temporary damage that has yet to fade")}
    non_negative_stats = (TEMPORARY_DAMAGE_STATE_KEY.key,)
    timer_types = (TEMPORARY_DAMAGE_RECOVERY_TIMER,)
    conditions: ClassVar = {
        "knocked_out": PluginCondition(
            end_description=_("It ends when all temporary damage is gone: wait, or “heal … temp”."),
            down=True,
            derived=True,
        )
    }

    every: Described[Duration, _("The interval at which it falls.")]
    recovery: Described[Formula, _("How much it falls each time.")]
    at_least: Described[PositiveInt, _("The least that it falls each time.")]

    @on(DamageSurvivedHook)
    def accumulate_temporary_damage(
        self, context: RulesContext, combatant: Combatant, hook: DamageSurvivedHook
    ) -> Combatant:
        damage = hook.damage
        if not damage.is_temporary:
            return combatant
        combatant = TEMPORARY_DAMAGE_STATE_KEY.with_incremented_value(combatant, damage.amount)
        old_total = TEMPORARY_DAMAGE_STATE_KEY.get_value(hook.before)
        new_total = TEMPORARY_DAMAGE_STATE_KEY.get_value(combatant)
        validate_magnitude(new_total)
        context.emit_event(
            TEMPORARY_DAMAGE_TAKEN_EVENT, combatant, amount=damage.amount, before=old_total, after=new_total
        )
        return combatant

    @on(CombatantChangedHook)
    def reconcile_knockout(self, context: RulesContext, combatant: Combatant, hook: CombatantChangedHook) -> Combatant:
        """Update the recovery timer and the `knocked_out` condition of `combatant` from its temporary damage."""
        timer = combatant.find_timer(TEMPORARY_DAMAGE_RECOVERY_TIMER.kind)
        temporary_damage = TEMPORARY_DAMAGE_STATE_KEY.get_value(combatant)
        if not temporary_damage:
            return health.end_conditions_and_report_recovery(context, combatant.without_timer(timer), "knocked_out")
        if not timer:
            due_clock = context.clock + self.every.to_seconds(context.round_seconds)
            combatant = combatant.with_timer(Timer(TEMPORARY_DAMAGE_RECOVERY_TIMER.kind, due_clock))
        if temporary_damage > combatant.hp and not combatant.has_condition("knocked_out"):
            context.emit_event(KNOCKED_OUT_EVENT, combatant)
            return combatant.with_condition("knocked_out")
        return combatant

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        purpose = RollPurpose("recovering from temporary damage", _("recovering from temporary damage"))
        amount = context.roll_total_for_combatant(combatant, self.recovery, purpose)
        if amount < self.at_least:
            context.add_breakdown_term(MINIMUM_TERM_EVENT, amount=self.at_least)
        return self.remove_nonlethal_damage(context, combatant, max(self.at_least, amount))

    def remove_nonlethal_damage(self, context: RulesContext, combatant: Combatant, amount: int) -> Combatant:
        old_total = TEMPORARY_DAMAGE_STATE_KEY.get_value(combatant)
        new_total = max(0, old_total - amount)
        combatant = TEMPORARY_DAMAGE_STATE_KEY.with_value(combatant, new_total)
        context.emit_event(TEMPORARY_DAMAGE_REMOVED_EVENT, combatant, before=old_total, after=new_total)
        return self.reconcile_knockout(context, combatant, CombatantChangedHook())

    @on(DeathCleanupHook)
    def reset_temporary_damage(self, context: RulesContext, combatant: Combatant, hook: DeathCleanupHook) -> Combatant:
        return TEMPORARY_DAMAGE_STATE_KEY.with_value(combatant, 0)

    def get_nonlethal_damage(self, combatant: Combatant) -> int:
        return TEMPORARY_DAMAGE_STATE_KEY.get_value(combatant)

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        return {"temporary": TEMPORARY_DAMAGE_STATE_KEY.get_value(combatant)}

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        amount = TEMPORARY_DAMAGE_STATE_KEY.get_value(combatant)
        if not amount:
            return
        formula = ruleset.bind_stats(combatant, self.recovery)
        recovery_rate = formula.text if formula.pools else max(self.at_least, formula.compute_total())
        if self.every.to_seconds(ruleset.round_seconds) == SECONDS_PER_MINUTE:
            text = _("{amount} temporary, -{rate} a minute", amount=amount, rate=recovery_rate)
        else:
            text = _("{amount} temporary, -{rate} every {every}", amount=amount, rate=recovery_rate, every=self.every)
        yield StatusLine(text, Severity.CAUTION)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _("Temporary damage is counted apart. More of it than current HP knocks out, until it is all gone.")
        yield _(
            "It falls by {amount} (at least {minimum}) every {every}.",
            amount=self.recovery,
            minimum=self.at_least,
            every=self.every,
        )
