"""A run from start to end: validation, the plan, cells, the interpreter, signals, resume."""
