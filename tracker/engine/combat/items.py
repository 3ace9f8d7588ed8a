"""Use and description of the items that a ruleset defines, such as herbs, potions and means of revival."""

from collections.abc import Iterator

from tracker.core.dice.rolls import RollRequest, UnlistedRoller
from tracker.core.errors import NoOpError, UserError
from tracker.core.i18n.messages import Translatable, _
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import register_event_type
from tracker.core.text.suggestions import truncate_list
from tracker.engine.combat import conditions, counters, health
from tracker.engine.context import RulesContext
from tracker.engine.roles import FirstAidRole, ItemHandlerRole, find_first_aid_plugin
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import ItemDefinition

ITEM_USED_EVENT = register_event_type("item_used", "{combatant}: {item:item}")


def use_item(context: RulesContext, patient_id: int, name: str, preparer_id: int) -> None:
    """Use the item `name` on `patient_id`, prepared by `preparer_id`, or raise `UserError` if it is unusable."""
    ruleset = context.ruleset
    for plugin in ruleset.list_plugins(ItemHandlerRole):
        if plugin.item_name == name:
            context.emit_event(ITEM_USED_EVENT, context.get_combatant(patient_id), item=name)
            context.commit_combatant(plugin.use_item(context, context.get_combatant(patient_id)))
            return
    item = ruleset.config.items[name]
    if item.rejection_message:
        raise UserError("{reason}", reason=item.rejection_message)
    preparer = context.get_combatant(preparer_id)
    patient = context.get_combatant(patient_id)
    supplier = preparer
    if has_tracked_inventory(ruleset, patient) and not has_tracked_inventory(ruleset, preparer) and not item.uses:
        supplier = patient
    supply_counters = _require_supply_counters(context, preparer, supplier, name)
    first_aid_plugin = find_first_aid_plugin(ruleset, patient)
    if item.gives_aid and not first_aid_plugin:
        raise NoOpError(
            "Cannot give first aid to {name}: it is for {patients}.",
            patients=ruleset.require_plugin(FirstAidRole).describe_eligible_patients(ruleset),
            name=patient.name,
        )

    context.emit_event(ITEM_USED_EVENT, patient, item=name)
    if not item.is_reusable:
        for counter in supply_counters:
            context.commit_combatant(counters.spend_counter(context, context.get_combatant(supplier.id), counter))
    patient = context.get_combatant(patient_id)
    if item.gives_aid and first_aid_plugin:
        patient = first_aid_plugin.apply_aid_result(context, patient, success=True)
    context.commit_combatant(_apply_item_effects(context, patient, name, preparer_id))


def _apply_item_effects(context: RulesContext, patient: Combatant, name: str, preparer_id: int) -> Combatant:
    """Return `patient` after the revival, cures and healing of the item `name`."""
    ruleset = context.ruleset
    item = ruleset.config.items[name]
    if item.revives_with:
        patient = health.revive_combatant(context, patient, item.revives_with)
    for condition in item.cures:
        if patient.has_condition(condition):
            patient = conditions.end_condition(context, patient, condition)
    if item.heal and not patient.dead:
        # The prompt shows the patient's name, but the preparer rolls the dice.
        roller = UnlistedRoller(patient.name, preparer_id, patient.side)
        request = RollRequest(ruleset.bind_stats(patient, item.heal), ruleset.build_roll_purpose("item", name), roller)
        patient = health.apply_healing(context, patient, max(0, context.roll_request(request).total or 0))
    return patient


def has_tracked_inventory(ruleset: Ruleset, combatant: Combatant) -> bool:
    """Return whether `combatant` has a counter for any item of `ruleset`. If not, it uses items without limit."""
    return not ruleset.config.items.keys().isdisjoint(combatant.counters)


def get_counters_to_spend(ruleset: Ruleset, combatant: Combatant, name: str) -> tuple[str, ...]:
    """Return the counters that `combatant` can spend on the item `name`: its own, else its ingredients, else none."""
    item = ruleset.config.items[name]
    for required_counters in ((item.uses or name,), item.made_from):
        is_affordable = all(
            ruleset.get_counter_value(combatant, counter) >= required_counters.count(counter)
            for counter in required_counters
        )
        if is_affordable:
            return required_counters
    return ()


