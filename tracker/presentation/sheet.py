"""Descriptions of a combatant's conditions, abilities and stats, for panels, the full sheet and plain text."""

from collections.abc import Iterator

from tracker.core.dice.formula import parse_formula
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, Translatable, _, join_with_commas, join_with_dots, join_with_spaces
from tracker.core.model.combatant import Combatant, Effect
from tracker.core.model.encounter import Encounter
from tracker.core.model.events import Severity
from tracker.engine.combat import condition_descriptions
from tracker.engine.combat.condition_timers import EXPIRY_TIMER
from tracker.engine.context import RulesContext
from tracker.engine.game_terms import YES_NO_ALIASES
from tracker.engine.plugin import Plugin, StatusLine
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import ConditionDefinition
from tracker.game.state import GameState
from tracker.presentation.inflection import apply_gender_agreement
from tracker.presentation.timeline import describe_countdowns

STATUS_LABELS = {"up": _("up"), "down": _("down"), "dead": _("dead")}


def iter_condition_status_lines(
    context: RulesContext, combatant: Combatant, *, with_countdowns: bool = True, with_details: bool = False
) -> Iterator[StatusLine]:
    """Yield a status line for each effect of `combatant`. `with_countdowns` adds its timers and `secret` tag."""
    ruleset = context.ruleset
    seen_texts: list[Translatable] = []
    for key, effect in sorted(combatant.effects.items(), key=lambda item: item[1].condition or item[0]):
        condition = effect.condition or key
        label = get_effect_label(ruleset, key, effect, combatant.gender)
        parts: list[Translatable] = [
            join_with_spaces(label) if effect.value is None else join_with_spaces(label, effect.value)
        ]
        if effect.is_suspended:
            parts.append(_("suspended"))
        if with_countdowns:
            parts += describe_countdowns(context, combatant, key)
            if effect.secret:
                parts.append(_("secret"))
        text = join_with_commas(parts)
        if text not in seen_texts:
            seen_texts.append(text)
            yield StatusLine(
                text,
                details=_describe_effect_details(context, combatant, key) if with_details else (),
                severity=condition_descriptions.get_condition_severity(ruleset, combatant, condition),
                secret=effect.secret or condition in ruleset.secret_conditions,
            )


def get_effect_label(ruleset: Ruleset, key: str, effect: Effect, gender: str) -> Translatable:
    """Return the label of `effect`, at `key`: that of its spell if its condition is only a name, with no rules."""
    condition = effect.condition or key
    if effect.ability in ruleset.config.abilities and condition not in ruleset.conditions:
        return ruleset.get_label("attack", effect.ability)
    return apply_gender_agreement(ruleset.get_label("condition", condition), gender)


def list_effect_labels(ruleset: Ruleset, combatant: Combatant, *, are_derived: bool) -> list[Translatable]:
    """Return the distinct labels of the effects of `combatant` that are derived from HP, or else of the others."""
    return list(
        dict.fromkeys(
            get_effect_label(ruleset, key, effect, combatant.gender)
            for key, effect in combatant.effects.items()
            if ((effect.condition or key) in ruleset.derived_conditions) == are_derived
        )
    )


def _describe_effect_details(context: RulesContext, combatant: Combatant, key: str) -> tuple[Translatable, ...]:
    """Describe the rules, the end and the source of the effect of `combatant` at `key`."""
    ruleset = context.ruleset
    effect = combatant.effects[key]
    condition = effect.condition or key
    definition = ruleset.config.conditions.get(condition, ConditionDefinition())
    has_expiry_timer = any(timer.effect_key == key and timer.kind == EXPIRY_TIMER.kind for timer in combatant.timers)
    details = condition_descriptions.describe_active_effect(ruleset, condition, effect)
    if effect.is_membership:
        details.append(_("It ends on leaving the area."))
    elif effect.is_single_use:
        details.append(_("It ends once it has counted."))
    elif not has_expiry_timer or definition.then:
        details.append(condition_descriptions.describe_default_condition_end(ruleset, condition))
    if marked := context.find_combatant(effect.marked_id):
        details.append(_("marks {name}", name=marked.name))
    source = context.find_combatant(effect.source_id)
    if source and effect.ability and condition in ruleset.conditions:
        details.append(_("from {name} ({attack:attack})", name=source.name, attack=effect.ability))
    elif source:
        details.append(_("from {name}", name=source.name))
    return tuple(details)


