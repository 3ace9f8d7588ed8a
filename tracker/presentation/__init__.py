"""Descriptions of events and game state, and their translation into English and French."""
