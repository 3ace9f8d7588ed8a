"""The importer for tables that have one action per row."""

import re
from collections.abc import Sequence

from tracker.engine.combat.effect_parser import find_damage_type
from tracker.engine.ruleset import Ruleset
from tracker.importers.attack_text import format_unplayed_tokens
from tracker.importers.cells import is_empty_cell
from tracker.importers.prose import multiattack
from tracker.importers.prose.features import Feature, import_features
from tracker.importers.roster_builder import ImportRecord
from tracker.importers.tabular.headers import ATTACK_WORDS, DAMAGE_COLUMN, TO_HIT_COLUMN, tokenize_header
from tracker.importers.tabular.layout import NumberedRow, TableColumn

# The name of an action and the other cells of its row.
type ActionRow = tuple[str, list[tuple[TableColumn, str]]]

_REACH_WORDS = {"range", "reach", "portee", "allonge"}
_TO_HIT_WORDS = {*ATTACK_WORDS, "hit", "bonus", "mod", "att", "touche"}
_TO_HIT_PATTERN = re.compile(r"[-+][0-9]+|[0-9]+ ?%")
_AVERAGE_AND_DICE_PATTERN = re.compile(r"^[0-9]+ ?\(([0-9]*d[^()]{1,20})\)")


def import_action_rows(ruleset: Ruleset, record: ImportRecord, rows: Sequence[ActionRow]) -> None:
    features = [_convert_or_report_action_row(ruleset, record, name, cells) for name, cells in rows]
    import_features(ruleset, record, filter(None, features))


def is_to_hit_column(column: TableColumn, rows: Sequence[NumberedRow]) -> bool:
    """Return whether `column` has a header such as Attack, Hit or Bonus and only values such as +4 in `rows`."""
    if not tokenize_header(column.title) & _TO_HIT_WORDS:
        return False
    cells = column.list_non_empty_cells(rows)
    return bool(cells) and all(map(_TO_HIT_PATTERN.fullmatch, cells))


def _convert_or_report_action_row(
    ruleset: Ruleset, record: ImportRecord, name: str, cells: list[tuple[TableColumn, str]]
) -> Feature | None:
    """Return the action `name` as a feature, or None if it is unsupported. Unparsed `cells` are noted in `record`."""
    to_hit = ""
    damage = ""
    is_ranged = False
    unparsed_cells = []
    cells = [(column, text) for column, text in cells if not is_empty_cell(text)]
    for column, text in cells:
        if column.key == TO_HIT_COLUMN:
            to_hit = f"+{text}" if text.isdecimal() else text
        elif column.key == DAMAGE_COLUMN:
            damage = _AVERAGE_AND_DICE_PATTERN.sub(r"\1", text)
        elif damage and find_damage_type(ruleset, text):
            damage += f" {text}"
        elif tokenize_header(column.title) & _REACH_WORDS:
            is_ranged = bool(re.search("[0-9] ?/ ?[0-9]", text))
            record.notes.append(f"{name}, {column.title}: {text}")
        else:
            unparsed_cells.append(text)

    unparsed_text = " ".join(unparsed_cells)
    if multiattack.is_multiattack_title(name) or not (to_hit or damage):
        return Feature(name, " ".join(filter(None, [to_hit, damage, unparsed_text])))
    if unparsed_cells or not damage:
        record.notes.append(f"{name}. " + ", ".join(f"{column.title}: {text}" for column, text in cells))
    if damage and (to_hit or not unparsed_cells):
        tokens = [to_hit, damage, "ranged" if is_ranged else "", *format_unplayed_tokens(unparsed_text)]
        return Feature(name, "", fallback_ability_line=" ".join(filter(None, tokens)))
    # Without a to-hit, the unparsed cells may describe a saving throw, so a plain attack could be wrong.
    record.unsupported_features.append(name)
    return None
