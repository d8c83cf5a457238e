"""The fast engine: unary calls on the runner's own HTTP/2 client, with no task or future for a call."""

import asyncio
import os
import ssl
from collections import OrderedDict
from functools import partial
from time import monotonic

from runner.clients.channels import CONNECT_TIMEOUT_S, host_and_port
from runner.clients.descriptors import Api
from runner.clients.dial import dial
from runner.load.drivers.base import Driver, Generator
from runner.load.drivers.grpc.call import PREFIX, Call
from runner.load.drivers.grpc.connection import GrpcConnection
from runner.load.drivers.grpc.headers import Encoder, request_fields
from runner.load.drivers.grpc.plan import GrpcSettings
from runner.load.drivers.grpc.requests import Pairs, message_maker, split_metadata
from runner.load.drivers.grpc.rules import TargetRoster, kind_and_detail
from runner.load.drivers.http2 import frames
from runner.load.drivers.http2.outflow import SENT_AT_ONCE_BYTES, Outflow, carried_by
from runner.load.drivers.targets import RETRY_S
from runner.load.op import OUT_OF_SOCKETS, Op, kind_of
from runner.load.statuses import GRPC_OK, GRPC_STATUSES
from runner.load.template import varies


class FastDriver(Driver):
    def __init__(self, settings: GrpcSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        method = Api(settings.description).method(settings.call)
        self._message = message_maker(method.request, {} if settings.message is None else settings.message)
        metadata, self._more_metadata = split_metadata(settings.metadata)
        self._varies = varies(settings.message)
        self._roster = TargetRoster(settings.targets, generator)
        self._links = [
            TargetLink(target, settings, method.path, metadata, self._roster, generator.plan.request_timeout_s)
            for target in range(len(settings.targets))
        ]
        self._only = self._links[0] if len(self._links) == 1 else None
        self._constant = b""
        self._keepers: list[asyncio.Task[None]] = []

    async def open(self) -> None:
        self._keepers = [asyncio.create_task(link.keep_connected()) for link in self._links]
        await self._roster.first_attempts()

    def send(self, op: Op) -> None:
        call = op.state
        if call is None:
            call = op.state = Call(op)
            call.body = self._constant = self._constant or self._body(op)
        if self._varies:
            call.body = self._body(op)
        if self._more_metadata:
            call.metadata = self._more_metadata(op)
        link = self._only
        if link is None:
            op.target = self._roster.pick()
            link = self._links[op.target]
        connection = link.connection
        if connection and connection.room and not link.waiting:
            connection.start(call)
        else:
            link.wait(call)

    def abort(self, op: Op) -> None:
        call, waiting = op.state, self._links[op.target].waiting
        if call in waiting:
            del waiting[call]
        else:
            call.connection.cancel(call)

    async def close(self) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        for link in self._links:
            if link.connection:
                link.connection.close("the load is over", frames.NO_ERROR)

    def _body(self, op: Op) -> bytes:
        message = self._message(op)
        return PREFIX.pack(0, len(message)) + message


class TargetLink:
    """One target: its connection, made again whenever it ends, and the calls that wait for room on it."""

    def __init__(
        self, target: int, settings: GrpcSettings, path: str, metadata: Pairs, roster: TargetRoster, timeout_s: float
    ) -> None:
        self.connection: GrpcConnection | None = None
        self.waiting: OrderedDict[Call, None] = OrderedDict()
        self._target, self._roster, self._timeout_s = target, roster, timeout_s
        self._accepted, self._accepts_ok = settings.accepted, "OK" in settings.accepted
        address, tls = settings.targets[target], settings.tls
        self._host, self._port = host_and_port(address)
        self._address: str | None = None  # the last that answered
        self._context = tls.context(["h2"]) if tls else None
        self._server_name: str | None = None
        if tls:
            self._server_name = tls.server_name or self._host
        authority = settings.authority or (tls.server_name if tls and tls.server_name else address)
        self._fields = request_fields("https" if tls else "http", authority, path, metadata)
        self._kind = "UNAVAILABLE"  # of the calls that fail for want of a connection

    async def keep_connected(self) -> None:
        self._roster.down(self._target)
        while True:
            began = monotonic()
            connection = await self._connect()
            if connection:
                self.connection = connection
                self._roster.connected(self._target)
                self.refill()
                await connection.retired.wait()
                self.connection = None
            if not (connection and connection.served):
                await asyncio.sleep(max(began + RETRY_S - monotonic(), 0))

    def wait(self, call: Call) -> None:
        if reason := self._roster.reason(self._target):
            call.op.never_sent = True
            call.op.fail(self._kind, reason, unreachable=True)
        else:
            self.waiting[call] = None

    def refill(self) -> None:
        connection, waiting = self.connection, self.waiting
        while waiting and connection and connection.room:
            call, _ = waiting.popitem(last=False)
            waited_s = monotonic() - call.op.sent
            # A timeout of its own costs a header block of its own, which a short wait is not worth.
            connection.start(call, self._timeout_s - waited_s if waited_s > self._timeout_s / 100 else None)

    def succeeded(self, call: Call, size: int) -> None:
        if self._accepts_ok:
            sent = len(call.body) - 5 - call.dropped
            call.op.ok((_really_sent(call) if sent > SENT_AT_ONCE_BYTES else sent) + size, 1, GRPC_OK)
        else:
            call.op.fail("OK", status=GRPC_OK)

    def ended(self, call: Call, status: str, detail: str, *, lost: bool = False) -> None:
        kind, detail = kind_and_detail(status, detail, call.op.sent, self._timeout_s)
        if lost and self.connection and self.connection.failure:  # and not an older one, which was draining
            self._roster.down(self._target)
        if lost or kind not in self._accepted:
            call.op.fail(kind, detail, unreachable=lost, status=0 if lost else GRPC_STATUSES.get(kind, 0))
        else:
            call.op.ok(_really_sent(call), 1, GRPC_STATUSES[kind])

    def refused(self, call: Call, detail: str) -> None:
        """Send it again, once, as every gRPC client does. The server still processes the call at most once."""
        if call.moved == call.op.seq:
            call.op.fail("UNAVAILABLE", detail)
        else:
            call.moved = call.op.seq
            self.wait(call)

    async def _connect(self) -> GrpcConnection | None:
        loop = asyncio.get_running_loop()
        connection = GrpcConnection(self, Encoder(self._fields, self._timeout_s))
        # A prompt new connection, as after GOAWAY, is no outage.
        slow = loop.call_later(RETRY_S, self._roster.down, self._target)
        transport, self._kind = None, "UNAVAILABLE"
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                sock, self._address = await dial(self._host, self._port, preferred=self._address)
                connection.outflow = Outflow(partial(carried_by, sock))
                transport, _ = await loop.create_connection(
                    lambda: connection, sock=sock, ssl=self._context, server_hostname=self._server_name
                )
                await connection.greeted.wait()
            if not (reason := connection.failure):
                return connection
        except (OSError, UnicodeError) as error:  # the latter for a host name that cannot be one
            reason = _why(error)
            if kind_of(error) == OUT_OF_SOCKETS:
                self._kind = OUT_OF_SOCKETS
        finally:
            slow.cancel()
        if transport:
            transport.abort()
        self._roster.unreachable(self._target, reason)
        while self.waiting:
            self.wait(self.waiting.popitem(last=False)[0])
        return None


def _why(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); see `tls.ca` and `tls.server_name`"
    if isinstance(error, ssl.SSLError):
        return f"the TLS handshake failed ({error.reason}); check that the server uses TLS"
    if isinstance(error, ConnectionError):
        return os.strerror(error.errno) if error.errno else "the server closed the connection in the TLS handshake"
    return str(error) or f"no answer within {CONNECT_TIMEOUT_S:g} s"


def _really_sent(call: Call) -> int:
    written = len(call.body) - PREFIX.size - call.dropped
    outflow = call.connection and call.connection.outflow
    return outflow.count(written) if outflow and written > SENT_AT_ONCE_BYTES else written
