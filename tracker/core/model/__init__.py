"""Immutable data types for the encounter, its combatants and its events."""
