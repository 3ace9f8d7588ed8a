"""The `Action` type."""

from collections.abc import Callable

from msgspec import Struct

from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message
from tracker.engine.command import Command
from tracker.engine.ruleset import Ruleset
from tracker.tui.gm_screen import GmScreen


class Action(Struct, frozen=True):
    """An operation that a key, a clicked hint or the command palette can invoke."""

    summary: Message
    handler: Callable[[GmScreen], None]
    requires_selection: bool = False
    # The help and the command palette omit the action if the ruleset does not support this command.
    required_command: type[Command] | None = None

    def is_available_in(self, ruleset: Ruleset) -> bool:
        return not self.required_command or self.required_command.is_available_in(ruleset)

    def invoke_handler(self, screen: GmScreen) -> None:
        """Call `handler`, or raise `UserError` if the action requires a selection and `screen` has none."""
        if self.requires_selection and not (screen.controller and screen.controller.selected_combatant):
            raise UserError("The encounter has no combatant: add one first.")
        self.handler(screen)
