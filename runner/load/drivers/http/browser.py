"""The `http` driver for requests whose replies matter: in a flow, or with `expect`, `events` or `follow_redirects`."""

import asyncio
import re
from collections.abc import Iterator
from functools import partial
from typing import cast

from runner.clients.redirects import MAX_REDIRECTS, STATUSES
from runner.expr import ExprError
from runner.load.drivers.base import MAX_REPLY_BYTES, Generator
from runner.load.drivers.http import redirects
from runner.load.drivers.http.connection import HttpConnection
from runner.load.drivers.http.cookies import CookieJar
from runner.load.drivers.http.driver import HttpDriver, OriginPool, cannot_connect
from runner.load.drivers.http.events import EventResponse
from runner.load.drivers.http.h2_connection import Exchange
from runner.load.drivers.http.h2_pool import Http2Pool, Link
from runner.load.drivers.http.plan import HttpSettings
from runner.load.drivers.http.reading import (
    ANY_STATUS,
    ReadingConnection,
    UnreadableBody,
    header_lines,
    headers_of,
    text_of,
)
from runner.load.drivers.http.request import Origin
from runner.load.drivers.http.response import EXAMPLE_BYTES
from runner.load.drivers.parts import reply_to
from runner.load.op import Op, kind_of
from runner.masking.credentials import is_credential_key, parts_of_header

_COOKIE_HEADER = re.compile(rb"\r\ncookie:[^\r]*", re.IGNORECASE)


