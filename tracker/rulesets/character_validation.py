"""Validation of the sections that describe characters: classes, equipment, forms, summons and the turn."""

import re
from collections.abc import Collection, Iterable, Mapping

from tracker.commands.parsing.monsters import convert_monster_to_spec
from tracker.core import limits
from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.dice.predicates import Predicate
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import Message, _
from tracker.core.text.suggestions import build_value_error
from tracker.engine import bestiary
from tracker.engine.combat import creature_choice
from tracker.engine.combat.ability_line_syntax import validate_attack_roll_count
from tracker.engine.combat.character_entries import FRACTION_PATTERN
from tracker.engine.combat.checks import is_numeric_default
from tracker.engine.combat.combatant_abilities import parse_abilities
from tracker.engine.combat.weapons import build_weapon_abilities
from tracker.engine.name_validation import require_defined_id
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import CreatureChoice, CreatureLimit, Features, FormDefinition, Progression, StatChanges
from tracker.engine.sheet.character_layers import CLASS_LEVEL_VARIABLE, PROFICIENCY_STAT
from tracker.engine.sheet.entries import EquipmentEntry, parse_traits
from tracker.engine.situation import parse_situation_predicate
from tracker.engine.stat_changes import ChangeSource, StatOperation, parse_stat_change
from tracker.engine.stat_formulas import validate_no_dice, validate_stat_names
lazy from tracker.rulesets.schema_keys import with_key_description

# A sheet stores these names in a comma-separated list, each followed by its level or its bonus.
_AMBIGUOUS_NAME_PATTERN = re.compile(r"[,;/“”]|\s[-+]?[0-9]+$")
_KEPT_LIST_KEYS = ("traits", "knows", "attacks", "equipment")


def validate_character_sections(ruleset: Ruleset) -> None:
    """Raise `UserError` at the first invalid name, formula or reference. The error names its key."""
    config = ruleset.config
    progressions: dict[str, Mapping[str, Progression]] = {
        "classes": config.classes,
        "subclasses": config.subclasses,
        "species": config.species,
    }
    for section_key, definitions in progressions.items():
        for name, definition in definitions.items():
            _validate_progression(ruleset, f"{section_key}.{name}", name, definition)
    _validate_classes(ruleset)
    for name, item in config.equipment.items():
        _validate_features(ruleset, f"equipment.{name}", item)
        with prefix_errors(f"equipment.{name}"):
            _validate_entry_name(name)
            if any(
                ability.multiattack_sequence for ability in build_weapon_abilities(ruleset, EquipmentEntry(name, 0))
            ):
                raise build_value_error(item.line, _("the line of one attack"))
    for name, form in config.forms.items():
        _validate_creature_choice(ruleset, f"forms.{name}", form)
        with prefix_errors(f"forms.{name}.keeps"):
            validate_stat_names(frozenset(form.keeps), {*config.stats, *ruleset.extra_stat_plugins, *_KEPT_LIST_KEYS})
    for name, choice in config.summons.items():
        _validate_creature_choice(ruleset, f"summons.{name}", choice)
    _validate_turn(ruleset)


def validate_own_monsters(ruleset: Ruleset) -> None:
    """Raise `UserError` if a monster that the house rules define or change could not be added to an encounter."""
    own_names = ruleset.source.changes.get("monsters", {})
    try:
        monsters = bestiary.load_monsters(ruleset) if own_names else []
    except UserError as error:
        raise with_key_description(error) from None
    for monster in monsters:
        if name := next((name for name in monster.names if name in own_names), None):
            with prefix_errors(f"monsters.{name}"):
                parse_abilities(ruleset, convert_monster_to_spec(ruleset, monster, "en").attacks or ())


def _validate_entry_name(name: str) -> None:
    if _AMBIGUOUS_NAME_PATTERN.search(name):
        raise build_value_error(name, _("a name with no comma, semicolon or slash, and no number after a space"))


def _require_ids(
    ruleset: Ruleset, category: str, names: Iterable[str], known_ids: Collection[str], problem: Message
) -> None:
    for name in names:
        if name not in known_ids:
            raise build_value_error(name, require_defined_id(ruleset, category, name, known_ids, problem))


def _validate_progression(ruleset: Ruleset, key_path: str, name: str, definition: Progression) -> None:
    with prefix_errors(key_path):
        _validate_entry_name(name)
    _validate_features(ruleset, key_path, definition)
    for level, features in definition.levels.items():
        if not 1 <= level <= limits.MAX_CLASS_LEVEL:
            expected = _("an integer from {minimum} to {maximum}", minimum=1, maximum=limits.MAX_CLASS_LEVEL)
            raise build_value_error(level, expected).with_location(f"{key_path}.levels")
        _validate_features(ruleset, f"{key_path}.levels.{level}", features)


def _validate_classes(ruleset: Ruleset) -> None:
    config = ruleset.config
    for name, definition in config.classes.items():
        _validate_features(ruleset, f"classes.{name}.starting", definition.starting)
        for key, formula in (("hp", definition.hp), ("first_hp", definition.first_hp)):
            if formula:
                with prefix_errors(f"classes.{name}.{key}"):
                    _validate_constant_formula(ruleset, formula, ())
    for name, subclass in config.subclasses.items():
        with prefix_errors(f"subclasses.{name}.class"):
            _require_ids(
                ruleset, "class", [subclass.class_name], config.classes, _("“{word}” is not a class of these rules.")
            )


def _validate_constant_formula(ruleset: Ruleset, formula: Formula, variable_names: Collection[str]) -> None:
    validate_stat_names(formula.variables, {*ruleset.config.stats, *variable_names})
    validate_no_dice(ruleset, formula)


