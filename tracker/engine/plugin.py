"""The `Plugin` base class and its query methods. For behavior, see `hook_handlers.py` and `hooks.py`."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from msgspec import Struct

from tracker.core.i18n.messages import Message, Translatable
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter
from tracker.core.model.events import Severity
from tracker.engine.command import Command
from tracker.engine.context import TimerHandler
from tracker.engine.modifiers import Modifier
from tracker.engine.ruleset import Ruleset


class StatusLine(Struct, frozen=True):
    """A line of a combatant's panel. `details` appear only on the full sheet."""

    text: Translatable
    severity: Severity = Severity.PLAIN
    details: tuple[Translatable, ...] = ()
    # The players see only the status lines of party members, and only those that are not secret.
    secret: bool = False
    # The line always applies to every combatant, so a crowded panel omits it.
    is_routine: bool = False
    # The line is currently more informative than the HP, so a panel shows it first.
    precedes_hp: bool = False
    # The line describes a permanent feature, so it is also listed under the active combatant's abilities.
    is_trait: bool = False


class KeyBinding(Struct, frozen=True):
    """A key of the board that submits `command`. The action is named after the command's verb."""

    default_key: str
    command: Command
    summary: Message


class Plugin(TimerHandler, frozen=True):
    """The base class of rule modules. Each query method has a neutral default."""

    commands: ClassVar[tuple[type[Command], ...]] = ()
    key_bindings: ClassVar[tuple[KeyBinding, ...]] = ()

    def validate_config(self, ruleset: Ruleset) -> None:
        """Raise a `UserError` that names the key of any invalid setting. Called once, when `ruleset` is loaded."""

    def iter_modifiers(self, ruleset: Ruleset, combatant: Combatant) -> Iterable[Modifier]:
        """Yield the plugin's modifiers to the rolls of `combatant` and to the hits that it takes."""
        return ()

    def iter_granted_attacks(self, combatant: Combatant) -> Iterable[str]:
        """Yield extra attacks for `combatant`. They omit the to-hit bonus, and use that of its first attack."""
        return ()

    def is_affected_by_others(self, ruleset: Ruleset, encounter: Encounter, combatant: Combatant) -> bool:
        """Return whether events on other combatants could affect `combatant` as time passes."""
        return False

    # Presentation

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        """Return the fields to add to the JSON of `combatant`. They are public."""
        return {}

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        """Yield the plugin's lines for the panel of `combatant`."""
        yield from ()

    def iter_recap_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[Translatable]:
        """Yield the lines about `combatant` for the end of a recap."""
        yield from ()

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        """Yield a description of the plugin's rules, built from its settings."""
        yield from ()
