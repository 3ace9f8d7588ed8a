"""Import of the six ability scores, their saving throws and the stats derived from them."""

import re
from collections.abc import Mapping
from contextlib import suppress

from tracker.core.dice.distributions import compute_non_negative_mean
from tracker.core.dice.formula import parse_formula
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import normalize_for_search
from tracker.engine.combat import initiative
from tracker.engine.ruleset import Ruleset
from tracker.importers.cells import format_cell_value
from tracker.importers.roster_builder import ImportRecord, get_ability_score_key

ABILITY_SCORE_KEYS = ("str", "dex", "con", "int", "wis", "cha")
_KEYS_BY_FRENCH_ABBREVIATION = {"for": "str", "sag": "wis"}


def import_modifiers_and_saves(
    ruleset: Ruleset, record: ImportRecord, modifiers: Mapping[str, int], saves: Mapping[str, object]
) -> None:
    """Store `modifiers` and `saves` in `record`, and set its initiative if the ruleset's formula ignores dexterity."""
    if ruleset.uses_ability_modifiers:
        record.values |= {get_ability_score_key(ruleset, ability): str(value) for ability, value in modifiers.items()}
    elif modifiers:
        record.notes.append(" ".join(f"{ability.upper()} {value:+d}" for ability, value in modifiers.items()))
    for ability, value in saves.items():
        set_stat_or_add_note(ruleset, record, f"{ability}_save", value)
    if "dex" in modifiers and "dex" not in ruleset.config.initiative.variables:
        record.values.setdefault("init", initiative.format_initiative_formula(ruleset, f"{modifiers['dex']:+d}"))


def set_stat_or_add_note(ruleset: Ruleset, record: ImportRecord, name: str, value: object) -> None:
    """Store the save or skill `name` as a stat if `ruleset` derives it from an ability, and otherwise as a note."""
    stats = ruleset.config.stats
    key = ruleset.alias_tables["stat"].find_id(name, stats) or ""
    defaults_to_another_stat = str(stats.get(key)) in stats
    if defaults_to_another_stat:
        record.values[key] = format_cell_value(value)
    else:
        record.notes.append(f"{name.replace('_', ' ')} {value}")


def import_save_or_skill_bonuses(ruleset: Ruleset, record: ImportRecord, text: str, *, are_saving_throws: bool) -> None:
    """Add the bonuses in `text`, such as `Dex +5, Con +3` or `Stealth +4`, to `record`."""
    for label, bonus in re.findall(r"([^\W\d][^\d,;:+-]{1,30}?):? ?([-+]? ?[0-9]{1,3})", text):
        abbreviation = normalize_for_search(label)[:3]
        ability = _KEYS_BY_FRENCH_ABBREVIATION.get(abbreviation, abbreviation)
        name = f"{ability}_save" if are_saving_throws and ability in ABILITY_SCORE_KEYS else label.strip()
        set_stat_or_add_note(ruleset, record, name, bonus.replace(" ", ""))


def report_hit_dice_mismatch(record: ImportRecord, stated_hp: str, hit_dice: str) -> None:
    """Add a suspect value to `record` if `stated_hp` is not the mean of `hit_dice`. The HP are left unchanged."""
    with suppress(UserError, ValueError):
        if abs(compute_non_negative_mean(parse_formula(hit_dice.replace(" ", ""))) - int(stated_hp)) > 1:
            record.suspect_values.append(f"{stated_hp} ≠ {hit_dice}")
