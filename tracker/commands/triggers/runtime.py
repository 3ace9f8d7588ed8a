"""Compilation and execution of the commands of triggers, random tables, full counters and alarms."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import cast

from msgspec.structs import astuple

from tracker.commands.parsing.grammar import ParseScope
from tracker.commands.parsing.targets import TARGET_ROLE_ALIASES, Targets, split_selectors
from tracker.commands.registry import get_trigger_command_set
from tracker.core import limits
from tracker.core.dice.answers import DiceNeededError
from tracker.core.errors import NoOpError, UserError
from tracker.core.text.suggestions import reject_likely_typo
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext, TriggerScope
from tracker.engine.ruleset import Ruleset
from tracker.engine.timer.budget import StepLimitError

# The formula variables that damage hooks set. They are 0 for other hooks.
HOOK_VARIABLE_NAMES = ("damage", "overflow", "critical", "excepted")
_DEFAULT_HOOK_VARIABLES = dict.fromkeys(HOOK_VARIABLE_NAMES, 0)
# Lower than the default, because the role names are short.
_MIN_ROLE_TYPO_SIMILARITY = 0.7


class TriggerError(UserError):
    """Raised when a trigger fails. The message names that trigger, so enclosing triggers do not add their names."""


def collect_trigger_variable_names(ruleset: Ruleset) -> frozenset[str]:
    """Return the names that a formula in a trigger of `ruleset` can reference."""
    config = ruleset.config
    return frozenset({*config.stats, *config.counters, *config.conditions, *config.traits, *HOOK_VARIABLE_NAMES})


def parse_trigger_command(scope: ParseScope, line: str) -> EncounterCommand:
    """Parse `line` as one of the commands that a trigger can execute."""
    return cast(EncounterCommand, get_trigger_command_set(scope.ruleset.catalog).parse_line(scope, line))


@lru_cache(maxsize=2048)
def compile_trigger_commands(ruleset: Ruleset, lines: tuple[str, ...]) -> tuple[EncounterCommand, ...]:
    """Parse the command `lines` of `ruleset`, and cache the result."""
    scope = ParseScope(ruleset, is_in_trigger=True, variable_names=collect_trigger_variable_names(ruleset))
    return tuple(parse_trigger_command(scope, line) for line in lines)


def create_trigger_scope(
    context: RulesContext,
    name: str,
    owner_id: int | None,
    source_id: int | None = None,
    variables: Mapping[str, int] = {},
    *,
    applies_secret_conditions: bool = False,
    target_id: int | None = None,
) -> TriggerScope:
    """Return a scope for the trigger `name`, nested in the current one. Raise `TriggerError` if it is too deep."""
    depth = context.trigger_scope.depth + 1 if context.trigger_scope else 1
    if depth > limits.MAX_TRIGGER_DEPTH:
        raise TriggerError(
            "“{name}” triggers itself more than {limit} times in a row: change that rule, or clear its condition.",
            name=name,
            limit=limits.MAX_TRIGGER_DEPTH,
        )
    all_variables = {**_DEFAULT_HOOK_VARIABLES, **variables}
    return TriggerScope(owner_id, source_id, all_variables, depth, applies_secret_conditions, target_id)


def execute_trigger_commands(
    context: RulesContext, scope: TriggerScope, name: str, commands: Iterable[EncounterCommand]
) -> None:
    """Run the `commands` of the trigger `name` in `scope`. Ignore `NoOpError`, and prefix other errors with `name`."""
    outer_scope = context.trigger_scope
    context.trigger_scope = scope
    try:
        for command in commands:
            # Subtracting the charged steps excludes nested triggers, which are charged under their own names.
            uncharged_before = context.journal.event_and_roll_count - context.budget.total_trigger_step_count
            with suppress(NoOpError):
                command.run(context)
            uncharged_after = context.journal.event_and_roll_count - context.budget.total_trigger_step_count
            consume_step_budget(context, name, max(1, uncharged_after - uncharged_before))
    except TriggerError, DiceNeededError, StepLimitError:
        raise
    except UserError as error:
        raise TriggerError("{location}: {problem}", location=name, problem=error.message) from None
    finally:
        context.trigger_scope = outer_scope


def consume_step_budget(context: RulesContext, name: str, step_count: int) -> None:
    """Charge `step_count` steps to the trigger `name`, and raise `TriggerError` if the total exceeds the limit."""
    budget = context.budget
    budget.trigger_step_counts[name] = budget.trigger_step_counts.get(name, 0) + step_count
    budget.total_trigger_step_count += step_count
    if budget.total_trigger_step_count > limits.MAX_TRIGGER_STEPS:
        raise TriggerError(
            "Rules would act more than {maximum} times, “{name}” most of all: take shorter steps, or change that rule.",
            maximum=limits.MAX_TRIGGER_STEPS,
            name=max(budget.trigger_step_counts, key=budget.trigger_step_counts.__getitem__),
        )


def validate_trigger_commands(ruleset: Ruleset, lines: tuple[str, ...]) -> None:
    """Raise `UserError` if one of `lines` is invalid, is unsupported by `ruleset`, or contains a likely typo."""
    for command in compile_trigger_commands(ruleset, lines):
        if not command.is_available_in(ruleset):
            raise ruleset.build_unsupported_error(command.get_verb(), command.is_available_in)
        for argument in astuple(command):
            if isinstance(argument, Targets):
                _reject_misspelled_roles(argument)
        command.reject_misspelled_names(ruleset)


def _reject_misspelled_roles(targets: Targets) -> None:
    """Raise `UserError` if a selector of `targets` is a likely typo for `self`, `source` or `target`."""
    for selector_text in split_selectors(targets.unresolved_text):
        if not TARGET_ROLE_ALIASES.find_id(selector_text.partition(":")[0]):
            role_keywords = TARGET_ROLE_ALIASES.list_keywords(TARGET_ROLE_ALIASES.ids)
            reject_likely_typo(selector_text, role_keywords, min_similarity=_MIN_ROLE_TYPO_SIMILARITY)
