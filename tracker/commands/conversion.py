"""Conversion of combatants, timers and alarms from another encounter's clock and ruleset."""

from collections.abc import Mapping
from contextlib import suppress
from math import ceil

from msgspec.structs import replace

from tracker.commands.parsing.stats import find_stat_key, parse_initiative, parse_stat_value
from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.model.combatant import Combatant, Creature, Effect, StatValue, Timer
from tracker.core.model.encounter import Alarm
from tracker.core.model.frozen_mapping import freeze_mapping
from tracker.engine.combat import health, persistent_effects
from tracker.engine.combat.combatant_abilities import parse_abilities
from tracker.engine.combat.rest import LONG_REST_END_STATE_KEY
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset


def convert_timer_schedule[Scheduled: (Timer, Alarm)](
    context: RulesContext, timer: Scheduled, old_ruleset: Ruleset, old_clock: int
) -> Scheduled:
    """Return `timer` moved from `old_clock` to the clock of `context`. A delay in rounds keeps its round count."""
    old_round_seconds = old_ruleset.round_seconds
    if isinstance(timer, Timer) and timer.pending_effect and timer.pending_effect.interval_seconds == old_round_seconds:
        timer = replace(timer, pending_effect=replace(timer.pending_effect, interval_seconds=context.round_seconds))
    remaining_seconds = timer.due - old_clock
    repeats_every_round = timer.interval_seconds == old_round_seconds or (
        isinstance(timer, Timer) and timer.turn_owner_id is not None
    )
    if old_round_seconds == context.round_seconds or not (timer.in_rounds or repeats_every_round):
        return replace(timer, due=context.clock + remaining_seconds)
    remaining_rounds = ceil(remaining_seconds / old_round_seconds)
    period_rounds = ceil(timer.interval_seconds / old_round_seconds)
    return replace(
        timer,
        due=context.clock + remaining_rounds * context.round_seconds,
        interval_seconds=period_rounds * context.round_seconds,
    )


def convert_combatant(
    context: RulesContext, combatant: Combatant, old_ruleset: Ruleset, id_map: Mapping[int, int], old_clock: int
) -> Combatant:
    """Return `combatant` converted from `old_ruleset` and `old_clock` to the ruleset and clock of `context`.

    `id_map` maps the old id of each combatant that is transferred with it to the new id.
    """
    ruleset = context.ruleset

    def convert_effect(effect: Effect) -> Effect:
        source_id = id_map.get(effect.source_id or 0)
        return replace(
            effect,
            source_id=source_id,
            concentration=effect.concentration and source_id is not None,
            marked_id=id_map.get(effect.marked_id or 0),
        )

    def convert_timer(timer: Timer) -> Timer:
        if pending_effect := timer.pending_effect:
            pending_effect = replace(pending_effect, effect=convert_effect(pending_effect.effect))
            if old_id := pending_effect.until_combatant_id:
                pending_effect = replace(pending_effect, until_combatant_id=id_map.get(old_id, 0))
            timer = replace(timer, pending_effect=pending_effect)
        return convert_timer_schedule(context, timer, old_ruleset, old_clock)

    unsupported_conditions = old_ruleset.plugin_conditions.keys() - ruleset.plugin_conditions.keys()
    combatant = combatant.without_conditions("holding", *unsupported_conditions)
    combatant = replace(
        combatant,
        timers=tuple(convert_timer(timer) for timer in combatant.timers if timer.kind in ruleset.timer_types),
        effects=freeze_mapping({name: convert_effect(effect) for name, effect in combatant.effects.items()}),
        initiative=None,
        last_target_id=None,
        owner_id=id_map.get(combatant.owner_id or 0),
    )
    clock_offset = context.clock - old_clock
    combatant = persistent_effects.with_immunities_remapped(combatant, id_map, clock_offset)
    if rest_end_clock := LONG_REST_END_STATE_KEY.get_value(combatant):
        combatant = LONG_REST_END_STATE_KEY.with_value(combatant, max(0, rest_end_clock + clock_offset))
    if old_ruleset.source == ruleset.source:
        return combatant
    return health.with_clamped_hp(context, without_unsupported_data(ruleset, combatant), combatant.hp)


def without_unsupported_data(ruleset: Ruleset, combatant: Combatant) -> Combatant:
    """Return `combatant` without the stats, initiative formula and plugin state that `ruleset` does not support.

    Attack lines that `ruleset` cannot parse are moved to the notes.
    """
    stats: dict[str, StatValue] = {}
    for key, value in combatant.stats.items():
        if key in ruleset.config.stats or key in ruleset.extra_stat_plugins:
            with suppress(UserError):
                stats[key] = parse_stat_value(ruleset, key, str(value))
    try:
        init = parse_initiative(ruleset, combatant.init) if isinstance(combatant.init, str) else combatant.init
    except UserError:
        init = None
    valid_attacks, invalid_attacks = partition_valid_attacks(ruleset, combatant.attacks)
    unsupported_state_keys = _collect_unsupported_state_keys(ruleset)
    plugin_state = {
        key: value
        for key, value in combatant.plugin_state.items()
        if key.partition(".")[0] not in unsupported_state_keys
    }
    notes = " · ".join(filter(None, [combatant.notes, *invalid_attacks]))
    if combatant.form and not is_creature_supported(ruleset, combatant.form.creature):
        combatant = health.without_form(combatant)
    if combatant.has_class_hp and not stats.get("class"):
        combatant = replace(combatant, has_class_hp=False, derived_max_hp=0)
    return replace(
        combatant,
        stats=freeze_mapping(stats),
        init=init,
        attacks=valid_attacks,
        plugin_state=freeze_mapping(plugin_state),
        notes=notes[: limits.MAX_NOTE_LENGTH],
    )


def is_creature_supported(ruleset: Ruleset, creature: Creature) -> bool:
    """Return whether `ruleset` accepts every stat and every attack of `creature`."""
    try:
        return are_attack_lines_valid(ruleset, creature.attacks) and all(
            find_stat_key(ruleset, key) == key and parse_stat_value(ruleset, key, str(value)) == value
            for key, value in creature.stats.items()
        )
    except UserError:
        return False


def _collect_unsupported_state_keys(ruleset: Ruleset) -> set[str]:
    disabled_types = (
        plugin_type for plugin_type in ruleset.catalog.plugin_types if not ruleset.has_plugin(plugin_type.key)
    )
    return {state_key.key for plugin_type in disabled_types for state_key in plugin_type.state_keys}


def partition_valid_attacks(ruleset: Ruleset, lines: tuple[str, ...]) -> tuple[tuple[str, ...], list[str]]:
    """Partition `lines`, in order, into the distinct lines that are valid together under `ruleset` and the others."""
    unique_lines = dict.fromkeys(lines)
    valid_lines: list[str] = []
    # A multiattack is invalid on its own, so it is tried after the attacks that it references.
    for line in sorted(unique_lines, key=lambda line: not are_attack_lines_valid(ruleset, (line,))):
        if are_attack_lines_valid(ruleset, (*valid_lines, line)):
            valid_lines.append(line)
    invalid_lines = [line for line in lines if line not in valid_lines]
    return tuple(line for line in unique_lines if line in valid_lines), invalid_lines


def are_attack_lines_valid(ruleset: Ruleset, lines: tuple[str, ...]) -> bool:
    try:
        parse_abilities(ruleset, lines)
    except UserError:
        return False
    return True
