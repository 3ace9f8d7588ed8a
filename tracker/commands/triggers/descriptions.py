"""Descriptions of triggers and random tables, generated from their definitions."""

from collections.abc import Iterator

from tracker.commands.parsing.targets import GROUP_ALIASES
from tracker.commands.triggers.schema import CONDITION_TRIGGER_POINTS, RandomTable, Trigger, parse_target_groups
from tracker.core.i18n.messages import Message, Translatable, _, join_with_commas, join_with_spaces

_DESCRIPTION_BY_TRIGGER_POINT = {
    "turn_start": _("as the bearer’s turn begins"),
    "turn_end": _("as the bearer’s turn ends"),
    "damaged": _("on taking damage"),
    "zero": _("on falling to 0 HP"),
    "healed": _("on regaining HP"),
    "begins": _("as “{condition:condition}” begins"),
    "ends": _("as “{condition:condition}” ends"),
    "expires": _("when the time of “{condition:condition}” is up"),
    "nap": _("after a short rest"),
    "night": _("after a night’s rest"),
    "fight_start": _("as a fight begins"),
    "fight_end": _("as a fight ends"),
    "attacks": _("before each of the bearer’s strikes"),
    "has_attacked": _("after the bearer’s attack"),
    "hits": _("on hitting someone"),
    "is_hit": _("on being hit"),
    "kills": _("on killing someone"),
    "critical": _("on a critical"),
    "fumble": _("on a fumble"),
}


def get_trigger_term_id(name: str, trigger: Trigger) -> str:
    """Return the id of the journal's term for `trigger`: its label, or else its condition or trait, or else `name`."""
    condition_name = trigger.condition or trigger.trait
    return f"condition:{condition_name}" if condition_name and not trigger.label else f"trigger:{name}"


def _describe_firing_conditions(trigger: Trigger) -> Iterator[Translatable]:
    """Yield a phrase for the schedule or event of `trigger`, and for each of its filters."""
    if trigger.every:
        yield _("every {every}", every=trigger.every)
    if trigger.at:
        yield _("each day at {time}", time=trigger.at)
    if trigger.on:
        yield _DESCRIPTION_BY_TRIGGER_POINT[trigger.on].with_values(condition=trigger.condition)
    for damage_type in trigger.damage_types:
        yield _("{type:damage_type}", type=damage_type)
    if trigger.condition and trigger.on not in CONDITION_TRIGGER_POINTS:
        yield _("while “{condition:condition}”", condition=trigger.condition)
    if trigger.unless:
        yield _("unless “{condition:condition}”", condition=trigger.unless)
    if trigger.target_groups:
        labels = [GROUP_ALIASES.get_label(group) for group in parse_target_groups(trigger.target_groups)]
        yield _("for {groups}", groups=labels)
    if trigger.predicate:
        yield _("if {test}", test=trigger.predicate)


def describe_trigger(name: str, trigger: Trigger) -> Message:
    """Return a one-line description of when the `trigger` called `name` fires and what it executes."""
    actions: list[Translatable] = list(trigger.do)
    if trigger.check:
        actions.append(_("roll {check}", check=trigger.check))
    outcomes = [(_("success"), trigger.on_pass), (_("failure"), trigger.on_fail)]
    outcomes += [(_("natural {face}", face=face), lines) for face, lines in trigger.natural.items()]
    actions += [_("{outcome} → {commands}", outcome=outcome, commands=lines) for outcome, lines in outcomes if lines]
    return _(
        "{rule:term} ({when}): {steps:parts}",
        rule=get_trigger_term_id(name, trigger) if trigger.trait else f"trigger:{name}",
        when=list(_describe_firing_conditions(trigger)),
        steps=actions,
    )


def describe_random_table(name: str, table: RandomTable) -> Message:
    """Return a one-line description of the roll and the rows of the `table` called `name`."""
    rows = [
        join_with_spaces(row_range.range_text, join_with_commas(filter(None, [row.text, *row.do])))
        for row_range, row in zip(table.row_ranges, table.rows, strict=True)
    ]
    return _("{rule:term} ({when}): {steps:parts}", rule=f"table:{name}", when=table.roll, steps=rows)
