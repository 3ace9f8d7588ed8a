"""The locations of the user's files and of the bundled files."""

import os
import re
import unicodedata
import zlib
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from msgspec import Struct
lazy import platformdirs

from tracker.core.i18n.normalization import normalize_keyword
from tracker.storage.files import is_windows_device_name

_APP_NAME = "combat-tracker"
# In characters of up to 4 bytes each. A file name is limited to 255 bytes, including its suffixes.
_MAX_READABLE_STEM_LENGTH = 40
_MAX_SLUG_LENGTH = 60


class AppDirectories(Struct, frozen=True):
    """The user's data and configuration directories, and the paths inside them."""

    data_directory: Path
    config_directory: Path

    @classmethod
    def from_environment(cls) -> AppDirectories:
        """Use `TRACKER_HOME` for both directories if it is set, and the platform's defaults otherwise."""
        if tracker_home := os.environ.get("TRACKER_HOME"):
            path = Path(tracker_home).expanduser().absolute()
            return cls(path, path)
        return cls(
            platformdirs.user_data_path(_APP_NAME, appauthor=False),
            platformdirs.user_config_path(_APP_NAME, appauthor=False),
        )

    @property
    def saves_directory(self) -> Path:
        return self.data_directory / "saves"

    @property
    def scenes_directory(self) -> Path:
        return self.data_directory / "scenes"

    @property
    def web_secret_path(self) -> Path:
        return self.data_directory / "web-secret"

    @property
    def server_state_path(self) -> Path:
        return self.data_directory / "table.json"

    @property
    def trash_directory(self) -> Path:
        return self.data_directory / "trash"

    def get_trash_directory_for_source(self, source_directory: Path) -> Path:
        """Return the directory that receives the files deleted from `source_directory`."""
        if source_directory == self.scenes_directory:
            return self.trash_directory / source_directory.name
        return self.trash_directory

    @property
    def library_directory(self) -> Path:
        return self.data_directory / "library"

    def get_library_path(self, ruleset_name: str) -> Path:
        """Return the path of the library file for `ruleset_name`. Different names have different paths."""
        slug = slugify_title(ruleset_name)
        if normalize_keyword(slug) == normalize_keyword(ruleset_name):
            return self.library_directory / f"{slug}.toml"
        name = unicodedata.normalize("NFC", ruleset_name.lower())
        readable_part = "-".join(re.findall(r"[^\W_]+", name))[:_MAX_READABLE_STEM_LENGTH]
        return self.library_directory / f"{readable_part or 'ruleset'}-{zlib.crc32(name.encode()):08x}.toml"

    @property
    def recaps_directory(self) -> Path:
        return self.data_directory / "recaps"

    @property
    def logs_directory(self) -> Path:
        return self.data_directory / "logs"

    @property
    def last_played_record_path(self) -> Path:
        return self.data_directory / "last-played.txt"

    @property
    def rulesets_directory(self) -> Path:
        return self.config_directory / "rules"

    @property
    def themes_directory(self) -> Path:
        return self.config_directory / "themes"

    @property
    def settings_path(self) -> Path:
        return self.config_directory / "config.toml"


def get_bundled_directory(name: str) -> Path:
    """Return the directory `name` ("themes" or "saves"): inside the installed package, or next to it in a checkout."""
    package_directory = Path(__file__).parent.parent
    installed_directory = package_directory / name
    return installed_directory if installed_directory.is_dir() else package_directory.parent / name


def list_toml_files(directory: Path) -> list[Path]:
    """Return the sorted, non-hidden TOML files in `directory`, or an empty list if it cannot be read."""
    try:
        return sorted(
            path for path in directory.iterdir() if path.suffix.lower() == ".toml" and not path.name.startswith(".")
        )
    except OSError:
        return []


def slugify_title(title: str) -> str:
    """Return a non-empty, portable file name stem for `title`."""
    ascii_title = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", ascii_title))[:_MAX_SLUG_LENGTH].strip("-")
    if not slug or is_windows_device_name(slug):
        return f"encounter-{slug}".strip("-")
    return slug


def mkdir_and_iter_unused_paths(directory: Path, title: str, suffix: str) -> Iterator[Path]:
    """Create `directory`, then yield numbered paths in it for `title` that no file or sidecar file uses."""
    directory.mkdir(parents=True, exist_ok=True)
    slug = slugify_title(title)
    file_names = os.listdir(directory)  # noqa: PTH208 - faster than Path.iterdir
    used_names = [name.lower() for name in file_names if name.lower().startswith(slug)]
    for number in count(1):
        name = f"{slug}-{number}{suffix}" if number > 1 else slug + suffix
        if not any(used_name.startswith(name) for used_name in used_names):
            yield directory / name
