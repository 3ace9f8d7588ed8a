"""Commands that act on the history and the dice queue: `undo`, `redo` and `dice`."""

import re
from contextlib import suppress
from itertools import takewhile
from typing import Annotated, NamedTuple

from tracker.commands.parsing import tokenizer
from tracker.commands.parsing.arguments import SINGLE_TARGET_ARGUMENT
from tracker.commands.parsing.grammar import ArgumentType, ParseScope, Positional
from tracker.core import limits
from tracker.core.dice.answers import DiceAnswer, QueuedAnswer, parse_dice_answers
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model import names
from tracker.core.model.combatant import Combatant
from tracker.core.progress import ProgressCallback
from tracker.core.text.numbers import is_number
from tracker.session.session import CommandReply, Session, SessionCommand

_MAX_ECHOED_LINE_LENGTH = 68
_FOR_OPTION_PATTERN = re.compile(r"(?:^|\s)(?:for|pour)\s*=\s*", re.IGNORECASE)


class _DiceQueueRequest(NamedTuple):
    answers: tuple[DiceAnswer, ...] = ()
    # 0 if the answers are not reserved for a combatant.
    roller_id: int = 0


class _DiceArgumentType(ArgumentType[_DiceQueueRequest]):
    """Dice values with a `for=` option. It is parsed here, since the standard grammar reads `9 =5` as an option."""

    placeholder = _("VALUE… [for=WHO]")
    is_raw = True

    def parse_words(self, scope: ParseScope, words: list[str]) -> _DiceQueueRequest:
        parts = _FOR_OPTION_PATTERN.split(words[0], maxsplit=1)
        if len(parts) == 1:
            return _DiceQueueRequest(parse_dice_answers(parts))
        values_text, roller_text = parts
        roller_words = tokenizer.WORD_PATTERN.findall(roller_text)
        roller_id, trailing_values = _parse_roller_id_and_values(
            scope, roller_words, has_leading_values=bool(values_text.strip())
        )
        answers = parse_dice_answers([values_text, *trailing_values])
        if not answers:
            raise UserError(
                "Missing dice values with for={value}, as in: dice 17 for=Anne",
                value=truncate_text(roller_text.strip()),
            )
        return _DiceQueueRequest(answers, roller_id)


def _parse_roller_id_and_values(
    scope: ParseScope, words: list[str], *, has_leading_values: bool
) -> tuple[int, list[str]]:
    """Split `words` into a combatant's id and the dice values after its name, which may itself end with a number."""
    # The valid splits, longest name first.
    splits: list[tuple[Combatant, list[str]]] = []
    full_name_splits: list[tuple[Combatant, list[str]]] = []
    for word_count in range(min(len(words), limits.MAX_NAME_WORDS), 0, -1):
        name_words = words[:word_count]
        value_words = words[word_count:]
        with suppress(UserError):
            parse_dice_answers(value_words)  # raises unless they are all dice values
            combatant = scope.encounter.find_combatant(SINGLE_TARGET_ARGUMENT.parse_words(scope, name_words).ids[0])
            assert combatant
            splits.append((combatant, value_words))
            if names.find_combatant_by_name(" ".join(name_words), [combatant]):
                full_name_splits.append((combatant, value_words))
    if not splits:  # the name is invalid, and parsing it raises the specific error
        name_words = (
            words if has_leading_values else list(takewhile(lambda word: not is_number(word.lstrip("=")), words))
        )
        return SINGLE_TARGET_ARGUMENT.parse_words(scope, name_words).ids[0], []
    combatant, value_words = (full_name_splits or splits)[0]
    if len(full_name_splits) > 1 and value_words and not has_leading_values:
        raise UserError(
            "for= could name {names:or}: put the name in quotes, or the dice before it.",
            names=[candidate.name for candidate, _value_words in full_name_splits],
        )
    return combatant.id, value_words


class QueueDiceCommand(SessionCommand, frozen=True, kw_only=True):
    """Append manual rolls to the dice queue, or clear the queue if there are no values."""

    verb_id = "dice"
    summary = _("Queue dice rolled at the table")
    example = _("dice 4 6 pass")

    dice: Annotated[_DiceQueueRequest, Positional(_DiceArgumentType())] = _DiceQueueRequest()

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        game = session.game
        answers, roller_id = self.dice
        if answers:
            game.dice_queue = (*game.dice_queue, *(QueuedAnswer(answer, roller_id) for answer in answers))
        else:
            game.dice_queue = ()
        return CommandReply(lines=[_("Dice in the queue: {count}", count=len(game.dice_queue))])


class UndoCommand(SessionCommand, frozen=True, kw_only=True):
    """Undo the last history entry."""

    verb_id = "undo"
    summary = _("Take back the last command")
    example = _("undo")

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        line = truncate_text(session.game.undo().command_line, _MAX_ECHOED_LINE_LENGTH)
        return CommandReply(lines=[_("Undone: {line}", line=line)])


class RedoCommand(SessionCommand, frozen=True, kw_only=True):
    """Redo the last undone history entry."""

    verb_id = "redo"
    summary = _("Play it again")
    example = _("redo")

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        line = truncate_text(session.game.redo().command_line, _MAX_ECHOED_LINE_LENGTH)
        return CommandReply(lines=[_("Redone: {line}", line=line)])
