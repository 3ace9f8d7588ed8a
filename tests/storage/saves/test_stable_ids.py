"""Tests that the command, field and roll IDs in history records are stable across releases."""

import ast
import json

import msgspec
import pytest

from tests.driver import PROJECT_ROOT
from tracker.commands.registry import list_encounter_commands
from tracker.engine.command import EncounterCommand
from tracker.rulesets.loader import PLUGIN_CATALOG
from tracker.storage.saves.migration import migrate_command_fields
from tracker.storage.saves.record_codec import COMMANDS_BY_RECORD_ID

FORMAT_3_DIRECTORY = PROJECT_ROOT / "tests/formats/3"
RELEASED_IDS = json.loads((FORMAT_3_DIRECTORY / "record-ids.json").read_text("utf-8"))


def iter_field_paths(type_info, parent_path=""):
    """Yield the dotted path of each stored field under `type_info`. A field of an array is named by its index."""
    is_array = isinstance(type_info, msgspec.inspect.NamedTupleType) or getattr(type_info, "array_like", False)
    for index, field in enumerate(getattr(type_info, "fields", ())):
        path = f"{parent_path}{index if is_array else field.encode_name}"
        yield path
        yield from iter_field_paths(field.type, f"{path}.")
    nested_types = [*getattr(type_info, "types", ()), *getattr(type_info, "item_types", ())]
    nested_types += [getattr(type_info, name) for name in ("item_type", "value_type") if hasattr(type_info, name)]
    for nested_type in nested_types:
        yield from iter_field_paths(nested_type, parent_path)


def iter_roll_purpose_ids():
    """Yield the first argument of each `RollPurpose` in the source, up to its first placeholder."""
    for path in (PROJECT_ROOT / "tracker").rglob("*.py"):
        source = path.read_text("utf-8")
        if "RollPurpose(" not in source:
            continue
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Call(
                    ast.Name("RollPurpose"), [ast.Constant(text) | ast.JoinedStr([ast.Constant(text), *_]), _]
                ):
                    yield text.strip()


@pytest.mark.parametrize("record_id", RELEASED_IDS["commands"])
def test_released_command_keeps_its_stored_fields(record_id):
    field_paths = iter_field_paths(msgspec.inspect.type_info(COMMANDS_BY_RECORD_ID[record_id]))
    released_paths = RELEASED_IDS["commands"][record_id]
    migrated_paths = migrate_command_fields(record_id, dict.fromkeys(released_paths, "")).get("modifiers", ())
    assert set(released_paths) - {*field_paths, *migrated_paths} == set()


def test_command_record_ids_are_unique():
    commands = {command for command in list_encounter_commands(PLUGIN_CATALOG) if issubclass(command, EncounterCommand)}
    assert commands - set(COMMANDS_BY_RECORD_ID.values()) == set()


def test_released_rolls_keep_their_ids():
    assert set(RELEASED_IDS["rolls"]) - set(iter_roll_purpose_ids()) == set()


def test_erase_replays_history_saved_by_another_version(run_cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("tracker.storage.saves.record_codec.__version__", "1000.0.0")
        run_cli("run", "-", "--save", "fight.toml", script="add Ana hp=20\ndamage Ana 5\ndice 3\ndamage Ana 1d6")
    result = run_cli("run", "-", "--load", "fight.toml", "--json", script="erase 2\nstate")
    assert json.loads(result.out)["combatants"][0]["hp"] == 20 - 3  # The 5 damage is erased.
