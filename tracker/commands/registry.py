"""The registry of encounter commands: the common commands, followed by those of each plugin."""

from functools import cache

from tracker.commands.handlers import (
    add,
    areas,
    attacks,
    checks,
    damage,
    edits,
    effects,
    forms,
    healing,
    inventory,
    notes,
    time,
)
from tracker.commands.parsing.parser import CommandSet
from tracker.engine.command import Command, EncounterCommand
from tracker.engine.plugin import Plugin
from tracker.engine.ruleset import PluginCatalog

_COMMON_COMMANDS: tuple[type[Command], ...] = (
    attacks.AttackCommand,
    attacks.CastCommand,
    damage.DamageCommand,
    healing.HealCommand,
    checks.CheckCommand,
    effects.EffectCommand,
    effects.ClearCommand,
    forms.FormCommand,
    areas.EnterAreaCommand,
    areas.LeaveAreaCommand,
    healing.AidCommand,
    healing.UseCommand,
    inventory.GiveCommand,
    inventory.TakeCommand,
    inventory.ReloadCommand,
    add.AddCommand,
    edits.SetCommand,
    edits.RenameCommand,
    edits.RemoveCommand,
    edits.InitiativeCommand,
    edits.MoveCommand,
    time.StartFightCommand,
    time.NextTurnCommand,
    time.NextRoundCommand,
    time.EndFightCommand,
    time.RerollInitiativeCommand,
    time.DelayTurnCommand,
    time.TakeHeldTurnCommand,
    time.WaitCommand,
    time.SkipToNextTimerCommand,
    time.SetTimeCommand,
    time.LongRestCommand,
    damage.KillCommand,
    healing.ReviveCommand,
    damage.DoomCommand,
    notes.RollCommand,
    notes.NoteCommand,
    notes.TitleCommand,
    notes.CampaignCommand,
)


def list_encounter_commands(catalog: PluginCatalog) -> list[type[Command]]:
    """Return the common commands and the commands of every plugin in `catalog`.

    Disabled plugins are included so that the error for one of their commands can name the rulesets that support it.
    """
    command_classes = list(_COMMON_COMMANDS)
    for plugin_type in catalog.plugin_types:
        if issubclass(plugin_type, Plugin):
            command_classes += plugin_type.commands
    return command_classes


@cache
def get_setup_command_set(catalog: PluginCatalog) -> CommandSet:
    """Return the commands that a file's setup lines can execute."""
    return CommandSet(
        command_class
        for command_class in list_encounter_commands(catalog)
        if issubclass(command_class, EncounterCommand)
    )


@cache
def get_trigger_command_set(catalog: PluginCatalog) -> CommandSet:
    """Return the commands that a trigger, a random table or an alarm can execute."""
    return CommandSet(
        command_class
        for command_class in list_encounter_commands(catalog)
        if issubclass(command_class, EncounterCommand) and command_class.is_allowed_in_triggers
    )
