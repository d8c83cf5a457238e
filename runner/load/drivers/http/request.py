"""An HTTP/1.1 request as bytes: built once when it is constant, and with as little work as will do when it is not."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote_from_bytes, unquote_to_bytes, urlsplit

from runner.clients import urls
from runner.clients.http_encoding import Body, Slot, authorization, before_a_query, fields, header_value
from runner.clients.http_keys import default_method
from runner.expr import ExprError
from runner.expr.values import brief
from runner.load.template import Hole, Placeholder, Varying, joiner, json_pieces, pieces, to_bytes, unbound, varies

if TYPE_CHECKING:
    from runner.load.op import Op

Pieces = tuple[bytes | Placeholder, ...]
UrlPart = str | urls.Filled | Hole

EVENT_STREAM = "text/event-stream"

_TOKEN = re.compile(rb"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_URL = re.compile(r"(?P<scheme>https?)://(?P<authority>[^/?#]*)(?P<target>.*)", re.IGNORECASE | re.DOTALL)
_UNRESERVED = re.compile(rb"[A-Za-z0-9._~-]*").fullmatch
_HAVE_A_BODY = ("POST", "PUT", "PATCH")


@dataclass(frozen=True)
class Origin:
    host: str
    port: int
    secure: bool

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.secure else 'http'}://{host}:{self.port}"


@dataclass(frozen=True)
class Url:
    """`name` is the URL without its password, for the result. `target` is what follows the host."""

    name: str
    origin: Origin
    authority: str
    credentials: bytes | None
    target: Pieces

    @classmethod
    def parse(cls, url: Sequence[UrlPart], path: Sequence[UrlPart] = ()) -> "Url":
        """Raises ExprError."""
        given = [*_without_last_slash(url), *path] if path else url
        parts = _merged(urls.escaped(given))
        shown = urls.shown([_as_written(part) if isinstance(part, Hole) else part for part in given])
        start = _URL.match(parts[0]) if isinstance(parts[0], str) else None
        if len(parts) > 1 and not _host_is_constant(start, parts[1]):
            raise ExprError(
                f"the host of {brief(shown)} reads `op`, but connections are made beforehand: list the hosts in "
                "`url`, and put what varies in `path`"
            )
        if not start:
            raise ExprError(f"{brief(shown)} is not an HTTP URL: start it with http:// or https://")
        try:
            split = urlsplit(f"//{start['authority']}")
            host, port = (split.hostname or "").encode("idna").decode(), split.port
        except ValueError:
            host, port = "", None
        if not re.fullmatch(r"[\w.:%-]+", host) or port == 0:
            raise ExprError(f"{brief(shown)} has no valid host and port: write it like http://127.0.0.1:8080/path")
        secure = start["scheme"].lower() == "https"
        authority = f"[{host}]" if ":" in host else host
        if port:
            authority += f":{port}"
        credentials = unquote_to_bytes(f"{split.username}:{split.password or ''}") if split.username else None
        default_port = 443 if secure else 80
        origin = Origin(host, port or default_port, secure)
        return cls(shown, origin, authority, credentials, tuple(_target([start["target"], *parts[1:]], origin)))


@dataclass(frozen=True)
class HttpRequest:
    """`head` ends before the blank line, and before `Content-Length` if there is a `body`."""

    head: Pieces
    body: Pieces | None

    @classmethod
    def of(cls, url: Url, keys: Mapping[str, Any], encoded: Body | None = None) -> "HttpRequest":
        """From the driver's bound keys. `encoded` is their `form`, `multipart` or `body_file`. Raises ExprError."""
        method, body = method_of(keys), None
        defaults: dict[str, object] = {"Host": url.authority, "User-Agent": "runner", "Accept": "*/*"}
        if keys.get("events"):
            defaults |= {"Accept": EVENT_STREAM, "Cache-Control": "no-cache"}
        if url.credentials:
            defaults["Authorization"] = f"Basic {base64.b64encode(url.credentials).decode()}"
        if "auth" in keys:
            defaults["Authorization"] = authorization(keys["auth"])
        if keys.get("keep_alive") is False:
            defaults["Connection"] = "close"
        if encoded:
            body = tuple(_compiled(encoded.run))
            if encoded.content_type:
                defaults["Content-Type"] = encoded.content_type
        elif "json" in keys:
            body, defaults["Content-Type"] = tuple(json_pieces(keys["json"])), "application/json"
        elif "body" in keys or method in _HAVE_A_BODY or isinstance(method, Varying):
            body = tuple(pieces(keys.get("body", ""), to_bytes))
        verb = Placeholder(method, _method) if isinstance(method, Varying) else _method(method)
        head: list[bytes | Placeholder] = [
            verb,
            b" ",
            *_with_query(url.target, keys.get("query", {})),
            b" HTTP/1.1\r\n",
        ]
        given = keys.get("headers", {})
        replaced = {name.lower() for name in given if isinstance(name, str)}
        headers = {name: value for name, value in defaults.items() if name.lower() not in replaced} | given
        fixed = frozenset(name.lower() for name in headers if isinstance(name, str))
        for name, value in headers.items():
            if isinstance(name, Varying):
                head.append(Placeholder(name, partial(_varying_name, fixed)))
            else:
                head.append(header_name(name))
            text = (
                _compiled([value]) if isinstance(value, Slot) else pieces(value, partial(header_value, unbound(name)))
            )
            head += [b": ", *text, b"\r\n"]
        return cls(tuple(head), body)

    def constant(self) -> tuple[bytes, int] | None:
        """What `maker` would always give, if nothing varies."""
        if any(isinstance(piece, Placeholder) for piece in (*self.head, *(self.body or ()))):
            return None
        no_op: Any = None
        return self.maker()(no_op)

    def maker(self) -> Callable[["Op"], tuple[bytes, int]]:
        """A function that gives an operation's request, and the size of its body."""
        if self.body is None:
            whole = joiner([*self.head, b"\r\n"])
            return lambda op: (whole(op), 0)
        head, body = joiner([*self.head, b"Content-Length: "]), joiner(self.body)

        def make(op: "Op") -> tuple[bytes, int]:
            size = len(content := body(op))
            return b"%b%d\r\n\r\n%b" % (head(op), size, content), size

        return make


