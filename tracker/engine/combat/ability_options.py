"""The parsers of the `key=value` options of an ability's line. Each returns the fields that its option sets."""

import re
from functools import partial

from tracker.core.dice.formula import IDENTIFIER_PATTERN, Formula
from tracker.core.duration import DurationFormula, parse_nonzero_duration_formula
from tracker.core.errors import UserError
from tracker.core.i18n.aliases import AliasTable
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model.names import parse_name
from tracker.core.text.numbers import parse_integer
from tracker.core.text.suggestions import require_alias_id
from tracker.engine.combat import conditions, counters
from tracker.engine.combat.abilities import (
    AMOUNT_VARIABLE,
    DAMAGE_DEALT_VARIABLE,
    SLOT_LEVEL_VARIABLE,
    AreaSpec,
    CounterCost,
    EffectSpec,
)
from tracker.engine.combat.ability_keywords import (
    AMOUNT_ALIASES,
    AREA_TIMING_ALIASES,
    ENDING_EVENT_ALIASES,
    RECIPIENT_ALIASES,
    TURN_BOUNDARY_ALIASES,
    TURN_OWNER_ALIASES,
)
from tracker.engine.combat.ability_line_syntax import REPEAT_COUNT_PATTERN, parse_attack_roll_count
from tracker.engine.combat.ability_validation import validate_single_damage_part
from tracker.engine.combat.checks import parse_check_stat, parse_saving_throw
from tracker.engine.combat.contests import parse_stat_check
from tracker.engine.combat.effect_parser import parse_damage_parts
from tracker.engine.game_terms import NONE_ALIASES
from tracker.engine.name_validation import require_defined_id
from tracker.engine.ruleset import Ruleset
from tracker.engine.situation import parse_situation_predicate
from tracker.engine.stat_formulas import parse_stat_formula

type _Fields = dict[str, object]

_FIELD_BY_INTEGER_OPTION = {"crit": "critical_face", "targets": "typical_target_count", "die": "die_sides"}
_NAME_AND_AMOUNT_PATTERN = re.compile(r"(.+):(\w+)")


def parse_amount_formula(ruleset: Ruleset, text: str) -> Formula:
    """Parse `text` as a formula of the user's stats and of the variables of an ability."""
    variables = {AMOUNT_VARIABLE, SLOT_LEVEL_VARIABLE, DAMAGE_DEALT_VARIABLE}
    names = IDENTIFIER_PATTERN.findall(text.lower())
    used_variables = variables.intersection(ruleset.alias_tables["stat"].find_id(name) or name for name in names)
    return parse_stat_formula(ruleset, text, [*ruleset.config.stats, *used_variables])


def parse_constant_formula(ruleset: Ruleset, text: str) -> Formula:
    """Parse `text` as a formula that can read stats but contains no dice."""
    return _require_no_dice(parse_stat_formula(ruleset, text.removeprefix("+")), text)


def _require_no_dice(formula: Formula, text: str) -> Formula:
    if formula.pools:
        raise UserError("“{text}” contains dice: expected a number.", text=truncate_text(text))
    return formula


def _parse_duration(text: str) -> DurationFormula:
    duration = parse_nonzero_duration_formula(text)
    duration.formula.compute_bounds()  # raises if the formula has variables
    return duration


def parse_keyword_list(alias_table: AliasTable, text: str) -> tuple[str, ...]:
    """Return the id of each comma-separated keyword in `text`, or raise `UserError`."""
    return tuple(dict.fromkeys(require_alias_id(alias_table, word) for word in text.split(",")))


def parse_ability_option(ruleset: Ruleset, key: str, value: str) -> _Fields:
    match key:
        case "crit" | "targets" | "die":
            return {_FIELD_BY_INTEGER_OPTION[key]: parse_integer(value.partition("-")[0].removeprefix("d"), 1)}
        case "hands":
            return {"hand_count": parse_integer(value, 0)}
        case "concentration" | "lasts":
            return {"upkeep": EffectSpec(duration=_parse_duration(value), concentration=key == "concentration")}
        case "skill":
            return {key: parse_skill_id(ruleset, value)}
        case "unplayed":
            return {"unsupported_features": parse_name(value.replace("_", " "))}
        case "higher":
            if count_match := REPEAT_COUNT_PATTERN.fullmatch(value):
                return {"upcast_attack_roll_count": parse_attack_roll_count(count_match[1])}
            return {"upcast_dice": parse_stat_formula(ruleset, value.removeprefix("+"))}
        case "grows":
            stat, _separator, thresholds = value.partition(":")
            return {
                "scaling_stat": parse_check_stat(ruleset, stat),
                "scaling_thresholds": tuple(map(parse_integer, thresholds.split(","))),
            }
        case "affects":
            return {"valid_targets": parse_situation_predicate(ruleset, value)}
        case "area" | "aura":
            return {"area": AreaSpec(parse_keyword_list(AREA_TIMING_ALIASES, value), is_aura=key == "aura")}
    return {}


