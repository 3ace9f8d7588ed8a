"""The actions that a turn allows. A command may exceed them, and the journal then notes it."""

from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from tracker.core.i18n.normalization import normalize_keyword
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat.abilities import Ability
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset

BUDGET_EXCEEDED_EVENT = register_event_type(
    "overspent", "{combatant} goes beyond this turn’s budget: {kind:action}", Severity.CAUTION, Audience.GM
)
ACTIONS_GAINED_EVENT = register_event_type("actions_gained", "{combatant}: {kind:action} {amount:+d} for this turn")

# Pairs of a kind of action and a number.
type ActionCosts = tuple[tuple[str, int], ...]


def get_action_costs(ruleset: Ruleset, ability: Ability, *, is_reaction: bool = False) -> ActionCosts:
    """Return the actions that `ability` spends. With `is_reaction`, it spends the reaction instead of its own."""
    turn = ruleset.config.turn
    if not turn.budget:
        return ()
    if is_reaction:
        return _expand_costs(ruleset, ability.name, ((turn.reaction, 1),))
    if ability.cost.actions is not None:
        return _expand_costs(ruleset, ability.name, ability.cost.actions)
    if ability.is_permanent_aura or is_used_between_turns(ruleset, ability):
        return ()
    if ability.reaction:
        return _expand_costs(ruleset, ability.name, ((turn.reaction, 1),))
    default_name = turn.default or next(iter(turn.budget))
    return _expand_costs(ruleset, ability.name, ((turn.free if ability.free else default_name, 1),))


@lru_cache(maxsize=1024)
def _expand_costs(ruleset: Ruleset, ability_name: str, costs: ActionCosts) -> ActionCosts:
    """Return `costs` with each named cost replaced by its actions, without those that the budget does not have."""
    turn = ruleset.config.turn
    if normalize_keyword(ability_name) in map(normalize_keyword, turn.exempt):
        return ()
    amounts: dict[str, int] = {}
    for name, multiplier in costs:
        for kind, amount in turn.costs.get(name, {name: 1}).items():
            if kind in turn.budget:
                amounts[kind] = amounts.get(kind, 0) + amount * multiplier
    return tuple(amounts.items())


def is_used_between_turns(ruleset: Ruleset, ability: Ability) -> bool:
    """Return whether `ability` spends a counter that is used after other turns, such as legendary actions."""
    for cost in ability.cost.counters:
        definition = ruleset.config.counters.get(cost.counter)
        if definition and definition.between_turns:
            return True
    return False


def count_actions_left(ruleset: Ruleset, combatant: Combatant, kind: str) -> int:
    sheet = ruleset.resolve_sheet(combatant)
    count = ruleset.config.turn.budget[kind]
    if kind in sheet.changes_by_stat:
        count = sheet.evaluate_value(combatant, sheet.apply_changes(combatant, kind, count))
    return max(0, count - combatant.spent_actions.get(kind, 0))


def get_actions_left(ruleset: Ruleset, combatant: Combatant) -> dict[str, int]:
    """Return the number of actions of each kind that `combatant` has left. A marker has no budget."""
    if combatant.marker:
        return {}
    budget = ruleset.config.turn.budget
    counts = {kind: count_actions_left(ruleset, combatant, kind) for kind in budget}
    return {kind: count for kind, count in counts.items() if count or budget[kind]}


def find_missing_action(ruleset: Ruleset, combatant: Combatant, costs: ActionCosts) -> str | None:
    """Return the first kind of action in `costs` that `combatant` has too few of, or None."""
    if not combatant.marker:
        for kind, amount in costs:
            if count_actions_left(ruleset, combatant, kind) < amount:
                return kind
    return None


def is_within_budget(ruleset: Ruleset, combatant: Combatant, ability: Ability, *, is_reaction: bool = False) -> bool:
    return not find_missing_action(ruleset, combatant, get_action_costs(ruleset, ability, is_reaction=is_reaction))


def spend_actions(context: RulesContext, combatant: Combatant, costs: ActionCosts) -> None:
    """Store `combatant` with `costs` spent. Outside a fight, and in a trigger, nothing is counted."""
    if not costs or not context.fight or context.trigger_scope or combatant.marker:
        return
    spent_actions = combatant.spent_actions
    for kind, amount in costs:
        left_count = count_actions_left(context.ruleset, combatant, kind)
        if left_count < amount:
            context.emit_event(BUDGET_EXCEEDED_EVENT, combatant, kind=kind)
        spent_actions |= {kind: spent_actions.get(kind, 0) + min(amount, left_count)}
    context.replace_combatant(replace(combatant, spent_actions=spent_actions))


def gain_actions(context: RulesContext, combatant: Combatant, kind: str, amount: int) -> Combatant:
    """Return `combatant` with `amount` more actions of `kind` until its next turn begins."""
    context.emit_event(ACTIONS_GAINED_EVENT, combatant, kind=kind, amount=amount)
    if not context.fight:
        return combatant
    spent_count = combatant.spent_actions.get(kind, 0) - amount
    return replace(combatant, spent_actions=combatant.spent_actions | {kind: spent_count})


def refill_actions(context: RulesContext, combatants: Iterable[Combatant]) -> None:
    for combatant in combatants:
        if combatant.spent_actions:
            context.replace_combatant(combatant.without_spent_actions())
