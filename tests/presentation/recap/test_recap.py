"""Tests the recap of a game, for the GM and for the players."""

from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.driver import GameDriver, write_file

FIGHT_SCRIPT = """add Anne hp=20 side=party init=3 notes=secret
add Ogre hp=77 init=2
add Spy hp=9 init=1 hidden=yes
start
damage Ogre 13
damage Anne 15
note the key is under the mat
round
maim Anne eye
kill Spy
damage Anne 40
heal Ogre 5
undo
"""


@pytest.fixture
def create_recap(run_cli):
    """Return a function that saves the game of `script` and returns its recap with `options`."""

    def run_recap(script, *options):
        assert run_cli("run", "-", "--save", "game.toml", script=script).status == 0
        return run_cli("recap", "game.toml", *options).out

    return run_recap


def test_recap_groups_events_by_round(create_recap):
    text = create_recap(FIGHT_SCRIPT)
    assert text.index("## Round 1") < text.index("Ogre takes 13") < text.index("## Round 2") < text.index("Anne dies")


def test_recap_summarizes_final_state(create_recap):
    # Anne takes 15 + 40 damage from 20 HP.
    assert "- **Anne** · dead; -35/20 HP; damage taken: 55; one eye lost; owed 10 gold" in create_recap(FIGHT_SCRIPT)


def test_recap_omits_undone_commands(create_recap):
    assert "regains" not in create_recap(FIGHT_SCRIPT)


def test_player_recap_omits_secrets(create_recap):
    text = create_recap(FIGHT_SCRIPT, "--players")
    assert "Anne loses an eye" in text
    assert "**Ogre** · lightly hurt" in text
    # Ogre's HP are 77 - 13 = 64.
    for secret in ("Spy", "77", "64", "13", "secret", "the mat"):
        assert secret not in text


def test_recap_is_translated(create_recap):
    assert "Anne perd un œil" in create_recap(FIGHT_SCRIPT, "--lang", "fr")


@pytest.mark.parametrize("name", ["*Bob*", "[a](b)", "<b>x</b>", "# Chief", "1. First", "`x` | _y_", "- a &amp; \\"])
def test_recap_escapes_markdown_in_names(create_recap, name):
    block_tokens = MarkdownIt().parse(create_recap(f'add "{name}"\nkill @all'))
    inline_tokens = [child for token in block_tokens for child in token.children or ()]
    assert {token.type for token in inline_tokens} == {"text", "strong_open", "strong_close"}
    assert f"{name} dies" in [token.content for token in inline_tokens]


def test_player_recap_omits_old_name_of_renamed_foe(create_recap):
    assert "Dracula" not in create_recap("add Dracula\ndamage Dracula 3\nrename Dracula Old man", "--players")


def test_player_recap_omits_indemnity_of_hidden_combatant():
    script = (
        "add Ann party; add Spy party; maim Ann eye; maim Spy leg; set Spy side=ally hidden=yes; recap out.md players"
    )
    driver = GameDriver("pirate", script)
    text = Path("out.md").read_text("utf-8")
    assert driver.state["owed"] == 10 + 35  # An eye and a leg.
    assert "10 gold" in text
    assert "45" not in text


def test_misspelled_players_flag_is_rejected(run_cli):
    assert "“player”: did you mean “players”?" in run_cli("run", "-", script="recap out.md player").err


def test_long_recap_preserves_event_order(run_cli):
    hit_count = 2_100  # More than two of the builder's blocks of 1,000 lines.
    script = "add Ann hp=9999\n" + "damage Ann 1\n" * hit_count + "recap long.md"
    assert run_cli("run", "-", script=script).status == 0
    lines = Path("long.md").read_text("utf-8").splitlines()
    hp_values = [int(line.split()[-1]) for line in lines if "→" in line]
    assert hp_values == [9999 - damage for damage in range(1, hit_count + 1)]


@pytest.fixture
def campaign_save(run_cli):
    """Write `game.toml`, a save with two scenes: Tavern, then Cave with 40 bats."""
    write_file("cave.toml", 'title = "Cave"\n[[combatant]]\nname = "Bat"\ncount = 40\ninit = 1')
    script = "title Tavern\nadd Zoé party\nadd Brute\nkill Brute\nmaim Zoé eye\nscene cave.toml\nstart\nkill b7"
    assert run_cli("run", "-", "--rules", "pirate", "--save", "game.toml", script=script).status == 0


def test_recap_groups_events_by_scene(run_cli, campaign_save):
    text = run_cli("recap", "game.toml").out
    assert text.index("# Tavern") < text.index("Brute dies") < text.index("# Cave") < text.index("Bat 7 dies")


def test_recap_omits_undamaged_combatants(run_cli, campaign_save):
    lines = run_cli("recap", "game.toml").out.splitlines()
    assert len(lines) < 25  # The 39 undamaged bats would exceed this.


@pytest.mark.parametrize(("scene", "included_name", "excluded_name"), [("1", "Brute", "Bat"), ("last", "Bat", "Brute")])
def test_scene_option_selects_one_scene(run_cli, campaign_save, scene, included_name, excluded_name):
    text = run_cli("recap", "game.toml", "--scene", scene).out
    assert included_name in text
    assert excluded_name not in text


def test_output_option_writes_file_instead_of_stdout(run_cli, campaign_save):
    assert run_cli("recap", "game.toml", "--format", "bbcode", "--output", "out.txt").out == ""
    assert "[b]Zoé[/b]" in Path("out.txt").read_text("utf-8")


def test_output_option_does_not_overwrite_existing_file(run_cli, campaign_save):
    assert run_cli("rules", "pirate", "--output", "game.toml").status == 1
    assert run_cli("show", "game.toml").status == 0
