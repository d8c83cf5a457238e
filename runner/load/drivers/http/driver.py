"""The generator's half of the `http` driver: pools of connections, and the choice of a target."""

import asyncio
import math
import os
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from runner.clients.dial import dial
from runner.clients.http_encoding import credentials
from runner.load.drivers.base import Driver, Generator
from runner.load.drivers.http.connection import HeadConnection, HttpConnection, Quote, as_it_came
from runner.load.drivers.http.plan import HttpSettings
from runner.load.drivers.http.request import Origin
from runner.load.drivers.http.response import example
from runner.load.drivers.targets import Targets
from runner.load.op import Op, kind_of
from runner.load.template import value_maker
from runner.masking.secrets import MASK, SHORTEST_LEARNED
from runner.results.failures import SetupFailure

FIRST_CONNECTION_S = 5.0  # at least: a short `request_timeout` is meant for measured operations
FILL_S = 3.0  # for the other connections; those that are missing then are made when they are needed
FILL_AT_ONCE = 16
EXPECTED_S = 0.01  # the open loop starts with the connections that its rate needs at this latency

P = TypeVar("P", bound=asyncio.Protocol)


class OriginPool:
    """The connections to one origin. The last to have been used is the first to be used again."""

    alpn = "http/1.1"

    def __init__(self, origin: Origin, settings: HttpSettings) -> None:
        self.origin = origin
        self.idle: list[HttpConnection] = []
        # Pools with the same key make the same connections.
        self.key = sys.intern(
            repr((origin, settings.tls if origin.secure else None, settings.unix, settings.keep_alive))
        )
        self.address = settings.unix or f"{origin.host}:{origin.port}"
        self._settings, self._quote = settings, _quoting(settings)
        self._address: str | None = None  # the last that answered
        self._address_failed = False
        self._context = settings.tls.context([self.alpn]) if origin.secure else None

    async def connect(self, make: Callable[[], HttpConnection] | None = None) -> HttpConnection:
        """Raises OSError."""
        try:
            connection = await self._connect(make or self._connection)
            if self._context and connection.is_open:
                await connection.start_tls(self._context, self._settings.tls.server_name or self.origin.host)
        except (OSError, asyncio.CancelledError):  # the latter when it has timed out
            self._address_failed = True
            raise
        if not connection.is_open:
            raise ConnectionResetError("the server closed the connection at once")
        return connection

    async def add(self) -> None:
        self.idle.append(await self.connect())

    def drop_idle(self) -> None:
        while self.idle:
            self.idle.pop().drop()

    async def _connect(self, make: Callable[[], P], tls: ssl.SSLContext | None = None, name: str | None = None) -> P:
        """The name is looked up again only after its address has failed."""
        loop, origin = asyncio.get_running_loop(), self.origin
        if path := self._settings.unix:
            _, connection = await loop.create_unix_connection(make, path, ssl=tls, server_hostname=name)
        elif self._address and not self._address_failed:
            _, connection = await loop.create_connection(
                make, self._address, origin.port, ssl=tls, server_hostname=name
            )
        else:
            sock, self._address = await dial(origin.host, origin.port, preferred=self._address)
            self._address_failed = False
            _, connection = await loop.create_connection(make, sock=sock, ssl=tls, server_hostname=name)
        return connection

    def _connection(self) -> HttpConnection:
        settings = self._settings
        make = HeadConnection if settings.heads else HttpConnection
        return make(self.idle, settings.ok, settings.keep_alive, self._quote)


