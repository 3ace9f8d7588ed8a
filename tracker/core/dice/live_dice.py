"""The dice used in live play, and the per-roll records that make a command replayable."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec import Struct, field
from msgspec.structs import replace

from tracker.core import limits
from tracker.core.dice.answers import (
    NO_ANSWERS,
    ConfirmationNeededError,
    DiceAnswer,
    DiceAnswers,
    DiceMode,
    DiceNeededError,
    ManualTotal,
    QueuedAnswer,
    Verdict,
    get_allowed_verdicts,
)
from tracker.core.dice.formula import DicePool, Formula, build_dice_limit_error, parse_formula
from tracker.core.dice.rolls import NO_ADJUSTMENT, Roll, RollRequest
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message

# A die's number of sides, and the face that it rolled.
type _RolledDie = tuple[int, int]
# The queues of manual answers that apply to one roll, in priority order.
type _AnswerQueues = list[deque[DiceAnswer]]

_UINT64_MASK = 2**64 - 1
_ANY_ROLLER_ID = 0


class RecordedDraw(Struct, frozen=True, omit_defaults=True, gc=False):
    """The dice, verdict or total that one roll consumed. A replay reuses it to get the same result."""

    # The sides and the face of each die.
    dice: tuple[tuple[int, int], ...] = ()
    # None of `dice` came from the random stream.
    is_manual: bool = field(default=False, name="typed")
    verdict: Verdict | None = None
    # A manual total, with the formula and the `RollRequest.adjustment` that it was entered for.
    total: ManualTotal | None = None
    formula: str = ""
    adjustment: tuple[int, int] = field(default=NO_ADJUSTMENT, name="then")


_EMPTY_DRAW = RecordedDraw(is_manual=True)


def compute_stream_face(seed: int, position: int, sides: int) -> int:
    """Return the face of a die with `sides` at `position` in the SplitMix64 stream of `seed`.

    The position is the stream's only state, so undo and saves can restore it.
    """
    bits = (seed + (position + 1) * 0x9E3779B97F4A7C15) & _UINT64_MASK
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) & _UINT64_MASK
    bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) & _UINT64_MASK
    return (bits ^ (bits >> 31)) % sides + 1


class LiveDice:
    """Dice that combine recorded draws, manual answers and a seeded random stream.

    A roll uses, in priority order: its previous draw, its roller's queue, the shared queue, the answers for its key,
    and the stream.
    """

    def __init__(
        self,
        seed: int,
        stream_position: int,
        queued_answers: Sequence[QueuedAnswer] = (),
        answers: DiceAnswers = NO_ANSWERS,
        mode: DiceMode = DiceMode.AUTO,
        *,
        asks_gm: bool = False,
    ) -> None:
        self.stream_position = stream_position
        # By roll key: the draws of the command being replayed, and those of this execution.
        self.previous_draws: Mapping[str, RecordedDraw] = {}
        self.draws: dict[str, RecordedDraw] = {}
        # Keeps prompt keys unique when one correction replays several commands.
        self.prompt_key_prefix = ""
        # The replayed command was edited, so its formulas may be unrelated to the recorded ones.
        self.is_command_edited = False
        # Each attack roll's share of a total that was entered for a whole attack.
        self._shares_by_attack: dict[str, list[int]] = {}
        self._seed = seed
        self._max_stream_position = stream_position + limits.MAX_DICE_PER_COMMAND
        self.queued_answers = tuple(queued_answers)
        self._answers_by_key = answers
        self._mode = mode
        self._asks_gm = asks_gm

    @property
    def queued_answers(self) -> tuple[QueuedAnswer, ...]:
        """The queued answers that have not been consumed."""
        return tuple(
            QueuedAnswer(answer, roller_id)
            for roller_id, answers in self._queues_by_roller.items()
            for answer in answers
        )

    @queued_answers.setter
    def queued_answers(self, queue: tuple[QueuedAnswer, ...]) -> None:
        self._queues_by_roller: dict[int, deque[DiceAnswer]] = defaultdict(deque)
        for answer, roller_id in queue:
            self._queues_by_roller[roller_id].append(answer)

    def roll(self, request: RollRequest) -> Roll:
        """Roll `request` and record its draw. Raise `DiceNeededError` if a manual die is missing."""
        draw = self.previous_draws.get(request.key)
        queues = [
            self._queues_by_roller[request.roller.id],
            self._queues_by_roller[_ANY_ROLLER_ID],
            deque(self._answers_by_key.get(self.prompt_key_prefix + request.key, ())),
        ]
        if (
            not draw
            or not _can_reuse_draw(draw, request)
            or (self.is_command_edited and _is_total_unreachable(draw, request))
        ):
            draw = self._consume_total_or_verdict(request, queues)

        if draw.verdict:
            roll = replace(
                request.build_roll(0, is_manual=True),
                total=None,
                passed=draw.verdict is not Verdict.FAIL,
                is_critical=draw.verdict is Verdict.CRIT,
            )
        elif not draw.total:
            roll, dice = self._roll_reusing_dice(request, draw.dice, queues, is_manual=draw.is_manual)
            draw = RecordedDraw(dice, roll.is_manual)
        elif draw.formula == request.formula.text and draw.adjustment in (request.adjustment, NO_ADJUSTMENT):
            natural = _infer_natural_roll(draw.total, request.formula)
            roll = request.build_roll(draw.total.value, explicit_natural=natural, is_manual=True)
            roll = replace(
                roll, includes_adjustment=draw.total.includes_adjustment and draw.adjustment == request.adjustment
            )
        else:
            roll, draw = self._roll_from_outdated_total(request, draw, draw.total, queues)
        self.draws[request.key] = draw
        return roll

    def request_confirmation(self, key: str, question: Message) -> bool:
        """Return the GM's answer to `question`, and record it under `key`. Without `asks_gm`, the default is True."""
        if key in self.previous_draws:
            is_confirmed = self.previous_draws[key].verdict is Verdict.PASS
        elif answers := self._answers_by_key.get(self.prompt_key_prefix + key):
            is_confirmed = answers[0] is Verdict.PASS
        elif self._asks_gm:
            raise ConfirmationNeededError(self.prompt_key_prefix + key, question)
        else:
            is_confirmed = True
        self.draws[key] = RecordedDraw(verdict=Verdict.PASS if is_confirmed else Verdict.FAIL)
        return is_confirmed

    def _consume_total_or_verdict(self, request: RollRequest, queues: _AnswerQueues) -> RecordedDraw:
        """Consume the next answer if it is a total or a verdict valid for `request`. Else return an empty draw."""
        queue = next(filter(None, queues), None)
        if request.remaining_auto_hit_count and (share := self._consume_total_share(request, queue)):
            return RecordedDraw(total=share, formula=request.formula.text, adjustment=request.adjustment)
        if not queue:
            return _EMPTY_DRAW
        answer = queue[0]
        if isinstance(answer, ManualTotal):
            queue.popleft()
            adjustment = request.adjustment if answer.includes_adjustment else NO_ADJUSTMENT
            return RecordedDraw(total=answer, formula=request.formula.text, adjustment=adjustment)
        if isinstance(answer, Verdict) and answer in get_allowed_verdicts(request):
            queue.popleft()
            return RecordedDraw(verdict=answer)
        return _EMPTY_DRAW

    def _consume_total_share(self, request: RollRequest, queue: deque[DiceAnswer] | None) -> ManualTotal | None:
        """Return this roll's even share of a total for its whole attack, if one was entered or is next in `queue`."""
        attack_key = self.prompt_key_prefix + request.key.rpartition(".")[0] + request.formula.text
        if attack_key not in self._shares_by_attack:
            if not queue:
                return None
            total = queue[0]
            if not isinstance(total, ManualTotal) or not request.is_multi_hit_total(total.value):
                return None
            queue.popleft()
            quotient, remainder = divmod(total.value, request.remaining_auto_hit_count)
            self._shares_by_attack[attack_key] = [
                quotient + 1 if index < remainder else quotient for index in range(request.remaining_auto_hit_count)
            ]
        shares = self._shares_by_attack[attack_key]
        return (
            ManualTotal(shares[-request.remaining_auto_hit_count])
            if request.remaining_auto_hit_count <= len(shares)
            else None
        )

    def _roll_from_outdated_total(
        self, request: RollRequest, draw: RecordedDraw, total: ManualTotal, queues: _AnswerQueues
    ) -> tuple[Roll, RecordedDraw]:
        """Adapt a `total` that was entered for another formula to `request`: add new bonuses and roll new dice."""
        old_formula = parse_formula(draw.formula)
        addend, multiplier = draw.adjustment
        old_total = total.value // multiplier - addend
        faces_by_sides = _estimate_face_by_sides(old_formula, old_total, total.natural)
        remainder = old_total - old_formula.compute_total(lambda pool: pool.keep_count * faces_by_sides[pool.sides])
        estimated_dice = [(sides, faces_by_sides[sides]) for sides in _list_die_sides(old_formula)]

        is_manual = draw.is_manual or not draw.dice
        roll, dice = self._roll_reusing_dice(request, [*estimated_dice, *draw.dice], queues, is_manual=is_manual)
        extra_dice = list(dice)
        for die in estimated_dice:
            with suppress(ValueError):
                extra_dice.remove(die)
        # The remainder belongs to the estimated dice, so it is scaled by the fraction of them that is still used.
        remainder = int(remainder * (len(dice) - len(extra_dice)) / len(estimated_dice))

        old_first_pool = old_formula.pools[0]
        if roll.natural == old_first_pool.keep_count * faces_by_sides[old_first_pool.sides]:
            natural = _infer_natural_roll(total, old_formula)
        else:  # A new die replaced the first one, or was added to it.
            natural = roll.natural if request.formula.pools[0].keep_count == 1 else None
        new_total = (roll.total or 0) + remainder
        converted_roll = request.build_roll(new_total, explicit_natural=natural, is_manual=roll.is_manual)
        return converted_roll, replace(draw, dice=tuple(extra_dice), is_manual=roll.is_manual and bool(extra_dice))

    def _roll_reusing_dice(
        self, request: RollRequest, previous_dice: Sequence[_RolledDie], queues: _AnswerQueues, *, is_manual: bool
    ) -> tuple[Roll, tuple[_RolledDie, ...]]:
        """Roll `request` die by die, reusing `previous_dice` first. `is_manual` describes `previous_dice`."""
        start_position = self.stream_position
        reusable_faces: dict[int, list[int]] = {}
        for sides, face in reversed(previous_dice):
            reusable_faces.setdefault(sides, []).append(face)
        dice: list[_RolledDie] = []
        pool_totals: list[int] = []

        def roll_die(sides: int) -> int:
            if len(dice) == limits.MAX_DICE_PER_FORMULA:
                raise build_dice_limit_error(request.formula.text)
            face = (
                reusable_faces[sides].pop()
                if reusable_faces.get(sides)
                else self._consume_next_face(request, sides, queues)
            )
            if not face:
                prefixed_request = replace(request, key=self.prompt_key_prefix + request.key)
                missing_sides = _list_missing_die_sides(request.formula, len(dice), sides, reusable_faces)
                face = self.handle_missing_manual_face(
                    DiceNeededError(prefixed_request, missing_sides, is_partially_rolled=bool(dice or previous_dice))
                )
            dice.append((sides, face))
            return face

        def roll_pool(pool: DicePool) -> int:
            values = []
            for _ in range(pool.die_count):
                value = face = roll_die(pool.sides)
                while pool.explodes and face == pool.sides:
                    face = roll_die(pool.sides)
                    value += face
                values.append(value)
            if pool.max_rerolled_face:
                values = [value if value > pool.max_rerolled_face else roll_die(pool.sides) for value in values]
            pool_totals.append(pool.sum_kept_dice(values))
            return pool_totals[-1]

        total = request.formula.compute_total(roll_pool)
        faces = tuple([face for _sides, face in dice])
        explicit_natural = pool_totals[0] if pool_totals and pool_totals[0] != sum(faces) else None
        is_fully_manual = is_manual and self.stream_position == start_position
        return request.build_roll(total, faces, explicit_natural, is_fully_manual), tuple(dice)

    def handle_missing_manual_face(self, error: DiceNeededError) -> int:
        """Raise `error` for a manual die that was not entered. A subclass may return a face instead."""
        raise error

    def _consume_next_face(self, request: RollRequest, sides: int, queues: _AnswerQueues) -> int | None:
        """Return a face from `queues` or from the stream, or None if the die must be entered manually."""
        queue = next(filter(None, queues), None)
        if not queue:
            if self._mode is DiceMode.ALL or (self._mode is DiceMode.PLAYERS and request.roller.side == "party"):
                return None
            return self.roll_stream_face(sides)
        answer = queue[0]
        if isinstance(answer, int) and 1 <= answer <= sides:
            queue.popleft()
            return answer
        if answer is Verdict.AUTO:
            return self.roll_stream_face(sides)
        value = answer.value if isinstance(answer, Verdict) else answer
        raise UserError(
            "A d{sides} cannot show {value} ({reason}). “dice” alone empties the queue.",
            sides=sides,
            value=f"={value.value}" if isinstance(value, ManualTotal) else value,
            reason=request.purpose.label,
        )

    def roll_stream_face(self, sides: int) -> int:
        """Advance the random stream and return the face of a die with `sides`."""
        if self.stream_position == self._max_stream_position:
            raise UserError(
                "The command rolls more than {limit} dice: split it into smaller ones.",
                limit=limits.MAX_DICE_PER_COMMAND,
            )
        self.stream_position += 1
        return compute_stream_face(self._seed, self.stream_position - 1, sides)


