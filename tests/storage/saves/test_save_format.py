"""Tests that the save format round-trips every model field and handles invalid values."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from tests.driver import GameDriver, write_file
from tracker.core.dice.answers import DiceMode
from tracker.core.model.combatant import Combatant, Effect, PendingEffect, Timer
from tracker.core.model.encounter import Alarm, Encounter, Fight, VacatedPosition
from tracker.storage.saves.save_file import SaveFile

RULESET_TOML = (
    'extends = "house"\ntags = ["blessed"]\n'
    '[triggers.t]\non = "begins"\nwhile = "prone"\ndo = ["alarm Up 1h do=\\"clear self prone\\""]'
)
SAMPLE_SCRIPT = """title Busy; campaign Long; wait 1m; time 9:00; add Gone side=party; maim Gone eye; remove Gone;
add Ann side=party hp=30 init=9 level=2 notes=brave counters="rum 1/3" attacks="Axe +1 1; Ray +1 1 recharge=5";
add Orc x2 squad hp=1d6 init=5; add Lair marker init=1; add Spy init=3; set Spy hidden;
 add Rat init=2; kill Rat;
add Rat hidden; remove "Rat 2"; start;
attack Spy ray hit; maim Ann hand; effect Spy prone 2r secret concentration; effect Ann acid damage=1 at=end;
effect Ann a 3r after=1h damage=1 at=start ends=con:12 by=Spy; effect Ann b after=1h through=Spy heal=1 every=1m;
set Ann counters="ki 1/2+3 nap" attacks+="Hum heal=1 limit=1/nap"; cast hum by=Ann;
effect Ann prone,slowed value=2 attack=+1 once damage="1 fire" blessed ends=con:9;
effect Ann c after=1h damage="1 fire" blessed; alarm Tide every=360r; next; initiative Orc* 0"""


CHARACTER_SCRIPT = """add Eve party class=ranger knows="polymorph, conjure_animals, hunters_mark, false_life, bless"
 counters="slot1 4, slot3 2, slot4 1" init=9 spell_dc=99; add Orc hp=30 level=3 defense=1 init=1 attacks="Axe +1 1";
add Kim party hp=9 init=5 attacks="Glow aura=inside effect=lit saves=+1" knows=hunters_mark counters="slot1 1";
add Max party hp=9 init=4 knows=polymorph counters="slot4 1" spell_dc=99 attacks="Axe +1 1";
add Lou party hp=9 init=3 attacks="Glow aura=inside effect=lit saves=+1"; enter Max glow by=Lou; set Lou hp=0; start;
cast false_life by=Eve; cast conjure_animals by=Eve as=Wolf; cast hunters_mark Orc by=Kim; effect Orc big max_hp=+5;
cast polymorph Orc by=Max as=Frog; cast ready by=Max option=axe; effect Kim blessed; cast bless Kim by=Eve;
cast conjure_animals by=Eve as=Wolf; effect Eve stuck escape=str:12 ends_on=damaged; effect Eve prone;
effect Eve prone secret; effect Eve sick after=1h damage=1 at=end ends=con:9 save_first"""


def iter_structs(value):
    """Yield every `msgspec.Struct` in `value`, recursively."""
    if isinstance(value, msgspec.Struct):
        yield value
        yield from iter_structs(msgspec.structs.astuple(value))
    elif isinstance(value, Mapping):
        yield from iter_structs(tuple(value.values()))
    elif isinstance(value, tuple):
        for item in value:
            yield from iter_structs(item)


def create_sample_states():
    """Return states during a fight, after it and with characters, which together set every model field."""
    write_file("mine.toml", RULESET_TOML)
    driver = GameDriver("mine.toml", "dice 3 4 1; " + SAMPLE_SCRIPT)
    driver.game.dice_mode = DiceMode.AUTO
    state_during_fight = driver.game.state
    driver("end; roll d6; initiative Ann 4")
    write_file("characters.toml", 'extends = "5e"\n[classes.ranger]\nhp = 6')
    characters = GameDriver("characters.toml", CHARACTER_SCRIPT, DiceMode.AUTO)
    return [state_during_fight, driver.game.state, characters.game.state]


@pytest.mark.parametrize(
    "struct_type", [Encounter, Fight, VacatedPosition, Alarm, Combatant, Timer, PendingEffect, Effect]
)
def test_sample_states_set_every_field(struct_type):
    """Fail when a new field is not covered by `test_save_round_trips_every_field`."""
    instances = [
        struct
        for state in create_sample_states()
        for struct in iter_structs(state.encounter)
        if isinstance(struct, struct_type)
    ]
    for field in msgspec.structs.fields(struct_type):
        assert any(getattr(instance, field.name) for instance in instances), f"no sample state sets `{field.name}`"


def test_save_round_trips_every_field():
    for index, state in enumerate(create_sample_states()):
        with closing(SaveFile(Path(f"{index}.toml"))) as save_file:
            save_file.write_state(state)
        reopened_file = SaveFile(save_file.path)
        assert reopened_file.read_state().encounter == state.encounter
        assert reopened_file.recovery_notices == []


@pytest.mark.parametrize(
    ("old_text", "new_text"),
    [
        ('"Axe +1 1"', '"Axe +1 1d0"'),
        ("rum = 1", "rum = -1"),
        ("every = 3600", "every = -1"),
        ("clear self prone", "save stolen.toml"),
        ('ending_stat = "con"', 'ending_stat = "none"'),
        ('amount = "1"', 'amount = "x("'),
        ("source = ", "source = 9"),
        ("last_hit = ", "last_hit = 9"),
        ("index = ", "index = 9"),
        ("set_by = ", "set_by = 9"),
        ("until = ", "until = 9"),
        ("marker = true", "marker = true\ndead = true"),
    ],
)
def test_invalid_value_is_rejected_or_harmless(run_cli, old_text, new_text):
    save_path = Path("game.toml")
    with closing(SaveFile(save_path)) as save_file:
        save_file.write_state(create_sample_states()[0])
    text = save_path.read_text("utf-8")
    assert old_text in text
    write_file(save_path, text.replace(old_text, new_text))
    script = "state\nnext\nattack Ann\nend\nwait 2h\npost"
    result = run_cli("run", "-", "--load", save_file.path, "--keep-going", script=script)
    assert "damaged" in result.err or "Time has passed" in result.out
    assert not Path("stolen.toml").exists()
