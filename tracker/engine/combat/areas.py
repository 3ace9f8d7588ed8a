"""Areas and auras. There is no map: each member has an effect that names the area, so nobody else is ever examined."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant, Effect, Timer
from tracker.core.model.combatant_cache import create_cached_filter
from tracker.core.model.encounter import Encounter
from tracker.core.model.events import Audience, register_event_type
from tracker.engine.combat import conditions, costs, effect_application, health
from tracker.engine.combat.abilities import Ability, is_harmful
from tracker.engine.combat.ability_parser import get_upkeep_condition_name
from tracker.engine.combat.ability_scaling import scale_ability
from tracker.engine.combat.attack_rolls import AttackOptions
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.engine.combat.step_execution import AttackTotals, StepExecutor
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import BeforeRemovalHook, FightStartedHook, LayersChangedHook, SheetEditedHook
from tracker.engine.plugin import Plugin
from tracker.engine.plugin_declaration import ThreatLevel, TimerType
from tracker.engine.ruleset import Ruleset
from tracker.engine.sheet.model import Sheet, cache_per_sheet

AREA_ENTERED_EVENT = register_event_type(
    "area_entered", "{combatant} is in {attack:attack} ({other})", audience=Audience.EVERYONE
)
AREA_LEFT_EVENT = register_event_type("area_left", "{combatant} is out of {attack:attack}", audience=Audience.EVERYONE)
AREA_TRIGGERED_EVENT = register_event_type(
    "area_acts", "{attack:attack} ({other}) acts on {combatant}", audience=Audience.EVERYONE
)
# Its `name` is the timing, `start` or `end`.
AREA_TIMER = TimerType("area", 42, _("{combatant}: {condition:condition}"), _("acts {when}"), ThreatLevel.DAMAGE)
_TURN_TIMINGS = ("start", "end")


class HeldArea(NamedTuple):
    """An area that exists. `ability` is scaled to the slot that `owner` paid."""

    owner: Combatant
    ability: Ability

    @property
    def timings(self) -> tuple[str, ...]:
        return self.ability.area.timings if self.ability.area else ()

    @property
    def is_aura(self) -> bool:
        return bool(self.ability.area and self.ability.area.is_aura)

    @property
    def modifiers(self) -> Mapping[str, str]:
        """The modifiers that each member has, before they are bound to the owner's stats."""
        effect = self.ability.first_step.effect
        return effect.modifiers if effect and "inside" in self.timings else {}

    def list_membership_keys(self, combatant: Combatant) -> list[str]:
        """Return the keys of the effects that make `combatant` a member. The list is empty if it is not one."""
        return [
            key
            for key, effect in combatant.effects.items()
            if effect.is_membership and effect.source_id == self.owner.id and effect.ability == self.ability.name
        ]


class AreasPlugin(Plugin, frozen=True):
    """Runs the steps of areas on their members' turns, and updates the members when an owner changes."""

    key = "areas"
    is_always_enabled = True
    timer_types = (AREA_TIMER,)

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        effect = combatant.effects.get(timer.effect_key)
        area = find_membership_area(context, effect) if effect else None
        # A permanent aura would otherwise act through every hour of a night.
        if not effect or not area or (area.ability.is_permanent_aura and not context.fight):
            return combatant
        context.replace_combatant(combatant.with_timer(timer.get_next_occurrence()))
        if not effect.is_suspended:
            context.emit_event(AREA_TRIGGERED_EVENT, combatant, area.owner, attack=area.ability.name)
            _run_steps(create_area_executor(context, area), [combatant.id])
        return context.get_combatant(combatant.id)

    @on(FightStartedHook)
    def start_turn_timers(self, context: RulesContext, combatant: Combatant, hook: FightStartedHook) -> Combatant:
        for effect in combatant.effects.values():
            if area := find_membership_area(context, effect):
                combatant = _with_turn_timers(context, combatant, area)
        return combatant

    @on(LayersChangedHook)
    def update_members_on_commit(
        self, context: RulesContext, combatant: Combatant, hook: LayersChangedHook
    ) -> Combatant:
        before = hook.before
        if (
            before.effects is combatant.effects
            and before.stats is combatant.stats
            and before.attacks is combatant.attacks
            and before.form is combatant.form
            and before.dead == combatant.dead
        ):
            return combatant
        if list_held_areas(context.ruleset, before) or list_held_areas(context.ruleset, combatant):
            _update_members(context, combatant.id)
        return context.get_combatant(combatant.id)

    @on(SheetEditedHook)
    def join_own_auras(self, context: RulesContext, combatant: Combatant, hook: SheetEditedHook) -> Combatant:
        _join_own_auras(context, combatant.id)
        return context.get_combatant(combatant.id)

    @on(BeforeRemovalHook)
    def end_areas_on_removal(self, context: RulesContext, combatant: Combatant, hook: BeforeRemovalHook) -> Combatant:
        for area in list_held_areas(context.ruleset, combatant):
            for member in list(context.combatants):
                if member.id != combatant.id:
                    remove_member(context, area, member.id)
        return context.get_combatant(combatant.id)

    def is_affected_by_others(self, ruleset: Ruleset, encounter: Encounter, combatant: Combatant) -> bool:
        return any(effect.is_membership and effect.source_id != combatant.id for effect in combatant.effects.values())


