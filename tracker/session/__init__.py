"""A game combined with the user's files: the common entry point of scripts and the TUI."""
