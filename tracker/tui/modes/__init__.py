"""Input modes. The mode at the top of the screen's mode stack receives all input."""
