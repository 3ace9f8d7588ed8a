"""Commands that need files, the history or the simulator."""
