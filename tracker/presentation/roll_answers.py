"""The parser of answers to a manual roll, and the description of the accepted answers."""

from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from tracker.core.dice.answers import (
    DiceAnswer,
    DiceNeededError,
    ManualTotal,
    Verdict,
    get_allowed_verdicts,
    parse_dice_answers,
)
from tracker.core.dice.rolls import RollRequest
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, Translatable, _, join_with_dots, join_with_spaces, ngettext
from tracker.core.i18n.normalization import normalize_for_search, truncate_text

_D20_SIDES = 20
# The initials of the English and French keywords.
_VERDICT_ABBREVIATIONS = {"p": "pass", "r": "pass", "f": "fail", "e": "fail", "c": "crit"}
_VERDICT_LABELS = {Verdict.PASS: _("success"), Verdict.FAIL: _("failure"), Verdict.CRIT: _("critical")}
_VERDICT_KEYWORDS = {Verdict.PASS: _("“pass”"), Verdict.FAIL: _("“fail”"), Verdict.CRIT: _("“crit”")}


class ParsedRollAnswer(Struct, frozen=True):
    """The dice answers parsed from one input, with a description to show before they are submitted."""

    dice_answers: tuple[DiceAnswer, ...]
    interpretation: Translatable


def parse_roll_answer(pending_roll: DiceNeededError, text: str, *, as_totals: bool) -> ParsedRollAnswer:
    """Parse `text` as an answer to `pending_roll`, or raise `UserError`.

    A single number is a total if `as_totals` is set, or if the dice cannot add up to it.
    """
    entries = parse_dice_answers([_VERDICT_ABBREVIATIONS.get(normalize_for_search(text), text)])
    if not entries:
        return ParsedRollAnswer((Verdict.AUTO,), _("rolled for them"))
    if len(entries) == 1 and not pending_roll.is_partially_rolled:
        answer = _parse_verdict_sum_or_total(pending_roll, entries[0], as_totals=as_totals)
        if answer:
            return answer

    faces = [entry for entry in entries if isinstance(entry, int)]
    if len(faces) != len(entries) or len(faces) != len(pending_roll.missing_die_sides):
        raise UserError(
            "“{value}” is invalid. {expected}",
            expected=describe_expected_answer(pending_roll, as_totals=as_totals),
            value=truncate_text(text.strip()),
        )
    for face, sides in zip(faces, pending_roll.missing_die_sides, strict=True):
        if not 1 <= face <= sides:
            raise UserError("A d{sides} cannot show {value}: try again.", sides=sides, value=face)

    formula = pending_roll.request.formula
    if pending_roll.is_partially_rolled or not formula.has_fixed_die_count:
        return ParsedRollAnswer(entries, text)
    remaining_faces = iter(faces)
    pool_sums = [pool.sum_kept_dice(list(islice(remaining_faces, pool.die_count))) for pool in formula.pools]
    return ParsedRollAnswer(entries, _describe_calculation(text, pending_roll.request, pool_sums))


def _parse_verdict_sum_or_total(
    pending_roll: DiceNeededError, entry: DiceAnswer, *, as_totals: bool
) -> ParsedRollAnswer | None:
    """Interpret `entry` as a verdict, a sum of the dice or a total. Return None if it is a face or is invalid."""
    request = pending_roll.request
    if isinstance(entry, Verdict):
        if entry not in get_allowed_verdicts(request):
            return None
        return ParsedRollAnswer((entry,), _VERDICT_LABELS[entry])
    # A total with an explicit `=` is accepted without a range check.
    if isinstance(entry, ManualTotal):
        return _build_total_answer(request, entry)
    if as_totals:
        return _build_total_answer(request, ManualTotal(entry))
    if entry in _get_dice_sum_range(pending_roll):
        if len(pending_roll.missing_die_sides) == 1:
            return None
        total = ManualTotal(request.formula.compute_total(lambda _pool: entry), entry, includes_adjustment=False)
        return ParsedRollAnswer((total,), _describe_calculation(str(entry), request, [entry]))
    # A number that the dice and the modifiers cannot produce is probably a typo.
    return _build_total_answer(request, ManualTotal(entry)) if _is_possible_total(request, entry) else None


def _is_possible_total(request: RollRequest, total: int) -> bool:
    addend, multiplier = request.adjustment
    min_total, max_total = ((bound + addend) * multiplier for bound in request.formula.compute_bounds())
    return request.formula.explodes or min_total <= total <= max_total * max(1, request.remaining_auto_hit_count)


