"""Reusable UI components that do not depend on Textual."""
