"""Tests for interpreting the headers and cells of a roster table."""

import datetime
from pathlib import Path

import openpyxl
import pytest

from tests.driver import ENGLISH_TRANSLATOR, GameDriver, write_file
from tests.importers.helpers import get_first_combatant, get_import_report, import_text
from tracker.core.dice.answers import DiceMode


def import_csv(text, ruleset_name="basic", options=""):
    return import_text(ruleset_name, text, "crew.csv", options=options, dice_mode=DiceMode.AUTO)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name,max_health,Current HP,armor_class\nA,20,12,16", {"hp": 12, "max_hp": 20, "defense": 16}),
        ("Title,Hit Points\nA,47 (5d8+25)", {"hp": 47}),
        ("Critter,HP\nA,3", {"hp": 3}),
        ('name,AC\nA,"18, contact 18"', {"defense": 18}),
        ("name,AC\nA,15 (leather armor)", {"defense": 15}),
        ("name,DEX,CON\nA,14 (+2),+1*", {"dex": 2, "con": 1}),
        ("name,level\nA,1/4", {"level": 0}),
        ("name,hit dice\nA,2d1+6", {"hp": 8}),
        ("name,hit dice\nA,d12", {"hp": 10}),  # The default HP: a die without a count is not rolled.
        # Ability scores are converted to modifiers, unless a value has a sign or most values are low.
        ("name,STR,DEX,CON\nA,19,9,10", {"str": 4, "dex": -1, "con": 0}),
        ("name,STR,DEX,CON\nA,9,+8,10", {"str": 9, "dex": 8, "con": 10}),
        ("name,STR,DEX,CON\nA,8,2,1", {"str": 8, "dex": 2, "con": 1}),
        ("name,Dex Score\nA,7", {"dex": -2}),
        ("name,hp,pc/npc\nA,3,PC", {"side": "party"}),
        ("name,hp,Player\nA,3,Sam", {"side": "party"}),
        ("name,hp,Player,side\nA,3,Sam,foe", {"side": "foe"}),
        ("Joueurs;PV\nA;3", {"side": "party"}),
        ("name,hp\nPLAYERS,\nA,3\nMonstres,\nB,4", {"side": "party"}),
        ("name,hp\nPLAYERS,\nB,3\nMonstres,\nA,4", {"side": "foe"}),
        ("Name,B,A\nHP,5,31\nAC,10,12", {"hp": 31, "defense": 12}),
        ("# my crew\nname,hp\n# later\nA,3", {"hp": 3}),
        ("#name,hp\nA,3", {"hp": 3}),
        ("name,hp\nA,8/12", {"hp": 8, "max_hp": 12}),
        ("name,weapon\nA,Axe +5 1d12+3; bad breath", {"attacks": ["Axe"]}),
    ],
)
def test_columns_map_to_combatant_fields(text, expected):
    combatant = import_csv(text)["A"]
    fields = combatant | combatant["stats"]
    assert {key: fields[key] for key in expected} == expected


def test_hp_cell_may_include_damage_reduction():
    driver = import_csv("Nom;PV\nA;70 (RD 5)", "galactic")
    driver("damage A 8").assert_combatant("A", hp=70 - (8 - 5))


def test_scores_are_not_converted_in_ruleset_without_modifiers():
    assert import_csv("name,con,agility\nA,9,8", "biohazard")["A"]["stats"]["con"] == 9


@pytest.fixture
def irregular_table_driver():
    """A game imported from a table with low ability scores and an AC that is not a number."""
    return import_text("5e", "name,hp,ac,str,dex,wis\n#1 Bat,1,thick,2,15,12\nRat,1,10,--,2,2\n", "file.csv")


def test_scores_are_converted_despite_low_values(irregular_table_driver):
    assert irregular_table_driver["#1 Bat"]["stats"]["dex"] == (15 - 10) // 2


def test_non_numeric_ac_is_ignored_and_reported(irregular_table_driver):
    assert irregular_table_driver["#1 Bat"]["defense"] is None
    assert "thick" in irregular_table_driver.last_journal_lines[-1]


@pytest.mark.parametrize(
    ("text", "expected_initiatives"),
    [
        ("name,init\nA,+2\nB,-1", ["d20+2", "d20-1"]),
        ("name,Initiative Bonus\nA,2\nB,-1", ["d20+2", "d20-1"]),
        ("name,init\nA,12\nB,-1", [12, -1]),
    ],
)
def test_initiative_column_is_parsed_as_bonus_or_total(text, expected_initiatives):
    combatants = import_csv(text).game.encounter.combatants
    assert [combatant.init for combatant in combatants] == expected_initiatives


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("name,STR,DEX\nA,19,9", "scores"), ("name,Team\nA,Red", "Team"), ("Name,B,A\nHP,5,31\nAC,10,12", "column")],
)
def test_inferred_interpretation_is_reported(text, expected_message):
    assert expected_message in get_import_report(import_csv(text))


