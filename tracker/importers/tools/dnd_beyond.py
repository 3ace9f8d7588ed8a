"""The importer for D&D Beyond characters. The file stores build choices, so the stats are computed from them."""

from collections.abc import Mapping, Sequence

from tracker.commands.import_warnings import TO_HIT_DERIVED_EVENT
from tracker.engine.game_terms import compute_ability_modifier
from tracker.engine.ruleset import Ruleset
from tracker.importers.cells import format_attack_name
from tracker.importers.prose.actions import format_damage_part
from tracker.importers.prose.resistances import import_resistances
from tracker.importers.prose.spellcasting import import_spell
from tracker.importers.roster_builder import ImportRecord
from tracker.importers.tools.tool_format import (
    ABILITY_SCORE_NAMES,
    BASE_ARMOR_CLASS,
    JsonObject,
    ToolFormat,
    add_temporary_hp_counter,
    compute_proficiency_bonus,
    get_nested_value,
    import_scores_and_saves,
    list_json_objects,
    list_texts_at_path,
    set_initiative_bonus,
    set_record_values,
    set_spellcasting_stats,
)

# Values of `armorTypeId`.
_LIGHT_ARMOR = 1
_MEDIUM_ARMOR = 2
_HEAVY_ARMOR = 3
_SHIELD = 4
# A value of `attackType`.
_RANGED_ATTACK = 2
_MAX_MEDIUM_ARMOR_DEXTERITY = 2
_RESISTANCE_KEY_BY_GRANT_TYPE = {"resistance": "resist", "immunity": "immune", "vulnerability": "vulnerable"}
# Apart from these and the `*HitPoints` fields, the file contains only the character builder's internal state.
_IMPORTED_FIELDS = (
    "name", "classes", "inventory", "modifiers", "stats", "bonusStats", "overrideStats", "classSpells", "spells",
    "feats",
)  # fmt: skip


def _extract_creatures(document: object) -> list[JsonObject]:
    characters = list_json_objects(
        get_nested_value(document, "data") or get_nested_value(document, "character") or document
    )
    return [
        {key: value for key, value in character.items() if key in _IMPORTED_FIELDS or key.endswith("HitPoints")}
        for character in characters
        if "baseHitPoints" in character
    ]


def _import_creature(ruleset: Ruleset, character: JsonObject, record: ImportRecord) -> None:
    classes = list_json_objects(character.get("classes"))
    inventory = list_json_objects(character.get("inventory"))
    equipped_items = [item["definition"] for item in inventory if item.get("equipped")]
    grants = _list_active_grants(character, equipped_items)
    level = sum(character_class["level"] for character_class in classes)
    proficiency_bonus = compute_proficiency_bonus(level)
    scores = _compute_ability_scores(character, grants)
    modifiers = {key: compute_ability_modifier(score) for key, score in scores.items()}
    import_scores_and_saves(ruleset, record, scores, _compute_save_bonuses(grants, modifiers, proficiency_bonus))

    hp_from_levels = level * (modifiers["con"] + _sum_granted_bonuses(grants, "hit-points-per-level"))
    computed_max_hp = character["baseHitPoints"] + (character.get("bonusHitPoints") or 0) + hp_from_levels
    max_hp = character.get("overrideHitPoints") or computed_max_hp
    hp = max_hp - (character.get("removedHitPoints") or 0)
    set_record_values(record, name=character.get("name"), side="party", level=level, max_hp=max_hp, hp=hp)
    add_temporary_hp_counter(ruleset, record, character.get("temporaryHitPoints"))
    set_initiative_bonus(ruleset, record, modifiers["dex"] + _sum_granted_bonuses(grants, "initiative"))
    set_record_values(record, defense=_compute_armor_class(equipped_items, grants, modifiers))
    for grant in grants:
        if key := _RESISTANCE_KEY_BY_GRANT_TYPE.get(grant.get("type", "")):
            import_resistances(ruleset, record, key, str(grant.get("subType")))

    weapons = [item for item in equipped_items if get_nested_value(item, "damage.diceString")]
    record.attacks += [_format_attack_line(ruleset, weapon, modifiers, proficiency_bonus) for weapon in weapons]
    if record.attacks:
        record.inference_events.append(TO_HIT_DERIVED_EVENT)
    _import_spells(ruleset, record, character, modifiers, level)
    feats = list_json_objects(character.get("feats"))
    record.unsupported_features += list_texts_at_path([*classes, *feats], "definition.name")
    record.notes += list_texts_at_path(inventory, "definition.name")


def _list_active_grants(character: JsonObject, equipped_items: Sequence[JsonObject]) -> list[JsonObject]:
    """Return the active bonuses, proficiencies and resistances of `character`, which the file calls modifiers."""
    grants: list[JsonObject] = []
    for source, source_grants in (character.get("modifiers") or {}).items():
        if source != "item":
            grants += source_grants or ()
    for item in equipped_items:
        grants += item.get("grantedModifiers") or ()
    return grants


def _list_grant_values(grants: Sequence[JsonObject], grant_type: str, subtype: str) -> list[int]:
    return [
        grant.get("value") or 0
        for grant in grants
        if grant.get("type") == grant_type and grant.get("subType") == subtype
    ]


def _sum_granted_bonuses(grants: Sequence[JsonObject], subtype: str) -> int:
    return sum(_list_grant_values(grants, "bonus", subtype))


def _index_stats_by_id(character: JsonObject, field_name: str) -> dict[int, int]:
    return {stat["id"]: stat["value"] for stat in character.get(field_name) or ()}


