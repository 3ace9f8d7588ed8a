"""Tests for character sheet edits, ruleset changes and the French journal."""

import pytest

from tests.driver import GameDriver, write_file
from tracker.presentation import journal
from tracker.presentation.translator import get_translator


def format_french_journal_lines(driver):
    """Return the journal lines of the last command in French, with no-break spaces replaced by spaces."""
    translate = get_translator("fr", driver.game.ruleset)
    return [translate(journal.describe_event_with_rolls(event)).replace("\xa0", " ") for event in driver.reply.events]


@pytest.mark.parametrize("body_parts", ["eye, eye, eye", "3 eyes", "both hands, arm"])
def test_too_many_lost_body_parts_are_rejected_with_limit(body_parts):
    message = GameDriver("pirate").assert_rejected(f'add Anne lost="{body_parts}"')
    assert f"“{body_parts}” is too many: the limit is 2 eyes" in message


def test_wound_count_can_be_incremented_and_reset():
    driver = GameDriver("galactic", "add Krag hp=30 blessures=1; set Krag wounds+=2")
    driver.assert_combatant("Krag", wounds=1 + 2)

    driver("set Krag wounds=0")
    driver.assert_combatant("Krag", wounds=0, conditions=[])


def test_negative_wound_count_is_rejected():
    driver = GameDriver("galactic", "add Krag hp=30 blessures=1; set Krag wounds+=2")
    assert "0" in driver.assert_rejected("set Krag wounds=-1")


def test_initially_lost_hand_grants_hook_without_compensation():
    driver = GameDriver("pirate", 'add Anne lost="une main et un œil"')
    driver.assert_combatant("Anne", attacks=["hook"], owed=0)


def test_maim_compensates_only_new_loss():
    driver = GameDriver("pirate", 'add Anne lost="une main et un œil"')
    driver("maim Anne eye")
    # The compensation is 10 gold for one eye and 20 for both. Losing both sets a miss chance of 80%.
    driver.assert_combatant("Anne", owed=20 - 10, miss_chance=80)


@pytest.mark.parametrize(("name", "verb"), [("wounds", "set"), ("tank", "use")])
def test_effect_named_like_stat_or_item_suggests_command(name, verb):
    driver = GameDriver("galactic", f"add Krag; effect Krag {name}")
    assert f"“{verb}”" in driver.last_journal_lines[-1]


@pytest.mark.parametrize(
    ("ruleset_name", "script", "expected"),
    [
        ("pirate", "add Ana lost=eye", "Ana (mutilation)"),
        ("house", "add Ana armor=1/3", "Ana (armor)"),
        ("5e", "add Ana; effect Ana paralyzed", "Ana (paralyzed)"),
        ("house", 'add Ana attacks="Club +1 3 temp"', "Club"),
        ("house", 'add Ana; alarm Fumes 1h do="poison Ana"', "Fumes"),
    ],
)
def test_ruleset_change_is_rejected_with_name_of_unsupported_state(ruleset_name, script, expected):
    driver = GameDriver(ruleset_name, script)
    assert expected in driver.assert_rejected("rules basic")


def test_ruleset_change_preserves_duration_in_rounds():
    # A round lasts 10 seconds in `house` and 6 seconds in `5e`.
    driver = GameDriver(
        "house", "add Ana hp=20 init=2; add Bo init=1; start; effect Ana acid 3r damage=1 at=end; rules 5e"
    )
    driver("round; round")
    driver.assert_combatant("Ana", hp=20 - 2, conditions=["acid"])

    driver("round")
    driver.assert_combatant("Ana", hp=20 - 3, conditions=[])


def test_reload_of_edited_house_rules_is_undoable_after_reopening_save(run_cli):
    write_file("ours.toml", 'extends = "basic"\nhp = 7')
    run_cli("run", "-", "--rules", "ours.toml", "--save", "game.toml", script="add Ana")
    write_file("ours.toml", 'extends = "basic"\nhp = 9')

    result = run_cli("run", "-", "--load", "game.toml", "--save", "game.toml", script="rules ours.toml\nadd Bo")
    assert "9/9" in result.out

    result = run_cli("run", "-", "--load", "game.toml", script="undo\nundo\nadd Cy")
    assert "7/7" in result.out


def test_give_reports_excess_over_counter_maximum():
    driver = GameDriver("biohazard", 'add Jill counters="bullets 11/15"; give Jill bullets 30')
    assert "26 more would pass" in driver.last_journal_lines[0]  # 11 + 30 - 15


@pytest.mark.parametrize(
    ("gender_option", "expected_start_line", "expected_end_line"),
    [
        ("genre=m", "Krag est fatigué", "Krag n’est plus fatigué"),
        ("genre=féminin", "Krag est fatiguée", "Krag n’est plus fatiguée"),
        ("", "Krag passe à l’état fatigué", "Krag quitte l’état fatigué"),
    ],
)
def test_french_condition_lines_agree_with_gender(gender_option, expected_start_line, expected_end_line):
    driver = GameDriver("galactic", f"add Krag {gender_option}; effect Krag fatigued")
    assert format_french_journal_lines(driver) == [expected_start_line]

    driver("clear Krag fatigued")
    assert format_french_journal_lines(driver) == [expected_end_line]


@pytest.mark.parametrize(
    ("ruleset_name", "script", "expected"),
    [
        ("biohazard", "add Jill; viser Jill; round; viser Jill", "Jill vise encore : +2"),
        ("biohazard", "add Jill hp=1/20; dice 3 3; test Jill AGL", "Danger (rouge) -4"),
        ("pirate", "add Anne hp=1/40; nap", "10 % de 40 = 4"),
        ("galactic", "add Krag; set Krag seuil=12", "10+CON+FOR → 12"),
        ("galactic", "add Ixa secouriste dé de vie=d6; set Ixa dé de vie=d8", "dé de vie d6 → d8"),
        ("5e", "add Troll; set Troll traits=magic_resistance", "résistance à la magie"),
    ],
)
def test_french_journal_uses_ruleset_labels(ruleset_name, script, expected):
    driver = GameDriver(ruleset_name, script)
    assert expected in format_french_journal_lines(driver)[-1]
