"""Summoned creatures, which have an owner and leave when the effect that summoned them ends."""

from msgspec.structs import replace

from tracker.core.errors import UserError
from tracker.core.model.combatant import Combatant, Creature, Side
from tracker.core.model.encounter import Encounter
from tracker.engine.combat import counters, health, roster
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import BeforeRemovalHook, LayersChangedHook, SheetEditedHook
from tracker.engine.plugin import Plugin
from tracker.engine.ruleset import Ruleset


class SummonsPlugin(Plugin, frozen=True):
    """Keeps summoned creatures on their owner's side, and dismisses them with their effect or their owner."""

    key = "summoning"
    is_always_enabled = True

    @on(LayersChangedHook)
    def dismiss_on_effect_end(self, context: RulesContext, combatant: Combatant, hook: LayersChangedHook) -> Combatant:
        if hook.before.effects is combatant.effects:
            return combatant
        for key, effect in hook.before.effects.items():
            if effect.has_summons and key not in combatant.effects:
                _dismiss_summons(context, combatant.id, key)
        return context.get_combatant(combatant.id)

    @on(LayersChangedHook)
    def follow_owner_side(self, context: RulesContext, combatant: Combatant, hook: LayersChangedHook) -> Combatant:
        if hook.before.side != combatant.side:
            for owned in [other for other in context.combatants if other.owner_id == combatant.id]:
                context.commit_combatant(replace(context.get_combatant(owned.id), side=get_owned_side(combatant)))
        return context.get_combatant(combatant.id)

    @on(BeforeRemovalHook)
    def dismiss_on_removal(self, context: RulesContext, combatant: Combatant, hook: BeforeRemovalHook) -> Combatant:
        for key, effect in combatant.effects.items():
            if effect.has_summons:
                _dismiss_summons(context, combatant.id, key)
        return context.get_combatant(combatant.id)

    def is_affected_by_others(self, ruleset: Ruleset, encounter: Encounter, combatant: Combatant) -> bool:
        return bool(combatant.summoning_effect_key)


def get_owned_side(owner: Combatant) -> Side:
    return "foe" if owner.side == "foe" else "ally"


def validate_owner(owner: Combatant) -> None:
    """Raise `UserError` if `owner` has an owner itself, so that summons cannot multiply without end."""
    if owner.owner_id is not None:
        raise UserError("{combatant} has an owner, and so cannot own or summon a creature.", combatant=owner.name)


def summon_creatures(context: RulesContext, owner_id: int, creature: Creature, count: int, effect_key: str) -> None:
    """Add `count` of `creature` as one squad. They leave with the effect of their owner at `effect_key`, if any."""
    owner = context.get_combatant(owner_id)
    validate_owner(owner)
    roster.validate_combatant_limit(context, count)
    if effect_key:
        _dismiss_summons(context, owner_id, effect_key)
        owner = context.get_combatant(owner_id)
        effect = replace(owner.effects[effect_key], has_summons=True)
        context.replace_combatant(replace(owner, effects=owner.effects | {effect_key: effect}))

    squad = roster.SquadNameAllocator(context).allocate_name(count > 1, creature.name)
    counter_states = counters.parse_counters(context.ruleset, creature.counters)
    for _index in range(count):
        combatant = Combatant(
            id=context.allocate_id(),
            name=context.name_registry.allocate_name(creature.name, force_number=count > 1),
            side=get_owned_side(owner),
            hp=creature.max_hp,
            max_hp=creature.max_hp,
            init=creature.init,
            hidden=owner.hidden and owner.side != "party",
            squad=squad,
            notes=creature.notes,
            attacks=creature.attacks,
            stats=creature.stats,
            owner_id=owner_id,
            summoning_effect_key=effect_key,
        )
        roster.insert_combatant(context, combatant)
        combatant = counters.apply_counter_states(context, context.get_combatant(combatant.id), counter_states)
        context.commit_combatant(health.reconcile_after_edit(context, combatant))
        context.dispatch_hook(SheetEditedHook(), context.get_combatant(combatant.id))


def _dismiss_summons(context: RulesContext, owner_id: int, effect_key: str) -> None:
    for combatant in list(context.combatants):
        if combatant.owner_id == owner_id and combatant.summoning_effect_key == effect_key:
            roster.defer_removal(context, combatant.id)
