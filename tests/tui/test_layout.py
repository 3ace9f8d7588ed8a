"""Tests of the board layout, panels, themes and text wrapping."""

import re

import pytest
from rich.cells import cell_len
from rich.color import Color

from tests.driver import PROJECT_ROOT, write_file
from tracker.session.encounter_files import list_example_files
from tracker.storage.themes import collect_theme_paths_by_name, load_theme
from tracker.tui.components.line_editor import LineEditor
from tracker.tui.components.styled_text import style_text, wrap_line
from tracker.tui.widgets.layout import compute_left_column_width

BOARDING_PATH = PROJECT_ROOT / "saves" / "boarding.toml"
COLOR_ROLES = ("text", "quiet", "accent", "good", "caution", "warning", "danger", "party", "ally", "foe")
WCAG_AA_CONTRAST_RATIO = 4.5
WCAG_AAA_CONTRAST_RATIO = 7


def list_right_column_lines(screen):
    """Return the lines of `screen` without the left column, which holds the initiative list."""
    column_count, _ = screen.size
    return [line[compute_left_column_width(column_count) :] for line in screen.lines]


def compute_luminance(color):
    """Return the WCAG relative luminance of `color`."""
    red, green, blue = (
        channel / 12.92 if channel <= 0.04045 else ((channel + 0.055) / 1.055) ** 2.4
        for channel in Color.parse(color).triplet.normalized
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def compute_contrast_ratio(first_color, second_color):
    """Return the WCAG contrast ratio of `first_color` and `second_color`."""
    darker, lighter = sorted([compute_luminance(first_color), compute_luminance(second_color)])
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("language", ["en", "fr"])
def test_panels_are_not_truncated_at_80_by_24(open_screen, language):
    screen = open_screen(file=list_example_files(language)[0], size=(80, 24), language=language)
    screen.press_keys("nrrr")
    combatants = screen.model.controller.state.encounter.combatants
    note_prefixes = [combatant.notes[:20] for combatant in combatants if combatant.notes]
    for combatant in combatants:
        screen.press_keys(f"/{combatant.name}<enter>")
        text = screen.text_with_odds
        assert f"┏ {combatant.name} " in text
        for name in screen.game.turn_order:
            assert name in text
        # Only notes and the initiative list may be truncated.
        truncated_lines = [line for line in list_right_column_lines(screen) if "…" in line]
        assert [line for line in truncated_lines if not any(prefix in line for prefix in note_prefixes)] == []


def test_twelve_panels_fit_at_160_by_48(open_screen):
    screen = open_screen(
        "add Pirate x12 hp=40 minion=no; poison @all; maim p1,p5,p9,p12 leg; damage p2,p6 45", size=(160, 48)
    )
    assert screen.text.count("/40") == 12


def test_active_and_selected_combatants_stay_visible_in_large_encounter(open_screen):
    screen = open_screen("add Orc x200 init=1 minion=no; start; damage o100 12; poison o199", size=(80, 24))
    screen.press_keys("<end>")
    assert screen.list_missing("►  1 Orc 1 ", "╭ Orc 1 ", "┏ Orc 200 ", "Orc 199 ", "1 in danger") == []


def test_names_render_literally_and_preserve_line_width(open_screen):
    names = ["[/b]Léa", "{name}", "侍の太郎", "[red]x[/]", "🐉 Smaug"]
    screen = open_screen(";".join(f"add {name}; poison {name}" for name in names), size=(160, 48))
    for name in names:
        assert screen.text.count(name) >= 3
    assert {cell_len(line) for line in screen.lines} == {160}


def test_prognosis_is_never_stale(open_screen):
    screen = open_screen(file=BOARDING_PATH)
    screen.press_keys("n")
    assert "dies in 12 rounds, mutilation" in screen.text_with_odds
    screen.press_keys("r")
    assert "dies in 12" not in screen.text
    assert "dies in 11 rounds" in screen.text_with_odds
    screen.press_keys("<home><enter>")
    assert screen.list_missing("Chance of death", "█", "It ends with first aid") == []


def test_upcoming_timers_are_sorted_by_due_time(open_screen):
    text = open_screen("add A; add B; add C; poison A; damage B 3 temp; damage C 10").text
    assert text.index("0:10 C bleeds") < text.index("1:00 B recovers a little") < text.index("5:00 A: poison roll")


@pytest.mark.parametrize(
    ("ruleset_name", "script", "expected_text"),
    [
        ("galactic", "add A hp=30 con=+20; damage A 30", "wounds ■□□□□ · threshold 30 · d12"),
        ("pirate", "add A; maim A leg", "one leg lost (peg leg)"),
        ("biohazard", "add A hp=4/20", "Danger (red)"),
        ("house", "add A; damage A 15", "†-20 ▓"),
    ],
)
def test_each_ruleset_has_own_panel_content_and_theme(open_screen, directories, ruleset_name, script, expected_text):
    screen = open_screen(script, ruleset_name)
    assert expected_text in screen.text
    assert screen.model.theme == load_theme(directories, ruleset_name)


def test_theme_menu_reports_invalid_theme_and_applies_valid_one(open_screen, directories):
    write_file(directories.themes_directory / "mine.toml", '[colors]\naccent = "#F0A"')
    write_file(directories.themes_directory / "broken.toml", '[colors]\naccent = "pinkish"')
    screen = open_screen("add A")
    screen.press_keys("T")
    assert "“pinkish” is not a colour" in screen.text
    screen.press_keys("mine")
    assert screen.model.theme.accent == "#ff00aa"
    screen.press_keys("<enter>")
    reopened_screen = open_screen("add A")
    assert reopened_screen.model.theme.accent == "#ff00aa"


def test_themes_meet_wcag_contrast_ratio(directories):
    for theme_name in collect_theme_paths_by_name(directories):
        theme = load_theme(directories, theme_name)
        min_ratio = WCAG_AAA_CONTRAST_RATIO if theme_name == "contrast" else WCAG_AA_CONTRAST_RATIO
        for role in COLOR_ROLES:
            ratio = compute_contrast_ratio(theme.background, getattr(theme, role))
            assert ratio >= min_ratio, f"color {role!r} of theme {theme_name!r} has too little contrast"


def test_most_urgent_combatant_stays_visible_at_80_by_24(open_screen):
    screen = open_screen(file=BOARDING_PATH, size=(80, 24))
    screen.press_keys("nrrcst<tab>3<enter>cprone<enter>:maim bruno leg<enter><end>")
    assert screen.list_missing("HELP FIRST", "ACTING", "┏ Yann") == []


def test_layout_is_restored_after_resizing_through_small_sizes(open_screen):
    screen = open_screen(file=BOARDING_PATH)
    text_before = screen.text_with_odds
    for column_count, row_count in [(1, 1), (2, 4), (5, 7), (9, 1), (13, 12), (21, 4), (34, 7), (44, 12), (120, 40)]:
        screen.resize_terminal(column_count, row_count)
        assert len(screen.lines) == row_count
    assert screen.text_with_odds == text_before


def test_dying_party_member_is_visible_among_sixty_combatants(open_screen):
    screen = open_screen("add Orc x59 init=9; add Anne side=party init=1; start; damage Anne 12", size=(80, 24))
    assert screen.list_missing("╭ Anne ", "HELP FIRST", "ACTING", "↕ 49 more") == []


def test_banner_skips_minion_death_and_expires_after_leader_death(open_screen):
    screen = open_screen("add Anne side=party init=9; add Rat x3 init=5; add Boss init=1; start")
    screen.press_keys("dr1 99<enter>")
    assert "Rat 1 dies" in screen.text
    assert "◆" not in screen.text
    screen.press_keys("dboss 99<enter>")
    assert "◆ Boss dies" in screen.text
    screen.press_keys("nn")
    assert "◆" not in screen.text


@pytest.mark.parametrize(
    "keys", ["", "<enter>", "e", "l", "b", "c", "KB", "o", "M<enter>", "?x", "/", "n", "d99<enter>"]
)
def test_user_text_renders_literally_on_every_page(open_screen, keys):
    name = "[/b]{0}%s"
    screen = open_screen(f'title {name}; add {name} side=party notes={name} attacks="{name} 50% 1"; effect @all {name}')
    screen.press_keys(keys)
    assert name in screen.text


def test_selected_combatant_has_panel_when_all_are_in_danger(open_screen):
    assert "┏ P 1 " in open_screen("add P x30 side=party hp=30; poison @all", size=(80, 24)).text


def test_formula_error_is_displayed_instead_of_raised(open_screen):
    assert "serious wounds: 1000000010 is out" in open_screen("add A con=+1000000000", "galactic").text


def test_panel_describes_forced_die(open_screen):
    assert "d12 on STR, DEX, CON" in open_screen("add Ada; effect Ada wounded", "galactic").text


def test_panel_describes_mutilation(open_screen):
    screen = open_screen("add Ann; maim Ann hand; maim Ann arm", "pirate")
    assert screen.list_missing("one hand lost (hook)", "cannot hold a weapon") == []


def test_wrap_keeps_french_punctuation_with_its_word():
    rows = wrap_line(style_text("fin de l’état « étourdi » ; suite"), 16)
    assert [str(row).strip() for row in rows] == ["fin de l’état", "« étourdi » ;", "suite"]


def test_dead_active_combatant_is_not_labeled_acting(open_screen):
    screen = open_screen("add Anne party init=9; add Orc init=1; start; kill Anne")
    screen.press_keys("<home>")
    assert "DEAD" in screen.text
    assert "ACTING" not in screen.text


def test_combatant_without_panel_gets_clickable_chip(open_screen):
    script = (
        "add Hero x4 side=party hp=30; add Ogre x2 hp=50 minion=no; add Rat x9 hp=3; start; damage h2 31; damage o1 5"
    )
    screen = open_screen(script, size=(80, 24))
    assert screen.list_missing("HELP FIRST", "Ogre 1 45/50") == []
    assert not re.search(r"and \d+ more", screen.text.partition("Journal")[0])
    screen.click_text("Ogre 1 45/50")
    assert screen.selected_name == "Ogre 1"


@pytest.mark.parametrize("combatant_count", [30, 300])
def test_overflow_count_covers_unlisted_combatants(open_screen, combatant_count):
    screen = open_screen(f"add Pirate x{combatant_count} minion=no hp=d1000", size=(80, 24))
    panels_text, _, _ = "\n".join(list_right_column_lines(screen)).partition("Journal")
    overflow_count = int(re.search(r"and (\d+) more", panels_text)[1])
    assert panels_text.count("Pirate") + overflow_count == combatant_count


def test_default_attack_target_is_labeled(open_screen):
    screen = open_screen('add Anne side=party init=9 attacks="Sabre +4 1d8"; add Orc init=1 defense=10; start')
    assert re.search(r"Orc ─+ TARGET", screen.text)


def test_initiative_list_counts_overflowing_conditions(open_screen):
    screen = open_screen("add Anne; effect Anne prone; effect Anne stunned; effect Anne surprised", size=(80, 24))
    assert "Anne prone, +2" in screen.text


def test_form_displays_and_parses_translated_values(open_screen):
    screen = open_screen('add Anne resist=fire,cold counters="hit_dice 1, potion 2"', "5e", language="fr")
    screen.press_keys("e")
    assert screen.list_missing("feu, froid", "dés de vie 1, potion 2") == []
    screen.click_text("feu, froid")
    screen.press_keys("<end>, acide")
    screen.click_text("dés de vie 1")
    screen.press_keys("<backspace>5<enter>")
    assert screen.game["Anne"]["counters"] == {"hit_dice": 1, "potion": 5}
    assert "feu, froid → feu, froid, acide" in screen.text


def test_dead_marker_is_excluded_from_side_counts(open_screen):
    assert "1 v 1" in open_screen("add Anne side=party; add Orc; add Fire; kill Fire; set Fire marker=yes").text


def test_journal_scroll_offset_is_clamped_at_oldest_entry(open_screen):
    screen = open_screen("add Anne; " + "; ".join(f"note line {number}" for number in range(40)), size=(80, 24))
    for _ in range(12):
        screen.press_keys("<pageup>")
        oldest_page = screen.text  # read on every iteration, so that each key is followed by a render
    screen.press_keys("<pagedown>")
    assert screen.text != oldest_page


def test_combatant_with_most_failed_death_saves_has_panel(open_screen):
    script = "add Hero x4 side=party hp=12; add Orc x9 minion=no; start; damage h1,h2,h3 12; give h1 failures 2"
    assert "failures ●●○" in open_screen(script, "5e", size=(80, 24)).text


def test_foe_panel_shows_vulnerabilities_and_zero_hp_after_kill(open_screen):
    screen = open_screen("add Troll hp=84 vulnerable=fire and acid", "5e")
    assert "vulnerable: fire, acid" in screen.text
    assert "hit dice" not in screen.text
    screen.press_keys(":kill troll<enter>")
    assert "┃ 0/84" in screen.text


def test_chips_group_by_side_and_keep_count_and_hp_when_truncated(open_screen):
    guard_name = "Guard of the northern gate of the old citadel"
    script = f'add Anne side=party; add "{guard_name}" x5 side=ally hp=13; add "{guard_name}" x4 hp=13'
    text = open_screen(script + "; add Rat x12", size=(80, 24)).text
    assert "… ×2 13/13" in text
    assert "… ×4 13/13" in text
    assert "Rat ×12 10/10" in text


def test_effect_with_zero_value_shows_zero_modifier(open_screen):
    assert open_screen("add Ann; effect Ann rallied value=0 attack=+value", "5e").text.count("attack +0") == 2


def test_click_selects_squad_member(open_screen):
    screen = open_screen("add Ann party; add Rat x3 squad hp=9; damage r3 2")
    screen.click_text("■■·  7")  # the gauge of Rat 3, at 9 - 2 HP
    assert screen.selected_name == "Rat 3"


def test_narrow_sheet_shows_all_saving_throws(open_screen):
    screen = open_screen("", "5e", size=(80, 24), language="fr")
    screen.press_keys("Bdragon-tortue")
    assert screen.list_missing("CHA", "JS DEX", "JS CON", "JS SAG", "+11") == []


def test_cursor_highlights_wide_character_in_scrolled_line():
    editor = LineEditor("a" * 30 + "龍之介")
    editor.cursor_index = 30
    assert [run.text for run in editor.render_visible_text(20).runs if run.styles == "reverse"] == ["龍"]


def test_wrap_accounts_for_leading_wide_characters():
    rows = wrap_line(style_text("龍之介 hits the orc"), 14, 2)
    assert [str(row).rstrip() for row in rows] == ["龍之介 hits", "  the orc"]
