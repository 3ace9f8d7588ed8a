"""Translatable messages and alias tables."""
