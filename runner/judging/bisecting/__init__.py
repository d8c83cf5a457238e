"""Finding the commit at which a value got worse or a check began to fail, from noisy cells and with no I/O."""
