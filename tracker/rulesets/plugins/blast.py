"""The blast plugin and the `blast` command: grenade damage by distance."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import inf
from typing import Annotated

from tracker.commands.parsing.arguments import FunctionArgumentType
from tracker.commands.parsing.grammar import Flag, Positional, TargetsParameter
from tracker.commands.parsing.targets import Targets, iter_living_combatants
from tracker.core.dice.formula import Formula
from tracker.core.dice.rolls import RollPurpose
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, _
from tracker.core.i18n.normalization import normalize_for_search
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.core.text.numbers import parse_number, validate_minimum
from tracker.core.text.suggestions import build_value_error
from tracker.engine.combat import health
from tracker.engine.command import ConfirmationRequest, EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.damage_instance import DamageInstance
from tracker.engine.key_descriptions import Described
from tracker.engine.plugin import Plugin
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import NonNegativeInt, Percent, RulesetSection


class BlastRing(RulesetSection, frozen=True):
    """The damage dealt beyond the previous ring and within a radius of `up_to_metres`."""

    up_to_metres: Described[NonNegativeInt, _("The outer radius of the ring, in metres.")]
    damage: Described[Formula, _("The damage in the ring.")]


BLAST_EVENT = register_event_type(
    "blast", "A grenade goes off, within {metres} m: {amount} damage", Severity.WARNING, Audience.GM
)
BLAST_IN_CONTACT_EVENT = register_event_type(
    "blast_in_contact", "A grenade goes off in contact", Severity.WARNING, Audience.EVERYONE
)
BLAST_OUT_OF_RANGE_EVENT = register_event_type(
    "blast_out_of_reach", "A grenade goes off, too far or behind cover", Severity.PLAIN, Audience.EVERYONE
)
COVER_TERM_EVENT = register_event_type("term_cover", "cover lets {percent}% through")

# Negative, so that contact sorts before every valid distance.
_CONTACT_DISTANCE = -1.0
_METRES_SUFFIX_PATTERN = re.compile(r"\s*m(?:[eè]t(?:re|er)s?)?$", re.IGNORECASE)


def _parse_distance(text: str) -> float:
    """Parse `text` as a non-negative number of metres, or return `_CONTACT_DISTANCE` for "contact"."""
    if normalize_for_search(text) == "contact":
        return _CONTACT_DISTANCE
    distance = parse_number(_METRES_SUFFIX_PATTERN.sub("", text))
    validate_minimum(distance, 0)
    return distance


class BlastCommand(EncounterCommand, frozen=True, kw_only=True):
    """Applies grenade damage to `targets`. A suffix, as in `Anne:3`, overrides `distance` for that target."""

    record_id = "SetOff"
    verb_id = "blast"
    summary = _("Set off a grenade")
    example = _("blast Anne:3,Bruno:25")

    targets: Annotated[Targets, TargetsParameter(allows_suffixes=True)]
    distance: Annotated[
        float | None,
        Positional(FunctionArgumentType(_("METRES|contact"), lambda scope, text: _parse_distance(text), ["contact"])),
    ] = None
    cover: Annotated[bool, Flag("cover")] = False

    def __post_init__(self) -> None:
        if (
            self.distance is None
            and not self.targets.unresolved_text
            and len(self.targets.suffixes) < len(self.targets.ids)
        ):
            raise UserError("Missing distance: expected metres or “contact”, for all or as in Anne:3,Bruno:25.")

    @classmethod
    def is_available_in(cls, ruleset: Ruleset) -> bool:
        return ruleset.has_plugin("blast")

    def reject_unused_options(self, context: RulesContext) -> None:
        if self.distance is not None and len(self.targets.suffixes) == len(self.targets.ids):
            raise UserError(
                "Distance {value} is unused: each target has its own. Remove it.",
                value="contact" if self.distance == _CONTACT_DISTANCE else self.distance,
            )

    def build_confirmation_request(self, context: RulesContext) -> ConfirmationRequest | None:
        if self.cover or not context.ruleset.require_plugin(BlastPlugin).contact_kills_humans:
            return None
        foes_in_contact = [
            target
            for target, distance in self._resolve_target_distances(context)
            if distance == _CONTACT_DISTANCE and target.side == "foe"
        ]
        # A foe that is human only by the ruleset's default may be a monster.
        names = [
            foe.name for foe in foes_in_contact if "human" not in foe.stats and context.ruleset.get_stat(foe, "human")
        ]
        if not names:
            return None
        return ConfirmationRequest(
            _("{names}: killed outright, as a human. For a monster, set human=no first.", names=names)
        )

    def _resolve_target_distances(self, context: RulesContext) -> list[tuple[Combatant, float]]:
        """Return each living target with its distance in metres."""
        targets = self.targets.resolve_in_context(context, allows_suffixes=True)
        distances_by_id = {target_id: _parse_distance(suffix) for target_id, suffix in targets.suffixes.items()}
        default_distance = self.distance or 0
        return [
            (target, distances_by_id.get(target.id, default_distance))
            for target in targets.resolve_living_combatants(context)
        ]

    def run(self, context: RulesContext) -> None:
        plugin = context.ruleset.require_plugin(BlastPlugin)
        plugin.apply_blast(context, self._resolve_target_distances(context), has_cover=self.cover)


_DEFAULT_TOML = """
readings = ["blast.rings", "blast.through_cover_percent"]

