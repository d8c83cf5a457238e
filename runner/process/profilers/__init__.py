"""The outside programs that sample a process tree's stacks, and running one of them."""