@cache_per_sheet
def _list_area_abilities(sheet: Sheet, ruleset: Ruleset, owner: Combatant) -> list[Ability]:
    """Return the abilities of `owner` that create an area. One that it cast before taking a form still counts."""
    abilities = list(get_abilities(ruleset, owner))
    if owner.form:
        abilities += [ability for ability in get_abilities(ruleset, replace(owner, form=None)) if ability.upkeep]
    return list({ability.name: ability for ability in abilities if ability.area}.values())


def list_held_areas(ruleset: Ruleset, owner: Combatant) -> list[HeldArea]:
    """Return the permanent auras of `owner`, and the areas whose upkeep effect it has."""
    areas = []
    for ability in _list_area_abilities(ruleset.resolve_sheet(owner), ruleset, owner):
        upkeep = costs.find_active_upkeep(owner, ability)
        if upkeep or (ability.is_permanent_aura and not owner.dead):
            level = upkeep.value if upkeep and ability.cost.slot_level is not None else None
            areas.append(HeldArea(owner, scale_ability(ruleset, owner, ability, level)))
    return areas


_filter_area_owners = create_cached_filter(list_held_areas)


def list_encounter_areas(ruleset: Ruleset, combatants: Sequence[Combatant]) -> list[HeldArea]:
    return [area for owner in _filter_area_owners(ruleset, combatants) for area in list_held_areas(ruleset, owner)]


def find_membership_area(context: RulesContext, effect: Effect) -> HeldArea | None:
    """Return the area that `effect` is a membership of, or None if it is not one or the area has ended."""
    owner = context.find_combatant(effect.source_id) if effect.is_membership else None
    areas = list_held_areas(context.ruleset, owner) if owner else ()
    return next((area for area in areas if area.ability.name == effect.ability), None)


def create_area_executor(context: RulesContext, area: HeldArea) -> StepExecutor:
    return StepExecutor(context, area.owner.id, area.ability, AttackOptions(), AttackTotals())


def can_be_member(ruleset: Ruleset, area: HeldArea, combatant: Combatant) -> bool:
    """Return whether `combatant` can be in `area`. A harmful aura never includes its owner."""
    if combatant.dead or combatant.marker:
        return False
    return not (combatant.id == area.owner.id and area.is_aura and is_harmful(ruleset, area.ability))


def add_members(executor: StepExecutor, combatant_ids: Sequence[int], timing: str) -> None:
    """Make `combatant_ids` members of the area of `executor`, and run its steps if it acts at `timing`."""
    context = executor.context
    area = HeldArea(context.get_combatant(executor.user_id), executor.ability)
    joined_ids = []
    for combatant_id in executor.filter_and_report_invalid_targets(combatant_ids):
        combatant = context.get_combatant(combatant_id)
        if can_be_member(context.ruleset, area, combatant) and not area.list_membership_keys(combatant):
            _apply_membership(context, area, combatant)
            joined_ids.append(combatant_id)
    if joined_ids and timing in area.timings and not _is_suspended(context.ruleset, area):
        _run_steps(executor, joined_ids)


def _apply_membership(context: RulesContext, area: HeldArea, combatant: Combatant) -> None:
    owner, ability = area
    origin = Effect(
        owner.id, ability=ability.name, is_membership=True, is_suspended=_is_suspended(context.ruleset, area)
    )
    spec = ability.first_step.effect
    if spec and "inside" in area.timings:
        effect = effect_application.roll_and_bind_effect_spec(context, spec, origin, user=owner, tags=ability.tags)
        effect_application.apply_effect(context, combatant.id, effect)
    else:
        condition = get_upkeep_condition_name(context.ruleset, ability.name)
        conditions.validate_condition_limit(combatant, condition)
        context.emit_event(AREA_ENTERED_EVENT, combatant, owner, attack=ability.name)
        context.commit_combatant(combatant.with_effect(combatant.allocate_effect_key(condition), condition, origin))
    context.replace_combatant(_with_turn_timers(context, context.get_combatant(combatant.id), area))