def test_to_hit_and_damage_columns_form_attack():
    driver = import_text("5e", "name,hp,hit_mod,dam_avg\nEel,9,4,6\n", "file.csv")
    assert get_first_combatant(driver).attacks == ("Attack +4 6",)


def test_to_hit_column_without_damage_is_reported_as_notes():
    driver = import_text("5e", "name,hp,hit_mod\nEel,9,4\n", "file.csv")
    assert "“hit_mod” is read as: notes" in get_import_report(driver)


def test_stat_option_applies_to_every_row():
    assert import_csv("name,hp\nA,3\nB,4", options="side=party").list_values("side") == ["party", "party"]


HEADERLESS_CSV = "Ann,12\nBob,31"


def test_columns_option_replaces_missing_header():
    assert import_csv(HEADERLESS_CSV, options="columns=name,hp").list_values("hp") == [12, 31]


def test_missing_header_error_suggests_columns_option():
    write_file("crew.csv", HEADERLESS_CSV)
    assert "columns=name,hp" in GameDriver().assert_rejected("import crew.csv")


def test_xlsx_date_cell_is_rejected():
    workbook = openpyxl.Workbook()
    workbook.active.append(["name", "hp"])
    workbook.active.append(["Ann", datetime.date(2026, 12, 8)])
    workbook.save("crew.xlsx")
    assert "as text" in GameDriver().assert_rejected("import crew.xlsx")


def test_csv_date_is_not_evaluated_as_subtraction():
    write_file("crew.csv", "name,hp\nAnn,2026-12-08")
    assert "as text" in GameDriver().assert_rejected("import crew.csv")


@pytest.fixture(params=["mac_roman", "cp850"])
def legacy_encoding(request):
    """The name of a legacy encoding, in which `old.csv` has been written."""
    Path("old.csv").write_bytes("nom;pv\nDésiré;9\nHélène;8\n".encode(request.param))
    return request.param


@pytest.mark.usefixtures("legacy_encoding")
def test_legacy_encoding_warning_suggests_encoding_option():
    assert "encoding=" in get_import_report(GameDriver("house", "import old.csv"))


def test_encoding_option_decodes_legacy_encoding(legacy_encoding):
    assert GameDriver("house", f"import old.csv encoding={legacy_encoding}").turn_order == ["Désiré", "Hélène"]


@pytest.fixture
def skipped_rows_driver():
    """A game imported with `skip` from `crew.csv`, whose rows 3 and 5 are invalid."""
    return import_csv("name,hp\nOrc,15\nGhost,varies\nWolf,11\nSwarm,lots", options="skip")


def test_skip_option_imports_valid_rows(skipped_rows_driver):
    assert skipped_rows_driver.turn_order == ["Orc", "Wolf"]


def test_error_lists_every_invalid_row(skipped_rows_driver):
    error_message = skipped_rows_driver.assert_rejected("import crew.csv")
    assert "row 3" in error_message
    assert "row 5" in error_message


@pytest.mark.parametrize("command", ["import crew.csv skip", "library crew.csv"])
def test_warnings_list_every_skipped_row(skipped_rows_driver, command):
    reply = skipped_rows_driver.run_command(command)
    warning_text = " ".join(map(ENGLISH_TRANSLATOR, reply.warnings))
    assert "row 3" in warning_text
    assert "row 5" in warning_text


def test_library_stores_valid_rows(skipped_rows_driver):
    skipped_rows_driver("library crew.csv")
    GameDriver("basic", "add Wolf").assert_combatant("Wolf", hp=11)


def test_unparsed_text_is_added_to_notes():
    [combatant] = import_csv("name,attacks,speed\nA,Axe +5 1d12; bad breath,30 ft").game.encounter.combatants
    assert "bad breath" in combatant.notes
    assert "30 ft" in combatant.notes


@pytest.mark.parametrize("path_argument", ['"my crew.csv"', "'my crew.csv'", r"my\ crew.csv", "my crew.csv"])
def test_import_accepts_path_with_space(path_argument):
    write_file("my crew.csv", "name\nAnn")
    assert GameDriver("basic", f"import {path_argument} side=party").list_values("side") == ["party"]
