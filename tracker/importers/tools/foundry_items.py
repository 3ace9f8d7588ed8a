"""Conversion of Foundry `dnd5e` weapons and feats to stat block text, which the shared prose parser then reads."""

import html
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from tracker.core import limits
from tracker.core.dice.formula import parse_formula
from tracker.core.errors import UserError
from tracker.importers.cells import format_cell_value, strip_markup
from tracker.importers.prose import patterns
from tracker.importers.prose.features import Feature, FeatureSection
from tracker.importers.prose.spellcasting import BASE_SAVE_DC
from tracker.importers.tools.tool_format import (
    ABILITY_SCORE_NAMES,
    JsonObject,
    get_nested_value,
    list_foundry_objects,
    list_json_objects,
)

_SECTION_BY_ACTIVATION_TYPE: dict[str, FeatureSection] = {
    "action": "action",
    "bonus": "bonus",
    "reaction": "reaction",
    "legendary": "legendary",
}
# An enricher is Foundry's inline markup: `[[/save]]`, `[[/item .ID]]{bite}`, `&Reference[prone]`, `@UUID[…]{Fireball}`.
_ENRICHER_PATTERN = re.compile(
    r"(?:\[\[/?(\w{1,20})([^\]]{0,200})\]\]|[&@](\w{1,20})\[([^\]]{0,200})\])(?:\{([^}]{0,100})\})?"
)
_IGNORED_ENRICHER_OPTIONS = ("activity=", "format=", "average", "extended", "apply=")
# The types of activities and enrichers that make a roll. Each is also a field of `_RollPhrases`.
_ROLL_TYPES = ("attack", "damage", "save")


class FoundryActor(Struct, frozen=True):
    """The values of an actor that the formulas and descriptions of its items refer to."""

    ability_modifiers: Mapping[str, int]
    proficiency_bonus: int
    spellcasting_ability: str
    items: Sequence[JsonObject]

    def substitute_formula_variables(self, formula: object, ability: str = "") -> str:
        """Substitute the `@` variables in `formula`. `@mod` is the modifier of `ability`."""
        text = re.sub(
            r"@abilities\.(\w+)\.mod",
            lambda match: str(self.ability_modifiers.get(match[1], 0)),
            format_cell_value(formula or ""),
        )
        text = text.replace("@mod", str(self.ability_modifiers.get(ability, 0)))
        text = text.replace("@prof", str(self.proficiency_bonus))
        return re.sub(r"\+0$", "", text.replace(" ", "").replace("+-", "-")).strip("+")

    def evaluate_formula(self, formula: object, ability: str = "") -> int:
        """Return the value of `formula`, or 0 if it cannot be evaluated."""
        with suppress(UserError):
            return parse_formula(self.substitute_formula_variables(formula, ability) or "0").compute_total()
        return 0


class _RollPhrases(NamedTuple):
    """The rolls of one activity as stat block phrases. A phrase is empty if the activity has no such roll."""

    attack: str = ""
    damage: str = ""
    save: str = ""
    is_halved_on_save: bool = False


def convert_item_to_feature(item: JsonObject, actor: FoundryActor, actor_system: JsonObject) -> Feature | None:
    """Return `item` as a feature of `actor`, or None if it only introduces the legendary actions."""
    system = item["system"]
    if item["name"] == "Legendary Actions":
        return None
    activities = list_foundry_objects(system.get("activities")) or [_build_activity_from_legacy_item(system)]
    text = _format_item_text(system, activities, actor)
    activation = activities[0].get("activation") or {}
    default_section: FeatureSection = "action" if item["type"] == "weapon" else "trait"
    section = _SECTION_BY_ACTIVATION_TYPE.get(activation.get("type") or "", default_section)
    cost = activation.get("value") or activation.get("cost") or 1
    title = item["name"] + _format_usage_limit_suffix(item, actor_system)
    if section == "legendary" and cost > 1:
        title += f" (Costs {cost} Actions)"
    return Feature(title, text, section)


def _format_item_text(system: JsonObject, activities: Sequence[JsonObject], actor: FoundryActor) -> str:
    """Return the description in `system`, with the first roll of `activities` added if the text does not state it."""
    rolls = [
        _build_roll_phrases(system, activity, actor) for activity in activities if activity.get("type") in _ROLL_TYPES
    ]
    text = _convert_description_to_text(get_nested_value(system, "description.value") or "", rolls, actor)
    roll = rolls[0] if rolls else _RollPhrases()
    if roll.attack and not patterns.TO_HIT_PATTERN.search(text):
        suffix = f" {text}" if get_nested_value(system, "type.value") == "natural" else ""
        return f"{roll.attack}. Hit: {roll.damage} damage.{suffix}"
    if roll.save and roll.damage and not patterns.find_saving_throw_phrase(text):
        half_clause = ", or half" if roll.is_halved_on_save else ""
        return f"Each creature: {roll.save} saving throw, {roll.damage} damage{half_clause}. {text}"
    return text


