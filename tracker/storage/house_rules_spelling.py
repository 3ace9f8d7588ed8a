"""Normalization of hand-written house rules to the canonical spelling of their keys, names and values."""

import datetime
import re
from collections.abc import Mapping
from typing import Any

from tracker.core.dice.formula import IDENTIFIER_PATTERN
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import (
    normalize_keyword,
    normalize_whitespace,
    truncate_text,
)
from tracker.core.model.names import parse_name
from tracker.core.text.numbers import is_number, parse_integer, parse_number
from tracker.core.text.suggestions import build_value_error, reject_likely_typo
from tracker.engine import modifiers
from tracker.engine.game_terms import (
    CONDITION_NOUN_ALIASES,
    RESERVED_ADD_OPTION_KEYS,
    RESISTANCE_KEYS,
    ROLL_KINDS,
    YES_NO_ALIASES,
)
from tracker.engine.ruleset import Ruleset
from tracker.engine.situation import PREDICATE_NAME_CATEGORIES
from tracker.engine.stat_changes import split_predicate

KEY_ALIASES = get_alias_table("house_rules_key")
# The sections whose keys are names that the user can add to, with the alias category of the built-in names.
_CATEGORY_BY_SECTION = {
    "stats": "stat",
    "conditions": "condition",
    "items": "item",
    "armors": "armor",
    "skills": "skill",
    "modifiers": "skill",
    "counters": "counter",
    "triggers": "trigger",
    "tables": "table",
    "traits": "condition",
    "abilities": "attack",
    "bonuses": "stat",
    "classes": "class",
    "subclasses": "subclass",
    "species": "species",
    "equipment": "equipment",
    "forms": "option",
    "summons": "option",
    "refills": "counter",
    "variants": "variant",
}
# The keys whose value is one name.
_CATEGORY_BY_NAME_KEY = {
    "then": "condition",
    "while": "condition",
    "unless": "condition",
    "shown_with": "condition",
    "uses": "counter",
    "class": "class",
}
# The keys whose value is a list of names.
_CATEGORY_BY_LIST_KEY = {
    **dict.fromkeys(("on", "prepared_by", "sheet", "unpenalized", "fails_saves", "advantage", "disadvantage"), "stat"),
    **dict.fromkeys(("cures", "clears", "includes"), "condition"),
    **dict.fromkeys(("damage_types", *RESISTANCE_KEYS), "damage_type"),
    **dict.fromkeys(("advantage_against", "disadvantage_against", "critical_against"), "skill"),
    "made_from": "item",
    **dict.fromkeys(("proficient", "expertise", "keeps"), "stat"),
    "knows": "attack",
    "traits": "condition",
    "types": "creature_type",
}
_COMMAND_KEYS = ("do", "pass", "fail", "full")
_FREE_TEXT_KEYS = (
    "note", "refused", "prosthesis", "game", "summary", "label", "text", "en", "fr", "name", "extends", "theme",
    "hook_attack", "line", "range", "area", "casting_time", "names", "exempt",
)  # fmt: skip

type _KeyPath = tuple[str, ...]


def _is_section_entry_path(key_path: _KeyPath) -> bool:
    """Return whether `key_path` denotes a named entry of a section, such as `conditions.poison`."""
    return len(key_path) == 2 and key_path[0] in _CATEGORY_BY_SECTION


