"""Importers for JSON exported by other tools. Each format has a module that defines a `tool_format.ToolFormat`."""
