"""Parsing, formatting and updating of counters: named quantities such as herbs, bullets or luck."""

import re
from itertools import starmap
from typing import NamedTuple, cast

from msgspec.structs import replace

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import BilingualText, _
from tracker.core.i18n.normalization import normalize_keyword, truncate_text
from tracker.core.model.combatant import Combatant, PluginStateKey, RefillPeriod
from tracker.core.model.events import Audience, EventType, EventValue, Severity, register_event_type
from tracker.core.model.frozen_mapping import without_key
from tracker.core.model.names import parse_name
from tracker.core.text.numbers import parse_integer, validate_magnitude
from tracker.core.text.suggestions import require_alias_id
from tracker.engine.combat.active_modifiers import is_immune
from tracker.engine.context import RulesContext
from tracker.engine.hooks import CounterFilledHook
from tracker.engine.ruleset import Ruleset

COUNTER_CHANGED_EVENT = register_event_type("counted", "{combatant}: {counter:counter} {before} → {after}")
COUNTER_SPENT_EVENT = register_event_type(
    "counter_spent", "{combatant}: {counter:counter} {before} → {after}", Severity.QUIET, is_routine=True
)
COUNTER_CAPPED_TERM_EVENT = register_event_type("term_at_maximum", "{amount} more would pass the maximum")
COUNTER_IMMUNITY_EVENT = register_event_type(
    "immune_to_counter", "{combatant} is immune to “{counter:counter}”", Severity.QUIET, Audience.GM
)


class CounterState(NamedTuple):
    """The fields of a counter in its text form, such as `bullets 11/15+30` or `ki 5/5 nap`."""

    value: int
    maximum: int | None = None
    reserve: int | None = None
    refill_period: RefillPeriod | None = None


type CounterStates = dict[str, CounterState]

REFILL_PERIOD_ALIASES = get_alias_table("refill_period")
# The peak value of a counter with `refills_to_peak` is stored in the plugin state under `most.NAME`.
PEAK_VALUE_KEY_PREFIX = "most"

_ENTRY_PATTERN = re.compile(r"(?:“[^“”]*”|[^,;])+")
_VALUE_REGEX = r"([0-9]+)(?: */ *([0-9]+))?"
_NAME_THEN_VALUE_PATTERN = re.compile(rf"(.+?)(?: +[x×]? *| *[:=] *){_VALUE_REGEX}")
_VALUE_THEN_NAME_PATTERN = re.compile(rf"{_VALUE_REGEX} +(?:[x×] +)?(.+)")
_RESERVE_AND_REFILL_PATTERN = re.compile(r"(.*/ *[0-9]+)(?: *\+ *([0-9]+))?(?:[ /]+(\D+))?")
REFILL_DESCRIPTIONS = {
    "turn": _("refills as its holder’s turn begins"),
    "fight": _("refills for each fight"),
    "nap": _("refills with any rest"),
    "night": _("refills with a night’s rest"),
}


def get_counter_label(ruleset: Ruleset, name: str) -> BilingualText:
    # An item from another ruleset keeps its label, although `ruleset` cannot use it.
    is_item = name in ruleset.item_names or name in ruleset.alias_tables["item"].ids
    return ruleset.get_label("item" if is_item and name not in ruleset.config.counters else "counter", name)


def resolve_counter_name(ruleset: Ruleset, text: str, *owners: Combatant) -> str:
    """Return the id of the counter or item that `text` names, else its spelling on one of `owners`, else `text`."""
    definitions = ruleset.config.counters
    if text in definitions:
        return text
    name = parse_name(text)
    if counter_id := ruleset.find_known_id("counter", name, definitions):
        return counter_id
    if item_id := ruleset.find_known_id("item", name, ruleset.item_names):
        item = ruleset.config.items.get(item_id)
        return item.uses if item and item.uses else item_id
    stat = ruleset.alias_tables["stat"].find_id(name)
    for item_name, count_stat in ruleset.item_count_stats.items():
        if count_stat == stat:
            return item_name
    for owner in owners:
        for existing_name in owner.counters:
            if normalize_keyword(existing_name) == normalize_keyword(name):
                return existing_name
    return name


