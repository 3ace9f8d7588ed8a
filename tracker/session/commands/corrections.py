"""Commands that correct an earlier command: `amend`, `erase` and `retype`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Annotated

from msgspec import Struct
from msgspec.structs import asdict, replace

from tracker.commands.handlers.attacks import AttackCommand, describe_attack_command_line
from tracker.commands.parsing.arguments import POSITIVE_INTEGER_ARGUMENT, FunctionArgumentType
from tracker.commands.parsing.grammar import ArgumentType, Flag, Option, ParseScope, Positional, TargetsParameter
from tracker.commands.parsing.targets import Targets, with_mapped_targets
from tracker.core.dice.answers import VERDICT_ALIASES
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model.combatant import Combatant
from tracker.core.model.replay_state import Outcome, OutcomeKind
from tracker.core.progress import ProgressCallback
from tracker.core.text.numbers import is_number, parse_integer
from tracker.core.text.suggestions import require_alias_id
from tracker.engine.command import Command, EncounterCommand
from tracker.engine.game_terms import ATTACK_OVERRIDE_ALIASES, OVERRIDE_ALIASES
from tracker.game import replay
from tracker.game.replay import HistoryRewrite, PastCommand
from tracker.game.state import GameState
from tracker.session.session import CorrectionCommand, FileCommand, Session

_OUTCOME_KINDS_BY_OVERRIDE: dict[str, tuple[OutcomeKind, ...]] = {
    **dict.fromkeys(ATTACK_OVERRIDE_ALIASES.ids, ("strike",)),
    **dict.fromkeys(VERDICT_ALIASES.ids, ("save", "check")),
}
_SKIP_FLAG = Flag("skip")


def _parse_override(scope: ParseScope, text: str) -> str:
    return str(parse_integer(text, 0)) if is_number(text) else require_alias_id(OVERRIDE_ALIASES, text)


class _OverrideArgumentType(FunctionArgumentType[str]):
    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        return () if words else map(OVERRIDE_ALIASES.get_keyword, OVERRIDE_ALIASES.ids)


_OVERRIDE_ARGUMENT = _OverrideArgumentType(_("hit|miss|crit|pass|fail|half|double|N"), _parse_override)


class AmendCommand(CorrectionCommand, frozen=True, kw_only=True):
    """Override the result of an earlier attack roll, check or damage roll."""

    verb_id = "amend"
    summary = _("Change the result of a strike, a check or a damage, and play the rest again")
    example = _("amend Anne miss")
    search_terms = _("correct fix mistake past")

    targets: Annotated[Targets, TargetsParameter(allows_former_names=True)]
    result_override: Annotated[str, Positional(_OVERRIDE_ARGUMENT)]
    skip: Annotated[bool, _SKIP_FLAG] = False
    # Which matching outcome to override, counting from 1 for the most recent.
    back: Annotated[int, Option("back", POSITIVE_INTEGER_ARGUMENT)] = 1

    def build_rewrite(self, session: Session, on_progress: ProgressCallback) -> HistoryRewrite:
        state = session.game.state
        combatant = self._resolve_current_or_former_target(state)
        kinds = _OUTCOME_KINDS_BY_OVERRIDE.get(self.result_override, ("damage",))
        matches = _iter_past_outcomes(state, combatant, kinds, on_progress)
        if match := next(islice(matches, self.back - 1, None), None):
            past_command, outcome = match
            return replay.build_override_rewrite(past_command, outcome, self.result_override)
        if "strike" in kinds:
            raise UserError(
                "No strike at {combatant} to amend was found (back={value}).", combatant=combatant.name, value=self.back
            )
        if "save" in kinds:
            raise UserError(
                "No save or check of {combatant} to amend was found (back={value}).",
                combatant=combatant.name,
                value=self.back,
            )
        raise UserError(
            "No damage to {combatant} to amend was found (back={value}).", combatant=combatant.name, value=self.back
        )

    def _resolve_current_or_former_target(self, state: GameState) -> Combatant:
        """Return the single combatant in `targets`, as a stub if it has been removed."""
        if len(self.targets.ids) == 1 and not state.encounter.find_combatant(self.targets.ids[0]):
            for combatant in replay.list_former_combatants(state.undo_stack):
                if combatant.id in self.targets.ids:
                    return combatant
        return self.targets.require_single_combatant(state.create_context())


def _iter_past_outcomes(
    state: GameState, combatant: Combatant, kinds: Sequence[OutcomeKind], on_progress: ProgressCallback
) -> Iterator[tuple[PastCommand, Outcome]]:
    """Yield each outcome of `combatant` whose kind is in `kinds`, with its command, most recent first."""
    for past_command in replay.iter_past_commands(state, on_progress):
        for outcome in reversed(past_command.record.outcomes):
            if outcome.kind not in kinds:
                continue
            # The name may have belonged to a combatant that has since been removed.
            if outcome.combatant_id == combatant.id or (
                not state.encounter.find_combatant(outcome.combatant_id)
                and replay.get_recorded_target_name(past_command.entry, outcome) == combatant.name
            ):
                yield past_command, outcome


class EraseCommand(CorrectionCommand, frozen=True, kw_only=True):
    """Remove an earlier command from the history."""

    verb_id = "erase"
    summary = _("Take an earlier command out, and play the rest again")
    example = _("erase 3")
    search_terms = _("correct delete mistake past")

    history_position: Annotated[int, Positional(POSITIVE_INTEGER_ARGUMENT)]
    skip: Annotated[bool, _SKIP_FLAG] = False

    def build_rewrite(self, session: Session, on_progress: ProgressCallback) -> HistoryRewrite:
        past_command = replay.require_past_command(session.game.state, self.history_position, on_progress)
        return HistoryRewrite(past_command, None, "")


class RetypeRequest(Struct, frozen=True):
    """The parsed arguments of `retype`."""

    history_position: int
    command_line: str
    skips_conflicts: bool = False


class _RetypeArgumentType(ArgumentType[RetypeRequest]):
    placeholder = _("N [skip] COMMAND")
    is_raw = True

    def parse_words(self, scope: ParseScope, words: list[str]) -> RetypeRequest:
        position_text, _separator, line = words[0].partition(" ")
        command_words = [word for word in line.split(" ") if word]
        should_skip = False
        # `skip` may precede or follow the command. As the only word, it is the command itself.
        if len(command_words) > 1:
            for index in (0, -1):
                if _SKIP_FLAG.find_field_value(scope.ruleset, command_words[index]):
                    del command_words[index]
                    should_skip = True
                    break
        if not command_words:
            raise UserError(
                "Missing command after “{value}”, as in: retype 2 damage Bruno 5", value=truncate_text(position_text)
            )
        return RetypeRequest(parse_integer(position_text, 1), " ".join(command_words), should_skip)


class RetypeCommand(CorrectionCommand, frozen=True, kw_only=True):
    """Replace an earlier command with a new one."""

    verb_id = "retype"
    summary = _("Put another command in place of an earlier one, and play the rest again")
    example = _("retype 2 damage Bruno 5")
    search_terms = _("correct replace mistake past")

    request: Annotated[RetypeRequest, Positional(_RetypeArgumentType())]

    @property
    def should_skip_conflicts(self) -> bool:
        return self.skip or self.request.skips_conflicts

    def build_rewrite(self, session: Session, on_progress: ProgressCallback) -> HistoryRewrite:
        line = self.request.command_line
        past_command = replay.require_past_command(session.game.state, self.request.history_position, on_progress)
        past_state = replay.build_state_before(session.game.state, past_command)
        command = _parse_in_past_state(session, past_state, line)
        if isinstance(command, FileCommand):
            command = command.load_encounter_command(session, on_progress)
        if isinstance(command, EncounterCommand):
            replacement = command.resolve_and_validate(past_state.create_context())
            if replacement.can_be_replayed and not replacement.build_retroactive_change(past_state.create_context()):
                return replay.build_retype_rewrite(past_command, replacement, line)
        raise UserError("“{line}” cannot be played in the past.", line=truncate_text(line))


def _parse_in_past_state(session: Session, past_state: GameState, line: str) -> Command:
    return session.command_set.parse_line(replace(session.parse_scope, encounter=past_state.encounter), line)


def reconstruct_command_line(session: Session, history_position: int) -> str:
    """Return a command line equivalent to the command at `history_position`, or "" if none is found.

    The stored line is not always usable, since a command issued by a key may have only a label.
    """
    past_command = replay.require_past_command(session.game.state, history_position)
    past_state = replay.build_state_before(session.game.state, past_command)
    original_command = past_command.record.command
    expected_key = _build_comparison_key(original_command)
    for line in (past_command.entry.command_line, *_iter_attack_command_lines(session, past_state, original_command)):
        with suppress(UserError):
            command = _parse_in_past_state(session, past_state, line)
            if isinstance(command, FileCommand):
                return line
            if isinstance(command, EncounterCommand):
                resolved_command = command.resolve_arguments(past_state.create_context())
                if _build_comparison_key(resolved_command) == expected_key:
                    return line
    return ""


def _iter_attack_command_lines(session: Session, past_state: GameState, command: EncounterCommand) -> Iterator[str]:
    """Yield a command line for each attacker of `command`, if it is an attack."""
    if not isinstance(command, AttackCommand):
        return
    context = past_state.create_context()
    for attacker_id, ability_name in command.ability_names_by_id.items():
        attacker = context.get_combatant(attacker_id)
        targets = command.targets.resolve_combatants(context)
        yield session.translate(describe_attack_command_line(past_state.ruleset, attacker, ability_name, targets))


def _build_comparison_key(command: EncounterCommand) -> object:
    """Return the type and fields of `command`, without the fields that record only how it was entered."""
    fields = asdict(with_mapped_targets(command, lambda targets: replace(targets, is_single_name=False, selectors=())))
    ignored_fields = {"careful", "stop_at_id"}
    if fields.get("ability_names_by_id"):
        ignored_fields |= {"name", "prefers_last_attack", "is_cast"}
    return type(command), {name: value for name, value in fields.items() if name not in ignored_fields}
