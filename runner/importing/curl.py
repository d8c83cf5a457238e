"""The requests that curl commands would send."""

import re
from urllib.parse import quote_plus

from runner.importing.curl_options import DATA, LOST, options_in, reads_a_file
from runner.importing.http_keys import FORM, JSON
from runner.importing.request import Pairs, Request, header, site_of
from runner.importing.selecting import Recording, is_static, of_one_site
from runner.importing.shell import commands_in
from runner.spec.problems import BadInput

MAX_COMMAND_BYTES = 4 << 20
_AS_HEADERS = {"user-agent": "User-Agent", "referer": "Referer"}
_NOT_HTTP = ("data:", "blob:", "ws:", "wss:", "chrome-extension:", "moz-extension:")


def read_curl(text: str, hosts: list[str]) -> Recording:
    """Raises BadInput."""
    found = Recording()
    for number, (program, *arguments) in enumerate(commands_in(re.sub(r"\A\s*\$ ", "", text)), 1):
        if re.split(r"[/\\]", program)[-1].lower() not in ("curl", "curl.exe"):
            raise BadInput(
                f'command {number} does not start with curl. In a browser choose "Copy as cURL", and end each line '
                "of a command but the last with \\"
            )
        options = list(options_in(arguments))
        urls = [value for name, value in options if name == "url"]
        if not urls:
            raise BadInput(f"command {number} has no URL")
        for url in urls:
            if url.startswith(_NOT_HTTP):
                found.leave_out("not HTTP")
            else:
                found.requests.append(_request(url, options, found))
    if len(found.requests) > 1:
        everything, found.requests = found.requests, []
        only_files = all(map(is_static, everything))
        for request in everything:
            if is_static(request) and not only_files:
                found.leave_out("static assets")
            else:
                found.requests.append(request)
    found.requests = of_one_site(found.requests, hosts, found)
    return found


def _request(written_url: str, options: Pairs, found: Recording) -> Request:
    last = dict(options)
    for name in last:
        if name in LOST:
            found.note(f"curl's --{name} was not carried over.")
    body = _data(options)
    query = [_url_query(value) for name, value in options if name == "url-query"]
    if "get" in last and body is not None:
        query, body = [body], None
    url = _url(written_url, query, last)
    parts = [_part(name, value) for name, value in options if name in ("form", "form-string")]
    if body is not None and (parts or "head" in last):
        raise BadInput("curl takes no --data beside --form or --head")
    usual = "HEAD" if "head" in last else "POST" if parts or body is not None else "GET"
    headers = _headers(options, body is not None, found)
    if body and body.startswith("--") and "multipart/" in (header(headers, "content-type") or ""):
        if "filename=" in body:
            found.note("Browsers leave out the files of a multipart body: add them with `multipart`.")
        if "\r\n" not in body:
            found.note("A multipart body has lost its carriage returns, as in a copy for cmd: copy it for bash.")
    if "user" in last and ":" not in last["user"]:
        raise BadInput("curl's --user has no password, and would ask for one: write NAME:PASSWORD, or NAME: for none")
    keys = _keys(url, last, headers, found)
    return Request(url, last.get("request", usual), headers, body, parts, last.get("user"), keys)


def _url(url: str, query: list[str], last: dict[str, str]) -> str:
    if not re.match(r"[A-Za-z][\w+.-]*://", url):
        url = f"http://{url}"
    site_of(url)
    if re.search(r"[\x00-\x20]", url):
        raise BadInput("a URL has a space or a control character, which curl refuses too: write a space as %20")
    start, path, rest = re.split(r"(?<!:)(?<!:/)((?:/|(?=\?)|$)[^?]*)", url.partition("#")[0], maxsplit=1)
    if "globoff" not in last:
        if re.search(r"(?<!\\)(\{[^{}]*,[^{}]*\}|\[\w+-\w+(:\d+)?\])", path + rest):
            raise BadInput("a URL has a pattern such as {a,b} or [1-9]: list the URLs, or add --globoff to send it")
        start, path, rest = (re.sub(r"\\([\[\]{}])", r"\1", each) for each in (start, path, rest))
    if "path-as-is" not in last:
        path = _without_dots(path)
    if added := "&".join(filter(None, query)):
        rest = f"{rest}&{added}" if len(rest) > 1 else f"?{added}"
    return start + path + rest


