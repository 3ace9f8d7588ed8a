"""The encounter draft, the turn order, and the scheduler that fires timers."""
