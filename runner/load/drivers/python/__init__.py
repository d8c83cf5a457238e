"""The `python` driver."""
