"""Tests for initiative, turns, the clock and timers."""

import pytest

from tests.driver import GameDriver

ROUND_SECONDS = 6  # In the `basic` ruleset.


@pytest.fixture
def driver():
    """A fight whose turn order is A, B, C. Each has 10 HP."""
    return GameDriver("basic", "add A init=3; add B init=2; add C init=1; start")


def test_rounds_and_waits_advance_same_clock(driver):
    driver("round; wait 1m; end; wait 5s; round")
    assert driver.turn == (0, None, ROUND_SECONDS + 60 + 5 + ROUND_SECONDS)


def test_start_sorts_by_initiative_and_breaks_ties_by_side():
    driver = GameDriver(
        "basic", "add Orc init=5; add Dog init=5 side=ally; add Ann init=5 side=party; add Slug init=-1,5"
    )
    assert driver["Orc"]["initiative"] is None
    driver("add Wolf init=d20+2; dice 4; start")
    assert driver.turn_order == ["Wolf", "Ann", "Dog", "Orc", "Slug"]
    assert driver.turn == (1, "Wolf", 0)


def test_start_is_rejected_when_all_combatants_are_down():
    assert "Nobody is up" in GameDriver("basic", "add A init=1; damage A 10").assert_rejected("start")


def test_manual_initiative_applies_to_one_fight():
    driver = GameDriver("basic", "add A init=d20")
    driver("initiative A 12; start").assert_combatant("A", initiative=12)
    driver("end; dice 3; start").assert_combatant("A", initiative=3)


def test_next_skips_down_combatants_for_at_most_one_round(driver):
    assert driver("damage B 10; next").turn == (1, "C", 0)
    assert driver("damage A,C 10; next").turn == (2, "C", ROUND_SECONDS)


def test_round_activates_first_up_combatant_or_else_first_in_turn_order(driver):
    assert driver("damage A 10; round").turn == (2, "B", ROUND_SECONDS)
    assert driver("damage B,C 10; round").turn == (3, "A", 2 * ROUND_SECONDS)


def test_wait_in_fight_lasts_whole_rounds_and_keeps_active_combatant(driver):
    assert driver("next; wait 7s").turn == (3, "B", 2 * ROUND_SECONDS)


def test_skip_is_rejected_without_pending_timer(driver):
    assert "No timer or alarm is pending" in driver.assert_rejected("skip")


def test_skip_advances_to_next_timer(driver):
    assert driver("effect C slowed 20s; skip").turn == (5, "A", 4 * ROUND_SECONDS)
    assert driver("effect C prone until=C; skip").turn == (6, "A", 5 * ROUND_SECONDS)
    driver.assert_combatant("C", conditions=[])


def test_simultaneous_timers_fire_by_combatant_then_by_kind():
    driver = GameDriver("house", "add A hp=1; add B hp=20; poison A,B; effect A acid damage=1 every=5m; wait 290s")
    driver("damage A 12; dice 99 pass pass; wait 10s")  # Every timer is due at 300 s.
    event_summaries = [line.split(":")[0].split(" ·")[0] for line in driver.journal[-6:-1]]
    assert event_summaries == [
        "A bleeds",
        "A escapes mutilation",
        "A resists the poison",
        "A loses 1 HP to acid",
        "B resists the poison",
    ]


def test_editing_turn_order_does_not_advance_turn(driver):
    driver("next; add D init=2; add E init=2 side=party; set C init=9; remove A; move D before C")
    assert driver.turn_order == ["D", "C", "E", "B"]
    assert driver.turn == (1, "B", 0)


def test_removing_active_combatant_advances_turn(driver):
    assert driver("next; next; remove C").turn == (2, "A", ROUND_SECONDS)


def test_removing_last_combatant_ends_fight(driver):
    driver("next; next; remove C")
    assert driver("remove A; remove B").turn == (0, None, ROUND_SECONDS)


def test_duration_in_rounds_counts_from_current_turn(driver):
    driver("next; effect A blessed 2r; wait 1r; next; next").assert_combatant("A", conditions=["blessed"])
    driver("next").assert_combatant("A", conditions=[])


def test_through_active_combatant_lasts_to_end_of_their_next_turn(driver):
    driver("effect B marked through=A; round").assert_combatant("B", conditions=["marked"])
    driver("next").assert_combatant("B", conditions=[])


def test_timer_follows_moved_anchor_combatant(driver):
    driver("effect C marked 1r; next; move A after B; next").assert_combatant("C", conditions=[])
    assert driver.turn == (1, "A", 0)


def test_timer_of_removed_anchor_combatant_moves_to_next_turn(driver):
    driver("effect A marked until=C; remove C; next").assert_combatant("A", conditions=["marked"])
    driver("next").assert_combatant("A", conditions=[])


def test_timers_continue_after_fight_ends(driver):
    driver("effect A cursed 3r; round; effect A marked until=C; end; round")
    driver.assert_combatant("A", conditions=["cursed"])
    driver("round").assert_combatant("A", conditions=[])


def test_reapplying_effect_replaces_duration(driver):
    driver("effect A Béni 1r; effect A beni; wait 1h").assert_combatant("A", conditions=["Béni"])


def test_periodic_effect_ticks_at_expiry():
    driver = GameDriver("basic", "add A hp=30; effect A burning 3m damage=1d4 every=1m; dice 1 2 3; wait 1h")
    driver.assert_combatant("A", hp=30 - (1 + 2 + 3), conditions=[])


def test_act_after_delay_does_not_tick_timers_twice(driver):
    driver("delay; effect C marked 1r; act A")
    assert driver.turn_order == ["A", "B", "C"]
    assert driver.turn == (1, "A", 0)
    driver("next").assert_combatant("C", conditions=["marked"])
    assert driver.turn == (1, "B", 0)
    driver("wait 1r").assert_combatant("C", conditions=[])


def test_delayed_turn_expires_at_next_own_turn(driver):
    driver("delay; next").assert_combatant("A", conditions=["holding"])
    driver("next")
    assert "not holding" in driver.assert_rejected("act A")