def parse_counters(ruleset: Ruleset, text: str) -> CounterStates:
    """Parse `text`, such as "green_herb 2, bullets 15/15". A name without a value has the value 1."""
    counters: CounterStates = {}
    for raw_entry in filter(None, map(str.strip, _ENTRY_PATTERN.findall(text))):
        entry, reserve, refill_period = _split_reserve_and_refill(raw_entry)
        name_text, value_text, maximum_text = _split_counter_entry(entry)
        if maximum_text and parse_integer(value_text) > parse_integer(maximum_text):
            raise UserError("“{text}” is more than its own maximum.", text=truncate_text(entry))
        name = resolve_counter_name(ruleset, name_text.strip("“”"))
        if name in counters:
            raise UserError("“{word}” is given twice.", word=truncate_text(name_text))
        maximum = parse_integer(maximum_text) if maximum_text else None
        counters[name] = CounterState(parse_integer(value_text), maximum, reserve, refill_period)
    _validate_counter_count(len(counters))
    return counters


def _split_reserve_and_refill(entry: str) -> tuple[str, int | None, RefillPeriod | None]:
    """Return `entry` without the suffix that follows its maximum, then the reserve and refill period in that suffix."""
    match = _RESERVE_AND_REFILL_PATTERN.fullmatch(entry)
    if not match or entry[0].isdigit():
        return entry, None, None
    base_entry, reserve_text, period_text = match.groups()
    reserve = parse_integer(reserve_text) if reserve_text else None
    refill_period = cast(RefillPeriod, require_alias_id(REFILL_PERIOD_ALIASES, period_text)) if period_text else None
    return base_entry, reserve, refill_period


def _split_counter_entry(entry: str) -> tuple[str, str, str | None]:
    """Split `entry` into the text of its name, its value and its optional maximum."""
    if match := _NAME_THEN_VALUE_PATTERN.fullmatch(entry):
        name, value, maximum = match.groups()
        return name, value, maximum
    if match := _VALUE_THEN_NAME_PATTERN.fullmatch(entry):
        value, maximum, name = match.groups()
        return name, value, maximum
    if re.search(r"(?:^|\s)[-+0-9/]", entry):
        raise UserError("“{text}” is not a counter: try bullets 12/15.", text=truncate_text(entry))
    return entry, "1", None


def _validate_counter_count(counter_count: int) -> None:
    if counter_count > limits.MAX_COUNTERS:
        raise UserError(
            "{count} counters is too many: the limit is {limit} per combatant.",
            count=counter_count,
            limit=limits.MAX_COUNTERS,
        )


def format_counters(counters: CounterStates) -> str:
    """Format `counters` as text that `parse_counters` accepts."""
    return ", ".join(starmap(_format_counter, counters.items()))


def _format_counter(name: str, state: CounterState) -> str:
    if re.search("[,;]", name):
        name = f"“{name}”"
    text = f"{name} {state.value}"
    if state.maximum is not None:
        text += f"/{state.maximum}"
    if state.reserve is not None:
        text += f"+{state.reserve}"
    if state.refill_period is not None:
        text += f" {state.refill_period}"
    return text


def get_counter_states(combatant: Combatant) -> CounterStates:
    return {
        name: CounterState(
            value,
            combatant.counter_maximums.get(name),
            combatant.counter_reserves.get(name),
            combatant.counter_refill_periods.get(name),
        )
        for name, value in combatant.counters.items()
    }


def get_refill_period(ruleset: Ruleset, combatant: Combatant, name: str) -> str:
    """Return when the counter `name` refills: as typed, or else as its class or item or the ruleset says."""
    if name in combatant.counter_refill_periods:
        return combatant.counter_refill_periods[name]
    resource = ruleset.resolve_sheet(combatant).resources.get(name)
    if resource and resource.refill_period:
        return resource.refill_period
    definition = ruleset.config.counters.get(name)
    return definition.refill if definition else ""


def get_counter_or_stat_value(ruleset: Ruleset, combatant: Combatant, name: str) -> int:
    """Return the value of the counter `name`, or of the stat that stores it if `name` is an item counted by a stat."""
    stat = ruleset.item_count_stats.get(name)
    return ruleset.evaluate_stat(combatant, stat) if stat else ruleset.get_counter_value(combatant, name)


def get_counter_values(ruleset: Ruleset, combatant: Combatant) -> dict[str, int]:
    """Return the value of each counter of `combatant`, including empty ones and those that start full by default."""
    implicit_names = [name for name, definition in ruleset.config.counters.items() if definition.starts_full]
    return {name: ruleset.get_counter_value(combatant, name) for name in (*combatant.counters, *implicit_names)}


