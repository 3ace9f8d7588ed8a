"""`RulesContext`, the mutable encounter state that every plugin and command operates on."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, cast

from msgspec import Struct

from tracker.core.dice.formula import Formula
from tracker.core.dice.rolls import Dice, RollPurpose, RollRequest, UnlistedRoller
from tracker.core.duration import Duration, DurationFormula
from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant, Timer
from tracker.core.model.encounter import Alarm, Encounter
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.core.model.journal_draft import JournalDraft
from tracker.core.model.replay_state import Outcome, OutcomeKind, ReplayState
from tracker.engine.hook_handlers import HookHandler
from tracker.engine.hooks import CombatantCommittedHook, ConditionLifecycleHook, Hook, LayersChangedHook
from tracker.engine.plugin_declaration import PluginDeclaration
from tracker.engine.ruleset import Ruleset
from tracker.engine.timer.budget import ExecutionBudget
from tracker.engine.timer.draft import EncounterDraft, Instant

AMBIGUOUS_DURATION_EVENT = register_event_type(
    "ambiguous_duration",
    "“{text}” was read as {seconds:span}. For dice, put a space before the h",
    Severity.CAUTION,
    Audience.GM,
)


class TriggerScope(Struct, frozen=True):
    """The combatants and variables available to a command that a trigger, random table or alarm executes."""

    owner_id: int | None = None
    source_id: int | None = None
    variables: Mapping[str, int] = {}
    depth: int = 1
    # The trigger belongs to a secret condition, so the conditions that it applies are secret too.
    applies_secret_conditions: bool = False
    # The other combatant in the attack that fired the trigger.
    target_id: int | None = None


class TimerHandler(PluginDeclaration, frozen=True):
    """A plugin that handles the timer types that it declares."""

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        """Handle the due `timer`, which is already removed from `combatant`, and return the updated `combatant`."""
        return combatant


class AlarmHandler(PluginDeclaration, frozen=True):
    """The plugin that handles due alarms."""

    def handle_alarm(self, context: RulesContext, alarm: Alarm) -> None:
        raise NotImplementedError


class _DeferredCall(NamedTuple):
    """A call to a deferred hook handler, which runs at the next commit."""

    handler: HookHandler
    combatant: Combatant
    hook: Hook
    is_secret: bool


class RulesContext(EncounterDraft):
    """An encounter draft that dispatches the hooks and timers of a ruleset."""

    __slots__ = (
        "_deferred_calls",
        "confirmation_callback",
        "first_party_down_instant",
        "is_up",
        "json_result",
        "pending_removal_ids",
        "ruleset",
        "trigger_scope",
    )

    def __init__(self, ruleset: Ruleset, encounter: Encounter, dice: Dice) -> None:
        super().__init__(encounter, ruleset.round_seconds, dice)
        self.ruleset = ruleset
        self.is_up = ruleset.is_up
        self.trigger_scope: TriggerScope | None = None
        # Combatants that a trigger removed. They leave the turn order when the command ends.
        self.pending_removal_ids: set[int] = set()
        # The command's JSON output, if any.
        self.json_result: dict[str, object] | None = None
        self._deferred_calls: list[_DeferredCall] = []
        # The instant at which a party member first went down. A careful wait stops there.
        self.first_party_down_instant: Instant | None = None
        # Returns the GM's answer, given a key and a question. If None, every answer is True.
        self.confirmation_callback: Callable[[str, Message], bool] | None = None

    def reset_command_state(self) -> None:
        """Reset the journal, budget and other per-command state, so that a simulation can reuse the context."""
        self.journal = JournalDraft(is_recording=False)
        self.replay_state = ReplayState()
        self.budget = ExecutionBudget()
        self.pending_removal_ids.clear()
        self._deferred_calls.clear()
        self.firing_timer = None
        self.first_party_down_instant = None

    def set_ruleset(self, ruleset: Ruleset) -> None:
        """Switch to `ruleset`. The caller must convert the combatants."""
        self.ruleset = ruleset
        self.is_up = ruleset.is_up
        self.round_seconds = ruleset.round_seconds

    def handle_timer(self, combatant: Combatant, timer: Timer) -> Combatant:
        handler = cast(TimerHandler, self.ruleset.timer_handlers[timer.kind])
        effect = combatant.effects.get(timer.effect_key)
        is_secret = effect.secret if effect else combatant.has_secret_condition(timer.condition)
        with self.journal.enter_secret_scope(is_secret):
            return handler.handle_timer(self, combatant, timer)

    def handle_alarm(self, alarm: Alarm) -> None:
        self.ruleset.require_plugin(AlarmHandler).handle_alarm(self, alarm)

    def get_timer_phase(self, timer: Timer) -> float:
        return self.ruleset.timer_types[timer.kind].phase

    def commit_combatant(self, combatant: Combatant) -> None:
        before = self.get_combatant(combatant.id)
        self.replace_combatant(combatant)
        if (
            combatant.side == "party"
            and not self.first_party_down_instant
            and not self.is_up(combatant)
            and self.is_up(before)
        ):
            self.first_party_down_instant = self.current_instant
            self.order_version += 1  # Makes the scheduler recompute its end instant.
        self._dispatch_commit_hooks(before, combatant)
        if self._deferred_calls:
            self._run_deferred_calls()

    def commit_combatants(self, *changes: tuple[Combatant, Combatant]) -> None:
        """Commit each (before, after) pair in `changes`.

        All are stored before any handler runs, so that a stale copy cannot overwrite a handler's changes.
        """
        replaced_combatants = []
        for before, after in changes:
            if after is not before:
                self.replace_combatant(after)
                replaced_combatants.append(before)
        for before in replaced_combatants:
            self._dispatch_commit_hooks(before, self.get_combatant(before.id))
        if self._deferred_calls:
            self._run_deferred_calls()

    def _dispatch_commit_hooks(self, before: Combatant, combatant: Combatant) -> None:
        if (
            before.effects is not combatant.effects
            or before.timers is not combatant.timers
            or before.counters is not combatant.counters
            or before.stats is not combatant.stats
            or before.attacks is not combatant.attacks
            or before.form is not combatant.form
            or before.dead != combatant.dead
            or before.side != combatant.side
        ):
            combatant = self.dispatch_hook(LayersChangedHook(before), combatant)
        self.dispatch_hook(CombatantCommittedHook(before), combatant)

    def _run_deferred_calls(self) -> None:
        calls, self._deferred_calls = self._deferred_calls, []
        for handler, combatant, hook, is_secret in calls:
            with self.journal.enter_secret_scope(is_secret):
                handler.callback(self, combatant, hook)

    def dispatch_hook(self, hook: Hook, combatant: Combatant) -> Combatant:
        """Call the immediate handlers of `hook`, queue its deferred handlers, and return the updated `combatant`."""
        original_combatant = combatant
        subscribers = self.ruleset.subscribers_by_hook_type[type(hook)]
        for callback in subscribers.immediate_callbacks:
            combatant = callback(self, combatant, hook)
        if subscribers.deferred_handlers:
            if isinstance(hook, ConditionLifecycleHook):
                condition_names = frozenset([hook.condition])
            else:
                condition_names = self.ruleset.resolve_sheet(original_combatant).conditions.names
            for handler in subscribers.get_deferred_handlers(condition_names):
                self._deferred_calls.append(_DeferredCall(handler, original_combatant, hook, self.journal.is_secret))
        return combatant

    def commit_if_changed(self, combatant: Combatant) -> None:
        """Commit `combatant` if it differs from the stored one, or if a deferred handler is queued."""
        if self._deferred_calls or combatant is not self.get_combatant(combatant.id):
            self.commit_combatant(combatant)

    def create_checkpoint(self, purpose_id: str, combatant: Combatant) -> tuple[str, Combatant]:
        """Allocate the key of an attack roll, check or damage instance, and run any interruption registered for it.

        Return the key, which is empty if the journal is not recording, and the updated `combatant`.
        """
        if not self.journal.is_recording:
            return "", combatant
        key = self.replay_state.allocate_key(purpose_id, combatant.id)
        if run_interruption := self.replay_state.interrupt_callbacks.get(key):
            self.commit_combatant(combatant)
            run_interruption()
            combatant = self.get_combatant(combatant.id)
        return key, combatant

    def request_gm_confirmation(self, purpose_id: str, combatant: Combatant, question: Message) -> bool:
        """Return the answer to `question`, about `combatant`, where the game's text leaves the decision to the GM."""
        if self.confirmation_callback is None:
            return True
        return self.confirmation_callback(self.replay_state.allocate_key(purpose_id, combatant.id), question)

    def record_outcome(
        self, key: str, kind: OutcomeKind, combatant: Combatant, result: int, attacker_id: int = 0
    ) -> None:
        """Record `result` for the checkpoint `key`. The next event emitted must be the one that reports it."""
        if key:
            event_index = len(self.journal.events)
            self.replay_state.outcomes.append(Outcome(key, kind, combatant.id, attacker_id, result, event_index))

    @property
    def trigger_owner(self) -> Combatant | None:
        return self.find_combatant(self.trigger_scope.owner_id) if self.trigger_scope else None

    def roll_total_for_combatant(self, combatant: Combatant, formula: Formula, purpose: RollPurpose) -> int:
        """Roll `formula` with the stats of `combatant`, as its own roll, and return the total."""
        request = RollRequest(self.ruleset.bind_stats(combatant, formula), purpose, combatant)
        return self.roll_request(request).total or 0

    def bind_formula(self, formula: Formula, user: Combatant | None = None) -> Formula:
        """Return `formula` bound to the stats of an ability's `user`, or else to those of the trigger's owner."""
        if user:
            return self.ruleset.bind_stats(user, formula)
        if formula.variables and self.trigger_scope and (owner := self.trigger_owner):
            return self.ruleset.bind_stats(owner, formula, self.trigger_scope.variables)
        return formula

    def roll_total(self, formula: Formula, purpose: RollPurpose) -> int:
        """Roll a command's `formula` and return the total. The roller is the trigger's owner, or else the GM."""
        request = RollRequest(self.bind_formula(formula), purpose, self.trigger_owner or UnlistedRoller())
        return self.roll_request(request).total or 0

    def roll_non_negative(self, formula: Formula, purpose: RollPurpose) -> int:
        """Return the result of `roll_total`, or 0 if it is negative."""
        return max(0, self.roll_total(formula, purpose))

    def roll_duration(
        self, duration_formula: DurationFormula, combatant: Combatant | None = None, *, minimum: int = 0
    ) -> Duration:
        """Roll `duration_formula` for `combatant`, or else for the command, with a total of at least `minimum`."""
        formula = duration_formula.formula
        if ambiguous_text := duration_formula.ambiguous_text:
            self.emit_event(AMBIGUOUS_DURATION_EVENT, text=ambiguous_text, seconds=formula.compute_total())
        purpose = RollPurpose("duration", _("duration"))
        total = (
            self.roll_total_for_combatant(combatant, formula, purpose)
            if combatant
            else self.roll_total(formula, purpose)
        )
        duration = duration_formula.to_duration(max(minimum, total))
        duration.to_seconds(self.round_seconds)  # Raises if the duration exceeds the limit.
        return duration
