"""Snapshot tests of the board. After an intended change, run with REFRESH_SNAPSHOTS=1 and review the diff."""

import os
from pathlib import Path

import pytest

from tests.driver import write_file

SNAPSHOTS_DIRECTORY = Path(__file__).parent / "snapshots"

PARTY_SCRIPT = """
add Lyra side=party hp=37 init=18 defense=13 attacks="Staff +3 1d6" counters="slots 2/4, potion 1";
add Brakka side=party hp=75 init=11 defense=15 attacks="Axe +7 1d12+4";
add Kael side=party hp=28 init=9 defense=16 attacks="Mace +4 1d6+2";
"""
# Each value is the ruleset name, the script, and the texts that must be visible at every screen size.
# In every fight a party member is dying, and the active combatant is a foe who targets the party.
FIGHTS_BY_COMBATANT_COUNT = {
    6: (
        "5e",
        f"""title The bridge; {PARTY_SCRIPT}
        add Ogre hp=59 init=14 defense=11 attacks="Club +6 2d8+4; Javelin +6 2d6+4 ranged";
        add Wolf x2 hp=11 init=6 defense=13 attacks="Bite +4 2d4+2";
        start; damage Kael 28; damage Lyra 20; effect w1 prone; next""",
        ["►", "Ogre", "Club +6", "Kael", "HELP FIRST"],
    ),
    21: (
        "5e",
        f"""title The ember vault; {PARTY_SCRIPT}
        add Pip side=party hp=31 init=22 defense=15 attacks="Dagger +6 1d4+4";
        add Kobold x8 squad hp=5 init=20 defense=12 attacks="Dagger +4 1d4+2; Sling +4 1d4+2 ranged";
        add "Red Dragon" hp=178 init=13 defense=18 attacks="Bite +10 2d10+6; Breath 16d6 fire save=dex:17 recharge=5";
        add Ogre x2 hp=59 init=8 defense=11; add Cultist x6 hp=9 init=4 defense=12 attacks="Scimitar +3 1d6+1";
        start; kill o1,o2,k4,k6; damage k2 3; effect k8 prone; damage Red 92; effect Red paralyzed 3r;
        damage Lyra 30; effect Brakka raging 1m; damage Kael 28; next""",
        ["►", "Kobold", "Dagger +4", "Kael", "HELP FIRST"],
    ),
    62: (
        "pirate",
        """title The boarding;
        add Anne side=party hp=40 init=17 attacks="Cutlass 60% 1d8"; add Bruno side=party hp=12 init=12;
        add Chloé side=party hp=18 init=5; add Désiré side=party hp=22 init=2;
        add Sailor x25 squad side=ally hp=8 init=19 attacks="Cutlass 50% 1d6";
        add Soldier x30 squad hp=9 init=18 attacks="Halberd 45% 1d8";
        add Esteban hp=34 init=10 attacks="Rapier 70% 1d6+2"; add Gunner x2 hp=11 init=7;
        start; kill sa1-4; kill so3-9; damage so12-15 4; damage sa20 5; damage Désiré 25; damage Anne 11; next""",
        ["►", "Soldier", "Halberd 45%", "Désiré", "HELP FIRST"],
    ),
}


@pytest.mark.parametrize("size", [(80, 24), (120, 36), (200, 55)], ids="{0[0]}x{0[1]}".format)
@pytest.mark.parametrize("combatant_count", FIGHTS_BY_COMBATANT_COUNT)
def test_board_matches_snapshot(open_screen, combatant_count, size):
    ruleset_name, script, expected_texts = FIGHTS_BY_COMBATANT_COUNT[combatant_count]
    screen = open_screen(script, ruleset_name, size=size)
    screen.model.controller.autosave.flush()
    text = "".join(f"{line.rstrip()}\n" for line in screen.text_with_odds.split("\n"))
    column_count, row_count = size
    snapshot_path = SNAPSHOTS_DIRECTORY / f"fight-of-{combatant_count}-{column_count}x{row_count}.txt"
    if os.environ.get("REFRESH_SNAPSHOTS"):
        write_file(snapshot_path, text)
    assert len(screen.game.turn_order) == combatant_count
    assert screen.list_missing(*expected_texts) == []
    assert text == snapshot_path.read_text("utf-8")
