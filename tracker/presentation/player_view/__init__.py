"""The subset of the game state that players may see."""