class HouseRulesNormalizer:
    """A converter of the keys, names and values in a house rules document to their canonical spelling."""

    def __init__(self, base_ruleset: Ruleset, document: Mapping[str, Any]) -> None:
        self._alias_tables = base_ruleset.alias_tables
        self._base_stats = base_ruleset.config.stats
        # The names that `document` declares, by category. Conditions and traits share a category.
        self._declared_names: dict[str, list[str]] = {}
        for key, entries in document.items():
            section = KEY_ALIASES.find_id(key) or key
            if section in _CATEGORY_BY_SECTION and isinstance(entries, Mapping):
                names = self._declared_names.setdefault(_CATEGORY_BY_SECTION[section], [])
                names.extend(self._normalize_entry_name(section, raw_name, {}) for raw_name in entries)

    def normalize_value(self, value: Any, base_value: Any, key_path: _KeyPath) -> Any:
        """Return the canonical form of `value`. `base_value` is the value at `key_path` in the extended ruleset."""
        key = key_path[-1] if key_path else ""
        is_entry = _is_section_entry_path(key_path)
        if key_path[-2:-1] == ("variants",):
            return value  # The parser of a line accepts any spelling.
        if key_path == ("monsters",):
            return _normalize_monsters(value)
        if isinstance(value, str) and len(key_path) > 3 and key_path[-2] in ("stats", "bonuses", "counters"):
            return self._normalize_modifier_value("", value)
        if isinstance(value, Mapping):
            return self._normalize_table(value, base_value if isinstance(base_value, Mapping) else {}, key_path)
        if isinstance(value, list | str) and not is_entry:
            if len(key_path) == 4 and key_path[-2] == "modifiers":  # section.entry.modifiers.key
                separator = "," if key in RESISTANCE_KEYS else ";"
                text = separator.join(map(str, value)) if isinstance(value, list) else value
                return self._normalize_modifier_value(key, text)
            if (references := self._try_normalize_commands_or_names(value, key_path)) is not None:
                return references
        if isinstance(value, list):
            base_item = base_value[0] if isinstance(base_value, list) and base_value else None
            return [self.normalize_value(item, base_item, key_path) for item in value]
        if isinstance(base_value, Mapping) and ("enabled" in base_value or is_entry):  # poison = true
            return {"enabled": self.normalize_value(value, True, (*key_path, "enabled"))}
        with prefix_errors(".".join(key_path)):
            return self._normalize_scalar(value, base_value, "" if is_entry else key)

    def _normalize_table(
        self, table: Mapping[str, Any], base_table: Mapping[str, Any], key_path: _KeyPath
    ) -> dict[str, Any]:
        if key_path == ("words",):
            return dict(table)
        if len(key_path) == 2 and key_path[0] in ("conditions", "traits"):
            table = _with_nested_modifiers(table)
        normalized_table = {}
        for raw_key, value in table.items():
            key = self._normalize_key(raw_key, base_table, key_path)
            if key in normalized_table:
                raise UserError(
                    "duplicate key “{key}”: expected each key once, in any spelling.", key=truncate_text(raw_key)
                ).with_location(".".join((*key_path, key)))
            normalized_table[key] = self.normalize_value(value, base_table.get(key), (*key_path, key))
        return normalized_table

    def _try_normalize_commands_or_names(self, value: list[Any] | str, key_path: _KeyPath) -> object:
        """Normalize commands and names, which must not be parsed as numbers or booleans. Return None for other keys."""
        key = key_path[-1]
        items = [value] if isinstance(value, str) else value
        if key in _COMMAND_KEYS or key_path[-2:-1] == ("natural",):
            return items
        if key in _CATEGORY_BY_NAME_KEY and isinstance(value, str):
            return self._find_canonical_id(_CATEGORY_BY_NAME_KEY[key], value) or normalize_whitespace(value)
        is_trigger_hook = key == "on" and key_path[0] == "triggers"
        if key in _CATEGORY_BY_LIST_KEY and not is_trigger_hook:
            category = _CATEGORY_BY_LIST_KEY[key]
            return [self._normalize_list_item(category, item) if isinstance(item, str) else item for item in items]
        return None

    def _normalize_list_item(self, category: str, raw_name: str) -> str:
        name = normalize_whitespace(raw_name).lower()
        if name in ROLL_KINDS:
            return name
        stem, _separator, number = normalize_whitespace(raw_name).rpartition(" ")
        if (
            number.isdecimal()
            and not self._find_canonical_id(category, raw_name)
            and (stem_id := self._find_canonical_id(category, stem))
        ):
            return f"{stem_id} {number}"  # A trait with its value.
        return self._find_canonical_id(category, raw_name) or name

    def _find_canonical_id(self, category: str, raw_name: str) -> str | None:
        return self._alias_tables[category].find_id(raw_name, self._declared_names.get(category, ()))

    def _normalize_entry_name(self, section: str, raw_name: str, base_table: Mapping[str, Any]) -> str:
        """Return the id of the entry `raw_name` in `section`."""
        entry_id = self._alias_tables[_CATEGORY_BY_SECTION[section]].find_id(raw_name, base_table)
        if section in ("stats", "bonuses"):
            # An alias of a stat that the extended ruleset lacks is a new stat of the user's.
            if entry_id and (entry_id in self._base_stats or entry_id in RESERVED_ADD_OPTION_KEYS):
                return entry_id
            return parse_name(raw_name).lower()
        if section == "modifiers":
            return self._normalize_modifier_key(raw_name)
        if not entry_id:
            return parse_name(raw_name)
        is_noun = CONDITION_NOUN_ALIASES.find_id(raw_name) == entry_id
        if section == "conditions" and is_noun and normalize_keyword(raw_name) != normalize_keyword(entry_id):
            return parse_name(raw_name)
        return entry_id

    def _normalize_modifier_key(self, raw_key: str) -> str:
        """Return the id of a modifier key, skill or stat. Raise `UserError` if `raw_key` is a likely typo of a key."""
        if key := modifiers.MODIFIER_KEY_ALIASES.find_id(raw_key) or self._alias_tables["skill"].find_id(raw_key):
            return key
        stat_names = [*self._base_stats, *self._declared_names.get("stat", ())]
        if stat_name := self._alias_tables["stat"].find_id(raw_key, stat_names):
            return stat_name
        reject_likely_typo(raw_key, modifiers.MODIFIER_KEY_ALIASES.ids)
        return parse_name(raw_key)

    def _normalize_modifier_value(self, key: str, text: str) -> int | str:
        """Return `text` as an integer, or with each damage type, tag, condition and stat replaced by its id."""
        entries = [split_predicate(entry.strip()) for entry in text.split(";")]
        if len(entries) == 1 and not entries[0][1]:
            return self._normalize_plain_modifier_value(key, text)
        return "; ".join(
            " if ".join(
                filter(
                    None, [str(self._normalize_plain_modifier_value(key, value)), self._normalize_predicate(predicate)]
                )
            )
            for value, predicate in entries
        )

    def _normalize_predicate(self, text: str) -> str:
        def normalize_name(match: re.Match[str]) -> str:
            names = (self._find_canonical_id(category, match[0]) for category in PREDICATE_NAME_CATEGORIES)
            return next(filter(None, names), match[0])

        return IDENTIFIER_PATTERN.sub(normalize_name, normalize_whitespace(text).lower())

    def _normalize_plain_modifier_value(self, key: str, text: str) -> int | str:
        if is_number(text):
            return parse_integer(text)
        if key == "inflicts":
            return self._find_canonical_id("condition", text) or normalize_whitespace(text)
        expression = normalize_whitespace(text).lower()
        if key in RESISTANCE_KEYS:
            categories = ["damage_type", "tag", "condition"]
            expression = re.sub(r"\s*,\s*", ",", expression)
        else:
            categories = ["stat", "damage_type"]

        def normalize_identifier(match: re.Match[str]) -> str:
            is_last_word = match.end() == len(expression) and expression[: match.start()].endswith(" ")
            prefers_damage_type = key == "deals" and is_last_word
            for category in reversed(categories) if prefers_damage_type else categories:
                if canonical_id := self._find_canonical_id(category, match[0]):
                    return canonical_id
            return match[0]

        if keyword := modifiers.MODIFIER_KEYWORD_ALIASES.find_id(text):
            return keyword
        return IDENTIFIER_PATTERN.sub(normalize_identifier, expression)

    def _normalize_key(self, raw_key: str, base_table: Mapping[str, Any], key_path: _KeyPath) -> str:
        if key_path and key_path[-1] in _CATEGORY_BY_SECTION and not _is_section_entry_path(key_path):
            return self._normalize_entry_name(key_path[-1], raw_key, base_table)
        candidates = (
            KEY_ALIASES.find_id(raw_key, base_table),
            *(self._alias_tables[category].find_id(raw_key) for category in ("mechanic", "part", "colour")),
        )
        if base_key := next((candidate for candidate in candidates if candidate in base_table), None):
            return base_key
        snake_case_key = normalize_whitespace(raw_key).lower().replace(" ", "_").replace("-", "_")
        return KEY_ALIASES.find_id(raw_key) or snake_case_key

    def _normalize_scalar(self, value: object, base_value: object, key: str) -> object:
        if isinstance(value, datetime.time):
            return value.isoformat("seconds")
        if not isinstance(value, str | int | float):
            raise build_value_error(value, _("a quoted string"), _("a number"), "true", "false")
        if key in _FREE_TEXT_KEYS or isinstance(value, bool):
            return value
        text = normalize_whitespace(str(value))
        may_be_boolean = (
            isinstance(base_value, bool) or key == "enabled" or (base_value is None and not is_number(text))
        )
        if may_be_boolean and (answer := YES_NO_ALIASES.find_id(text)):
            return answer == "yes"
        if is_number(text) or isinstance(value, float):
            return parse_number(text)
        if key == "value" and (part_id := self._alias_tables["part"].find_id(text)):
            return part_id
        return text.lower()


def _normalize_monsters(monsters: object) -> object:
    """Return `monsters` with canonical `label` and `enabled` keys. The parser of `add` reads the others as they are."""
    if not isinstance(monsters, Mapping):
        return monsters

    def normalize_key(raw_key: str) -> str:
        key = KEY_ALIASES.find_id(raw_key)
        return key if key in ("label", "enabled") else raw_key

    return {
        name: {normalize_key(key): value for key, value in entry.items()} if isinstance(entry, Mapping) else entry
        for name, entry in monsters.items()
    }


def _with_nested_modifiers(condition: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return `condition` with the modifiers written among its own keys, as in a command, moved under `modifiers`."""
    inline_modifiers = {
        key: value
        for key, value in condition.items()
        if modifiers.MODIFIER_KEY_ALIASES.find_id(key) not in (None, *RESISTANCE_KEYS)
    }
    nested_modifiers = condition.get("modifiers", {})
    if not inline_modifiers or not isinstance(nested_modifiers, Mapping):
        return condition
    other_fields = {key: value for key, value in condition.items() if key not in inline_modifiers}
    return other_fields | {"modifiers": {**nested_modifiers, **inline_modifiers}}
