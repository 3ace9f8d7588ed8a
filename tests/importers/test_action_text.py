"""Tests for parsing the prose of actions, and for reporting the parts that are unsupported."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.importers.helpers import get_first_combatant, get_import_report, get_retained_text, import_text
from tests.importers.samples import BRINE_EEL_TEXT_BY_FILE_NAME, ENGLISH_BLOCK, FIVE_E_BITS_EEL, UNKNOWN_WORDS
from tracker.core.dice.answers import DiceMode
from tracker.importers.prose.actions import parse_action_text
from tracker.rulesets.loader import load_built_in_ruleset

ACTION_FRAGMENTS = [
    "+4 to hit",
    "Hit:",
    "7 (2d6) fire damage",
    "plus",
    ", or",
    "DC 12 Wisdom saving throw",
    "be poisoned",
    "for 1 minute",
    ". If",
    ". The",
    "half as much damage",
    "Échec :",
    "(",
    "0d0",
    "until the end of its next turn",
    "at the start of each of its turns",
    "9999d9999",
]


def parse_5e_action(text):
    return parse_action_text(load_built_in_ruleset("5e"), text)


def import_markdown_block(actions, properties=""):
    """Import a minimal Markdown stat block with `properties` and `actions`, and return its combatant."""
    block = f"# Mould\nArmor Class 12\nHit Points 45\n{properties}\n## Actions\n{actions}"
    return get_first_combatant(import_text("5e", block, "block.md", dice_mode=DiceMode.AUTO))


@given(file_name=st.sampled_from(sorted(BRINE_EEL_TEXT_BY_FILE_NAME)), word=UNKNOWN_WORDS, has_dice=st.booleans())
def test_unknown_sentence_is_retained_and_reported_only_if_it_has_dice(file_name, word, has_dice):
    sentence = f"It {word} for 2d4 more." if has_dice else f"It {word} a little."
    text = BRINE_EEL_TEXT_BY_FILE_NAME[file_name].replace("(1d6) cold damage.", f"(1d6) cold damage. {sentence}")
    driver = import_text("5e", text, file_name)
    assert word in get_retained_text(driver)
    if has_dice:
        assert driver["Brine Eel"]["unplayed"] == ["Bite"]
        assert "Bite" in get_import_report(driver)
    else:
        assert driver["Brine Eel"]["unplayed"] == []
        assert "Bite" not in get_import_report(driver)


@pytest.mark.parametrize(
    ("original", "replacement", "action_name"),
    [("7 (1d8 + 3)", "17 (1d8 + 3)", "Bite"), ("two bite attacks", "three attacks: two with its bite", "Multiattack")],
)
def test_action_with_inconsistent_numbers_is_unsupported(original, replacement, action_name):
    eel = import_text("5e", ENGLISH_BLOCK.replace(original, replacement))["Brine Eel"]
    assert action_name in eel["unplayed"]
    assert action_name not in eel["attacks"]


@pytest.mark.parametrize(
    "alternative", [" or two ranged attacks", ". It can replace one with its sting", ". Alternatively, it spits twice"]
)
def test_multiattack_imports_first_option_and_reports_alternatives(alternative):
    eel = import_text("5e", ENGLISH_BLOCK.replace("two bite attacks", f"two bite attacks{alternative}"))["Brine Eel"]
    assert "Multiattack" in eel["attacks"]
    assert eel["unplayed"] == ["Multiattack"]


@given(st.lists(st.sampled_from(ACTION_FRAGMENTS), max_size=14))
def test_import_lists_action_exactly_when_parser_returns_content(fragments):
    text = " ".join(fragments)
    record = FIVE_E_BITS_EEL | {"actions": [{"name": "Odd", "desc": text}]}
    eel = import_text("5e", json.dumps([record]), "file.json")["Brine Eel"]
    result = parse_5e_action(text)
    is_action_listed = bool(eel["attacks"] or eel["unplayed"])
    has_parsed_content = bool(result.ability_line or result.unsupported_sentences)
    assert is_action_listed == has_parsed_content


@pytest.mark.parametrize("attack_text", ["", "Melee Weapon Attack: +4 to hit. Hit: 3 (1d6) cold damage. "])
def test_saving_throw_with_unsupported_effect_is_reported(attack_text):
    save_text = "The target must succeed on a DC 12 Wisdom saving throw or drop what it holds."
    assert parse_5e_action(attack_text + save_text).unsupported_sentences == [save_text]


def test_pull_is_parsed_as_effect_with_distance():
    text = "La cible doit réussir un jet de sauvegarde de Force DD 12 ou être tirée de 6 mètres."
    assert "save=str:12 effect=pulled value=6" in parse_5e_action(text).ability_line


def test_damage_is_parsed_without_space_after_dice():
    text = "Attaque d'arme au corps à corps : +4 pour toucher. Touché : 5 (1d6+2)dégâts de froid."
    assert parse_5e_action(text).ability_line == "+4 1d6+2 cold"


def test_markdown_links_are_parsed_as_their_labels():
    mould = import_markdown_block(
        properties="Condition Immunities [prone](rules.md#Prone), [[rules|stunned]]",
        actions="Slime. +4 to hit. Hit: 11 (2d8 + 2) poison damage, "
        "or 9 (2d6 + 2) poison damage if the swarm is [Bloodied](a.md#b).",
    )
    assert mould.stats["immune"].replace(" ", "") == "prone,stunned"
    assert "bloodied=2d6+2" in mould.attacks[0]


def test_second_paragraph_belongs_to_preceding_action():
    mould = import_markdown_block(
        "Spores (Recharge 6). A cloud rises.\n\nThe cloud turns corners. Each creature must make a DC 14 "
        "Constitution saving throw or take 5 (1d10) poison damage."
    )
    [attack_line] = mould.attacks
    assert attack_line.startswith("Spores")
    assert "recharge=6" in attack_line


def test_effect_conditional_on_movement_is_unsupported():
    mould = import_markdown_block(
        "Claws. +6 to hit. Hit: 8 (1d8 + 4) slashing damage. If the target is a Large or smaller creature and the "
        "mould moved 30 feet, the target has the Prone condition."
    )
    [attack_line] = mould.attacks
    assert "effect=prone" not in attack_line
    assert "unplayed" in attack_line
