"""The runner's half of the `http` driver."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from runner.clients.tls import Tls
from runner.expr import ExprError, to_text
from runner.expr.shapes import Shape
from runner.load.drivers.base import Cell, Planner
from runner.load.drivers.http_request import Origin, Request, Url, header_name, method_of
from runner.load.plan import Work
from runner.load.template import Varying
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import folder_of, key_of, listed


@dataclass(frozen=True)
class Settings:
    """There is an origin and a request for each target."""

    origins: tuple[Origin, ...]
    requests: tuple[Request, ...]
    ok: frozenset[int]
    tls: Tls
    heads: bool  # whether a request may be a HEAD
    keep_alive: bool


def _long_form(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {"url": value}


class HttpPlanner(Planner):
    def check(self, names: Names) -> Mapping[str, Shape]:
        keys = _long_form(self.node)
        if "body" in keys and "json" in keys:
            names.problem(key_of(dict(keys), "json"), "a request has both `body` and `json`: keep one")
        for name in keys["headers"] if isinstance(keys.get("headers"), Mapping) else ():
            with names.reporting(name):
                header_name(name)
        if not names.certain:
            return {}
        if (method := names.known(keys.get("method", "GET"))) is not UNKNOWN:
            with names.reporting(keys.get("method")):
                method_of({"method": method})
        for written in listed(keys["url"]):
            if (urls := names.known(written)) is not UNKNOWN:
                with names.reporting(written):
                    for url in () if isinstance(urls, Mapping) else listed(urls):
                        Url.parse(url)
            elif re.fullmatch(r"\$\{\{[^}]*\.addr\.\w+ *\}\}.*", written):
                names.problem(written, "an address is not a URL: put http:// before it")
        return {}

    def describe(self) -> str:
        keys = _long_form(self.node)
        first, *others = listed(keys["url"])
        method = keys.get("method", "POST" if "body" in keys or "json" in keys else "GET")
        url = re.sub(r"//[^/?#]*@", "//", to_text(first), count=1) + to_text(keys.get("path", ""))
        return f"{method} {url}" + f" and {len(others)} more" * bool(others)

    def per_operation(self) -> Sequence[str]:
        return ("", "url", "path", "method", "headers", "body", "json")

    async def prepare(self, value: Any, cell: Cell) -> Work:
        keys = _long_form(value)
        if "body" in keys and "json" in keys:
            raise ExprError("a request has both `body` and `json`: keep one")
        if isinstance(headers := keys.get("headers", {}), Varying):
            raise ExprError("the names of `headers` cannot read `op`: write them out, and let their values read it")
        urls = [Url.parse(url, keys.get("path", "")) for url in listed(keys["url"])]
        if keys.get("tls") and not any(url.origin.secure for url in urls):
            raise ExprError(f"`tls` is given, but {urls[0].name} would not use it: start the URL with https://")
        method = method_of(keys)
        settings = Settings(
            origins=tuple(url.origin for url in urls),
            requests=tuple(Request.of(url, keys) for url in urls),
            ok=frozenset(map(int, listed(keys.get("ok"))) if "ok" in keys else range(200, 400)),
            tls=Tls.read(keys.get("tls"), folder_of(self.node, self.folder)) or Tls(),
            heads=method == "HEAD" or isinstance(method, Varying),
            keep_alive=not any(
                (name.lower(), str(text).lower()) == ("connection", "close") for name, text in headers.items()
            ),
        )
        return Work(settings, tuple(url.name for url in urls))
