"""Alias tables, which map ids to their English and French labels and their accepted spellings."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from tracker.core.i18n.messages import BilingualText
from tracker.core.i18n.normalization import normalize_keyword


class AliasTable:
    """A mapping of each id to `"English|French|other alias|..."`. Every alias is accepted in both languages."""

    def __init__(self, entries: Mapping[str, str]) -> None:
        self.entries = dict(entries)

    def with_only(self, *keys: str) -> AliasTable:
        """Return a copy that has only the ids `keys`."""
        return AliasTable({key: self.entries[key] for key in keys})

    def with_entries(self, entries: Mapping[str, str]) -> AliasTable:
        """Return a copy extended with `entries`.

        The new aliases become the labels and take precedence over those of other ids. The old aliases stay valid.
        """
        if not entries:
            return self
        merged_entries = {key: aliases for key, aliases in self.entries.items() if key not in entries}
        for key, aliases in entries.items():
            merged_entries[key] = f"{aliases}|{self.entries[key]}" if key in self.entries else aliases
        return AliasTable(merged_entries)

    def list_id_and_aliases(self, key: str) -> list[str]:
        """Return `key` followed by its aliases."""
        return [key, *self.entries[key].split("|")] if key in self.entries else [key]

    @cached_property
    def _id_by_alias(self) -> dict[str, str]:
        return {normalize_keyword(alias): key for key in self.entries for alias in self.list_id_and_aliases(key)}

    @property
    def ids(self) -> list[str]:
        return list(self.entries)

    def find_id(self, alias: str, preferred_ids: Iterable[str] = ()) -> str | None:
        """Return the id for `alias`, or None. `preferred_ids` are tried first, and need not be in the table."""
        normalized_alias = normalize_keyword(alias) or alias
        for preferred_id in preferred_ids:
            if (normalize_keyword(preferred_id) or preferred_id) == normalized_alias:
                return preferred_id
        return self._id_by_alias.get(normalized_alias)

    def get_label(self, key: str) -> BilingualText:
        """Return the display label of `key`. An id that is not in the table is user-defined, and is its own label."""
        if key not in self.entries:
            return BilingualText(key, key)
        return BilingualText(*self.entries[key].split("|")[:2])

    def get_keyword(self, key: str) -> BilingualText:
        """Return the single-word form of `key` that is typed in commands."""
        if key not in self.entries:
            return BilingualText(key, key)
        return BilingualText(key, self.get_label(key).fr.lower().replace(" ", "_"))

    def list_keywords(self, keys: Iterable[str]) -> list[str]:
        """Return the English and the French keyword of each of `keys`."""
        return [text for keyword in map(self.get_keyword, keys) for text in (keyword.en, keyword.fr)]
