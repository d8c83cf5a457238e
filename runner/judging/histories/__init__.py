"""Whether a history of operations is one that a correct system could have given."""
