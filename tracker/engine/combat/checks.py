"""Checks, saving throws and rolls on random tables."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from tracker.core.dice.formula import Check, Formula, parse_formula
from tracker.core.dice.rolls import Roll, RollPurpose, RollRequest
from tracker.core.errors import UserError
from tracker.core.i18n.aliases import AliasTable
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import normalize_for_search, truncate_text
from tracker.core.model.combatant import Combatant, StatValue
from tracker.core.model.events import Severity, register_event_type
from tracker.core.text.suggestions import build_unknown_name_error
from tracker.engine.combat.active_modifiers import collect_modifiers, consume_single_use_modifiers
from tracker.engine.combat.modified_rolls import (
    CORRECTED_TERM_EVENT,
    CRITICAL_SUCCESS_TERM_EVENT,
    DEFAULT_ROLL_OPTIONS,
    FUMBLE_TERM_EVENT,
    RollOptions,
    SuccessDegree,
    add_stat_change_terms,
    compute_success_degree,
    dispatch_critical_or_fumble_hook,
    has_degree_dependent_rules,
    roll_with_modifiers,
)
from tracker.engine.context import RulesContext
from tracker.engine.modifiers import SAVE_SUFFIX, find_modifier_by_keyword
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import DegreePercentages
from tracker.engine.situation import NO_SITUATION, Situation

_MIN_STAT_PREFIX_LENGTH = 3
_MAX_SUGGESTED_STATS = 12

CHECK_PASSED_EVENT = register_event_type(
    "check_passed",
    "{combatant} passes a check ({what:stats})",
    Severity.GOOD,
    public_message=_("{combatant} passes a check"),
)
CHECK_FAILED_EVENT = register_event_type(
    "check_failed",
    "{combatant} fails a check ({what:stats})",
    Severity.CAUTION,
    public_message=_("{combatant} fails a check"),
)
CHECK_TOTAL_EVENT = register_event_type("check_total", "{combatant} checks {what:stats}: {total}")
SAVE_PASSED_EVENT = register_event_type(
    "save_passed",
    "{combatant} makes a save ({what:stats})",
    Severity.GOOD,
    public_message=_("{combatant} makes a save"),
)
SAVE_FAILED_EVENT = register_event_type(
    "save_failed",
    "{combatant} fails a save ({what:stats})",
    Severity.CAUTION,
    public_message=_("{combatant} fails a save"),
)
CHECK_BASE_TERM_EVENT = register_event_type("term_base", "{what:stats} {amount}")
CHECK_MARGIN_TERM_EVENT = register_event_type("term_check_margin", "margin {amount:+d}")
DC_IGNORED_TERM_EVENT = register_event_type(
    "term_no_dc", "these rules roll under the stat, so the difficulty of {dc} does not count"
)

PASS_FAIL_CLASSIFIER: Callable[[Roll], Hashable] = attrgetter("passed")


class SavingThrow(Struct, frozen=True):
    """A saving throw written as `STAT:DC`. The DC is optional in roll-under rulesets."""

    stat: str
    dc: Formula | None = None

    @property
    def text(self) -> str:
        return f"{self.stat}:{self.dc.text}" if self.dc else self.stat


def list_checkable_stats(ruleset: Ruleset) -> list[str]:
    """Return the stats that `ruleset` offers for checks: those on its sheet, or else all non-boolean stats in use."""
    sheet_stats = [name for name in ruleset.stats_in_use if name in ruleset.config.sheet and name != "defense"]
    return sheet_stats or [name for name in ruleset.stats_in_use if not isinstance(ruleset.config.stats[name], bool)]


def parse_check_stat(ruleset: Ruleset, word: str, skills: Iterable[str] = ()) -> str:
    """Return the id of the numeric stat, or of the one of `skills`, that `word` names or is a unique prefix of."""
    stat_defaults = {**dict.fromkeys(skills, 0), **ruleset.config.stats}
    alias_table = ruleset.alias_tables["stat"]
    numeric_stats = [name for name, default in stat_defaults.items() if is_numeric_default(default)]
    stat = alias_table.find_id(word, stat_defaults)
    if not stat and len(word) >= _MIN_STAT_PREFIX_LENGTH:
        stat = _find_id_by_prefix(alias_table, word, numeric_stats)
    if stat is None or stat not in numeric_stats:
        checkable_stats = list_checkable_stats(ruleset)
        suggestions = [alias_table.get_keyword(name) for name in checkable_stats[:_MAX_SUGGESTED_STATS]]
        hint = _("Try {stats:or}.", stats=suggestions)
        raise build_unknown_name_error(
            _("“{word}” is not a stat that can be checked."), word, alias_table.list_keywords(checkable_stats), hint
        )
    return stat


def is_numeric_default(default: StatValue) -> bool:
    """Return whether a stat's `default` is an integer or a formula without dice."""
    if isinstance(default, str):
        return not parse_formula(default).pools
    return not isinstance(default, bool)


