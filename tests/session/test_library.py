"""Tests for the library of combatant templates: `keep`, `forget`, `library` and lookup by `add`."""

import stat
import sys

import pytest

from tests.driver import ENGLISH_TRANSLATOR, GameDriver, write_file

# The HP of a combatant that is added with neither `hp` nor a template.
DEFAULT_HP = 10


@pytest.fixture
def library_path(directories):
    return directories.library_directory / "house.toml"


def list_templates(driver):
    """Run `library` and return its lines without the heading."""
    return [ENGLISH_TRANSLATOR(line) for line in driver.run_command("library").lines[1:]]


def write_ruleset(file_name, ruleset_name):
    return write_file(file_name, f'extends = "basic"\nname = "{ruleset_name}"').name


def test_template_rolls_hp_for_each_instance():
    driver = GameDriver(
        "house", "dice 1 1; add Zombie hp=2d6 level=4 armor=1/3; damage Zombie 2; keep Zombie; remove Zombie"
    )
    driver("dice 3 4 5 6; add zombie x2")
    driver.assert_combatant("Zombie 1", hp=3 + 4, level=4, armor_left=3)
    driver.assert_combatant("Zombie 2", hp=5 + 6)
    assert "From the library: Zombie" in driver.journal


def test_name_prefix_does_not_match_template():
    driver = GameDriver("house", "add Zombie hp=30 level=4; keep Zombie; add Zom")
    driver.assert_combatant("Zom", hp=DEFAULT_HP)


def test_explicit_stats_override_template():
    driver = GameDriver("house", "add Zombie hp=30 level=4; keep Zombie; add Zombie max_hp=5")
    driver.assert_combatant("Zombie 2", hp=5, level=4)


def test_template_of_another_ruleset_is_ignored():
    GameDriver("house", "add Zombie hp=30 level=4; keep Zombie")
    GameDriver("pirate", "add Zombie").assert_combatant("Zombie", hp=DEFAULT_HP)


def test_scripted_add_ignores_built_in_suggestions():
    GameDriver("house", "add Goblin").assert_combatant("Goblin", hp=DEFAULT_HP)


def test_import_keep_and_forget_preserve_comments(library_path):
    original_text = '# mine\n[[Combattants]]\nNom = "Rat"  # small\n'
    write_file(library_path, original_text + "PV = 2\n")
    write_file("beasts.csv", "name,hp\nWolf,9\nBear,30")
    driver = GameDriver("house", "library beasts.csv; add Wolf hp=11; keep Wolf; forget bear")
    assert list_templates(driver) == ["Rat: 2 HP", "Wolf: 11 HP"]
    assert library_path.read_text("utf-8").startswith(original_text)


def test_invalid_library_is_reported_and_not_overwritten(library_path):
    write_file(library_path, "[[combatant]\n")
    driver = GameDriver("house", "add Rat")
    assert "The library is not used" in ENGLISH_TRANSLATOR(driver.reply.warnings[0])
    assert "line 1" in driver.assert_rejected("keep Rat")
    assert library_path.read_text("utf-8") == "[[combatant]\n"


def test_keep_rejects_name_that_would_invalidate_library():
    driver = GameDriver("house", "add n/a; add Rat hp=3")
    assert "missing name" in driver.assert_rejected("keep n/a")
    driver("keep Rat; add Rat").assert_combatant("Rat 2", hp=3)


def test_import_overwrites_existing_template_only_with_replace():
    write_file("beasts.csv", "name,hp\nGoblin,7\nWolf,9")
    driver = GameDriver("house", "add Goblin hp=30; keep Goblin; library beasts.csv")
    assert "left as they were: Goblin." in ENGLISH_TRANSLATOR(driver.reply.warnings[0])
    driver("add Goblin; add Wolf")
    driver.assert_combatant("Goblin 2", hp=30)
    driver.assert_combatant("Wolf", hp=9)
    driver("library beasts.csv replace; add Goblin").assert_combatant("Goblin 3", hp=7)


