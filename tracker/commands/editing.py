"""Functions that apply the stats, attacks and counters of a spec to a combatant, shared by `add` and `set`."""

from msgspec.structs import replace

from tracker.commands.parsing.stats import parse_stat_value
from tracker.commands.spec import CombatantSpec, StatChange
from tracker.core.dice.formula import Formula
from tracker.core.dice.rolls import RollPurpose, RollRequest, UnlistedRoller
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.core.model.frozen_mapping import EMPTY_MAPPING, without_key
from tracker.core.text.numbers import validate_magnitude
from tracker.engine.combat import counters, health
from tracker.engine.combat.character_entries import validate_character_entries
from tracker.engine.combat.combatant_abilities import parse_abilities
from tracker.engine.combat.derived_values import HP_CHANGED_EVENT, update_max_hp, update_resources
from tracker.engine.combat.effect_application import validate_stat_changes
from tracker.engine.combat.persistent_effects import DRAINED_MAX_HP_STATE_KEY
from tracker.engine.combat.unused_options import collect_unused_option_warnings
from tracker.engine.context import RulesContext
from tracker.engine.game_terms import compute_ability_modifier
from tracker.engine.hooks import HpRegainedHook
from tracker.engine.roles import EditableStateRole, get_extra_stat_value
from tracker.engine.ruleset import Ruleset

COUNT_ROLL_PURPOSE = RollPurpose("how many", _("how many"))

STAT_CHANGED_EVENT = register_event_type(
    "stat_changed",
    "{combatant}: {key:stats} {before:value} → {after:value}",
    Severity.PLAIN,
    Audience.GM,
    is_routine=True,
)
# `before` and `after` contain ids, which are translated for display.
ID_LIST_CHANGED_EVENT = register_event_type(
    "list_changed", "{combatant}: {key:stats} {before:ids} → {after:ids}", Severity.PLAIN, Audience.GM, is_routine=True
)
PARSED_AS_SCORES_EVENT = register_event_type(
    "read_as_scores", "Read as scores: {readings:formula}", Severity.PLAIN, Audience.GM, is_routine=True
)
UNUSED_CRITICAL_EVENT = register_event_type(
    "unused_critical",
    "{combatant}: these rules have no critical hits, so crit={face} does nothing for {attack:attack}",
    Severity.CAUTION,
    Audience.GM,
)


def with_spec_attacks(ruleset: Ruleset, combatant: Combatant, spec: CombatantSpec) -> Combatant:
    """Return `combatant` with the attacks of `spec`. Raise `UserError` if a newly typed line has an unused option."""
    if spec.attacks is None and not spec.more_attacks:
        return combatant
    base_attacks = combatant.attacks if spec.attacks is None else spec.attacks
    attacks = (*base_attacks, *spec.more_attacks)
    for line, warning in collect_unused_option_warnings(ruleset, attacks).items():
        if line in spec.user_entered_attacks and line not in combatant.attacks:
            raise UserError("{reason}", reason=warning)
    return replace(combatant, attacks=attacks)


def validate_sheet(ruleset: Ruleset, combatant: Combatant) -> None:
    """Raise `UserError` if the entries of the sheet of `combatant` disagree, or one of its stats cannot be computed."""
    validate_character_entries(ruleset, combatant)
    validate_stat_changes(ruleset, combatant)


def update_derived_values(context: RulesContext, before: Combatant, combatant: Combatant) -> Combatant:
    """Return `combatant`, whose stats were edited since `before`, with the HP and the counters that it now derives."""
    if combatant.stats == before.stats and combatant.has_class_hp == before.has_class_hp:
        return combatant
    validate_sheet(context.ruleset, combatant)
    if combatant.has_class_hp and not context.ruleset.resolve_sheet(combatant).class_hp_changes:
        combatant = with_typed_max_hp(context.ruleset, combatant)  # With no class left, the maximum stays as it is.
    return update_max_hp(context, update_resources(context, before, combatant))


def with_typed_max_hp(ruleset: Ruleset, combatant: Combatant) -> Combatant:
    """Return `combatant` with its present maximum HP as a typed value, which its classes no longer change."""
    if not combatant.has_class_hp or (combatant.form and combatant.form.covered_hit_points):
        return combatant
    combatant = replace(combatant, has_class_hp=False)
    return replace(combatant, derived_max_hp=ruleset.resolve_sheet(combatant).compute_derived_max_hp(combatant))


def with_class_max_hp(ruleset: Ruleset, combatant: Combatant) -> Combatant:
    """Return `combatant` marked so that `update_max_hp` replaces its typed maximum HP with those of its classes."""
    if not ruleset.resolve_sheet(combatant).class_hp_changes:
        raise UserError("max_hp=auto requires a class, which gives the HP.")
    if combatant.form and combatant.form.covered_hit_points:
        raise UserError("max_hp=auto cannot apply to the HP of a form: end the form first.")
    derived_max_hp = combatant.max_hp + DRAINED_MAX_HP_STATE_KEY.get_value(combatant)
    return replace(combatant, has_class_hp=True, derived_max_hp=derived_max_hp, hp_dice="")


def report_unused_criticals(context: RulesContext, combatant: Combatant) -> None:
    """Emit a warning for each `crit=` of `combatant` if the ruleset has no critical hits.

    This is not an error, because the same sheet can be used with several rulesets.
    """
    if context.ruleset.config.attack.critical == "none":
        for ability in parse_abilities(context.ruleset, combatant.attacks):
            if ability.critical_face:
                context.emit_event(UNUSED_CRITICAL_EVENT, combatant, attack=ability.name, face=ability.critical_face)


