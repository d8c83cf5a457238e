"""The client side of HTTP/2, which the `http` driver and the fast gRPC engine share."""
