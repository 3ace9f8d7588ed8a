"""The encounter browser and the file operations that it offers."""