def set_counter_without_event(context: RulesContext, before: Combatant, name: str, value: int) -> Combatant:
    """Return `before` with the counter `name` set to `value`, capped at its maximum. No event is emitted."""
    ruleset = context.ruleset
    definition = ruleset.config.counters.get(name)
    validate_magnitude(value)
    if stat := ruleset.item_count_stats.get(name):
        return replace(before, stats=before.stats | {stat: value})
    if name not in before.counters:
        _validate_counter_count(len(before.counters) + 1)
    maximum = ruleset.get_counter_maximum(before, name)
    if maximum is not None and value >= maximum:
        value = maximum
        if ruleset.get_counter_value(before, name) < maximum:
            with context.journal.enter_secret_scope(bool(definition and definition.secret)):
                context.dispatch_hook(CounterFilledHook(name), before)
    combatant = replace(before, counters=before.counters | {name: value})
    if maximum is None and definition and definition.refills_to_peak:
        peak_state_key = PluginStateKey(f"{PEAK_VALUE_KEY_PREFIX}.{name}")
        peak_value = max(value, ruleset.get_counter_value(before, name), peak_state_key.get_value(combatant))
        return peak_state_key.with_value(combatant, peak_value)
    return combatant


def set_counter_and_emit_event(
    context: RulesContext, before: Combatant, name: str, value: int, event_type: EventType = COUNTER_CHANGED_EVENT
) -> Combatant:
    """Return `before` with the counter `name` set to `value`, and emit `event_type`. Immunity blocks an increase."""
    ruleset = context.ruleset
    old_value = get_counter_or_stat_value(ruleset, before, name)
    if value > old_value and is_immune(ruleset, before, name):
        emit_counter_event(context, COUNTER_IMMUNITY_EVENT, before, name)
        return before
    combatant = set_counter_without_event(context, before, name, value)
    new_value = get_counter_or_stat_value(ruleset, combatant, name)
    if new_value < value:
        context.add_breakdown_term(COUNTER_CAPPED_TERM_EVENT, amount=value - new_value)
    emit_counter_event(context, event_type, combatant, name, before=old_value, after=new_value)
    return combatant


def emit_counter_event(
    context: RulesContext, event_type: EventType, combatant: Combatant, name: str, **values: EventValue
) -> None:
    """Emit `event_type` for the counter `name`, as a secret event if that counter is secret."""
    definition = context.ruleset.config.counters.get(name)
    with context.journal.enter_secret_scope(bool(definition and definition.secret)):
        context.emit_event(event_type, combatant, counter=name, **values)


def spend_counter(context: RulesContext, combatant: Combatant, name: str, amount: int = 1) -> Combatant:
    """Return `combatant` with `amount` subtracted from the counter `name`, and emit a routine event."""
    new_value = get_counter_or_stat_value(context.ruleset, combatant, name) - amount
    return set_counter_and_emit_event(context, combatant, name, new_value, COUNTER_SPENT_EVENT)


def apply_counter_states(context: RulesContext, combatant: Combatant, states: CounterStates) -> Combatant:
    """Return `combatant` with the value, maximum, reserve and refill period of each of `states`."""
    for alias, state in states.items():
        name = resolve_counter_name(context.ruleset, alias, combatant)
        if state.reserve is not None:
            combatant = replace(combatant, counter_reserves=combatant.counter_reserves | {name: state.reserve})
        if state.refill_period:
            combatant = replace(
                combatant, counter_refill_periods=combatant.counter_refill_periods | {name: state.refill_period}
            )
        if state.maximum is not None:
            combatant = replace(combatant, counter_maximums=combatant.counter_maximums | {name: state.maximum})
        elif state.value > combatant.counter_maximums.get(name, state.value):
            # A reserve or a refill requires a maximum, so the maximum is raised instead of removed.
            if name in combatant.counter_reserves or name in combatant.counter_refill_periods:
                combatant = replace(combatant, counter_maximums=combatant.counter_maximums | {name: state.value})
            else:
                combatant = replace(combatant, counter_maximums=without_key(combatant.counter_maximums, name))
        if name in context.ruleset.resolve_sheet(combatant).resources and state.maximum is None:
            # A typed value wins over the maximum that a class or an item gives.
            maximum = context.ruleset.get_counter_maximum(combatant, name) or 0
            if state.value > maximum:
                combatant = replace(combatant, counter_maximums=combatant.counter_maximums | {name: state.value})
        combatant = set_counter_without_event(context, combatant, name, state.value)
    return combatant


def compute_increased_value(ruleset: Ruleset, combatant: Combatant, name: str, amount: int) -> int:
    """Return the counter `name` plus `amount` or, if it does not stack, the higher of the two."""
    value = get_counter_or_stat_value(ruleset, combatant, name)
    definition = ruleset.config.counters.get(name)
    return max(value, amount) if definition and not definition.stacks else value + amount
