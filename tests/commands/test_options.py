"""Tests that every option of every command either changes the outcome or is rejected."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.driver import GameDriver, write_file
from tracker.commands.handlers.attacks import AbilityCommand
from tracker.commands.parsing.grammar import get_grammar
from tracker.core.dice.answers import DiceMode
from tracker.core.errors import UserError
from tracker.session.commands.registry import ALL_COMMANDS

RULESET_TOML = """extends = "5e"
temporary.enabled = true
blast.enabled = true
poison.enabled = true
serious_wounds.enabled = true
night.heal = "1"
night.care_factor = 2
"""
# One ability of each kind. The sword hits on every attack roll except a natural 1.
ABILITIES = {
    "Sword": "+30 1d8 slashing uses=slot1 higher=1d8",
    "Blast": "8 slashing save=dex:12 uses=slot1 higher=1d6",
    "Darts": "sure 1d4 slashing x3 uses=slot1 higher=x1",
    "Mend": "heal=1d8 uses=slot1 higher=1d8",
    "Hold": "save=wis:12 effect=stunned:1m",
    "Boon": "effect=blessed:1m attack=+1",
}
ABILITY_DEFINITIONS = "; ".join(f"{name} {definition}" for name, definition in ABILITIES.items())
PARTY_STATS = f'attacks="{ABILITY_DEFINITIONS}" counters="slot1 5/5, slot2 5/5, potion 2" traits="sneak_attack 1"'
ROSTER_SCRIPT = f"""add Ann party hp=50/90 init=9 defense=10 wound_threshold=99 {PARTY_STATS};
add Bob party hp=50/90 init=5 defense=10 wound_threshold=99 {PARTY_STATS};
add Orc hp=50/90 init=1 defense=10 wound_threshold=99 reduction=1 resist="fire, slashing unless magical"
traits=magic_resistance con_save=3"""

ABILITY_OPTIONS = {
    "adv": "adv", "dis": "dis", "result_override": "crit", "tags": "magical", "by": "by=Bob", "bonus": "bonus=2",
    "plus": "plus=3", "enabled_traits": "with=sneak_attack", "level": "level=2", "margin": "hit margin=3",
    "reaction": "reaction",
}  # fmt: skip
# The options that only some abilities take, each with the line of one that does.
CHOICE_OPTIONS = {
    "amount": ("heal=amount uses=potion:amount", "amount=1"),
    "option": ("option=up effect=blessed then option=down effect=prone", "option=down"),
    "creature": ("effect=changed:1m form=default", "as=Frog"),
}
EFFECT_MODIFIERS = {
    "attack": "+1", "defense": "+1", "saves": "+1", "checks": "+1", "rolls": "+1", "against": "adv", "deals": "+1",
    "takes": "half", "resist": "fire", "immune": "fire", "vulnerable": "fire", "inflicts": "prone", "deflects": "darts",
    "dex": "+2", "max_hp": "+5", "temp_hp": "5",
}  # fmt: skip
# A retroactive increase of the damage to Ann makes her later attack conflict on replay.
REPLAY_CONFLICT_SCRIPT = "damage Ann 8; attack Orc sword by=Ann"
AURA_SCRIPT = 'set Ann attacks+="Glow aura=inside effect=lit takes=+999"'
TWO_AURAS_SCRIPT = AURA_SCRIPT.replace("Ann", "Ann,Bob")
# Each case is a script that ends with the command under test, and the options to append to it, keyed by field name.
OPTION_CASES = [
    ("start; attack Orc sword", ABILITY_OPTIONS),
    ("start; cast sword Orc", ABILITY_OPTIONS),
    *(
        (f'set Ann attacks+="Pick {line}"; start; {verb}', {field: option})
        for field, (line, option) in CHOICE_OPTIONS.items()
        for verb in ("cast pick Orc", "attack Orc pick")
    ),
    (f'set Bob attacks+="Hex reaction takes=+999"; {REPLAY_CONFLICT_SCRIPT}; cast hex Ann by=Bob', {"skip": "skip"}),
    ("set Bob hp=1; attack Bob darts by=Ann careful; attack Orc darts by=Ann", {"remaining": "remaining"}),
    ("set Bob hp=1; attack Bob darts by=Ann", {"careful": "careful"}),
    (
        "damage Orc 8",
        {"temp": "temp", "damage_type": "fire", "pierce": "pierce", "half": "half", "plus": "plus 2"}
        | {"margin": "margin=2", "save": "save=dex:12"},
    ),
    ("damage Orc 2d6", {"crit": "crit"}),
    (
        "damage Orc 8 save=dex:1",
        {"negates": "negates", "tags": "magical", "adv": "adv", "dis": "dis", "bonus": "bonus=2"},
    ),
    ("damage Orc 9 temp; heal Orc 3", {"temp": "temp"}),
    (
        "check Orc con",
        {"save": "save", "adv": "adv", "dis": "dis", "dc": "dc=12", "bonus": "bonus=2", "versus": "vs=Ann"},
    ),
    ("check Orc con 12 save", {"tags": "magical"}),
    (
        "start; effect Orc hexed",
        {"secret": "secret", "concentration": "concentration", "until": "until=Bob", "through": "through=Bob"}
        | {"damage": "damage=2", "heal": "heal=2", "save": "save=con:12", "ends": "ends=con:12", "after": "after=1r"}
        | {"by": "by=Bob", "value": "value=2"}
        | {"ends_on": "ends_on=damaged", "escape": "escape=str:12"},
    ),
    *(("effect Orc hexed", {"modifiers": f"{key}={value}"}) for key, value in EFFECT_MODIFIERS.items()),
    ("effect Orc hexed attack=+1", {"predicate": "if=melee", "marked": "marked=Ann"}),
    ("effect Orc hexed damage=2 at=end ends=con:12", {"save_first": "save_first"}),
    ("effect Orc prone; effect Orc prone secret; clear Orc prone", {"secret": "secret"}),
    (f"{TWO_AURAS_SCRIPT}; enter Orc glow", {"by": "by=Bob"}),
    (f"{TWO_AURAS_SCRIPT}; enter Orc glow by=Ann; enter Orc glow by=Bob; leave Orc glow", {"by": "by=Bob"}),
    (f"{AURA_SCRIPT}; damage Orc 8; enter Orc glow", {"late": "late"}),
    (f"{AURA_SCRIPT}; damage Bob 8; attack Orc sword by=Bob; enter Bob glow late", {"skip": "skip"}),
    ("effect Orc hexed damage=2", {"every": "every=1m", "at": "at=end"}),
    ("effect Orc hexed save=con:12", {"adv": "adv", "dis": "dis", "bonus": "bonus=2", "tags": "magical"}),
    ("damage Orc 8; effect Orc braced takes=half", {"once": "once", "late": "late"}),
    (f"{REPLAY_CONFLICT_SCRIPT}; effect Ann frail takes=+999 late", {"skip": "skip"}),
    ("start; set Bob hp=0; aid Bob", {"result_override": "fail", "by": "by=Orc"}),
    ("set Bob hp=0; aid Bob pass", {"by": "by=Ann"}),
    ("use Ann potion", {"by": "by=Bob"}),
    ("give Ann potion", {"giver": "from=Bob"}),
    ("effect Ann acid damage=30; wait 1m", {"careful": "careful"}),
    ("effect Ann acid damage=30; nap", {"careful": "careful"}),
    ("effect Ann acid damage=30; rest", {"careful": "careful"}),
    ("set Ann wounds=1; rest", {"care": "care", "patients": "care=Ann", "bonus": "bonus=2", "nights": "nights=2"}),
    ("kill Ann; revive Ann", {"hp": "hp=5"}),
    ("poison Ann", {"now": "now"}),
    ("blast Ann 10", {"cover": "cover"}),
    ("alarm Bell 1m", {"every": "every=2m", "do": 'do="note Dong"'}),
    ("alarm Bell 1m; alarm Bell", {"off": "off"}),
    ("damage Orc 8; damage Orc 4; amend Orc half", {"back": "back=2"}),
    (f"{REPLAY_CONFLICT_SCRIPT}; amend Ann 999", {"skip": "skip"}),
    ("add Rat; damage Rat 1; erase 2", {"skip": "skip"}),
    ('set Orc hp=20 attacks="Axe +5 2d12"; forecast runs=3', {"spend": "spend=none", "focus": "focus=weakest"}),
    ('remove @party; add Cy party attacks="Zap sure 99"; forecast', {"runs": "runs=2"}),
    ("note Run; damage Orc 3; recap story.txt", {"players": "players", "format": "bbcode"}),
    ("damage Orc 3; scene cave.toml; recap story.txt", {"scene": "scene=last"}),
    ("lookup shield", {"kind": "kind=spell"}),
    ("damage Orc 3; post", {"format": "bbcode"}),
]


def run_script(script):
    """Return the state and output that the last command of `script` produces, or None if it is rejected.

    The terms of events are excluded, since a term can echo an option that has no effect.
    """
    write_file("mine.toml", RULESET_TOML)
    write_file("cave.toml", '[[combatant]]\nname = "Bat"')
    recap_path = Path("story.txt")
    recap_path.unlink(missing_ok=True)
    setup_script, _, line = script.rpartition(";")
    driver = GameDriver("mine.toml", f"{ROSTER_SCRIPT}; {setup_script}", DiceMode.AUTO)
    try:
        reply = driver.run_command(line)
    except UserError:
        return None
    return SimpleNamespace(
        encounter=driver.game.encounter,
        events=[(event.code, event.combatant_id, event.values, event.rolls) for event in reply.events],
        json_data=reply.json_data,
        post_parts=reply.post_parts,
        recap=recap_path.read_text("utf-8") if recap_path.exists() else None,
    )


def get_last_verb(script):
    return script.rpartition(";")[2].split()[0]


def test_option_cases_cover_every_option_of_every_command():
    covered_fields = {(get_last_verb(script), field) for script, options in OPTION_CASES for field in options}
    declared_fields = set()
    for verb, command_class in ALL_COMMANDS.command_classes_by_verb.items():
        grammar = get_grammar(command_class)
        declared_fields |= {(verb, field) for field in grammar.keyword_fields | grammar.options}
    declared_fields.add(("effect", "modifiers"))
    assert covered_fields == declared_fields


def test_ability_options_cover_every_field_of_ability_command():
    assert ABILITY_OPTIONS.keys() | CHOICE_OPTIONS.keys() == set(AbilityCommand.__struct_fields__)


@pytest.mark.parametrize(
    ("script", "option"), [(script, option) for script, options in OPTION_CASES for option in options.values()]
)
def test_applicable_option_changes_outcome(script, option):
    outcome = run_script(f"{script} {option}")
    assert outcome is not None, f"{option} was rejected"
    assert outcome != run_script(script)


@pytest.mark.parametrize("option", [*ABILITY_OPTIONS.values(), "miss", "skip"])
@pytest.mark.parametrize("ability", ABILITIES)
def test_ability_option_changes_outcome_or_is_rejected(ability, option):
    script = f"start; cast {ability} Orc"
    assert run_script(f"{script} {option}") != run_script(script)