def _compute_ability_scores(character: JsonObject, grants: Sequence[JsonObject]) -> dict[str, int]:
    base_scores = _index_stats_by_id(character, "stats")
    bonuses = _index_stats_by_id(character, "bonusStats")
    overrides = _index_stats_by_id(character, "overrideStats")
    scores = {}
    for stat_id, (key, name) in enumerate(ABILITY_SCORE_NAMES.items(), 1):
        if override := overrides.get(stat_id):
            scores[key] = override
        else:
            subtype = f"{name}-score"
            score = base_scores[stat_id] + (bonuses.get(stat_id) or 0) + _sum_granted_bonuses(grants, subtype)
            scores[key] = max([score, *_list_grant_values(grants, "set", subtype)])
    return scores


def _compute_save_bonuses(
    grants: Sequence[JsonObject], modifiers: Mapping[str, int], proficiency_bonus: int
) -> dict[str, int]:
    """Return the saving throw bonuses that differ from their ability's modifier."""
    proficiencies = {grant.get("subType") for grant in grants if grant.get("type") == "proficiency"}
    saves = {}
    for key, name in ABILITY_SCORE_NAMES.items():
        subtype = f"{name}-saving-throws"
        bonus = _sum_granted_bonuses(grants, subtype) + _sum_granted_bonuses(grants, "saving-throws")
        if subtype in proficiencies:
            bonus += proficiency_bonus
        if bonus:
            saves[key] = modifiers[key] + bonus
    return saves


def _get_modifier_by_stat_id(modifiers: Mapping[str, int], stat_id: int) -> int:
    """Return the modifier of the ability with the one-based `stat_id`."""
    return list(modifiers.values())[stat_id - 1]


def _import_spells(
    ruleset: Ruleset, record: ImportRecord, character: JsonObject, modifiers: Mapping[str, int], level: int
) -> None:
    spell_lists = [class_spells.get("spells") for class_spells in list_json_objects(character.get("classSpells"))]
    spell_lists += (character.get("spells") or {}).values()
    for spell_list in spell_lists:
        for spell in list_json_objects(spell_list):
            import_spell(ruleset, record, get_nested_value(spell, "definition.name"))

    classes = list_json_objects(character.get("classes"))
    stat_ids = (get_nested_value(character_class, "definition.spellCastingAbilityId") for character_class in classes)
    stat_id = next(filter(None, stat_ids), None)
    if not stat_id or "spell_mod" not in ruleset.config.stats:
        return
    set_spellcasting_stats(record, _get_modifier_by_stat_id(modifiers, stat_id), compute_proficiency_bonus(level))
    slots_by_level = get_nested_value(classes[0], "definition.spellRules.levelSpellSlots")
    if len(classes) == 1 and slots_by_level:
        record.counters += [
            f"slot{spell_level} {count}" for spell_level, count in enumerate(slots_by_level[level], 1) if count
        ]


def _compute_armor_class(
    equipped_items: Sequence[JsonObject], grants: Sequence[JsonObject], modifiers: Mapping[str, int]
) -> int:
    armor_class_by_type: dict[int, int] = {
        item["armorTypeId"]: item["armorClass"]
        for item in equipped_items
        if item.get("armorTypeId") and item.get("armorClass")
    }
    dexterity_bonus_by_type = {
        _LIGHT_ARMOR: modifiers["dex"],
        _MEDIUM_ARMOR: min(_MAX_MEDIUM_ARMOR_DEXTERITY, modifiers["dex"]),
        _HEAVY_ARMOR: 0,
    }
    armored_bonus = _sum_granted_bonuses(grants, "armored-armor-class")
    armored_totals = [
        armor_class_by_type[armor_type] + dexterity_bonus + armored_bonus
        for armor_type, dexterity_bonus in dexterity_bonus_by_type.items()
        if armor_type in armor_class_by_type
    ]
    unarmored_bonuses = [
        _get_modifier_by_stat_id(modifiers, grant["statId"]) if grant.get("statId") else grant.get("value") or 0
        for grant in grants
        if grant.get("subType") == "unarmored-armor-class"
    ]
    unarmored_total = BASE_ARMOR_CLASS + modifiers["dex"] + max(unarmored_bonuses, default=0)
    shield_bonus = armor_class_by_type.get(_SHIELD, 0)
    return max(armored_totals, default=unarmored_total) + shield_bonus + _sum_granted_bonuses(grants, "armor-class")


def _format_attack_line(
    ruleset: Ruleset, weapon: JsonObject, modifiers: Mapping[str, int], proficiency_bonus: int
) -> str:
    is_ranged = weapon.get("attackType") == _RANGED_ATTACK
    is_finesse = any(weapon_property.get("name") == "Finesse" for weapon_property in weapon.get("properties") or ())
    if is_ranged:
        bonus = modifiers["dex"]
    elif is_finesse:
        bonus = max(modifiers["str"], modifiers["dex"])
    else:
        bonus = modifiers["str"]
    grants = weapon.get("grantedModifiers") or ()
    bonus += sum(grant.get("value") or 0 for grant in grants if grant.get("subType") == "magic")
    dice = get_nested_value(weapon, "damage.diceString")
    damage = format_damage_part(ruleset, f"{dice}{bonus:+d}", weapon.get("damageType") or "")
    line = f"{format_attack_name(weapon['name'])} {bonus + proficiency_bonus:+d} {damage}"
    return f"{line} ranged" if is_ranged else line


FORMAT = ToolFormat("D&D Beyond", _extract_creatures, _import_creature)
