"""Dice formulas, rolls and probability distributions."""
