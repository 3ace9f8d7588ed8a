"""Translatable descriptions of conditions, modifiers and resistances."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.i18n.messages import Message, Translatable, _, join_with_commas, join_with_spaces
from tracker.core.model.combatant import Combatant, Effect
from tracker.core.model.events import Severity
from tracker.engine import modifiers
from tracker.engine.combat.abilities import EffectSpec
from tracker.engine.combat.contests import StatCheck, parse_stat_check
from tracker.engine.game_terms import RESISTANCE_KEYS, YES_NO_ALIASES
from tracker.engine.modifiers import SAVE_SUFFIX, parse_modifiers
from tracker.engine.plugin_declaration import ThreatLevel
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import ConditionDefinition, StatChanges
from tracker.engine.stat_changes import (
    ChangeSource,
    StatChange,
    iter_defined_changes,
    parse_stat_change,
    split_operation,
    split_predicate,
)

_END_DESCRIPTIONS = {
    "cleared": _("It lasts until cleared."),
    "morning": _("It lasts until cleared, or until a night has passed."),
    "night": _("It ends after a night’s rest."),
    "healed": _("It ends when healing leaves full HP and no serious wound."),
    "healed_night": _("It ends after a night that leaves full HP and no serious wound."),
}
_STAT_CHANGE_TEMPLATES = {
    "set": _("{stat} {value}"),
    "base": _("{stat} {value} before bonuses, if higher"),
    "floor": _("{stat} at least {value}"),
}
_ENDING_EVENT_DESCRIPTIONS = {
    "damaged": _("takes damage"),
    "attacks": _("attacks"),
    "casts": _("casts a spell"),
    "reacts": _("uses a reaction"),
    "incapacitated": _("can no longer act"),
}
_GROUP_TEMPLATES = {
    "adv": _("advantage: {list}"),
    "dis": _("disadvantage: {list}"),
    "against adv": _("attacked with advantage: {list}"),
    "against dis": _("attacked with disadvantage: {list}"),
    "against critical": _("hits taken are critical: {list}"),
    "fail": _("fails saves: {list}"),
}


def list_roll_labels(ruleset: Ruleset, names: Iterable[str]) -> list[Translatable]:
    """Return the labels of `names`, which are stats or kinds of roll such as `all` and `melee`."""
    return [ruleset.get_label("stat" if name in ruleset.config.stats else "skill", name) for name in names]


def describe_modifiers(values_by_key: Mapping[str, int | str], condition_value: int = 1) -> Message:
    """Describe the modifiers in `values_by_key`, substituting `condition_value` for `value` in their formulas."""
    return join_with_commas(
        _describe_modifier(key, entry, condition_value)
        for key, value in values_by_key.items()
        for entry in str(value).split("; ")
    )


def describe_stat_changes(definition: StatChanges, variables: Mapping[str, int] = {}) -> Iterator[Translatable]:
    """Yield one phrase for each of the `stats` and `bonuses` of `definition`."""
    for change in iter_defined_changes(definition, ChangeSource("typed"), variables):
        yield _describe_with_predicate(describe_stat_change(change), change.predicate.text if change.predicate else "")


def describe_stat_change(change: StatChange) -> Message:
    value = change.value
    if isinstance(value, bool):
        return join_with_spaces(_describe_modifier_key(change.stat), YES_NO_ALIASES.get_label("yes" if value else "no"))
    formula = parse_formula(str(value))
    if change.operation == "add":
        return join_with_spaces(_describe_modifier_key(change.stat), describe_signed_formula(formula))
    return _STAT_CHANGE_TEMPLATES[change.operation].with_values(stat=_describe_modifier_key(change.stat), value=formula)


def _describe_with_predicate(description: Translatable, predicate_text: str) -> Translatable:
    if not predicate_text:
        return description
    return _("{rule} if {predicate:predicate}", rule=description, predicate=predicate_text)


def describe_stat_check(check: StatCheck) -> Message:
    stats = [_("{what:stats}", what=stat) for stat in check.stats]
    if check.opposing_stats:
        opposing_stats = [_("{what:stats}", what=stat) for stat in check.opposing_stats]
        return _("{stats:or} against {opposing:or}", stats=stats, opposing=opposing_stats)
    return join_with_spaces(*([_("{list:or}", list=stats)] if stats else []), *([check.dc] if check.dc else []))


def describe_ending_events(events: Sequence[str]) -> Message:
    return _("ends when its bearer {events:or}", events=[_ENDING_EVENT_DESCRIPTIONS[event] for event in events])


def describe_effect_spec_modifiers(spec: EffectSpec, bind_formula: Callable[[Formula], Formula]) -> Message:
    """Describe the modifiers of `spec`. A value that still has variables after `bind_formula` is shown as 1."""
    formula = bind_formula(spec.value) if spec.value else None
    if formula and not formula.variables:
        return describe_modifiers(spec.modifiers, max(0, formula.compute_total()))
    return describe_modifiers(spec.modifiers)


def describe_active_effect(ruleset: Ruleset, name: str, effect: Effect) -> list[Translatable]:
    """Describe the rules of the condition `name`, followed by the modifiers that `effect` adds."""
    value = 1 if effect.value is None else effect.value
    definition = ruleset.config.conditions.get(name, ConditionDefinition())
    descriptions = list(describe_condition_rules(ruleset, definition, value))
    if effect.modifiers:
        descriptions.append(describe_modifiers(effect.modifiers, value))
    if effect.granted_counters:
        descriptions.append(describe_modifiers(effect.granted_counters))
    descriptions += _describe_effect_ends(ruleset, effect.ends_on, effect.escape)
    return descriptions


def _describe_modifier(key: str, text: str, condition_value: int) -> Translatable:
    value_text, predicate_text = split_predicate(text)
    return _describe_with_predicate(_describe_modifier_value(key, value_text, condition_value), predicate_text)


def _describe_modifier_value(key: str, text: str, condition_value: int) -> Translatable:
    if key in RESISTANCE_KEYS:
        return next(describe_resistances({key: text.split(",")}), "")
    if key not in ("inflicts", "deflects") and split_operation(text)[0]:
        return describe_stat_change(
            parse_stat_change(key, text, "add", ChangeSource("typed"), {"value": condition_value})
        )
    modifier = parse_modifiers(key, text, "", condition_value)[0]
    if modifier.keyword == "deflects":
        return _("deflects {attack:attack}", attack=modifier.subject)

    label = _describe_modifier_key(key)
    if modifier.keyword == "inflicts":
        return join_with_spaces(label, _("{condition:condition}", condition=modifier.subject))
    if not modifier.amount:
        return join_with_spaces(label, modifiers.MODIFIER_KEYWORD_ALIASES.get_label(modifier.keyword))
    amount = describe_signed_formula(modifier.amount)
    if modifier.subject:
        return join_with_spaces(label, amount, _("{type:damage_type}", type=modifier.subject))
    return join_with_spaces(label, amount)


def _describe_modifier_key(key: str) -> Message:
    if key.endswith(SAVE_SUFFIX):
        return _("saves ({what:term})", what=f"subject:{key.removesuffix(SAVE_SUFFIX)}")
    return _("{what:term}", what=f"modifier:{key}")


def describe_signed_formula(formula: Formula) -> Message:
    return _("{formula}", formula=formula) if formula.text.startswith("-") else _("+{formula}", formula=formula)


def describe_condition_rules(
    ruleset: Ruleset, definition: ConditionDefinition, condition_value: int = 1
) -> Iterator[Translatable]:
    """Yield one phrase for each rule in `definition`."""
    flag_descriptions = (
        (definition.cannot_act, _("cannot act")),
        (definition.cannot_heal, _("regains no HP")),
        (
            definition.includes,
            _("also: {list}", list=[ruleset.get_label("condition", name) for name in definition.includes]),
        ),
        (definition.ends_with_source, _("ends with its source")),
        (definition.down, _("down")),
        (definition.die, _("d{die} on {stats}", die=definition.die, stats=list_roll_labels(ruleset, definition.on))),
    )
    yield from (description for is_set, description in flag_descriptions if is_set)
    yield from describe_stat_changes(definition, {"value": condition_value})
    yield from _describe_grouped_modifiers(ruleset, definition.modifiers, condition_value)
    yield from _describe_effect_ends(ruleset, definition.ends_on, definition.escape)
    if definition.note:
        yield definition.note


def _describe_effect_ends(ruleset: Ruleset, events: Sequence[str], escape_text: str) -> Iterator[Message]:
    if events:
        yield describe_ending_events(events)
    if escape_text:
        yield _("escape: {check}", check=describe_stat_check(parse_stat_check(ruleset, escape_text)))


def _describe_grouped_modifiers(
    ruleset: Ruleset, values_by_key: Mapping[str, int | str], condition_value: int
) -> Iterator[Translatable]:
    """Describe the modifiers in `values_by_key`, with one phrase for all the rolls that have the same keyword."""
    descriptions = []
    resistances = []
    roll_names_by_group: dict[str, list[str]] = {group: [] for group in _GROUP_TEMPLATES}
    for key, value in values_by_key.items():
        for entry in str(value).split("; "):
            keyword, predicate_text = split_predicate(entry)
            if key == "against" and predicate_text in ("", "melee", "ranged"):
                roll_names_by_group[f"against {keyword}"].append(predicate_text or "attack")
            elif keyword in ("adv", "dis") and not predicate_text and not key.endswith(SAVE_SUFFIX):
                roll_names_by_group[keyword].append(key)
            elif keyword == "fail" and not predicate_text and key.endswith(SAVE_SUFFIX):
                roll_names_by_group[keyword].append(key.removesuffix(SAVE_SUFFIX))
            elif key in RESISTANCE_KEYS:
                resistances.append(_describe_modifier(key, entry, condition_value))
            else:
                descriptions.append(_describe_modifier(key, entry, condition_value))
    if descriptions:
        yield join_with_commas(descriptions)
    for group, roll_names in roll_names_by_group.items():
        if roll_names:
            yield _GROUP_TEMPLATES[group].with_values(list=list_roll_labels(ruleset, roll_names))
    yield from resistances


def describe_resistances(entries_by_key: Mapping[str, Iterable[str]]) -> Iterator[Message]:
    """Yield one phrase for each resistance key that has entries, such as "slashing unless magical"."""
    templates = {"resist": _("resists {list}"), "immune": _("immune: {list}"), "vulnerable": _("vulnerable: {list}")}
    for key, entries in entries_by_key.items():
        labels = []
        for entry in filter(None, entries):
            subject, _separator, exceptions = entry.partition(" unless ")
            labels.append(describe_with_exceptions(subject, exceptions))
        if labels:
            yield templates[key].with_values(list=labels)


def describe_with_exceptions(subject: Translatable, exceptions: str) -> Message:
    """Describe `subject`, an id or a label, followed by the space-separated ids in `exceptions`."""
    label = _("{what:term}", what=f"subject:{subject}") if isinstance(subject, str) else subject
    exception_labels = [_("{what:term}", what=f"subject:{exception}") for exception in exceptions.split()]
    if exception_labels:
        return _("{name} (unless {list:or})", name=label, list=exception_labels)
    return join_with_spaces(label)


def describe_default_condition_end(ruleset: Ruleset, condition: str) -> Message:
    """Describe when `condition` ends if it is applied without a duration."""
    definition = ruleset.config.conditions.get(condition, ConditionDefinition())
    duration = definition.duration
    if definition.ends == "cleared" and not duration and condition in ruleset.plugin_conditions:
        return ruleset.plugin_conditions[condition].end_description
    if duration and definition.then:
        return _("After {duration} it gives way to “{then:condition}”.", duration=duration, then=definition.then)
    if duration:
        return _("It lasts {duration} unless told otherwise.", duration=duration)
    return _END_DESCRIPTIONS[definition.ends]


def get_condition_severity(ruleset: Ruleset, combatant: Combatant, condition: str) -> Severity:
    """Return the display severity of `condition`, based on its timers and on whether it puts `combatant` down."""
    threat_levels = [
        ruleset.get_timer_type(timer).threat_level for timer in combatant.timers if timer.condition == condition
    ]
    if ThreatLevel.LETHAL in threat_levels:
        return Severity.DANGER
    if condition in ruleset.down_conditions or ThreatLevel.DAMAGE in threat_levels:
        return Severity.WARNING
    return Severity.CAUTION
