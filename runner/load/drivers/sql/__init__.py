"""The `sql` driver. plan.py runs in the runner; driver.py, on the connections of pool.py, in each generator."""
