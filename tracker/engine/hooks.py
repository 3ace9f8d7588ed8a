"""The hook types. Each hook is dispatched for one combatant, which is passed from handler to handler."""

from collections.abc import Collection

from msgspec import Struct

from tracker.core.model.combatant import Combatant
from tracker.engine.damage_instance import DamageInstance


class Hook(Struct, gc=False):
    """The base class of hooks. Handlers may set the fields that are documented as writable, for the caller to read."""


# Damage, healing and death


class BeforeHitHook(Hook):
    """Dispatched before a hit is applied. Defensive handlers replace `damage` with the reduced damage."""

    damage: DamageInstance
    # A handler sets this to guarantee a minimum of damage after all reductions.
    min_damage: int = 0


class BeforeHpLossHook(Hook):
    """Dispatched before a hit or a loss reduces HP. Absorbing handlers replace `damage` with the remainder."""

    damage: DamageInstance


class DamagedHook(Hook):
    """Dispatched when `damage` passes the defenses, even if it is absorbed. `overflow` is the amount beyond 0 HP.

    This is a notification: the combatant that a handler returns is ignored.
    """

    damage: DamageInstance
    incoming_amount: int
    overflow: int


class ReducedToZeroHpHook(DamagedHook):
    """Dispatched when damage reduces the combatant to 0 HP."""


class DamageSurvivedHook(Hook):
    """Dispatched after the combatant survives a hit or a loss."""

    damage: DamageInstance
    before: Combatant


class HealedHook(Hook):
    """Dispatched after the combatant receives healing, even if it regains no HP."""

    before: Combatant


class HpRegainedHook(Hook):
    """Dispatched when the combatant's HP increase, through healing or an edit by the GM.

    This is a notification: the combatant that a handler returns is ignored.
    """


class BeforeDeathHook(Hook):
    """Dispatched before the combatant dies. A handler sets `is_prevented` to cancel the death."""

    is_prevented: bool = False


class DeathCleanupHook(Hook):
    """Dispatched when the combatant dies, or is restored instead of dying. Handlers clear the state that death ends."""


class RevivedHook(Hook):
    """Dispatched after the combatant is revived."""


class PermanentLossHook(Hook):
    """Dispatched when the combatant suffers a loss that has a `price`. `loss_id` is an id in the `loss` alias table."""

    loss_id: str
    price: int


# Conditions, counters and the sheet


class ConditionAppliedHook(Hook):
    """Dispatched when the GM or a trigger applies `condition`, so that the plugin that owns it can set it up."""

    condition: str
    is_new: bool
    # A handler sets this if it has emitted its own journal event.
    is_logged: bool = False


class ConditionLifecycleHook(Hook):
    """The base class of hooks about one `condition`. Handlers registered for another condition are not called.

    This is a notification: the combatant that a handler returns is ignored.
    """

    condition: str


class ConditionStartedHook(ConditionLifecycleHook):
    """Dispatched when `condition` starts."""


class ConditionEndedHook(ConditionLifecycleHook):
    """Dispatched when `condition` ends."""


class ConditionExpiredHook(ConditionLifecycleHook):
    """Dispatched when the duration of `condition` elapses."""


class CounterFilledHook(Hook):
    """Dispatched when `counter` reaches its maximum.

    This is a notification: the combatant that a handler returns is ignored.
    """

    counter: str


class StatsSetHook(Hook):
    """Dispatched after the stats in `keys` are set."""

    keys: Collection[str]


class SheetEditedHook(Hook):
    """Dispatched after a new or edited combatant is committed. A handler must commit each change that it makes."""


class ManualEditHook(Hook):
    """Dispatched after a save was edited by hand. Handlers add the timers and plugin state that conditions lack."""


class CombatantChangedHook(Hook):
    """Dispatched after any change to a living combatant. Handlers reconcile conditions and timers without rolling."""


class CombatantCommittedHook(Hook):
    """Dispatched after the combatant is stored. A handler may change any combatant, and must commit each change."""

    before: Combatant


class LayersChangedHook(Hook):
    """Precedes `CombatantCommittedHook` if effects, timers, sheet, counters, side or death have changed.

    Most commits only change HP, so the plugins that depend on these subscribe to this hook instead.
    """

    before: Combatant


class BeforeRemovalHook(Hook):
    """Dispatched before the combatant is removed. A handler that still tracks it sets `is_retained`."""

    is_retained: bool = False


# Attacks


class TargetedHook(Hook):
    """The base class of hooks that involve a second combatant, which triggers refer to as `target`."""

    other_id: int


class BeforeAttackRollHook(TargetedHook):
    """Dispatched before the combatant makes an attack roll."""


class HitDealtHook(TargetedHook):
    """Dispatched for the attacker after a hit.

    This is a notification: the combatant that a handler returns is ignored.
    """

    damage_dealt: int
    is_critical: bool


class HitTakenHook(HitDealtHook):
    """Dispatched for the target after a hit."""


class TargetKilledHook(TargetedHook):
    """Dispatched for the attacker after it kills its target."""


class CriticalRolledHook(TargetedHook):
    """Dispatched when the combatant rolls a critical on an attack roll or a check.

    This is a notification: the combatant that a handler returns is ignored.
    """


class FumbleRolledHook(TargetedHook):
    """Dispatched when the combatant rolls a fumble.

    This is a notification: the combatant that a handler returns is ignored.
    """


class AttackFinishedHook(Hook):
    """Dispatched after the last attack roll of the combatant's attack."""


# Time


class LongRestHook(Hook):
    """Dispatched when the combatant finishes a long rest."""

    has_care: bool = False
    bonus: int = 0


class ShortRestHook(Hook):
    """Dispatched when the combatant finishes a short rest."""


class FightStartedHook(Hook):
    """Dispatched for each living combatant before the first turn."""


class FightEndedHook(Hook):
    """Dispatched for each living combatant after the fight ends."""


class TimeSetHook(Hook):
    """Dispatched after the time of day is set, which does not advance the clock."""
