"""Before anything starts: finding a scenario's mistakes, and settling its cells."""
