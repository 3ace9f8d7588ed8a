"""The `DamageInstance` type, which hook handlers transform before the damage is applied."""

from msgspec import Struct
from msgspec.structs import replace


class DamageInstance(Struct, frozen=True, gc=False):
    """Damage to apply to one combatant: a hit or, if `hp_loss_cause` is set, a direct loss of HP."""

    amount: int
    hp_loss_cause: str = ""
    # Pairs of (damage type, amount), where "" means untyped. Empty if no part has a type.
    parts: tuple[tuple[str, int], ...] = ()
    is_temporary: bool = False
    ignores_armor: bool = False
    is_critical: bool = False
    tags: tuple[str, ...] = ()
    # 0 unless the damage comes from an attack.
    attacker_id: int = 0
    # The facts of that attack, for the predicates of the target's modifiers.
    facts: frozenset[str] = frozenset()

    @property
    def is_hit(self) -> bool:
        return not self.hp_loss_cause

    def get_amount_of_type(self, damage_type: str) -> int:
        return sum(amount for part_type, amount in self.parts if part_type == damage_type)

    def with_parts(self, parts: list[tuple[str, int]]) -> DamageInstance:
        """Return a copy with `parts`, and with their sum as its amount."""
        return replace(self, amount=sum(amount for _damage_type, amount in parts), parts=tuple(parts))

    def with_reduction(self, reduction: int) -> DamageInstance:
        """Return a copy with `reduction` subtracted from the parts, in order."""
        parts = []
        for damage_type, amount in self.parts or (("", self.amount),):
            parts.append((damage_type, max(0, amount - reduction)))
            reduction = max(0, reduction - amount)
        return self.with_parts(parts)

    def with_percentage(self, percent: int) -> DamageInstance:
        """Return a copy with each part scaled to `percent`, rounded down."""
        parts = self.parts or (("", self.amount),)
        return self.with_parts([(damage_type, amount * percent // 100) for damage_type, amount in parts])

    def with_amount(self, amount: int) -> DamageInstance:
        """Return a copy that totals `amount`. An increase is added to the first part."""
        increase = amount - self.amount
        if increase <= 0:
            return self.with_reduction(-increase)
        (first_type, first_amount), *other_parts = self.parts or (("", self.amount),)
        return self.with_parts([(first_type, first_amount + increase), *other_parts])
