"""Tests for importing Markdown tables, and files that contain several tables or sheets."""

import openpyxl
import pytest

from tests.driver import GameDriver, write_file
from tests.importers.helpers import get_import_report, get_retained_text, import_text
from tracker.commands.parsing.grammar import ParseScope
from tracker.core.dice.answers import DiceMode
from tracker.rulesets.loader import load_built_in_ruleset
from tracker.session.roster_loader import parse_pasted_roster

ROSTER_TABLE = "| Name | HP | AC |\n|:--|---:|:-:|\n| Goblin | 7 | 15 |\n| **Ogre** | 59 | 11 |\n\n"
ACTION_TABLE = "| Action | To hit | Damage |\n|---|---|---|\n| Club | +6 | 13 (2d8+4) bludgeoning |\n"
TWO_TABLE_CSV = "Name,HP\nGoblin,7\nOgre,59\n\nActions\nName,Action,To hit,Damage\nOgre,Club,+6,2d8+4"


def import_tables(text, options="", file_name="notes.md", ruleset_name="5e"):
    return import_text(ruleset_name, text, file_name, options=options, dice_mode=DiceMode.AUTO)


def get_attacks_by_name(driver):
    return {combatant.name: list(combatant.attacks) for combatant in driver.game.encounter.combatants}


@pytest.mark.parametrize(
    "text",
    [
        ROSTER_TABLE,
        ROSTER_TABLE.removesuffix("\n") + ACTION_TABLE,
        "Name|HP\nGoblin|7\n--|--\nOgre|59",
        "Name | HP\n--- | ---\n[[Bestiary/Goblin\\|Goblin]] | 7\n*Ogre* | **59**",
        "> | Name | HP |\n> |---|---|\n> | Goblin | 7 |\n> | Ogre | 59 |",
        "| | Goblin | Ogre |\n|---|---|---|\n| HP | 7 | 59 |\n| AC | 15 | 11 |",
    ],
)
def test_markdown_table_imports_as_roster(text):
    driver = import_tables(text)
    assert driver.turn_order == ["Goblin", "Ogre"]
    assert driver.list_values("hp") == [7, 59]


@pytest.mark.parametrize("options", ["", "skip", "columns=name,hp,ac"])
@pytest.mark.parametrize(
    "text",
    [f"# Ogre\n{ROSTER_TABLE}## Actions\n{ACTION_TABLE}", f"## Actions\n{ACTION_TABLE}\n## Foes\n{ROSTER_TABLE}"],
)
def test_action_table_without_owner_is_skipped_and_reported(text, options):
    driver = import_tables(text, options)
    assert get_attacks_by_name(driver) == {"Goblin": [], "Ogre": []}
    assert "Actions (Action, To hit, Damage)" in get_import_report(driver)


@pytest.mark.parametrize(
    "heading", ["## Ogre", "## The ogre’s attacks", "## Ogre\n### Actions", "**Actions de l’ogre**", "Ogres:"]
)
def test_actions_are_assigned_by_heading(heading):
    driver = import_tables(f"{ROSTER_TABLE}{heading}\n\n{ACTION_TABLE}")
    assert get_attacks_by_name(driver) == {"Goblin": [], "Ogre": ["Club +6 2d8+4 bludgeoning"]}


def test_actions_are_assigned_to_only_combatant():
    driver = import_tables(f"| Name | HP |\n|---|---|\n| Ogre | 59 |\n\n{ACTION_TABLE}")
    assert get_attacks_by_name(driver) == {"Ogre": ["Club +6 2d8+4 bludgeoning"]}


def test_actions_are_assigned_by_owner_column():
    driver = import_tables(
        f"""{ROSTER_TABLE}| Monster | Attack | To hit | Damage | Type | Range | Effect |
|---|---|---|---|---|---|---|
| Goblin | Bow | 4 | 1d6+2 | piercing | 80/320 | |
| | Net | +4 | 1 | | | entangles |
| Goblin, Ogre | Fist | +2 | 1d4 | | | |
| Ogre | Belch | - | 2d6 | poison | | DC 12 Con |
| Ogre | Multiattack | | | | | The ogre makes two fist attacks. |
| Troll | Claw | +7 | 2d6+4 | | | |
"""
    )
    assert get_attacks_by_name(driver) == {
        "Goblin": ["Bow +4 1d6+2 piercing ranged", 'Net +4 1 unplayed="entangles"', "Fist +2 1d4"],
        "Ogre": ["Multiattack: Fist x2", "Fist +2 1d4"],
    }
    assert driver.list_values("unplayed") == [["Net"], ["Belch"]]
    assert "(Troll, Claw, +7, 2d6+4)" in get_import_report(driver)


@pytest.mark.parametrize("header", ["Arme | Attaque | Dégâts", "Attaque | Bonus | DM", "Name | Hit | Damage"])
def test_to_hit_column_is_detected_from_cell_values(header):
    driver = import_tables(
        f"{ROSTER_TABLE}## Ogre\n| {header} |\n|---|---|---|\n| Arc | +4 | 1d6 |", ruleset_name="galactic"
    )
    assert get_attacks_by_name(driver)["Ogre"] == ["Arc +4 1d6"]


def test_action_description_is_parsed_as_prose():
    text = "Melee Weapon Attack: +6 to hit, reach 5 ft., one target. Hit: 13 (2d8 + 4) bludgeoning damage."
    driver = import_tables(f"{ROSTER_TABLE}## Ogre actions\n| Name | Description |\n|---|---|\n| Club | {text} |")
    assert get_attacks_by_name(driver)["Ogre"] == ["Club +6 2d8+4 bludgeoning"]


