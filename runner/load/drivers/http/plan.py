"""The runner's half of the `http` driver."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from runner.clients import http_keys
from runner.clients.http_encoding import body_of, credentials
from runner.clients.http_keys import default_method, long_form
from runner.clients.tls import Tls
from runner.clients.urls import Filled
from runner.expr import ExprError, Scope, has_expression, split, to_text
from runner.load.drivers.base import Planner, PlannerContext
from runner.load.drivers.http.request import HttpRequest, Origin, Url, UrlPart, header_name, method_of
from runner.load.plan import Work
from runner.load.template import Hole, Varying, hole_of, is_varying, reads_any, unbound, varies
from runner.masking.secret_names import is_secret_in_query
from runner.masking.secrets import MASK, current_secrets
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import folder_of, listed

_FILE_VARIES = "a part's `file` is read once, so it cannot vary between operations; its `name` and `type` can"
_DRIVERS = {  # by version, and by whether replies matter
    (1, False): "runner.load.drivers.http.driver:HttpDriver",
    (1, True): "runner.load.drivers.http.browser:BrowserDriver",
    (2, False): "runner.load.drivers.http.h2_driver:Http2Driver",
    (2, True): "runner.load.drivers.http.h2_driver:Http2BrowserDriver",
}


@dataclass(frozen=True)
class HttpSettings:
    """There is an origin and a request for each target."""

    origins: tuple[Origin, ...]
    requests: tuple[HttpRequest, ...]
    ok: frozenset[int]
    tls: Tls
    heads: bool  # whether a request may be a HEAD
    keep_alive: bool
    follow_redirects: bool
    in_flow: bool
    reads: frozenset[str]  # of the reply
    unix: str | None
    varying_auth: object  # the bound `auth`, if it differs between operations, so that the runner cannot mask it
    version: int = 1
    events: bool = False


def urls_in(written: object, bound: Any, scope: Scope) -> list[list[UrlPart]]:
    """The parts of each URL in `url`."""
    if isinstance(written, list):
        return [url for one, value in zip(written, bound, strict=True) for url in urls_in(one, value, scope)]
    if isinstance(bound, Varying) or (isinstance(written, str) and len(split(written)) > 1):
        return [_parts(written, bound, scope)]
    return [[to_text(url)] for url in listed(bound)]


def _parts(written: object, bound: object, scope: Scope) -> list[UrlPart]:
    """From the text as written, since the bound one does not tell a value from what stands around it."""
    if not isinstance(written, str):
        return [to_text(bound)]
    parts: list[UrlPart] = []
    for part in split(written):
        if isinstance(part, str):
            parts.append(part)
        else:
            parts.append(hole_of(part, scope) if is_varying(part, scope) else Filled.of(part, scope))
    return parts


def _file_varies(part: object) -> bool:
    return isinstance(part, Mapping) and varies(part["file"])


def _query_in_words(query: object) -> str:
    """Unescaped, so that an expression can be read and a secret be found."""
    if not isinstance(query, Mapping):
        return to_text(query)
    pairs = ((to_text(name), item) for name, value in query.items() for item in listed(value))
    return "&".join(f"{name}={MASK if is_secret_in_query(name) else to_text(item)}" for name, item in pairs)


class HttpPlanner(Planner[object]):
    driver = _DRIVERS[1, False]
    places = ("load", "mix_entry", "flow_step")
    reply_keys = ("value", "status_code", "headers")
    gives_text = True
    message_keys = ("event", "event_id")
    schema = """
        doc: HTTP requests over connections that are kept alive. A URL to GET, or the long form.
        forms: {string: {}, array: {minItems: 1, items: {type: string}}, object: {is: load_http}}
    """
    definitions = """
        load_http:
          doc: An HTTP request. The URL after its host, the method, query, headers, `auth` and body may read `op`.
          extends: http_request
          required: [url]
          properties:
            url:
              doc: A URL or a list of them. Operations rotate over the list, skipping one that is down.
              forms: {string: {}, array: {minItems: 1, items: {type: string}}}
            path:
              doc: "Added to the end of each URL, so that one path which reads `op` can serve a list of hosts."
              type: string
            events:
              doc: "The reply is server-sent events, each of which is a message. Then `ok` is 200 by default."
              type: boolean
            ok:
              doc: "The statuses that are a success, such as `200`, `2xx` or a list. The default is any below 400."
              forms: {string number: {is: http_status}, array: {minItems: 1, items: {is: http_status}}}
    """

    @property
    def in_parts(self) -> bool | None:
        events = self.node.get("events", False) if isinstance(self.node, Mapping) else False
        return None if has_expression(events) else bool(events)

    def input_files(self) -> Iterable[str]:
        return http_keys.files_of(self.node)

    def check(self, names: Names) -> None:
        keys = long_form(self.node)
        http_keys.check(self.node, names, self.folder)
        for file in http_keys.files_of_parts(self.node):
            if reads_any(file, ["op"]):
                names.problem(file, _FILE_VARIES)
        for name in keys["headers"] if isinstance(keys.get("headers"), Mapping) else ():
            with names.reporting(name):
                if not has_expression(name):
                    header_name(name)
                elif names.certain and (known := names.known(name)) is not UNKNOWN:
                    header_name(to_text(known))
        if not names.certain:
            return
        if (method := names.known(keys.get("method", "GET"))) is not UNKNOWN:
            with names.reporting(keys.get("method")):
                method_of({"method": method})
        for written in listed(keys["url"]):
            if (urls := names.known(written)) is not UNKNOWN:
                with names.reporting(written):
                    for url in () if isinstance(urls, Mapping) else urls_in(written, urls, names.settled):
                        Url.parse(url)
            elif re.fullmatch(r"\$\{\{[^}]*\.addr\.\w+ *\}\}.*", written):
                names.problem(written, "an address is not a URL: put http:// before it")

    def describe(self) -> str:
        keys = long_form(self.node)
        first, *others = listed(keys["url"])
        method = keys.get("method", default_method(keys))
        url = re.sub(r"//[^/?#]*@", "//", to_text(first), count=1) + to_text(keys.get("path", ""))
        if keys.get("query"):
            url += ("&" if "?" in url else "?") + _query_in_words(keys["query"])
        if others:
            url += f" and {len(others)} more"
        if http_keys.is_http2(keys):
            url += " over HTTP/2"
        return f"{method} {url} through {to_text(keys['unix'])}" if "unix" in keys else f"{method} {url}"

    def per_operation(self) -> Sequence[str]:
        return ("", "url", "path", "method", "query", "headers", "auth", "body", "json", "form", "multipart")

    async def prepare(self, value: Any, ctx: PlannerContext) -> Work:
        keys = long_form(value)
        http_keys.require_consistent(unbound(keys))
        if isinstance(parts := keys.get("multipart"), Mapping) and any(map(_file_varies, parts.values())):
            raise ExprError(_FILE_VARIES)
        if isinstance(headers := keys.get("headers", {}), Varying):
            raise ExprError("`headers` must be a mapping as written: only its names and values may read `op`")
        written = long_form(self.node)
        path = _parts(written.get("path"), keys["path"], ctx.scope) if keys.get("path") else []
        urls = [Url.parse(self._on_a_server(url), path) for url in urls_in(written["url"], keys["url"], ctx.scope)]
        if keys.get("tls") and not keys.get("follow_redirects") and not any(url.origin.secure for url in urls):
            raise ExprError(f"`tls` is given, but {urls[0].name} would not use it: start the URL with https://")
        method, folder, auth = method_of(keys), folder_of(self.node, self.folder), keys.get("auth")
        body = body_of(keys, written, folder)
        if auth and not varies(auth):
            current_secrets().learn(credentials(auth)[0])
        settings = HttpSettings(
            origins=tuple(url.origin for url in urls),
            requests=tuple(HttpRequest.of(url, keys, body) for url in urls),
            ok=http_keys.statuses(keys.get("ok", 200 if keys.get("events") else ["2xx", "3xx"])),
            tls=Tls.read(keys.get("tls"), folder) or Tls(),
            heads=method == "HEAD" or isinstance(method, Varying),
            keep_alive=keys.get("keep_alive", True)
            and not any(
                (str(name).lower(), str(text).lower()) == ("connection", "close")
                for name, text in unbound(headers).items()
            ),
            follow_redirects=bool(keys.get("follow_redirects")),
            in_flow=self.use.in_flow,
            reads=self.use.reads,
            unix=http_keys.socket_path(keys, folder),
            varying_auth=auth if varies(auth) else None,
            version=2 if http_keys.is_http2(keys) else 1,
            events=bool(keys.get("events")),
        )
        browses = settings.in_flow or bool(settings.reads) or settings.follow_redirects or settings.events
        self.driver = _DRIVERS[settings.version, browses]
        return Work(settings, tuple(url.name for url in urls), in_parts=settings.events)

    def _on_a_server(self, url: list[UrlPart]) -> list[UrlPart]:
        """A link that a reply gave is taken to be on the server of the request before."""
        is_a_link = isinstance(url[0], Hole) and url[0].late
        return [self.use.last_origin, *url] if is_a_link and self.use.last_origin else url
