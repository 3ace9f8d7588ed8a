"""The building blocks of rulesets, plugins and commands. This package has no game-specific rules."""
