"""Tests the abbreviation of lists of combatant names."""

from tests.driver import ENGLISH_TRANSLATOR
from tracker.presentation.name_lists import summarize_names


def test_consecutive_numbers_collapse_into_range():
    summary = summarize_names(["Rat 1", "Rat 2", "Rat 3", "Rat 5", "Anne"])
    assert ENGLISH_TRANSLATOR(summary) == "Rat 1–3, Rat 5, Anne"


def test_zero_padded_numbers_are_unchanged():
    summary = summarize_names(["Agent 007", "Guard 01", "Guard 02"])
    assert ENGLISH_TRANSLATOR(summary) == "Agent 007, Guard 01, Guard 02"
