"""Tests of the player screen and of the `SaveWatcher` that updates it."""

import errno
import os
from unittest.mock import Mock

import pytest

from tests.driver import write_file
from tests.tui.screen_driver import open_player_screen
from tracker.session.save_watcher import SaveWatcher

AMBUSH_SCRIPT = """
add Anne side=party hp=30 init=1 notes=traitor defense=12 attacks="Sabre +4 1d8";
add Ogre hp=777 init=55 defense=19 attacks="Club +13 1d8"; add Spy hidden=yes init=99; start
"""


@pytest.fixture
def render_player_view(open_screen):
    """Return a function that runs a script, saves the encounter and returns the text of the player screen."""

    def render_script(script, ruleset_name="house", **options):
        open_screen(script, ruleset_name).press_keys("q")
        with open_player_screen(**options) as player_screen:
            return player_screen.text

    return render_script


def list_contained(text, *substrings):
    """Return the `substrings` that occur in `text`."""
    return [substring for substring in substrings if substring in text]


def test_gm_only_information_is_hidden(render_player_view):
    text = render_player_view(
        f"{AMBUSH_SCRIPT}; damage Ogre 444; poison Anne; effect Anne cursed until=Spy; effect Anne doomed secret;"
        "effect Ogre prone; note the butler; alarm Trap 1m; add Lair marker"
    )
    public_texts = ["Round 1", "30/30", "poisoned", "cursed", "prone", "badly hurt"]
    # 777 and 333 are the ogre's HP before and after the damage, and 55 is its initiative.
    secret_texts = ["Spy", "777", "333", "55", "traitor", "next roll", "doomed", "butler", "Trap", "Lair", "Club"]
    assert list_contained(text, *public_texts) == public_texts
    assert list_contained(text, *secret_texts) == []


def test_rolls_involving_foe_show_only_outcome(render_player_view):
    text = render_player_view(
        f"{AMBUSH_SCRIPT}; next; dice 17 3; attack Anne; next; dice 16 2; attack Ogre; dice 11; check Anne con dc=5"
    )
    assert "Ogre hits Anne" in text
    assert "Anne hits Ogre" in text
    assert "(11," in text
    # The ogre's attack bonus, attack roll and defense, Anne's attack roll, and the ogre's remaining 777 - 2 HP.
    assert list_contained(text, "+13", "(17", "19", "(16", "775") == []


def test_hidden_combatant_turn_renders_as_previous_foe_turn(open_screen):
    screen = open_screen("add Orc init=9; add Spy hidden init=5; add Anne side=party init=1; start")
    texts = []
    for _ in range(3):
        screen.model.controller.autosave.flush()
        with open_player_screen() as player_screen:
            texts.append(player_screen.text)
        screen.press_keys("n")
    orc_turn_text, spy_turn_text, anne_turn_text = texts
    assert spy_turn_text == orc_turn_text
    assert anne_turn_text != spy_turn_text


def test_collapse_shows_banner(render_player_view):
    assert "◆ Anne collapses" in render_player_view(f"{AMBUSH_SCRIPT}; damage Anne 31")


def test_long_list_shows_active_combatant_and_overflow_count(render_player_view):
    text = render_player_view("add Orc x60 init=5; add Anne side=party init=1; start" + "; next" * 60, size=(80, 24))
    assert "► Anne" in text
    assert "Orc 50 " in text
    assert " more ─" in text


def test_names_and_title_render_literally(render_player_view):
    names = ["[/b]Léa", "{name}", "[red]x[/]"]
    script = ";".join(f"add {name} side=party; damage {name} 1" for name in names)
    text = render_player_view(script + "; title [/i]{0}")
    for name in names:
        assert text.count(name) >= 3
    assert "[/i]{0}" in text


def test_watcher_recovers_from_unreadable_save(open_screen, directories):
    screen = open_screen("title Cave; add Anne side=party")
    screen.model.controller.autosave.flush()
    watcher = SaveWatcher(directories, None, "en", "auto")
    screen.press_keys("d3<enter>q")
    save_path = directories.saves_directory / "cave.toml"
    valid_content = save_path.read_text("utf-8")

    write_file(save_path, "format = 1\nnext_id = ")
    assert watcher.reload_if_changed() is True
    assert watcher.player_view.combatants[0].hp == 10

    write_file(save_path, valid_content)
    assert watcher.reload_if_changed() is True
    assert watcher.player_view.combatants[0].hp == 10 - 3


def test_view_is_marked_stale_while_saving_fails(open_screen, directories, monkeypatch):
    screen = open_screen("add Anne party")
    autosave = screen.model.controller.autosave
    autosave.flush()
    watcher = SaveWatcher(directories, None, "en", "auto")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "full")))
        screen.press_keys("d5<enter>")
        autosave.flush()
        assert watcher.reload_if_changed() is True
        assert watcher.is_stale is True
        with open_player_screen() as player_screen:
            assert "Out of date" in player_screen.text
    autosave.flush()
    watcher.reload_if_changed()
    assert watcher.is_stale is False
    assert watcher.player_view.combatants[0].hp == 10 - 5


@pytest.mark.parametrize("should_delete_record", [False, True])
def test_watcher_does_not_switch_campaign_when_save_is_deleted(open_screen, directories, should_delete_record):
    open_screen("title Other; add Zed party").close()
    open_screen("title Ours; add Anne party").close()
    watcher = SaveWatcher(directories, None, "en", "auto")
    (directories.saves_directory / "ours.toml").unlink()
    if should_delete_record:
        directories.last_played_record_path.unlink()
    watcher.reload_if_changed()
    assert watcher.player_view.title == "Ours"
    assert watcher.is_stale is True


def test_watcher_uses_requested_ruleset_when_file_names_none(directories):
    path = write_file(directories.saves_directory / "by-hand.toml", '[[combatant]]\nname = "Zed"\nknows = "shield"')
    assert SaveWatcher(directories, path, "en", "auto", "5e").player_view.combatants[0].name == "Zed"
