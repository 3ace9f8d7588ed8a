"""Property tests of undo, saving, waiting and odds under randomly generated house rules."""

import tempfile
from contextlib import closing, suppress
from pathlib import Path

import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from tests.driver import GameDriver, write_file
from tracker.core.dice.answers import DiceMode
from tracker.core.errors import UserError
from tracker.game.invariants import validate_encounter
from tracker.storage.saves.save_file import SaveFile

TRIGGER_COMMANDS = [
    "damage self 1",
    "damage self 1d4",
    "heal self 1d2",
    "give self stage",
    "take self stage",
    "kill self",
    "effect self hexed 2r",
    "effect self stone",
    "effect self stone 1d2r",
    "clear self hexed",
    "clear self stone",
    "set self con-=1",
    "table self luck",
    "note x",
    "damage source 1",
    "damage @foes 1",
    "remove self",
    "add Imp hp=1",
    'alarm Bell 1r do="damage self 1"',
    "revive self",
    "attack @foes",
    "effect self acid 2r damage=1 at=start",
    "set self hp=0",
    "set self init=3",
    "check self con dc=10",
]
TRIGGER_EVENTS = ["turn_start", "turn_end", "damaged", "zero", "healed", "begins", "ends", "fight_start", "fight_end"]
SETUP_COMMANDS = [
    'add A party hp=8 init=5 attacks="Axe 50% 1"',
    "add B hp=8 init=9",
    "effect A hexed by=B",
    "effect B hexed",
]
# A repeated item is sampled more often.
SCRIPT_COMMANDS = [
    "start",
    "start",
    "next",
    "next",
    "round",
    "end",
    "wait 3r",
    "damage A 3",
    "damage B 9",
    "heal A 2",
    "effect A stone",
    "give A stage 3",
    "clear A hexed",
]


def build_trigger(schedule, trigger_filter, action):
    return schedule | trigger_filter | action


def build_house_rules(base_name, trigger_definitions, counter_commands, row_commands):
    rows = [{"from": 1, "to": 1, "text": "-"}, {"from": 2, "text": "+", "do": row_commands}]
    return {
        "extends": base_name,
        "conditions": {"hexed": {}, "stone": {"down": True, "duration": "2r", "then": "hexed"}},
        "counters": {"stage": {"max": 3, "full": counter_commands}},
        "tables": {"luck": {"roll": "d2", "rows": rows}},
        "triggers": {f"t{index}": trigger for index, trigger in enumerate(trigger_definitions)},
    }


command_lists = st.lists(st.sampled_from(TRIGGER_COMMANDS), min_size=1, max_size=2)
condition_names = st.sampled_from(["hexed", "hexed", "stone"])
trigger_schedules = st.one_of(
    st.fixed_dictionaries({"on": st.sampled_from(TRIGGER_EVENTS), "while": condition_names}),
    st.fixed_dictionaries({"on": st.sampled_from(["turn_start", "damaged", "zero", "healed"])}),
    st.fixed_dictionaries({"every": st.sampled_from(["1r", "2r", "7s"]), "while": condition_names}),
)
trigger_filters = st.sampled_from([{}, {}, {"who": "@party"}, {"if": "hp > 3"}, {"if": "stage < 2"}])
trigger_actions = st.one_of(
    st.fixed_dictionaries({"do": command_lists}),
    st.fixed_dictionaries({"check": st.just("d4+con >= 3"), "pass": command_lists, "fail": command_lists}),
)
triggers = st.builds(build_trigger, trigger_schedules, trigger_filters, trigger_actions)
ruleset_documents = st.builds(
    build_house_rules,
    base_name=st.sampled_from(["basic", "5e", "house", "biohazard"]),
    trigger_definitions=st.lists(triggers, min_size=1, max_size=4),
    counter_commands=command_lists,
    row_commands=command_lists,
)
scripts = st.lists(st.sampled_from(SCRIPT_COMMANDS), max_size=8)


def create_driver(ruleset_document, script):
    """Return a game under `ruleset_document` after `SETUP_COMMANDS` and `script`, skipping rejected commands."""
    write_file("mine.toml", tomli_w.dumps(ruleset_document))
    driver = GameDriver("mine.toml", dice_mode=DiceMode.AUTO)
    for line in [*SETUP_COMMANDS, *script]:
        with suppress(UserError):
            driver(line)
    return driver


def assert_save_round_trips(driver):
    with tempfile.TemporaryDirectory() as directory, closing(SaveFile(Path(directory, "game.toml"))) as save_file:
        save_file.write_state(driver.game.state)
        loaded_state = SaveFile(save_file.path).read_state()
        assert GameDriver(state=loaded_state).state == driver.state


@settings(max_examples=40)
@given(ruleset_documents, scripts)
def test_state_round_trips_through_undo_redo_and_save(ruleset_document, script):
    driver = create_driver(ruleset_document, [])
    for line in script:
        encounter_before = driver.game.encounter
        try:
            encounter_after = driver(line).game.encounter
        except UserError:
            continue
        validate_encounter(driver.game.ruleset, encounter_after)
        assert driver("undo").game.encounter == encounter_before
        assert driver("redo").game.encounter == encounter_after
    assert_save_round_trips(driver)
    lines_with_placeholders = [line for line in driver.journal if "{" in line]
    assert lines_with_placeholders == []


@settings(max_examples=40)
@given(ruleset_documents, scripts)
def test_long_wait_equals_sequence_of_short_waits(ruleset_document, script):
    long_wait_driver = create_driver(ruleset_document, script)
    short_wait_driver = GameDriver(state=long_wait_driver.game.state, dice_mode=DiceMode.AUTO)
    with suppress(UserError):
        long_wait_driver("wait 5r")
        short_wait_driver("wait 1r; wait 3r; wait 1r")
        assert long_wait_driver.game.encounter == short_wait_driver.game.encounter


@settings(max_examples=20)
@given(ruleset_documents, scripts)
def test_odds_match_sampled_frequencies(ruleset_document, script):
    driver = create_driver(ruleset_document, script)
    run_count = 100
    with suppress(UserError):
        odds = driver("odds A 3r").reply.json_data
        statuses = []
        for seed in range(run_count):
            game = GameDriver(state=driver.game.state.with_seed(seed), dice_mode=DiceMode.AUTO)("wait 3r").game
            # A has the id 1, and a trigger may have removed it.
            if combatant := game.encounter.find_combatant(1):
                statuses.append(game.ruleset.get_combatant_status(combatant))
        if len(statuses) == run_count:
            assert statuses.count("dead") / run_count == approx(odds["dead"], abs=0.2)
            assert statuses.count("up") / run_count == approx(odds["up"], abs=0.2)
