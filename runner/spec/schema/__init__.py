"""The schema of a scenario, which is the one definition of its shape."""
