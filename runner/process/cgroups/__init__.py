"""Limits on CPU time and memory, by cgroups of version 1 or 2. An agent imports all of this."""