def report_converted_ability_scores(context: RulesContext, spec: CombatantSpec) -> None:
    """Emit an event that lists the abilities of `spec` that were converted from scores to modifiers."""
    if spec.ability_scores:
        conversions = (
            f"{key} {score} → {compute_ability_modifier(score):+d}" for key, score in spec.ability_scores.items()
        )
        context.emit_event(PARSED_AS_SCORES_EVENT, readings=", ".join(conversions))


def move_stats_to_plugin_state(context: RulesContext, combatant: Combatant) -> Combatant:
    """Return `combatant` with each stat that represents plugin state, such as wounds or burns, moved to its plugin."""
    for key, value in combatant.stats.items():
        plugin = context.ruleset.extra_stat_plugins.get(key)
        if isinstance(plugin, EditableStateRole):
            combatant = replace(combatant, stats=without_key(combatant.stats, key))
            combatant = plugin.set_state_value(context, combatant, key, value)
    return combatant


def apply_spec_counters(
    context: RulesContext, combatant: Combatant, spec: CombatantSpec, *, should_replace_all: bool = False
) -> Combatant:
    """Return `combatant` with the counters of `spec` set.

    Its other counters are removed if `spec.counters` is an empty mapping or `should_replace_all` is true.
    """
    if spec.counters is None:
        return combatant
    if should_replace_all or not spec.counters:
        combatant = replace(
            combatant,
            counters=EMPTY_MAPPING,
            counter_maximums=EMPTY_MAPPING,
            counter_refill_periods=EMPTY_MAPPING,
            counter_reserves=EMPTY_MAPPING,
        )
    return counters.apply_counter_states(context, combatant, spec.counters)


def apply_stat_changes(context: RulesContext, combatant: Combatant, spec: CombatantSpec) -> Combatant:
    """Roll each of `spec.changes`, such as `KEY+=N`, and return `combatant` with them applied."""
    for change in spec.changes:
        with prefix_errors(change.key):
            amount = context.roll_total(change.amount, RollPurpose("change", _("change")))
            combatant = _apply_stat_change(context, combatant, change, amount)
    return combatant


def _apply_stat_change(context: RulesContext, combatant: Combatant, change: StatChange, amount: int) -> Combatant:
    ruleset = context.ruleset
    key = change.key

    def compute_new_value(old_value: int) -> int:
        new_value = old_value + change.sign * amount if change.sign else amount
        validate_magnitude(new_value)
        return new_value

    if change.is_counter:
        old_value = counters.get_counter_or_stat_value(ruleset, combatant, key)
        return counters.set_counter_and_emit_event(context, combatant, key, max(0, compute_new_value(old_value)))
    if key == "hp":
        return set_hit_points(context, combatant, compute_new_value(combatant.hp), combatant.max_hp)
    if key == "max_hp":
        max_hp = max(1, compute_new_value(combatant.max_hp))
        return set_hit_points(context, replace(with_typed_max_hp(ruleset, combatant), hp_dice=""), combatant.hp, max_hp)
    if key == "init":
        return _adjust_initiative(context, combatant, change.sign * amount)

    if key in ruleset.extra_stat_plugins:
        old_value = int(get_extra_stat_value(ruleset, combatant, key) or 0)
    else:
        # The change is typed, so it applies below the form and the effects.
        old_value = ruleset.evaluate_stat(replace(combatant, effects=EMPTY_MAPPING, form=None), key)
    new_value = compute_new_value(old_value)
    if key in ruleset.non_negative_stats:
        new_value = max(0, new_value)
    context.emit_event(STAT_CHANGED_EVENT, combatant, key=key, before=old_value, after=new_value)
    stats = combatant.stats | {key: parse_stat_value(ruleset, key, str(new_value))}
    return update_derived_values(
        context, combatant, move_stats_to_plugin_state(context, replace(combatant, stats=stats))
    )


def _adjust_initiative(context: RulesContext, combatant: Combatant, delta: int) -> Combatant:
    """Return `combatant` with `delta` added to its initiative formula and, during a fight, to its score."""
    old_init = context.ruleset.config.initiative.text if combatant.init is None else combatant.init
    new_init = f"{old_init}{delta:+d}" if isinstance(old_init, str) else old_init + delta
    context.emit_event(STAT_CHANGED_EVENT, combatant, key="init", before=old_init, after=new_init)
    score = combatant.initiative
    if context.fight and score is not None:
        score += delta
    return replace(combatant, init=new_init, initiative=score)


def roll_hit_points(context: RulesContext, formula: Formula, name: str) -> int:
    """Roll the hit points `formula` for the combatant called `name`, which need not be in the encounter yet."""
    request = RollRequest(formula, RollPurpose("hit points", _("hit points")), UnlistedRoller(name))
    return context.roll_request(request).total or 0


def set_hit_points(context: RulesContext, combatant: Combatant, hp: int, max_hp: int) -> Combatant:
    """Return `combatant` with `max_hp` and the clamped `hp`. Dispatch `HpRegainedHook` if its hit points increase."""
    updated_combatant = health.with_clamped_hp(context, replace(combatant, max_hp=max_hp), hp)
    context.emit_event(
        HP_CHANGED_EVENT,
        updated_combatant,
        before=combatant.hp,
        max_before=combatant.max_hp,
        hp=updated_combatant.hp,
        max_hp=updated_combatant.max_hp,
    )
    if updated_combatant.hp > combatant.hp:
        context.dispatch_hook(HpRegainedHook(), combatant)
    return updated_combatant
