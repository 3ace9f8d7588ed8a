"""Roll requests, roll results, and the `Dice` protocol that every roll goes through."""

from collections.abc import Callable, Hashable
from typing import Protocol

from msgspec import Struct, field

from tracker.core.dice.formula import COMPARISON_OPERATORS, Formula
from tracker.core.i18n.messages import Translatable

NO_ADJUSTMENT = (0, 1)


class Roller(Protocol):
    """The combatant that makes a roll."""

    @property
    def id(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def side(self) -> str: ...


class UnlistedRoller(Struct, frozen=True):
    """A roller outside the turn order: a combatant that is being added or, by default, the GM."""

    name: str = ""
    id: int = 0
    side: str = ""


class RollPurpose(Struct, frozen=True):
    """The reason for a roll. `id` is part of the keys in saved history records and must never change; `label` may."""

    id: str
    label: Translatable


class RollRequest(Struct, frozen=True):
    """The formula, purpose and roller of a roll to make, with an optional comparison against `target`."""

    formula: Formula
    purpose: RollPurpose
    roller: Roller = UnlistedRoller()
    comparison: str = ""
    target: int = 0
    # Maps a roll to the outcome that the rule distinguishes, such as pass, fail or a table row, or to None for a
    # reroll. Exact odds try one roll per outcome; without a classifier, they try every total with every natural roll.
    outcome_classifier: Callable[[Roll], Hashable] | None = None

    # Unique among the rolls of one command.
    key: str = ""
    # The addend and then the multiplier that the rule applies to the result. A player's total already includes them.
    adjustment: tuple[int, int] = NO_ADJUSTMENT
    is_attack_roll: bool = False
    # The rule reads `Roll.margin`.
    needs_margin: bool = False
    # A secret effect causes or modifies the roll, so it is not sent to a player's browser.
    secret: bool = False
    # For the damage of automatic hits: the number remaining, including this one. One total may cover them all.
    remaining_auto_hit_count: int = 0

    def is_multi_hit_total(self, total: int) -> bool:
        """Return whether `total` exceeds the maximum of one hit, and therefore covers all the remaining hits."""
        if self.remaining_auto_hit_count < 2 or self.formula.explodes:
            return False
        addend, multiplier = self.adjustment
        return total > (self.formula.compute_bounds()[1] + addend) * multiplier

    def evaluate_check(self, total: int) -> bool | None:
        """Return whether `total` passes the check, or None if the request has no comparison."""
        return COMPARISON_OPERATORS[self.comparison](total, self.target) if self.comparison else None

    def build_roll(
        self, total: int, faces: tuple[int, ...] = (), explicit_natural: int | None = None, is_manual: bool = False
    ) -> Roll:
        return Roll(
            self.formula.text,
            total,
            faces,
            is_manual,
            self.comparison,
            self.target,
            self.evaluate_check(total),
            explicit_natural,
            self.roller.side == "party",
        )


class Roll(Struct, frozen=True, gc=False, omit_defaults=True):
    """The result of a roll, as stored in the journal. A check entered as `pass` or `fail` has no total."""

    formula: str
    total: int | None = None
    faces: tuple[int, ...] = ()
    is_manual: bool = field(default=False, name="typed")
    comparison: str = ""
    target: int = 0
    passed: bool | None = None
    # The first pool's result if it is not the sum of `faces`, as when dice were dropped or only a total was entered.
    explicit_natural: int | None = field(default=None, name="shown")
    is_party_roll: bool = field(default=False, name="for_party")
    # `total` was entered by a player and already includes `RollRequest.adjustment`.
    includes_adjustment: bool = field(default=False, name="is_whole")
    # The roll was entered as `crit`.
    is_critical: bool = False

    @property
    def natural(self) -> int | None:
        """The result of the first pool before modifiers, or None if it is unknown."""
        if self.faces and self.explicit_natural is None:
            return sum(self.faces)
        return self.explicit_natural

    @property
    def margin(self) -> int:
        """The amount by which the total beat the target, or 0 for a check entered as a verdict."""
        if self.total is None:
            return 0
        return self.target - self.total if self.comparison.startswith("<") else self.total - self.target


class Dice(Protocol):
    """A source of roll results."""

    def roll(self, request: RollRequest) -> Roll: ...
