"""Tests the `post` command, which formats recent events for a chat or a forum."""

import re

import pytest
from markdown_it import MarkdownIt

from tests.driver import GameDriver

DISCORD_MAX_MESSAGE_LENGTH = 2000


def create_post(driver, markup_format=""):
    return "\n".join(driver(f"post {markup_format}").reply.post_parts)


def test_post_covers_only_events_since_previous_post():
    driver = GameDriver("basic", 'add Ann party init=2 attacks="Axe +1 3"; add Orc init=1; start; attack Orc hit')
    assert "Ann hits Orc with Axe" in create_post(driver)

    driver("damage Ann 4")
    second_post = create_post(driver)
    assert "Axe" not in second_post
    assert "Ann takes 4" in second_post
    assert "6/10 HP" in second_post

    driver("undo")  # This undoes the second post, so its events are unposted again.
    assert create_post(driver) == second_post


@pytest.mark.parametrize("markup_format", ["markdown", "bbcode", "text"])
def test_long_post_is_split_between_lines_within_discord_limit(markup_format):
    driver = GameDriver("basic", f"add {'Sailor*' * 9} x90 party; damage @all 1")
    parts = driver(f"post {markup_format}").reply.post_parts
    assert len(parts) > 3
    for part in parts:
        assert 0 < len(part) <= DISCORD_MAX_MESSAGE_LENGTH
    complete_lines = [line for part in parts for line in part.splitlines() if line.endswith(("10 → 9", "9/10 HP"))]
    assert len(complete_lines) == 2 * 90  # A damage line and a status line for each combatant.


@pytest.mark.parametrize("name", ["*Bob*", "[a](b)", "<b>x</b>", "# Chief", "`x` | _y_", "~~z~~", "http://a.b"])
def test_post_escapes_markdown_in_names(name):
    driver = GameDriver("basic", f'title {name}; add "{name}" party; effect @all "{name}"; kill @all')
    block_tokens = MarkdownIt().enable("strikethrough").parse(create_post(driver))
    inline_tokens = [child for token in block_tokens for child in token.children or ()]
    assert {token.type for token in inline_tokens} == {"text", "strong_open", "strong_close"}
    assert f"{name} dies" in [token.content for token in inline_tokens]


def test_post_escapes_bbcode_in_names():
    driver = GameDriver("basic", 'title [img]x[/img]; add "[url=x]Bob[/url]" party; effect @all [s]; damage @all 1')
    tag_names = set(re.findall(r"\[/?(\w+)", create_post(driver, "bbcode")))
    assert tag_names == {"b", "u"}


@pytest.mark.parametrize("markup_format", ["markdown", "bbcode", "text"])
def test_post_escapes_mentions_in_names(markup_format):
    driver = GameDriver("basic", 'add "Hey @everyone" party; kill @party')
    assert "@everyone" not in create_post(driver, markup_format)


def test_post_in_script_prints_to_stdout(run_cli):
    assert "[b]Ann[/b] · 7/10 HP" in run_cli("run", "-", script="add Ann party\ndamage Ann 3\npost bbcode").out
