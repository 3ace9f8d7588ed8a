"""Access to the user's files: saves, settings, themes and house rules."""
