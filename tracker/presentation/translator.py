"""The translator, which formats messages as text in one language."""

import gettext
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from string import Formatter
from typing import Any

from tracker.core.dice.formula import IDENTIFIER_PATTERN, Check, Formula
from tracker.core.dice.predicates import Predicate
from tracker.core.duration import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE, Duration, DurationFormula
from tracker.core.i18n.messages import BilingualText, Message, Translatable, _, ngettext
from tracker.core.i18n.normalization import sanitize_text
from tracker.engine.combat.counters import REFILL_PERIOD_ALIASES
from tracker.engine.combat.effect_parser import UNLESS_ALIASES
from tracker.engine.game_terms import GENDER_ALIASES, SIDE_ALIASES, YES_NO_ALIASES, AliasTables, get_term_label
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import TARGET_DEFENSE_VARIABLE
from tracker.engine.situation import PREDICATE_NAME_CATEGORIES, TARGET_PREFIX
from tracker.presentation.inflection import CONDITION_PHRASE_KINDS, apply_french_elision, describe_condition_state
from tracker.rulesets.loader import PLUGIN_CATALOG

LANGUAGE_NAMES = {"en": "English", "fr": "Français"}
GETTEXT_DOMAIN = "tracker"
LOCALE_DIRECTORY = Path(__file__).parent / "locale"

_COMPARISON_SIGNS = {"<=": "≤", ">=": "≥"}
_EMPTY_VALUE_TEXT = "—"
# The kinds of alias table that are searched for an id, in priority order.
_SUBJECT_KINDS = ("damage_type", "tag", "stat", "condition", "counter")
_CHARACTER_KINDS = ("class", "subclass", "species", "equipment", "creature_type")
_SHEET_KINDS = ("armor", "part", "counter", "item", *_SUBJECT_KINDS, "attack", *_CHARACTER_KINDS)
_KINDS_BY_GROUP = {"subject": _SUBJECT_KINDS, "modifier": ("skill", "stat", "action", "counter")}
_VARIABLE_KINDS = ("counter", "stat", "condition")
_PERCENTAGE_PATTERN = re.compile(r"(?P<whole>\w+)\*(?P<percent>[0-9]+)/100")
_SHEET_ID_PATTERN = re.compile(r"(?<![\w=])[^\W\d]\w*")
_LIST_COMMA_PATTERN = re.compile(r",(?=\D)\s?")
_DURATION_UNITS = (
    (SECONDS_PER_DAY, _("{n} d")),
    (SECONDS_PER_HOUR, _("{n} h")),
    (SECONDS_PER_MINUTE, _("{n} min")),
    (1, _("{n} s")),
)
# Keyed by the unit's length in seconds. The key 0 stands for rounds.
_ROLLED_DURATION_TEMPLATES = {
    0: _("{dice} rounds"),
    1: _("{dice} seconds"),
    SECONDS_PER_MINUTE: _("{dice} minutes"),
    SECONDS_PER_HOUR: _("{dice} hours"),
    SECONDS_PER_DAY: _("{dice} days"),
}
_FORMULA_IDENTIFIER_LABELS = {
    "damage": _("damage"),
    "overflow": _("overflow"),
    "critical": _("critical"),
    "excepted": _("an exception"),
    "natural": _("the dice"),
    "margin": _("the margin"),
    "and": _("and"),
    "or": _("or"),
    "not": _("not"),
    TARGET_DEFENSE_VARIABLE: _("the target’s defense"),
}


def describe_duration(seconds: int, max_units: int = len(_DURATION_UNITS)) -> Message:
    """Describe `seconds` with at most `max_units` consecutive units, starting at the largest nonzero one."""
    parts: list[Message] = []
    for unit_seconds, template in _DURATION_UNITS:
        count, seconds = divmod(seconds, unit_seconds)
        if count or parts:
            parts.append(template.with_values(n=count))
    nonzero_parts = [part for part in parts[:max_units] if part.values["n"]]
    return _("{parts:words}", parts=nonzero_parts or [_("{n} s", n=0)])


def format_time_of_day(clock: int) -> str:
    """Format `clock`, in seconds, as `HH:MM:SS`."""
    hours, seconds = divmod(clock % SECONDS_PER_DAY, SECONDS_PER_HOUR)
    minutes, seconds = divmod(seconds, SECONDS_PER_MINUTE)
    return f"{hours:02}:{minutes:02}:{seconds:02}"


@cache
def _parse_template(template: str) -> list[tuple[str, str | None, str]]:
    """Return each literal text of `template`, with the name and the format spec of the field that follows it."""
    return [(literal, name, spec or "") for literal, name, spec, _conversion in Formatter().parse(template)]


