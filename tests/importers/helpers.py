"""Functions that import a file into a new game and read the result, for the importer tests."""

from tests.driver import GameDriver, write_file
from tracker.core.dice.answers import DiceMode


def import_text(ruleset_name, text, file_name="file.txt", *, options="", dice_mode=DiceMode.ALL):
    """Write `text` to `file_name`, import it into a new game, and return the driver."""
    write_file(file_name, text)
    return GameDriver(ruleset_name, f"import {file_name} {options}", dice_mode)


def get_first_combatant(driver):
    return driver.game.encounter.combatants[0]


def get_import_report(driver):
    """Return the journal lines of the last command as one string."""
    return "\n".join(driver.last_journal_lines)


def get_retained_text(driver):
    """Return the notes, attack lines and unsupported features of the first combatant as one string."""
    combatant = get_first_combatant(driver)
    return " ".join([combatant.notes, *combatant.attacks, *driver[combatant.name]["unplayed"]])
