"""The model of the encounter list. A file is read only when its row is displayed or searched."""

from pathlib import Path
from typing import NamedTuple

from tracker.core.i18n.messages import Message, Translatable, _, join_with_spaces
from tracker.core.i18n.normalization import normalize_for_search
from tracker.core.model.encounter import Encounter
from tracker.core.progress import ProgressCallback
from tracker.presentation.sheet import describe_encounter_title
from tracker.presentation.translator import Translator
from tracker.rulesets.loader import BUILT_IN_RULESET_NAMES, RULESET_ALIASES
from tracker.session import encounter_files
from tracker.session.encounter_files import EncounterSummary, read_encounter_summary
from tracker.storage.directories import AppDirectories
from tracker.storage.saves.recent_files import find_last_played_save, list_toml_files_newest_first
from tracker.storage.saves.recovery import list_recovery_saves

START_SECTION = _("Start")
SAVES_SECTION = _("Your encounters")
SCENES_SECTION = _("Prepared scenes")
EARLIER_SAVES_SECTION = _("Earlier encounters")
EXAMPLES_SECTION = _("Examples")
RULESETS_SECTION = _("Start a fight in your game")
DELETED_SECTION = _("Deleted (Enter brings one back)")
RECOVERED_SECTION = _("Rescued, when saving failed")

# The path and the modification time of a file.
type _FileKey = tuple[str, float]


class EncounterListRow(NamedTuple):
    """A row of the encounter list: either a file, or an entry that creates an encounter."""

    section: Message
    path: str = ""
    last_played_at: float = 0
    # Set if the row is not a file.
    label: Translatable = ""
    # Set if the row immediately starts a fight with this ruleset.
    ruleset_name: str = ""


NEW_ENCOUNTER_ROW = EncounterListRow(START_SECTION, label=_("New encounter…"))
NEW_SCENE_ROW = EncounterListRow(START_SECTION, label=_("Prepare a scene…"))


def _list_file_rows(section: Message, directory: Path) -> list[EncounterListRow]:
    return [
        EncounterListRow(section, file.path, file.modified_time) for file in list_toml_files_newest_first(directory)
    ]


def _list_ruleset_rows() -> list[EncounterListRow]:
    """Return a row for each built-in ruleset, in the order of the packs' index."""
    return [
        EncounterListRow(RULESETS_SECTION, label=RULESET_ALIASES.get_label(name), ruleset_name=name)
        for name in BUILT_IN_RULESET_NAMES
    ]


class EncounterList:
    """The rows of the encounter list, with a cache of file summaries and a search index."""

    def __init__(self, directories: AppDirectories, translate: Translator) -> None:
        self.rows: list[EncounterListRow] = []
        self._directories = directories
        self._translate = translate
        self._summaries: dict[_FileKey, EncounterSummary] = {}
        # The normalized searchable text of each file. Another thread may fill it.
        self._search_index: dict[_FileKey, str] = {}

    def reload_rows(self) -> None:
        """Rebuild `rows` from the files on disk."""
        directories = self._directories
        scene_rows = _list_file_rows(SCENES_SECTION, directories.scenes_directory)
        save_rows = _list_file_rows(EARLIER_SAVES_SECTION if scene_rows else SAVES_SECTION, directories.saves_directory)
        last_played_path = str(find_last_played_save(directories))
        save_rows.sort(key=lambda row: row.path != last_played_path)
        file_rows = [
            *(EncounterListRow(RECOVERED_SECTION, str(path)) for path in list_recovery_saves(directories)),
            # The last played encounter comes first, followed by the scenes that it can continue into.
            *(row._replace(section=SAVES_SECTION) for row in save_rows[:1]),
            *scene_rows,
            *save_rows[1:],
            *(
                EncounterListRow(EXAMPLES_SECTION, str(path))
                for path in encounter_files.list_example_files(self._translate.language)
            ),
        ]
        deleted_rows = [
            *_list_file_rows(DELETED_SECTION, directories.trash_directory),
            *_list_file_rows(DELETED_SECTION, directories.get_trash_directory_for_source(directories.scenes_directory)),
        ]
        if save_rows or scene_rows:
            self.rows = [NEW_ENCOUNTER_ROW, NEW_SCENE_ROW, *file_rows, *deleted_rows]
        else:  # a new user only has to choose a ruleset
            self.rows = [*_list_ruleset_rows(), *file_rows, NEW_ENCOUNTER_ROW, NEW_SCENE_ROW, *deleted_rows]

    def load_summary(self, row: EncounterListRow) -> EncounterSummary:
        """Return the summary of the file of `row`, reading the file unless the summary is cached."""
        file_key = (row.path, row.last_played_at)
        if file_key not in self._summaries:
            self._summaries[file_key] = read_encounter_summary(Path(row.path))
        return self._summaries[file_key]

    def format_title(self, row: EncounterListRow) -> str:
        return self._translate(row.label or self.load_summary(row).full_title or describe_encounter_title(Encounter()))

    def build_search_index(self, on_progress: ProgressCallback) -> None:
        """Index every file row. Until this returns, `search_rows` matches only the rows indexed so far."""
        rows = self.rows
        for index, row in enumerate(rows):
            on_progress(index, len(rows))
            file_key = (row.path, row.last_played_at)
            if row.path and file_key not in self._search_index:
                summary = self.load_summary(row)
                searchable_text = join_with_spaces(
                    summary.full_title, RULESET_ALIASES.get_label(summary.ruleset_name), summary.combatant_names_text
                )
                self._search_index[file_key] = normalize_for_search(self._translate(searchable_text))

    def search_rows(self, query: str) -> list[EncounterListRow]:
        """Return the rows whose indexed text contains every word of `query`."""
        rows = self.rows
        for word in map(normalize_for_search, query.split()):
            rows = [row for row in rows if word in self._search_index.get((row.path, row.last_played_at), "")]
        return rows