def method_of(keys: Mapping[str, object]) -> str | Varying:
    method = keys.get("method", default_method(keys))
    return method if isinstance(method, Varying) else _method(method).decode()


def header_name(name: str) -> bytes:
    if not _TOKEN.fullmatch(name.encode()):
        raise ExprError(f"{brief(name)} cannot be a header's name: use letters, digits and hyphens")
    if name.lower() in ("content-length", "transfer-encoding"):
        raise ExprError(f"the driver frames the body itself: leave out the header {name}")
    return name.encode()


def _varying_name(fixed: frozenset[str], value: object) -> bytes:
    name = to_bytes(value).decode(errors="replace")
    if name.lower() in fixed:
        raise ExprError(f"a header's name that reads `op` gave {brief(name)}, which every request has already")
    return header_name(name)


def _compiled(run: Iterable[bytes | Slot]) -> Iterator[bytes | Placeholder]:
    for each in run:
        if isinstance(each, bytes):
            yield each
        else:
            yield Placeholder(each.value, each.encode) if varies(each.value) else each.encode(each.value)


def _with_query(target: Pieces, query: object) -> Pieces:
    if not (added := tuple(_compiled(fields(query)))):
        return target
    holes = [piece.content for piece in target if isinstance(piece, Placeholder)]
    if all(isinstance(hole, Hole) and hole.whole_number for hole in holes):
        sample = b"".join(piece if isinstance(piece, bytes) else b"0" for piece in target)
        return (*target, before_a_query(sample).removeprefix(sample), *added)
    # A value may bring a query of its own, so only the finished target tells whether `?` or `&` comes next.
    values = [Varying((hole,), _as_written(hole)) for hole in holes if isinstance(hole, Hole)]
    return (Placeholder(values, partial(_target_before_a_query, target)), *added)


