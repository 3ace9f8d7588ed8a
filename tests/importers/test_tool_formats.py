"""Tests for importing the JSON exports of other tools."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.driver import write_file
from tests.importers.helpers import get_first_combatant, get_import_report, get_retained_text, import_text
from tests.importers.samples import (
    BRINE_EEL_TEXT_BY_FILE_NAME,
    FIVE_E_BITS_EEL,
    FIVE_E_TOOLS_EEL,
    FOUNDRY_5E_CHARACTER,
    FOUNDRY_5E_EEL,
    FOUNDRY_OUBLIEES_CRAB,
    IMPROVED_INITIATIVE_EEL,
    UNKNOWN_WORDS,
)

DEFAULT_HP = 10
EEL_RECORDS = [
    FIVE_E_BITS_EEL,
    FOUNDRY_5E_EEL,
    FIVE_E_TOOLS_EEL,
    {"name": "Eel", "hit_points": 9},
    {"name": "Eel", "hit_points": 9, "slug": "eel"},
]
# A score of 10 in each of the six abilities.
DND_BEYOND_STATS = [{"id": ability_id, "value": 10} for ability_id in range(1, 7)]


def import_json(document, file_name="file.json"):
    return import_text("5e", json.dumps(document), file_name)


@pytest.fixture(params=BRINE_EEL_TEXT_BY_FILE_NAME)
def brine_eel_driver(request):
    """A game with the Brine Eel, imported from each format in turn."""
    return import_text("5e", BRINE_EEL_TEXT_BY_FILE_NAME[request.param], request.param)


def test_every_format_imports_stats(brine_eel_driver):
    brine_eel_driver.assert_combatant("Brine Eel", hp=37, defense=14)
    stats = brine_eel_driver["Brine Eel"]["stats"]
    expected_stats = {"str": 3, "int": -4, "con_save": 4, "dex_save": 1}
    assert {key: stats[key] for key in expected_stats} == expected_stats


def test_every_format_imports_actions(brine_eel_driver):
    # Against AC 15, the first bite misses (9 + 5) and the second hits (10 + 5).
    brine_eel_driver("add T hp=100 defense=15; dice 9 10 4 2; attack T multi by=Brine")
    brine_eel_driver.assert_combatant("T", hp=100 - (4 + 3) - 2)
    # The saving throw of 13 succeeds, which halves the damage.
    brine_eel_driver("dice 3 3 3 13; attack T spray by=Brine").assert_combatant("T", hp=91 - (3 + 3 + 3) // 2)
    assert "recharging" in brine_eel_driver.assert_rejected("attack T spray by=Brine")


def test_every_format_imports_resistances(brine_eel_driver):
    brine_eel_driver("damage Brine 8 cold; damage Brine 8 piercing")
    brine_eel_driver.assert_combatant("Brine Eel", hp=37 - 8 // 2 - 8 // 2)
    brine_eel_driver("damage Brine 8 piercing magical").assert_combatant("Brine Eel", hp=29 - 8)


@given(record=st.sampled_from(EEL_RECORDS), key=UNKNOWN_WORDS, value=UNKNOWN_WORDS)
def test_unknown_field_is_retained_and_reported(record, key, value):
    driver = import_json([record | {key + "x": value}])
    assert value in get_retained_text(driver)
    assert key in get_import_report(driver)


def test_notes_omit_metadata_fields_but_not_fields_with_similar_suffix():
    record = {"name": "Bob", "hp": 9, "items": "rope", "gems": "ruby", "imageUrl": "b.png", "actor_id": "a7"}
    notes = get_first_combatant(import_json(record, "bob.json")).notes
    assert "rope" in notes
    assert "ruby" in notes
    assert "b.png" not in notes
    assert "a7" not in notes


def test_5e_bits_description_of_half_damage_overrides_success_type():
    breath = {
        "name": "Spray",
        "desc": "Those who dodge take half as much damage.",
        "dc": {"dc_type": {"index": "dex"}, "dc_value": 13, "success_type": "none"},
        "damage": [{"damage_dice": "1d8", "damage_type": {"index": "cold"}}],
    }
    driver = import_json([FIVE_E_BITS_EEL | {"actions": [breath]}], "file.txt")
    driver("add T; dice 8 13; attack T by=Brine").assert_combatant("T", hp=DEFAULT_HP - 8 // 2)


def test_5etools_tags_are_parsed_as_prose():
    driver = import_json({"monster": [FIVE_E_TOOLS_EEL]})
    # The saving throw of 20 succeeds, which halves the damage.
    driver("add T; dice 3 3 20; attack T by=Eel").assert_combatant("T", hp=DEFAULT_HP - (3 + 3) // 2)


@pytest.fixture
def kiln_driver():
    """A game with a 5etools monster that has spells, and an action with two options."""
    text = "Each creature makes a {@dc 14} Dexterity saving throw, taking 7 ({@damage 2d6}) fire damage on a failure."
    options = [{"type": "item", "name": name, "entry": text} for name in ("Soot", "Sparks")]
    monster = {
        "name": "Kiln",
        "ac": [18],
        "hp": {"average": 18},
        "spellcasting": [{"will": ["{@spell light}"], "rest": {"1": ["{@spell fireball}"]}}],
        "action": [{"name": "Vents {@recharge 5}", "entries": ["One of these.", {"type": "list", "items": options}]}],
    }
    return import_json({"monster": [monster]}, "kiln.json")


def test_5etools_action_options_share_recharge(kiln_driver):
    assert kiln_driver["Kiln"]["attacks"] == ["Soot", "Sparks"]
    kiln_driver("add T hp=50; dice 1 1 1; attack T Soot by=Kiln")
    assert "recharging" in kiln_driver.assert_rejected("attack T Sparks by=Kiln")


def test_5etools_spell_per_rest_is_unsupported(kiln_driver):
    assert kiln_driver["Kiln"]["unplayed"] == ["fireball"]


def test_open5e_loads_actions_from_sibling_file():
    action = {"parent": "eel", "name": "Nip", "desc": "Melee Attack Roll: +4, reach 5 ft. 5 (1d6 + 2) Piercing damage."}
    write_file("CreatureAction.json", json.dumps([{"fields": action}]))
    creature = {"pk": "eel", "fields": {"name": "Eel", "hit_points": 9, "ability_score_strength": 10}}
    import_json([creature], "Creature.json").assert_combatant("Eel", attacks=["Nip"])


def test_improved_initiative_imports_persistent_character():
    character = {"Name": "Mira", "CurrentHP": 22, "StatBlock": IMPROVED_INITIATIVE_EEL | {"Player": "player"}}
    driver = import_json({"PersistentCharacters.x": character}, "file.txt")("dice 10; start")
    # The initiative is the roll + DEX modifier + InitiativeModifier.
    driver.assert_combatant("Mira", hp=22, max_hp=37, side="party", initiative=10 + 1 + 2)


@pytest.mark.parametrize("is_in_list", [False, True])
def test_improved_initiative_imports_bare_stat_block_with_recharge(is_in_list):
    text = "Each creature must succeed on a DC 12 Dexterity saving throw or take 7 (2d6) cold damage."
    block = {"Name": "Eel", "HP": {"Value": 9, "Notes": "(2d8)"}, "AC": {"Value": 12}}
    block["Actions"] = [{"Name": "Spray", "Content": text, "Usage": "Recharge 5-6"}]
    driver = import_json([block] if is_in_list else block)
    driver.assert_combatant("Eel", hp=9, defense=12)
    driver("add T; dice 1 1 1; attack T spray by=Eel")
    assert "recharging" in driver.assert_rejected("attack T spray by=Eel")


@pytest.fixture
def foundry_character_driver():
    return import_json(FOUNDRY_5E_CHARACTER, "file.txt")


def test_foundry_imports_character(foundry_character_driver):
    foundry_character_driver.assert_combatant("Odile", hp=21, side="party", attacks=["Gaff"])


def test_foundry_reports_missing_ac(foundry_character_driver):
    foundry_character_driver.assert_combatant("Odile", defense=None)
    assert "does not give AC" in get_import_report(foundry_character_driver)


def test_foundry_imports_temporary_hp(foundry_character_driver):
    # Her 4 temporary HP are lost first.
    foundry_character_driver("damage Odile 5").assert_combatant("Odile", hp=21 - (5 - 4))


def test_foundry_imports_weapon_with_base_damage(foundry_character_driver):
    # 10 + 3 (STR) + 2 (proficiency) hits AC 15.
    foundry_character_driver("add T defense=15; dice 10 1; attack T by=Odile")
    foundry_character_driver.assert_combatant("T", hp=DEFAULT_HP - (1 + 3))


def test_foundry_imports_legacy_weapon_with_damage_parts():
    driver = import_json(FOUNDRY_5E_EEL)
    # 10 + 4 (DEX) + 2 (proficiency) hits AC 16.
    driver("add T hp=30 defense=16; dice 10 1 1; attack T by=Eel").assert_combatant("T", hp=30 - (1 + 4) - 1)


def test_foundry_computes_level_and_max_hp_from_class():
    # The hit dice give 10 and 4, and each level adds the CON modifier of 2.
    import_json(FOUNDRY_5E_EEL).assert_combatant("Eel", level=2, hp=3, max_hp=10 + 4 + 2 * 2)


def test_foundry_computes_ac_from_equipped_armor():
    # Medium armor caps the DEX modifier at 2.
    import_json(FOUNDRY_5E_EEL).assert_combatant("Eel", defense=14 + 2)


@pytest.mark.parametrize("armor_types", [("light", "heavy"), ("heavy", "light")])
def test_foundry_uses_heavier_of_two_equipped_armors(armor_types):
    ac_by_armor_type = {"light": 11, "heavy": 18}
    items = [
        {
            "name": "Armor",
            "type": "equipment",
            "system": {
                "equipped": True,
                "type": {"value": armor_type},
                "armor": {"value": ac_by_armor_type[armor_type]},
            },
        }
        for armor_type in armor_types
    ]
    import_json(FOUNDRY_5E_EEL | {"items": items}).assert_combatant("Eel", defense=18)


@pytest.fixture
def foundry_extended_driver():
    """A game with a Foundry actor that also has a skill, a sense and a global bonus."""
    system = FOUNDRY_5E_EEL["system"] | {
        "skills": {"ste": {"value": 2}},
        "bonuses": {"mwak": {"attack": "+2"}},
        "attributes": FOUNDRY_5E_EEL["system"]["attributes"] | {"senses": {"darkvision": 60, "units": "ft"}},
    }
    return import_json(FOUNDRY_5E_EEL | {"system": system}, "eel.json")


def test_foundry_imports_skill_expertise(foundry_extended_driver):
    # DEX modifier + twice the proficiency bonus.
    assert foundry_extended_driver["Eel"]["stats"]["stealth"] == 4 + 2 * 2


def test_foundry_retains_senses(foundry_extended_driver):
    assert "senses: darkvision 60" in get_retained_text(foundry_extended_driver)


def test_foundry_global_bonus_is_unsupported(foundry_extended_driver):
    assert foundry_extended_driver["Eel"]["unplayed"] == ["bonuses mwak attack +2"]


def test_foundry_accepts_numeric_item_name():
    actor = FOUNDRY_5E_EEL | {"items": [{"name": 7, "type": "loot"}]}
    assert "7" in get_retained_text(import_json(actor))


def test_foundry_imports_oubliees_actors_from_json_lines():
    text = "\n".join(json.dumps(FOUNDRY_OUBLIEES_CRAB | {"name": name}) for name in "AB")
    driver = import_text("galactic", text, "actors.db")
    # 12 + 4 hits DEF 16, and the target has a damage reduction of 2.
    driver("start; dice 12 1; attack B").assert_combatant("B", hp=9 - (1 + 3 - 2), max_hp=12, initiative=11)
    assert driver["A"]["stats"]["str"] == 3


def test_dnd_beyond_applies_modifiers_of_equipped_item():
    modifiers = [
        {"type": "set", "subType": "constitution-score", "value": 19},
        {"type": "bonus", "subType": "saving-throws", "value": 1},
    ]
    character = {
        "name": "Bo",
        "baseHitPoints": 20,
        "classes": [{"level": 4, "definition": {"name": "Fighter"}}],
        "stats": DND_BEYOND_STATS,
        "inventory": [{"equipped": True, "definition": {"name": "Charm", "grantedModifiers": modifiers}}],
    }
    combatant = import_json(character, "bo.json")["Bo"]
    # CON 19 is a modifier of 4, which counts once for each of the 4 levels.
    assert combatant["hp"] == 20 + 4 * 4
    assert combatant["stats"]["con_save"] == 4 + 1
    assert combatant["stats"]["wis_save"] == 1


def test_dnd_beyond_accepts_feat_without_definition():
    character = {"name": "Eel", "baseHitPoints": 9, "stats": DND_BEYOND_STATS, "feats": [{"definition": None}]}
    import_json(character).assert_combatant("Eel", hp=9)
