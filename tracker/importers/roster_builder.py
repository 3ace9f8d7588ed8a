"""The intermediate record that every importer produces, and the builder that converts records to a roster."""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.conversion import partition_valid_attacks
from tracker.commands.handlers.add import create_combatant_limit_error
from tracker.commands.import_warnings import (
    INVALID_VALUES_EVENT,
    NOTES_TRUNCATED_EVENT,
    STAT_MISSING_EVENT,
    UNKNOWN_FIELDS_EVENT,
    UNSUPPORTED_FEATURES_EVENT,
)
from tracker.commands.parsing.stats import CombatantSpecBuilder, validate_max_hp
from tracker.commands.spec import CombatantSpec, Roster
from tracker.core import limits
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import Message, Translatable, _, join_with_spaces
from tracker.core.i18n.normalization import normalize_for_search, normalize_whitespace, truncate_text
from tracker.core.model.events import BreakdownTerm, EventType, EventValue
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.core.text.numbers import parse_number
from tracker.core.text.suggestions import truncate_list
from tracker.engine.combat.combatant_abilities import parse_abilities
from tracker.engine.game_terms import ABILITY_STATS
from tracker.engine.ruleset import Ruleset

ESSENTIAL_STAT_KEYS = ("name", "hp", "max_hp", "count")
_MAX_REPORTED_ROW_ERRORS = 10
_MAX_REPORTED_NAMES = 5
_MAX_REPORTED_FIELDS = 30
_MAX_UNSUPPORTED_FEATURES = 100
_MAX_PARSED_ATTACK_LINES = 2 * limits.MAX_ATTACKS


class ImportRecord(Struct):
    """Everything that a source states about one combatant, with values in command syntax."""

    location: Translatable
    values: dict[str, str] = {}
    attacks: list[str] = []
    traits: list[str] = []
    known_abilities: list[str] = []
    counters: list[str] = []
    notes: list[str] = []
    # Names of features that could affect combat but are not automated.
    unsupported_features: list[str] = []
    # Values that are inconsistent with each other or could not be parsed.
    suspect_values: list[str] = []
    # Unrecognized source fields, which are kept only in the notes.
    unknown_fields: list[str] = []
    inference_events: list[EventType] = []
    # The file location of each key's value, where it is more precise than `location`.
    value_locations: dict[str, Translatable] = {}
    # An initiative score that applies only to the next combat.
    initiative_override: str = ""

    def add_suspect_value(self, ruleset: Ruleset, key: str, text: str) -> None:
        """Record that `text` was not used as the value of the stat `key`."""
        self.suspect_values.append(f"{ruleset.get_label('stat', key).en} “{truncate_text(text)}”")


class ImportOptions(Struct, frozen=True):
    """The user's options and the caller's callbacks for one import."""

    # The key of each column. Overrides the header row.
    columns: tuple[str, ...] = ()
    max_count: int = limits.MAX_COMBATANTS
    on_progress: ProgressCallback = ignore_progress
    sheet: str = ""
    encoding: str = ""
    # Returns the content of a file in the same directory as the imported file, or None.
    read_sibling_file: Callable[[str], bytes | None] = lambda file_name: None

    def reject_inapplicable_options(self, *option_names: str) -> None:
        """Raise `UserError` if any of `option_names`, which do not apply to the current format, is set."""
        for option_name in option_names:
            if getattr(self, option_name):
                raise UserError("{option}= does not apply to this kind of file: leave it out.", option=option_name)


def get_ability_score_key(ruleset: Ruleset, ability: str) -> str:
    """Return the stat key for `ability`. Wisdom maps to perception if `ruleset` has no wisdom stat."""
    return "per" if ability == "wis" and ability not in ruleset.config.stats else ability


def find_ability_score_key(ruleset: Ruleset, name: str) -> str | None:
    """Return the stat key in `ruleset` for the ability score `name`, which may come from any supported game."""
    is_wisdom = normalize_for_search(name) in ("wis", "wisdom", "sag", "sagesse")
    ability = "wis" if is_wisdom else ruleset.alias_tables["stat"].find_id(name)
    if not ability or ability not in ABILITY_STATS:
        return None
    return get_ability_score_key(ruleset, ability)


def convert_challenge_to_level(text: str) -> str:
    """Return "0" if `text` is a challenge rating below 1, such as 1/4, and otherwise `text`."""
    return "0" if re.fullmatch(r"1 */ *[2-9]|0[.,][0-9]+|[½¼⅛⅓]", text.strip()) else text


