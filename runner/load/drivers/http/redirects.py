"""The request that follows a redirect, as a browser would make it."""

from urllib.parse import urljoin

from runner.load.drivers.http.request import Origin, Url
from runner.load.template import joiner

STATUSES = frozenset({301, 302, 303, 307, 308})
MAX_REDIRECTS = 10

_OF_THE_BODY = (b"content-length", b"content-type", b"content-encoding")
_FOR_ONE_ORIGIN = (b"authorization", b"cookie", b"host")


def redirected(request: bytes, origin: Origin, status: int, location: str) -> tuple[bytes, Origin]:
    """Raises ExprError or ValueError if `location` is no HTTP URL."""
    head, _, body = request.partition(b"\r\n\r\n")
    request_line, *headers = head.split(b"\r\n")
    method, target, _ = request_line.split(b" ")
    url = Url.parse([urljoin(origin.url + target.decode("latin-1"), location)])
    if (status == 303 and method != b"HEAD") or (status in (301, 302) and method == b"POST"):
        method, body, headers = b"GET", b"", _without(headers, _OF_THE_BODY)
    if url.origin.url == origin.url:
        following = origin
    else:
        following = url.origin
        headers = [b"Host: " + url.authority.encode(), *_without(headers, _FOR_ONE_ORIGIN)]
    request_line = b"%b %b HTTP/1.1" % (method, joiner(url.target)(None))  # type: ignore[arg-type]
    return b"\r\n".join([request_line, *headers, b"", body]), following


def _without(headers: list[bytes], names: tuple[bytes, ...]) -> list[bytes]:
    return [line for line in headers if line.partition(b":")[0].lower() not in names]
