"""The checks that abilities and escapes call for: the best of several stats, against a difficulty or an opponent."""

import re
from collections.abc import Sequence
from math import inf

from msgspec import Struct

from tracker.core.dice.formula import Formula
from tracker.core.dice.rolls import Roll
from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat import checks
from tracker.engine.combat.checks import CheckResult, CheckSpec
from tracker.engine.combat.modified_rolls import RollOptions
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset
from tracker.engine.stat_formulas import parse_stat_formula, validate_no_dice

CONTEST_WON_EVENT = register_event_type(
    "contest_won", "{combatant} wins the contest against {other}", Severity.GOOD, Audience.EVERYONE
)
CONTEST_LOST_EVENT = register_event_type(
    "contest_lost", "{combatant} does not win the contest against {other}", Severity.CAUTION, Audience.EVERYONE
)

VERSUS_ALIASES = get_alias_table("versus")
_LIST_SEPARATOR_PATTERN = re.compile(r"\s*,\s*")


class StatCheck(Struct, frozen=True, omit_defaults=True):
    """A check with the best of `stats`, against `dc`, against an opponent's best of `opposing_stats`, or neither."""

    stats: tuple[str, ...]
    dc: Formula | None = None
    opposing_stats: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        text = ",".join(self.stats)
        if self.opposing_stats:
            return f"{text} vs {','.join(self.opposing_stats)}"
        return f"{text}:{self.dc.text}" if self.dc else text


def parse_stat_check(ruleset: Ruleset, text: str) -> StatCheck:
    """Parse `text`, such as "stealth", "str,dex:13" or "str vs str,dex". A difficulty alone leaves `stats` empty."""

    def parse_stats(stats_text: str) -> tuple[str, ...]:
        return tuple(checks.parse_check_stat(ruleset, word) for word in stats_text.split(",") if word)

    match _LIST_SEPARATOR_PATTERN.sub(",", text).split():
        case [stats_text, versus, opposing_text] if VERSUS_ALIASES.find_id(versus):
            return StatCheck(parse_stats(stats_text), opposing_stats=parse_stats(opposing_text))
        case [word]:
            stats_text, _separator, dc_text = (f":{word}" if word.isdecimal() else word).partition(":")
            dc = parse_stat_formula(ruleset, dc_text) if dc_text else None
            if dc:
                validate_no_dice(ruleset, dc)
            return StatCheck(parse_stats(stats_text), dc)
    raise UserError("“{text}” is not a check: expected STAT, STAT:13 or STAT vs STAT.", text=truncate_text(text))


def roll_stat_check(
    context: RulesContext, check: StatCheck, roller: Combatant, opponent: Combatant | None, options: RollOptions
) -> bool:
    """Roll `check` for `roller`, and return whether it succeeds. With nothing to beat, it does."""
    is_contest = bool(check.opposing_stats and opponent)
    dc = context.bind_formula(check.dc, roller).compute_total() if check.dc else None
    spec = _select_best_stat(context.ruleset, roller, check.stats)
    result = checks.roll_and_commit_ruleset_check(context, roller, spec, dc, options, needs_margin=is_contest)
    if not opponent or not is_contest:
        return result.roll.passed is not False
    opponent = context.get_combatant(opponent.id)
    opponent_spec = _select_best_stat(context.ruleset, opponent, check.opposing_stats)
    return roll_contest(context, [result], opponent, opponent_spec)[0]


def _select_best_stat(ruleset: Ruleset, combatant: Combatant, stats: Sequence[str]) -> CheckSpec:
    return CheckSpec.from_stat(max(stats, key=lambda stat: ruleset.evaluate_stat(combatant, stat)))


def roll_contest(
    context: RulesContext, results: Sequence[CheckResult], opponent: Combatant, spec: CheckSpec
) -> list[bool]:
    """Roll `spec` once for `opponent`, and return whether each of `results` beats that roll. A tie fails."""
    opponent_result = checks.roll_and_commit_ruleset_check(context, opponent, spec, None, needs_margin=True)
    opponent_score = _get_contest_score(opponent_result.roll)
    verdicts = []
    for result in results:
        has_won = result.roll.passed is not False and _get_contest_score(result.roll) > opponent_score
        context.emit_event(CONTEST_WON_EVENT if has_won else CONTEST_LOST_EVENT, result.combatant, opponent)
        verdicts.append(has_won)
    return verdicts


def _get_contest_score(roll: Roll) -> float:
    """Return the total of `roll`, or its margin for a roll-under check."""
    if roll.total is not None:
        return roll.margin if roll.comparison else roll.total
    # Only a verdict was entered.
    if not roll.passed:
        return -inf
    return 0 if roll.comparison else inf
