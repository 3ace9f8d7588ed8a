"""Tests for importing text stat blocks: fifth edition, Chroniques Oubliées, old-school and Obsidian notes."""

import pytest

from tests.driver import GameDriver, write_file
from tests.importers.helpers import get_first_combatant, import_text
from tests.importers.samples import ENGLISH_BLOCK, FRENCH_BLOCK, OUBLIEES_BLOCKS
from tracker.core.dice.answers import DiceMode


def test_file_with_two_stat_blocks_imports_both():
    driver = import_text("5e", f"{FRENCH_BLOCK}\n{ENGLISH_BLOCK}")
    assert driver.turn_order == ["Anguille des salines", "Brine Eel"]


def test_french_fifth_edition_block_imports_stats_and_attack():
    driver = import_text("5e", f"{FRENCH_BLOCK}\n{ENGLISH_BLOCK}")
    driver.assert_combatant("Anguille des salines", hp=37, defense=14, attacks=["Morsure"])
    # 9 + 5 hits AC 14, and the target resists piercing damage.
    driver("dice 9 4; attack Brine by=Anguille").assert_combatant("Brine Eel", hp=37 - (4 + 3) // 2)


def import_inconsistent_block():
    """Import a block whose HP contradict its hit dice, and whose STR modifier contradicts its score."""
    return import_text("5e", ENGLISH_BLOCK.replace("37 (", "50 (").replace("16 (+3)", "16 (+5)"))


def test_hp_that_contradict_hit_dice_are_kept():
    assert import_inconsistent_block()["Brine Eel"]["hp"] == 50


def test_inconsistent_values_are_reported():
    driver = import_inconsistent_block()
    assert "50 ≠ 5d10 + 10, STR 16 ≠ +5" in driver.last_journal_lines[-1]


def test_score_that_contradicts_its_modifier_is_ignored():
    assert import_inconsistent_block()["Brine Eel"]["stats"]["str"] == 0


def test_code_fence_is_not_parsed_as_name():
    driver = import_text("5e", f"Some notes.\n\n```text\n{ENGLISH_BLOCK.strip()}\n```\n", "eel.md")
    assert driver.turn_order == ["Brine Eel"]


@pytest.mark.parametrize("wrapped_line", ["AC 10 and 5 hit points.", "AC 10; hp 5; immunity to cold)."])
def test_wrapped_line_starting_with_ac_does_not_start_new_block(wrapped_line):
    text = ENGLISH_BLOCK.replace("Actions\n", f"Slime. Each strand that it leaves has\n{wrapped_line}\nActions\n")
    driver = import_text("5e", text)
    assert driver.turn_order == ["Brine Eel"]
    assert driver["Brine Eel"]["defense"] == 14
    assert "Bite" in driver["Brine Eel"]["attacks"]


@pytest.fixture
def oubliees_driver():
    """A started encounter with the rat, which is active, and the drone."""
    return import_text("galactic", OUBLIEES_BLOCKS)("start")


def test_oubliees_single_line_block_imports_stats(oubliees_driver):
    assert oubliees_driver.turn_order[0] == "Rat des cales"
    oubliees_driver.assert_combatant("Rat des cales", hp=4, initiative=15, attacks=["Morsure"])


def test_oubliees_multiline_block_imports_stats(oubliees_driver):
    _rat, drone = oubliees_driver.state["combatants"]
    oubliees_driver.assert_combatant(drone["name"], hp=22, defense=14, attacks=["Pince", "Rivet"])
    # SAG maps to `per`, and NC 1/2 rounds down to level 0.
    expected_stats = {"con": 1, "int": -1, "per": 3, "level": 0}
    assert {key: drone["stats"][key] for key in expected_stats} == expected_stats


def test_oubliees_block_imports_damage_reduction(oubliees_driver):
    _rat_name, drone_name = oubliees_driver.turn_order
    # 13 + 1 hits DEF 14, and the drone has RD 2.
    oubliees_driver("dice 13 4; attack drone").assert_combatant(drone_name, hp=22 - (4 - 2))


def test_oubliees_block_imports_parenthesized_wound_threshold(oubliees_driver):
    # "PV 4 (3)" sets the threshold to 3.
    oubliees_driver("dice pass; damage rat 3").assert_combatant("Rat des cales", wounds=1)


def test_oubliees_block_imports_exploding_damage_die(oubliees_driver):
    # "1d6+" is rolled again on a 6.
    oubliees_driver("add T hp=50 init=0; dice 6 2; attack T by=drone hit").assert_combatant("T", hp=50 - (6 + 2))


GUARD_BLOCK = "Garde\nDEF 12 PV 20 Seuil de blessure 11\nMatraque +2 DM 1d6 temporaires"


def test_oubliees_block_imports_labeled_wound_threshold():
    assert import_text("galactic", GUARD_BLOCK)["Garde"]["stats"]["wound_threshold"] == 11


def test_oubliees_block_imports_temporary_damage():
    driver = import_text("galactic", GUARD_BLOCK)
    driver("add T; dice 4; attack T by=Garde hit").assert_combatant("T", temporary=4)


def test_oubliees_attack_bonus_and_damage_may_be_comma_separated():
    block = "Goule : Init 8, DEF 10, PV 12, Att +3, DM 1d6+1"
    ghoul = get_first_combatant(import_text("galactic", block, "goule.txt", dice_mode=DiceMode.AUTO))
    assert ghoul.attacks[0].endswith("+3 1d6+1")


def test_old_school_block_imports_alternative_attacks():
    block = "Eel\nAC 12, HP 9, ATK 1 axe +1 (1d6) or 2 dart (near) +3 (1d4), MV near, S +1, D +2, LV 2"
    assert get_first_combatant(import_text("basic", block)).attacks == ("axe +1 1d6", "dart +3 1d4 ranged x2")


def test_old_school_block_ignores_oversized_attack_bonus():
    block = f"Eel\nAC 7 [12], HP 9, Att 1 bite (1d6), THAC0 19 [+{'9' * 5000}]"
    assert get_first_combatant(import_text("basic", block)).attacks == ("bite 1d6",)


@pytest.fixture
def mite():
    block = "Mite: A small and spiteful thing of the caves.\nAC 6 [13], HD 1/2, Att 1 × bite (1d3)"
    return get_first_combatant(import_text("basic", block, "block.md", dice_mode=DiceMode.AUTO))


def test_old_school_name_may_precede_description(mite):
    assert mite.name == "Mite"


def test_old_school_half_hit_die_is_1d4(mite):
    assert mite.hp_dice == "1d4"


def test_obsidian_note_takes_missing_fields_from_front_matter():
    note = '---\nhp: 12\nhome: "[[Pond]]"\n---\n[[Pond]]\n```statblock\nname: Eel\nac: 13\n```\n'
    import_text("5e", note, "eel.md").assert_combatant("Eel", hp=12, defense=13)


def test_obsidian_note_accepts_unquoted_links():
    block = "name: Eel\nhp: 9\ncondition_immunities: [[Prone]], [[Rules#Charmed|charmed]]"
    eel = get_first_combatant(import_text("5e", f"```statblock\n{block}\n```\n", "eel.md"))
    assert eel.stats["immune"] == "prone,charmed"


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("# Eel\n\n```statblock\nname: Eel\nhp: 9: 9\n```\n", "line 5 "),
        ("---\ntitle: Eel\nsize: M\ndice: 3\nkind: beast\n---\n**Bite**. It bites.\n", "format that is not read"),
    ],
)
def test_invalid_obsidian_note_reports_cause(text, expected_error):
    write_file("eel.md", text)
    assert expected_error in GameDriver("5e").assert_rejected("import eel.md")
