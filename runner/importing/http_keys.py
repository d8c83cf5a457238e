"""A plain request as the keys of `http`, with its credentials left out."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from runner.clients.urls import target_of
from runner.importing.fields import Spelling, credentials_in, is_credential
from runner.importing.hiding import Hider
from runner.importing.request import Pairs, Request, header
from runner.spec.problems import BadInput

FORM, JSON = "application/x-www-form-urlencoded", "application/json"
_SCHEME = re.compile(r"([A-Za-z]{1,12} +)(\S.*)")
_JWT = re.compile(r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]+\.[\w-]*")
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_LONGEST_AS_DATA = 1500  # or many requests could pass the limit on the values in a scenario
_OF_THE_CONNECTION = ("content-length", "transfer-encoding")


def require_sendable(request: Request) -> None:
    texts = [request.url, request.body or "", request.user or ""]
    texts += [text for pair in (*request.headers, *request.multipart) for text in pair]
    if any(re.search("[\ud800-\udfff]", text) for text in texts):
        raise BadInput(
            "a request has bytes that are not UTF-8, which a scenario cannot hold. If they are a letter that the "
            "browser wrote like \\xe9, type the letter; a binary body belongs in `body_file`"
        )
    if not _TOKEN.fullmatch(request.method) or request.method.upper() == "CONNECT":
        raise BadInput("a request's method is not one that a load can send, such as GET or POST")
    for name, value in request.headers:
        if not _TOKEN.fullmatch(name):
            raise BadInput("a header's name has a character other than letters, digits and hyphens")
        if _CONTROL.search(value):
            raise BadInput(f"the header {name} has a line break or a control character in it")
    if len(dict(request.multipart)) < len(request.multipart):
        raise BadInput("two parts of a multipart body have one name, which `multipart` cannot say")


def credentials_of(request: Request) -> Iterator[tuple[str, str]]:
    """Each with a name. They are looked for in all other text too."""
    if (user := _user_of(request)) is not None:
        yield "password", user.partition(":")[2] or user.rstrip(":")
    for name, value in [*request.headers, *request.multipart, ("cookie", request.recorded_cookies)]:
        if name.lower() == "cookie":
            for cookie, text in re.findall(r'([^\s;=]+)="?([^\s;"]+)', value):
                if is_credential(cookie, text) or re.search(r"\d", text):  # not a word, such as a page's name
                    yield from ((cookie, unquote(text)), (cookie, text))
        elif is_credential(name, value):
            yield name, _scheme_and_token(name, value)[1]
            with suppress(ValueError):
                if value.startswith("Basic "):
                    yield "password", base64.b64decode(value[6:]).decode().partition(":")[2]
    for text in (request.url, request.body or "", *(value for _, value in [*request.headers, *request.multipart])):
        yield from ((field.name, field.value) for field in credentials_in(text))
        yield from (("jwt", token) for token in _JWT.findall(text))


def keys_of(request: Request, site: str, target: str, hider: Hider) -> dict[str, object]:
    """`site` is the text before the path, and `target` is the rest of the URL as `hidden_target` gave it."""
    headers = _joined(request.headers)
    content_type = header(headers, "content-type")
    body = _body(request, content_type, hider)
    if "multipart" in body or "form" in body or ("json" in body and content_type == JSON):
        headers = [(name, value) for name, value in headers if name.lower() != "content-type"]
    keys: dict[str, object] = {"url": site + hider.template(target, in_url=True)}
    if request.method != ("POST" if body else "GET"):
        keys["method"] = request.method
    if (user := _user_of(request)) is not None and header(headers, "authorization") is None:
        keys["auth"] = _auth(user, hider)
    if headers:
        keys["headers"] = {name: hider.template(_hidden_value(name, value, hider)) for name, value in headers}
    return {**keys, **body, **request.keys}


def hidden_target(request: Request, hider: Hider) -> str:
    return hider.within(target_of(request.url).decode())


def _user_of(request: Request) -> str | None:
    parts = urlsplit(request.url)
    if request.user is None and (parts.username or parts.password):
        return f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    return request.user


def _auth(user: str, hider: Hider) -> dict[str, str]:
    """Many services take a key as the user's name, so that is secret too."""
    name, _, password = user.partition(":")
    return {
        key: hider.template(hider.whole(key, text, f"the {key} for basic authentication")) if text else ""
        for key, text in (("user", name), ("password", password))
    }


def _joined(headers: Pairs) -> Pairs:
    """A mapping has each name once, and HTTP gives a list the same meaning as a repeated header."""
    joined: dict[str, tuple[str, str]] = {}
    for name, value in headers:
        if (key := name.lower()) in joined:
            joined[key] = joined[key][0], joined[key][1] + ("; " if key == "cookie" else ", ") + value
        elif key not in _OF_THE_CONNECTION:
            joined[key] = name, value
    return list(joined.values())


def _scheme_and_token(name: str, value: str) -> tuple[str, str]:
    found = _SCHEME.fullmatch(value) if "auth" in name.lower() else None
    return (found[1], found[2]) if found else ("", value)


def _hidden_value(name: str, value: str, hider: Hider, kind: str = "header") -> str:
    if not is_credential(name, value):
        return hider.within(value)
    scheme, token = _scheme_and_token(name, value)
    return scheme + hider.whole(name, token, f"the {kind} {name}" + (f", after {scheme.strip()}" if scheme else ""))


def _body(request: Request, content_type: str | None, hider: Hider) -> dict[str, object]:
    """`json` and `form` are easier to edit, and are used where they give the very same bytes."""
    if request.multipart:
        parts = [(name, _hidden_value(name, value, hider, "field")) for name, value in request.multipart]
        return {"multipart": {hider.template(name): hider.template(value) for name, value in parts}}
    if request.body is None:
        return {}
    text = hider.within(request.body)
    if len(text) > _LONGEST_AS_DATA:
        return {"body": hider.template(text)}
    if content_type == FORM:
        fields = dict(parse_qsl(text, keep_blank_values=True))
        if fields and urlencode(fields, quote_via=quote) == text:
            return {"form": _templates(fields, Spelling.URL, hider)}
    elif content_type and "json" in content_type and text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            data = json.loads(text, parse_float=str, parse_constant=str)  # so that they do not come out the same
            if json.dumps(data, ensure_ascii=False, separators=(",", ":")) == text:
                return {"json": _templates(data, Spelling.JSON, hider)}
    return {"body": hider.template(text)}


def _templates(data: object, escaped: Spelling, hider: Hider, depth: int = 0) -> object:
    if depth > 20:
        raise ValueError("too deep to read as YAML")
    if isinstance(data, dict):
        return {hider.template(key, escaped): _templates(item, escaped, hider, depth + 1) for key, item in data.items()}
    if isinstance(data, list):
        return [_templates(item, escaped, hider, depth + 1) for item in data]
    return hider.template(data, escaped) if isinstance(data, str) else data
