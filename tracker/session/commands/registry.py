"""The set of all commands, shared by parsing, completion, the help and the palette."""

from tracker.commands.parsing.parser import CommandSet
from tracker.commands.registry import list_encounter_commands
from tracker.rulesets.loader import PLUGIN_CATALOG
from tracker.session.commands.corrections import AmendCommand, EraseCommand, RetypeCommand
from tracker.session.commands.files import (
    ChangeRulesetCommand,
    DeleteTemplateCommand,
    ImportCommand,
    LibraryCommand,
    SaveCommand,
    SceneCommand,
    StoreTemplateCommand,
)
from tracker.session.commands.history import QueueDiceCommand, RedoCommand, UndoCommand
from tracker.session.commands.lookup import LookupCommand
from tracker.session.commands.reports import ForecastCommand, OddsCommand, PostCommand, RecapCommand, ShowStateCommand

ALL_COMMANDS = CommandSet(
    [
        *list_encounter_commands(PLUGIN_CATALOG),
        ImportCommand,
        SceneCommand,
        ChangeRulesetCommand,
        QueueDiceCommand,
        UndoCommand,
        RedoCommand,
        AmendCommand,
        EraseCommand,
        RetypeCommand,
        ShowStateCommand,
        LookupCommand,
        OddsCommand,
        ForecastCommand,
        RecapCommand,
        PostCommand,
        SaveCommand,
        StoreTemplateCommand,
        DeleteTemplateCommand,
        LibraryCommand,
    ]
)
