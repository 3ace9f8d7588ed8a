"""The terminal user interface: the GM's screen and the players' screen."""
