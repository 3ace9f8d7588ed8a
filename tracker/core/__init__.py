"""Dice, durations, text handling and the data model. This package has no game rules and does no I/O."""