def _can_reuse_draw(draw: RecordedDraw, request: RollRequest) -> bool:
    """Return whether `draw` applies to `request`: a verdict needs a comparison, and dice need a common die size."""
    if draw.verdict:
        return bool(request.comparison)
    if draw.total:
        drawn_sides = {pool.sides for pool in parse_formula(draw.formula).pools}
    else:
        drawn_sides = {sides for sides, _face in draw.dice}
    return any(pool.sides in drawn_sides for pool in request.formula.pools)


def _is_total_unreachable(draw: RecordedDraw, request: RollRequest) -> bool:
    """Return whether `draw` is a total that `request` cannot reach, because some of its dice were removed."""
    if not draw.total or request.formula.explodes:
        return False
    old_formula = parse_formula(draw.formula)
    old_dice = _count_kept_dice(old_formula)
    new_dice = _count_kept_dice(request.formula)
    addend, multiplier = draw.adjustment
    total = draw.total.value // multiplier - addend
    old_modifier = old_formula.compute_bounds()[1] - sum(old_dice.elements())
    if old_dice <= new_dice:
        return False
    return total > request.formula.compute_bounds()[1] or total - old_modifier > sum(new_dice.elements())


def _count_kept_dice(formula: Formula) -> Counter[int]:
    """Return the number of dice that `formula` keeps, by number of sides."""
    return Counter(pool.sides for pool in formula.pools for _ in range(pool.keep_count))


