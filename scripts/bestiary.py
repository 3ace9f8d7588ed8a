"""Generate the bestiary and the spells of `5e` from the SRD 5.1, as the JSON of 5e-bits/5e-database holds it.

    python -m scripts.bestiary 5e-SRD-Monsters.json 5e-SRD-Spells.json

Monsters go through the importer of the `import` command. Only figures and names are kept, never a sentence.
"""

import json
import re
import sys
from fractions import Fraction
from pathlib import Path

import tomli
import tomli_w

from tracker.importers.roster_builder import ImportOptions, RosterBuilder
from tracker.importers.tools import five_e_bits
from tracker.importers.tools.tool_format import import_creatures
from tracker.rulesets import loader

PROJECT_ROOT = Path(__file__).parent.parent
CORRECTIONS, FRENCH = (
    tomli.loads((PROJECT_ROOT / "scripts/bestiary_data" / f"{name}.toml").read_text("utf-8"))
    for name in ("corrections", "french")
)
RULESET_NAME = "5e"
HEADER = """\
# Made by scripts/bestiary.py: change its corrections, not this file.
#
# This work includes material taken from the System Reference Document 5.1 ("SRD 5.1") by Wizards of the Coast LLC and
# available at https://dnd.wizards.com/resources/systems-reference-document. The SRD 5.1 is licensed under the Creative
# Commons Attribution 4.0 International License available at https://creativecommons.org/licenses/by/4.0/legalcode.

"""
FEATURE_KEYS = ("special_abilities", "actions", "reactions", "legendary_actions")
ORDINALS = ("Second", "Third", "Fourth", "Fifth", "Sixth")
ABILITY_NAME_PATTERN = re.compile(r"“[^”]+”|.+?(?=:| [-+0-9]| \w+=| reaction| sure)")
# The placeholder for a sentence that the rules do not support.
UNSUPPORTED_TEXT_ALIASES = {"rest": "the rest of its text|le reste de son texte"}


def get_french_terms(*sections):
    """Return the French for each English term in `sections` of french.toml."""
    pairs = (pair for section in sections for pair in re.split("[;\n]", FRENCH[section]))
    return dict(pair.strip().split(" = ") for pair in pairs if pair.strip())


def write_pack_file(file_name, text):
    (PROJECT_ROOT / "tracker/rulesets/packs/5e" / file_name).write_text(HEADER + text, "utf-8")


def format_toml_line(key, value):
    return tomli_w.dumps({key: value})


def list_spell_options(spell):
    """Return the ability options for the damage, healing, saving throw, area and casting time of `spell`."""
    damage = spell.get("damage", {})
    formulas_by_level = (
        damage.get("damage_at_slot_level") or damage.get("damage_at_character_level") or spell["heal_at_slot_level"]
    )
    formulas = [formula.replace(" ", "").replace("MOD", "spell_mod") for formula in formulas_by_level.values()]
    options = ["+spell_attack"] if "attack_type" in spell else []
    options.append(f"{formulas[0]} {damage['damage_type']['index']}" if damage else f"heal={formulas[0]}")
    if spell.get("attack_type") == "ranged":
        options.append("ranged")
    if saving_throw := spell.get("dc"):
        options.append(f"save={saving_throw['dc_type']['index']}:spell_dc")
        if saving_throw["dc_success"] != "half":
            options.append("negates")
        has_area = "area_of_effect" in spell and spell["index"] != "disintegrate"
        if not has_area and "targets=" not in CORRECTIONS["spell_words"][spell["index"]]:
            options.append("targets=1")
    dice_matches = [re.match(r"([0-9]+)(d[0-9]+)", formula) for formula in formulas[:2]]
    if not spell["level"]:
        options.append("grows=caster_level:5,11,17")
    elif len(dice_matches) == 2 and all(dice_matches):
        base_dice, upcast_dice = dice_matches
        if extra_dice_count := int(upcast_dice[1]) - int(base_dice[1]):
            options.append(f"higher={extra_dice_count}{base_dice[2]}")
    return options + {"1 bonus action": ["free"], "1 reaction": ["reaction"]}.get(spell["casting_time"], [])


