"""The immutable game state that a save stores."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from tracker.commands.removal import finalize_command
from tracker.core.dice.live_dice import LiveDice
from tracker.core.dice.rolls import Dice
from tracker.core.model.encounter import Encounter
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset
from tracker.game.history import HistoryEntry, HistoryNode

_SEED_MODULUS = 2**63  # TOML integers are signed 64-bit


class GameState(Struct, frozen=True):
    """A ruleset, an encounter, and the encounter's history."""

    ruleset: Ruleset
    encounter: Encounter
    undo_stack: HistoryNode | None = None
    redo_stack: HistoryNode | None = None

    def create_context(self, dice: Dice | None = None) -> RulesContext:
        """Return a mutable context for the encounter. By default, its dice are independent of the encounter's seed."""
        return RulesContext(self.ruleset, self.encounter, dice or LiveDice(0, 0))

    def with_seed(self, seed: int) -> GameState:
        return replace(self, encounter=replace(self.encounter, seed=seed % _SEED_MODULUS))

    def with_irreversible_change(self, apply_change: Callable[[RulesContext], None]) -> GameState:
        """Return the state after `apply_change`. Neither its history entry nor any earlier entry can be undone."""
        dice = LiveDice(self.encounter.seed, self.encounter.dice_stream_position)
        context = self.create_context(dice)
        apply_change(context)
        finalize_command(context)
        entry = HistoryEntry("", tuple(context.journal.events), patch=None)
        encounter = context.build_encounter(dice.stream_position)
        return GameState(self.ruleset, encounter, HistoryNode(entry, self.undo_stack))
