"""Turning requests that were recorded elsewhere into a scenario. Nothing here runs or evaluates what it reads."""
