"""Behavior that a ruleset file defines with commands: triggers, random tables and the actions of full counters."""
