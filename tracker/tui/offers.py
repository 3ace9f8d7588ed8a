"""Offers: commands that the screen suggests and that the GM accepts with one key."""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.handlers.areas import EnterAreaCommand
from tracker.commands.handlers.attacks import AttackCommand, describe_attack_command_line, find_reaction_attack
from tracker.commands.handlers.edits import SetCommand
from tracker.commands.parsing.targets import Targets
from tracker.commands.spec import CombatantSpec
from tracker.core.i18n.messages import Message, Translatable, _
from tracker.core.model.combatant import Combatant
from tracker.core.model.combatant_cache import create_cached_filter
from tracker.core.model.events import Event
from tracker.engine.combat import ability_execution, costs, health, turn_budget, turns
from tracker.engine.combat.abilities import Ability
from tracker.engine.combat.combatant_abilities import get_abilities, list_usable_abilities
from tracker.engine.command import Command
from tracker.engine.ruleset import Ruleset
from tracker.game import history
from tracker.game.retroactive_commands import iter_available_reactions
from tracker.game.state import GameState
from tracker.presentation import journal
from tracker.presentation.name_lists import summarize_combatant_names

# The number of history entries that are searched for events of the current turn.
_MAX_SEARCHED_ENTRIES = 200

# A function that returns the default targets of an attacker.
type AttackTargetResolver = Callable[[Combatant], list[Combatant]]


class Offer(Struct, frozen=True):
    """A suggested command or a player's request, displayed above the hint line."""

    description: Translatable
    accept_label: Message
    command: Command | None = None
    # The label of `command` in the history.
    history_label: Translatable = ""
    # Set if the offer requires a decision. It is called with True on acceptance and False on rejection.
    decision_callback: Callable[[bool], None] | None = None


def find_reaction_offer(state: GameState) -> Offer | None:
    """Return an offer of the first reaction that is available in `state`, or None."""
    reaction = next(iter_available_reactions(state), None)
    if not reaction:
        return None
    description = _(
        "{combatant}’s {attack:attack} can change {result}",
        combatant=reaction.combatant.name,
        attack=reaction.command.name,
        result=journal.describe_event_with_total(reaction.event),
    )
    if isinstance(reaction.command, EnterAreaCommand):
        member_name = reaction.command.targets.require_single_combatant(state.create_context()).name
        label = _("{combatant} was in {attack:attack}", combatant=member_name, attack=reaction.command.name)
        return Offer(description, label, reaction.command, label)
    history_label = _(
        "{combatant} reacts with {attack:attack}", combatant=reaction.combatant.name, attack=reaction.command.name
    )
    return Offer(description, _("play it"), reaction.command, history_label)


def build_reaction_attack(attacker: Combatant, ability_name: str, targets: Sequence[Combatant]) -> AttackCommand:
    return AttackCommand(
        targets=Targets.from_combatants(targets),
        by=Targets.from_combatants([attacker]),
        name=ability_name,
        reaction=True,
    )


def _has_readied_action(ruleset: Ruleset, combatant: Combatant) -> bool:
    return bool(combatant.effects) and any(
        entry.definition.readies for entry in ruleset.get_active_conditions(combatant).entries
    )


_filter_readied_combatants = create_cached_filter(_has_readied_action)


def find_readied_action_offer(
    state: GameState, selection: Sequence[Combatant], resolve_targets: AttackTargetResolver
) -> Offer | None:
    """Return an offer of the first readied action, or None. One that is not hostile targets `selection`."""
    ruleset = state.ruleset
    if not state.encounter.fight:
        return None
    for user in _filter_readied_combatants(ruleset, state.encounter.combatants):
        if user is state.encounter.active_combatant:
            continue
        ability = _find_readied_ability(ruleset, user)
        if not ability or not turn_budget.is_within_budget(ruleset, user, ability, is_reaction=True):
            continue
        if ability.is_hostile:
            targets = [target for target in resolve_targets(user) if target.is_enemy_of(user) and not target.dead]
        else:
            targets = [target for target in selection if ability.needs_target and not target.is_enemy_of(user)] or [
                user
            ]
        if targets:
            return Offer(
                _("{combatant} has readied an action", combatant=user.name),
                _("{attack:attack} on {combatant}", attack=ability.name, combatant=summarize_combatant_names(targets)),
                replace(build_reaction_attack(user, ability.name, targets), is_cast=not ability.is_attack),
                describe_attack_command_line(ruleset, user, ability.name, targets, is_reaction=True),
            )
    return None


def _find_readied_ability(ruleset: Ruleset, user: Combatant) -> Ability | None:
    """Return the ability that `user` named when it readied an action, or else its reaction attack, if it is usable."""
    readied_names = {effect.readied_ability for effect in user.effects.values()}
    for ability in list_usable_abilities(ruleset, user):
        if ability.name in readied_names:
            is_usable = health.can_act(ruleset, user) and not costs.find_unavailable_reason(ruleset, user, ability)
            return ability if is_usable else None
    return find_reaction_attack(ruleset, user)


