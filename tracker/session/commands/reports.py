"""Commands that report on the encounter: `state`, `odds`, `forecast`, `recap` and `post`."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Annotated

from tracker.commands.handlers.time import BaseRestCommand
from tracker.commands.parsing.arguments import (
    DURATION_ARGUMENT,
    POSITIVE_INTEGER_ARGUMENT,
    FunctionArgumentType,
    TargetsField,
    build_choice_argument,
)
from tracker.commands.parsing.grammar import ChoiceKeyword, Flag, Option, Positional
from tracker.core import limits
from tracker.core.duration import DurationFormula
from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import find_closest_match, normalize_for_search, truncate_text
from tracker.core.progress import ProgressCallback
from tracker.core.text.numbers import parse_integer
from tracker.engine.command import EncounterCommand
from tracker.game.history import MarkPostedCommand
from tracker.presentation import forecast_text, sheet
from tracker.presentation.recap.markup import MARKUP_FORMATS, MarkupFormat
from tracker.session import json_output
from tracker.session.commands.file_arguments import FileOrTitleArgumentType, NewFileArgumentType
from tracker.session.commands.files import load_scene_command_by_name
from tracker.session.session import CommandReply, Session, SessionCommand
from tracker.simulation.exact_odds import compute_survival_forecast
from tracker.simulation.options import DEFAULT_RUN_COUNT, SpendingMode, TargetingMode
from tracker.storage.directories import mkdir_and_iter_unused_paths
from tracker.storage.files import parse_user_path, wrap_file_errors, write_new_file
from tracker.storage.settings import load_settings
lazy from tracker.presentation import fight_forecast_text
lazy from tracker.presentation.recap.builder import RecapBuilder
lazy from tracker.simulation.monte_carlo import SimulationPlan
lazy from tracker.simulation.parallel import compute_fight_forecast

_FORMAT_KEYWORD = ChoiceKeyword(get_alias_table("markup_format"))
_MIN_TYPO_SIMILARITY = 0.8
_SEQUENCE_ALIASES = get_alias_table("forecast_sequence")
_SPENDING_MODE_ALIASES = get_alias_table("spending_mode")
_TARGETING_MODE_ALIASES = get_alias_table("targeting_mode")


class ShowStateCommand(SessionCommand, frozen=True, kw_only=True):
    """Report the state of every combatant."""

    verb_id = "state"
    summary = _("Show everyone’s state")
    example = _("state")

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        game = session.game
        return CommandReply(
            lines=list(sheet.describe_encounter_state(game.state)),
            json_data=json_output.serialize_encounter(game.state, len(game.dice_queue)),
        )


class OddsCommand(SessionCommand, frozen=True, kw_only=True):
    """Report the survival odds of one combatant that receives no help for `duration`."""

    verb_id = "odds"
    summary = _("The chances if nobody steps in")
    example = _("odds Anne 10m")
    search_terms = _("probability survive")
    is_long_running = True

    targets: TargetsField
    duration: Annotated[DurationFormula, Positional(DURATION_ARGUMENT)]

    def __post_init__(self) -> None:
        if self.duration.formula.pools:
            raise UserError("Duration “{value}” contains dice: expected a fixed duration.", value=self.duration)

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        state = session.game.state
        combatant = self.targets.require_single_combatant(state.create_context())
        duration_seconds = self.duration.compute_max_duration().to_seconds(state.ruleset.round_seconds)
        forecast = compute_survival_forecast(state, combatant, duration_seconds, on_progress=on_progress)
        return CommandReply(
            lines=[forecast_text.describe_survival_odds(combatant.name, duration_seconds, forecast)],
            json_data=json_output.serialize_survival_forecast(forecast),
        )


class ForecastCommand(SessionCommand, frozen=True, kw_only=True):
    """Simulate the current fight, or a sequence of scenes and rests, and report the odds."""

    verb_id = "forecast"
    summary = _("Play this fight, a scene or a whole day many times, and give the odds")
    example = _("forecast crypt then nap then lair spend=half")
    search_terms = _("simulate difficulty balance deadly")
    is_long_running = True

    scene_sequence: Annotated[str, Positional(FileOrTitleArgumentType())] = ""
    runs: Annotated[int, Option("runs", POSITIVE_INTEGER_ARGUMENT)] = DEFAULT_RUN_COUNT
    spend: Annotated[SpendingMode, Option("spend", build_choice_argument(_SPENDING_MODE_ALIASES))] = "all"
    focus: Annotated[TargetingMode, Option("focus", build_choice_argument(_TARGETING_MODE_ALIASES))] = "random"

    def __post_init__(self) -> None:
        if self.runs > limits.MAX_SIMULATION_RUNS:
            raise UserError(
                "{count} runs is too many: the limit is {limit} per forecast.",
                count=self.runs,
                limit=limits.MAX_SIMULATION_RUNS,
            )

    def load_simulation_plan(self, session: Session, on_progress: ProgressCallback) -> SimulationPlan:
        """Load the scenes and rests of `scene_sequence`. Raise `UserError` if it contains no fight."""
        steps: list[EncounterCommand | None] = []
        for segment in self._split_scene_sequence(session, on_progress):
            steps += _load_simulation_steps(session, segment, on_progress)
        if not steps:
            steps.append(None)  # the current fight
        if None not in steps:
            raise UserError(
                "“{value}” contains no fight: expected a scene, or “now” for this one.",
                value=truncate_text(self.scene_sequence),
            )
        return SimulationPlan(session.game.ruleset, session.game.encounter, tuple(steps), self.spend, self.focus)

    def _split_scene_sequence(self, session: Session, on_progress: ProgressCallback) -> list[str]:
        """Split `scene_sequence` at each `then`, unless the whole text names a scene."""
        groups = groupby(self.scene_sequence.split(), lambda word: _SEQUENCE_ALIASES.find_id(word) == "then")
        segments = [" ".join(words) for is_separator, words in groups if not is_separator]
        if len(segments) > 1:
            with suppress(UserError):
                load_scene_command_by_name(session, self.scene_sequence, on_progress)
                return [self.scene_sequence]
        return segments

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        forecast = compute_fight_forecast(self.load_simulation_plan(session, on_progress), self.runs, on_progress)
        lines: list[Translatable] = []
        if warning := fight_forecast_text.describe_unsupported_feature_warning(forecast):
            lines.append(warning)
        lines.append(fight_forecast_text.describe_fight_summary(forecast))
        for name in forecast.participants.party_names:
            outcome = fight_forecast_text.describe_member_outcome(forecast, name)
            lines.append(_("{combatant}: {fate}", combatant=name, fate=outcome))
        lines += fight_forecast_text.describe_forecast_caveats(forecast)
        return CommandReply(lines=lines, json_data=json_output.serialize_fight_forecast(forecast))


def _load_simulation_steps(
    session: Session, segment: str, on_progress: ProgressCallback
) -> list[EncounterCommand | None]:
    """Return the simulation steps for `segment`, which is `now`, a rest or a scene. None stands for a fight."""
    if _SEQUENCE_ALIASES.find_id(segment) == "now":
        return [None]
    command_type = session.command_set.find_command_class(segment)
    if command_type and issubclass(command_type, BaseRestCommand):
        ruleset = session.game.ruleset
        if not command_type.is_available_in(ruleset):
            raise ruleset.build_unsupported_error(command_type.get_verb(), command_type.is_available_in)
        return [command_type()]
    return [load_scene_command_by_name(session, segment, on_progress), None]


def _create_recap_builder(session: Session, markup: MarkupFormat, *, for_players: bool) -> RecapBuilder:
    show_foe_health = load_settings(session.directories).foe_health
    return RecapBuilder(
        session.game.state, session.translate, markup, for_players=for_players, show_foe_health=show_foe_health
    )


class RecapCommand(SessionCommand, frozen=True, kw_only=True):
    """Write a recap of the journal to a new file."""

    verb_id = "recap"
    summary = _("Write the story so far to a file")
    example = _("recap fight.md players")
    search_terms = _("export print report log summary")
    is_long_running = True

    file: Annotated[str, Positional(NewFileArgumentType())] = ""
    players: Annotated[bool, Flag("players")] = False
    format: Annotated[str, _FORMAT_KEYWORD] = "markdown"
    scene: Annotated[
        int | None,
        Option("scene", FunctionArgumentType(_("N|last"), lambda scope, text: parse_scene_number(text))),
    ] = None

    def __post_init__(self) -> None:
        if not self.file.strip():
            return
        last_word = self.file.split()[-1]
        suggestion = find_closest_match(
            last_word, get_alias_table("argument").list_id_and_aliases("players"), min_similarity=_MIN_TYPO_SIMILARITY
        )
        if suggestion:
            raise UserError(
                "“{value}”: did you mean “{near}”? Without it, the recap includes the GM’s secrets.",
                near=suggestion,
                value=truncate_text(last_word),
            )

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        markup = MARKUP_FORMATS[self.format]
        builder = _create_recap_builder(session, markup, for_players=self.players)
        document_lines = builder.iter_document_lines(self.scene, on_progress)
        path = parse_user_path(self.file) if self.file else _choose_unused_recap_path(session, markup.file_suffix)
        write_new_file(path, document_lines)
        message = _("The players’ recap is in {file}") if self.players else _("The GM’s recap is in {file}")
        return CommandReply(lines=[message.with_values(file=str(path.absolute()))])


def parse_scene_number(text: str) -> int:
    """Parse `text` as a scene number starting at 1, or return -1 for the last scene."""
    return -1 if normalize_for_search(text) in ("last", "derniere") else parse_integer(text, 1)


def _choose_unused_recap_path(session: Session, suffix: str, label: str = "") -> Path:
    """Return an unused path in the recaps directory, named after the encounter and `label`."""
    directory = session.directories.recaps_directory
    with wrap_file_errors(directory):
        return next(mkdir_and_iter_unused_paths(directory, f"{session.game.encounter.title} {label}", suffix))


class PostCommand(SessionCommand, frozen=True, kw_only=True):
    """Build the players' recap of the events since the last post, and mark them as posted."""

    verb_id = "post"
    summary = _("What the players have missed since the last post, for a forum or a chat")
    example = _("post bbcode")
    search_terms = _("export discord copy clipboard share")
    is_long_running = True

    format: Annotated[str, _FORMAT_KEYWORD] = "markdown"
    # Set by the TUI, since the clipboard is soon overwritten.
    should_write_file: bool = False

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        markup = MARKUP_FORMATS[self.format]
        parts = _create_recap_builder(session, markup, for_players=True).build_post_parts(on_progress)
        lines = []
        if self.should_write_file:
            path = _choose_unused_recap_path(session, markup.file_suffix, "post")
            write_new_file(path, join_post_parts(parts))
            lines.append(_("It is also in {file}", file=str(path)))
        on_progress()
        session.game.execute_command(MarkPostedCommand(), session.translate(self.get_verb()))
        return CommandReply(lines=lines, post_parts=parts)


def join_post_parts(parts: Sequence[str]) -> str:
    """Return `parts` as one text, with a numbered separator before each part after the first."""
    return "".join(
        f"\n----- {number}/{len(parts)} -----\n{part}\n" if number > 1 else f"{part}\n"
        for number, part in enumerate(parts, 1)
    )