def with_concentration(spell, line):
    """Return `line` with the concentration of `spell` on the caster, unless one of its effects already carries it."""
    if not spell["concentration"] or "concentration" in line:
        return line
    amount, unit = re.fullmatch(r"Up to ([0-9]+) (minute|hour)s?", spell["duration"]).groups()
    return f"{line} concentration={amount}{unit[0]}"


def format_spell_line(spell):
    line = CORRECTIONS["spell_lines"].get(spell["index"])
    if not line:
        line = " ".join([*list_spell_options(spell), CORRECTIONS["spell_words"][spell["index"]]])
    options = with_concentration(spell, line).split()
    if spell["level"]:
        options.append(f"uses=slot{spell['level']}")
    return " ".join([*options, "magical", "spell"])


def write_spells(spells):
    supported_ids = {*CORRECTIONS["spell_words"], *CORRECTIONS["spell_lines"]}
    supported_spells = [spell for spell in spells if spell["index"] in supported_ids]
    french_names = get_french_terms("spells")
    text = "[abilities]\n"
    concentration_aliases = {}
    for spell in sorted(supported_spells, key=lambda spell: spell["level"]):
        key = spell["index"].replace("-", "_")
        name = spell["name"]
        line = format_spell_line(spell)
        text += f'{key}.label = {{ en = "{name}", fr = "{french_names[name]}" }}\n'
        text += f"{key}.{format_toml_line('line', line)}"
        if "concentration=" in line:
            concentration_aliases[key] = f"{name}|{french_names[name]}"
    for term_kind, sections, extra_aliases in (
        ("condition", ["effects"], concentration_aliases),
        ("attack", ["actions", "unplayed"], UNSUPPORTED_TEXT_ALIASES),
    ):
        aliases = {english: f"{english}|{french}" for english, french in get_french_terms(*sections).items()}
        text += f"\n[words.{term_kind}]\n{tomli_w.dumps(aliases | extra_aliases)}"
    write_pack_file("spells.toml", text)
    combat_spell_ids = supported_ids | set(CORRECTIONS["spells_not_played"].split())
    harmless_names = [spell["name"] for spell in spells if spell["index"] not in combat_spell_ids]
    write_pack_file("harmless_spells.toml", format_toml_line("names", harmless_names))


def normalize_monster_name(name):
    """Return `name` with no comma, which would separate two targets in a command."""
    stem, _, form = name.partition("/")[0].removesuffix(" Form").partition(", ")
    return stem if form in ("", "Hybrid", stem) else f"{stem} ({form.lower()})"


def build_french_monster_names():
    french_names = get_french_terms("monsters")
    for age, french_age in get_french_terms("dragon_ages").items():
        for color, french_color in get_french_terms("dragon_colours").items():
            french_names[age.format(color)] = french_age.format(french_color)
    return french_names


def apply_corrections(sheet, corrections):
    """Return `sheet` with `corrections`, whose lines replace or add abilities, and whose `played` are supported."""
    lines_by_name = {ABILITY_NAME_PATTERN.match(line)[0]: line for line in sheet.get("attacks", [])}
    supported_names = set(corrections.get("played", ()))
    for name, line in corrections.get("lines", {}).items():
        if line:
            separator = "" if line.startswith(":") else " "
            lines_by_name[name] = f"{name}{separator}{line}"
            supported_names.add(name)
        else:
            lines_by_name.pop(name, None)
    unsupported_names = [name for name in sheet.get("unplayed", "").split(", ") if name and name not in supported_names]
    attacks = [re.sub(r'unplayed="[^"]*"', "unplayed=rest", line) for line in lines_by_name.values()]
    sheet = sheet | {"attacks": attacks, "unplayed": ", ".join(unsupported_names + corrections.get("unplayed", []))}
    return {key: value for key, value in (sheet | corrections.get("sheet", {})).items() if value not in ("", [], 0)}


