"""Runs the test cases of the `.txt` files in this directory.

A case is a script of commands that queues every die, with these directives:

## TITLE [RULESET]              starts a case
#= NAME key=value +cond -cond   asserts on the state of the combatant NAME, or of the encounter if NAME is omitted
#~ key=value                    asserts on the JSON reply of the previous command
#! COMMAND                      asserts that COMMAND is rejected
"""

import json
import re
from contextlib import closing
from pathlib import Path

import pytest

from tests.driver import GameDriver
from tracker.storage.saves.save_file import SaveFile

# A token ends at whitespace outside double quotes.
TOKEN_PATTERN = re.compile(r'(?:"[^"]*"|\S)+')


def iter_cases():
    """Yield the ruleset name and the lines of each case, as pytest parameters."""
    for path in sorted(Path(__file__).parent.glob("*.txt")):
        _preamble, *blocks = re.split(r"^## ", path.read_text("utf-8"), flags=re.MULTILINE)
        for block in blocks:
            header, *lines = filter(None, block.splitlines())
            title, _, ruleset_name = header.removesuffix("]").rpartition(" [")
            yield pytest.param(ruleset_name, lines, id=f"{path.stem}: {title}")


def parse_expected_value(text):
    """Parse `text` as JSON, or return it unchanged if it is not JSON. A float is compared approximately."""
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return pytest.approx(value, abs=1e-6) if isinstance(value, float) else value


def get_json_value(data, key):
    """Return the value of `key` in `data` as JSON types. The key `outer.inner` is nested, and defaults to 0."""
    outer_key, _, inner_key = key.partition(".")
    value = data[outer_key].get(inner_key, 0) if inner_key else data[outer_key]
    return json.loads(json.dumps(value))


def assert_expectations(data, tokens, line):
    """Assert that `data` satisfies each `key=value`, `+condition` and `-condition` in `tokens`, taken from `line`."""
    for token in tokens:
        if token.startswith("+"):
            assert token[1:] in data["conditions"], line
        elif token.startswith("-"):
            assert token[1:] not in data["conditions"], line
        else:
            key, _, expected_text = token.partition("=")
            assert get_json_value(data, key) == parse_expected_value(expected_text), line


def assert_state(driver, line):
    """Check the `#=` directive `line`. The dice queue must be empty unless the directive has `queued=`."""
    if "queued=" not in line:
        assert not driver.game.dice_queue, line
    _marker, *tokens = TOKEN_PATTERN.findall(line)
    if "=" in tokens[0]:
        assert_expectations(driver.state | {"order": driver.turn_order}, tokens, line)
    else:
        name = tokens[0].strip('"')
        assert_expectations(driver[name], tokens[1:], line)


def assert_reply(driver, line):
    """Check the `#~` directive `line`."""
    _marker, *tokens = TOKEN_PATTERN.findall(line)
    assert_expectations(driver.reply.json_data, tokens, line)


def undo_and_redo(driver, previous_state):
    """Assert that undo restores the encounter of `previous_state`, and that redo restores the current one."""
    current_encounter = driver.game.encounter
    driver.game.undo()
    assert driver.game.encounter == previous_state.encounter
    driver.game.redo()
    assert driver.game.encounter == current_encounter


def save_and_reload(driver, _previous_state):
    """Write the game state to a save file, and continue with the state read back from it."""
    with closing(SaveFile.open_for_overwrite(Path("case.toml"))) as save_file:
        save_file.write_state(driver.game.state)
    driver.game.state = SaveFile(save_file.path).read_state()


@pytest.mark.parametrize("run_round_trip", [undo_and_redo, save_and_reload])
@pytest.mark.parametrize(("ruleset_name", "lines"), list(iter_cases()))
def test_case_passes_with_round_trip_after_each_change(ruleset_name, lines, run_round_trip):
    driver = GameDriver(ruleset_name)
    for line in lines:
        if line.startswith("#!"):
            driver.assert_rejected(line.removeprefix("#!"))
        elif line.startswith("#="):
            assert_state(driver, line)
        elif line.startswith("#~"):
            assert_reply(driver, line)
        elif not line.startswith("#"):
            previous_state = driver.game.state
            driver.run_command(line)
            if driver.game.state is not previous_state and line not in ("undo", "redo"):
                run_round_trip(driver, previous_state)
