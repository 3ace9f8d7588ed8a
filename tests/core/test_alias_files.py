"""The alias files, and the absence of aliases from the source."""

import ast
import re
from pathlib import Path

import pytest

import tracker
from tracker.core.i18n.alias_files import read_spellings
from tracker.rulesets.registry import PLUGIN_CLASSES

PACKAGE_DIRECTORY = Path(tracker.__file__).parent
ALIAS_STRING_PATTERN = re.compile(r"[^|\\\[\]?*+^$]+(?:\|[^|\\\[\]?*+^$]+)+")
# The functions and constants that take a regular expression, or a message with a placeholder such as "NAME|FILE".
EXEMPT_NAME_PATTERN = re.compile(r"_|re\.\w+|_compile_pattern|\w+_(?:REGEX|REGEXES|PATTERN)")


def flatten_spellings(section, prefix=""):
    spellings = {}
    for key, value in section.items():
        is_table = isinstance(value, dict) and value
        spellings |= flatten_spellings(value, f"{prefix}{key}.") if is_table else {prefix + key: value}
    return spellings


def iter_alias_strings(node):
    match node:
        case ast.Call(func=name) | ast.Assign(targets=[name]) if EXEMPT_NAME_PATTERN.fullmatch(ast.unparse(name)):
            return
        case ast.Expr(value=ast.Constant()) | ast.JoinedStr():
            return
        case ast.Constant(value=str(text)) if ALIAS_STRING_PATTERN.fullmatch(text):
            yield text
    for child in ast.iter_child_nodes(node):
        yield from iter_alias_strings(child)


def test_languages_have_same_ids():
    assert flatten_spellings(read_spellings("en")).keys() == flatten_spellings(read_spellings("fr")).keys()


@pytest.mark.parametrize("language", ["en", "fr"])
def test_every_id_has_list_of_spellings(language):
    for key, spellings in flatten_spellings(read_spellings(language)).items():
        if spellings != {}:
            assert isinstance(spellings, list) and spellings, key
            assert all(spelling and "|" not in spelling for spelling in spellings), key


def test_plugin_terms_belong_to_registered_plugins():
    assert read_spellings("en")["plugin"].keys() <= {plugin_class.key for plugin_class in PLUGIN_CLASSES}


def test_source_has_no_alias_string():
    alias_strings = [
        (path.name, text)
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        for text in iter_alias_strings(ast.parse(path.read_bytes()))
    ]
    assert alias_strings == []


def test_alias_string_is_detected():
    source = 'flag = Flag("now|maintenant")\nmatch = re.search("close|contact", text)'
    assert list(iter_alias_strings(ast.parse(source))) == ["now|maintenant"]
