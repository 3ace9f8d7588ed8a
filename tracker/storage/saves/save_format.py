"""TOML serialization of a save. Every released format must remain loadable: see `tests/formats`."""

import re
import zlib
from typing import Any

import msgspec
import tomli_w
from msgspec import Struct, field
from msgspec.structs import replace

from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import escape_control_characters
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Alarm, Encounter, Fight
from tracker.core.text.decoding import decode_value
from tracker.core.text.suggestions import build_value_error
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import RulesetSource, TomlDocument
from tracker.game.invariants import migrate_encounter, validate_encounter
from tracker.game.state import GameState
from tracker.rulesets import loader
from tracker.storage.file_decoding import decode_utf8_with_fallback, parse_toml_without_limits
from tracker.storage.saves.history_file import HistoryFile, HistoryPointer
from tracker.storage.saves.migration import migrate_combatants

SAVE_FORMAT_VERSION = 4
# The number of leading bytes that `is_save_header` needs.
SAVE_HEADER_BYTES = 4096

_FORMAT_VERSION_PATTERN = re.compile(r"^format *= *([0-9]{1,9})\b", re.MULTILINE)
# Keys that a save has and a hand-written encounter does not.
_SAVE_ONLY_KEY_PATTERN = re.compile(r"^(?:next_id|dice_rolled) *=", re.MULTILINE)
_ENCOUNTER_FIELDS_BY_KEY = {"combatant": "combatants", "alarm": "alarms"}
_NON_ENCOUNTER_KEYS = ("format", "rules", "house_rules", "history")


class _HouseRules(Struct, forbid_unknown_fields=True):
    extends: str
    changes: TomlDocument


class _HistorySection(Struct, omit_defaults=True, forbid_unknown_fields=True):
    undo_pointer: HistoryPointer | None = field(default=None, name="past")
    redo_pointer: HistoryPointer | None = field(default=None, name="future")
    # The checksum of the encounter as written, which detects manual edits.
    checksum: int | None = None


