"""A client that asks Sentinel for the primary, and keeps its connection until that fails, as most clients do."""

from redis import Redis, RedisError

TIMEOUT_S = 1


def connect(address):
    host, port = address
    return Redis(host, int(port), socket_timeout=TIMEOUT_S, retry=None)


class Add:
    """Adds `op.seq` to a set. The write counts as acknowledged once `replicas` replicas have it too."""

    def __init__(self, sentinel, replicas):
        self.sentinel, self.replicas, self.primary = sentinel.split(":"), replicas, None

    def __call__(self, op):
        if not self.primary:
            with connect(self.sentinel) as sentinel:
                host, port = sentinel.execute_command("SENTINEL", "get-master-addr-by-name", "main")
            self.primary = connect((host.decode(), port))
        try:
            # One pipeline, because WAIT covers only the writes of its own connection.
            _, copies = (
                self.primary.pipeline(transaction=False).sadd("added", op.seq).wait(self.replicas, 100).execute()
            )
            if copies < self.replicas:
                raise RedisError("no replica has the write")
        except RedisError:
            self.close()
            raise

    def close(self):
        if self.primary:
            self.primary.close()
        self.primary = None