def _find_id_by_prefix(alias_table: AliasTable, prefix: str, candidate_ids: Iterable[str]) -> str | None:
    """Return the one of `candidate_ids` that has a keyword starting with `prefix`, or None unless exactly one does."""
    normalized_prefix = normalize_for_search(prefix)
    matching_ids = []
    for candidate_id in candidate_ids:
        keywords = alias_table.list_keywords([candidate_id])
        if any(normalize_for_search(keyword).startswith(normalized_prefix) for keyword in keywords):
            matching_ids.append(candidate_id)
    return matching_ids[0] if len(matching_ids) == 1 else None


def parse_saving_throw(ruleset: Ruleset, text: str, parse_dc: Callable[[str], Formula]) -> SavingThrow:
    """Parse `text`, such as "con:13", calling `parse_dc` on the part after the colon."""
    stat_text, _separator, dc_text = text.partition(":")
    has_dc = bool(dc_text.strip())
    if not has_dc and not ruleset.config.check.under:
        raise UserError(
            "“{text}” is not a save: write the stat and the difficulty, such as con:13.", text=truncate_text(text)
        )
    return SavingThrow(parse_check_stat(ruleset, stat_text), parse_dc(dc_text) if has_dc else None)


class CheckResult(Struct, frozen=True):
    """The outcome of a check or a saving throw."""

    # The combatant after the roll, not necessarily committed.
    combatant: Combatant
    roll: Roll
    degree: SuccessDegree
    # Where a save halves the damage, evasion means no damage on a success and half on a failure.
    has_evasion: bool = False

    @property
    def passed(self) -> bool:
        return bool(self.roll.passed)


class CheckCategory(Struct, frozen=True, kw_only=True):
    """The properties of a check that determine which modifiers apply to it."""

    # If empty, the kind is inferred from the stats that the check reads. No modifier selects the `plain` kind.
    kind: Literal["", "save", "check", "plain"] = ""
    # Stats in addition to those in the check's formula, and the tags of what the check is made against.
    subjects: tuple[str, ...] = ()
    is_physical: bool = False
    # What the check is made against. The stats that it reads are added to the facts.
    situation: Situation = NO_SITUATION


_DEFAULT_CATEGORY = CheckCategory()
PHYSICAL_CHECK = CheckCategory(is_physical=True)


