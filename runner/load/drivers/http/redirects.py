"""The request that follows a redirect, as a browser would make it."""

from urllib.parse import urljoin

from runner.clients.redirects import FOR_ONE_ORIGIN, OF_THE_BODY, becomes_get
from runner.load.drivers.http.request import Origin, Url
from runner.load.template import joiner


def redirected(request: bytes, origin: Origin, status: int, location: str) -> tuple[bytes, Origin]:
    """Raises ExprError or ValueError if `location` is no HTTP URL."""
    head, _, body = request.partition(b"\r\n\r\n")
    request_line, *headers = head.split(b"\r\n")
    method, target, _ = request_line.split(b" ")
    url = Url.parse([urljoin(origin.url + target.decode("latin-1"), location)])
    if becomes_get(status, method):
        method, body, headers = b"GET", b"", _without(headers, OF_THE_BODY)
    if url.origin.url == origin.url:
        following = origin
    else:
        following = url.origin
        headers = [b"Host: " + url.authority.encode(), *_without(headers, FOR_ONE_ORIGIN)]
    request_line = b"%b %b HTTP/1.1" % (method, joiner(url.target)(None))  # type: ignore[arg-type]
    return b"\r\n".join([request_line, *headers, b"", body]), following


def _without(headers: list[bytes], names: tuple[bytes, ...]) -> list[bytes]:
    return [line for line in headers if line.partition(b":")[0].lower() not in names]
