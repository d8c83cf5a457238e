"""The HTTP/2 connections to an origin: one, and more only when the server limits the streams on each."""

import asyncio
import ssl
from collections import OrderedDict
from functools import partial
from itertools import islice

from runner.load.drivers.base import Generator
from runner.load.drivers.http.driver import OriginPool, cannot_connect
from runner.load.drivers.http.h2_connection import Exchange, MultiplexedConnection, refuse
from runner.load.drivers.http.h2_headers import Framer
from runner.load.drivers.http.plan import HttpSettings
from runner.load.drivers.http.request import Origin
from runner.load.drivers.http2 import frames
from runner.load.drivers.http2.connection import NO_ALPN
from runner.load.drivers.http2.outflow import Outflow, carried_by
from runner.load.op import kind_of


class Http2Pool(OriginPool):
    """`link` is for all workers, outside a flow."""

    alpn = "h2"

    def __init__(self, origin: Origin, settings: HttpSettings, generator: Generator) -> None:
        super().__init__(origin, settings)
        self.generator, self.keep_alive = generator, settings.keep_alive
        self.frame = Framer(secure=origin.secure, closes=not settings.keep_alive).frame
        self.link = Link(self)

    async def add(self) -> None:
        """Find that the server is there. The connection is kept only if there is none."""
        connection = await self.greeted(self.link)
        if self.link.is_connected:
            connection.close("it was not needed", frames.NO_ERROR)
        else:
            self.link.adopt(connection)

    def drop_idle(self) -> None:
        self.link.close()

    async def greeted(self, link: "Link") -> MultiplexedConnection:
        """A new connection whose server has sent its settings. Raises OSError."""
        connection = MultiplexedConnection(link, secure=self.origin.secure, once=not self.keep_alive)
        name = self._settings.tls.server_name or self.origin.host
        try:
            await self._connect(lambda: connection, self._context, name if self._context else None)
        except (OSError, asyncio.CancelledError) as error:
            self._address_failed = True
            if isinstance(error, ssl.SSLError) and "no application protocol" in str(error):
                raise NoHttp2(f"{NO_ALPN}; {connection.advice}") from None
            raise
        try:
            await connection.greeted.wait()
        except asyncio.CancelledError:
            connection.close("it was no longer wanted")
            raise
        if connection.failure == NO_ALPN:
            raise NoHttp2(f"{NO_ALPN}; {connection.advice}")
        if connection.failure and connection.advice in connection.failure:
            raise (NoHttp2 if connection.violated else ConnectionResetError)(connection.failure)
        if connection.retired.is_set():
            raise ConnectionResetError("the server ended the connection at once")
        if not self._settings.unix:
            connection.outflow = Outflow(partial(carried_by, connection.socket))
        return connection


class NoHttp2(OSError):
    """The server is there, and speaks something else."""


