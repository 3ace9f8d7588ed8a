"""The importer for tables that have one combatant per row."""

import re
from collections.abc import Callable, Mapping
from itertools import chain
from statistics import median

from tracker.commands.import_warnings import (
    ABILITY_SCORES_INFERRED_EVENT,
    COLUMN_INFERRED_EVENT,
    FIRST_NUMBER_USED_EVENT,
    HP_FROM_HIT_DICE_EVENT,
    INITIATIVE_BONUSES_INFERRED_EVENT,
    PARTY_INFERRED_EVENT,
    SECTION_HEADING_INFERRED_EVENT,
    TABLE_TRANSPOSED_EVENT,
)
from tracker.commands.parsing.stats import CombatantSpecBuilder
from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import _, join_with_commas
from tracker.core.i18n.normalization import normalize_for_search, normalize_keyword, normalize_whitespace, truncate_text
from tracker.core.text.numbers import is_number, parse_integer, parse_number
from tracker.engine.combat import initiative
from tracker.engine.game_terms import (
    ABILITY_STATS,
    RESISTANCE_KEYS,
    SIDE_ALIASES,
    YES_NO_ALIASES,
    compute_ability_modifier,
)
from tracker.importers.attack_text import import_attack_text
from tracker.importers.cells import is_empty_cell, parse_number_cell
from tracker.importers.prose.features import Feature, import_features
from tracker.importers.prose.resistances import import_resistances
from tracker.importers.roster_builder import (
    ESSENTIAL_STAT_KEYS,
    ImportRecord,
    RosterBuilder,
    convert_challenge_to_level,
)
from tracker.importers.tabular.headers import (
    DAMAGE_COLUMN,
    HP_DICE_COLUMN,
    INITIATIVE_BONUS_COLUMN,
    MODIFIER_WORDS,
    NOTES_COLUMN,
    PLAYER_COLUMN,
    RANGED_WORDS,
    SCORE_WORDS,
    TO_HIT_COLUMN,
    get_column_stat_key,
    tokenize_header,
)
from tracker.importers.tabular.layout import TableColumn, TableLayout

_TOTAL_ROW_NAMES = {"total", "totals", "totaux"}
SIDE_HEADING_ALIASES = get_alias_table("side_heading")
# Unsigned ability values from this threshold up are more likely scores than modifiers.
_MIN_TYPICAL_SCORE = 8
# Columns with these keys contain prose as often as native syntax.
_PROSE_OR_LIST_KEYS = ("traits", "skills", "knows")
_NUMERIC_KEYS = ("hp", "max_hp", "init", "count", "reduction", INITIATIVE_BONUS_COLUMN, HP_DICE_COLUMN)
_SIGN_CHARACTERS = "+-−–"


