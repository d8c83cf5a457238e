"""Redis Streams. A record is an entry with one field; a position is the entry's id, milliseconds above sequence."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import Any

from redis import exceptions
from redis.asyncio import Connection, ConnectionPool, Redis

from runner.clients.tls import Tls
from runner.load.drivers.stream.backend import Backend, Broken, NoSuchStream, Record, StreamError
from runner.load.drivers.stream.outbox import Outbox
from runner.load.drivers.stream.store import Store

SEQUENCE_BITS = 64
DELIVERY_RECORDS = 256
# Redis bounds a reply only by its count, and cuts off a client that is over its output buffer's limit.
REPLY_BYTES = 4 << 20
RECONNECT_S = 0.01

Entries = Sequence[tuple[bytes, Mapping[bytes, bytes]]]  # each one's id and fields


class SecureConnection(Connection):
    def __init__(self, *, tls: Tls, **options: Any) -> None:
        super().__init__(**options)
        self._secure = {"ssl": tls.context(), "server_hostname": tls.server_name or self.host}

    def _connection_arguments(self) -> Mapping[str, object]:
        return {**super()._connection_arguments(), **self._secure}


class RedisBackend(Backend):
    has_classes = False

    def __init__(self, store: Store) -> None:
        secure: dict[str, object] = {"connection_class": SecureConnection, "tls": store.tls} if store.tls else {}
        # A pool's connections, unlike those of a plain `Redis()`, resend nothing.
        self._pool = ConnectionPool.from_url(
            f"redis://{store.address.seeds[0]}", protocol=2, socket_timeout=None, max_connections=2**31, **secure
        )
        self._client: Any = Redis(connection_pool=self._pool)
        maxlen = store.address.options.get("maxlen")
        self._trim = ("MAXLEN", "~", maxlen) if maxlen else ()
        self._outboxes: dict[str, Outbox] = {}
        self._producers: list[asyncio.Task[None]] = []
        self._record_bytes: dict[str, int] = {}  # by stream, the largest in the last reply

    async def open(self) -> None:
        with _translated():
            await self._client.ping()

    async def close(self) -> None:
        for producer in self._producers:
            producer.cancel()
        await asyncio.gather(*self._producers, return_exceptions=True)
        with contextlib.suppress(exceptions.RedisError):
            await self._pool.disconnect()

    async def create(self, name: str, storage_class: str) -> str:
        with _translated():  # the one way to an empty stream that adds no entry
            await self._client.xgroup_create(name, "runner", mkstream=True)
            await self._client.xgroup_destroy(name, "runner")
        return name

    async def connect(self, stream: str) -> None:
        await self.read(stream, 0, 1)

    async def append(self, stream: str, records: Sequence[bytes]) -> None:
        if stream not in self._outboxes:
            self._outboxes[stream] = Outbox()
            self._producers.append(asyncio.create_task(self._produce(stream, self._outboxes[stream])))
        await self._outboxes[stream].put(records)

    async def read(self, stream: str, position: int, limit: int) -> Sequence[Record]:
        records: list[Record] = []
        with _translated():
            while count := self._fitting(stream, limit - len(records)):
                entries = await self._client.xrange(stream, _id(position), "+", count)
                records += self._taken(stream, entries)
                if len(entries) < count:
                    break
                position = records[-1][0] + 1
            if not records and not await self._client.exists(stream):
                raise NoSuchStream
        return records

    async def subscribe(self, stream: str, position: int) -> AsyncIterator[Sequence[Record]]:
        while True:
            with _translated():
                count = self._fitting(stream, DELIVERY_RECORDS)
                reply = await self._client.xread({stream: _id(max(position - 1, 0))}, count, block=1000)
                if not reply and not await self._client.exists(stream):
                    raise NoSuchStream
            if reply:
                records = self._taken(stream, reply[0][1])
                position = records[-1][0] + 1
                yield records

    async def delete(self, stream: str) -> None:
        with _translated():
            await self._client.xlen(stream)  # refuses a key that is not a stream
            if not await self._client.delete(stream):
                raise NoSuchStream

    async def bounds(self, stream: str) -> tuple[int, int]:
        first = await self.read(stream, 0, 1)
        with _translated():
            last = _records(await self._client.xrevrange(stream, count=1))
        return (first[0][0], last[0][0] + 1) if first and last else (0, 0)

    def _fitting(self, stream: str, wanted: int) -> int:
        """How many records to ask for in one reply. It is one until their size is known."""
        return min(wanted, max(1, REPLY_BYTES // self._record_bytes.get(stream, REPLY_BYTES)))

    def _taken(self, stream: str, entries: Entries) -> list[Record]:
        if records := _records(entries):
            self._record_bytes[stream] = max([len(data) for _, _, data in records]) or 1
        return records

    async def _produce(self, stream: str, outbox: Outbox) -> None:
        """One connection keeps the order. When it breaks, what has no ack fails: Redis could not tell a resend."""
        while True:
            await outbox.wait()
            connection: Any = self._pool.make_connection()  # type: ignore[no-untyped-call,unused-ignore]
            sent: deque[tuple[int, int]] = deque()
            sender = None
            try:
                with _translated():
                    await connection.connect()
                    sender = asyncio.create_task(self._send(connection, stream, outbox, sent))
                    await _receive(connection, outbox, sent)
            except StreamError as error:
                outbox.fail(error)
            finally:
                if sender:
                    sender.cancel()
                await connection.disconnect(nowait=True)
            await asyncio.sleep(RECONNECT_S)

    async def _send(self, connection: Connection, stream: str, outbox: Outbox, sent: deque[tuple[int, int]]) -> None:
        """What is ready goes out in one write. `sent` gets each append's number and how many replies it takes."""
        with contextlib.suppress(exceptions.RedisError):  # the receiver sees the connection end
            while True:
                pieces = []
                for append in await outbox.take_all():
                    sent.append((append.number, len(append.records)))
                    for record in append.records:
                        pieces += connection.pack_command(b"XADD", stream, *self._trim, b"*", b"data", record)
                await connection.send_packed_command(pieces, check_health=False)


