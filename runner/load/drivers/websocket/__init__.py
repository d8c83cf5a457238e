"""The `websocket` driver.

plan.py runs in the runner. In a generator, driver.py gives each worker a socket, on which exchange.py pairs what is
sent with what comes back. opening.py makes the handshake, and connection.py reads messages.
"""