def _validate_features(ruleset: Ruleset, key_path: str, features: Features) -> None:
    config = ruleset.config
    validate_stat_changes(ruleset, key_path, features, [CLASS_LEVEL_VARIABLE])
    for name, maximum in features.counters.items():
        with prefix_errors(f"{key_path}.counters.{name}"):
            _validate_constant_formula(ruleset, parse_formula(str(maximum)), [CLASS_LEVEL_VARIABLE])
    for name in features.refills.keys() - features.counters.keys():
        error = UserError("this counter is not in the same table: expected it under counters too.")
        raise error.with_location(f"{key_path}.refills.{name}")
    for key, stats in (("proficient", features.proficient), ("expertise", features.expertise)):
        with prefix_errors(f"{key_path}.{key}"):
            if stats and PROFICIENCY_STAT not in config.stats:
                raise UserError("requires a stat named {name}, under [stats].", name=PROFICIENCY_STAT)
            validate_stat_names(frozenset(stats), config.stats.keys() - {PROFICIENCY_STAT})
    with prefix_errors(f"{key_path}.traits"):
        for entry in features.traits:
            trait_names = parse_traits(entry) or [entry]
            _require_ids(
                ruleset, "condition", trait_names, [*config.traits, *config.conditions], _("“{word}” is not a trait.")
            )
    with prefix_errors(f"{key_path}.knows"):
        _require_ids(
            ruleset, "attack", features.knows, config.abilities, _("“{word}” is not an ability of these rules.")
        )
    with prefix_errors(f"{key_path}.strikes"):
        validate_attack_roll_count(features.attack_roll_count)


def validate_stat_changes(
    ruleset: Ruleset, key_path: str, definition: StatChanges, variable_names: Collection[str]
) -> None:
    """Raise `UserError` at the first invalid entry of the `stats` and `bonuses` of `definition`."""
    config = ruleset.config
    changeable_stats = {*config.stats, *config.turn.budget} - {"level"}
    tables: list[tuple[str, StatOperation, Mapping[str, bool | int | str], set[str]]] = [
        ("stats", "set", definition.stats, changeable_stats),
        ("bonuses", "add", definition.bonuses, {*changeable_stats, "max_hp"}),
    ]
    for key, operation, values, valid_stats in tables:
        for stat, value in values.items():
            with prefix_errors(f"{key_path}.{key}.{stat}"):
                validate_stat_names(frozenset([stat]), valid_stats)
                change = parse_stat_change(stat, value, operation, ChangeSource("typed"), {})
                if change.predicate:
                    validate_predicate(ruleset, change.predicate)
                _validate_changed_value(ruleset, stat, change.operation, change.value, variable_names)


def _validate_changed_value(
    ruleset: Ruleset, stat: str, operation: StatOperation, value: bool | int | str, variable_names: Collection[str]
) -> None:
    default = ruleset.config.stats.get(stat, 0)
    if isinstance(default, bool) or isinstance(value, bool):
        if not isinstance(default, bool) or not isinstance(value, bool):
            raise build_value_error(value, *(["true", "false"] if isinstance(default, bool) else [_("a number")]))
    elif is_numeric_default(default):
        _validate_constant_formula(ruleset, parse_formula(str(value)), variable_names)
    elif operation == "set":
        validate_stat_names(parse_formula(str(value)).variables, variable_names)
    else:
        raise UserError("“{what:stats}” is dice, which can only be replaced: put it under stats.", what=stat)


def validate_predicate(ruleset: Ruleset, predicate: Predicate, variable_names: Collection[str] = ()) -> None:
    """Raise `UserError` unless every name in `predicate` is the id of something that a predicate can test."""
    canonical_predicate = parse_situation_predicate(ruleset, predicate.text, variable_names)
    if canonical_predicate.variables != predicate.variables:
        raise build_value_error(predicate.text, canonical_predicate.text)


def _validate_creature_choice(ruleset: Ruleset, key_path: str, choice: CreatureChoice) -> None:
    with prefix_errors(f"{key_path}.types"):
        _require_ids(
            ruleset,
            "creature_type",
            choice.types,
            ruleset.config.creature_types,
            _("“{word}” is not a type of creature."),
        )
    for index, limit in enumerate(choice.limits):
        with prefix_errors(f"{key_path}.limits[{index}]"):
            if limit.count and isinstance(choice, FormDefinition):
                raise UserError("count has no meaning for a form: remove it.")
            _validate_creature_limit(ruleset, limit)


def _validate_creature_limit(ruleset: Ruleset, limit: CreatureLimit) -> None:
    variable_names = creature_choice.list_choice_variable_names(ruleset)
    if limit.when:
        validate_predicate(ruleset, limit.when, variable_names)
    if limit.count:
        _validate_constant_formula(ruleset, limit.count, variable_names)
    if limit.challenge and not FRACTION_PATTERN.fullmatch(str(limit.challenge)):
        creature_choice.parse_challenge_formula(ruleset, str(limit.challenge))


def _validate_turn(ruleset: Ruleset) -> None:
    turn = ruleset.config.turn
    problem = _("“{word}” is not a kind of action.")
    for key, name in (("default", turn.default), ("free", turn.free), ("reaction", turn.reaction)):
        with prefix_errors(f"turn.{key}"):
            _require_ids(ruleset, "action", filter(None, [name]), [*turn.budget, *turn.costs], problem)
    for name, amounts in turn.costs.items():
        with prefix_errors(f"turn.costs.{name}"):
            _require_ids(ruleset, "action", amounts, turn.budget, problem)
