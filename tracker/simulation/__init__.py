"""Probabilities, previews and fight simulations, all computed by executing the rules engine."""
