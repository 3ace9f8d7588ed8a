"""Parsers for fifth-edition stat block prose (2014 and 2024, English and French), shared by all importers."""
