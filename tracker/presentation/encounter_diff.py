"""Descriptions of the differences between two states of an encounter, used to preview a correction."""

from collections.abc import Iterator

from tracker.core.i18n.messages import Translatable, _, join_with_commas, join_with_spaces
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter
from tracker.engine.combat import counters
from tracker.engine.roles import get_nonlethal_damage
from tracker.engine.ruleset import Ruleset
from tracker.presentation.name_lists import truncate_with_count

_MAX_COMBATANTS = 6


def describe_encounter_changes(ruleset: Ruleset, before: Encounter, after: Encounter) -> list[Translatable]:
    """Describe how the combatants, the turn and the clock differ between `before` and `after`."""
    parts: list[Translatable] = []
    for old in before.combatants:
        new = after.find_combatant(old.id)
        if not new:
            parts.append(_("{combatant} is not there", combatant=old.name))
        elif new != old:
            changes = list(_describe_combatant_changes(ruleset, old, new))
            if changes:
                parts.append(join_with_spaces(new.name, join_with_commas(changes)))
    for new in after.combatants:
        if not before.find_combatant(new.id):
            parts.append(_("{combatant} is there", combatant=new.name))
    parts = truncate_with_count(parts, _MAX_COMBATANTS)

    if after.active_combatant and before.active_combatant and after.active_combatant.id != before.active_combatant.id:
        parts.append(_("{combatant} to play", combatant=after.active_combatant.name))
    if after.clock != before.clock:
        parts.append(_("{clock:clock}", clock=after.world_time))
    return parts


def _describe_combatant_changes(ruleset: Ruleset, old: Combatant, new: Combatant) -> Iterator[Translatable]:
    if old.max_hp != new.max_hp:
        yield _("{before} → {after} HP", before=f"{old.hp}/{old.max_hp}", after=f"{new.hp}/{new.max_hp}")
    elif old.hp != new.hp:
        yield _("{before} → {after} HP", before=old.hp, after=new.hp)
    old_nonlethal_hp = get_nonlethal_damage(ruleset, old)
    new_nonlethal_hp = get_nonlethal_damage(ruleset, new)
    if old_nonlethal_hp != new_nonlethal_hp:
        yield _("temporary damage {total}", total=f"{old_nonlethal_hp} → {new_nonlethal_hp}")
    if old.dead != new.dead:
        yield _("dies") if new.dead else _("lives")
    if not new.dead:
        yield from _describe_condition_changes(ruleset, old, new)
    for name in dict.fromkeys([*old.counters, *new.counters]):
        old_value = ruleset.get_counter_value(old, name)
        new_value = ruleset.get_counter_value(new, name)
        if old_value != new_value:
            yield join_with_spaces(counters.get_counter_label(ruleset, name), f"{old_value} → {new_value}")


def _describe_condition_changes(ruleset: Ruleset, old: Combatant, new: Combatant) -> Iterator[Translatable]:
    old_values, new_values = (
        {effect.condition or key: effect.value for key, effect in combatant.effects.items()} for combatant in (old, new)
    )
    for name in old_values:
        if name not in new_values:
            yield _("no longer {condition:condition}", condition=name)
    for name, value in new_values.items():
        if name not in old_values:
            yield ruleset.get_label("condition", name)
        elif old_values[name] != value:
            yield join_with_spaces(ruleset.get_label("condition", name), f"{old_values[name] or 0} → {value or 0}")
    if old.form != new.form:
        yield _("as {form}", form=new.form.creature.name) if new.form else _("no form")
