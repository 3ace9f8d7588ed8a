"""The attacks that an entry of the ruleset's equipment list gives."""

from msgspec.structs import replace

from tracker.core.dice.formula import parse_formula
from tracker.engine.combat.abilities import Ability
from tracker.engine.combat.ability_parser import parse_ability
from tracker.engine.ruleset import Ruleset
from tracker.engine.sheet.entries import EquipmentEntry, get_weapon_use_name


def build_weapon_abilities(ruleset: Ruleset, entry: EquipmentEntry, attack_roll_count: int = 1) -> list[Ability]:
    """Return one ability for each use of the item `entry`, each with `attack_roll_count` attack rolls."""
    definition = ruleset.config.equipment[entry.name]
    abilities = []
    for variant, line in {"": definition.line, **definition.variants}.items():
        if not line:
            continue
        ability = parse_ability(ruleset, f"“{get_weapon_use_name(entry.name, variant)}” {line}")
        # A line that sets its own number of attack rolls or its own kind of action does not get the extra ones.
        has_own_count = ability.scales_attack_roll_count or ability.free or ability.cost.actions is not None
        if not ability.is_direct and not has_own_count:
            ability = replace(ability, attack_roll_count=attack_roll_count)
        abilities.append(_with_item_bonus(ruleset, ability, entry.bonus) if entry.bonus else ability)
    return abilities


def _with_item_bonus(ruleset: Ruleset, ability: Ability, bonus: int) -> Ability:
    """Return `ability` with `bonus` added to its to-hit and its damage, and with the ruleset's enchantment tag."""
    first_step = ability.first_step
    if first_step.damage:
        first_part, *other_parts = first_step.damage
        first_part = replace(first_part, formula=first_part.formula.with_modifier(bonus))
        first_step = replace(first_step, damage=(first_part, *other_parts))
    to_hit = ability.bonus
    if first_step.kind == "attack_roll":
        to_hit = to_hit.with_modifier(bonus) if to_hit else parse_formula(str(bonus))
    tags = tuple(dict.fromkeys(filter(None, (*ability.tags, ruleset.config.enchantment_tag))))
    return replace(ability, steps=(first_step, *ability.steps[1:]), bonus=to_hit, tags=tags)
