"""Importers for rosters, stat blocks and files exported by other tools."""