def is_item_available(ruleset: Ruleset, combatant: Combatant, name: str) -> bool:
    """Return whether `combatant` has the supplies for the item `name`, or does not need any."""
    item = ruleset.config.items.get(name)
    if item and (item.uses or has_tracked_inventory(ruleset, combatant)):
        return bool(get_counters_to_spend(ruleset, combatant, name))
    return True


def _require_supply_counters(
    context: RulesContext, preparer: Combatant, supplier: Combatant, name: str
) -> tuple[str, ...]:
    """Return the counters that `supplier` spends on the item `name`.

    Raise `UserError` if `preparer` cannot prepare the item or `supplier` lacks the supplies.
    """
    ruleset = context.ruleset
    item = ruleset.config.items[name]
    supply_counters = get_counters_to_spend(ruleset, supplier, name)
    is_prepared = bool(item.made_from) and supply_counters == (name,)
    if item.prepared_by and not is_prepared and not any(ruleset.get_stat(preparer, stat) for stat in item.prepared_by):
        raise UserError(
            "{combatant} cannot prepare {name}: it requires {stats:or}. Name someone else with by=.",
            combatant=preparer.name,
            stats=[ruleset.get_label("stat", stat) for stat in item.prepared_by],
            name=ruleset.get_label("item", name),
        )
    if supply_counters or not (item.uses or has_tracked_inventory(ruleset, supplier)):
        return supply_counters
    shortage_message = _(
        "{combatant} has none of that: {item}.",
        combatant=supplier.name,
        item=counters.get_counter_label(ruleset, item.uses or name),
    )
    owner_names = []
    if not item.uses:
        owner_names = [owner.name for owner in context.combatants if get_counters_to_spend(ruleset, owner, name)]
    if owner_names:
        raise UserError(
            "{lacking} These have some: {names}. Name one with by=.",
            lacking=shortage_message,
            names=truncate_list(owner_names),
        )
    raise UserError("{lacking} “give” hands some out.", lacking=shortage_message)


def dry_run_item_usefulness(draft: RulesContext, combatant: Combatant, name: str) -> bool:
    """Return whether the item `name` would benefit `combatant`.

    An item that a plugin handles is evaluated by using it, which mutates `draft`: discard the draft afterward.
    """
    if item := draft.ruleset.config.items.get(name):
        return _is_item_useful(draft.ruleset, combatant, item)
    try:
        use_item(draft, combatant.id, name, combatant.id)
    except UserError:
        return False
    return not combatant.dead


def _is_item_useful(ruleset: Ruleset, combatant: Combatant, item: ItemDefinition) -> bool:
    if item.revives_with:
        return combatant.dead
    if combatant.dead:
        return False
    return bool(
        (item.heal and combatant.hp < combatant.max_hp)
        or any(map(combatant.has_condition, item.cures))
        or (item.gives_aid and find_first_aid_plugin(ruleset, combatant))
    )


def describe_item(ruleset: Ruleset, item: ItemDefinition) -> Iterator[Translatable]:
    """Yield one phrase for each effect and requirement of `item`."""
    if item.revives_with:
        yield _("brings back the dead with {hp} HP", hp=item.revives_with)
    if item.heal:
        yield _("heals {amount}", amount=item.heal)
    if item.cures:
        yield _("ends {conditions}", conditions=[ruleset.get_label("condition", name) for name in item.cures])
    if item.gives_aid:
        yield _("counts as first aid that succeeds")
    if item.is_reusable:
        yield _("is not used up")
    if item.made_from:
        yield _("made from {items}", items=[ruleset.get_label("item", name) for name in item.made_from])
    if item.uses:
        yield _("spends one of: {counter:counter}", counter=item.uses)
    if item.prepared_by:
        yield _("takes {stats:or} to prepare", stats=[ruleset.get_label("stat", stat) for stat in item.prepared_by])
    if item.rejection_message:
        yield item.rejection_message
