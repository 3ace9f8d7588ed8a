"""The form that creates or edits a character, and submits the result as one `add` or `set` command."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import IntEnum, auto
from functools import partial
from itertools import chain
from math import ceil

from msgspec import Struct
from msgspec.structs import replace
from rich.cells import cell_len

from tracker.commands.handlers.add import AddCommand
from tracker.commands.handlers.edits import SetCommand
from tracker.commands.parsing.spec_arguments import AddRequest, list_used_stat_keys
from tracker.commands.parsing.stats import (
    CombatantSpecBuilder,
    find_stat_key,
    is_boolean_key,
    list_stat_keys,
    parse_attack_lines,
    parse_stat_value,
)
from tracker.commands.parsing.targets import Targets
from tracker.commands.spec import CombatantSpec
from tracker.core.dice.formula import IDENTIFIER_PATTERN, parse_formula
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, Translatable, _, join_with_commas, join_with_spaces
from tracker.core.i18n.normalization import normalize_for_search
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Severity
from tracker.engine.combat import costs, counters
from tracker.engine.combat.ability_parser import parse_ability
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.engine.game_terms import ABILITY_STATS, SIDE_ALIASES, YES_NO_ALIASES, compute_ability_modifier
from tracker.engine.roles import StatParserRole, get_extra_stat_value
from tracker.engine.ruleset import Ruleset
from tracker.presentation import ability_text
from tracker.presentation.translator import Translator
from tracker.tui.components.line_editor import LineEditor
from tracker.tui.components.styled_text import (
    Line,
    RegionContent,
    StyleName,
    build_line,
    compute_page_range,
    format_overflow_footer,
    join_columns,
    pad_or_truncate_line,
    style_text,
    with_styles,
    wrap_line,
)
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import PROMPT_TOGGLE_KEY, KeyHint
from tracker.tui.modes.base import BACK_HINT, CANCEL_HINT, ConfirmationMode, PageRenderer, TextInputMode
from tracker.tui.modes.commands.submission import submit_command_with_auto_label
from tracker.tui.modes.pages import MenuItem, MenuMode
from tracker.tui.views.menu import render_cursor

_FOCUS_DELTAS = {"up": -1, "shift+tab": -1, "down": 1, "tab": 1}
_MIN_TWO_COLUMN_WIDTH = 110
_MAX_HELP_ROWS = 3
_MAX_EXAMPLES = 2
_LEADING_KEYS = ("name", "hp", "max_hp", "init", "defense", "level")
# These fields hold lists, so typing appends to their text instead of replacing it.
_LIST_KEYS = ("attacks", "knows", "traits", "counters")
_TRAILING_KEYS = ("side", "hidden", "minion", "squad", "marker", "unplayed", "notes")
_FIELD_HELP = {
    "hp": _("a number, dice such as 2d6, or 12/20 for someone who is hurt"),
    "init": _("a score, or dice such as d20+2; empty for the ruleset’s"),
    "hidden": _("left out of the players’ view"),
    "minion": _("dies at 0 HP, with no wound or burn"),
    "squad": _("those of one squad share a turn, and attack together"),
    "marker": _("has a turn and no HP, such as a lair or a fire"),
    "counters": _("a name and how many, such as: bullets 12, luck 2/3"),
}


class _FieldGroup(IntEnum):
    """The groups of fields, in character sheet order. Derived stats are rarely typed, so they follow the abilities."""

    LEADING = auto()
    BASE_STATS = auto()
    ABILITIES = auto()
    PLUGIN_STATS = auto()
    DERIVED_STATS = auto()
    TRAILING = auto()


class _FormField(Struct):
    key: str
    initial_text: str
    editor: LineEditor

    @classmethod
    def from_text(cls, key: str, text: str) -> _FormField:
        return cls(key, text, LineEditor(text, select_all=key not in _LIST_KEYS))

    @property
    def is_changed(self) -> bool:
        return self.editor.text != self.initial_text


def _compute_initial_field_value(ruleset: Ruleset, combatant: Combatant, key: str, translate: Translator) -> object:
    """Return the value that the field `key` initially displays for `combatant`."""
    if key == "counters":
        states_by_label = {
            translate(counters.get_counter_label(ruleset, name)): counter_state
            for name, counter_state in counters.get_counter_states(combatant).items()
        }
        return counters.format_counters(states_by_label)
    if key in ruleset.config.stats:
        value: object = ruleset.get_stat(combatant, key)
        if key in ABILITY_STATS and ruleset.is_modifier_stat(key):
            return f"{value:+d}"
        if key not in combatant.stats and isinstance(value, str):
            return parse_formula(value)
        if key not in combatant.stats and key == "defense":
            return value or ""
    elif key in ruleset.extra_stat_plugins:
        value = get_extra_stat_value(ruleset, combatant, key)
        if isinstance(value, str) and value and key not in ("skills", "unplayed"):
            value = _localize_stat_value(ruleset, key, value, translate)
    else:
        value = bool(combatant.squad) if key == "squad" else getattr(combatant, key)
    if isinstance(value, bool):
        return YES_NO_ALIASES.get_label("yes" if value else "no")
    if key == "side":
        return SIDE_ALIASES.get_label(combatant.side)
    return "" if value is None else value


def _localize_stat_value(ruleset: Ruleset, key: str, value: str, translate: Translator) -> str:
    """Return `value` with its ids replaced by labels if that text parses back to `value`, or else `value`."""
    localized_value = translate.format_field(value, "ids")
    with suppress(UserError):
        if parse_stat_value(ruleset, key, localized_value) == value:
            return localized_value
    return value


def _collect_referenced_stat_keys(ruleset: Ruleset, ability_names: Iterable[str]) -> set[str]:
    """Return the keys of the stats that the ruleset's abilities `ability_names` refer to."""
    definitions = " ".join(ruleset.config.abilities[name].line for name in ability_names)
    return ruleset.config.stats.keys() & IDENTIFIER_PATTERN.findall(definitions)