def _format_usage_limit_suffix(item: JsonObject, actor_system: JsonObject) -> str:
    """Return the usage limit of `item` as the parenthesized suffix of a feature title, or "" if it has none."""
    system = item["system"]
    recovery = next(iter(list_json_objects(get_nested_value(system, "uses.recovery"))), {})
    period = recovery.get("period") or get_nested_value(system, "uses.per")
    recharge_roll = recovery.get("formula") if period == "recharge" else get_nested_value(system, "recharge.value")
    if recharge_roll:
        return f" (Recharge {recharge_roll})"
    legendary_resistance_count = get_nested_value(actor_system, "resources.legres.max")
    if item["name"].startswith("Legendary Resistance") and legendary_resistance_count:
        return f" ({legendary_resistance_count}/Day)"
    if period == "sr":
        return " (Recharges after a short rest)"
    max_uses = str(get_nested_value(system, "uses.max"))
    return f" ({max_uses}/Day)" if period and max_uses.isdecimal() else ""


def _build_activity_from_legacy_item(system: JsonObject) -> JsonObject:
    """Return an activity for an item from before version 4, which stores its only roll directly in `system`."""
    action_type = str(system.get("actionType") or "")
    damage_parts = [
        {"custom": {"enabled": True, "formula": formula}, "types": [damage_type]}
        for formula, damage_type in get_nested_value(system, "damage.parts") or ()
    ]
    attack = {
        "ability": system.get("ability"),
        "bonus": system.get("attackBonus") or get_nested_value(system, "attack.bonus"),
        "flat": get_nested_value(system, "attack.flat"),
        "type": {
            "value": "ranged" if action_type.startswith("r") else "",
            "classification": "spell" if action_type.endswith("sak") else "",
        },
    }
    scaling = get_nested_value(system, "save.scaling")
    dc = {
        "calculation": {"flat": "", "spell": "spellcasting"}.get(scaling, scaling),
        "formula": get_nested_value(system, "save.dc"),
    }
    is_attack = action_type.endswith("ak") or get_nested_value(system, "damage.base.denomination")
    return {
        "type": "attack" if is_attack else action_type,
        "activation": system.get("activation"),
        "attack": attack,
        "damage": {"parts": damage_parts, "includeBase": True},
        "save": {"ability": get_nested_value(system, "save.ability"), "dc": dc},
    }


def _build_roll_phrases(system: JsonObject, activity: JsonObject, actor: FoundryActor) -> _RollPhrases:
    weapon_type = str(get_nested_value(system, "type.value"))
    is_ranged = get_nested_value(activity, "attack.type.value") == "ranged" or weapon_type.endswith("R")
    ability = _select_ability_score_key(system, activity, actor, is_ranged=is_ranged)
    magical_bonus = int(system.get("magicalBonus") or 0)
    damage_phrases = [
        _format_damage_part(part, actor, ability)
        for part in list_json_objects(get_nested_value(activity, "damage.parts"))
    ]

    attack_phrase = ""
    if activity["type"] == "attack":
        attack = activity.get("attack") or {}
        ability_modifier = actor.ability_modifiers.get(ability, 0)
        to_hit = actor.evaluate_formula(attack.get("bonus"), ability)
        if not attack.get("flat"):
            proficiency_bonus = 0 if system.get("proficient") == 0 else actor.proficiency_bonus
            to_hit += ability_modifier + magical_bonus + proficiency_bonus
        attack_phrase = f"{'Ranged' if is_ranged else 'Melee'} Attack Roll: {to_hit:+d}"
        if base_damage := _find_base_damage(system, activity):
            formula = _format_damage_formula(base_damage)
            damage_bonus = magical_bonus
            if "d" in formula and "@mod" not in formula:
                damage_bonus += ability_modifier
            damage_phrases.insert(0, _format_damage_part(base_damage, actor, ability, f"+{damage_bonus}"))

    return _RollPhrases(
        attack=attack_phrase,
        damage=" damage plus ".join(damage_phrases),
        save=_format_saving_throw_phrase(activity.get("save") or {}, actor),
        is_halved_on_save=get_nested_value(activity, "damage.onSave") == "half",
    )


def _find_base_damage(system: JsonObject, activity: JsonObject) -> JsonObject | None:
    """Return the item's base damage if it has one and `activity` includes it."""
    if get_nested_value(activity, "damage.includeBase") is False:
        return None
    base_damage: JsonObject = get_nested_value(system, "damage.base") or {}
    has_formula = base_damage.get("denomination") or get_nested_value(base_damage, "custom.enabled")
    return base_damage if has_formula else None


