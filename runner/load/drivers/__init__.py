"""One driver per protocol. base.py has the interface, and table.py the list."""
