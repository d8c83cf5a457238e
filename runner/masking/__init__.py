"""Knowing a secret, and keeping it out of what is written."""
