"""Specs of combatants to add or edit: the arguments of `add` and `set`, and the contents of rosters and templates."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.i18n.messages import Message
from tracker.core.model.combatant import Combatant, Side, StatValue
from tracker.core.model.encounter import Encounter
from tracker.core.model.events import BreakdownTerm
from tracker.core.model.names import strip_number_suffix
from tracker.engine.combat import counters
from tracker.engine.combat.counters import CounterStates
from tracker.engine.combat.persistent_effects import DRAINED_MAX_HP_STATE_KEY
from tracker.engine.ruleset import Ruleset


class StatChange(Struct, frozen=True):
    """A change evaluated at execution time. `sign` is 1 for `KEY+=N`, -1 for `KEY-=N` and 0 for `KEY=FORMULA`."""

    key: str
    sign: int
    amount: Formula
    is_counter: bool = False


class CombatantSpec(Struct, frozen=True, omit_defaults=True):
    """The fields to set on a new or existing combatant. None means that a field is unspecified."""

    name: str | None = None
    count: Formula | None = None
    hp: Formula | None = None
    max_hp: Formula | None = None
    # An empty string resets the initiative formula to the ruleset's.
    init: int | float | str | None = None
    # An initiative score for the next fight only.
    initiative_override: int | float | None = field(default=None, name="called")
    side: Side | None = None
    hidden: bool | None = None
    minion: bool | None = None
    marker: bool | None = None
    # True creates a squad, and a string joins the squad of that name.
    squad: bool | str | None = None
    notes: str | None = None
    attacks: tuple[str, ...] | None = None
    more_attacks: tuple[str, ...] = ()
    # An empty mapping removes all counters.
    counters: CounterStates | None = None
    stats: Mapping[str, StatValue] = {}
    changes: tuple[StatChange, ...] = ()
    # The attack lines typed by the GM, which are validated more strictly than lines loaded from a file.
    user_entered_attacks: tuple[str, ...] = field(default=(), name="typed_attacks")
    # The abilities that were typed as scores. `stats` holds their modifiers.
    ability_scores: Mapping[str, int] = field(default_factory=dict, name="scores")
    # The keys that were typed as `auto`, which return to their derived values.
    reset_keys: tuple[str, ...] = field(default=(), name="reset")

    def get_specified_fields(self, *keys: str) -> dict[str, Any]:
        """Return the fields among `keys` (by default, all fields) that are not None."""
        return {key: value for key in keys or self.__struct_fields__ if (value := getattr(self, key)) is not None}

    def with_template_defaults(self, template: CombatantSpec) -> CombatantSpec:
        """Return `template` overridden by the specified fields of this spec. Stats and counters are merged by key."""
        if self.hp or self.max_hp or "max_hp" in self.reset_keys:
            template = replace(template, hp=None, max_hp=None)
        merged_spec = replace(template, **self.get_specified_fields())
        merged_counters = {**(template.counters or {}), **(self.counters or {})}
        stats = {key: value for key, value in {**template.stats, **self.stats}.items() if key not in self.reset_keys}
        return replace(merged_spec, stats=stats, counters=merged_counters or None)

    def to_roster_dict(self) -> dict[str, Any]:
        """Return the specified fields as the keys and values of a roster or template file."""
        values = self.get_specified_fields(
            "name", "count", "hp", "max_hp", "init", "side", "hidden", "minion", "marker", "squad"
        )
        values = {key: _to_primitive(value) for key, value in values.items()} | dict(self.stats)
        if attacks := [*(self.attacks or ()), *self.more_attacks]:
            values["attacks"] = attacks
        if self.counters:
            values["counters"] = counters.format_counters(self.counters)
        return values | self.get_specified_fields("notes")


def _to_primitive(value: object) -> object:
    if isinstance(value, Formula):
        return value.text if value.pools else value.compute_total()
    return value


def build_template_from_combatant(ruleset: Ruleset, combatant: Combatant, name: str = "") -> CombatantSpec:
    """Return a spec named `name` that recreates `combatant` with full hit points and full counters."""
    hit_points = (combatant.form and combatant.form.covered_hit_points) or combatant
    max_hp = max(1, hit_points.max_hp - hit_points.derived_max_hp + DRAINED_MAX_HP_STATE_KEY.get_value(combatant))
    return CombatantSpec(
        name=name or strip_number_suffix(combatant.name),
        hp=None if combatant.has_class_hp else parse_formula(combatant.hp_dice or str(max_hp)),
        init=combatant.init,
        side=combatant.side,
        hidden=combatant.hidden or None,
        minion=combatant.minion or None,
        marker=combatant.marker or None,
        notes=combatant.notes or None,
        attacks=combatant.attacks or None,
        counters=_build_full_counters(ruleset, combatant) or None,
        stats=combatant.stats,
    )


def _build_full_counters(ruleset: Ruleset, combatant: Combatant) -> CounterStates:
    """Return the counters of `combatant` at their maximum, or else their peak value, omitting those at zero."""
    full_counters: CounterStates = {}
    for name, state in counters.get_counter_states(combatant).items():
        if state.maximum is None and name in ruleset.resolve_sheet(combatant).resources:
            continue  # The sheet gives it again.
        peak_value = combatant.plugin_state.get(f"{counters.PEAK_VALUE_KEY_PREFIX}.{name}", state.value)
        if full_value := state.maximum or peak_value:
            full_counters[name] = state._replace(value=full_value)
    return full_counters


class SavedEncounter(NamedTuple):
    """An encounter loaded from a save, and the ruleset that it uses."""

    ruleset: Ruleset
    encounter: Encounter


class Roster(Struct, frozen=True, omit_defaults=True):
    """The contents of an imported file: either specs to add, or a save's combatants with their current state."""

    specs: tuple[CombatantSpec, ...] = ()
    saved_encounter: SavedEncounter | None = field(default=None, name="from_save")
    title: str = ""
    setup_commands: tuple[str, ...] = field(default=(), name="setup")
    ignored_columns: tuple[str, ...] = field(default=(), name="ignored")
    # A journal event for each assumption that the importer made.
    import_warnings: tuple[BreakdownTerm, ...] = field(default=(), name="guesses")
    row_errors: tuple[Message, ...] = field(default=(), name="bad_rows")
    # For a tabular file: each column's header and the key that it maps to, or an empty string.
    header_key_pairs: tuple[tuple[str, str], ...] = field(default=(), name="columns")

    @property
    def saved_combatants(self) -> tuple[Combatant, ...]:
        return self.saved_encounter.encounter.combatants if self.saved_encounter else ()
