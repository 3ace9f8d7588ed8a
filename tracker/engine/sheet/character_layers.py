"""The layers of a sheet that come from its pack: classes, subclasses, species and equipment."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct

from tracker.core.dice.formula import parse_formula
from tracker.core.model.combatant import RefillPeriod, StatValue
from tracker.engine.schema import Features, Progression, RulesetConfig
from tracker.engine.sheet.entries import (
    EquipmentEntry,
    Trait,
    parse_class_entries,
    parse_equipment_entries,
    parse_traits,
    split_names,
)
from tracker.engine.sheet.model import Resource
from tracker.engine.stat_changes import ChangeSource, StatChange, bind_value, iter_defined_changes

CLASS_LEVEL_VARIABLE = "class_level"
# The stat that `proficient` adds once, and `expertise` twice.
PROFICIENCY_STAT = "proficiency"
_TYPED_SOURCE = ChangeSource("typed")


class _FeatureGroup(NamedTuple):
    """The features of one source, from its lowest level up."""

    source: ChangeSource
    features: list[Features]
    level: int = 0


class CharacterLayers(Struct):
    """All that the classes, species and equipment of one combatant give."""

    changes: list[StatChange] = []
    class_hp_changes: list[StatChange] = []
    resources: dict[str, Resource] = {}
    traits: dict[str, Trait] = {}
    known_names: list[str] = []
    equipment: list[EquipmentEntry] = []
    weapon_roll_count: int = 1


def get_class_levels(config: RulesetConfig, lists: Mapping[str, StatValue], level: int) -> dict[str, int]:
    """Return the level in each class of `lists`, which are the extra stats of a character of `level`."""
    entries = parse_class_entries(str(lists.get("class", "")))
    return {entry.name: entry.level or max(1, level) for entry in entries if entry.name in config.classes}


def build_character_layers(config: RulesetConfig, lists: Mapping[str, StatValue], level: int) -> CharacterLayers:
    """Return the layers for the extra stats `lists` of a combatant of `level`."""
    layers = CharacterLayers()
    class_levels = get_class_levels(config, lists, level)
    groups = list(_iter_progression_groups(config, lists, class_levels, level))
    for entry in parse_equipment_entries(str(lists.get("equipment", ""))):
        if definition := config.equipment.get(entry.name):
            source = ChangeSource("equipment", entry.name)
            layers.equipment.append(entry)
            groups.append(_FeatureGroup(source, [definition]))
            if entry.bonus and "defense" in {*definition.stats, *definition.bonuses}:
                groups.append(_FeatureGroup(source, [Features(bonuses={"defense": entry.bonus})]))

    layers.class_hp_changes += _iter_class_hp_changes(config, class_levels)
    for group in groups:
        _add_feature_group(layers, group)
    typed_proficiencies = Features(
        proficient=tuple(split_names(lists.get("proficient", ""))),
        expertise=tuple(split_names(lists.get("expertise", ""))),
    )
    layers.changes += _iter_proficiency_changes([*groups, _FeatureGroup(_TYPED_SOURCE, [typed_proficiencies])])
    return layers


def _iter_progression_groups(
    config: RulesetConfig, lists: Mapping[str, StatValue], class_levels: Mapping[str, int], level: int
) -> Iterator[_FeatureGroup]:
    for index, (name, class_level) in enumerate(class_levels.items()):
        definition = config.classes[name]
        features = _list_features_up_to(definition, class_level)
        yield _FeatureGroup(
            ChangeSource("class", name), features if index else [definition.starting, *features], class_level
        )
    for name in split_names(lists.get("subclass", "")):
        subclass = config.subclasses.get(name)
        if subclass and subclass.class_name in class_levels:
            class_level = class_levels[subclass.class_name]
            yield _FeatureGroup(
                ChangeSource("subclass", name), _list_features_up_to(subclass, class_level), class_level
            )
    name = str(lists.get("species", ""))
    if name in config.species:
        yield _FeatureGroup(ChangeSource("species", name), _list_features_up_to(config.species[name], level), level)


def _list_features_up_to(progression: Progression, level: int) -> list[Features]:
    return [progression, *(progression.levels[key] for key in sorted(progression.levels) if key <= level)]


def _iter_class_hp_changes(config: RulesetConfig, class_levels: Mapping[str, int]) -> Iterator[StatChange]:
    """Yield the hit points of each class in `class_levels`. A level gives at least 1."""
    for index, (name, level) in enumerate(class_levels.items()):
        definition = config.classes[name]
        first_formula = definition.hp if index else definition.first_hp or definition.hp
        text = f"max(1,{first_formula.text})+{level - 1}*max(1,{definition.hp.text})"
        yield StatChange("max_hp", "add", text, ChangeSource("class", name))


def _add_feature_group(layers: CharacterLayers, group: _FeatureGroup) -> None:
    """Add `group` to `layers`. Within it, a higher level overrides a lower one; between groups, amounts add up."""
    variables = {CLASS_LEVEL_VARIABLE: group.level}
    changes: dict[tuple[str, str], StatChange] = {}
    maximums: dict[str, int | str] = {}
    refill_periods: dict[str, RefillPeriod] = {}
    for features in group.features:
        for change in iter_defined_changes(features, group.source, variables):
            changes[change.stat, change.operation] = change
        maximums |= features.counters
        refill_periods.update(features.refills)
        layers.traits |= parse_traits("; ".join(features.traits))
        layers.known_names += features.knows
        layers.weapon_roll_count = max(layers.weapon_roll_count, features.attack_roll_count)

    for change in changes.values():
        (layers.class_hp_changes if change.stat == "max_hp" else layers.changes).append(change)
    for name, maximum in maximums.items():
        formula = parse_formula(str(bind_value(str(maximum), variables)))
        refill_period = refill_periods.get(name)
        if previous := layers.resources.get(name):
            formula = parse_formula(previous.maximum.text + formula.signed_text)
            refill_period = refill_period or previous.refill_period
        layers.resources[name] = Resource(formula, refill_period)


def _iter_proficiency_changes(groups: list[_FeatureGroup]) -> Iterator[StatChange]:
    """Yield one bonus for each stat that any of `groups` is proficient or expert in."""
    changes: dict[str, StatChange] = {}
    for key, amount in (("proficient", PROFICIENCY_STAT), ("expertise", f"2*{PROFICIENCY_STAT}")):
        for group in groups:
            for features in group.features:
                changes |= {stat: StatChange(stat, "add", amount, group.source) for stat in getattr(features, key)}
    yield from changes.values()