def list_plugin_status_lines(ruleset: Ruleset, combatant: Combatant) -> list[StatusLine]:
    """Return the status lines of every plugin for `combatant`. A plugin's `UserError` becomes a secret line."""
    if combatant.marker:
        return []
    lines: list[StatusLine] = []
    for plugin in ruleset.list_plugins(Plugin):
        try:
            lines += plugin.iter_status_lines(ruleset, combatant)
        except UserError as error:
            # A formula that fails with these stats must not prevent the encounter from being displayed.
            message = error.with_location(ruleset.get_label("mechanic", plugin.key)).message
            lines.append(StatusLine(message, Severity.DANGER, secret=True))
    return lines


def collect_displayed_stats(ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
    """Return, by key, the stats that `ruleset` uses or that are set on `combatant`, in sheet order."""
    defaults = ruleset.config.stats
    sheet_keys = [key for key in ruleset.config.sheet if key in defaults]
    sheet = ruleset.resolve_sheet(combatant)
    values: dict[str, object] = {}
    for key in dict.fromkeys([*sheet_keys, *defaults]):
        # A stat whose default is another stat, such as a save, is shown only when it is set.
        is_shown_by_default = key in ruleset.stats_in_use and defaults[key] not in defaults and key != "defense"
        is_challenge = key == "level" and bool(ruleset.get_extra_stat(combatant, "challenge"))
        if (sheet.has_stat(key) or is_shown_by_default) and not is_challenge:
            values[key] = _to_display_value(ruleset.get_stat(combatant, key))
    return values


def _to_display_value(value: object) -> object:
    if isinstance(value, bool):
        return YES_NO_ALIASES.get_label("yes" if value else "no")
    return parse_formula(value) if isinstance(value, str) else value


def describe_owner(context: RulesContext, combatant: Combatant) -> list[Message]:
    """Return the phrase that names the owner of `combatant`, or no phrase if it has none."""
    owner = context.find_combatant(combatant.owner_id)
    return [_("owner: {name}", name=owner.name)] if owner else []


def describe_encounter_title(encounter: Encounter) -> Translatable:
    return encounter.title or _("Untitled encounter")


def describe_current_round(encounter: Encounter) -> Message:
    return _("Round {number}", number=encounter.fight.round) if encounter.fight else _("No fight")


def describe_encounter_state(state: GameState) -> Iterator[Translatable]:
    """Yield a heading, then one line for each combatant and each alarm in `state`."""
    encounter = state.encounter
    context = state.create_context()
    heading = [describe_encounter_title(encounter), state.ruleset.name, _("{clock:clock}", clock=encounter.world_time)]
    if active_combatant := encounter.active_combatant:
        heading += [describe_current_round(encounter), active_combatant.name]
    yield join_with_dots(*heading)
    for combatant in encounter.combatants:
        yield _describe_combatant_state(context, combatant, is_active=combatant is active_combatant)
    for alarm in encounter.alarms:
        countdown = _("Alarm “{alarm}”: in {seconds:span}", alarm=alarm.name, seconds=alarm.due - encounter.clock)
        yield join_with_spaces(" ", countdown)


def _describe_combatant_state(context: RulesContext, combatant: Combatant, *, is_active: bool) -> Message:
    ruleset = context.ruleset
    parts: list[Translatable] = [combatant.name]
    if combatant.marker:
        parts.append(ruleset.get_label("stat", "marker"))
    else:
        parts += [f"{combatant.hp}/{combatant.max_hp}", STATUS_LABELS[ruleset.get_combatant_status(combatant)]]
    parts += describe_owner(context, combatant)
    parts += [line.text for line in iter_condition_status_lines(context, combatant)]
    parts += [line.text for line in list_plugin_status_lines(ruleset, combatant)]
    initiative = [] if combatant.initiative is None else [combatant.initiative]
    return join_with_spaces("▶" if is_active else " ", *initiative, join_with_dots(*parts))
