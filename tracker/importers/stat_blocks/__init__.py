"""Importers for stat blocks copied from a book or a PDF, with one module per format."""
