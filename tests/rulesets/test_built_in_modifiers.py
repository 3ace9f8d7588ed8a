"""Tests that every modifier of every built-in condition and trait affects a roll."""

from functools import cache

import pytest
from msgspec.structs import asdict

from tests.driver import PROJECT_ROOT, GameDriver
from tracker.core.dice.answers import DiceMode
from tracker.engine.schema import RulesetSource
from tracker.rulesets import loader
from tracker.session.encounter_loader import create_empty_game_state

LIST_VALUED_KEYS = (
    "advantage",
    "disadvantage",
    "advantage_against",
    "disadvantage_against",
    "critical_against",
    "fails_saves",
    "resist",
    "vulnerable",
)
SETUP_SCRIPT = """add Ann hp=900 defense=1 wound_threshold=999 attacks="Sword +30 1d4; Bow +30 1d4 ranged";
add Bob hp=900 defense=1 wound_threshold=999 attacks="Sword +30 1d4; Bow +30 1d4 ranged"
"""


def iter_probe_params():
    """Yield a ruleset name and a probe for each built-in modifier. A probe is a condition with only that modifier."""
    for ruleset_name in loader.BUILT_IN_RULESET_NAMES:
        config = loader.load_built_in_ruleset(ruleset_name).config
        for name, definition in (config.conditions | config.traits).items():
            probes = [{"modifiers": {key: value}} for key, value in definition.modifiers.items()]
            probes += [{key: [value]} for key in LIST_VALUED_KEYS for value in asdict(definition)[key]]
            probes += [{"die": definition.die, "on": [stat]} for stat in definition.on if definition.die]
            for probe in probes:
                yield pytest.param(ruleset_name, probe, id=f"{ruleset_name}-{name}-{probe}")


def iter_roll_commands(ruleset):
    """Yield one command for each kind of roll in `ruleset` that a condition of Ann can affect."""
    for target, attacker in (("Bob", "Ann"), ("Ann", "Bob")):
        for weapon in ("sword", "bow"):
            yield f"attack {target} {weapon} by={attacker}"
    for stat in ("str", "dex", "con", "int", "wis", "per", "cha"):
        if stat in ruleset.config.stats:
            for check_type in ("", "save"):
                yield f"check Ann {stat} 10 {check_type}"
    for tag in ("", *ruleset.config.tags):
        yield f"damage Ann 8 fire save=dex:1 {tag}"
    yield "damage Ann 8 poison" if "poison" in ruleset.config.damage_types else "damage Ann 8"
    yield "start"


def record_events(ruleset_name, probe):
    """Execute each roll command while Ann has the condition `probe`, and return the data of the events."""
    ruleset = loader.build_ruleset(RulesetSource("probe", ruleset_name, {"conditions": {"probe": probe}}))
    setup_script = SETUP_SCRIPT
    if "wound_threshold" not in ruleset.stats_in_use:
        setup_script = setup_script.replace("wound_threshold=999", "")
    driver = GameDriver(
        script=f"{setup_script}; effect Ann probe",
        dice_mode=DiceMode.AUTO,
        state=create_empty_game_state(ruleset, seed=1),
    )
    return [
        (event.code, event.values, event.rolls)
        for line in iter_roll_commands(ruleset)
        for event in driver.run_command(line).events
    ]


@cache
def record_baseline_events(ruleset_name):
    return record_events(ruleset_name, {})


@pytest.mark.parametrize(("ruleset_name", "probe"), list(iter_probe_params()))
def test_modifier_changes_at_least_one_roll(ruleset_name, probe):
    assert record_events(ruleset_name, probe) != record_baseline_events(ruleset_name)


@pytest.mark.parametrize("line", ["check Jill per", "attack Zombie by=Jill"])
def test_dazzled_subtracts_3_from_perception_rolls(line):
    add_jill_command = 'add Jill agility=0 per=8 attacks="Pistol 2 ranged"'
    driver = GameDriver("biohazard", f"{add_jill_command}; add Zombie; effect Jill dazzled; dice 3 3; {line}")
    assert "needs ≤ 5: failure" in driver.last_journal_lines[0]


def test_dazzled_applies_in_ruleset_printed_by_version_3():
    ruleset_path = PROJECT_ROOT / "tests/formats/3/printed/biohazard.toml"
    driver = GameDriver(str(ruleset_path), "add Jill per=8; effect Jill dazzled")
    driver("dice 3 3; check Jill per")
    assert "needs ≤ 5" in driver.last_journal_lines[0]  # 8 - 3


@pytest.mark.parametrize(("initiative_option", "base_initiative"), [("", 10), ("init=12", 12)])
def test_blinded_subtracts_5_from_initiative(initiative_option, base_initiative):
    driver = GameDriver("galactic", f"add Kara {initiative_option}; effect Kara blinded; start")
    driver.assert_combatant("Kara", initiative=base_initiative - 5)
