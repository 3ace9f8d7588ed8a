"""Initiative rolls and the turn order that they produce. The members of a squad share one score."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.dice.rolls import RollPurpose, RollRequest
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import register_event_type
from tracker.engine.combat.active_modifiers import collect_modifiers
from tracker.engine.combat.modified_rolls import DEFAULT_ROLL_OPTIONS, roll_with_modifiers
from tracker.engine.context import RulesContext
from tracker.engine.modifiers import Modifier, get_modifier_selectors
from tracker.engine.ruleset import Ruleset
from tracker.engine.timer import turn_order
from tracker.engine.timer.draft import get_initiative_rank

INITIATIVE_SET_EVENT = register_event_type("scored", "{combatant}: initiative {score}", is_routine=True)
SQUAD_INITIATIVE_SET_EVENT = register_event_type("squad_scored", "{squad} (squad): initiative {score}", is_routine=True)
INITIATIVE_ROLL_PURPOSE = RollPurpose("initiative", _("initiative"))

_INITIATIVE_SELECTORS = get_modifier_selectors("initiative")
_FIRST_TERM_PATTERN = re.compile(r"-?(?:[^-+()]|\((?:[^()]|\([^()]*\))*\))+")


def format_initiative_formula(ruleset: Ruleset, signed_bonus: str) -> str:
    """Return the first term of the ruleset's initiative formula, followed by `signed_bonus`."""
    formula_text = ruleset.config.initiative.text
    match = _FIRST_TERM_PATTERN.match(formula_text)
    first_term = match[0] if match else formula_text
    return f"{first_term}{signed_bonus}"


def emit_initiative_event(context: RulesContext, combatant: Combatant, score: int | float) -> None:
    if combatant.squad:
        context.emit_event(SQUAD_INITIATIVE_SET_EVENT, combatant, squad=combatant.squad, score=score)
    else:
        context.emit_event(INITIATIVE_SET_EVENT, combatant, score=score)


def roll_initiative(context: RulesContext, combatant: Combatant) -> Combatant:
    """Return `combatant` with its initiative for this fight, consuming its `initiative_override` if it has one."""
    if combatant.initiative_override is not None:
        # The event was emitted when the override was set.
        return replace(combatant, initiative=combatant.initiative_override, initiative_override=None)
    ruleset = context.ruleset
    modifiers = collect_modifiers(ruleset, combatant, _INITIATIVE_SELECTORS)
    if isinstance(combatant.init, int | float):
        score = combatant.init
        if modifiers:
            score += _roll_initiative_score(context, combatant, parse_formula("0"), modifiers)
    else:
        formula = parse_formula(combatant.init) if combatant.init else ruleset.config.initiative
        score = _roll_initiative_score(context, combatant, ruleset.bind_stats(combatant, formula), modifiers)
    emit_initiative_event(context, combatant, score)
    return replace(combatant, initiative=score)


def _roll_initiative_score(
    context: RulesContext, combatant: Combatant, formula: Formula, modifiers: Sequence[Modifier]
) -> int:
    request = RollRequest(formula, INITIATIVE_ROLL_PURPOSE, combatant)
    return roll_with_modifiers(context, combatant, request, modifiers, DEFAULT_ROLL_OPTIONS).total or 0


def roll_initiative_for_all(context: RulesContext, combatants: Iterable[Combatant]) -> list[Combatant]:
    """Return `combatants` with their initiative set, rolling once per squad."""
    updated_combatants = []
    scores_by_squad: dict[str, int | float | None] = {}
    for combatant in combatants:
        if combatant.squad in scores_by_squad:
            updated = replace(combatant, initiative=scores_by_squad[combatant.squad], initiative_override=None)
        else:
            updated = roll_initiative(context, combatant)
            if combatant.squad:
                scores_by_squad[combatant.squad] = updated.initiative
        updated_combatants.append(updated)
    return updated_combatants


def roll_and_set_turn_order(context: RulesContext) -> None:
    """Roll initiative for all combatants and sort them. Turn timers keep their round, so none fires twice."""
    combatants = sorted(roll_initiative_for_all(context, context.combatants), key=get_initiative_rank)
    context.set_combatants(turn_order.group_squad_members(combatants))