def build_corrections(monster_name):
    """Return the corrections for `monster_name`, with a line for each of its other multiattack combinations."""
    corrections = CORRECTIONS["monsters"].get(monster_name, {})
    combinations = CORRECTIONS["combinations"].get(monster_name)
    if combinations is None:
        return corrections
    lines = {f"{ordinal} combination": f": {steps}" for ordinal, steps in zip(ORDINALS, combinations, strict=False)}
    supported_names = [*corrections.get("played", ()), "Multiattack"]
    return corrections | {"lines": corrections.get("lines", {}) | lines, "played": supported_names}


def format_notes(monster, sheet):
    """Return the size, speeds, senses and escape DCs of `monster`, and its features that `sheet` does not name."""
    speeds_and_senses = (monster["speed"] | monster["senses"]).items()
    figures = [key if value is True else f"{key.replace('_', ' ')} {value}" for key, value in speeds_and_senses]
    features = [feature for key in FEATURE_KEYS for feature in monster.get(key, [])]
    for feature in features:
        if match := re.search(r"escape DC ([0-9]+)", feature["desc"]):
            figures.append(f"{feature['name']} escape DC {match[1]}")
    sheet_text = " ".join(map(str, sheet.values())).lower().replace("_", " ")
    feature_names = dict.fromkeys(re.sub(r" \(Costs .*", "", feature["name"]) for feature in features)
    unlisted_names = [name for name in feature_names if name.lower() not in sheet_text]
    return " · ".join(filter(None, [monster["size"], ", ".join(figures), ", ".join(unlisted_names)]))


def translate_notes(notes):
    """Return `notes` in French, term by term with the longest first, and with 5 feet as 1.5 meters."""
    french_terms = get_french_terms("actions", "unplayed", "notes")
    term_regex = "|".join(map(re.escape, sorted(french_terms, key=len, reverse=True)))
    text = re.sub(rf"(?<!\w)(?:{term_regex})(?!\w)", lambda match: french_terms[match[0]], notes)
    return re.sub(r"([0-9]+) ft\.", lambda match: f"{int(match[1]) * 0.3:g} m".replace(".", ","), text)


def with_deafened(monster):
    """Return `monster` corrected: where the book says “blinded, deafened”, the JSON says “blinded” twice."""
    immunities = monster["condition_immunities"]
    if [immunity["index"] for immunity in immunities].count("blinded") < 2:
        return monster
    return monster | {"condition_immunities": [*immunities, {"index": "deafened", "name": "Deafened"}]}


def write_monsters(monsters):
    builder = RosterBuilder(loader.load_built_in_ruleset(RULESET_NAME), ImportOptions())
    import_creatures(builder, five_e_bits.FORMAT, map(with_deafened, monsters))
    roster = builder.build_roster()
    assert not roster.row_errors, roster.row_errors
    french_names = build_french_monster_names()
    text = ""
    for monster, spec in zip(monsters, roster.specs, strict=True):
        name = normalize_monster_name(monster["name"])
        sheet = {key: value for key, value in spec.to_roster_dict().items() if key not in ("name", "notes")}
        sheet = apply_corrections(sheet, build_corrections(name))
        notes = format_notes(monster, sheet)
        entry = {"label": {"en": name, "fr": french_names[name]}}
        if name != monster["name"]:
            entry["also_called"] = monster["name"]
        entry["notes"] = {"en": notes, "fr": translate_notes(notes)}
        entry |= {"type": monster["type"].split()[0], "challenge": str(Fraction(monster["challenge_rating"]))}
        text += f'[monsters."{name}"]\n'
        for key, value in (entry | {key: value for key, value in sheet.items() if key != "level"}).items():
            if isinstance(value, dict):
                text += "".join(f"{key}.{format_toml_line(language, value[language])}" for language in value)
            else:
                text += format_toml_line(key, value)
        text += "\n"
    write_pack_file("monsters.toml", text.rstrip() + "\n")


def main():
    monsters, spells = (json.loads(Path(path).read_text("utf-8")) for path in sys.argv[1:3])
    # The monsters are imported under a ruleset that already has the spells.
    write_spells(spells)
    write_monsters(monsters)


if __name__ == "__main__":
    main()
