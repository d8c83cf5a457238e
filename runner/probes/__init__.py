"""Probes: one form for reading the system under test in `ready`, `scrape`, `wait`, `request` and `meter`."""