def _with_turn_timers(context: RulesContext, member: Combatant, area: HeldArea) -> Combatant:
    keys = area.list_membership_keys(member)
    if not keys or (area.ability.is_permanent_aura and not context.fight):
        return member
    for timing in _TURN_TIMINGS:
        if timing in area.timings:
            condition = member.get_effect_condition(keys[0])
            timer = context.create_each_turn_timer(
                AREA_TIMER.kind, condition, member, at_turn_end=timing == "end", name=timing
            )
            member = member.with_timer(replace(timer, effect_key=keys[0]))
    return member


def _run_steps(executor: StepExecutor, member_ids: Sequence[int]) -> None:
    """Run the steps of an area on `member_ids`, except the first if it is the effect of being inside."""
    context = executor.context
    ability = executor.ability
    if ability.area and "inside" in ability.area.timings:
        executor = replace(executor, ability=replace(ability, steps=ability.steps[1:]))
    members = list(map(context.get_combatant, member_ids))
    if executor.ability.is_direct:
        executor.execute_steps(members)
        return
    for member in members:
        context.replay_state.attack_roll_stack.append((executor.user_id, member.id, 0))
        try:
            executor.execute_steps([member])
        finally:
            context.replay_state.attack_roll_stack.pop()


def remove_member(context: RulesContext, area: HeldArea, combatant_id: int) -> None:
    """Take the combatant out of `area`, if it is a member."""
    _end_membership(context, combatant_id, area.list_membership_keys(context.get_combatant(combatant_id)))


def _end_membership(context: RulesContext, combatant_id: int, keys: Sequence[str]) -> None:
    if keys:
        combatant = context.get_combatant(combatant_id)
        effect = combatant.effects[keys[0]]
        with context.journal.enter_secret_scope(effect.secret):
            context.emit_event(
                AREA_LEFT_EVENT, combatant, context.find_combatant(effect.source_id), attack=effect.ability
            )
        context.commit_combatant(health.reconcile_conditions_and_timers(context, combatant.without_effects(keys)))


def _is_suspended(ruleset: Ruleset, area: HeldArea) -> bool:
    return area.is_aura and not health.can_sustain_effects(ruleset, area.owner)


def _update_members(context: RulesContext, owner_id: int) -> None:
    """End each membership of an area that `owner_id` no longer holds, and update the others for its current sheet."""
    for snapshot in [combatant for combatant in context.combatants if combatant.effects]:
        for key, snapshot_effect in snapshot.effects.items():
            if not snapshot_effect.is_membership or snapshot_effect.source_id != owner_id:
                continue
            # Each commit can change other effects, so the member is read again.
            member = context.get_combatant(snapshot.id)
            effect = member.effects.get(key)
            if not effect:
                continue
            area = find_membership_area(context, effect)
            if not area:
                _end_membership(context, member.id, [key])
            elif (updated_effect := _get_updated_membership(context.ruleset, area, effect)) != effect:
                context.commit_combatant(replace(member, effects=member.effects | {key: updated_effect}))
    _join_own_auras(context, owner_id)


def _get_updated_membership(ruleset: Ruleset, area: HeldArea, effect: Effect) -> Effect:
    effect = replace(effect, is_suspended=_is_suspended(ruleset, area))
    spec = area.ability.first_step.effect
    if not area.is_aura or not effect.modifiers or not spec:
        return effect
    return replace(effect, modifiers=effect_application.bind_effect_modifiers(ruleset, spec, area.owner, effect.value))


def _join_own_auras(context: RulesContext, owner_id: int) -> None:
    """Make the combatant a member of each of its helpful auras."""
    for area in list_held_areas(context.ruleset, context.get_combatant(owner_id)):
        owner = context.get_combatant(owner_id)
        is_missing = (
            area.is_aura and not area.list_membership_keys(owner) and can_be_member(context.ruleset, area, owner)
        )
        if is_missing and create_area_executor(context, area).is_valid_target(owner_id):
            _apply_membership(context, area, owner)
