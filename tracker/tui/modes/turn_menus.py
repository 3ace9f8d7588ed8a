"""The menus for the consequences of movement: opportunity attacks, and entering or leaving an area."""

from functools import partial

from tracker.commands.handlers.areas import EnterAreaCommand, LeaveAreaCommand
from tracker.commands.handlers.attacks import describe_attack_command_line, find_reaction_attack
from tracker.commands.parsing.targets import Targets
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Translatable, _, join_with_dots
from tracker.core.model.combatant import Combatant
from tracker.engine.combat import areas, turn_budget, turns
from tracker.engine.combat.areas import HeldArea
from tracker.presentation.name_lists import summarize_combatant_names
from tracker.tui.gm_screen import GmScreen
from tracker.tui.modes.commands.submission import submit_command
from tracker.tui.modes.pages import MenuItem, MenuMode
from tracker.tui.offers import build_reaction_attack


def open_opportunity_attack_menu(screen: GmScreen) -> None:
    """Ask who strikes the acting combatant with a reaction. Its enemies that have one left come first."""
    controller = screen.required_controller
    state = controller.state
    ruleset = state.ruleset
    actors = turns.list_acting_combatants(state.create_context()) if state.encounter.fight else []
    if not actors:
        raise UserError("An opportunity attack strikes whoever is acting, and nobody is.")
    selected = controller.selected_combatant
    target = next((actor for actor in actors if actor is selected), actors[0])

    def submit_attack(attacker: Combatant, ability_name: str) -> None:
        line = describe_attack_command_line(ruleset, attacker, ability_name, [target], is_reaction=True)
        submit_command(screen, build_reaction_attack(attacker, ability_name, [target]), screen.translate(line))

    items_with_sort_keys = []
    for attacker in state.encounter.combatants:
        ability = find_reaction_attack(ruleset, attacker)
        if not ability or attacker is target:
            continue
        has_reaction = turn_budget.is_within_budget(ruleset, attacker, ability, is_reaction=True)
        label = ruleset.get_label("attack", ability.name)
        detail: Translatable = label if has_reaction else join_with_dots(label, _("no reaction left"))
        item = MenuItem(attacker.name, partial(submit_attack, attacker, ability.name), detail)
        items_with_sort_keys.append(
            ((not attacker.is_enemy_of(target), attacker is not selected, not has_reaction), item)
        )
    if not items_with_sort_keys:
        raise UserError("Nobody else can attack.")
    items = [item for _key, item in sorted(items_with_sort_keys, key=lambda pair: pair[0])]
    MenuMode(screen, _("Who makes an opportunity attack on {combatant}?", combatant=target.name), items).open()


def open_area_menu(screen: GmScreen) -> None:
    """Ask which area the marked or selected combatants enter or leave."""
    controller = screen.required_controller
    state = controller.state
    held_areas = areas.list_encounter_areas(state.ruleset, state.encounter.combatants)
    if not held_areas:
        raise UserError("There is no area or aura: an ability with area= or aura= creates one.")
    combatants = controller.marked_or_selected_combatants
    items = [_build_area_item(screen, area, combatants) for area in held_areas]
    MenuMode(screen, _("Areas and auras"), items).open()


def _build_area_item(screen: GmScreen, area: HeldArea, combatants: list[Combatant]) -> MenuItem:
    """Return the item that takes `combatants` out of `area` if they are all in it, and otherwise puts them in."""
    are_all_members = all(map(area.list_membership_keys, combatants))
    command_class = LeaveAreaCommand if are_all_members else EnterAreaCommand
    command = command_class(
        targets=Targets.from_combatants(combatants), name=area.ability.name, by=Targets.from_combatants([area.owner])
    )
    template = _("take out {names}") if are_all_members else _("put in {names}")
    detail = template.with_values(names=summarize_combatant_names(combatants))
    label = _("{attack:attack} ({combatant})", attack=area.ability.name, combatant=area.owner.name)
    return MenuItem(
        label, partial(submit_command, screen, command, screen.translate(join_with_dots(label, detail))), detail
    )
