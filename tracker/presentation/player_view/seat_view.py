"""The data shown to one player's seat in addition to the players' view, and the parser of its roll answers."""

import re
from collections import Counter
from collections.abc import Mapping

from msgspec import Struct, field

from tracker.core.dice.answers import DiceNeededError, ManualTotal
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Translatable
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model.combatant import Combatant
from tracker.engine.combat import costs, health, turn_budget, turns
from tracker.engine.combat.abilities import Ability
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.game.state import GameState
from tracker.presentation import ability_text
from tracker.presentation.player_view.projection import build_public_name_resolver
from tracker.presentation.roll_answers import ParsedRollAnswer, find_possible_critical_face, parse_roll_answer
from tracker.presentation.translator import Translator

_MAX_TARGETS = 80
_TOTAL_PATTERN = re.compile(r"-?[0-9]{1,4}")
_FACES_PATTERN = re.compile(r"[0-9 ,+]{0,200}")


class SeatQuestion(Struct, frozen=True):
    """A roll requested from a seat. It omits the difficulty and the bonus, which could reveal a defense or a secret."""

    id: str
    purpose_label: str = field(name="why")
    dice: str


class SeatAbility(Struct, frozen=True):
    """An ability that a seat can propose to use."""

    name: str
    label: str
    details: str
    needs_targets: bool


class SeatView(Struct, frozen=True):
    """The translated data that only one seat receives."""

    name: str
    is_accepted: bool = False
    note: str = ""
    questions: tuple[SeatQuestion, ...] = ()
    # A single-use token that a proposal must include.
    ticket: str = ""
    is_acting: bool = field(default=False, name="has_the_turn")
    abilities: tuple[SeatAbility, ...] = ()
    target_names: tuple[str, ...] = field(default=(), name="targets")


def is_combatant_acting(state: GameState, combatant: Combatant) -> bool:
    if not state.encounter.fight:
        return False
    return any(actor.id == combatant.id for actor in turns.list_acting_combatants(state.create_context()))


def list_proposable_abilities(state: GameState, combatant: Combatant) -> list[Ability]:
    """Return the available reactions of `combatant` and, on its turn, the other abilities that its budget allows.

    A secret condition that prevents acting is ignored, so that only the GM reveals it.
    """
    ruleset = state.ruleset
    public_combatant = combatant.without_secret_effects()
    if not health.can_act(ruleset, public_combatant):
        return []
    is_acting = is_combatant_acting(state, combatant)
    return [
        ability
        for ability in get_abilities(ruleset, combatant)
        if (ability.reaction or is_acting)
        and not ability.is_permanent_aura
        and not costs.find_unavailable_reason(ruleset, combatant, ability)
        and turn_budget.is_within_budget(ruleset, public_combatant, ability)
    ]


def map_public_names_to_targets(state: GameState) -> dict[str, Combatant]:
    """Return the visible living combatants by public name."""
    name_resolver = build_public_name_resolver(state)
    return {
        name_resolver.register_and_resolve_name(combatant.id, combatant.name) or "": combatant
        for combatant in state.encounter.combatants
        if combatant.is_visible_to_players and not combatant.dead
    }


def build_seat_view(
    state: GameState,
    combatant: Combatant,
    pending_rolls_by_id: Mapping[str, DiceNeededError],
    ticket: str,
    note: Translatable,
    translate: Translator,
) -> SeatView:
    """Return the view of the accepted seat that controls `combatant`. `questions` are its pending rolls by id."""
    ruleset = state.ruleset
    abilities = tuple(
        SeatAbility(
            name=ability.name,
            label=translate(ruleset.get_label("attack", ability.name)),
            details=translate(ability_text.describe_ability(ruleset, ability, combatant)),
            needs_targets=not ability.is_retroactive,
        )
        for ability in list_proposable_abilities(state, combatant)
    )
    seat_questions = tuple(
        SeatQuestion(question_id, translate(pending_roll.request.purpose.label), _format_missing_dice(pending_roll))
        for question_id, pending_roll in pending_rolls_by_id.items()
    )
    needs_targets = any(ability.needs_targets for ability in abilities)
    return SeatView(
        name=translate(combatant.name),
        is_accepted=True,
        note=translate(note),
        questions=seat_questions,
        ticket=ticket,
        is_acting=is_combatant_acting(state, combatant),
        abilities=abilities,
        target_names=_select_target_names(state, combatant) if needs_targets else (),
    )


def _select_target_names(state: GameState, combatant: Combatant) -> tuple[str, ...]:
    """Return the public names of at most `_MAX_TARGETS` targets for `combatant`, enemies first."""
    targets_by_name = map_public_names_to_targets(state)

    def is_enemy(name: str) -> bool:
        return targets_by_name[name].is_enemy_of(combatant)

    # Allies are few, so the limit drops enemies first.
    names = sorted(targets_by_name, key=is_enemy)[:_MAX_TARGETS]
    return tuple(sorted(names, key=is_enemy, reverse=True))


def _format_missing_dice(pending_roll: DiceNeededError) -> str:
    die_counts = Counter(pending_roll.missing_die_sides)
    return " + ".join(f"{count}d{sides}" if count > 1 else f"d{sides}" for sides, count in die_counts.items())


def parse_seat_answer(pending_roll: DiceNeededError, text: str, *, as_total: bool) -> ParsedRollAnswer:
    """Parse `text` as faces, their sum or, with `as_total`, a total. A seat cannot answer with a verdict.

    The `UserError` for an invalid answer mentions only `text` and the dice.
    """
    invalid_answer_error = UserError(
        "“{value}” is not a valid result for {dice}: try again.",
        dice=_format_missing_dice(pending_roll),
        value=truncate_text(text),
    )
    pattern = _TOTAL_PATTERN if as_total else _FACES_PATTERN
    if not pattern.fullmatch(text) or (as_total and pending_roll.is_partially_rolled):
        raise invalid_answer_error
    try:
        answer = parse_roll_answer(pending_roll, text, as_totals=as_total)
    except UserError:
        raise invalid_answer_error from None
    entry = answer.dice_answers[0]
    if isinstance(entry, ManualTotal) and entry.includes_adjustment:
        if not as_total:
            raise invalid_answer_error
        if find_possible_critical_face(pending_roll.request, entry):
            raise UserError("Total {value} could be a natural 20 or 1: send the face of the die instead.", value=text)
    return answer
