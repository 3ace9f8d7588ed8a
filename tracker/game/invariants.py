"""Migration and validation of encounters loaded from a save or its history file, which may have been edited."""

import math
from collections.abc import Iterable
from itertools import groupby

from msgspec.structs import replace

from tracker.commands.conversion import are_attack_lines_valid, is_creature_supported
from tracker.commands.parsing.stats import CombatantSpecBuilder, parse_stat_value
from tracker.commands.parsing.targets import iter_living_combatants
from tracker.core.dice.formula import parse_formula
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import format_truncated_toml_value
from tracker.core.model.combatant import Combatant, Timer
from tracker.core.model.encounter import Encounter, Fight
from tracker.core.model.frozen_mapping import freeze_mapping
from tracker.core.text.numbers import parse_integer
from tracker.core.text.suggestions import build_value_error
from tracker.engine.combat import health
from tracker.engine.combat.ability_line_syntax import quote_name_with_keywords
from tracker.engine.combat.character_entries import validate_character_entries
from tracker.engine.combat.combatant_abilities import parse_abilities
from tracker.engine.combat.condition_timers import (
    EARLY_ENDING_SAVE_TIMER,
    ENDING_SAVE_TIMER,
    ONSET_TIMER,
    PERIODIC_DAMAGE_TIMER,
    PERIODIC_HEALING_TIMER,
)
from tracker.engine.context import RulesContext
from tracker.engine.hooks import ManualEditHook
from tracker.engine.ruleset import Ruleset

_ONSET_CONSTRAINT = _('"{name}" if and only if the timer has an effect', name=ONSET_TIMER.kind)


def migrate_encounter(ruleset: Ruleset, encounter: Encounter) -> Encounter:
    """Return `encounter` with the timers and attack names of earlier versions converted to their current form."""
    combatants = tuple(
        _migrate_attack_names(ruleset, _migrate_timers(combatant, encounter.clock, ruleset.round_seconds))
        for combatant in encounter.combatants
    )
    return replace(encounter, combatants=combatants)


