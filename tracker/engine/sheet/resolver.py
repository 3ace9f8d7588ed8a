"""Resolution of a sheet from its layers: defaults, class and level, equipment, typed values, form and effects."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from msgspec.structs import replace

from tracker.core.model.combatant import Combatant, Effect, Form, StatValue
from tracker.engine.modifiers import is_stat_change
from tracker.engine.schema import ConditionDefinition, RulesetConfig, TraitDefinition
from tracker.engine.sheet.active_conditions import ActiveCondition, ActiveConditions
from tracker.engine.sheet.character_layers import build_character_layers
from tracker.engine.sheet.entries import parse_skills, parse_traits, split_names
from tracker.engine.sheet.model import AbilitySources, ActiveEffect, Sheet
from tracker.engine.stat_changes import ChangeSource, StatChange, iter_defined_changes, parse_stat_change

_NO_CONDITIONS = ActiveConditions([])
_EMPTY_DEFINITION = ConditionDefinition()
# A form never replaces these, because a character's resources depend on them.
_ALWAYS_KEPT_KEYS = ("level", "challenge")

type _ChangesByStat = dict[str, list[StatChange]]
type _ConditionExpander = Callable[[str], Sequence[tuple[str, ConditionDefinition]]]


class SheetResolver:
    """Resolves and caches the sheets of one ruleset.

    `extra_stats` are the keys that its plugins add to a sheet, `item_count_stats` those that count an item, and
    `expand_condition` returns a condition with all that it includes.
    """

    def __init__(
        self,
        config: RulesetConfig,
        extra_stats: Collection[str],
        item_count_stats: Iterable[str],
        expand_condition: _ConditionExpander,
    ) -> None:
        self._config = config
        self._extra_stats = extra_stats
        self._always_kept_keys = {*_ALWAYS_KEPT_KEYS, *item_count_stats}
        self._expand_condition = expand_condition
        self._counters_with_levels = [name for name, definition in config.counters.items() if definition.levels]
        self._latest_by_id: dict[int, tuple[Combatant, Sheet]] = {}
        self._get_base_sheet = lru_cache(maxsize=1024)(self._build_base_sheet)
        self._get_sheet_with_conditions = lru_cache(maxsize=1024)(self._build_sheet_with_conditions)

    def resolve_sheet(self, combatant: Combatant) -> Sheet:
        """Return the sheet of `combatant`.

        The latest result for each id is kept, because nearly every rule needs it and most changes do not affect it.
        """
        latest = self._latest_by_id.get(combatant.id)
        if latest and latest[0] is combatant:
            return latest[1]
        if latest and self._has_same_layers(latest[0], combatant):
            sheet = latest[1]
        else:
            base_sheet = self._get_base_sheet(combatant.stats, combatant.attacks, combatant.form)
            effect_items = tuple(combatant.effects.items())
            sheet = self._get_sheet_with_conditions(base_sheet, self._get_leveled_values(combatant), effect_items)
        self._latest_by_id[combatant.id] = combatant, sheet
        return sheet

    def _has_same_layers(self, first: Combatant, second: Combatant) -> bool:
        return (
            first.effects is second.effects
            and first.stats is second.stats
            and first.attacks is second.attacks
            and first.form is second.form
            and (
                first.counters is second.counters or self._get_leveled_values(first) == self._get_leveled_values(second)
            )
        )

    def _get_leveled_values(self, combatant: Combatant) -> tuple[int | None, ...]:
        """Return the value of each counter whose levels give conditions."""
        return tuple(map(combatant.counters.get, self._counters_with_levels))

    def _build_base_sheet(
        self, stats: frozendict[str, StatValue], attack_lines: tuple[str, ...], form: Form | None
    ) -> Sheet:
        """Return the sheet of every layer below the effects."""
        if form:
            own_sheet = self._get_base_sheet(stats, attack_lines, None)
            form_sheet = self._get_base_sheet(form.creature.stats, form.creature.attacks, None)
            return self._merge_form(own_sheet, form_sheet, {*self._always_kept_keys, *form.kept_keys})

        config = self._config
        lists = {key: value for key, value in stats.items() if key in self._extra_stats}
        level = int(stats.get("level", config.stats.get("level", 1)))
        layers = build_character_layers(config, lists, level)
        skills = parse_skills(str(lists.get("skills", "")))
        changes_by_stat: _ChangesByStat = {}
        for change in layers.changes:
            if change.stat not in stats and change.stat not in skills:  # A typed value wins over a derived one.
                changes_by_stat.setdefault(change.stat, []).append(change)
        known_names = dict.fromkeys([*split_names(lists.get("knows", "")), *layers.known_names])
        return Sheet(
            config=config,
            values=stats,
            changes_by_stat=changes_by_stat,
            class_hp_changes=layers.class_hp_changes,
            resources=layers.resources,
            traits=layers.traits | dict(parse_traits(str(lists.get("traits", "")))),
            skills=skills,
            ability_sources=AbilitySources(
                attack_lines, tuple(layers.equipment), tuple(known_names), layers.weapon_roll_count
            ),
            equipment_facts=frozenset(
                fact for entry in layers.equipment for fact in (entry.name, *config.equipment[entry.name].properties)
            ),
            conditions=_NO_CONDITIONS,
        )

    def _merge_form(self, own_sheet: Sheet, form_sheet: Sheet, kept_keys: Collection[str]) -> Sheet:
        """Return `form_sheet` with the `kept_keys` and the resources of `own_sheet`."""

        def merge_stats[T](own_values: Mapping[str, T], form_values: Mapping[str, T]) -> dict[str, T]:
            replacing_values = {key: value for key, value in form_values.items() if key not in kept_keys}
            return replacing_values | {key: value for key, value in own_values.items() if key in kept_keys}

        own_sources = own_sheet.ability_sources
        sources = form_sheet.ability_sources
        if "attacks" in kept_keys:
            sources = replace(sources, attack_lines=own_sources.attack_lines)
        if "knows" in kept_keys:
            sources = replace(sources, known_names=tuple(dict.fromkeys(sources.known_names + own_sources.known_names)))
        if "equipment" in kept_keys:
            sources = replace(sources, equipment=own_sources.equipment, weapon_roll_count=own_sources.weapon_roll_count)
        return replace(
            own_sheet,
            values=merge_stats(own_sheet.values, form_sheet.values),
            changes_by_stat=merge_stats(own_sheet.changes_by_stat, form_sheet.changes_by_stat),
            traits={**(own_sheet.traits if "traits" in kept_keys else {}), **form_sheet.traits},
            skills=(own_sheet if "skills" in kept_keys else form_sheet).skills,
            ability_sources=sources,
            equipment_facts=(own_sheet if "equipment" in kept_keys else form_sheet).equipment_facts,
            cache={},
        )

    def _build_sheet_with_conditions(
        self, base_sheet: Sheet, counter_values: Iterable[int | None], effect_items: Iterable[tuple[str, Effect]]
    ) -> Sheet:
        """Return `base_sheet` with its traits, the levels of its counters and the effects in `effect_items` applied."""
        effects = [
            ActiveEffect(key, effect.condition or key, effect)
            for key, effect in effect_items
            if not effect.is_suspended
        ]
        entries = list(self._iter_conditions(base_sheet, counter_values, effects))
        ending_events: list[str] = [
            event for entry in entries if entry.effect_key for event in entry.definition.ends_on
        ]
        ending_events += [event for _key, _condition, effect in effects for event in effect.ends_on]
        conditions = ActiveConditions(entries, ending_events)
        # The same ability does not stack, so only its latest effect of each condition counts.
        active_effects = list({_get_stacking_key(entry): entry for entry in effects}.values())

        changes_by_stat = {stat: list(changes) for stat, changes in base_sheet.changes_by_stat.items()}
        for change in self._iter_condition_changes(conditions, active_effects):
            if change.stat not in changes_by_stat:
                changes_by_stat[change.stat] = _list_typed_changes(base_sheet, change.stat)
            changes_by_stat[change.stat].append(change)
        return replace(
            base_sheet, changes_by_stat=changes_by_stat, conditions=conditions, active_effects=active_effects, cache={}
        )

    def _iter_conditions(
        self, base_sheet: Sheet, counter_values: Iterable[int | None], effects: Iterable[ActiveEffect]
    ) -> Iterator[ActiveCondition]:
        config = self._config
        for name, trait in base_sheet.traits.items():
            definition = config.conditions.get(name) or config.traits.get(name, _EMPTY_DEFINITION)
            value = 1 if trait.value is None else trait.value
            yield ActiveCondition(name, definition, value, is_trait=isinstance(definition, TraitDefinition))
            yield from self._iter_implied_conditions(definition.includes)
        for counter, counter_value in zip(self._counters_with_levels, counter_values, strict=True):
            for threshold, names in config.counters[counter].levels.items():
                if (counter_value or 0) >= threshold:
                    yield from self._iter_implied_conditions(names)
        for key, condition, effect in effects:
            value = 1 if effect.value is None else effect.value
            for name, definition in self._expand_condition(condition):
                including_name = "" if name == condition else condition
                yield ActiveCondition(
                    name, definition, value, key, is_secret=effect.secret, including_name=including_name
                )

    def _iter_implied_conditions(self, names: Iterable[str]) -> Iterator[ActiveCondition]:
        """Yield the conditions `names` and those that they include, with no associated effect."""
        for name in names:
            for included_name, definition in self._expand_condition(name):
                yield ActiveCondition(included_name, definition)

    def _iter_condition_changes(
        self, conditions: ActiveConditions, effects: Iterable[ActiveEffect]
    ) -> Iterator[StatChange]:
        """Yield the stat changes of the definitions of `conditions`, then those of `effects`."""
        for entry in conditions.entries:
            source = ChangeSource("condition", entry.name, entry.is_secret, is_effect=True)
            yield from iter_defined_changes(entry.definition, source, {"value": entry.value})
        for _key, condition, effect in effects:
            source = ChangeSource("condition", condition, effect.secret, is_effect=True)
            variables = {"value": 1 if effect.value is None else effect.value}
            for key, text in effect.modifiers.items():
                if is_stat_change(self._config, key, text):
                    yield parse_stat_change(key, text, "add", source, variables)


def _get_stacking_key(entry: ActiveEffect) -> tuple[object, ...]:
    return entry.condition, entry.effect.ability, entry.effect.secret, entry.effect.is_membership


def _list_typed_changes(sheet: Sheet, stat: str) -> list[StatChange]:
    """Return the typed value of `stat` in `sheet` as a change, or an empty list if it has none."""
    value = sheet.values.get(stat, sheet.skills.get(stat))
    return [] if value is None else [StatChange(stat, "set", value, ChangeSource("typed"))]
