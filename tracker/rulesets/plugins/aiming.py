"""The aiming plugin and the `aim` command."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from msgspec import field

from tracker.commands.handlers.effects import EffectCommand, NameAndDuration
from tracker.commands.parsing.arguments import TargetsField
from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant, PluginStateKey
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat import conditions
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import (
    AttackFinishedHook,
    CombatantChangedHook,
    ConditionAppliedHook,
    DeathCleanupHook,
    FightEndedHook,
    Hook,
    ManualEditHook,
)
from tracker.engine.key_descriptions import Described
from tracker.engine.modifiers import Modifier, parse_modifiers
from tracker.engine.plugin import Plugin, StatusLine
from tracker.engine.plugin_declaration import PluginCondition
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import PositiveInt

AIM_BONUS_STATE_KEY = PluginStateKey("aim")
# The clock and the index of the active combatant when the bonus was last raised.
AIM_RAISED_CLOCK_STATE_KEY = PluginStateKey("aim_raised_at")
AIM_RAISED_TURN_INDEX_STATE_KEY = PluginStateKey("aim_raised_on")


AIM_STARTED_EVENT = register_event_type("aims", "{combatant} aims: {amount:+d}", audience=Audience.PARTY)

AIM_CONTINUED_EVENT = register_event_type("aims_on", "{combatant} goes on aiming: {amount:+d}", audience=Audience.PARTY)

_DEFAULT_TOML = """
[aiming]
enabled = false
step = 1
most = 3
"""


class AimCommand(EncounterCommand, frozen=True, kw_only=True):
    """Applies the `aiming` condition to `targets`."""

    record_id = "Aim"
    verb_id = "aim"
    summary = _("Aim, or go on aiming")
    example = _("aim Anne")

    targets: TargetsField

    @classmethod
    def is_available_in(cls, ruleset: Ruleset) -> bool:
        return ruleset.has_plugin("aiming")

    def run(self, context: RulesContext) -> None:
        context.ruleset.require_plugin(AimingPlugin)
        EffectCommand(targets=self.targets, effect=NameAndDuration("aiming")).run(context)


def _without_aim_state(combatant: Combatant) -> Combatant:
    if not AIM_BONUS_STATE_KEY.get_value(combatant):
        return combatant
    combatant = AIM_BONUS_STATE_KEY.with_value(combatant, 0)
    combatant = AIM_RAISED_CLOCK_STATE_KEY.with_value(combatant, 0)
    return AIM_RAISED_TURN_INDEX_STATE_KEY.with_value(combatant, 0)


class AimingPlugin(Plugin, frozen=True):
    """Grants an attack bonus that rises by `step` at most once per round, up to `max_bonus`."""

    key = "aiming"
    description = _("Aiming, which gives a bonus to the next attack.")
    default_toml = _DEFAULT_TOML
    commands = (AimCommand,)
    state_keys = (AIM_BONUS_STATE_KEY, AIM_RAISED_CLOCK_STATE_KEY, AIM_RAISED_TURN_INDEX_STATE_KEY)
    conditions: ClassVar = {"aiming": PluginCondition(end_description=_("It ends with an attack, or with the fight."))}

    step: Described[PositiveInt, _("The bonus that each round of aiming adds.")]
    max_bonus: Described[PositiveInt, _("The highest bonus that aiming gives.")] = field(name="most")

    @on(ConditionAppliedHook)
    def increment_aim_bonus(self, context: RulesContext, combatant: Combatant, hook: ConditionAppliedHook) -> Combatant:
        """Raise the bonus of `combatant`, unless it is already aiming and the last raise was less than a round ago."""
        if hook.condition != "aiming":
            return combatant
        turn_index = context.get_combatant_index(context.fight.active_id) if context.fight else 0
        raised_turn_index = AIM_RAISED_TURN_INDEX_STATE_KEY.get_value(combatant)
        elapsed_seconds = context.clock - AIM_RAISED_CLOCK_STATE_KEY.get_value(combatant)
        is_within_round = (elapsed_seconds, turn_index) < (context.round_seconds, raised_turn_index)
        if not hook.is_new and elapsed_seconds >= 0 and is_within_round:
            return combatant

        bonus = min(self.max_bonus, AIM_BONUS_STATE_KEY.get_value(combatant) + self.step)
        combatant = AIM_RAISED_CLOCK_STATE_KEY.with_value(combatant, context.clock)
        combatant = AIM_RAISED_TURN_INDEX_STATE_KEY.with_value(combatant, turn_index)
        combatant = AIM_BONUS_STATE_KEY.with_value(combatant, bonus)
        context.emit_event(AIM_STARTED_EVENT if hook.is_new else AIM_CONTINUED_EVENT, combatant, amount=bonus)
        hook.is_logged = True
        return combatant

    @on(CombatantChangedHook)
    def clear_stale_aim_state(
        self, context: RulesContext, combatant: Combatant, hook: CombatantChangedHook
    ) -> Combatant:
        return combatant if combatant.has_condition("aiming") else _without_aim_state(combatant)

    @on(ManualEditHook)
    def initialize_aim_bonus(self, context: RulesContext, combatant: Combatant, hook: ManualEditHook) -> Combatant:
        if combatant.has_condition("aiming") and not AIM_BONUS_STATE_KEY.get_value(combatant):
            return AIM_BONUS_STATE_KEY.with_value(combatant, self.step)
        return combatant

    def iter_modifiers(self, ruleset: Ruleset, combatant: Combatant) -> Iterable[Modifier]:
        if bonus := AIM_BONUS_STATE_KEY.get_value(combatant):
            return parse_modifiers("attack", str(bonus), "aiming")
        return ()

    @on(AttackFinishedHook, FightEndedHook)
    def stop_aiming(self, context: RulesContext, combatant: Combatant, hook: Hook) -> Combatant:
        if combatant.has_condition("aiming"):
            return conditions.end_condition(context, combatant, "aiming")
        return combatant

    @on(DeathCleanupHook)
    def reset_aim_state(self, context: RulesContext, combatant: Combatant, hook: DeathCleanupHook) -> Combatant:
        return _without_aim_state(combatant)

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        return {"aim": AIM_BONUS_STATE_KEY.get_value(combatant)}

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        bonus = AIM_BONUS_STATE_KEY.get_value(combatant)
        if bonus and combatant.has_condition("aiming"):
            yield StatusLine(_("{skill:skill} {modifier:+d}", skill="attack", modifier=bonus), Severity.GOOD)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _(
            "Aiming gives +{step} to the attack. Given again a round later it rises, up to +{maximum}. "
            "Attacking ends it.",
            step=self.step,
            maximum=self.max_bonus,
        )