class RosterBuilder:
    """An accumulator of the combatants, warnings and row errors of one import.

    If `is_strict` is set, as it is for the native format, any invalid value is a row error instead of a warning.
    """

    def __init__(self, ruleset: Ruleset, options: ImportOptions, *, is_strict: bool = False) -> None:
        self._is_strict = is_strict
        self.ruleset = ruleset
        self.options = options
        self.ignored_labels: dict[str, None] = {}
        self.column_mapping: tuple[tuple[str, str], ...] = ()
        self._specs: list[CombatantSpec] = []
        self._inference_warnings: dict[object, BreakdownTerm] = {}
        self._row_errors: list[Message] = []
        self._unknown_fields: dict[str, None] = {}
        # For each type of data loss, the affected combatants and what each one lost.
        self._data_losses: dict[EventType, list[str]] = {}

    def report_inference(self, event: EventType, deduplication_key: object = None, /, **values: EventValue) -> None:
        """Add the warning `event`, unless it was already added with the same `deduplication_key`."""
        self._inference_warnings.setdefault((event.code, deduplication_key), BreakdownTerm(event.code, values))

    def add_row_error(self, error: UserError) -> None:
        """Record `error` for an invalid row. Raise `UserError` if there are too many rows."""
        self._row_errors.append(error.message)
        self._report_and_validate_row_count()

    def add_record(self, record: ImportRecord) -> None:
        """Add `record` as a combatant, or as a row error if it is invalid. Raise if there are too many rows."""
        for event in record.inference_events:
            self.report_inference(event)
        self._unknown_fields |= dict.fromkeys(record.unknown_fields)
        try:
            self._specs.append(self._build_spec_and_report_losses(record))
        except UserError as error:
            self._row_errors.append(error.message)
        self._report_and_validate_row_count()

    def report_missing_stats(self, record: ImportRecord, *keys: str) -> None:
        """Add a warning for each of the expected stat `keys` that `record` lacks."""
        for key in keys:
            if key in record.values or (key == "hp" and "max_hp" in record.values):
                continue
            name = truncate_text(normalize_whitespace(record.values.get("name", "?")))
            self.report_inference(STAT_MISSING_EVENT, key, key=key, name=name)

    def _report_and_validate_row_count(self) -> None:
        """Report progress, and raise `UserError` if the row count exceeds `options.max_count`."""
        row_count = len(self._specs) + len(self._row_errors)
        self.options.on_progress(row_count)
        if row_count <= self.options.max_count:
            return
        if self.options.max_count == limits.MAX_COMBATANTS:
            raise create_combatant_limit_error()
        raise create_template_limit_error()

    def _build_spec_and_report_losses(self, record: ImportRecord) -> CombatantSpec:
        spec_builder = self._parse_values_and_report_invalid(record)
        with prefix_errors(record.location):
            spec = spec_builder.build_spec()
            if not spec.name:
                raise UserError("missing name: expected one for each combatant.")
            if spec.hp and not spec.max_hp:
                validate_max_hp(spec.hp)
            parse_abilities(self.ruleset, spec.attacks or ())
        if record.attacks or record.unsupported_features or record.suspect_values or record.notes:
            spec = self._merge_attacks_and_notes(spec, record)
        return replace(
            spec,
            notes=spec.notes or None,
            initiative_override=parse_number(record.initiative_override) if record.initiative_override else None,
        )

    def _merge_attacks_and_notes(self, spec: CombatantSpec, record: ImportRecord) -> CombatantSpec:
        """Return `spec` with the attacks and notes of `record`. Unsupported content is kept as notes and reported."""
        lines = tuple(map(normalize_whitespace, record.attacks))
        attacks, unparsed_lines = partition_valid_attacks(self.ruleset, lines[:_MAX_PARSED_ATTACK_LINES])
        unparsed_lines += lines[_MAX_PARSED_ATTACK_LINES:]

        unsupported_names = [
            re.sub("[,;]", "", name) for name in (*record.unsupported_features, *map(truncate_text, unparsed_lines))
        ]
        if unsupported_names and "unplayed" in self.ruleset.extra_stat_plugins:
            new_names = map(normalize_whitespace, unsupported_names[:_MAX_UNSUPPORTED_FEATURES])
            unique_names = dict.fromkeys(filter(None, [spec.stats.get("unplayed"), *new_names]))
            spec = replace(spec, stats={**spec.stats, "unplayed": ", ".join(map(str, unique_names))})
        partially_supported_names = [
            ability.name for ability in parse_abilities(self.ruleset, attacks) if ability.unsupported_features
        ]

        note_parts = [spec.notes, *unparsed_lines, *record.suspect_values, *record.notes]
        notes = normalize_whitespace(" · ".join(filter(None, note_parts)))
        if len(notes) > limits.MAX_NOTE_LENGTH:
            notes = notes[: limits.MAX_NOTE_LENGTH - 1] + "…"
            self._report_data_loss(NOTES_TRUNCATED_EVENT, spec, ["…"])
        self._report_data_loss(UNSUPPORTED_FEATURES_EVENT, spec, [*unsupported_names, *partially_supported_names])
        self._report_data_loss(INVALID_VALUES_EVENT, spec, record.suspect_values)
        return replace(spec, attacks=attacks or spec.attacks, notes=notes)

    def _parse_values_and_report_invalid(self, record: ImportRecord) -> CombatantSpecBuilder:
        """Return a spec builder filled with the values of `record`.

        An invalid value raises `UserError` if its key is essential or the import is strict. Otherwise it is added to
        `record.suspect_values`.
        """
        spec_builder = CombatantSpecBuilder(self.ruleset)
        values = dict(record.values)
        for key, items in (("traits", record.traits), ("knows", record.known_abilities), ("counters", record.counters)):
            if items:
                values[key] = "; ".join(filter(None, [values.get(key), *dict.fromkeys(items)]))
        for key, text in values.items():
            try:
                spec_builder.set_field_from_text(key, text)
            except UserError as error:
                if key in ESSENTIAL_STAT_KEYS or self._is_strict:
                    raise error.with_location(record.value_locations.get(key, record.location)) from None
                record.add_suspect_value(self.ruleset, key, text)
        return spec_builder

    def _report_data_loss(self, event: EventType, spec: CombatantSpec, lost_items: Sequence[str]) -> None:
        if lost_items:
            self._data_losses.setdefault(event, []).append(f"{spec.name} ({_format_truncated_name_list(lost_items)})")

    def build_roster(self) -> Roster:
        loss_warnings = [
            BreakdownTerm(event.code, {"count": len(names), "names": _format_truncated_name_list(names)})
            for event, names in self._data_losses.items()
        ]
        if self._unknown_fields:
            field_names = _format_truncated_name_list(list(self._unknown_fields), _MAX_REPORTED_FIELDS)
            self.report_inference(UNKNOWN_FIELDS_EVENT, fields=field_names)
        return Roster(
            tuple(self._specs),
            ignored_columns=tuple(self.ignored_labels),
            import_warnings=(*self._inference_warnings.values(), *loss_warnings),
            row_errors=tuple(self._row_errors),
            header_key_pairs=self.column_mapping,
        )


