"""Lasting effects of abilities that are not conditions: drained maximum HP, and one day of immunity."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from tracker.core.model.combatant import Combatant, PluginStateKey
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.core.model.frozen_mapping import freeze_mapping
from tracker.engine.combat import health
from tracker.engine.combat.abilities import Ability
from tracker.engine.context import RulesContext

MAX_HP_DRAINED_EVENT = register_event_type("drained", "{combatant}’s maximum HP fall to {most}", Severity.WARNING)
MAX_HP_RESTORED_EVENT = register_event_type("drain_ended", "{combatant}’s maximum HP are back to {most}", Severity.GOOD)
ABILITY_IMMUNITY_EVENT = register_event_type(
    "unaffected", "{attack:attack} no longer works on {combatant}", Severity.QUIET, Audience.GM
)

# The maximum HP that the next long rest restores.
DRAINED_MAX_HP_STATE_KEY = PluginStateKey("drained")
_IMMUNITY_KEY_PREFIX = "immune_until."


def drain_max_hp(context: RulesContext, combatant: Combatant, amount: int) -> Combatant:
    """Return `combatant` with its maximum HP reduced by `amount`, or kill it if none would remain."""
    if amount >= combatant.max_hp:
        return health.kill_unless_prevented(context, combatant)
    combatant = DRAINED_MAX_HP_STATE_KEY.with_incremented_value(
        replace(combatant, max_hp=combatant.max_hp - amount), amount
    )
    context.emit_event(MAX_HP_DRAINED_EVENT, combatant, most=combatant.max_hp)
    return health.with_clamped_hp(context, combatant, combatant.hp)


def expire_persistent_effects(context: RulesContext, combatant: Combatant) -> Combatant:
    """Return `combatant` with its drained maximum HP restored and its expired immunities removed."""
    if drained_hp := DRAINED_MAX_HP_STATE_KEY.get_value(combatant):
        combatant = DRAINED_MAX_HP_STATE_KEY.with_value(replace(combatant, max_hp=combatant.max_hp + drained_hp), 0)
        context.emit_event(MAX_HP_RESTORED_EVENT, combatant, most=combatant.max_hp)
    for key, expiry_clock in combatant.plugin_state.items():
        if key.startswith(_IMMUNITY_KEY_PREFIX) and expiry_clock <= context.clock:
            combatant = PluginStateKey(key).with_value(combatant, 0)
    return combatant


def with_immunities_remapped(combatant: Combatant, id_mapping: Mapping[int, int], offset_seconds: int) -> Combatant:
    """Return `combatant` with its immunities converted for an encounter whose clock is `offset_seconds` ahead.

    `id_mapping` maps old combatant ids to new ones. An immunity to a combatant that is not in it is dropped.
    """
    plugin_state = {}
    for key, value in combatant.plugin_state.items():
        match = re.fullmatch(rf"{_IMMUNITY_KEY_PREFIX}([0-9]+)\.(.*)", key)
        if not match:
            plugin_state[key] = value
            continue
        user_id = id_mapping.get(int(match[1]))
        ability_name = match[2]
        expiry_clock = value + offset_seconds
        if user_id and expiry_clock > 0:
            plugin_state[f"{_IMMUNITY_KEY_PREFIX}{user_id}.{ability_name}"] = expiry_clock
    return replace(combatant, plugin_state=freeze_mapping(plugin_state))


def get_immunity_state_key(user_id: int, ability: Ability) -> PluginStateKey:
    """Return the key that stores the clock at which a target's immunity to `ability` of `user_id` expires."""
    return PluginStateKey(f"{_IMMUNITY_KEY_PREFIX}{user_id}.{ability.name}")