def _iter_missing_value_warnings(ruleset: Ruleset, combatant: Combatant) -> Iterator[Message]:
    """Yield warnings about the counters and stats that the abilities of `combatant` need and that were not entered.

    Without them, the omission would only become apparent during a fight.
    """
    abilities = get_abilities(ruleset, combatant)
    required_counters = dict.fromkeys(
        name for ability in abilities for name, _amount in costs.list_counter_costs(ruleset, combatant, ability)
    )
    missing_labels = [
        counters.get_counter_label(ruleset, name)
        for name in required_counters
        if name not in combatant.counters and not counters.get_counter_or_stat_value(ruleset, combatant, name)
    ]
    if missing_labels:
        yield _(
            "{combatant} was given no {what:or}: enter them under “counters”.",
            combatant=combatant.name,
            what=missing_labels,
        )

    ability_names = [ability.name for ability in abilities if ability.name in ruleset.config.abilities]
    sheet = ruleset.resolve_sheet(combatant)
    given_keys = {*ruleset.config.sheet, *sheet.values, *sheet.changes_by_stat}
    missing_keys = _collect_referenced_stat_keys(ruleset, ability_names) - given_keys
    assumed_stats = [
        join_with_spaces(ruleset.get_label("stat", key), ruleset.evaluate_stat(combatant, key))
        for key, default in ruleset.config.stats.items()
        if key in missing_keys and default not in ruleset.config.stats
    ]
    if assumed_stats:
        yield _(
            "Assumed for {combatant}: {stats}. Check them against the sheet.",
            combatant=combatant.name,
            stats=assumed_stats,
        )


