"""Descriptions of journal events, with the dice, the target and the result of each roll."""

from tracker.core.dice.rolls import Roll
from tracker.core.i18n.messages import Message, Translatable, _, join_with_spaces
from tracker.core.model.events import BreakdownTerm, Event, get_event_type
from tracker.core.text.suggestions import truncate_list
from tracker.presentation.translator import format_time_of_day

_MAX_FACES = 20


def describe_timestamp(event: Event) -> Translatable:
    """Return the round of `event`, or its time of day if it occurred outside a fight."""
    return _("R{round}", round=event.round) if event.round else format_time_of_day(event.clock + event.time_offset)


def describe_event_headline(event: Event) -> Message:
    """Return the headline of `event`, without its rolls."""
    common_values = {
        "combatant": event.combatant_name,
        "other": event.other_name,
        "state": (event.values.get("condition"), event.gender),
    }
    return Message(get_event_type(event).template, common_values | dict(event.values))


def describe_event_with_total(event: Event) -> Message:
    """Return the quoted headline of `event`, with the total of its attack roll, save or check if it has one."""
    totals = [roll.total for roll in event.rolls if roll.comparison and roll.total is not None]
    if totals:
        return _("“{headline}” (rolled {total})", headline=describe_event_headline(event), total=totals[0])
    return _("“{headline}”", headline=describe_event_headline(event))


def describe_breakdown_term(term: BreakdownTerm) -> Message:
    return Message(get_event_type(term).template, term.values)


def describe_event_rolls(event: Event) -> Message | None:
    """Describe the rolls of `event`, then its breakdown terms. Return None if it has neither."""
    rolls = [roll for roll in event.rolls if not _is_bare_arithmetic(roll)]
    parts = [*map(describe_roll, rolls), *map(describe_breakdown_term, event.breakdown_terms)]
    return _("{rolls:parts}", rolls=parts) if parts else None


def _is_bare_arithmetic(roll: Roll) -> bool:
    """Return whether `roll` is a diceless expression such as `38*min(1,25)`, which only repeats the headline."""
    return not (roll.faces or roll.is_manual or roll.comparison) and "(" in roll.formula


def describe_event_with_rolls(event: Event) -> Message:
    headline = describe_event_headline(event)
    rolls = describe_event_rolls(event)
    return _("{headline} · {rolls}", headline=headline, rolls=rolls) if rolls else headline


def describe_roll(roll: Roll) -> Message:
    """Describe the formula, the faces and the total of `roll` and, for a check, its target and verdict."""
    faces = roll.faces
    if not faces and roll.explicit_natural is not None:
        faces = (roll.explicit_natural,)
    faces_text = " ".join(truncate_list([str(face) for face in faces], _MAX_FACES))
    parts: list[Translatable] = [_("{formula:formula}", formula=roll.formula)]
    if roll.is_manual:
        parts.append(_("({faces}, typed)", faces=faces_text) if faces_text else _("(typed)"))
    elif faces_text:
        parts.append(f"({faces_text})")
    if roll.total is not None and roll.faces != (roll.total,):
        parts.append(f"= {roll.total}")
    result = join_with_spaces(*parts)
    if roll.passed is None:
        return result
    return _(
        "{result}, needs {sign:comparison} {target}: {verdict}",
        result=result,
        sign=roll.comparison,
        target=roll.target,
        verdict=_("success") if roll.passed else _("failure"),
    )
