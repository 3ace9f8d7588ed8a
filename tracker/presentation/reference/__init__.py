"""The entries of a ruleset that `lookup` prints. Their text is generated from the records that are played."""
