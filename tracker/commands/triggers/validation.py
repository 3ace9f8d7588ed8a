"""Validation of a ruleset's triggers and commands at load time, so that none of them fails during a fight."""

from collections.abc import Mapping

from msgspec.structs import astuple

from tracker.commands.handlers.notes import NoteCommand, RollCommand
from tracker.commands.parsing.targets import Targets
from tracker.commands.triggers.runtime import validate_trigger_commands
from tracker.commands.triggers.schema import CommandLines, RandomTable, Trigger
from tracker.core.errors import prefix_errors
from tracker.core.text.suggestions import reject_likely_typo
from tracker.engine.command import EncounterCommand
from tracker.engine.name_validation import validate_condition_name, validate_damage_types
from tracker.engine.ruleset import Ruleset


def collect_command_lines_by_key(
    ruleset: Ruleset, triggers: Mapping[str, Trigger], tables: Mapping[str, RandomTable]
) -> dict[str, CommandLines]:
    """Return the command lines of the counters of `ruleset`, of `triggers` and of `tables`, by dotted TOML key."""
    lines_by_key = {f"counters.{name}.full": definition.full for name, definition in ruleset.config.counters.items()}
    for name, trigger in triggers.items():
        lines_by_key |= {f"triggers.{name}.{key}": lines for key, lines in trigger.get_command_lines_by_key().items()}
    for name, table in tables.items():
        lines_by_key |= {f"tables.{name}.rows[{index}].do": row.do for index, row in enumerate(table.rows)}
    return lines_by_key


def validate_triggers_and_tables(
    ruleset: Ruleset, triggers: Mapping[str, Trigger], tables: Mapping[str, RandomTable]
) -> None:
    """Raise `UserError`, prefixed with the key, if `triggers`, `tables` or a counter has an invalid name or command."""
    for name, trigger in triggers.items():
        for key, condition in (("while", trigger.condition), ("unless", trigger.unless)):
            with prefix_errors(f"triggers.{name}.{key}"):
                validate_condition_name(ruleset, condition)
        with prefix_errors(f"triggers.{name}.trait"):
            reject_likely_typo(trigger.trait, ruleset.config.traits)
        with prefix_errors(f"triggers.{name}.damage_types"):
            validate_damage_types(ruleset, trigger.damage_types)
    for key, lines in collect_command_lines_by_key(ruleset, triggers, tables).items():
        with prefix_errors(key):
            validate_trigger_commands(ruleset, lines)


def can_affect_others(command: EncounterCommand) -> bool:
    """Return whether `command` can change a combatant other than the trigger's owner."""
    target_arguments = [argument for argument in astuple(command) if isinstance(argument, Targets)]
    if target_arguments:
        return any(targets.unresolved_text != "self" for targets in target_arguments)
    return not isinstance(command, NoteCommand | RollCommand)
