"""Import of the named features of a stat block as abilities, traits, notes or unsupported features."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.parsing.tokenizer import quote_word
from tracker.core import limits
from tracker.core.i18n.normalization import normalize_whitespace, truncate_text
from tracker.engine.ruleset import Ruleset
from tracker.importers.cells import format_attack_name, sanitize_and_truncate_for_attack_line, strip_markup
from tracker.importers.prose import multiattack, patterns
from tracker.importers.prose.actions import parse_action_text
from tracker.importers.prose.spellcasting import import_spellcasting, is_spellcasting_title
from tracker.importers.prose.traits import try_import_trait
from tracker.importers.roster_builder import ImportRecord

type FeatureSection = Literal["trait", "action", "bonus", "reaction", "legendary"]

_MAX_FEATURES = 500
_DEFAULT_LEGENDARY_ACTION_COUNT = 3
# Each key is a token template, formatted with the groups of its pattern.
_USAGE_LIMIT_PATTERNS = {
    "recharge={}": re.compile(r"Recharge ([1-6])(?: ?- ?6)?", re.IGNORECASE),
    "limit={}/night": re.compile(r"([1-9]) ?/ ?(?:day|jour)", re.IGNORECASE),
    "limit=1/nap": re.compile(r"Recharges? (?:after|après) (?:a|un) (?:short|repos court)", re.IGNORECASE),
    "limit=1/night": re.compile(r"Recharges? (?:after|après) (?:a|un) (?:long|repos long)", re.IGNORECASE),
    "limit=1/turn": re.compile(r"1 ?/ ?(?:turn|tour)", re.IGNORECASE),
}
_LEGENDARY_COST_PATTERN = re.compile(r"(?:Costs|co[uû]te) ([1-9])", re.IGNORECASE)
_PARENTHETICAL_PATTERN = re.compile(r" ?\(([^()]{1,80})\)")
_MAGIC_WEAPONS_PATTERN = re.compile(r"weapon attacks are magical|attaques [^.]{0,30}sont magiques", re.IGNORECASE)
_LEGENDARY_RESISTANCE_PATTERN = re.compile(r"Legendary Resistance|Résistance légendaire", re.IGNORECASE)
_PARRY_PATTERN = re.compile(r"(?:adds|ajoute) ([0-9]) (?:to (?:its|his|her) AC|à sa CA)", re.IGNORECASE)
_ATTACK_REFERENCE_PATTERN = re.compile(
    r"(?:makes|uses|effectue|utilise|fait) (?:an?|one|its|une|sa|son) (?:attack with its |attaque (?:de "
    r"|d['’]|avec s\w{1,2} ))?"
    r"([^\W\d]{1,20}(?: [^\W\d]{1,20})?)",
    re.IGNORECASE,
)
# Features that change no value beyond those already in the stat block.
_DESCRIPTIVE_FEATURE_PATTERN = re.compile(
    r"included in the attack|inclus dans l|polymorph|métamorphose|objects and structures", re.IGNORECASE
)


class Feature(Struct, frozen=True):
    """A named trait or action of a stat block."""

    # The name with any parenthesized suffix, such as `Breath (Recharge 5-6)`.
    title: str
    text: str
    section: FeatureSection = "action"
    # Structured data that some formats provide. Both are used only if `text` does not state the values.
    fallback_ability_line: str = ""
    multiattack_steps: Sequence[tuple[str, int]] = ()
    # Features with the same group name share one recharge.
    recharge_group: str = ""


def import_features(
    ruleset: Ruleset, record: ImportRecord, features: Iterable[Feature], legendary_action_count: int = 0
) -> None:
    """Add `features` to `record`. A `legendary_action_count` of 0 selects the default."""
    normalized_features = [
        replace(
            feature,
            title=normalize_whitespace(strip_markup(feature.title)),
            text=normalize_whitespace(strip_markup(feature.text[: limits.MAX_NOTE_LENGTH])),
        )
        for feature in islice(features, _MAX_FEATURES)
    ]
    importer = _FeatureImporter(ruleset, record, normalized_features)
    importer.import_features(legendary_action_count or _DEFAULT_LEGENDARY_ACTION_COUNT)


def _format_feature_name(feature: Feature) -> str:
    """Return the title of `feature` as an attack name, without parenthesized usage limits or costs."""
    name = _PARENTHETICAL_PATTERN.sub(lambda match: "" if _is_usage_or_cost(match[1]) else match[0], feature.title)
    return format_attack_name(name)


def _is_usage_or_cost(text: str) -> bool:
    return any(pattern.search(text) for pattern in (*_USAGE_LIMIT_PATTERNS.values(), _LEGENDARY_COST_PATTERN))


class _FeatureImporter:
    """A single-use importer for the features of one creature, which may refer to each other."""

    def __init__(self, ruleset: Ruleset, record: ImportRecord, features: Sequence[Feature]) -> None:
        self._ruleset = ruleset
        self._record = record
        self._features = features
        # The line of each ability, without its name.
        self._ability_lines_by_name: dict[str, str] = {}
        self._has_magic_weapons = "magical" in ruleset.config.tags and any(
            _MAGIC_WEAPONS_PATTERN.search(feature.text) for feature in features
        )

    def import_features(self, legendary_action_count: int) -> None:
        multiattacks = [feature for feature in self._features if multiattack.is_multiattack_title(feature.title)]
        other_features = [feature for feature in self._features if feature not in multiattacks]
        # Actions come first because the other sections refer to them.
        for feature in sorted(other_features, key=lambda feature: feature.section != "action"):
            self._import_feature(feature)
        regular_lines = {
            name: line for name, line in self._ability_lines_by_name.items() if "uses=legendary" not in line
        }
        for feature in multiattacks:
            steps = multiattack.parse_multiattack_steps(feature.text, regular_lines, feature.multiattack_steps)
            if steps:
                name = _format_feature_name(feature)
                self._record.attacks.append(f"{name}: {multiattack.format_multiattack_steps(steps)}")
            self._add_feature_as_note(
                feature, is_supported=bool(steps) and not multiattack.has_unsupported_clause(feature.text)
            )
        self._record.attacks += [f"{name} {line}" for name, line in self._ability_lines_by_name.items()]
        if len(regular_lines) < len(self._ability_lines_by_name):
            self._record.counters.append(f"legendary {legendary_action_count}/{legendary_action_count} turn")

    def _add_feature_as_note(self, feature: Feature, *, is_supported: bool = True) -> None:
        self._record.notes.append(f"{feature.title}. {feature.text}".strip())
        if not is_supported:
            self._record.unsupported_features.append(_format_feature_name(feature).strip("“”"))

    def _import_feature(self, feature: Feature) -> None:
        name = _format_feature_name(feature)
        if is_spellcasting_title(name):
            import_spellcasting(self._ruleset, self._record, name, feature.text)
        elif _LEGENDARY_RESISTANCE_PATTERN.match(name):
            self._add_ability(feature, "reaction saves=pass once")
        elif line := _convert_parry_to_ability_line(feature):
            self._add_ability(feature, line)
        elif feature.section == "trait" and try_import_trait(self._ruleset, self._record, name, feature.text):
            return
        elif self._is_already_reflected_in_stats(feature):
            self._add_feature_as_note(feature)
        elif line := self._find_referenced_attack_line(feature):
            self._add_ability(feature, line)
        else:
            self._import_action_text(feature)

    def _is_already_reflected_in_stats(self, feature: Feature) -> bool:
        if _DESCRIPTIVE_FEATURE_PATTERN.search(feature.text):
            return True
        return self._has_magic_weapons and _MAGIC_WEAPONS_PATTERN.search(feature.text) is not None

    def _find_referenced_attack_line(self, feature: Feature) -> str | None:
        """Return the line of the attack that `feature` makes, if it is a legendary action that refers to one."""
        if feature.section != "legendary" or patterns.find_saving_throw_phrase(feature.text):
            return None
        reference = _ATTACK_REFERENCE_PATTERN.search(feature.text)
        if not reference:
            return None
        name = multiattack.find_attack_name(reference[1], self._ability_lines_by_name)
        return self._ability_lines_by_name[name].replace(" free", "") if name else None

    def _import_action_text(self, feature: Feature) -> None:
        result = parse_action_text(self._ruleset, feature.text)
        line = result.ability_line
        if not line and not patterns.DAMAGE_PATTERN.search(feature.text):
            line = feature.fallback_ability_line
        if not line:
            is_rules_trait = feature.section == "trait" and patterns.has_combat_rules(feature.text)
            self._add_feature_as_note(feature, is_supported=not result.unsupported_sentences and not is_rules_trait)
            return
        if feature.section in ("trait", "reaction") and not patterns.TO_HIT_PATTERN.search(feature.text):
            # The feature has a roll, but only the GM can determine when it triggers.
            if "save=" in line:
                self._add_ability(feature, f"reaction {line}")
            self._add_feature_as_note(feature, is_supported=False)
            return
        if result.ability_line and result.unsupported_sentences:
            line += (
                f' unplayed="{truncate_text(sanitize_and_truncate_for_attack_line(result.unsupported_sentences[0]))}"'
            )
        if self._has_magic_weapons and line[0] in "+-" and " magical" not in line:
            line += " magical"
        self._add_ability(feature, line)
        if not result.is_fully_parsed and feature.text:
            self._add_feature_as_note(feature)

    def _add_ability(self, feature: Feature, line: str) -> None:
        """Store `line` with the usage and cost of `feature`, or report `feature` if its name is already used."""
        name = _format_feature_name(feature)
        tokens = [line]
        for template, pattern in _USAGE_LIMIT_PATTERNS.items():
            if match := pattern.search(feature.title):
                tokens.append(template.format(*match.groups()))
                break
        if feature.recharge_group and "recharge=" in tokens[-1]:
            tokens.append(f"shares={quote_word(feature.recharge_group)}")
        if feature.section == "legendary":
            cost = _LEGENDARY_COST_PATTERN.search(feature.title)
            tokens.append(f"uses=legendary:{cost[1]}" if cost else "uses=legendary")
            if name in self._ability_lines_by_name:
                name = format_attack_name(f"{name.strip('“”')} (legendary)")
        elif feature.section == "bonus" or self._is_used_before_multiattack(name):
            tokens.append("free")
        if name in self._ability_lines_by_name:
            self._add_feature_as_note(feature, is_supported=False)
        else:
            self._ability_lines_by_name[name] = " ".join(tokens)

    def _is_used_before_multiattack(self, name: str) -> bool:
        """Return whether a multiattack opens with `name`, as in "The dragon can use its Frightful Presence"."""
        texts = (feature.text.lower() for feature in self._features if multiattack.is_multiattack_title(feature.title))
        return any(
            re.match(rf"[^,.:]{{1,30}} (?:can use its|uses|peut utiliser sa) {re.escape(name.lower())}", text)
            for text in texts
        )


def _convert_parry_to_ability_line(feature: Feature) -> str | None:
    """Return the ability line of `feature` if it is a reaction that adds to armor class."""
    if feature.section != "reaction":
        return None
    match = _PARRY_PATTERN.search(feature.text)
    return f"reaction defense=+{match[1]} once limit=1/turn" if match else None
