"""Spawning, signalling and reaping. Nothing that is started here outlives the runner."""
