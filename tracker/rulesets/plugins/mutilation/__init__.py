"""The mutilation plugin and its default configuration, `defaults.toml`."""
