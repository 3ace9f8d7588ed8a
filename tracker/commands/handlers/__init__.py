"""The encounter commands that are common to all rulesets."""
