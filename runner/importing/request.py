"""A request as plain text, with no expression in it, and what is known of its reply."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from runner.spec.problems import BadInput

Pairs = list[tuple[str, str]]


@dataclass
class Reply:
    headers: Pairs = field(default_factory=list)
    text: str = ""


@dataclass
class Request:
    url: str
    method: str = "GET"
    headers: Pairs = field(default_factory=list)
    body: str | None = None
    multipart: Pairs = field(default_factory=list)
    user: str | None = None  # `name:password`, for basic authentication
    keys: Mapping[str, object] = field(default_factory=dict)  # more keys of `http`, such as `ok`
    pause_s: float = 0.0  # before it is sent
    reply: Reply | None = None
    recorded_cookies: str = ""  # not to be sent, but their values are credentials wherever they recur


def header(headers: Pairs, name: str) -> str | None:
    """`name` is in lower case."""
    return next((value for given, value in headers if given.lower() == name), None)


def site_of(url: str) -> str:
    """The scheme, host and port. A message never quotes the URL, which may hold a credential."""
    try:
        parts = urlsplit(url)
        is_valid = parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.scheme not in ("http", "https"):
        raise BadInput("a request's URL is not valid: it must be like http://127.0.0.1:8080/path, or start with https")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"
