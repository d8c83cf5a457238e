"""The `grpc` driver.

plan.py runs in the runner. It chooses the generator's half: general.py or streamed.py, on grpcio, or fast.py, which
makes unary calls over the runner's own HTTP/2 client.
"""
