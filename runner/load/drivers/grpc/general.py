"""The grpcio engine: streams of requests, replies that are read, and Unix sockets. streamed.py builds on it."""

import asyncio
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import grpc
from google.protobuf.message import DecodeError

from runner.clients.channels import host_and_port, is_unix, open_channel, status_name
from runner.clients.descriptors import Api
from runner.clients.exchange import HEALTH_CHECK, Exchange, NoReply, headers_of
from runner.clients.messages import plain
from runner.load.drivers.base import MAX_REPLY_BYTES, TOO_LARGE, Generator
from runner.load.drivers.grpc.plan import GrpcSettings
from runner.load.drivers.grpc.requests import requests_maker, split_metadata
from runner.load.drivers.grpc.rules import TargetRoster, kind_and_detail
from runner.load.drivers.http2.outflow import SENT_AT_ONCE_BYTES, Outflow, SocketsTo
from runner.load.drivers.simple import CoroutineDriver, Moved, OpFailed
from runner.load.drivers.targets import RETRY_S
from runner.load.op import Op
from runner.load.statuses import GRPC_NAMES, GRPC_STATUSES

State = grpc.ChannelConnectivity


class GrpcioDriver(CoroutineDriver):
    settings: GrpcSettings

    def __init__(self, settings: GrpcSettings, generator: Generator) -> None:
        super().__init__(settings, generator)
        self._timeout_s = generator.plan.request_timeout_s
        self._method = Api(settings.description).method(settings.call)
        self._requests = requests_maker(self._method, settings.message)
        self._metadata, self._more_metadata = split_metadata(settings.metadata)
        self._roster = TargetRoster(settings.targets, generator)
        self._channels: dict[int, grpc.aio.Channel] = {}
        self._exchanges: dict[int, Exchange] = {}
        self._outflows: dict[int, Outflow] = {}  # of the targets that are connected over TCP
        self._watchers: list[asyncio.Task[None]] = []

    async def open(self) -> None:
        self._watchers = [asyncio.create_task(self._watch(target)) for target in range(len(self.settings.targets))]
        await self._roster.first_attempts()

    def send(self, op: Op) -> None:
        op.target = self._roster.pick()
        super().send(op)

    async def perform(self, op: Op) -> Moved:
        target, sent, requests = op.target, op.sent, self._requests(op)
        metadata = self._metadata + self._more_metadata(op) if self._more_metadata else self._metadata
        if target not in self._exchanges:
            raise OpFailed("UNAVAILABLE", self._roster.reason(target) or "", unreachable=True)
        outflow, reads, replies = self._outflows.get(target), self.settings.reads, list[bytes]()
        groups: tuple[grpc.aio.Metadata | None, ...] = ()
        status, detail, unreachable = "OK", "", False
        try:
            done = await self._exchanges[target](requests, replies.append, metadata, self._timeout_s)
            if "headers" in reads:
                groups = await done.initial_metadata(), await done.trailing_metadata()
        except grpc.RpcError as error:
            groups = error.initial_metadata(), error.trailing_metadata()
            status, detail = status_name(error), error.details() or ""
            unreachable = self._is_unreachable(status, target)
        except NoReply as error:
            status, detail = "INTERNAL", str(error)
        if status != "OK":
            status, detail = kind_and_detail(status, detail, sent, self._timeout_s)
        self._require_accepted(status, detail, unreachable)
        if reads:
            value = self._value(replies[0]) if replies else None
            op.reply = {"value": value, "status_code": GRPC_NAMES.index(status), "headers": headers_of(*groups)}
        sent_bytes, sent_messages = self._sent(requests, target, outflow)
        return sent_bytes + sum(map(len, replies)), sent_messages, GRPC_STATUSES[status]

    def _is_unreachable(self, status: str, target: int) -> bool:
        return status == "UNAVAILABLE" and self._channels[target].get_state() != State.READY

    def _require_accepted(self, status: str, detail: str, unreachable: bool) -> None:
        if unreachable or status not in self.settings.accepted:
            number = 0 if unreachable else GRPC_STATUSES.get(status, 0)
            raise OpFailed(status, detail, unreachable=unreachable, status=number)

    def _sent(self, requests: Sequence[bytes], target: int, outflow: Outflow | None) -> tuple[int, int]:
        """The bytes and the messages that have left. `outflow` was the target's when the call began."""
        sent_bytes, sent_messages = sum(map(len, requests)), len(requests)
        if sent_bytes > SENT_AT_ONCE_BYTES and outflow and outflow is self._outflows.get(target):
            sent_bytes = outflow.count(sent_bytes)
            if self._method.client_streams:
                sent_messages = bisect_right(list(accumulate(map(len, requests))), sent_bytes)
        return sent_bytes, sent_messages

    def _value(self, reply: bytes) -> object:
        """None unless something reads it. Raises OpFailed."""
        if "value" not in self.settings.reads:
            return None
        if len(reply) > MAX_REPLY_BYTES:
            raise OpFailed(*TOO_LARGE)
        try:
            return plain(self._method.reply.FromString(reply))
        except DecodeError:
            raise OpFailed("parse", f"the reply is not a {self._method.reply.DESCRIPTOR.full_name}") from None

    async def close(self) -> None:
        for watcher in self._watchers:
            watcher.cancel()
        await asyncio.gather(*(channel.close() for channel in self._channels.values()))

    async def _watch(self, target: int) -> None:
        """Keep a target's channel connecting, and the roster informed."""
        channel = await self._open(target)
        slow: asyncio.TimerHandle | None = None
        while True:
            state = channel.get_state(try_to_connect=True)
            self._outflows.pop(target, None)
            if state == State.READY:
                if not is_unix(address := self.settings.targets[target]):
                    self._outflows[target] = Outflow(SocketsTo(host_and_port(address)[1]).carried)
                if slow:
                    slow.cancel()
                slow = None
                self._roster.connected(target)
            elif state == State.TRANSIENT_FAILURE:
                self._roster.down(target)
                self._roster.unreachable(target, await _why_not(channel))
            elif slow is None:  # a prompt new connection, as after GOAWAY, is no outage
                slow = asyncio.get_running_loop().call_later(RETRY_S, self._roster.down, target)
            await channel.wait_for_state_change(state)

    async def _open(self, target: int) -> grpc.aio.Channel:
        method = self._method
        self._roster.down(target)
        while target not in self._channels:
            try:
                self._channels[target] = await open_channel(
                    self.settings.targets[target], self.settings.tls, move=True, authority=self.settings.authority
                )
            except OSError as error:
                self._roster.unreachable(target, str(error) or "no answer")
                await asyncio.sleep(RETRY_S)
        channel = self._channels[target]
        self._exchanges[target] = Exchange(
            channel, method.path, client_streams=method.client_streams, server_streams=method.server_streams
        )
        return channel


async def _why_not(channel: grpc.aio.Channel) -> str:
    """Only a call learns why a channel has no connection. This one is harmless, should it get through after all."""
    try:
        await channel.unary_unary(HEALTH_CHECK)(b"", timeout=1)
    except grpc.RpcError as error:
        return str(error.details()).rpartition("last error: ")[2] or status_name(error)
    return "the connection failed"