def test_discarded_templates_can_be_restored(directories):
    driver = GameDriver("house", "add Goblin hp=30; add Rat hp=2; keep @all")
    driver("set Goblin hp=1/1; keep Goblin; forget Rat; keep Goblin Imp")
    discarded_path = directories.library_directory / "house.discarded.toml"
    driver(f"remove @all; library {discarded_path} replace; add Goblin; add Rat")
    assert driver.list_values("hp") == [30, 2]


def test_import_numbers_distinct_rows_with_same_name():
    write_file("beasts.csv", "name,hp\nGoblin,7\nGoblin,7\nGoblin,12")
    driver = GameDriver("house", "library beasts.csv")
    assert "numbered: Goblin (2)." in ENGLISH_TRANSLATOR(driver.reply.warnings[0])
    assert list_templates(driver) == ["Goblin: 7 HP", "Goblin (2): 12 HP"]


@pytest.mark.parametrize("command", ["keep Bat", "keep Bat Rat", "forget Rat", "forget Imp"])
def test_edit_preserves_comments_when_notes_contain_table_header(library_path, command):
    dragon_toml = '# big ones\n[[combatant]]\nname = "Dragon"  # red\nnotes = """\n[[Lair]]\nlava"""\n'
    write_file(
        library_path, f'# mine\n[[combatant]]\nname = "Rat"\n\n{dragon_toml}[[combatant]]\nname = "Imp"\n# the end\n'
    )
    driver = GameDriver("house", f"add Bat; {command}; add Dragon")
    assert driver.last_journal_lines[0] == "From the library: Dragon"
    library_text = library_path.read_text("utf-8")
    assert "# mine" in library_text
    assert dragon_toml in library_text
    assert "# the end" in library_text


@pytest.mark.parametrize("text", ['combatant = [{ name = "Rat", hp = 2 }]', '[combatant]\nname = "Rat"\nhp = 2'])
def test_keep_extends_inline_array_or_single_table(library_path, text):
    write_file(library_path, f"# mine\n{text}")
    driver = GameDriver("house", "add Bat hp=3; keep Bat; add Rat; add Bat")
    driver.assert_combatant("Rat", hp=2)
    driver.assert_combatant("Bat 2", hp=3)


def test_import_accepts_save_of_another_ruleset(run_cli):
    script = 'add Imp hp=9 wis=2 attacks="Sting +5 1d4 poison"'
    run_cli("run", "-", "--rules", "5e", "--save", "other.toml", script=script)
    GameDriver("house", "library other.toml; add Imp").assert_combatant("Imp", hp=9)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no POSIX permissions")
def test_keep_preserves_file_permissions(directories):
    driver = GameDriver("basic", "add Anne; add Bruno; keep Anne")
    path = directories.get_library_path("basic")
    path.chmod(0o600)
    driver("keep Bruno")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("first_name", "second_name"),
    [("Правила", "規則"), ("Игра 2", "Мир 2"), ("🐉", "⚔"), ("mine+", "mine++"), ("a" * 60 + "b", "a" * 60 + "c")],
)
def test_rulesets_with_different_names_have_separate_libraries(first_name, second_name):
    first_ruleset = write_ruleset("first.toml", first_name)
    second_ruleset = write_ruleset("second.toml", second_name)
    GameDriver(first_ruleset, "add Rat hp=3; keep Rat")
    GameDriver(first_ruleset, "add Rat").assert_combatant("Rat", hp=3)
    GameDriver(second_ruleset, "add Rat").assert_combatant("Rat", hp=DEFAULT_HP)


def test_library_shared_in_version_3_is_copied_for_each_ruleset(directories):
    write_file(directories.library_directory / "encounter.toml", '[[combatant]]\nname = "Rat"\nhp = 3\n')
    first_ruleset = write_ruleset("first.toml", "Правила")
    second_ruleset = write_ruleset("second.toml", "規則")
    driver = GameDriver(first_ruleset, "add Rat; forget Rat; add Rat")
    driver.assert_combatant("Rat", hp=3)
    driver.assert_combatant("Rat 2", hp=DEFAULT_HP)
    GameDriver(second_ruleset, "add Rat").assert_combatant("Rat", hp=3)