def _list_die_sides(formula: Formula) -> list[int]:
    """Return the number of sides of each die in `formula`, in rolling order."""
    return [pool.sides for pool in formula.pools for _ in range(pool.die_count)]


def _estimate_face_by_sides(formula: Formula, total: int, natural: int | None) -> dict[int, int]:
    """Return a face for each die size, such that `formula` comes close to `total` without exploding."""
    minimum, maximum = formula.compute_bounds()
    fraction = min(1, max(0, (total - minimum) / max(1, maximum - minimum)))
    faces_by_sides = {}
    for pool in formula.pools:
        max_face = pool.sides - 1 if pool.explodes else pool.sides
        faces_by_sides[pool.sides] = 1 + round(fraction * (max_face - 1))
    first_pool = formula.pools[0]
    if natural and first_pool.keep_count == 1 and not first_pool.explodes:
        faces_by_sides[first_pool.sides] = natural
    return faces_by_sides


def _infer_natural_roll(total: ManualTotal, formula: Formula) -> int | None:
    """Return `total.value` if `formula` is one unmodified pool that can roll it, and otherwise `total.natural`."""
    pool = formula.pools[0]
    minimum, maximum = pool.keep_count, pool.keep_count * pool.sides
    is_unmodified = len(formula.pools) == 1 and formula.compute_bounds() == (minimum, maximum)
    return total.value if is_unmodified and minimum <= total.value <= maximum else total.natural


def _list_missing_die_sides(
    formula: Formula, rolled_count: int, next_sides: int, reusable_faces: Mapping[int, list[int]]
) -> list[int]:
    """Return the sides of each die after the first `rolled_count` that `reusable_faces` does not cover."""
    if not formula.has_fixed_die_count:
        # The dice of a rerolling pool are thrown together, and what follows depends on their faces.
        first_pool = formula.pools[0]
        return [next_sides] * (1 if formula.explodes else max(1, first_pool.die_count - rolled_count))
    remaining_sides = _list_die_sides(formula)[rolled_count:]
    return [
        sides
        for index, sides in enumerate(remaining_sides)
        if remaining_sides[:index].count(sides) >= len(reusable_faces.get(sides, ()))
    ]
