"""The runner's half of the `http` driver."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from runner.clients.tls import Tls
from runner.clients.urls import Filled
from runner.expr import ExprError, Scope, has_expression, split, to_text
from runner.load.drivers.base import Planner, PlannerContext
from runner.load.drivers.http.request import HttpRequest, Origin, Url, UrlPart, header_name, method_of
from runner.load.plan import Work
from runner.load.template import Hole, Varying, hole_of, is_varying, unbound
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import folder_of, key_of, listed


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


def _long_form(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {"url": value}


def _urls(written: object, bound: Any, scope: Scope) -> list[list[UrlPart]]:
    """The parts of each URL in `url`."""
    if isinstance(written, list):
        return [url for one, value in zip(written, bound, strict=True) for url in _urls(one, value, scope)]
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


class HttpPlanner(Planner[object]):
    driver = "runner.load.drivers.http.driver:HttpDriver"
    places = ("load", "mix_entry", "flow_step")
    reply_keys = ("value", "status_code", "headers")
    gives_text = True
    schema = """
        doc: HTTP/1.1 requests over connections that are kept alive. A URL to GET, or the long form.
        forms: {string: {}, array: {minItems: 1, items: {type: string}}, object: {is: load_http}}
    """
    definitions = """
        load_http:
          doc: An HTTP request. The URL after its host, the method, the headers and the body may read `op`.
          required: [url]
          properties:
            url:
              doc: A URL or a list of them. Operations rotate over the list, skipping one that is down.
              forms: {string: {}, array: {minItems: 1, items: {type: string}}}
            path:
              doc: "Added to the end of each URL, so that one path which reads `op` can serve a list of hosts."
              type: string
            method: {doc: "The default is GET, or POST with `body` or `json`.", type: string}
            headers: {doc: "Request headers. They replace the defaults, such as `Host`.", is: text_map}
            body: {doc: "The body, as text or bytes.", is: text}
            json: {doc: "In place of `body`: any value, sent as JSON."}
            ok:
              doc: The status or statuses that are a success. The default is any below 400.
              forms:
                number: {type: integer, minimum: 200, maximum: 599}
                array: {minItems: 1, items: {type: integer, minimum: 200, maximum: 599}}
            follow_redirects: {doc: Follow up to 10. They are all one request., type: boolean, default: false}
            tls: {doc: Settings for `https` URLs., is: tls}
    """

    def check(self, names: Names) -> None:
        keys = _long_form(self.node)
        if "body" in keys and "json" in keys:
            names.problem(key_of(dict(keys), "json"), "a request has both `body` and `json`: keep one")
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
                    for url in () if isinstance(urls, Mapping) else _urls(written, urls, names.settled):
                        Url.parse(url)
            elif re.fullmatch(r"\$\{\{[^}]*\.addr\.\w+ *\}\}.*", written):
                names.problem(written, "an address is not a URL: put http:// before it")

    def describe(self) -> str:
        keys = _long_form(self.node)
        first, *others = listed(keys["url"])
        method = keys.get("method", "POST" if "body" in keys or "json" in keys else "GET")
        url = re.sub(r"//[^/?#]*@", "//", to_text(first), count=1) + to_text(keys.get("path", ""))
        return f"{method} {url} and {len(others)} more" if others else f"{method} {url}"

    def per_operation(self) -> Sequence[str]:
        return ("", "url", "path", "method", "headers", "body", "json")

    async def prepare(self, value: Any, ctx: PlannerContext) -> Work:
        keys = _long_form(value)
        if "body" in keys and "json" in keys:
            raise ExprError("a request has both `body` and `json`: keep one")
        if isinstance(headers := keys.get("headers", {}), Varying):
            raise ExprError("`headers` must be a mapping as written: only its names and values may read `op`")
        written = _long_form(self.node)
        path = _parts(written.get("path"), keys["path"], ctx.scope) if keys.get("path") else []
        urls = [Url.parse(self._on_a_server(url), path) for url in _urls(written["url"], keys["url"], ctx.scope)]
        if keys.get("tls") and not any(url.origin.secure for url in urls):
            raise ExprError(f"`tls` is given, but {urls[0].name} would not use it: start the URL with https://")
        method = method_of(keys)
        settings = HttpSettings(
            origins=tuple(url.origin for url in urls),
            requests=tuple(HttpRequest.of(url, keys) for url in urls),
            ok=frozenset(map(int, listed(keys.get("ok"))) if "ok" in keys else range(200, 400)),
            tls=Tls.read(keys.get("tls"), folder_of(self.node, self.folder)) or Tls(),
            heads=method == "HEAD" or isinstance(method, Varying),
            keep_alive=not any(
                (str(name).lower(), str(text).lower()) == ("connection", "close")
                for name, text in unbound(headers).items()
            ),
            follow_redirects=bool(keys.get("follow_redirects")),
            in_flow=self.use.in_flow,
            reads=self.use.reads,
        )
        if settings.in_flow or settings.reads or settings.follow_redirects:
            self.driver = "runner.load.drivers.http.browser:BrowserDriver"
        return Work(settings, tuple(url.name for url in urls))

    def _on_a_server(self, url: list[UrlPart]) -> list[UrlPart]:
        """A link that a reply gave is taken to be on the server of the request before."""
        is_a_link = isinstance(url[0], Hole) and url[0].late
        return [self.use.last_origin, *url] if is_a_link and self.use.last_origin else url