async def _receive(connection: Connection, outbox: Outbox, sent: deque[tuple[int, int]]) -> None:
    replies, refusal = 0, None
    while True:
        try:
            await connection.read_response(disconnect_on_error=False)
        except exceptions.ResponseError as error:
            refusal = _meaning(error)
        replies += 1
        if replies == sent[0][1]:
            outbox.settle(sent.popleft()[0], refusal)
            replies, refusal = 0, None


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (exceptions.RedisError, OSError) as error:
        raise _meaning(error) from None


def _meaning(error: Exception) -> StreamError:
    if isinstance(error, exceptions.AuthenticationError | exceptions.NoPermissionError):
        return Broken("not_allowed", f"{error} (a password goes in the address: redis://user:password@host)")
    if str(error).startswith("WRONGTYPE"):
        return Broken("not_a_stream", "the key holds something else")
    if isinstance(error, exceptions.AskError):
        return Broken("redis_cluster", "the key is on another node, and Redis Cluster is not supported")
    for kind, name in (
        (exceptions.BusyLoadingError, "loading"),
        (exceptions.OutOfMemoryError, "out_of_memory"),
        (exceptions.ReadOnlyError, "read_only"),
        (exceptions.ResponseError, "rejected"),
    ):
        if isinstance(error, kind):
            return StreamError(name, str(error))
    return StreamError("connection", str(error))


def _id(position: int) -> str:
    return f"{position >> SEQUENCE_BITS}-{position % (1 << SEQUENCE_BITS)}"


def _records(entries: Entries) -> list[Record]:
    records = []
    for entry, fields in entries:
        ms, sequence = map(int, entry.split(b"-"))
        records.append((ms << SEQUENCE_BITS | sequence, ms * 1_000_000, b"".join(fields.values())))
    return records
