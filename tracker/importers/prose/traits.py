"""Import of the stat block traits that the ruleset defines, matched by name."""

import re

from tracker.core.i18n.alias_files import get_alias_table
from tracker.engine.ruleset import Ruleset
from tracker.importers.prose import patterns
from tracker.importers.prose.actions import parse_action_text
from tracker.importers.prose.resistances import extract_damage_types
from tracker.importers.roster_builder import ImportRecord

_TRAIT_ALIASES = get_alias_table("imported_trait")
_TEMPORARY_HP_PATTERN = re.compile(r"temporary hit points|points de vie temporaires", re.IGNORECASE)
_UNSUPPORTED_CLAUSE_PATTERN = re.compile(r"dies only|ne meurt que|bonus action|action bonus", re.IGNORECASE)


def try_import_trait(ruleset: Ruleset, record: ImportRecord, name: str, text: str) -> bool:
    """Add the trait `name` to `record`. Return False if `ruleset` does not define it or `text` cannot be parsed."""
    config = ruleset.config
    name = name.partition(" (")[0]
    trait_id = _TRAIT_ALIASES.find_id(name) or ruleset.alias_tables["condition"].find_id(name, config.traits) or ""
    is_defined = trait_id in config.traits or (trait_id == "unhealing" and trait_id in config.conditions)
    if not is_defined:
        return False
    arguments = _parse_trait_arguments(ruleset, trait_id, text)
    if arguments is None:
        return False

    record.traits.append(f"{trait_id} {arguments}".strip())
    if trait_id == "unhealing" and _TEMPORARY_HP_PATTERN.search(text):
        counter_id = ruleset.find_known_id("counter", "temporary HP", config.counters)
        if counter_id:
            record.values["immune"] = ",".join(filter(None, [record.values.get("immune"), counter_id]))
    if _UNSUPPORTED_CLAUSE_PATTERN.search(text):
        # Regeneration itself is supported, so its label identifies the part that is not.
        record.unsupported_features.append(f"{name} (0 HP)" if trait_id == "regeneration" else name)
        record.notes.append(f"{name}. {text}")
    return True


def _parse_trait_arguments(ruleset: Ruleset, trait_id: str, text: str) -> str | None:
    """Return the text that follows `trait_id` on a sheet, or None if `text` lacks a required value."""
    if trait_id == "regeneration":
        return _parse_regeneration(ruleset, text)
    if trait_id == "sneak_attack":
        match = re.search(r"\b([0-9]{1,2})d6\b", text)
        return match[1] if match else None
    definition = ruleset.config.traits.get(trait_id)
    if definition and definition.takes_attack_options:
        return _parse_on_hit_outcome(ruleset, text)
    return ""


def _parse_regeneration(ruleset: Ruleset, text: str) -> str | None:
    first_sentence, _separator, remainder = text.partition(". ")
    amount = re.search("[0-9]+", first_sentence)
    if not amount:
        return None
    damage_types = " ".join(dict.fromkeys(extract_damage_types(ruleset, remainder)))
    return f"{amount[0]} unless {damage_types}" if damage_types else amount[0]


def _parse_on_hit_outcome(ruleset: Ruleset, text: str) -> str | None:
    """Return the tokens that a trait such as Charge adds to an attack, by parsing `text` as a dummy attack's hit."""
    outcome = re.split(r"same turn,|même tour,", text)[-1]
    sentences = [
        sentence for sentence in patterns.split_sentences(outcome) if not _UNSUPPORTED_CLAUSE_PATTERN.search(sentence)
    ]
    line = parse_action_text(ruleset, f"+0 to hit. Hit: {' '.join(sentences)}").ability_line
    line = line.removeprefix("+0 ").replace(" then ", " ")
    if not line:
        return None
    return f"plus {line}" if line[0].isdigit() else line
