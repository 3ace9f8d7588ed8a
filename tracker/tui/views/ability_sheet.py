"""The sidebar's ability sheets, which list numbered abilities and their remaining uses."""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from tracker.commands.handlers.attacks import AttackCommand, list_default_attacks, sort_attacks_by_preference
from tracker.commands.parsing.targets import Targets
from tracker.core.dice.distributions import TooManyOutcomesError
from tracker.core.i18n.messages import Message, Translatable, _, join_with_dots
from tracker.core.model.combatant import Combatant, Effect
from tracker.core.model.names import strip_number_suffix
from tracker.core.progress import ProgressCallback
from tracker.engine.combat import condition_descriptions, costs, health, turn_budget
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.engine.ruleset import Ruleset
from tracker.game.state import GameState
from tracker.presentation import ability_text, sheet
from tracker.presentation.translator import Translator
from tracker.simulation.attack_odds import compute_hit_probability
from tracker.tui.cache import KeyedCache
from tracker.tui.components.styled_text import (
    BLANK_LINE,
    Line,
    StyleName,
    build_line,
    format_overflow_footer,
    join_lines,
    pack_into_rows,
    style_text,
    truncate_line,
    wrap_line,
    wrap_lines,
)
from tracker.tui.controller import EncounterController
from tracker.tui.views.panels import border, panel

_NUMBER_COLUMN_WIDTH = 3
_MIN_UPCOMING_SHEET_HEIGHT = 4
_MAX_BUDGET_DOT_COUNT = 6
# How many positions of the turn order are searched for upcoming sheets.
_MAX_LOOKAHEAD = 12


class _AbilityEntry(NamedTuple):
    """The rendered parts of one ability."""

    numbered_name: Line
    availability: Line
    details: Line


class AbilitySheetView:
    """Renders the sheet of the acting combatant or, outside a fight, of the selected one.

    The remaining height goes to the sheets of the combatants that act next.
    """

    def __init__(self, controller: EncounterController) -> None:
        self._controller = controller
        self._row_cache = KeyedCache[list[Line]]()
        self._box_cache = KeyedCache[list[Line]]()

    def render_sheets(self, translate: Translator, width: int, height: int) -> list[Line]:
        user = self._controller.ability_user
        inner_height = height - border.BORDER_ROW_COUNT
        if not user or inner_height <= 0:
            return []
        ruleset = self._controller.state.ruleset
        is_in_fight = self._controller.state.encounter.fight is not None
        hit_chance = self._get_or_schedule_hit_chance(user)

        inner_width = width - border.BORDER_COLUMN_COUNT
        budget_rows = _render_budget_rows(ruleset, user, translate, inner_width) if is_in_fight else []

        def get_rows(combatant: Combatant) -> list[Line]:
            max_rows = max(1, inner_height - len(budget_rows))
            render = partial(_render_sheet_rows, ruleset, combatant, translate, inner_width, max_rows)
            # Combatants that are alike share their rows, which show no name while they can act.
            shown_state = _get_shown_state(ruleset, combatant)
            dependencies = (ruleset, translate, inner_width, max_rows)
            rows = self._row_cache.get_or_compute(shown_state, dependencies, render)
            return budget_rows + rows if combatant is user else rows

        def get_box(combatant: Combatant, box_height: int) -> list[Line]:
            is_user = combatant is user
            arguments = (combatant, get_rows(combatant), hit_chance if is_user else None, translate, width, box_height)
            render = partial(_render_sheet_box, *arguments)
            return self._box_cache.get_or_compute((combatant.id, is_user), arguments, render)

        combatants = [user]
        box_heights = [max(1, min(inner_height, len(get_rows(user)))) + border.BORDER_ROW_COUNT]
        for combatant in self._iter_upcoming_combatants(user):
            free_height = height - sum(box_heights)
            if free_height < _MIN_UPCOMING_SHEET_HEIGHT:
                break
            if rows := get_rows(combatant):
                combatants.append(combatant)
                box_heights.append(min(len(rows) + border.BORDER_ROW_COUNT, free_height))
        box_heights[-1] += height - sum(box_heights)

        lines: list[Line] = []
        for combatant, box_height in zip(combatants, box_heights, strict=True):
            lines += get_box(combatant, box_height)
        return lines

    def _get_or_schedule_hit_chance(self, attacker: Combatant) -> Translatable:
        """Return the hit chance of `attacker` on the attack key's target, or "" until the idle worker computes it."""
        target = self._controller.find_primary_attack_target()
        if not target:
            return ""
        job = partial(_describe_hit_chance, self._controller.state, attacker, target)
        result = self._controller.idle_worker.get_or_schedule(("to hit", attacker.id), (attacker, target), job)
        return result if isinstance(result, Message) else ""

    def _iter_upcoming_combatants(self, user: Combatant) -> Iterator[Combatant]:
        """Yield the combatants that are up and act after `user`, one for each name without its number suffix."""
        state = self._controller.state
        combatants = state.encounter.combatants
        user_index = state.encounter.index_by_id[user.id]
        seen_stems = {strip_number_suffix(user.name)}
        for offset in range(1, min(len(combatants), _MAX_LOOKAHEAD)):
            combatant = combatants[(user_index + offset) % len(combatants)]
            if not state.ruleset.is_up(combatant):
                continue
            stem = strip_number_suffix(combatant.name)
            if stem not in seen_stems:
                seen_stems.add(stem)
                yield combatant


