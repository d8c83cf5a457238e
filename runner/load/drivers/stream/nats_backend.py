"""NATS JetStream. A stream's one subject is its name; a position is a stream sequence."""

import asyncio
import contextlib
import json
import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from runner.load.drivers.stream.backend import Backend, Broken, NoSuchStream, Record, StreamError
from runner.load.drivers.stream.outbox import Outbox
from runner.load.drivers.stream.store import Store

API_TIMEOUT_S = 5.0
DELIVERY_RECORDS = 256
# The server cuts off a client that has 64 MiB waiting, or that takes 10 s over what is waiting.
PULL_BYTES = 4 << 20
ALL_PULLS_BYTES = 16 << 20
PULL_S = 1.0
IDLE_CONSUMER_S = 30.0
SPARE_CONSUMERS = 256
NO_SUCH_STREAM = 10059


@dataclass
class Consumer:
    """JetStream reads through consumers. This one takes no acks, and delivers `position` next."""

    stream: str
    name: str
    position: int
    delivered: int = 0
    idle_since: float = 0
    caught_up: bool = False


class SeedsOnlyClient(Client):
    """nats-py has no switch for either of these two changes."""

    def __init__(self, seeds: Sequence[str]) -> None:
        super().__init__()
        self._logins = [url for seed in seeds if (url := urlsplit(f"//{seed}")).username is not None]

    def _process_info(self, info: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Reconnecting to a peer that the server advertises would go round a proxy, and round its faults."""
        return super()._process_info(info | {"connect_urls": []}, *args, **kwargs)

    def _connect_command(self) -> bytes:
        """Credentials are percent-decoded. A seed that has none takes the first that the address gives."""
        if self._logins and self._current_server:
            own = self._current_server.uri
            login = self._logins[0] if own.username is None else own
            user = unquote(login.username or "")
            if login.password is None:
                self.options.update(token=user, user=None, password=None)
            else:
                self.options.update(token=None, user=user, password=unquote(login.password))
        return super()._connect_command()


class NatsBackend(Backend):
    has_classes = False

    def __init__(self, store: Store) -> None:
        self._store, self._client = store, SeedsOnlyClient(store.address.seeds)
        self._inbox = f"_INBOX.{uuid.uuid4().hex}"
        self._outboxes: dict[str, Outbox] = {}
        self._publishers: list[NatsPublisher] = []
        self._spare: list[Consumer] = []
        self._pulls: set[asyncio.Queue[Msg | None]] = set()
        self._readers = 0
        self._least_pull_bytes = 0

    async def open(self) -> None:
        """The client would try for ever, so this gives up once each seed has failed."""
        seeds, tls = self._store.address.seeds, self._store.tls
        trouble: list[Exception] = []

        async def note(error: Exception) -> None:
            if not connecting.done():
                trouble.append(error)
                if len(trouble) == len(seeds):
                    connecting.cancel()

        async def disconnected() -> None:
            for outbox in self._outboxes.values():
                outbox.fail(StreamError("connection", "the connection was lost"))
            for arrived in self._pulls:
                arrived.put_nowait(None)

        connecting = asyncio.create_task(
            self._client.connect(
                [f"{'tls' if tls else 'nats'}://{seed}" for seed in seeds],
                error_cb=note,
                disconnected_cb=disconnected,
                dont_randomize=True,
                max_reconnect_attempts=-1,
                reconnect_time_wait=0.05,  # type: ignore[arg-type,unused-ignore]
                tls=tls.context() if tls else None,
                tls_hostname=tls.server_name if tls else None,
            )
        )
        try:
            await asyncio.wait([connecting])
        finally:
            connecting.cancel()
        if connecting.cancelled():
            raise StreamError("connection", "; ".join(str(error) or type(error).__name__ for error in trouble))
        with _translated():
            connecting.result()
        await self._api("INFO")

    async def close(self) -> None:
        for publisher in self._publishers:
            publisher.stop()
        with contextlib.suppress(StreamError, TimeoutError), _translated():
            async with asyncio.timeout(2):
                while self._spare:
                    await self._discard(self._spare.pop())
                await self._client.close()

    async def create(self, name: str, storage_class: str) -> str:
        options = self._store.address.options
        config = {
            "name": name,
            "subjects": [name],
            "storage": options.get("storage", "file"),
            "num_replicas": int(options.get("replicas", 1)),
            "max_bytes": int(options.get("max_bytes", -1)),
        }
        await self._api(f"STREAM.CREATE.{name}", config)
        return name

    async def append(self, stream: str, records: Sequence[bytes]) -> None:
        if not self._client.is_connected:
            raise StreamError("connection", "not connected")
        if stream not in self._outboxes:
            self._outboxes[stream] = Outbox()
            self._publishers.append(NatsPublisher(self._client, stream, self._outboxes[stream], self))
        await self._outboxes[stream].put(records)

    async def read(self, stream: str, position: int, limit: int) -> Sequence[Record]:
        """A read that goes on from the last one is a round trip for each pull. Any other makes a consumer first."""
        records: list[Record] = []
        with self._reading():
            consumer = self._spare_at(stream, position) or await self._consumer(stream, position)
            consumer.caught_up = False
            try:
                while len(records) < limit and not consumer.caught_up:
                    async for some in self._pull(consumer, limit - len(records), wait=False):
                        records += some
            except BaseException:
                await self._discard(consumer)
                raise
        consumer.idle_since = asyncio.get_running_loop().time()
        self._spare.append(consumer)
        if len(self._spare) > SPARE_CONSUMERS:
            await self._discard(self._spare.pop(0))
        return records

    async def subscribe(self, stream: str, position: int) -> AsyncIterator[Sequence[Record]]:
        with self._reading():
            consumer = await self._consumer(stream, position)
            try:
                while True:
                    async for records in self._pull(consumer, DELIVERY_RECORDS, wait=True):
                        yield records
            finally:
                await self._discard(consumer)

    async def delete(self, stream: str) -> None:
        await self._api(f"STREAM.DELETE.{_name(stream)}")

    async def bounds(self, stream: str) -> tuple[int, int]:
        state = (await self._api(f"STREAM.INFO.{_name(stream)}"))["state"]
        end = state["last_seq"] + 1
        return state["first_seq"] if state["messages"] else end, end

    async def _api(self, subject: str, body: object = None) -> Any:
        try:
            with _translated():
                payload = json.dumps(body).encode() if body else b""
                message = await self._client.request(f"$JS.API.{subject}", payload, API_TIMEOUT_S)
        except StreamError as error:
            if error.kind == "no_responders":
                raise StreamError(error.kind, "JetStream does not answer: is the server run with -js?") from None
            raise
        reply = json.loads(message.data)
        if "error" in reply:
            raise _refusal(reply["error"])
        return reply

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """Readers share one connection, and so the bytes that may be on their way."""
        self._readers += 1
        try:
            yield
        finally:
            self._readers -= 1

    def _spare_at(self, stream: str, position: int) -> Consumer | None:
        fresh = asyncio.get_running_loop().time() - IDLE_CONSUMER_S / 2
        for index in reversed(range(len(self._spare))):
            spare = self._spare[index]
            if spare.position == position and spare.stream == stream and spare.idle_since > fresh:
                return self._spare.pop(index)
        return None

    async def _consumer(self, stream: str, position: int) -> Consumer:
        config = {
            "deliver_policy": "by_start_sequence",
            "opt_start_seq": max(position, 1),
            "ack_policy": "none",
            "inactive_threshold": int(IDLE_CONSUMER_S * 1e9),
            "mem_storage": True,
            "num_replicas": 1,
        }
        reply = await self._api(f"CONSUMER.CREATE.{_name(stream)}", {"stream_name": stream, "config": config})
        return Consumer(stream, reply["name"], position)

    async def _discard(self, consumer: Consumer) -> None:
        """Nobody waits for the reply: a consumer that is left behind expires."""
        with contextlib.suppress(nats.errors.Error):
            await self._client.publish(f"$JS.API.CONSUMER.DELETE.{consumer.stream}.{consumer.name}", reply=self._inbox)

    async def _pull(self, consumer: Consumer, limit: int, *, wait: bool) -> AsyncIterator[list[Record]]:
        """One pull request's records, as they arrive. A message missed on the way is an error, never a gap."""
        arrived: asyncio.Queue[Msg | None] = asyncio.Queue()
        room = asked = max(min(PULL_BYTES, ALL_PULLS_BYTES // self._readers), self._least_pull_bytes)
        request = {"batch": limit, "max_bytes": asked} | ({"expires": int(PULL_S * 1e9)} if wait else {"no_wait": True})
        subject, inbox = f"$JS.API.CONSUMER.MSG.NEXT.{consumer.stream}.{consumer.name}", self._client.new_inbox()
        with _translated():
            subscription = await self._client.subscribe(inbox, cb=arrived.put, pending_bytes_limit=0)
            self._pulls.add(arrived)
            try:
                await self._client.publish(subject, json.dumps(request).encode(), inbox)
                while limit and room:  # a pull that is filled exactly ends without a status
                    async with asyncio.timeout(PULL_S + API_TIMEOUT_S):
                        events = [await arrived.get()]
                    events += [arrived.get_nowait() for _ in range(arrived.qsize())]
                    messages = [event for event in events if event is not None]
                    if deliveries := [message for message in messages if message.reply]:
                        limit -= len(deliveries)
                        room -= sum(len(each.subject) + len(each.reply) + len(each.data) for each in deliveries)
                        yield [_record(consumer, message) for message in deliveries]
                    if len(messages) < len(events):
                        raise StreamError("connection", "the connection was lost")
                    if limit and not messages[-1].reply:
                        consumer.caught_up = _caught_up(messages[-1])
                        if not consumer.caught_up and room == asked:  # not even one record fits
                            self._least_pull_bytes = max(self._least_pull_bytes, 2 * asked)
                        return
            finally:
                self._pulls.remove(arrived)
                with contextlib.suppress(nats.errors.Error):
                    await subscription.unsubscribe()


class NatsPublisher:
    """One stream's appends. Each record is a message, and asks for its ack at `<inbox>.<append's number>`."""

    def __init__(self, client: Client, stream: str, outbox: Outbox, backend: Backend) -> None:
        self._client, self._stream, self._outbox, self._backend = client, stream, outbox, backend
        self._unacked: dict[int, int] = {}
        self._stopped = False
        self._doubt: asyncio.Task[None] | None = None
        self._gone = False
        self._task = asyncio.create_task(self._send())

    def stop(self) -> None:
        self._stopped = True  # nats-py swallows a cancellation that comes during a flush
        self._task.cancel()
        if self._doubt:
            self._doubt.cancel()

    async def _send(self) -> None:
        inbox = self._client.new_inbox()
        await self._client.subscribe(f"{inbox}.*", cb=self._acknowledged)
        while not self._stopped:
            append = await self._outbox.take()
            self._unacked[append.number] = len(append.records)
            append.acked.add_done_callback(lambda _, number=append.number: self._unacked.pop(number))  # type: ignore[misc]
            try:
                with _translated():
                    for record in append.records:
                        await self._client.publish(self._stream, record, f"{inbox}.{append.number}")
            except StreamError as error:
                self._outbox.settle(append.number, error)

    async def _acknowledged(self, message: Msg) -> None:
        number = int(message.subject.rpartition(".")[2])
        if not message.data:
            self._outbox.settle(number, NoSuchStream() if self._gone else StreamError("no_responders"))
            if self._doubt is None or self._doubt.done():
                self._doubt = asyncio.create_task(self._ask_if_gone())
        elif b'"error"' in message.data:
            self._outbox.settle(number, _refusal(json.loads(message.data)["error"]))
        elif number in self._unacked:
            self._unacked[number] -= 1
            if not self._unacked[number]:
                self._outbox.settle(number)

    async def _ask_if_gone(self) -> None:
        """Nobody responds during an election either, and only a deleted stream is permanent."""
        try:
            await self._backend.bounds(self._stream)
        except StreamError as error:
            self._gone = isinstance(error, NoSuchStream)


def _record(consumer: Consumer, message: Msg) -> Record:
    """The reply subject ends `.<stream sequence>.<consumer sequence>.<timestamp>.<pending>`, or has a token more."""
    tokens = message.reply.split(".")
    position, delivered, timestamp = map(int, tokens[5:8] if len(tokens) == 9 else tokens[7:10])
    if delivered != consumer.delivered + 1:
        raise StreamError("consumer_lost", "a delivery was missed")
    consumer.delivered, consumer.position = delivered, position + 1
    return position, timestamp, message.data


def _caught_up(status: Msg) -> bool:
    """Whether a pull ended because there is no more for now, and not because the next record is too large for it."""
    headers = status.headers or {}
    if headers.get("Status") in ("404", "408"):
        return True
    if "Exceeds MaxBytes" in headers.get("Description", ""):
        return False
    raise StreamError("consumer_lost", " ".join(headers.values()))


def _name(stream: str) -> str:
    """It becomes a token of a subject."""
    if any(character in ".*>" or character.isspace() for character in stream):
        raise NoSuchStream("a JetStream name has no dot, wildcard or space")
    return stream


def _refusal(error: Any) -> StreamError:
    if error.get("err_code") == NO_SUCH_STREAM:
        return NoSuchStream()
    return StreamError(f"jetstream_{error.get('err_code', error.get('code'))}", error.get("description", ""))


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except nats.errors.MaxPayloadError:
        raise Broken("too_large", "the record is over the server's max_payload") from None
    except nats.errors.NoRespondersError:
        raise StreamError("no_responders") from None
    except TimeoutError:
        raise StreamError("timeout", "JetStream did not answer") from None
    except (nats.errors.Error, OSError) as error:
        raise StreamError("connection", str(error)) from None
