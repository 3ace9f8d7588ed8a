"""The modes that read a command, confirm it, execute it and show its reply."""
