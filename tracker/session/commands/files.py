"""Commands that read or write files: imports, scenes, rulesets, saves and the template library."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace

from tracker.commands.conversion import without_unsupported_data
from tracker.commands.parsing.arguments import NAME_ARGUMENT, FunctionArgumentType, TargetsField
from tracker.commands.parsing.grammar import Positional
from tracker.commands.spec import CombatantSpec, Roster, SavedEncounter, build_template_from_combatant
from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Translatable, _, join_with_dots, ngettext
from tracker.core.model.names import parse_name
from tracker.core.progress import ProgressCallback
from tracker.core.text.suggestions import truncate_list
from tracker.engine.command import EncounterCommand
from tracker.engine.ruleset import Ruleset
from tracker.game.ruleset_change import SetRulesetCommand
from tracker.game.scenes import EnterSceneCommand, ImportRosterCommand
from tracker.presentation.journal import describe_breakdown_term
from tracker.rulesets.loader import BUILT_IN_RULESET_NAMES, RULESET_ALIASES
from tracker.session.commands.file_arguments import (
    FileOrTitleArgumentType,
    ImportArgumentType,
    ImportRequest,
    LibraryImportArgumentType,
    NewFileArgumentType,
)
from tracker.session.encounter_loader import load_encounter_file
from tracker.session.session import CommandReply, FileCommand, Session, SessionCommand
from tracker.storage.directories import AppDirectories
from tracker.storage.files import parse_user_path, wrap_file_errors
lazy from tracker.importers.roster_builder import ImportOptions, validate_roster
lazy from tracker.session.encounter_files import resolve_encounter_path
lazy from tracker.session.roster_loader import RosterFile, read_roster_file, with_stat_overrides
lazy from tracker.storage.house_rules import load_ruleset_by_name_or_path

_MAX_LISTED_NAME_COUNT = 30


def read_roster_for_import(
    ruleset: Ruleset,
    path: Path,
    request: ImportRequest,
    on_progress: ProgressCallback,
    max_count: int = limits.MAX_COMBATANTS,
) -> RosterFile:
    """Read the roster at `path` and apply the stat overrides of `request`. Invalid rows do not raise yet."""
    options = ImportOptions(request.columns, max_count, on_progress, request.sheet_name, request.encoding)
    roster_file = read_roster_file(ruleset, path, options)
    return replace(roster_file, roster=with_stat_overrides(roster_file.roster, request.stat_overrides))


def _validate_imported_roster(path: Path, roster: Roster, *, skip_invalid_rows: bool) -> None:
    with wrap_file_errors(path):
        validate_roster(roster, skip_invalid_rows=skip_invalid_rows)


class ImportCommand(FileCommand, frozen=True, kw_only=True):
    """Add the combatants of a file to the encounter."""

    verb_id = "import"
    summary = _("Add the combatants of a spreadsheet, a stat block or another tool’s file")
    example = _("import crew.csv side=party")
    search_terms = _("load open csv excel json foundry")

    request: Annotated[ImportRequest, Positional(ImportArgumentType())]

    def __post_init__(self) -> None:
        if self.request.should_replace_templates:
            raise UserError("“replace” is an option of “library”, not of “import”: remove it.")

    def load_encounter_command(self, session: Session, on_progress: ProgressCallback) -> EncounterCommand:
        path = parse_user_path(self.request.path_text)
        roster = read_roster_for_import(session.game.ruleset, path, self.request, on_progress).roster
        _validate_imported_roster(path, roster, skip_invalid_rows=self.request.should_skip_invalid_rows)
        return ImportRosterCommand(roster=roster)


def load_scene_command_by_name(session: Session, name: str, on_progress: ProgressCallback) -> EnterSceneCommand:
    """Return the command that enters the scene whose path or title is `name`."""
    path = resolve_encounter_path(session.directories, name, session.language, on_progress)
    return load_scene_command_from_file(session.directories, session.game.ruleset, path, on_progress)


def load_scene_command_from_file(
    directories: AppDirectories, ruleset: Ruleset, path: Path, on_progress: ProgressCallback
) -> EnterSceneCommand:
    """Return the command that enters the scene at `path` under `ruleset`."""
    roster_file = read_roster_for_import(ruleset, path, ImportRequest(path.name), on_progress)
    is_for_other_ruleset = _is_other_ruleset(ruleset, roster_file.ruleset_name)
    if is_for_other_ruleset and roster_file.roster.row_errors:
        # `ruleset` lacks some of the scene's stats, so the scene is loaded with its own ruleset and converted later.
        state = load_encounter_file(directories, path, seed=0).state
        saved_encounter = SavedEncounter(state.ruleset, state.encounter)
        return EnterSceneCommand(roster=Roster(saved_encounter=saved_encounter, title=state.encounter.title))
    _validate_imported_roster(path, roster_file.roster, skip_invalid_rows=False)
    return EnterSceneCommand(roster=roster_file.roster, is_for_other_ruleset=is_for_other_ruleset)


def _is_other_ruleset(ruleset: Ruleset, reference: str) -> bool:
    """Return whether the name or path `reference` denotes a ruleset other than `ruleset` and its base."""
    if not reference:
        return False
    name = RULESET_ALIASES.find_id(reference) or Path(reference).stem
    return name not in (ruleset.name, ruleset.source.extends)


class SceneCommand(FileCommand, frozen=True, kw_only=True):
    """Move the party into a prepared scene."""

    verb_id = "scene"
    summary = _("Bring the party into a prepared encounter")
    example = _("scene ambush.toml")
    search_terms = _("campaign next room")

    name: Annotated[str, Positional(FileOrTitleArgumentType())]

    def load_encounter_command(self, session: Session, on_progress: ProgressCallback) -> EncounterCommand:
        return load_scene_command_by_name(session, self.name, on_progress)


class ChangeRulesetCommand(FileCommand, frozen=True, kw_only=True):
    """Switch the campaign to another ruleset."""

    verb_id = "rules"
    summary = _("Go on with this campaign under other rules")
    example = _("rules pirate")
    search_terms = _("ruleset game system house")

    name: Annotated[
        str, Positional(FunctionArgumentType(_("NAME|FILE"), lambda scope, text: text, BUILT_IN_RULESET_NAMES))
    ]

    def load_encounter_command(self, session: Session, on_progress: ProgressCallback) -> EncounterCommand:
        return SetRulesetCommand(ruleset=load_ruleset_by_name_or_path(session.directories, self.name))


class SaveCommand(SessionCommand, frozen=True, kw_only=True):
    """Save the encounter to a new file."""

    verb_id = "save"
    summary = _("Save to another file")
    example = _("save copy.toml")
    search_terms = _("export backup")
    is_long_running = True

    file: Annotated[str, Positional(NewFileArgumentType())]

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        path = parse_user_path(self.file)
        session.save_as(path)
        return CommandReply(lines=[_("Saved to {file}", file=str(path.absolute()))])


def _store_templates(session: Session, specs: Sequence[CombatantSpec], *, overwrite: bool) -> CommandReply:
    """Save `specs` in the library, and return a reply that reports the outcome for each."""
    library = session.library
    result = library.save_templates(specs, overwrite=overwrite)
    lines: list[Translatable] = []
    warnings: list[Translatable] = []
    stored_names = result.added_names + result.replaced_names
    if len(stored_names) > _MAX_LISTED_NAME_COUNT:
        lines.append(_("Templates kept in the library: {count}", count=len(stored_names)))
    elif stored_names:
        lines.append(_("Kept in the library: {names}", names=stored_names))
    if result.replaced_names:
        replacement_notice = _(
            "replaced: {names} (the earlier ones are in {file})",
            names=truncate_list(result.replaced_names, _MAX_LISTED_NAME_COUNT),
            file=library.discarded_templates_path.name,
        )
        lines[0] = join_with_dots(lines[0], replacement_notice)
    if result.renumbered_names:
        warning = _("Several have one name, so these were numbered: {names}.")
        warnings.append(warning.with_values(names=truncate_list(result.renumbered_names, _MAX_LISTED_NAME_COUNT)))
    if result.conflicting_names:
        warning = _("Already in the library, and left as they were: {names}. To take the file’s, add “replace”.")
        warnings.append(warning.with_values(names=truncate_list(result.conflicting_names, _MAX_LISTED_NAME_COUNT)))
    return CommandReply(lines=lines, warnings=warnings)


class StoreTemplateCommand(SessionCommand, frozen=True, kw_only=True):
    """Store combatants in the library as templates. `name` renames the template of a single target."""

    verb_id = "keep"
    summary = _("Keep someone in the library")
    example = _("keep Bruno Deckhand")
    search_terms = _("template bestiary")
    is_long_running = True

    targets: TargetsField
    name: Annotated[str, Positional(NAME_ARGUMENT)] = ""

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        context = session.game.state.create_context()
        combatants = (
            [self.targets.require_single_combatant(context)] if self.name else self.targets.resolve_combatants(context)
        )
        specs = [build_template_from_combatant(session.game.ruleset, combatant, self.name) for combatant in combatants]
        return _store_templates(session, specs, overwrite=True)


class TemplateNameArgumentType(FunctionArgumentType[str]):
    """The name of a template. Completion suggests the names in the library."""


class DeleteTemplateCommand(SessionCommand, frozen=True, kw_only=True):
    """Remove a template from the library."""

    verb_id = "forget"
    summary = _("Take a template out of the library")
    example = _("forget Deckhand")
    is_long_running = True

    name: Annotated[str, Positional(TemplateNameArgumentType(_("NAME"), lambda scope, text: parse_name(text)))]

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        session.library.remove_template(self.name)
        return CommandReply(lines=[_("{name} is no longer in the library.", name=self.name)])


class LibraryCommand(SessionCommand, frozen=True, kw_only=True):
    """Import a file into the library, or list the library if `request` is None."""

    verb_id = "library"
    summary = _("List the library, or import a file into it")
    example = _("library bestiary.csv")
    search_terms = _("bestiary monsters templates")
    is_long_running = True

    request: Annotated[ImportRequest | None, Positional(LibraryImportArgumentType())] = None

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        if not self.request:
            return _build_library_listing(session, on_progress)
        path = parse_user_path(self.request.path_text)
        roster_file = read_roster_for_import(
            session.game.ruleset, path, self.request, on_progress, limits.MAX_TEMPLATES
        )
        _validate_imported_roster(path, roster_file.roster, skip_invalid_rows=True)
        on_progress()
        return store_roster_in_library(
            session, roster_file.roster, should_replace=self.request.should_replace_templates
        )


def _build_library_listing(session: Session, on_progress: ProgressCallback) -> CommandReply:
    library = session.library
    default_hp = session.game.ruleset.config.hp
    template_count = len(library)
    lines: list[Translatable] = []
    for template in library.iter_templates():
        on_progress(len(lines), template_count)
        lines.append(_("{name}: {hp} HP", name=template.name, hp=template.max_hp or template.hp or default_hp))
    heading = ngettext("{n} template in {file}", "{n} templates in {file}", len(lines), file=str(library.path))
    return CommandReply(lines=[heading, *lines])


def store_roster_in_library(session: Session, roster: Roster, *, should_replace: bool) -> CommandReply:
    """Save the combatants of `roster` as templates, and return a reply that includes its import warnings."""
    saved_templates = [
        build_template_from_combatant(session.game.ruleset, without_unsupported_data(session.game.ruleset, combatant))
        for combatant in roster.saved_combatants
    ]
    reply = _store_templates(session, [*roster.specs, *saved_templates], overwrite=should_replace)
    lines: list[Translatable] = [*reply.lines, *map(describe_breakdown_term, roster.import_warnings)]
    if roster.ignored_columns:
        lines.append(_("Columns ignored: {columns}", columns=roster.ignored_columns))
    row_warnings = [_("Left out: {reason}", reason=row_error) for row_error in roster.row_errors]
    return CommandReply(lines=lines, warnings=[*reply.warnings, *row_warnings])
