"""The `check` command, which rolls a check, a saving throw or a contest."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import Struct, field

from tracker.commands.parsing import tokenizer
from tracker.commands.parsing.arguments import (
    BONUS_OPTION,
    NUMBER_ARGUMENT,
    SINGLE_TARGET_ARGUMENT,
    FunctionArgumentType,
    TagKeyword,
    TargetsField,
    build_roll_options,
    create_advantage_flag,
    create_disadvantage_flag,
    parse_number_argument,
)
from tracker.commands.parsing.grammar import ArgumentType, Flag, Option, ParseScope, Positional
from tracker.commands.parsing.targets import Targets, iter_living_combatants
from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.errors import NoOpError, UserError
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model.combatant import Combatant
from tracker.core.text.numbers import parse_integer
from tracker.engine.combat import checks
from tracker.engine.combat.checks import CheckResult, CheckSpec
from tracker.engine.combat.contests import roll_contest
from tracker.engine.combat.modified_rolls import SuccessDegree
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.modifiers import SAVE_SUFFIX
from tracker.engine.ruleset import Ruleset

_MULTIPLICATION_SIGN_PATTERN = re.compile(r"(?<=[^\W\d])\s*[x×]\s*(?=[0-9]+$)")
_PERCENTAGE_PATTERN = re.compile(r"([0-9]+)\s*%")
_OPERAND_PATTERN = re.compile(r"[^-+*/()]+")
_CHECK_WITH_DC_PATTERN = re.compile(r"(.*?[^-\s+*/:])(?<! x)[\s:]+([0-9]+)")


class CheckRequest(Struct, frozen=True, omit_defaults=True):
    """The parsed argument of `check`."""

    check_spec: CheckSpec = field(name="test")
    dc: Formula | None = None


class ContestOpponent(Struct, frozen=True, omit_defaults=True):
    """The parsed value of `vs=`. Without a `check_spec`, the opponent rolls the same check as the targets."""

    target: Targets = field(name="who")
    check_spec: CheckSpec | None = field(default=None, name="test")

    def require_living_combatant(self, context: RulesContext) -> Combatant:
        """Return the opponent, or raise `UserError` unless it is exactly one living combatant."""
        opponent = self.target.require_single_combatant(context)
        return Targets.from_combatants([opponent]).resolve_living_combatants(context)[0]


def _list_encounter_skills(scope: ParseScope) -> list[str]:
    """Return the distinct skill names of the combatants in `scope`."""
    combatants = (combatant for combatant in scope.encounter.combatants if "skills" in combatant.stats)
    return list(dict.fromkeys(name for combatant in combatants for name in scope.ruleset.get_skills(combatant)))


def _parse_check_spec(scope: ParseScope, text: str) -> CheckSpec:
    """Parse `text` as a stat, a formula or a percentage: `con`, `agility+per`, `con*2`, `conx2` or `40%`."""
    if match := _PERCENTAGE_PATTERN.fullmatch(text):
        return CheckSpec(parse_formula(str(parse_integer(match[1]))), is_percentage=True)
    if text.isdecimal():
        raise UserError(
            "“{text}” is invalid: expected a stat, or a percentage such as {text}%.", text=truncate_text(text)
        )
    ruleset = scope.ruleset
    skills = _list_encounter_skills(scope)
    # A hyphenated name such as `sleight-of-hand` is not a subtraction.
    if "-" in text and ruleset.alias_tables["stat"].find_id(text, [*skills, *ruleset.config.stats]):
        return CheckSpec.from_stat(checks.parse_check_stat(ruleset, text, skills))

    def normalize_operand(match: re.Match[str]) -> str:
        operand = match[0].strip()
        if not operand or operand.isdecimal():
            return operand
        return checks.parse_check_stat(ruleset, operand, skills)

    formula_text = _MULTIPLICATION_SIGN_PATTERN.sub("*", text)
    return CheckSpec(parse_formula(_OPERAND_PATTERN.sub(normalize_operand, formula_text)))


class _CheckArgumentType(ArgumentType[CheckRequest]):
    """The stat to check and an optional difficulty, as in `con 12` or `con:12`."""

    placeholder = _("STAT [N]")

    def parse_words(self, scope: ParseScope, words: list[str]) -> CheckRequest:
        text = tokenizer.remove_quotes(" ".join(words))
        if match := _CHECK_WITH_DC_PATTERN.fullmatch(text):
            return CheckRequest(_parse_check_spec(scope, match[1]), parse_number_argument(scope, match[2]))
        return CheckRequest(_parse_check_spec(scope, text))

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        if words:
            return ()
        ruleset = scope.ruleset
        stats = ruleset.config.stats
        skills = [name for target in targets for name in ruleset.get_skills(target)]
        derived_stats = [name for name, default in stats.items() if default in stats and default != "level"]
        names = dict.fromkeys([*checks.list_checkable_stats(ruleset), *skills, *derived_stats])
        return map(ruleset.alias_tables["stat"].get_keyword, names)


def _parse_opponent(scope: ParseScope, text: str) -> ContestOpponent:
    name, _separator, stat = text.partition(":")
    target = SINGLE_TARGET_ARGUMENT.parse_words(scope, [name])
    return ContestOpponent(target, _parse_check_spec(scope, stat.strip()) if stat else None)


_OPPONENT_ARGUMENT = FunctionArgumentType(_("WHO:STAT"), _parse_opponent)
_OPPONENT_ARGUMENT.is_multiword = True


class CheckCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "MakeCheck"
    verb_id = "check"
    summary = _("Roll a check for each")
    example = _("check @party con dc=12")
    search_terms = _("saving throw skill ability contest")

    targets: TargetsField
    request: Annotated[CheckRequest, Positional(_CheckArgumentType())] = field(name="what")
    save: Annotated[bool, Flag("save")] = False
    adv: Annotated[bool, create_advantage_flag()] = False
    dis: Annotated[bool, create_disadvantage_flag()] = False
    tags: Annotated[tuple[str, ...], TagKeyword()] = ()
    dc: Annotated[Formula | None, Option("dc", NUMBER_ARGUMENT)] = None
    bonus: Annotated[Formula | None, BONUS_OPTION] = None
    versus: Annotated[ContestOpponent | None, Option("vs", _OPPONENT_ARGUMENT)] = None

    def __post_init__(self) -> None:
        if self.dc and self.request.dc:
            raise UserError("“{word}” is given twice.", word="dc")
        if self.versus and (self.dc or self.request.dc):
            raise UserError("Give {first} or {second}, not both.", first="dc=", second="vs=")

    @property
    def is_save(self) -> bool:
        return self.save or self.request.check_spec.formula.text.endswith(SAVE_SUFFIX)

    def reject_unused_options(self, context: RulesContext) -> None:
        if self.tags and not self.is_save:
            raise UserError("“{tag:tag}” says what a save is against: add “save”, or leave it out.", tag=self.tags[0])

    def run(self, context: RulesContext) -> None:
        dc_formula = self.dc or self.request.dc
        dc = context.bind_formula(dc_formula).compute_total() if dc_formula else None
        roll_options = build_roll_options(context, self.bonus, has_advantage=self.adv, has_disadvantage=self.dis)
        check_spec = self.request.check_spec
        if check_spec.is_percentage and dc is not None and not context.ruleset.config.check.under:
            raise UserError("Give {first} or {second}, not both.", first=check_spec.stats_text, second="dc=")
        if self.versus:
            self.versus.require_living_combatant(context)  # Reject an invalid opponent before requesting any roll.

        save_tags = self.tags if self.save or (self.is_save and self.tags) else None
        results: list[CheckResult] = []
        for target in iter_living_combatants(context, self.targets.resolve_living_combatants(context)):
            _reject_missing_roll_under_skill(context.ruleset, target, check_spec)
            result = checks.roll_and_commit_ruleset_check(
                context, target, check_spec, dc, roll_options, save_tags=save_tags, needs_margin=bool(self.versus)
            )
            results.append(result)
        if self.versus:
            verdicts = self._roll_contest(context, self.versus, results)
        else:
            verdicts = [result.roll.passed for result in results]
        if not context.trigger_scope:
            context.json_result = _build_json_result(results, verdicts)

    def _roll_contest(
        self, context: RulesContext, versus: ContestOpponent, results: Sequence[CheckResult]
    ) -> list[bool | None]:
        """Roll once for the opponent `versus`, and return whether each of `results` beats that roll. A tie fails."""
        opponent = versus.require_living_combatant(context)
        check_spec = versus.check_spec or self.request.check_spec
        _reject_missing_roll_under_skill(context.ruleset, opponent, check_spec)
        return list(roll_contest(context, results, opponent, check_spec))


def _build_json_result(results: Sequence[CheckResult], verdicts: Sequence[bool | None]) -> dict[str, object]:
    """Return the combatant names of `results` by outcome. A None in `verdicts` is neither a pass nor a failure."""
    named_verdicts = [(result.combatant.name, verdict) for result, verdict in zip(results, verdicts, strict=True)]
    return {
        "passed": [name for name, verdict in named_verdicts if verdict],
        "failed": [name for name, verdict in named_verdicts if verdict is False],
        "critical": [result.combatant.name for result in results if result.degree is SuccessDegree.CRITICAL],
        "fumbled": [result.combatant.name for result in results if result.degree is SuccessDegree.FUMBLE],
    }


def _reject_missing_roll_under_skill(ruleset: Ruleset, combatant: Combatant, check_spec: CheckSpec) -> None:
    """Raise `NoOpError` if `check_spec` rolls under a skill that `combatant` lacks.

    With other checks, a missing skill adds 0 to the roll.
    """
    if not ruleset.config.check.under:
        return
    missing_skills = check_spec.formula.variables - {*ruleset.config.stats, *ruleset.get_skills(combatant)}
    if missing_skills:
        raise NoOpError(
            "{combatant} has no “{what:stats}”: give it with skills=, or check a percentage such as 40%.",
            combatant=combatant.name,
            what=min(missing_skills),
        )
