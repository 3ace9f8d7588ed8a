"""Resolution of a ruleset by name or path: a built-in one, a file of house rules, or the directory of a pack."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tracker.core import limits
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import (
    format_truncated_toml_value,
    normalize_keyword,
    normalize_whitespace,
)
from tracker.core.model.names import parse_name
from tracker.core.text.suggestions import build_unknown_name_error
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import RulesetSource
from tracker.rulesets import loader
from tracker.storage.directories import AppDirectories, list_toml_files
from tracker.storage.files import parse_user_path, read_toml, wrap_file_errors
lazy from tracker.rulesets.character_validation import validate_own_monsters
lazy from tracker.rulesets.schema_keys import with_key_description
lazy from tracker.storage.house_rules_spelling import KEY_ALIASES, HouseRulesNormalizer

_MAX_EXTENDS_DEPTH = 10
# The file that makes a directory a pack, and the ruleset that a pack extends if it names none.
_PACK_RULES_FILE_NAME = "rules.toml"
_DEFAULT_PACK_BASE = "basic"


def list_ruleset_names(directories: AppDirectories) -> list[str]:
    """Return the names of the built-in rulesets, followed by those of the user's."""
    user_names = map(_get_ruleset_stem, _list_user_rulesets(directories))
    return list(dict.fromkeys([*loader.BUILT_IN_RULESET_NAMES, *user_names]))


def _list_user_rulesets(directories: AppDirectories) -> list[Path]:
    """Return the files of house rules in the user's directory, then the directories of its packs."""
    pack_directories = []
    with suppress(OSError):
        pack_directories = sorted(
            path.parent for path in directories.rulesets_directory.glob(f"[!.]*/{_PACK_RULES_FILE_NAME}")
        )
    return [*list_toml_files(directories.rulesets_directory), *pack_directories]


def _get_ruleset_stem(path: Path) -> str:
    return (path.name.strip(".") or path.resolve().name) if path.is_dir() else path.stem


def load_ruleset_by_name_or_path(directories: AppDirectories, reference: str, base_directory: Path = Path()) -> Ruleset:
    """Load the ruleset `reference`: a built-in name, a user's ruleset name, or a path relative to `base_directory`."""
    location = _resolve_ruleset_reference(directories, reference, base_directory)
    if isinstance(location, str):
        return loader.load_built_in_ruleset(location)
    with wrap_file_errors(location):
        ruleset = loader.build_ruleset(_read_ruleset_source(directories, location, _MAX_EXTENDS_DEPTH))
        validate_own_monsters(ruleset)
    return ruleset


def _resolve_ruleset_reference(
    directories: AppDirectories, reference: str, base_directory: Path, referrer_path: Path | None = None
) -> str | Path:
    """Return the built-in name or the path that `reference` denotes. `referrer_path` is the file that extends it."""
    reference = normalize_whitespace(reference)
    built_in_name = loader.RULESET_ALIASES.find_id(reference)
    path = base_directory / parse_user_path(reference)
    # A pack reads nothing outside its directory, so it extends another ruleset by name only.
    allows_path = not (referrer_path and referrer_path.is_dir())
    with wrap_file_errors(path):
        if allows_path and not built_in_name and (path.is_file() or (path / _PACK_RULES_FILE_NAME).is_file()):
            return path
    for user_path in _list_user_rulesets(directories):
        if built_in_name and user_path == referrer_path:  # a file may extend the built-in ruleset that it shadows
            continue
        if normalize_keyword(reference) in (
            normalize_keyword(_get_ruleset_stem(user_path)),
            normalize_keyword(user_path.name),
        ):
            return user_path
    if built_in_name:
        return built_in_name
    if allows_path and path.suffix:
        return path
    names = list_ruleset_names(directories)
    raise build_unknown_name_error(
        _("“{word}” is not a ruleset."), reference, names, _("There are: {known}.", known=names)
    )


def _read_ruleset_source(directories: AppDirectories, path: Path, remaining_depth: int) -> RulesetSource:
    """Read the house rules at `path`, merged over those that they extend through at most `remaining_depth` files."""
    document = _read_pack_directory(path) if path.is_dir() else read_toml(path)
    raw_keys = {KEY_ALIASES.find_id(key): key for key in document}
    name = parse_name(str(document.pop(raw_keys.get("name", ""), _get_ruleset_stem(path))))
    with prefix_errors("extends"):
        if "extends" not in raw_keys:
            raise UserError("missing key: expected {expected:or}.", expected=list(loader.BUILT_IN_RULESET_NAMES))
        if not remaining_depth:
            raise UserError(
                "{value} forms a cycle, or a chain of more than {limit} files.",
                value=format_truncated_toml_value(document[raw_keys["extends"]]),
                limit=_MAX_EXTENDS_DEPTH,
            )
        base_location = _resolve_ruleset_reference(
            directories, str(document.pop(raw_keys["extends"])), path.parent, path
        )
    if isinstance(base_location, str):
        base_source = RulesetSource(base_location, base_location)
    else:
        with wrap_file_errors(base_location):
            base_source = _read_ruleset_source(directories, base_location, remaining_depth - 1)
    normalizer = HouseRulesNormalizer(loader.load_built_in_ruleset(base_source.extends), document)
    try:
        changes = normalizer.normalize_value(document, loader.build_ruleset_document(base_source), ())
    except UserError as error:
        raise with_key_description(error) from None
    return RulesetSource(name, base_source.extends, loader.merge_documents(base_source.changes, changes))


def _read_pack_directory(directory: Path) -> dict[str, Any]:
    """Return all the TOML files in `directory` as one document. Raise `UserError` if two of them set the same key."""
    paths = list_toml_files(directory)
    if len(paths) > limits.MAX_PACK_FILES:
        raise UserError(
            "{count} files is too many: the limit is {limit} per pack.", count=len(paths), limit=limits.MAX_PACK_FILES
        )
    document: dict[str, Any] = {}
    total_bytes = 0
    for path in paths:
        with wrap_file_errors(path):
            if not path.resolve().is_relative_to(directory.resolve()):
                raise UserError("this link leads outside the pack: expected a file in its directory.")
            total_bytes += path.stat().st_size
            if total_bytes > limits.MAX_FILE_BYTES:
                raise UserError(
                    "the pack is too large: the limit is {limit} bytes in all.", limit=limits.MAX_FILE_BYTES
                )
            _merge_without_conflict(document, read_toml(path), ())
    if not any(KEY_ALIASES.find_id(key) == "extends" for key in document):
        document["extends"] = _DEFAULT_PACK_BASE
    return document


def _merge_without_conflict(document: dict[str, Any], additions: Mapping[str, Any], key_path: tuple[str, ...]) -> None:
    for key, value in additions.items():
        if key not in document:
            document[key] = value
        elif isinstance(value, dict) and isinstance(document[key], dict):
            _merge_without_conflict(document[key], value, (*key_path, key))
        else:
            raise UserError("another file of the pack sets this key: expected it once.").with_location(
                ".".join((*key_path, key))
            )
