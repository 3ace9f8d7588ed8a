"""Stat blocks and tool exports shared by the importer tests. The creatures are invented."""

import json

from hypothesis import strategies as st

# Words that no importer recognizes and no sample contains.
UNKNOWN_WORDS = st.from_regex(r"zq[a-h]{3,8}", fullmatch=True)

BITE_TEXT = (
    "Melee Weapon Attack: +5 to hit, reach 5 ft., one target. "
    "Hit: 7 (1d8 + 3) piercing damage plus 3 (1d6) cold damage."
)
SPRAY_TEXT = (
    "Each creature in a 15-foot cone must make a DC 13 Dexterity saving throw, "
    "taking 10 (3d6) cold damage on a failed save, or half as much damage on a successful one."
)
ABILITY_SCORES = {"strength": 16, "dexterity": 13, "constitution": 14, "intelligence": 3, "wisdom": 12, "charisma": 7}
ABBREVIATED_ABILITY_SCORES = {name[:3]: score for name, score in ABILITY_SCORES.items()}
PHYSICAL_RESISTANCES = "bludgeoning, piercing, and slashing from nonmagical weapons"

# The text of Bite wraps onto a second line, as it does when copied from a PDF.
ENGLISH_BLOCK = f"""Brine Eel
Large beast, unaligned
Armor Class 14 (natural armor)
Hit Points 37 (5d10 + 10)
Speed 10 ft., swim 40 ft.
STR DEX CON INT WIS CHA
16 (+3) 13 (+1) 14 (+2) 3 (−4) 12 (+1) 7 (−2)
Saving Throws Con +4
Damage Resistances cold; {PHYSICAL_RESISTANCES}
Actions
Multiattack. The eel makes two bite attacks.
Bite. {BITE_TEXT[:40]}
{BITE_TEXT[40:]}
Spray (Recharge 5–6). {SPRAY_TEXT}
"""
FRENCH_BLOCK = """Anguille des salines
Bête de taille G, non alignée
Classe d'armure 14 (armure naturelle)
Points de vie 37 (5d10 + 10)
FOR DEX CON INT SAG CHA
16 (+3) 13 (+1) 14 (+2) 3 (-4) 12 (+1) 7 (-2)
Actions
Morsure. Attaque d'arme au corps à corps : +5 pour toucher, allonge 1,50 m, une cible.
Touché : 7 (1d8 + 3) dégâts perforants.
"""
OUBLIEES_BLOCKS = """DRONE DE SOUTE
NC 1/2
FOR +1\tDEX +2\tCON +1*\tINT −1\tSAG +3\tCHA -2
DEF 14 PV 22 (RD 2) Init 13
Pince +3 DM 1d6+
Rivet +4 (DM 1d8+1)

Rat des cales : NC 0, DEF 11, PV 4 (3), Init 15, Morsure +1 DM (1d4)
"""
EEL_ACTIONS = [
    {"name": "Multiattack", "desc": "The eel makes two bite attacks."},
    {"name": "Bite", "desc": BITE_TEXT},
    {"name": "Spray (Recharge 5-6)", "desc": SPRAY_TEXT},
]
FIVE_E_BITS_EEL = {
    "name": "Brine Eel",
    "hit_points": 37,
    "armor_class": [{"value": 14}],
    **ABILITY_SCORES,
    "proficiencies": [{"value": 4, "proficiency": {"index": "saving-throw-con"}}],
    "damage_resistances": ["cold", PHYSICAL_RESISTANCES],
    "actions": [
        {"name": "Multiattack", "desc": "", "actions": [{"action_name": "Bite", "count": 2}]},
        {"name": "Bite", "desc": BITE_TEXT, "attack_bonus": 5},
        {
            "name": "Spray",
            "desc": SPRAY_TEXT,
            "usage": {"min_value": 5},
            "dc": {"dc_value": 13, "success_type": "none"},
        },
    ],
}
OPEN5E_EEL = {
    "name": "Brine Eel",
    "hit_points": 37,
    "armor_class": 14,
    **ABILITY_SCORES,
    "constitution_save": 4,
    "dexterity_save": None,
    "damage_resistances": f"cold; {PHYSICAL_RESISTANCES}",
}
IMPROVED_INITIATIVE_EEL = {
    "Name": "Brine Eel",
    "HP": {"Value": 37, "Notes": "(1d1+0)"},
    "AC": {"Value": 14},
    "InitiativeModifier": 2,
    "Abilities": {name.title(): score for name, score in ABBREVIATED_ABILITY_SCORES.items()},
    "Saves": [{"Name": "Con", "Modifier": 4}],
    "DamageResistances": ["cold", "bludgeoning", "piercing", "and slashing from nonmagical weapons"],
    "Actions": [{"Name": action["name"], "Content": action["desc"]} for action in EEL_ACTIONS],
}
FOUNDRY_5E_CHARACTER = {
    "name": "Odile",
    "type": "character",
    "system": {
        "abilities": {name: {"value": score} for name, score in ABBREVIATED_ABILITY_SCORES.items()},
        "attributes": {"hp": {"value": 21, "max": None, "temp": 4}, "ac": {"flat": None}},
    },
    "items": [
        {
            "name": "Gaff",
            "type": "weapon",
            "system": {"damage": {"base": {"number": 1, "denomination": 8, "types": ["piercing"]}}},
        }
    ],
}
FOUNDRY_OUBLIEES_CRAB = {
    "name": "Crabe",
    "type": "encounter",
    "data": {
        "stats": {"str": {"value": 10, "mod": 3}},
        "attributes": {"hp": {"value": 9, "max": 12}, "def": {"value": 16}, "dr": {"value": 2}, "init": {"value": 11}},
        "weapons": [{"name": "Pince", "mod": 4, "dmg": "1d6+3"}],
    },
}
FOUNDRY_5E_EEL = {
    "name": "Eel",
    "type": "character",
    "system": {
        "abilities": {"dex": {"value": 18}, "con": {"value": 14}},
        "attributes": {"hp": {"value": 3}, "ac": {"calc": "default"}},
    },
    "items": [
        {
            "name": "Scales",
            "type": "equipment",
            "system": {"equipped": True, "type": {"value": "medium"}, "armor": {"value": 14}},
        },
        {
            "name": "Guard",
            "type": "class",
            "system": {
                "levels": 2,
                "hitDice": "d10",
                "advancement": [{"type": "HitPoints", "value": {"1": "max", "2": 4}}],
            },
        },
        {
            "name": "Fang",
            "type": "weapon",
            "system": {
                "ability": "dex",
                "actionType": "mwak",
                "damage": {"parts": [["1d6 + @mod", "piercing"], ["1d4", "cold"]]},
            },
        },
    ],
}
FIVE_E_TOOLS_EEL = {
    "name": "Eel",
    "ac": [12],
    "hp": {"average": 9},
    "action": [
        {
            "name": "Zap {@recharge 5}",
            "entries": [
                "{@actSave dex} {@dc 12}. {@actSaveFail} 7 ({@damage 2d6}) Lightning damage. {@actSaveSuccess} Half "
                "damage."
            ],
        }
    ],
}

# The Brine Eel in several formats.
BRINE_EEL_TEXT_BY_FILE_NAME = {
    "block.txt": ENGLISH_BLOCK,
    "bits.json": json.dumps([FIVE_E_BITS_EEL]),
    "api.json": json.dumps({"results": [OPEN5E_EEL | {"actions": EEL_ACTIONS}]}),
    "data.json": json.dumps([{"fields": OPEN5E_EEL | {"actions_json": json.dumps(EEL_ACTIONS)}}]),
    "old.json": json.dumps({"ImprovedInitiative.Creatures.x": json.dumps(IMPROVED_INITIATIVE_EEL)}),
    "new.json": json.dumps({"Creatures.x": IMPROVED_INITIATIVE_EEL}),
}
