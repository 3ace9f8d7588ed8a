"""The `Sheet` type: all that a combatant's layers resolve to, and the evaluation of its stats."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, NamedTuple

from msgspec import Struct

from tracker.core import limits
from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.errors import UserError
from tracker.core.model.combatant import Combatant, Effect, RefillPeriod, StatValue
from tracker.engine.schema import RulesetConfig
from tracker.engine.sheet.active_conditions import ActiveConditions
from tracker.engine.sheet.entries import EquipmentEntry, Trait
from tracker.engine.stat_changes import StatChange


class Resource(Struct, frozen=True):
    """A counter that a class or an item gives. It starts full."""

    maximum: Formula
    refill_period: RefillPeriod | None = None


class AbilitySources(Struct, frozen=True):
    """The entries of a sheet that its abilities are built from."""

    attack_lines: tuple[str, ...] = ()
    equipment: tuple[EquipmentEntry, ...] = ()
    known_names: tuple[str, ...] = ()
    # The number of attack rolls in an attack with a weapon of `equipment`.
    weapon_roll_count: int = 1


class ActiveEffect(NamedTuple):
    """An effect whose own modifiers apply."""

    key: str
    condition: str
    effect: Effect


class Sheet(Struct, kw_only=True, eq=False):
    """A combatant's resolved sheet. Combatants with equal layers share one, so it holds no HP and no counter value.

    Each method takes the `combatant` whose HP and counters a formula may read.
    """

    config: RulesetConfig
    # The stats that are typed or that the form gives.
    values: Mapping[str, StatValue]
    # For each stat that a class, an item or an effect changes: all its changes, from the lowest layer up.
    changes_by_stat: Mapping[str, Sequence[StatChange]]
    # The hit points that classes give, as bonuses. Empty for a combatant that has no class.
    class_hp_changes: Sequence[StatChange]
    resources: Mapping[str, Resource]
    traits: Mapping[str, Trait]
    skills: Mapping[str, int]
    ability_sources: AbilitySources
    # The ids and the properties of the equipment.
    equipment_facts: frozenset[str]
    conditions: ActiveConditions
    active_effects: Sequence[ActiveEffect] = ()
    # The results of the functions that `cache_per_sheet` decorates.
    cache: dict[object, Any] = {}

    @property
    def creature_type(self) -> str:
        return "" if "type" in self.config.stats else str(self.values.get("type", ""))

    def has_stat(self, name: str) -> bool:
        """Return whether a layer above the ruleset's defaults sets or changes the stat `name`."""
        return name in self.values or name in self.changes_by_stat

    def get_stat(self, combatant: Combatant, name: str, depth: int = 0) -> StatValue:
        """Look `name` up in the stats, HP, counters and skills, then the defaults, then the conditions, or return 0."""
        if name in ("hp", "max_hp"):
            return combatant.hp if name == "hp" else combatant.max_hp
        if name in self.changes_by_stat:
            return self.apply_changes(combatant, name, self.config.stats.get(name, 0), depth)
        if name in self.values:
            return self.values[name]
        if name in self.config.counters:
            return self.get_counter_value(combatant, name)
        if name in self.skills:
            return self.skills[name]
        if name in self.config.stats:
            return self.config.stats[name]
        return next((condition.value for condition in self.conditions.entries if condition.name == name), 0)

    def bind_stats(
        self, combatant: Combatant, formula: Formula, variables: Mapping[str, int] = {}, depth: int = 0
    ) -> Formula:
        """Return `formula` with each variable replaced from `variables`, or else from the stats."""
        if not formula.variables:
            return formula
        bindings = []
        for name in formula.variables:
            value = variables[name] if name in variables else self.get_stat(combatant, name, depth)
            if isinstance(value, str):
                value = self.bind_stats(combatant, parse_formula(value), depth=depth).text
            bindings.append((name, value))
        return formula.bind_variables(bindings)

    def evaluate_stat(self, combatant: Combatant, name: str) -> int:
        value = self.get_stat(combatant, name)
        return value if type(value) is int else self.evaluate_value(combatant, value)

    def evaluate_value(self, combatant: Combatant, value: StatValue, depth: int = 0) -> int:
        """Return `value` as an integer. If it is a formula, it must not contain dice."""
        if isinstance(value, str):
            return self.bind_stats(combatant, parse_formula(value), depth=depth).compute_total()
        return int(value)

    def list_stats_with_dependencies(self, names: Iterable[str]) -> list[str]:
        """Return `names`, and every stat that their formulas read directly or indirectly."""
        stats = sorted(names)
        for name in stats:  # Breadth-first: the list grows during iteration.
            values = [change.value for change in self.changes_by_stat.get(name, ())]
            values.append(self.values.get(name, self.config.stats.get(name, 0)) if name in self.config.stats else 0)
            for value in values:
                if isinstance(value, str):
                    stats += sorted(parse_formula(value).variables.difference(stats))
        return stats

    def list_applied_changes(self, combatant: Combatant, name: str, depth: int = 0) -> list[StatChange]:
        """Return the changes of the stat `name` whose predicates hold, and that no later change overrides."""
        applied_changes: list[StatChange] = []
        for change in self.changes_by_stat.get(name, ()):
            if change.predicate and not change.predicate.is_satisfied(
                lambda formula: self.evaluate_value(combatant, formula.text, depth),
                lambda fact: self.has_fact(combatant, fact, depth),
            ):
                continue
            if change.operation == "set":
                # An item that sets a stat keeps the bonuses of the class. A typed value or an effect includes them.
                is_total = change.source.category == "typed" or change.source.is_effect
                applied_changes = [other for other in applied_changes if not is_total and other.operation != "set"]
            applied_changes.append(change)
        return applied_changes

    def apply_changes(self, combatant: Combatant, name: str, default: StatValue, depth: int = 0) -> StatValue:
        """Return `default` after the changes of the stat `name`."""
        if depth > limits.MAX_NESTING_DEPTH:
            raise UserError("“{what:stats}” depends on itself: expected a formula of other stats.", what=name)
        changes = self.list_applied_changes(combatant, name, depth + 1)
        value = next((change.value for change in changes if change.operation == "set"), default)
        if isinstance(value, bool) or (isinstance(value, str) and parse_formula(value).pools):
            return value

        base = self.evaluate_value(combatant, value, depth + 1)
        bonus = 0
        floors = []
        for change in changes:
            if change.operation == "base":
                base = max(base, self.evaluate_value(combatant, change.value, depth + 1))
            elif change.operation == "add":
                bonus += self.evaluate_value(combatant, change.value, depth + 1)
            elif change.operation == "floor":
                floors.append(self.evaluate_value(combatant, change.value, depth + 1))
        return max([base + bonus, *floors])

    def has_fact(self, combatant: Combatant, name: str, depth: int = 0) -> bool:
        """Return whether `name` is equipment, a condition, a trait, a counter or a yes-or-no stat that is present."""
        if name in self.equipment_facts:
            return True
        if name in self.config.stats and not isinstance(self.config.stats[name], bool):
            return False  # Alone, the name of a numeric stat means that the roll uses it.
        return self.evaluate_value(combatant, self.get_stat(combatant, name, depth), depth) >= 1

    def compute_derived_max_hp(self, combatant: Combatant) -> int:
        """Return the maximum HP that effects give, plus those of classes unless the maximum HP were typed."""
        total = self.evaluate_value(combatant, self.apply_changes(combatant, "max_hp", 0))
        if combatant.has_class_hp and not (combatant.form and combatant.form.covered_hit_points):
            total += sum(self.evaluate_value(combatant, change.value) for change in self.class_hp_changes)
        return total

    def get_counter_maximum(self, combatant: Combatant, counter: str) -> int | None:
        """Return the maximum of `counter` that is typed, or else derived, or None if it is unbounded."""
        if counter in combatant.counter_maximums:
            return combatant.counter_maximums[counter]
        if counter in self.resources:
            return max(0, self.bind_stats(combatant, self.resources[counter].maximum).compute_total())
        definition = self.config.counters.get(counter)
        if not definition or not definition.max:
            return None
        return max(0, self.bind_stats(combatant, definition.max).compute_total())

    def get_counter_value(self, combatant: Combatant, counter: str) -> int:
        """Return the value of `counter`. A ruleset's counter may start full, and is capped."""
        definition = self.config.counters.get(counter)
        if not definition or not (counter in combatant.counters or definition.starts_full):
            return combatant.counters.get(counter, 0)
        maximum = self.get_counter_maximum(combatant, counter)
        value = combatant.counters.get(counter, maximum or 0)
        return value if maximum is None else min(value, maximum)


def cache_per_sheet[*Ts, T](compute: Callable[[Sheet, *Ts], T]) -> Callable[[Sheet, *Ts], T]:
    """Cache the result of `compute` in the sheet that is its first argument. The others must not affect the result."""

    @wraps(compute)
    def get_or_compute(sheet: Sheet, /, *args: *Ts) -> T:
        if compute not in sheet.cache:
            sheet.cache[compute] = compute(sheet, *args)
        result: T = sheet.cache[compute]
        return result

    return get_or_compute