class BrowserDriver(HttpDriver):
    """Each worker has its own `Op.browser`. The pools only make connections, and find which targets are up."""

    def __init__(self, settings: HttpSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self.accepted, self.follows, self.keeps_cookies = settings.ok, settings.follow_redirects, settings.in_flow
        self.reads_value, self.reads_headers = "value" in settings.reads, "headers" in settings.reads
        self.gives_reply = bool(settings.reads)
        self._takes_events = settings.events
        self.room = MAX_REPLY_BYTES if self.reads_value or settings.events else EXAMPLE_BYTES
        self.targets = self._targets
        self._browsers: list[Browser] = []
        self._pools_by_origin = {pool.origin: pool for pool in self._pools}

    async def _fill(self, pools: list[OriginPool]) -> None:
        """A user makes its own connections. One left open here would hold up a server that takes one at a time."""
        for pool in pools:
            pool.drop_idle()

    def send(self, op: Op) -> None:
        if pick := self._pick:
            op.target = pick()
        _, constant, make = self._routes[op.target]
        request, size = constant or make(op)
        if (browser := op.browser) is None:
            op.browser = browser = Browser(op)
            self._browsers.append(browser)
        browser.driver, browser.redirects, browser.sent = self, 0, op.sent
        if self._takes_events:
            reply = reply_to(op, self.generator)
            reply.size += size
            browser.events = EventResponse(reply, before=browser.events if reply.is_watch else None)
            request = browser.events.resuming(request)
        else:
            browser.events = None
        browser.ask(self._pools[op.target], request, size)

    def abort(self, op: Op) -> None:
        op.browser.abort()

    async def close(self) -> None:
        await super().close()
        for pool in self._pools_by_origin.values():
            pool.drop_idle()
        for browser in self._browsers:
            browser.close()

    def pool_for(self, origin: Origin) -> OriginPool:
        if origin not in self._pools_by_origin:
            self._pools_by_origin[origin] = self._pool(origin)
        return self._pools_by_origin[origin]


class Browser:
    """One worker's cookies and connections. To a connection it stands in for the operation, which may need several."""

    __slots__ = (
        "_connecting",
        "_connection",
        "_exchange",
        "_idle",
        "_jar",
        "_links",
        "_op",
        "_pool",
        "_request",
        "driver",
        "events",
        "redirects",
        "sent",
    )

    driver: BrowserDriver
    _pool: OriginPool
    _connection: ReadingConnection | Exchange

    def __init__(self, op: Op) -> None:
        self._op = op
        self._idle: dict[object, list[HttpConnection]] = {}  # by OriginPool.key
        self._links: dict[object, Link] = {}  # likewise, for HTTP/2
        self._exchange: Exchange | None = None
        self._jar: CookieJar | None = None
        self._request = b""
        self._connecting: asyncio.Task[None] | None = None
        self.events: EventResponse | None = None  # if the request asks for them
        self.redirects, self.sent = 0, 0.0

    def ask(self, pool: OriginPool, request: bytes, size: int) -> None:
        """`size` is the payload so far."""
        self._pool, self._request = pool, request
        if self._jar:
            request = self.with_cookies(pool.origin, request)
        if type(pool) is Http2Pool:
            self._ask_on_a_stream(pool, request, size)
            return
        idle = self._idle.get(pool.key)
        if not idle or not self._write(cast(ReadingConnection, idle.pop()), request, size):
            self._connecting = asyncio.create_task(self._connect_and_write(request, size))

    def abort(self) -> None:
        if self._connecting:
            self._connecting.cancel()
            self._connecting = None
            self.driver.targets.down(self._op.target)
        else:
            self._connection.drop()

    def close(self) -> None:
        for connection in [connection for idle in self._idle.values() for connection in idle]:
            connection.drop()
        for link in self._links.values():
            link.close()

    def forget_cookies(self) -> None:
        self._jar = None

    def credentials(self) -> Iterator[str]:
        """Its cookies, and those of its last request."""
        for cookie in self._jar.cookies.values() if self._jar else ():
            yield cookie.value.decode(errors="replace").strip('"')
        for name, value in headers_of(self._request.partition(b"\r\n\r\n")[0]).items():
            if is_credential_key(name):
                yield from parts_of_header(value)

    def ok(self, size: int, records: int, status: int) -> None:
        """A whole response has come, with any status."""
        driver, op = self.driver, self._op
        head, body = self._connection.take_reply()
        lowered = head.lower()
        if self.events and self._are_events(status):
            self._feed(self.events, status, head, body)
            self.events.end()
            return
        if driver.keeps_cookies and b"\nset-cookie" in lowered:
            self._take_cookies(head)
        if driver.follows and status in STATUSES and (location := headers_of(head).get("location")):
            self._follow(location, status, size)
            return
        if status not in driver.accepted:
            op.fail(f"http_{status}", driver.quote(op, head + body), status=status)
            return
        if self.events:  # a redirect that is a success by `ok`, and leads nowhere
            op.fail("bad_redirect", "it has no Location", status=status)
            return
        if driver.gives_reply:
            reply: dict[str, object] = {"status_code": status}
            op.reply = reply
            if driver.reads_headers:
                reply["headers"] = headers_of(head)
            if driver.reads_value:
                try:
                    reply["value"] = text_of(body, lowered)
                except UnreadableBody as error:
                    op.fail(*error.args, status=status)
                    return
        op.ok(size, records, status)

    def fail(self, kind: str, detail: str = "", *, unreachable: bool = False, status: int = 0) -> None:
        self._op.fail(kind, detail, unreachable=unreachable, status=status)

    def _read_part(self, status: int) -> None:
        """Any response but the events themselves is left until it is whole."""
        events, connection = self.events, self._connection
        assert events
        if self._are_events(status) and not self._feed(events, status, *connection.take_part(self.driver.room)):
            connection.let_go()
            events.end()

    def _feed(self, events: EventResponse, status: int, head: bytes, body: bytes) -> bool:
        if not events.is_open:
            if self.driver.keeps_cookies:
                self._take_cookies(head)
            events.open(status, head)
        return events.feed(body)

    def _are_events(self, status: int) -> bool:
        return status in self.driver.accepted and not (self.driver.follows and status in STATUSES)

    def _ask_on_a_stream(self, pool: Http2Pool, request: bytes, size: int) -> None:
        driver, link = self.driver, pool.link
        if driver.settings.in_flow:
            link = self._links[pool.key] = self._links.get(pool.key) or Link(pool)
        self._connection = self._exchange = exchange = self._exchange or Exchange(
            self._op, self, ANY_STATUS, driver.quote
        )
        exchange.block, exchange.body, exchange.is_head = pool.frame(request)
        exchange.size, exchange.room = size, driver.room
        exchange.targets, exchange.first_hop = driver.targets, not self.redirects
        exchange.on_part = self._read_part if self.events else None
        link.send(exchange)

    def _write(self, connection: ReadingConnection, request: bytes, size: int) -> bool:
        self._connection = connection
        connection.op, connection.size = self, size
        connection.on_part = self._read_part if self.events else None
        connection.prepare(self.driver.room, is_head=request.startswith(b"HEAD "))
        try:
            connection.write(request)
        except RuntimeError:  # it has closed, and the loop has not yet said so; nothing was written
            connection.drop()
            return False
        return True

    async def _connect_and_write(self, request: bytes, size: int) -> None:
        pool, targets, target = self._pool, self.driver.targets, self._op.target
        idle = self._idle.setdefault(pool.key, [])
        try:
            connection = await pool.connect(partial(ReadingConnection, idle, self.driver.settings.keep_alive))
        except OSError as error:
            self._connecting = None
            if not self.redirects:
                targets.down(target)
                self._op.never_sent = True
            self.fail(kind_of(error), cannot_connect(error, pool), unreachable=True)
            return
        self._connecting = None
        targets.up(target)
        self._write(cast(ReadingConnection, connection), request, size)

    def _follow(self, location: str, status: int, size: int) -> None:
        self.redirects += 1
        if self.redirects > MAX_REDIRECTS:
            self.fail("too_many_redirects", f"still redirected after {MAX_REDIRECTS}", status=status)
            return
        try:
            request, origin = redirects.redirected(self._request, self._pool.origin, status, location)
        except (ExprError, ValueError) as error:
            self.fail("bad_redirect", str(error), status=status)
            return
        self.ask(self.driver.pool_for(origin), request, size + len(request.partition(b"\r\n\r\n")[2]))

    def _take_cookies(self, head: bytes) -> None:
        self._jar = jar = self._jar or CookieJar()
        for name, value in header_lines(head):
            if name == b"set-cookie":
                jar.take(value, self._pool.origin.host, _path_of(self._request))

    def with_cookies(self, origin: Origin, request: bytes) -> bytes:
        jar = self._jar
        if not (jar and (cookies := jar.header_for(origin.host, _path_of(request), secure=origin.secure))):
            return request
        end = request.index(b"\r\n\r\n")
        if written := _COOKIE_HEADER.search(request, 0, end):  # a request has at most one
            return b"%b; %b%b" % (request[: written.end()], cookies, request[written.end() :])
        return b"%b\r\nCookie: %b%b" % (request[:end], cookies, request[end:])


def _path_of(request: bytes) -> bytes:
    return request[request.index(b" ") + 1 : request.index(b" HTTP/1.1\r\n")].partition(b"?")[0]
