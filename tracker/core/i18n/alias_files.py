"""The built-in alias tables, which are read from one file per language in `spellings/`."""

import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import tomli

from tracker.core.i18n.aliases import AliasTable

_SPELLINGS_DIRECTORY = Path(__file__).parent / "spellings"


@cache
def read_spellings(language: str) -> Mapping[str, Any]:
    return tomli.loads((_SPELLINGS_DIRECTORY / f"{language}.toml").read_text(encoding="utf-8"))


def _get_section(language: str, dotted_name: str) -> Mapping[str, Any]:
    section = read_spellings(language)
    for key in dotted_name.split("."):
        section = section[key]
    return section


@cache
def get_alias_table(table_name: str) -> AliasTable:
    """Return the table `table_name`, such as "side" or "term.stat", with the spellings of both languages."""
    french_spellings = _get_section("fr", table_name)
    entries = {}
    for key, (english_label, *english_aliases) in _get_section("en", table_name).items():
        french_label, *french_aliases = french_spellings[key]
        # `omit_defaults` compares by identity, so an id must be the same object as the equal literal in the source.
        entries[sys.intern(key)] = "|".join((english_label, french_label, *english_aliases, *french_aliases))
    return AliasTable(entries)


def get_nested_alias_tables(section_name: str) -> dict[str, AliasTable]:
    """Return the tables under `section_name`, such as "term", by key."""
    return {key: get_alias_table(f"{section_name}.{key}") for key in _get_section("en", section_name)}


def get_plugin_alias_tables(plugin_key: str) -> dict[str, AliasTable]:
    """Return the terms of the plugin `plugin_key` by category. A plugin need not have any."""
    return get_nested_alias_tables(f"plugin.{plugin_key}") if plugin_key in _get_section("en", "plugin") else {}
