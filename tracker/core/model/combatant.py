"""The immutable `Combatant` type, with its effects, timers and plugin state."""

from collections.abc import Callable, Collection
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from tracker.core.model.frozen_mapping import EMPTY_MAPPING, freeze_mapping

Side = Literal["party", "ally", "foe"]
CombatantStatus = Literal["up", "down", "dead"]
StatValue = bool | int | str
RefillPeriod = Literal["turn", "fight", "nap", "night"]

SIDES: tuple[Side, ...] = ("party", "ally", "foe")


class Effect(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """An instance of a condition on a combatant. Its identity is its condition, its ability and its source."""

    source_id: int | None = field(default=None, name="source")
    secret: bool = False
    concentration: bool = False
    value: int | None = None
    # Added to the modifiers of the condition's definition. `engine/modifiers.py` parses them.
    modifiers: frozendict[str, str] = EMPTY_MAPPING
    # The effect ends after it modifies one roll or hit.
    is_single_use: bool = field(default=False, name="once")
    # The condition that the effect was applied with, and ends with.
    parent_condition: str = field(default="", name="tied_to")
    # Empty if the condition is the effect's key in `Combatant.effects`.
    condition: str = ""
    ability: str = ""
    # The combatant that the predicate `marked` refers to.
    marked_id: int | None = field(default=None, name="marked")
    # The events of its bearer that end the effect.
    ends_on: tuple[str, ...] = ()
    # The check that ends the effect, as `engine/combat/escapes.py` parses it.
    escape: str = ""
    # By counter name: the points that the effect granted and that remain. They end with it.
    granted_counters: frozendict[str, int] = field(default=EMPTY_MAPPING, name="granted")
    # The ability that a readied action will use.
    readied_ability: str = field(default="", name="readied")
    # The combatants that the bearer summoned leave when the effect ends.
    has_summons: bool = field(default=False, name="summons")
    # The bearer is inside the area that `source_id` holds with `ability`.
    is_membership: bool = field(default=False, name="member")
    # The effect comes from an aura whose owner cannot act, so none of its rules applies.
    is_suspended: bool = field(default=False, name="suspended")

    @property
    def concentrator_id(self) -> int | None:
        """The id of the combatant that concentrates on the effect, if any."""
        return self.source_id if self.concentration else None


class PendingEffect(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """An effect that is ready to be applied, with all its options. Its duration is already rolled."""

    name: str
    effect: Effect = Effect()
    # The effect ends after `duration` seconds or rounds, or at the start or end of the turn of `until_combatant_id`.
    duration: int = field(default=0, name="lasts")
    in_rounds: bool = False
    until_combatant_id: int | None = field(default=None, name="until")
    expires_at_turn_end: bool = field(default=False, name="through")
    # Dealt or healed every `interval_seconds`, or at the `turn_boundary` of each of the target's turns.
    periodic_amount: str = field(default="", name="amount")
    damage_type: str = ""
    heals: bool = False
    interval_seconds: int = field(default=0, name="every")
    turn_boundary: Literal["", "start", "end"] = field(default="", name="at")
    # The saving throw that ends the effect.
    ending_save_stat: str = field(default="", name="ending_stat")
    ending_save_dc: int | None = field(default=None, name="ending_dc")
    # The save is rolled before the periodic damage, which a success cancels.
    saves_before_damage: bool = field(default=False, name="save_first")
    # The tags of the effect's source, such as `magical`. They apply to its damage and saving throws.
    tags: tuple[str, ...] = ()


class Timer(Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """A scheduled event for one combatant. It is plain data, and is removed when its `condition` ends."""

    kind: str
    due: int
    condition: str = ""
    # If set, the timer fires at the start (or end) of this combatant's turn, in the round that starts at `due`.
    turn_owner_id: int | None = field(default=None, name="turn")
    at_turn_end: bool = field(default=False, name="at_end")
    # The due time to use if the fight ends before the timer fires.
    due_outside_fight: int | None = field(default=None, name="due_in_peace")
    interval_seconds: int = field(default=0, name="every")
    amount: str = ""
    damage_type: str = ""
    tags: tuple[str, ...] = ()
    # The timer repeats on its owner's turn during a fight, and once per round otherwise.
    repeats_each_turn: bool = field(default=False, name="each_turn")
    # The duration was specified in rounds, so its round count is preserved if the round length changes.
    in_rounds: bool = False
    # Distinguishes timers that have the same `kind` and `condition`.
    name: str = ""
    # The effect to apply when the timer fires.
    pending_effect: PendingEffect | None = field(default=None, name="begins")
    # The key of the effect whose options created the timer. Empty for the timers of plugins and triggers.
    effect_key: str = field(default="", name="of")

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.effect_key or self.condition, self.name

    def get_next_occurrence(self) -> Timer:
        return replace(self, due=self.due + self.interval_seconds)


class Creature(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A copy of the sheet of a monster or a template, which later changes to its pack or library do not affect."""

    name: str
    max_hp: int
    stats: frozendict[str, StatValue] = EMPTY_MAPPING
    attacks: tuple[str, ...] = ()
    # A form ignores these three. `counters` has the syntax of `counters=`.
    init: int | float | str | None = None
    counters: str = ""
    notes: str = ""


class HitPoints(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """The hit point fields of a `Combatant`."""

    hp: int
    max_hp: int
    derived_max_hp: int = 0


class Form(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A creature's sheet that covers a combatant's own."""

    creature: Creature
    # The stats and lists of the combatant's own sheet that still apply.
    kept_keys: tuple[str, ...] = field(default=(), name="keeps")
    # If the form has its own hit points: those of the combatant, which return when the form ends.
    covered_hit_points: HitPoints | None = field(default=None, name="covered")
    # The key of the effect that the form ends with, if any.
    effect_key: str = field(default="", name="effect")


class Combatant(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A participant in an encounter."""

    id: int
    name: str
    side: Side = "foe"
    hp: int
    max_hp: int
    hp_dice: str = ""
    # The part of `max_hp` that the sheet gives: that of effects and, with `has_class_hp`, that of classes.
    derived_max_hp: int = 0
    has_class_hp: bool = field(default=False, name="class_hp")
    # `init` is a fixed score or a formula, `initiative_override` replaces it for the next fight, and `initiative` is
    # the result.
    init: int | float | str | None = None
    initiative_override: int | float | None = field(default=None, name="called")
    initiative: int | float | None = None
    dead: bool = False
    hidden: bool = False
    # If the combatant was hidden after the players saw it: its name at that time.
    last_public_name: str = field(default="", name="seen_as")
    minion: bool = False
    marker: bool = False
    squad: str = ""
    notes: str = ""
    attacks: tuple[str, ...] = ()
    last_attack_name: str = field(default="", name="last_attack")
    last_target_id: int | None = field(default=None, name="last_hit")
    # In order of application. A key is the name of the condition, with a number if another effect has that key.
    effects: frozendict[str, Effect] = EMPTY_MAPPING
    stats: frozendict[str, StatValue] = EMPTY_MAPPING
    # Plugins own `plugin_state`. The GM edits `counters`, some of which have an entry in `counter_maximums`.
    plugin_state: frozendict[str, int] = field(default=EMPTY_MAPPING, name="tallies")
    counters: frozendict[str, int] = EMPTY_MAPPING
    counter_maximums: frozendict[str, int] = field(default=EMPTY_MAPPING, name="maximums")
    # By counter name, where the counter specifies them: its refill period, and the reserve that it reloads from.
    counter_refill_periods: frozendict[str, RefillPeriod] = field(default=EMPTY_MAPPING, name="refills")
    counter_reserves: frozendict[str, int] = field(default=EMPTY_MAPPING, name="reserves")
    # By the name of a limited-use ability: the number of uses since it was last reset.
    use_counts: frozendict[str, int] = field(default=EMPTY_MAPPING, name="used")
    timers: tuple[Timer, ...] = ()
    # By kind of action: the number spent since its turn began. Extra actions make it negative.
    spent_actions: frozendict[str, int] = field(default=EMPTY_MAPPING, name="spent")
    form: Form | None = None
    owner_id: int | None = field(default=None, name="owner")
    # The key of the owner's effect that the combatant leaves with, if an ability summoned it.
    summoning_effect_key: str = field(default="", name="summoned_by")

    def is_enemy_of(self, other: Combatant) -> bool:
        return (self.side == "foe") != (other.side == "foe")

    @property
    def is_dead_foe(self) -> bool:
        """Whether the combatant is a dead foe, which every list of the fight's participants omits."""
        return self.dead and self.side == "foe"

    @property
    def is_visible_to_players(self) -> bool:
        """Whether the player view lists the combatant. A hidden party member is still visible to the players."""
        return not self.marker and (not self.hidden or self.side == "party")

    @property
    def condition_names(self) -> list[str]:
        """The distinct conditions of the combatant's effects, sorted."""
        return sorted({effect.condition or key for key, effect in self.effects.items()})

    @property
    def gender(self) -> str:
        """The grammatical gender: `f` or `m`. Any other value means none."""
        return str(self.stats.get("gender", ""))

    def get_effect_condition(self, key: str) -> str:
        return self.effects[key].condition or key

    def list_effect_keys(self, condition: str) -> list[str]:
        """Return the keys of the effects that give `condition`, in order of application."""
        return [key for key, effect in self.effects.items() if (effect.condition or key) == condition]

    def has_condition(self, condition: str) -> bool:
        if condition in self.effects:
            return True
        # Not `any`, whose generator would double the cost of a method that every hook calls.
        for effect in self.effects.values():  # noqa: SIM110
            if effect.condition and effect.condition == condition:
                return True
        return False

    def has_public_condition(self, condition: str) -> bool:
        return any(not self.effects[key].secret for key in self.list_effect_keys(condition))

    def has_secret_condition(self, condition: str) -> bool:
        """Return whether the combatant has `condition` from secret effects only."""
        return self.has_condition(condition) and not self.has_public_condition(condition)

    def allocate_effect_key(self, condition: str) -> str:
        """Return the key for a new effect that gives `condition`."""
        key = condition
        number = 1
        while key in self.effects:
            number += 1
            key = f"{condition}#{number}"
        return key

    def with_effect(self, key: str, condition: str, effect: Effect) -> Combatant:
        """Return a copy with `effect` of `condition` as its latest effect, replacing any that has `key`."""
        other_effects = {other_key: other for other_key, other in self.effects.items() if other_key != key}
        effect = replace(effect, condition="" if key == condition else condition)
        return replace(self, effects=freeze_mapping({**other_effects, key: effect}))

    def with_condition(self, condition: str) -> Combatant:
        """Return a copy with an effect of `condition` that has no options, or `self` if it has that condition."""
        return self if self.has_condition(condition) else self.with_effect(condition, condition, Effect())

    def without_effects(self, keys: Collection[str]) -> Combatant:
        """Return a copy without the effects at `keys`, or `self` if it has none of them.

        Their own timers are removed, and so are the timers of each condition that no remaining effect gives.
        """
        if self.effects.keys().isdisjoint(keys):
            return self
        effects = {key: effect for key, effect in self.effects.items() if key not in keys}
        combatant = replace(self, effects=freeze_mapping(effects))
        ended_conditions = set(self.condition_names).difference(combatant.condition_names)
        return combatant.without_timers(lambda timer: timer.condition in ended_conditions or timer.effect_key in keys)

    def without_conditions(self, *conditions: str) -> Combatant:
        """Return a copy without any effect or timer of `conditions`, or `self` if it has none of them."""
        return self.without_effects(
            [key for key, effect in self.effects.items() if (effect.condition or key) in conditions]
        )

    def without_spent_actions(self) -> Combatant:
        return replace(self, spent_actions=EMPTY_MAPPING) if self.spent_actions else self

    def count_secret_points(self, counter: str) -> int:
        """Return the points of `counter` that secret effects have granted."""
        return sum(effect.granted_counters.get(counter, 0) for effect in self.effects.values() if effect.secret)

    def without_secret_effects(self) -> Combatant:
        return self.without_effects([key for key, effect in self.effects.items() if effect.secret])

    def find_timer(self, kind: str) -> Timer | None:
        for timer in self.timers:
            if timer.kind == kind:
                return timer
        return None

    def has_timer(self, kind: str, name: str) -> bool:
        return any(timer.kind == kind and timer.name == name for timer in self.timers)

    def with_timer(self, new_timer: Timer) -> Combatant:
        """Return a copy with `new_timer`, which replaces any timer that has the same key."""
        other_timers = [timer for timer in self.timers if timer.kind != new_timer.kind or timer.key != new_timer.key]
        return replace(self, timers=(*other_timers, new_timer))

    def without_timer(self, removed_timer: Timer | None) -> Combatant:
        """Return a copy without `removed_timer`, compared by identity, or `self` if it is None."""
        if not removed_timer:
            return self
        return replace(self, timers=tuple([timer for timer in self.timers if timer is not removed_timer]))

    def without_timers(self, should_remove: Callable[[Timer], bool]) -> Combatant:
        """Return a copy without the timers that match `should_remove`, or `self` if none matches."""
        remaining_timers = tuple([timer for timer in self.timers if not should_remove(timer)])
        return self if len(remaining_timers) == len(self.timers) else replace(self, timers=remaining_timers)


class PluginStateKey(Struct, frozen=True):
    """An accessor for an integer that a plugin stores in `Combatant.plugin_state`. The default value is 0."""

    key: str

    def get_value(self, combatant: Combatant) -> int:
        return combatant.plugin_state.get(self.key, 0)

    def with_value(self, combatant: Combatant, value: int) -> Combatant:
        """Return a copy of `combatant` with `value`, or `combatant` itself if the value is unchanged."""
        if value == self.get_value(combatant):
            return combatant
        plugin_state = {**combatant.plugin_state, self.key: value}
        if not value:
            del plugin_state[self.key]
        return replace(combatant, plugin_state=freeze_mapping(plugin_state))

    def with_incremented_value(self, combatant: Combatant, amount: int = 1) -> Combatant:
        return self.with_value(combatant, self.get_value(combatant) + amount)
