"""Tests that the built-in rulesets are valid, since loading them skips validation."""

import pytest

from tracker.rulesets.loader import BUILT_IN_RULESET_NAMES, load_built_in_ruleset
from tracker.rulesets.validation import validate_ruleset


@pytest.mark.parametrize("ruleset_name", BUILT_IN_RULESET_NAMES)
def test_built_in_ruleset_passes_validation(ruleset_name):
    ruleset = load_built_in_ruleset(ruleset_name)
    validate_ruleset(ruleset)
    assert ruleset.name == ruleset_name
