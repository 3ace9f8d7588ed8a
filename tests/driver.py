"""Drives a game through the command language, for the tests."""

import re
from pathlib import Path

import pytest

from tracker.commands.parsing.ambiguity import reject_ambiguous_durations
from tracker.core.dice.answers import DiceMode
from tracker.core.errors import UserError
from tracker.game import history
from tracker.game.game import Game
from tracker.presentation import journal
from tracker.presentation.translator import get_translator
from tracker.session.commands.registry import ALL_COMMANDS
from tracker.session.encounter_loader import create_empty_game_state
from tracker.session.json_output import serialize_encounter
from tracker.session.session import Session
from tracker.storage.directories import AppDirectories
from tracker.storage.house_rules import load_ruleset_by_name_or_path

PROJECT_ROOT = Path(__file__).parent.parent
ENGLISH_TRANSLATOR = get_translator("en")


def write_file(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


class GameDriver:
    """Executes scripts of commands separated by `;`. By default every die must be queued with `dice`."""

    def __init__(self, ruleset_name="house", script="", dice_mode=DiceMode.ALL, state=None):
        directories = AppDirectories.from_environment()
        self.game = Game(
            state or create_empty_game_state(load_ruleset_by_name_or_path(directories, ruleset_name), seed=1), dice_mode
        )
        self.session = Session(ALL_COMMANDS, directories, self.game, "en", print)
        self.reply = None
        self(script)

    def __call__(self, script):
        for line in filter(str.strip, re.findall(r'(?:"[^"]*"|[^;])+', script)):
            self.run_command(line)
        return self

    def run_command(self, line):
        command = self.session.parse_command(line)
        reject_ambiguous_durations(command)
        self.reply = self.session.execute_command(command, line)
        return self.reply

    def assert_rejected(self, line):
        """Assert that `line` raises `UserError` and changes nothing, and return the error message."""
        state_before = self.game.state, self.game.dice_queue
        with pytest.raises(UserError) as error_info:
            self.run_command(line)
        assert (self.game.state, self.game.dice_queue) == state_before
        return self.session.translate(error_info.value.message)

    @property
    def state(self):
        return serialize_encounter(self.game.state, len(self.game.dice_queue))

    @property
    def turn_order(self):
        return [combatant["name"] for combatant in self.state["combatants"]]

    @property
    def turn(self):
        """The round, the name of the active combatant, and the clock in seconds."""
        return self.state["round"], self.state["active"], self.state["clock"]

    @property
    def journal(self):
        """Every journal line, oldest first."""
        events = list(history.iter_journal_events(self.game.state.undo_stack))
        return self._format_events(reversed(events))

    @property
    def last_journal_lines(self):
        """The journal lines of the last command."""
        return self._format_events(self.reply.events)

    def _format_events(self, events):
        return [self.session.translate(journal.describe_event_with_rolls(event)) for event in events]

    def list_values(self, key):
        """Return the JSON value of `key` for each combatant."""
        return [combatant[key] for combatant in self.state["combatants"]]

    def __getitem__(self, name):
        return next(combatant for combatant in self.state["combatants"] if combatant["name"] == name)

    def assert_combatant(self, name, **expected):
        """Assert that the combatant `name` has the `expected` JSON values, and that the dice queue is empty."""
        assert {key: self[name][key] for key in expected} == expected
        assert not self.game.dice_queue, "some queued dice were not rolled"
        return self
