"""The optional rule plugins, one per module. Only `tracker.rulesets.registry` imports them."""