class _SaveHeader(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The keys that precede the combatants in a save."""

    format: int
    title: str
    campaign: str = ""
    ruleset_name: str = field(name="rules")
    clock: int
    seed: int
    dice_stream_position: int = field(name="dice_rolled")
    next_id: int
    time_offset: int = 0
    fight: Fight | None = None
    alarms: tuple[Alarm, ...] = field(default=(), name="alarm")
    removed_combatants: tuple[Combatant, ...] = field(default=(), name="departed")
    unseen_names: tuple[str, ...] = ()
    house_rules: _HouseRules | None = None


class _SaveDocument(_SaveHeader, kw_only=True):
    combatants: tuple[Combatant, ...] = field(default=(), name="combatant")
    # Required and written last, so that a truncated file is never mistaken for a smaller encounter.
    history: _HistorySection


class NewerFormatError(UserError):
    """Raised when the format version of a save is greater than `SAVE_FORMAT_VERSION`."""

    def __init__(self, version: int) -> None:
        super().__init__("this save has format {version}, from a newer tracker: update to open it.", version=version)


def is_save_header(header: bytes) -> bool:
    """Return whether `header`, the first bytes of a file, belongs to a save, whether valid or not."""
    # This reads the ASCII keys of both UTF-8 and UTF-16 text.
    text = header.replace(b"\0", b"").removeprefix(b"\xff\xfe").removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    return bool(_SAVE_ONLY_KEY_PATTERN.search(text)) or _parse_format_version(text) > SAVE_FORMAT_VERSION


def _parse_format_version(text: str) -> int:
    """Return the format version that `text` declares, or 0 if it declares none."""
    match = _FORMAT_VERSION_PATTERN.search(text)
    return int(match[1]) if match else 0


class ParsedSave(Struct, frozen=True):
    """The validated contents of a save, with the pointers into its history file."""

    ruleset: Ruleset
    encounter: Encounter
    history: _HistorySection
    # None for format 1, which has no checksum.
    was_edited_manually: bool | None


def _compute_checksum(encounter: Encounter | TomlDocument) -> int:
    return zlib.crc32(msgspec.json.encode(encounter, order="sorted"))


def _extract_checksummed_fields(document: TomlDocument) -> TomlDocument:
    """Return the fields of `document` that its checksum covers, in the schema of the release that wrote them."""
    values = {
        _ENCOUNTER_FIELDS_BY_KEY.get(key, key): value
        for key, value in document.items()
        if key not in _NON_ENCOUNTER_KEYS
    }
    defaults = {field_info.encode_name: field_info.default for field_info in msgspec.structs.fields(Encounter)}
    return {key: value for key, value in values.items() if value != defaults.get(key)}


def parse_save_data(data: bytes) -> ParsedSave:
    """Parse, migrate and validate the save in `data`. Raise `UserError` if it is invalid or has a newer format."""
    text = decode_utf8_with_fallback(data)
    version = _parse_format_version(text)
    if version > SAVE_FORMAT_VERSION:
        raise NewerFormatError(version)
    document = parse_toml_without_limits(text)
    checksum = _compute_checksum(_extract_checksummed_fields(document))
    migrate_combatants(document.get("combatant"))
    save = decode_value(document, _SaveDocument)
    if not 1 <= save.format <= SAVE_FORMAT_VERSION:
        expected = _("an integer from {minimum} to {maximum}", minimum=1, maximum=SAVE_FORMAT_VERSION)
        raise build_value_error(save.format, expected).with_location("format")
    with prefix_errors("rules"):
        if house_rules := save.house_rules:
            ruleset = loader.build_ruleset(RulesetSource(save.ruleset_name, house_rules.extends, house_rules.changes))
        else:
            ruleset = loader.load_built_in_ruleset(save.ruleset_name)
    encounter = Encounter(
        title=save.title,
        campaign=save.campaign,
        clock=save.clock,
        fight=save.fight,
        seed=save.seed,
        dice_stream_position=save.dice_stream_position,
        next_id=save.next_id,
        combatants=_intern_attacks_and_stats(save.combatants),
        time_offset=save.time_offset,
        alarms=save.alarms,
        removed_combatants=save.removed_combatants,
        unseen_names=save.unseen_names,
    )
    was_edited = None if save.history.checksum is None else save.history.checksum != checksum
    encounter = migrate_encounter(ruleset, encounter)
    validate_encounter(ruleset, encounter)
    return ParsedSave(ruleset, encounter, save.history, was_edited)


def _intern_attacks_and_stats(combatants: tuple[Combatant, ...]) -> tuple[Combatant, ...]:
    """Return `combatants` with equal attacks and stats sharing one object, as they did when they were added."""
    prototypes_by_attacks: dict[tuple[str, ...], Combatant] = {}
    interned_combatants = []
    for combatant in combatants:
        prototype = prototypes_by_attacks.setdefault(combatant.attacks, combatant)
        stats = prototype.stats if prototype.stats == combatant.stats else combatant.stats
        interned_combatants.append(replace(combatant, attacks=prototype.attacks, stats=stats))
    return tuple(interned_combatants)


class SaveSerializer:
    """A serializer that caches the TOML of each combatant, so that a save re-encodes only those that changed."""

    def __init__(self) -> None:
        self._cached_toml_by_combatant_id: dict[int, tuple[Combatant, bytes]] = {}

    def serialize_and_cache_combatants(self, encounter: Encounter) -> list[bytes]:
        """Return the TOML table of each combatant in `encounter`, and update the cache."""
        previous_cache = self._cached_toml_by_combatant_id
        self._cached_toml_by_combatant_id = {}
        for combatant in encounter.combatants:
            cache_entry = previous_cache.get(combatant.id)
            if not cache_entry or cache_entry[0] is not combatant:
                cache_entry = combatant, _format_combatant_table(combatant).encode()
            self._cached_toml_by_combatant_id[combatant.id] = cache_entry
        return [data for _combatant, data in self._cached_toml_by_combatant_id.values()]

    def append_history_and_serialize(self, state: GameState, history_file: HistoryFile) -> bytes:
        """Append the new history entries of `state` to `history_file`, and return the save that points to them."""
        encounter = state.encounter
        source = state.ruleset.source
        is_built_in = source == RulesetSource(source.name, source.name)
        header = _SaveHeader(
            format=SAVE_FORMAT_VERSION,
            title=encounter.title,
            campaign=encounter.campaign,
            ruleset_name=source.name,
            clock=encounter.clock,
            seed=encounter.seed,
            dice_stream_position=encounter.dice_stream_position,
            next_id=encounter.next_id,
            time_offset=encounter.time_offset,
            fight=encounter.fight,
            alarms=encounter.alarms,
            removed_combatants=encounter.removed_combatants,
            unseen_names=encounter.unseen_names,
            house_rules=None if is_built_in else _HouseRules(source.extends, source.changes),
        )
        undo_pointer = history_file.append_unwritten_nodes(state.undo_stack)
        redo_pointer = history_file.append_unwritten_nodes(state.redo_stack, is_undone=True)
        footer = {"history": _HistorySection(undo_pointer, redo_pointer, _compute_checksum(encounter))}
        return b"".join(
            [
                _format_toml(header).encode(),
                *self.serialize_and_cache_combatants(encounter),
                f"\n{_format_toml(footer)}".encode(),
            ]
        )


def _format_toml(value: Any) -> str:
    return escape_control_characters(tomli_w.dumps(msgspec.to_builtins(value)))


def _format_combatant_table(combatant: Combatant) -> str:
    return "\n[[combatant]]" + _format_toml({"combatant": combatant}).removeprefix("[combatant]")
