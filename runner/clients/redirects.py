"""The rules of `follow_redirects`, which probes and loads share. They are a browser's."""

STATUSES = frozenset({301, 302, 303, 307, 308})
MAX_REDIRECTS = 10

OF_THE_BODY = (b"content-length", b"content-type", b"content-encoding")  # headers that go when the body does
FOR_ONE_ORIGIN = (b"authorization", b"cookie", b"host")  # headers that another server is not sent


def becomes_get(status: int, method: bytes) -> bool:
    """Whether the next request is a GET without a body."""
    return (status == 303 and method != b"HEAD") or (status in (301, 302) and method == b"POST")
