"""While a run goes on: its cells, and the interpreter of their steps."""
