"""The breakdown of each number that the layers of a sheet compute."""

from collections.abc import Iterator

from tracker.core.dice.formula import parse_formula
from tracker.core.i18n.messages import Message, Translatable, _, join_with_spaces
from tracker.core.model.combatant import Combatant, StatValue
from tracker.engine.combat import active_modifiers
from tracker.engine.ruleset import Ruleset
from tracker.engine.stat_changes import ChangeSource, StatChange

_OPERATION_TEMPLATES = {
    "set": _("{amount} ({source})"),
    "add": _("{amount} ({source})"),
    "base": _("base {amount} ({source})"),
    "floor": _("at least {amount} ({source})"),
}
_TYPED_SOURCE = ChangeSource("typed")


def iter_stat_breakdowns(ruleset: Ruleset, combatant: Combatant) -> Iterator[Message]:
    """Yield a line for each stat of `combatant` that a class, an item or an effect changes."""
    sheet = ruleset.resolve_sheet(combatant)
    if terms := _list_max_hp_terms(ruleset, combatant):
        yield _describe_breakdown("max_hp", combatant.max_hp, terms)
    for stat in dict.fromkeys(("defense", *sheet.changes_by_stat)):
        if stat not in ruleset.config.stats:
            continue
        changes = sheet.list_applied_changes(combatant, stat)
        terms = _list_defense_modifier_terms(ruleset, combatant) if stat == "defense" else []
        if not terms and all(change.source == _TYPED_SOURCE and change.operation == "set" for change in changes):
            continue
        total = active_modifiers.compute_defense(ruleset, combatant) if terms else sheet.get_stat(combatant, stat)
        if isinstance(total, bool) or total is None:
            continue
        changes.sort(key=lambda change: change.operation != "set")
        terms[:0] = [_describe_change(ruleset, combatant, change) for change in changes]
        initial_value = sheet.values.get(stat, ruleset.config.stats[stat])
        if initial_value and not any(change.operation == "set" for change in changes):
            terms.insert(0, _describe_amount(ruleset, combatant, initial_value))
        yield _describe_breakdown(stat, total, terms)


def _describe_breakdown(stat: str, total: int | str, terms: list[Translatable]) -> Message:
    return _("{what:stats} {total}: {terms}", what=stat, total=parse_formula(str(total)), terms=terms)


def _list_max_hp_terms(ruleset: Ruleset, combatant: Combatant) -> list[Translatable]:
    """Return the terms of the maximum HP of `combatant`, or an empty list if they are only typed."""
    sheet = ruleset.resolve_sheet(combatant)
    changes = sheet.list_applied_changes(combatant, "max_hp")
    if combatant.has_class_hp and not (combatant.form and combatant.form.covered_hit_points):
        changes[:0] = sheet.class_hp_changes
    terms: list[Translatable] = [
        _OPERATION_TEMPLATES["add"].with_values(
            amount=f"{sheet.evaluate_value(combatant, change.value):+d}",
            source=_describe_source(ruleset, change.source),
        )
        for change in changes
    ]
    other_hp = combatant.max_hp - combatant.derived_max_hp
    return [str(other_hp), *terms] if terms and other_hp else terms


def _list_defense_modifier_terms(ruleset: Ruleset, combatant: Combatant) -> list[Translatable]:
    return [
        _OPERATION_TEMPLATES["add"].with_values(
            amount=f"{modifier.amount.compute_total():+d}", source=ruleset.get_label("condition", modifier.source)
        )
        for modifier in active_modifiers.collect_modifiers(ruleset, combatant, {"defense"})
        if modifier.amount
    ]


def _describe_change(ruleset: Ruleset, combatant: Combatant, change: StatChange) -> Translatable:
    amount = _describe_amount(ruleset, combatant, change.value, is_signed=change.operation == "add")
    if change.source == _TYPED_SOURCE:
        return amount
    return _OPERATION_TEMPLATES[change.operation].with_values(
        amount=amount, source=_describe_source(ruleset, change.source)
    )


def _describe_amount(ruleset: Ruleset, combatant: Combatant, value: StatValue, *, is_signed: bool = False) -> Message:
    """Describe the result of `value` and, if it reads stats, its formula."""
    formula = parse_formula(str(int(value) if isinstance(value, bool) else value))
    if formula.pools:
        return join_with_spaces(formula)
    total = format(ruleset.resolve_sheet(combatant).evaluate_value(combatant, value), "+d" if is_signed else "d")
    return _("{total} = {formula}", total=total, formula=formula) if formula.variables else join_with_spaces(total)


def _describe_source(ruleset: Ruleset, source: ChangeSource) -> Translatable:
    return ruleset.get_label(source.category, source.name)
