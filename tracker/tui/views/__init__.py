"""Views that render state as styled lines, without modifying the game state."""