[blast]
enabled = false
contact = "5d6"
contact_kills_humans = true
through_cover_percent = 0
rings = [
    { up_to_metres = 5, damage = "5d6" },
    { up_to_metres = 20, damage = "3d6" },
    { up_to_metres = 30, damage = "2d6" },
    { up_to_metres = 50, damage = "1d6" },
]

[stats]
human = true
"""


class BlastPlugin(Plugin, frozen=True):
    """Deals grenade damage in concentric `rings`, reduced by cover."""

    key = "blast"
    description = _("Grenades, whose damage depends on the distance.")
    default_toml = _DEFAULT_TOML
    commands = (BlastCommand,)
    referenced_stats = ("human",)

    rings: Described[tuple[BlastRing, ...], _("The rings of damage, from the nearest to the farthest.")]
    contact: Described[Formula, _("The damage in contact with the grenade.")]
    contact_kills_humans: Described[bool, _("In contact, whoever has the `human` stat dies outright.")]
    through_cover_percent: Described[Percent, _("The percentage of the damage that gets through solid cover.")]

    def __post_init__(self) -> None:
        radii = [ring.up_to_metres for ring in self.rings]
        if any(inner_radius >= outer_radius for inner_radius, outer_radius in pairwise(radii)):
            raise build_value_error(radii, _("increasing up_to_metres")).with_location("rings")
        # One roll applies to all targets of a ring, so `compute_bounds` is called to reject references to stats.
        for formula in (self.contact, *(ring.damage for ring in self.rings)):
            formula.compute_bounds()

    def apply_blast(
        self, context: RulesContext, target_distances: Sequence[tuple[Combatant, float]], *, has_cover: bool
    ) -> None:
        """Damage the targets in `target_distances`, with one roll per occupied ring, innermost first."""
        for radius, targets in sorted(self._group_targets_by_radius(target_distances).items()):
            kills_humans = radius == _CONTACT_DISTANCE and self.contact_kills_humans and not has_cover
            killed_ids = {target.id for target in targets if kills_humans and context.ruleset.get_stat(target, "human")}
            should_roll = len(killed_ids) < len(targets)
            amount = self._roll_ring_damage(context, radius, has_cover=has_cover, should_roll=should_roll)
            for target in iter_living_combatants(context, targets):
                if target.id in killed_ids:
                    context.commit_combatant(health.kill_unless_prevented(context, target))
                else:
                    health.apply_and_commit_damage(context, target, DamageInstance(amount))

    def _group_targets_by_radius(
        self, target_distances: Sequence[tuple[Combatant, float]]
    ) -> dict[float, list[Combatant]]:
        """Group the targets by the outer radius of their ring, which is `inf` if they are out of range."""
        radii = (_CONTACT_DISTANCE, *(ring.up_to_metres for ring in self.rings), inf)
        targets_by_radius: dict[float, list[Combatant]] = {}
        for target, distance in target_distances:
            ring_radius = next(radius for radius in radii if distance <= radius)
            targets_by_radius.setdefault(ring_radius, []).append(target)
        return targets_by_radius

    def _roll_ring_damage(self, context: RulesContext, radius: float, *, has_cover: bool, should_roll: bool) -> int:
        """Emit the event for the ring at `radius` and return its damage, which is 0 if `should_roll` is false."""
        damage_percent = self.through_cover_percent if has_cover else 100
        if radius == inf or not damage_percent:
            context.emit_event(BLAST_OUT_OF_RANGE_EVENT)
            return 0
        amount = 0
        if should_roll:
            formula = next((ring.damage for ring in self.rings if ring.up_to_metres == radius), self.contact)
            amount = context.roll_non_negative(formula, RollPurpose("grenade", _("grenade"))) * damage_percent // 100
        if has_cover:
            context.add_breakdown_term(COVER_TERM_EVENT, percent=damage_percent)
        event_type = BLAST_IN_CONTACT_EVENT if radius == _CONTACT_DISTANCE else BLAST_EVENT
        context.emit_event(event_type, metres=radius, amount=amount)
        return amount

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        ring_descriptions = [
            _("{damage} up to {metres} m", damage=ring.damage, metres=ring.up_to_metres) for ring in self.rings
        ]
        yield _("A grenade deals {rings}, and {contact} in contact.", rings=ring_descriptions, contact=self.contact)
        yield _("Solid cover lets {percent}% through.", percent=self.through_cover_percent)
        if self.contact_kills_humans:
            yield _("In contact, a human dies outright.")
