"""`Session`, which executes the commands of scripts and the TUI, and the base classes of its own commands."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar, cast

from msgspec import Struct

from tracker.commands.handlers.add import AddCommand
from tracker.commands.parsing.grammar import ParseScope
from tracker.commands.parsing.parser import CommandSet
from tracker.commands.spec import CombatantSpec
from tracker.core.dice.answers import NO_ANSWERS, DiceAnswers, DiceMode
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, Translatable, _
from tracker.core.i18n.normalization import sanitize_text
from tracker.core.model.events import Event
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.command import Command, EncounterCommand, QueryCommand
from tracker.engine.ruleset import Ruleset
from tracker.game import history, replay
from tracker.game.game import Game
from tracker.game.replay import HistoryRewrite
from tracker.game.scenes import ImportRosterCommand
from tracker.presentation import journal
from tracker.presentation.encounter_diff import describe_encounter_changes
from tracker.presentation.translator import Translator, get_translator
from tracker.session.library import TemplateLibrary
from tracker.storage.directories import AppDirectories


class CommandReply(Struct, frozen=True):
    """The output of a command."""

    events: tuple[Event, ...] = ()
    lines: Sequence[Translatable] = ()
    warnings: Sequence[Translatable] = ()
    # With --json, this is printed instead of the fields above.
    json_data: dict[str, object] | None = None
    # The parts of a post, to be output verbatim.
    post_parts: Sequence[str] = ()


class SessionCommand(Command, frozen=True, kw_only=True):
    """A command that needs the history, the dice queue or a file. A trigger cannot execute it."""

    # Whether the TUI executes the command in the background.
    is_long_running: ClassVar[bool] = False

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        raise NotImplementedError


class FileCommand(Command, frozen=True, kw_only=True):
    """A command that reads a file and applies its contents as one history entry."""

    def load_encounter_command(self, session: Session, on_progress: ProgressCallback) -> EncounterCommand:
        """Read the file, and return the command that applies its contents."""
        raise NotImplementedError


class CorrectionCommand(Command, frozen=True, kw_only=True):
    """A command that changes an earlier command and replays the later ones, as one undoable history entry."""

    # Whether to omit the later commands that can no longer be executed.
    skip: bool = False

    @property
    def should_skip_conflicts(self) -> bool:
        return self.skip

    def build_rewrite(self, session: Session, on_progress: ProgressCallback) -> HistoryRewrite:
        """Return the change to make to the history of `session`."""
        raise NotImplementedError


class Session:
    """A game with the user's directories, template library and language."""

    def __init__(
        self,
        command_set: CommandSet,
        directories: AppDirectories,
        game: Game,
        language: str,
        save_as: Callable[[Path], None],
    ) -> None:
        self.command_set = command_set
        self.directories = directories
        self.game = game
        self.language = language
        self.save_as = save_as
        self._libraries: dict[Ruleset, TemplateLibrary] = {}
        self._library_warning: Message | None = None

    @property
    def translate(self) -> Translator:
        return get_translator(self.language, self.game.ruleset)

    @property
    def library(self) -> TemplateLibrary:
        """The template library of the current ruleset."""
        ruleset = self.game.ruleset
        if ruleset not in self._libraries:
            self._libraries[ruleset] = TemplateLibrary(self.directories, ruleset)
        return self._libraries[ruleset]

    @property
    def parse_scope(self) -> ParseScope:
        return ParseScope(
            self.game.ruleset,
            self.game.encounter,
            self._find_template_or_record_warning,
            list_former_combatants=partial(replay.list_former_combatants, self.game.state.undo_stack),
        )

    def _find_template_or_record_warning(self, name: str) -> CombatantSpec | None:
        """Return the template `name`, or None. A library error must not stop a fight, so it becomes a warning."""
        self._library_warning = None
        try:
            return self.library.find_template(name)
        except UserError as error:
            self._library_warning = _("The library is not used. {reason}", reason=error.message)
            return None

    def copy(self) -> Session:
        """Return a session that shares the files of this one, but has its own game."""
        session = copy.copy(self)
        session.game = copy.copy(self.game)
        return session

    def parse_command(self, line: str) -> Command:
        return self.command_set.parse_line(self.parse_scope, line)

    def is_retroactive_command(self, command: Command) -> bool:
        """Return whether `command` would change the history. Raise `UserError` if it is invalid."""
        if not isinstance(command, EncounterCommand):
            return isinstance(command, CorrectionCommand)
        context = self.game.state.create_context()
        return command.resolve_and_validate(context).build_retroactive_change(context) is not None

    def preview_correction(
        self, command: Command, on_progress: ProgressCallback = ignore_progress
    ) -> list[Translatable]:
        """Describe the effects of the retroactive `command`. New rolls use another seed, to hide the real dice."""
        encounter = self.game.encounter
        preview_session = self.copy()
        preview_session.game.state = self.game.state.with_seed(encounter.seed + 1)
        preview_session.game.asks_gm = False
        reply = preview_session.execute_command(command, "", dice_mode=DiceMode.AUTO, on_progress=on_progress)
        corrected_encounter = preview_session.game.encounter
        notices = [
            journal.describe_event_headline(event)
            for event in reply.events
            if event.code in history.CORRECTION_NOTICE_CODES
        ]
        changes = describe_encounter_changes(self.game.ruleset, encounter, corrected_encounter)
        is_deterministic = corrected_encounter.dice_stream_position == encounter.dice_stream_position
        if is_deterministic:
            return [*(changes or [_("nothing else changes")]), *notices]
        examples = [_("for example, {changes:dots}", changes=changes)] if changes else []
        return [_("it takes new dice"), *examples, *notices]

    def execute_command(
        self,
        command: Command,
        line: str,
        answers: DiceAnswers = NO_ANSWERS,
        dice_mode: DiceMode | None = None,
        on_progress: ProgressCallback = ignore_progress,
    ) -> CommandReply:
        """Execute `command`. `line` labels its history entry, and `answers` holds the manual rolls it requested."""
        if isinstance(command, SessionCommand):
            return command.execute(self, on_progress)
        if isinstance(command, QueryCommand):
            return CommandReply(lines=list(command.build_reply_lines(self.game.state.create_context())))
        line = sanitize_text(line).strip()
        if isinstance(command, CorrectionCommand):
            rewrite = command.build_rewrite(self, on_progress)
            apply_correction = partial(
                replay.apply_correction,
                self.game.state,
                rewrite,
                line,
                skips_conflicts=command.should_skip_conflicts,
                on_progress=on_progress,
            )
            result = self.game.execute_with_dice_and_store_state(command, line, answers, dice_mode, apply_correction)
            return CommandReply(result.events)
        if isinstance(command, FileCommand):
            encounter_command = command.load_encounter_command(self, on_progress)
        else:
            encounter_command = cast(EncounterCommand, command)
        result = self.game.execute_command(encounter_command, line, answers, dice_mode, on_progress)
        warnings = []
        if self._library_warning and isinstance(command, AddCommand):
            warnings.append(self._library_warning)
        if isinstance(encounter_command, ImportRosterCommand):
            warnings += encounter_command.roster.row_errors
        return CommandReply(result.events, warnings=warnings, json_data=result.json_result)