def _iter_current_turn_events(state: GameState) -> Iterator[Event]:
    """Yield the events of the current turn, newest first."""
    events = history.iter_journal_events(state.undo_stack, max_entries=_MAX_SEARCHED_ENTRIES)
    return takewhile(
        lambda event: event.code != turns.TURN_STARTED_EVENT.code and event.clock == state.encounter.clock, events
    )


def find_remaining_attacks_offer(state: GameState, resolve_targets: AttackTargetResolver) -> Offer | None:
    """Return an offer to make the remaining rolls of an attack that stopped early in this turn, or None."""
    stop_code = ability_execution.ATTACK_STOPPED_EVENT.code
    stop_event = next((event for event in _iter_current_turn_events(state) if event.code == stop_code), None)
    if not stop_event:
        return None
    attacker = state.encounter.find_combatant(stop_event.combatant_id)
    if not attacker:
        return None
    remaining_roll_count = ability_execution.REMAINING_ATTACK_ROLLS_STATE_KEY.get_value(attacker)
    if not remaining_roll_count or not health.can_act(state.ruleset, attacker):
        return None
    candidates = resolve_targets(attacker)
    target = next(
        (candidate for candidate in candidates if candidate.is_enemy_of(attacker) and not candidate.dead), None
    )
    if not target:
        return None

    if target.id == stop_event.other_id:
        accept_label = _("go on at {combatant} (or select another)", combatant=target.name)
    else:
        accept_label = _("turn to {combatant}", combatant=target.name)
    command = AttackCommand(
        targets=Targets.from_combatants([target]), by=Targets.from_combatants([attacker]), careful=True, remaining=True
    )
    history_label = describe_attack_command_line(state.ruleset, attacker, attacker.last_attack_name, [target])
    description = journal.describe_event_headline(stop_event)
    previous_target = state.encounter.find_combatant(stop_event.other_id)
    if previous_target and state.ruleset.is_up(previous_target):
        description = _("{combatant} has {count:strikes} left", combatant=attacker.name, count=remaining_roll_count)
    return Offer(description, accept_label, command, history_label)


def find_reveal_offer(state: GameState) -> Offer | None:
    """Return an offer to reveal the active combatant or its squad if the players cannot see it, or None."""
    combatant = state.encounter.active_combatant
    if not combatant or not combatant.hidden or combatant.side == "party" or combatant.marker:
        return None
    hidden_members = [member for member in state.create_context().list_turn_members(combatant.id) if member.hidden]
    command = SetCommand(targets=Targets.from_combatants(hidden_members), spec=CombatantSpec(hidden=False))
    name = combatant.squad or combatant.name
    description = _("The players cannot see {combatant}", combatant=name)
    return Offer(description, _("show them"), command, _("showing {combatant}", combatant=name))


def find_legendary_action_offer(state: GameState, resolve_targets: AttackTargetResolver) -> Offer | None:
    """Return an offer of a legendary action, or None. A combatant gets one on each other combatant's turn."""
    ruleset = state.ruleset
    for attacker, counter_name in _iter_legendary_attackers(state):
        ability = _find_legendary_attack(ruleset, attacker, counter_name)
        targets = [
            target for target in resolve_targets(attacker) if target.is_enemy_of(attacker) and ruleset.is_up(target)
        ]
        if not ability or not targets:
            continue
        description = _(
            "{combatant}: {counter:counter} {count}",
            combatant=attacker.name,
            counter=counter_name,
            count=attacker.counters[counter_name],
        )
        accept_label = _(
            "{attack:attack} on {combatant}", attack=ability.name, combatant=summarize_combatant_names(targets)
        )
        command = AttackCommand(
            targets=Targets.from_combatants(targets), by=Targets.from_combatants([attacker]), name=ability.name
        )
        history_label = describe_attack_command_line(ruleset, attacker, ability.name, targets)
        return Offer(description, accept_label, command, history_label)
    return None


def _iter_legendary_attackers(state: GameState) -> Iterator[tuple[Combatant, str]]:
    """Yield each combatant that may still spend a `between_turns` counter in this turn, with the counter's name."""
    active_combatant = state.encounter.active_combatant
    if not active_combatant:
        return
    for counter_name, definition in state.ruleset.config.counters.items():
        if not definition.between_turns:
            continue
        for combatant in state.encounter.combatants:
            if (
                counter_name in combatant.counters
                and combatant is not active_combatant
                and health.can_act(state.ruleset, combatant)
                and not _has_spent_counter_this_turn(state, combatant, counter_name)
            ):
                yield combatant, counter_name


def _has_spent_counter_this_turn(state: GameState, combatant: Combatant, counter_name: str) -> bool:
    return any(
        event.values.get("counter") == counter_name and event.combatant_id == combatant.id
        for event in _iter_current_turn_events(state)
    )


def _find_legendary_attack(ruleset: Ruleset, attacker: Combatant, counter_name: str) -> Ability | None:
    """Return the first available attack of `attacker` that costs `counter_name`, or None."""
    for ability in get_abilities(ruleset, attacker):
        is_legendary_attack = ability.is_attack and any(cost.counter == counter_name for cost in ability.cost.counters)
        if is_legendary_attack and not costs.find_unavailable_reason(ruleset, attacker, ability):
            return ability
    return None
