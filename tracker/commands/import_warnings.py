"""The event types for the assumptions that importers make and the data that they drop.

They are defined here so that a journal can display them without loading any importer.
"""

from tracker.core.model.events import Audience, EventType, Severity, register_event_type

IMPORT_WARNING_EVENTS: dict[str, EventType] = {}


def _register_import_warning(code: str, template: str) -> EventType:
    """Register an import warning whose event has `code` and `template`, and return its event type."""
    event_type = register_event_type(code, template, Severity.CAUTION, Audience.GM, is_routine=True)
    IMPORT_WARNING_EVENTS[code] = event_type
    return event_type


COLUMN_INFERRED_EVENT = _register_import_warning("guess_column", "Column “{column}” is read as: {key:stats}")
ABILITY_SCORES_INFERRED_EVENT = _register_import_warning(
    "guess_scores", "Abilities are read as scores, and turned into modifiers"
)
INITIATIVE_BONUSES_INFERRED_EVENT = _register_import_warning("guess_bonuses", "Initiatives are read as bonuses")
HP_FROM_HIT_DICE_EVENT = _register_import_warning(
    "guess_hit_dice", "There is no column of HP, so they are rolled from the hit dice"
)
FIRST_NUMBER_USED_EVENT = _register_import_warning(
    "guess_first_number", "Of a cell such as “{cell}”, only the first number is read"
)
PARTY_INFERRED_EVENT = _register_import_warning("guess_players", "Those with a player are taken for the party")
SECTION_HEADING_INFERRED_EVENT = _register_import_warning(
    "guess_section", "“{row}” is read as a heading: those under it are {side:value}"
)
TABLE_TRANSPOSED_EVENT = _register_import_warning("guess_turned", "The sheet is read with a column for each combatant")
ENCODING_INFERRED_EVENT = _register_import_warning(
    "guess_encoding",
    "The file is read as {encoding}: if its accents are wrong, give another: encoding=mac_roman, or cp850",
)
# No longer emitted. Registered to display the journals of format 2 saves.
_register_import_warning("guess_notes", "What is no attack that can be played goes to the notes, such as {name}’s")
STAT_MISSING_EVENT = _register_import_warning(
    "guess_missing", "The file does not give {key:stats} for everyone, such as {name}"
)
TO_HIT_DERIVED_EVENT = _register_import_warning(
    "guess_to_hit", "To-hits are worked out from abilities and proficiency: check them"
)

UNSUPPORTED_FEATURES_EVENT = _register_import_warning(
    "loss_unplayed", "Something is not played, and is named on the sheet, for {count}: {names}"
)
UNKNOWN_FIELDS_EVENT = _register_import_warning(
    "guess_fields_noted", "These fields are not known, and are only kept in the notes: {fields}"
)
INVALID_VALUES_EVENT = _register_import_warning(
    "loss_doubts", "Figures that do not fit or cannot be read, for {count}: {names}"
)
NOTES_TRUNCATED_EVENT = _register_import_warning(
    "loss_notes_cut", "The notes were too long, and are cut short, for {count}: {names}"
)
OTHER_WORKSHEETS_EVENT = _register_import_warning(
    "guess_sheets", "The sheet “{sheet}” is read. These hold combatants too, and sheet= reads one: {others}"
)
MAX_HP_MISSING_EVENT = _register_import_warning(
    "guess_maximum_hp", "The file gives no maximum HP for some: their current HP stand for it, so check it"
)