class RosterTableImporter:
    """An importer that adds the rows of `layout` to `builder`. `heading` may set their side, as in "Monsters"."""

    def __init__(self, builder: RosterBuilder, layout: TableLayout, heading: str = "") -> None:
        self._builder = builder
        self._ruleset = builder.ruleset
        self._layout = layout
        self._heading = heading
        self._has_side_column = layout.find_column("side") is not None
        self._has_hp_column = bool(layout.find_column("hp") or layout.find_column("max_hp"))
        self._ability_score_column_indexes = self._infer_ability_score_indexes()
        initiative_column = layout.find_column("init")
        self._is_initiative_a_bonus = initiative_column is not None and any(
            cell.startswith("+") for cell in layout.list_non_empty_cells(initiative_column)
        )
        self._section_side = "party" if layout.is_party_table else ""

    def _infer_ability_score_indexes(self) -> set[int]:
        """Return the indexes of the ability columns whose scores must be converted to modifiers."""
        if not self._ruleset.uses_ability_modifiers:
            return set()
        columns = [
            column
            for column in self._layout.columns
            if column.key in ABILITY_STATS and not tokenize_header(column.title) & MODIFIER_WORDS
        ]
        labeled_indexes = {column.index for column in columns if tokenize_header(column.title) & SCORE_WORDS}
        unlabeled_columns = [column for column in columns if column.index not in labeled_indexes]
        rows = [[column.get_cell(row) for column in unlabeled_columns] for _row_number, row in self._layout.rows]
        if _has_scores_not_modifiers(rows):
            return {column.index for column in columns}
        return labeled_indexes

    def import_rows(
        self, extend_record: Callable[[ImportRecord], None] | None = None, *, should_record_columns: bool = True
    ) -> None:
        """Add each row to the builder, after `extend_record` has merged data from other tables into its record.

        Set `should_record_columns` for the table whose column mapping the user can correct with `columns=`.
        """
        self.finalize_and_report_columns()
        if should_record_columns:
            self._builder.column_mapping = tuple((column.title, column.key) for column in self._layout.columns)
        if self._heading and (section := _parse_side_heading([self._heading])):
            self._start_side_section(*section)
        for row_number, row in self._layout.rows:
            if row == self._layout.header:
                continue
            if section := _parse_side_heading(row):
                self._start_side_section(*section)
                continue
            try:
                if record := self.parse_row_and_report_inferences(row_number, row):
                    if extend_record:
                        extend_record(record)
                    self._builder.report_missing_stats(record, "hp")
                    self._builder.add_record(record)
            except UserError as error:
                self._builder.add_row_error(error)

    def finalize_and_report_columns(self) -> None:
        """Unmap a redundant player or HP dice column, and report ignored and inferred columns to the builder."""
        if self._layout.is_transposed:
            self._builder.report_inference(TABLE_TRANSPOSED_EVENT)
        for column in self._layout.columns:
            if self._is_redundant_column(column):
                column.key = ""
            title = column.title or f"#{column.index + 1}"
            if not column.key:
                if column.title or self._layout.list_non_empty_cells(column):
                    self._builder.ignored_labels[title] = None
            elif not column.is_exact_match and column.key != PLAYER_COLUMN:
                is_note = column.key == TO_HIT_COLUMN and not self._layout.find_column(DAMAGE_COLUMN)
                stat_key = get_column_stat_key(NOTES_COLUMN if is_note else column.key)
                self._builder.report_inference(COLUMN_INFERRED_EVENT, (column.index, title), column=title, key=stat_key)

    def _is_redundant_column(self, column: TableColumn) -> bool:
        if column.key == PLAYER_COLUMN:
            return self._has_side_column
        return column.key == HP_DICE_COLUMN and self._has_hp_column

    def _start_side_section(self, title: str, side: str) -> None:
        """Assign the following rows to `side`, unless the table has a side column."""
        if not self._has_side_column:
            self._section_side = side
            self._builder.report_inference(
                SECTION_HEADING_INFERRED_EVENT, title, row=truncate_text(normalize_whitespace(title)), side=side
            )

    def parse_row_and_report_inferences(self, row_number: int, row: list[str]) -> ImportRecord | None:
        """Convert `row` to a record and report any inference to the builder. Return None for an empty or totals row."""
        layout = self._layout
        location = _("column {row}", row=row_number) if layout.is_transposed else _("row {row}", row=row_number)
        column_count = max(len(layout.header), len(layout.columns))
        if "".join(row[column_count:]).strip():
            raise UserError(
                "{count} cells, but the header has {limit}: quote a value such as 14,5.",
                count=len(row),
                limit=column_count,
            ).with_location(location)
        cells = [
            (column, column.get_cell(row))
            for column in layout.columns
            if column.key and not is_empty_cell(column.get_cell(row))
        ]
        is_totals_row = any(
            column.key == "name" and normalize_keyword(text) in _TOTAL_ROW_NAMES for column, text in cells
        )
        if not cells or is_totals_row:
            return None

        record = ImportRecord(location)
        if self._section_side:
            record.values["side"] = self._section_side
        for column, text in cells:
            if layout.is_transposed:
                cell_location = join_with_commas([location, column.title])
            else:
                cell_location = _(
                    "{location}, column {column}", location=location, column=column.title or column.index + 1
                )
            record.value_locations[column.key] = cell_location
            try:
                self._import_cell(record, column, text)
            except UserError as error:
                if column.key in ESSENTIAL_STAT_KEYS:
                    raise error.with_location(cell_location) from None
                record.suspect_values.append(f"{column.title} “{truncate_text(normalize_whitespace(text))}”")
        self._merge_attack_columns(record, {column.key: text for column, text in cells})
        return record

    def _merge_attack_columns(self, record: ImportRecord, cells_by_key: Mapping[str, str]) -> None:
        """Combine separate to-hit and damage cells into one attack, named after the weapon if `record` has just one."""
        to_hit = cells_by_key.get(TO_HIT_COLUMN, "")
        damage = cells_by_key.get(DAMAGE_COLUMN, "")
        if damage:
            has_weapon_name = len(record.attacks) == 1 and not re.search("[0-9]", record.attacks[0])
            name = record.attacks.pop() if has_weapon_name else "Attack"
            sign = "+" if to_hit.isdecimal() else ""
            record.attacks.append(f"{name} {sign}{to_hit} {damage}")
        elif to_hit:
            record.notes.append(f"{self._ruleset.get_label('skill', 'attack').en} {to_hit}")

    def _import_cell(self, record: ImportRecord, column: TableColumn, text: str) -> None:
        ruleset = self._ruleset
        key = column.key
        if key in (TO_HIT_COLUMN, DAMAGE_COLUMN):
            return
        if key == "attacks" and key not in ruleset.config.stats:
            import_attack_text(ruleset, record, text, is_ranged=bool(tokenize_header(column.title) & RANGED_WORDS))
        elif key in _PROSE_OR_LIST_KEYS and not self._is_valid_stat_value(key, text):
            import_features(ruleset, record, [Feature(column.title, text, "trait")])
        elif key == NOTES_COLUMN:
            record.notes.append(f"{column.title}: {text}")
        elif key == PLAYER_COLUMN:
            if _is_player_character_cell(text):
                record.values["side"] = "party"
                self._builder.report_inference(PARTY_INFERRED_EVENT)
        elif key in RESISTANCE_KEYS and key in ruleset.extra_stat_plugins:
            import_resistances(ruleset, record, key, text)
        elif self._is_numeric_key(key):
            self._import_numeric_cell(record, column, text)
        else:
            record.values[key] = text

    def _is_valid_stat_value(self, key: str, text: str) -> bool:
        try:
            CombatantSpecBuilder(self._ruleset).set_field_from_text(key, text)
        except UserError:
            return False
        return True

    def _is_numeric_key(self, key: str) -> bool:
        default = self._ruleset.config.stats.get(key)
        return key in _NUMERIC_KEYS or (default is not None and not isinstance(default, bool))

    def _import_numeric_cell(self, record: ImportRecord, column: TableColumn, text: str) -> None:
        key = column.key
        cell = parse_number_cell(text)
        value = cell.value
        if key in ABILITY_STATS and cell.ability_modifier and self._ruleset.uses_ability_modifiers:
            value = cell.ability_modifier
        elif key in ("hp", "max_hp") and cell.damage_reduction and "reduction" in self._ruleset.extra_stat_plugins:
            record.values.setdefault("reduction", cell.damage_reduction)
        elif cell.note:
            self._builder.report_inference(FIRST_NUMBER_USED_EVENT, cell=truncate_text(normalize_whitespace(text)))
        if column.index in self._ability_score_column_indexes and not cell.ability_modifier:
            value = str(compute_ability_modifier(parse_integer(value)))
            self._builder.report_inference(ABILITY_SCORES_INFERRED_EVENT)

        if key == INITIATIVE_BONUS_COLUMN or (key == "init" and self._is_initiative_a_bonus):
            self._import_initiative_bonus(record, key, value)
        elif key == "init" and self._layout.find_column(INITIATIVE_BONUS_COLUMN) and is_number(value):
            record.initiative_override = value
        elif key == HP_DICE_COLUMN or (key == "hit_die" and not self._has_hp_column and value[:1].isdigit()):
            self._import_hit_dice(record, key, value)
        elif key in ("hp", "max_hp") and re.fullmatch("[0-9]+ *- *[0-9]+", value):
            raise UserError("“{text}” could be a range, a date or a sum: write one number, or 8/12.", text=value)
        else:
            record.values[key] = convert_challenge_to_level(value) if key == "level" else value

    def _import_hit_dice(self, record: ImportRecord, key: str, value: str) -> None:
        """Store `value` as the HP formula. A bare dice count, as in `3+1`, takes the ruleset's default hit die."""
        hit_die = self._ruleset.config.stats["hit_die"]
        record.values["hp"] = re.sub("^[0-9]+(?= *(?:[-+]|$))", rf"\g<0>{hit_die}", value)
        record.value_locations["hp"] = record.value_locations[key]
        self._builder.report_inference(HP_FROM_HIT_DICE_EVENT)

    def _import_initiative_bonus(self, record: ImportRecord, key: str, value: str) -> None:
        if is_number(value):
            if not isinstance(parse_number(value), int):
                raise UserError("this column holds bonuses, such as +2, and “{text}” cannot be one.", text=value)
            value = initiative.format_initiative_formula(self._ruleset, f"{parse_integer(value):+d}")
            self._builder.report_inference(INITIATIVE_BONUSES_INFERRED_EVENT)
        if key == "init" or "init" not in record.values:
            record.values["init"] = value
            record.value_locations["init"] = record.value_locations[key]


