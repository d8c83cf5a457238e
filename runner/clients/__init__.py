"""Connections and their settings, shared by probes and load drivers."""
