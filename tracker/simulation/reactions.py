"""Reactions in a simulated fight. As in a real game, the action is replayed with the same dice."""

from collections.abc import Callable, Sequence
from typing import cast

from msgspec import Struct

from tracker.core.dice.formula import DicePool
from tracker.core.model.combatant import Combatant
from tracker.core.model.encounter import Encounter
from tracker.core.model.replay_state import Outcome, OutcomeKind
from tracker.engine.combat import ability_execution, step_execution
from tracker.engine.combat.abilities import Ability
from tracker.engine.combat.attack_rolls import AttackOptions
from tracker.engine.command import RetroactiveChange
from tracker.engine.ruleset import Ruleset
from tracker.game import retroactive_commands
from tracker.game.reaction_window import can_affect_outcome
from tracker.simulation.enumeration import PoolSumDice
from tracker.simulation.side_tracking import SideTrackingContext


class _ReplayableDice(PoolSumDice):
    """A wrapper that records the rolls of `dice` during one action, so that they can be replayed."""

    def __init__(self, dice: PoolSumDice) -> None:
        self._dice = dice
        self._recorded_rolls: list[tuple[DicePool, int]] = []
        self._next_index = 0

    def rewind(self) -> None:
        self._next_index = 0

    def discard_remaining_rolls(self) -> None:
        """Discard the rolls not yet replayed, so that the next roll does not reuse a die that triggered a reaction."""
        del self._recorded_rolls[self._next_index :]

    def roll_pool(self, pool: DicePool) -> int:
        index = self._next_index
        if index < len(self._recorded_rolls) and self._recorded_rolls[index][0] != pool:
            self.discard_remaining_rolls()
        if index == len(self._recorded_rolls):
            self._recorded_rolls.append((pool, self._dice.roll_pool(pool)))
        self._next_index += 1
        return self._recorded_rolls[index][1]


class _ReplayRequiredError(Exception):
    """Raised when a reaction is added or withdrawn, so that the action must restart."""


class _Reaction(Struct):
    user_id: int
    ability: Ability
    # The result that the reaction must change. None once a replay has confirmed that it does.
    original_result: int | None


class ReactionContext(SideTrackingContext):
    """A context in which combatants react. `list_reactions` returns the reactions that a combatant can pay for."""

    __slots__ = ("_checkpoint_count", "_list_reactions", "_reactions_by_checkpoint_key")

    def __init__(
        self, ruleset: Ruleset, encounter: Encounter, list_reactions: Callable[[Combatant], Sequence[Ability]]
    ) -> None:
        super().__init__(ruleset, encounter)
        self._list_reactions = list_reactions
        # During an action: the reaction for each checkpoint key, or None if no reaction changes that outcome.
        self._reactions_by_checkpoint_key: dict[str, _Reaction | None] | None = None
        self._checkpoint_count = 0

    def use_ability_with_reactions(
        self, user_id: int, ability: Ability, targets: Sequence[Combatant], options: AttackOptions
    ) -> step_execution.AttackTotals:
        """Call `ability_execution.use_ability`, replaying it with each reaction that changes an outcome."""
        initial_encounter = self.build_encounter()
        original_dice = cast(PoolSumDice, self.dice)
        self.dice = rewinding_dice = _ReplayableDice(original_dice)
        self._reactions_by_checkpoint_key = {}
        while True:
            self._checkpoint_count = 0
            try:
                totals = ability_execution.use_ability(self, user_id, ability, targets, options)
            except _ReplayRequiredError:
                self.load_encounter(initial_encounter)
                self.reset_command_state()
                rewinding_dice.rewind()
            else:
                self.dice = original_dice
                self._reactions_by_checkpoint_key = None
                return totals

    def create_checkpoint(self, purpose_id: str, combatant: Combatant) -> tuple[str, Combatant]:
        if self._reactions_by_checkpoint_key is None:
            return "", combatant
        self._checkpoint_count += 1
        key = str(self._checkpoint_count)
        if reaction := self._reactions_by_checkpoint_key.get(key):
            self.commit_combatant(combatant)
            user = self.get_combatant(reaction.user_id)
            ability_execution.use_ability(self, reaction.user_id, reaction.ability, [user], AttackOptions())
            combatant = self.get_combatant(combatant.id)
        return key, combatant

    def record_outcome(
        self, key: str, kind: OutcomeKind, combatant: Combatant, result: int, attacker_id: int = 0
    ) -> None:
        if self._reactions_by_checkpoint_key is None or not key:
            return
        if key not in self._reactions_by_checkpoint_key:
            self._reactions_by_checkpoint_key[key] = self._find_reaction(
                Outcome(key, kind, combatant.id, attacker_id, result, 0)
            )
            if self._reactions_by_checkpoint_key[key]:
                raise _ReplayRequiredError
            return
        reaction = self._reactions_by_checkpoint_key[key]
        if reaction and reaction.original_result is not None:
            if result == reaction.original_result:
                self._reactions_by_checkpoint_key[key] = None
                raise _ReplayRequiredError
            reaction.original_result = None
            cast(_ReplayableDice, self.dice).discard_remaining_rolls()

    def _find_reaction(self, outcome: Outcome) -> _Reaction | None:
        """Return the first reaction with which the disadvantaged combatant could change `outcome`, or None."""
        combatant = self.find_combatant(retroactive_commands.find_adversely_affected_id(outcome))
        if not combatant:
            return None
        for ability in self._list_reactions(combatant):
            effect = ability.first_step.effect
            if effect and can_affect_outcome(outcome, RetroactiveChange((combatant.id,), effect.modifiers)):
                return _Reaction(combatant.id, ability, outcome.result)
        return None
