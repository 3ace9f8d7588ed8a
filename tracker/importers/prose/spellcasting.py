"""Import of spell lists. Spells that the ruleset does not define are reported as unsupported."""

import re
from contextlib import suppress
from itertools import zip_longest

from msgspec.structs import replace

from tracker.core.text.numbers import parse_integer
from tracker.engine import bestiary
from tracker.engine.combat.abilities import SLOT_LEVEL_VARIABLE
from tracker.engine.combat.ability_parser import get_ruleset_ability
from tracker.engine.combat.ability_scaling import bind_step_variables
from tracker.engine.combat.ability_serializer import format_ability_line
from tracker.engine.ruleset import Ruleset
from tracker.importers.roster_builder import ImportRecord, find_ability_score_key

# A spell save DC is this base plus the spell attack bonus.
BASE_SAVE_DC = 8

_TITLE_PATTERN = re.compile(r"spellcasting|incantation|sorts innés|lanceur de sorts", re.IGNORECASE)
_STAT_PATTERNS = {
    "spell_dc": re.compile(
        r"(?:DC|DD)(?: d[eu] (?:jet de )?sauvegarde)?(?: des sorts| contre ses sorts)? ([0-9]{1,2})"
    ),
    "spell_attack": re.compile(r"\+([0-9]{1,2}) (?:to hit|(?:pour|au) toucher)"),
    "caster_level": re.compile(r"([0-9]{1,2})\w\w.level spellcaster|lanceu\w{1,2} de sorts de niveau ([0-9]{1,2})"),
}
_ABILITY_PATTERN = re.compile(r"\b(Intelligence|Wisdom|Charisma|Sagesse|Charisme)\b")
_LIST_HEADER_PATTERN = re.compile(
    r"(?:Cantrips|Sorts mineurs|Tours de magie)(?: ?\([^()]{1,20}\))? ?:|(?P<at_will>At will|À volonté) ?:"
    r"|(?P<uses_per_day>[1-9])/(?:day|jour)(?: each| chacun)? ?:"
    r"|(?:(?P<level>[1-9])\w{1,3} (?:level|niveau)|Niveau (?P<french_level>[1-9])) ?\((?P<slots>[0-9]) \w{1,14}\) ?:",
    re.IGNORECASE,
)


def is_spellcasting_title(title: str) -> bool:
    return _TITLE_PATTERN.search(title) is not None


def is_spell_list_start(line: str) -> bool:
    return _LIST_HEADER_PATTERN.match(line) is not None


def import_spellcasting(ruleset: Ruleset, record: ImportRecord, name: str, text: str) -> None:
    """Add the stats, slots and spells in `text`, the description of the feature `name`, to `record`."""
    headers = list(_LIST_HEADER_PATTERN.finditer(text))
    record.notes.append(f"{name}. {text}")
    if not headers or "spell_dc" not in ruleset.config.stats:
        record.unsupported_features.append(name)
        return
    _import_spellcasting_stats(ruleset, record, text[: headers[0].start()])
    for header, next_header in zip_longest(headers, headers[1:]):
        if header["slots"]:
            record.counters.append(f"slot{header['level'] or header['french_level']} {header['slots']}")
        is_innate = bool(header["at_will"] or header["uses_per_day"])
        end = next_header.start() if next_header else len(text)
        for spell_name in _split_spell_names(text[header.end() : end]):
            import_spell(ruleset, record, spell_name, is_innate=is_innate, uses_per_day=header["uses_per_day"])


def _split_spell_names(text: str) -> list[str]:
    """Return the comma-separated names in `text`, ignoring parentheticals and any trailing sentence or footnote."""
    text = re.sub(r"\([^()]{0,80}\)", "", text)
    spell_list = re.split(r"\.|\*\s*(?=[A-Z])", text)[0]
    return list(filter(None, (name.strip(" *-•") for name in spell_list.split(","))))


def _import_spellcasting_stats(ruleset: Ruleset, record: ImportRecord, text: str) -> None:
    for key, pattern in _STAT_PATTERNS.items():
        if match := pattern.search(text):
            record.values.setdefault(key, match[match.lastindex or 1])
    with suppress(KeyError, ValueError):  # The DC may be missing, or arbitrary text if it came from a table.
        record.values.setdefault("spell_attack", str(int(record.values["spell_dc"]) - BASE_SAVE_DC))
    if match := _ABILITY_PATTERN.search(text):
        ability = find_ability_score_key(ruleset, match[1])
        if ability and ability in record.values:
            record.values.setdefault("spell_mod", record.values[ability])


def import_spell(
    ruleset: Ruleset, record: ImportRecord, name: str, *, is_innate: bool = False, uses_per_day: str | None = None
) -> None:
    """Add the spell `name` to `record`. An innate spell costs no slot and may be limited to `uses_per_day`."""
    abilities = ruleset.config.abilities
    spell_id = ruleset.find_known_id("attack", name, abilities)
    if not spell_id:
        if not bestiary.is_harmless_spell(ruleset, name):
            record.unsupported_features.append(name[:1].upper() + name[1:])
        return
    spell = get_ruleset_ability(ruleset, spell_id)
    if is_innate and (uses_per_day or spell.cost.slot_level is not None):
        cost = replace(spell.cost, counters=(), limit=parse_integer(uses_per_day or "0"), period="night")
        steps = tuple(
            bind_step_variables(step, {SLOT_LEVEL_VARIABLE: spell.cost.slot_level or 0}) for step in spell.steps
        )
        innate_spell = replace(spell, cost=cost, steps=steps, upcast_dice=None, upcast_attack_roll_count=0)
        record.attacks.append(format_ability_line(innate_spell))
    else:
        record.known_abilities.append(spell_id)
