"""Recovery of spent abilities: by a d6 recharge roll, or at a turn, a fight or a rest."""

from tracker.core.dice.formula import parse_formula
from tracker.core.dice.rolls import RollPurpose, RollRequest
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant, Timer
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat.ability_validation import RECHARGE_DIE_SIDES
from tracker.engine.combat.checks import PASS_FAIL_CLASSIFIER
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.engine.combat.costs import RECHARGE_TIMER, USE_RESET_TIMER, with_use_counts_reset
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import FightEndedHook, FightStartedHook, Hook, LongRestHook, RevivedHook, ShortRestHook
from tracker.engine.plugin import Plugin

RECHARGED_EVENT = register_event_type(
    "recharged", "{combatant}: {attack:attack} is ready again", Severity.CAUTION, Audience.GM
)
NOT_RECHARGED_EVENT = register_event_type(
    "not_recharged", "{combatant}: {attack:attack} does not recharge", Severity.QUIET, Audience.GM, is_routine=True
)


class RechargePlugin(Plugin, frozen=True):
    """Rolls to recharge abilities, and resets the use counts of limited abilities."""

    key = "recharge"
    is_always_enabled = True
    timer_types = (RECHARGE_TIMER, USE_RESET_TIMER)

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        if timer.kind == USE_RESET_TIMER.kind:
            return with_use_counts_reset(context.ruleset, combatant, ["turn"])
        abilities = get_abilities(context.ruleset, combatant)
        ability = next((candidate for candidate in abilities if candidate.recharge_pool_name == timer.name), None)
        if not ability or not ability.cost.recharge:
            return combatant
        request = RollRequest(
            parse_formula(f"d{RECHARGE_DIE_SIDES}"),
            RollPurpose(f"recharging {timer.name}", _("recharging {attack:attack}", attack=timer.name)),
            combatant,
            comparison=">=",
            target=ability.cost.recharge,
            outcome_classifier=PASS_FAIL_CLASSIFIER,
        )
        if context.roll_request(request).passed:
            context.emit_event(RECHARGED_EVENT, combatant, attack=timer.name)
            return combatant
        context.emit_event(NOT_RECHARGED_EVENT, combatant, attack=timer.name)
        return combatant.with_timer(timer.get_next_occurrence())

    @on(FightEndedHook)
    def clear_recharge_timers(self, context: RulesContext, combatant: Combatant, hook: FightEndedHook) -> Combatant:
        return combatant.without_timers(lambda timer: timer.kind == RECHARGE_TIMER.kind)

    @on(FightStartedHook, FightEndedHook, ShortRestHook, LongRestHook, RevivedHook)
    def restore_ability_uses(self, context: RulesContext, combatant: Combatant, hook: Hook) -> Combatant:
        match hook:
            case RevivedHook():
                periods = ["turn"]
            case ShortRestHook():
                periods = ["turn", "fight", "nap"]
            case LongRestHook():
                periods = ["turn", "fight", "nap", "night"]
            case _:
                periods = ["turn", "fight"]
        return with_use_counts_reset(context.ruleset, combatant, periods)