def _get_shown_state(ruleset: Ruleset, combatant: Combatant) -> Combatant:
    """Return `combatant` without the fields that the rows of its sheet do not depend on."""
    return replace(
        combatant.without_spent_actions(),
        id=0,
        name="" if health.can_act(ruleset, combatant) else combatant.name,
        initiative=None,
        last_target_id=None,
    )


def _describe_hit_chance(
    state: GameState, attacker: Combatant, target: Combatant, _on_progress: ProgressCallback
) -> Message | None:
    command = AttackCommand(
        targets=Targets.from_combatants([target]), by=Targets.from_combatants([attacker]), prefers_last_attack=True
    )
    attacks, _targets, options = command.build_plan(state.create_context())
    try:
        probability = compute_hit_probability(state.ruleset, *attacks[0], target, options)
    except TooManyOutcomesError:
        return None
    return _("{chance:chance} on {combatant}", chance=probability, combatant=target.name)


def _render_sheet_box(
    combatant: Combatant,
    rows: list[Line],
    hit_chance: Translatable | None,
    translate: Translator,
    width: int,
    height: int,
) -> list[Line]:
    """Render `rows` in a border. `hit_chance` is None for the sheet of a combatant that acts later."""
    inner_height = height - border.BORDER_ROW_COUNT
    is_current = hit_chance is not None
    if overflow_text := format_overflow_footer(len(rows) - inner_height, translate):
        footer = style_text(overflow_text, "quiet")
    else:
        footer = style_text(translate(hit_chance or ""), "accent")
    sheet_border = border.Border(
        title=style_text(translate(combatant.squad or combatant.name), combatant.side, "bold" if is_current else ""),
        badge=BLANK_LINE if is_current else style_text(translate(_("later")), "quiet"),
        footer=footer,
        style="accent" if is_current else "border",
        is_heavy=False,
    )
    padded_rows = rows + [BLANK_LINE] * inner_height
    return sheet_border.render_box(padded_rows[:inner_height], width)


def _render_sheet_rows(
    ruleset: Ruleset, combatant: Combatant, translate: Translator, width: int, max_rows: int
) -> list[Line]:
    """Render the abilities in the most detailed form that fits with the traits, then what fits of the other parts."""
    reason = _describe_incapacitation(ruleset, combatant)
    header_rows = wrap_line(style_text(translate(reason), "warning", "bold"), width) if reason else []
    traits = [line for line in sheet.list_plugin_status_lines(ruleset, combatant) if line.is_trait]
    trait_rows = panel.render_status_lines(traits, translate, width)
    entries = list(_iter_ability_entries(ruleset, combatant, translate))
    for render_entries in (_render_wrapped_entries, _render_truncated_entries, _render_entry_names):
        rows = [*header_rows, *render_entries(entries, width), *trait_rows]
        if len(rows) <= max_rows:
            break

    sections = [
        _render_condition_rows(ruleset, tuple(combatant.effects.items()), combatant.gender, translate, width),
        _render_stat_rows(ruleset, combatant, translate, width),
    ]
    if combatant.notes:
        sections.append(wrap_line(style_text(translate(combatant.notes[: width * max_rows]), "quiet"), width))
    for section in sections:
        separator = [BLANK_LINE] if rows else []
        free_row_count = max_rows - len(rows) - len(separator)
        if section and free_row_count > 0:
            rows += [*separator, *section[:free_row_count]]
    return rows


def _render_budget_rows(ruleset: Ruleset, combatant: Combatant, translate: Translator, width: int) -> list[Line]:
    """Render a filled dot for each action that `combatant` has left, and a hollow one for each that it has spent."""
    counts = turn_budget.get_actions_left(ruleset, combatant) if health.can_act(ruleset, combatant) else {}
    labels = [translate(ruleset.get_label("action", kind)) for kind in counts]
    cells = []
    for label, (kind, count) in zip(labels, counts.items(), strict=True):
        # Beside "action", "bonus action" is shortened to "bonus", so that the budget fits one row.
        short_label = " ".join(word for word in label.split() if word not in labels) or label
        spent_count = max(0, combatant.spent_actions.get(kind, 0), 1 - count)
        dots = "●" * count + "○" * spent_count if count + spent_count <= _MAX_BUDGET_DOT_COUNT else str(count)
        cells.append(style_text(f"{dots} {short_label}", "good" if count else "quiet"))
    return pack_into_rows(cells, width, build_line("  "))


