"""One user's cookies, by RFC 6265. The standard library's jar takes longer over a request than the request does."""

import ipaddress
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

MAX_COOKIES = 180  # as browsers have for one site; beyond it the oldest goes


@dataclass(frozen=True, slots=True)
class Cookie:
    name: bytes
    value: bytes
    domain: str
    host_only: bool
    path: bytes
    secure: bool
    expires: float  # Unix time

    def goes_to(self, host: str, path: bytes, *, secure: bool) -> bool:
        if self.host_only and host != self.domain:
            return False
        return _is_within(host, self.domain) and _is_under(path, self.path) and (secure or not self.secure)


class CookieJar:
    __slots__ = ("_first_expiry", "_for_any_path", "cookies")

    def __init__(self) -> None:
        self.cookies: dict[tuple[bytes, str, bytes], Cookie] = {}  # by name, domain and path
        self._first_expiry = math.inf
        self._for_any_path: dict[tuple[str, bool], bytes] = {}  # headers, while no cookie has a path of its own

    def take(self, set_cookie: bytes, host: str, path: bytes) -> None:
        """`host` and `path` are those of the request that got this header."""
        if cookie := _parse(set_cookie, host, path):
            self.cookies[cookie.name, cookie.domain, cookie.path] = cookie
            self._first_expiry = min(self._first_expiry, cookie.expires)
            self._for_any_path.clear()
            if len(self.cookies) > MAX_COOKIES:
                del self.cookies[next(iter(self.cookies))]

    def header_for(self, host: str, path: bytes, *, secure: bool) -> bytes:
        """The value of `Cookie`, or nothing."""
        if self._first_expiry != math.inf and self._first_expiry <= (now := time.time()):
            self.cookies = {key: cookie for key, cookie in self.cookies.items() if cookie.expires > now}
            self._first_expiry = min((cookie.expires for cookie in self.cookies.values()), default=math.inf)
            self._for_any_path.clear()
        if (header := self._for_any_path.get((host, secure))) is not None:
            return header
        going = [cookie for cookie in self.cookies.values() if cookie.goes_to(host, path, secure=secure)]
        going.sort(key=lambda cookie: -len(cookie.path))
        header = b"; ".join([b"%b=%b" % (cookie.name, cookie.value) for cookie in going])
        if all(cookie.path == b"/" for cookie in self.cookies.values()):
            self._for_any_path[host, secure] = header
        return header


def _parse(set_cookie: bytes, host: str, request_path: bytes) -> Cookie | None:
    pair, *rest = set_cookie.split(b";")
    name, equals, value = pair.partition(b"=")
    if not equals or not name.strip():
        return None
    attributes = {key.strip().lower(): text.strip() for key, _, text in (each.partition(b"=") for each in rest)}
    domain = attributes.get(b"domain", b"").removeprefix(b".").lower().decode("latin-1")
    if domain and not _is_within(host, domain):
        return None
    path = attributes.get(b"path", b"")
    if not path.startswith(b"/"):
        path = request_path.rpartition(b"/")[0] or b"/"
    secure = b"secure" in attributes
    return Cookie(name.strip(), value.strip(), domain or host, not domain, path, secure, _expiry(attributes))


def _expiry(attributes: dict[bytes, bytes]) -> float:
    with suppress(KeyError, ValueError, OverflowError):
        return time.time() + int(attributes[b"max-age"])
    with suppress(KeyError, ValueError, OverflowError):
        if date := parsedate_tz(attributes[b"expires"].decode("latin-1")):
            return mktime_tz(date)
    return math.inf


def _is_within(host: str, domain: str) -> bool:
    return host == domain or (host.endswith(f".{domain}") and not _is_address(host))


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _is_under(path: bytes, folder: bytes) -> bool:
    return path == folder or path.startswith(folder if folder.endswith(b"/") else folder + b"/")