def _format_saving_throw_phrase(save: JsonObject, actor: FoundryActor) -> str:
    """Return `save` as a phrase such as `DC 13 dexterity`, or "" if it names no ability."""
    calculation = get_nested_value(save, "dc.calculation")
    dc_ability = actor.spellcasting_ability if calculation == "spellcasting" else calculation
    dc = BASE_SAVE_DC + actor.proficiency_bonus + actor.ability_modifiers.get(dc_ability, 0)
    ability = save.get("ability") or ""
    if not isinstance(ability, str):
        ability = next(iter(ability))
    if not ability:
        return ""
    if not calculation:
        dc = actor.evaluate_formula(get_nested_value(save, "dc.formula"))
    return f"DC {dc} {ABILITY_SCORE_NAMES.get(ability, ability)}"


def _select_ability_score_key(system: JsonObject, activity: JsonObject, actor: FoundryActor, *, is_ranged: bool) -> str:
    """Return the key of the ability whose modifier `activity` uses."""
    ability: str = get_nested_value(activity, "attack.ability") or get_nested_value(activity, "save.dc.calculation")
    if ability:
        return actor.spellcasting_ability if ability == "spellcasting" else ability
    if get_nested_value(activity, "attack.type.classification") == "spell":
        return actor.spellcasting_ability
    properties = system.get("properties") or ()
    is_finesse = properties.get("fin") if isinstance(properties, Mapping) else "fin" in properties
    if is_finesse:
        return max(("str", "dex"), key=actor.ability_modifiers.__getitem__)
    return "dex" if is_ranged else "str"


def _format_damage_formula(part: JsonObject) -> str:
    if get_nested_value(part, "custom.enabled"):
        return str(get_nested_value(part, "custom.formula"))
    dice = f"{part.get('number') or 1}d{part['denomination']}" if part.get("denomination") else ""
    return f"{dice}+{part['bonus']}" if part.get("bonus") else dice


def _format_damage_part(part: JsonObject, actor: FoundryActor, ability: str, formula_suffix: str = "") -> str:
    formula = actor.substitute_formula_variables(_format_damage_formula(part) + formula_suffix, ability)
    damage_type = next(iter(part.get("types") or ()), "")
    return f"{formula} {damage_type}"


def _convert_description_to_text(description: str, rolls: Sequence[_RollPhrases], actor: FoundryActor) -> str:
    """Return the HTML `description` as plain text with its enrichers expanded.

    A roll enricher without values of its own takes the next phrase of its type from `rolls`. The last phrase is reused.
    """
    phrase_queues: dict[str, list[str]] = {
        roll_type: [getattr(roll, roll_type) for roll in rolls if getattr(roll, roll_type)] for roll_type in _ROLL_TYPES
    }

    def expand_enricher(match: re.Match[str]) -> str:
        if label := match[5]:
            return label
        enricher_type = (match[1] or match[3]).lower()
        arguments = (match[2] or match[4] or "").strip()
        if enricher_type == "item":
            return next((item["name"] for item in actor.items if item.get("_id") == arguments.lstrip(".")), arguments)
        values = [
            argument.rpartition("=")[2]
            for argument in arguments.split()
            if not argument.startswith(_IGNORED_ENRICHER_OPTIONS)
        ]
        if enricher_type not in phrase_queues or any(map(str.isdigit, "".join(values))):
            return _format_literal_enricher(enricher_type, values, actor)
        phrases = phrase_queues[enricher_type]
        if not phrases:
            return "0d0"
        phrase = phrases.pop(0) if len(phrases) > 1 else phrases[0]
        if enricher_type == "damage" and "extended" in arguments:
            return f"Hit: {phrase} damage"
        if enricher_type == "save" and "long" in arguments:
            return f"{phrase} saving throw"
        return phrase

    text = html.unescape(re.sub(r"</p>|<br ?/?>", " ", description[: limits.MAX_NOTE_LENGTH]))
    return strip_markup(_ENRICHER_PATTERN.sub(expand_enricher, text))


def _format_literal_enricher(enricher_type: str, values: Sequence[str], actor: FoundryActor) -> str:
    """Return the text of an enricher that specifies its own `values`."""
    if enricher_type == "save":
        dc = next((value for value in values if value.isdecimal()), "")
        ability = next((value for value in values if not value.isdecimal()), "")
        return f"DC {dc} {ABILITY_SCORE_NAMES.get(ability, ability)}"
    if enricher_type == "attack":
        return f"Attack Roll: {actor.evaluate_formula(values[0]):+d}"
    return "creature" if enricher_type == "lookup" else " ".join(values)