def _has_scores_not_modifiers(rows: list[list[str]]) -> bool:
    """Return whether the ability cells in `rows` are scores rather than modifiers."""
    if any(cell[0] in _SIGN_CHARACTERS for cell in chain.from_iterable(rows) if not is_empty_cell(cell)):
        return False
    all_numbers = []
    for row in rows:
        matches = (re.match("[0-9]{1,4}", cell) for cell in row)
        numbers = [int(match[0]) for match in matches if match]
        if sum(1 for number in numbers if number >= _MIN_TYPICAL_SCORE) > 1:
            return True
        all_numbers += numbers
    return bool(all_numbers) and median(all_numbers) >= _MIN_TYPICAL_SCORE


def _parse_side_heading(row: list[str]) -> tuple[str, str] | None:
    """Return the title and side of `row` if its only non-blank cell names a side, such as "Monsters"."""
    title, *other_cells = [cell.strip(" \t-=*:") for cell in row if cell.strip()] or [""]
    if other_cells:
        return None
    side = SIDE_HEADING_ALIASES.find_id(title)
    if not side and title.isupper() and len(row) > 1:
        side = SIDE_ALIASES.find_id(title)
    return (title, side) if side else None


def _is_player_character_cell(text: str) -> bool:
    """Return whether the player cell `text` marks a player character."""
    return (
        YES_NO_ALIASES.find_id(text) != "no"
        and SIDE_ALIASES.find_id(text) != "foe"
        and normalize_for_search(text) not in ("gm", "mj", "dm")
    )
