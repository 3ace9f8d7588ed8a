"""Import of files that contain one or more tables.

Roster tables define combatants. Every other table either extends those combatants or is reported as ignored.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from tracker.commands.import_warnings import OTHER_WORKSHEETS_EVENT
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import normalize_for_search, normalize_whitespace, truncate_text
from tracker.core.text.suggestions import build_unknown_name_error, truncate_list
from tracker.importers.cells import is_empty_cell, iter_rows_enforcing_cell_limit
from tracker.importers.roster_builder import ImportRecord, RosterBuilder
from tracker.importers.tabular import markdown, workbooks
from tracker.importers.tabular.action_table import ActionRow, import_action_rows, is_to_hit_column
from tracker.importers.tabular.delimited_text import iter_delimited_rows
from tracker.importers.tabular.headers import (
    ATTACK_WORDS,
    DAMAGE_COLUMN,
    HP_DICE_COLUMN,
    INITIATIVE_BONUS_COLUMN,
    MAX_HEADER_LENGTH,
    PARTY_NAMES_COLUMN,
    PLAYER_COLUMN,
    TO_HIT_COLUMN,
    match_header_to_column_key,
    tokenize_header,
)
from tracker.importers.tabular.layout import (
    NAME_COLUMN_SCORE_BONUS,
    DataTable,
    NumberedRow,
    TableColumn,
    TableLayout,
    collect_header_keys,
    compute_header_score_and_width,
    infer_table_layout,
    split_into_tables,
)
from tracker.importers.tabular.roster_table import SIDE_HEADING_ALIASES, RosterTableImporter
from tracker.storage.file_decoding import create_too_many_values_error

_HP_KEYS = {"hp", "max_hp", "hit_die", HP_DICE_COLUMN}
# These keys mark a table without HP as a roster, unless it lists the combatants of another table.
_COMBATANT_KEYS = {"init", "side", INITIATIVE_BONUS_COLUMN, PLAYER_COLUMN, PARTY_NAMES_COLUMN}
_OWNER_WORDS = {"who", "owner", "user", "by", "qui", "par", "utilisateur"}
# Everything but the owner's name in a heading such as "Actions of the Goblin".
_NAME_FILLER_PATTERN = re.compile(
    rf"\b(?:{'|'.join(sorted(ATTACK_WORDS))}|the|of|du|des?|la|le|[dl](?=['’]))\b|['’]s\b|\W"
)
_MAX_TABLES = 200
_MAX_REPORTED_PROSE_LINES = 3
_MAX_NAME_KEY_LENGTH = 200
_MAX_OWNER_LIST_LENGTH = 1000


def import_workbook(builder: RosterBuilder, data: bytes) -> None:
    """Import one sheet of the workbook `data`: the requested one, else the first with a name column, else the best."""
    sheets = workbooks.read_visible_sheets(data)
    if builder.options.sheet:
        sheet_name = _require_sheet_name(sheets, builder.options.sheet)
    else:
        sheet_name = _select_sheet_and_report_others(builder, sheets)
    tables = split_into_tables(builder.ruleset, sheets.get(sheet_name, []), builder.options)
    _TableSetImporter(builder).import_tables(tables)


def _require_sheet_name(sheets: workbooks.RowsBySheet, requested_name: str) -> str:
    search_key = normalize_for_search(requested_name)
    sheet_name = next((name for name in sheets if normalize_for_search(name) == search_key), "")
    if not sheet_name:
        raise build_unknown_name_error(
            _("“{word}” is not a sheet of this workbook."),
            requested_name,
            sheets,
            _("There are: {known}.", known=list(sheets)),
        )
    return sheet_name


def _select_sheet_and_report_others(builder: RosterBuilder, sheets: workbooks.RowsBySheet) -> str:
    """Return the name of the sheet with the best header, and report other sheets with a name column to `builder`."""
    scores = {
        name: min(compute_header_score_and_width(builder.ruleset, rows)[0], NAME_COLUMN_SCORE_BONUS)
        for name, rows in sheets.items()
    }
    best_name = max(scores, key=scores.__getitem__, default="")
    other_names = [name for name, score in scores.items() if name != best_name and score == NAME_COLUMN_SCORE_BONUS]
    if other_names:
        builder.report_inference(OTHER_WORKSHEETS_EVENT, sheet=best_name, others=", ".join(truncate_list(other_names)))
    return best_name


def import_delimited_text(builder: RosterBuilder, text: str) -> None:
    rows = iter_rows_enforcing_cell_limit(
        iter_delimited_rows(text, partial(compute_header_score_and_width, builder.ruleset))
    )
    _TableSetImporter(builder).import_tables(split_into_tables(builder.ruleset, rows, builder.options))


def import_markdown_tables(builder: RosterBuilder, text: str) -> None:
    """Import the Markdown tables in `text`, and report its prose as ignored."""
    parts = list(markdown.iter_tables_and_prose(text))
    tables = [part for part in parts if isinstance(part, DataTable) and part.rows]
    _TableSetImporter(builder).import_tables(tables or [DataTable([])])
    prose_labels = dict.fromkeys(f"“{truncate_text(part)}”" for part in parts if isinstance(part, str))
    builder.ignored_labels |= dict.fromkeys(truncate_list(list(prose_labels), _MAX_REPORTED_PROSE_LINES))


def _compute_name_lookup_key(name: str) -> str:
    """Return the lookup key for `name`, which is the same for `Goblin`, `Goblins` and `Goblin's actions`."""
    return normalize_for_search(_NAME_FILLER_PATTERN.sub("", name[:_MAX_NAME_KEY_LENGTH].lower())).removesuffix("s")


def _collect_name_lookup_keys(layout: TableLayout) -> set[str]:
    column = layout.find_column("name")
    return set(map(_compute_name_lookup_key, layout.list_non_empty_cells(column))) if column else set()


class _TableSetImporter:
    """A single-use importer that classifies the tables of one file and joins them by combatant name."""

    def __init__(self, builder: RosterBuilder) -> None:
        self._builder = builder
        self._ruleset = builder.ruleset
        self._roster_name_keys: set[str] = set()
        # A heading that encloses a roster does not identify an individual combatant.
        self._roster_headings: set[str] = set()
        # The rows of non-roster tables, by name key.
        self._action_rows: dict[str, list[ActionRow]] = defaultdict(list)
        self._detail_rows: dict[str, list[tuple[RosterTableImporter, NumberedRow]]] = defaultdict(list)

    def import_tables(self, tables: Sequence[DataTable]) -> None:
        if len(tables) > _MAX_TABLES:
            raise create_too_many_values_error(_("{limit} tables", limit=_MAX_TABLES))
        if len(tables) == 1:
            layout = infer_table_layout(self._ruleset, tables[0].rows, self._builder.options)
            RosterTableImporter(self._builder, layout, tables[0].nearest_heading).import_rows()
            return

        rosters = [table for table in tables if collect_header_keys(self._ruleset, table) & _HP_KEYS]
        if not rosters:
            rosters = [max(tables, key=self._rank_roster_candidate)]
        primary_header = rosters[0].first_row
        importers = {id(table): self._register_roster_table(table, primary_header) for table in rosters}
        for table in tables:
            if id(table) not in importers and self._is_additional_roster(table, primary_header):
                importers[id(table)] = self._register_roster_table(table, primary_header)
        for table in tables:
            if id(table) not in importers:
                self._register_supplementary_table(table)
        for table in tables:
            if importer := importers.get(id(table)):
                importer.import_rows(self._merge_supplementary_rows, should_record_columns=table is rosters[0])

    def _rank_roster_candidate(self, table: DataTable) -> tuple[bool, bool]:
        keys = collect_header_keys(self._ruleset, table)
        return keys.isdisjoint((TO_HIT_COLUMN, DAMAGE_COLUMN)), "name" in keys

    def _register_roster_table(self, table: DataTable, primary_header: list[str]) -> RosterTableImporter:
        """Record the names and headings of `table` and return its importer.

        `columns=` applies only to tables with `primary_header`, the header of the first roster.
        """
        options = self._builder.options
        if table.first_row != primary_header:
            options = replace(options, columns=())
        layout = infer_table_layout(self._ruleset, table.rows, options)
        self._roster_name_keys |= _collect_name_lookup_keys(layout)
        self._roster_headings.update(table.headings)
        return RosterTableImporter(self._builder, layout, table.nearest_heading)

    def _is_additional_roster(self, table: DataTable, primary_header: list[str]) -> bool:
        if table.first_row == primary_header:
            return True
        keys = collect_header_keys(self._ruleset, table)
        is_candidate = (
            keys & _COMBATANT_KEYS or SIDE_HEADING_ALIASES.find_id(table.nearest_heading) or {"name", "defense"} <= keys
        )
        if not is_candidate:
            return False
        layout = self._try_infer_layout(table)
        return layout is not None and self._roster_name_keys.isdisjoint(_collect_name_lookup_keys(layout))

    def _try_infer_layout(self, table: DataTable) -> TableLayout | None:
        try:
            return infer_table_layout(self._ruleset, table.rows, replace(self._builder.options, columns=()))
        except UserError:
            return None

    def _register_supplementary_table(self, table: DataTable) -> None:
        """Store the rows of the non-roster `table` as actions or as details, or report it as ignored."""
        if self._try_register_action_rows(table):
            return
        if not self._try_register_detail_rows(table):
            self._report_ignored_row(table, table.first_row)

    def _try_register_action_rows(self, table: DataTable) -> bool:
        """Store the rows of `table` by owner. Return False if it is not an action table or identifies no owner."""
        header = table.first_row
        rows = table.rows[1:]
        columns = self._map_action_table_columns(header, rows)
        owner_column = next((column for column in columns if self._is_owner_column(column, rows)), None)
        columns = [column for column in columns if column is not owner_column]
        name_column = _find_action_name_column(columns)
        if not name_column or len(columns) == 1:
            return False
        has_attack_columns = any(column.key in (TO_HIT_COLUMN, DAMAGE_COLUMN) for column in columns)
        has_action_label = name_column.key == "attacks" or bool(tokenize_header(table.nearest_heading) & ATTACK_WORDS)
        if not has_attack_columns and not (has_action_label and name_column is columns[0]):
            return False
        owner_keys = [] if owner_column else self._infer_owner_keys(table, has_action_label=has_action_label)
        if not owner_column and not owner_keys:
            return False

        for _row_number, row in rows:
            # A blank owner cell repeats the owners of the previous row.
            if owner_column and owner_column.get_cell(row):
                owner_keys = self._parse_owner_keys(owner_column.get_cell(row))
            action_name = name_column.get_cell(row)
            if not owner_keys or is_empty_cell(action_name):
                self._report_ignored_row(table, row)
                continue
            cells = [(column, column.get_cell(row)) for column in columns if column is not name_column]
            cells += [(TableColumn(0, ""), text.strip()) for text in row[len(header) :]]
            for owner_key in owner_keys:
                self._action_rows[owner_key].append((action_name, cells))
        return True

    def _map_action_table_columns(self, header: list[str], rows: Sequence[NumberedRow]) -> list[TableColumn]:
        columns = []
        for index, title in enumerate(header):
            match = match_header_to_column_key(self._ruleset, title[:MAX_HEADER_LENGTH])
            columns.append(TableColumn(index, normalize_whitespace(title), match.key if match else ""))
        if all(column.key != TO_HIT_COLUMN for column in columns):
            to_hit_column = next((column for column in columns if is_to_hit_column(column, rows)), None)
            if to_hit_column:
                to_hit_column.key = TO_HIT_COLUMN
        return columns

    def _is_owner_column(self, column: TableColumn, rows: Sequence[NumberedRow]) -> bool:
        is_candidate = column.key in ("name", "") or bool(tokenize_header(column.title) & _OWNER_WORDS)
        return is_candidate and any(self._parse_owner_keys(column.get_cell(row)) for _row_number, row in rows)

    def _parse_owner_keys(self, text: str) -> list[str]:
        """Return the name keys of the combatants listed in `text`, or an empty list if any is unknown."""
        for names in ([text], re.split(r"[,;/&]| and | et ", text[:_MAX_OWNER_LIST_LENGTH])):
            if all(key and key in self._roster_name_keys for key in map(_compute_name_lookup_key, names)):
                return list(dict.fromkeys(map(_compute_name_lookup_key, names)))
        return []

    def _infer_owner_keys(self, table: DataTable, *, has_action_label: bool) -> list[str]:
        """Return the owners in the nearest heading of `table` that names any, or else the file's only combatant."""
        headings = [heading for heading in table.headings if heading not in self._roster_headings]
        for heading in reversed(headings):
            if owner_keys := self._parse_owner_keys(heading):
                return owner_keys
        return list(self._roster_name_keys) if has_action_label and len(self._roster_name_keys) == 1 else []

    def _try_register_detail_rows(self, table: DataTable) -> bool:
        """Store the rows of `table` as extra columns for roster combatants. Return False if it lists none of them."""
        layout = self._try_infer_layout(table)
        if not layout or self._roster_name_keys.isdisjoint(_collect_name_lookup_keys(layout)):
            return False
        name_column = layout.find_column("name")
        assert name_column
        importer = RosterTableImporter(self._builder, layout)
        importer.finalize_and_report_columns()
        for row_number, row in layout.rows:
            name_key = _compute_name_lookup_key(name_column.get_cell(row))
            if name_key in self._roster_name_keys:
                self._detail_rows[name_key].append((importer, (row_number, row)))
            else:
                self._report_ignored_row(table, row)
        return True

    def _report_ignored_row(self, table: DataTable, row: Iterable[str]) -> None:
        cells = [truncate_text(normalize_whitespace(cell)) for cell in row if not is_empty_cell(cell)]
        label = f"{truncate_text(table.nearest_heading)} ({', '.join(truncate_list(cells))})".lstrip()
        self._builder.ignored_labels[label] = None

    def _merge_supplementary_rows(self, record: ImportRecord) -> None:
        """Merge into `record` the detail and action rows that were stored under its name."""
        name_key = _compute_name_lookup_key(record.values.get("name", ""))
        for importer, (row_number, row) in self._detail_rows.get(name_key, ()):
            if details := importer.parse_row_and_report_inferences(row_number, row):
                self._merge_detail_record(record, details)
        if action_rows := self._action_rows.get(name_key):
            import_action_rows(self._ruleset, record, action_rows)

    def _merge_detail_record(self, record: ImportRecord, details: ImportRecord) -> None:
        """Merge `details` into `record`. A conflicting value is reported and not used."""
        for key, text in details.values.items():
            record.values.setdefault(key, text)
            if record.values[key] != text and key != "name":
                record.add_suspect_value(self._ruleset, key, text)
        record.attacks += details.attacks
        record.traits += details.traits
        record.known_abilities += details.known_abilities
        record.counters += details.counters
        record.notes += details.notes
        record.unsupported_features += details.unsupported_features
        record.suspect_values += details.suspect_values
        record.initiative_override = record.initiative_override or details.initiative_override


def _find_action_name_column(columns: Sequence[TableColumn]) -> TableColumn | None:
    for key in ("attacks", "name"):
        for column in columns:
            if column.key == key:
                return column
    return None
