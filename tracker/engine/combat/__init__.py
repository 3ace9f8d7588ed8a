"""Combat rules shared by every ruleset: turns, checks, attacks, damage, conditions, counters and rest."""
