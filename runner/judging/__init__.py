"""What a run's records mean: pure functions of Results, which read no files and show nothing."""
