"""JSON serialization of a `CommandRecord`.

Later releases replay stored records, so command ids, stored field names and roll ids must not change.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, field

from tracker import __version__
from tracker.commands.registry import list_encounter_commands
from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.dice.live_dice import RecordedDraw
from tracker.core.duration import DurationFormula
from tracker.core.model.replay_state import Outcome
from tracker.engine.command import Command, EncounterCommand
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import RulesetSource
from tracker.game.history import CommandRecord, MarkPostedCommand
from tracker.game.scenes import ImportRosterCommand
from tracker.game.tuning import TuneEncounterCommand
from tracker.rulesets import loader
from tracker.rulesets.loader import PLUGIN_CATALOG
from tracker.storage.saves.migration import migrate_command_fields

_COMMAND_TYPES: list[type[Command]] = [
    *list_encounter_commands(PLUGIN_CATALOG),
    ImportRosterCommand,
    MarkPostedCommand,
    TuneEncounterCommand,
]
COMMANDS_BY_RECORD_ID = {
    command_type.record_id: command_type
    for command_type in _COMMAND_TYPES
    if issubclass(command_type, EncounterCommand)
}

# A command's `record_id` and its fields.
type _TaggedCommand = tuple[str, Any]


class _StoredRecord(Struct, omit_defaults=True):
    """The serialized form of a `CommandRecord`."""

    command: _TaggedCommand = field(name="action")
    draws: Mapping[str, RecordedDraw] = {}
    outcomes: tuple[Outcome, ...] = ()
    added_combatant_ids: tuple[int, ...] = field(default=(), name="new_ids")
    overrides: Mapping[str, tuple[str, ...]] = field(default_factory=dict, name="rulings")
    interruptions: Mapping[str, list[_TaggedCommand]] = {}


def encode_command_record(record: CommandRecord) -> bytes:
    """Return `record` as JSON, tagged with the tracker's version."""
    interruptions = {key: list(map(_tag_with_record_id, commands)) for key, commands in record.interruptions.items()}
    stored_record = _StoredRecord(
        _tag_with_record_id(record.command),
        record.draws,
        record.outcomes,
        record.added_combatant_ids,
        record.overrides,
        interruptions,
    )
    return msgspec.json.encode((__version__, stored_record), enc_hook=_encode_custom_value)


def decode_command_record(data: bytes) -> CommandRecord | None:
    """Return the record in `data`, or None if it is corrupt or contains an unknown command."""
    with suppress(msgspec.DecodeError, KeyError):
        _version, record = msgspec.json.decode(data, type=tuple[str, _StoredRecord])
        interruptions = {key: tuple(map(_decode_command, commands)) for key, commands in record.interruptions.items()}
        command = _decode_command(record.command)
        return CommandRecord(
            command, record.draws, record.outcomes, record.added_combatant_ids, record.overrides, interruptions
        )
    return None


def _tag_with_record_id(command: EncounterCommand) -> _TaggedCommand:
    return command.record_id, command


def _decode_command(tagged_command: _TaggedCommand) -> EncounterCommand:
    record_id, fields = tagged_command
    fields = migrate_command_fields(record_id, fields)
    return msgspec.convert(fields, COMMANDS_BY_RECORD_ID[record_id], dec_hook=_decode_custom_value, str_keys=True)


def _encode_custom_value(value: object) -> object:
    match value:
        case Formula():
            return value.text
        case DurationFormula():
            return value.formula.text, value.unit_seconds, value.ambiguous_text
        case Ruleset():
            return value.source
    raise NotImplementedError(f"cannot encode {type(value).__name__}: expected Formula, DurationFormula or Ruleset")


def _decode_custom_value(value_type: type, value: Any) -> object:
    if value_type is Formula:
        return parse_formula(value)
    if value_type is DurationFormula:
        return DurationFormula(parse_formula(value[0]), *value[1:])
    if value_type is Ruleset:
        return loader.build_ruleset(msgspec.convert(value, RulesetSource))
    return value
