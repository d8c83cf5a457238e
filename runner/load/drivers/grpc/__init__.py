"""The `grpc` driver.

plan.py runs in the runner. It chooses the generator's half: general.py, on grpcio, or fast.py, which makes
unary calls over the HTTP/2 client in connection.py, frames.py and headers.py.
"""