def parse_cost_option(ruleset: Ruleset, key: str, value: str) -> _Fields:
    match key:
        case "uses" | "ammo":
            name, amount = _split_name_and_amount(value)
            return {"counters": CounterCost(counters.resolve_counter_name(ruleset, name), amount, key == "ammo")}
        case "cost":
            entries = () if NONE_ALIASES.find_id(value) else map(_split_name_and_amount, value.split(","))
            return {"actions": tuple((_require_action_cost_id(ruleset, name), amount or 1) for name, amount in entries)}
        case "recharge":
            return {key: parse_integer(value.partition("-")[0], 1)}
        case "shares":
            return {"pool": parse_name(value)}
        case "limit":
            count, _separator, period = value.partition("/")
            return {key: parse_integer(count, 1), "period": require_alias_id(counters.REFILL_PERIOD_ALIASES, period)}
    return {}


def _split_name_and_amount(text: str) -> tuple[str, int | None]:
    """Split `text`, such as "ki:2". The amount is 1 by default, and None for the word `amount`."""
    if match := _NAME_AND_AMOUNT_PATTERN.fullmatch(text):
        if match[2].isdecimal():
            return match[1], parse_integer(match[2], 1)
        if AMOUNT_ALIASES.find_id(match[2]):
            return match[1], None
    return text, 1


def _require_action_cost_id(ruleset: Ruleset, word: str) -> str:
    """Return the id of the kind of action, or of the named cost, that `word` denotes."""
    turn = ruleset.config.turn
    return require_defined_id(
        ruleset, "action", word, [*turn.budget, *turn.costs], _("“{word}” is not a kind of action.")
    )


def parse_step_option(ruleset: Ruleset, key: str, value: str) -> _Fields:
    config = ruleset.config
    match key:
        case "save":
            return {key: parse_saving_throw(ruleset, value, partial(parse_constant_formula, ruleset))}
        case "check":
            return {key: parse_stat_check(ruleset, value)}
        case "heal" | "bloodied" | "max_hp_loss":
            return {key: parse_amount_formula(ruleset, value)}
        case "when":
            return {key: parse_situation_predicate(ruleset, value)}
        case "on":
            return {"recipients": require_alias_id(RECIPIENT_ALIASES, value)}
        case "option":
            return {key: ruleset.alias_tables["option"].find_id(value) or parse_name(value)}
        case "immunizes":
            return {key: value}
        case "spares":
            return {key: _parse_duration(value)}
        case "cures":
            return {key: _parse_cured_conditions(ruleset, value)}
        case "gives":
            name, _separator, amount = value.partition(":")
            name = ruleset.find_known_id("action", name, config.turn.budget) or counters.resolve_counter_name(
                ruleset, name
            )
            return {key: (name, parse_amount_formula(ruleset, amount or "1"))}
        case "form" | "summon":
            names = config.forms if key == "form" else config.summons
            return {
                key: require_defined_id(
                    ruleset, "attack", value, names, _("“{word}” is not a form or a summons of these rules.")
                )
            }
    return {}


def _parse_cured_conditions(ruleset: Ruleset, text: str) -> tuple[str, ...]:
    names = tuple(conditions.normalize_condition_name(ruleset, parse_name(word)) for word in text.split(","))
    for name in names:
        conditions.reject_derived_condition(ruleset, name)
    return names


def parse_effect_option(ruleset: Ruleset, key: str, value: str) -> _Fields:
    match key:
        case "effect":
            names_text, _separator, duration_text = value.partition(":")
            condition_names = conditions.resolve_condition_names(ruleset, parse_name(names_text))
            if duration_text:
                return {"condition_names": condition_names, "duration": _parse_duration(duration_text)}
            return {"condition_names": condition_names}
        case "ends":
            return {key: parse_saving_throw(ruleset, value, partial(parse_constant_formula, ruleset))}
        case "ends_on":
            return {key: parse_keyword_list(ENDING_EVENT_ALIASES, value)}
        case "escape":
            return {key: parse_stat_check(ruleset, value)}
        case "until" | "through":
            return {"until": require_alias_id(TURN_OWNER_ALIASES, value), "through": key == "through"}
        case "damage":
            parts = parse_damage_parts(ruleset, value, partial(parse_amount_formula, ruleset))
            validate_single_damage_part(parts)
            return {key: parts[0]}
        case "every" | "after":
            return {key: _parse_duration(value)}
        case "at":
            return {key: require_alias_id(TURN_BOUNDARY_ALIASES, value)}
        case "value":
            return {key: _require_no_dice(parse_amount_formula(ruleset, value.removeprefix("+")), value)}
    return {}


def parse_skill_id(ruleset: Ruleset, text: str) -> str:
    """Return the id of the stat that `text` names, or else `text` as an identifier that a formula can reference."""
    stats = ruleset.config.stats
    stat_id = ruleset.find_known_id("stat", text, stats) or ruleset.alias_tables["skill"].find_id(text)
    if stat_id and stat_id in stats:
        return stat_id
    identifier = re.sub(r"[\s'’-]+", "_", parse_name(text).lower())
    if not IDENTIFIER_PATTERN.fullmatch(identifier) or identifier in ("hp", "max_hp"):
        raise UserError("“{text}” cannot be the name of a skill: use letters.", text=truncate_text(text))
    return identifier
