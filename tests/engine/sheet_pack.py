"""A small pack that uses each layer of a sheet, for the tests of characters."""

from tests.driver import GameDriver, write_file

PACK_TOML = """extends = "5e"
[classes.knight]
label = { en = "Knight", fr = "Chevalier" }
first_hp = "10+con"
hp = "6+con"
stats = { defense = "10+dex", proficiency = "2+(level-1)/4" }
starting.proficient = ["str_save"]
levels.2 = { counters = { valor = "class_level" }, refills = { valor = "nap" } }
levels.5 = { strikes = 2 }

[classes.hermit]
hp = "4+con"
stats = { defense = "base 12+dex+wis if not armor" }
starting.proficient = ["wis_save"]

[subclasses.bulwark]
class = "knight"
levels.3.bonuses = { defense = 1 }

[species.gnome]
bonuses = { int = 1 }

[equipment.spear]
label = { en = "Spear", fr = "Lance" }
line = "+str+proficiency 1d6+str piercing"
variants.two_handed = "+str+proficiency 1d8+str piercing hands=2"

[equipment.mail]
stats = { defense = 16 }
properties = ["armor"]

[equipment.buckler]
bonuses = { defense = 2 }
"""


def create_driver(script="", **options):
    return GameDriver(str(write_file("realm/rules.toml", PACK_TOML).parent), script, **options)