def _migrate_timers(combatant: Combatant, clock: int, round_seconds: int) -> Combatant:
    """Return `combatant` with its per-turn timers repeating every `round_seconds`.

    Version 2 saved the timers imported from a scene with the round length of that scene's ruleset.
    """
    if not any(_has_wrong_per_turn_period(timer, round_seconds) for timer in combatant.timers):
        return combatant
    timers = []
    for timer in combatant.timers:
        if _has_wrong_per_turn_period(timer, round_seconds):
            rounds_until_due = max(0, (timer.due - timer.interval_seconds - clock) // round_seconds + 1)
            timer = replace(timer, due=clock + rounds_until_due * round_seconds, interval_seconds=round_seconds)
        timers.append(timer)
    return replace(combatant, timers=tuple(timers))


def _has_wrong_per_turn_period(timer: Timer, round_seconds: int) -> bool:
    return timer.repeats_each_turn and timer.interval_seconds != round_seconds


def _migrate_attack_names(ruleset: Ruleset, combatant: Combatant) -> Combatant:
    """Return `combatant` with the name quoted in each attack line that is invalid under `ruleset`.

    Version 3 parsed "Club temp 1d4" as a name and dice. A keyword that `ruleset` rejects thus stays in the name.
    """
    if are_attack_lines_valid(ruleset, combatant.attacks):
        return _migrate_ability_references(ruleset, combatant)
    lines = (
        line if are_attack_lines_valid(ruleset, (line,)) else quote_name_with_keywords(line)
        for line in combatant.attacks
    )
    return replace(combatant, attacks=tuple(lines))


def _migrate_ability_references(ruleset: Ruleset, combatant: Combatant) -> Combatant:
    """Return `combatant` with version 3 ability references, such as "Bow ranged", changed to the name, "Bow"."""
    if not (combatant.use_counts or combatant.timers or combatant.last_attack_name):
        return combatant
    abilities = parse_abilities(ruleset, combatant.attacks)
    new_names = {
        ability.name_with_keywords: ability.name
        for ability in abilities
        if ability.name_with_keywords not in ("", ability.name)
    }
    if not new_names:
        return combatant
    return replace(
        combatant,
        last_attack_name=new_names.get(combatant.last_attack_name, combatant.last_attack_name),
        use_counts=freeze_mapping({new_names.get(name, name): count for name, count in combatant.use_counts.items()}),
        timers=tuple(replace(timer, name=new_names.get(timer.name, timer.name)) for timer in combatant.timers),
    )


def validate_encounter(ruleset: Ruleset, encounter: Encounter, validated_combatants: Iterable[Combatant] = ()) -> None:
    """Raise `UserError` if `encounter` violates an invariant. For `validated_combatants`, check only the timers."""
    validated_object_ids = set(map(id, validated_combatants))
    ordered_ids = [combatant.id for combatant in encounter.combatants]
    combatant_ids = set(ordered_ids)
    are_ids_valid = len(combatant_ids) == len(ordered_ids) and min(combatant_ids, default=1) >= 1
    _validate_field(are_ids_valid, "combatant.id", ordered_ids, _("unique ids >= 1"))
    _validate_field(
        max(combatant_ids, default=0) < encounter.next_id, "next_id", encounter.next_id, "next_id > combatant.id"
    )
    _validate_field(encounter.clock >= 0, "clock", encounter.clock, "clock >= 0")
    _validate_field(encounter.world_time >= 0, "clock", encounter.clock, "clock + time_offset >= 0")
    if encounter.fight:
        _validate_fight(encounter.fight, combatant_ids)
    _validate_alarms(encounter)
    squads = [squad for squad, _members in groupby(combatant.squad for combatant in encounter.combatants) if squad]
    _validate_field(len(squads) == len(set(squads)), "combatant.squad", squads, _("consecutive members in each squad"))
    validated_stats: set[tuple[str, object]] = set()
    for combatant in encounter.combatants:
        try:
            if id(combatant) not in validated_object_ids:
                _validate_combatant_fields(ruleset, combatant, validated_stats)
            for timer in combatant.timers:
                _validate_timer(ruleset, encounter, timer, combatant_ids)
        except UserError as error:
            raise error.with_location(combatant.name) from None


def _validate_field(condition: object, key: str, value: object, expected: Translatable) -> None:
    """Raise an error that names `key`, its `value` and what is `expected`, unless `condition` is true."""
    if not condition:
        raise build_value_error(value, expected).with_location(key)


def _validate_fight(fight: Fight, combatant_ids: set[int]) -> None:
    _validate_field(fight.round >= 1, "fight.round", fight.round, "round >= 1")
    _validate_field(fight.active_id in combatant_ids, "fight.active", fight.active_id, _("the id of a combatant"))
    _validate_field(
        combatant_ids.issuperset(fight.interrupted_ids),
        "fight.interrupted",
        fight.interrupted_ids,
        _("ids of combatants"),
    )
    if fight.vacated_position:
        index = fight.vacated_position.index
        _validate_field(0 <= index <= len(combatant_ids), "fight.vacated", index, f"0 <= index <= {len(combatant_ids)}")


def _validate_alarms(encounter: Encounter) -> None:
    due_times = [alarm.due for alarm in encounter.alarms]
    timeline = [encounter.clock, *due_times]
    _validate_field(timeline == sorted(timeline), "alarm.due", due_times, _("ascending times >= clock"))
    for alarm in encounter.alarms:
        _validate_field(alarm.interval_seconds >= 0, "alarm.every", alarm.interval_seconds, "every >= 0")


def _validate_combatant_fields(
    ruleset: Ruleset, combatant: Combatant, validated_stats: set[tuple[str, object]]
) -> None:
    """Validate `combatant`, skipping the key-value pairs in `validated_stats` and adding the new ones to it."""
    _validate_field(combatant.name.strip(), "name", combatant.name, _("a non-empty name"))
    _validate_field(combatant.max_hp >= 1, "max_hp", combatant.max_hp, "max_hp >= 1")
    _validate_field(combatant.hp <= combatant.max_hp, "hp", combatant.hp, "hp <= max_hp")
    _validate_field(
        not (combatant.dead and combatant.timers), "dead", combatant.dead, _("false for a combatant with timers")
    )
    for key, values_by_name in (
        ("tallies", combatant.plugin_state),
        ("counters", combatant.counters),
        ("maximums", combatant.counter_maximums),
    ):
        if values_by_name:
            min_value = min(values_by_name.values())
            _validate_field(min_value >= 0, key, min_value, _("a number {limit}", limit=">= 0"))
    for score in (combatant.init, combatant.initiative_override, combatant.initiative):
        _validate_field(not isinstance(score, float) or math.isfinite(score), "initiative", score, _("a finite number"))
    if combatant.attacks:
        parse_abilities(ruleset, combatant.attacks)
    # The combatants of a large encounter share most values, so each distinct value is parsed once.
    stats = {*combatant.stats.items(), ("init", combatant.init), ("hp", combatant.hp_dice)}
    for key, value in stats - validated_stats:
        with prefix_errors(key):
            _validate_stat(ruleset, key, value)
        validated_stats.add((key, value))
    validate_character_entries(ruleset, combatant)
    if form := combatant.form:
        _validate_field(
            is_creature_supported(ruleset, form.creature), "form", form.creature.name, _("a creature of the ruleset")
        )
        covered = form.covered_hit_points
        _validate_field(not covered or max(1, covered.hp) <= covered.max_hp, "form.covered", covered, "hp <= max_hp")


def _validate_stat(ruleset: Ruleset, key: str, value: object) -> None:
    if key in ("init", "hp"):
        text = value if isinstance(value, str) and value else "1"
        CombatantSpecBuilder(ruleset).set_field_from_text(key, text)
    elif key in ruleset.config.stats or key in ruleset.extra_stat_plugins:
        parsed_value = parse_stat_value(ruleset, key, str(value))
        _validate_field(parsed_value == value, "stats", value, format_truncated_toml_value(parsed_value))
    else:
        is_plugin_stat = any(key in plugin_type.extra_stats for plugin_type in ruleset.catalog.plugin_types)
        _validate_field(is_plugin_stat, "stats", key, _("a stat of the ruleset"))


def _validate_timer(ruleset: Ruleset, encounter: Encounter, timer: Timer, combatant_ids: set[int]) -> None:
    effect = timer.pending_effect
    _validate_field(timer.kind in ruleset.timer_types, "timers.kind", timer.kind, _("a timer kind of the ruleset"))
    _validate_field(timer.due >= encounter.clock, "timers.due", timer.due, "due >= clock")
    _validate_field(timer.interval_seconds >= 0, "timers.every", timer.interval_seconds, "every >= 0")
    _validate_field(
        (effect is not None) == (timer.kind == ONSET_TIMER.kind), "timers.kind", timer.kind, _ONSET_CONSTRAINT
    )
    if timer.turn_owner_id is not None:
        is_owner_in_fight = encounter.fight is not None and timer.turn_owner_id in combatant_ids
        _validate_field(is_owner_in_fight, "timers.turn", timer.turn_owner_id, _("the id of a combatant in a fight"))
        is_round_aligned = (timer.due - encounter.clock) % ruleset.round_seconds == 0
        _validate_field(is_round_aligned, "timers.due", timer.due, _("a whole number of rounds after clock"))
    # The amounts below are parsed only to raise if they are invalid.
    if timer.kind in (PERIODIC_DAMAGE_TIMER.kind, PERIODIC_HEALING_TIMER.kind):
        _validate_field(timer.interval_seconds > 0, "timers.every", timer.interval_seconds, "every > 0")
        parse_formula(timer.amount).compute_bounds()
    if timer.kind in (ENDING_SAVE_TIMER.kind, EARLY_ENDING_SAVE_TIMER.kind):
        parse_integer(timer.amount or "0")
    if effect and effect.periodic_amount:
        _validate_field(
            effect.turn_boundary or effect.interval_seconds > 0,
            "timers.effect.every",
            effect.interval_seconds,
            _("every > 0, or at"),
        )
        parse_formula(effect.periodic_amount).compute_bounds()


def reconcile_manual_edits(context: RulesContext) -> None:
    """Make the conditions and timers of each living combatant consistent with its HP after a manual edit."""
    for combatant in iter_living_combatants(context, list(context.combatants)):
        combatant = context.dispatch_hook(ManualEditHook(), combatant)
        combatant = health.with_clamped_hp(context, combatant, combatant.hp)
        context.commit_combatant(health.reconcile_after_edit(context, combatant))
