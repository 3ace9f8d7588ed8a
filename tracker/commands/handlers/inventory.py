"""The `give`, `take` and `reload` commands, which change items, ammunition and other counters."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

from msgspec import Struct, field
from msgspec.structs import replace

from tracker.commands.editing import COUNT_ROLL_PURPOSE
from tracker.commands.parsing import arguments
from tracker.commands.parsing.arguments import SINGLE_TARGET_ARGUMENT, TargetsField
from tracker.commands.parsing.grammar import ArgumentType, Option, ParseScope, Positional
from tracker.commands.parsing.targets import Targets
from tracker.core.dice.formula import Formula
from tracker.core.errors import NoOpError
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import find_closest_match
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import register_event_type
from tracker.core.text.numbers import validate_magnitude
from tracker.core.text.suggestions import reject_likely_typo
from tracker.engine.combat import counters
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset

RESERVE_CHANGED_EVENT = register_event_type("term_reserve", "in reserve: {before} → {after}")

_COUNT_PREFIX_PATTERN = re.compile(r"^[x×](?=[0-9])")


class CounterQuantity(Struct, frozen=True):
    """The parsed argument of `give` and `take`."""

    name: str
    amount: Formula


class _QuantityArgumentType(ArgumentType[CounterQuantity]):
    """A counter name and an optional amount. Completion offers only nonzero counters unless `completes_all` is true."""

    placeholder = _("NAME [N]")

    def __init__(self, *, completes_all: bool) -> None:
        self._completes_empty_counters = completes_all

    def parse_words(self, scope: ParseScope, words: list[str]) -> CounterQuantity:
        # Rewrite `3 bullets` to `bullets 3`.
        if len(words) > 1 and words[0].removeprefix("x").isdecimal() and not words[1].isdecimal():
            words = [*words[1:], words[0]]
        trailing_words = [_COUNT_PREFIX_PATTERN.sub("", word) for word in words[1:]]
        name_words, amount_words = arguments.split_before_number(trailing_words)
        # In a trigger, the amount can be a formula that starts with a variable.
        if scope.variable_names and name_words and _has_variable_prefix(scope, name_words[0]):
            name_words = []
            amount_words = trailing_words
        name = counters.resolve_counter_name(scope.ruleset, arguments.parse_name_argument([words[0], *name_words]))
        return CounterQuantity(name, arguments.parse_amount_argument(scope, " ".join(amount_words) or "1"))

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        if words:
            return ()
        ruleset = scope.ruleset
        names: list[str] = []
        for target in targets:
            counter_values = counters.get_counter_values(ruleset, target)
            names += (name for name, value in counter_values.items() if value or self._completes_empty_counters)
        if self._completes_empty_counters:
            names += ruleset.config.counters
            names += (name for name, item in ruleset.config.items.items() if not item.uses)
        categories_by_name = {name: "item" if name in ruleset.config.items else "counter" for name in names}
        return [ruleset.alias_tables[category].get_keyword(name) for name, category in categories_by_name.items()]


def _has_variable_prefix(scope: ParseScope, word: str) -> bool:
    """Return whether the identifier at the start of `word` is a formula variable in `scope`."""
    identifier = re.split(r"\W", word)[0]
    return bool(scope.ruleset.alias_tables["counter"].find_id(identifier, [*scope.variable_names, "hp", "max_hp"]))


def _resolve_counter_owners(context: RulesContext, targets: Targets) -> list[Combatant]:
    """Return the `targets` that are not markers. Dead combatants are included, except in a trigger."""
    if context.trigger_scope:
        return targets.resolve_living_combatants(context)
    if owners := [target for target in targets.resolve_combatants(context) if not target.marker]:
        return owners
    return targets.resolve_living_combatants(context)  # Reports that every target is a marker.


def _validate_sufficient_amount(context: RulesContext, combatant: Combatant, name: str, amount: int) -> None:
    """Raise `NoOpError` if the counter `name` of `combatant` is less than `amount`."""
    available_amount = counters.get_counter_or_stat_value(context.ruleset, combatant, name)
    if available_amount >= amount:
        return
    problem = _(
        "{combatant} has {count} of “{counter:counter}”, not {amount}.",
        combatant=combatant.name,
        count=available_amount,
        counter=name,
        amount=amount,
    )
    if available_amount == 0:
        suggestion = find_closest_match(name, combatant.counters)
        if suggestion and suggestion != name:
            raise NoOpError("{problem} Did you mean “{near}”?", problem=problem, near=suggestion)
    raise NoOpError("{reason}", reason=problem)


def _set_reserve(context: RulesContext, combatant: Combatant, name: str, amount: int) -> Combatant:
    """Return `combatant` with the reserve of the counter `name` set to `amount`, and add a breakdown term for it."""
    validate_magnitude(amount)
    context.add_breakdown_term(RESERVE_CHANGED_EVENT, before=combatant.counter_reserves[name], after=amount)
    return replace(combatant, counter_reserves=combatant.counter_reserves | {name: amount})


class GiveCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Give"
    verb_id = "give"
    summary = _("Give gear, ammunition or any counter")
    example = _("give Anne bullets 6")
    search_terms = _("loot item inventory")
    is_edit_only = True

    targets: TargetsField
    quantity: Annotated[CounterQuantity, Positional(_QuantityArgumentType(completes_all=True))] = field(name="what")
    giver: Annotated[Targets | None, Option("from", SINGLE_TARGET_ARGUMENT)] = None

    def reject_misspelled_names(self, ruleset: Ruleset) -> None:
        reject_likely_typo(self.quantity.name, [*ruleset.config.counters, *ruleset.item_names])

    def run(self, context: RulesContext) -> None:
        ruleset = context.ruleset
        giver = self.giver.require_single_combatant(context) if self.giver else None
        receivers = [owner for owner in _resolve_counter_owners(context, self.targets) if owner != giver]
        if giver and not receivers:
            raise NoOpError("{combatant} is the giver: name someone else to give to.", combatant=giver.name)
        participants = [giver, *receivers] if giver else receivers
        name = counters.resolve_counter_name(ruleset, self.quantity.name, *participants)
        if context.trigger_scope:
            receivers = [receiver for receiver in receivers if not _is_counter_full(ruleset, receiver, name)]
        if not receivers:
            return
        amount = context.roll_non_negative(self.quantity.amount, COUNT_ROLL_PURPOSE)
        if giver:
            _validate_sufficient_amount(context, giver, name, amount * len(receivers))
        for receiver in receivers:
            self._give_counter_amount(context, context.get_combatant(receiver.id), name, amount, giver)

    def _give_counter_amount(
        self, context: RulesContext, receiver: Combatant, name: str, amount: int, giver: Combatant | None
    ) -> None:
        """Add `amount` to the counter `name` of `receiver`, and deduct what it actually receives from `giver`."""
        ruleset = context.ruleset
        old_value = counters.get_counter_or_stat_value(ruleset, receiver, name)
        requested_value = counters.compute_increased_value(ruleset, receiver, name, amount)
        if context.trigger_scope and requested_value == old_value and not self.quantity.amount.pools:
            return

        # The amount above the maximum goes to the reserve, if there is one.
        overflow = 0
        if name in receiver.counter_reserves:
            maximum = ruleset.get_counter_maximum(receiver, name)
            if maximum and requested_value > maximum:
                overflow = requested_value - maximum
                receiver = _set_reserve(context, receiver, name, receiver.counter_reserves[name] + overflow)
        receiver = counters.set_counter_and_emit_event(context, receiver, name, requested_value - overflow)
        context.commit_combatant(receiver)

        if not giver:
            return
        received_amount = counters.get_counter_or_stat_value(ruleset, receiver, name) + overflow - old_value
        if received_amount:
            giver = context.get_combatant(giver.id)
            remaining_amount = counters.get_counter_or_stat_value(ruleset, giver, name) - received_amount
            context.commit_combatant(counters.set_counter_and_emit_event(context, giver, name, remaining_amount))


def _is_counter_full(ruleset: Ruleset, combatant: Combatant, name: str) -> bool:
    return counters.get_counter_or_stat_value(ruleset, combatant, name) == ruleset.get_counter_maximum(combatant, name)


class TakeCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Take"
    verb_id = "take"
    summary = _("Take some of a counter away")
    example = _("take Anne luck")
    search_terms = _("spend drop slot")
    is_edit_only = True

    targets: TargetsField
    quantity: Annotated[CounterQuantity, Positional(_QuantityArgumentType(completes_all=False))] = field(name="what")

    def reject_misspelled_names(self, ruleset: Ruleset) -> None:
        reject_likely_typo(self.quantity.name, [*ruleset.config.counters, *ruleset.item_names])

    def run(self, context: RulesContext) -> None:
        ruleset = context.ruleset
        owned_counters = [
            (owner, counters.resolve_counter_name(ruleset, self.quantity.name, owner))
            for owner in _resolve_counter_owners(context, self.targets)
        ]
        if context.trigger_scope:
            owned_counters = [
                (owner, name)
                for owner, name in owned_counters
                if counters.get_counter_or_stat_value(ruleset, owner, name)
            ]
        if not owned_counters:
            return
        amount = context.roll_non_negative(self.quantity.amount, COUNT_ROLL_PURPOSE)
        for snapshot, name in owned_counters:
            owner = context.get_combatant(snapshot.id)
            if not context.trigger_scope:
                _validate_sufficient_amount(context, owner, name, amount)
            remaining_amount = max(0, counters.get_counter_or_stat_value(ruleset, owner, name) - amount)
            context.commit_combatant(counters.set_counter_and_emit_event(context, owner, name, remaining_amount))


class _ReloadCounterArgumentType(ArgumentType[str]):
    placeholder = _("NAME")

    def parse_words(self, scope: ParseScope, words: list[str]) -> str:
        return arguments.parse_name_argument(words)

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        return () if words else [name for target in targets for name in target.counter_reserves]


class ReloadCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Reload"
    verb_id = "reload"
    summary = _("Fill a counter from its reserve")
    example = _("reload Anne bullets")
    search_terms = _("ammunition magazine")
    is_edit_only = True

    targets: TargetsField
    counter_name: Annotated[str, Positional(_ReloadCounterArgumentType())] = field(default="", name="name")

    def run(self, context: RulesContext) -> None:
        ruleset = context.ruleset
        owners = self.targets.resolve_living_combatants(context)
        reloads = list(self._iter_possible_reloads(ruleset, owners))
        if owners and not reloads:
            raise NoOpError(
                "{combatant} has nothing to reload: it is full, or has no reserve. "
                "Write one like this: bullets 11/15+30",
                combatant=owners[0].name,
            )
        for owner_id, name, amount in reloads:
            owner = context.get_combatant(owner_id)
            owner = _set_reserve(context, owner, name, owner.counter_reserves[name] - amount)
            new_value = ruleset.get_counter_value(owner, name) + amount
            context.commit_combatant(counters.set_counter_and_emit_event(context, owner, name, new_value))

    def _iter_possible_reloads(self, ruleset: Ruleset, owners: Iterable[Combatant]) -> Iterator[tuple[int, str, int]]:
        """Yield the owner id, the counter name and the amount of each possible reload for `owners`."""
        for owner in owners:
            for name, reserve in owner.counter_reserves.items():
                if self.counter_name and name != counters.resolve_counter_name(ruleset, self.counter_name, owner):
                    continue
                free_capacity = (ruleset.get_counter_maximum(owner, name) or 0) - ruleset.get_counter_value(owner, name)
                amount = min(reserve, free_capacity)
                if amount > 0:
                    yield owner.id, name, amount
