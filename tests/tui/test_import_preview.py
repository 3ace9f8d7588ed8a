"""Tests of the import preview, for files, dropped paths and pasted text."""

import pytest

from tests.driver import write_file

GOBLIN_STAT_BLOCK = """Goblin
Small humanoid, neutral evil
Armor Class 15 (leather armor, shield)
Hit Points 7 (2d6)
Speed 30 ft.
STR DEX CON INT WIS CHA
8 (-1) 14 (+2) 10 (+0) 10 (+0) 8 (-1) 8 (-1)
Actions
Scimitar. Melee Weapon Attack: +4 to hit, reach 5 ft., one target. Hit: 5 (1d6 + 2) slashing damage.
"""


@pytest.fixture
def screen(open_screen):
    """An empty encounter, with `crew.csv` in the working directory."""
    write_file("crew.csv", "name,hp,grit\nAnne,30,14\nBruno,12,11\n")
    return open_screen("", "5e")


def test_import_applies_on_enter_as_one_undo_step(screen):
    screen.press_keys(":import crew.csv<enter>")
    assert screen.list_missing("hp → HP", "grit → ignored", "Understood: 2", "Anne") == []
    assert screen.game.turn_order == []
    screen.press_keys("<enter>")
    assert sorted(screen.game.turn_order) == ["Anne", "Bruno"]
    screen.press_keys("u")
    assert screen.game.turn_order == []


def test_escape_cancels_import(screen):
    screen.press_keys(":import crew.csv<enter><escape>")
    assert screen.game.turn_order == []
    assert "Nobody is here yet" in screen.text


def test_column_mapping_and_side_can_be_changed(screen):
    screen.press_keys(":import crew.csv<enter><right><right>cAC<enter>s")
    assert "grit → AC" in screen.text
    screen.press_keys("<enter>")
    screen.game.assert_combatant("Anne", hp=30, defense=14, side="party")


def test_mapping_field_to_column_unmaps_previous_column(screen):
    screen.press_keys(":import crew.csv<enter>")
    screen.click_text("grit →")
    screen.press_keys("HP<enter><enter>")
    screen.game.assert_combatant("Anne", hp=14)


def test_file_without_header_can_be_mapped_manually(screen):
    write_file("bare.csv", "Anne,30\nBruno,12\n")
    screen.press_keys(":import bare.csv<enter>")
    assert screen.list_missing("Anne → name", "30 → ignored", "no header") == []
    screen.press_keys("<right>cHP<enter><enter>")
    screen.game.assert_combatant("Anne", hp=30).assert_combatant("Bruno", hp=12)


def test_invalid_rows_are_reported_and_skipped(screen):
    write_file("dated.csv", "name,hp\nAnne,30\nBruno,2026-12-08\n")
    screen.press_keys(":import dated.csv<enter>")
    assert screen.list_missing("Bad rows, left out: 1", "date", "Understood: 1") == []
    screen.press_keys("<enter>")
    assert screen.game.turn_order == ["Anne"]


def test_inferred_ability_scores_are_reported(screen):
    write_file("scores.csv", "name,hp,str,dex\nOgre,59,19,8\n")
    screen.press_keys(":import scores.csv<enter>")
    assert "Guesses" in screen.text
    screen.press_keys("<enter>")
    assert screen.game["Ogre"]["stats"]["str"] == (19 - 10) // 2


def test_missing_file_error_names_path(screen):
    screen.press_keys(":import nowhere.csv<enter>")
    assert "nowhere.csv" in screen.text
    assert "Understood" not in screen.text


@pytest.mark.parametrize("keys", ["", "a", ":"])
@pytest.mark.parametrize(
    "format_path",
    [str, "'{}' ".format, '"{}"'.format, lambda path: str(path).replace(" ", "\\ "), lambda path: path.as_uri()],
    ids=["plain", "single quotes", "double quotes", "escaped", "uri"],
)
def test_dropped_file_is_imported(screen, tmp_path, keys, format_path):
    screen.press_keys(keys)
    screen.paste_text(format_path(write_file(tmp_path / "my crew.csv", "name,hp\nAnne,30\n")))
    screen.press_keys("<enter>")
    assert screen.game.turn_order == ["Anne"]


@pytest.mark.parametrize("line_ending", ["\n", "\r", "\r\n"])
def test_pasted_stat_block_is_imported_with_attacks(screen, line_ending):
    screen.press_keys("a")
    screen.paste_text(GOBLIN_STAT_BLOCK.replace("\n", line_ending))
    screen.press_keys("<enter>")
    screen.game.assert_combatant("Goblin", hp=7, defense=15, attacks=["Scimitar"])


def test_lines_pasted_in_party_prompt_add_party_members(screen):
    screen.press_keys("A")
    screen.paste_text("Anne hp=30\nBruno hp=12\n")
    screen.press_keys("<enter>")
    screen.game.assert_combatant("Anne", hp=30, side="party").assert_combatant("Bruno", hp=12, side="party")


def test_single_pasted_line_is_inserted_in_prompt(screen):
    screen.press_keys("a")
    screen.paste_text("Orc hp=15\n")
    assert screen.game.turn_order == []
    assert "add › Orc hp=15" in screen.text


def test_library_import_adds_to_library_instead_of_encounter(screen):
    screen.press_keys(":library crew.csv<enter>")
    assert "Enter keep them" in screen.text
    screen.press_keys("<enter>")
    assert screen.game.turn_order == []
    screen.press_keys("<escape>aBruno<enter>")
    screen.game.assert_combatant("Bruno", hp=12)
