"""The importer for Foundry `dnd5e` actors. Foundry derives most stats at run time, so they are computed here too."""

from collections.abc import Mapping, Sequence

from tracker.commands.import_warnings import MAX_HP_MISSING_EVENT, TO_HIT_DERIVED_EVENT
from tracker.core import limits
from tracker.core.text.numbers import is_number, parse_integer
from tracker.engine.game_terms import compute_ability_modifier
from tracker.engine.ruleset import Ruleset
from tracker.importers.cells import format_cell_value
from tracker.importers.prose.ability_scores import set_stat_or_add_note
from tracker.importers.prose.features import import_features
from tracker.importers.prose.resistances import PHYSICAL_DAMAGE_TYPES, import_resistances
from tracker.importers.prose.spellcasting import import_spell
from tracker.importers.roster_builder import ImportRecord
from tracker.importers.tools.foundry_items import FoundryActor, convert_item_to_feature
from tracker.importers.tools.tool_format import (
    ABILITY_SCORE_NAMES,
    BASE_ARMOR_CLASS,
    DEFAULT_ABILITY_SCORE,
    JsonObject,
    ToolFormat,
    add_temporary_hp_counter,
    compute_proficiency_bonus,
    flatten_to_text,
    get_foundry_system_data,
    get_nested_value,
    import_scores_and_saves,
    list_foundry_objects,
    list_json_objects,
    list_texts_at_path,
    set_initiative_bonus,
    set_level_and_xp,
    set_record_values,
    set_spellcasting_stats,
)

_RESISTANCE_FIELDS = (("resist", "dr"), ("immune", "di"), ("immune", "ci"), ("vulnerable", "dv"))
_BYPASS_PHRASES = {"sil": " that aren't silvered", "ada": " that aren't adamantine"}
# If several types of armor are equipped, the first one listed here applies.
_MAX_DEXTERITY_BY_ARMOR_TYPE = {"heavy": 0, "medium": 2, "light": 99}
# What each unarmored calculation adds to armor class, besides dexterity.
_UNARMORED_ABILITIES = {"unarmoredMonk": "wis", "unarmoredBarb": "con", "unarmoredBard": "cha"}
_UNARMORED_BONUSES = {"mage": 3, "draconic": 3}
_FEATURE_ITEM_TYPES = ("weapon", "feat")
_SPELL_LEVELS = range(1, 10)

_NOTE_PATHS = {
    "speed": "attributes.movement",
    "senses": "attributes.senses",
    "languages": "traits.languages",
    "biography": "details.biography.value",
}
_SKILLS_BY_ABILITY = {
    "str": {"ath": "athletics"},
    "dex": {"acr": "acrobatics", "slt": "sleight_of_hand", "ste": "stealth"},
    "int": {"arc": "arcana", "his": "history", "inv": "investigation", "nat": "nature", "rel": "religion"},
    "wis": {"ani": "animal_handling", "ins": "insight", "med": "medicine", "prc": "perception", "sur": "survival"},
    "cha": {"dec": "deception", "itm": "intimidation", "prf": "performance", "per": "persuasion"},
}


def _extract_creatures(document: object) -> list[JsonObject]:
    actors = list_json_objects(document)
    is_match = any(
        get_nested_value(system, "abilities") and get_nested_value(system, "attributes.hp")
        for system in map(get_foundry_system_data, actors)
    )
    return actors if is_match else []


