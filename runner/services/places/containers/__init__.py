"""Instances in containers. This runs in an agent, which outlives a killed runner for long enough to remove them."""
