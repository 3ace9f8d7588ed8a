"""Tests of the encounter browser: creating, copying and deleting encounters, and preparing scenes."""

import re

import pytest

from tests.driver import GameDriver, write_file
from tests.tui.screen_driver import open_player_screen
from tracker.session.encounter_files import list_example_files, read_encounter_summary
from tracker.storage.saves.recent_files import find_last_played_save

VOYAGE_SCRIPT = (
    "title Voyage; add Anne side=party hp=30; add Orc; maim Anne eye; damage Anne 4; poison Anne; wait 4m; start"
)
ANNE_HP = 30 - 4
EYE_INDEMNITY = 10
VOYAGE_CLOCK_SECONDS = 4 * 60


def list_toml_names(directory):
    return sorted(path.name for path in directory.glob("*.toml"))


@pytest.fixture
def voyage_screen(open_screen):
    return open_screen(VOYAGE_SCRIPT)


def test_browser_lists_save_beside_unreadable_file(voyage_screen, directories):
    write_file(directories.saves_directory / "torn.toml", "format = 1\nnext_id = ")
    voyage_screen.press_keys("o")
    assert re.search(r"(?m)^(?=.*Voyage)(?=.*house)(?=.*Anne)", voyage_screen.text)  # all on one row
    assert "cannot be" in voyage_screen.text


def test_new_encounter_keeps_party_state_timers_and_clock(voyage_screen, directories):
    voyage_screen.press_keys("onHarbour<enter><enter><enter>")
    driver = voyage_screen.game.assert_combatant("Anne", hp=ANNE_HP, indemnity=EYE_INDEMNITY)
    assert driver.turn_order == ["Anne"]
    assert driver.turn == (0, None, VOYAGE_CLOCK_SECONDS)
    assert driver.state["title"] == "Harbour"
    driver("dice pass; wait 1m").assert_combatant("Anne", hp=ANNE_HP - 1)  # the poison check is due at 5 minutes
    voyage_screen.press_keys("q")
    assert list_toml_names(directories.saves_directory) == ["harbour.toml", "voyage.toml"]


def test_renamed_copy_can_be_deleted_and_restored(voyage_screen, directories):
    voyage_screen.press_keys("ocrReturn<enter>")
    assert voyage_screen.list_missing("Voyage ", "Return ") == []
    voyage_screen.press_keys("<delete>")
    assert list_toml_names(directories.saves_directory) == ["voyage.toml"]
    voyage_screen.press_keys("u<enter>")
    assert voyage_screen.game.state["title"] == "Return"
    assert "Anne loses an eye" in voyage_screen.game.journal


def test_deleted_open_encounter_can_be_restored_after_restart(voyage_screen, open_screen):
    voyage_screen.press_keys("o<delete><escape>q")
    reopened_screen = open_screen()
    reopened_screen.press_keys("<end><enter><enter>")
    assert reopened_screen.game["Anne"]["hp"] == ANNE_HP


@pytest.fixture
def scene_screen(voyage_screen):
    """The voyage screen, switched to preparing the scene "The lair"."""
    voyage_screen.press_keys('opThe lair<enter><enter>aKraken hp=200 attacks="Tentacle 60% 9d6"<enter>')
    return voyage_screen


def move_party_to_scene(screen, title):
    screen.press_keys(f"o/{title}<enter>s")


def test_prepared_scene_is_saved_and_listed(scene_screen, directories):
    scene_screen.press_keys("o")
    assert list_toml_names(directories.scenes_directory) == ["the-lair.toml"]
    assert scene_screen.list_missing("Prepared scenes", "The lair", "Kraken") == []


def test_prepared_scene_is_hidden_from_players(scene_screen):
    scene_screen.press_keys("o")
    with open_player_screen() as player_screen:
        assert player_screen.list_missing("Voyage", "Anne") == []
        assert player_screen.list_visible("The lair", "Kraken") == []


def test_player_screen_waits_when_only_scenes_exist(open_screen):
    screen = open_screen()
    screen.press_keys("pThe lair<enter><enter>aKraken<enter>o")
    with open_player_screen() as player_screen:
        assert "Waiting" in player_screen.text
        assert "Kraken" not in player_screen.text


def test_moving_party_to_scene_keeps_its_state_and_can_be_undone(scene_screen, open_screen, directories):
    scene_screen.press_keys("q")
    reopened_screen = open_screen(file=find_last_played_save(directories))
    reopened_screen.press_keys("o<down>s")
    driver = reopened_screen.game.assert_combatant("Anne", hp=ANNE_HP, indemnity=EYE_INDEMNITY)
    assert driver.turn_order == ["Anne", "Kraken"]
    assert driver.turn == (0, None, VOYAGE_CLOCK_SECONDS)
    assert driver.state["title"] == "The lair"
    assert "Anne loses an eye" in driver.journal
    reopened_screen.press_keys("u")
    assert sorted(reopened_screen.game.turn_order) == ["Anne", "Orc"]
    assert reopened_screen.game.state["title"] == "Voyage"


def test_scene_can_be_reused(scene_screen, directories):
    move_party_to_scene(scene_screen, "lair")
    scene_path = directories.scenes_directory / "the-lair.toml"
    content_before = scene_path.read_bytes()
    scene_screen.press_keys("dkra 50<enter>o<down>s")
    assert scene_screen.game.turn_order == ["Anne", "Kraken"]
    assert scene_screen.game["Kraken"]["hp"] == 200
    assert scene_path.read_bytes() == content_before
    assert list_toml_names(directories.saves_directory) == ["voyage.toml"]


