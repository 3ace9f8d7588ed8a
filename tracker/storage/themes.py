"""Loading of the bundled themes and the user's themes."""

import re
from functools import cache
from pathlib import Path

from msgspec import Struct

from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import Message, _
from tracker.core.i18n.normalization import normalize_keyword, truncate_text
from tracker.core.text.decoding import decode_value
from tracker.core.text.suggestions import build_unknown_name_error, build_value_error
from tracker.engine.ruleset import Ruleset
from tracker.storage.directories import AppDirectories, get_bundled_directory, list_toml_files
from tracker.storage.files import read_toml, wrap_file_errors

DEFAULT_THEME_NAME = "house"
THEME_ALIASES = get_alias_table("theme")
_KEY_ALIASES = get_alias_table("theme_key")
_HEX_COLOR_PATTERN = re.compile(r"#([0-9a-f]{3}|[0-9a-f]{6})")
_HEX_DIGIT_COUNT = 6


class Theme(Struct, frozen=True, forbid_unknown_fields=True):
    """The `#rrggbb` color of each role. The field names are the keys of a theme file."""

    background: str
    surface: str
    selection: str
    text: str
    quiet: str
    border: str
    accent: str
    good: str
    caution: str
    warning: str
    danger: str
    party: str
    ally: str
    foe: str


def collect_theme_paths_by_name(directories: AppDirectories) -> dict[str, Path]:
    """Return the theme paths by name. A user's theme overrides a bundled theme of the same name."""
    return _index_theme_files(get_bundled_directory("themes")) | _index_theme_files(directories.themes_directory)


def _index_theme_files(directory: Path) -> dict[str, Path]:
    return {path.stem: path for path in list_toml_files(directory)}


def load_theme(directories: AppDirectories, name: str) -> Theme:
    """Return the theme called `name`. Raise `UserError` if it is unknown or invalid."""
    paths_by_name = collect_theme_paths_by_name(directories)
    path = paths_by_name.get(THEME_ALIASES.find_id(name, paths_by_name) or "")
    if not path:
        raise build_unknown_name_error(
            _("“{word}” is not a theme."), name, paths_by_name, _("There are: {known}.", known=list(paths_by_name))
        )
    with wrap_file_errors(path):
        return decode_value(_read_merged_theme_colors(path), Theme, key_path="colors")


@cache
def load_default_theme() -> Theme:
    return Theme(**_read_merged_theme_colors(get_bundled_directory("themes") / f"{DEFAULT_THEME_NAME}.toml"))


def _read_merged_theme_colors(path: Path) -> dict[str, str]:
    """Return the colors of the theme file `path`, merged over those of the bundled theme that it extends."""
    document = {_KEY_ALIASES.find_id(key) or key: value for key, value in read_toml(path).items()}
    bundled_directory = get_bundled_directory("themes")
    colors = {}
    if path.parent != bundled_directory:
        bundled_paths = _index_theme_files(bundled_directory)
        base_name = document.pop("extends", DEFAULT_THEME_NAME)
        base_path = bundled_paths.get(THEME_ALIASES.find_id(str(base_name), bundled_paths) or "")
        if not base_path:
            raise build_value_error(base_name, *bundled_paths).with_location("extends")
        colors = _read_merged_theme_colors(base_path)
    for key, text in decode_value(document.pop("colors", {}), dict[str, str], key_path="colors").items():
        colors[normalize_keyword(key)] = _parse_color(key, text)
    if document:
        error = UserError("unknown key: expected {expected:or}.", expected=["extends", "[colors]"])
        raise error.with_location(truncate_text(min(document)))
    return colors


def _parse_color(key: str, text: str) -> str:
    """Return the `#rgb` or `#rrggbb` color `text` as `#rrggbb`. Raise a `UserError` for `key` if it is invalid."""
    match = _HEX_COLOR_PATTERN.fullmatch(text.strip().lower())
    if not match:
        error = UserError("“{text}” is not a colour: write it like #ffcc00.", text=truncate_text(text))
        raise error.with_location(f"colors.{key}")
    digits = match[1]
    repeat_count = _HEX_DIGIT_COUNT // len(digits)
    return "#" + "".join(digit * repeat_count for digit in digits)


def load_theme_with_fallback(
    directories: AppDirectories, theme_name: str, ruleset: Ruleset | None
) -> tuple[Theme, list[Message]]:
    """Return the first valid theme among `theme_name`, that of `ruleset` and the default, and a warning per failure."""
    warnings: list[Message] = []
    for name in dict.fromkeys([theme_name, ruleset.config.theme if ruleset else DEFAULT_THEME_NAME]):
        if name in ("", "auto"):
            continue
        try:
            return load_theme(directories, name), warnings
        except UserError as error:
            warnings.append(_("This theme is skipped. {reason}", reason=error.message))
    return load_default_theme(), warnings
