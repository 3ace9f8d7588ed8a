"""The command-line interface: option parsing and the subcommands of `tracker`."""
