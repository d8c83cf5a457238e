"""The `http` source."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from runner.clients import http_keys, redirects
from runner.clients.http_encoding import authorization, before_a_query, body_of, credentials, fields, filled
from runner.clients.http_keys import Keys, long_form
from runner.clients.text import decoded
from runner.clients.tls import Tls
from runner.clients.urls import render_url, target_of, whole_url
from runner.expr import ExprError, to_text
from runner.expr.values import brief, to_json
from runner.masking.secrets import current_secrets
from runner.probes.source import MAX_REPLY_BYTES, Reading, Source, Surroundings, TooLarge, Unreadable
from runner.spec.names import Names

if TYPE_CHECKING:
    import httpx


def _check_url(url: str) -> None:
    if not url.lower().startswith(("http://", "https://")):
        raise ExprError(f"the URL {brief(url)} must start with http:// or https://")


class HttpSource(Source[str]):
    schema = """
        doc: A URL to GET, or the long form. The value is the body.
        forms: {string: {}, object: {is: probe_http}}
    """
    definitions = """
        probe_http:
          doc: One HTTP request.
          required: [url]
          extends: http_request
          properties:
            ok:
              doc: "The statuses that count as an answer: `200`, `2xx`, a list, or `any`. The default is any below 400."
              forms:
                string: {enum: [any, 2xx, 3xx, 4xx, 5xx]}
                number: {type: integer}
                array: {minItems: 1, items: {forms: {number: {type: integer}, string: {is: http_status}}}}
    """
    gives_text = True
    can_be_requested = True
    described_by = ("method", "url")

    @cached_property
    def _clients(self) -> "dict[bool, httpx.AsyncClient]":
        """By whether they speak HTTP/2, which an expression may choose at each reading."""
        return {}

    def input_files(self) -> Iterable[str]:
        return http_keys.files_of(self.node)

    def check(self, names: Names) -> None:
        keys = long_form(self.node)
        http_keys.check(self.node, names, self.folder)
        if names.certain and isinstance(url := names.known(keys["url"]), str):
            with names.reporting(keys["url"]):
                _check_url(url)

    async def read(self, around: Surroundings) -> Reading[str]:
        import httpx
        from h2.exceptions import H2Error

        value = self.evaluated(around)
        keys, written = long_form(value), long_form(self.node)["url"]
        if isinstance(value, Mapping) and not isinstance(self.node, Mapping):  # one expression gave the long form
            exact, url = whole_url(to_text(keys["url"]))
        else:
            exact, url = render_url(written, around.scope)
        try:
            _check_url(url)
            http_keys.require_consistent(keys)
            client = self._opened(url, keys)
            response = await client.send(self._request(client, exact, keys), stream=True)
            if keys.get("follow_redirects"):
                response = await _followed(client, response, url)
            try:
                body = bytearray()
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise TooLarge(f"the reply of {url}")
            finally:
                await response.aclose()
        except (httpx.InvalidURL, ExprError) as error:
            raise ExprError(f"cannot ask {brief(url)}: {error}").at(self.node) from None
        except (httpx.HTTPError, OSError, H2Error) as error:
            if http_keys.is_http2(keys) and _may_lack_http2(error):
                what = str(error) or "connection lost"
                raise Unreadable(
                    f"{url}: {what}; check that the server offers HTTP/2, or leave out `version: 2`"
                ) from None
            if isinstance(error, httpx.LocalProtocolError):
                raise ExprError(f"cannot ask {brief(url)}: {error}").at(self.node) from None
            if isinstance(error, httpx.ConnectError) and "unix" in keys:
                raise Unreadable(
                    f"{url}: cannot connect to {http_keys.socket_path(keys, self.folder)}: {error}"
                ) from None
            if isinstance(error, httpx.ConnectError) and "attempts failed" in str(error):
                raise Unreadable(f"{url}: cannot connect") from None
            raise Unreadable(f"{url}: {str(error) or 'connection lost'}") from None
        text = decoded(body, response.charset_encoding)
        status, ok = response.status_code, keys.get("ok")
        refusal = f"{url} answered {status}: {brief(text.strip())}"
        if ok not in (None, "any") and status not in http_keys.statuses(ok):
            raise Unreadable(refusal)
        return Reading(text, status, dict(response.headers), refusal if ok is None and status >= 400 else None)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    def _opened(self, url: str, keys: Keys) -> "httpx.AsyncClient":
        import httpx

        http2 = http_keys.is_http2(keys)
        if http2 not in self._clients:
            secure = url.lower().startswith("https:") or keys.get("follow_redirects")
            tls = (Tls.read(keys.get("tls"), self.folder) or Tls()) if secure else Tls(verify=False)
            # No connection is kept: one left open would hold up a server that takes them one at a time.
            limits = httpx.Limits(max_keepalive_connections=0)
            path = http_keys.socket_path(keys, self.folder)
            transport = httpx.AsyncHTTPTransport(
                verify=tls.context(), trust_env=False, limits=limits, uds=path, http1=not http2, http2=http2
            )
            self._clients[http2] = httpx.AsyncClient(transport=transport, trust_env=False, timeout=None)
            self._extensions = {"sni_hostname": tls.server_name} if tls.server_name else {}
        return self._clients[http2]

    def _request(self, client: "httpx.AsyncClient", url: str, keys: Keys) -> "httpx.Request":
        headers = {name.lower(): to_text(text).strip().encode() for name, text in keys.get("headers", {}).items()}
        if "auth" in keys:
            headers["authorization"] = filled([authorization(keys["auth"])])
            current_secrets().learn(credentials(keys["auth"])[0])
        if keys.get("keep_alive") is False:
            headers["connection"] = b"close"
        content = keys.get("body")
        if encoded := body_of(keys, long_form(self.node), self.folder):
            content = filled(encoded.run)
            if encoded.content_type:
                headers.setdefault("content-type", encoded.content_type.encode())
        elif "json" in keys:
            content = to_json(keys["json"])
            headers.setdefault("content-type", b"application/json")
        if content is not None and not isinstance(content, bytes):
            content = to_text(content).encode()
        method = to_text(keys.get("method", http_keys.default_method(keys)))
        named = [(name.encode(), text) for name, text in headers.items()]
        target = target_of(url)
        if query := filled(fields(keys.get("query", {}))):
            target = before_a_query(target) + query
        # Left to itself, httpx would resolve `.` and `..`, and ask for another path than a load does.
        extensions = self._extensions | {"target": target}
        return client.build_request(method, url, headers=named, content=content, extensions=extensions)


def _may_lack_http2(error: Exception) -> bool:
    """httpx calls an answer that is not HTTP/2 a local error."""
    import httpx

    return not isinstance(error, httpx.ConnectError | httpx.DecodingError | OSError)


async def _followed(client: "httpx.AsyncClient", response: "httpx.Response", url: str) -> "httpx.Response":
    """The first response that is no redirect. httpx has rules of its own, which are not a load's."""
    import httpx

    followed = 0
    while response.status_code in redirects.STATUSES and (location := response.headers.get("location")):
        await response.aclose()
        if (followed := followed + 1) > redirects.MAX_REDIRECTS:
            raise Unreadable(f"{url}: still redirected after {redirects.MAX_REDIRECTS}")
        try:
            request = _redirected(response.request, response.status_code, location)
        except (httpx.InvalidURL, ExprError, ValueError) as error:
            raise Unreadable(f"{url}: cannot follow a redirect: {error}") from None
        response = await client.send(request, stream=True)
    return response


def _redirected(last: "httpx.Request", status: int, location: str) -> "httpx.Request":
    import httpx

    origin = f"{last.url.scheme}://{last.url.netloc.decode()}"
    exact = urljoin(origin + last.extensions["target"].decode(), location)
    _check_url(exact)
    url = httpx.URL(exact).copy_with(userinfo=b"")
    method, content = last.method, last.content
    dropped: list[bytes] = []
    if redirects.becomes_get(status, method.encode()):
        method, content = "GET", b""
        dropped += redirects.OF_THE_BODY
    if (url.scheme, url.netloc) != (last.url.scheme, last.url.netloc):
        dropped += redirects.FOR_ONE_ORIGIN
    headers = [(name, text) for name, text in last.headers.raw if name.lower() not in dropped]
    extensions = {**last.extensions, "target": target_of(exact)}
    return httpx.Request(method, url, headers=headers, content=content, extensions=extensions)
