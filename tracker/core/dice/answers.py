"""Manually entered dice results: faces, totals and verdicts."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, StrEnum
from typing import NamedTuple

from msgspec import Struct, field

from tracker.core.dice.formula import PERCENTILE_SIDES, parse_formula
from tracker.core.dice.rolls import RollPurpose, RollRequest
from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import Message, Translatable
from tracker.core.i18n.normalization import truncate_text
from tracker.core.text.numbers import is_number, parse_integer


class DiceMode(StrEnum):
    """The setting that selects which dice are rolled manually and typed in."""

    AUTO = "auto"
    PLAYERS = "players"
    ALL = "all"


class Verdict(Enum):
    """An answer that replaces a whole roll."""

    PASS = "pass"
    FAIL = "fail"
    CRIT = "crit"
    AUTO = "auto"


VERDICT_ALIASES = get_alias_table("verdict")
_ANSWER_ALIASES = VERDICT_ALIASES.with_entries(get_alias_table("attack_override").with_only("crit").entries)


class ManualTotal(Struct, frozen=True, omit_defaults=True):
    """The manually entered total of a whole formula."""

    value: int
    # The natural roll of the first pool, if known.
    natural: int | None = None
    # A player's total already includes `RollRequest.adjustment`, such as doubling a critical. A sum of dice does not.
    includes_adjustment: bool = field(default=True, name="is_whole")


DiceAnswer = int | Verdict | ManualTotal
# Manual answers by `RollRequest.key`.
type DiceAnswers = Mapping[str, tuple[DiceAnswer, ...]]
NO_ANSWERS: DiceAnswers = {}


class QueuedAnswer(NamedTuple):
    """An answer entered in advance, for the rolls of `roller_id`, or for the next roll if that is 0."""

    value: DiceAnswer
    roller_id: int = 0


def get_allowed_verdicts(request: RollRequest) -> tuple[Verdict, ...]:
    """Return the verdicts that can replace the roll of `request`."""
    if not request.comparison:
        return ()
    if request.is_attack_roll:
        return Verdict.PASS, Verdict.FAIL, Verdict.CRIT
    return Verdict.PASS, Verdict.FAIL


def parse_dice_answers(words: Sequence[str]) -> tuple[DiceAnswer, ...]:
    """Parse `words` as a list of faces, totals (`=17`) and verdicts."""
    text = re.sub(r"=\s*", " =", " ".join(words))
    if sum_match := re.search(r"=[-0-9]+\s*\+\s*[0-9]+", text):
        raise UserError("“{text}” is a sum: give the total alone.", text=truncate_text(sum_match[0]))
    return tuple(_parse_answer(token) for token in re.split(r"[\s,;+]", text) if token)


def _parse_answer(token: str) -> DiceAnswer:
    if verdict_id := _ANSWER_ALIASES.find_id(token):
        return Verdict(verdict_id)
    if not is_number(token.removeprefix("=")):
        raise UserError(
            "“{text}” is not a die’s face, a total such as =17, nor pass, fail or crit.", text=truncate_text(token)
        )
    if token.startswith("="):
        return ManualTotal(parse_integer(token[1:]))
    return PERCENTILE_SIDES if token == "00" else parse_integer(token, minimum=0)


class DiceNeededError(UserError):
    """Raised when `request` needs a manual die that has not been entered."""

    def __init__(self, request: RollRequest, missing_die_sides: Sequence[int], *, is_partially_rolled: bool) -> None:
        super().__init__(
            "{formula} is rolled at the table ({roll}): type it first, with “dice”.",
            formula=request.formula.text,
            roll=(request.roller.name, request.purpose.label) if request.roller.name else request.purpose.label,
        )
        self.request = request
        # For an exploding formula, only the next die is known.
        self.missing_die_sides = missing_die_sides
        # Some faces are already known, so a total or a verdict cannot replace the roll.
        self.is_partially_rolled = is_partially_rolled

    def with_location(self, location: Translatable) -> UserError:
        # Callers catch this type to prompt for the dice, so it must not be wrapped.
        return self


class ConfirmationNeededError(DiceNeededError):
    """Raised when a rule needs the GM's answer to `question`. The answer is supplied under `key`, like a die's."""

    def __init__(self, key: str, question: Message) -> None:
        request = RollRequest(parse_formula("0"), RollPurpose(key, question), key=key, secret=True)
        super().__init__(request, (), is_partially_rolled=False)
