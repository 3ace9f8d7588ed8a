"""Tests for the `alarm` command."""

import pytest

from tests.driver import GameDriver

# The HP of a combatant that is added without `hp=`.
DEFAULT_HP = 10


def test_periodic_alarm_repeats_until_turned_off():
    driver = GameDriver("basic", 'add A; alarm Rocks every=1m do="damage A 1"; wait 3m')
    driver.assert_combatant("A", hp=DEFAULT_HP - 3)

    driver("alarm rocks off; wait 1h")
    driver.assert_combatant("A", hp=DEFAULT_HP - 3)
    assert driver.state["alarms"] == []


def test_alarm_fires_after_other_timers_due_in_same_second():
    driver = GameDriver("basic", 'add A; alarm Cure 1m do="heal A 3"; effect A acid damage=3 every=1m; wait 1m')
    # In the opposite order, A would be healed at full HP and then lose 3.
    driver.assert_combatant("A", hp=DEFAULT_HP)


def test_alarm_replaces_alarm_with_same_name():
    driver = GameDriver("basic", "alarm Torch 1h; alarm Torch 10m; skip")
    assert driver.state["alarms"] == []


def test_skip_advances_clock_to_next_alarm():
    driver = GameDriver("basic", "alarm Torch 1h; alarm Torch 10m; skip")
    assert driver.state["clock"] == 10 * 60
    assert "Torch" in " ".join(driver.last_journal_lines)


@pytest.mark.parametrize("command", ["remove Ann", "kill Ann"])
def test_alarm_with_removed_or_dead_target_does_not_stop_clock(command):
    driver = GameDriver("basic", f'add Ann; alarm X 1m do="damage Ann 1"; {command}; wait 2m')
    assert driver.state["clock"] == 2 * 60


@pytest.mark.parametrize("command", ["wait 1h", "next", "undo", "save x.toml", "import x.csv", "rest", "dmage A 1"])
def test_alarm_rejects_command_not_allowed_in_triggers(command):
    driver = GameDriver("basic", "add A")
    verb = command.split()[0]
    assert verb in driver.assert_rejected(f'alarm X 1m do="{command}"')


def test_turning_off_unknown_alarm_suggests_closest_name():
    driver = GameDriver("basic", "alarm Torch 1h")
    assert "Torch" in driver.assert_rejected("alarm Troch off")


def test_wait_is_rejected_when_alarm_fires_too_often():
    driver = GameDriver("basic", "alarm Tick every=1s")
    assert "More than" in driver.assert_rejected("wait 30d")


def test_periodic_alarm_starts_after_initial_delay():
    driver = GameDriver("basic", 'add A; alarm Rocks 10m every=1m do="damage A 1"; wait 9m')
    driver.assert_combatant("A", hp=DEFAULT_HP)

    driver("wait 3m")
    driver.assert_combatant("A", hp=DEFAULT_HP - 3)  # The alarm fires at minutes 10, 11 and 12.