class HttpDriver(Driver):
    """`Op.state` is the operation's connection, or the task that is making one."""

    def __init__(self, settings: HttpSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._pools = self._pools_of_targets()
        self._routes = [
            (pool.idle, request.constant(), request.maker())
            for pool, request in zip(self._pools, settings.requests, strict=True)
        ]
        self._targets = Targets(len(self._pools), generator.index, self._probe)
        self._pick: Callable[[], int] | None = self._targets.pick if len(self._pools) > 1 else None
        self._heads, self.quote = settings.heads, _quoting(settings)
        self._probes: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        pools = list(dict.fromkeys(self._pools))
        problems = dict(zip(pools, await asyncio.gather(*map(self._reach, pools)), strict=True))
        if all(problems.values()):
            raise SetupFailure("; ".join(filter(None, problems.values())))
        for target, pool in enumerate(self._pools):
            if problem := problems[pool]:
                self._targets.down(target)
                self.generator.warn(f"A target was down when the load started: {problem}")
        await self._fill([pool for pool in pools if not problems[pool]])

    def send(self, op: Op) -> None:
        if self._pick:
            op.target = self._pick()
        idle, constant, make = self._routes[op.target]
        request, size = constant or make(op)
        if not idle:
            op.state = asyncio.create_task(self._connect_and_send(op, request, size))
            return
        op.state = connection = idle.pop()
        connection.op = op
        connection.size = size
        if self._heads:
            _expect(connection, request)
        write = connection.write  # Python 3.11 calls a local faster than an attribute
        try:
            write(request)
        except RuntimeError:  # it has closed, and the loop has not yet said so; nothing was written
            connection.drop()
            op.state = asyncio.create_task(self._connect_and_send(op, request, size))

    def abort(self, op: Op) -> None:
        state, op.state = op.state, None
        if isinstance(state, HttpConnection):
            state.drop()
        else:
            state.cancel()
            self._targets.down(op.target)

    async def close(self) -> None:
        for probe in self._probes:
            probe.cancel()
        for pool in self._pools:
            pool.drop_idle()

    def _pool(self, origin: Origin) -> OriginPool:
        return OriginPool(origin, self.settings)

    def _pools_of_targets(self) -> list[OriginPool]:
        pools = {origin: self._pool(origin) for origin in dict.fromkeys(self.settings.origins)}
        return [pools[origin] for origin in self.settings.origins]

    def _expected_at_once(self) -> int:
        plan, workers = self.generator.plan, len(self.generator.workers)
        return min(workers, math.ceil(plan.rate.start / plan.generators * EXPECTED_S)) if plan.rate else workers

    async def _connect_and_send(self, op: Op, request: bytes, size: int) -> None:
        target, task = op.target, op.state
        try:
            connection = await self._pools[target].connect()
        except OSError as error:
            self._targets.down(target)
            if op.state is task:
                op.never_sent = True
                op.fail(kind_of(error), cannot_connect(error, self._pools[target]), unreachable=True)
            return
        self._targets.up(target)
        op.state, connection.op, connection.size = connection, op, size
        if self._heads:
            _expect(connection, request)
        connection.write(request)

    async def _reach(self, pool: OriginPool) -> str | None:
        """What stands in the way of a first connection."""
        try:
            await asyncio.wait_for(pool.add(), max(self.generator.plan.request_timeout_s, FIRST_CONNECTION_S))
        except OSError as error:
            return cannot_connect(error, pool) + _advice(error, self.settings.version)
        return None

    async def _fill(self, pools: list[OriginPool]) -> None:
        if not self.settings.keep_alive:  # every operation's latency has its connecting in it, the first ones' too
            for pool in pools:
                pool.drop_idle()
            return
        turns = iter(range(len(pools), self._expected_at_once()))

        async def add_some() -> None:
            with suppress(OSError):  # an operation will meet it again, and count it
                for turn in turns:
                    await pools[turn % len(pools)].add()

        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(add_some() for _ in range(FILL_AT_ONCE))), FILL_S)

    def _probe(self, target: int) -> None:
        async def attempt() -> None:
            with suppress(OSError):
                await asyncio.wait_for(self._pools[target].add(), FIRST_CONNECTION_S)
                self._targets.up(target)

        self._probes.add(task := asyncio.create_task(attempt()))
        task.add_done_callback(self._probes.discard)


def _quoting(settings: HttpSettings) -> Quote:
    """A server may repeat the credential that it turns down."""
    if settings.varying_auth is None:
        return as_it_came
    auth_of = value_maker(settings.varying_auth)

    def without_credentials(op: Op, reply: bytes) -> str:
        for credential in credentials(auth_of(op)):
            if len(credential) >= SHORTEST_LEARNED:
                reply = reply.replace(credential, MASK.encode())
        return example(reply)

    return without_credentials


def _expect(connection: HttpConnection, request: bytes) -> None:
    assert isinstance(connection, HeadConnection)
    connection.expect(request.startswith(b"HEAD "))


def cannot_connect(error: OSError, pool: OriginPool) -> str:
    why = getattr(error, "verify_message", None) or error.strerror or str(error) or kind_of(error).replace("_", " ")
    if isinstance(error, ConnectionError) and error.errno:
        why = os.strerror(error.errno)
    return f"cannot connect to {pool.address}: {why}"


def _advice(error: OSError, version: int) -> str:
    if "`version: 2`" in str(error):  # it has its advice
        return ""
    if version == 2 and isinstance(error, TimeoutError):
        return "; check the URL, and that the server is ready and offers HTTP/2"
    if isinstance(error, ssl.SSLCertVerificationError):
        return "; give its authority in `tls: {ca: FILE}`, and the name in its certificate in `server_name`"
    if isinstance(error, ssl.SSLError):
        return "; if the server does not speak TLS, start the URL with http://"
    return "; check the URL, and that the server is started and ready"
