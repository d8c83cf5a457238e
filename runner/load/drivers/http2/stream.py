"""What a connection keeps of one request, whatever the request means."""


class Stream:
    """There is one for each worker, used again for each of its requests."""

    __slots__ = ("body", "dropped", "owed", "received", "stream", "unsent", "window")

    def __init__(self) -> None:
        self.body = b""  # of the request
        self.stream = 0  # its id
        self.unsent: memoryview | None = None
        self.dropped = 0  # what was still unsent when the stream ended
        self.window = 0  # for sending; kept only while something is unsent
        self.received = 0
        self.owed = 0  # received bytes for which the server has no new window yet
