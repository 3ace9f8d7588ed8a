"""Summaries of the journal with one line per action: the result, then the rolls."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct

from tracker.commands.handlers import add
from tracker.core.dice.formula import evaluate_comparison
from tracker.core.dice.rolls import Roll
from tracker.core.i18n.messages import Message, Translatable, _, join_with_commas, join_with_dots, join_with_spaces
from tracker.core.model.events import Event, Severity, get_event_severity, is_announced
from tracker.engine.combat import (
    ability_execution,
    checks,
    counters,
    damage,
    health,
    initiative,
    roster,
    step_execution,
    turns,
)
from tracker.engine.combat.ability_execution import VOLLEY_EVENT_CODES
from tracker.engine.combat.step_execution import ATTACK_ROLL_EVENT_CODES
from tracker.presentation import journal
from tracker.presentation.name_lists import summarize_names

_ABILITY_USE_CODES = {step_execution.AREA_ATTACK_EVENT.code, step_execution.ABILITY_USED_EVENT.code}
_DAMAGE_CODES = {health.DAMAGE_TAKEN_EVENT.code, health.NO_DAMAGE_EVENT.code, damage.DAMAGE_EVADED_EVENT.code}
_SAVE_CODES = {checks.SAVE_PASSED_EVENT.code, checks.SAVE_FAILED_EVENT.code}
_INITIATIVE_CODES = {initiative.INITIATIVE_SET_EVENT.code, initiative.SQUAD_INITIATIVE_SET_EVENT.code}
_JOIN_CODES = {roster.JOINED_EVENT.code, roster.MARKER_JOINED_EVENT.code}
_DAMAGE_ROLL_CODES = {*_DAMAGE_CODES, damage.DAMAGE_ROLLED_EVENT.code}
# The panels already show these events.
_OMITTED_CODES = {turns.TURN_STARTED_EVENT.code, counters.COUNTER_SPENT_EVENT.code, add.TEMPLATE_USED_EVENT.code}
_MAX_PARTS = 12
_MAX_INITIATIVE_SCORES = 6
# By operator: the sign to show when the comparison is true, and when it is false.
_COMPARISON_SIGNS = {"<=": ("≤", ">"), "<": ("<", "≥"), ">=": ("≥", "<"), ">": (">", "≤")}
_EQUALITY_SIGNS = ("=", "≠")

# The events that one line summarizes. The first event determines the kind of line.
type EventGroup = list[Event]


class ActionSummary(Struct, frozen=True):
    """The journal line for one `EventGroup`."""

    result: Translatable
    roll_details: Translatable | None
    severity: Severity


def has_only_setup_events(events: Sequence[Event]) -> bool:
    """Return whether `events` only add combatants. Consecutive commands of this kind share a line."""
    return bool(events) and all(event.code in _JOIN_CODES or event.code in _OMITTED_CODES for event in events)


def group_events_by_action(events: Iterable[Event]) -> list[EventGroup]:
    """Group `events`, oldest first. A consequence of an action, such as a death, gets its own group after it."""
    groups: list[EventGroup] = []
    action_group: EventGroup = []
    detail_events: list[Event] = []
    for event in events:
        if event.is_detail:
            detail_events.append(event)
        elif event.code in VOLLEY_EVENT_CODES:
            groups.append([event, *detail_events])
            groups += [[detail_event] for detail_event in detail_events if is_announced(detail_event)]
            detail_events = []
        elif groups and _are_similar_deaths(groups[-1][0], event):
            groups[-1].append(event)
        elif action_group and _is_part_of_action(action_group, event):
            action_group.append(event)
        elif event.code in ATTACK_ROLL_EVENT_CODES or event.code in _ABILITY_USE_CODES:
            action_group = [event]
            groups.append(action_group)
        elif groups and _are_similar_setup_events(groups[-1][0], event):
            groups[-1].append(event)
        elif event.code not in _OMITTED_CODES and not (event.code == add.ROSTER_IMPORTED_EVENT.code and groups):
            groups.append([event])
    return groups


def _are_similar_deaths(first: Event, second: Event) -> bool:
    return first.code == second.code == health.DIED_EVENT.code and first.minion == second.minion


def _are_similar_setup_events(first: Event, second: Event) -> bool:
    return any(first.code in codes and second.code in codes for codes in (_JOIN_CODES, _INITIATIVE_CODES))


def _is_part_of_action(group: EventGroup, event: Event) -> bool:
    first_event = group[0]
    last_event = group[-1]
    if event.clock != first_event.clock:
        return False
    if first_event.code in ATTACK_ROLL_EVENT_CODES:
        if event.code in _DAMAGE_CODES:
            return last_event.code in ATTACK_ROLL_EVENT_CODES and event.combatant_id == last_event.other_id
        return event.code in ATTACK_ROLL_EVENT_CODES and event.combatant_id == first_event.combatant_id
    if first_event.code != step_execution.AREA_ATTACK_EVENT.code:
        return False
    # Each target saves, then takes damage. A save after the damage has another cause, such as concentration.
    is_area_save = event.code in _SAVE_CODES and event.combatant_id != last_event.combatant_id
    return is_area_save or event.code in _DAMAGE_ROLL_CODES


def summarize_event_group(group: EventGroup) -> ActionSummary:
    first_event = group[0]
    code = first_event.code
    if code in ATTACK_ROLL_EVENT_CODES or code in VOLLEY_EVENT_CODES:
        return _summarize_attack(group)
    if len(group) > 1:
        if code in _ABILITY_USE_CODES:
            return _summarize_area_attack(group)
        if code in _INITIATIVE_CODES:
            return _summarize_initiative(group)
        names = summarize_names([event.combatant_name for event in group])
        if code in _JOIN_CODES:
            return ActionSummary(_("Joining: {names}", names=names), None, Severity.QUIET)
        if code == health.DIED_EVENT.code:
            return ActionSummary(_("{names} die", names=names), None, get_event_severity(first_event))
    return ActionSummary(
        journal.describe_event_headline(first_event),
        journal.describe_event_rolls(first_event),
        get_event_severity(first_event),
    )


def _summarize_initiative(group: EventGroup) -> ActionSummary:
    entries = []
    for event in sorted(group, key=lambda event: -float(event.values["score"])):
        name = str(event.values.get("squad") or event.combatant_name)
        score = event.values["score"]
        # Parentheses separate the score from a name that ends in a digit.
        entries.append(join_with_spaces(name, _("({list})", list=[score]) if name[-1].isdigit() else score))
    result = _("Initiative: {scores}", scores=_truncate_parts(entries, _MAX_INITIATIVE_SCORES))
    return ActionSummary(result, None, Severity.QUIET)


def _truncate_parts(parts: Sequence[Translatable], max_count: int = _MAX_PARTS) -> list[Translatable]:
    """Replace the `parts` after `max_count` with their count, unless there is only one."""
    if len(parts) <= max_count + 1:
        return list(parts)
    return [*parts[:max_count], _("and {count} more", count=len(parts) - max_count)]


def _summarize_attack(group: EventGroup) -> ActionSummary:
    first_event = group[0]
    attack_events = [event for event in group if event.code in ATTACK_ROLL_EVENT_CODES]
    hit_events = [event for event in attack_events if event.code != step_execution.ATTACK_MISSED_EVENT.code]
    roll_details = _describe_group_rolls(group)
    if any(event.hp_lost for event in group):
        severity = Severity.WARNING
    elif hit_events:
        severity = Severity.CAUTION
    else:
        severity = Severity.PLAIN
    if len(attack_events) == 1 and first_event is attack_events[0]:
        return ActionSummary(_describe_single_attack(first_event, group[1:]), roll_details, severity)

    headline = _describe_attackers(first_event)
    if attack_events:
        headline = _(
            "{combatant}: {hits} of {count} strikes hit",
            combatant=headline,
            hits=len(hit_events),
            count=len(attack_events),
        )
    parts = [headline]
    if outcomes := _describe_target_outcomes(group):
        parts.append(_("{rolls:parts}", rolls=outcomes))
    return ActionSummary(join_with_commas(parts), roll_details, severity)


def _describe_attackers(event: Event) -> Translatable:
    if event.code == ability_execution.VOLLEY_EVENT.code:
        return str(event.values["attackers"])
    if event.code in VOLLEY_EVENT_CODES:
        return _("{combatant} and others", combatant=event.combatant_name)
    return event.combatant_name


def _describe_single_attack(attack_event: Event, damage_events: list[Event]) -> Message:
    if attack_event.code == step_execution.ATTACK_MISSED_EVENT.code:
        template = _("{combatant} misses {other}")
    elif not damage_events:
        template = _("{combatant} hits {other}")
    elif attack_event.code == step_execution.ATTACK_CRITICAL_EVENT.code:
        template = _("{combatant} lands a critical on {other} for {damage}")
    else:
        template = _("{combatant} hits {other} for {damage}")
    total_damage = sum(event.hp_lost for event in damage_events)
    return template.with_values(
        combatant=attack_event.combatant_name, other=attack_event.other_name, damage=total_damage
    )


def _summarize_area_attack(group: EventGroup) -> ActionSummary:
    outcomes = _describe_target_outcomes(group)
    result = _("{what}: {results:parts}", what=journal.describe_event_headline(group[0]), results=outcomes)
    return ActionSummary(result, _describe_group_rolls(group), Severity.WARNING)


def _describe_target_outcomes(group: EventGroup) -> list[Translatable]:
    """Describe the damage and the save of each target in `group`, merging targets that have the same outcome."""
    damage_by_name: Counter[str] = Counter()
    saved_by_name: dict[str, bool] = {}
    for event in group:
        if event.code in _DAMAGE_CODES:
            damage_by_name[event.combatant_name] += event.hp_lost
        elif event.code in _SAVE_CODES and group[0].code in _ABILITY_USE_CODES:
            saved_by_name.setdefault(event.combatant_name, event.code == checks.SAVE_PASSED_EVENT.code)

    names_by_outcome: dict[tuple[int | None, bool], list[str]] = {}
    for name in dict.fromkeys([*saved_by_name, *damage_by_name]):
        amount = damage_by_name.get(name)
        has_saved = saved_by_name.get(name, False) and amount != 0
        names_by_outcome.setdefault((amount, has_saved), []).append(name)

    parts = []
    for (amount, has_saved), names in names_by_outcome.items():
        if amount is None:
            template = _("resisted by {names}") if has_saved else _("failed by {names}")
        else:
            template = _("{damage} to {names} (saved)") if has_saved else _("{damage} to {names}")
        parts.append(template.with_values(damage=amount, names=summarize_names(names)))
    return _truncate_parts(parts)


def _describe_group_rolls(group: EventGroup) -> Message:
    return join_with_dots(*islice(_iter_roll_descriptions(group), _MAX_PARTS))


def _iter_roll_descriptions(group: EventGroup) -> Iterator[Translatable]:
    for event in group:
        if event.code in ATTACK_ROLL_EVENT_CODES:
            yield _describe_labeled_rolls(_("{attack:attack}", attack=event.values["attack"]), event)
        elif event.code in _SAVE_CODES:
            yield _describe_labeled_rolls(event.combatant_name, event)
        elif event.code in _DAMAGE_ROLL_CODES or event.code in _ABILITY_USE_CODES:
            description = journal.describe_event_rolls(event)
            if description:
                yield description


def _describe_labeled_rolls(label: Translatable, event: Event) -> Message:
    rolls = join_with_commas(map(_describe_roll_comparison, event.rolls))
    return join_with_commas(
        [join_with_spaces(label, rolls), *map(journal.describe_breakdown_term, event.breakdown_terms)]
    )


def _describe_roll_comparison(roll: Roll) -> Translatable:
    """Describe `roll` in the form `17+7 ≥ 18`, where the sign shows whether the total meets the target."""
    if roll.total is None or roll.passed is None or roll.natural is None:
        return journal.describe_roll(roll)
    modifier = f"{roll.total - roll.natural:+d}" if roll.total != roll.natural else ""
    true_sign, false_sign = _COMPARISON_SIGNS.get(roll.comparison, _EQUALITY_SIGNS)
    sign = true_sign if evaluate_comparison(roll.total, roll.comparison, roll.target) else false_sign
    return f"{roll.natural}{modifier} {sign} {roll.target}"
