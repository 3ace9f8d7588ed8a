"""The prompt that follows a short rest."""

from collections.abc import Callable, Iterable
from itertools import product

from tracker.commands.handlers.healing import UseCommand
from tracker.commands.parsing.targets import Targets
from tracker.core.i18n.messages import _, join_with_spaces
from tracker.core.model.combatant import Combatant
from tracker.engine.combat import items
from tracker.engine.command import Command
from tracker.tui.components.styled_text import Line, build_line, wrap_line
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import KeyHint
from tracker.tui.modes.base import Mode


class ShortRestItemsMode(Mode):
    """A prompt that offers each injured combatant, in turn, the items usable after a short rest, such as hit dice."""

    def __init__(
        self, screen: GmScreen, resting_combatants: Iterable[Combatant], execute_command: Callable[[Command, str], None]
    ) -> None:
        super().__init__(screen)
        item_definitions = self.controller.state.ruleset.config.items
        item_names = [name for name, definition in item_definitions.items() if definition.offered_after_short_rest]
        combatant_ids = [combatant.id for combatant in resting_combatants if combatant.side != "foe"]
        self._pending_item_uses = list(product(combatant_ids, item_names))
        self._execute_command = execute_command

    def _find_next_combatant_and_item(self) -> tuple[Combatant, str] | None:
        """Return the first queued combatant and item name for which the combatant is injured and can pay, or None."""
        state = self.controller.state
        for combatant_id, item_name in self._pending_item_uses:
            combatant = state.encounter.find_combatant(combatant_id)
            if (
                combatant
                and state.ruleset.is_up(combatant)
                and combatant.hp < combatant.max_hp
                and items.get_counters_to_spend(state.ruleset, combatant, item_name)
            ):
                return combatant, item_name
        return None

    def open(self) -> None:
        if self._find_next_combatant_and_item():
            super().open()

    def apply_background_results(self) -> None:
        if not self._find_next_combatant_and_item():
            self.close()

    def handle_key(self, key: str) -> None:
        offer = self._find_next_combatant_and_item()
        if key == "escape" or not offer:
            self.close()
            return
        combatant, item_name = offer
        if key == "enter":
            command = UseCommand(targets=Targets.from_combatants([combatant]), item=item_name)
            keyword = self.controller.state.ruleset.alias_tables["item"].get_keyword(item_name)
            command_line = self.screen.translate(join_with_spaces(command.get_verb(), combatant.name, keyword))
            self._execute_command(command, command_line)
        elif key in ("n", "down", " "):
            self._pending_item_uses.remove((combatant.id, item_name))
        self.apply_background_results()

    def render_prompt(self, width: int) -> list[Line]:
        offer = self._find_next_combatant_and_item()
        if not offer:
            return []
        combatant, item_name = offer
        ruleset = self.controller.state.ruleset
        counter_name = items.get_counters_to_spend(ruleset, combatant, item_name)[0]
        message = _(
            "{combatant}, {hp}/{max_hp} HP · {item:item}: {left} left",
            combatant=combatant.name,
            hp=combatant.hp,
            max_hp=combatant.max_hp,
            item=item_name,
            left=ruleset.get_counter_value(combatant, counter_name),
        )
        return wrap_line(build_line(" ", self.screen.render_text(message, "bold")), width, indent=1)

    def list_key_hints(self) -> list[KeyHint]:
        return [("enter", _("spend one")), ("n", _("someone else")), ("escape", _("done"))]