def _describe_incapacitation(ruleset: Ruleset, combatant: Combatant) -> Message | None:
    """Describe why `combatant` cannot act. Return None if it can act or is dead."""
    if not ruleset.is_up(combatant):
        return None if combatant.dead else _("{combatant} is down, and cannot act.", combatant=combatant.name)
    if condition := ruleset.get_active_conditions(combatant).incapacitating_condition:
        return _("{combatant} cannot act: {condition:condition}.", combatant=combatant.name, condition=condition)
    return None


def _iter_ability_entries(ruleset: Ruleset, combatant: Combatant, translate: Translator) -> Iterator[_AbilityEntry]:
    """Yield an entry for each ability of `combatant`, marking the one that the attack key uses."""
    abilities = get_abilities(ruleset, combatant)
    can_act = health.can_act(ruleset, combatant)
    usable_abilities = [
        ability for ability in abilities if can_act and not costs.find_unavailable_reason(ruleset, combatant, ability)
    ]
    attacks = (ability for ability in list_default_attacks(ruleset, combatant) if ability in usable_abilities)
    default_attack = next(iter(sort_attacks_by_preference(combatant, attacks)), None)
    for number, ability in enumerate(abilities, 1):
        is_usable = ability in usable_abilities
        number_text = str(number)
        name_style: StyleName = "" if is_usable else "quiet"
        if ability is default_attack:
            number_text += "»"
            name_style = "bold"
        label = translate(ruleset.get_label("attack", ability.name))
        availability = translate(ability_text.describe_ability_availability(ruleset, combatant, ability))
        yield _AbilityEntry(
            build_line(style_text(number_text.ljust(_NUMBER_COLUMN_WIDTH), "accent"), style_text(label, name_style)),
            style_text(availability, "good" if is_usable else "caution"),
            style_text(translate(ability_text.describe_ability(ruleset, ability, combatant)), "quiet"),
        )


def render_ability_rows(ruleset: Ruleset, combatant: Combatant, translate: Translator, width: int) -> list[Line]:
    """Render the abilities of `combatant` in full, wrapped to `width`."""
    return _render_wrapped_entries(_iter_ability_entries(ruleset, combatant, translate), width)


def _render_wrapped_entries(entries: Iterable[_AbilityEntry], width: int) -> list[Line]:
    return wrap_lines((join_lines(entry, " ") for entry in entries), width, _NUMBER_COLUMN_WIDTH)


def _render_truncated_entries(entries: Iterable[_AbilityEntry], width: int) -> list[Line]:
    return [truncate_line(join_lines(entry, " "), width) for entry in entries]


def _render_entry_names(entries: Iterable[_AbilityEntry], width: int) -> list[Line]:
    return pack_into_rows([entry.numbered_name for entry in entries], width, build_line("  "))


@lru_cache(maxsize=32)
def _render_condition_rows(
    ruleset: Ruleset, effect_items: tuple[tuple[str, Effect], ...], gender: str, translate: Translator, width: int
) -> list[Line]:
    """Render each effect in `effect_items` with its rules."""
    lines = []
    for key, effect in effect_items:
        if parts := condition_descriptions.describe_active_effect(ruleset, effect.condition or key, effect):
            label = style_text(translate(sheet.get_effect_label(ruleset, key, effect, gender)), "caution")
            lines.append(build_line(label, " ", style_text(translate(join_with_dots(*parts)), "quiet")))
    return wrap_lines(lines, width, indent=2)


def _render_stat_rows(ruleset: Ruleset, combatant: Combatant, translate: Translator, width: int) -> list[Line]:
    """Render the stats that the sheet of `combatant` sets, except its defense."""
    if combatant.marker:
        return []
    cells = []
    for key, value in sheet.collect_displayed_stats(ruleset, combatant).items():
        if not ruleset.resolve_sheet(combatant).has_stat(key) or key == "defense":
            continue
        label = translate(ruleset.get_label("stat", key))
        format_spec = "+d" if ruleset.is_modifier_stat(key) and isinstance(value, int) else ""
        cells.append(build_line(style_text(f"{label} ", "quiet"), translate.format_field(value, format_spec)))
    return pack_into_rows(cells, width)
