"""A load's side in the runner's own process: it starts generators, and merges what they report."""
