"""A run from start to end: validation, the plan, cells, the interpreter and its control verbs, signals, resume."""