class Translator:
    """A callable that formats a `Translatable` in `language`.

    Only the application's templates are parsed. User text is always a field value, so its braces stay literal.
    """

    def __init__(self, language: str, alias_tables: AliasTables) -> None:
        self.language = language
        self._alias_tables = alias_tables
        if language == "en":
            self._gettext_catalog = gettext.NullTranslations()
        else:
            self._gettext_catalog = gettext.translation(GETTEXT_DOMAIN, LOCALE_DIRECTORY, [language])
        # Keyed by the format spec that templates use, as in `{seconds:span}`.
        self._formatters_by_spec: dict[str, Callable[[Any], str]] = {
            "span": lambda seconds: self(describe_duration(seconds)),
            "clock": self._format_day_and_time,
            "chance": self._format_probability,
            "comparison": lambda operator: _COMPARISON_SIGNS.get(operator, operator),
            "stats": self._format_stat_keys,
            "counter": self._format_counter_name,
            "predicate": self._format_predicate,
            "term": self._format_qualified_term,
            "value": self._format_stat_value,
            "rounds": lambda count: self(ngettext("{n} round", "{n} rounds", count)),
            "strikes": lambda count: self(ngettext("{n} strike", "{n} strikes", count)),
            "bars": lambda parts: self._join_values(parts, "|"),
            "words": lambda parts: self._join_values(parts, " "),
            "dots": lambda parts: self._join_values(parts, " · "),
            "parts": lambda parts: self._join_values(parts, self(_("; "))),
            "or": self._format_alternatives,
            "formula": self._format_formula,
            "ids": self._format_sheet_value,
            "combatants": lambda count: self(ngettext("{n} combatant comes in", "{n} combatants come in", count)),
            **{kind: partial(self._format_condition_state, kind) for kind in CONDITION_PHRASE_KINDS},
        }

    def __call__(self, message: Translatable) -> str:
        if isinstance(message, str):
            return sanitize_text(message)
        if isinstance(message, BilingualText):
            return sanitize_text(message.fr if self.language == "fr" else message.en)
        values = message.values
        count = values.get("n")
        if message.plural_template and isinstance(count, int):
            template = self._gettext_catalog.ngettext(message.template, message.plural_template, count)
        else:
            template = self._gettext_catalog.gettext(message.template)
        if not values:
            return template
        text = ""
        for literal, name, format_spec in _parse_template(template):
            field_text = self.format_field(values[name], format_spec) if name else ""
            text += apply_french_elision(literal, field_text) if self.language == "fr" else literal
            text += field_text
        return text

    def format_field(self, value: Any, format_spec: str) -> str:
        """Format `value`. `format_spec` names a custom formatter or an alias table, or is a standard format spec."""
        if format_spec in self._formatters_by_spec:
            return self._formatters_by_spec[format_spec](value)
        if format_spec in self._alias_tables:
            return self(get_term_label(self._alias_tables, format_spec, value))
        match value:
            case str() | Message() | BilingualText():
                return self(value)
            case int():
                return format(value, format_spec)
            case list() | tuple():
                return self._join_values(value, ", ")
            case float():
                return f"{value:.10g}".replace(".", "," if self.language == "fr" else ".")
            case Formula() | Check() | Predicate():
                return self._format_formula(value.text)
            case Duration() | DurationFormula():
                return self._format_duration(value)
        return sanitize_text(format(value, format_spec))

    def _format_day_and_time(self, clock: int) -> str:
        return self(_("Day {day} {time}", day=clock // SECONDS_PER_DAY + 1, time=format_time_of_day(clock)))

    def _format_stat_keys(self, keys: str) -> str:
        """Replace the comma-separated stat `keys` with their labels, joined by `+`."""

        def translate_key(match: re.Match[str]) -> str:
            return self(self._alias_tables["stat"].get_label(match[0])).replace("_", " ")

        return IDENTIFIER_PATTERN.sub(translate_key, sanitize_text(keys)).replace(",", "+")

    def _format_counter_name(self, name: str) -> str:
        kind = "counter" if name in self._alias_tables["counter"].entries else "item"
        return self(self._alias_tables[kind].get_label(name))

    def _format_formula(self, text: str) -> str:
        if match := _PERCENTAGE_PATTERN.fullmatch(text):
            return self(
                _("{percent}% of {whole}", percent=match["percent"], whole=self._format_formula(match["whole"]))
            )
        text = IDENTIFIER_PATTERN.sub(self._translate_formula_identifier, sanitize_text(text))
        # Every comma is followed by a space, since `1,36` is a decimal number in French.
        return re.sub(", ?", ", ", text).replace("<=", "≤").replace(">=", "≥").replace("*", "×")

    def _translate_formula_identifier(self, match: re.Match[str]) -> str:
        identifier = match[0]
        if label := _FORMULA_IDENTIFIER_LABELS.get(identifier):
            return self(label)
        kind = self._find_term_kind(identifier, _VARIABLE_KINDS) or "stat"
        return self(self._alias_tables[kind].get_label(identifier))

    def _format_predicate(self, text: str) -> str:
        def translate_name(match: re.Match[str]) -> str:
            name = match[0].removeprefix(TARGET_PREFIX)
            kind = self._find_term_kind(name, PREDICATE_NAME_CATEGORIES)
            label = self._alias_tables[kind].get_label(name) if kind else _FORMULA_IDENTIFIER_LABELS.get(name, name)
            return self(label if name == match[0] else _("the target’s {what}", what=label))

        return IDENTIFIER_PATTERN.sub(translate_name, sanitize_text(text)).replace("<=", "≤").replace(">=", "≥")

    def _find_term_kind(self, key: str, kinds: Iterable[str]) -> str | None:
        """Return the first of `kinds` whose alias table contains `key`."""
        return next((kind for kind in kinds if key in self._alias_tables[kind].entries), None)

    def _format_condition_state(self, phrase_kind: str, state: tuple[str, str]) -> str:
        condition, gender = state
        label = get_term_label(self._alias_tables, "condition", condition)
        return self(describe_condition_state(phrase_kind, label, gender, self.language))

    def _format_sheet_value(self, value: object) -> str:
        """Format the stored sheet `value`, replacing each id in it with its label."""
        text = _LIST_COMMA_PATTERN.sub(", ", self.format_field(value, ""))
        return _SHEET_ID_PATTERN.sub(self._translate_sheet_id, text) or _EMPTY_VALUE_TEXT

    def _translate_sheet_id(self, match: re.Match[str]) -> str:
        key = match[0]
        sheet_tables = [self._alias_tables[kind] for kind in _SHEET_KINDS]
        for alias_table in (YES_NO_ALIASES, GENDER_ALIASES, UNLESS_ALIASES, *sheet_tables, REFILL_PERIOD_ALIASES):
            if key in alias_table.entries:
                return self(alias_table.get_label(key))
        return key.replace("_", " ")

    def _format_duration(self, duration: Duration | DurationFormula) -> str:
        if isinstance(duration, Duration):
            return self._formatters_by_spec["rounds" if duration.in_rounds else "span"](duration.amount)
        if not duration.formula.pools and not duration.formula.variables:
            return self._format_duration(duration.compute_max_duration())
        return self(_ROLLED_DURATION_TEMPLATES[duration.unit_seconds].with_values(dice=duration.formula))

    def _format_qualified_term(self, term: str) -> str:
        """Format `term`, which has the form `kind:id`. A key of `_KINDS_BY_GROUP` stands for any of its kinds."""
        kind, _separator, key = term.partition(":")
        if kind in _KINDS_BY_GROUP:
            kind = self._find_term_kind(key, _KINDS_BY_GROUP[kind]) or ""
        return self.format_field(key, kind if kind in self._alias_tables else "")

    def _format_stat_value(self, value: object) -> str:
        if isinstance(value, str):
            for alias_table in (YES_NO_ALIASES, SIDE_ALIASES):
                if value in alias_table.entries:
                    return self(alias_table.get_label(value))
        return self.format_field(value, "") or _EMPTY_VALUE_TEXT

    def _join_values(self, values: Iterable[object], separator: str) -> str:
        return separator.join([self.format_field(value, "") for value in values])

    def _format_alternatives(self, values: Sequence[object]) -> str:
        *leading_values, last_value = values
        if not leading_values:
            return self.format_field(last_value, "")
        return self(_("{others} or {last}", others=leading_values, last=last_value))

    def _format_probability(self, probability: float) -> str:
        """Format `probability` as a percentage, which is never rounded to 0% or 100%."""
        percent: int | str = round(probability * 100)
        if percent == 0 and probability > 0:
            percent = "<1"
        elif percent == 100 and probability < 1:
            percent = ">99"
        return self(_("{figure}%", figure=percent))


@lru_cache(maxsize=32)
def get_translator(language: str, ruleset: Ruleset | None = None) -> Translator:
    """Return the cached translator for `language`, which also knows the terms of `ruleset` if one is given."""
    return Translator(language, ruleset.alias_tables if ruleset else PLUGIN_CATALOG.alias_tables)
