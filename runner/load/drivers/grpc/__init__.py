"""The `grpc` driver.

plan.py runs in the runner. In a generator, engines.py chooses between general.py, on grpcio, and fast.py, which makes
unary calls over the HTTP/2 client in connection.py, frames.py and headers.py.
"""
