"""Limits on input size and on work per command, so that a typo cannot freeze the application."""

from tracker.core.errors import UserError
from tracker.core.i18n.normalization import truncate_text

MAX_COMBATANTS = 2_000
MAX_NAME_LENGTH = 80
# The number of consecutive unquoted words that the parser tries as one name.
MAX_NAME_WORDS = 8
MAX_NOTE_LENGTH = 10_000
MAX_LINE_LENGTH = 20_000
MAX_CONDITIONS = 50
MAX_ATTACKS = 30
MAX_COUNTERS = 50
MAX_EQUIPMENT_ITEMS = 100
MAX_PACK_FILES = 100
MAX_CLASS_LEVEL = 100
MAX_ALARMS = 100
MAX_ATTACK_ROLLS_PER_ATTACK = 100
MAX_ATTACK_ROLLS_PER_COMMAND = 10_000
MAX_TRIGGER_DEPTH = 50
MAX_TEMPLATES = 20_000
MAX_SIMULATION_RUNS = 100_000
# An ability can give back the action that it costs.
MAX_SIMULATED_ACTIONS_PER_TURN = 20
MAX_DICE_PER_FORMULA = 1_000
MAX_DICE_PER_COMMAND = 1_000_000
MAX_NUMBER = 1_000_000_000
MAX_DURATION_YEARS = 10
MAX_DURATION_SECONDS = MAX_DURATION_YEARS * 365 * 24 * 3600
MAX_TIMER_EVENTS = 100_000
# Per command. Each command that a trigger, random table or alarm executes counts once per journal line that it emits.
MAX_TRIGGER_STEPS = 30_000
MAX_FILE_BYTES = 10_000_000
MAX_LIBRARY_BYTES = 100_000_000
MAX_NESTING_DEPTH = 20
# Rows times columns of an imported table, from A1 to the last non-empty cell.
MAX_TABLE_CELLS = 2_000_000


def validate_text_length(text: str, max_length: int) -> None:
    if len(text) > max_length:
        raise UserError("“{text}” is longer than {maximum} characters.", text=truncate_text(text), maximum=max_length)
