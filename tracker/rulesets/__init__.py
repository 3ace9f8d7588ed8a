"""Ruleset loading and validation, the optional plugins, and the built-in ruleset packs."""
