"""Tests the player view during a fight: turn hints, announcements and foe details."""

import pytest

from tests.driver import GameDriver
from tracker.core.dice.answers import DiceMode
from tracker.presentation.player_view.projection import build_player_view
from tracker.presentation.translator import get_translator

SETUP_SCRIPT = (
    "add Anne side=party init=20; add Spy hidden init=15; add Orc init=10; add Bruno side=party init=5; start"
)


def build_view_after(script, **options):
    """Start the fight, execute `script`, and return the player view built with `options`."""
    state = GameDriver("5e", f"{SETUP_SCRIPT}; {script}", DiceMode.AUTO).game.state
    return build_player_view(state, get_translator("en", state.ruleset), **options)


@pytest.mark.parametrize(
    ("script", "expected_acting_name", "expected_anne_hint", "expected_bruno_hint"),
    [
        ("", "Anne", "Your turn!", "Turns before yours: 2"),
        ("next", "", "Turns before yours: 3", "Turns before yours: 2"),
        ("next; next; kill Orc", "Orc", "Turns before yours: 2", "You are next"),
        ("damage Bruno 10", "Anne", "Your turn!", "You are dying: be ready to roll"),
        ("damage Bruno 10; effect Bruno stable", "Anne", "Your turn!", "You are down, and are passed over"),
        ("set Anne hidden=yes", "Anne", "Your turn!", "Turns before yours: 2"),
    ],
)
def test_turn_hints_match_visible_turn_order(script, expected_acting_name, expected_anne_hint, expected_bruno_hint):
    view = build_view_after(script)
    party_hints = [combatant.turn_hint for combatant in view.combatants if combatant.side == "party"]
    assert view.acting_name == expected_acting_name
    assert party_hints == [expected_anne_hint, expected_bruno_hint]


COLLAPSE_SCRIPT = "effect Bruno burning 1r damage=10; wait 10m"


def test_collapse_early_in_long_wait_is_announced():
    assert "Bruno" in build_view_after(COLLAPSE_SCRIPT).announcements[-1].text


def test_announcement_expires_after_full_round():
    assert build_view_after(f"{COLLAPSE_SCRIPT}; round; round").announcements == ()


def test_show_foe_health_option_hides_health():
    assert "hurt" in str(build_view_after("damage Orc 6"))
    assert "badly hurt" not in str(build_view_after("damage Orc 6", show_foe_health=False))


def test_view_omits_foe_stats_traits_and_corrections():
    set_stats_command = 'set Orc defense=19 traits=magic_resistance counters="slot3 7/7" knows=fireball spell_dc=23'
    script = f"{set_stats_command}; cast fireball Anne by=Orc; amend Anne pass; damage Spy 2; amend Spy 1"
    view_text = str(build_view_after(script))
    assert "Orc uses Fireball" in view_text
    for secret in ("magic res", "slots", "≥", "Spy", "Corrected"):
        assert secret not in view_text
