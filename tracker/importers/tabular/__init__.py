"""Importers for CSV files, workbooks and Markdown tables."""
