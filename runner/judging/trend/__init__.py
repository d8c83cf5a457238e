"""Values over many runs: which runs form a series, and where a series steps."""
