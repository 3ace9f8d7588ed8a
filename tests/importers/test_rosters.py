"""Tests for importing rosters from CSV, TOML, workbooks and save files."""

import zipfile
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P

from tests.driver import GameDriver, write_file
from tests.importers.helpers import import_text
from tracker.core.errors import UserError
from tracker.session.encounter_loader import load_encounter_file
from tracker.storage.house_rules import load_ruleset_by_name_or_path
from tracker.storage.settings import load_settings
from tracker.storage.themes import load_theme

ROSTER_ROWS = [
    ["La Méduse, second voyage"],
    [],
    [" NOM ", "Camp", "Points de vie", "Niv.", "Init", "Nombre", "Joueur"],
    ["Éloïse ", "pj", "17/21", 4.0, "12,5", "", "x"],
    ["", "", "", "", "", "", ""],
    ["Gabier", "ENNEMI", 6, "", 3, 2, ""],
    ["Total", "", 29, "", "", 3, ""],
]
EXPECTED_COMBATANTS = [
    {"name": "Éloïse", "side": "party", "hp": 17, "max_hp": 21, "level": 4, "initiative": 12.5},
    {"name": "Gabier 1", "side": "foe", "hp": 6, "max_hp": 6, "level": 1, "initiative": 3},
    {"name": "Gabier 2", "side": "foe", "hp": 6, "max_hp": 6, "level": 1, "initiative": 3},
]


def assert_roster_imported(file_name):
    """Assert that importing `file_name` adds `EXPECTED_COMBATANTS` and reports the ignored column."""
    driver = GameDriver("pirate", f"import {file_name}; start")
    assert "3 combatants come in" in driver.journal
    assert "Columns ignored: Joueur" in driver.journal
    keys = EXPECTED_COMBATANTS[0].keys()
    combatants = [{key: combatant[key] for key in keys} for combatant in driver.state["combatants"]]
    assert combatants == EXPECTED_COMBATANTS


def format_csv_row(row, delimiter):
    return delimiter.join(f'"{cell}"' if delimiter in str(cell) else str(cell) for cell in row)


def write_ods(file_name, rows, row_repeat_count=1):
    sheet = Table(name="Crew")
    for row in rows:
        row_element = TableRow(numberrowsrepeated=row_repeat_count)
        for value in row or [""]:
            cell = TableCell(valuetype="string")
            cell.addElement(P(text=str(value)))
            row_element.addElement(cell)
        sheet.addElement(row_element)
    document = OpenDocumentSpreadsheet()
    document.spreadsheet.addElement(sheet)
    document.save(file_name)


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_csv_import_detects_delimiter_encoding_and_line_ending(delimiter, encoding, line_ending):
    text = line_ending.join(format_csv_row(row, delimiter) for row in ROSTER_ROWS)
    Path("crew.csv").write_bytes(text.encode(encoding))
    assert_roster_imported("crew.csv")


def test_xlsx_import_finds_roster_on_second_sheet():
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet()
    for row in ROSTER_ROWS:
        sheet.append(row)
    workbook.save("crew.xlsx")
    assert_roster_imported("crew.xlsx")


def test_xlsx_import_rejects_error_cell():
    workbook = openpyxl.Workbook()
    workbook.active.append(["name", "hp"])
    workbook.active.append(["Ann", "#DIV/0!"])
    workbook.save("crew.xlsx")
    assert "row 2, column hp: “#div" in GameDriver().assert_rejected("import crew.xlsx").lower()


@pytest.mark.parametrize("text", ["```csv\nname\nAnn\n```\n", '```\n[[combatant]]\nnom\xa0=\xa0"Ann"\n```'])
def test_import_accepts_roster_in_code_fence(text):
    assert import_text("basic", text, "crew.txt").turn_order == ["Ann"]


def test_ods_import_reads_roster():
    write_ods("crew.ods", ROSTER_ROWS)
    assert_roster_imported("crew.ods")


def test_toml_import_accepts_key_aliases_and_loose_value_types():
    text = (
        '[[Combattants]]\nNom = "Éloïse"\nCAMP = "PJ"\nPV = "17/21"\nNiveau = "4"\nInit = "12,5"\nJoueur = "x"\n'
        '[[combatant]]\nname = "Gabier"\nqty = 2\nHP = 6.0\ninit = 3'
    )
    Path("crew.toml").write_bytes(text.encode("cp1252"))
    assert_roster_imported("crew.toml")


@pytest.mark.parametrize(
    ("file_name", "text"),
    [("a.toml", '[[combatant]]\nname = "A"\ninit = +2 # quick'), ("a.yaml", "name: A\nhp: 3\ninit: +2")],
)
def test_initiative_with_plus_sign_is_bonus(file_name, text):
    driver = import_text("basic", text, file_name)("dice 9; start")
    assert driver["A"]["initiative"] == 9 + 2


NAME_ONLY_CSV = "Name\nBart, the Black\n[/b]Léa\n"


def test_import_accepts_name_only_csv():
    assert import_text("basic", NAME_ONLY_CSV, "crew.csv").turn_order == ["Bart, the Black", "[/b]Léa"]


def test_show_prints_markup_in_name_verbatim(run_cli):
    write_file("crew.csv", NAME_ONLY_CSV)
    assert "[/b]Léa · 10/10" in run_cli("show", "crew.csv").out


@pytest.fixture
def save_file_name(run_cli):
    """The name of a save in which Ann has lost an eye and has been poisoned for 4 minutes."""
    run_cli("run", "-", "--save", "old.toml", script="add Ann\npoison Ann\nmaim Ann eye\nwait 4m\nstart")
    return "old.toml"