class CharacterFormMode(TextInputMode):
    """A form that edits `combatant`, or creates a party member if `combatant` is None."""

    def __init__(self, screen: GmScreen, combatant: Combatant | None = None) -> None:
        super().__init__(screen)
        self._combatant = combatant
        self._ruleset = self.controller.state.ruleset
        referenced_stats = _collect_referenced_stat_keys(self._ruleset, self._ruleset.config.abilities)
        self._spell_stat_keys = [key for key in self._ruleset.config.stats if key in referenced_stats]
        self._fields = self._build_fields()
        self._focused_index = 0
        initial_key = "hp" if combatant else "name"
        self._focus_field(next(index for index, field in enumerate(self._fields) if field.key == initial_key))

    def _build_fields(self) -> list[_FormField]:
        ruleset = self._ruleset
        translate = self.screen.translate
        combatant = self._combatant or Combatant(id=0, name="", side="party", hp=0, max_hp=0)
        included_keys = {*list_used_stat_keys(ruleset), *self._spell_stat_keys, *combatant.stats} - {"count"}
        if not self._combatant:
            included_keys.discard("max_hp")
        if not ruleset.config.abilities:
            included_keys.discard("knows")
        keys = [key for key in list_stat_keys(ruleset) if key in included_keys]
        fields = []
        for key in sorted(keys, key=self._get_sort_key):
            if key == "attacks":
                fields += [_FormField.from_text(key, text) for text in (*combatant.attacks, "")]
            elif key == "hp" and not self._combatant:
                fields.append(_FormField.from_text(key, ""))
            else:
                value = _compute_initial_field_value(ruleset, combatant, key, translate)
                fields.append(_FormField.from_text(key, translate.format_field(value, "")))
        return fields

    def _get_sort_key(self, key: str) -> tuple[_FieldGroup, int]:
        """Return the group of the field `key` and its index within that group."""
        config = self._ruleset.config
        ordered_groups = {
            _FieldGroup.LEADING: (*_LEADING_KEYS, *config.sheet),
            _FieldGroup.ABILITIES: (*_LIST_KEYS, *self._spell_stat_keys),
            _FieldGroup.TRAILING: _TRAILING_KEYS,
        }
        for group, keys in ordered_groups.items():
            if key in keys:
                return group, keys.index(key)
        if key not in config.stats:
            return _FieldGroup.PLUGIN_STATS, 0
        if isinstance(config.stats[key], str):
            return _FieldGroup.DERIVED_STATS, 0
        return _FieldGroup.BASE_STATS, 0

    @property
    def _focused_field(self) -> _FormField:
        return self._fields[self._focused_index]

    def _focus_field(self, index: int) -> None:
        """Focus the field at `index`, wrapping around at either end."""
        self._focused_index = index % len(self._fields)
        self.editor = self._focused_field.editor

    def handle_click(self, click_target: int) -> None:
        self._focus_field(click_target)

    def handle_scroll(self, row_delta: int, *, over_journal: bool = False) -> None:
        self._focus_field(self._focused_index + (1 if row_delta > 0 else -1))

    def _list_enum_values(self) -> list[str]:
        """Return the allowed values of the focused field if it is a side or a boolean, or else an empty list."""
        key = self._focused_field.key
        if key == "side":
            alias_table = SIDE_ALIASES
        elif is_boolean_key(self._ruleset, key):
            alias_table = YES_NO_ALIASES
        else:
            return []
        return [self.screen.translate(alias_table.get_label(value_id)) for value_id in alias_table.ids]

    def _list_menu_choices(self) -> list[Translatable]:
        """Return the values that a menu can insert into the focused field, such as spells or traits."""
        ruleset = self._ruleset
        key = self._focused_field.key
        if key == "counters":
            # The rules maintain the counters that have `shown_with`, such as failed death saves.
            return [
                counters.get_counter_label(ruleset, name)
                for name, definition in ruleset.config.counters.items()
                if not definition.shown_with
            ]
        plugin = ruleset.extra_stat_plugins.get(key)
        return list(plugin.get_stat_completions(ruleset, key)) if isinstance(plugin, StatParserRole) else []

    def _format_choice(self, choice: Translatable) -> str:
        return self.screen.translate(choice).replace("_", " ")

    def handle_key(self, key: str) -> None:
        if key in _FOCUS_DELTAS:
            self._focus_field(self._focused_index + _FOCUS_DELTAS[key])
        elif key in (" ", "left", "right") and (enum_values := self._list_enum_values()):
            index = enum_values.index(self.editor.text) if self.editor.text in enum_values else -1
            direction = -1 if key == "left" else 1
            self.editor.reset_text(enum_values[(index + direction) % len(enum_values)])
        elif key == PROMPT_TOGGLE_KEY and (choices := self._list_menu_choices()):
            labels = sorted(map(self._format_choice, choices), key=normalize_for_search)
            menu_items = [MenuItem(label, partial(self._insert_choice, label)) for label in labels]
            MenuMode(self.screen, self._ruleset.get_label("stat", self._focused_field.key), menu_items).open()
        elif key == "escape" and any(field.is_changed for field in self._fields):
            bindings = {"enter": (_("keep them"), self.submit_input), "delete": (_("drop them"), self.close)}
            ConfirmationMode(self.screen, [_("This form has changes.")], bindings, BACK_HINT).open()
        else:
            super().handle_key(key)
        self._ensure_empty_attack_field()

    def handle_paste(self, text: str) -> None:
        super().handle_paste(text)
        self._ensure_empty_attack_field()

    def _insert_choice(self, label: str) -> None:
        """Append `label` to the focused field, or replace the text of a field that takes a single value."""
        key = self._focused_field.key
        existing_text = "" if key in ("armor", "gender") else self.editor.text.strip(" ,;")
        text = f"{existing_text}, {label}" if existing_text else label
        if key == "counters":
            text += " "  # the count is typed next
        self.editor.reset_text(text)

    def _ensure_empty_attack_field(self) -> None:
        attack_indexes = [index for index, field in enumerate(self._fields) if field.key == "attacks"]
        if attack_indexes and self._fields[attack_indexes[-1]].editor.text:
            self._fields.insert(attack_indexes[-1] + 1, _FormField.from_text("attacks", ""))

    def _parse_spec(self, field_texts: Iterable[tuple[str, str]]) -> CombatantSpec:
        """Parse `field_texts`, which are pairs of a field key and its text."""
        pairs = [(self._get_stat_keyword(key), text) for key, text in field_texts]
        return CombatantSpecBuilder(self._ruleset).build_from_pairs(pairs, is_editing=self._combatant is not None)

    def _get_stat_keyword(self, key: str) -> str:
        """Return the label of `key`, so that errors name the field as displayed, or `key` if the label is ambiguous."""
        ruleset = self._ruleset
        label = self.screen.translate(ruleset.get_label("stat", key))
        is_ambiguous = (
            find_stat_key(ruleset, label) != key
            or ruleset.alias_tables["counter"].find_id(label, ruleset.config.counters)
            or label.endswith(("+", "-"))
        )
        return key if is_ambiguous else label

    def _find_validation_error(self, field: _FormField) -> Message | None:
        try:
            self._parse_spec([(field.key, field.editor.text)] if field.is_changed else [])
        except UserError as error:
            return error.message
        return None

    def submit_input(self) -> None:
        required_keys = () if self._combatant else ("name", "hp")
        missing_fields = [field for field in self._fields if field.key in required_keys and not field.is_changed]
        invalid_fields = filter(self._find_validation_error, self._fields)
        if rejected_field := next(chain(invalid_fields, missing_fields), None):
            self._focus_field(self._fields.index(rejected_field))
            if rejected_field in missing_fields:
                self.screen.show_notification(_("A character needs a name and HP."))
            return

        changes = self._collect_changed_field_texts()
        spec = self._parse_spec(changes.items())
        combatant_id = self._combatant.id if self._combatant else self.controller.state.encounter.next_id
        if not self._combatant:
            request = AddRequest(replace(spec, side=spec.side or "party"))
            submit_command_with_auto_label(self.screen, AddCommand(request=request), spec.name or "")
        elif changes:
            command = SetCommand(targets=Targets.from_combatants([self._combatant]), spec=spec, replaces_counters=True)
            labels = join_with_commas(self._ruleset.get_label("stat", key) for key in changes)
            submit_command_with_auto_label(self.screen, command, self.screen.translate(labels))
        self.close()

        combatant = self.controller.state.encounter.find_combatant(combatant_id)
        if combatant and ("knows" in changes or "attacks" in changes):
            for warning in _iter_missing_value_warnings(self._ruleset, combatant):
                self.screen.show_notification(warning, Severity.CAUTION)

    def _collect_changed_field_texts(self) -> dict[str, str]:
        """Return the text of each changed field by key. If any attack changed, all attacks are joined in one value."""
        changes = {field.key: field.editor.text for field in self._fields if field.is_changed}
        if "attacks" in changes:
            attack_lines = (field.editor.text.strip() for field in self._fields if field.key == "attacks")
            changes["attacks"] = "; ".join(filter(None, attack_lines))
        return changes

    def get_page_renderer(self) -> PageRenderer:
        return self._render_page

    def _render_page(self, width: int, height: int) -> RegionContent:
        """Render the fields, in two columns if they overflow `height` and `width` allows it."""
        translate = self.screen.translate
        field_count = len(self._fields)
        column_count = 2 if field_count > height and width >= _MIN_TWO_COLUMN_WIDTH else 1
        visible_range = compute_page_range(self._focused_index, field_count, height * column_count)
        column_width = width // column_count
        column_height = min(height, ceil(len(visible_range) / column_count))
        labels = [translate(self._ruleset.get_label("stat", field.key)) for field in self._fields]
        label_width = max(map(cell_len, labels)) + 2
        rows = [
            self._render_field(index, pad_or_truncate_line(style_text(labels[index]), label_width), column_width)
            for index in visible_range
        ]
        lines = join_columns(rows[:column_height], rows[column_height:], column_width)
        title = self._combatant.name if self._combatant else _("A new character")
        footer = format_overflow_footer(field_count - visible_range.stop, translate)
        return RegionContent(lines, translate(title), footer)

    def _render_field(self, index: int, label: Line, width: int) -> Line:
        field = self._fields[index]
        is_focused = index == self._focused_index
        label_style: StyleName = "bold" if is_focused else "quiet"
        value_style: StyleName = "accent" if field.is_changed else ""
        if self._find_validation_error(field):
            label_style = value_style = "danger"
        if is_focused:
            value = field.editor.render_visible_text(width - label.cell_len - 3)
        else:
            value = self.screen.render_text(field.editor.text, value_style)
        row = build_line(render_cursor(is_visible=is_focused), with_styles(label, label_style), value)
        return build_line(pad_or_truncate_line(row, width - 1), click_target=index)

    def render_prompt(self, width: int) -> list[Line]:
        message, style = self._describe_input_feedback() or (self._describe_focused_field_help(), "quiet")
        return wrap_line(build_line(" ", self.screen.render_text(message, style)), width, indent=1)[:_MAX_HELP_ROWS]

    def _describe_input_feedback(self) -> tuple[Translatable, StyleName] | None:
        """Return the validation error or the interpretation of the focused field's text, with its style."""
        ruleset = self._ruleset
        key = self._focused_field.key
        text = self.editor.text
        if text and (error_message := self._find_validation_error(self._focused_field)):
            if key == "counters" and text.endswith(" "):
                return _("How many? Such as 4, or 2/4."), "accent"
            return error_message, "warning"
        if key == "attacks" and (attack_lines := parse_attack_lines(ruleset, text)):
            ability = parse_ability(ruleset, attack_lines[0])
            return join_with_spaces("=", ability.name, ability_text.describe_ability(ruleset, ability)), "good"
        if key in ABILITY_STATS and ruleset.is_modifier_stat(key):
            scores = self._parse_spec(
                (field.key, field.editor.text)
                for field in self._fields
                if field.key in ABILITY_STATS and field.is_changed and not self._find_validation_error(field)
            ).ability_scores
            if key not in scores:
                return _("a modifier such as +3, or a score such as 16"), "quiet"
            modifier = compute_ability_modifier(scores[key])
            return _("= a score of {score}: {modifier:+d}", score=scores[key], modifier=modifier), "good"
        return None

    def _describe_focused_field_help(self) -> Translatable:
        """Return the help text of the focused field, with examples from the current ruleset only."""
        ruleset = self._ruleset
        key = self._focused_field.key
        if key == "attacks":
            is_percentile = ruleset.config.attack.melee.roll.text in ("d100", "1d100", "d%")
            return _("one on each line, such as: Sabre {to_hit} 1d8+2", to_hit="65%" if is_percentile else "+4")
        if key in ("traits", "knows") and (choices := self._list_menu_choices()):
            examples = [self._format_choice(choice) for choice in choices[:_MAX_EXAMPLES]]
            return _("with commas between them, such as: {list}", list=examples)
        default = ruleset.config.stats.get(key)
        if isinstance(default, str) and parse_formula(default).variables:
            return _("It follows from other stats, unless you type the figure that the sheet gives.")
        plugin = ruleset.extra_stat_plugins.get(key)
        return plugin.extra_stats[key] if plugin else _FIELD_HELP.get(key, "")

    def list_key_hints(self) -> list[KeyHint]:
        hints = [("enter", _("apply") if self._combatant else _("add")), ("down", _("next field"))]
        if self._list_enum_values():
            hints.append((" ", _("change")))
        elif self._list_menu_choices():
            hints.append((PROMPT_TOGGLE_KEY, _("pick from a list")))
        return [*hints, CANCEL_HINT]
