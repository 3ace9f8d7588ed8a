"""Reading and writing of config.toml, which sets the language, theme, dice mode and key bindings."""

import locale
import os
import sys
from collections.abc import Mapping

from msgspec import Struct
lazy import tomlkit

from tracker.core.dice.answers import DiceMode
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.aliases import AliasTable
from tracker.core.i18n.messages import Message
from tracker.core.i18n.normalization import normalize_whitespace, truncate_text
from tracker.core.text.numbers import parse_integer
from tracker.core.text.suggestions import build_value_error
from tracker.engine.game_terms import YES_NO_ALIASES
from tracker.storage.directories import AppDirectories
from tracker.storage.file_decoding import parse_toml, replace_toml_no_break_spaces
from tracker.storage.files import read_text_if_exists, read_toml, wrap_file_errors, write_atomically

_KEY_ALIASES = get_alias_table("settings_key")
LANGUAGE_ALIASES = get_alias_table("language")
DICE_MODE_ALIASES = get_alias_table("dice_mode")


class Settings(Struct):
    """The values of config.toml, and the errors found while loading it."""

    lang: str = ""
    theme: str = ""
    dice: DiceMode = DiceMode.AUTO
    # Whether a bare number at the dice prompt is a player's total rather than a die face.
    totals: bool = False
    # Whether the players see a description of each foe's health.
    foe_health: bool = True
    web_host: str = ""
    web_port: int | None = None
    keys: dict[str, tuple[str, ...]] = {}
    load_errors: list[Message] = []


def detect_system_language() -> str:
    """Return "fr" if the system language is French, and "en" otherwise."""
    locale_names = (os.environ.get(variable) for variable in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    locale_name = next(filter(None, locale_names), None) or _get_windows_display_language()
    return "fr" if locale_name.lower().startswith("fr") else "en"


def _get_windows_display_language() -> str:
    """Return the Windows UI language, or "" on other platforms. The locale sets only date and number formats."""
    if sys.platform == "win32":
        import ctypes

        return locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultUILanguage(), "")
    return ""


def load_settings(directories: AppDirectories) -> Settings:
    """Return the user's settings. An invalid setting is reported in `load_errors`, and the others still apply."""
    path = directories.settings_path
    try:
        with wrap_file_errors(path):
            document = read_toml(path) if path.is_file() else {}
    except UserError as error:
        return Settings(load_errors=[error.message])
    settings = Settings()
    for raw_key, value in document.items():
        try:
            with wrap_file_errors(path), prefix_errors(truncate_text(raw_key)):
                _apply_setting(settings, _KEY_ALIASES.find_id(raw_key), value)
        except UserError as error:
            settings.load_errors.append(error.message)
    return settings


def _apply_setting(settings: Settings, key: str | None, value: object) -> None:
    if key == "keys" and isinstance(value, Mapping):
        settings.keys = {
            action: tuple(map(str, keys if isinstance(keys, list) else [keys])) for action, keys in value.items()
        }
    elif key == "lang":
        settings.lang = _parse_choice(LANGUAGE_ALIASES, value)
    elif key == "dice":
        settings.dice = DiceMode(_parse_choice(DICE_MODE_ALIASES, value))
    elif key in ("totals", "foe_health"):
        setattr(settings, key, _parse_choice(YES_NO_ALIASES, value) == "yes")
    elif key == "theme":
        settings.theme = normalize_whitespace(str(value))
    elif key == "web_host":
        settings.web_host = normalize_whitespace(str(value))
    elif key == "web_port":
        settings.web_port = parse_integer(str(value), 0)
    else:
        raise UserError(
            "unknown key: expected {expected:or}.",
            expected=["lang", "theme", "dice", "totals", "foe_health", "web_host", "web_port", "[keys]"],
        )


def _parse_choice(aliases: AliasTable, value: object) -> str:
    if choice_id := aliases.find_id(str(value)):
        return choice_id
    raise build_value_error(value, *aliases.ids)


def save_setting(directories: AppDirectories, key: str, value: str | bool) -> None:
    """Set `key` to `value` in config.toml, preserving the rest of the file."""
    path = directories.settings_path
    with wrap_file_errors(path):
        text = read_text_if_exists(path)
        parse_toml(text)  # raises on an invalid file, which must not be overwritten
        document = tomlkit.parse(replace_toml_no_break_spaces(text))
        stored_key = next((raw_key for raw_key in document if _KEY_ALIASES.find_id(raw_key) == key), key)
        document[stored_key] = value
        write_atomically(path, tomlkit.dumps(document).encode())
