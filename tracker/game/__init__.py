"""The game state, its history, and the execution and replay of commands."""
