"""The backend for schemas/stream.proto: seeds, redirects, and pipelined appends that are safe to resend."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Sequence
from typing import Any

import grpc

from runner.clients.channels import open_channel, status_name
from runner.clients.descriptors import Api
from runner.load.drivers.stream.backend import Backend, Broken, NoSuchStream, Record, StreamError, check_rising
from runner.load.drivers.stream.outbox import Append, Outbox
from runner.load.drivers.stream.store import RETRY_S, Store

PERMANENT = ("INVALID_ARGUMENT", "PERMISSION_DENIED", "UNAUTHENTICATED", "UNIMPLEMENTED")
METHODS = ("Create", "Append", "Describe", "Read", "Subscribe", "Delete")
FIRST_ANSWER_S = 3.0  # then a seed counts as down, and the next is tried


class Elsewhere(StreamError):
    """The call can be made again, and the route now leads to the server to try."""

    def __init__(self, kind: str, detail: str, *, at_once: bool) -> None:
        super().__init__(kind, detail)
        self.pause_s = 0 if at_once else RETRY_S


class Route:
    """Where one stream's calls go: a seed, until that names the owner. If `seeds_only`, the owner must be a seed."""

    def __init__(self, seeds: Sequence[str], first: int, *, seeds_only: bool) -> None:
        self._seeds, self._turn, self._seeds_only = seeds, first, seeds_only
        self.target = seeds[first]
        self._misses = 0

    def reached(self) -> None:
        self._misses = 0

    def next_seed(self, failed: str) -> None:
        if failed == self.target:  # or a concurrent call has moved on already
            self._turn += 1
            self.target = self._seeds[self._turn % len(self._seeds)]

    def explain(self, error: Exception, target: str) -> StreamError:
        """What a failed call to `target` means. Only the first few misses go without a pause, so nothing spins."""
        self._misses += 1
        at_once = self._misses <= len(self._seeds)
        if not isinstance(error, grpc.aio.AioRpcError):
            self.next_seed(target)
            return Elsewhere("UNAVAILABLE", f"{target}: {error}", at_once=at_once)
        status, detail = status_name(error), f"{target}: {error.details()}"
        if status == "FAILED_PRECONDITION" and (owner := dict(tuple(error.trailing_metadata())).get("stream-owner")):
            if self._seeds_only and owner not in self._seeds:
                self.next_seed(target)  # one of them may lead to the owner
                detail = f"{target} redirects to {owner}, round the proxy: give `addr` a proxy for each server"
                return Elsewhere("UNAVAILABLE", detail, at_once=at_once)
            self.target = owner
            return Elsewhere("UNAVAILABLE", f"{target} redirects to {owner}, which does not serve it", at_once=at_once)
        if status in ("UNAVAILABLE", "CANCELLED"):  # a server that shuts down cancels its calls
            self.next_seed(target)
            return Elsewhere("UNAVAILABLE", detail, at_once=at_once)
        if status == "NOT_FOUND":
            return NoSuchStream()
        return (Broken if status in PERMANENT else StreamError)(status, detail)