def _build_total_answer(request: RollRequest, total: ManualTotal) -> ParsedRollAnswer:
    if request.is_multi_hit_total(total.value):
        message = _(
            "a total of {total}, shared by {count:strikes}", total=total.value, count=request.remaining_auto_hit_count
        )
    else:
        message = _with_verdict(_("a total of {total}", total=total.value), request, total.value)
    return ParsedRollAnswer((total,), message)


def _get_dice_sum_range(pending_roll: DiceNeededError) -> range:
    """Return the possible sums of the kept dice, or an empty range for several pools or a partial roll."""
    pool, *other_pools = pending_roll.request.formula.pools
    if other_pools or pending_roll.is_partially_rolled:
        return range(0)
    return range(pool.keep_count, pool.keep_count * pool.sides + 1)


def _describe_calculation(input_text: str, request: RollRequest, pool_sums: Sequence[int]) -> Message:
    """Describe how `pool_sums` give the total of `request`, as in `3 4 → 7+2 = 9`."""
    remaining_sums = iter(pool_sums)
    total = request.formula.compute_total(lambda _pool: next(remaining_sums))
    expression = "+".join(map(str, pool_sums))
    if modifier := total - sum(pool_sums):
        expression += f"{modifier:+d}"
    text = f"→ {total}" if expression == str(total) else f"{input_text.strip()} → {expression} = {total}"
    return _with_verdict(text, request, total)


def _with_verdict(text: Translatable, request: RollRequest, total: int) -> Message:
    has_passed = request.evaluate_check(total)
    if has_passed is None:
        return join_with_dots(text)
    return join_with_dots(text, _VERDICT_LABELS[Verdict.PASS if has_passed else Verdict.FAIL])


def find_possible_critical_face(request: RollRequest, total: ManualTotal) -> int | None:
    """Return 20 or 1 if that face could have produced the attack roll `total`, whose natural roll is unknown."""
    pool = request.formula.pools[0]
    is_single_d20 = pool.sides == _D20_SIDES and pool.keep_count == 1
    if not request.is_attack_roll or total.natural is not None or not is_single_d20:
        return None
    min_total, max_total = request.formula.compute_bounds()
    if (min_total, max_total) == (1, _D20_SIDES):
        return None
    face_span = _D20_SIDES - 1
    if min_total + face_span <= total.value <= max_total:
        return _D20_SIDES
    if min_total <= total.value <= max_total - face_span:
        return 1
    return None


def describe_expected_answer(
    pending_roll: DiceNeededError, terms: Sequence[Translatable] = (), *, as_totals: bool
) -> Message:
    """Describe the accepted answers to `pending_roll`. `terms` are its modifiers, which a total must include."""
    request = pending_roll.request
    is_whole_roll = not pending_roll.is_partially_rolled
    if as_totals and is_whole_roll:
        options = [_describe_total_answer_format(request, terms)]
    else:
        options = _describe_face_answer_formats(pending_roll)
    if is_whole_roll:
        if request.remaining_auto_hit_count > 1:
            options.append(_("one total for all {count:strikes}", count=request.remaining_auto_hit_count))
        options += [_VERDICT_KEYWORDS[verdict] for verdict in get_allowed_verdicts(request)]
    message = _("Type {ways:or}.", ways=options)
    if terms and not as_totals:
        return join_with_spaces(message, _("With: {list}.", list=terms))
    return message


def _describe_total_answer_format(request: RollRequest, terms: Sequence[Translatable]) -> Message:
    addend, multiplier = request.adjustment
    components: list[Translatable] = [_("{formula}", formula=request.formula), *terms]
    if addend:
        components.append(_("margin {amount:+d}", amount=addend))
    if multiplier > 1:
        components.append(_("doubled"))
    return _("the whole total ({included})", included=components)


def _describe_face_answer_formats(pending_roll: DiceNeededError) -> list[Message]:
    die_sides = pending_roll.missing_die_sides
    sum_range = _get_dice_sum_range(pending_roll)
    options = [ngettext("the face of the d{sides}", "the {n} faces", len(die_sides), sides=die_sides[0])]
    if sum_range and len(die_sides) > 1:
        keeps_one_die = pending_roll.request.formula.pools[0].keep_count == 1
        template = (
            _("the one kept ({minimum} to {maximum})") if keeps_one_die else _("their sum ({minimum} to {maximum})")
        )
        options.append(template.with_values(minimum=sum_range[0], maximum=sum_range[-1]))
    if not pending_roll.is_partially_rolled:
        options.append(_("a total such as =17"))
    return options
