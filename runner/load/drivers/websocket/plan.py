"""The runner's half of the `websocket` driver."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from runner.clients import http_keys
from runner.clients.http_encoding import credentials
from runner.clients.http_keys import long_form
from runner.clients.tls import Tls
from runner.clients.urls import Filled
from runner.expr import ExprError, to_text
from runner.load.drivers.base import Planner, PlannerContext
from runner.load.drivers.http.plan import urls_in
from runner.load.drivers.http.request import HttpRequest, Origin, Url, UrlPart
from runner.load.plan import Work
from runner.load.template import Varying, unbound, varies
from runner.masking.secrets import current_secrets
from runner.results.failures import Failure
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import folder_of, listed

TELL_THEM_APART = "write an `until` that only this operation's own reply meets, such as `value.id == op.seq`"

_SCHEME = re.compile(r"\s*ws(?=s?://)", re.IGNORECASE)
_OF_THE_UPGRADE = re.compile(r"upgrade|connection|sec-websocket-.*", re.IGNORECASE)


@dataclass(frozen=True)
class WebSocketSettings:
    """There is an origin and a handshake for each target. `send` is a bound document, or None to only listen."""

    origins: tuple[Origin, ...]
    handshakes: tuple[HttpRequest, ...]
    tls: Tls
    subprotocols: tuple[str, ...]
    send: object
    reads: frozenset[str]  # of the reply
    in_flow: bool


class WebSocketPlanner(Planner[object]):
    driver = "runner.load.drivers.websocket.driver:WebSocketDriver"
    places = ("load", "mix_entry", "flow_step")
    reply_keys = ("value", "status_code", "headers")
    gives_text = True
    schema = """
        doc: >
          Messages over a WebSocket that each worker keeps open. An operation sends one, and ends at the first reply or
          at the one that meets `until`. A URL to only listen to, or the long form.
        forms: {string: {}, array: {minItems: 1, items: {type: string}}, object: {is: load_websocket}}
    """
    definitions = """
        load_websocket:
          doc: A WebSocket and a message. The URL after its host, the query, headers, `auth` and `send` may read `op`.
          required: [url]
          properties:
            url:
              doc: A `ws` or `wss` URL, or a list of them. Sockets are spread over the list, skipping one that is down.
              forms: {string: {}, array: {minItems: 1, items: {type: string}}}
            send:
              doc: >
                The message. Text goes as text, bytes such as `payload()` as a binary message, and anything else as
                JSON. Without it an operation waits for what the server sends next.
            query: {doc: "Fields to add to the URL's query.", is: http_fields}
            headers: {doc: "Headers of the handshake, such as `Origin`.", is: text_map}
            auth: {doc: The handshake's `Authorization` header., is: http_auth}
            subprotocols:
              doc: Those to offer. The server must choose one of them.
              minItems: 1
              items:
                type: string
                pattern: '^[!#$%&''*+.^_`|~0-9A-Za-z-]+$'
                errorMessage: needs one name with no space or comma, such as graphql-ws
            tls: {doc: Settings for `wss` URLs., is: tls}
    """

    @property
    def in_parts(self) -> bool:
        return True

    def check(self, names: Names) -> None:
        keys = long_form(self.node)
        http_keys.check(self.node, names, self.folder)
        for name in keys["headers"] if isinstance(keys.get("headers"), Mapping) else ():
            with names.reporting(name):
                _check_header(name)
        for written in listed(keys["url"]) if names.certain else ():
            if (urls := names.known(written)) is not UNKNOWN:
                with names.reporting(written):
                    for url in () if isinstance(urls, Mapping) else urls_in(written, urls, names.settled):
                        _parsed(url)
            elif re.fullmatch(r"\$\{\{[^}]*\.addr\.\w+ *\}\}.*", written):
                names.problem(written, "an address is not a URL: put ws:// before it")

    def describe(self) -> str:
        first, *others = listed(long_form(self.node)["url"])
        url = re.sub(r"//[^/?#]*@", "//", to_text(first), count=1)
        return f"WebSocket {url} and {len(others)} more" if others else f"WebSocket {url}"

    def per_operation(self) -> Sequence[str]:
        return ("", "url", "query", "headers", "auth", "send")

    async def prepare(self, value: Any, ctx: PlannerContext) -> Work:
        keys = long_form(value)
        http_keys.require_consistent(unbound(keys))
        if isinstance(headers := keys.get("headers", {}), Varying):
            raise ExprError("`headers` must be a mapping as written: only its names and values may read `op`")
        for name in unbound(headers):
            _check_header(name)
        urls = [_parsed(url) for url in urls_in(long_form(self.node)["url"], keys["url"], ctx.scope)]
        if keys.get("tls") and not any(url.origin.secure for url in urls):
            raise ExprError(f"`tls` is given, but {urls[0].name} would not use it: start the URL with wss://")
        if (auth := keys.get("auth")) and not varies(auth):
            current_secrets().learn(credentials(auth)[0])
        settings = WebSocketSettings(
            origins=tuple(url.origin for url in urls),
            handshakes=tuple(HttpRequest.of(url, keys) for url in urls),
            tls=Tls.read(keys.get("tls"), folder_of(self.node, self.folder)) or Tls(),
            subprotocols=tuple(keys.get("subprotocols", ())),
            send=keys.get("send"),
            reads=self.use.reads,
            in_flow=self.use.in_flow,
        )
        return Work(settings, tuple(url.name for url in urls), in_parts=True)

    async def finish(self, summaries: Sequence[Any], ctx: PlannerContext) -> None:
        """A summary is the number of sockets on which a reply came after the last operation."""
        if any(summaries):
            raise Failure(
                "a WebSocket got more replies than it had sent messages, so an operation may have taken one that was "
                f"not its own, and its latency cannot be trusted: {TELL_THEM_APART}"
            )


def _check_header(name: str) -> None:
    if _OF_THE_UPGRADE.fullmatch(name):
        hint = ", and list them in `subprotocols`" if name.lower().endswith("protocol") else ""
        raise ExprError(f"the driver makes the upgrade itself: leave out the header {name}{hint}")


def _parsed(url: Sequence[UrlPart]) -> Url:
    """The handshake is an HTTP request, so its URL is read as one."""
    first, *rest = url
    start = first.text if isinstance(first, Filled) else first
    if not (isinstance(start, str) and _SCHEME.match(start)):
        raise ExprError("a WebSocket's URL must start with ws:// or wss://")
    start = _SCHEME.sub("http", start, count=1)
    try:
        parsed = Url.parse([Filled(start.encode()) if isinstance(first, Filled) else start, *rest])
    except ExprError as error:
        raise ExprError(re.sub(r"http(?=s?://)", "ws", str(error)).replace("in `path`", "after them")) from None
    return replace(parsed, name=parsed.name.replace("http", "ws", 1))