class Link:
    """A request waits here only while a connection is being made for it, or while the server does not read."""

    def __init__(self, pool: Http2Pool) -> None:
        self._pool = pool
        self._current: MultiplexedConnection | None = None  # the last that had room
        self._connections: dict[MultiplexedConnection, None] = {}  # those that may take requests
        self._waiting: OrderedDict[Exchange, None] = OrderedDict()
        self._attempts: set[asyncio.Task[None]] = set()
        self._limit = frames.MAX_31 if pool.keep_alive else 1  # of streams on a connection, as last heard
        self._settling: asyncio.Handle | None = None

    @property
    def is_connected(self) -> bool:
        return any(not connection.retired.is_set() for connection in self._connections)

    def send(self, exchange: Exchange) -> None:
        exchange.carrier = self
        exchange.turned_away = exchange.answered = False
        connection = self._current
        if connection and connection.room and not self._waiting:
            connection.start(exchange)
        else:
            self._wait(exchange)

    def abort(self, exchange: Exchange) -> None:
        exchange.take_reply()
        if exchange in self._waiting:
            del self._waiting[exchange]
            exchange.targets.down(exchange.op.target)
        elif exchange.connection:
            exchange.connection.give_up(exchange)
            self._settle_soon()

    def adopt(self, connection: MultiplexedConnection) -> None:
        self._connections[connection] = None
        self._limit = connection.limit or frames.MAX_31
        if not connection.limit:
            self._warn("allows no stream on an HTTP/2 connection, so requests waited.")
        self.fill(connection)
        if not self._pool.keep_alive and not connection.retired.is_set():  # every request connects for itself
            connection.close("it was no longer wanted", frames.NO_ERROR)

    async def make_room(self, requests: int) -> None:
        """Before the load, connect for so many at once. Raises OSError."""
        while len(self._connections) * self._limit < requests:
            self._warn_of_the_limit()
            self.adopt(await self._pool.greeted(self))

    def fill(self, connection: MultiplexedConnection) -> None:
        if connection.room and connection in self._connections:
            self._current, waiting = connection, self._waiting
            while waiting and connection.room:
                exchange, _ = waiting.popitem(last=False)
                exchange.targets.up(exchange.op.target)
                connection.start(exchange)

    def move(self, exchange: Exchange, detail: str, *, progress: bool) -> None:
        if exchange.turned_away and not progress:
            refuse(exchange, detail)
            return
        exchange.turned_away = not progress
        self._warn(
            "turned requests away unprocessed, as it does when it ends an HTTP/2 connection (`keepalive_requests` in "
            "nginx). They went to another connection, and that is in their latency."
        )
        self._wait(exchange)

    def close(self) -> None:
        for attempt in self._attempts:
            attempt.cancel()
        connections, self._connections = self._connections, {}
        for connection in connections:
            connection.close("the load is over", frames.NO_ERROR)

    def _wait(self, exchange: Exchange) -> None:
        self._waiting[exchange] = None
        self._settle_soon()

    def _settle_soon(self) -> None:
        self._settling = self._settling or asyncio.get_running_loop().call_soon(self._settle)

    def _settle(self) -> None:
        """Start what waits, and connect for what no connection has a stream for."""
        self._settling = None
        spare = 0
        for connection in list(self._connections):
            if not self._waiting:
                return
            self.fill(connection)
            if connection.retired.is_set():
                del self._connections[connection]
            else:
                spare += connection.spare if connection.limit else frames.MAX_31
        while len(self._waiting) > spare + len(self._attempts) * self._limit:
            if self._connections:
                self._warn_of_the_limit()
            self._attempts.add(asyncio.create_task(self._connect()))

    async def _connect(self) -> None:
        pool, deadline = self._pool, asyncio.timeout(self._pool.generator.plan.request_timeout_s)
        try:
            async with deadline:
                connection = await pool.greeted(self)
            self.adopt(connection)
        except OSError as error:
            if not deadline.expired():  # or else those that waited all along have timed out by themselves
                self._fail_waiting(error)
        finally:
            self._attempts.discard(asyncio.current_task())
        self._settle_soon()

    def _fail_waiting(self, error: OSError) -> None:
        """As many as the connection would have carried."""
        kind, detail = "no_http2" if isinstance(error, NoHttp2) else kind_of(error), cannot_connect(error, self._pool)
        for exchange in list(islice(self._waiting, self._limit)):
            if exchange in self._waiting:
                del self._waiting[exchange]
                if exchange.first_hop:
                    exchange.targets.down(exchange.op.target)
                    exchange.op.never_sent = True
                exchange.asker.fail(kind, detail, unreachable=True)

    def _warn_of_the_limit(self) -> None:
        limit = min(connection.limit for connection in self._connections) if self._connections else self._limit
        self._warn(f"limits an HTTP/2 connection to {limit} requests at once, so the load made more connections.")

    def _warn(self, text: str) -> None:
        self._pool.generator.warn(f"{self._pool.address} {text}")
