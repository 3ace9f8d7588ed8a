"""Free-form sheet entries: traits, known abilities, custom skills, gender and unsupported features."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import ClassVar

from tracker.core import limits
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import Message, Translatable, _, join_with_commas, join_with_spaces
from tracker.core.i18n.normalization import normalize_whitespace, truncate_text
from tracker.core.limits import validate_text_length
from tracker.core.model.combatant import Combatant, StatValue
from tracker.core.model.events import Severity
from tracker.core.text.numbers import is_number, parse_integer
from tracker.core.text.suggestions import build_unknown_name_error, require_alias_id
from tracker.engine.combat import condition_descriptions
from tracker.engine.combat.ability_options import parse_skill_id
from tracker.engine.combat.ability_parser import get_ruleset_ability, parse_ability
from tracker.engine.combat.combatant_abilities import get_abilities, list_unsupported_features
from tracker.engine.combat.effect_parser import (
    UNLESS_ALIASES,
    build_damage_type_error,
    find_damage_type,
    find_tag,
    without_connectives,
)
from tracker.engine.game_terms import GENDER_ALIASES, NONE_ALIASES
from tracker.engine.plugin import StatusLine
from tracker.engine.roles import StatParserRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import TraitDefinition
from tracker.engine.sheet.entries import Trait

_SKILL_PATTERN = re.compile(r"(.+?)\s*[\s:=]\s*([-+−]?[0-9]+)\s*%?")


class SheetEntriesPlugin(StatParserRole, frozen=True):
    """Parses and displays the `traits`, `knows`, `skills`, `unplayed` and `gender` stats."""

    key = "sheet_entries"
    is_always_enabled = True
    extra_stats: ClassVar = {
        "traits": _("lasting conditions, with commas between them"),
        "knows": _("abilities of the ruleset, such as: fireball, shield"),
        "skills": _("such as: stealth 40, dodge 35"),
        "unplayed": _("what the tracker leaves to you, by name"),
        "gender": _("f or m, for French adjectives to agree"),
    }

    def parse_extra_stat(self, ruleset: Ruleset, key: str, text: str) -> StatValue:
        validate_text_length(text, limits.MAX_NOTE_LENGTH)
        if NONE_ALIASES.find_id(text):
            return ""
        if key == "gender":
            return require_alias_id(GENDER_ALIASES, text) if text else ""
        if key == "traits":
            traits = [_parse_trait(ruleset, entry) for entry in _split_trait_entries(text)]
            text_by_name = {trait.name: trait.text for trait in traits}
            return "; ".join(text_by_name.values())
        entries = _normalize_entries(re.split("[,;]", text))
        if key == "skills":
            skills = dict(_parse_skill(ruleset, entry) for entry in entries)
            return ", ".join(f"{name} {value}" for name, value in skills.items())
        if key == "knows":
            entries = [_require_ability_id(ruleset, entry) for entry in entries]
        return ", ".join(dict.fromkeys(entries))

    def get_stat_completions(self, ruleset: Ruleset, key: str) -> Iterable[Translatable]:
        if key == "traits":
            return map(ruleset.alias_tables["condition"].get_keyword, ruleset.config.traits)
        if key == "knows":
            return map(ruleset.alias_tables["attack"].get_keyword, ruleset.config.abilities)
        return ()

    def validate_config(self, ruleset: Ruleset) -> None:
        for name, definition in ruleset.config.abilities.items():
            with prefix_errors(f"abilities.{name}.line"):
                if get_ruleset_ability(ruleset, name).multiattack_sequence:
                    raise UserError(
                        "“{value}” is a multiattack, which is valid only on a combatant’s sheet.",
                        value=truncate_text(definition.line),
                    )

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        traits = ruleset.get_traits(combatant)
        return {
            "traits": {name: 1 if trait.value is None else trait.value for name, trait in traits.items()},
            "unplayed": list_unsupported_features(ruleset, combatant),
        }

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        for name, trait in ruleset.get_traits(combatant).items():
            yield _build_trait_status_line(ruleset, name, trait)
        if skills := ruleset.get_skills(combatant):
            skill_labels = (_("{what:stats} {amount}", what=name, amount=value) for name, value in skills.items())
            yield StatusLine(join_with_commas(skill_labels), is_routine=True, is_trait=True)
        partial_names = [ability.name for ability in get_abilities(ruleset, combatant) if ability.unsupported_features]
        unsupported_names = [
            name for name in list_unsupported_features(ruleset, combatant) if name not in partial_names
        ]
        for template, names in (
            (_("not played: {what}"), unsupported_names),
            (_("played in part: {what}"), partial_names),
        ):
            if names:
                labels = [ruleset.get_label("attack", name) for name in names]
                yield StatusLine(template.with_values(what=labels), Severity.CAUTION, secret=True, is_trait=True)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        for name, definition in ruleset.config.traits.items():
            parts = list(condition_descriptions.describe_condition_rules(ruleset, definition))
            if definition.switched:
                parts.append(_("only when it is switched on, with with="))
            yield _("{name}: {parts:parts}", name=ruleset.get_label("condition", name), parts=parts)


def _build_trait_status_line(ruleset: Ruleset, name: str, trait: Trait) -> StatusLine:
    name_label = ruleset.get_label("condition", name)
    label = join_with_spaces(name_label) if trait.value is None else join_with_spaces(name_label, trait.value)
    definition = ruleset.get_trait_definition(name)
    details = list(condition_descriptions.describe_condition_rules(ruleset, definition, trait.value or 1))
    if trait.attack_options:
        details.append(trait.attack_options)
    text = condition_descriptions.describe_with_exceptions(label, " ".join(trait.exceptions))
    return StatusLine(text, details=tuple(details), is_routine=True, is_trait=True)


def _normalize_entries(entries: Iterable[str]) -> list[str]:
    """Return the non-blank `entries`, with their whitespace normalized."""
    return list(filter(None, map(normalize_whitespace, entries)))


def _split_trait_entries(text: str) -> list[str]:
    """Split `text` into traits. Within options, a comma with no space after it is kept: `effect=grappled,prone`."""
    entries: list[str] = []
    for part in re.split(r";|,\s", text):
        entries += [part] if "=" in part else part.split(",")
    return _normalize_entries(entries)


def _parse_trait(ruleset: Ruleset, entry: str) -> Trait:
    """Parse `entry` as a trait name followed by attack options, or by an optional value and exceptions."""
    name, words = _split_trait_name(ruleset, entry)
    definition = ruleset.get_trait_definition(name)
    if isinstance(definition, TraitDefinition) and definition.takes_attack_options:
        attack_options = " ".join(words)
        parse_ability(ruleset, f"“{name}” +0 {attack_options}")  # raises if the options are invalid
        if words[0].isdecimal():
            # Without "plus", flat damage would be read back as the trait's value.
            attack_options = f"plus {attack_options}"
        return Trait(name, attack_options=attack_options)
    value = None
    if words and is_number(words[0]):
        value = parse_integer(words.pop(0), 0)
    has_exceptions = len(words) > 1 and UNLESS_ALIASES.find_id(words[0])
    if words and not has_exceptions:
        raise UserError(
            "Unexpected “{word}”: expected a trait such as regeneration 10 unless fire acid",
            word=truncate_text(words[0]),
        )
    exceptions = tuple(_parse_trait_exception(ruleset, word) for word in without_connectives(words[1:]))
    return Trait(name, value, exceptions)


def _split_trait_name(ruleset: Ruleset, entry: str) -> tuple[str, list[str]]:
    """Return the id of the longest trait or condition name that starts `entry`, and the remaining words."""
    words = entry.split()
    conditions = ruleset.config.conditions
    traits = ruleset.config.traits
    for word_count in range(len(words), 0, -1):
        if name := ruleset.find_known_id("condition", " ".join(words[:word_count]), [*conditions, *traits]):
            return name, words[word_count:]
    name_words = takewhile(lambda word: not word.isdecimal() and not UNLESS_ALIASES.find_id(word), words)
    unknown_name = " ".join(name_words) or entry
    candidates = ruleset.alias_tables["condition"].list_keywords([*traits, *conditions])
    hint = _("A house rule can declare it, under [conditions].")
    raise build_unknown_name_error(_("“{word}” is not a trait."), unknown_name, candidates, hint)


def _parse_trait_exception(ruleset: Ruleset, word: str) -> str:
    """Return the id of the damage type or tag that `word` names, or raise `UserError`."""
    if exception_id := find_damage_type(ruleset, word) or find_tag(ruleset, word):
        return exception_id
    raise build_damage_type_error(ruleset, word)


def _require_ability_id(ruleset: Ruleset, word: str) -> str:
    if ability_id := ruleset.find_known_id("attack", word, ruleset.config.abilities):
        return ability_id
    candidates = ruleset.alias_tables["attack"].list_keywords(ruleset.config.abilities)
    hint = _("Write it as an attack line, or name it under “not played”.")
    raise build_unknown_name_error(_("“{word}” is not an ability of these rules."), word, candidates, hint)


def _parse_skill(ruleset: Ruleset, entry: str) -> tuple[str, int]:
    match = _SKILL_PATTERN.fullmatch(entry)
    if not match:
        raise UserError("“{text}” is not a skill: try stealth 40.", text=truncate_text(entry))
    return parse_skill_id(ruleset, match[1]), parse_integer(match[2])