def _format_truncated_name_list(names: Sequence[str], max_count: int = _MAX_REPORTED_NAMES) -> str:
    return ", ".join(truncate_list(names, max_count))


def create_no_combatant_error() -> UserError:
    return UserError("no combatant found: expected at least one, with a name.")


def create_template_limit_error() -> UserError:
    return UserError("The library holds {maximum} templates at most.", maximum=limits.MAX_TEMPLATES)


def describe_row_errors(roster: Roster) -> Message:
    """Return a message with the first row errors of `roster` and the number omitted."""
    reported_errors = roster.row_errors[:_MAX_REPORTED_ROW_ERRORS]
    if omitted_count := len(roster.row_errors) - len(reported_errors):
        return join_with_spaces(*reported_errors, _("({count} more bad rows.)", count=omitted_count))
    return join_with_spaces(*reported_errors)


def validate_roster(roster: Roster, *, skip_invalid_rows: bool) -> None:
    """Raise `UserError` if `roster` has no combatant, or has row errors and `skip_invalid_rows` is false."""
    if roster.row_errors and not roster.specs:
        raise UserError("{reason}", reason=describe_row_errors(roster))
    if roster.row_errors and not skip_invalid_rows:
        raise UserError(
            "{rows} Correct the file, or import it with “skip” to take the good rows.", rows=describe_row_errors(roster)
        )
    if not (roster.specs or roster.saved_combatants):
        raise create_no_combatant_error()