def test_each_roster_table_has_own_columns_and_side():
    driver = import_tables(
        f"## Players\n| Name | Class | AC |\n|---|---|---|\n| Ana | Bard | 13 |\n\n## Monsters\n{ROSTER_TABLE}"
    )
    assert driver.turn_order == ["Ana", "Goblin", "Ogre"]
    assert driver.list_values("side") == ["party", "foe", "foe"]
    assert [stats["defense"] for stats in driver.list_values("stats")] == [13, 15, 11]


def test_second_table_merges_new_columns_and_reports_conflicts():
    driver = import_tables(f"{ROSTER_TABLE}| Name | STR | DEX | AC |\n|---|---|---|---|\n| Ogre | 19 | 8 | 12 |")
    assert driver.turn_order == ["Goblin", "Ogre"]
    # The scores are converted to modifiers, and the AC of the first table takes precedence.
    expected_stats = {"str": 4, "dex": -1, "defense": 11}
    assert {key: driver["Ogre"]["stats"][key] for key in expected_stats} == expected_stats
    assert "Ogre (AC “12”)" in get_import_report(driver)


def test_unrelated_tables_and_prose_are_skipped_and_reported():
    prose = "They wait in the reeds by the ford until the moon is down.\n\n" * 9
    driver = import_tables(
        f"{prose}{ROSTER_TABLE}## Loot\n| Name | Qty | Value |\n|---|---|---|\n| Ruby | 2 | 50 |\n\nThey flee."
    )
    assert driver.turn_order == ["Goblin", "Ogre"]
    report = get_import_report(driver)
    assert "Loot (Name, Qty, Value)" in report
    assert "They wait" in report
    assert "They flee" in report


def test_invalid_row_error_reports_line_number():
    write_file("notes.md", f"# Foes\n\n{ROSTER_TABLE.replace('59', 'lots')}{ACTION_TABLE}")
    assert "row 6, column HP" in GameDriver("5e").assert_rejected("import notes.md")


def test_pasted_markdown_table_is_parsed_as_roster():
    roster = parse_pasted_roster(ParseScope(load_built_in_ruleset("5e")), ROSTER_TABLE)
    assert [spec.name for spec in roster.specs] == ["Goblin", "Ogre"]


def test_import_skips_markup_only_row():
    driver = import_text("basic", "| Name | AC |\n|---|---|\n| A | 16 mail |\n| <b> </b> | |", "a.md")
    assert driver.turn_order == ["A"]


def test_ac_with_armor_name_is_not_parsed_as_date():
    # "16 mail" starts like the French date "16 mai".
    driver = import_text("basic", "| Name | AC |\n|---|---|\n| A | 16 mail |", "a.md")
    assert driver.list_values("defense") == [16]


def test_non_numeric_spell_dc_is_retained_as_text():
    roster_table = "| Name | HP | Spell DC |\n|---|---|---|\n| Eel | 9 | high |\n"
    action_table = "## Eel actions\n\n| Action | Text |\n|---|---|\n| Spellcasting | At will: light |\n"
    assert "“high”" in get_retained_text(import_text("5e", f"{roster_table}\n{action_table}", "a.md"))


def test_csv_may_contain_action_table():
    driver = import_tables(TWO_TABLE_CSV, file_name="crew.csv")
    assert get_attacks_by_name(driver) == {"Goblin": [], "Ogre": ["Club +6 2d8+4"]}


def test_xlsx_sheet_may_contain_action_table():
    workbook = openpyxl.Workbook()
    for line in TWO_TABLE_CSV.split("\n"):
        workbook.active.append(line.split(","))
    workbook.save("crew.xlsx")
    driver = GameDriver("5e", "import crew.xlsx")
    assert get_attacks_by_name(driver) == {"Goblin": [], "Ogre": ["Club +6 2d8+4"]}


def test_roster_above_wider_roster_is_not_treated_as_title():
    text = "Nom;PV\nAnne;20\n\nMonstres\nNom;PV;DEF\nLoup;9;14"
    driver = import_tables(text, file_name="crew.csv", ruleset_name="galactic")
    assert driver.turn_order == ["Anne", "Loup"]
    assert driver.list_values("hp") == [20, 9]


@pytest.fixture
def workbook_name():
    """The name of a workbook with a hidden sheet, the sheet Crew (A and B) and the sheet Foes (C)."""
    workbook = openpyxl.Workbook()
    workbook.active.append(["name"])
    workbook.active.sheet_state = "hidden"
    for title, names in (("Crew", "AB"), ("Foes", "C")):
        sheet = workbook.create_sheet(title)
        sheet.append(["name", "side", "medicine"])
        for name in names:
            sheet.append([name, "party", 0.65])
        sheet["C2"].number_format = sheet["C3"].number_format = "0%"
    workbook["Crew"].merge_cells("B2:B3")
    workbook.active = 1
    workbook.save("crew.xlsx")
    return "crew.xlsx"


def test_merged_cell_applies_to_every_row(workbook_name):
    assert GameDriver("pirate", f"import {workbook_name}").list_values("side") == ["party", "party"]


def test_percentage_cell_imports_displayed_value(workbook_name):
    assert GameDriver("pirate", f"import {workbook_name}")["B"]["stats"]["medicine"] == 65


def test_other_visible_sheet_is_reported(workbook_name):
    assert "Foes" in get_import_report(GameDriver("pirate", f"import {workbook_name}"))


def test_sheet_option_selects_sheet(workbook_name):
    assert GameDriver("pirate", f"import {workbook_name} sheet=foes").turn_order == ["C"]
