"""The verbs: one file for each, or for each family."""
