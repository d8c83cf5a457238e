"""`runner judge`: a stored run's journal, rewritten as it would be under other thresholds and further checks."""
