"""The conditions that apply to a combatant: its effects, traits and counter levels, and those that they include."""

from collections.abc import Sequence
from typing import NamedTuple

from tracker.engine.schema import ConditionDefinition


class ActiveCondition(NamedTuple):
    """A condition or trait whose definition applies to a combatant."""

    name: str
    definition: ConditionDefinition
    value: int = 1
    # The key of the effect that gives or includes this condition. None if it comes from a trait or a counter level.
    effect_key: str | None = None
    is_trait: bool = False
    is_secret: bool = False
    # The condition that includes this one, if any.
    including_name: str = ""


def get_ending_event_name(event: str) -> str:
    """Return the entry of `ActiveConditions.names` that means that an effect ends on `event`."""
    return f"ends_on:{event}"


class ActiveConditions:
    """The active conditions of one combatant. Each counts once, however many effects give it."""

    def __init__(self, conditions: Sequence[ActiveCondition], ending_events: Sequence[str] = ()) -> None:
        unique_conditions: dict[tuple[str, bool], ActiveCondition] = {}
        for condition in conditions:
            previous = unique_conditions.get((condition.name, condition.is_trait))
            if not previous or _get_precedence(condition) >= _get_precedence(previous):
                unique_conditions[condition.name, condition.is_trait] = condition

        # Traits first, then effects in order of application.
        self.entries = tuple(unique_conditions.values())
        # A built-in trait is named `trait:NAME`, so that an effect with the same name does not fire its triggers.
        condition_names = (f"trait:{entry.name}" if entry.is_trait else entry.name for entry in self.entries)
        self.names = frozenset([*condition_names, *map(get_ending_event_name, ending_events)])

        incapacitating_entries = [entry for entry in self.entries if entry.definition.cannot_act]
        # The condition that prevents the combatant from acting, if any.
        self.incapacitating_condition = next(
            (entry.including_name or entry.name for entry in incapacitating_entries), None
        )
        self.can_sustain_effects = all(entry.definition.keeps_effects for entry in incapacitating_entries)


def _get_precedence(condition: ActiveCondition) -> tuple[bool, bool]:
    """Return a key that prefers an effect of the condition itself to an inclusion, then a public effect."""
    return bool(condition.effect_key and not condition.including_name), not condition.is_secret