def _without_dots(path: str) -> str:
    kept: list[str] = []
    segments = path.split("/")[1:]
    for segment in segments:
        if segment == "..":
            kept = kept[:-1]
        elif segment != ".":
            kept.append(segment)
    return "/" + "/".join([*kept, ""] if segments[-1:] in (["."], [".."]) else kept)


def _data(options: Pairs) -> str | None:
    body = None
    for name, value in options:
        if name not in DATA:
            continue
        if name == "data-urlencode":
            value = _encoded(name, value)
        elif name != "data-raw" and value.startswith("@"):
            raise reads_a_file(name)
        body = value if not body else body + ("" if name == "json" else "&") + value
    return body


def _encoded(option: str, value: str) -> str:
    name, equals, content = value.partition("=")
    if not equals and "@" in value:
        raise reads_a_file(option)
    text = quote_plus(content if equals else value, errors="surrogateescape")
    return f"{name}={text}" if name and equals else text


def _url_query(value: str) -> str:
    return value[1:] if value.startswith("+") else _encoded("url-query", value)


def _part(option: str, value: str) -> tuple[str, str]:
    name, equals, content = value.partition("=")
    if not equals:
        raise BadInput(f"curl's --{option} takes NAME=VALUE")
    if option == "form-string":
        return name, content
    if content.startswith(("@", "<")):
        raise reads_a_file(option)
    if quoted := re.fullmatch(r'"((?:[^"\\]|\\.)*+)"', content, re.DOTALL):
        return name, re.sub(r'\\(["\\])', r"\1", quoted[1])
    if ";" in content or content.startswith("("):
        raise BadInput("curl's --form with ;type= or the like cannot be carried over: for text, use --form-string")
    return name, content.strip()


def _headers(options: Pairs, has_data: bool, found: Recording) -> Pairs:
    given, removed = [], set()
    for line in (value for name, value in options if name == "header"):
        name, colon, value = line.partition(":")
        if line.startswith("@"):
            raise reads_a_file("header")
        if not colon and not line.endswith(";"):
            raise BadInput("curl's --header takes 'Name: value'")
        if colon and not value.strip():
            removed.add(name.lower())
        elif name:  # not a pseudo-header of HTTP/2
            given.append((name.removesuffix(";"), value.strip(" \t")))
    for name in sorted(removed & {"accept", "host", "user-agent"}):
        found.note(f"The header {name} cannot be removed, so the runner's own is sent.")
    implied = _implied_headers(options, has_data)
    named = removed | {name.lower() for name, _ in given}
    return given + [(name, value) for name, value in implied.items() if name.lower() not in named]


def _implied_headers(options: Pairs, has_data: bool) -> dict[str, str]:
    last = dict(options)
    headers = {name: last[option].removesuffix(";auto") for option, name in _AS_HEADERS.items() if last.get(option)}
    if cookies := [value for name, value in options if name == "cookie" and value]:
        if not all("=" in each for each in cookies):
            raise reads_a_file("cookie")
        headers["Cookie"] = ";".join(cookies)
    if "oauth2-bearer" in last:
        headers["Authorization"] = f"Bearer {last['oauth2-bearer']}"
    if "range" in last:
        headers["Range"] = f"bytes={last['range']}"
    if "compressed" in last:
        headers["Accept-Encoding"] = "deflate, gzip"
    if "json" in last:
        headers |= {"Content-Type": JSON, "Accept": JSON}
    elif has_data:
        headers["Content-Type"] = FORM
    return headers


def _keys(url: str, last: dict[str, str], headers: Pairs, found: Recording) -> dict[str, object]:
    """A redirect is no success, since that is how many servers answer a session that has expired."""
    is_conditional = header(headers, "if-none-match") or header(headers, "if-modified-since")
    keys: dict[str, object] = {"ok": ["2xx", 304] if is_conditional else "2xx"}
    is_secure = site_of(url).startswith("https")
    if "location" in last:
        keys["follow_redirects"] = True
    if "insecure" in last and (is_secure or "location" in last):
        keys["tls"] = {"verify": False}
    if "http2-prior-knowledge" in last or ("http2" in last and is_secure):
        keys["version"] = 2
    elif "http2" in last:
        found.note("curl's --http2 was not carried over, since on http:// it asks for an upgrade: see `version`.")
    return keys
