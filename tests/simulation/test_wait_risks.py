"""Tests the risks reported before a wait, whose onset is a lower bound for all dice results."""

import pytest

from tests.driver import GameDriver, write_file
from tracker.core.dice.answers import DiceMode
from tracker.simulation.wait_risks import compute_safe_wait_seconds, iter_wait_risks

# Bleeding reaches -11 HP, and the first mutilation roll, after 11 rounds of 10 seconds.
MUTILATION_ONSET_SECONDS = 11 * 10

# Each failed check adds a stage, and stage 2 kills.
DISEASE_TOML_TEMPLATE = """extends = "basic"
nap.enabled = true
[conditions.fever]
[counters.stage]
max = 2
full = ["kill self"]
[triggers.fever]
while = "fever"
on = "{event}"
check = "d20 >= 11"
fail = ["give self stage"]
"""


def test_every_member_of_large_poisoned_party_is_at_risk():
    state = GameDriver("house", "add P x2000 side=party hp=30; poison @all").game.state
    risks = list(iter_wait_risks(state, 3600))
    assert len(risks) == 2000
    # Poison deals at most 6 damage every 5 minutes, so 30 HP last at least 25 minutes.
    assert compute_safe_wait_seconds(state, risks) == 25 * 60 + MUTILATION_ONSET_SECONDS - 1


@pytest.mark.parametrize(
    ("ruleset_name", "script", "expected_onset_seconds"),
    [
        ("pirate", "damage A 10", MUTILATION_ONSET_SECONDS),
        ("galactic", "dice pass; damage A 10; damage A 1", 3600),  # Dying lasts one hour.
        ("5e", "damage A 10", 2 * 6),  # Two death saves can kill, since a natural 1 counts twice.
        ("basic", 'alarm Rocks 10m do="kill A"', 10 * 60),
    ],
)
def test_no_death_occurs_before_risk_onset(ruleset_name, script, expected_onset_seconds):
    state = GameDriver(ruleset_name, f"add A side=party; {script}").game.state
    [risk] = iter_wait_risks(state, 7200)
    assert risk.onset_seconds == expected_onset_seconds
    for seed in range(20):
        driver = GameDriver(state=state.with_seed(seed), dice_mode=DiceMode.AUTO)
        driver(f"wait {expected_onset_seconds - 1}s")
        assert driver["A"]["status"] != "dead"


def test_short_wait_ignores_possible_death():
    state = GameDriver("5e", "add A side=party; damage A 10").game.state
    assert list(iter_wait_risks(state, 60)) == []


def test_short_wait_reports_certain_death():
    state = GameDriver("biohazard", "add A side=party; damage A 20").game.state
    assert [risk.combatant.name for risk in iter_wait_risks(state, 60)] == ["A"]


def test_risks_to_foes_are_ignored():
    state = GameDriver("pirate", "add A; damage A 10").game.state
    assert list(iter_wait_risks(state, 3600)) == []


def test_safe_wait_in_fight_is_rounded_down_to_whole_rounds():
    state = GameDriver("pirate", "add A side=party init=1; add B init=2; start; damage A 10").game.state
    risks = list(iter_wait_risks(state, 3600))
    assert compute_safe_wait_seconds(state, risks) == MUTILATION_ONSET_SECONDS - 10


# Each expected risk is the onset in seconds and the probability of death.
@pytest.mark.parametrize(
    ("event", "stage", "line", "expected_risks"),
    [
        ("night", 1, "rest", [(8 * 3600, 0.5)]),
        ("night", 0, "rest", []),
        ("night", 0, "rest nights=2", [(48 * 3600, 0.5**2)]),
        ("night", 1, "rest B", []),
        ("night", 1, "wait 8h", []),
        ("nap", 1, "nap", [(3600, 0.5)]),
    ],
)
def test_risks_include_rest_triggers(event, stage, line, expected_risks):
    ruleset_path = write_file("sick.toml", DISEASE_TOML_TEMPLATE.format(event=event))
    driver = GameDriver(str(ruleset_path), f"add A party; add B party; effect A fever; give A stage {stage}")
    state = driver.game.state
    command = driver.session.parse_command(line)
    duration_seconds = command.compute_max_elapsed_seconds(state.create_context())
    risks = iter_wait_risks(state, duration_seconds, command=command)
    assert [(risk.onset_seconds, risk.forecast.final_point.death_probability) for risk in risks] == expected_risks


def test_alarm_due_after_wait_adds_no_search_work():
    def count_progress_calls(script):
        progress_calls = []
        state = GameDriver("house", f"add P x6 side=party hp=300; poison @all; {script}").game.state
        risks = iter_wait_risks(state, 3600, lambda *arguments: progress_calls.append(arguments))
        assert list(risks) == []
        return len(progress_calls)

    assert count_progress_calls('alarm Dawn 9h do="add Guard"') == count_progress_calls("")