def roll_check(
    context: RulesContext,
    combatant: Combatant,
    check: Check,
    purpose: RollPurpose,
    category: CheckCategory = _DEFAULT_CATEGORY,
    roll_options: RollOptions = DEFAULT_ROLL_OPTIONS,
    *,
    variables: Mapping[str, int] = {},
    outcome_classifier: Callable[[Roll], Hashable] | None = PASS_FAIL_CLASSIFIER,
) -> CheckResult:
    """Roll `check` for `combatant` with its modifiers. Every check and saving throw goes through this function.

    `outcome_classifier` groups the rolls that the caller treats alike. Pass None if every total is distinct.
    """
    ruleset = context.ruleset
    subjects = {*check.variables, *category.subjects}
    kind = category.kind
    if not kind:
        kind = "save" if any(subject.endswith(SAVE_SUFFIX) for subject in subjects) else "check"
    roll_key, combatant = context.create_checkpoint(purpose.id, combatant)
    names = _collect_subject_names(ruleset, subjects)
    selectors = {kind, *(f"{kind}:{name}" for name in names)}
    if category.is_physical:
        selectors.add("physical")
    situation = Situation(category.situation.facts | names, category.situation.other)
    modifiers = collect_modifiers(ruleset, combatant, selectors, situation)
    add_stat_change_terms(context, combatant, check.variables)
    formula = ruleset.bind_stats(combatant, check.roll, variables)
    threshold = ruleset.bind_stats(combatant, check.target, variables).compute_total()
    if has_degree_dependent_rules(ruleset) or not check.comparison:
        outcome_classifier = None
    request = RollRequest(
        formula,
        purpose,
        combatant,
        comparison=check.comparison,
        target=threshold,
        outcome_classifier=outcome_classifier,
        key=roll_key,
    )
    roll = roll_with_modifiers(context, combatant, request, modifiers, roll_options)
    if overrides := context.replay_state.overrides.get(roll_key):
        context.add_breakdown_term(CORRECTED_TERM_EVENT)
        roll = Roll(roll.formula, passed=overrides[-1] == "pass")

    if check.comparison and kind != "plain":
        degree = compute_success_degree(ruleset, roll)
    else:
        degree = SuccessDegree.SUCCESS if roll.passed else SuccessDegree.FAILURE
    if degree in (SuccessDegree.CRITICAL, SuccessDegree.FUMBLE):
        term_type = CRITICAL_SUCCESS_TERM_EVENT if degree is SuccessDegree.CRITICAL else FUMBLE_TERM_EVENT
        context.add_breakdown_term(term_type)
        dispatch_critical_or_fumble_hook(context, combatant, degree)
    if check.comparison:
        context.record_outcome(roll_key, "save" if kind == "save" else "check", combatant, 1 if roll.passed else 0)
    has_evasion = find_modifier_by_keyword(modifiers, "evade") is not None
    return CheckResult(consume_single_use_modifiers(context, combatant, modifiers), roll, degree, has_evasion)


def roll_pass_fail_check(
    context: RulesContext,
    combatant: Combatant,
    check: Check,
    purpose: RollPurpose,
    category: CheckCategory = _DEFAULT_CATEGORY,
) -> tuple[Combatant, bool]:
    """Roll `check`, and return the updated `combatant` and whether it passed."""
    result = roll_check(context, combatant, check, purpose, category)
    return result.combatant, result.passed


def _collect_subject_names(ruleset: Ruleset, subjects: Set[str]) -> set[str]:
    """Return `subjects` and the stats that they default to, up to two levels, without the suffix of saves."""
    defaults = ruleset.config.stats
    parent_stats = [str(defaults[name]) for name in subjects if defaults.get(name) in defaults]
    grandparent_stats = [str(defaults[name]) for name in parent_stats if defaults[name] in defaults]
    return {name.removesuffix(SAVE_SUFFIX) for name in (*subjects, *parent_stats, *grandparent_stats)}


class CheckSpec(Struct, frozen=True):
    """The operand of the ruleset's standard check: a formula of stats, such as `con*2`, or a fixed percentage."""

    formula: Formula
    is_percentage: bool = False

    @classmethod
    def from_stat(cls, stat: str) -> CheckSpec:
        return cls(parse_formula(stat))

    @property
    def stats_text(self) -> str:
        return f"{self.formula.text}%" if self.is_percentage else self.formula.text.replace("+", ",")


