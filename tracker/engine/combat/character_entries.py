"""The sheet entries that refer to the pack: class, subclass, species, equipment, proficiencies, type and challenge."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from fractions import Fraction
from typing import ClassVar

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Translatable, _, join_with_commas, join_with_spaces
from tracker.core.i18n.normalization import normalize_whitespace
from tracker.core.model.combatant import Combatant, StatValue
from tracker.core.text.numbers import parse_integer, parse_number
from tracker.core.text.suggestions import build_value_error
from tracker.engine.combat.checks import parse_check_stat
from tracker.engine.game_terms import NONE_ALIASES
from tracker.engine.name_validation import require_defined_id
from tracker.engine.plugin import StatusLine
from tracker.engine.roles import StatParserRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import RulesetConfig
from tracker.engine.sheet.character_layers import PROFICIENCY_STAT, get_class_levels
from tracker.engine.sheet.entries import parse_class_entries, parse_equipment_entries, split_names

FRACTION_PATTERN = re.compile(r"[0-9]{1,9}/[1-9][0-9]?")
_NAME_AND_LEVEL_PATTERN = re.compile(r"(.+?)\s*([0-9]+)?")
_ITEM_BONUS_PATTERN = re.compile(r"(?:^|\s)([-+][0-9]+)(?=\s|$)|(?<=[^\W\d])([-+][0-9]+)$")
_MAX_CHALLENGE_DENOMINATOR = 16
_PROBLEMS_BY_KEY = {
    "class": _("“{word}” is not a class of these rules."),
    "subclass": _("“{word}” is not a subclass of these rules."),
    "species": _("“{word}” is not a species of these rules."),
    "equipment": _("“{word}” is not in the equipment list of these rules."),
    "type": _("“{word}” is not a type of creature."),
}


class CharacterEntriesPlugin(StatParserRole, frozen=True):
    """Parses and displays the entries. A ruleset accepts only those that it has data for."""

    key = "character_entries"
    is_always_enabled = True
    extra_stats: ClassVar = {
        "class": _("a class, or several with their levels"),
        "subclass": _("a subclass of its class"),
        "species": _("a species of the ruleset"),
        "equipment": _("items of the ruleset’s list, with commas between them"),
        "proficient": _("the skills and saves that add the proficiency bonus"),
        "expertise": _("the skills that add twice the proficiency bonus"),
        "type": _("a type of creature"),
        "challenge": _("such as: 1/4 or 3"),
    }

    def list_extra_stats(self, config: RulesetConfig) -> Iterable[str]:
        has_proficiency = PROFICIENCY_STAT in config.stats
        is_available = {key: bool(_get_defined_ids(config, key)) for key in _PROBLEMS_BY_KEY}
        is_available |= {
            "proficient": has_proficiency,
            "expertise": has_proficiency,
            "challenge": bool(config.creature_types),
        }
        return [key for key in self.extra_stats if is_available[key]]

    def parse_extra_stat(self, ruleset: Ruleset, key: str, text: str) -> StatValue:
        limits.validate_text_length(text, limits.MAX_NOTE_LENGTH)
        if not text or NONE_ALIASES.find_id(text):
            return ""
        if key == "challenge":
            return _parse_challenge(text)
        if key in ("species", "type"):
            return _require_id(ruleset, key, text)
        entries = list(filter(None, map(normalize_whitespace, re.split("[,;/]" if key == "class" else "[,;]", text))))
        if key == "class":
            return _parse_classes(ruleset, entries)
        if key == "equipment":
            return _parse_equipment(ruleset, entries)
        if key == "subclass":
            return ", ".join(dict.fromkeys(_require_id(ruleset, key, entry) for entry in entries))
        return ", ".join(dict.fromkeys(parse_check_stat(ruleset, entry) for entry in entries))

    def get_stat_completions(self, ruleset: Ruleset, key: str) -> Iterable[Translatable]:
        if key not in _PROBLEMS_BY_KEY:
            return ()
        return map(ruleset.alias_tables[_get_category(key)].get_keyword, _get_defined_ids(ruleset.config, key))

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        entries = _get_own_entries(ruleset, combatant)
        challenge = entries.get("challenge")
        return {
            "classes": get_class_levels(ruleset.config, entries, ruleset.evaluate_stat(combatant, "level")),
            "subclasses": split_names(entries.get("subclass", "")),
            "species": entries.get("species") or None,
            "equipment": split_names(entries.get("equipment", "")),
            "type": ruleset.resolve_sheet(combatant).creature_type or None,
            "challenge": float(Fraction(str(challenge))) if challenge else None,
        }

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        entries = _get_own_entries(ruleset, combatant)
        parts: list[Translatable] = []
        if species := entries.get("species"):
            parts.append(ruleset.get_label("species", str(species)))
        if entries.get("class"):
            class_levels = get_class_levels(ruleset.config, entries, ruleset.evaluate_stat(combatant, "level"))
            parts += [join_with_spaces(ruleset.get_label("class", name), level) for name, level in class_levels.items()]
        parts += [ruleset.get_label("subclass", name) for name in split_names(entries.get("subclass", ""))]
        if creature_type := ruleset.resolve_sheet(combatant).creature_type:
            parts.append(ruleset.get_label("creature_type", creature_type))
        if challenge := entries.get("challenge"):
            parts.append(_("challenge {figure}", figure=challenge))
        if parts:
            yield StatusLine(join_with_commas(parts), is_routine=True, is_trait=True)

        item_labels = [
            join_with_spaces(ruleset.get_label("equipment", name), *([f"{bonus:+d}"] if bonus else []))
            for name, bonus in parse_equipment_entries(str(entries.get("equipment", "")))
        ]
        if item_labels:
            yield StatusLine(join_with_commas(item_labels), is_routine=True, is_trait=True)


def _get_own_entries(ruleset: Ruleset, combatant: Combatant) -> dict[str, StatValue]:
    """Return the entries that are typed on the sheet of `combatant`, whatever its form."""
    keys = CharacterEntriesPlugin.extra_stats.keys() & combatant.stats.keys() & ruleset.extra_stat_plugins.keys()
    return {key: combatant.stats[key] for key in keys}


def _get_defined_ids(config: RulesetConfig, key: str) -> Collection[str]:
    ids_by_key: dict[str, Collection[str]] = {
        "class": config.classes,
        "subclass": config.subclasses,
        "species": config.species,
        "equipment": config.equipment,
        "type": config.creature_types,
    }
    return ids_by_key[key]


def _get_category(key: str) -> str:
    return "creature_type" if key == "type" else key


def _require_id(ruleset: Ruleset, key: str, word: str) -> str:
    return require_defined_id(
        ruleset, _get_category(key), word, _get_defined_ids(ruleset.config, key), _PROBLEMS_BY_KEY[key]
    )


def _parse_challenge(text: str) -> str:
    """Return `text`, an integer, a decimal number or a fraction, as an integer or a reduced fraction."""
    challenge = Fraction(text if FRACTION_PATTERN.fullmatch(text) else str(parse_number(text)))
    if challenge < 0 or challenge.denominator > _MAX_CHALLENGE_DENOMINATOR:
        raise build_value_error(text, "0", "1/8", "1/4", "1/2", _("an integer"))
    return str(challenge)


def _parse_classes(ruleset: Ruleset, entries: list[str]) -> str:
    levels_by_name: dict[str, str] = {}
    for match in filter(None, map(_NAME_AND_LEVEL_PATTERN.fullmatch, entries)):
        whole_name = ruleset.find_known_id("class", match[0], ruleset.config.classes)
        name = whole_name or _require_id(ruleset, "class", match[1])
        if name in levels_by_name:
            raise UserError("“{word}” is given twice.", word=match[1])
        levels_by_name[name] = str(parse_integer(match[2], 1)) if match[2] and not whole_name else ""
    if len(levels_by_name) > 1 and not all(levels_by_name.values()):
        raise UserError("“{text}” has several classes: give the level of each after its name.", text=", ".join(entries))
    return ", ".join(f"{name} {level}".strip() for name, level in levels_by_name.items())


def _parse_equipment(ruleset: Ruleset, entries: list[str]) -> str:
    """Return `entries` in canonical form. A bonus such as `+1` can precede or follow the name of its item."""
    if len(entries) > limits.MAX_EQUIPMENT_ITEMS:
        raise UserError(
            "{count} items is too many: the limit is {limit} per combatant.",
            count=len(entries),
            limit=limits.MAX_EQUIPMENT_ITEMS,
        )
    canonical_entries = []
    for entry in entries:
        match = _ITEM_BONUS_PATTERN.search(entry)
        name = _require_id(ruleset, "equipment", entry.replace(match[0], "").strip() if match else entry)
        bonus = parse_integer(match[1] or match[2]) if match else 0
        canonical_entries.append(f"{name} {bonus:+d}" if bonus else name)
    return ", ".join(canonical_entries)


def with_level_from_entries(ruleset: Ruleset, stats: Mapping[str, StatValue]) -> dict[str, StatValue]:
    """Return the newly typed `stats` with the `level` that their classes or their challenge imply."""
    stats = dict(stats)
    if "challenge" in ruleset.extra_stat_plugins and stats.get("challenge"):
        stats.setdefault("level", int(Fraction(str(stats["challenge"]))))
    entries = parse_class_entries(str(stats.get("class", ""))) if "class" in ruleset.extra_stat_plugins else []
    if total_level := sum(entry.level or 0 for entry in entries):
        stats.setdefault("level", total_level)
        # A single class has all the levels, so that `level=` alone can change them later.
        if len(entries) == 1 and stats["level"] == total_level:
            stats["class"] = entries[0].name
    return stats


def validate_character_entries(ruleset: Ruleset, combatant: Combatant) -> None:
    """Raise `UserError` unless the level, the classes and the subclasses of `combatant` agree."""
    entries = _get_own_entries(ruleset, combatant)
    if not entries.get("class") and not entries.get("subclass"):
        return
    config = ruleset.config
    level = int(combatant.stats.get("level", config.stats["level"]))
    class_levels = get_class_levels(config, entries, level)
    if class_levels and level >= 1 and sum(class_levels.values()) != level:
        raise UserError(
            "level={level} differs from the {total} levels of the classes: give class= with the level of each.",
            level=level,
            total=sum(class_levels.values()),
        )
    for name, class_level in class_levels.items():
        if level < 1 or class_level > config.classes[name].max_level:
            expected = _("an integer from {minimum} to {maximum}", minimum=1, maximum=config.classes[name].max_level)
            raise build_value_error(min(level, class_level), expected).with_location(ruleset.get_label("stat", "level"))
    covered_classes = set()
    for name in split_names(entries.get("subclass", "")):
        class_name = config.subclasses[name].class_name
        if class_name not in class_levels or class_name in covered_classes:
            raise UserError(
                "“{name:subclass}” requires the class {expected:class}, with no other subclass.",
                name=name,
                expected=class_name,
            )
        covered_classes.add(class_name)
