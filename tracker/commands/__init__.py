"""The command language: its parser, command handlers and triggers."""
