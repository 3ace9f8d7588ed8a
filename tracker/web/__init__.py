"""The web page for players, and its server."""
