"""Parsers for the values of a combatant's fields and stats, and the builder that collects them into a spec."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

from msgspec.structs import replace

from tracker.commands.spec import CombatantSpec, StatChange
from tracker.core import limits
from tracker.core.dice.formula import IDENTIFIER_PATTERN, Formula, parse_amount_formula, parse_formula
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import normalize_whitespace, truncate_text
from tracker.core.limits import validate_text_length
from tracker.core.model.combatant import Combatant, Side, StatValue
from tracker.core.model.names import parse_name
from tracker.core.text.numbers import is_number, parse_integer, parse_number
from tracker.core.text.suggestions import build_unknown_name_error
from tracker.engine.combat import ability_parser, counters, initiative
from tracker.engine.combat.ability_line_syntax import split_attack_lines
from tracker.engine.combat.character_entries import CharacterEntriesPlugin, with_level_from_entries
from tracker.engine.game_terms import (
    ABILITY_STATS,
    RESERVED_ADD_OPTION_KEYS,
    SHEET_KEYS,
    SIDE_ALIASES,
    YES_NO_ALIASES,
    compute_ability_modifier,
)
from tracker.engine.roles import StatParserRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.sheet.character_layers import PROFICIENCY_STAT
from tracker.engine.stat_formulas import parse_stat_formula

_SIGN_BY_OPERATOR = {"+": 1, "-": -1}
_ASSIGNMENT_OPERATOR_BY_SIGN = {1: "+=", -1: "-=", 0: "="}
_MAX_ABILITY_MODIFIER = 10
AUTO_ALIASES = get_alias_table("auto")
# Average hit points followed by hit dice, as in `84 (8d10+40)`.
_AVERAGE_WITH_DICE_PATTERN = re.compile(r"^\s*([0-9]+)\s*\(.*d.*\)\s*$")


def list_stat_keys(ruleset: Ruleset) -> list[str]:
    """Return every key that `add` and `set` accept under `ruleset`, except counter names."""
    return list(
        dict.fromkeys([*RESERVED_ADD_OPTION_KEYS, *SHEET_KEYS, *ruleset.extra_stat_plugins, *ruleset.config.stats])
    )


def is_boolean_key(ruleset: Ruleset, key: str) -> bool:
    if key in ruleset.config.stats:
        return isinstance(ruleset.config.stats[key], bool)
    return key in ("hidden", "minion", "marker", "squad")


def find_imported_stat_key(ruleset: Ruleset, word: str) -> str | None:
    """Return the stat key for a column or a field of another tool's file, whose free text cannot name a pack's ids."""
    key = find_stat_key(ruleset, word)
    plugin = ruleset.extra_stat_plugins.get(key or "")
    is_pack_entry = isinstance(plugin, CharacterEntriesPlugin) or (
        key == PROFICIENCY_STAT and key not in ruleset.stats_in_use
    )
    return None if is_pack_entry else key


@lru_cache(maxsize=256)
def find_stat_key(ruleset: Ruleset, word: str) -> str | None:
    """Return the stat key of which `word` is an alias, or None if `ruleset` has no such key."""
    key = ruleset.alias_tables["stat"].find_id(word, ruleset.config.stats)
    return key if key in list_stat_keys(ruleset) else None


def validate_max_hp(maximum: Formula) -> None:
    """Raise `UserError` if `maximum` is a constant below 1. Dice are accepted, since a low roll is clamped to 1."""
    if not maximum.pools and maximum.compute_total() < 1:
        raise UserError("Maximum HP {value} is too low: expected at least 1.", value=maximum.compute_total())


def infer_ability_scores(ruleset: Ruleset, unsigned_abilities: Mapping[str, int]) -> dict[str, int]:
    """Return the modifier stats in `unsigned_abilities` if any is so high that they must be scores, else none."""
    candidates = {key: value for key, value in unsigned_abilities.items() if ruleset.is_modifier_stat(key)}
    return candidates if max(candidates.values(), default=0) > _MAX_ABILITY_MODIFIER else {}


class CombatantSpecBuilder:
    """A builder that parses and validates the fields of a `CombatantSpec` from text.

    In a trigger's command, formulas can reference `variable_names`. The counters of `counter_owners` are valid keys.
    """

    def __init__(
        self, ruleset: Ruleset, variable_names: Collection[str] = (), counter_owners: Sequence[Combatant] = ()
    ) -> None:
        self._ruleset = ruleset
        self._variable_names = variable_names
        self._counter_owners = counter_owners
        self._fields: dict[str, Any] = {}
        self._stats: dict[str, StatValue] = {}
        self._changes: list[StatChange] = []
        self._reset_keys: list[str] = []

    def is_field_set(self, key: str) -> bool:
        return key in self._fields or key in self._stats

    def build_spec(self) -> CombatantSpec:
        """Return the spec of the fields set so far, or raise `UserError` if its hit points are inconsistent."""
        spec = CombatantSpec(
            **self._fields,
            stats=with_level_from_entries(self._ruleset, self._stats),
            changes=tuple(self._changes),
            reset_keys=tuple(self._reset_keys),
        )
        hp = spec.hp
        max_hp = spec.max_hp
        if max_hp and not max_hp.pools:
            validate_max_hp(max_hp)
            if hp and not hp.pools and hp.compute_total() > max_hp.compute_total():
                raise UserError(
                    "{hp} HP is more than the maximum, {max_hp}.", hp=hp.compute_total(), max_hp=max_hp.compute_total()
                )
        return spec

    def build_from_pairs(self, pairs: Iterable[tuple[str, str]], *, is_editing: bool) -> CombatantSpec:
        """Return the spec for the `(key, value)` `pairs` of a command line. If `is_editing`, `hp=+5` means `hp+=5`."""
        unsigned_abilities: dict[str, int] = {}
        for raw_key, text in pairs:
            sign = _SIGN_BY_OPERATOR.get(raw_key[-1], 0)
            word = raw_key[:-1] if sign else raw_key
            key, is_counter = self._resolve_stat_or_counter_key(word)
            if is_editing and key in ("hp", "max_hp") and text.lstrip().startswith("+") and not sign:
                sign = 1
                text = text.lstrip().removeprefix("+")
            if key == "attacks" and self.is_field_set(key) and key not in self._ruleset.config.stats:
                sign = 1  # `abilities=` is an alias of `attacks=`, and a line can have both.
            if not sign and self.is_field_set(key):
                raise UserError("“{word}” is given twice.", word=truncate_text(word))
            with prefix_errors(word):
                if not sign and not is_counter and self._is_reset(key, text):
                    self._reset_keys.append("max_hp" if key == "hp" else key)
                elif sign or is_counter or self._is_runtime_formula(key, text):
                    self._parse_and_add_stat_change(key, sign, text, is_counter=is_counter)
                else:
                    self.set_field_from_text(key, text)
            value = self._stats.get(key)
            if not sign and key in ABILITY_STATS and isinstance(value, int) and text.lstrip()[:1].isdecimal():
                unsigned_abilities[key] = value
        scores = infer_ability_scores(self._ruleset, unsigned_abilities)
        self._stats |= {key: compute_ability_modifier(score) for key, score in scores.items()}
        spec = self.build_spec()
        # A trigger's command comes from a file, so its attacks are exempt from the stricter validation.
        typed_attacks = () if self._variable_names else (*(spec.attacks or ()), *spec.more_attacks)
        return replace(spec, ability_scores=scores, user_entered_attacks=typed_attacks)

    def _resolve_stat_or_counter_key(self, word: str) -> tuple[str, bool]:
        """Return the key that `word` denotes and whether it is a counter, or raise `UserError`."""
        ruleset = self._ruleset
        if counter_name := ruleset.find_known_id("counter", word, ruleset.config.counters):
            return counter_name, True
        key = find_stat_key(ruleset, word)
        # A combatant's own counter takes precedence over a plugin's extra stat and over an unused stat.
        is_unused_stat = key in ruleset.config.stats and key not in ruleset.stats_in_use
        if key and key not in ruleset.extra_stat_plugins and not is_unused_stat:
            return key, False
        owned_counter_names = (name for owner in self._counter_owners for name in owner.counters)
        if counter_name := ruleset.alias_tables["counter"].find_id(word, owned_counter_names):
            return counter_name, True
        if key:
            return key, False
        raise _build_unknown_key_error(ruleset, word)

    def _is_reset(self, key: str, text: str) -> bool:
        """Return whether `key=text` removes the typed value of a stat, so that it is derived again."""
        return (key in self._ruleset.config.stats or key in ("hp", "max_hp")) and bool(AUTO_ALIASES.find_id(text))

    def _is_numeric_key(self, key: str) -> bool:
        default = self._ruleset.config.stats.get(key)
        if isinstance(default, str):
            return not parse_formula(default).pools
        return key in ("hp", "max_hp", "init", *self._ruleset.non_negative_stats) or type(default) is int

    def _is_runtime_formula(self, key: str, text: str) -> bool:
        """Return whether the value `text` of `key` is a trigger formula that must be evaluated at execution time."""
        if not self._variable_names or key == "init":
            return False
        return self._is_numeric_key(key) and IDENTIFIER_PATTERN.search(text.lower()) is not None

    def _parse_and_add_stat_change(self, key: str, sign: int, text: str, *, is_counter: bool) -> None:
        if key == "attacks" and sign > 0 and key not in self._ruleset.config.stats:
            attack_lines = parse_attack_lines(self._ruleset, text)
            self._fields["more_attacks"] = (*self._fields.get("more_attacks", ()), *attack_lines)
        elif is_counter or self._is_numeric_key(key):
            if self._variable_names:
                amount = parse_stat_formula(self._ruleset, text, self._variable_names)
            else:
                amount = parse_amount_formula(text)
            self._changes.append(StatChange(key, sign, amount, is_counter))
        else:
            raise UserError(
                "cannot apply {operator}{value} to a non-numeric stat: use =.",
                operator=_ASSIGNMENT_OPERATOR_BY_SIGN[sign],
                value=truncate_text(text),
            )

    def set_field_from_text(self, key: str, text: str) -> None:
        """Parse `text` and store it as the value of `key`, or raise `UserError`."""
        ruleset = self._ruleset
        text = text.strip()
        if key in ruleset.config.stats or key in ruleset.extra_stat_plugins:
            self._stats[key] = parse_stat_value(ruleset, key, text)
        elif key == "hp" and "/" in text:
            if self.is_field_set("max_hp"):
                raise UserError("“{word}” is given twice.", word="max_hp")
            hp_text, max_hp_text = text.split("/", maxsplit=1)
            self._fields |= {"hp": _parse_hit_points(hp_text), "max_hp": _parse_hit_points(max_hp_text)}
        else:
            self._fields[key] = _parse_field_value(ruleset, key, text)


def _build_unknown_key_error(ruleset: Ruleset, word: str) -> UserError:
    """Return the error for `word`, which is either the stat of a disabled plugin or not a stat at all."""
    stat_aliases = ruleset.alias_tables["stat"]
    key = stat_aliases.find_id(word)
    if key and any(key in plugin_type.extra_stats for plugin_type in ruleset.catalog.plugin_types):
        return ruleset.build_unsupported_error(
            ruleset.get_label("stat", key), lambda other_ruleset: key in other_ruleset.extra_stat_plugins
        )
    valid_keys = stat_aliases.list_keywords(list_stat_keys(ruleset))
    return build_unknown_name_error(_("“{word}” is not a stat."), word, valid_keys, _("Try hp, init, side or level."))


def _parse_field_value(ruleset: Ruleset, key: str, text: str) -> object:
    """Parse `text` as the value of the `CombatantSpec` field `key`."""
    match key:
        case "name":
            return parse_name(text)
        case "count":
            text = text.lstrip("xX×")
            return parse_amount_formula(str(parse_integer(text, 1)) if is_number(text) else text)
        case "hp" | "max_hp":
            return _parse_hit_points(text)
        case "init":
            return parse_initiative(ruleset, text)
        case "side":
            return parse_side(text)
        case "squad":
            text = text or "no"
            return _parse_boolean(text) if YES_NO_ALIASES.find_id(text) else parse_name(text)
        case "notes":
            return parse_note(text)
        case "attacks":
            return parse_attack_lines(ruleset, text)
        case "counters":
            return counters.parse_counters(ruleset, text)
    return _parse_boolean(text)


# Stats, attacks and hit points are cached because the combatants of a large roster share the same values.
@lru_cache(maxsize=256)
def parse_stat_value(ruleset: Ruleset, key: str, text: str) -> StatValue:
    """Parse `text` as the value of the stat `key`, whose plugin or default value determines its type."""
    plugin = ruleset.extra_stat_plugins.get(key)
    if isinstance(plugin, StatParserRole):
        return plugin.parse_extra_stat(ruleset, key, text)
    default = ruleset.config.stats[key]
    if isinstance(default, bool):
        return _parse_boolean(text)
    if isinstance(default, int):
        minimum = 0 if key in ruleset.non_negative_stats else -limits.MAX_NUMBER
        return parse_integer(text.removesuffix("%"), minimum)
    allows_dice = bool(parse_formula(default).pools)
    if is_number(text):
        return f"d{parse_integer(text, 1)}" if key == "hit_die" else parse_integer(text)
    variable_names = [name for name, value in ruleset.config.stats.items() if not isinstance(value, str)]
    formula = parse_stat_formula(ruleset, text, variable_names)
    if formula.pools and not allows_dice:
        raise UserError("“{text}” contains dice: expected a number.", text=truncate_text(text))
    return formula.text


@lru_cache(maxsize=64)
def parse_attack_lines(ruleset: Ruleset, text: str) -> tuple[str, ...]:
    """Split `text` into attack lines, and raise `UserError` if one is invalid under `ruleset`."""
    validate_text_length(text, limits.MAX_NOTE_LENGTH)
    lines = split_attack_lines(text)
    for line in lines:
        ability_parser.parse_ability(ruleset, line)
    return lines


def parse_note(text: str) -> str:
    validate_text_length(text, limits.MAX_NOTE_LENGTH)
    return normalize_whitespace(text)


@lru_cache(maxsize=64)
def _parse_hit_points(text: str) -> Formula:
    return parse_number_or_dice(_AVERAGE_WITH_DICE_PATTERN.sub(r"\1", text))


def parse_number_or_dice(text: str) -> Formula:
    """Parse `text` as a formula without variables. Its value can be negative."""
    formula = parse_formula(str(parse_integer(text)) if is_number(text) else text)
    formula.compute_bounds()  # Raises if the formula has variables.
    return formula


def parse_initiative(ruleset: Ruleset, text: str) -> int | float | str:
    """Parse `text` as a fixed score, a bonus such as `+2`, or a formula. An empty `text` is returned unchanged."""
    if not text:
        return ""
    if text.startswith("+"):
        text = initiative.format_initiative_formula(ruleset, text)
    if is_number(text):
        return parse_number(text)
    return parse_stat_formula(ruleset, text).text


def parse_side(text: str) -> Side:
    side = SIDE_ALIASES.find_id(text)
    if not side:
        valid_sides = SIDE_ALIASES.list_keywords(SIDE_ALIASES.ids)
        raise build_unknown_name_error(_("“{word}” is not a side."), text, valid_sides, _("Try party, ally or foe."))
    return cast(Side, side)


def _parse_boolean(text: str) -> bool:
    answer = YES_NO_ALIASES.find_id(text)
    if not answer:
        raise UserError("“{text}” is neither yes nor no.", text=truncate_text(text))
    return answer == "yes"