def roll_and_commit_ruleset_check(
    context: RulesContext,
    combatant: Combatant,
    spec: CheckSpec,
    dc: int | None,
    roll_options: RollOptions = DEFAULT_ROLL_OPTIONS,
    *,
    save_tags: tuple[str, ...] | None = None,
    needs_margin: bool = False,
    situation: Situation = NO_SITUATION,
) -> CheckResult:
    """Roll the ruleset's standard check of `spec` against `dc`, emit its event and commit `combatant`.

    If `save_tags` is not None, the check is a saving throw against a source that has those tags.
    """
    is_save = save_tags is not None
    stats = tuple(sorted(spec.formula.variables))
    check = _build_ruleset_check(context.ruleset, spec, dc, is_save=is_save)
    config = context.ruleset.config.check
    if config.under and not spec.is_percentage:
        for stat in stats:
            stat_value = context.ruleset.evaluate_stat(combatant, stat)
            context.add_breakdown_term(CHECK_BASE_TERM_EVENT, what=stat, amount=stat_value)
        if dc is not None:
            context.add_breakdown_term(DC_IGNORED_TERM_EVENT, dc=dc)
    if is_save:
        purpose = RollPurpose(f"save {spec.stats_text}", _("save ({what:stats})", what=spec.stats_text))
    else:
        purpose = RollPurpose(f"check {spec.stats_text}", _("check ({what:stats})", what=spec.stats_text))
    category = CheckCategory(
        kind="save" if is_save else "",
        subjects=(*stats, *(save_tags or ())),
        is_physical=not set(stats).issubset(config.unpenalized),
        situation=situation,
    )
    classifier = None if needs_margin else PASS_FAIL_CLASSIFIER
    result = roll_check(context, combatant, check, purpose, category, roll_options, outcome_classifier=classifier)
    roll = result.roll
    if roll.passed is None:
        context.emit_event(CHECK_TOTAL_EVENT, combatant, what=spec.stats_text, total=roll.total or 0)
    else:
        if check.is_roll_under and roll.total is not None:
            context.add_breakdown_term(CHECK_MARGIN_TERM_EVENT, amount=roll.margin)
        if is_save:
            event_type = SAVE_PASSED_EVENT if roll.passed else SAVE_FAILED_EVENT
        else:
            event_type = CHECK_PASSED_EVENT if roll.passed else CHECK_FAILED_EVENT
        context.emit_event(event_type, combatant, what=spec.stats_text)
    context.commit_if_changed(result.combatant)
    return result


def _build_ruleset_check(ruleset: Ruleset, spec: CheckSpec, dc: int | None, *, is_save: bool) -> Check:
    """Return the check for `spec` and `dc`. A save uses the stat's `_save` variant if `ruleset` defines one."""
    config = ruleset.config.check
    formula = spec.formula
    save_stat = formula.text + SAVE_SUFFIX
    if is_save and save_stat in ruleset.config.stats:
        formula = parse_formula(save_stat)
    if spec.is_percentage:
        return Check(parse_formula("d100"), "<=", formula)
    if config.under:
        return Check(config.roll, "<=", formula)
    roll_formula = parse_formula(config.roll.text + formula.signed_text)
    return Check(roll_formula, "" if dc is None else ">=", parse_formula(str(dc or 0)))


class ResolvedSavingThrow(Struct, frozen=True):
    """A saving throw whose DC is evaluated, ready for any number of targets to roll."""

    stat: str
    dc: int | None
    roll_options: RollOptions = DEFAULT_ROLL_OPTIONS
    tags: tuple[str, ...] = ()
    situation: Situation = NO_SITUATION

    def roll_and_commit_save(self, context: RulesContext, combatant: Combatant) -> CheckResult:
        """Roll the save for `combatant`, emit its event and commit the combatant."""
        return roll_and_commit_ruleset_check(
            context,
            combatant,
            CheckSpec.from_stat(self.stat),
            self.dc,
            self.roll_options,
            save_tags=self.tags,
            situation=self.situation,
        )


def resolve_saving_throw_dc(
    context: RulesContext,
    save: SavingThrow,
    user: Combatant | None = None,
    roll_options: RollOptions = DEFAULT_ROLL_OPTIONS,
    tags: tuple[str, ...] = (),
    facts: frozenset[str] = frozenset(),
) -> ResolvedSavingThrow:
    """Evaluate the DC of `save` with the stats of `user`, or else of the owner of the running trigger."""
    dc = context.bind_formula(save.dc, user).compute_total() if save.dc else None
    return ResolvedSavingThrow(save.stat, dc, roll_options, tags, Situation(facts, user))


def get_degree_percentage(percentages: DegreePercentages, degree: SuccessDegree) -> int:
    return {
        SuccessDegree.CRITICAL: percentages.critical,
        SuccessDegree.SUCCESS: percentages.success,
        SuccessDegree.FAILURE: percentages.failure,
        SuccessDegree.FUMBLE: percentages.fumble,
    }[degree]


def roll_until_row_found[Row: Hashable](
    context: RulesContext,
    combatant: Combatant,
    formula: Formula,
    find_row: Callable[[int], Row | None],
    purpose: RollPurpose,
) -> Row:
    """Roll `formula` until `find_row` returns a row for the total, and return that row."""
    request = RollRequest(formula, purpose, combatant, outcome_classifier=lambda roll: find_row(roll.total or 0))
    while True:
        row = find_row(context.roll_request(request).total or 0)
        if row is not None:
            return row
        context.budget.consume_timer_event()
