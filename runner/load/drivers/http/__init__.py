"""The `http` driver."""
