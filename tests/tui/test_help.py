"""Tests of the help page and the command palette."""

import pytest

from tests.driver import write_file


@pytest.mark.parametrize("language", ["en", "fr"])
def test_help_summary_fits_on_one_page(open_screen, language):
    screen = open_screen("add Anne", size=(80, 24), language=language)
    screen.press_keys("?")
    first_page = screen.text
    assert "Ctrl+P" in first_page
    screen.press_keys("<pagedown>")
    assert screen.text == first_page


@pytest.mark.parametrize(
    ("query", "expected_text"),
    [("forum", "Copy a post"), ("export", "recap [FILE]"), ("BLEED", "Rules"), ("qqq", "Nothing matches.")],
)
def test_help_search_covers_keys_commands_and_rules(open_screen, query, expected_text):
    screen = open_screen("add Anne")
    screen.press_keys(f"?{query}")
    assert expected_text in screen.text


def test_help_omits_commands_of_other_rulesets(open_screen):
    screen = open_screen("add Anne", "5e")
    screen.press_keys("?maim")
    assert "Nothing matches." in screen.text


@pytest.mark.parametrize(("language", "query"), [("en", "export"), ("fr", "exporter")])
def test_palette_finds_action_by_synonym(open_screen, tmp_path, language, query):
    screen = open_screen("add Anne; damage Anne 3", language=language)
    screen.press_keys(f"<ctrl+p>{query}<enter>story.md<enter>")
    assert "Anne" in (tmp_path / "story.md").read_text("utf-8")


def test_help_uses_ruleset_values(open_screen):
    write_file("mine.toml", 'extends = "basic"\npoison = { enabled = true, every = "7m", check = "3d8 < 11" }')
    screen = open_screen("", "mine.toml")
    screen.press_keys("?poison")
    assert "Every 7 min, until cured, the victim checks 3d8 < 11" in screen.text


def test_help_search_ignores_style_markup(open_screen):
    screen = open_screen("add Ann")
    screen.press_keys("?bold")
    assert "Nothing matches" in screen.text


def test_paste_in_palette_selects_first_match(open_screen):
    screen = open_screen("add Anne")
    screen.press_keys("<ctrl+p>d")
    typed_text = screen.text
    screen.press_keys("<escape><ctrl+p><down><down>")
    screen.paste_text("d")
    assert screen.text == typed_text
