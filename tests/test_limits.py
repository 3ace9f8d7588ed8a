"""Tests that the documented limits are enforced on every input path."""

import json
from itertools import islice, product
from string import ascii_lowercase

import pytest

from tests.driver import GameDriver, write_file

CELL_LIMIT_MESSAGE = "more than 2000000 cells"


def build_table_lines(row_count, column_count, separator):
    """Return the lines of a roster whose header is `column_count` cells wide, and whose other rows are short."""
    header = separator.join(["name", "hp", *["x"] * (column_count - 2)])
    return [header, *(f"Rat {index}{separator}3" for index in range(1, row_count))]


def test_csv_over_cell_limit_is_rejected():
    write_file("crew.csv", "\n".join(build_table_lines(2001, 1000, ",")))
    assert CELL_LIMIT_MESSAGE in GameDriver().assert_rejected("import crew.csv")


def test_csv_at_cell_limit_is_imported():
    write_file("crew.csv", "\n".join(build_table_lines(2000, 1000, ",")))
    driver = GameDriver("basic", "import crew.csv")
    driver.assert_combatant("Rat 1999", hp=3)


def test_trailing_empty_cells_do_not_count_toward_cell_limit():
    write_file("crew.csv", "name,hp\nRat,3\n" + ("," * 1500 + "\n") * 1500)
    driver = GameDriver("basic", "import crew.csv")
    driver.assert_combatant("Rat", hp=3)


def test_markdown_table_over_cell_limit_is_rejected():
    header, *rows = build_table_lines(2001, 1000, "|")
    write_file("crew.md", "\n".join([header, "--|--", *rows]))
    assert CELL_LIMIT_MESSAGE in GameDriver().assert_rejected("import crew.md")


def test_json_over_nesting_limit_is_rejected():
    write_file("rat.json", json.dumps({"name": "Rat", "hp": 3, "extra": json.loads("[" * 21 + "]" * 21)}))
    assert "more than 20 levels" in GameDriver().assert_rejected("import rat.json")


def test_delayed_conditions_count_toward_condition_limit():
    condition_names = ["".join(letters) for letters in islice(product("z", ascii_lowercase, "qx"), 50)]
    driver = GameDriver("basic", "add Ann")
    for name in condition_names:
        driver(f"effect Ann {name} after=1h")
    assert "already has 50 conditions" in driver.assert_rejected("effect Ann dazed after=1h")


@pytest.mark.parametrize("command", ["cast dart Orc by=Ann level=2", "attack Orc volley by=Ann"])
def test_attack_roll_limit_applies_to_upcasting_and_multiattacks(command):
    # Both commands fire 2 * 60 darts.
    abilities = "Dart sure 1 x60 higher=x60 uses=slot1; Volley: Dart x2"
    driver = GameDriver("5e", f'add Ann attacks="{abilities}" counters="slot1 2, slot2 1"; add Orc hp=999')
    assert "120 strikes is too many: the limit is 100" in driver.assert_rejected(command)


def test_temporary_damage_over_number_limit_is_rejected():
    driver = GameDriver("house", "add Ann; damage Ann 1000000000 temp")
    assert "billion" in driver.assert_rejected("damage Ann 1 temp")
