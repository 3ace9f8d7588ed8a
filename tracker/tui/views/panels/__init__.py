"""The combatant panels: their layout, their content and their rendering."""