def test_save_import_preserves_wounds_and_timers(save_file_name):
    # The poison roll is due every 5 minutes, so 1 minute after the import. A success costs 1 HP.
    driver = GameDriver("house", f"add Ann; wait 2h; import {save_file_name}; dice pass; wait 1m")
    driver.assert_combatant("Ann 2", hp=10 - 1, indemnity=10, conditions=["poisoned"])


def test_save_import_drops_poison_in_ruleset_without_it(save_file_name):
    GameDriver("basic", f"import {save_file_name}; wait 1h").assert_combatant("Ann", hp=10, conditions=[])


@pytest.mark.parametrize(
    ("file_name", "text", "expected_error"),
    [
        ("a.csv", "Nom;PV\nAnn;3\n\nBob;plein", "a.csv: row 4, column PV: “plein” is not a number"),
        ("a.csv", 'name,hp\nAnn,"1,000"', "thousands or decimals"),
        ("a.toml", "x = [" + "1," * 300_000 + "]", "exceeds the limit of 200000 values"),
        ("a.toml", "[[combatant]]\nhp = 0x" + "f" * 5000, "out of range: the limit is one billion"),
        ("a.csv", "name,hp\n,3", "row 2: missing name"),
        ("a.csv", "name,hp\nAnn,0", "row 2: Maximum HP"),
        ("a.csv", "name,init\nAnn,14,5", "row 2: 3 cells, but the header has 2"),
        ("a.csv", 'name,hp\n"Ann,3\nBob,4', "row 2: a double quote"),
        ("a.csv", "name,hp,PV\nAnn,3,4", "two columns mean the same (hp, PV)"),
        ("a.csv", "name,hp\n,\n", "no combatant found"),
        ("a.csv", "", "no combatant found"),
        ("a.csv", "name\n" + "Ann\n" * 2001, "too many combatants: the limit is 2000"),
        ("a.csv", "name\n" + "x" * 10_000_000, "more than 10 MB"),
        ("a.toml", 'title = "Empty"', "no combatant found"),
        ("a.toml", '[[combatant]]\nname = "A"\nhpp = 3', "combatant 1, hpp: “hpp” is not a key. Did you mean “hp”?"),
        ("a.toml", '[[combatant]]\nname = "A"\nhp = nan', "combatant 1, hp: "),
        ("a.toml", '[[combatant]]\nname = "A', "line 2"),
        ("a.toml", "a = " + "[" * 5000, "nested"),
        ("a.toml", "a" + ".a" * 100_000 + " = 1", "nested"),
        ("a.xlsx", "PK\x03\x04 and nothing", "cannot be read"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_roster_is_rejected_with_specific_error(file_name, text, expected_error):
    write_file(file_name, text)
    assert expected_error in GameDriver().assert_rejected(f"import {file_name}")


def test_xlsx_import_limits_decompressed_size():
    with zipfile.ZipFile("packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 11_000_000)
    assert "10 MB" in GameDriver().assert_rejected("import packed.xlsx")


def test_xlsx_import_limits_cell_count():
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = "name"
    workbook.active["XFD1000000"] = "far"
    workbook.save("far.xlsx")
    assert "more than 2000000 cells" in GameDriver().assert_rejected("import far.xlsx")


def test_ods_import_limits_cell_count():
    write_ods("crew.ods", ROSTER_ROWS, row_repeat_count=1_000_000)
    assert "more than 2000000 cells" in GameDriver().assert_rejected("import crew.ods")


CONTENT_PREFIXES = [
    b"",
    b"name,hp\nA,",
    b"[[combatant]]\nname='A'\n",
    b"format = 1\nnext_id = 1\n",
    b"PK\x03\x04",
    b"\xff\xfe",
    b"extends='house'\n",
    b"[keys]\n",
    b"[colors]\n",
]
TOML_VALUES = st.sampled_from(
    ["1", "-1", "''", "'d6'", "[]", "[1]", "[{}]", "{}", "{a={}}", "true", "nan", "1979-05-27"]
)
TOML_KEYS = st.sampled_from(
    ["name", "hp", "rules", "setup", "stats", "poison", "items.a", "bleeding.loss", "night", "text"]
)
CONTENT_SUFFIXES = st.binary(max_size=60) | st.builds("{} = {}".format, TOML_KEYS, TOML_VALUES).map(str.encode)


@pytest.mark.parametrize("prefix", CONTENT_PREFIXES)
@given(suffix=CONTENT_SUFFIXES)
def test_loaders_accept_or_reject_arbitrary_bytes(directories, prefix, suffix):
    directories.themes_directory.mkdir(parents=True, exist_ok=True)
    for path in (
        Path("any.toml"),
        Path("any.csv"),
        directories.themes_directory / "any.toml",
        directories.settings_path,
    ):
        path.write_bytes(prefix + suffix)
    for file_name in ("any.toml", "any.csv"):
        with suppress(UserError):
            assert load_encounter_file(directories, Path(file_name)).state.encounter.combatants
    with suppress(UserError):
        assert load_ruleset_by_name_or_path(directories, "any.toml").plugins
    with suppress(UserError):
        assert load_theme(directories, "any").text.startswith("#")
    assert load_settings(directories).lang == ""


def test_roster_with_bak_file_is_not_treated_as_corrupt_save():
    text = "name\nAnn"
    write_file("crew.csv.bak", text)
    assert import_text("basic", text, "crew.csv").turn_order == ["Ann"]