def _import_creature(ruleset: Ruleset, document: JsonObject, record: ImportRecord) -> None:
    system = document.get("system") or document["data"]
    items = [
        {**item, "system": get_foundry_system_data(item) or {}} for item in list_json_objects(document.get("items"))
    ]
    level = sum(get_nested_value(item, "system.levels") or 0 for item in items if item.get("type") == "class")
    challenge = get_nested_value(system, "details.cr")
    scores = {key: get_nested_value(system, f"abilities.{key}.value") for key in ABILITY_SCORE_NAMES}
    modifiers = {key: compute_ability_modifier(int(score or DEFAULT_ABILITY_SCORE)) for key, score in scores.items()}
    actor = FoundryActor(
        ability_modifiers=modifiers,
        proficiency_bonus=compute_proficiency_bonus(level or int(challenge or 0)),
        spellcasting_ability=get_nested_value(system, "attributes.spellcasting") or "int",
        items=items,
    )

    set_record_values(record, name=document.get("name"), side="party" if document.get("type") == "character" else None)
    _import_armor_class(record, get_nested_value(system, "attributes.ac") or {}, actor)
    set_level_and_xp(ruleset, record, level or challenge)
    _import_hit_points(ruleset, record, get_nested_value(system, "attributes.hp"), actor, level)
    saves = {
        key: modifier + actor.proficiency_bonus
        for key, modifier in modifiers.items()
        if get_nested_value(system, f"abilities.{key}.proficient")
    }
    import_scores_and_saves(ruleset, record, scores, saves)
    if bonus := actor.evaluate_formula(get_nested_value(system, "attributes.init.bonus")):
        set_initiative_bonus(ruleset, record, modifiers["dex"] + bonus)
    for key, field_name in _RESISTANCE_FIELDS:
        trait = get_nested_value(system, f"traits.{field_name}") or {}
        import_resistances(ruleset, record, key, _format_resistances(trait))
    _import_spells(ruleset, record, system, actor)
    _import_skills(ruleset, record, system, actor)
    if bonuses := flatten_to_text(system.get("bonuses")):
        record.unsupported_features.append(f"bonuses {bonuses}")

    features = [
        convert_item_to_feature(item, actor, system) for item in items if item.get("type") in _FEATURE_ITEM_TYPES
    ]
    import_features(ruleset, record, filter(None, features), get_nested_value(system, "resources.legact.max") or 0)
    _import_notes(record, system, items)
    if record.attacks:
        record.inference_events.append(TO_HIT_DERIVED_EVENT)


def _import_notes(record: ImportRecord, system: JsonObject, items: Sequence[JsonObject]) -> None:
    other_items = [item for item in items if item.get("type") not in (*_FEATURE_ITEM_TYPES, "spell")]
    record.notes += list_texts_at_path(other_items, "name")
    for label, path in _NOTE_PATHS.items():
        if text := _format_note(get_nested_value(system, path)):
            record.notes.append(f"{label}: {text}")


