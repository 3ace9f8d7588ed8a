"""Save files, their history files, and autosave."""
