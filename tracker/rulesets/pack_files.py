"""The files of the built-in packs."""

from functools import cache
from pathlib import Path

import tomli

from tracker.engine.schema import TomlDocument

_PACKS_DIRECTORY = Path(__file__).parent / "packs"
# The files of a pack that a ruleset is built from, in order. Its monsters are read on first use.
_RULE_FILE_STEMS = ("rules", "abilities", "spells", "classes", "equipment")


def read_data_file(relative_stem: str) -> TomlDocument:
    return tomli.loads((_PACKS_DIRECTORY / f"{relative_stem}.toml").read_text(encoding="utf-8"))


def has_pack_file(pack_name: str, stem: str) -> bool:
    return (_PACKS_DIRECTORY / pack_name / f"{stem}.toml").is_file()


def read_rule_files(pack_name: str) -> list[TomlDocument]:
    return [read_data_file(f"{pack_name}/{stem}") for stem in _RULE_FILE_STEMS if has_pack_file(pack_name, stem)]


@cache
def read_optional_pack_file(pack_name: str, stem: str) -> TomlDocument:
    """Return the cached file `stem` of a pack, or an empty document if the pack has none."""
    return read_data_file(f"{pack_name}/{stem}") if has_pack_file(pack_name, stem) else {}
