"""Recaps of a campaign, formatted as a document or as chat posts."""