def _target_before_a_query(target: Pieces, values: Any) -> bytes:
    in_turn = iter(values)
    return before_a_query(
        b"".join([each if isinstance(each, bytes) else each.encode(next(in_turn)) for each in target])
    )


def _method(value: object) -> bytes:
    method = to_bytes(value).upper()
    if not _TOKEN.fullmatch(method) or method == b"CONNECT":
        raise ExprError(f"{brief(value)} is not a method that a load can send: write one like GET or POST")
    return method


def _as_written(hole: Hole) -> str:
    return f"${{{{ {hole.expression.source} }}}}"


def _without_last_slash(url: Sequence[UrlPart]) -> Sequence[UrlPart]:
    match url:
        case [*start, str() as last]:
            return [*start, last.rstrip().rstrip("/")]
        case [*start, urls.Filled() as value]:
            return [*start, urls.Filled(value.data.rstrip().rstrip(b"/"))]
    return url


def _merged(parts: Sequence[str | Hole]) -> list[str | Hole]:
    """With neighbouring constants joined, and no space around the whole."""
    merged: list[str | Hole] = []
    for part in parts:
        if merged and isinstance(part, str) and isinstance(merged[-1], str):
            merged[-1] += part
        else:
            merged.append(part)
    if merged and isinstance(merged[0], str):
        merged[0] = merged[0].lstrip()
    if merged and isinstance(merged[-1], str):
        merged[-1] = merged[-1].rstrip()
    return merged or [""]


def _host_is_constant(start: re.Match[str] | None, following: str | Hole) -> bool:
    """`start` is the URL up to the first part that reads `op`, which is `following`."""
    if not start:
        return False
    if start["target"]:
        return True
    # What comes straight after the host may be a whole path, as in `http://host${{ op.row.path }}`.
    host_looks_whole = re.search(r"[\w\]]$", start["authority"]) is not None
    return host_looks_whole and isinstance(following, Hole) and not following.whole_number


def _target(parts: list[str | Hole], origin: Origin) -> Iterator[bytes | Placeholder]:
    so_far = ""
    for n, part in enumerate(parts):
        if isinstance(part, Hole):
            escape = urls.escape_between(so_far, urls.written_in(parts[n + 1 :]))
            if not so_far:
                yield Placeholder(part, partial(_whole_target, escape, origin))
            elif part.late:  # it may come from a reply, which must not be able to choose another path
                is_segment = "?" not in so_far and so_far.endswith("/")
                yield Placeholder(part, _as_segment if is_segment else _as_data)
            else:
                yield Placeholder(part, partial(_in_url, escape))
            so_far += "x"
            continue
        text, fragment, _ = part.partition("#")
        next_part_is_the_path = not part and len(parts) > 1
        if n == 0 and not text.startswith("/") and not next_part_is_the_path:
            text = f"/{text}"
        yield urls.as_target(text.encode())
        so_far += text
        if fragment:
            return


def _in_url(escape: urls.Escape, value: object) -> bytes:
    return escape(to_bytes(value))


def _as_data(value: object) -> bytes:
    data = to_bytes(value)
    return data if _UNRESERVED(data) else quote_from_bytes(data, safe="").encode()


def _as_segment(value: object) -> bytes:
    if type(value) is int:
        return b"%d" % value
    if (data := _as_data(value)) in (b"", b".", b".."):  # `/items/` and `/items/..` are other resources
        raise ExprError(f"{brief(value)} cannot stand in a URL's path, where it would name something else")
    return data


def _whole_target(escape: urls.Escape, origin: Origin, value: object) -> bytes:
    """A whole URL, such as a reply's link, stands for its path if it is on that server."""
    target = to_bytes(value)
    if not target.startswith(b"/") and (url := _URL.match(target.decode(errors="replace"))):
        if Url.parse([f"{url['scheme']}://{url['authority']}"]).origin.url != origin.url:
            raise ExprError(f"{brief(value)} is not on {origin.url}, and a load cannot choose its server as it goes")
        target = url["target"].encode() or b"/"
    if not target.startswith(b"/"):
        raise ExprError(f"what follows the URL's host must start with /, and {brief(value)} does not")
    return escape(target)