def test_player_screen_follows_party_into_scene(scene_screen):
    move_party_to_scene(scene_screen, "lair")
    scene_screen.press_keys("q")
    with open_player_screen() as player_screen:
        assert player_screen.list_missing("The lair", "Anne", "Kraken") == []


def test_scene_forecast_uses_current_party(scene_screen):
    scene_screen.press_keys("P")
    assert scene_screen.list_missing("The party wins 0%", "Anne", "falls 100%") == []


def test_browser_search_matches_combatant_names(scene_screen):
    scene_screen.press_keys("o/KRAKEN")
    assert scene_screen.list_visible("Your encounters", "Prepared scenes", "Examples") == ["Prepared scenes"]
    scene_screen.press_keys("zz")
    assert "Nothing matches." in scene_screen.text
    scene_screen.press_keys("<enter>")
    assert "Examples" in scene_screen.text


def test_scene_copy_delete_and_restore_use_scenes_directory(scene_screen, directories):
    scene_screen.press_keys("o/lair<enter>c")
    assert list_toml_names(directories.scenes_directory) == ["the-lair-copy.toml", "the-lair.toml"]
    assert "► The lair (copy)" in scene_screen.text
    scene_screen.press_keys("<delete>")
    assert list_toml_names(directories.scenes_directory) == ["the-lair.toml"]
    scene_screen.press_keys("u")
    assert list_toml_names(directories.scenes_directory) == ["the-lair-copy.toml", "the-lair.toml"]


def test_copying_and_renaming_other_encounter_does_not_affect_player_screen(voyage_screen):
    voyage_screen.press_keys("onHarbour<enter><enter><enter>o/voyage<enter>crSecret<enter>")
    with open_player_screen() as player_screen:
        assert player_screen.list_visible("Harbour", "Secret", "Voyage") == ["Harbour"]


@pytest.mark.parametrize("language", ["en", "fr"])
def test_start_screen_lists_examples_and_previews_selection(open_screen, language):
    screen = open_screen(size=(80, 24), language=language)
    summaries = [read_encounter_summary(path) for path in list_example_files(language)]
    title_prefixes = [summary.title[:20] for summary in summaries]
    assert screen.list_missing(*title_prefixes) == []
    assert screen.list_missing(*summaries[0].party_names) == []


def test_campaign_name_persists_across_scenes(open_screen, directories):
    write_file(directories.scenes_directory / "bridge.toml", 'title = "The bridge"\n[[combatant]]\nname = "Troll"\n')
    screen = open_screen("title The crypt; add Anne side=party")
    screen.press_keys(":scene bridge<enter>o/crypt<enter>")
    assert "► The crypt · The bridge" in screen.text
    screen.press_keys("rThursdays<enter><escape>:scene bridge<enter>o")
    assert "► Thursdays · The bridge" in screen.text
    assert screen.game.state["campaign"] == "Thursdays"
    assert screen.game.state["title"] == "The bridge"
    screen.press_keys("<escape>uu")
    assert screen.game.state["campaign"] == "The crypt"


def test_browser_help_lists_all_keys_on_small_screen(open_screen):
    screen = open_screen("title Raid; add Anne side=party", size=(80, 24))
    screen.press_keys("o")
    assert "? all keys" in screen.text
    screen.press_keys("?")
    assert screen.list_missing("rename", "copy", "delete", "new scene") == []


def test_scene_command_finds_campaign_by_name(open_screen):
    open_screen("title Room 1; campaign Thursdays; add Ogre").close()
    screen = open_screen("add Anne side=party")
    screen.press_keys(":scene thurs<enter>")
    assert screen.game.turn_order == ["Anne", "Ogre"]


def test_damaged_save_is_not_copied(open_screen, directories):
    open_screen("title Camp; add Ogre").close()
    save_path = directories.saves_directory / "camp.toml"
    write_file(save_path, save_path.read_text("utf-8").replace("max_hp", "bogus = 1\nmax_hp"))
    screen = open_screen()
    paths_before = sorted(directories.saves_directory.iterdir())
    screen.press_keys("c")
    assert "is damaged" in " ".join(screen.text.split())
    assert sorted(directories.saves_directory.iterdir()) == paths_before


CAVE_TOML = 'title = "Cave"\n[[combatant]]\nname = "Bat"\n'


def test_hand_written_scene_opens_with_campaign_ruleset_without_being_copied(open_screen, directories):
    open_screen("add Anne party", "5e").close()
    screen = open_screen(file=write_file(directories.scenes_directory / "cave.toml", CAVE_TOML))
    assert screen.game.state["rules"] == "5e"
    screen.close()
    assert [path.name for path in directories.scenes_directory.iterdir()] == ["cave.toml"]


def test_editing_hand_written_scene_saves_retitled_copy(open_screen, directories):
    screen = open_screen(file=write_file(directories.scenes_directory / "cave.toml", CAVE_TOML))
    screen.press_keys("aRat<enter>")
    screen.close()
    assert GameDriver()("scene Cave").turn_order == ["Bat"]
    assert GameDriver()("scene Cave (copy)").turn_order == ["Bat", "Rat"]
