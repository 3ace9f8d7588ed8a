"""Tests that serializing an ability and parsing the line gives the same record."""

from msgspec.structs import replace

from tracker.engine import bestiary
from tracker.engine.combat.ability_parser import get_ruleset_ability, parse_ability
from tracker.engine.combat.ability_serializer import format_ability_line
from tracker.rulesets.loader import BUILT_IN_RULESET_NAMES, load_built_in_ruleset


def iter_rulesets_and_abilities():
    for ruleset in map(load_built_in_ruleset, BUILT_IN_RULESET_NAMES):
        for name in ruleset.config.abilities:
            yield ruleset, get_ruleset_ability(ruleset, name)
        for monster in bestiary.load_monsters(ruleset):
            for line in monster.sheet.get("attacks", ()):
                yield ruleset, parse_ability(ruleset, line)


def test_every_built_in_ability_round_trips():
    pairs = list(iter_rulesets_and_abilities())
    assert len(pairs) > 900
    for ruleset, ability in pairs:
        line = format_ability_line(ability)
        assert replace(parse_ability(ruleset, line), name_with_keywords="") == replace(
            ability, name_with_keywords=""
        ), line
