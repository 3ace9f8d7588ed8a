"""Forms: a creature's sheet that covers a combatant's own. `health.py` ends one whose hit points run out."""

from collections.abc import Iterator

from msgspec.structs import replace

from tracker.core.errors import NoOpError
from tracker.core.i18n.messages import _
from tracker.core.model.combatant import Combatant, Creature, Form, HitPoints
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat import conditions, health
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import LayersChangedHook
from tracker.engine.plugin import Plugin, StatusLine
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import FormDefinition

FORM_TAKEN_EVENT = register_event_type("form_taken", "{combatant} takes the form of {form}", audience=Audience.EVERYONE)


class FormsPlugin(Plugin, frozen=True):
    """Ends a form and the effect that it depends on together, and displays the form."""

    key = "shaping"
    is_always_enabled = True

    @on(LayersChangedHook)
    def reconcile_form_and_effect(
        self, context: RulesContext, combatant: Combatant, hook: LayersChangedHook
    ) -> Combatant:
        previous_form = hook.before.form
        if not previous_form or not previous_form.effect_key:
            return combatant
        key = previous_form.effect_key
        if not combatant.form or combatant.form.effect_key != key:
            conditions.end_and_commit_effects(context, combatant.id, [key])
        elif key not in combatant.effects:
            context.commit_combatant(health.reconcile_after_edit(context, health.end_form(context, combatant)))
        return context.get_combatant(combatant.id)

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        return {"form": combatant.form.creature.name if combatant.form else None}

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        form = combatant.form
        if not form:
            return
        if covered := form.covered_hit_points:
            text = _("as {form}, over {hp}/{max_hp} HP", form=form.creature.name, hp=covered.hp, max_hp=covered.max_hp)
        else:
            text = _("as {form}", form=form.creature.name)
        yield StatusLine(text, Severity.CAUTION, precedes_hp=True)


def take_form(
    context: RulesContext, combatant_id: int, creature: Creature, definition: FormDefinition, effect_key: str = ""
) -> None:
    """Commit the combatant in the form of `creature`, which replaces any form that it has."""
    combatant = health.end_form(context, context.get_combatant(combatant_id))
    context.emit_event(FORM_TAKEN_EVENT, combatant, form=creature.name)
    sheet_creature = Creature(creature.name, creature.max_hp, creature.stats, creature.attacks)
    form = Form(sheet_creature, definition.keeps, effect_key=effect_key)
    if definition.own_hp:
        form = replace(form, covered_hit_points=HitPoints(combatant.hp, combatant.max_hp, combatant.derived_max_hp))
        combatant = replace(combatant, hp=creature.max_hp, max_hp=creature.max_hp, derived_max_hp=0)
    context.commit_combatant(health.reconcile_after_edit(context, replace(combatant, form=form)))


def validate_can_take_form(combatant: Combatant) -> None:
    """Raise `NoOpError` if `combatant` is a marker or has no HP, since a form would then raise it."""
    if combatant.marker or combatant.hp <= 0:
        raise NoOpError("{combatant} has no HP: a form requires at least 1.", combatant=combatant.name)
