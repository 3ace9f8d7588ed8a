"""The help page and the command palette, both generated from the current keymap, commands and ruleset."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from tracker.commands.parsing.grammar import get_grammar
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import Message, Translatable, _, join_with_dots, join_with_spaces
from tracker.engine.command import Command
from tracker.presentation import rulebook
from tracker.tui.components.line_editor import LineEditor
from tracker.tui.components.styled_text import (
    BLANK_LINE,
    DOT_SEPARATOR,
    Line,
    build_line,
    join_columns,
    pad_or_truncate_line,
    style_text,
    wrap_lines,
)
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint, get_key_label
from tracker.tui.modes.action import Action
from tracker.tui.modes.commands.command_prompt import CommandPromptMode
from tracker.tui.modes.commands.submission import submit_command_with_auto_label
from tracker.tui.modes.pages import MenuItem, MenuMode, PagerMode, contains_all_words

_LEGEND = _("In the list: ► acting, ● marked, !! life at risk, ! losing HP, ▼ down, † dead.")
_SYNTAX_NOTES = (
    _("WHO is a name or its first letters (z2 for Zombie 2), several with commas, or @party, @allies, @foes, @all."),
    _("AMOUNT is a number or dice: 7, 2d6+1, d%, 4d6kh3, d6!. DURATION is 3r, 30s, 5m, 1h30 or 2d."),
)
_OVERVIEW_ACTIONS = (
    "next", "attack", "damage", "heal", "check", "effect", "aid", "use", "undo", "correct", "down", "mark", "sheet",
    "add", "party", "edit", "dice_mode", "wait", "rest", "forecast", "encounters", "web", "command", "palette",
)  # fmt: skip
_OVERVIEW_KEY_WIDTH = len("Ctrl+P ")
_MAX_OVERVIEW_COLUMN_WIDTH = 60
_KEY_COLUMN_WIDTH = 11
_WRAP_INDENT = 4


class _HelpEntry(NamedTuple):
    heading: Line
    body: Sequence[Line] = ()
    # Text that is searched but not displayed.
    search_terms: str = ""

    @property
    def rows(self) -> list[Line]:
        return [self.heading, *self.body]

    def list_matching_rows(self, query: str) -> list[Line]:
        """Return all rows if the heading matches `query`, or else the heading and any body rows that match."""
        if contains_all_words(f"{self.search_terms} {self.heading}", query):
            return self.rows
        if len(self.body) == 1 and contains_all_words(f"{self.heading} {self.body[0]}", query):
            return self.rows
        matches = [row for row in self.body if contains_all_words(str(row), query)]
        return [self.heading, *matches] if matches else []


def _describe_action_keys(screen: GmScreen, action_name: str) -> Message:
    return join_with_spaces(*map(get_key_label, screen.keymap.get_action_keys(action_name)))


def _filter_available_actions(screen: GmScreen, actions: Mapping[str, Action]) -> dict[str, Action]:
    ruleset = screen.required_controller.state.ruleset
    return {name: action for name, action in actions.items() if action.is_available_in(ruleset)}


class HelpMode(PagerMode):
    """The help page. It opens on a one-screen overview, and typing searches all its sections."""

    def __init__(self, screen: GmScreen, actions: Mapping[str, Action]) -> None:
        super().__init__(screen, "", self._render_help)
        self._actions = _filter_available_actions(screen, actions)
        self._search_editor = LineEditor()
        self._sections = (
            (_("Keys"), self._iter_key_entries),
            (_("Commands"), self._iter_command_entries),
            (_("Rules"), self._iter_rule_entries),
        )
        # Page 0 is the overview, and the sections follow it.
        self._page_index = 0

    def handle_key(self, key: str) -> None:
        if key in ("tab", "right", "left", "shift+tab"):
            direction = 1 if key in ("tab", "right") else -1
            self._page_index = (self._page_index + direction) % (len(self._sections) + 1)
            self.scroll_offset = 0
            self._search_editor.reset_text()
        elif self.screen.keymap.find_bound_action(key) == "help":
            self.close()
        elif len(key) == 1 or key in ("backspace", "ctrl+u", "ctrl+w"):
            self._search_editor.handle_key(key)
            self.scroll_offset = 0
        else:
            super().handle_key(key)

    def handle_paste(self, text: str) -> None:
        self._search_editor.insert_text(text.strip())
        self.scroll_offset = 0

    def _render_help(self, width: int) -> list[Line]:
        self.title = _("Help")
        if query := self._search_editor.text.strip():
            return self._render_search_results(query, width)
        if self._page_index == 0:
            return self._render_overview(width)
        section_title, iter_entries = self._sections[self._page_index - 1]
        self.title = join_with_dots(_("Help"), section_title)
        return wrap_lines([*entry.rows for entry in iter_entries()], width, _WRAP_INDENT)

    def _render_search_results(self, query: str, width: int) -> list[Line]:
        rows: list[Line] = []
        for section_title, iter_entries in self._sections:
            if matches := [*entry.list_matching_rows(query) for entry in iter_entries()]:
                heading = self.screen.render_text(section_title, "accent", "reverse", "bold")
                rows += [heading, *wrap_lines(matches, width, _WRAP_INDENT), BLANK_LINE]
        return rows or [self.screen.render_text(_("Nothing matches."), "quiet")]

    def _render_overview(self, width: int) -> list[Line]:
        screen = self.screen
        rows = []
        for name in _OVERVIEW_ACTIONS:
            keys = screen.keymap.get_action_keys(name)
            if keys and name in self._actions:
                key_label = screen.render_text(get_key_label(keys[0]), "accent", "bold")
                summary = screen.render_text(self._actions[name].summary)
                rows.append(build_line(pad_or_truncate_line(key_label, _OVERVIEW_KEY_WIDTH), summary, " "))
        column_height = len(_OVERVIEW_ACTIONS) // 2 + 1
        column_width = min(width // 2, _MAX_OVERVIEW_COLUMN_WIDTH)
        search_hint = screen.render_text(_("Type a word to search every key, command and rule."), "accent")
        return [
            *join_columns(rows[:column_height], rows[column_height:], column_width),
            BLANK_LINE,
            *wrap_lines([screen.render_text(_LEGEND, "quiet"), search_hint], width),
        ]

    def _iter_key_entries(self) -> Iterator[_HelpEntry]:
        screen = self.screen
        for name, action in self._actions.items():
            keys = pad_or_truncate_line(
                screen.render_text(_describe_action_keys(screen, name), "accent", "bold"), _KEY_COLUMN_WIDTH
            )
            yield _HelpEntry(build_line(keys, screen.render_text(action.summary), "  ", style_text(name, "quiet")))
        rebinding_note = _(
            "The grey words name the actions in the [keys] table of {file}", file=str(screen.directories.settings_path)
        )
        yield _HelpEntry(screen.render_text(rebinding_note, "quiet"))

    def _iter_command_entries(self) -> Iterator[_HelpEntry]:
        screen = self.screen
        ruleset = self.controller.state.ruleset
        for note in _SYNTAX_NOTES:
            yield _HelpEntry(screen.render_text(note))
        for command_class in self.controller.session.command_set.list_available_commands(ruleset):
            grammar = get_grammar(command_class)
            verb = screen.render_text(command_class.get_verb(), "accent", "bold")
            usage = build_line(verb, " ", screen.render_text(grammar.describe_usage(ruleset)))
            example = BLANK_LINE
            if grammar.has_arguments:
                example = build_line(DOT_SEPARATOR, screen.render_text(command_class.example, "good"))
            summary = build_line("    ", screen.render_text(command_class.summary, "quiet"), example)
            yield _HelpEntry(usage, [summary], screen.translate(command_class.search_terms or ""))

    def _iter_rule_entries(self) -> Iterator[_HelpEntry]:
        for title, paragraphs in rulebook.iter_rulebook_sections(self.controller.state.ruleset):
            title_text = self.screen.translate(title)
            heading = style_text(title_text[:1].upper() + title_text[1:], "accent", "bold")
            yield _HelpEntry(
                heading, [build_line("  ", self.screen.render_text(paragraph)) for paragraph in paragraphs]
            )

    def render_prompt(self, width: int) -> list[Line]:
        return [self._search_editor.render_with_label(self.screen.translate(_("find ›")), width)]

    def list_key_hints(self) -> list[KeyHint]:
        return [("tab", _("keys / commands / rules")), *super().list_key_hints()]


def open_command_palette(screen: GmScreen, actions: Mapping[str, Action]) -> None:
    """Open a menu of the available `actions`, followed by the commands that have no action of the same name."""
    controller = screen.required_controller
    available_commands = controller.session.command_set.list_available_commands(controller.state.ruleset)
    commands_by_verb = {command_class.verb_id: command_class for command_class in available_commands}
    action_items = [
        MenuItem(
            action.summary,
            partial(action.invoke_handler, screen),
            detail=_describe_action_keys(screen, name),
            search_aliases=_build_search_aliases(commands_by_verb.get(name)),
        )
        for name, action in _filter_available_actions(screen, actions).items()
    ]
    command_items = [
        MenuItem(
            command_class.summary,
            partial(_prompt_or_submit_command, screen, command_class),
            detail=join_with_spaces(":", command_class.get_verb()),
            search_aliases=_build_search_aliases(command_class),
        )
        for verb, command_class in commands_by_verb.items()
        if verb not in actions
    ]
    MenuMode(screen, _("Do anything"), [*action_items, *command_items]).open()


def _build_search_aliases(command_class: type[Command] | None) -> Translatable:
    if not command_class:
        return ""
    return join_with_spaces(get_alias_table("command").entries[command_class.verb_id], command_class.search_terms or "")


def _prompt_or_submit_command(screen: GmScreen, command_class: type[Command]) -> None:
    """Prompt for the arguments of `command_class`, or submit it at once if it takes none."""
    grammar = get_grammar(command_class)
    if grammar.has_arguments:
        targets = screen.required_controller.marked_or_selected_combatants if grammar.requires_targets else ()
        CommandPromptMode(screen, command_class, targets).open()
    else:
        submit_command_with_auto_label(screen, command_class())
