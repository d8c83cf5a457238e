"""What an expression can call: filters, tests, parsers and patterns."""
