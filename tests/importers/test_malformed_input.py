"""Tests that malformed, unrecognized and randomly mutated documents are rejected or imported without a crash."""

import json
import random
from itertools import pairwise
from string import ascii_lowercase

import pytest

from tests.driver import GameDriver, write_file
from tests.importers.samples import (
    BRINE_EEL_TEXT_BY_FILE_NAME,
    EEL_ACTIONS,
    ENGLISH_BLOCK,
    FIVE_E_BITS_EEL,
    FOUNDRY_5E_CHARACTER,
    FOUNDRY_OUBLIEES_CRAB,
    FRENCH_BLOCK,
    IMPROVED_INITIATIVE_EEL,
    OPEN5E_EEL,
    OUBLIEES_BLOCKS,
)
from tracker.core.dice.answers import DiceMode
from tracker.core.errors import UserError
from tracker.game.invariants import validate_encounter

FUZZ_ITERATION_COUNT = 100
SUBTREE_REPLACEMENT_PROBABILITY = 0.15
EDGE_CASE_VALUES = [
    None,
    True,
    -1,
    1e308,
    10**30,
    1.5,
    float("nan"),
    "",
    "x",
    "1d0",
    "\ud800",
    [],
    [[]],
    [None],
    {},
    {"a": 1},
]
TEXT_FRAGMENTS = [*'\n(),;:+-"d0²/', "", "9" * 12, " DM ", "\n\n"]


def build_yaml_alias_bomb():
    """Return YAML in which each of 12 lists holds 9 aliases of the previous list."""
    lines = ["a: &a [x, x]\n"]
    for previous_anchor, anchor in pairwise(ascii_lowercase[:13]):
        aliases = f"*{previous_anchor}, " * 9
        lines.append(f"{anchor}: &{anchor} [{aliases}]\n")
    return "".join(lines)


def mutate_json(value, rng):
    """Return a copy of `value` in which one random node is replaced by one of `EDGE_CASE_VALUES`."""
    if not isinstance(value, dict | list) or not value or rng.random() < SUBTREE_REPLACEMENT_PROBABILITY:
        return rng.choice(EDGE_CASE_VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    mutated_value = value.copy()
    mutated_value[key] = mutate_json(value[key], rng)
    return mutated_value


def mutate_text(text, rng):
    """Return `text` with three random spans, possibly empty, each replaced by one of `TEXT_FRAGMENTS`."""
    for _ in range(3):
        start_index = rng.randrange(len(text))
        fragment = rng.choice(TEXT_FRAGMENTS)
        end_index = start_index + rng.choice([0, 1, 9])
        text = text[:start_index] + fragment + text[end_index:]
    return text


def assert_imported_or_rejected(text):
    """Assert that importing `text` either builds a valid encounter, or raises `UserError` and adds no combatant."""
    write_file("any.txt", text)
    driver = GameDriver("5e", dice_mode=DiceMode.AUTO)
    try:
        driver("import any.txt; state")
        validate_encounter(driver.game.ruleset, driver.game.encounter)
    except UserError:
        assert driver.turn_order == [], f"rejected import added combatants: {text!r}"
    else:
        assert driver.turn_order != [], f"accepted import added no combatant: {text!r}"


@pytest.mark.parametrize(
    ("file_name", "text", "expected_error"),
    [
        ("a.json", '{"volume": 3}', "Improved Initiative"),
        ("a.yaml", "volume: 3\ntracks:\n  - axe", "Improved Initiative"),
        ("a.json", BRINE_EEL_TEXT_BY_FILE_NAME["bits.json"][:-9], "JSON"),
        ("a.json", "[" * 100_000, "nested"),
    ],
    ids=["unknown-json", "unknown-yaml", "truncated", "deeply-nested"],
)
def test_unreadable_document_is_rejected(file_name, text, expected_error):
    write_file(file_name, text)
    assert expected_error in GameDriver("5e").assert_rejected(f"import {file_name}")


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        (build_yaml_alias_bomb(), "exceeds the limit of 500000 values"),
        ("a: " + "[" * 50 + "]" * 50, "nested"),
        ("name: !!python/object/apply:os.getcwd []\nhp: 3", "not valid"),
    ],
    ids=["alias-bomb", "deeply-nested", "python-tag"],
)
def test_unsafe_yaml_is_rejected(text, expected_error):
    write_file("a.yaml", text)
    assert expected_error in GameDriver("5e").assert_rejected("import a.yaml")


def test_json_lines_syntax_error_reports_line_number():
    write_file("a.json", '{"name":"A","hp":3}\n{"name":"B","hp":3}\n{"name":"C" "hp":3}')
    assert "line 3," in GameDriver("basic").assert_rejected("import a.json")


@pytest.mark.parametrize(
    "document",
    [
        [FIVE_E_BITS_EEL],
        [OPEN5E_EEL | {"actions": EEL_ACTIONS}],
        {"Creatures.x": IMPROVED_INITIATIVE_EEL},
        FOUNDRY_5E_CHARACTER,
        FOUNDRY_OUBLIEES_CRAB,
    ],
    ids=["5e-bits", "open5e", "improved-initiative", "foundry-5e", "foundry-oubliees"],
)
def test_mutated_json_is_imported_or_rejected(document):
    rng = random.Random(1)
    for _ in range(FUZZ_ITERATION_COUNT):
        assert_imported_or_rejected(json.dumps(mutate_json(document, rng)))


@pytest.mark.parametrize(
    "text",
    [
        ENGLISH_BLOCK,
        FRENCH_BLOCK,
        OUBLIEES_BLOCKS,
        "name,hp,STR,init,attacks\nPLAYERS,,,,\nA,7 (2d6),14 (+2),+1,Axe +1 1d6\n",
    ],
    ids=["english", "french", "oubliees", "table"],
)
def test_mutated_text_is_imported_or_rejected(text):
    rng = random.Random(1)
    for _ in range(FUZZ_ITERATION_COUNT):
        assert_imported_or_rejected(mutate_text(text, rng))
