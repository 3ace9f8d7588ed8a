"""Parsing of command lines into `Command` objects."""