def _format_note(value: object) -> str:
    if isinstance(value, Mapping):
        parts = [item if key == "value" else {key: item} for key, item in value.items() if key != "units"]
        return flatten_to_text([flatten_to_text(part) for part in parts])
    return flatten_to_text(value)[: limits.MAX_NOTE_LENGTH // 2]


def _import_skills(ruleset: Ruleset, record: ImportRecord, system: JsonObject, actor: FoundryActor) -> None:
    for ability, skills in _SKILLS_BY_ABILITY.items():
        for skill_id, name in skills.items():
            if multiplier := get_nested_value(system, f"skills.{skill_id}.value"):
                bonus = actor.ability_modifiers[ability] + int(actor.proficiency_bonus * float(multiplier))
                set_stat_or_add_note(ruleset, record, name, bonus)


def _import_hit_points(
    ruleset: Ruleset, record: ImportRecord, hp_data: JsonObject, actor: FoundryActor, level: int
) -> None:
    hp = hp_data.get("value")
    max_hp = hp_data.get("max") or _compute_max_hp(hp_data, actor, level)
    if not max_hp:
        record.inference_events.append(MAX_HP_MISSING_EVENT)
    elif (hp or 0) > max_hp:
        record.suspect_values.append(f"{hp}/{max_hp}")
        max_hp = hp
    set_record_values(record, hp=hp, max_hp=max_hp or None)
    add_temporary_hp_counter(ruleset, record, hp_data.get("temp"))


def _compute_max_hp(hp_data: JsonObject, actor: FoundryActor, level: int) -> int | None:
    """Return the maximum HP derived from the class advancements of `actor`, or None if it has none."""
    hp_gains = []
    for item in actor.items:
        if item.get("type") == "class":
            hp_gains += _list_hp_gains_per_level(item["system"])
    if not hp_gains:
        return None
    level_bonus = parse_integer(format_cell_value(get_nested_value(hp_data, "bonuses.level") or 0))
    overall_bonus = parse_integer(format_cell_value(get_nested_value(hp_data, "bonuses.overall") or 0))
    return sum(hp_gains) + (actor.ability_modifiers["con"] + level_bonus) * level + overall_bonus


def _list_hp_gains_per_level(character_class: JsonObject) -> list[int]:
    """Return the HP gained from the hit die at each level of `character_class`."""
    hit_die = get_nested_value(character_class, "hd.denomination") or character_class.get("hitDice") or "d8"
    side_count = int(str(hit_die).lstrip("d"))
    gains_by_keyword = {"max": side_count, "avg": side_count // 2 + 1}
    hp_gains = []
    for advancement in list_foundry_objects(character_class.get("advancement")):
        if advancement.get("type") == "HitPoints":
            choices = (advancement.get("value") or {}).values()
            hp_gains += [gains_by_keyword.get(choice) or int(choice) for choice in choices]
    return hp_gains


def _import_armor_class(record: ImportRecord, armor_data: JsonObject, actor: FoundryActor) -> None:
    calculation = armor_data.get("calc") or "flat"
    if calculation == "flat" or (calculation == "natural" and not armor_data.get("flat")):
        set_record_values(record, defense=armor_data.get("flat") or armor_data.get("value"))
        return
    if calculation == "custom":
        record.suspect_values.append(f"AC {armor_data.get('formula')}")
    armor_by_type = _index_equipped_armor(actor.items)
    if calculation == "natural":
        base_value = armor_data["flat"]
    else:
        base_value = _compute_base_armor_class(calculation, armor_by_type, actor.ability_modifiers)
    shield_bonus = _sum_armor_and_magical_bonus(armor_by_type.get("shield", {}))
    set_record_values(record, defense=base_value + shield_bonus + sum(map(_compute_effect_armor_bonus, actor.items)))


def _index_equipped_armor(items: Sequence[JsonObject]) -> dict[str, JsonObject]:
    """Return the armor data of the equipped `items`, by armor type."""
    armor_by_type = {}
    for item in items:
        is_equipped = item.get("type") == "equipment" and get_nested_value(item, "system.equipped")
        if is_equipped and get_nested_value(item, "system.armor.value"):
            armor_type = get_nested_value(item, "system.type.value") or get_nested_value(item, "system.armor.type")
            armor_by_type[armor_type] = get_nested_value(item, "system.armor")
    return armor_by_type


def _compute_base_armor_class(
    calculation: str, armor_by_type: Mapping[str, JsonObject], modifiers: Mapping[str, int]
) -> int:
    """Return the armor class under Foundry's `calculation` method, excluding shields and effects."""
    armor_type = next((candidate for candidate in _MAX_DEXTERITY_BY_ARMOR_TYPE if candidate in armor_by_type), None)
    if calculation != "default" or not armor_type:
        ability_bonus = modifiers.get(_UNARMORED_ABILITIES.get(calculation, ""), 0)
        return BASE_ARMOR_CLASS + modifiers["dex"] + ability_bonus + _UNARMORED_BONUSES.get(calculation, 0)
    armor = armor_by_type[armor_type]
    if armor_type == "heavy":
        return _sum_armor_and_magical_bonus(armor)
    max_dexterity: int = _MAX_DEXTERITY_BY_ARMOR_TYPE[armor_type] if armor.get("dex") is None else armor["dex"]
    return _sum_armor_and_magical_bonus(armor) + min(max_dexterity, modifiers["dex"])


def _sum_armor_and_magical_bonus(armor: JsonObject) -> int:
    return int(armor.get("value") or 0) + int(armor.get("magicalBonus") or 0)


def _compute_effect_armor_bonus(item: JsonObject) -> int:
    """Return the armor class bonus that the active effects of `item` transfer to its owner."""
    if get_nested_value(item, "system.equipped") is False:
        return 0
    bonus = 0
    for effect in list_json_objects(item.get("effects")):
        if not effect.get("transfer") or effect.get("disabled"):
            continue
        for change in list_json_objects(effect.get("changes")):
            if change.get("key") == "system.attributes.ac.bonus" and is_number(str(change["value"])):
                bonus += int(change["value"])
    return bonus


def _format_resistances(trait: JsonObject) -> str:
    """Return the resistance `trait` as stat block text. Its bypasses apply only to physical damage types."""
    qualifier = ""
    if bypasses := trait.get("bypasses"):
        qualifier = " from nonmagical weapons" + "".join(_BYPASS_PHRASES.get(bypass, "") for bypass in bypasses)
    groups = [name + qualifier if name in PHYSICAL_DAMAGE_TYPES else name for name in trait.get("value") or ()]
    return ";".join([*groups, trait.get("custom") or ""])


def _import_spells(ruleset: Ruleset, record: ImportRecord, system: JsonObject, actor: FoundryActor) -> None:
    spell_names = [item["name"] for item in actor.items if item.get("type") == "spell"]
    for name in spell_names:
        import_spell(ruleset, record, name)
    if spell_names and "spell_mod" in ruleset.config.stats:
        set_spellcasting_stats(
            record, actor.ability_modifiers.get(actor.spellcasting_ability, 0), actor.proficiency_bonus
        )
        for level in _SPELL_LEVELS:
            if slot_count := get_nested_value(system, f"spells.spell{level}.value"):
                record.counters.append(f"slot{level} {slot_count}")


FORMAT = ToolFormat("Foundry (dnd5e)", _extract_creatures, _import_creature)
