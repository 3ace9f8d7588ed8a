"""Tests of the turn's budget, opportunity attacks, readied actions and areas on the screen."""

from contextlib import closing

import pytest

from tests.tui.screen_driver import ScreenDriver

FIGHT_SCRIPT = """add Orc hp=30 defense=1 init=20 attacks="Axe sure 2";
add Ana party hp=30 init=9 attacks="Bow sure 1 ranged; Sword sure 4 x2; Glow aura=inside saves=+3";
add Bob party hp=30 init=1 attacks="Club sure 3"; start"""


@pytest.fixture
def screen():
    with closing(ScreenDriver(FIGHT_SCRIPT, "5e")) as screen:
        yield screen


def test_acting_sheet_shows_budget(screen):
    assert "● action  ● bonus  ● reaction" in screen.text
    screen.press_keys("b<enter>")
    assert "○ action  ● bonus  ● reaction" in screen.text


@pytest.mark.parametrize(("keys", "name", "damage"), [("Oan<enter>", "Ana", 4), ("Obo<enter>", "Bob", 3)])
def test_opportunity_attack_is_one_melee_strike(screen, keys, name, damage):
    screen.press_keys(keys)
    screen.game.assert_combatant("Orc", hp=30 - damage)
    assert screen.game[name]["actions_left"]["reaction"] == 0


def test_area_key_toggles_membership(screen):
    screen.press_keys("<end>Z<enter>")
    screen.game.assert_combatant("Bob", areas=["Glow"])
    screen.press_keys("Z<enter>")
    screen.game.assert_combatant("Bob", areas=[])


def test_aura_is_offered_only_if_it_changes_roll(screen):
    screen.press_keys(":dice 2<enter>:damage Bob 10 save=dex:13<enter>")
    assert "Glow can change" not in screen.text
    screen.press_keys(":dice 10<enter>:damage Bob 10 save=dex:13<enter>")
    assert "Ana’s Glow can change" in screen.text
    screen.press_keys("<tab>")
    screen.game.assert_combatant("Bob", hp=30 - 10 - 5)


@pytest.mark.parametrize(("keys", "expected_hp"), [("<tab>", 29), ("n", 30)])
def test_readied_action_is_offered_until_used_or_lapsed(screen, keys, expected_hp):
    screen.press_keys("nbready option=bow<enter>nn")
    assert "Ana has readied an action" in screen.text
    screen.press_keys(keys)
    assert "has readied an action" not in screen.text
    screen.game.assert_combatant("Orc", hp=expected_hp)


def test_standard_action_is_typed_in_attack_prompt(screen):
    screen.press_keys("bdodge<enter>")
    screen.game.assert_combatant("Orc", conditions=["dodging"])
