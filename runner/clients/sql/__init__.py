"""PostgreSQL, for the `sql` driver and probe. keys.py reads the YAML; only session.py imports asyncpg."""
