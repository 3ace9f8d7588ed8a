"""The GM's side of the players' web page: server control and seat management."""
