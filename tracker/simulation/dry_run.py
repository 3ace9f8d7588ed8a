"""Execution of a command on a draft with best-case or worst-case dice. The encounter's own dice are never read."""

from contextlib import suppress

from msgspec import Struct

from tracker.core.dice.rolls import Roll, RollRequest
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.timer.budget import StepLimitError
from tracker.game.state import GameState

# A preview is rendered on every keystroke, so it stops early in a long wait.
_MAX_TIMER_EVENT_COUNT = 100
# Added to the maximum of an exploding formula, which has no upper bound.
_EXPLOSION_BONUS = 1_000_000


class _BestOrWorstCaseDice:
    """Dice that roll a bound of each formula. In the worst case, amounts are maximal and checks fail."""

    def __init__(self, *, is_worst_case: bool) -> None:
        self.requests: list[RollRequest] = []
        self._is_worst_case = is_worst_case

    def roll(self, request: RollRequest) -> Roll:
        self.requests.append(request)
        minimum, maximum = request.formula.compute_bounds()
        if request.comparison:
            is_roll_under = request.comparison.startswith("<")
            return request.build_roll(maximum if self._is_worst_case == is_roll_under else minimum)
        if self._is_worst_case and request.formula.explodes:
            return request.build_roll(maximum + _EXPLOSION_BONUS)
        return request.build_roll(maximum if self._is_worst_case else minimum)


class DryRun(Struct, frozen=True):
    """The context after a dry run, and the rolls that the command requested."""

    context: RulesContext
    roll_requests: list[RollRequest]

    @property
    def has_unbounded_amount(self) -> bool:
        """Whether an amount was rolled with exploding dice."""
        return any(request.formula.explodes and not request.comparison for request in self.roll_requests)


def execute_dry_run(state: GameState, command: EncounterCommand, *, is_worst_case: bool = False) -> DryRun:
    """Execute `command` on a draft of `state`. Raise the `UserError` that a real execution would raise."""
    dice = _BestOrWorstCaseDice(is_worst_case=is_worst_case)
    context = state.create_context(dice)
    context.budget.max_timer_events = _MAX_TIMER_EVENT_COUNT
    with suppress(StepLimitError):
        command.run(context)
    return DryRun(context, dice.requests)
