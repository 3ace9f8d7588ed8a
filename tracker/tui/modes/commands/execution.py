"""Command execution from the screen: prompting for manual dice and confirmations, then showing the reply."""

from functools import partial

from msgspec.structs import replace

from tracker.commands.handlers.time import AdvanceClockCommand, BaseRestCommand, resolve_resting_combatants
from tracker.core.dice.answers import NO_ANSWERS, ConfirmationNeededError, DiceAnswers, DiceMode, Verdict
from tracker.core.duration import SECONDS_PER_MINUTE
from tracker.core.i18n.messages import Translatable, _, join_with_spaces
from tracker.core.model.events import Severity
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.combat import turns
from tracker.engine.command import Command, EncounterCommand
from tracker.engine.game_terms import YES_NO_ALIASES
from tracker.engine.hooks import ShortRestHook
from tracker.game.execution import AwaitingDiceError
from tracker.game.game import PendingCommand
from tracker.game.replay import ReplayConflictError
from tracker.game.state import GameState
from tracker.session.session import CommandReply, CorrectionCommand, FileCommand, SessionCommand
from tracker.tui.components.styled_text import wrap_lines
from tracker.tui.controller import InterruptedWait
from tracker.tui.gm_screen import GmScreen
from tracker.tui.modes.background_task import run_in_background
from tracker.tui.modes.base import ConfirmationMode, KeyBindings
from tracker.tui.modes.commands.dice_prompt import DicePromptMode
from tracker.tui.modes.pages import PagerMode
from tracker.tui.offers import Offer
lazy from tracker.tui.modes.commands.post import PostMode
lazy from tracker.tui.modes.commands.short_rest_items import ShortRestItemsMode

_MAX_DISPLAYED_CONFLICTS = 6
_REPLY_WRAP_INDENT = 4

# The reply, a replay conflict, or None if the command is waiting for dice or for a confirmation.
type _ExecutionResult = CommandReply | ReplayConflictError | None


def execute_ui_command(
    screen: GmScreen,
    command: Command,
    command_line: str,
    answers: DiceAnswers = NO_ANSWERS,
    dice_mode: DiceMode | None = None,
) -> None:
    """Execute `command`, in the background if it may be slow, then show its reply or prompt for what it needs.

    `answers` holds the dice entered so far, and `dice_mode` overrides the game's dice mode.
    """
    controller = screen.required_controller
    previous_state = controller.state
    # The screen keeps drawing the current game, so the command runs on a copy whose state is adopted afterwards.
    session_copy = controller.session.copy()

    def execute_on_copy(on_progress: ProgressCallback) -> _ExecutionResult:
        try:
            reply = session_copy.execute_command(command, command_line, answers, dice_mode, on_progress)
        except AwaitingDiceError:
            return None
        except ReplayConflictError as error:
            return error
        if not isinstance(command, SessionCommand):  # nothing was written, so cancellation is still possible
            on_progress()
        return reply

    def handle_result(result: _ExecutionResult) -> None:
        controller.game.copy_state_from(session_copy.game)
        if isinstance(result, ReplayConflictError):
            retry = partial(execute_ui_command, screen, replace(command, skip=True), command_line, answers, dice_mode)
            conflicts = result.conflicts[:_MAX_DISPLAYED_CONFLICTS]
            ConfirmationMode(screen, conflicts, {"enter": (_("leave that out, and correct"), retry)}).open()
        elif result:
            controller.handle_command_result(previous_state, command, result.events)
            show_reply(screen, command.get_verb(), result)
            _offer_follow_up(screen, command, command_line, result)
        elif pending_command := controller.game.pending_command:
            _prompt_for_answers(screen, pending_command, dice_mode)

    if _should_run_in_background(command, previous_state):
        run_in_background(screen, command_line, execute_on_copy, handle_result)
    else:
        handle_result(execute_on_copy(ignore_progress))


def _prompt_for_answers(screen: GmScreen, pending_command: PendingCommand, dice_mode: DiceMode | None) -> None:
    """Ask for the dice or the yes-or-no answer that `pending_command` is waiting for, then execute it again."""
    resume_command = partial(execute_ui_command, screen, pending_command.command, pending_command.command_line)
    first_prompt = pending_command.dice_error.dice_prompts[0]
    if not isinstance(first_prompt, ConfirmationNeededError):
        DicePromptMode(screen, resume_command).open()
        return
    screen.required_controller.game.pending_command = None
    request = first_prompt.request
    bindings: KeyBindings = {}
    for answer_id, verdict in (("yes", Verdict.PASS), ("no", Verdict.FAIL)):
        label = YES_NO_ALIASES.get_label(answer_id)
        key = screen.translate(label)[0]
        answers = {**pending_command.answers, request.key: (verdict,)}
        bindings[key] = (join_with_spaces(label), partial(resume_command, answers, dice_mode))
    ConfirmationMode(screen, [request.purpose.label], bindings).open()


def _should_run_in_background(command: Command, state: GameState) -> bool:
    if isinstance(command, SessionCommand):
        return command.is_long_running
    if isinstance(command, EncounterCommand):
        return (command.compute_max_elapsed_seconds(state.create_context()) or 0) > SECONDS_PER_MINUTE
    return isinstance(command, FileCommand | CorrectionCommand)


def _offer_follow_up(screen: GmScreen, command: Command, command_line: str, reply: CommandReply) -> None:
    """Offer to resume `command` if it is an interrupted wait, or to spend items if it is a short rest."""
    controller = screen.required_controller
    state = controller.state
    interruption = next((event for event in reply.events if event.code == turns.WAIT_INTERRUPTED_EVENT.code), None)
    if interruption and isinstance(command, AdvanceClockCommand):
        remaining_seconds = int(interruption.values["seconds"])
        description = _("{seconds:span} to go", seconds=remaining_seconds)
        offer = Offer(description, _("go on"), command.build_resume_command(remaining_seconds), command_line)
        controller.interrupted_wait = InterruptedWait(state.encounter.clock, state.encounter.fight, offer)
    elif isinstance(command, BaseRestCommand) and command.hook_type is ShortRestHook:
        resting_combatants = resolve_resting_combatants(state.create_context(), command.targets)
        ShortRestItemsMode(screen, resting_combatants, partial(execute_ui_command, screen)).open()


def show_reply(screen: GmScreen, title: Translatable, reply: CommandReply) -> None:
    """Show `reply` as a post, as a page named `title` if it has several lines, or else as a notification."""
    for warning in reply.warnings:
        screen.show_notification(warning, Severity.WARNING)
    if reply.post_parts:
        PostMode(screen, reply.post_parts, reply.lines).open()
    elif len(reply.lines) > 1:
        PagerMode(
            screen, title, lambda width: wrap_lines(map(screen.render_text, reply.lines), width, _REPLY_WRAP_INDENT)
        ).open()
    elif reply.lines:
        screen.show_notification(reply.lines[0])
