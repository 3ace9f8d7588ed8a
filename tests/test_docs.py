"""The manual's examples work in both languages, and its lists are complete."""

import json
import re
from contextlib import closing

import pytest

from scripts import rules_reference
from tests.driver import PROJECT_ROOT, GameDriver, write_file
from tests.tui.screen_driver import ScreenDriver
from tracker.engine.combat.ability_parser import parse_ability
from tracker.rulesets.loader import (
    BUILT_IN_RULESET_NAMES,
    load_built_in_ruleset,
)
from tracker.rulesets.registry import OPTIONAL_PLUGIN_TYPES
from tracker.session.commands.registry import ALL_COMMANDS
from tracker.storage.settings import load_settings
from tracker.storage.themes import load_theme
from tracker.tui.actions import ACTIONS
from tracker.tui.keymap import DEFAULT_KEYS

PAGE_TEXT_BY_PATH = {
    path: path.read_text("utf-8") for path in sorted([*PROJECT_ROOT.glob("*.md"), *PROJECT_ROOT.glob("docs/**/*.md")])
}
in_both_languages = pytest.mark.parametrize("language", ["en", "fr"])


def list_code_blocks(syntax):
    pattern = re.compile(rf"^```{syntax}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [block for text in PAGE_TEXT_BY_PATH.values() for block in pattern.findall(text)]


def get_page_text(language, file_name):
    return PAGE_TEXT_BY_PATH[PROJECT_ROOT / "docs" / language.removeprefix("en") / file_name]


def is_valid_link(page_path, link):
    file_name, _, anchor = link.partition("#")
    target_path = (page_path.parent / file_name).resolve() if file_name else page_path
    headings = re.findall(r"^#+ (.*)", PAGE_TEXT_BY_PATH.get(target_path, ""), re.MULTILINE)
    anchors = [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
    return target_path.exists() and anchor in ["", *anchors]


def write_ruleset_examples(directories, ruleset_name):
    """Write the manual's file of house rules, or all the files of its pack, called `ruleset_name`."""
    for block in list_code_blocks("toml"):
        if re.match(rf"# rules/{ruleset_name}[./]", block):
            write_file(directories.config_directory / block.split()[1], block)


# A recipe names its house rules on its first line, and its result on the last.
RECIPE_SCRIPTS = [script for script in list_code_blocks("tracker") if script.startswith("# --rules ")]
PLAIN_SCRIPTS = [script for script in list_code_blocks("tracker") if script not in RECIPE_SCRIPTS]


@pytest.mark.parametrize("script", PLAIN_SCRIPTS, ids=len)
def test_example_script_runs_without_error(run_cli, script):
    result = run_cli("run", "-", "--seed", 1, script=script)
    assert result.err == ""
    assert result.status == 0


@pytest.mark.parametrize("script", RECIPE_SCRIPTS, ids=len)
def test_recipe_gives_documented_result(run_cli, directories, script):
    ruleset_name = script.split()[2]
    write_ruleset_examples(directories, ruleset_name)
    result = run_cli("run", "-", "--rules", ruleset_name, "--dice", "all", "--json", script=f"{script}state")
    assert result.err == ""
    result_line = script.splitlines()[-1]
    combatants = json.loads(result.out)["combatants"]
    (combatant,) = (combatant for combatant in combatants if combatant["name"] in result_line)
    expected_hp_or_condition = result_line.removesuffix(" HP").removesuffix(" PV").split()[-1]
    assert expected_hp_or_condition in (str(combatant["hp"]), *combatant["conditions"])


@pytest.mark.parametrize("text", list_code_blocks("toml"), ids=lambda text: text.split()[1])
def test_example_toml_file_loads(run_cli, directories, text):
    path = write_file(directories.config_directory / text.split()[1], text)
    if path.parent == directories.themes_directory:
        assert load_theme(directories, path.stem).accent in text
    elif path == directories.settings_path:
        assert load_settings(directories).keys
        with closing(ScreenDriver("")) as screen:
            assert screen.model.notifications == []
    elif path.parent.parent == directories.rulesets_directory:
        write_ruleset_examples(directories, path.parent.name)
        assert run_cli("rules", path.parent.name).err == ""
    else:
        subcommand = "rules" if path.parent == directories.rulesets_directory else "show"
        assert run_cli(subcommand, path).err == ""


@pytest.mark.parametrize("text", list_code_blocks("csv"), ids=len)
def test_example_spreadsheet_loads(run_cli, text):
    assert run_cli("show", write_file("crew.csv", text)).status == 0


@pytest.mark.parametrize("text", list_code_blocks("text"), ids=len)
def test_example_stat_block_is_imported(text):
    driver = GameDriver("galactic", f"import {write_file('wolf.txt', text)}")
    driver.assert_combatant("Loup", hp=9, defense=14, attacks=["Morsure"])


@pytest.mark.parametrize(
    ("language", "urgent_label", "stunned_prefix"), [("en", "HELP FIRST", "st"), ("fr", "À SECOURIR", "éto")]
)
def test_first_fight_tutorial_matches_product(language, urgent_label, stunned_prefix):
    with closing(ScreenDriver(language=language)) as screen:
        screen.press_keys("<enter>n")
        assert urgent_label in screen.text
        screen.press_keys("b<enter>=<enter>1<enter>rr")
        journal_text = "\n".join(screen.game.journal)
        for expected_text in (" with ", "Corrected", "bleeds", "d100", "the poison", "temporary"):
            assert expected_text in journal_text
        screen.press_keys("f<enter>ddon 2d6<enter>DDvbruno con 12<enter>=15<enter>DDDD")
        assert re.search("Bruno passes a check.*= 15", "\n".join(screen.game.journal))
        screen.press_keys(f"c{stunned_prefix}<tab>3<enter>w3m<enter><enter>")
        assert "Chloé is up again" in screen.game.journal


def test_links_have_existing_targets():
    links = [(path, link) for path, text in PAGE_TEXT_BY_PATH.items() for link in re.findall(r"\]\(([^)]+)", text)]
    assert [link for path, link in links if not is_valid_link(path, link)] == []


@in_both_languages
def test_every_command_is_documented(language):
    page_text = get_page_text(language, "commands.md")
    verbs = [getattr(command.get_verb(), language) for command in ALL_COMMANDS.command_classes_by_verb.values()]
    assert [verb for verb in verbs if not re.search(rf"`{verb}[` ]", page_text)] == []


@in_both_languages
def test_every_action_is_documented(language):
    page_text = get_page_text(language, "commands.md")
    assert [name for name in ACTIONS if f"`{name}`" not in page_text] == []


def test_default_keys_list_every_action_in_order():
    assert list(DEFAULT_KEYS) == list(ACTIONS)


@in_both_languages
def test_every_optional_plugin_is_documented(language):
    page_text = get_page_text(language, "house-rules.md")
    assert [key for key in OPTIONAL_PLUGIN_TYPES if f"`{key}`" not in page_text] == []


@in_both_languages
def test_every_reading_and_assumption_key_is_documented(language):
    configs = [load_built_in_ruleset(name).config for name in BUILT_IN_RULESET_NAMES]
    keys = {key for config in configs for key in (*config.readings, *config.assumed)}
    page_text = get_page_text(language, "rules.md")
    assert [key for key in keys if f"`{key}`" not in page_text] == []


@in_both_languages
def test_rules_reference_is_up_to_date(language):
    expected_text = rules_reference.PageWriter(language).format_page()
    assert get_page_text(language, "rules-reference.md") == expected_text, "run `make reference`"


@in_both_languages
def test_example_abilities_parse(language):
    first_section = get_page_text(language, "abilities.md").partition("\n## ")[2]
    example_table = first_section.split("\n\n")[2]
    lines = re.findall(r"`([A-ZÉ][\w ]+:? [^`]+)`", example_table)
    abilities = [parse_ability(load_built_in_ruleset("house" if " temp " in line else "5e"), line) for line in lines]
    assert len(abilities) > 10


def test_paths_in_architecture_page_exist():
    paths = re.findall(r"`(\w+/[\w/]+\.p[yo])`", get_page_text("en", "architecture.md"))
    assert [path for path in paths if "NAME" not in path and not (PROJECT_ROOT / "tracker" / path).exists()] == []


def test_identifiers_in_architecture_page_exist():
    source = "".join(path.read_text("utf-8") for path in (PROJECT_ROOT / "tracker").rglob("*.py"))
    quoted_names = re.findall(r"`([\w.]+[^\W_])`", get_page_text("en", "architecture.md"))
    identifiers = {identifier for name in quoted_names for identifier in name.split(".")}
    assert identifiers - set(re.findall(r"\w+", source)) == set()
