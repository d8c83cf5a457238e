"""The `http` source."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from runner.clients.text import decoded
from runner.clients.tls import Tls
from runner.clients.urls import render_url, target_of, whole_url
from runner.expr import ExprError, to_text
from runner.expr.values import brief, is_list, to_json
from runner.probes.source import MAX_REPLY_BYTES, Reading, Source, Surroundings, TooLarge, Unreadable
from runner.spec.names import Names
from runner.spec.nodes import key_of

if TYPE_CHECKING:
    import httpx


def _check_url(url: str) -> None:
    if not url.lower().startswith(("http://", "https://")):
        raise ExprError(f"the URL {brief(url)} must start with http:// or https://")


class HttpSource(Source[str]):
    schema = """
        doc: A URL to GET, or the long form. The value is the body. Redirects are not followed.
        forms: {string: {}, object: {is: probe_http}}
    """
    definitions = """
        probe_http:
          doc: One HTTP request.
          required: [url]
          properties:
            url: {doc: The URL., type: string}
            method: {doc: "The default is GET, or POST with `body` or `json`.", type: string}
            headers: {doc: Request headers., is: text_map}
            body: {doc: "The body, as text or bytes.", is: text}
            json: {doc: "In place of `body`: any value, sent as JSON."}
            ok:
              doc: "The statuses that count as an answer, or `any`. The default is any below 400."
              forms: {string: {enum: [any]}, number: {type: integer}, array: {minItems: 1, items: {type: integer}}}
            tls: {doc: Settings for an `https` URL., is: tls}
    """
    gives_text = True
    can_be_requested = True
    described_by = ("method", "url")
    _client: "httpx.AsyncClient | None" = None

    def check(self, names: Names) -> None:
        keys = self.node if isinstance(self.node, dict) else {"url": self.node}
        if "body" in keys and "json" in keys:
            names.problem(key_of(keys, "json"), "a request has both `body` and `json`: it takes one of them")
        if names.certain and isinstance(url := names.known(keys["url"]), str):
            with names.reporting(keys["url"]):
                _check_url(url)

    async def read(self, around: Surroundings) -> Reading[str]:
        import httpx

        value = self.evaluated(around)
        keys = value if isinstance(value, Mapping) else {"url": value}
        written = self.node["url"] if isinstance(self.node, Mapping) else self.node
        if isinstance(value, Mapping) and not isinstance(self.node, Mapping):  # one expression gave the long form
            exact, url = whole_url(to_text(keys["url"]))
        else:
            exact, url = render_url(written, around.scope)
        try:
            _check_url(url)
            client = self._opened(url, keys)
            response = await client.send(self._request(client, exact, keys), stream=True)
            try:
                body = bytearray()
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise TooLarge(f"the reply of {url}")
            finally:
                await response.aclose()
        except (httpx.InvalidURL, httpx.LocalProtocolError, ExprError) as error:
            raise ExprError(f"cannot ask {brief(url)}: {error}").at(self.node) from None
        except (httpx.HTTPError, OSError) as error:
            if isinstance(error, httpx.ConnectError) and "attempts failed" in str(error):
                raise Unreadable(f"{url}: cannot connect") from None
            raise Unreadable(f"{url}: {str(error) or 'connection lost'}") from None
        text = decoded(body, response.charset_encoding)
        status, ok = response.status_code, keys.get("ok")
        refusal = f"{url} answered {status}: {brief(text.strip())}"
        accepted = ok if is_list(ok) else [ok]
        if ok not in (None, "any") and status not in accepted:
            raise Unreadable(refusal)
        return Reading(text, status, dict(response.headers), refusal if ok is None and status >= 400 else None)

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()

    def _opened(self, url: str, keys: Mapping[str, object]) -> "httpx.AsyncClient":
        import httpx

        if self._client is None:
            secure = url.lower().startswith("https:")
            tls = (Tls.read(keys.get("tls"), self.folder) or Tls()) if secure else Tls(verify=False)
            # No connection is kept: one left open would hold up a server that takes them one at a time.
            limits = httpx.Limits(max_keepalive_connections=0)
            self._client = httpx.AsyncClient(verify=tls.context(), trust_env=False, timeout=None, limits=limits)
            self._extensions = {"sni_hostname": tls.server_name} if tls.server_name else {}
        return self._client

    def _request(self, client: "httpx.AsyncClient", url: str, keys: Mapping[str, Any]) -> "httpx.Request":
        headers = {name.lower(): to_text(text).strip().encode() for name, text in keys.get("headers", {}).items()}
        content = keys.get("body")
        if "json" in keys:
            content = to_json(keys["json"])
            headers.setdefault("content-type", b"application/json")
        if content is not None and not isinstance(content, bytes):
            content = to_text(content).encode()
        method = to_text(keys.get("method", "GET" if content is None else "POST"))
        named = [(name.encode(), text) for name, text in headers.items()]
        # Left to itself, httpx would resolve `.` and `..`, and ask for another path than a load does.
        extensions = self._extensions | {"target": target_of(url)}
        return client.build_request(method, url, headers=named, content=content, extensions=extensions)