class GrpcBackend(Backend):
    def __init__(self, store: Store) -> None:
        self._store = store
        api = Api(store.code)
        # The messages' classes are made at run time from stream.proto, so mypy cannot know their fields.
        self.methods: dict[str, Any] = {name: api.method(f"runner.stream.v1.Streams/{name}") for name in METHODS}
        # Give up just before the load's own timeout would, so that the error names the cause.
        self.budget_s = max(store.budget_s - 3 * RETRY_S, store.budget_s / 2)
        self._channels: dict[str, grpc.aio.Channel] = {}
        self._stubs: dict[tuple[str, str], Any] = {}
        self._routes: dict[str, Route] = {}
        self._producers: dict[str, Producer] = {}
        self._first_seed = 0

    async def open(self) -> None:
        """Any answer will do, even that there is no such stream."""
        problems = []
        for index, seed in enumerate(self._store.address.seeds):
            try:
                stub = await self.stub(seed, "Describe")
                await stub(self.methods["Describe"].request(stream="runner"), timeout=FIRST_ANSWER_S)
            except OSError as error:
                problems.append(f"{seed}: {error}")
                continue
            except grpc.aio.AioRpcError as error:
                if status_name(error) == "UNIMPLEMENTED":
                    raise Broken("UNIMPLEMENTED", f"{seed} is a gRPC server, but not of stream.proto") from None
                if status_name(error) in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
                    problems.append(f"{seed}: {error.details().rpartition('last error: ')[2]}")
                    continue
            self._first_seed = index
            return
        raise StreamError("UNAVAILABLE", "; ".join(problems))

    async def close(self) -> None:
        for producer in self._producers.values():
            producer.task.cancel()
        await asyncio.gather(*(producer.task for producer in self._producers.values()), return_exceptions=True)
        await asyncio.gather(*(channel.close() for channel in self._channels.values()))

    async def create(self, name: str, storage_class: str) -> str:
        await self._call("Create", name, storage_class=storage_class)
        return name

    async def connect(self, stream: str) -> None:
        await self.bounds(stream)

    async def append(self, stream: str, records: Sequence[bytes]) -> None:
        if stream not in self._producers:
            self._producers[stream] = Producer(self, stream, self._route(stream))
        await self._producers[stream].append(records)

    async def read(self, stream: str, position: int, limit: int) -> Sequence[Record]:
        return _records(await self._call("Read", stream, position=position, limit=limit), position)

    async def subscribe(self, stream: str, position: int) -> AsyncIterator[Sequence[Record]]:
        route, request = self._route(stream), self.methods["Subscribe"].request(stream=stream, position=position)
        deadline = _now() + self.budget_s
        while True:
            target, call, began = route.target, None, _now()
            try:
                call = (await self.stub(target, "Subscribe"))(request)
                while (reply := await call.read()) is not grpc.aio.EOF:
                    if records := _records(reply, request.position):
                        route.reached()
                        request.position = records[-1][0] + 1
                        yield records
                return
            except (grpc.aio.AioRpcError, OSError) as error:
                if _now() - began > FIRST_ANSWER_S or request.position != position:  # it had been working
                    deadline, position = _now() + self.budget_s, request.position
                await _before_retry(route.explain(error, target), deadline)
            finally:
                if call:
                    call.cancel()

    async def delete(self, stream: str) -> None:
        await self._call("Delete", stream)

    async def bounds(self, stream: str) -> tuple[int, int]:
        reply = await self._call("Describe", stream)
        return reply.first, reply.end

    async def stub(self, target: str, name: str) -> Any:
        if (target, name) not in self._stubs:
            if target not in self._channels:
                self._channels.setdefault(target, await open_channel(target, self._store.tls))
            method, channel = self.methods[name], self._channels[target]
            shape = "_".join("stream" if many else "unary" for many in (method.client_streams, method.server_streams))
            stub = getattr(channel, shape)(method.path, method.request.SerializeToString, method.reply.FromString)
            self._stubs[target, name] = stub
        return self._stubs[target, name]

    def _route(self, stream: str) -> Route:
        if stream not in self._routes:
            self._routes[stream] = Route(self._store.address.seeds, self._first_seed, seeds_only=self._store.proxied)
        return self._routes[stream]

    async def _call(self, name: str, stream: str, **fields: object) -> Any:
        route, request = self._route(stream), self.methods[name].request(stream=stream, **fields)
        deadline = _now() + self.budget_s
        while True:
            target = route.target
            try:
                reply = await (await self.stub(target, name))(request)
            except (grpc.aio.AioRpcError, OSError) as error:
                await _before_retry(route.explain(error, target), deadline)
            except asyncio.CancelledError:
                if _now() > deadline:
                    route.next_seed(target)
                raise
            else:
                route.reached()
                return reply


class Producer:
    """The appends of this process to one stream, on one call at a time. The server drops what it has seen before."""

    def __init__(self, backend: GrpcBackend, stream: str, route: Route) -> None:
        self._backend, self._stream, self._route = backend, stream, route
        self._name = uuid.uuid4().hex
        self._outbox = Outbox()
        self._broken: Broken | None = None
        self._silence: asyncio.Timeout | None = None
        self._heard = _now()
        self.task = asyncio.create_task(self._run())

    async def append(self, records: Sequence[bytes]) -> None:
        if self._broken:
            raise self._broken
        began = _now()
        try:
            await self._outbox.put(records)
        except asyncio.CancelledError:
            # A link that has gone silent never ends the call, while the stream may have a new owner.
            if self._silence and _now() - max(began, self._heard) > self._backend.budget_s:
                self._silence.reschedule(_now())
                self._silence = None
            raise

    async def _run(self) -> None:
        while not self._broken:
            await self._outbox.wait()
            target = self._route.target
            try:
                async with asyncio.timeout(None) as self._silence:
                    await self._converse(target)
            except (grpc.aio.AioRpcError, OSError) as cause:
                error = self._route.explain(cause, target)
            self._silence = None
            if isinstance(error, Broken):
                self._broken = error
                self._outbox.fail(error)
            elif isinstance(error, Elsewhere):
                self._outbox.fail(error, older_than_s=self._backend.budget_s)
                await asyncio.sleep(error.pause_s)
            elif refused := self._outbox.oldest_sent():
                self._outbox.settle(refused.number, error)
            self._outbox.resend()

    async def _converse(self, target: str) -> None:
        """It ends only with an error."""
        self._heard = _now()
        call = (await self._backend.stub(target, "Append"))()
        sender = asyncio.create_task(self._send(call, await self._outbox.take()))
        try:
            while (ack := await call.read()) is not grpc.aio.EOF:
                self._route.reached()
                self._heard = _now()
                while (oldest := self._outbox.oldest_sent()) and oldest.number <= ack.sequence:
                    self._outbox.settle(oldest.number)
            raise ConnectionError("the server ended the call")
        finally:
            sender.cancel()
            call.cancel()

    async def _send(self, call: grpc.aio.StreamStreamCall, append: Append) -> None:
        request = self._backend.methods["Append"].request
        with contextlib.suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):  # the reader gets the status
            while True:
                await call.write(
                    request(stream=self._stream, producer=self._name, sequence=append.number, records=append.records)
                )
                append = await self._outbox.take()


async def _before_retry(error: StreamError, deadline: float) -> None:
    if not isinstance(error, Elsewhere) or _now() > deadline:
        raise error from None
    await asyncio.sleep(error.pause_s)


def _records(reply: Any, least: int) -> list[Record]:
    records = [(record.position, record.timestamp_ns, record.data) for record in reply.records]
    check_rising(records, least, "bad_position")
    return records


def _now() -> float:
    return asyncio.get_running_loop().time()
