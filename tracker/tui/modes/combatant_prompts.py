"""The prompts for entering initiatives and for finding a combatant by name."""

from tracker.commands.handlers.edits import InitiativeCommand
from tracker.commands.parsing.parser import parse_command_arguments
from tracker.commands.parsing.targets import Targets
from tracker.core.errors import UserError
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import normalize_for_search, truncate_text
from tracker.core.model import names
from tracker.core.model.combatant import Combatant
from tracker.tui.components.styled_text import Line
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint
from tracker.tui.modes.base import TextInputMode
from tracker.tui.modes.commands.submission import submit_command_with_auto_label
from tracker.tui.modes.pages import get_scroll_delta


class InitiativePromptMode(TextInputMode):
    """A prompt for the initiative of each living combatant or squad. An empty answer leaves it to be rolled."""

    def __init__(self, screen: GmScreen) -> None:
        super().__init__(screen)
        living_combatants = [
            combatant for combatant in self.controller.state.encounter.combatants if not combatant.dead
        ]
        combatants_by_unit = {combatant.squad or combatant.id: combatant for combatant in living_combatants}
        self._remaining_combatants = sorted(
            combatants_by_unit.values(), key=lambda combatant: combatant.side != "party"
        )

    def open(self) -> None:
        if self._remaining_combatants:
            self.controller.select_combatant(self._remaining_combatants[0].id)
            super().open()

    def submit_input(self) -> None:
        if text := self.editor.text.strip():
            targets = Targets.from_combatants(self._remaining_combatants[:1])
            command = parse_command_arguments(self.controller.session.parse_scope, InitiativeCommand, text, targets)
            submit_command_with_auto_label(self.screen, command, text)
        self.editor.reset_text()
        self.close()
        del self._remaining_combatants[0]
        self.open()

    def render_prompt(self, width: int) -> list[Line]:
        combatant = self._remaining_combatants[0]
        label = _("initiative of {combatant} ›", combatant=combatant.squad or combatant.name)
        return [self.render_input_line(label, width)]

    def list_key_hints(self) -> list[KeyHint]:
        return [("enter", _("OK") if self.editor.text else _("leave as it is")), ("escape", _("done"))]


class CombatantSearchMode(TextInputMode):
    """An incremental search that selects the combatant whose name matches the input."""

    def __init__(self, screen: GmScreen) -> None:
        super().__init__(screen)
        self._original_selected_index = self.controller.selected_index
        self._match_index = 0

    def handle_key(self, key: str) -> None:
        if key == "escape":
            self.controller.select_index(self._original_selected_index)
        if key in ("tab", "down", "up"):
            self._match_index += get_scroll_delta(key)
        else:
            self._match_index = 0
        super().handle_key(key)
        if key not in ("escape", "enter"):
            self._select_current_match()

    def handle_paste(self, text: str) -> None:
        super().handle_paste(text)
        self._select_current_match()

    def _select_current_match(self) -> None:
        if matches := self._list_matching_combatants():
            self.controller.select_combatant(matches[self._match_index % len(matches)].id)
            self.controller.narrow_selection_to_member()

    def _list_matching_combatants(self) -> list[Combatant]:
        """Return the combatants that match the input by prefix, or else by substring. An exact match comes first."""
        query = normalize_for_search(self.editor.text)
        if not query:
            return []
        combatants = self.controller.state.encounter.combatants
        matches = names.filter_by_name_prefix(self.editor.text, combatants)
        if not matches:
            matches = [combatant for combatant in combatants if query in normalize_for_search(combatant.name)]
        return sorted(matches, key=lambda combatant: normalize_for_search(combatant.name) != query)

    def submit_input(self) -> None:
        if self.editor.text.strip() and not self._list_matching_combatants():
            raise UserError("Nobody is called “{word}”.", word=truncate_text(self.editor.text))
        self.close()

    def render_prompt(self, width: int) -> list[Line]:
        return [self.render_input_line(_("find ›"), width)]

    def get_tab_choices(self) -> tuple[list[str], int]:
        matches = self._list_matching_combatants()
        return [combatant.name for combatant in matches], self._match_index % max(1, len(matches))
