"""The index of a ruleset's entries, and the search in it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial

from msgspec import Struct

from tracker.core.i18n.messages import Translatable, _, join_with_dots
from tracker.core.i18n.normalization import normalize_for_search
from tracker.engine import bestiary
from tracker.engine.combat import condition_descriptions, items
from tracker.engine.combat.ability_parser import get_ruleset_ability
from tracker.engine.combat.ability_serializer import format_ability_line
from tracker.engine.combat.combatant_abilities import list_unsupported_features
from tracker.engine.ruleset import Ruleset
from tracker.presentation.reference import characters
from tracker.presentation.reference.abilities import iter_ability_description


class EntryText(Struct, frozen=True):
    """The generated description of an entry."""

    lines: Sequence[Translatable]
    # The parts of the game's text that the tracker does not play.
    unsupported_features: Sequence[Translatable] = ()
    # For an ability: its one-line form, which a house rule can copy and change.
    ability_line: str = ""


class Entry(Struct, frozen=True):
    """One thing that `lookup` can find. Its text is built only if it matches."""

    kind: str
    label: Translatable
    # Every name that it answers to.
    names: Sequence[str]
    build_text: Callable[[], EntryText]


def search_entries(ruleset: Ruleset, query: str, kind: str = "") -> list[Entry]:
    """Return the entries of `kind`, or of any kind, with a name that has each word of `query`. Whole names lead."""
    whole_name = normalize_for_search(query)
    words = list(map(normalize_for_search, query.split()))
    exact_matches = []
    partial_matches = []
    for entry in list_entries(ruleset):
        if kind and entry.kind != kind:
            continue
        names = list(map(normalize_for_search, entry.names))
        if whole_name in names:
            exact_matches.append(entry)
        elif any(all(word in name for word in words) for name in names):
            partial_matches.append(entry)
    return exact_matches + partial_matches


@lru_cache(maxsize=4)
def list_entries(ruleset: Ruleset) -> list[Entry]:
    config = ruleset.config

    def iter_entries(
        kind: str, category: str, keys: Iterable[str], build_text: Callable[[Ruleset, str], EntryText]
    ) -> Iterator[Entry]:
        for key in keys:
            names = ruleset.alias_tables[category].list_id_and_aliases(key)
            yield Entry(kind, ruleset.get_label(category, key), names, partial(build_text, ruleset, key))

    spell_names = [name for name in config.abilities if get_ruleset_ability(ruleset, name).is_spell]
    feature_names = [name for name in config.abilities if name not in spell_names]
    entries = [
        *iter_entries("condition", "condition", ruleset.condition_names, _build_condition_text),
        *iter_entries("spell", "attack", spell_names, _build_ability_text),
        *iter_entries("feature", "attack", feature_names, _build_ability_text),
        *iter_entries("feature", "condition", config.traits, _build_trait_text),
        *iter_entries("equipment", "equipment", config.equipment, _build_equipment_text),
        *iter_entries("equipment", "item", config.items, _build_item_text),
        *iter_entries("class", "class", config.classes, _build_class_text),
        *iter_entries("class", "subclass", config.subclasses, _build_subclass_text),
        *iter_entries("species", "species", config.species, _build_species_text),
    ]
    for monster in bestiary.load_monsters(ruleset):
        entries.append(Entry("monster", monster.label, monster.names, partial(_build_monster_text, ruleset, monster)))
    return entries


def _build_ability_text(ruleset: Ruleset, name: str) -> EntryText:
    ability = get_ruleset_ability(ruleset, name)
    lines = list(iter_ability_description(ruleset, ability, ruleset.config.abilities[name]))
    features = [ruleset.get_label("attack", ability.unsupported_features)] if ability.unsupported_features else []
    return EntryText(lines, features, format_ability_line(ability))


def _build_condition_text(ruleset: Ruleset, name: str) -> EntryText:
    definition = ruleset.conditions.get(name)
    lines = _join_rules(condition_descriptions.describe_condition_rules(ruleset, definition) if definition else ())
    # "Until cleared" would be false of a condition that a trigger ends, so it is only said if nothing else is.
    has_own_end = definition and (definition.duration or definition.ends != "cleared")
    if has_own_end or name in ruleset.plugin_conditions or not lines:
        lines.append(condition_descriptions.describe_default_condition_end(ruleset, name))
    return EntryText(lines)


def _build_trait_text(ruleset: Ruleset, name: str) -> EntryText:
    definition = ruleset.config.traits[name]
    rules = list(condition_descriptions.describe_condition_rules(ruleset, definition))
    if definition.takes_attack_options:
        rules.append(_("adds to an attack what follows its name on the sheet"))
    if definition.switched:
        rules.append(_("counts only when switched on, with with= or Ctrl+T"))
    if definition.once_a_turn:
        rules.append(_("once a turn"))
    return EntryText(_join_rules(rules))


def _build_item_text(ruleset: Ruleset, name: str) -> EntryText:
    return EntryText(_join_rules(items.describe_item(ruleset, ruleset.config.items[name])))


def _join_rules(rules: Iterable[Translatable]) -> list[Translatable]:
    """Return `rules` as one line, or no line if there is none."""
    parts = list(rules)
    return [join_with_dots(*parts)] if parts else []


def _build_equipment_text(ruleset: Ruleset, name: str) -> EntryText:
    return EntryText(list(characters.iter_equipment_description(ruleset, name)))


def _build_class_text(ruleset: Ruleset, name: str) -> EntryText:
    return EntryText(list(characters.iter_progression_description(ruleset, ruleset.config.classes[name])))


def _build_subclass_text(ruleset: Ruleset, name: str) -> EntryText:
    return EntryText(list(characters.iter_progression_description(ruleset, ruleset.config.subclasses[name])))


def _build_species_text(ruleset: Ruleset, name: str) -> EntryText:
    return EntryText(list(characters.iter_progression_description(ruleset, ruleset.config.species[name])))


def _build_monster_text(ruleset: Ruleset, monster: bestiary.Monster) -> EntryText:
    combatant = characters.build_monster_combatant(ruleset, monster)
    features = [ruleset.get_label("attack", name) for name in list_unsupported_features(ruleset, combatant)]
    return EntryText(list(characters.iter_monster_description(ruleset, monster, combatant)), features)
