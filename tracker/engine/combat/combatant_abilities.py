"""The abilities of a combatant: its attack lines, its weapons, its known abilities and those that plugins grant."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter

from msgspec.structs import replace

from tracker.core import limits
from tracker.core.errors import UserError
from tracker.core.i18n.normalization import normalize_for_search, normalize_keyword
from tracker.core.model.combatant import Combatant
from tracker.core.model.combatant_cache import cache_per_combatant
from tracker.engine.combat.abilities import (
    Ability,
    AbilityStep,
    filter_abilities_by_name,
)
from tracker.engine.combat.ability_parser import get_ruleset_ability, parse_ability
from tracker.engine.combat.weapons import build_weapon_abilities
from tracker.engine.plugin import Plugin
from tracker.engine.ruleset import Ruleset
from tracker.engine.sheet.model import AbilitySources, Sheet, cache_per_sheet


@lru_cache(maxsize=1024)
def parse_abilities(ruleset: Ruleset, lines: tuple[str, ...]) -> tuple[Ability, ...]:
    """Parse all the attack `lines` of one combatant, and resolve the references between them to full names."""
    if len(lines) > limits.MAX_ATTACKS:
        raise UserError(
            "{count} attacks is too many: the limit is {limit} per combatant.",
            count=len(lines),
            limit=limits.MAX_ATTACKS,
        )
    abilities = _disambiguate_names([parse_ability(ruleset, line) for line in lines])
    if duplicates := _list_same_name_abilities(abilities):
        raise UserError("Two attacks are called “{name}”: rename one.", name=duplicates[0].name)
    abilities = _resolve_attack_and_pool_names(ruleset, abilities)
    return tuple(_with_pool_recharge(ability, abilities) for ability in abilities)


def _list_same_name_abilities(abilities: Sequence[Ability]) -> list[Ability]:
    """Return the `abilities` whose normalized name is not unique."""
    name_counts = Counter(normalize_for_search(ability.name) for ability in abilities)
    return [ability for ability in abilities if name_counts[normalize_for_search(ability.name)] > 1]


def _disambiguate_names(abilities: Sequence[Ability]) -> list[Ability]:
    """Return `abilities` with duplicate names replaced by their written names: "Dagger melee", "Dagger ranged"."""
    duplicate_names = {ability.name for ability in _list_same_name_abilities(abilities)}
    return [
        replace(ability, name=ability.name_with_keywords or ability.name)
        if ability.name in duplicate_names
        else ability
        for ability in abilities
    ]


def _resolve_attack_and_pool_names(ruleset: Ruleset, abilities: Sequence[Ability]) -> list[Ability]:
    """Return `abilities` with canonical names in their multiattack sequences and recharge pools."""
    single_attacks = [ability for ability in abilities if not ability.multiattack_sequence]
    # Each pool has one canonical spelling: the name of the attack that it refers to, if there is one.
    pool_names = {normalize_keyword(attack.cost.pool): attack.cost.pool for attack in single_attacks}
    for attack in single_attacks:
        pool_names[normalize_keyword(attack.name_with_keywords)] = attack.name
        pool_names[normalize_keyword(attack.name)] = attack.name
    resolved_abilities = []
    for ability in abilities:
        attack_names = tuple(
            _resolve_attack_name(ruleset, ability, name, single_attacks) for name in ability.multiattack_sequence
        )
        pool = pool_names[normalize_keyword(ability.cost.pool)] if ability.cost.pool else ""
        cost = replace(ability.cost, pool=pool)
        resolved_abilities.append(replace(ability, multiattack_sequence=attack_names, cost=cost))
    return resolved_abilities


def _resolve_attack_name(ruleset: Ruleset, multiattack: Ability, name: str, single_attacks: Sequence[Ability]) -> str:
    """Return the full name of the only attack in `single_attacks` that matches `name` or its singular form."""
    matches = filter_abilities_by_name(ruleset, name, single_attacks)
    if not matches:
        matches = filter_abilities_by_name(ruleset, name.removesuffix("s"), single_attacks)
    if len(matches) != 1:
        raise UserError(
            "“{attack}” makes “{name}”, which is not one of the other attacks.", attack=multiattack.name, name=name
        )
    return matches[0].name


def _with_pool_recharge(ability: Ability, abilities: Sequence[Ability]) -> Ability:
    """Return `ability` with the highest recharge among the `abilities` in its pool, unless it has its own."""
    if ability.cost.recharge:
        return ability
    recharges = (other.cost.recharge for other in abilities if other.recharge_pool_name == ability.recharge_pool_name)
    return replace(ability, cost=replace(ability.cost, recharge=max(recharges)))


def with_trait_options(ruleset: Ruleset, ability: Ability, attack_options: str) -> Ability:
    """Return `ability` with the damage of `attack_options` in its first step, followed by their effect and steps."""
    trait_step, *later_trait_steps = parse_ability(ruleset, f"“{ability.name}” +0 {attack_options}").steps
    steps = [replace(ability.first_step, damage=(*ability.first_step.damage, *trait_step.damage))]
    if trait_step.effect:
        steps.append(AbilityStep(effect=trait_step.effect, save=trait_step.save))
    return replace(ability, steps=(*steps, *later_trait_steps, *ability.steps[1:]))


@cache_per_combatant
def get_abilities(ruleset: Ruleset, combatant: Combatant) -> tuple[Ability, ...]:
    """Return the abilities of the sheet of `combatant`, then those that plugins grant."""
    abilities = _get_sheet_abilities(ruleset.resolve_sheet(combatant), ruleset)
    for iter_granted_attacks in ruleset.get_plugin_overrides(Plugin.iter_granted_attacks):
        for line in iter_granted_attacks(combatant):
            abilities = _with_granted_attack(abilities, parse_ability(ruleset, line))
    return abilities


def list_standard_actions(ruleset: Ruleset, combatant: Combatant) -> list[Ability]:
    """Return the abilities that every combatant has, except those that `combatant` has under the same name."""
    own_names = {normalize_keyword(ability.name) for ability in get_abilities(ruleset, combatant)}
    return [
        get_ruleset_ability(ruleset, name)
        for name in ruleset.standard_action_names
        if not combatant.marker and normalize_keyword(name) not in own_names
    ]


def list_usable_abilities(ruleset: Ruleset, combatant: Combatant) -> list[Ability]:
    return [*get_abilities(ruleset, combatant), *list_standard_actions(ruleset, combatant)]


def match_usable_abilities(ruleset: Ruleset, combatant: Combatant, text: str) -> list[Ability]:
    """Return the abilities of `combatant` that best match `text`. A standard action wins only by its whole name."""
    standard_actions = list_standard_actions(ruleset, combatant)
    matches = filter_abilities_by_name(ruleset, text, [*get_abilities(ruleset, combatant), *standard_actions])
    standard_name = ruleset.find_known_id("attack", text, [ability.name for ability in standard_actions])
    if standard_name and len(matches) == 1:
        return matches
    return filter_abilities_by_name(ruleset, text, get_abilities(ruleset, combatant)) or matches


def _with_granted_attack(abilities: tuple[Ability, ...], granted_attack: Ability) -> tuple[Ability, ...]:
    """Return `abilities` plus `granted_attack`, with the to-hit of their first attack, unless its name is in use."""
    granted_name = normalize_for_search(granted_attack.name)
    if any(normalize_for_search(ability.name) == granted_name for ability in abilities):
        return abilities
    to_hit_source = next(
        (ability for ability in abilities if ability.first_step.kind == "attack_roll" and not ability.skill),
        granted_attack,
    )
    return (*abilities, replace(granted_attack, bonus=to_hit_source.bonus, percent=to_hit_source.percent, hand_count=0))


@cache_per_sheet
def _get_sheet_abilities(sheet: Sheet, ruleset: Ruleset) -> tuple[Ability, ...]:
    return _build_abilities(ruleset, sheet.ability_sources)


@lru_cache(maxsize=1024)
def _build_abilities(ruleset: Ruleset, sources: AbilitySources) -> tuple[Ability, ...]:
    """Return the abilities of the lines, weapons and known names in `sources`. The first with a name hides the rest."""
    abilities = list(parse_abilities(ruleset, sources.attack_lines))
    derived_abilities: list[Ability] = []
    for entry in sources.equipment:
        # Of several items of one name, the best gives the attack.
        best_entry = max((other for other in sources.equipment if other.name == entry.name), key=attrgetter("bonus"))
        derived_abilities += build_weapon_abilities(ruleset, best_entry, sources.weapon_roll_count)
    derived_abilities += [get_ruleset_ability(ruleset, name) for name in sources.known_names]

    names = {normalize_keyword(ability.name) for ability in abilities}
    for ability in derived_abilities:
        if normalize_keyword(ability.name) not in names:
            names.add(normalize_keyword(ability.name))
            abilities.append(ability)
    return tuple(abilities)


def list_unsupported_features(ruleset: Ruleset, combatant: Combatant) -> list[str]:
    """Return the names of the features and abilities of `combatant` that the tracker does not fully implement."""
    names = [name for name in str(ruleset.get_extra_stat(combatant, "unplayed")).split(", ") if name]
    names += [ability.name for ability in get_abilities(ruleset, combatant) if ability.unsupported_features]
    return list(dict.fromkeys(names))
