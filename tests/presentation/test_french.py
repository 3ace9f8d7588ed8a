"""Tests the French message catalog and language selection."""

import io
import re
from string import Formatter

import pytest
from babel.messages.mofile import read_mo

from scripts import translations
from tests.driver import write_file
from tracker.core.i18n.messages import _, ngettext
from tracker.presentation.translator import get_translator

CATALOG = translations.read_catalog()
GENDER_AGREEMENT_PATTERN = re.compile(r"\{combatant\} (?:n’)?est (?:pas )?(?:\w+é|mort)\b")


def list_plural_forms(value):
    """Return the forms of a message id or translation, which is a string or a sequence of plural forms."""
    return [value] if isinstance(value, str) else list(value)


def is_translated(message_id):
    return message_id in CATALOG and all(list_plural_forms(CATALOG[message_id].string))


def parse_compiled_messages(mo_data):
    """Return the translation of each message in `mo_data`, as (id, translation) pairs."""
    with io.BytesIO(mo_data) as file:
        return [(message.id, message.string) for message in read_mo(file) if message.id]


def parse_format_fields(template):
    return {(name, format_spec) for _literal, name, format_spec, _conversion in Formatter().parse(template) if name}


def test_every_message_is_translated():
    assert [message_id for message_id in translations.extract_messages() if not is_translated(message_id)] == []


def test_compiled_catalog_is_up_to_date():
    expected = parse_compiled_messages(translations.compile_catalog(CATALOG))
    assert parse_compiled_messages(translations.MO_PATH.read_bytes()) == expected


def test_translations_preserve_format_fields():
    mismatched_messages = [
        english
        for message in CATALOG
        if message.id
        for english, french in zip(list_plural_forms(message.id), list_plural_forms(message.string), strict=True)
        if parse_format_fields(english) != parse_format_fields(french)
    ]
    assert mismatched_messages == []


def test_translations_do_not_depend_on_combatant_gender():
    french_texts = [text for message in CATALOG for text in list_plural_forms(message.string)]
    assert [text for text in french_texts if GENDER_AGREEMENT_PATTERN.search(text)] == []


@pytest.mark.parametrize(
    ("count", "expected_english", "expected_french"), [(0, "0 rounds", "0 round"), (2, "2 rounds", "2 rounds")]
)
def test_plural_form_depends_on_language(count, expected_english, expected_french):
    message = ngettext("{n} round", "{n} rounds", count)
    assert get_translator("en")(message) == expected_english
    assert get_translator("fr")(message) == expected_french


def test_language_precedence_is_option_then_setting_then_environment(run_cli, directories, monkeypatch):
    def get_undo_error(*options):
        monkeypatch.setenv("LANGUAGE", "fr_FR.UTF-8")
        return run_cli("run", "-", *options, script="undo").err

    assert "rien à annuler" in get_undo_error()
    write_file(directories.settings_path, 'Langue = "English"')
    assert "nothing to undo" in get_undo_error()
    assert "rien à annuler" in get_undo_error("--lang", "fr")


def test_cli_help_is_translated(run_cli):
    assert "affiche cette aide" in run_cli("run", "--lang", "fr", "--help").out


def test_cli_usage_error_is_translated(run_cli):
    assert "il manque ces arguments" in run_cli("run", "--lang", "fr").err


@pytest.mark.parametrize(("name", "expected"), [("Élise", "d’Élise"), ("Yann", "de Yann"), ("ABC", "de ABC")])
def test_elision_of_de_depends_on_name(name, expected):
    assert get_translator("fr")(_("on {name}’s turn", name=name)) == f"au tour {expected}"
