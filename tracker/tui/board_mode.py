"""The mode at the bottom of the mode stack, which shows the board and dispatches each key to its action."""

import importlib
from collections.abc import Iterable

from tracker.commands.handlers.attacks import AttackCommand
from tracker.commands.handlers.time import HOLDING_CONDITION
from tracker.core.i18n.messages import Message, _
from tracker.engine.combat import health
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.engine.roles import find_first_aid_plugin
from tracker.storage.server_state import load_server_state
from tracker.tui.components.styled_text import (
    BLANK_LINE,
    Line,
    RegionContent,
    build_line,
    pack_into_rows,
    pad_or_truncate_line,
    wrap_lines,
)
from tracker.tui.keymap import KeyHint, get_key_label
from tracker.tui.modes.base import Mode, PageRenderer
lazy from tracker.tui import actions  # imports all the other modes, which the first frame does not need
lazy from tracker.tui.modes.players.server_control import restart_previous_server

_ABILITY_KEYS = tuple("123456789")

_INSTRUCTION_INDENT = 7
# What an empty board shows, as pairs of an action name and an instruction.
_ENCOUNTER_INSTRUCTIONS = (
    ("party", _("Add the party: a name and HP for each.")),
    ("character", _("Or enter a character on a form, with their attacks.")),
    ("add", _("Add foes, such as: Goblin x4 hp=2d6")),
    ("command", _("Or bring in a spreadsheet: import crew.csv")),
    ("next", _("Then start the fight.")),
)
# These replace the "add" instruction if the ruleset has a bestiary.
_BESTIARY_INSTRUCTIONS = (
    ("add", _("Add foes from the bestiary, such as: Goblin x4")),
    ("library", _("Or browse it, by challenge and kind.")),
)
_SCENE_INSTRUCTIONS = (
    ("add", _("Add foes, such as: Goblin x4 hp=2d6")),
    ("forecast", _("See how the party would fare.")),
    ("encounters", _("When the time comes, bring the party in from the list.")),
)

_HINT_LABELS = {
    "next": _("next"),
    "hold": _("act now"),
    "attack": _("attack"),
    "aim": _("aim"),
    "damage": _("damage"),
    "heal": _("heal"),
    "aid": _("first aid"),
    "undo": _("undo"),
    "correct": _("correct"),
    "effect": _("condition"),
    "check": _("check"),
    "skip": _("skip ahead"),
    "use": _("item"),
    "round": _("round"),
    "minute": _("minute"),
    "add": _("add"),
    "party": _("add the party"),
    "sheet": _("sheet"),
    "edit": _("edit"),
    "mark": _("mark"),
    "cancel": _("unmark all"),
    "command": _("command"),
    "clear_dead": _("clear the dead"),
    "wait": _("wait"),
    "rest": _("rest"),
    "forecast": _("forecast"),
    "initiatives": _("initiatives"),
    "library": _("library"),
    "encounters": _("encounters"),
    "help": _("help"),
}
# The actions on the hint line in each context, in display order.
_EMPTY_BOARD_ACTIONS = ("party", "add", "undo", "encounters")
_MARKED_TARGET_ACTIONS = ("attack", "damage", "heal", "aid", "effect", "check", "mark", "cancel")
_SCENE_ACTIONS = ("add", "edit", "forecast", "undo", "library", "encounters")
_FIGHT_ACTIONS = (
    "next", "hold", "attack", "aim", "damage", "heal", "aid", "undo", "correct", "effect", "check", "skip", "use",
    "round", "minute", "add", "sheet", "edit", "mark", "command",
)  # fmt: skip
_OUTSIDE_FIGHT_ACTIONS = (
    "next", "add", "damage", "heal", "aid", "undo", "clear_dead", "wait", "rest", "forecast", "initiatives", "effect",
    "skip", "use", "command",
)  # fmt: skip


