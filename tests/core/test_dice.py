"""Tests for dice formulas, the seeded dice generator, durations and predicates."""

from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.driver import GameDriver
from tracker.core.dice.answers import DiceMode, QueuedAnswer
from tracker.core.dice.formula import parse_amount_formula, parse_check
from tracker.core.dice.live_dice import LiveDice
from tracker.core.dice.predicates import parse_predicate
from tracker.core.dice.rolls import RollPurpose, RollRequest
from tracker.core.duration import parse_duration
from tracker.core.errors import UserError

PURPOSE = RollPurpose("test", "test")
ROUND_SECONDS = 10
# Arbitrary text, or short text made of the characters of formulas and durations.
FUZZ_TEXT = st.text() | st.text("0123456789dkhl!%+-*/() ,.<>=mrsj", max_size=14)


def assert_roll_total(text, faces, expected_total):
    """Assert that the formula `text` consumes exactly `faces` and evaluates to `expected_total`."""
    dice = LiveDice(0, 0, [QueuedAnswer(face) for face in faces], mode=DiceMode.ALL)
    assert dice.roll(RollRequest(parse_amount_formula(text), PURPOSE)).total == expected_total
    assert not dice.queued_answers


def roll_1000d6(seed):
    """Return the faces of 1000d6 from a generator initialized with `seed`."""
    return LiveDice(seed, 0).roll(RollRequest(parse_amount_formula("1000d6"), PURPOSE)).faces


@pytest.mark.parametrize(
    ("text", "faces", "expected_total"),
    [
        ("7", [], 7),
        ("2D6 + 1", [3, 4], 8),
        ("1d6 + -1", [4], 3),
        ("2d6+1d4", [1, 2, 3], 6),
        ("d%", [100], 100),
        ("4d6kh3", [1, 6, 3, 5], 14),
        ("2d20kl1", [17, 4], 4),
        ("d6!", [6, 6, 2], 14),
        ("(1d4+1)*2", [3], 8),
        ("10-2-3", [], 5),
        ("7/2", [], 3),
    ],
)
def test_formula_evaluates_to_total(text, faces, expected_total):
    assert_roll_total(text, faces, expected_total)


@pytest.mark.parametrize(
    "text",
    ["", "lots", "1d0", "0d6", "-3", "2d", "4d6kh5", "1001d6", "600d6+600d6", "1e9", "1000000001", "1/0", "(1", "2 3"],
)
def test_invalid_amount_is_rejected(text):
    with pytest.raises(UserError):
        parse_amount_formula(text)


def test_formula_accepts_one_term_per_die_up_to_dice_limit():
    assert parse_amount_formula("+".join(["d6"] * 1000)).compute_bounds() == (1000, 6000)


def test_exploding_dice_count_toward_dice_limit():
    driver = GameDriver(dice_mode=DiceMode.AUTO)
    assert "“d1!” rolls too many dice: the limit is 1000" in driver.assert_rejected("roll d1!")


def test_same_seed_rolls_same_faces():
    assert roll_1000d6(seed=1) == roll_1000d6(seed=1)


def test_different_seeds_roll_different_faces():
    assert roll_1000d6(seed=1) != roll_1000d6(seed=2)


def test_faces_are_uniformly_distributed():
    counts_by_face = Counter(face for seed in range(12) for face in roll_1000d6(seed))
    assert sorted(counts_by_face) == [1, 2, 3, 4, 5, 6]
    # In 12,000 rolls, each count has a mean of 2000 and a standard deviation of 41.
    for face, count in counts_by_face.items():
        assert 1850 < count < 2150, f"face {face}"


@pytest.mark.parametrize(
    ("text", "expected_seconds"),
    [
        ("3", 3 * ROUND_SECONDS),
        ("3r", 3 * ROUND_SECONDS),
        ("30s", 30),
        ("5 min", 5 * 60),
        ("1H30", 90 * 60),
        ("1h30m", 90 * 60),
        ("2j", 2 * 24 * 3600),
        ("1,5h", 90 * 60),
    ],
)
def test_duration_converts_to_seconds(text, expected_seconds):
    assert parse_duration(text).to_seconds(ROUND_SECONDS) == expected_seconds


@pytest.mark.parametrize("text", ["", "soon", "-1m", "1.5r", "30m1h", "1h 3r", "3651d", "inf"])
def test_invalid_duration_is_rejected(text):
    with pytest.raises(UserError):
        parse_duration(text).to_seconds(ROUND_SECONDS)


@given(FUZZ_TEXT)
def test_parse_duration_returns_non_negative_amount_or_raises_user_error(text):
    with suppress(UserError):
        assert parse_duration(text).amount >= 0


@given(FUZZ_TEXT)
def test_parse_check_returns_inequality_or_raises_user_error(text):
    with suppress(UserError):
        assert parse_check(text).comparison in ("<", "<=", ">", ">=")


@given(FUZZ_TEXT)
def test_amount_rolls_at_least_its_lower_bound_or_raises_user_error(text):
    with suppress(UserError):
        formula = parse_amount_formula(text)
        total = LiveDice(1, 0).roll(RollRequest(formula, PURPOSE)).total
        lower_bound, _ = formula.compute_bounds()
        # A subtracted exploding die can fall below the computed bound.
        if "!" not in text:
            assert total >= lower_bound


@pytest.mark.parametrize(
    ("text", "faces", "expected_total"),
    [
        ("1d10x10", [3], 30),
        ("(1d4+1) x 10", [3], 40),
        ("4d6dl1", [1, 4, 5, 6], 15),
        ("4d6dh1", [1, 4, 5, 6], 10),
        ("2d20kh", [4, 17], 17),
        ("2d20kl", [4, 17], 4),
        ("4(d4+1)", [1, 2, 3, 4], 14),
        ("min(d6, 3) + max(1, d4-2)", [5, 1], 4),
    ],
)
def test_alternative_notation_evaluates_to_total(text, faces, expected_total):
    assert_roll_total(text, faces, expected_total)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [("-dex", 3), ("10+dex/2", 8), ("dex/2+10", 8), ("10-dex/2", 12), ("-dex/2+10", 12), ("dex*dex", 9), ("2-dex", 5)],
)
def test_negative_stat_is_evaluated_as_operand_in_any_position(formula, expected):
    # Division rounds down, so dex/2 is -2.
    driver = GameDriver("basic", f"add A dex=-3 init={formula}; start")
    driver.assert_combatant("A", initiative=expected)


def test_predicate_strips_enclosing_parentheses():
    assert parse_predicate("(hp < 10)").text == "hp < 10"


def test_predicate_with_unclosed_parenthesis_is_rejected():
    with pytest.raises(UserError):
        parse_predicate("(hp < 10")
