"""The JSON output of `state`, `show`, `odds` and `forecast`. Its keys are a public API: add keys, never change them."""

from contextlib import suppress

from tracker.core.dice.formula import parse_formula
from tracker.core.duration import SECONDS_PER_DAY
from tracker.core.errors import UserError
from tracker.core.model.combatant import Combatant, Effect
from tracker.core.model.encounter import Encounter
from tracker.engine.combat import counters, turn_budget
from tracker.engine.combat.active_modifiers import compute_defense
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.engine.plugin import Plugin
from tracker.engine.roles import EncounterTotalsRole
from tracker.engine.ruleset import Ruleset
from tracker.game.state import GameState
from tracker.presentation.translator import format_time_of_day
from tracker.simulation.exact_odds import SurvivalForecast
from tracker.simulation.results import FRACTION_SCALE, FightForecast


def serialize_encounter(state: GameState, queued_dice_count: int = 0) -> dict[str, object]:
    encounter = state.encounter
    active_combatant = encounter.active_combatant
    data: dict[str, object] = {
        "rules": state.ruleset.name,
        "title": encounter.title,
        "campaign": encounter.campaign,
        "clock": encounter.clock,
        "round": encounter.fight.round if encounter.fight else 0,
        "active": active_combatant.name if active_combatant else None,
        "queued": queued_dice_count,
        "time": format_time_of_day(encounter.world_time),
        "day": encounter.world_time // SECONDS_PER_DAY + 1,
        "alarms": [alarm.name for alarm in encounter.alarms],
    }
    for ledger in state.ruleset.list_plugins(EncounterTotalsRole):
        data |= ledger.build_encounter_json_fields(encounter)
    data["combatants"] = [
        _serialize_combatant(state.ruleset, encounter, combatant) for combatant in encounter.combatants
    ]
    return data


def _collect_numeric_stats(ruleset: Ruleset, combatant: Combatant) -> dict[str, int]:
    """Return the stats and skills of `combatant` that evaluate to an integer without dice."""
    stats = {}
    for name in ruleset.extra_stat_plugins:
        extra_value = combatant.stats.get(name)
        if isinstance(extra_value, int):
            stats[name] = extra_value
    for name in (*ruleset.config.stats, *ruleset.get_skills(combatant)):
        value = ruleset.get_stat(combatant, name)
        has_dice = isinstance(value, str) and bool(parse_formula(value).pools)
        if not isinstance(value, bool) and not has_dice:
            with suppress(UserError):  # the formula may be invalid for this combatant's stats
                stats[name] = ruleset.evaluate_stat(combatant, name)
    return stats


def _serialize_effect(encounter: Encounter, condition: str, effect: Effect) -> dict[str, object]:
    source = encounter.find_combatant(effect.source_id)
    return {"condition": condition, "ability": effect.ability or None, "source": source.name if source else None}


def _serialize_combatant(ruleset: Ruleset, encounter: Encounter, combatant: Combatant) -> dict[str, object]:
    owner = encounter.find_combatant(combatant.owner_id)
    effects = [(effect.condition or key, effect) for key, effect in combatant.effects.items()]
    data: dict[str, object] = {
        "name": combatant.name,
        "side": combatant.side,
        "initiative": combatant.initiative,
        "hp": None if combatant.marker else combatant.hp,
        "max_hp": None if combatant.marker else combatant.max_hp,
        "level": ruleset.get_stat(combatant, "level"),
        "status": ruleset.get_combatant_status(combatant),
        "conditions": sorted(
            {name for name, effect in effects if not effect.is_membership or name in ruleset.conditions}
        ),
        "defense": compute_defense(ruleset, combatant),
        "stats": _collect_numeric_stats(ruleset, combatant),
        "attacks": [ability.name for ability in get_abilities(ruleset, combatant)],
        "values": {name: effect.value for name, effect in effects if effect.value is not None},
        "counters": counters.get_counter_values(ruleset, combatant),
        "reserves": dict(combatant.counter_reserves),
        "squad": combatant.squad or None,
        "marker": combatant.marker,
        "owner": owner.name if owner else None,
        "actions_left": turn_budget.get_actions_left(ruleset, combatant),
        "areas": sorted({effect.ability for _name, effect in effects if effect.is_membership}),
        "effects": [_serialize_effect(encounter, name, effect) for name, effect in effects],
    }
    for build_json_fields in ruleset.get_plugin_overrides(Plugin.build_json_fields):
        data |= build_json_fields(ruleset, combatant)
    return data


def serialize_survival_forecast(forecast: SurvivalForecast) -> dict[str, object]:
    final_point = forecast.final_point
    return {
        "dead": final_point.death_probability,
        "up": final_point.up_probability,
        "mutilated": final_point.mutilation_probability,
        "exact": not forecast.sample_count,
    }


def serialize_fight_forecast(forecast: FightForecast) -> dict[str, object]:
    spent_fractions = {
        name: {
            metric: round(forecast.compute_mean_per_run(metric, name) / FRACTION_SCALE, 4) for metric in ("hp", "uses")
        }
        for name in forecast.participants.party_names
    }
    return {
        "runs": forecast.run_count,
        "win": forecast.win_probability,
        "margin": round(forecast.margin_of_error, 6),
        "rounds": forecast.compute_mean_per_run("rounds"),
        "down": forecast.compute_party_means("down"),
        "dead": forecast.compute_party_means("dead"),
        "unplayed": forecast.participants.unsupported_features,
        "spent": spent_fractions,
    }
