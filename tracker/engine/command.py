"""The base classes of commands."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from msgspec import Struct

from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import BilingualText, Message, Translatable
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset


class Command(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A command whose fields are its arguments, each `Annotated` with its syntax: see `commands/parsing/grammar.py`.

    A key binding constructs a command directly. Scripts, alarms and triggers parse it from a line of text.
    """

    # The id of the verb in the alias table "command".
    verb_id: ClassVar[str]
    summary: ClassVar[Message]
    example: ClassVar[Message]
    # Synonyms for searching the help and the command palette.
    search_terms: ClassVar[Message | None] = None

    @classmethod
    def get_verb(cls) -> BilingualText:
        return get_alias_table("command").get_label(cls.verb_id)

    @classmethod
    def is_available_in(cls, ruleset: Ruleset) -> bool:
        """Return whether help and completion offer the command. A plugin's commands also need the plugin enabled."""
        return True


class RetroactiveChange(Struct, frozen=True):
    """The targets and modifiers of a retroactive command, which determine where it is inserted in the history."""

    target_ids: tuple[int, ...]
    modifiers: Mapping[str, str]
    # Later commands that can no longer be executed are dropped.
    skips_conflicts: bool = False
    # The combatant that uses the reaction. None for an effect that is applied with `late`.
    reactor_id: int | None = None


class EncounterCommand(Command, frozen=True, kw_only=True):
    """A command that changes only the encounter, as a single undo step."""

    # Identifies the command in saved history records, so it must never change. Stored field names must not either.
    record_id: ClassVar[str]
    # False if the command advances the turn or the clock, which triggers and alarms may not do.
    is_allowed_in_triggers: ClassVar[bool] = True
    # False if a retroactive correction cannot replay the history across the command.
    can_be_replayed: ClassVar[bool] = True
    # True if the command only edits a sheet or the turn order. Its combatants do not count as targeted, so they can
    # still react afterwards.
    is_edit_only: ClassVar[bool] = False

    def run(self, context: RulesContext) -> None:
        """Apply the command to `context`. If `context.trigger_scope` is set, having nothing to do is not an error."""
        raise NotImplementedError

    def resolve_arguments(self, context: RulesContext) -> EncounterCommand:
        """Return the command to store in the history, with its implicit targets and choices made explicit."""
        return self

    def reject_unused_options(self, context: RulesContext) -> None:
        """Raise `UserError` if an option has no effect. Called only for the GM's own commands, once resolved."""

    def resolve_and_validate(self, context: RulesContext) -> EncounterCommand:
        """Return the resolved command, or raise `UserError` if one of its options has no effect."""
        resolved_command = self.resolve_arguments(context)
        resolved_command.reject_unused_options(context)
        return resolved_command

    def build_retroactive_change(self, context: RulesContext) -> RetroactiveChange | None:
        """Return the change to insert in the history if the command is a late effect or a reaction, or else None."""
        return None

    def build_confirmation_request(self, context: RulesContext) -> ConfirmationRequest | None:
        """Return the confirmation that the UI requests first if the command is a likely mistake, or else None."""
        return None

    def reject_misspelled_names(self, ruleset: Ruleset) -> None:
        """Raise `UserError` for a likely typo in a name. Called for commands in ruleset files, which get no preview."""

    def compute_max_elapsed_seconds(self, context: RulesContext) -> int | None:
        """Return the maximum number of seconds by which the command advances the clock, or None if it does not."""
        return None


class ConfirmationRequest(Struct, frozen=True):
    """A question that the GM must confirm before a command runs."""

    question: Message
    # The label and the command of the more likely intent.
    alternative: tuple[Message, EncounterCommand] | None = None


class QueryCommand(Command, frozen=True, kw_only=True):
    """A command that only reads the encounter."""

    def build_reply_lines(self, context: RulesContext) -> Iterable[Translatable]:
        raise NotImplementedError
