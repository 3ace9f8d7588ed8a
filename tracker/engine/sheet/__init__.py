"""The resolution of a combatant's sheet from its layers."""