class BoardMode(Mode):
    """The default mode, in which each key invokes an action."""

    def start_deferred_work(self) -> None:
        # Preload the lazy import, so that the first key does not wait for it.
        importlib.import_module("tracker.tui.actions")
        if load_server_state(self.screen.directories).is_serving:
            restart_previous_server(self.screen)

    def handle_key(self, key: str) -> None:
        if action := self.screen.keymap.find_bound_action(key):
            actions.ACTIONS[action].invoke_handler(self.screen)
        elif key in _ABILITY_KEYS:
            actions.open_ability_prompt(self.screen, key)

    def handle_paste(self, text: str) -> None:
        actions.ACTIONS["command"].invoke_handler(self.screen)
        self.screen.mode_stack[-1].handle_paste(text)

    def handle_click(self, click_target: int) -> None:
        self.controller.select_combatant(click_target)

    def handle_scroll(self, row_delta: int, *, over_journal: bool = False) -> None:
        if over_journal:
            self.controller.journal_scroll_offset = max(0, self.controller.journal_scroll_offset - row_delta)
        else:
            self.controller.select_adjacent_row(1 if row_delta > 0 else -1)

    def get_page_renderer(self) -> PageRenderer | None:
        if self.screen.controller and not self.controller.selected_combatant:
            return self._render_empty_board_page
        return None

    def render_prompt(self, width: int) -> list[Line]:
        screen = self.screen
        offer = screen.pending_offer
        if not offer or not screen.keymap.get_action_keys("offer"):
            return []
        labeled_actions = [("offer", offer.accept_label)]
        if isinstance(offer.command, AttackCommand) and not (offer.command.remaining or offer.command.is_cast):
            labeled_actions.append(("edit_offer", _("otherwise")))
        if offer.decision_callback:
            labeled_actions.append(("cancel", _("refuse")))
        hints = [
            build_line(screen.render_text(get_key_label(key), "accent", "bold"), " ", screen.render_text(label))
            for key, label in self._build_key_hints(labeled_actions)
        ]
        description = screen.render_text(offer.description, "caution", "bold")
        rows = pack_into_rows([description, *hints], width - 1)
        if len(rows) > 1 and not offer.decision_callback:  # omit the secondary hints to save a row
            rows = pack_into_rows([description, hints[0]], width - 1)
        return [build_line(" ", row) for row in rows]

    def _render_empty_board_page(self, width: int, height: int) -> RegionContent:
        screen = self.screen
        is_preparing_scene = self.controller.autosave.is_preparing_scene
        instructions = list(_SCENE_INSTRUCTIONS if is_preparing_scene else _ENCOUNTER_INSTRUCTIONS)
        if self.controller.state.ruleset.has_bestiary:
            add_index = [action for action, _instruction in instructions].index("add")
            instructions[add_index : add_index + 1] = _BESTIARY_INSTRUCTIONS
        rows = [BLANK_LINE, screen.render_text(_("Nobody is here yet."), "bold"), BLANK_LINE]
        for key, instruction in self._build_key_hints(instructions):
            key_label = build_line(screen.render_text(get_key_label(key), "accent", "bold"), click_target=key)
            key_column = pad_or_truncate_line(build_line("  ", key_label), _INSTRUCTION_INDENT)
            rows.append(build_line(key_column, screen.render_text(instruction)))
        return RegionContent(wrap_lines(rows, width, _INSTRUCTION_INDENT))

    def _build_key_hints(self, labeled_actions: Iterable[tuple[str, Message]]) -> list[KeyHint]:
        """Replace each action name in `labeled_actions` with its first key, omitting actions that have none."""
        hints = []
        for action, label in labeled_actions:
            if keys := self.screen.keymap.get_action_keys(action):
                hints.append((keys[0], label))
        return hints

    def list_key_hints(self) -> list[KeyHint]:
        inapplicable_actions = self._collect_inapplicable_actions()
        hinted_actions = (*self._get_hint_line_actions(), "help")
        labels = _HINT_LABELS
        if not self.controller.state.encounter.fight:
            labels = labels | {"next": _("start the fight")}
        return self._build_key_hints(
            (action, labels[action]) for action in hinted_actions if action not in inapplicable_actions
        )

    def _get_hint_line_actions(self) -> tuple[str, ...]:
        controller = self.controller
        if not controller.selected_combatant:
            return _EMPTY_BOARD_ACTIONS
        if controller.marked_ids:
            return _MARKED_TARGET_ACTIONS
        if controller.autosave.is_preparing_scene:
            return _SCENE_ACTIONS
        return _FIGHT_ACTIONS if controller.state.encounter.fight else _OUTSIDE_FIGHT_ACTIONS

    def _collect_inapplicable_actions(self) -> set[str]:
        """Return the names of the actions that would have no effect in the current state."""
        state = self.controller.state
        can_undo = state.undo_stack and state.undo_stack.is_undoable
        preconditions: dict[str, object] = {
            "undo": can_undo,
            "correct": can_undo,
            "party": not self.controller.autosave.is_preparing_scene,
        }
        selected_combatant = self.controller.selected_combatant
        board_view = self.screen.board_view
        if selected_combatant and board_view:
            ruleset = state.ruleset
            attacker = state.encounter.active_combatant
            can_attack = attacker and health.can_act(ruleset, attacker) and get_abilities(ruleset, attacker)
            first_aid_plugin = find_first_aid_plugin(ruleset, selected_combatant)
            urgent_index = board_view.encounter_index.most_endangered_index
            if not first_aid_plugin and urgent_index is not None:
                first_aid_plugin = find_first_aid_plugin(ruleset, state.encounter.combatants[urgent_index])
            preconditions |= {
                "attack": can_attack,
                "aim": can_attack and ruleset.has_plugin("aiming"),
                "hold": selected_combatant.has_condition(HOLDING_CONDITION),
                "aid": first_aid_plugin,
                "use": ruleset.item_names,
                "skip": board_view.timeline_entries,
                "clear_dead": board_view.encounter_index.dead_foe_indexes,
            }
        return {action for action, is_met in preconditions.items() if not is_met}
