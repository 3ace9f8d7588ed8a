"""The descriptions of classes, species, equipment and monsters."""

from collections.abc import Iterator

from msgspec.structs import replace

from tracker.commands.handlers.add import AddCommand
from tracker.commands.parsing.monsters import convert_monster_to_spec
from tracker.commands.parsing.spec_arguments import AddRequest
from tracker.core.dice.formula import parse_formula
from tracker.core.i18n.messages import Translatable, _, join_with_commas, join_with_dots, join_with_spaces
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter
from tracker.engine.bestiary import Monster
from tracker.engine.combat import condition_descriptions, counters
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.engine.combat.weapons import build_weapon_abilities
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import ClassDefinition, Features, Progression, SubclassDefinition
from tracker.engine.sheet.entries import EquipmentEntry
from tracker.game.state import GameState
from tracker.presentation import sheet
from tracker.presentation.ability_text import describe_ability
from tracker.simulation.dry_run import execute_dry_run


def iter_progression_description(ruleset: Ruleset, definition: Progression) -> Iterator[Translatable]:
    """Yield the lines that describe a class, a subclass or a species."""
    if isinstance(definition, SubclassDefinition):
        yield _("A subclass of {name:class}", name=definition.class_name)
    if isinstance(definition, ClassDefinition):
        first_hp = definition.first_hp or definition.hp
        yield _("HP: {first} at level 1, then {other} a level", first=first_hp, other=definition.hp)
        if parts := list(_iter_feature_parts(ruleset, definition.starting)):
            yield _("As a first class: {parts:dots}", parts=parts)
    if parts := list(_iter_feature_parts(ruleset, definition)):
        yield join_with_dots(*parts)
    for level, features in sorted(definition.levels.items()):
        yield _("Level {level}: {parts:dots}", level=level, parts=list(_iter_feature_parts(ruleset, features)))
    if definition.note:
        yield definition.note


def iter_equipment_description(ruleset: Ruleset, name: str) -> Iterator[Translatable]:
    definition = ruleset.config.equipment[name]
    for ability in build_weapon_abilities(ruleset, EquipmentEntry(name, 0)):
        yield join_with_spaces(ruleset.get_label("attack", ability.name), describe_ability(ruleset, ability))
    if parts := list(_iter_feature_parts(ruleset, definition)):
        yield join_with_dots(*parts)
    if definition.note:
        yield definition.note


def _iter_feature_parts(ruleset: Ruleset, features: Features) -> Iterator[Translatable]:
    yield from condition_descriptions.describe_stat_changes(features)
    for name, maximum in features.counters.items():
        parts = [_("up to {maximum}", maximum=parse_formula(str(maximum)))]
        if name in features.refills:
            parts.append(counters.REFILL_DESCRIPTIONS[features.refills[name]])
        yield _("{name}: {parts}", name=counters.get_counter_label(ruleset, name), parts=parts)
    for template, stats in (
        (_("proficient: {list}"), features.proficient),
        (_("expertise: {list}"), features.expertise),
    ):
        if stats:
            yield template.with_values(list=[_("{what:stats}", what=stat) for stat in stats])
    yield from (_("{traits:ids}", traits=text) for text in features.traits)
    yield from (ruleset.get_label("attack", name) for name in features.knows)
    if features.attack_roll_count:
        yield _("{count:strikes} with a weapon", count=features.attack_roll_count)


def build_monster_combatant(ruleset: Ruleset, monster: Monster) -> Combatant:
    """Return the combatant that `add` would create from `monster`."""
    spec = replace(convert_monster_to_spec(ruleset, monster, "en"), count=None)
    command = AddCommand(request=AddRequest(spec))
    return execute_dry_run(GameState(ruleset, Encounter()), command).context.combatants[0]


def iter_monster_description(ruleset: Ruleset, monster: Monster, combatant: Combatant) -> Iterator[Translatable]:
    """Yield the lines of the stat block of `monster`, of which `combatant` is an instance."""
    hp = parse_formula(combatant.hp_dice) if combatant.hp_dice else combatant.max_hp
    stats = {"hp": hp} | sheet.collect_displayed_stats(ruleset, combatant)
    yield join_with_commas(join_with_spaces(ruleset.get_label("stat", key), value) for key, value in stats.items())
    if status_lines := sheet.list_plugin_status_lines(ruleset, combatant):
        yield join_with_dots(*(line.text for line in status_lines))
    for ability in get_abilities(ruleset, combatant):
        yield join_with_spaces(ruleset.get_label("attack", ability.name), describe_ability(ruleset, ability, combatant))
    if monster.notes.en:
        yield monster.notes
