"""The `flow` and `mix` drivers, and `expect`. They send nothing themselves: each request is another driver's.

In the runner, plan.py has the planners, which check the YAML with checking.py and turn it into a Script with
building.py. In a generator, driver.py gives each operation to a User, who follows the Script.
"""
