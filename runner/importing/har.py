"""A browser's recording as the requests of one user's journey."""

import re
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from runner.clients.redirects import MAX_REDIRECTS, STATUSES
from runner.importing.har_entries import Entry, entries_of
from runner.importing.request import Pairs, Request, header
from runner.importing.scenario import require_few
from runner.importing.selecting import Recording, host_of, is_static, of_one_site
from runner.load.drivers.http.cookies import CookieJar

SHORTEST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 10.0
# The runner makes the first three, and has no cache for the others to speak of.
_NOT_SENT = ("host", "connection", "te", "if-none-match", "if-modified-since")


def read_har(path: Path, hosts: list[str]) -> Recording:
    """Raises BadInput."""
    found = Recording()
    entries = []
    for entry in entries_of(path):
        if why := _why_not(entry):
            found.leave_out(why)
        else:
            entries.append(entry)
    if not hosts:  # a recording may start with a tracker's request
        hosts = [host_of(entry.request.url) for entry in entries if _is_a_page(entry)][:1]
    kept = {id(request) for request in of_one_site([entry.request for entry in entries], hosts, found)}
    waiting = [entry for entry in entries if id(entry.request) in kept]
    jar, busy_until = CookieJar(), waiting[0].start_s
    while waiting:
        require_few(len(found.requests) + 1)
        first = waiting.pop(0)
        chain = _redirects_from(first, waiting)
        waiting = [entry for entry in waiting if not any(entry is hop for hop in chain)]
        first.request.pause_s = _pause(first.start_s - busy_until, found)
        busy_until = max(busy_until, *(entry.end_s for entry in chain))
        found.requests.append(_request(chain, jar, found))
    if not any(header(entry.request.headers, name) for entry in entries for name in ("cookie", "authorization")):
        found.note("No request has a cookie or Authorization. If some had, export the HAR with sensitive data.")
    return found


def _is_a_page(entry: Entry) -> bool:
    """And not one that only leads to a page, as example.com does to www.example.com."""
    kind = header(entry.request.headers, "sec-fetch-dest") or entry.kind
    return kind == "document" and entry.status not in STATUSES


def _why_not(entry: Entry) -> str | None:
    request = entry.request
    if request.url.startswith(("ws:", "wss:")) or entry.kind == "websocket" or entry.status == 101:
        return "WebSockets"
    if not request.url.startswith(("http:", "https:")):
        return "not HTTP"
    host_of(request.url)
    if entry.kind == "eventsource" or entry.reply_type.startswith("text/event-stream"):
        return "event streams"
    if is_static(request, entry.kind, entry.reply_type):
        return "static assets"
    if request.method == "OPTIONS" and (
        entry.kind == "preflight" or header(request.headers, "access-control-request-method")
    ):
        return "preflights"
    if entry.is_cached:
        return "from the cache"
    if not 200 <= entry.status <= 599:
        return "failed"
    # Chrome records its own move from http to https as a redirect.
    return "never sent" if header(entry.reply.headers, "non-authoritative-reason") else None


def _redirects_from(first: Entry, later: list[Entry]) -> list[Entry]:
    """The entries that are one request if redirects are followed. They are not, unless all stay on the kept hosts."""
    chain = [first]
    while chain[-1].status in STATUSES and chain[-1].location:
        try:
            url = urljoin(chain[-1].request.url, chain[-1].location).partition("#")[0]
        except ValueError:
            return [first]
        unused = (entry for entry in later if not any(entry is hop for hop in chain))
        following = next((entry for entry in unused if entry.request.url.partition("#")[0] == url), None)
        if not following or len(chain) > MAX_REDIRECTS:
            return [first]
        chain.append(following)
    return chain


def _pause(seconds: float, found: Recording) -> float:
    if seconds > LONGEST_PAUSE_S:
        found.note(f"Think times were cut to {LONGEST_PAUSE_S:g}s.")
    return round(min(seconds, LONGEST_PAUSE_S), 1) if seconds >= SHORTEST_PAUSE_S else 0.0


def _request(chain: list[Entry], jar: CookieJar, found: Recording) -> Request:
    request, status = chain[0].request, chain[-1].status
    request.recorded_cookies = "; ".join(header(entry.request.headers, "cookie") or "" for entry in chain)
    request.headers = _headers(request, jar)
    request.reply = chain[-1].reply
    request.keys = {"ok": "2xx" if status == 304 else status} | ({"follow_redirects": True} if chain[1:] else {})
    for entry in chain:
        cookies = "\n".join(text for name, text in entry.reply.headers if name.lower() == "set-cookie")
        for line in cookies.split("\n"):  # Firefox has them all in one value
            lasting = re.sub(r"(?i);\s*expires=[^;]*", "", line)  # it may have expired since, but had not then
            jar.take(lasting.encode(errors="replace"), *_host_and_path(entry.request))
    number = len(found.requests) + 1
    if status >= 400:
        found.note(f"Request {number} was answered with {status}, so its `ok` expects that.")
    if chain[0].lacks_content:
        found.note(f"The recording may lack the body of request {number}, or a file in it: see `body_file`.")
    return request


def _headers(request: Request, jar: CookieJar) -> Pairs:
    """Without the cookies that a user of the flow will have been given by then."""
    in_jar = jar.header_for(*_host_and_path(request), secure=request.url.startswith("https:")).decode(errors="replace")
    given = {cookie.partition("=")[0] for cookie in in_jar.split("; ")}
    headers = []
    for name, value in request.headers:
        if name.lower() == "cookie":
            own = [each.strip() for each in value.split(";") if each.partition("=")[0].strip() not in given]
            headers += [(name, "; ".join(own))] if own else []
        elif name.lower() not in _NOT_SENT:
            headers.append((name, value))
    return headers


def _host_and_path(request: Request) -> tuple[str, bytes]:
    parts = urlsplit(request.url)
    return parts.hostname or "", (parts.path or "/").encode(errors="replace")
