"""Each key of a ruleset has one description, which its errors and the comments of `tracker rules` repeat."""

import subprocess
import sys

import pytest

from tests.driver import GameDriver, write_file
from tracker.engine.schema import RulesetSource
from tracker.presentation.translator import get_translator
from tracker.rulesets.loader import BUILT_IN_RULESET_NAMES, build_ruleset_document
from tracker.rulesets.schema_keys import iter_schema_keys, list_key_names

KEYS_BY_PATH = {".".join(key.path): key for key in iter_schema_keys()}


def get_load_error(run_cli, toml_text, *options):
    write_file("bad.toml", f'extends = "house"\n{toml_text}')
    result = run_cli("rules", "bad.toml", *options)
    assert result.status == 1
    return result.err.strip()


def test_every_key_has_description():
    assert [path for path, key in KEYS_BY_PATH.items() if not key.description] == []


@pytest.mark.parametrize("ruleset_name", BUILT_IN_RULESET_NAMES)
def test_every_top_level_key_of_built_in_ruleset_is_in_schema(ruleset_name):
    assert build_ruleset_document(RulesetSource(ruleset_name, ruleset_name)).keys() <= set(list_key_names(""))


@pytest.mark.parametrize(
    ("toml_text", "location", "schema_path"),
    [
        ("round_seconds = 0", "round_seconds", "round_seconds"),
        ("hp = 99999999999999", "hp", "hp"),
        ("hp = 2020-01-01", "hp", "hp"),
        ("conditions = 3", "conditions", "conditions"),
        ("night.heal = true", "night.heal", "night.heal"),
        ("turn.budget.action = -1", "turn.budget.action", "turn.budget"),
        ("conditions.x.ends = 'never'", "conditions.x.ends", "conditions.NAME.ends"),
        ("items.x.enabled = 7", "items.x.enabled", "items.NAME.enabled"),
        ("classes.x.label = 'X'", "classes.x.hp", "classes.NAME.hp"),
        ("species.x.levels.3.strikes = -1", "species.x.levels.3.strikes", "species.NAME.levels.N.strikes"),
        ("summons.x.limits = [{count = []}]", "summons.x.limits[0].count", "summons.NAME.limits.count"),
        ("monsters.x.also_called = 3", "monsters.x.also_called", "monsters.NAME.also_called"),
        ("triggers.x.save = []", "triggers.x.save", "triggers.NAME.save"),
        ("bleeding.loss = [{from = 0, value = 0}]", "bleeding.loss[0].value", "bleeding.loss.value"),
        ("mutilation.eye.one.miss_chance = 101", "mutilation.eye.one.miss_chance", "mutilation.eye.one.miss_chance"),
    ],
)
@pytest.mark.parametrize("language", ["en", "fr"])
def test_invalid_value_error_names_and_describes_key(run_cli, toml_text, location, schema_path, language):
    error = get_load_error(run_cli, toml_text, "--lang", language)
    assert f" {location}: " in error.replace("\u00a0:", ":")
    assert error.endswith(get_translator(language)(KEYS_BY_PATH[schema_path].description))


@pytest.mark.parametrize(
    ("toml_text", "expected_key"),
    [
        ("bleding.enabled = true", "bleeding"),
        ("trigers.x.on = 'night'", "triggers"),
        ("monstrs.x.hp = 3", "monsters"),
        ("poison.enabeld = false", "enabled"),
        ("items.x.enabeld = false", "enabled"),
        ("species.x.levels.3.strkes = 2", "strikes"),
    ],
)
def test_unknown_key_error_suggests_key_of_same_section(run_cli, toml_text, expected_key):
    assert get_load_error(run_cli, toml_text).endswith(f"unknown key. Did you mean “{expected_key}”?")


@pytest.mark.parametrize("language", ["en", "fr"])
def test_printed_ruleset_describes_every_key(run_cli, language):
    lines = run_cli("rules", "basic", "--lang", language).out.splitlines()
    comment_text = " ".join(line.lstrip("# ") for line in lines if line.startswith("#"))
    translate = get_translator(language)
    missing_paths = [path for path, key in KEYS_BY_PATH.items() if translate(key.description) not in comment_text]
    assert missing_paths == ["name", "readings", "assumed"]


def test_monster_accepts_french_label_key():
    write_file("own.toml", 'extends = "basic"\n[monstres.rat]\n"libellé" = "Surmulot"\npv = 3')
    GameDriver("basic", "rules own.toml; add Surmulot from=bestiary").assert_combatant("Surmulot", hp=3)


def test_loading_valid_ruleset_does_not_import_schema_keys():
    code = (
        "import sys; from tracker.rulesets import loader; loader.load_built_in_ruleset('house');"
        "sys.exit('tracker.rulesets.schema_keys' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
